"""The inputs of benchmarks: an env, its best scripted agents, and states from their games."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Generic

import jax
import numpy as np

from jaxgames.api.playing import agent
from jaxgames.api.watching import record
from jaxgames.arena.recording import Recording
from jaxgames.core.agent import Agent
from jaxgames.core.env import Env
from jaxgames.core.game import S, View, has_choice
from jaxgames.core.options import Options
from jaxgames.ops.types import PRNGKey
from jaxgames.registry import make, scripted

LEAST_STATES, LEAST_GAMES = 4096, 4  # in the recordings that states are drawn from

_MAPS = Path(__file__).parent / "maps"
# The options that load a maze of 41 by 41 tiles and a board of 400 stations. Nothing is tuned to
# these maps, so they show the speed that a user's own would get.
OTHER_MAPS: dict[str, Options] = {
    "ms_pacman": {"mazes": [_MAPS / "maze.txt"]},
    "ghostbusters": {"board": _MAPS / "board.csv"},
}


def keys(*shape: int) -> PRNGKey:
    """Return an array of keys of this shape, which is the same on every call."""
    return jax.random.split(jax.random.key(len(shape)), shape)


@dataclass(frozen=True)
class Scene(Generic[S]):  # noqa: UP046 (`S` has a default)
    """A game on one map, with realistic states to time it on."""

    name: str  # the beginning of its cases' names
    env: Env[S]

    @cached_property
    def players(self) -> tuple[Agent, Agent]:
        """The best scripted agent of each side."""
        env = self.env
        first, second = (agent(env, side, scripted(env, side)[0]) for side in env.sides)
        return first, second

    def opponent(self, side: str) -> Agent:
        """Return the best scripted agent of the other side."""
        return self.players[1 - self.env.side_index(side)]

    @cached_property
    def recordings(self) -> list[Recording]:
        """Some whole games between the `players`."""
        games: list[Recording] = []
        while len(games) < LEAST_GAMES or sum(map(len, games)) < LEAST_STATES:
            games.append(record(self.env, *self.players, game=len(games)))
        return games

    def states(self, games: int, side: str | None = None) -> S:
        """Return a batch of unfinished states, drawn from all stages of the `recordings`.

        Args:
            games: The size of the batch. States repeat if there are too few.
            side: If given, only states in which this side has a choice are drawn.
        """

        def is_suitable(state: S) -> jax.Array | bool:
            return side is None or has_choice(self.env.choices(self.env.view(state, side))).any()

        suitable = np.flatnonzero(jax.jit(jax.vmap(is_suitable))(self._recorded_states))
        chosen = np.resize(np.random.default_rng(0).permutation(suitable), games)
        return jax.device_put(jax.tree.map(lambda leaf: leaf[chosen], self._recorded_states))

    def views(self, games: int, side: str) -> View[S]:
        """Return a batch of a side's views, of states in which it has a choice."""
        return jax.jit(jax.vmap(lambda state: self.env.view(state, side)))(self.states(games, side))

    @cached_property
    def _recorded_states(self) -> S:
        """Every state of the recordings but each game's last, along one leading axis."""
        by_game = (recording.states for recording in self.recordings)
        return jax.tree.map(lambda *leaves: np.concatenate([x[:-1] for x in leaves]), *by_game)


def our_scene(game: str, other_map: bool = False) -> Scene:
    """Return the scene of a registered game, on its usual map or on the one in `OTHER_MAPS`."""
    if other_map:
        return Scene(f"{game}, other map", make(game, **OTHER_MAPS[game]))
    return Scene(game, make(game))
