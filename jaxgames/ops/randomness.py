"""Cheap random bits.

One Threefry split costs more than a whole step of either game. So a step hashes its key into a
random *word* (a uint32), and takes as many further words as it needs from that by counting.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

KEY_SPEC = jax.ShapeDtypeStruct((2,), np.uint32)  # stands for a key in `jax.eval_shape`

_GOLDEN = np.uint32(0x9E3779B9)  # 2^32 / the golden ratio: its multiples spread evenly
_SALT = np.uint32(0x6A09E667)  # the fraction of the square root of 2; any odd pattern would do


def _mix(x: jax.Array) -> jax.Array:
    """MurmurHash3's finaliser: a bijection in which every input bit affects every output bit."""
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
    return x ^ (x >> 16)


def bits(key: jax.Array) -> jax.Array:
    """The random word of a typed or legacy key. Keys such as `key(0)`, `key(1)` are fine."""
    data = jax.random.key_data(key)
    if data.ndim != 1:
        raise ValueError(f"expected one key, got a batch of shape {data.shape[:-1]}; use jax.vmap")
    result = _mix(data[0] + _GOLDEN)
    for part in data[1:]:
        result = _mix(result ^ part)
    return result


def nth(word: jax.Array, n: ArrayLike) -> jax.Array:
    """Word `n` of the stream that `word` seeds. `n` may be an array."""
    return _mix(word + (jnp.asarray(n).astype(jnp.uint32) + 1) * _GOLDEN)


def split(word: jax.Array, count: int) -> jax.Array:
    """The first `count` words of the stream that `word` seeds."""
    return nth(word, jnp.arange(count, dtype=jnp.uint32))


def key(word: jax.Array) -> jax.Array:
    """A JAX key made from a word, for code that expects one."""
    return jax.random.wrap_key_data(split(word, 2), impl="threefry2x32")


def fold(key: jax.Array, n: ArrayLike) -> jax.Array:
    """A cheap `jax.random.fold_in`. The new key shares no word with what is drawn from `key`.

    So an agent may be given it while an env uses `key` itself.
    """
    words = jax.random.key_data(nth_key(key, n))
    return jax.random.wrap_key_data(_mix(words ^ _SALT) + words[::-1], impl="threefry2x32")


def nth_key(key: jax.Array, n: ArrayLike) -> jax.Array:
    """Key `n` of the stream that `key` seeds. Nothing else may be drawn from `key`: see `fold`."""
    words = jnp.stack([bits(key), jax.random.key_data(key)[0]])
    return jax.random.wrap_key_data(nth(words, n), impl="threefry2x32")


def uniform(word: jax.Array) -> jax.Array:
    """A uniform float32 in [0, 1)."""
    return (word >> 8).astype(jnp.float32) * 2.0**-24


def below(word: jax.Array, bound: ArrayLike) -> jax.Array:
    """A uniform int32 in [0, bound), for a bound of at most 4,096."""
    return (((word >> 12) * jnp.asarray(bound).astype(jnp.uint32)) >> 20).astype(jnp.int32)


def digits(word: jax.Array, base: int, count: int) -> jax.Array:
    """int32[count], independent and uniform below `base`, which is at most 16.

    They are also independent of `happens` on the same word.
    """
    scales = _GOLDEN * base ** np.arange(count, dtype=np.uint32)
    return (((word * scales) >> 4) * base >> 28).astype(jnp.int32)


def sample(word: jax.Array, size: int, count: int) -> jax.Array:
    """int32[count] different numbers below `size`; every ordered choice is equally likely."""
    picks = below(split(word, count), size - np.arange(count))
    for first in reversed(range(count - 1)):  # each pick numbers those that the earlier ones left
        picks += (np.arange(count) > first) & (picks >= picks[first])
    return picks


def happens(word: jax.Array, chance: float) -> jax.Array:
    """True with the given chance; 0 and 1 are exact."""
    return word >> 1 < np.uint32(round(chance * 2**31))


def choose(word: jax.Array, mask: jax.Array) -> jax.Array:
    """The index of a uniformly chosen True along the last axis of `mask`."""
    tickets = split(word, mask.size).reshape(mask.shape) | 1
    return jnp.argmax(jnp.where(mask, tickets, 0), axis=-1).astype(jnp.int32)
