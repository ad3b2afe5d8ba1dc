"""Gymnasium envs: one game, or a batch in one compiled call."""

from typing import Any, NamedTuple

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from jaxgames.adapters.resident import Resident, placed, started
from jaxgames.adapters.setup import versus_of
from jaxgames.adapters.spaces import box, checked_action, checked_mode
from jaxgames.core import randomness
from jaxgames.core.control import select
from jaxgames.core.encoding import as_vector
from jaxgames.core.options import whole_number
from jaxgames.wrappers import Versus
from jaxgames.wrappers.episodes import renewed

_OUTCOME = 4  # numbers: the reward, and whether it is terminated, truncated and illegal


class _Game(NamedTuple):
    state: Versus
    key: jax.Array  # uint32[2]
    ended: jax.Array  # bool[] on the last step


class _Games:
    """One game of one side, or a batch. A call gives observations, masks and outcomes."""

    def __init__(
        self,
        count: int | None,
        game: Any,
        side: str | None,
        opponent: Any,
        encoding: str | None = None,
        **options: Any,
    ) -> None:
        self.env = env = versus_of(game, side, opponent, **options)
        self.encoding, self.spec = env.encoding_name(encoding), env.action_spec(env.side)
        seen, (shape, moves) = env.observation_spec(env.side, self.encoding), self.spec
        self.observation_space = box(seen.shape, seen.dtype)
        self.action_space = MultiDiscrete(np.full(shape, moves)) if shape else Discrete(moves)
        self.masks: Any = None
        self._shape = () if count is None else (count,)
        fusable = env.fusable and env.encodings[self.encoding].fusable
        self._resident = Resident(self._begin, self._play, fusable, count)

    def reset(self, generator: np.random.Generator) -> tuple[Any, Any, Any]:
        return self._fetch(*self._resident.reset(generator))

    def step(self, action: Any) -> tuple[Any, Any, Any]:
        action = checked_action(action, self._shape + self.spec.shape, self.spec.moves)
        return self._fetch(*self._resident.step(action))

    def picture(self, game: Any = ()) -> Any:
        return np.array(self.env.render(self._resident.state(game).state, self.env.side))

    def _fetch(self, observation: jax.Array, joined: jax.Array) -> tuple[Any, Any, Any]:
        numbers = np.array(joined)
        self.masks = numbers[..., _OUTCOME:]
        mask = self.masks.astype(np.int8).reshape(self._shape + self.spec.mask_shape)
        return np.array(observation), mask, numbers[..., :_OUTCOME].T

    def _begin(self, key: jax.Array) -> Any:
        state = self.env.reset(randomness.fold(key, 0))
        return self._show(state, key, jnp.zeros(_OUTCOME, jnp.float32))

    def _play(self, game: _Game, action: jax.Array) -> Any:
        key = randomness.fold(jax.random.wrap_key_data(game.key, impl="threefry2x32"), 1)
        own_key = randomness.fold(key, 0)
        state, step = self.env.step(game.state, action, own_key)
        outcome = as_vector(step)
        if self._shape:
            state = renewed(game.ended, self.env, state, own_key)
            outcome = select(game.ended, jnp.zeros_like(outcome), outcome)
        return self._show(state, key, outcome)

    def _show(self, state: Versus, key: jax.Array, outcome: jax.Array) -> Any:
        view = self.env.view(state)
        numbers = as_vector([outcome, self.env.legal_actions(view)])
        game = _Game(state, jax.random.key_data(key), outcome[1:3].any())
        return game, (self.env.observe(view, self.encoding), numbers)


class GymnasiumEnv(gymnasium.Env[Any, Any]):
    """`info["action_mask"]` and `action_masks()` give the legal moves."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 25}

    def __init__(
        self,
        game: Any,
        side: str | None = None,
        opponent: Any = None,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        self.render_mode = checked_mode(render_mode)
        with placed(None):
            self._game = _Games(None, game, side, opponent, **options)
        self.observation_space = self._game.observation_space
        self.action_space = self._game.action_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        observation, mask, _ = self._game.reset(self.np_random)
        return observation, {"action_mask": mask}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, mask, outcome = self._game.step(action)
        reward, terminated, truncated, illegal = outcome.tolist()
        info = {"action_mask": mask, "illegal": bool(illegal)}
        return observation, reward, bool(terminated), bool(truncated), info

    def action_masks(self) -> Any:
        """The mask as one row of booleans, as MaskablePPO asks for it."""
        return started(self._game.masks) == 1

    def render(self) -> Any:
        return self._game.picture() if self.render_mode else None


class GymnasiumVectorEnv(VectorEnv[Any, Any, Any]):
    """A game that has ended begins anew on the next step, whose action it ignores."""

    metadata = GymnasiumEnv.metadata | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        num_envs: int,
        game: Any,
        side: str | None = None,
        opponent: Any = None,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        self.num_envs = whole_number("num_envs", num_envs, 1, 2**20)
        self.render_mode = checked_mode(render_mode)
        with placed(self.num_envs):
            self._games = _Games(self.num_envs, game, side, opponent, **options)
        self.single_observation_space = self._games.observation_space
        self.single_action_space = self._games.action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if options:
            raise ValueError(f"reset begins all games anew and takes no options, got {options}")
        super().reset(seed=seed)
        observations, masks, _ = self._games.reset(self.np_random)
        return observations, self._infos(action_mask=masks)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        observations, masks, outcomes = self._games.step(actions)
        terminated, truncated, illegal = outcomes[1:] == 1
        infos = self._infos(action_mask=masks, illegal=illegal)
        return observations, outcomes[0], terminated, truncated, infos

    def action_masks(self) -> Any:
        """A row of booleans for each game."""
        return started(self._games.masks) == 1

    def render(self) -> Any:
        return tuple(map(self._games.picture, range(self.num_envs))) if self.render_mode else None

    def _infos(self, **columns: Any) -> dict[str, Any]:
        return columns | {f"_{name}": np.ones(self.num_envs, bool) for name in columns}
