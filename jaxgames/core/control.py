"""Control flow for code that is written once, for one game, and must suit both kinds of machine.

A GPU wants a batch in lockstep, with no branch and no loop of unknown length. A CPU wants one game
at a time, skipping what does not apply. So these are real branches and loops for one game, and turn
into lockstep code under `vmap`. `batching.game_by_game` keeps a CPU on the first form.

The functions given to them must take every traced value as an argument, not from a closure.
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
    step = jax.jit(step)  # traced once for both forms

    def early_exit(value: T, *args: Any) -> T:
        return lax.while_loop(
            lambda loop: (loop[0] < at_most) & ~until(loop[1]),
            lambda loop: (loop[0] + 1, step(loop[1], loop[0], *args)),
            (jnp.int32(0), value),
        )[1]

    def lockstep(value: T, *args: Any) -> T:
        def masked(value: T, index: jax.Array) -> tuple[T, None]:
            return select(until(value), value, step(value, index, *args)), None

        if unroll < at_most:
            return lax.scan(masked, value, jnp.arange(at_most, dtype=jnp.int32), unroll=unroll)[0]
        for index in range(at_most):
            value, _ = masked(value, jnp.int32(index))
        return value

    return cast(T, alone_or(early_exit, lockstep)(value, *args))


def settled(value: T) -> T:
    """`value`, worked out once. For one game, XLA would otherwise redo it at each place of use."""
    return cast(T, alone_or(apart(lax.optimization_barrier), lambda value: value)(value))


def reduce_rows(operation: jnp.ufunc, rows: jax.Array) -> jax.Array:
    """Reduce over the first axis. For one game it is a loop, which a CPU kernel can hold."""

    def one_by_one(rows: jax.Array) -> jax.Array:
        return lax.scan(lambda found, row: (operation(found, row), None), rows[0], rows[1:])[0]

    return cast(jax.Array, alone_or(one_by_one, lambda rows: operation.reduce(rows, axis=0))(rows))


def changing_part(
    change: Callable[..., T], value: T, args: Sequence[Any]
) -> tuple[Function, Any, Any, Callable[[Any], T]]:
    """Restate `change(value, *args)` as `merge(update(old, rest))`, where all of `old` changes.

    On a CPU, each array that passes through a branch is copied, needed or not.
    """
    leaves, structure = jax.tree.flatten(value)

    @jax.jit
    def changes(leaves: list[Any], args: Sequence[Any]) -> dict[int, Any]:
        new = jax.tree.leaves(change(jax.tree.unflatten(structure, leaves), *args))
        return {i: leaf for i, leaf in enumerate(new) if leaf is not leaves[i]}

    old = {i: leaves[i] for i in changes.eval_shape(leaves, args)}
    kept = {i: leaf for i, leaf in enumerate(leaves) if i not in old}

    def in_order(parts: dict[int, Any]) -> list[Any]:
        return [parts[i] for i in range(len(leaves))]

    def update(old: dict[int, Any], rest: tuple[dict[int, Any], Sequence[Any]]) -> Any:
        return changes(in_order(old | rest[0]), rest[1])

    return (
        update,
        old,
        (kept, args),
        lambda new: jax.tree.unflatten(structure, in_order(new | kept)),
    )


def branch(update: Function, condition: jax.Array, old: Any, rest: Any) -> Any:
    """`update(old, rest)` behind a real branch."""
    return lax.cond(condition, update, lambda old, _: old, old, rest)


def apart(function: Function) -> Function:
    """A call that XLA does not inline: it reads all its arguments before it stores any result."""
    return lambda *args: set_xla_metadata(jax.jit(function)(*args), inlineable="false")


def with_vmap_rule(alone: Function, batch: Function) -> Function:
    """`alone`, which `vmap` turns into `batch(size, in_axes, *args)`."""
    function = custom_vmap(jax.jit(alone))  # jit keeps the tables out of the arguments

    @function.def_vmap
    def rule(size: int, batched: Sequence[Any], *args: Any) -> tuple[Any, Any]:
        axes = tuple(jax.tree.map(lambda is_batched: 0 if is_batched else None, batched))
        result = batch(size, axes, *args)
        return result, jax.tree.map(lambda _: True, result)

    return function


def alone_or(alone: Function, lockstep: Function) -> Function:
    """One function for a single game, and another, with the same results, under `vmap`."""
    return with_vmap_rule(
        alone, lambda size, axes, *args: jax.vmap(lockstep, axes, axis_size=size)(*args)
    )
