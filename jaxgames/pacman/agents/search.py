"""The `mcts` agent of each side of Ms Pac-Man.

Her tree holds her own choices at forks, and the ghosts in it follow `rollout_policy`. The team
has one tree, of all five characters' choices. Every simulation runs to the same horizon, or to her
death.
"""

from dataclasses import dataclass

from jaxgames.core.options import option
from jaxgames.pacman.agents.simulator import PacmanSimulator, TeamSimulator
from jaxgames.pacman.env import MsPacMan
from jaxgames.search.agent import Search, depth_option, exploration_option, simulations_option


def _horizon_option(default: int) -> int:
    return option(default, "ticks that a simulation looks ahead", 1, 1000)


def _life_option(default: int) -> int:
    return option(default, "points that a life is worth", 0, 1_000_000)


@dataclass(frozen=True)
class TeamSearch(Search):
    """Searches one tree of the whole team's choices and hers, whenever a ghost has a choice."""

    env: MsPacMan
    simulations: int = simulations_option(1500)
    exploration: float = exploration_option(0.5)
    depth: int = depth_option(24)
    horizon: int = _horizon_option(150)
    life: int = _life_option(3000)
    random_rollouts: bool = option(False, "play at random below the tree: quicker, and weaker")

    waves_per_decision = 9

    @property
    def simulator(self) -> PacmanSimulator:
        tree_steps = 3 * self.depth  # this allows three steps for each decision in the tree
        return TeamSimulator(
            self.env, self.side, self.horizon, self.life, self.random_rollouts, tree_steps
        )


@dataclass(frozen=True)
class PacmanSearch(TeamSearch):
    """Searches a tree of her choices at forks, on each tile and whenever a ghost comes at her."""

    simulations: int = simulations_option(300)
    exploration: float = exploration_option(0.5)
    depth: int = depth_option(8)
    horizon: int = _horizon_option(140)
    life: int = _life_option(2500)

    waves_per_decision = 15

    @property
    def simulator(self) -> PacmanSimulator:
        tree_steps = 8 * self.depth  # her decisions alone lie farther apart
        return PacmanSimulator(
            self.env, self.side, self.horizon, self.life, self.random_rollouts, tree_steps
        )
