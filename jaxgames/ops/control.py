"""Control flow for code that is written once, for one game, and must suit both a CPU and a GPU.

A GPU is fastest with a batch in lockstep: no branch, and no loop of unknown length. A CPU is
fastest with one game at a time, skipping what does not apply. So the functions here are real
branches and loops for a single game, and turn into lockstep code under `vmap`.
`batching.update_where` keeps a CPU on the first form even for a batch.
"""

from collections.abc import Callable
from functools import partial
from typing import Protocol

import jax
import jax.numpy as jnp
from jax import lax

from jaxgames.ops.fusion import no_inline
from jaxgames.ops.types import Function, PyTree
from jaxgames.ops.vmap_rules import (
    Leaves,
    branch,
    convert_closure,
    single_or_batched,
    split_update,
    varying,
)


class Ufunc(Protocol):
    """A binary operation that can also reduce, such as `jnp.add`."""

    def __call__(self, x: jax.Array, y: jax.Array, /) -> jax.Array: ...

    def reduce(self, array: jax.Array, /, *, axis: int) -> jax.Array: ...


def select[T](condition: jax.Array, if_true: T, if_false: T) -> T:
    """Apply `jnp.where` to two pytrees. The axes of `condition` are each leaf's leading axes."""

    def pick(a: jax.Array, b: jax.Array) -> jax.Array:
        if a is b:
            return a
        return jnp.where(jnp.expand_dims(condition, range(condition.ndim, jnp.ndim(a))), a, b)

    return jax.tree.map(pick, if_true, if_false)


def is_eager(condition: jax.Array) -> bool:
    """Return whether Python's own `if` will do: under `jax.disable_jit`, for a concrete value."""
    return bool(jax.config.jax_disable_jit) and not isinstance(condition, jax.core.Tracer)


def when[T](condition: jax.Array, update: Function[T], value: T, *args: PyTree) -> T:
    """Return `update(value, *args)` if the condition holds, and otherwise `value`.

    It is a branch for a single game, and a select under `vmap`.
    """
    if is_eager(condition):
        return update(value, *args) if condition else value
    split = split_update(update, value, args)

    def lockstep(condition: jax.Array, changing: Leaves, constant: PyTree) -> Leaves:
        return select(condition, split.apply(changing, constant), changing)

    either = single_or_batched(partial(branch, split.apply), lockstep)
    return split.merge(either(condition, split.changing, split.constant))


def repeat[T](
    step: Function[T],
    value: T,
    *args: PyTree,
    until: Callable[[T], jax.Array],
    at_most: int,
    unroll: int = 1,
) -> T:
    """Replace `value` with `step(value, index, *args)` until `until(value)`, `at_most` times.

    It is a loop that stops early for a single game. Under `vmap` it is a scan of fixed length, in
    which finished games stay as they are, and `unroll` is that of `lax.scan`.
    """
    value, args = varying((value, args))
    # With `jit`, the step is traced once for both forms.
    open_step = convert_closure(jax.jit(step), value, jnp.int32(0), *args)
    open_until = convert_closure(jax.jit(until), value)

    def closed(captured: tuple[Leaves, Leaves]) -> tuple[Function[T], Function[jax.Array]]:
        return partial(open_step.call, captured[0]), partial(open_until.call, captured[1])

    def early_exit(captured: tuple[Leaves, Leaves], value: T, *args: PyTree) -> T:
        step, until = closed(captured)
        return lax.while_loop(
            lambda loop: (loop[0] < at_most) & ~until(loop[1]),
            lambda loop: varying((loop[0] + 1, step(loop[1], loop[0], *args)), loop),
            varying((jnp.int32(0), value)),
        )[1]

    def lockstep(captured: tuple[Leaves, Leaves], value: T, *args: PyTree) -> T:
        step, until = closed(captured)

        def masked(value: T, index: jax.Array) -> tuple[T, None]:
            return select(until(value), value, step(value, index, *args)), None

        if unroll < at_most:
            return lax.scan(masked, value, jnp.arange(at_most, dtype=jnp.int32), unroll=unroll)[0]
        for index in range(at_most):
            value, _ = masked(value, jnp.int32(index))
        return value

    captured = open_step.captured, open_until.captured
    return single_or_batched(early_exit, lockstep)(captured, value, *args)


def compute_once[T](value: T) -> T:
    """Return `value`, and stop XLA from recomputing it wherever a single game uses it."""
    return single_or_batched(no_inline(lax.optimization_barrier), lambda value: value)(value)


def reduce_rows(operation: Ufunc, rows: jax.Array) -> jax.Array:
    """Reduce over the first axis. For a single game it is a loop, which a fused kernel can hold."""

    def one_by_one(rows: jax.Array) -> jax.Array:
        return lax.scan(lambda found, row: (operation(found, row), None), rows[0], rows[1:])[0]

    return single_or_batched(one_by_one, lambda rows: operation.reduce(rows, axis=0))(rows)
