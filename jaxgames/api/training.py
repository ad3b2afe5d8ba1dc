"""Training, alone or by self-play."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from jaxgames.api.playing import Name, agent, as_folder, checked_env, resolved
from jaxgames.arena.match import play_match
from jaxgames.core.agent import Agent
from jaxgames.core.env import Env
from jaxgames.learn.config import Config
from jaxgames.registry import scripted

if TYPE_CHECKING:
    import flax.linen as nn

    from jaxgames.learn.agent import QAgent
    from jaxgames.learn.dqn import DQN
    from jaxgames.learn.training import Run


def train(
    env: Env[Any],
    side: str,
    opponent: Any = "random",
    *,
    preset: str = "default",
    network: "nn.Module | None" = None,
    start: Any = None,
    out: Name | None = None,
    resume: bool = False,
    progress: bool = True,
    **settings: Any,
) -> "Run":
    """Train a DQN for one side against an opponent, given as for `match`, or a list of them.

    `settings` are the fields of `Config`, and change those of one of the game's presets. `network`
    is a Flax module that maps one observation to values shaped like the side's mask. `start` is a
    trained agent whose network to begin with. With `out`, the run is written to that new folder,
    and `resume` takes it up again from its newest checkpoint.
    """
    from jaxgames.learn import run

    dqn = learner(env, side, opponent, preset=preset, network=network, start=start, **settings)
    return run.train([dqn], evaluate, as_folder(out), resume, progress)[0]


def self_play(
    env: Env[Any],
    *,
    sides: Mapping[str, Mapping[str, Any]] | None = None,
    out: Name | None = None,
    resume: bool = False,
    progress: bool = True,
    **settings: Any,
) -> dict[str, "Run"]:
    """Train both sides together, each against past versions of the other and scripted players.

    It takes the keywords of `train`, and `sides` holds any that are for one side alone. A side's
    `opponent` is by default all the scripted players. `out` gets a run folder for each side.
    """
    from jaxgames.learn import run

    runs = run.train(rivals(env, sides or {}, settings), evaluate, as_folder(out), resume, progress)
    return dict(zip(env.sides, runs, strict=True))


def learner(env: Env[Any], side: str, opponent: Any, **settings: Any) -> "DQN":
    """What `train` runs."""
    from jaxgames.learn.dqn import DQN

    return DQN.against(*_parts(checked_env(env), side, opponent, **settings))


def rivals(
    env: Env[Any], sides: Mapping[str, Mapping[str, Any]], settings: Mapping[str, Any]
) -> list["DQN"]:
    """What `self_play` runs."""
    from jaxgames.learn.dqn import DQN

    for side in sides:
        checked_env(env).side_index(side)
    first, second = (
        _parts(env, side, **{"opponent": scripted(env, other), **settings, **sides.get(side, {})})
        for side, other in zip(checked_env(env).sides, env.sides[::-1], strict=True)
    )
    if first[2].seeds != second[2].seeds:
        raise ValueError("both sides need the same number of seeds")
    return [DQN.against(*first, rival=second[0]), DQN.against(*second, rival=first[0])]


def _parts(
    env: Env[Any],
    side: str,
    /,
    opponent: Any,
    preset: str = "default",
    network: Any = None,
    start: Any = None,
    **settings: Any,
) -> tuple["QAgent", list[Agent], Config]:
    from jaxgames.learn.agent import settings_of, starting_from, untrained

    if isinstance(start, str | os.PathLike):
        start = agent(env, side, start, **({"network": network} if network else {}))
    config = Config.of(env, side, preset, ({} if start is None else settings_of(start)) | settings)
    player = untrained(env, side, config, network)
    player = player if start is None else starting_from(player, start)
    return player, _opponents(env, side, opponent), config


def _opponents(env: Env[Any], side: str, given: Any) -> list[Agent]:
    players = given if isinstance(given, list | tuple) else [given]
    if not players:
        raise ValueError("training needs at least one opponent")
    other = env.sides[1 - env.side_index(side)]
    agents = {id(player): resolved(env, other, player) for player in players}  # repeats are one
    return [agents[id(player)] for player in players]


def evaluate(learner: Agent, opponent: Agent, games: int, seed: int) -> float:
    """Side 0's mean score in a match between the two."""
    first = learner.side == learner.env.sides[0]
    agents = (learner, opponent) if first else (opponent, learner)
    return play_match(learner.env, agents, games, seed).mean
