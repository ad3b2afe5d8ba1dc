"""A learner together with its opponents: all that the runner needs to train one side."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import jax

from jaxgames.core.agent import Agent
from jaxgames.core.learner import Learner
from jaxgames.core.run_config import RunConfig
from jaxgames.learn.agent import NetworkAgent
from jaxgames.learn.opponents import OpponentPool
from jaxgames.wrappers import VersusOpponent

type AnyLearner = Learner[Any, Any, Any]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Job:
    """One side's training, before it has begun."""

    learner: AnyLearner
    opponents: OpponentPool
    preset: str = field(default="default", metadata={"static": True})  # for the run's record
    # What to tell the caller when the run starts.
    remarks: tuple[str, ...] = field(default=(), metadata={"static": True})

    @classmethod
    def against(
        cls, learner: AnyLearner, opponents: Sequence[Agent], rival: NetworkAgent | None = None
    ) -> Self:
        """Return the job of learning against fixed opponents and, in self-play, a rival."""
        player, config = learner.player, learner.config
        versus = partial(
            VersusOpponent,
            player.env,
            player.side,
            decisions_only=player.env.simultaneous,
            reward=config.reward,
            discount=config.discount,
        )
        pool = OpponentPool.of(versus, opponents, rival, config.pool)
        if config.games % pool.columns:
            raise ValueError(f"games must be a multiple of {pool.columns} for these opponents")
        return cls(learner, pool)

    @property
    def player(self) -> NetworkAgent:
        """The learner's agent, with the weights to start from or with None."""
        return self.learner.player

    @property
    def config(self) -> RunConfig:
        """The learner's settings."""
        return self.learner.config

    @property
    def batch(self) -> int:
        """The number of samples in one of the learner's updates, over all devices."""
        return getattr(self.config, self.learner.batch_setting)

    @property
    def sharded_settings(self) -> str:
        """The names of the settings that the devices must share evenly, as a phrase."""
        return " and ".join(dict.fromkeys(["games", self.learner.batch_setting]))
