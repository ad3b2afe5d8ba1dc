"""The contract of an encoding, which turns a view into a network's input."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from jaxgames.core.game import View
from jaxgames.ops.types import PyTree

_ROUNDING = 1e-5  # XLA may divide by multiplying with a reciprocal, and so overshoot a little


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Features:
    """A feature vector with a dense part, followed by a sparse part of `width` zeros and ones.

    `env.observe` returns it as one vector. The library's networks instead look up a row of weights
    for each one, as an embedding does, and skip the zeros.
    """

    numbers: jax.Array  # float32[n] the dense part
    ones: jax.Array  # int32[k] the places of the ones; those from `width` on are ignored
    width: int = field(metadata={"static": True})


class Bounds(NamedTuple):
    """The lowest and the highest value of each number in an observation. Both broadcast to it."""

    low: ArrayLike
    high: ArrayLike


class Encoding(NamedTuple):
    """One way to turn a view into a network's input: `encode(env, view)`, an array or `Features`.

    With `describe`, the input is features for each entry of the mask, in an added last axis. Then
    `encode` does the work that they share, and `describe(env, encoded, entry)` gives the features
    of one entry, counted through the flattened mask. A network so skips the illegal moves.

    The default network convolves a uint8 input of shape [height, width, channels] as a picture.
    It flattens any other, unless the encoding is `egocentric`. That says that the input has this
    shape and begins with a plane for each number of the side's action, which marks that player's
    tile. The network then sees a window around each player, which wraps round at the edges.

    `bounds(env, side)` gives the low and the high bound of the input, for the adapters' spaces.
    They hold in every state, also for the features of illegal moves.
    """

    encode: Callable[[Any, View], PyTree]
    describe: Callable[[Any, PyTree, jax.Array], jax.Array | Features] | None = None
    version: int = 1  # goes up with any change of meaning, so that old weights are not misread
    fusable: bool = False  # a hint for speed, as for `Env.fusable`
    bounds: Callable[[Any, str], tuple[ArrayLike, ArrayLike]] | None = None
    egocentric: bool = False


def flags(count: int = 1) -> Bounds:
    """Return the bounds of so many numbers that are each 0 or 1."""
    return Bounds(np.zeros(count), np.ones(count))


def up_to(high: ArrayLike, count: int = 1, low: float = 0) -> Bounds:
    """Return the bounds of computed numbers, `count` times over, with room for rounding.

    A number that is always 0 is given the range up to 1, so that scaling never divides by 0.
    """
    highs = np.tile(np.asarray(high, float).ravel(), count)
    highs = np.where(highs > 0, highs * (1 + _ROUNDING), 1)
    return Bounds(np.full(len(highs), low * (1 + _ROUNDING)), highs)


def joined(*parts: Bounds) -> Bounds:
    """Return the bounds of the vector that `as_vector` makes of parts with these bounds."""
    return Bounds(*(np.hstack(ends) for ends in zip(*parts, strict=True)))


def as_array(features: jax.Array | Features) -> jax.Array:
    """Return an encoding's output as one array, with any sparse part written out."""
    if not isinstance(features, Features):
        return jnp.asarray(features)
    count, places = len(features.numbers), np.arange(-len(features.numbers), features.width)
    ones = sum((place == places.astype(np.int32)).astype(jnp.float32) for place in features.ones)
    return jnp.pad(features.numbers, (0, len(places) - count)) + ones


def ranked(keys: jax.Array, facts: jax.Array, count: int) -> jax.Array:
    """Return the first `count` rows of `facts` in order of rising key, padded with rows of zeros.

    It compares all pairs of keys, which for a few rows is faster than a sort, and can be fused.
    """
    earlier = np.tri(len(keys), k=-1, dtype=bool)
    rank = jnp.where(earlier, keys[:, None] >= keys, keys[:, None] > keys).sum(
        axis=1, dtype=jnp.int32
    )
    rows = [jnp.where(rank[i] == np.arange(count)[:, None], facts[i], 0) for i in range(len(rank))]
    return sum(rows[1:], start=rows[0])


def as_vector(parts: Sequence[jax.Array]) -> jax.Array:
    """Flatten arrays of any shape and type, and join them into one float32 vector."""
    return jnp.concatenate([part.astype(jnp.float32).ravel() for part in parts])
