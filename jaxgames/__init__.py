"""Two pursuit games as pure JAX functions, with DQN training and batched tree search."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jaxgames import adapters, wrappers
    from jaxgames.api.playing import agent, match, tournament
    from jaxgames.api.training import self_play, train
    from jaxgames.api.watching import grid, load_recording, record, widget
    from jaxgames.arena.recording import Recording
    from jaxgames.arena.result import MatchResult
    from jaxgames.conformance import check_env
    from jaxgames.core.agent import Agent, Analysis
    from jaxgames.core.encoding import Encoding
    from jaxgames.core.env import Env
    from jaxgames.core.game import ActionSpec, TimeStep, View
    from jaxgames.core.learner import Experience, Iteration, Learner, Transition
    from jaxgames.core.run_config import RunConfig
    from jaxgames.learn.agent import NetworkAgent, PolicyAgent, QAgent
    from jaxgames.learn.algorithms.dqn_config import Config
    from jaxgames.registry import games, make, register

__version__ = "0.1.0"

__all__ = [
    "ActionSpec",
    "Agent",
    "Analysis",
    "Config",
    "Encoding",
    "Env",
    "Experience",
    "Iteration",
    "Learner",
    "MatchResult",
    "NetworkAgent",
    "PolicyAgent",
    "QAgent",
    "Recording",
    "RunConfig",
    "TimeStep",
    "Transition",
    "View",
    "adapters",
    "agent",
    "check_env",
    "games",
    "grid",
    "load_recording",
    "make",
    "match",
    "record",
    "register",
    "self_play",
    "tournament",
    "train",
    "widget",
    "wrappers",
]

# Names are imported when first used, so that the command's help does not wait for JAX.
_HOMES = {
    "api.playing": ("agent", "match", "tournament"),
    "api.training": ("self_play", "train"),
    "api.watching": ("grid", "load_recording", "record", "widget"),
    "arena.recording": ("Recording",),
    "arena.result": ("MatchResult",),
    "conformance": ("check_env",),
    "core.agent": ("Agent", "Analysis"),
    "core.encoding": ("Encoding",),
    "core.env": ("Env",),
    "core.game": ("ActionSpec", "TimeStep", "View"),
    "core.learner": ("Experience", "Iteration", "Learner", "Transition"),
    "core.run_config": ("RunConfig",),
    "learn.agent": ("NetworkAgent", "PolicyAgent", "QAgent"),
    "learn.algorithms.dqn_config": ("Config",),
    "registry": ("games", "make", "register"),
}


def __getattr__(name: str) -> object:
    if name in ("adapters", "wrappers"):
        return importlib.import_module(f"{__name__}.{name}")
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
