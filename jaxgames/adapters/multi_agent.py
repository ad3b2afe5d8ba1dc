"""PettingZoo envs, with an agent for each player. The players of a side share its reward."""

import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv

from jaxgames.adapters.resident import Resident, started
from jaxgames.adapters.setup import env_of
from jaxgames.adapters.spaces import box, checked_action, checked_mode
from jaxgames.core import randomness
from jaxgames.core.control import when
from jaxgames.core.encoding import as_vector
from jaxgames.core.env import View

_NUMBERS = 6  # the mover's side and its number there, two rewards, terminated and truncated


class Players:
    """One game, by the names of its players: a side's own name, or `side_0`, `side_1` and so on."""

    def __init__(
        self, game: Any, encoding: str | None, render_mode: str | None, options: dict[str, Any]
    ) -> None:
        self.env = env = env_of(game, options)
        self.encoding, self.render_mode = env.encoding_name(encoding), checked_mode(render_mode)
        self._by_move = env.encodings[self.encoding].describe is not None
        self._specs = [env.action_spec(side) for side in env.sides]
        self._idle = np.concatenate([np.ravel(env.idle(side)) for side in env.sides])
        self._firsts = 0, math.prod(self._specs[0].shape)  # each side's place in a joined action
        fusable = env.fusable and env.encodings[self.encoding].fusable
        self._resident = Resident(self._begin, self._play, fusable)
        self._generator = np.random.default_rng()
        self._observations: Any = None

        self.seats: dict[str, tuple[int, int]] = {}  # the side, and the number within it
        self.observation_spaces, self.action_spaces = {}, {}
        for index, (side, (shape, moves)) in enumerate(zip(env.sides, self._specs, strict=True)):
            seen, count = env.observation_spec(side, self.encoding), math.prod(shape)
            own = box(seen.shape[len(shape) * self._by_move :], seen.dtype)
            for number in range(count := count * env.members(side)):
                name, mask = (
                    f"{side}_{number}" if count > 1 else side,
                    spaces.Box(0, 1, (moves,), np.int8),
                )
                self.seats[name], self.action_spaces[name] = (index, number), spaces.Discrete(moves)
                self.observation_spaces[name] = spaces.Dict(observation=own, action_mask=mask)
        self._names = {seat: name for name, seat in self.seats.items()}

    def reset(self, seed: int | None) -> None:
        """Begin a game."""
        if seed is not None:
            self._generator = np.random.default_rng(seed)
        self._fetch(*self._resident.reset(self._generator))

    def step(self, actions: dict[str, Any]) -> tuple[dict[str, float], bool, bool]:
        """Play these players' actions. Gives the rewards, and if it is terminated or truncated."""
        joined = self._idle.copy()
        for name, action in actions.items():
            side, number = self.seats[name]
            shape, moves = self._specs[side]
            joined[self._firsts[side] + number * bool(shape)] = checked_action(action, (), moves)
        *rewards, terminated, truncated = self._fetch(*self._resident.step(joined))
        paid = {name: rewards[side] for name, (side, _) in self.seats.items()}
        return paid, bool(terminated), bool(truncated)

    def observe(self, name: str) -> dict[str, Any]:
        """Its side's observation, with its own moves or plane picked out, and its own mask."""
        side, number = self.seats[name]
        if started(self._observations)[side] is None:
            view = self.env.view(self._resident.state()[0], self.env.sides[side])
            self._observations[side] = np.array(self.env.observe(view, self.encoding))
        observation, mask = self._observations[side], self._masks[side]
        if mask.ndim > 1:
            if not self._by_move and observation.ndim == 3 and observation.dtype != np.uint8:
                own_first = np.roll(observation[..., : len(mask)], -number, axis=-1)
                observation = np.concatenate([own_first, observation[..., len(mask) :]], axis=-1)
            observation, mask = observation[number] if self._by_move else observation, mask[number]
        elif not self.env.simultaneous and name != self.mover:
            mask = (np.arange(len(mask)) == self._idle[self._firsts[side]]).astype(np.int8)
        return {"observation": observation, "action_mask": mask}

    def picture(self, side: str | None) -> Any:
        """An RGB array, if there is a render mode."""
        if self.render_mode:
            return np.array(self.env.render(self._resident.state()[0], side))
        return None

    def _fetch(self, observations: list[jax.Array], joined: jax.Array) -> list[float]:
        numbers, end = np.asarray(joined), _NUMBERS + math.prod(self._specs[0].mask_shape)
        side, number, *outcome = numbers[:_NUMBERS].tolist()
        self.mover, masks = self._names[side, number], (numbers != 0).view(np.int8)
        first, second = (spec.mask_shape for spec in self._specs)
        self._masks = masks[_NUMBERS:end].reshape(first), masks[end:].reshape(second)
        self._observations = [
            np.array(seen) if self.env.simultaneous or index == side else None
            for index, seen in enumerate(observations)
        ]
        return outcome

    def _begin(self, key: jax.Array) -> Any:
        return self._show(self.env.reset(randomness.fold(key, 0)), key, [jnp.zeros(4)])

    def _play(self, game: Any, joined: jax.Array) -> Any:
        key = randomness.fold(jax.random.wrap_key_data(game[1], impl="threefry2x32"), 1)
        parts = zip(jnp.split(joined, self._firsts[1:]), self._specs, strict=True)
        action = self.env.join(*(part.reshape(spec.shape) for part, spec in parts))
        state, step = self.env.step(game[0], action, randomness.fold(key, 0))
        return self._show(state, key, list(step[:3]))

    def _show(self, state: Any, key: jax.Array, outcome: list[jax.Array]) -> Any:
        env = self.env
        views, side = [env.view(state, side) for side in env.sides], env.to_move(state).argmax()
        mover = [side, jnp.stack(list(map(env.member, views)))[side]]
        numbers = as_vector([*mover, *outcome, *map(env.legal_actions, views)])
        observations = [self._if_asked(view, side == index) for index, view in enumerate(views)]
        return (state, jax.random.key_data(key)), (observations, numbers)

    def _if_asked(self, view: View[Any], on_turn: jax.Array) -> jax.Array:
        """In a game in turns, the other side's observation is made only if someone asks for it."""
        observe = partial(self.env.observe, encoding=self.encoding)
        if self.env.simultaneous:
            return observe(view)
        blank = jnp.zeros_like(jax.eval_shape(observe, view))
        return when(on_turn, lambda _, view: observe(view), blank, view)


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
        flags = self._each(lambda _: terminated), self._each(lambda _: truncated)
        return self._each(self._players.observe), rewards, *flags, self._each(lambda _: {})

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
