"""Wrappers, which change an env's `reset` and `step`.

They stack in any order, except that `VersusOpponent` goes directly around the env.
"""

from jaxgames.wrappers.base import EnvLike, StepLike, Wrapper
from jaxgames.wrappers.episodes import AutoReset, EpisodeStatistics, ResetStep, Statistics
from jaxgames.wrappers.versus import Versus, VersusOpponent

__all__ = [
    "AutoReset",
    "EnvLike",
    "EpisodeStatistics",
    "ResetStep",
    "Statistics",
    "StepLike",
    "Versus",
    "VersusOpponent",
    "Wrapper",
]
