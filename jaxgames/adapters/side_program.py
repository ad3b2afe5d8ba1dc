"""The JAX half of the Gymnasium adapters: one side's games against an opponent."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from jaxgames.adapters.packing import KeyData, Packed, PackedGames, next_keys
from jaxgames.adapters.setup import Game, Opponent, versus_of
from jaxgames.adapters.spaces import Array, observation_box, render_metadata
from jaxgames.core.encoding import as_vector
from jaxgames.core.game import ActionSpec
from jaxgames.ops.control import select
from jaxgames.ops.types import PRNGKey
from jaxgames.wrappers import Versus, VersusOpponent
from jaxgames.wrappers.episodes import renewed

RESTART = 3  # numbers: see `SideProgram.step`

_OUTCOME = 4  # numbers: the reward, and whether it is terminated, truncated and illegal
_GROUPS = 8  # a batch restarts games in groups of an eighth of its size, so one shape compiles


class Description(NamedTuple):
    """What an adapter says about one of its games."""

    observation_space: spaces.Box
    action_space: spaces.Space[Any]
    action_spec: ActionSpec
    metadata: dict[str, Any]


class Output(NamedTuple):
    """What a reset or a step shows. Observations and masks have a leading axis in a batch."""

    observation: Array
    mask: NDArray[np.int8]  # shaped like the side's mask
    outcome: NDArray[np.float32]  # [4] or [4, games]: reward, terminated, truncated, illegal


class _Game(NamedTuple):
    state: Versus
    key: PRNGKey  # uint32[2]


_Shown = tuple[jax.Array, jax.Array]  # the observation, and the outcome joined to the mask


def side_program(
    games: int | None, game: Game, side: str | None, opponent: Opponent, options: Mapping[str, Any]
) -> "SideProgram":
    """Make the program from an adapter's arguments."""
    options = dict(options)
    encoding = options.pop("encoding", None)
    return SideProgram(games, versus_of(game, side, opponent, **options), encoding)


class SideProgram:
    """The compiled functions of one game, or with `games`, of a batch."""

    def __init__(self, games: int | None, env: VersusOpponent, encoding: str | None) -> None:
        self._count, self._env, self._encoding = games, env, env.encoding_name(encoding)
        self._spec: ActionSpec = env.action_spec(env.side)
        jax.device_get(jax.tree.leaves(env))  # arrays keep this copy, which a fork can pickle
        fusable = env.fusable and env.encodings[self._encoding].fusable
        self._games = PackedGames(self._begin, self._play, fusable, games)
        self._show_all = jax.jit(jax.vmap(lambda packed: self._show(self._games.unpack(packed))))

    def recipe(self) -> Callable[[], "SideProgram"]:
        return partial(SideProgram, self._count, self._env, self._encoding)

    def describe(self) -> Description:
        """Return the spaces and the metadata of one game."""
        env, (shape, moves) = self._env, self._spec
        actions = spaces.MultiDiscrete(np.full(shape, moves)) if shape else spaces.Discrete(moves)
        observations = observation_box(env.env, env.side, self._encoding)
        return Description(observations, actions, self._spec, render_metadata(env.env))

    def reset(self, keys: KeyData) -> tuple[Packed, Output]:
        """Begin every game from its key."""
        packed, shown = self._games.reset(keys)
        return packed, self._fetch(shown)

    def step(self, packed: Packed, action: Array | np.int32) -> tuple[Packed, Output]:
        """Step every game.

        A batch takes a flat row for each game. If `RESTART` numbers follow the action there, and
        the first is not 0, the game begins anew instead, from the key data in the other two.
        """
        packed, shown = self._games.step(packed, action)
        return packed, self._fetch(shown)

    def restart(self, packed: Packed, rows: Array, keys: KeyData) -> tuple[Packed, Array, Array]:
        """Begin some games of a batch anew. Return the state, and their observations and masks."""
        assert self._count is not None
        size, outputs = max(min(self._count, _GROUPS), -(-self._count // _GROUPS)), []
        for start in range(0, len(rows), size):
            group = np.minimum(np.arange(start, start + size), len(rows) - 1)  # repeats its last
            new, output = self.reset(keys[group])
            packed = _replace_rows(packed, rows[group].astype(np.int32), new)
            outputs.append(output)
        observations, masks, _ = zip(*outputs, strict=True)
        return packed, np.concatenate(observations)[: len(rows)], np.concatenate(masks)[: len(rows)]

    def observe(self, packed: Packed) -> Output:
        """Return the observations and masks of a batch as it stands."""
        return self._fetch(self._show_all(packed))

    def render(self, packed: Packed, game: int | tuple[()] = ()) -> NDArray[np.uint8]:
        """Return an RGB picture of what the side knows of a game."""
        return np.array(self._env.render(self._games.state(packed, game).state, self._env.side))

    def _fetch(self, shown: _Shown) -> Output:
        numbers = np.asarray(shown[1])
        mask = numbers[..., _OUTCOME:].astype(np.int8)
        mask = mask.reshape(numbers.shape[:-1] + self._spec.mask_shape)
        return Output(np.array(shown[0]), mask, numbers[..., :_OUTCOME].T.copy())

    def _begin(self, key_data: jax.Array) -> tuple[_Game, _Shown]:
        now, later = next_keys(key_data)
        game = _Game(self._env.reset(now), later)
        return game, self._show(game)

    def _play(self, game: _Game, row: jax.Array) -> tuple[_Game, _Shown]:
        now, later = next_keys(game.key)
        action, restart = jnp.split(row.ravel(), [math.prod(self._spec.shape)])
        state, step = self._env.step(game.state, action.reshape(self._spec.shape), now)
        outcome = as_vector(step)
        if len(restart):
            anew, (first, kept) = restart[0] != 0, next_keys(restart[1:].view(jnp.uint32))
            state = renewed(anew, self._env, state, first)
            later, outcome = select(anew, (kept, jnp.zeros_like(outcome)), (later, outcome))
        game = _Game(state, later)
        return game, self._show(game, outcome)

    def _show(self, game: _Game, outcome: jax.Array | None = None) -> _Shown:
        view = self._env.view(game.state)
        outcome = jnp.zeros(_OUTCOME, jnp.float32) if outcome is None else outcome
        numbers = as_vector([outcome, self._env.legal_actions(view)])
        return self._env.observe(view, self._encoding), numbers


@jax.jit
def _replace_rows(packed: Packed, rows: jax.Array, new: Packed) -> Packed:
    return jax.tree.map(lambda whole, part: whole.at[rows].set(part), packed, new)
