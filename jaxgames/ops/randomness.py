"""Cheap random bits.

One Threefry split costs more than a whole step of either game. So a step hashes its key into 32
random *bits*, and uses those to seed a counter-based stream: `nth(bits, n)` is a hash of both.
Each of the samplers below uses up its bits, so take new ones from the stream for the next draw.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxgames.ops.types import Bits, PRNGKey

KEY_SPEC = jax.ShapeDtypeStruct((2,), np.uint32)  # stands for a key in `jax.eval_shape`

_GOLDEN = np.uint32(0x9E3779B9)  # 2^32 / the golden ratio: its multiples spread evenly
_SALT = np.uint32(0x6A09E667)  # the fraction of the square root of 2; any odd pattern would do


def _mix(x: jax.Array) -> jax.Array:
    """MurmurHash3's finaliser: a bijection in which every input bit affects every output bit."""
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
    return x ^ (x >> 16)


def bits(key: PRNGKey) -> Bits:
    """Hash a typed or legacy key into random bits. Keys such as `key(0)`, `key(1)` are fine."""
    data = jax.random.key_data(key)
    if data.ndim != 1:
        raise ValueError(f"expected one key, got a batch of shape {data.shape[:-1]}; use jax.vmap")
    result = _mix(data[0] + _GOLDEN)
    for part in data[1:]:
        result = _mix(result ^ part)
    return result


def nth(bits: Bits, n: ArrayLike) -> jax.Array:
    """Return entry `n` of the stream that these bits seed. `n` may be an array."""
    return _mix(bits + (jnp.asarray(n).astype(jnp.uint32) + 1) * _GOLDEN)


def split(bits: Bits, count: int) -> jax.Array:
    """Return uint32[count]: the first entries of the stream that these bits seed."""
    return nth(bits, jnp.arange(count, dtype=jnp.uint32))


def key(bits: Bits) -> PRNGKey:
    """Return a JAX key made from random bits, for code that expects one."""
    return jax.random.wrap_key_data(split(bits, 2), impl="threefry2x32")


def fold(key: PRNGKey, n: ArrayLike) -> PRNGKey:
    """Derive a key, as `jax.random.fold_in` does but more cheaply.

    The new key shares no bits with anything drawn from `key`, so an agent may be given it while an
    env uses `key` itself.
    """
    words = jax.random.key_data(nth_key(key, n))
    return jax.random.wrap_key_data(_mix(words ^ _SALT) + words[::-1], impl="threefry2x32")


def nth_key(key: PRNGKey, n: ArrayLike) -> PRNGKey:
    """Return key `n` of the stream that `key` seeds. If `key` has other uses, call `fold`."""
    words = jnp.stack([bits(key), jax.random.key_data(key)[0]])
    return jax.random.wrap_key_data(nth(words, n), impl="threefry2x32")


def uniform(bits: Bits) -> jax.Array:
    """Return a uniform float32 in [0, 1)."""
    return (bits >> 8).astype(jnp.float32) * 2.0**-24


def below(bits: Bits, bound: ArrayLike) -> jax.Array:
    """Return a uniform int32 in [0, bound), for a bound of at most 4,096."""
    return (((bits >> 12) * jnp.asarray(bound).astype(jnp.uint32)) >> 20).astype(jnp.int32)


def digits(bits: Bits, base: int, count: int) -> jax.Array:
    """Return int32[count], independent and uniform below `base`, which is at most 16.

    They are also independent of `happens` on the same bits.
    """
    scales = _GOLDEN * base ** np.arange(count, dtype=np.uint32)
    return (((bits * scales) >> 4) * base >> 28).astype(jnp.int32)


def sample(bits: Bits, size: int, count: int) -> jax.Array:
    """Return int32[count]: numbers below `size`, drawn uniformly without replacement."""
    picks = below(split(bits, count), size - np.arange(count))
    for first in reversed(range(count - 1)):  # each pick numbers those that the earlier ones left
        picks += (np.arange(count) > first) & (picks >= picks[first])
    return picks


def happens(bits: Bits, chance: float) -> jax.Array:
    """Return True with the given chance; 0 and 1 are exact."""
    return bits >> 1 < np.uint32(round(chance * 2**31))


def choose(bits: Bits, mask: jax.Array) -> jax.Array:
    """Return the index of a uniformly chosen True along the last axis of `mask`."""
    tickets = split(bits, mask.size).reshape(mask.shape) | 1
    return jnp.argmax(jnp.where(mask, tickets, 0), axis=-1).astype(jnp.int32)
