"""PettingZoo envs, with an agent for each player. The players of a side share its reward."""

import math
from collections.abc import Mapping
from functools import partial
from typing import TypedDict

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray
from pettingzoo import AECEnv, ParallelEnv

from jaxgames.adapters.arguments import EnvOrName, check_action, check_render_mode
from jaxgames.adapters.engine import Engine, require_reset
from jaxgames.adapters.multi_agent_program import Output, Player, build_program
from jaxgames.adapters.packing import draw_keys
from jaxgames.adapters.spaces import Picture
from jaxgames.core.options import Options

type ByAgent[T] = dict[str, T]
type Infos = ByAgent[dict[str, object]]


class Observation(TypedDict):
    """What one player sees, in PettingZoo's usual form for games with illegal moves."""

    observation: np.ndarray
    action_mask: NDArray[np.int8]  # [moves] 1 for a legal move


class MultiAgentGame:
    """One game, played by the names of its agents. Both kinds of PettingZoo env are built on it.

    A side with one player is an agent of the side's name. The players of a larger side are named
    `side_0`, `side_1` and so on. Either they move at once, and each gives one number of the side's
    action, or they are `members` that move one after another, and each gives the whole action.

    Attributes:
        players: The `Player` that each agent's name stands for.
    """

    def __init__(
        self, game: EnvOrName, encoding: str | None, render_mode: str | None, options: Options
    ) -> None:
        self.render_mode = check_render_mode(render_mode)
        self._engine = Engine(partial(build_program, game, encoding, options), None)
        self.description = description = self._engine.program.describe()
        # Where each side's action begins in the vector of both sides' actions.
        self._action_offsets = 0, math.prod(description.action_specs[0].shape)
        self._generator = np.random.default_rng()
        self._output: Output | None = None

        self.players: ByAgent[Player] = {}
        self.observation_spaces: ByAgent[spaces.Dict] = {}
        self.action_spaces: ByAgent[spaces.Discrete] = {}
        for side, (shape, moves) in enumerate(description.action_specs):
            side_name, count = description.sides[side], math.prod(shape) * description.members[side]
            for number in range(count):
                name = f"{side_name}_{number}" if count > 1 else side_name
                self.players[name] = side, number
                self.observation_spaces[name] = self._observation_space(side, number)
                self.action_spaces[name] = spaces.Discrete(moves)
        self._names = {player: name for name, player in self.players.items()}

    @property
    def mover(self) -> str:
        """The name of the agent whose turn it is."""
        return self._names[require_reset(self._output).mover]

    def reset(self, seed: int | None) -> None:
        """Begin a game. With no seed, its key is the next one from the same generator."""
        if seed is not None:
            self._generator = np.random.default_rng(seed)
        key_data = draw_keys([self._generator])[0]
        self._engine.packed, self._output = self._engine.program.reset(key_data)

    def step(self, actions: Mapping[str, ArrayLike]) -> tuple[ByAgent[float], bool, bool]:
        """Play these agents' moves, with all others idle. Return rewards, terminated, truncated."""
        engine, joined = self._engine, self.description.idle_actions.copy()
        for name, action in actions.items():
            side, number = self.players[name]
            shape, moves = self.description.action_specs[side]
            place = self._action_offsets[side] + (number if shape else 0)
            joined[place] = check_action(action, (), moves)
        engine.packed, output = engine.program.step(engine.state, joined)
        self._output = output
        rewards = {name: output.rewards[side] for name, (side, _) in self.players.items()}
        return rewards, output.terminated, output.truncated

    def observe(self, name: str) -> Observation:
        """Return an agent's part of its side's observation, and its own mask."""
        side, number = self.players[name]
        output, description = require_reset(self._output), self.description
        observation, mask = output.observations[side], output.masks[side]
        if observation is None:  # the step skipped it, since the side is not to move
            observation = self._engine.program.observe(self._engine.state, description.sides[side])
            output.observations[side] = observation
        if mask.ndim > 1:
            observation, mask = self._own_part(observation, side, number), mask[number]
        elif not description.simultaneous and (side, number) != output.mover:
            idle_move = description.idle_actions[self._action_offsets[side]]
            mask = (np.arange(len(mask)) == idle_move).astype(np.int8)
        return {"observation": observation, "action_mask": mask}

    def global_state(self) -> NDArray[np.float32]:
        """Return the whole state as one vector, with nothing hidden."""
        return self._engine.program.global_state(self._engine.state)

    def render(self, side: str | None) -> Picture | None:
        """Return a picture of the game or of what a side knows, or None with no render mode."""
        return self._engine.program.render(self._engine.state, side) if self.render_mode else None

    def _observation_space(self, side: int, number: int) -> spaces.Dict:
        box = self.description.observation_spaces[side]
        low, high = (self._own_part(bound, side, number) for bound in (box.low, box.high))
        return spaces.Dict(
            observation=spaces.Box(low, high, dtype=box.dtype),
            action_mask=spaces.Box(0, 1, (self.description.action_specs[side].moves,), np.int8),
        )

    def _own_part(self, observation: np.ndarray, side: int, number: int) -> np.ndarray:
        """Return a side's observation as one of its players sees it.

        Where players move at once, each gets the features of its own moves, or the planes with its
        own plane first. Any other observation is the same for the whole side.
        """
        shape = self.description.action_specs[side].shape
        if not shape:
            return observation
        if self.description.has_move_features:
            return observation[number]
        is_planes = observation.ndim == 3 and observation.dtype != np.uint8
        if is_planes:
            own_first = np.roll(observation[..., : shape[0]], -number, axis=-1)
            return np.concatenate([own_first, observation[..., shape[0] :]], axis=-1)
        return observation


class _PettingZooBase:
    """The members that PettingZoo's parallel and AEC interfaces have in common."""

    def __init__(self, game: MultiAgentGame) -> None:
        self._game, self.render_mode = game, game.render_mode
        self.metadata = game.description.metadata
        self.possible_agents = list(game.players)
        self.agents: list[str] = []
        self.observation_spaces = game.observation_spaces
        self.action_spaces = game.action_spaces
        self.state_space = game.description.state_space

    def observation_space(self, agent: str) -> spaces.Dict:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Discrete:
        return self.action_spaces[agent]

    def state(self) -> NDArray[np.float32]:
        """Return the whole state for a centralised critic. It shows what players may not know."""
        return self._game.global_state()

    def close(self) -> None:
        pass

    def _empty_infos(self) -> Infos:
        return {name: {} for name in self.possible_agents}

    def _for_all[T](self, value: T) -> ByAgent[T]:
        return dict.fromkeys(self.possible_agents, value)


class PettingZooParallelEnv(_PettingZooBase, ParallelEnv):
    """A game in which all agents act on every step. An agent that is given no action is idle."""

    def reset(
        self, seed: int | None = None, options: Options | None = None
    ) -> tuple[ByAgent[Observation], Infos]:
        self._game.reset(seed)
        self.agents = list(self.possible_agents)
        return self._observe_all(), self._empty_infos()

    def step(
        self, actions: Mapping[str, ArrayLike]
    ) -> tuple[ByAgent[Observation], ByAgent[float], ByAgent[bool], ByAgent[bool], Infos]:
        rewards, terminated, truncated = self._game.step(actions)
        if terminated or truncated:
            self.agents = []
        terminations, truncations = self._for_all(terminated), self._for_all(truncated)
        return self._observe_all(), rewards, terminations, truncations, self._empty_infos()

    def render(self) -> Picture | None:
        """Return a picture of the whole game, or None if there is no render mode."""
        return self._game.render(None)

    def _observe_all(self) -> ByAgent[Observation]:
        return {name: self._game.observe(name) for name in self.possible_agents}


class PettingZooAECEnv(_PettingZooBase, AECEnv):
    """A game in turns, in which one agent acts on each step."""

    def reset(self, seed: int | None = None, options: Options | None = None) -> None:
        self._game.reset(seed)
        self.agents, self.agent_selection = list(self.possible_agents), self._game.mover
        self.rewards, self._cumulative_rewards = self._for_all(0.0), self._for_all(0.0)
        self.terminations, self.truncations = self._for_all(False), self._for_all(False)
        self.infos = self._empty_infos()

    def observe(self, agent: str) -> Observation:
        return self._game.observe(agent)

    def step(self, action: ArrayLike) -> None:
        mover = self.agent_selection
        if self.terminations[mover] or self.truncations[mover]:
            self._was_dead_step(action)
            return
        self.rewards, terminated, truncated = self._game.step({mover: action})
        self.terminations, self.truncations = self._for_all(terminated), self._for_all(truncated)
        self._cumulative_rewards[mover] = 0.0
        self._accumulate_rewards()
        self.agent_selection = self._game.mover

    def render(self) -> Picture | None:
        """Return a picture of what the agent to move knows, or None if there is no render mode."""
        side, _ = self._game.players[self.agent_selection]
        return self._game.render(self._game.description.sides[side])
