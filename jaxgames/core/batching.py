"""Conditional work that `vmap` really skips where it is not needed."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental.xla_metadata import set_xla_metadata

from jaxgames.core.control import Function, apart, branch, changing_part, select, with_vmap_rule

T = TypeVar("T")

_ROWS_IN_CACHE = 256


def game_by_game(
    condition: jax.Array,
    change: Callable[..., T],
    value: T,
    *args: Any,
    share: float | None = None,
) -> T:
    """`when`, which a CPU runs as one compiled loop over the games that need it.

    Other devices run the batch in lockstep or, given a `share`, as `in_groups` does.

    XLA's kernel for whole loops cannot hold a sort, a matrix product, a scatter to several places
    or a large floating-point reduction, so `change` must do without those: it must be *fusable*.
    """
    update, old, rest, merge = changing_part(change, value, args)

    def as_batch_of_one(condition: jax.Array, old: Any, rest: Any) -> Any:
        old, rest = jax.tree.map(lambda x: x[None], (old, rest))
        new = _lockstep(update, share, 0, condition[None], old, rest)
        return jax.tree.map(lambda x: x[0], new)

    def batch(size: int, axes: Any, condition: jax.Array, old: Any, rest: Any) -> Any:
        loop = partial(_one_by_one, update, axes[2])
        lockstep = partial(_lockstep, update, share, axes[2])
        return _by_device(loop, lockstep)(*_spread((condition, old), axes[:2], size), rest)

    alone = _by_device(partial(branch, update), as_batch_of_one)
    return merge(with_vmap_rule(alone, batch)(condition, old, rest))


def fused(function: Callable[..., T], *args: Any) -> T:
    """`function(*args)`, which a CPU runs game by game in one kernel. It must be fusable."""
    jitted = jax.jit(function)
    blank = jax.tree.map(jnp.zeros_like, jitted.eval_shape(*args))
    return game_by_game(jnp.bool_(True), lambda _, *args: jitted(*args), blank, *args)


def in_one_kernel(function: Function) -> Function:
    """The same for a function that is called for one game alone."""
    return _by_device(function, function)


def in_groups(
    condition: jax.Array, change: Callable[..., T], value: T, *args: Any, share: float | None
) -> T:
    """`when` for a costly change that about a `share` of the games need at a time.

    Under `vmap` those games are gathered, and go through it in lockstep groups of that size. For
    None, the whole batch does.
    """
    update, old, rest, merge = changing_part(change, value, args)

    def batch(size: int, axes: Any, condition: jax.Array, old: Any, rest: Any) -> Any:
        condition, old = _spread((condition, old), axes[:2], size)
        return _lockstep(update, share, axes[2], condition, old, rest)

    return merge(with_vmap_rule(partial(branch, update), batch)(condition, old, rest))


def sparsely(
    condition: jax.Array,
    change: Callable[..., T],
    value: T,
    *args: Any,
    fusable: bool,
    share: float | None,
) -> T:
    """`game_by_game` if the change is fusable, and otherwise `in_groups`."""
    return (game_by_game if fusable else in_groups)(condition, change, value, *args, share=share)


def where_needed(mask: jax.Array, score: Callable[..., jax.Array], *args: Any) -> jax.Array:
    """float32[n]: `score(i, *args)` where `mask[i]` holds, and -inf elsewhere.

    Under `vmap`, a CPU packs the needed entries of all the games together and scores only those.
    """
    score, entries = jax.jit(score), len(mask)

    def every_entry(mask: jax.Array, args: Any) -> jax.Array:
        scores = jax.vmap(lambda i: score(i, *args))(jnp.arange(entries, dtype=jnp.int32))
        return jnp.where(mask, scores, -jnp.inf)

    def packed(axes: Any, mask: jax.Array, args: Any) -> jax.Array:
        width = min(_ROWS_IN_CACHE, mask.size)
        listed = in_one_kernel(_listed)
        needed, count = listed(jnp.pad(mask.ravel(), (0, -mask.size % width)))

        def score_group(group: jax.Array, scores: jax.Array) -> jax.Array:
            rows = lax.dynamic_slice_in_dim(needed, group * width, width)
            own = _along(axes, args, partial(_rows, rows // entries))
            found = jax.vmap(score, (0, *axes))((rows % entries).astype(jnp.int32), *own)
            return scores.at[rows].set(found, mode="drop")

        scores = jnp.zeros(mask.size, jnp.float32)
        scores = lax.fori_loop(jnp.uint32(0), (count + width - 1) // width, score_group, scores)
        return jnp.where(mask, scores.reshape(mask.shape), -jnp.inf)

    def batch(size: int, axes: Any, mask: jax.Array, args: Any) -> Any:
        lockstep = jax.vmap(every_entry, (0, axes[1]))
        mask = _spread(mask, axes[0], size)
        return lax.platform_dependent(mask, args, cpu=partial(packed, axes[1]), default=lockstep)

    scores: jax.Array = with_vmap_rule(every_entry, batch)(mask, args)
    return scores


def _by_device(on_cpu: Function, elsewhere: Function) -> Function:
    """One kernel on a CPU, where each further `vmap` adds a loop to it."""

    def either(*operands: Any) -> Any:
        return lax.platform_dependent(*operands, cpu=_one_kernel(on_cpu), default=elsewhere)

    def further_vmap(size: int, axes: Any, *operands: Any) -> Any:
        def loop(*operands: Any) -> Any:
            rows = jnp.arange(size, dtype=jnp.uint32)
            return lax.map(lambda i: on_cpu(*_along(axes, operands, partial(_row, i))), rows)

        return _by_device(loop, jax.vmap(elsewhere, axes, axis_size=size))(*operands)

    return with_vmap_rule(either, further_vmap)


def _row(index: jax.Array, array: jax.Array) -> jax.Array:
    return lax.dynamic_index_in_dim(array, index, keepdims=False)


def _rows(indices: jax.Array, array: jax.Array) -> jax.Array:
    return jnp.asarray(array).at[indices].get(mode="clip")


def _along(axes: Any, tree: Any, batched: Function, shared: Function = lambda x: x) -> Any:
    """Map one function over the leaves that have a batch axis, and another over the rest."""
    return jax.tree.map(
        lambda axis, part: jax.tree.map(shared if axis is None else batched, part),
        axes,
        tree,
        is_leaf=lambda axis: axis is None,
    )


def _spread(tree: Any, axes: Any, size: int) -> Any:
    return _along(axes, tree, lambda x: x, lambda x: jnp.broadcast_to(x, (size, *x.shape)))


def _lockstep(
    update: Function, share: float | None, axes: Any, condition: jax.Array, old: Any, rest: Any
) -> Any:
    update_rows = jax.vmap(update, (0, axes))
    if share is None:
        return select(condition, update_rows(old, rest), old)
    size = len(condition)
    width = math.ceil(share * size)
    groups = math.ceil(size / width)
    needy = jnp.flatnonzero(condition, size=groups * width, fill_value=size)

    def update_group(values: Any, rows: jax.Array) -> Any:
        take = partial(_rows, rows)
        new = update_rows(jax.tree.map(take, values), _along(axes, rest, take))
        return jax.tree.map(lambda x, part: x.at[rows].set(part, mode="drop"), values, new)

    def group(values: Any, rows: jax.Array) -> tuple[Any, None]:
        return branch(update_group, rows[0] < size, values, rows), None

    return lax.scan(group, old, needy.reshape(groups, width))[0]


def _one_by_one(update: Function, axes: Any, condition: jax.Array, old: Any, rest: Any) -> Any:
    """List the games first, then update them in place: a branch in the loop would copy arrays."""

    def update_game(place: jax.Array, values: Any) -> Any:
        game = _row(place, games)
        row = partial(_row, game)
        new = apart(update)(jax.tree.map(row, values), _along(axes, rest, row))
        return jax.tree.map(
            lambda x, y: lax.dynamic_update_index_in_dim(x, y, game, 0), values, new
        )

    games, count = _listed(condition)
    return lax.fori_loop(jnp.uint32(0), count, update_game, old)


def _listed(mask: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The indices where `mask` holds, followed by some where it does not, and their number."""

    def enlist(position: jax.Array, found: tuple[jax.Array, jax.Array]) -> Any:
        (indices, count), index = found, position.astype(jnp.uint32)
        return lax.dynamic_update_index_in_dim(indices, index, count, 0), count + _row(index, mask)

    nothing = jnp.full(len(mask), len(mask), jnp.uint32), jnp.uint32(0)
    return lax.fori_loop(0, len(mask), enlist, nothing, unroll=4)


def _one_kernel(function: Function) -> Function:
    # XLA does this unasked only for loops under a kilobyte. Without it, every scalar operation is
    # dispatched by itself, some hundred times slower. jax 0.10 aborts on a kernel with an unused
    # argument: the inner call uses them all, and the barrier keeps constants from replacing any.
    return lambda *args: set_xla_metadata(
        jax.jit(apart(function))(*lax.optimization_barrier(args)),
        xla_cpu_small_call="true",
        inlineable="false",
    )
