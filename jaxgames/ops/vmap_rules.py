"""Tools for writing a function that takes one form for a single game and another under `vmap`.

`control` and `batching` are built from these. A `vmap` rule sees only its arguments, so a function
given to `with_vmap_rule` or `single_or_batched` must not close over traced values.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import custom_vmap
from jax.extend.core import Jaxpr

from jaxgames.ops.types import Function, PyTree

type Axes = PyTree  # `vmap`'s `in_axes`: 0 for each leaf that is batched, and None for the others
type Leaves = dict[int, jax.Array]  # some of the leaves of a pytree, by their positions in it


def with_vmap_rule[T](single: Function[T], batched: Function[T]) -> Function[T]:
    """Return `single`, which `vmap` replaces with `batched(batch_size, in_axes, *args)`."""

    @custom_vmap
    @jax.jit  # keeps look-up tables out of the arguments
    def function(*args: PyTree) -> T:
        return varying(single(*args), args)

    @function.def_vmap
    def rule(size: int, is_batched: Sequence[PyTree], *args: PyTree) -> tuple[T, PyTree]:
        axes = tuple(jax.tree.map(lambda leaf: 0 if leaf else None, is_batched))
        result = varying(batched(size, axes, *args), args)
        return result, jax.tree.map(lambda _: True, result)

    return lambda *args: function(*varying(args))


def single_or_batched[T](single: Function[T], lockstep: Function[T]) -> Function[T]:
    """Return `single`, which `vmap` replaces with `vmap(lockstep)`. Their results must agree."""
    return with_vmap_rule(
        single, lambda size, axes, *args: jax.vmap(lockstep, axes, axis_size=size)(*args)
    )


def varying[T](tree: T, *others: PyTree) -> T:
    """Under `shard_map`, type every leaf as varying over the devices if any leaf given here is.

    JAX wants the same type from both branches of a `cond`, and before and after a loop's body, but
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
    return jax.tree.map(widen, tree)


class Converted(NamedTuple):
    """A function whose closure has been converted into an argument."""

    call: Function[PyTree]  # `call(captured, *args)`
    captured: Leaves  # the traced values that it closed over
    jaxpr: Jaxpr
    result_shapes: PyTree


def convert_closure(function: Function[PyTree], *args: PyTree) -> Converted:
    """Trace `function(*args)`, and make the traced values that it closes over an argument."""
    traced, shapes = jax.make_jaxpr(function, return_shape=True)(*args)
    captured: Leaves = {i: x for i, x in enumerate(traced.consts) if isinstance(x, jax.core.Tracer)}

    def call(captured: Leaves, *args: PyTree) -> PyTree:
        if not captured:
            return function(*args)
        constants = [captured.get(i, x) for i, x in enumerate(traced.consts)]
        results = jax.core.eval_jaxpr(traced.jaxpr, constants, *jax.tree.leaves(args))
        return jax.tree.unflatten(jax.tree.structure(shapes), results)

    return Converted(call, captured, traced.jaxpr, shapes)


class Update[T](NamedTuple):
    """An update of a pytree, restated as `merge(apply(changing, constant))`."""

    apply: Callable[[Leaves, PyTree], Leaves]
    changing: Leaves  # the leaves that the update replaces
    constant: PyTree  # all else that it reads
    merge: Callable[[Leaves], T]  # puts new leaves back among those that did not change
    jaxpr: Jaxpr


def split_update[T](update: Function[T], value: T, args: Sequence[PyTree]) -> Update[T]:
    """Separate the leaves that `update(value, *args)` changes from those that it only reads.

    A CPU copies every array that a branch returns, so a branch should return only the first kind.
    """
    value, args = varying((value, args))
    leaves, structure = jax.tree.flatten(value)

    @jax.jit
    def changes(leaves: list[jax.Array], args: Sequence[PyTree]) -> Leaves:
        new = jax.tree.leaves(update(jax.tree.unflatten(structure, leaves), *args))
        return {i: leaf for i, leaf in enumerate(new) if leaf is not leaves[i]}

    converted = convert_closure(changes, leaves, args)
    changing = {i: leaves[i] for i in converted.result_shapes}
    kept = {i: leaf for i, leaf in enumerate(leaves) if i not in changing}

    def in_order(parts: Leaves) -> list[jax.Array]:
        return [parts[i] for i in range(len(leaves))]

    def apply(changing: Leaves, constant: tuple[Leaves, Sequence[PyTree], Leaves]) -> Leaves:
        kept, args, captured = constant
        return varying(converted.call(captured, in_order(changing | kept), args), changing)

    def merge(new: Leaves) -> T:
        return jax.tree.unflatten(structure, in_order(new | kept))

    return Update(apply, changing, (kept, args, converted.captured), merge, converted.jaxpr)


def branch[T](apply: Function[T], condition: jax.Array, changing: T, constant: PyTree) -> T:
    """Return `apply(changing, constant)` if the condition holds, and otherwise `changing`."""
    return lax.cond(condition, apply, lambda changing, _: changing, changing, constant)


def map_batched[T](
    axes: Axes,
    tree: T,
    batched: Callable[[jax.Array], jax.Array],
    unbatched: Callable[[jax.Array], jax.Array] = lambda leaf: leaf,
) -> T:
    """Map one function over the leaves that have a batch axis, and another over the rest."""
    return jax.tree.map(
        lambda axis, part: jax.tree.map(unbatched if axis is None else batched, part),
        axes,
        tree,
        is_leaf=lambda axis: axis is None,
    )


def broadcast_batch[T](tree: T, axes: Axes, size: int) -> T:
    """Give a batch axis of this size to each leaf that has none."""
    return map_batched(axes, tree, lambda x: x, lambda x: jnp.broadcast_to(x, (size, *x.shape)))


def take_row(index: jax.Array, array: jax.Array) -> jax.Array:
    """Return `array[index]` for an index that is in range, without the code that checks it."""
    return lax.dynamic_index_in_dim(array, index, keepdims=False)
