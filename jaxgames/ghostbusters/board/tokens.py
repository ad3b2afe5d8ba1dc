"""A *stock* of tokens as one uint32, a byte for each kind, so that paying is one subtraction."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

KINDS = ("walk", "sewage", "tunnel", "portal")
WALK, SEWAGE, TUNNEL, PORTAL = range(len(KINDS))
NO_TOKEN = -1
ORDINARY = (1 << PORTAL) - 1  # walk, sewage and tunnel, as `kinds_held` gives them
MOST = 255  # of one kind in one stock

_SHIFTS = np.arange(0, 32, 8, dtype=np.uint32)
_LOW_BITS = np.uint32(0x7F7F7F7F)


def stock_of(counts: Sequence[int]) -> np.uint32:
    """The stock with these counts, in the order of `KINDS`."""
    return np.uint32(sum(count << 8 * kind for kind, count in enumerate(counts)))


def counts(stock: jax.Array) -> jax.Array:
    """int32[..., 4]: the tokens of each kind."""
    return ((stock[..., None] >> _SHIFTS) & MOST).astype(jnp.int32)


def kinds_held(stock: jax.Array) -> jax.Array:
    """A number below 16, with a bit for each kind of which there is a token."""
    top_bits = (((stock & _LOW_BITS) + _LOW_BITS) | stock) & ~_LOW_BITS
    return top_bits * np.uint32(0x00204081) >> 28  # the product lines the four bits up


def holds(stock: jax.Array, token: jax.Array) -> jax.Array:
    """Whether the stock has a token like `token`, which is a stock of one."""
    return stock & (token * MOST) != 0
