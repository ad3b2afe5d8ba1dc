"""Making agents from their names, and playing matches and tournaments between them."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

import jax

from jaxgames.api.specs import import_agent, is_import_path, parse_agent, path_exists
from jaxgames.arena.game import Agents
from jaxgames.arena.match import play_match
from jaxgames.arena.result import MatchResult
from jaxgames.arena.tournament import Tournament, play_tournament
from jaxgames.core.agent import Agent, Memory, as_agent
from jaxgames.core.env import Env
from jaxgames.core.game import View
from jaxgames.core.options import Options, build, one_of
from jaxgames.ops.gpu_memory import allocate_on_demand
from jaxgames.ops.types import PRNGKey
from jaxgames.registry import agents_of, is_trained, playable, scripted
from jaxgames.search.guided import GuidedSearch

Name = str | os.PathLike[str]


class AgentLike(Protocol):
    """Any object with the two methods of an `Agent`, whether or not it is a subclass."""

    def init(self, key: PRNGKey, /) -> Memory: ...

    def act(self, memory: Memory, view: View, key: PRNGKey, /) -> tuple[Memory, jax.Array]: ...


type Player = AgentLike | Name  # an agent, or anything that `agent` takes as a name
type Entrants = Sequence[Name] | Mapping[str, Player]  # one side's players in a tournament


def agent(env: Env, side: str, name: Name, /, **options: object) -> Agent:
    """Return an agent for one side of a game.

    Args:
        env: The game, from `make`.
        side: One of `env.sides`.
        name: A registered name such as "mcts", a run folder, a weights file, or `module.name` for
            an agent, class or function to import. A string may end in options, as on the command
            line: "mcts:simulations=200". An existing path is a path even if it has a colon.
        **options: The agent's options, which the command `jaxgames agents` lists. Given `weights`,
            a trained agent, `mcts` uses that in place of rollouts. Its `model` of the other side
            is then any agent: by default `dqn` on our maps, and else the best scripted player.
    """
    factories = agents_of(checked_env(env), side)
    if not isinstance(name, str | os.PathLike):
        raise ValueError(
            f"agent takes a name or a path, got {name!r}; call a class of your own with "
            "(env, side, **options)"
        )
    if isinstance(name, str) and name not in factories:
        name, written = parse_agent(name)
        for repeated in written.keys() & options.keys():
            raise ValueError(f"{name} was given {repeated} twice: in its name and as a keyword")
        options = {**written, **options}

    if name == "mcts" and "weights" in options:
        return _guided_search(env, side, options)
    if name == "mcts" and "model" in options:
        raise ValueError("mcts takes a model only with weights, as in weights=dqn")
    if isinstance(name, str) and name in factories:
        return as_agent(env, side, build(name, factories[name], env, side, options=options))
    if isinstance(name, str) and is_import_path(name):
        return as_agent(env, side, import_agent(name, env, side, options))
    if not path_exists(Path(name)):
        choices = [*playable(env, side), "a run folder or a weights file"]
        one_of(f"{side} agent", os.fspath(name), choices)
    from jaxgames.learn import weights

    return build("weights", weights.load, env, side, Path(name).expanduser(), options=options)


def match(
    env: Env,
    agent0: Player,
    agent1: Player,
    games: int = 1024,
    seed: int = 0,
    progress: bool = False,
    device: str = "auto",
) -> MatchResult:
    """Play games between two agents, each game to its end.

    Args:
        env: The game, from `make`.
        agent0: The first side's player: an object with `init` and `act`, or a name for `agent`.
        agent1: The second side's player, in the same form.
        games: How many games to play.
        seed: With a game's number, it decides everything that is random in that game.
        progress: Whether to show progress on standard error.
        device: "cpu", "gpu", or "auto" to choose by the size of the job.

    Returns:
        Each game's score and length, their mean with its interval, and any game's recording.
    """
    allocate_on_demand()  # the job may well end up on the CPU
    return play_match(env, resolve_pair(env, agent0, agent1), games, seed, progress, device)


def tournament(
    env: Env,
    agents0: Entrants,
    agents1: Entrants,
    games: int = 32,
    seed: int = 0,
    out: Name | None = None,
    progress: bool = False,
    device: str = "auto",
) -> Tournament:
    """Play a match between every agent of the first side and every agent of the second.

    Args:
        env: The game, from `make`.
        agents0: The first side's agents: a list of names, or a dict from labels to players as
            `match` takes them.
        agents1: The second side's agents, in the same form.
        games: How many games each match has.
        seed: The seed of every match.
        out: A folder in which to keep the results. A second call with the same folder plays only
            the matches that it lacks.
        progress: Whether to show progress and each match's result on standard error.
        device: "cpu", "gpu", or "auto" to choose for each match by its size.

    Returns:
        The result of each match. It prints as a table, with a row for each of `agents0`.
    """
    allocate_on_demand()
    sides = checked_env(env).sides
    rows, columns = _by_label(env, sides[0], agents0), _by_label(env, sides[1], agents1)
    return play_tournament(env, rows, columns, games, seed, as_folder(out), progress, device)


def resolved(env: Env, side: str, player: object) -> Agent:
    """Return the agent for a `Player`, or raise a ValueError if it cannot play this side."""
    if isinstance(player, str | os.PathLike):
        return agent(env, side, player)
    return as_agent(env, side, player)


def resolve_pair(env: Env, first: Player, second: Player) -> Agents:
    """Return the agents for the players of the first and the second side."""
    sides = checked_env(env).sides
    return resolved(env, sides[0], first), resolved(env, sides[1], second)


def as_folder(out: Name | None) -> Path | None:
    """Return the argument `out` as a path with `~` expanded, or None if it is None."""
    return None if out is None else Path(out).expanduser()


def checked_env(env: object) -> Env:
    """Return the argument if it is an `Env`, and otherwise raise a ValueError."""
    if not isinstance(env, Env):
        raise ValueError(f"expected an env from jaxgames.make, with no wrapper, got {env!r}")
    return env


def _guided_search(env: Env, side: str, options: Options) -> Agent:
    """Return `mcts` with the options `weights` and `model`, each of which is a `Player`."""
    other = env.sides[1 - env.side_index(side)]
    options = dict(options)
    model = options.pop("model", "dqn" if is_trained(env) else scripted(env, other)[0])
    options["weights"] = resolved(env, side, options["weights"]), resolved(env, other, model)
    return build("mcts with weights", GuidedSearch, env, side, options=options)


def _by_label(env: Env, side: str, entrants: Entrants) -> dict[str, Agent]:
    """Return one side's agents in a tournament by label. A name in a list is its own label."""
    has_labels = all(isinstance(label, str | os.PathLike) for label in entrants)
    if isinstance(entrants, str) or not has_labels:
        raise ValueError(f"give the {side} agents as a list of names, or a dict by label")
    if not isinstance(entrants, Mapping):
        entrants = {os.fspath(name): name for name in entrants}
    return {label: resolved(env, side, player) for label, player in entrants.items()}
