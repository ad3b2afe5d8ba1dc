"""The actions of a match, kept so that any of its games can be shown exactly as it was played.

A network's or a search's choice can turn on the last bit of a float, which varies with the device,
the size of the batch and the precision. So playing the game again from its seed would not do.

On the device, a `LoggingAgent` writes its actions to a buffer. The host gathers the buffers in an
`ActionLog`, and a `ReplayingAgent` later plays one game's actions back.
"""

import tempfile
import threading
import weakref
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from jaxgames.core.agent import Agent, Memory
from jaxgames.core.arguments import as_action
from jaxgames.core.game import View
from jaxgames.ops.types import PRNGKey

_MOST_BYTES_IN_MEMORY = 2**26  # a longer log moves to a temporary file
_LEAST_PADDED_TURNS = 128


class ActionBuffer(NamedTuple):
    """An agent's actions in one game since the buffer was last emptied."""

    actions: jax.Array  # [turns, *action shape], in the narrowest integer type that holds them
    length: jax.Array  # int32[] how many of the turns have been played


type LoggingMemory = tuple[Memory, ActionBuffer]


@dataclass(frozen=True, eq=False)
class LoggingAgent(Agent):
    """An agent that plays as another does, and adds a buffer of its actions to the memory."""

    weights: Agent  # the agent that plays; only an attribute of this name is traced
    turns: int  # the capacity of the buffer

    def init(self, key: PRNGKey) -> LoggingMemory:
        spec = self.env.action_spec(self.side)
        blank = jnp.zeros((self.turns, *spec.shape), np.min_scalar_type(-spec.moves - 1))
        return self.weights.init(key), ActionBuffer(blank, jnp.int32(0))

    def act(
        self, memory: LoggingMemory, view: View, key: PRNGKey
    ) -> tuple[LoggingMemory, jax.Array]:
        inner_memory, buffer = memory
        inner_memory, action = self.weights.act(inner_memory, view, key)
        action = as_action(action, buffer.actions.shape[1:])
        is_next = np.arange(self.turns).reshape(-1, *[1] * action.ndim) == buffer.length
        actions = jnp.where(is_next, action.astype(buffer.actions.dtype), buffer.actions)
        return (inner_memory, ActionBuffer(actions, buffer.length + 1)), action


@dataclass(frozen=True, eq=False)
class ReplayingAgent(Agent):
    """An agent that plays given actions in order. Its memory counts its turns."""

    weights: NDArray[np.int32]  # [turns, *action shape] the actions

    def init(self, key: PRNGKey) -> jax.Array:
        return jnp.int32(0)

    def act(self, memory: jax.Array, view: View, key: PRNGKey) -> tuple[jax.Array, jax.Array]:
        return memory + 1, jnp.asarray(self.weights)[memory]


class _Entry(NamedTuple):
    """Where one call of `ActionLog.add` is in the file, and which games it may hold."""

    offset: int
    least_game: int
    greatest_game: int


class ActionLog:
    """One side's actions in all the games that this process plays. Threads may share it."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._entries: list[_Entry] = []
        self._lock = threading.Lock()

    def add(
        self, numbers: NDArray[np.int32], actions: NDArray[np.integer], lengths: NDArray[np.int32]
    ) -> None:
        """Append the buffers that a batch filled in some blocks of play.

        Args:
            numbers: [slots], the number of the game in each slot, negative for an empty slot.
            actions: [slots, blocks, turns, *action shape], the buffers' actions.
            lengths: [slots, blocks], the buffers' lengths.
        """
        occupied = numbers >= 0
        lengths = lengths * occupied[:, None]
        was_played = np.arange(actions.shape[2]) < lengths[..., None]
        with self._lock:
            offset = self._file.seek(0, 2)
            for array in (numbers, lengths.sum(axis=1, dtype=np.int32), actions[was_played]):
                np.save(self._file, array)
            self._entries.append(_Entry(offset, int(numbers[occupied].min()), int(numbers.max())))

    def actions_of(self, game: int) -> NDArray[np.int32] | None:
        """Return a game's actions as [turns, *action shape], or None if it was not played here.

        Zeros pad the turns to a power of two, so that replaying many games compiles few programs.
        """
        parts = []
        with self._lock:
            for entry in self._entries:
                if entry.least_game <= game <= entry.greatest_game:
                    self._file.seek(entry.offset)
                    numbers, lengths, actions = (np.load(self._file) for _ in range(3))
                    if game in numbers:
                        parts.append(actions[np.repeat(numbers == game, lengths)])
        if not parts:
            return None
        found = np.concatenate(parts).astype(np.int32)
        padding = max(_LEAST_PADDED_TURNS, 2 ** len(found).bit_length()) - len(found)
        return np.pad(found, [(0, padding)] + [(0, 0)] * (found.ndim - 1))
