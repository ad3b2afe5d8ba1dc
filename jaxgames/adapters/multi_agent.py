"""PettingZoo envs, with an agent for each player. The players of a side share its reward."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray
from pettingzoo import AECEnv, ParallelEnv

from jaxgames.adapters.players_program import Output, players_program
from jaxgames.adapters.resident import Resident, started
from jaxgames.adapters.setup import Game
from jaxgames.adapters.spaces import Array, checked_action, checked_mode, draw_keys

T = TypeVar("T")

Observation = dict[str, Array]  # "observation" and "action_mask"
Picture = NDArray[np.uint8]


class Players:
    """One game, by the names of its players: a side's own name, or `side_0`, `side_1` and so on."""

    def __init__(
        self, game: Game, encoding: str | None, render_mode: str | None, options: dict[str, Any]
    ) -> None:
        self.render_mode = checked_mode(render_mode)
        self._game = Resident(partial(players_program, game, encoding, options), None)
        self.description = about = self._game.program.describe()
        self._firsts = 0, math.prod(about.action_specs[0].shape)  # each side's place in an action
        self._generator = np.random.default_rng()
        self._output: Output | None = None

        self.slots: dict[str, tuple[int, int]] = {}  # the side, and the number within it
        self.observation_spaces: dict[str, spaces.Dict] = {}
        self.action_spaces: dict[str, spaces.Discrete] = {}
        for side, (shape, moves) in enumerate(about.action_specs):
            box, count = about.observation_spaces[side], math.prod(shape) * about.members[side]
            for number in range(count):
                name = f"{about.sides[side]}_{number}" if count > 1 else about.sides[side]
                low, high = (self._own_part(end, side, number) for end in (box.low, box.high))
                self.observation_spaces[name] = spaces.Dict(
                    observation=spaces.Box(low, high, dtype=box.dtype),
                    action_mask=spaces.Box(0, 1, (moves,), np.int8),
                )
                self.slots[name], self.action_spaces[name] = (side, number), spaces.Discrete(moves)
        self._names = {slot: name for name, slot in self.slots.items()}

    @property
    def mover(self) -> str:
        """The player whose turn it is."""
        return self._names[started(self._output).mover]

    def reset(self, seed: int | None) -> None:
        """Begin a game."""
        if seed is not None:
            self._generator = np.random.default_rng(seed)
        self._game.packed, self._output = self._game.program.reset(draw_keys([self._generator])[0])

    def step(self, actions: dict[str, ArrayLike]) -> tuple[dict[str, float], bool, bool]:
        """Play these players' actions. Return the rewards, terminated and truncated."""
        game, joined = self._game, self.description.idle.copy()
        for name, action in actions.items():
            side, number = self.slots[name]
            shape, moves = self.description.action_specs[side]
            joined[self._firsts[side] + number * bool(shape)] = checked_action(action, (), moves)
        game.packed, output = game.program.step(game.state, joined)
        self._output = output
        rewards = {name: output.rewards[side] for name, (side, _) in self.slots.items()}
        return rewards, output.terminated, output.truncated

    def observe(self, name: str) -> Observation:
        """Return a player's part of its side's observation, and its own mask."""
        (side, number), output, about = self.slots[name], started(self._output), self.description
        observation, mask = output.observations[side], output.masks[side]
        if observation is None:
            observation = self._game.program.observe(self._game.state, about.sides[side])
            output.observations[side] = observation
        if mask.ndim > 1:
            observation, mask = self._own_part(observation, side, number), mask[number]
        elif not about.simultaneous and (side, number) != output.mover:
            mask = (np.arange(len(mask)) == about.idle[self._firsts[side]]).astype(np.int8)
        return {"observation": observation, "action_mask": mask}

    def global_state(self) -> NDArray[np.float32]:
        """Return the whole state as one vector, with nothing hidden."""
        return self._game.program.global_state(self._game.state)

    def picture(self, side: str | None) -> Picture | None:
        """Return an RGB array, if there is a render mode."""
        return self._game.program.render(self._game.state, side) if self.render_mode else None

    def _own_part(self, observation: Array, side: int, number: int) -> Array:
        """For a team that moves at once, pick out a player's moves, or put its plane first."""
        team = self.description.action_specs[side].shape
        if team and self.description.by_move:
            return observation[number]
        if team and observation.ndim == 3 and observation.dtype != np.uint8:
            own_first = np.roll(observation[..., : team[0]], -number, axis=-1)
            return np.concatenate([own_first, observation[..., team[0] :]], axis=-1)
        return observation


class _Named:
    """What the parallel env and the one in turns share."""

    def __init__(self, players: Players) -> None:
        self._players, self.render_mode = players, players.render_mode
        self.metadata = players.description.metadata
        self.possible_agents, self.agents = list(players.slots), list[str]()
        self.observation_spaces = players.observation_spaces
        self.action_spaces = players.action_spaces
        self.state_space = players.description.state_space

    def observation_space(self, agent: str) -> spaces.Dict:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Discrete:
        return self.action_spaces[agent]

    def state(self) -> NDArray[np.float32]:
        """Return the whole state for a centralised critic. It shows what players may not know."""
        return self._players.global_state()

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

    def render(self) -> Picture | None:
        return self._players.picture(None)

    def _each(self, function: Callable[[str], T]) -> dict[str, T]:
        return {name: function(name) for name in self.possible_agents}


class TurnBased(_Named, AECEnv):
    """One player acts on each step. A picture shows what that player knows."""

    def reset(self, seed: int | None = None, options: Any = None) -> None:
        self._players.reset(seed)
        self.agents, self.agent_selection = list(self.possible_agents), self._players.mover
        self.rewards, self._cumulative_rewards = (dict.fromkeys(self.agents, 0.0) for _ in range(2))
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in range(2))
        self.infos: dict[str, Any] = {name: {} for name in self.agents}

    def observe(self, agent: str) -> Observation:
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

    def render(self) -> Picture | None:
        side, _ = self._players.slots[self.agent_selection]
        return self._players.picture(self._players.description.sides[side])
