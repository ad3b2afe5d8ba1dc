"""Sets of small integers as uint32[..., words]: member `i` is bit `i % 32` of word `i // 32`."""

import functools
import itertools
import operator
from collections.abc import Iterable

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import ArrayLike
from numpy.typing import NDArray

from jaxgames.ops import randomness
from jaxgames.ops.table import Table
from jaxgames.ops.types import Bits, Function, PyTree
from jaxgames.ops.vmap_rules import single_or_batched, varying

# [byte, n]: the position of the byte's n-th set bit.
_NTH_BIT = Table(np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable"))
_BYTE_COUNT = Table(np.bitwise_count(np.arange(256)).astype(int))

_TIE_BITS = 12

type _Cheapest = tuple[jax.Array, jax.Array, jax.Array]  # members left, the best so far, its rank


def pack(members: NDArray[np.bool_]) -> NDArray[np.uint32]:
    """Turn bool[..., n] into bit sets, in NumPy, for tables."""
    padding = [(0, 0)] * (members.ndim - 1) + [(0, -members.shape[-1] % 32)]
    packed = np.packbits(np.pad(members, padding), axis=-1, bitorder="little")
    return np.ascontiguousarray(packed).view("<u4")


def from_mask(members: jax.Array) -> jax.Array:
    """Turn bool[..., n] into bit sets, as `pack` does, for traced values."""
    words = -(-members.shape[-1] // 32)
    each = single(np.arange(members.shape[-1]), words) * members[..., None]
    return each.sum(axis=-2, dtype=jnp.uint32)


def unpack(packed: jax.Array, size: int) -> jax.Array:
    """Turn bit sets into bool[..., size]."""
    members = (packed[..., None] >> jnp.arange(32, dtype=jnp.uint32)) & 1
    return members.reshape(*packed.shape[:-1], -1)[..., :size] == 1


def single(member: ArrayLike, words: int) -> jax.Array:
    """Return the set that holds just `member`; it is empty if that is out of range."""
    index = jnp.asarray(member).astype(jnp.uint32)[..., None]
    in_word = index >> 5 == jnp.arange(words, dtype=jnp.uint32)
    return in_word.astype(jnp.uint32) << (index & 31)


def contains(packed: jax.Array, member: ArrayLike) -> jax.Array:
    """Return whether one set holds `member`; False if that is out of range."""
    index = jnp.asarray(member).astype(jnp.uint32)
    word = packed.at[index >> 5].get(mode="clip")
    return ((word >> (index & 31)) & 1 == 1) & (index >> 5 < len(packed))


def remove(packed: jax.Array, member: ArrayLike) -> jax.Array:
    """Return the set without `member`."""
    return packed & ~single(member, packed.shape[-1])


def union(sets: Iterable[jax.Array]) -> jax.Array:
    """Return the union of a few sets, as separate ORs, which fuse better than a reduction."""
    return functools.reduce(operator.or_, sets)


def is_empty(packed: jax.Array) -> jax.Array:
    """Return whether each set is empty."""
    return union(packed[..., word] for word in range(packed.shape[-1])) == 0


def count(packed: jax.Array) -> jax.Array:
    """Return the size of each set."""
    return lax.population_count(packed).astype(jnp.int32).sum(axis=-1, dtype=jnp.int32)


def to_bytes(packed: jax.Array, size: int) -> list[jax.Array]:
    """Return the bytes that hold members below `size`, to index tables eight members at a time."""
    parts = ((packed[..., first >> 5] >> (first & 31)) & 255 for first in range(0, size, 8))
    return [part.astype(jnp.int32) for part in parts]


def choose(bits: Bits, packed: jax.Array, size: int) -> jax.Array:
    """Return a uniformly chosen member of a set of numbers below `size`, which is not empty."""
    parts = to_bytes(packed, size)
    *before, members = itertools.accumulate(_BYTE_COUNT[part] for part in parts)
    rank = randomness.below(bits, members)
    first, part, skipped = jnp.int32(0), parts[0], jnp.int32(0)
    for index, passed in enumerate(before, 1):
        reached = rank >= passed
        first = jnp.where(reached, 8 * index, first)
        part = jnp.where(reached, parts[index], part)
        skipped = jnp.where(reached, passed, skipped)
    return first + _NTH_BIT[part, rank - skipped]


def cheapest(
    bits: Bits, packed: jax.Array, size: int, cost: Function[jax.Array], *args: PyTree
) -> jax.Array:
    """Return the member with the least `cost(member, *args)`, or -1 if the set is empty.

    Ties are broken at random. Members are below `size`, and costs are int32 below 2^19 in size.
    For a single game, only the costs of members are worked out.
    """
    worst = np.iinfo(np.int32).max

    def rank(member: jax.Array, bits: Bits, *args: PyTree) -> jax.Array:
        tie = (randomness.nth(bits, member) >> 32 - _TIE_BITS).astype(jnp.int32)
        return cost(member, *args) << _TIE_BITS | tie

    def one_by_one(packed: jax.Array, *args: PyTree) -> jax.Array:
        def weigh(first: int, loop: _Cheapest) -> _Cheapest:
            left, best, lowest = loop
            member = first + lax.population_count(~left & (left - 1)).astype(jnp.int32)
            own = rank(member, *args)
            return (
                left & (left - 1),
                jnp.where(own < lowest, member, best),
                jnp.minimum(own, lowest),
            )

        found = varying((jnp.int32(-1), jnp.int32(worst)), packed)
        for first in range(0, size, 32):
            body = functools.partial(weigh, first)
            found = lax.while_loop(lambda loop: loop[0] != 0, body, (packed[first >> 5], *found))[
                1:
            ]
        return found[0]

    def at_once(packed: jax.Array, *args: PyTree) -> jax.Array:
        ranks = jax.vmap(lambda member: rank(member, *args))(jnp.arange(size, dtype=jnp.int32))
        best = lax.argmin(jnp.where(unpack(packed, size), ranks, worst), 0, jnp.int32)
        return jnp.where(is_empty(packed), -1, best)

    return single_or_batched(one_by_one, at_once)(packed, bits, *args)


def pack_numbers(numbers: NDArray[np.int64]) -> NDArray[np.uint32]:
    """Turn int[..., n], a number for each possible member, into bit planes.

    Returns:
        uint32[..., bit, words]: for each bit, the set of members whose number has it.
    """
    bits = np.arange(max(1, int(numbers.max()).bit_length()))
    return np.stack([pack(numbers >> bit & 1 == 1) for bit in bits], axis=-2)


def total(numbers: jax.Array, members: jax.Array) -> jax.Array:
    """Return the sum of the members' numbers, given as the bit planes of `pack_numbers`."""
    counts = count(numbers & members[..., None, :])
    return (counts << np.arange(counts.shape[-1], dtype=np.int32)).sum(-1, dtype=jnp.int32)


def least(numbers: jax.Array, members: jax.Array) -> jax.Array:
    """Return the least of the members' numbers, given as bit planes; all ones for an empty set."""
    found = jnp.int32(0)
    for bit in reversed(range(numbers.shape[-2])):
        lower = members & ~numbers[..., bit, :]
        none = is_empty(lower)
        found, members = 2 * found + none, jnp.where(none[..., None], members, lower)
    return found
