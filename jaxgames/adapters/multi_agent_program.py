"""The JAX code of the PettingZoo adapters: one game, in which the caller plays both sides."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from jaxgames.adapters.arguments import EnvOrName, make_env
from jaxgames.adapters.packing import KeyData, Packed, PackedGames, split_key_data
from jaxgames.adapters.spaces import Metadata, Picture, observation_box, render_metadata
from jaxgames.core.encoding import as_vector
from jaxgames.core.env import Env
from jaxgames.core.game import ActionSpec, View
from jaxgames.core.options import Options
from jaxgames.ops.control import when

type Player = tuple[int, int]  # the index of a side, and that of a player within the side

_OUTCOME_SIZE = 4  # each side's reward, and the flags terminated and truncated
_HEADER_SIZE = 2 + _OUTCOME_SIZE  # the `Player` who is to move, and the outcome
_STATE_ENCODING = "vector"  # the encoding of the global state, in a game that has it


class Description(NamedTuple):
    """The players, the spaces and the metadata of a game. Each list has an entry for each side."""

    sides: tuple[str, str]
    simultaneous: bool
    members: list[int]  # how many of the side's players move one after another
    action_specs: list[ActionSpec]
    idle_actions: NDArray[np.int32]  # both sides' idle actions, flattened and joined
    has_move_features: bool  # whether an observation has features for each entry of the mask
    observation_spaces: list[spaces.Box]
    state_space: spaces.Box
    metadata: Metadata


class Output(NamedTuple):
    """What a reset or a step gives the host. Each list has an entry for each side."""

    observations: list[np.ndarray | None]  # None for a side that waits for its turn
    masks: list[NDArray[np.int8]]  # shaped like the side's mask: 1 for a legal move
    mover: Player  # who is to move, in a game in turns
    rewards: list[float]
    terminated: bool
    truncated: bool


class _Game[S](NamedTuple):
    state: S
    key_data: jax.Array  # uint32[2] the source of the game's later keys


# An `Output` on the device, in as few arrays as possible: each side's observation, and a float32
# vector of the header and both flattened masks.
type _DeviceOutput = tuple[list[jax.Array], jax.Array]


def build_program(
    game: EnvOrName, encoding: str | None, options: Options
) -> "MultiAgentProgram[object]":
    """Return the program for the arguments of `pettingzoo_env`."""
    return MultiAgentProgram(make_env(game, options), encoding)


class MultiAgentProgram[S]:
    """The `engine.Program` of one game with an agent for each player."""

    def __init__(self, env: Env[S], encoding: str | None) -> None:
        self._env, self._encoding = env, env.encoding_name(encoding)
        self._specs = [env.action_spec(side) for side in env.sides]
        fusable = env.fusable and env.encodings[self._encoding].fusable
        self._game = PackedGames(self._reset_game, self._step_game, fusable)

    def factory(self) -> Callable[[], "MultiAgentProgram[S]"]:
        return partial(MultiAgentProgram, self._env, self._encoding)

    def describe(self) -> Description:
        """Return the players, the spaces and the metadata."""
        env = self._env
        boxes = [observation_box(env, side, encoding) for side, encoding in self._state_parts()]
        low = np.concatenate([box.low.ravel() for box in boxes], dtype=np.float32)
        high = np.concatenate([box.high.ravel() for box in boxes], dtype=np.float32)
        return Description(
            sides=env.sides,
            simultaneous=env.simultaneous,
            members=[env.members(side) for side in env.sides],
            action_specs=self._specs,
            idle_actions=np.concatenate([np.ravel(env.idle(side)) for side in env.sides]),
            has_move_features=env.encodings[self._encoding].describe is not None,
            observation_spaces=[observation_box(env, side, self._encoding) for side in env.sides],
            state_space=spaces.Box(low, high),
            metadata={"name": f"{env.name}_v0", **render_metadata(env)},
        )

    def reset(self, key: KeyData) -> tuple[Packed, Output]:
        """Begin a game from a key's data, and return its packed state and the first output."""
        packed, output = self._game.reset(key)
        return packed, self._fetch(output)

    def step(self, packed: Packed, actions: NDArray[np.int32]) -> tuple[Packed, Output]:
        """Play both sides' actions, laid out as `idle_actions`. Return the state and the output."""
        packed, output = self._game.step(packed, actions)
        return packed, self._fetch(output)

    def observe(self, packed: Packed, side: str) -> np.ndarray:
        """Return the observation of a side, whether or not it is to move."""
        view = self._env.view(self._unpack(packed), side)
        return np.array(self._env.observe(view, self._encoding))

    def global_state(self, packed: Packed) -> NDArray[np.float32]:
        """Return the whole state as one vector, with nothing hidden."""
        env, state = self._env, self._unpack(packed)
        parts = [env.observe(View(side, state), encoding) for side, encoding in self._state_parts()]
        return np.concatenate([np.asarray(part).ravel() for part in parts], dtype=np.float32)

    def render(self, packed: Packed, side: str | None) -> Picture:
        """Return a picture of the game or, given a side, of what that side knows."""
        return np.array(self._env.render(self._unpack(packed), side))

    def _unpack(self, packed: Packed) -> S:
        return self._game.state(packed, ()).state

    def _state_parts(self) -> list[tuple[str, str]]:
        """Return the side and the encoding of each observation that the global state joins."""
        if _STATE_ENCODING in self._env.encodings:
            return [(self._env.sides[0], _STATE_ENCODING)]
        return [(side, self._encoding) for side in self._env.sides]

    def _fetch(self, output: _DeviceOutput) -> Output:
        """Copy an output to the host, and take its vector apart."""
        vector, (first, second) = np.asarray(output[1]), self._specs
        side, number, *rewards, terminated, truncated = vector[:_HEADER_SIZE].tolist()
        flags = (vector != 0).view(np.int8)
        first_end = _HEADER_SIZE + math.prod(first.mask_shape)
        masks = [
            flags[_HEADER_SIZE:first_end].reshape(first.mask_shape),
            flags[first_end:].reshape(second.mask_shape),
        ]
        observations = [
            np.array(observation) if self._env.simultaneous or index == side else None
            for index, observation in enumerate(output[0])
        ]
        mover = int(side), int(number)
        return Output(observations, masks, mover, rewards, bool(terminated), bool(truncated))

    def _reset_game(self, key_data: jax.Array) -> tuple[_Game[S], _DeviceOutput]:
        key, key_data = split_key_data(key_data)
        state = self._env.reset(key)
        return _Game(state, key_data), self._output(state, [jnp.zeros(_OUTCOME_SIZE)])

    def _step_game(self, game: _Game[S], actions: jax.Array) -> tuple[_Game[S], _DeviceOutput]:
        key, key_data = split_key_data(game.key_data)
        first_shape, second_shape = (spec.shape for spec in self._specs)
        first, second = jnp.split(actions, [math.prod(first_shape)])
        action = self._env.join(first.reshape(first_shape), second.reshape(second_shape))
        state, step = self._env.step(game.state, action, key)
        outcome = [step.reward, step.terminated, step.truncated]
        return _Game(state, key_data), self._output(state, outcome)

    def _output(self, state: S, outcome: list[jax.Array]) -> _DeviceOutput:
        env = self._env
        views = [env.view(state, side) for side in env.sides]
        moving_side = env.to_move(state).argmax()
        moving_member = jnp.stack([env.member(view) for view in views])[moving_side]
        masks = [env.legal_actions(view) for view in views]
        vector = as_vector([moving_side, moving_member, *outcome, *masks])
        observations = [
            self._observe_on_turn(view, moving_side == index) for index, view in enumerate(views)
        ]
        return observations, vector

    def _observe_on_turn(self, view: View[S], on_turn: jax.Array) -> jax.Array:
        """Return a side's observation or, to save the work while it waits for its turn, zeros."""
        observe = partial(self._env.observe, encoding=self._encoding)
        if self._env.simultaneous:
            return observe(view)
        blank = jnp.zeros_like(jax.eval_shape(observe, view))
        return when(on_turn, lambda _, view: observe(view), blank, view)
