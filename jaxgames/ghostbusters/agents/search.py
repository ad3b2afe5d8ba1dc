"""Tree search for both sides of Ghostbusters, after Nijssen and Winands (2012)."""

from dataclasses import dataclass

from jaxgames.core.options import option
from jaxgames.ghostbusters.agents.rollout_policy import RolloutPolicy
from jaxgames.ghostbusters.agents.simulator import BustersSimulator, GhostSimulator
from jaxgames.ghostbusters.env import Ghostbusters
from jaxgames.search.agent import Search, depth_option, exploration_option, simulations_option


def _horizon_option(default: int) -> int:
    return option(default, "rounds that a simulation looks ahead", 1, 1000)


def _epsilon_option(default: float) -> float:
    return option(default, "chance that an imagined player moves at random", 0, 1)


def _nearest_option(default: float) -> float:
    return option(default, "share of simulations whose busters play as chase_nearest", 0, 1)


@dataclass(frozen=True)
class GhostSearch(Search):
    """A tree of the ghost's moves, against busters that close in on the possible stations."""

    env: Ghostbusters
    simulations: int = simulations_option(500)
    exploration: float = exploration_option(0.5)
    depth: int = depth_option(10)  # a move for each round of the horizon, and two cards
    horizon: int = _horizon_option(8)
    epsilon: float = _epsilon_option(0.1)
    nearest: float = _nearest_option(0.5)
    filtering: bool = option(True, "keep portal tokens for where they hide something")
    random_rollouts: bool = option(False, "play at random below the tree: quicker, and weaker")

    waves_per_decision = 25

    @property
    def policy(self) -> RolloutPolicy:
        """How the players move in a simulation, wherever the tree does not decide."""
        return RolloutPolicy(self.env.rules, self.epsilon, self.filtering)

    @property
    def simulator(self) -> GhostSimulator:
        return GhostSimulator(
            self.env, self.side, self.policy, self.horizon, self.random_rollouts, self.nearest
        )


@dataclass(frozen=True)
class BustersSearch(GhostSearch):
    """One tree for the buster on turn. Each simulation draws the ghost's station afresh."""

    depth: int = depth_option(16)
    horizon: int = _horizon_option(4)
    epsilon: float = _epsilon_option(0.0)
    nearest: float = _nearest_option(0.0)
    coalition: float = option(0.25, "what a buster loses if another makes the catch", 0, 1)

    waves_per_decision = 10

    @property
    def simulator(self) -> BustersSimulator:
        return BustersSimulator(
            self.env,
            self.side,
            self.policy,
            self.horizon,
            self.random_rollouts,
            self.nearest,
            self.coalition,
        )
