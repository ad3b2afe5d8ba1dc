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
from jaxgames.registry import agents_of, scripted
from jaxgames.search.guided import GuidedSearch

if TYPE_CHECKING:
    import flax.linen as nn

    from jaxgames.learn.agent import QAgent
    from jaxgames.learn.training import Run

Name = str | os.PathLike[str]


def agent(env: Env[Any], side: str, name: Name, /, **options: Any) -> Agent:
    """An agent for one side, from its name, a run folder or a weights file.

    Given `weights`, a trained agent, `mcts` uses those in place of rollouts. Its `model` of the
    other side is then that side's `dqn`, or any agent.
    """
    factories = agents_of(_checked(env), side)
    if name == "mcts" and "weights" in options:
        other = env.sides[1 - env.side_index(side)]
        model = options.pop("model", "dqn" if "dqn" in agents_of(env, other) else "random")
        options["weights"] = _resolved(env, side, options["weights"]), _resolved(env, other, model)
        return build("mcts with weights", GuidedSearch, env, side, options=options)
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
    trained agent whose weights to begin with. With `out`, the run is written to that new folder,
    and `resume` takes it up again from its newest checkpoint.
    """
    from jaxgames.learn import run
    from jaxgames.learn.dqn import DQN

    config = Config.of(_checked(env), side, preset, settings)
    learner = DQN.against(
        _learner(env, side, config, network, start), _opponents(env, side, opponent), config
    )
    return run.train([learner], _evaluate, _folder(out), resume, progress)[0]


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
    from jaxgames.learn.dqn import DQN

    for side in sides or {}:
        _checked(env).side_index(side)
    agents, opponents, configs = [], [], []
    for side, other in zip(_checked(env).sides, env.sides[::-1], strict=True):
        own = {**settings, **(sides or {}).get(side, {})}
        opponents.append(_opponents(env, side, own.pop("opponent", scripted(env, other))))
        network, start = own.pop("network", None), own.pop("start", None)
        configs.append(Config.of(env, side, own.pop("preset", "default"), own))
        agents.append(_learner(env, side, configs[-1], network, start))
    if configs[0].seeds != configs[1].seeds:
        raise ValueError("both sides need the same number of seeds")
    learners = list(map(DQN.against, agents, opponents, configs, agents[::-1]))
    runs = run.train(learners, _evaluate, _folder(out), resume, progress)
    return dict(zip(env.sides, runs, strict=True))


def _learner(env: Env[Any], side: str, config: Config, network: Any, start: Any) -> "QAgent":
    from jaxgames.learn.agent import starting_from, untrained

    learner = untrained(env, side, config, network)
    if isinstance(start, str | os.PathLike):
        start = agent(env, side, start, **({"network": network} if network else {}))
    return learner if start is None else starting_from(learner, start)


def _opponents(env: Env[Any], side: str, given: Any) -> list[Agent]:
    players = given if isinstance(given, list | tuple) else [given]
    if not players:
        raise ValueError("training needs at least one opponent")
    other = env.sides[1 - env.side_index(side)]
    agents = {id(player): _resolved(env, other, player) for player in players}  # repeats are one
    return [agents[id(player)] for player in players]


def _evaluate(learner: Agent, opponent: Agent, games: int, seed: int) -> float:
    first = learner.side == learner.env.sides[0]
    agents = (learner, opponent) if first else (opponent, learner)
    return play_match(learner.env, agents, games, seed).mean


def _resolved(env: Env[Any], side: str, player: Any) -> Agent:
    is_name = isinstance(player, str | os.PathLike)
    return agent(env, side, player) if is_name else as_agent(env, side, player)


def _folder(out: Name | None) -> Path | None:
    return None if out is None else Path(out).expanduser()


def _checked(env: Any) -> Env[Any]:
    if not isinstance(env, Env):
        raise ValueError(f"expected an env from jaxgames.make, with no wrapper, got {env!r}")
    return env
