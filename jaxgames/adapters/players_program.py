"""The JAX half of the PettingZoo adapters: one game, with an agent for each player."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from jaxgames.adapters.packing import KeyData, Packed, PackedGames, next_keys
from jaxgames.adapters.setup import Game, env_of
from jaxgames.adapters.spaces import Array, observation_box, render_metadata
from jaxgames.core.encoding import as_vector
from jaxgames.core.env import Env
from jaxgames.core.game import ActionSpec, View
from jaxgames.ops.control import when
from jaxgames.ops.types import PRNGKey

_NUMBERS = 6  # the mover's side and its number there, two rewards, terminated and truncated
_STATE_ENCODING = "vector"


class Description(NamedTuple):
    """What an adapter says about its game. Each list has an entry for each side."""

    sides: tuple[str, str]
    simultaneous: bool
    members: list[int]  # how many players take turns
    action_specs: list[ActionSpec]
    idle: NDArray[np.int32]  # both sides' idle actions, joined
    by_move: bool  # whether an observation has a row for each entry of the mask
    observation_spaces: list[spaces.Box]
    state_space: spaces.Box
    metadata: dict[str, Any]


class Output(NamedTuple):
    """What a reset or a step shows. Each list has an entry for each side."""

    observations: list[Array | None]  # None for a side that waits for its turn
    masks: list[NDArray[np.int8]]
    mover: tuple[int, int]  # the side, and the number within it
    rewards: list[float]
    terminated: bool
    truncated: bool


class _Game(NamedTuple):
    state: Any
    key: PRNGKey  # uint32[2]


_Shown = tuple[list[jax.Array], jax.Array]  # observations, and `_NUMBERS` joined to both masks


def players_program(game: Game, encoding: str | None, options: dict[str, Any]) -> "PlayersProgram":
    """Make the program from an adapter's arguments."""
    return PlayersProgram(env_of(game, options), encoding)


class PlayersProgram:
    """The compiled functions of one game."""

    def __init__(self, env: Env, encoding: str | None) -> None:
        self._env, self._encoding = env, env.encoding_name(encoding)
        self._specs = [env.action_spec(side) for side in env.sides]
        fusable = env.fusable and env.encodings[self._encoding].fusable
        self._game = PackedGames(self._begin, self._play, fusable)

    def recipe(self) -> Callable[[], "PlayersProgram"]:
        return partial(PlayersProgram, self._env, self._encoding)

    def describe(self) -> Description:
        """Return the players, the spaces and the metadata."""
        env = self._env
        boxes = [observation_box(env, *part) for part in self._state_parts()]
        low = np.concatenate([box.low.ravel() for box in boxes], dtype=np.float32)
        high = np.concatenate([box.high.ravel() for box in boxes], dtype=np.float32)
        return Description(
            sides=env.sides,
            simultaneous=env.simultaneous,
            members=[env.members(side) for side in env.sides],
            action_specs=self._specs,
            idle=np.concatenate([np.ravel(env.idle(side)) for side in env.sides]),
            by_move=env.encodings[self._encoding].describe is not None,
            observation_spaces=[observation_box(env, side, self._encoding) for side in env.sides],
            state_space=spaces.Box(low, high),
            metadata={"name": f"{env.name}_v0"} | render_metadata(env),
        )

    def reset(self, key: KeyData) -> tuple[Packed, Output]:
        """Begin a game."""
        packed, shown = self._game.reset(key)
        return packed, self._fetch(shown)

    def step(self, packed: Packed, actions: NDArray[np.int32]) -> tuple[Packed, Output]:
        """Play both sides' actions, which are joined into one vector."""
        packed, shown = self._game.step(packed, actions)
        return packed, self._fetch(shown)

    def observe(self, packed: Packed, side: str) -> Array:
        """Return the observation of a side, whether or not it is to move."""
        view = self._env.view(self._state(packed), side)
        return np.array(self._env.observe(view, self._encoding))

    def global_state(self, packed: Packed) -> NDArray[np.float32]:
        """Return the whole state as one vector, with nothing hidden."""
        env, state = self._env, self._state(packed)
        parts = [env.observe(View(side, state), name) for side, name in self._state_parts()]
        return np.concatenate([np.asarray(part).ravel() for part in parts], dtype=np.float32)

    def render(self, packed: Packed, side: str | None) -> NDArray[np.uint8]:
        """Return an RGB picture of the game or, given a side, of what that side knows."""
        return np.array(self._env.render(self._state(packed), side))

    def _state(self, packed: Packed) -> Any:
        return self._game.state(packed, ()).state

    def _state_parts(self) -> list[tuple[str, str]]:
        """Return the side and the encoding of each observation that the global state joins."""
        if _STATE_ENCODING in self._env.encodings:
            return [(self._env.sides[0], _STATE_ENCODING)]
        return [(side, self._encoding) for side in self._env.sides]

    def _fetch(self, shown: _Shown) -> Output:
        numbers, (first, second) = np.asarray(shown[1]), self._specs
        side, number, *rewards, terminated, truncated = numbers[:_NUMBERS].tolist()
        flags, end = (numbers != 0).view(np.int8), _NUMBERS + math.prod(first.mask_shape)
        masks = [
            flags[_NUMBERS:end].reshape(first.mask_shape),
            flags[end:].reshape(second.mask_shape),
        ]
        observations = [
            np.array(seen) if self._env.simultaneous or index == side else None
            for index, seen in enumerate(shown[0])
        ]
        mover = int(side), int(number)
        return Output(observations, masks, mover, rewards, bool(terminated), bool(truncated))

    def _begin(self, key_data: jax.Array) -> tuple[_Game, _Shown]:
        now, later = next_keys(key_data)
        state = self._env.reset(now)
        return _Game(state, later), self._show(state, [jnp.zeros(4)])

    def _play(self, game: _Game, actions: jax.Array) -> tuple[_Game, _Shown]:
        now, later = next_keys(game.key)
        first, second = jnp.split(actions, [math.prod(self._specs[0].shape)])
        parts = first.reshape(self._specs[0].shape), second.reshape(self._specs[1].shape)
        state, step = self._env.step(game.state, self._env.join(*parts), now)
        return _Game(state, later), self._show(state, list(step[:3]))

    def _show(self, state: Any, outcome: list[jax.Array]) -> _Shown:
        env = self._env
        views, side = [env.view(state, side) for side in env.sides], env.to_move(state).argmax()
        mover = [side, jnp.stack(list(map(env.member, views)))[side]]
        numbers = as_vector([*mover, *outcome, *map(env.legal_actions, views)])
        return [self._if_asked(view, side == index) for index, view in enumerate(views)], numbers

    def _if_asked(self, view: View, on_turn: jax.Array) -> jax.Array:
        """Return a side's observation or, while it waits for its turn, zeros."""
        observe = partial(self._env.observe, encoding=self._encoding)
        if self._env.simultaneous:
            return observe(view)
        blank = jnp.zeros_like(jax.eval_shape(observe, view))
        return when(on_turn, lambda _, view: observe(view), blank, view)
