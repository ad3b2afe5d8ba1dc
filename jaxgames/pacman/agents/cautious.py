"""`cautious`: the yardstick Ms Pac-Man, by which ghost teams are measured.

Published scores hold for exactly these constants. All distances are path distances. Her *lead* at
a node is how many steps before the nearest threat she would get there. A node is *ahead* in a
direction when a step that way brings her nearer to it.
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
from jaxgames.pacman.agents.scripted import DIRECTIONS, directions_in, first_least
from jaxgames.pacman.env import MsPacMan
from jaxgames.pacman.maze.distances import Distances
from jaxgames.pacman.maze.tables import POWER_PILL_POINTS, Mazes
from jaxgames.pacman.rules import State

THREAT_TIMER = 2  # a ghost with no more edible time than this is a threat
NO_THREAT = 2**14  # the distance of the nearest threat when there is none; no path is as long
SAFE_LEAD = 4
POWER_PILL_ROOM = 3  # a junction counts 1
ENOUGH_ROOM = 3
FAR = 2**15 - 1  # distances are int16, of which a CPU handles twice as many at once


class Cautious(Scripted):
    """Hunts, or else eats, where she has room to escape; otherwise flees."""

    env: MsPacMan

    def choose(self, view: View[State], bits: Bits) -> jax.Array:
        mazes, state = self.env.mazes, view.known
        maze = self.env.rules.maze(state.level)
        is_open = directions_in(mazes.exits[state.pacman])

        def outlook(table: Distances) -> tuple[jax.Array, jax.Array, jax.Array]:
            """For some tiles: her distance, her lead, and in which directions they are ahead."""
            poses = state.pacman, state.ghosts, mazes.step[state.pacman, DIRECTIONS]
            distance, theirs, after = (table[mazes.node[pose]].astype(jnp.int16) for pose in poses)
            return distance, _nearest_threat(state, theirs) - distance, after < distance

        refuges = _refuges_of(mazes)
        _, lead, ahead = outlook(refuges.distance)
        has_power = bitset.contains(state.pills & mazes.power_pills[maze], refuges.tile[maze])
        refuge = jnp.where(has_power, POWER_PILL_ROOM, refuges.is_junction[maze]).astype(jnp.int16)
        room = jnp.where(ahead & (lead >= SAFE_LEAD), refuge, 0).sum(axis=1, dtype=jnp.int16)
        roomy = is_open & (room >= ENOUGH_ROOM)
        best_lead = jnp.where(ahead & (refuge > 0), lead, -NO_THREAT).max(axis=1).astype(jnp.int32)

        distance, lead, ahead = outlook(mazes.tile_distance)
        safe_pills = bitset.unpack(state.pills, mazes.tiles) & (lead >= SAFE_LEAD)
        to_pill = (
            jnp.where(ahead, jnp.where(safe_pills, distance, FAR), FAR)
            .min(axis=1)
            .astype(jnp.int32)
        )
        no_prey = jnp.full(len(DIRECTIONS), FAR, jnp.int32)
        to_prey = when((state.edible_timer > THREAT_TIMER).any(), self._to_prey, no_prey, state)
        hunt, eat = roomy & (to_prey < FAR), roomy & (to_pill < FAR)

        flee = first_least(-best_lead, is_open & (room == jnp.where(is_open, room, 0).max()))
        eat_or_flee = jnp.where(eat.any(), first_least(to_pill, eat), flee)
        return jnp.where(hunt.any(), first_least(to_prey, hunt), eat_or_flee)

    def _to_prey(self, _: jax.Array, state: State) -> jax.Array:
        """[direction] the distance of the nearest prey on a safe node ahead."""
        mazes, ghosts, timer = self.env.mazes, state.ghosts, state.edible_timer
        distance = mazes.distance(state.pacman, ghosts)
        lead = _nearest_threat(state, mazes.distance(ghosts[:, None], ghosts)) - distance
        prey = ~state.returning & (timer > THREAT_TIMER) & (distance <= timer)
        ahead = mazes.distance(mazes.step[state.pacman, DIRECTIONS][:, None], ghosts) < distance
        return jnp.where(ahead & prey & (lead >= SAFE_LEAD), distance, FAR).min(axis=1)


def _nearest_threat(state: State, distances: jax.Array) -> jax.Array:
    """[place] from the distances [ghost, place]."""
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
    wanted = junctions | (mazes.tile_points.array == POWER_PILL_POINTS)
    tiles = np.argsort(~wanted, axis=1, kind="stable")[:, : max(1, wanted.sum(axis=1).max())]
    counts = (mazes.grid.array < mazes.tiles).sum(axis=(1, 2))
    is_junction = np.take_along_axis(junctions, tiles, axis=1)
    return _Refuges(Table(tiles), Table(is_junction), mazes.tile_distance.to_tiles(tiles, counts))
