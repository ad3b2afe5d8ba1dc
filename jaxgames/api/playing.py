"""Agents, matches and tournaments."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jaxgames.arena.match import play_match
from jaxgames.arena.result import MatchResult
from jaxgames.arena.tournament import Tournament, play_tournament
from jaxgames.core.agent import Agent, as_agent
from jaxgames.core.env import Env
from jaxgames.core.options import build, one_of
from jaxgames.ops.gpu_memory import allocate_on_demand
from jaxgames.registry import agents_of, is_trained, playable, scripted
from jaxgames.search.guided import GuidedSearch

Name = str | os.PathLike[str]


def agent(env: Env, side: str, name: Name, /, **options: Any) -> Agent:
    """An agent for one side, from its name, a run folder or a weights file.

    Given `weights`, a trained agent, `mcts` uses those in place of rollouts. Its `model` of the
    other side is any agent; by default its `dqn` on our maps, and else its best scripted player.
    """
    factories = agents_of(checked_env(env), side)
    if name == "mcts" and "weights" in options:
        other = env.sides[1 - env.side_index(side)]
        model = options.pop("model", "dqn" if is_trained(env) else scripted(env, other)[0])
        options["weights"] = resolved(env, side, options["weights"]), resolved(env, other, model)
        return build("mcts with weights", GuidedSearch, env, side, options=options)
    if name == "mcts" and "model" in options:
        raise ValueError("mcts takes a model only with weights, as in weights=dqn")
    if isinstance(name, str) and name in factories:
        return as_agent(env, side, build(name, factories[name], env, side, options=options))
    if not Path(name).expanduser().is_file() and not Path(name).expanduser().is_dir():
        choices = [*playable(env, side), "a run folder or a weights file"]
        one_of(f"{side} agent", os.fspath(name), choices)
    from jaxgames.learn import weights

    return build("weights", weights.load, env, side, Path(name).expanduser(), options=options)


def match(
    env: Env,
    agent0: Any,
    agent1: Any,
    games: int = 1024,
    seed: int = 0,
    progress: bool = False,
    device: str = "auto",
) -> MatchResult:
    """Play games between side 0's agent and side 1's, each game to its end.

    An agent is an object with `init` and `act`, or anything that `agent` takes as a name.
    `device` is "cpu", "gpu" or "auto", which chooses by the size of the job.
    """
    allocate_on_demand()  # the job may well end up on the CPU
    sides = checked_env(env).sides
    agents = resolved(env, sides[0], agent0), resolved(env, sides[1], agent1)
    return play_match(env, agents, games, seed, progress, device)


def tournament(
    env: Env,
    agents0: Sequence[Name] | Mapping[str, Any],
    agents1: Sequence[Name] | Mapping[str, Any],
    games: int = 32,
    seed: int = 0,
    out: Name | None = None,
    progress: bool = False,
    device: str = "auto",
) -> Tournament:
    """Play every agent of side 0 against every one of side 1, all with the same seed.

    Each side's agents are a list of names, or a mapping from labels to what `match` takes. With
    `out`, results are kept in that folder, and a second call plays only the matches that it lacks.
    """

    def entrants(side: str, given: Sequence[Name] | Mapping[str, Any]) -> dict[str, Agent]:
        if isinstance(given, str) or not all(isinstance(n, str | os.PathLike) for n in given):
            raise ValueError(f"give the {side} agents as a list of names, or a dict by label")
        players = given if isinstance(given, Mapping) else {os.fspath(n): n for n in given}
        return {label: resolved(env, side, player) for label, player in players.items()}

    allocate_on_demand()
    rows, columns = map(entrants, checked_env(env).sides, (agents0, agents1))
    return play_tournament(env, rows, columns, games, seed, as_folder(out), progress, device)


def resolved(env: Env, side: str, player: Any) -> Agent:
    """An agent, from itself or its name."""
    is_name = isinstance(player, str | os.PathLike)
    return agent(env, side, player) if is_name else as_agent(env, side, player)


def as_folder(out: Name | None) -> Path | None:
    """A path, if there is one."""
    return None if out is None else Path(out).expanduser()


def checked_env(env: Any) -> Env:
    """The env, or a ValueError if it is none."""
    if not isinstance(env, Env):
        raise ValueError(f"expected an env from jaxgames.make, with no wrapper, got {env!r}")
    return env
