"""Conditional work that `vmap` really skips where it is not needed."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental.xla_metadata import set_xla_metadata

from jaxgames.core.control import (
    Function,
    alone_or,
    apart,
    branch,
    changing_part,
    repeat,
    select,
    varying,
    with_vmap_rule,
)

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


def when_due(
    condition: jax.Array,
    change: Callable[..., T],
    value: T,
    *args: Any,
    fusable: bool,
    share: float,
) -> T:
    """`when` for a change with long loops of its own, which about a `share` of the games need.

    A CPU runs it game by game if it is fusable, and otherwise in groups. Any other device would
    launch those loops again for each group, so it runs the whole batch, unless no game needs it.
    """
    if fusable:
        return game_by_game(condition, change, value, *args, share=1)

    def in_groups_of(share: float, condition: jax.Array, value: T, *args: Any) -> T:
        return in_groups(condition, change, value, *args, share=share)

    if share == 1:
        return in_groups_of(1, condition, value, *args)
    cpu, default = partial(in_groups_of, share), partial(in_groups_of, 1)
    return cast(T, lax.platform_dependent(condition, value, *args, cpu=cpu, default=default))


def map_in_parallel(function: Callable[..., T], items: Any, *args: Any, fusable: bool = True) -> T:
    """Stack `function(item, *args)` over the items: one by one on a CPU, and elsewhere at once."""

    def one_by_one(items: Any, *args: Any) -> T:
        return cast(T, lax.map(lambda item: function(item, *args), items))

    def at_once(items: Any, *args: Any) -> T:
        return jax.vmap(lambda item: function(item, *args))(items)

    if fusable:  # it is inside `game_by_game`, which has already told the devices apart
        return cast(T, alone_or(one_by_one, at_once)(items, *args))
    return cast(T, lax.platform_dependent(items, *args, cpu=one_by_one, default=at_once))


def repeat_in_groups(
    step: Callable[..., T],
    value: T,
    *args: Any,
    until: Callable[[T], jax.Array],
    at_most: int | None,
    unroll: int = 1,
) -> T:
    """`repeat` for a costly step that most games need far fewer than `at_most` times.

    On a CPU, or with no bound, a batch stops once all its games have, and only those that go on
    are stepped. Otherwise the loop has a known length, so that the host never waits for it.
    """

    def while_any(value: T, *args: Any) -> T:
        def goes_on(loop: tuple[T, jax.Array]) -> jax.Array:
            return ~until(loop[0]) & (at_most is None or loop[1] < at_most)

        def step_if_due(loop: tuple[T, jax.Array]) -> tuple[T, jax.Array]:
            return in_groups(~until(loop[0]), step, *loop, *args, share=1 / 4), loop[1] + 1

        return lax.while_loop(goes_on, step_if_due, varying((value, jnp.int32(0)), args))[0]

    if at_most is None:
        return while_any(value, *args)
    bounded = partial(repeat, step, until=until, at_most=at_most, unroll=unroll)
    return cast(T, lax.platform_dependent(value, *args, cpu=while_any, default=bounded))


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

        scores = varying(jnp.zeros(mask.size, jnp.float32), mask)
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

    def update_all(old: Any, rest: Any) -> Any:
        return select(condition, update_rows(old, rest), old)

    if share is None:
        return update_all(old, rest)
    size = len(condition)
    width = math.ceil(share * size)
    if width >= size:
        return branch(update_all, condition.any(), old, rest)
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
    return lax.fori_loop(0, len(mask), enlist, varying(nothing, mask), unroll=4)


def _one_kernel(function: Function) -> Function:
    # XLA does this unasked only for loops under a kilobyte. Without it, every scalar operation is
    # dispatched by itself, some hundred times slower. jax 0.10 aborts on a kernel with an unused
    # argument: the inner call uses them all, and the barrier keeps constants from replacing any.
    return lambda *args: set_xla_metadata(
        jax.jit(apart(function))(*lax.optimization_barrier(args)),
        xla_cpu_small_call="true",
        inlineable="false",
    )
