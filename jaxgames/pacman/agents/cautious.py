"""`cautious`: the scripted Ms Pac-Man by which ghost teams are measured.

Published scores hold for exactly these constants. All distances are path distances. Her *lead* at
a node is how many steps before the nearest threat she would get there. A node is *ahead* in a
direction when a step that way brings her nearer to it. A *refuge* is a junction or a power pill,
and the *room* in a direction is the weight of the refuges ahead at which her lead is safe.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.core.agent import Scripted
from jaxgames.core.game import View
from jaxgames.ops import bitset
from jaxgames.ops.control import when
from jaxgames.ops.table import Table
from jaxgames.ops.types import Bits
from jaxgames.pacman.agents.scripted import masked_argmin
from jaxgames.pacman.env import MsPacMan
from jaxgames.pacman.maze.directions import DIRECTIONS, direction_mask
from jaxgames.pacman.maze.distances import Distances
from jaxgames.pacman.maze.tables import POWER_PILL_POINTS, Mazes
from jaxgames.pacman.rules import State

THREAT_TIMER = 2  # a ghost with no more edible time than this is a threat
SAFE_LEAD = 4
POWER_PILL_ROOM = 3  # the weight of a power pill; that of a junction is 1
ENOUGH_ROOM = 3

# Distances are int16, of which a CPU handles twice as many at once.
NO_THREAT = 2**14  # the distance of the nearest threat when there is none; no path is as long
NO_TARGET = 2**15 - 1  # the distance of the nearest pill or prey when there is none


class Cautious(Scripted):
    """Hunts, or else eats, in a direction with room to escape. If there is none, she flees."""

    env: MsPacMan

    def choose(self, view: View[State], bits: Bits) -> jax.Array:
        state = view.known
        maze = self.env.rules.maze(state.level)
        is_open = direction_mask(self.env.mazes.exits[state.pacman])
        room, best_lead = self._room(state, maze)
        roomy = is_open & (room >= ENOUGH_ROOM)

        to_pill = self._to_pill(state)
        no_prey = jnp.full(len(DIRECTIONS), NO_TARGET, jnp.int32)
        any_prey = (state.edible_timer > THREAT_TIMER).any()
        to_prey = when(any_prey, lambda _, state: self._to_prey(state), no_prey, state)
        can_hunt, can_eat = roomy & (to_prey < NO_TARGET), roomy & (to_pill < NO_TARGET)

        roomiest = is_open & (room == jnp.where(is_open, room, 0).max())
        flee = masked_argmin(-best_lead, roomiest)
        eat_or_flee = jnp.where(can_eat.any(), masked_argmin(to_pill, can_eat), flee)
        return jnp.where(can_hunt.any(), masked_argmin(to_prey, can_hunt), eat_or_flee)

    def _look(self, state: State, table: Distances) -> tuple[jax.Array, jax.Array, jax.Array]:
        """Return her [n] distances and leads at a table's tiles, and [4, n] which are ahead."""
        mazes = self.env.mazes
        poses = state.pacman, state.ghosts, mazes.step[state.pacman, DIRECTIONS]
        hers, theirs, after_step = (table[mazes.node[pose]].astype(jnp.int16) for pose in poses)
        return hers, _nearest_threat(state, theirs) - hers, after_step < hers

    def _room(self, state: State, maze: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Return, for each direction, the room and her best lead at any refuge ahead."""
        mazes, refuges = self.env.mazes, _refuges_of(self.env.mazes)
        _, lead, ahead = self._look(state, refuges.distance)
        has_power = bitset.contains(state.pills & mazes.power_pills[maze], refuges.tile[maze])
        weight = jnp.where(has_power, POWER_PILL_ROOM, refuges.is_junction[maze]).astype(jnp.int16)
        room = jnp.where(ahead & (lead >= SAFE_LEAD), weight, 0).sum(axis=1, dtype=jnp.int16)
        best_lead = jnp.where(ahead & (weight > 0), lead, -NO_THREAT).max(axis=1)
        return room, best_lead.astype(jnp.int32)

    def _to_pill(self, state: State) -> jax.Array:
        """Return int32[direction]: the distance of the nearest pill ahead with a safe lead."""
        mazes = self.env.mazes
        distance, lead, ahead = self._look(state, mazes.tile_distance)
        safe_pills = bitset.unpack(state.pills, mazes.tiles) & (lead >= SAFE_LEAD)
        to_safe_pills = jnp.where(safe_pills, distance, NO_TARGET)
        return jnp.where(ahead, to_safe_pills, NO_TARGET).min(axis=1).astype(jnp.int32)

    def _to_prey(self, state: State) -> jax.Array:
        """Return int32[direction]: the distance of the nearest catchable ghost safely ahead."""
        mazes, ghosts, timer = self.env.mazes, state.ghosts, state.edible_timer
        distance = mazes.distance(state.pacman, ghosts)
        lead = _nearest_threat(state, mazes.distance(ghosts[:, None], ghosts)) - distance
        prey = ~state.returning & (timer > THREAT_TIMER) & (distance <= timer)
        ahead = mazes.distance(mazes.step[state.pacman, DIRECTIONS][:, None], ghosts) < distance
        return jnp.where(ahead & prey & (lead >= SAFE_LEAD), distance, NO_TARGET).min(axis=1)


def _nearest_threat(state: State, distances: jax.Array) -> jax.Array:
    """Return the [n] distances of the nearest threat, given the [ghost, n] of every ghost."""
    threats = ~state.returning & (state.edible_timer <= THREAT_TIMER)
    return functools.reduce(jnp.minimum, jnp.where(threats[:, None], distances, NO_THREAT))


class _Refuges(NamedTuple):
    """The junctions and the power pills' tiles, which are all that she looks at to find room."""

    tile: Table  # [maze, n] padded with other tiles
    is_junction: Table  # [maze, n]
    distance: Distances  # [node, n]


@functools.cache
def _refuges_of(mazes: Mazes) -> _Refuges:
    junctions = mazes.is_junction.array
    is_refuge = junctions | (mazes.tile_points.array == POWER_PILL_POINTS)
    most = max(1, is_refuge.sum(axis=1).max())
    tiles = np.argsort(~is_refuge, axis=1, kind="stable")[:, :most]
    tile_counts = (mazes.grid.array < mazes.tiles).sum(axis=(1, 2))
    return _Refuges(
        tile=Table(tiles),
        is_junction=Table(np.take_along_axis(junctions, tiles, axis=1)),
        distance=mazes.tile_distance.to_tiles(tiles, tile_counts),
    )
