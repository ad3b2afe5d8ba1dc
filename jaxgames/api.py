"""The calls that take agents by name. The modules that need Flax are imported when first used."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxgames.arena.match import play_match
from jaxgames.arena.result import MatchResult
from jaxgames.arena.tournament import Tournament, play_tournament
from jaxgames.core.agent import Agent, as_agent
from jaxgames.core.env import Env
from jaxgames.core.options import build, one_of
from jaxgames.learn.config import Config
from jaxgames.registry import agents_of

if TYPE_CHECKING:
    import flax.linen as nn

    from jaxgames.learn.run import Run

Name = str | os.PathLike[str]


def agent(env: Env[Any], side: str, name: Name, /, **options: Any) -> Agent:
    """An agent for one side, from its name, a run folder or a weights file."""
    factories = agents_of(_checked(env), side)
    if isinstance(name, str) and name in factories:
        return as_agent(env, side, build(name, factories[name], env, side, options=options))
    if not Path(name).expanduser().is_file() and not Path(name).expanduser().is_dir():
        one_of(f"{side} agent", os.fspath(name), [*factories, "a run folder or a weights file"])
    from jaxgames.learn import weights

    return build("weights", weights.load, env, side, Path(name).expanduser(), options=options)


def match(
    env: Env[Any],
    agent0: Any,
    agent1: Any,
    games: int = 1024,
    seed: int = 0,
    progress: bool = False,
) -> MatchResult:
    """Play games between side 0's agent and side 1's, each game to its end.

    An agent is an object with `init` and `act`, or anything that `agent` takes as a name.
    """
    sides = _checked(env).sides
    agents = _resolved(env, sides[0], agent0), _resolved(env, sides[1], agent1)
    return play_match(env, agents, games, seed, progress)


def tournament(
    env: Env[Any],
    agents0: Sequence[Name] | Mapping[str, Any],
    agents1: Sequence[Name] | Mapping[str, Any],
    games: int = 32,
    seed: int = 0,
    out: Name | None = None,
    progress: bool = False,
) -> Tournament:
    """Play every agent of side 0 against every one of side 1, all with the same seed.

    Each side's agents are a list of names, or a mapping from labels to what `match` takes. With
    `out`, results are kept in that folder, and a second call plays only the matches that it lacks.
    """

    def entrants(side: str, given: Sequence[Name] | Mapping[str, Any]) -> dict[str, Agent]:
        if isinstance(given, str) or not all(isinstance(n, str | os.PathLike) for n in given):
            raise ValueError(f"give the {side} agents as a list of names, or a dict by label")
        players = given if isinstance(given, Mapping) else {os.fspath(n): n for n in given}
        return {label: _resolved(env, side, player) for label, player in players.items()}

    rows, columns = map(entrants, _checked(env).sides, (agents0, agents1))
    return play_tournament(env, rows, columns, games, seed, _folder(out), progress)


def train(
    env: Env[Any],
    side: str,
    opponent: Any = "random",
    *,
    network: "nn.Module | None" = None,
    out: Name | None = None,
    resume: bool = False,
    progress: bool = True,
    **settings: Any,
) -> "Run":
    """Train a DQN for one side against a fixed opponent, given as for `match`.

    `settings` are the fields of `Config`. `network` is a Flax module that maps one observation to
    values shaped like the side's mask. With `out`, the run is written to that new folder, and
    `resume` takes it up again from its newest checkpoint.
    """
    from jaxgames.learn import run

    own = _checked(env).side_index(side)
    rival = _resolved(env, env.sides[1 - own], opponent)
    config = build("training", Config, options=settings)

    def evaluate(learner: Agent, games: int, seed: int) -> float:
        return play_match(env, (rival, learner) if own else (learner, rival), games, seed).mean

    return run.train(env, side, rival, config, evaluate, network, _folder(out), resume, progress)


def _resolved(env: Env[Any], side: str, player: Any) -> Agent:
    is_name = isinstance(player, str | os.PathLike)
    return agent(env, side, player) if is_name else as_agent(env, side, player)


def _folder(out: Name | None) -> Path | None:
    return None if out is None else Path(out).expanduser()


def _checked(env: Any) -> Env[Any]:
    if not isinstance(env, Env):
        raise ValueError(f"expected an env from jaxgames.make, with no wrapper, got {env!r}")
    return env
