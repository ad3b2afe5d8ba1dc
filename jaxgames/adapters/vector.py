"""A batch of games as a Gymnasium vector env, which steps them all in one compiled call."""

import numbers
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, NDArray

from jaxgames.adapters.arguments import EnvOrName, Opponent, check_action, check_render_mode
from jaxgames.adapters.engine import Engine, require_reset
from jaxgames.adapters.packing import KeyData, draw_keys
from jaxgames.adapters.single_agent import GymnasiumEnv
from jaxgames.adapters.single_agent_program import RESET_COLUMNS, Output, build_program
from jaxgames.adapters.spaces import Picture
from jaxgames.core.options import Options, one_of, whole_number

type Flags = NDArray[np.bool_]  # [num_envs]
# Gymnasium's form of a batch's infos: each name has an array with a row for each game, and `_name`
# has the flags of the games to which it applies. Under "final_info" is a dict of the same form.
type Infos = dict[str, Any]

_MOST_ENVS = 2**20
_UNKNOWN_SEED = -1  # what Gymnasium reports for a generator that the user has set


class GymnasiumVectorEnv(VectorEnv[np.ndarray, ArrayLike, np.ndarray]):
    """A batch that plays the same games as Gymnasium's `SyncVectorEnv` of `GymnasiumEnv`s.

    To that end each game has a NumPy generator of its own, and draws one key from it at each reset.
    `gymnasium_env` documents the arguments.
    """

    metadata = GymnasiumEnv.metadata | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        num_envs: int,
        game: EnvOrName,
        side: str | None = None,
        opponent: Opponent = None,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **options: object,
    ) -> None:
        self.num_envs = num_envs = whole_number("num_envs", num_envs, 1, _MOST_ENVS)
        self.render_mode = check_render_mode(render_mode)
        self.autoreset_mode = _check_autoreset_mode(autoreset_mode)
        factory = partial(build_program, num_envs, game, side, opponent, options)
        self._engine = Engine(factory, num_envs)
        self._description = description = self._engine.program.describe()
        self.metadata = description.metadata | {"autoreset_mode": self.autoreset_mode}
        self.single_observation_space = description.observation_space
        self.single_action_space = description.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

        self._generators: dict[int, np.random.Generator] = {}  # by game, made when first needed
        self._seeds: dict[int, int] = {}  # the seed of each of those generators
        self._user_attributes: dict[tuple[str, int], object] = {}  # by name and game
        self._masks: NDArray[np.bool_] | None = None  # a copy, since the caller may change `infos`
        self._ended = np.zeros(num_envs, bool)  # the games that are over and not yet reset
        self._all_games = np.ones(num_envs, bool)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Options | None = None
    ) -> tuple[np.ndarray, Infos]:
        """Reset all the games, or some of them.

        Args:
            seed: A seed or None for each game, or one number, which gives game `i` the seed
                `seed + i`. A game with no seed keeps its generator.
            options: May hold "reset_mask", a bool[num_envs] of the games to reset.

        Returns:
            The observations and the infos of all the games.
        """
        engine, chosen = self._engine, self._check_reset_mask(options or {})
        rows, seeds = np.flatnonzero(chosen), self._seed_for_each_game(seed)
        # All that can fail comes before the first change: a missing state, and then a bad seed.
        state = None if chosen.all() else engine.state
        seeded = {
            row: seeding.np_random(seeds[row]) for row in rows.tolist() if seeds[row] is not None
        }
        for row, generator_and_seed in seeded.items():
            self._generators[row], self._seeds[row] = generator_and_seed
        if state is None:
            engine.packed, output = engine.program.reset(self._draw_keys(rows))
        else:
            engine.packed, *_ = engine.program.reset_rows(state, rows, self._draw_keys(rows))
            output = engine.program.observe(engine.state)
        self._masks, self._ended = output.mask.view(bool).copy(), self._ended & ~chosen
        return output.observation, {"action_mask": output.mask, "_action_mask": chosen}

    def step(
        self, actions: ArrayLike
    ) -> tuple[np.ndarray, NDArray[np.float32], Flags, Flags, Infos]:
        """Step every game, and reset those that are over as `autoreset_mode` says.

        Args:
            actions: Integers of the shape [num_envs, *single_action_space.shape].

        Returns:
            The observations, the rewards, terminated, truncated and the infos.
        """
        engine, (shape, moves) = self._engine, self._description.action_spec
        state, actions = engine.state, check_action(actions, (self.num_envs, *shape), moves)
        stepped = ~self._ended
        engine.packed, output = engine.program.step(state, self._action_rows(actions))
        terminated, truncated, illegal = output.outcome[1:] == 1
        self._ended = terminated | truncated
        infos = {
            "action_mask": output.mask,
            "_action_mask": self._all_games.copy(),
            "illegal": illegal,
            "_illegal": stepped,
        }
        if self.autoreset_mode is AutoresetMode.SAME_STEP and self._ended.any():
            _record_endings(infos, output, self._ended)
            self._reset_ended_games(output)
        self._masks = output.mask.view(bool).copy()
        return output.observation, output.outcome[0], terminated, truncated, infos

    def action_masks(self) -> NDArray[np.bool_]:
        """Return each game's mask of legal moves as a flat row of booleans."""
        return require_reset(self._masks).reshape(self.num_envs, -1).copy()

    def render(self) -> tuple[Picture | None, ...] | None:
        """Return a picture of each game, or None if there is no render mode."""
        return self.call("render") if self.render_mode else None

    @property
    def np_random(self) -> tuple[np.random.Generator, ...]:
        """The generator of each game."""
        return self.get_attr("np_random")

    @property
    def np_random_seed(self) -> tuple[int, ...]:
        """The seed of each game's generator."""
        return self.get_attr("np_random_seed")

    def call(self, name: str, *args: object, **kwargs: object) -> tuple[Any, ...]:
        """Return an attribute of each game or, if it is a method, the result of calling it."""
        members = (self.get_game_attr(game, name) for game in range(self.num_envs))
        return tuple(each(*args, **kwargs) if callable(each) else each for each in members)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """Return an attribute of each game. As in Gymnasium's vector envs, a method is called."""
        return self.call(name)

    def set_attr(self, name: str, values: object) -> None:
        """Set an attribute of every game: to one value, or to the items of a list or tuple."""
        per_game = values if isinstance(values, list | tuple) else [values] * self.num_envs
        if len(per_game) != self.num_envs:
            raise ValueError(f"got {len(per_game)} values of {name} for {self.num_envs} games")
        for game, value in enumerate(per_game):
            self.set_game_attr(game, name, value)

    def get_game_attr(self, game: int, name: str) -> object:
        """Return the attribute that one game would have if it were a `GymnasiumEnv`."""
        match name:
            case "action_masks":
                return lambda: require_reset(self._masks)[game].flatten()
            case "render":
                return partial(self._render, game)
            case "np_random":
                return self._generator(game)
            case "np_random_seed":
                self._generator(game)  # making the generator chooses its seed
                return self._seeds[game]
            case "observation_space" | "action_space" | "metadata":
                return getattr(self._description, name)
            case "render_mode" | "spec":
                return getattr(self, name)
            case "reset" | "step" | "close":
                raise ValueError(f"the games of a vector env {name} together; call its own {name}")
        if (name, game) not in self._user_attributes:
            raise AttributeError(f"the games of this vector env have no attribute {name!r}")
        return self._user_attributes[name, game]

    def set_game_attr(self, game: int, name: str, value: Any) -> None:
        """Set one game's `np_random`, or an attribute of the user's own. The others are fixed."""
        if name == "np_random":
            self._generators[game], self._seeds[game] = value, _UNKNOWN_SEED
        elif hasattr(GymnasiumEnv, name) or name in self._description._fields:
            raise ValueError(f"{name} is fixed when the vector env is made")
        else:
            self._user_attributes[name, game] = value

    def _render(self, game: int) -> Picture | None:
        return self._engine.program.render(self._engine.state, game) if self.render_mode else None

    def _generator(self, game: int) -> np.random.Generator:
        if game not in self._generators:
            self._generators[game], self._seeds[game] = seeding.np_random()
        return self._generators[game]

    def _draw_keys(self, rows: NDArray[np.intp]) -> KeyData:
        made = self._generators  # calling `_generator` for each game would double the cost
        return draw_keys([made.get(row) or self._generator(row) for row in rows.tolist()])

    def _seed_for_each_game(self, seed: int | Iterable[int | None] | None) -> Sequence[int | None]:
        if seed is None:
            return [None] * self.num_envs
        if not isinstance(seed, Iterable):
            first = whole_number("seed", seed, 0, np.inf)
            return range(first, first + self.num_envs)
        seeds = [int(each) if isinstance(each, numbers.Integral) else each for each in seed]
        if len(seeds) != self.num_envs:
            raise ValueError(f"got {len(seeds)} seeds for {self.num_envs} games")
        return seeds

    def _check_reset_mask(self, options: Options) -> Flags:
        """Return the games that the options of `reset` choose, which by default is all of them."""
        for name in options:
            one_of("option of reset", name, ["reset_mask"])
        mask = np.array(options.get("reset_mask", self._all_games))
        if mask.shape != (self.num_envs,) or mask.dtype != bool or not mask.any():
            raise ValueError(
                f"reset_mask is {self.num_envs} booleans of which at least one is True, got {mask}"
            )
        return mask

    def _action_rows(self, actions: NDArray[np.int32] | np.int32) -> NDArray[np.int32]:
        """Return the rows for the program's `step`, which also reset the games that just ended."""
        (ended,) = self._ended.nonzero()
        flat_actions = np.reshape(actions, (self.num_envs, -1))
        if self.autoreset_mode is not AutoresetMode.NEXT_STEP:
            if len(ended):
                raise RuntimeError(f"game {ended[0]} has ended; call reset with a reset_mask first")
            return flat_actions
        flag_column = flat_actions.shape[1]
        rows = np.zeros((self.num_envs, flag_column + RESET_COLUMNS), np.int32)
        rows[:, :flag_column] = flat_actions
        if len(ended):
            rows[:, flag_column] = self._ended
            rows[ended, flag_column + 1 :] = self._draw_keys(ended).view(np.int32)
        return rows

    def _reset_ended_games(self, output: Output) -> None:
        """Reset the games that are over, and write their first observations into `output`."""
        engine, rows = self._engine, np.flatnonzero(self._ended)
        engine.packed, observations, masks = engine.program.reset_rows(
            engine.state, rows, self._draw_keys(rows)
        )
        output.observation[rows], output.mask[rows] = observations, masks
        self._ended = np.zeros(self.num_envs, bool)


def _check_autoreset_mode(mode: AutoresetMode | str) -> AutoresetMode:
    names = [each.value for each in AutoresetMode]
    return AutoresetMode(one_of("autoreset_mode", getattr(mode, "value", mode), names))


def _record_endings(infos: Infos, output: Output, ended: Flags) -> None:
    """Store the last observation and info of each game that ended, as a same-step reset must."""
    rows = np.flatnonzero(ended)
    observations = np.full(len(ended), None, object)
    for row in rows:
        observations[row] = output.observation[row].copy()
    masks = np.zeros_like(output.mask)
    masks[rows] = output.mask[rows]
    final = {"action_mask": masks, "illegal": infos["illegal"] & ended}
    infos["final_obs"], infos["_final_obs"] = observations, ended.copy()
    infos["final_info"] = final | {f"_{name}": ended.copy() for name in final}
    infos["_final_info"] = ended.copy()
    infos["illegal"], infos["_illegal"] = infos["illegal"] & ~ended, ~ended
