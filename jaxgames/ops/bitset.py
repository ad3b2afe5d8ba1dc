"""Sets of small integers as uint32[..., words]: member `i` is bit `i % 32` of word `i // 32`."""

import functools
import itertools
import operator
from collections.abc import Callable, Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import ArrayLike
from numpy.typing import NDArray

from jaxgames.ops import randomness
from jaxgames.ops.table import Table
from jaxgames.ops.vmap_rules import single_or_batched, varying

# [byte, n]: the position of the byte's n-th set bit.
_NTH_BIT = Table(np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable"))
_BYTE_COUNT = Table(np.bitwise_count(np.arange(256)).astype(int))

_TIE_BITS = 12


def pack(members: NDArray[np.bool_]) -> NDArray[np.uint32]:
    """Turn bool[..., n] into bit sets, in NumPy, for tables."""
    padding = [(0, 0)] * (members.ndim - 1) + [(0, -members.shape[-1] % 32)]
    packed = np.packbits(np.pad(members, padding), axis=-1, bitorder="little")
    return np.ascontiguousarray(packed).view("<u4")


def from_mask(members: jax.Array) -> jax.Array:
    """The same for traced values."""
    words = -(-members.shape[-1] // 32)
    each = single(np.arange(members.shape[-1]), words) * members[..., None]
    return each.sum(axis=-2, dtype=jnp.uint32)


def unpack(bits: jax.Array, size: int) -> jax.Array:
    """Turn bit sets into bool[..., size]."""
    members = (bits[..., None] >> jnp.arange(32, dtype=jnp.uint32)) & 1
    return members.reshape(*bits.shape[:-1], -1)[..., :size] == 1


def single(member: ArrayLike, words: int) -> jax.Array:
    """The set that holds just `member`; empty if that is out of range."""
    index = jnp.asarray(member).astype(jnp.uint32)[..., None]
    in_word = index >> 5 == jnp.arange(words, dtype=jnp.uint32)
    return in_word.astype(jnp.uint32) << (index & 31)


def contains(bits: jax.Array, member: ArrayLike) -> jax.Array:
    """Whether one set holds `member`; False if that is out of range."""
    index = jnp.asarray(member).astype(jnp.uint32)
    word = bits.at[index >> 5].get(mode="clip")
    return ((word >> (index & 31)) & 1 == 1) & (index >> 5 < len(bits))


def remove(bits: jax.Array, member: ArrayLike) -> jax.Array:
    """The set without `member`."""
    return bits & ~single(member, bits.shape[-1])


def union(sets: Iterable[jax.Array]) -> jax.Array:
    """The union of a few sets. Written-out ORs fuse with their look-ups; a reduction does not."""
    return functools.reduce(operator.or_, sets)


def is_empty(bits: jax.Array) -> jax.Array:
    """Whether each set is empty."""
    return union(bits[..., word] for word in range(bits.shape[-1])) == 0


def count(bits: jax.Array) -> jax.Array:
    """The size of each set."""
    return lax.population_count(bits).astype(jnp.int32).sum(axis=-1, dtype=jnp.int32)


def to_bytes(bits: jax.Array, size: int) -> list[jax.Array]:
    """The bytes that hold members below `size`: indices into tables that handle eight at once."""
    parts = ((bits[..., first >> 5] >> (first & 31)) & 255 for first in range(0, size, 8))
    return [part.astype(jnp.int32) for part in parts]


def choose(word: jax.Array, bits: jax.Array, size: int) -> jax.Array:
    """A uniformly chosen member of a set of numbers below `size`; arbitrary if it is empty."""
    parts = to_bytes(bits, size)
    *before, members = itertools.accumulate(_BYTE_COUNT[part] for part in parts)
    rank = randomness.below(word, members)
    first, part, skipped = jnp.int32(0), parts[0], jnp.int32(0)
    for index, passed in enumerate(before, 1):
        reached = rank >= passed
        first = jnp.where(reached, 8 * index, first)
        part = jnp.where(reached, parts[index], part)
        skipped = jnp.where(reached, passed, skipped)
    return first + _NTH_BIT[part, rank - skipped]


def cheapest(
    word: jax.Array, bits: jax.Array, size: int, cost: Callable[..., jax.Array], *args: Any
) -> jax.Array:
    """The member with the least `cost(member, *args)`, ties broken at random; -1 if there is none.

    Costs are int32 and below 2^19 in size. For one game, only the members' are worked out.
    """
    worst = np.iinfo(np.int32).max

    def rank(member: jax.Array, word: jax.Array, *args: Any) -> jax.Array:
        tie = (randomness.nth(word, member) >> 32 - _TIE_BITS).astype(jnp.int32)
        return cost(member, *args) << _TIE_BITS | tie

    def one_by_one(bits: jax.Array, *args: Any) -> jax.Array:
        def weigh(first: int, loop: Any) -> Any:
            left, best, lowest = loop
            member = first + lax.population_count(~left & (left - 1)).astype(jnp.int32)
            own = rank(member, *args)
            return (
                left & (left - 1),
                jnp.where(own < lowest, member, best),
                jnp.minimum(own, lowest),
            )

        found = varying((jnp.int32(-1), jnp.int32(worst)), bits)
        for first in range(0, size, 32):
            body = functools.partial(weigh, first)
            found = lax.while_loop(lambda loop: loop[0] != 0, body, (bits[first >> 5], *found))[1:]
        return found[0]

    def at_once(bits: jax.Array, *args: Any) -> jax.Array:
        ranks = jax.vmap(lambda member: rank(member, *args))(jnp.arange(size, dtype=jnp.int32))
        best = lax.argmin(jnp.where(unpack(bits, size), ranks, worst), 0, jnp.int32)
        return jnp.where(is_empty(bits), -1, best)

    return single_or_batched(one_by_one, at_once)(bits, word, *args)


def pack_numbers(numbers: NDArray[np.int64]) -> NDArray[np.uint32]:
    """[..., bit, words] from a number for each possible member: those that have each bit."""
    bits = np.arange(max(1, int(numbers.max()).bit_length()))
    return np.stack([pack(numbers >> bit & 1 == 1) for bit in bits], axis=-2)


def total(numbers: jax.Array, members: jax.Array) -> jax.Array:
    """The sum of the members' numbers, as `pack_numbers` gives them."""
    counts = count(numbers & members[..., None, :])
    return (counts << np.arange(counts.shape[-1], dtype=np.int32)).sum(-1, dtype=jnp.int32)


def least(numbers: jax.Array, members: jax.Array) -> jax.Array:
    """The least of them, found from its highest bit down; all ones for an empty set."""
    found = jnp.int32(0)
    for bit in reversed(range(numbers.shape[-2])):
        lower = members & ~numbers[..., bit, :]
        none = is_empty(lower)
        found, members = 2 * found + none, jnp.where(none[..., None], members, lower)
    return found
