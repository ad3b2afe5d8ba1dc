"""The tokens that pay for moves.

A player's *stock* of tokens is one uint32 with a byte for each kind, so that paying is a single
subtraction. A *set of kinds* is a number below 16, in which bit `k` stands for `KINDS[k]`.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

KINDS = ("walk", "sewage", "tunnel", "portal")
WALK, SEWAGE, TUNNEL, PORTAL = range(len(KINDS))
NO_TOKEN = -1
ORDINARY = (1 << PORTAL) - 1  # the set of walk, sewage and tunnel
ALL_KINDS = (1 << len(KINDS)) - 1
MOST_TOKENS = 255  # of one kind in one stock

_SHIFTS = np.arange(0, 32, 8, dtype=np.uint32)
_LOW_BITS = np.uint32(0x7F7F7F7F)


def stock_of(counts: Sequence[int]) -> np.uint32:
    """Return the stock that holds these counts of tokens, in the order of `KINDS`."""
    return np.uint32(sum(count << 8 * kind for kind, count in enumerate(counts)))


def counts(stock: jax.Array) -> jax.Array:
    """Return int32[..., 4]: the number of tokens of each kind in uint32[...] stocks."""
    return ((stock[..., None] >> _SHIFTS) & MOST_TOKENS).astype(jnp.int32)


def kinds_held(stock: jax.Array) -> jax.Array:
    """Return uint32[...]: the set of kinds of which each stock has at least one token."""
    # The sum carries into a byte's top bit if any of its other bits is set.
    top_bits = (((stock & _LOW_BITS) + _LOW_BITS) | stock) & ~_LOW_BITS
    return top_bits * np.uint32(0x00204081) >> 28  # the product lines the four bits up


def holds(stock: jax.Array, token: jax.Array) -> jax.Array:
    """Return whether a stock has a token of the same kind as `token`, a stock of just one."""
    return stock & (token * MOST_TOKENS) != 0
