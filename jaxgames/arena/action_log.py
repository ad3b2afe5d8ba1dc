"""The actions of a match, kept so that any of its games can be shown exactly as it was played.

A network's or a search's choice can turn on the last bit of a float, which varies with the device,
the size of the batch and the precision. So playing the game again would not do.
"""

import tempfile
import threading
import weakref
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from jaxgames.core.agent import Agent, Memory
from jaxgames.core.arguments import as_action
from jaxgames.core.game import View
from jaxgames.ops.types import PRNGKey

IN_MEMORY = 2**26  # bytes; a longer log moves to a temporary file


class Notes(NamedTuple):
    """An agent's actions since they were last collected."""

    actions: jax.Array  # [turns, *action shape], in the narrowest type that holds them
    length: jax.Array  # int32[]


@dataclass(frozen=True, eq=False)
class Noting(Agent):
    """Plays as the agent in `weights` does. Its memory is that agent's, and `Notes`."""

    weights: Agent
    turns: int  # the most between two collections

    def init(self, key: PRNGKey) -> tuple[Any, Notes]:
        spec = self.env.action_spec(self.side)
        blank = jnp.zeros((self.turns, *spec.shape), np.min_scalar_type(-spec.moves - 1))
        return self.weights.init(key), Notes(blank, jnp.int32(0))

    def act(self, memory: Memory, view: View, key: PRNGKey) -> tuple[Any, jax.Array]:
        (own, action), (actions, count) = self.weights.act(memory[0], view, key), memory[1]
        action = as_action(action, actions.shape[1:])
        is_next = np.arange(self.turns).reshape(-1, *[1] * action.ndim) == count
        actions = jnp.where(is_next, action.astype(actions.dtype), actions)
        return (own, Notes(actions, count + 1)), action


@dataclass(frozen=True, eq=False)
class Repeating(Agent):
    """Plays the actions in `weights`, one on each of its turns."""

    weights: NDArray[np.int32]

    def init(self, key: PRNGKey) -> jax.Array:
        return jnp.int32(0)

    def act(self, memory: Memory, view: View, key: PRNGKey) -> tuple[Any, jax.Array]:
        return memory + 1, jnp.asarray(self.weights)[memory]


class _Piece(NamedTuple):
    offset: int
    first: int  # the least and the greatest number of its games
    last: int


class ActionLog:
    """One side's actions in all the games that this process plays."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._pieces: list[_Piece] = []
        self._lock = threading.Lock()

    def add(self, numbers: NDArray[np.int32], actions: NDArray[Any], counts: NDArray[Any]) -> None:
        """Append some blocks of play.

        Args:
            numbers: [game] the games' numbers, negative for an empty slot.
            actions: [game, block, turn, ...] as in `Notes`.
            counts: [game, block] how many turns of each block were played.
        """
        taken = numbers >= 0
        counts = counts * taken[:, None]
        played = np.arange(actions.shape[2]) < counts[..., None]
        with self._lock:
            offset = self._file.seek(0, 2)
            for array in (numbers, counts.sum(axis=1, dtype=np.int32), actions[played]):
                np.save(self._file, array)
            self._pieces.append(_Piece(offset, int(numbers[taken].min()), int(numbers.max())))

    def of(self, game: int) -> NDArray[np.int32] | None:
        """Return a game's actions, padded to a power of two; None if it was not played here."""
        parts = []
        with self._lock:
            for piece in self._pieces:
                if piece.first <= game <= piece.last:
                    self._file.seek(piece.offset)
                    numbers, counts, actions = (np.load(self._file) for _ in range(3))
                    if game in numbers:
                        parts.append(actions[np.repeat(numbers == game, counts)])
        if not parts:
            return None
        found = np.concatenate(parts).astype(np.int32)
        padding = max(128, 2 ** len(found).bit_length()) - len(found)  # so few lengths compile
        return np.pad(found, [(0, padding)] + [(0, 0)] * (found.ndim - 1))
