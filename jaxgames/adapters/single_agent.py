"""Gymnasium envs: one game, or a batch in one compiled call."""

from functools import partial
from typing import Any, NamedTuple

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from jaxgames.adapters.setup import versus_of
from jaxgames.adapters.spaces import box, checked_action, checked_mode, new_keys, started
from jaxgames.core import randomness
from jaxgames.core.batching import in_groups
from jaxgames.core.control import select
from jaxgames.core.options import whole_number
from jaxgames.wrappers import Versus, VersusOpponent


class _Games(NamedTuple):
    state: Versus
    key: jax.Array  # uint32[2]
    ended: jax.Array  # bool[] on the last step


class _Seen(NamedTuple):
    observation: Any
    mask: Any
    reward: Any
    flags: Any  # bool[3]: terminated, truncated, illegal


class _Batch:
    """Games of one side, with an axis in front even if there is one."""

    def __init__(
        self,
        game: Any,
        side: str | None,
        opponent: Any,
        encoding: str | None = None,
        **options: Any,
    ) -> None:
        self.env = env = versus_of(game, side, opponent, **options)
        self.encoding, self.spec = env.encoding_name(encoding), env.action_spec(env.side)
        seen = env.observation_spec(env.side, self.encoding)
        self.observation_space = box(seen.shape, seen.dtype)
        self.action_space: Any = gymnasium.spaces.Discrete(self.spec.moves)
        if self.spec.shape:
            self.action_space = gymnasium.spaces.MultiDiscrete(
                np.full(self.spec.shape, self.spec.moves)
            )
        self.games: Any = None
        self.masks: Any = None

    def reset(self, keys: Any) -> _Seen:
        return self._keep(*_reset(self.env, self.encoding, keys))

    def step(self, actions: Any, renew: bool) -> _Seen:
        return self._keep(*_step(self.env, self.encoding, renew, started(self.games), actions))

    def _keep(self, games: _Games, seen: _Seen) -> _Seen:
        self.games, seen = games, _Seen(*map(np.array, seen))
        self.masks = seen.mask.reshape(len(seen.mask), -1).copy()
        return seen

    def picture(self, game: int) -> Any:
        state = jax.tree.map(lambda column: column[game], started(self.games).state)
        return np.array(self.env.render(state, self.env.side))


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
        self._batch, self.render_mode = (
            _Batch(game, side, opponent, **options),
            checked_mode(render_mode),
        )
        self.observation_space, self.action_space = (
            self._batch.observation_space,
            self._batch.action_space,
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        seen = self._batch.reset(new_keys(self.np_random, 1))
        return seen.observation[0], {"action_mask": seen.mask[0]}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        seen = self._batch.step(checked_action(action, *self._batch.spec)[None], renew=False)
        terminated, truncated, illegal = seen.flags[0].tolist()
        info = {"action_mask": seen.mask[0], "illegal": illegal}
        return seen.observation[0], float(seen.reward[0]), terminated, truncated, info

    def action_masks(self) -> Any:
        """The mask as one row of booleans, as MaskablePPO asks for it."""
        return started(self._batch.masks)[0] == 1

    def render(self) -> Any:
        return self._batch.picture(0) if self.render_mode else None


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
        self._batch, self.render_mode = (
            _Batch(game, side, opponent, **options),
            checked_mode(render_mode),
        )
        self.single_observation_space = self._batch.observation_space
        self.single_action_space = self._batch.action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if options:
            raise ValueError(f"reset begins all games anew and takes no options, got {options}")
        super().reset(seed=seed)
        seen = self._batch.reset(new_keys(self.np_random, self.num_envs))
        return seen.observation, self._infos(action_mask=seen.mask)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        shape, moves = self._batch.spec
        seen = self._batch.step(checked_action(actions, (self.num_envs, *shape), moves), renew=True)
        terminated, truncated, illegal = seen.flags.T
        infos = self._infos(action_mask=seen.mask, illegal=illegal)
        return seen.observation, seen.reward, terminated, truncated, infos

    def action_masks(self) -> Any:
        """A row of booleans for each game."""
        return started(self._batch.masks) == 1

    def render(self) -> Any:
        return tuple(map(self._batch.picture, range(self.num_envs))) if self.render_mode else None

    def _infos(self, **columns: Any) -> dict[str, Any]:
        return columns | {f"_{name}": np.ones(self.num_envs, bool) for name in columns}


def _shown(
    env: VersusOpponent, encoding: str, game: _Games, reward: Any, flags: Any
) -> tuple[_Games, _Seen]:
    view = env.view(game.state)
    return game, _Seen(
        env.observe(view, encoding), env.legal_actions(view).astype(jnp.int8), reward, flags
    )


def _key(data: jax.Array) -> jax.Array:
    return jax.random.wrap_key_data(data, impl="threefry2x32")


@partial(jax.jit, static_argnames="encoding")
def _reset(env: VersusOpponent, encoding: str, keys: jax.Array) -> tuple[_Games, _Seen]:
    def reset(key: jax.Array) -> tuple[_Games, _Seen]:
        game = _Games(env.reset(randomness.fold(_key(key), 0)), key, jnp.bool_(False))
        return _shown(env, encoding, game, jnp.float32(0), jnp.zeros(3, bool))

    return jax.vmap(reset)(keys)


@partial(jax.jit, static_argnames=("encoding", "renew"))
def _step(
    env: VersusOpponent, encoding: str, renew: bool, games: _Games, actions: jax.Array
) -> tuple[_Games, _Seen]:
    def step(game: _Games, action: jax.Array) -> tuple[_Games, _Seen]:
        key = jax.random.key_data(randomness.fold(_key(game.key), 1))
        own_key = randomness.fold(_key(key), 0)
        state, (reward, *flags) = env.step(game.state, action, own_key)
        outcome = reward, jnp.stack(flags)
        if renew:
            state = in_groups(
                game.ended, lambda _, env, key: env.reset(key), state, env, own_key, share=1 / 8
            )
            outcome = select(game.ended, jax.tree.map(jnp.zeros_like, outcome), outcome)
        return _shown(env, encoding, _Games(state, key, outcome[1][:2].any()), *outcome)

    return jax.vmap(step)(games, actions)
