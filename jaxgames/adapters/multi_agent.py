"""PettingZoo envs, with an agent for each player. The players of a side share its reward."""

import math
from functools import cached_property, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv

from jaxgames.adapters.setup import env_of
from jaxgames.adapters.spaces import box, checked_action, checked_mode, new_keys, started
from jaxgames.core.env import Env


class Players:
    """One game, by the names of its players: a side's own name, or `side_0`, `side_1` and so on."""

    def __init__(
        self, game: Any, encoding: str | None, render_mode: str | None, options: dict[str, Any]
    ) -> None:
        self.env = env = env_of(game, options)
        self.encoding, self.render_mode = env.encoding_name(encoding), checked_mode(render_mode)
        self.seats: dict[str, tuple[int, int]] = {}  # the side, and the number within it
        for index, side in enumerate(env.sides):
            count = math.prod(env.action_spec(side).shape) * env.members(side)
            self.seats |= {f"{side}_{n}" if count > 1 else side: (index, n) for n in range(count)}
        self.state: Any = None
        self._generator = np.random.default_rng()

        self.reset(None)
        self.observation_spaces, self.action_spaces = {}, {}
        for name in self.seats:
            seen = self.observe(name)
            mask = spaces.Box(0, 1, seen["action_mask"].shape, np.int8)
            observation = box(seen["observation"].shape, seen["observation"].dtype)
            self.observation_spaces[name] = spaces.Dict(
                {"observation": observation, "action_mask": mask}
            )
            self.action_spaces[name] = spaces.Discrete(len(seen["action_mask"]))
        self.state = None

    def reset(self, seed: int | None) -> None:
        """Begin a game."""
        if seed is not None:
            self._generator = np.random.default_rng(seed)
        self._keep(*_reset(self.env, self.encoding, new_keys(self._generator)))

    def step(self, actions: dict[str, Any]) -> tuple[dict[str, float], bool, bool]:
        """Play these players' actions. Gives the rewards, and if it is terminated or truncated."""
        parts = [np.array(idle) for idle in self._idle]
        for name, action in actions.items():
            side, number = self.seats[name]
            parts[side].flat[number % parts[side].size] = checked_action(
                action, (), int(self.action_spaces[name].n)
            )
        key = new_keys(self._generator)
        self._keep(*_step(self.env, self.encoding, started(self.state), parts, key))
        *rewards, terminated, truncated = self._numbers[2:]
        return (
            {name: rewards[side] for name, (side, _) in self.seats.items()},
            bool(terminated),
            bool(truncated),
        )

    @property
    def mover(self) -> str:
        """The player who is to move, in a game in turns."""
        return next(name for name, seat in self.seats.items() if list(seat) == self._numbers[:2])

    def observe(self, name: str) -> dict[str, Any]:
        """Its side's observation, with its own moves or plane picked out, and its own mask."""
        side, number = self.seats[name]
        observation, mask = map(np.asarray, self._seen[side])
        if mask.ndim > 1:
            by_move = self.env.encodings[self.encoding].describe
            if not by_move and observation.ndim == 3 and observation.dtype != np.uint8:
                own_first = np.roll(observation[..., : len(mask)], -number, axis=-1)
                observation = np.concatenate([own_first, observation[..., len(mask) :]], axis=-1)
            observation, mask = observation[number] if by_move else observation, mask[number]
        elif not self.env.simultaneous and name != self.mover:
            mask = (np.arange(len(mask)) == self._idle[side]).astype(np.int8)
        return {"observation": observation.copy(), "action_mask": mask.copy()}

    def picture(self, side: str | None) -> Any:
        """An RGB array, if there is a render mode."""
        return np.array(self.env.render(started(self.state), side)) if self.render_mode else None

    @cached_property
    def _idle(self) -> list[Any]:
        return [np.asarray(self.env.idle(side)) for side in self.env.sides]

    def _keep(self, state: Any, seen: Any, numbers: jax.Array) -> None:
        self.state, self._seen, self._numbers = state, seen, np.asarray(numbers).tolist()


class _Named:
    def __init__(self, players: Players) -> None:
        self._players, self.render_mode = players, players.render_mode
        self.metadata = {"name": f"{players.env.name}_v0", "render_modes": ["rgb_array"]}
        self.possible_agents, self.agents = list(players.seats), list[str]()

    def observation_space(self, agent: str) -> spaces.Dict:
        return self._players.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self._players.action_spaces[agent]

    def close(self) -> None:
        pass


class Parallel(_Named, ParallelEnv):
    """All players act on every step. One that is left out has no request."""

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        self._players.reset(seed)
        self.agents = list(self.possible_agents)
        return self._each(self._players.observe), self._each(lambda _: {})

    def step(self, actions: dict[str, Any]) -> tuple[Any, Any, Any, Any, Any]:
        rewards, terminated, truncated = self._players.step(actions)
        self.agents = [] if terminated or truncated else self.agents
        flags = (dict.fromkeys(self.possible_agents, flag) for flag in (terminated, truncated))
        return (
            self._each(self._players.observe),
            rewards,
            next(flags),
            next(flags),
            self._each(lambda _: {}),
        )

    def render(self) -> Any:
        return self._players.picture(None)

    def _each(self, function: Any) -> dict[str, Any]:
        return {name: function(name) for name in self.possible_agents}


class TurnBased(_Named, AECEnv):
    """One player acts on each step. A picture shows what that player knows."""

    def reset(self, seed: int | None = None, options: Any = None) -> None:
        self._players.reset(seed)
        self.agents, self.agent_selection = list(self.possible_agents), self._players.mover
        self.rewards, self._cumulative_rewards = (dict.fromkeys(self.agents, 0.0) for _ in range(2))
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in range(2))
        self.infos: dict[str, Any] = {name: {} for name in self.agents}

    def observe(self, agent: str) -> dict[str, Any]:
        return self._players.observe(agent)

    def step(self, action: Any) -> None:
        mover = self.agent_selection
        if self.terminations[mover] or self.truncations[mover]:
            self._was_dead_step(action)
            return
        self.rewards, *flags = self._players.step({mover: action})
        self.terminations, self.truncations = (dict.fromkeys(self.agents, flag) for flag in flags)
        self._cumulative_rewards[mover] = 0.0
        self._accumulate_rewards()
        self.agent_selection = self._players.mover

    def render(self) -> Any:
        side, _ = self._players.seats[self.agent_selection]
        return self._players.picture(self._players.env.sides[side])


def _shown(env: Env[Any], encoding: str, state: Any, outcome: jax.Array) -> Any:
    views, side = [env.view(state, side) for side in env.sides], env.to_move(state).argmax()
    seen = [
        (env.observe(view, encoding), env.legal_actions(view).astype(jnp.int8)) for view in views
    ]
    mover = jnp.stack([side, jnp.stack(list(map(env.member, views)))[side]])
    return state, seen, jnp.concatenate([mover, outcome], dtype=jnp.float32)


@partial(jax.jit, static_argnames="encoding")
def _reset(env: Env[Any], encoding: str, key: jax.Array) -> Any:
    return _shown(
        env, encoding, env.reset(jax.random.wrap_key_data(key, impl="threefry2x32")), jnp.zeros(4)
    )


@partial(jax.jit, static_argnames="encoding")
def _step(env: Env[Any], encoding: str, state: Any, parts: Any, key: jax.Array) -> Any:
    state, step = env.step(
        state, env.join(*parts), jax.random.wrap_key_data(key, impl="threefry2x32")
    )
    return _shown(
        env, encoding, state, jnp.append(step.reward, jnp.stack([step.terminated, step.truncated]))
    )
