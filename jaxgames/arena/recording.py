"""One game, kept as its start, actions and chance outcomes. docs/pictures.md gives the format."""

import io
import json
import os
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from numpy.typing import NDArray

from jaxgames.arena.game import Agents, Game, Move, begin, is_over, play_step
from jaxgames.core.control import select
from jaxgames.core.describe import describe_options
from jaxgames.core.env import Env
from jaxgames.core.files import check_format, write_atomically

if TYPE_CHECKING:
    from jaxgames.arena.replay import Replay

FORMAT = 1
_STRETCH = 128  # steps in one compiled call


@dataclass(frozen=True, eq=False, repr=False)
class Recording:
    """A game that can be saved, stepped through and watched."""

    env: Env[Any]
    opening: Any  # as `env.opening` gives it
    actions: NDArray[np.int32]  # [step, ...]
    chances: NDArray[np.int32]  # [step, n]

    def __len__(self) -> int:
        return len(self.actions)

    @cached_property
    def states(self) -> Any:
        """The state before each step and after the last, stacked, as NumPy arrays."""
        return self._replayed[0]

    def state(self, step: int) -> Any:
        """The state after so many steps; -1 for the last."""
        return jax.tree.map(lambda column: jnp.asarray(column[step]), self.states)

    @property
    def score(self) -> Any:
        """Side 0's, at the end."""
        return self.env.score(self.state(-1)).item()

    def replay(
        self, side: str | None = None, start: int = 0, stop: int | None = None, every: int = 1
    ) -> "Replay":
        """A film of some of the steps; with a side, of what that side knows."""
        from jaxgames.arena.replay import Replay

        return Replay(self.env, self.states, side, slice(start, stop), every)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that `jaxgames.load_recording` reads."""
        game = {"game": self.env.name, "game_options": describe_options(self.env)}
        record = {"format": FORMAT, **game, "opening": self.opening, "score": self.score}
        chances = np.where(self._replayed[1][:, None], self.chances, 0)  # zeros take no room
        content = io.BytesIO()
        np.savez_compressed(
            content,
            record=json.dumps(record).encode(),
            actions=self.actions.T.copy(),
            chances=chances.T.copy(),
        )
        write_atomically(Path(path).expanduser(), content.getvalue())

    @cached_property
    def _replayed(self) -> tuple[Any, NDArray[np.bool_]]:
        """The states, and the steps on which chance made a difference."""
        state = self.env.from_opening(self.opening)
        parts: list[Any] = [(jax.tree.map(lambda x: x[None], state), np.zeros(1, bool))]
        for first in range(0, len(self), _STRETCH):
            indices = np.minimum(first + np.arange(_STRETCH), len(self) - 1)
            state, part = _follow(
                self.env, state, Move(self.actions[indices], self.chances[indices])
            )
            parts.append(part)
        states, mattered = jax.tree.map(lambda *x: np.concatenate(x)[: len(self) + 1], *parts)
        return states, mattered[1:]

    def __repr__(self) -> str:
        return f"a game of {self.env.name}: {len(self):,} steps, score {self.score:,}"

    def _repr_html_(self) -> str:
        shown = min(len(self), 1000)
        part = f"; the first {shown:,} are shown" if shown < len(self) else ""
        return f"{self.replay(stop=shown + 1)._repr_html_()}<br>{len(self):,} steps{part}"


def load(path: Path, make: Callable[..., Env[Any]]) -> Recording:
    """Read a recording, and check that it plays out to its stored score."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            record = json.loads(arrays["record"].item())
            actions, chances = arrays["actions"].T, arrays["chances"].T
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError):
        raise ValueError(f"{path} is damaged, or is no recording") from None
    check_format(path, record, FORMAT)
    try:
        recording = Recording(
            make(record["game"], **record["game_options"]), record["opening"], actions, chances
        )
        if recording.score != record["score"]:
            raise ValueError(f"it plays out to {recording.score}, and not to {record['score']}")
    except (KeyError, TypeError, IndexError, ValueError) as error:
        raise ValueError(f"cannot replay {path}: {error}") from None
    return recording


def record(env: Env[Any], agents: Agents, seed: int, number: int, seats: int = 1) -> Recording:
    """Play game `number` of the match with this seed, in a batch of so many copies."""
    first = _begin(env, agents, np.uint32(seed), np.full(seats, number, np.int32))
    games, parts, over = first, [], False
    while not over:
        games, over, moves = _play(env, agents, games)
        parts.append(moves)
    end, start = jax.tree.map(lambda x: np.asarray(x[0]), (games, first.state))
    if end.illegal.any():
        sides = " or ".join(np.array(env.sides)[end.illegal])
        raise ValueError(f"the {sides} agent chose an illegal action on step {end.steps}")
    moves = jax.tree.map(lambda *x: np.concatenate(x)[: end.steps], *parts)
    return Recording(env, env.opening(start), *moves)


@jax.jit
def _begin(env: Env[Any], agents: Agents, seed: jax.Array, numbers: jax.Array) -> Game:
    return jax.vmap(partial(begin, env, agents, seed))(numbers)


@jax.jit
def _play(env: Env[Any], agents: Agents, games: Game) -> tuple[Game, jax.Array, Move]:
    def step(game: Game) -> tuple[Game, Move]:
        after, move = play_step(env, game, agents)
        return select(is_over(env, game), game, after), move

    games, moves = lax.scan(lambda games, _: jax.vmap(step)(games), games, length=_STRETCH)
    return games, jax.vmap(partial(is_over, env))(games)[0], jax.tree.map(lambda x: x[:, 0], moves)


@jax.jit
def _follow(env: Env[Any], state: Any, moves: Move) -> Any:
    def step(state: Any, move: Move) -> Any:
        chances = jnp.stack([move.chance, jnp.zeros_like(move.chance)])
        both = jax.vmap(env.step_with, (None, None, 0))(state, move.action, chances)[0]
        after = jax.tree.map(lambda x: x[0], both)
        return after, (
            after,
            jnp.array([(x[0] != x[1]).any() for x in jax.tree.leaves(both)]).any(),
        )

    return lax.scan(step, state, moves)
