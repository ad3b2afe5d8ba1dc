"""Games and their agents, by name."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from jaxgames.core.agent import Agent, RandomAgent
from jaxgames.core.env import Env
from jaxgames.core.options import build, one_of
from jaxgames.ghostbusters import players as ghostbusters
from jaxgames.ghostbusters.env import Ghostbusters, ScotlandYard
from jaxgames.ghostbusters.search import BustersSearch, GhostSearch
from jaxgames.pacman import players as pacman
from jaxgames.pacman.cautious import Cautious
from jaxgames.pacman.env import MsPacMan
from jaxgames.pacman.guct.team import Guct
from jaxgames.pacman.search import PacmanSearch, TeamSearch
from jaxgames.search.agent import Search

Factories = Mapping[str, Callable[..., Any]]  # by name; each takes the env, the side and options

FOR_ANY_GAME: Factories = {"random": RandomAgent, "mcts": Search}


class _Entry(NamedTuple):
    factory: Callable[..., Env[Any]]
    agents: Mapping[str, Factories]


_GAMES: dict[str, _Entry] = {}
_CLASSES: dict[str, object] = {}  # of each game's env, once known


def register(
    name: str, factory: Callable[..., Env[Any]], agents: Mapping[str, Factories] | None = None
) -> None:
    """Add a game. `factory(**options)` makes its env.

    `agents` maps each side to its agents by name, each made as `agent(env, side, **options)`.
    Every game also gets `random` and `mcts`, unless it brings its own.
    """
    if name in _GAMES and _GAMES[name].factory.__module__.startswith(f"{__package__}."):
        raise ValueError(f"{name!r} is one of the library's own games; choose another name")
    _GAMES[name] = _Entry(factory, agents or {})
    _CLASSES[name] = factory


def games() -> list[str]:
    """The names that `make` knows."""
    return list(_GAMES)


def make(name: str, /, **options: Any) -> Env[Any]:
    """The env of a game, with any options of its rules."""
    entry = _GAMES[one_of("game", name, _GAMES)]
    env = build(name, entry.factory, options=options)
    for side in entry.agents:
        env.side_index(side)
    _CLASSES[name] = type(env)
    return env


def agents_of(env: Env[Any], side: str) -> Factories:
    """The agents that can play a side."""
    env.side_index(side)
    own: dict[str, Callable[..., Any]] = {}
    for kind in type(env).__mro__:  # a variant of a game has that game's agents too
        for game in (game for game in _GAMES if _CLASSES[game] is kind):
            own |= {n: a for n, a in _GAMES[game].agents.get(side, {}).items() if n not in own}
    return {**own, **{name: agent for name, agent in FOR_ANY_GAME.items() if name not in own}}


def scripted(env: Env[Any], side: str) -> list[str]:
    """The names of a side's agents that neither search nor learn; for our games, the best first."""
    agents = agents_of(env, side).items()
    return [name for name, f in agents if f is not trained and not hasattr(f, "analyse")][::-1]


def is_trained(env: Env[Any]) -> bool:
    """Whether `dqn` can play this game, on this map."""
    ours = all(agents_of(env, side).get("dqn") is trained for side in env.sides)
    return ours and env.name in _GAMES and make(env.name).weights_need() == env.weights_need()


def trained(env: Env[Any], side: str) -> Agent:
    """The Q-network that comes with the library, trained by self-play."""
    from jaxgames.learn import weights

    return weights.load(
        env, side, Path(__file__).parent / "trained" / f"{env.name}-{side}.safetensors"
    )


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
)
_HUNTERS_AND_HUNTED: Mapping[str, Factories] = {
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
register("ghostbusters", Ghostbusters, _HUNTERS_AND_HUNTED)
register("scotland_yard", ScotlandYard, _HUNTERS_AND_HUNTED)
