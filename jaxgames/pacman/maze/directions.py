"""The five moves of a character: four directions, and neutral."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.ops import bitset

UP, RIGHT, DOWN, LEFT, NEUTRAL = range(5)
MOVES = 5
DIRECTIONS = np.array([UP, RIGHT, DOWN, LEFT], np.int32)

OFFSETS = ((0, -1), (1, 0), (0, 1), (-1, 0), (0, 0))  # [move] the change in x and y
OPPOSITE = np.array([DOWN, LEFT, UP, RIGHT, NEUTRAL])  # [move]


def move_mask(move_set: jax.Array) -> jax.Array:
    """Return bool[..., 5] from int32[...] sets of moves, in which bit `i` stands for move `i`."""
    return bitset.unpack(move_set.astype(jnp.uint32)[..., None], MOVES)


def direction_mask(move_set: jax.Array) -> jax.Array:
    """Return bool[..., 4]: the `move_mask` of int32[...] sets of moves, without neutral."""
    return move_mask(move_set)[..., :NEUTRAL]
