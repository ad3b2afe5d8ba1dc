"""Conditional work that a batch really skips for the games that do not need it.

Under `vmap`, `lax.cond` runs both branches for every game. The functions here are written for one
game too, but have `vmap` rules of their own that pick the fastest form for the device.
"""

import math
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jax import lax

from jaxgames.ops.control import is_eager, repeat, select
from jaxgames.ops.fusion import fuse, is_fusable, no_inline, on_cpu_fused
from jaxgames.ops.types import Function, PyTree
from jaxgames.ops.vmap_rules import (
    Axes,
    Leaves,
    Update,
    branch,
    broadcast_batch,
    map_batched,
    single_or_batched,
    split_update,
    take_row,
    varying,
    with_vmap_rule,
)

_ROWS_IN_CACHE = 256


def update_where[T](
    condition: jax.Array,
    update: Function[T],
    value: T,
    *args: PyTree,
    fusable: bool = True,
    fraction: float | None = None,
    has_loops: bool = False,
) -> T:
    """Return `update(value, *args)` if the condition holds, and otherwise `value`.

    Under `vmap`, a CPU runs one fused kernel that loops over the games that need the update.
    Other devices run it in lockstep, and so does a CPU if the update cannot be fused.

    Args:
        condition: bool[], whether this game needs the update.
        update: Returns a pytree like `value`. It may close over traced values.
        value: The pytree to update.
        *args: Further arguments of `update`.
        fusable: False if the update is faster in lockstep on a CPU too, as a network is.
        fraction: About what fraction of a batch needs the update at a time. In lockstep, those
            games are then gathered into groups of that size, and no other game is updated. None
            runs the whole batch, with no branch.
        has_loops: Whether the update has long loops of its own. A GPU would launch them again for
            each group, so it then runs the whole batch, unless no game needs the update.
    """
    if is_eager(condition):
        return update(value, *args) if condition else value
    split = split_update(update, value, args)
    operands = condition, split.changing, split.constant
    elsewhere = 1 if has_loops else fraction
    if fusable and is_fusable(split.jaxpr):
        return split.merge(_game_by_game(split, elsewhere)(*operands))
    if elsewhere == fraction:
        return split.merge(_in_groups(split, fraction)(*operands))
    cpu, default = _in_groups(split, fraction), _in_groups(split, elsewhere)
    return split.merge(lax.platform_dependent(*operands, cpu=cpu, default=default))


def map_in_parallel[T](
    function: Function[T], items: PyTree, *args: PyTree, fusable: bool = True
) -> T:
    """Stack `function(item, *args)` over the items: one by one on a CPU, and elsewhere at once.

    `fusable` says that the call is inside a fusable `update_where`, which has chosen by device.
    """

    def one_by_one(items: PyTree, *args: PyTree) -> T:
        return lax.map(lambda item: function(item, *args), items)

    def at_once(items: PyTree, *args: PyTree) -> T:
        return jax.vmap(lambda item: function(item, *args))(items)

    if fusable:
        return single_or_batched(one_by_one, at_once)(items, *args)
    return lax.platform_dependent(items, *args, cpu=one_by_one, default=at_once)


def repeat_unfinished[T](
    step: Function[T],
    value: T,
    *args: PyTree,
    until: Callable[[T], jax.Array],
    at_most: int | None,
    unroll: int = 1,
) -> T:
    """Do as `control.repeat`, for a costly step that most games need only a few times.

    On a CPU, or with no bound, only the unfinished games of a batch are stepped, and the loop ends
    when all are finished. Otherwise it has a known length, so that the host never waits for it.
    """

    def while_any(value: T, *args: PyTree) -> T:
        def goes_on(loop: tuple[T, jax.Array]) -> jax.Array:
            return ~until(loop[0]) & (at_most is None or loop[1] < at_most)

        def step_unfinished(loop: tuple[T, jax.Array]) -> tuple[T, jax.Array]:
            value = update_where(~until(loop[0]), step, *loop, *args, fusable=False, fraction=1 / 4)
            return value, loop[1] + 1

        return lax.while_loop(goes_on, step_unfinished, varying((value, jnp.int32(0)), args))[0]

    if at_most is None:
        return while_any(value, *args)
    bounded = partial(repeat, step, until=until, at_most=at_most, unroll=unroll)
    return lax.platform_dependent(value, *args, cpu=while_any, default=bounded)


def masked_scores(mask: jax.Array, score: Function[jax.Array], *args: PyTree) -> jax.Array:
    """Return float32[n]: `score(i, *args)` where `mask[i]` holds, and -inf elsewhere.

    Under `vmap`, a CPU packs the unmasked entries of all the games together and scores only those.
    That form cannot be differentiated.
    """
    score, entries = jax.jit(score), len(mask)

    def every_entry(mask: jax.Array, args: PyTree) -> jax.Array:
        scores = jax.vmap(lambda i: score(i, *args))(jnp.arange(entries, dtype=jnp.int32))
        return jnp.where(mask, scores, -jnp.inf)

    def packed(axes: Axes, mask: jax.Array, args: PyTree) -> jax.Array:
        width = min(_ROWS_IN_CACHE, mask.size)
        needed, count = fuse(_true_indices)(jnp.pad(mask.ravel(), (0, -mask.size % width)))

        def score_group(group: jax.Array, scores: jax.Array) -> jax.Array:
            rows = lax.dynamic_slice_in_dim(needed, group * width, width)
            own = map_batched(axes, args, partial(_take_rows, rows // entries))
            found = jax.vmap(score, (0, *axes))((rows % entries).astype(jnp.int32), *own)
            return scores.at[rows].set(found, mode="drop")

        scores = varying(jnp.zeros(mask.size, jnp.float32), mask)
        scores = lax.fori_loop(jnp.uint32(0), (count + width - 1) // width, score_group, scores)
        return jnp.where(mask, scores.reshape(mask.shape), -jnp.inf)

    def batched(size: int, axes: Axes, mask: jax.Array, args: PyTree) -> jax.Array:
        lockstep = jax.vmap(every_entry, (0, axes[1]))
        mask = broadcast_batch(mask, axes[0], size)
        return lax.platform_dependent(mask, args, cpu=partial(packed, axes[1]), default=lockstep)

    return with_vmap_rule(every_entry, batched)(mask, args)


def _game_by_game[T](update: Update[T], fraction: float | None) -> Function[Leaves]:
    """Return the form of `update_where` that is a fused kernel on a CPU."""

    def as_batch_of_one(condition: jax.Array, changing: Leaves, constant: PyTree) -> Leaves:
        changing, constant = jax.tree.map(lambda x: x[None], (changing, constant))
        new = _lockstep(update.apply, fraction, 0, condition[None], changing, constant)
        return jax.tree.map(lambda x: x[0], new)

    def batched(
        size: int, axes: Axes, condition: jax.Array, changing: Leaves, constant: PyTree
    ) -> Leaves:
        loop = partial(_one_by_one, update.apply, axes[2])
        lockstep = partial(_lockstep, update.apply, fraction, axes[2])
        condition, changing = broadcast_batch((condition, changing), axes[:2], size)
        return on_cpu_fused(loop, lockstep)(condition, changing, constant)

    return with_vmap_rule(on_cpu_fused(partial(branch, update.apply), as_batch_of_one), batched)


def _in_groups[T](update: Update[T], fraction: float | None) -> Function[Leaves]:
    """Return the form of `update_where` that is in lockstep on every device."""

    def batched(
        size: int, axes: Axes, condition: jax.Array, changing: Leaves, constant: PyTree
    ) -> Leaves:
        condition, changing = broadcast_batch((condition, changing), axes[:2], size)
        return _lockstep(update.apply, fraction, axes[2], condition, changing, constant)

    return with_vmap_rule(partial(branch, update.apply), batched)


def _lockstep(
    apply: Function[Leaves],
    fraction: float | None,
    axes: Axes,
    condition: jax.Array,
    changing: Leaves,
    constant: PyTree,
) -> Leaves:
    """Update a batch at once, or the games that need it in groups of a `fraction` of the batch."""
    apply_to_rows = jax.vmap(apply, (0, axes))

    def update_all(changing: Leaves, constant: PyTree) -> Leaves:
        return select(condition, apply_to_rows(changing, constant), changing)

    if fraction is None:
        return update_all(changing, constant)
    size = len(condition)
    width = math.ceil(fraction * size)
    if width >= size:
        return branch(update_all, condition.any(), changing, constant)
    groups = math.ceil(size / width)
    needed = jnp.flatnonzero(condition, size=groups * width, fill_value=size)

    def update_group(values: Leaves, rows: jax.Array) -> Leaves:
        take = partial(_take_rows, rows)
        new = apply_to_rows(jax.tree.map(take, values), map_batched(axes, constant, take))
        return jax.tree.map(lambda x, part: x.at[rows].set(part, mode="drop"), values, new)

    def update_unless_empty(values: Leaves, rows: jax.Array) -> tuple[Leaves, None]:
        return branch(update_group, rows[0] < size, values, rows), None

    return lax.scan(update_unless_empty, changing, needed.reshape(groups, width))[0]


def _one_by_one(
    apply: Function[Leaves], axes: Axes, condition: jax.Array, changing: Leaves, constant: PyTree
) -> Leaves:
    """Update the games that need it in place. They are listed first: a branch would copy arrays."""

    def update_game(place: jax.Array, values: Leaves) -> Leaves:
        game = take_row(place, games)
        row = partial(take_row, game)
        new = no_inline(apply)(jax.tree.map(row, values), map_batched(axes, constant, row))
        return jax.tree.map(
            lambda x, y: lax.dynamic_update_index_in_dim(x, y, game, 0), values, new
        )

    games, count = _true_indices(condition)
    return lax.fori_loop(jnp.uint32(0), count, update_game, changing)


def _true_indices(mask: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Return the indices where `mask` holds, padded with others, and how many there are."""

    def append(
        position: jax.Array, found: tuple[jax.Array, jax.Array]
    ) -> tuple[jax.Array, jax.Array]:
        (indices, count), index = found, position.astype(jnp.uint32)
        indices = lax.dynamic_update_index_in_dim(indices, index, count, 0)
        return indices, count + take_row(index, mask)

    nothing = jnp.full(len(mask), len(mask), jnp.uint32), jnp.uint32(0)
    return lax.fori_loop(0, len(mask), append, varying(nothing, mask), unroll=4)


def _take_rows(indices: jax.Array, array: jax.Array) -> jax.Array:
    return jnp.asarray(array).at[indices].get(mode="clip")
