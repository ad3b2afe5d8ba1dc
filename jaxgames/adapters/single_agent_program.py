"""The JAX code of the Gymnasium adapters: one side's games against an opponent."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from jaxgames.adapters.arguments import EnvOrName, Opponent, make_versus
from jaxgames.adapters.packing import GameIndex, KeyData, Packed, PackedGames, split_key_data
from jaxgames.adapters.spaces import Metadata, Picture, observation_box, render_metadata
from jaxgames.core.encoding import as_vector
from jaxgames.core.game import ActionSpec
from jaxgames.core.options import Options
from jaxgames.ops.control import select
from jaxgames.wrappers import Versus, VersusOpponent
from jaxgames.wrappers.episodes import reset_where

RESET_COLUMNS = 3  # a flag and a key's data, which may follow an action: see the program's `step`

_OUTCOME_SIZE = 4  # the reward, and the flags terminated, truncated and illegal
_RESET_GROUPS = 8  # the most groups in which a batch's games are reset
_LEAST_GROUP_SIZE = 8  # the fewest games in such a group


class Description(NamedTuple):
    """The spaces and the metadata of one game."""

    observation_space: spaces.Box
    action_space: spaces.Discrete | spaces.MultiDiscrete
    action_spec: ActionSpec
    metadata: Metadata


class Output(NamedTuple):
    """What a reset or a step gives the host. In a batch, the first two fields have a batch axis."""

    observation: np.ndarray
    mask: NDArray[np.int8]  # shaped like the side's mask: 1 for a legal move
    outcome: NDArray[np.float32]  # [4] or [4, num_envs]: reward, terminated, truncated, illegal


class _Game(NamedTuple):
    state: Versus
    key_data: jax.Array  # uint32[2] the source of the game's later keys


# An `Output` on the device, in as few arrays as possible: the observation, and a float32 vector
# of the outcome and the flattened mask.
type _DeviceOutput = tuple[jax.Array, jax.Array]


def build_program(
    num_envs: int | None, game: EnvOrName, side: str | None, opponent: Opponent, options: Options
) -> "SingleAgentProgram":
    """Return the program for the arguments of `gymnasium_env`."""
    options = dict(options)
    encoding = options.pop("encoding", None)
    return SingleAgentProgram(num_envs, make_versus(game, side, opponent, options), encoding)


class SingleAgentProgram:
    """The `engine.Program` of a batch of `num_envs` games, or of a single game if that is None."""

    def __init__(self, num_envs: int | None, versus: VersusOpponent, encoding: str | None) -> None:
        env = versus.env
        self._num_envs, self._versus = num_envs, versus
        self._encoding, self._spec = env.encoding_name(encoding), env.action_spec(versus.side)
        # The opponent's weights cache this host copy, so a fork can pickle them without JAX.
        jax.device_get(jax.tree.leaves(versus))
        fusable = versus.fusable and env.encodings[self._encoding].fusable
        self._games = PackedGames(self._reset_game, self._step_game, fusable, num_envs)
        self._observe_batch = jax.jit(jax.vmap(self._observe_packed))

    def factory(self) -> Callable[[], "SingleAgentProgram"]:
        return partial(SingleAgentProgram, self._num_envs, self._versus, self._encoding)

    def describe(self) -> Description:
        """Return the spaces and the metadata of one game."""
        env, (shape, moves) = self._versus.env, self._spec
        actions = spaces.MultiDiscrete(np.full(shape, moves)) if shape else spaces.Discrete(moves)
        observations = observation_box(env, self._versus.side, self._encoding)
        return Description(observations, actions, self._spec, render_metadata(env))

    def reset(self, keys: KeyData) -> tuple[Packed, Output]:
        """Begin every game from its key, and return the packed state and the first output."""
        packed, output = self._games.reset(keys)
        return packed, self._fetch(output)

    def step(self, packed: Packed, action: NDArray[np.int32] | np.int32) -> tuple[Packed, Output]:
        """Step every game, and return the next packed state and the output.

        A batch takes a flat row of actions for each game. `RESET_COLUMNS` more numbers may follow
        in each row. If the first of them is not 0, that game is reset instead, from the key data in
        the other two. They share the actions' array because each further array costs time.
        """
        packed, output = self._games.step(packed, action)
        return packed, self._fetch(output)

    def reset_rows(
        self, packed: Packed, rows: NDArray[np.intp], keys: KeyData
    ) -> tuple[Packed, np.ndarray, NDArray[np.int8]]:
        """Reset some games of a batch, in groups of a fixed size so that one shape compiles.

        Args:
            packed: The state of the batch.
            rows: int[n], the games to reset.
            keys: uint32[n, 2], the key data for each of them.

        Returns:
            The state of the batch, and the observations and the masks of the n new games.
        """
        assert self._num_envs is not None
        group_size = max(math.ceil(self._num_envs / _RESET_GROUPS), _LEAST_GROUP_SIZE)
        group_size, count, outputs = min(group_size, self._num_envs), len(rows), []
        for start in range(0, count, group_size):
            # The last group is filled up by repeating its last game.
            group = np.minimum(np.arange(start, start + group_size), count - 1)
            new, output = self.reset(keys[group])
            packed = _replace_rows(packed, rows[group].astype(np.int32), new)
            outputs.append(output)
        observations, masks, _ = zip(*outputs, strict=True)
        return packed, np.concatenate(observations)[:count], np.concatenate(masks)[:count]

    def observe(self, packed: Packed) -> Output:
        """Return the current observations and masks of a batch, with an outcome of zeros."""
        return self._fetch(self._observe_batch(packed))

    def render(self, packed: Packed, index: GameIndex = ()) -> Picture:
        """Return a picture of what the side knows of one game."""
        state = self._games.state(packed, index).state
        return np.array(self._versus.render(state, self._versus.side))

    def _fetch(self, output: _DeviceOutput) -> Output:
        """Copy an output to the host, and take its vector apart."""
        observation, vector = output[0], np.asarray(output[1])
        mask = vector[..., _OUTCOME_SIZE:].astype(np.int8)
        mask = mask.reshape(vector.shape[:-1] + self._spec.mask_shape)
        return Output(np.array(observation), mask, vector[..., :_OUTCOME_SIZE].T.copy())

    def _reset_game(self, key_data: jax.Array) -> tuple[_Game, _DeviceOutput]:
        key, key_data = split_key_data(key_data)
        game = _Game(self._versus.reset(key), key_data)
        return game, self._output(game)

    def _step_game(self, game: _Game, row: jax.Array) -> tuple[_Game, _DeviceOutput]:
        key, key_data = split_key_data(game.key_data)
        action, reset_columns = jnp.split(row.ravel(), [math.prod(self._spec.shape)])
        state, step = self._versus.step(game.state, action.reshape(self._spec.shape), key)
        outcome = as_vector(step)
        if len(reset_columns):
            resets = reset_columns[0] != 0
            reset_key, new_key_data = split_key_data(reset_columns[1:].view(jnp.uint32))
            state = reset_where(resets, self._versus, state, reset_key)
            after_reset = new_key_data, jnp.zeros_like(outcome)
            key_data, outcome = select(resets, after_reset, (key_data, outcome))
        game = _Game(state, key_data)
        return game, self._output(game, outcome)

    def _observe_packed(self, packed: Packed) -> _DeviceOutput:
        return self._output(self._games.unpack(packed))

    def _output(self, game: _Game, outcome: jax.Array | None = None) -> _DeviceOutput:
        view = self._versus.view(game.state)
        outcome = jnp.zeros(_OUTCOME_SIZE, jnp.float32) if outcome is None else outcome
        vector = as_vector([outcome, self._versus.legal_actions(view)])
        return self._versus.observe(view, self._encoding), vector


@jax.jit
def _replace_rows(packed: Packed, rows: jax.Array, new: Packed) -> Packed:
    return jax.tree.map(lambda whole, part: whole.at[rows].set(part), packed, new)
