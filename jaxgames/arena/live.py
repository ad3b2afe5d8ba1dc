"""A game between a person and an agent, one move at a time."""

import secrets
from dataclasses import dataclass
from functools import partial
from typing import Generic

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike, NDArray

from jaxgames.arena.game import Agents, Episode, Move, begin, is_over, play_step
from jaxgames.arena.match import check_seed
from jaxgames.arena.placement import one_device
from jaxgames.arena.recording import Recording
from jaxgames.core.agent import Agent, Memory
from jaxgames.core.env import Env
from jaxgames.core.game import S, View
from jaxgames.ops.types import PRNGKey


class LiveGame(Generic[S]):  # noqa: UP046 (S has a default)
    """A game that waits for a person's moves, and plays the opponent's between them.

    Whenever the caller has control, it is the person's turn or the game is over. The attributes
    below describe that moment, and hold NumPy arrays.

    Args:
        env: The rules.
        side: The person's side.
        opponent: The agent of the other side.
        seed: The seed of all randomness, or None for a new one.
        device: Where the opponent thinks: "cpu", "gpu", or "auto" for the CPU.
    """

    view: View[S]  # what the person knows
    legal: NDArray[np.bool_]  # the mask of the person's legal moves
    over: bool
    passed: list[S]  # what the person knew after each step of the opponent's since their last move

    def __init__(
        self, env: Env[S], side: str, opponent: Agent, seed: int | None, device: str = "auto"
    ) -> None:
        self.env, self.side, self.device = env, side, one_device(device)
        seed = secrets.randbits(32) if seed is None else check_seed(seed)
        self._opponent = jax.device_put(opponent, self.device)
        self._idle = np.asarray(env.idle(side))
        self._moves: list[Move] = []
        with jax.default_device(self.device):
            first = begin(env, self._agents(self._idle), np.uint32(seed), np.int32(0))
        self._episode = jax.device_put(first, self.device)
        self._opening = env.opening(self._episode.state)
        # This step is thrown away. It compiles now, so that the person's first move is not slow.
        _, self._example_move = _play_step(env, self._episode, self._agents(self._idle))
        self._play_until_asked()

    @property
    def shown(self) -> S:
        """The state to show: what the person knows, or everything once the game is over."""
        return jax.device_get(self._episode.state) if self.over else self.view.known

    def play(self, action: ArrayLike) -> None:
        """Play the person's action, and then the opponent's until the person is to move again."""
        self._step(np.asarray(action, np.int32))
        self._play_until_asked()

    def recording(self) -> Recording[S]:
        """Return the game so far, with nothing hidden."""
        # The example gives the arrays their shapes even if no move has been played.
        moves = jax.tree.map(lambda *x: np.stack(x)[1:], self._example_move, *self._moves)
        return Recording(self.env, self._opening, *moves)

    def _agents(self, action: NDArray[np.int32]) -> Agents:
        person = _Person(self.env, self.side, action)
        is_first = self.env.side_index(self.side) == 0
        return (person, self._opponent) if is_first else (self._opponent, person)

    def _step(self, action: NDArray[np.int32]) -> None:
        self._episode, move = _play_step(self.env, self._episode, self._agents(action))
        self._moves.append(jax.device_get(move))
        if any(jax.device_get(self._episode.illegal)):
            raise ValueError(f"step {len(self._moves)} had an illegal action")

    def _play_until_asked(self) -> None:
        self.passed = []
        asked = self._look()
        while not (self.over or asked):
            self._step(self._idle)
            asked = self._look()
            self.passed.append(self.view.known)

    def _look(self) -> bool:
        """Bring `view`, `legal` and `over` up to date, and return whether the person is to move."""
        situation = _situation(self.env, self.side, self._episode)
        self.view, self.legal, over, asked = jax.device_get(situation)
        self.over = bool(over)
        return bool(asked)


@dataclass(frozen=True, eq=False)
class _Person(Agent):
    """An agent that plays the one action that it was made with."""

    weights: NDArray[np.int32]  # the action; as weights it is traced, so a new one compiles nothing

    def act(self, memory: Memory, view: View, key: PRNGKey) -> tuple[Memory, jax.Array]:
        return memory, jnp.asarray(self.weights)


_play_step = jax.jit(play_step)


@partial(jax.jit, static_argnames="side")
def _situation(
    env: Env, side: str, episode: Episode
) -> tuple[View, jax.Array, jax.Array, jax.Array]:
    """Return a side's view, its mask, whether the game is over, and whether the side is to act."""
    view = env.view(episode.state, side)
    asked = env.to_move(episode.state)[env.side_index(side)] | env.simultaneous
    return view, env.legal_actions(view), is_over(env, episode), asked
