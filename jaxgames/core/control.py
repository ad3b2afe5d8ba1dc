"""Control flow for code that is written once, for one game, and must suit both kinds of machine.

A GPU wants a batch in lockstep, with no branch and no loop of unknown length. A CPU wants one game
at a time, skipping what does not apply. So these are real branches and loops for one game, and turn
into lockstep code under `vmap`. `batching.game_by_game` keeps a CPU on the first form.

The functions given to `when` and `repeat` may close over traced values. Those given to `alone_or`
and `with_vmap_rule` must take each as an argument.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar, cast

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import custom_vmap
from jax.experimental.xla_metadata import set_xla_metadata

T = TypeVar("T")
Function = Callable[..., Any]
Captured = dict[int, jax.Array]  # the traced values that a function closes over


def select(condition: jax.Array, if_true: T, if_false: T) -> T:
    """`jnp.where` over pytrees. The axes of `condition` are the leading axes of each leaf."""

    def pick(a: jax.Array, b: jax.Array) -> jax.Array:
        if a is b:
            return a
        return jnp.where(jnp.expand_dims(condition, range(condition.ndim, jnp.ndim(a))), a, b)

    return cast(T, jax.tree.map(pick, if_true, if_false))


def when(condition: jax.Array, change: Callable[..., T], value: T, *args: Any) -> T:
    """`change(value, *args)` if the condition holds, and otherwise `value`."""
    update, old, rest, merge = changing_part(change, value, args)

    def lockstep(condition: jax.Array, old: Any, rest: Any) -> Any:
        return select(condition, update(old, rest), old)

    return merge(alone_or(partial(branch, update), lockstep)(condition, old, rest))


def repeat(
    step: Callable[..., T],
    value: T,
    *args: Any,
    until: Callable[[T], jax.Array],
    at_most: int,
    unroll: int = 1,
) -> T:
    """Apply `step(value, index, *args)` until `until(value)` holds, `at_most` times."""
    value, args = varying((value, args))
    # With `jit`, the step is traced once for all forms.
    open_step, in_step, _ = _without_closure(jax.jit(step), value, jnp.int32(0), *args)
    open_until, in_until, _ = _without_closure(jax.jit(until), value)

    def closed(captured: tuple[Captured, Captured]) -> tuple[Function, Function]:
        return partial(open_step, captured[0]), partial(open_until, captured[1])

    def early_exit(captured: tuple[Captured, Captured], value: T, *args: Any) -> T:
        step, until = closed(captured)
        return lax.while_loop(
            lambda loop: (loop[0] < at_most) & ~until(loop[1]),
            lambda loop: varying((loop[0] + 1, step(loop[1], loop[0], *args)), loop),
            varying((jnp.int32(0), value)),
        )[1]

    def lockstep(captured: tuple[Captured, Captured], value: T, *args: Any) -> T:
        step, until = closed(captured)

        def masked(value: T, index: jax.Array) -> tuple[T, None]:
            return select(until(value), value, step(value, index, *args)), None

        if unroll < at_most:
            return lax.scan(masked, value, jnp.arange(at_most, dtype=jnp.int32), unroll=unroll)[0]
        for index in range(at_most):
            value, _ = masked(value, jnp.int32(index))
        return value

    return cast(T, alone_or(early_exit, lockstep)((in_step, in_until), value, *args))


def settled(value: T) -> T:
    """`value`, worked out once. For one game, XLA would otherwise redo it at each place of use."""
    return cast(T, alone_or(apart(lax.optimization_barrier), lambda value: value)(value))


def reduce_rows(operation: Any, rows: jax.Array) -> jax.Array:
    """Reduce by a ufunc over the first axis. For one game it is a loop, to be fusable."""

    def one_by_one(rows: jax.Array) -> jax.Array:
        return lax.scan(lambda found, row: (operation(found, row), None), rows[0], rows[1:])[0]

    return cast(jax.Array, alone_or(one_by_one, lambda rows: operation.reduce(rows, axis=0))(rows))


def changing_part(
    change: Callable[..., T], value: T, args: Sequence[Any]
) -> tuple[Function, Any, Any, Callable[[Any], T]]:
    """Restate `change(value, *args)` as `merge(update(old, rest))`, where all of `old` changes.

    On a CPU, each array that passes through a branch is copied, needed or not.
    """
    value, args = varying((value, args))
    leaves, structure = jax.tree.flatten(value)

    @jax.jit
    def changes(leaves: list[Any], args: Sequence[Any]) -> dict[int, Any]:
        new = jax.tree.leaves(change(jax.tree.unflatten(structure, leaves), *args))
        return {i: leaf for i, leaf in enumerate(new) if leaf is not leaves[i]}

    open_changes, captured, changed = _without_closure(changes, leaves, args)
    old = {i: leaves[i] for i in changed}
    kept = {i: leaf for i, leaf in enumerate(leaves) if i not in old}

    def in_order(parts: dict[int, Any]) -> list[Any]:
        return [parts[i] for i in range(len(leaves))]

    def update(old: dict[int, Any], rest: tuple[dict[int, Any], Sequence[Any], Captured]) -> Any:
        kept, args, captured = rest
        return varying(open_changes(captured, in_order(old | kept), args), old)

    return (
        update,
        old,
        (kept, args, captured),
        lambda new: jax.tree.unflatten(structure, in_order(new | kept)),
    )


def _without_closure(function: Function, *args: Any) -> tuple[Function, Captured, Any]:
    """Restate `function(*args)` as `opened(captured, *args)`, since a `vmap` rule sees no closure.

    Return `opened`, the traced values that the function closes over, and its result's shapes.
    """
    traced, shapes = jax.make_jaxpr(function, return_shape=True)(*args)
    captured: Captured = {
        i: x for i, x in enumerate(traced.consts) if isinstance(x, jax.core.Tracer)
    }

    def opened(captured: Captured, *args: Any) -> Any:
        if not captured:
            return function(*args)
        constants = [captured.get(i, x) for i, x in enumerate(traced.consts)]
        results = jax.core.eval_jaxpr(traced.jaxpr, constants, *jax.tree.leaves(args))
        return jax.tree.unflatten(jax.tree.structure(shapes), results)

    return opened, captured, shapes


def varying(tree: T, *others: Any) -> T:
    """Under `shard_map`, type every leaf as varying over the devices if any here or in `others` is.

    JAX wants the same type from both branches of a `cond`, and before and after a loop's body, and
    a constant does not vary. This changes types alone, and compiles to nothing.
    """
    if not jax.sharding.get_abstract_mesh().manual_axes:
        return tree

    def axes_of(leaf: jax.Array) -> frozenset[str]:
        return frozenset(jax.typeof(leaf).manual_axis_type.varying)

    def widen(leaf: jax.Array) -> jax.Array:
        missing = tuple(sorted(axes - axes_of(leaf)))
        return lax.pcast(leaf, missing, to="varying") if missing else leaf

    axes = frozenset[str]().union(*map(axes_of, jax.tree.leaves((tree, others))))
    return cast(T, jax.tree.map(widen, tree))


def branch(update: Function, condition: jax.Array, old: Any, rest: Any) -> Any:
    """`update(old, rest)` behind a real branch."""
    return lax.cond(condition, update, lambda old, _: old, old, rest)


def apart(function: Function) -> Function:
    """A call that XLA does not inline: it reads all its arguments before it stores any result."""
    return lambda *args: set_xla_metadata(jax.jit(function)(*args), inlineable="false")


def with_vmap_rule(alone: Function, batch: Function) -> Function:
    """`alone`, which `vmap` turns into `batch(size, in_axes, *args)`."""

    @custom_vmap
    @jax.jit  # keeps the tables out of the arguments
    def function(*args: Any) -> Any:
        return varying(alone(*args), args)

    @function.def_vmap
    def rule(size: int, batched: Sequence[Any], *args: Any) -> tuple[Any, Any]:
        axes = tuple(jax.tree.map(lambda is_batched: 0 if is_batched else None, batched))
        result = varying(batch(size, axes, *args), args)
        return result, jax.tree.map(lambda _: True, result)

    return lambda *args: function(*varying(args))


def alone_or(alone: Function, lockstep: Function) -> Function:
    """One function for a single game, and another, with the same results, under `vmap`."""
    return with_vmap_rule(
        alone, lambda size, axes, *args: jax.vmap(lockstep, axes, axis_size=size)(*args)
    )
