"""Roads, and the simulator over which a ghost's tree searches for its best one.

A *road*, in the paper's term, is the list of directions that a character takes at its next forks.
It is packed into one uint32: two bits for each direction, the first lowest, under a leading 1.
"""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.ops.types import Bits
from jaxgames.pacman.maze.directions import DIRECTIONS, direction_mask
from jaxgames.pacman.maze.lanes import lanes_of
from jaxgames.pacman.maze.tables import Mazes
from jaxgames.search.simulator import Simulator

NO_ROAD = np.uint32(1)  # the empty road; a road that has been used up may also be 0
LONGEST_ROAD = 15


def extend_road(road: jax.Array, direction: jax.Array) -> jax.Array:
    """Return the road with one more direction at its end, unless it is full."""
    used_bits = 31 - jax.lax.clz(road)
    # Adding 3 to the leading 1 moves it up by two bits, and leaves room for the direction.
    longer = road + ((direction.astype(jnp.uint32) + 3) << used_bits)
    return jnp.where(used_bits < 2 * LONGEST_ROAD, longer, road)


def has_directions(road: jax.Array) -> jax.Array:
    """Return whether any direction is left in each road."""
    return road > NO_ROAD


def first_direction(road: jax.Array) -> jax.Array:
    """Return the uint32 first direction of each road."""
    return road & 0b11


def rest_of_road(road: jax.Array) -> jax.Array:
    """Return each road without its first direction."""
    return road >> 2


class SearchState(NamedTuple):
    """A position in one ghost's tree."""

    fork: jax.Array  # int32[] the pose of a fork
    road: jax.Array  # uint32[] the road that leads there from the root


@dataclass(frozen=True, eq=False)
class RoadSimulator(Simulator[SearchState]):
    """One ghost's choices alone: nodes are forks, and edges are the corridors between them."""

    mazes: Mazes

    @property
    def edges(self) -> int:
        return len(DIRECTIONS)

    def sample(self, root: jax.Array, bits: Bits) -> SearchState:
        return SearchState(root, jnp.uint32(NO_ROAD))

    def legal_edges(self, position: SearchState) -> tuple[jax.Array, jax.Array]:
        return jnp.int32(1), direction_mask(self.mazes.options[position.fork])

    def step(self, position: SearchState, edge: jax.Array | None, bits: Bits) -> SearchState:
        assert edge is not None  # the game is played only once the road is known
        fork = lanes_of(self.mazes).next_fork[self.mazes.step[position.fork, edge]]
        return SearchState(fork, extend_road(position.road, edge))

    def done(self, position: SearchState) -> jax.Array:
        return jnp.bool_(False)
