"""`cautious`: the yardstick Ms Pac-Man, by which ghost teams are measured.

Published scores hold for exactly these constants. All distances are path distances. Her *lead* at
a node is how many steps before the nearest threat she would get there. A node is *ahead* in a
direction when a step that way brings her nearer to it.
"""

import jax
import jax.numpy as jnp

from jaxgames.core import bitset
from jaxgames.core.agent import Scripted
from jaxgames.core.control import when
from jaxgames.core.env import View
from jaxgames.pacman.env import MsPacMan
from jaxgames.pacman.maze import POWER_PILL_POINTS
from jaxgames.pacman.players import DIRECTIONS, FAR, directions_in, first_least
from jaxgames.pacman.rules import State

THREAT_TIMER = 2  # a ghost with no more edible time than this is a threat
NO_THREAT = 1000  # the distance of the nearest threat when there is none
SAFE_LEAD = 4
POWER_PILL_ROOM = 3  # a junction counts 1
ENOUGH_ROOM = 3


class Cautious(Scripted):
    """Hunts, or else eats, where she has room to escape; otherwise flees."""

    env: MsPacMan

    def choose(self, view: View[State], word: jax.Array) -> jax.Array:
        mazes, state = self.env.mazes, view.known
        maze = self.env.rules.maze(state.level)
        is_open = directions_in(mazes.exits[state.pacman])

        def to_tiles(pose: jax.Array) -> jax.Array:
            return mazes.tile_distance[mazes.node[pose]]

        distance = to_tiles(state.pacman)
        lead = _nearest_threat(state, to_tiles(state.ghosts)) - distance
        ahead = to_tiles(mazes.step[state.pacman, DIRECTIONS]) < distance  # [direction, tile]
        safely_ahead = ahead & (lead >= SAFE_LEAD)
        pills = bitset.unpack(state.pills, mazes.tiles)
        power_pills = pills & (mazes.tile_points[maze] == POWER_PILL_POINTS)
        refuge = jnp.where(power_pills, POWER_PILL_ROOM, mazes.is_junction[maze].astype(jnp.int32))
        room = jnp.where(safely_ahead, refuge, 0).sum(axis=1, dtype=jnp.int32)
        roomy = is_open & (room >= ENOUGH_ROOM)

        to_pill = jnp.where(safely_ahead & pills, distance, FAR).min(axis=1)
        no_prey = jnp.full_like(to_pill, FAR)
        to_prey = when((state.edible_timer > THREAT_TIMER).any(), self._to_prey, no_prey, state)
        hunt, eat = roomy & (to_prey < FAR), roomy & (to_pill < FAR)

        best_lead = jnp.where(ahead & (refuge > 0), lead, -NO_THREAT).max(axis=1)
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
    return jnp.where(threats[:, None], distances, NO_THREAT).min(axis=0)
