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

from jaxgames.core import randomness
from jaxgames.core.table import Table

# [byte, n]: the position of the byte's n-th set bit.
_NTH_BIT = Table(np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable"))
_BYTE_COUNT = Table(np.bitwise_count(np.arange(256)).astype(int))


def pack(members: NDArray[np.bool_]) -> NDArray[np.uint32]:
    """Turn bool[..., n] into bit sets, in NumPy, for tables."""
    padding = [(0, 0)] * (members.ndim - 1) + [(0, -members.shape[-1] % 32)]
    packed = np.packbits(np.pad(members, padding), axis=-1, bitorder="little")
    return np.ascontiguousarray(packed).view("<u4")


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
    *before, total = itertools.accumulate(_BYTE_COUNT[part] for part in parts)
    rank = randomness.below(word, total)
    first, part, skipped = jnp.int32(0), parts[0], jnp.int32(0)
    for index, members in enumerate(before, 1):
        reached = rank >= members
        first = jnp.where(reached, 8 * index, first)
        part = jnp.where(reached, parts[index], part)
        skipped = jnp.where(reached, members, skipped)
    return first + _NTH_BIT[part, rank - skipped]
