"""The games and their agents by name: the library's own, and those that a user registers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from jaxgames.core.agent import Agent, RandomAgent
from jaxgames.core.env import Env
from jaxgames.core.options import build, one_of
from jaxgames.ghostbusters.agents import scripted as ghostbusters
from jaxgames.ghostbusters.agents.search import BustersSearch, GhostSearch
from jaxgames.ghostbusters.env import Ghostbusters, ScotlandYard
from jaxgames.pacman.agents import scripted as pacman
from jaxgames.pacman.agents.cautious import Cautious
from jaxgames.pacman.agents.guct.team import Guct
from jaxgames.pacman.agents.search import PacmanSearch, TeamSearch
from jaxgames.pacman.env import MsPacMan
from jaxgames.search.agent import Search

# What makes each agent, by its name. A factory is called as `factory(env, side, **options)`.
type Factories = Mapping[str, Callable[..., object]]

FOR_ANY_GAME: Factories = {"random": RandomAgent, "mcts": Search}


class Entry(NamedTuple):
    """What `register` was given for a game."""

    factory: Callable[..., Env]
    agents: Mapping[str, Factories]  # by side
    scripted: Mapping[str, Sequence[str]]  # by side, the best first


_GAMES: dict[str, Entry] = {}
# The class of each game's env. Until `make` has called it, the factory stands in for the class.
_CLASSES: dict[str, object] = {}
_OUR_GAMES: set[str] = set()


def register(
    name: str,
    factory: Callable[..., Env],
    agents: Mapping[str, Factories] | None = None,
    scripted: Mapping[str, Sequence[str]] | None = None,
) -> None:
    """Add a game, so that `make`, the adapters and the commands know it by name.

    Args:
        name: The game's name. It may not be that of one of the library's own games.
        factory: Makes the env, as `factory(**options)`. The env's class will do.
        agents: For each side, its agents by name, each made as `agent(env, side, **options)`.
            Every game also gets `random` and `mcts`, unless it brings its own.
        scripted: For each side, the names of the agents that neither search nor learn, the best
            first. The best is the default opponent. Without it, that is the best of the game
            that the env's class inherits from, or else `random`.
    """
    if name in _OUR_GAMES:
        raise ValueError(f"{name!r} is one of the library's own games; choose another name")
    for side, names in (scripted or {}).items():
        if isinstance(names, str):
            raise ValueError(f"give the scripted {side} agents as a list of names, got {names!r}")
    _GAMES[name] = Entry(factory, agents or {}, scripted or {})
    _CLASSES[name] = factory


def users_games() -> dict[str, Entry]:
    """Return the games that were registered from outside the library."""
    return {name: entry for name, entry in _GAMES.items() if name not in _OUR_GAMES}


def games() -> list[str]:
    """Return the names of the games that `make` knows."""
    return list(_GAMES)


def make(name: str, /, **options: object) -> Env:
    """Return the env of a game.

    Args:
        name: One of the names that `games` gives, such as "ms_pacman".
        **options: Changes to the game's rules. The command `jaxgames agents` lists them.
    """
    entry = _GAMES[one_of("game", name, _GAMES)]
    env = build(name, entry.factory, options=options)
    for side in (*entry.agents, *entry.scripted):
        env.side_index(side)  # refuses a side that `register` was given and the game lacks
    _CLASSES[name] = type(env)
    return env


def agents_of(env: Env, side: str) -> Factories:
    """Return the factories of a side's agents by name, with those of the games it inherits from.

    `dqn` is included even on a map that it cannot play, so that asking for it gives the reason.
    """
    env.side_index(side)
    found: dict[str, Callable[..., object]] = {}
    for agents in (*(entry.agents.get(side, {}) for entry in _lineage(env)), FOR_ANY_GAME):
        found |= {name: agent for name, agent in agents.items() if name not in found}
    shipped = _shipped_weights(env, side).is_file()
    return {name: agent for name, agent in found.items() if shipped or agent is not trained}


def playable(env: Env, side: str) -> Factories:
    """Return those of `agents_of` that can play on this env's map, which are the ones to list."""
    agents = agents_of(env, side).items()
    return {name: agent for name, agent in agents if agent is not trained or _has_our_map(env)}


def scripted(env: Env, side: str) -> list[str]:
    """Return the names of a side's scripted agents, the best first, as `register` was told.

    If it was told nothing for a side, that side's agent classes with no `analyse` follow `random`.
    So they enter a default tournament, but none of them is ever taken for the best.
    """
    agents = agents_of(env, side)
    declared: list[str] = []
    undeclared: list[str] = []
    for entry in _lineage(env):
        if side in entry.scripted:
            declared += [one_of(f"scripted {side} agent", n, agents) for n in entry.scripted[side]]
        else:
            undeclared += [
                name
                for name, agent in reversed(list(entry.agents.get(side, {}).items()))
                if isinstance(agent, type) and not hasattr(agent, "analyse")
            ]
    return list(dict.fromkeys([*declared, "random", *undeclared]))


def is_trained(env: Env) -> bool:
    """Return whether the library's `dqn` can play both sides of this game, on this map."""
    return all(playable(env, side).get("dqn") is trained for side in env.sides)


def trained(env: Env, side: str) -> Agent:
    """The Q-network that comes with the library, trained by self-play."""
    # The command `jaxgames agents` prints that docstring as the description of `dqn`.
    from jaxgames.learn import weights

    return weights.load(env, side, _shipped_weights(env, side))


def _lineage(env: Env) -> Iterator[Entry]:
    """Yield the entries of an env's class and then of its parents, whose agents it shares."""
    for kind in type(env).__mro__:
        yield from (entry for name, entry in _GAMES.items() if _CLASSES[name] is kind)


def _shipped_weights(env: Env, side: str) -> Path:
    return Path(__file__).parent / "trained" / f"{env.name}-{side}.safetensors"


def _has_our_map(env: Env) -> bool:
    """Return whether an env has the map that the shipped weights were trained on."""
    return make(env.name).weights_need() == env.weights_need()


register(
    "ms_pacman",
    MsPacMan,
    {
        "pacman": {
            "random": pacman.Random,
            "nonreverse": pacman.NonReverse,
            "pill_eater": pacman.PillEater,
            "cautious": Cautious,
            "mcts": PacmanSearch,
            "dqn": trained,
        },
        "ghosts": {
            "random": pacman.Random,
            "legacy": pacman.Legacy,
            "guct": Guct,
            "mcts": TeamSearch,
            "dqn": trained,
        },
    },
    scripted={"pacman": ["cautious", "pill_eater", "nonreverse"], "ghosts": ["legacy"]},
)
_GHOSTBUSTERS_AGENTS: Mapping[str, Factories] = {
    "ghost": {
        "random": RandomAgent,
        "evade": ghostbusters.Evade,
        "mcts": GhostSearch,
        "dqn": trained,
    },
    "busters": {
        "random": RandomAgent,
        "chase_nearest": ghostbusters.ChaseNearest,
        "chase_total": ghostbusters.ChaseTotal,
        "mcts": BustersSearch,
        "dqn": trained,
    },
}
_GHOSTBUSTERS_SCRIPTED = {"ghost": ["evade"], "busters": ["chase_total", "chase_nearest"]}
register("ghostbusters", Ghostbusters, _GHOSTBUSTERS_AGENTS, _GHOSTBUSTERS_SCRIPTED)
register("scotland_yard", ScotlandYard, _GHOSTBUSTERS_AGENTS, _GHOSTBUSTERS_SCRIPTED)
_OUR_GAMES.update(_GAMES)
