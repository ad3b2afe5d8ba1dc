"""Our strongest search for each side of Ms Pac-Man.

Her tree holds her own choices at forks, and the ghosts in it follow `policy`. The team has one
tree, of all five characters' choices. Every simulation runs to the same horizon, or to her death.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp

from jaxgames.core import bitset
from jaxgames.core.env import View
from jaxgames.core.options import option
from jaxgames.pacman.env import MsPacMan
from jaxgames.pacman.lanes import FAR, lanes_of
from jaxgames.pacman.maze import PILL_POINTS
from jaxgames.pacman.players import first_least
from jaxgames.pacman.policy import alarmed
from jaxgames.pacman.rules import State
from jaxgames.pacman.simulator import Outlook, PacmanSimulator
from jaxgames.search.agent import Search, depth_option, exploration_option, simulations_option


def _horizon_option(default: int) -> int:
    return option(default, "ticks that a simulation looks ahead", 1, 1000)


def _life_option(default: int) -> int:
    return option(default, "points that a life is worth", 0, 1_000_000)


@dataclass(frozen=True)
class TeamSearch(Search):
    """One tree for the whole team, with her choices in it too. Searches at each ghost's fork."""

    env: MsPacMan
    simulations: int = simulations_option(1500)
    exploration: float = exploration_option(0.5)
    depth: int = depth_option(24)
    horizon: int = _horizon_option(150)
    life: int = _life_option(3000)
    random_rollouts: bool = option(False, "play at random below the tree: quicker, and weaker")

    share = 0.25

    @property
    def simulator(self) -> PacmanSimulator:
        return PacmanSimulator(self.env, self.side, self.horizon, self.life, self.random_rollouts)

    def root(self, view: View[State]) -> Outlook:
        return Outlook(view.known, target=jnp.int32(self.env.mazes.tiles))

    def due(self, view: View[State]) -> jax.Array:
        return self.env.to_move(view)[1]

    def without_search(self, view: View[State]) -> jax.Array:
        return self.env.idle(self.side)


@dataclass(frozen=True)
class PacmanSearch(TeamSearch):
    """A tree of her choices at forks, against ghosts that hunt her. Searches on each tile."""

    simulations: int = simulations_option(300)
    exploration: float = exploration_option(0.5)
    depth: int = depth_option(8)
    horizon: int = _horizon_option(140)
    life: int = _life_option(2500)

    def root(self, view: View[State]) -> Outlook:
        """Pills beyond the horizon would go unseen, so the nearest is pointed out."""
        mazes, state = self.env.mazes, view.known
        points = mazes.tile_points[self.env.rules.maze(state.level)]
        distance = mazes.tile_distance[mazes.node[state.pacman]]
        last_resort = FAR * (points > PILL_POINTS)
        target = first_least(distance + last_resort, bitset.unpack(state.pills, mazes.tiles))
        return Outlook(state, target)

    def due(self, view: View[State]) -> jax.Array:
        on_tile = self.env.mazes.tile[view.known.pacman] < self.env.mazes.tiles
        return (on_tile | alarmed(self.env.mazes, view.known)) & ~self.env.done(view)

    def without_search(self, view: View[State]) -> jax.Array:
        return self.env.mazes.course[lanes_of(self.env.mazes).onward[view.known.pacman]]
