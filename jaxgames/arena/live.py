"""A game between a person and an agent, one move at a time."""

import itertools
import secrets
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np

from jaxgames.arena.game import Agents, Game, Move, begin, is_over, play_step
from jaxgames.arena.match import checked
from jaxgames.arena.placement import one_device
from jaxgames.arena.recording import Recording
from jaxgames.core.agent import Agent, Memory
from jaxgames.core.env import Env
from jaxgames.core.game import View
from jaxgames.ops.types import PRNGKey


@dataclass(frozen=True, eq=False)
class _Told(Agent):
    weights: Any  # the action, which so compiles nothing when it changes

    def act(self, memory: Memory, view: View, key: PRNGKey) -> tuple[Any, jax.Array]:
        return memory, self.weights


class LiveGame:
    """After `play`, it is the person's turn again or the game is over."""

    view: View  # the person's, of NumPy arrays
    legal: Any  # the person's mask
    over: bool
    passed: list[Any]  # what the person knew after each of the opponent's latest steps

    def __init__(
        self, env: Env, side: str, opponent: Agent, seed: int | None, device: str = "auto"
    ) -> None:
        seed = secrets.randbits(32) if seed is None else seed
        self.env, self.side, self.device = env, side, one_device(device)
        self._opponent = jax.device_put(opponent, self.device)
        self._idle, self._moves = np.asarray(env.idle(side)), list[Move]()
        with jax.default_device(self.device):
            first = begin(
                env, self._agents(self._idle), np.uint32(checked(1, seed)[1]), np.int32(0)
            )
        self._game = jax.device_put(first, self.device)
        self._opening = env.opening(self._game.state)
        _step(env, self._game, self._agents(self._idle))  # compiles, before anyone waits for a tick
        self._wait()

    @property
    def shown(self) -> Any:
        """What the person may see: the view, and at the end everything."""
        return jax.device_get(self._game.state) if self.over else self.view.known

    def play(self, action: Any) -> None:
        """Make the person's move."""
        self._advance(np.asarray(action, np.int32))
        self._wait()

    def recording(self) -> Recording:
        """The game so far, with nothing hidden."""
        example = _step(self.env, self._game, self._agents(self._idle))[1]
        moves = jax.tree.map(lambda *x: np.stack(x)[1:], example, *self._moves)
        return Recording(self.env, self._opening, *moves)

    def _agents(self, action: Any) -> Agents:
        person = _Told(self.env, self.side, action)
        return (
            (self._opponent, person) if self.env.side_index(self.side) else (person, self._opponent)
        )

    def _advance(self, action: Any) -> None:
        self._game, move = _step(self.env, self._game, self._agents(action))
        self._moves.append(jax.device_get(move))
        if any(jax.device_get(self._game.illegal)):
            raise ValueError(f"step {len(self._moves)} had an illegal action")

    def _wait(self) -> None:
        self.passed = []
        for steps in itertools.count():
            self.view, self.legal, over, asked = jax.device_get(
                _look(self.env, self.side, self._game)
            )
            self.over = bool(over)
            self.passed += [self.view.known] if steps else []
            if over or asked:
                return
            self._advance(self._idle)


_step = jax.jit(play_step)


@partial(jax.jit, static_argnames="side")
def _look(env: Env, side: str, game: Game) -> tuple[View, jax.Array, jax.Array, jax.Array]:
    view = env.view(game.state, side)
    asked = env.to_move(game.state)[env.side_index(side)] | env.simultaneous
    return view, env.legal_actions(view), is_over(env, game), asked
