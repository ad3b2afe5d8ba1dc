"""Gymnasium envs: one game, or a batch in one compiled call."""

import numbers
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, NDArray

from jaxgames.adapters.resident import Resident, started
from jaxgames.adapters.setup import Game, Opponent
from jaxgames.adapters.side_program import RESTART, Output, side_program
from jaxgames.adapters.spaces import RENDER_MODES, Array, checked_action, checked_mode, draw_keys
from jaxgames.core.options import one_of, whole_number

Info = dict[str, Any]
Flags = NDArray[np.bool_]
Picture = NDArray[np.uint8]


class GymnasiumEnv(gymnasium.Env[Any, Any]):
    """One side's game. `info["action_mask"]` and `action_masks()` give the legal moves."""

    metadata = {"render_modes": RENDER_MODES}

    def __init__(
        self,
        game: Game,
        side: str | None = None,
        opponent: Opponent = None,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        self.render_mode = checked_mode(render_mode)
        self._game = Resident(partial(side_program, None, game, side, opponent, options), None)
        description = self._game.program.describe()
        self.observation_space, self.action_space, self._spec, self.metadata = description
        self._mask: Flags | None = None

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        super().reset(seed=seed)
        self._game.packed, output = self._game.program.reset(draw_keys([self.np_random])[0])
        self._mask = output.mask.view(bool).copy()
        return output.observation, {"action_mask": output.mask}

    def step(self, action: ArrayLike) -> tuple[Array, float, bool, bool, Info]:
        game = self._game
        game.packed, output = game.program.step(game.state, checked_action(action, *self._spec))
        self._mask = output.mask.view(bool).copy()
        reward, terminated, truncated, illegal = output.outcome.tolist()
        info = {"action_mask": output.mask, "illegal": bool(illegal)}
        return output.observation, reward, bool(terminated), bool(truncated), info

    def action_masks(self) -> Flags:
        """Return the mask as one row of booleans, as MaskablePPO asks for it."""
        return started(self._mask).flatten()

    def render(self) -> Picture | None:
        return self._game.program.render(self._game.state) if self.render_mode else None


class GymnasiumVectorEnv(VectorEnv[Any, Any, Any]):
    """A batch of games, which plays as Gymnasium's `SyncVectorEnv` of `GymnasiumEnv` does.

    Each game has its own generator, from which it draws one key whenever it begins.
    """

    metadata = GymnasiumEnv.metadata | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        num_envs: int,
        game: Game,
        side: str | None = None,
        opponent: Opponent = None,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **options: Any,
    ) -> None:
        self.num_envs = count = whole_number("num_envs", num_envs, 1, 2**20)
        self.render_mode = checked_mode(render_mode)
        mode = getattr(autoreset_mode, "value", autoreset_mode)
        modes = [each.value for each in AutoresetMode]
        self.autoreset_mode = AutoresetMode(one_of("autoreset_mode", mode, modes))
        self._games = Resident(partial(side_program, count, game, side, opponent, options), count)
        self._description = description = self._games.program.describe()
        self.metadata = description.metadata | {"autoreset_mode": self.autoreset_mode}
        self.single_observation_space = description.observation_space
        self.single_action_space = description.action_space
        self.observation_space = batch_space(self.single_observation_space, count)
        self.action_space = batch_space(self.single_action_space, count)

        self._generators: dict[int, np.random.Generator] = {}  # by game, made when first needed
        self._seeds: dict[int, int] = {}
        self._attributes: dict[tuple[str, int], object] = {}  # the user's own, by name and game
        self._masks: Flags | None = None
        self._ended = np.zeros(count, bool)  # the games that have yet to begin anew
        self._all_games = np.ones(count, bool)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Array, Info]:
        """Begin all games anew, or those of `options["reset_mask"]`.

        `seed` is a list with one for each game, or a number, which gives game `i` that plus `i`.
        """
        games, chosen = self._games, self._reset_mask(options or {})
        rows, seeds = np.flatnonzero(chosen), self._listed_seeds(seed)
        state = None if chosen.all() else games.state
        seeded = {
            row: seeding.np_random(seeds[row]) for row in rows.tolist() if seeds[row] is not None
        }
        for row, generator_and_seed in seeded.items():
            self._generators[row], self._seeds[row] = generator_and_seed
        if state is None:
            games.packed, output = games.program.reset(self._draw_keys(rows))
        else:
            games.packed, *_ = games.program.restart(state, rows, self._draw_keys(rows))
            output = games.program.observe(games.state)
        self._masks, self._ended = output.mask.view(bool).copy(), self._ended & ~chosen
        return output.observation, {"action_mask": output.mask, "_action_mask": chosen}

    def step(self, actions: ArrayLike) -> tuple[Array, Array, Flags, Flags, Info]:
        games, (shape, moves) = self._games, self._description.action_spec
        state, actions = games.state, checked_action(actions, (self.num_envs, *shape), moves)
        stepped = ~self._ended
        games.packed, output = games.program.step(state, self._with_restarts(actions))
        terminated, truncated, illegal = output.outcome[1:] == 1
        self._ended = terminated | truncated
        infos = {
            "action_mask": output.mask,
            "_action_mask": self._all_games.copy(),
            "illegal": illegal,
            "_illegal": stepped,
        }
        if self.autoreset_mode is AutoresetMode.SAME_STEP and self._ended.any():
            self._restart_now(output, infos)
        self._masks = output.mask.view(bool).copy()
        return output.observation, output.outcome[0], terminated, truncated, infos

    def action_masks(self) -> Flags:
        """Return a row of booleans for each game."""
        return started(self._masks).reshape(self.num_envs, -1).copy()

    def render(self) -> tuple[Picture | None, ...] | None:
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
        members = (self.game_attr(game, name) for game in range(self.num_envs))
        return tuple(each(*args, **kwargs) if callable(each) else each for each in members)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """Return an attribute of each game. As in Gymnasium's vector envs, a method is called."""
        return self.call(name)

    def set_attr(self, name: str, values: object) -> None:
        """Set an attribute of each game: to one value, or to each of a list or tuple."""
        each = values if isinstance(values, list | tuple) else [values] * self.num_envs
        if len(each) != self.num_envs:
            raise ValueError(f"got {len(each)} values of {name} for {self.num_envs} games")
        for game, value in enumerate(each):
            self.set_game_attr(game, name, value)

    def game_attr(self, game: int, name: str) -> Any:
        """Return the attribute that one game would have as a `GymnasiumEnv`."""
        match name:
            case "action_masks":
                return lambda: started(self._masks)[game].flatten()
            case "render":
                return partial(self._render, game)
            case "np_random":
                return self._generator(game)
            case "np_random_seed":
                self._generator(game)
                return self._seeds[game]
            case "observation_space" | "action_space" | "metadata":
                return getattr(self._description, name)
            case "render_mode" | "spec":
                return getattr(self, name)
            case "reset" | "step" | "close":
                raise ValueError(f"the games of a vector env {name} together; call its own {name}")
        if (name, game) not in self._attributes:
            raise AttributeError(f"the games of this vector env have no attribute {name!r}")
        return self._attributes[name, game]

    def set_game_attr(self, game: int, name: str, value: Any) -> None:
        """Set one game's `np_random`, or an attribute of the user's own."""
        if name == "np_random":
            self._generators[game], self._seeds[game] = value, -1  # Gymnasium's "unknown"
        elif hasattr(GymnasiumEnv, name) or name in self._description._fields:
            raise ValueError(f"{name} is fixed when the vector env is made")
        else:
            self._attributes[name, game] = value

    def _render(self, game: int) -> Picture | None:
        return self._games.program.render(self._games.state, game) if self.render_mode else None

    def _generator(self, game: int) -> np.random.Generator:
        if game not in self._generators:
            self._generators[game], self._seeds[game] = seeding.np_random()
        return self._generators[game]

    def _draw_keys(self, rows: Array) -> NDArray[np.uint32]:
        known = self._generators  # calling `_generator` for each game would double the cost
        return draw_keys([known.get(row) or self._generator(row) for row in rows.tolist()])

    def _listed_seeds(self, seed: int | Iterable[int | None] | None) -> Sequence[int | None]:
        if seed is None:
            return [None] * self.num_envs
        if not isinstance(seed, Iterable):
            first = whole_number("seed", seed, 0, np.inf)
            return range(first, first + self.num_envs)
        seeds = [int(each) if isinstance(each, numbers.Integral) else each for each in seed]
        if len(seeds) != self.num_envs:
            raise ValueError(f"got {len(seeds)} seeds for {self.num_envs} games")
        return seeds

    def _reset_mask(self, options: Info) -> Flags:
        for name in options:
            one_of("option of reset", name, ["reset_mask"])
        mask = np.array(options.get("reset_mask", self._all_games))
        if mask.shape != (self.num_envs,) or mask.dtype != bool or not mask.any():
            raise ValueError(
                f"reset_mask is {self.num_envs} booleans of which at least one is True, got {mask}"
            )
        return mask

    def _with_restarts(self, actions: ArrayLike) -> Array:
        """Return the rows for `SideProgram.step`, which restart the games that ended a step ago."""
        (ended,), flat = self._ended.nonzero(), np.reshape(actions, (self.num_envs, -1))
        if self.autoreset_mode is not AutoresetMode.NEXT_STEP:
            if len(ended):
                raise RuntimeError(f"game {ended[0]} has ended; call reset with a reset_mask first")
            return flat
        rows = np.zeros((self.num_envs, flat.shape[1] + RESTART), np.int32)
        rows[:, :-RESTART] = flat
        if len(ended):
            rows[:, -RESTART], rows[ended, -2:] = self._ended, self._draw_keys(ended).view(np.int32)
        return rows

    def _restart_now(self, output: Output, infos: Info) -> None:
        """Move the endings in a step's output to its infos, and put new games in their place."""
        games, ended, rows = self._games, self._ended, np.flatnonzero(self._ended)
        observations = np.full(self.num_envs, None, object)
        for row in rows:
            observations[row] = output.observation[row].copy()
        masks = np.zeros_like(output.mask)
        masks[rows] = output.mask[rows]
        final = {"action_mask": masks, "illegal": infos["illegal"] & ended}
        infos["final_obs"], infos["_final_obs"] = observations, ended.copy()
        infos["final_info"] = final | {f"_{name}": ended.copy() for name in final}
        infos["_final_info"] = ended.copy()
        infos["illegal"], infos["_illegal"] = infos["illegal"] & ~ended, ~ended

        games.packed, *new = games.program.restart(games.state, rows, self._draw_keys(rows))
        output.observation[rows], output.mask[rows] = new
        self._ended = np.zeros(self.num_envs, bool)
