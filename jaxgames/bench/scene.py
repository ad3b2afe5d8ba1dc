"""What the cases are timed on: an env, its best scripted players, and states from their games."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxgames.api.playing import agent
from jaxgames.api.watching import record
from jaxgames.arena.game import Agents
from jaxgames.arena.recording import Recording
from jaxgames.core.env import Env
from jaxgames.core.game import View, has_choice
from jaxgames.registry import make, scripted

LEAST_STATES, LEAST_GAMES = 4096, 4

_MAPS = Path(__file__).parent / "maps"
# A maze of 41 by 41 tiles and a board of 400 stations, which nothing is tuned to.
OWN_MAPS: dict[str, dict[str, Any]] = {
    "ms_pacman": {"mazes": [_MAPS / "maze.txt"]},
    "ghostbusters": {"board": _MAPS / "board.csv"},
}


def keys(*shape: int) -> jax.Array:
    """The same keys on each call."""
    return jax.random.split(jax.random.key(len(shape)), shape)


@dataclass(frozen=True)
class Scene:
    """A game on one map."""

    name: str
    env: Env

    @cached_property
    def players(self) -> Agents:
        """The best scripted agent of each side."""
        first, second = (agent(self.env, s, scripted(self.env, s)[0]) for s in self.env.sides)
        return first, second

    def opponent(self, side: str) -> Any:
        """The one of those that a side meets."""
        return self.players[1 - self.env.side_index(side)]

    @cached_property
    def recordings(self) -> list[Recording]:
        """Some of their games."""
        games: list[Recording] = []
        while len(games) < LEAST_GAMES or sum(map(len, games)) < LEAST_STATES:
            games.append(record(self.env, *self.players, game=len(games)))
        return games

    @cached_property
    def _pool(self) -> Any:
        each = (recording.states for recording in self.recordings)
        return jax.tree.map(lambda *games: np.concatenate([x[:-1] for x in games]), *each)

    def states(self, games: int, side: str | None = None) -> Any:
        """States drawn from all stages of those games; with a side, where it has a choice."""

        def has_a_choice(state: Any) -> Any:
            return side is None or has_choice(self.env.choices(self.env.view(state, side))).any()

        fitting = np.flatnonzero(jax.jit(jax.vmap(has_a_choice))(self._pool))
        chosen = np.resize(np.random.default_rng(0).permutation(fitting), games)
        return jax.device_put(jax.tree.map(lambda column: column[chosen], self._pool))

    def views(self, games: int, side: str) -> View:
        """A side's views of such states."""
        return jax.jit(jax.vmap(lambda state: self.env.view(state, side)))(self.states(games, side))


def our_scene(game: str, own_map: bool = False) -> Scene:
    """One of our games, on its own map or on one such as a user would bring."""
    if own_map:
        return Scene(f"{game}, other map", make(game, **OWN_MAPS[game]))
    return Scene(game, make(game))
