"""One side of one game as a Gymnasium env."""

from functools import partial
from typing import NotRequired, TypedDict

import gymnasium
import numpy as np
from numpy.typing import ArrayLike, NDArray

from jaxgames.adapters.arguments import (
    RENDER_MODES,
    EnvOrName,
    Opponent,
    check_action,
    check_render_mode,
)
from jaxgames.adapters.engine import Engine, require_reset
from jaxgames.adapters.packing import draw_keys
from jaxgames.adapters.single_agent_program import build_program
from jaxgames.adapters.spaces import Metadata, Picture
from jaxgames.core.options import Options


class Info(TypedDict):
    """The `info` of a reset or a step."""

    action_mask: NDArray[np.int8]  # shaped like the side's mask: 1 for a legal move
    illegal: NotRequired[bool]  # after a step: whether an illegal action was played


class GymnasiumEnv(gymnasium.Env[np.ndarray, ArrayLike]):
    """One side's game against an opponent. `gymnasium_env` documents the arguments.

    `info["action_mask"]` and `action_masks()` give the legal moves.
    """

    metadata: Metadata = {"render_modes": RENDER_MODES}

    def __init__(
        self,
        game: EnvOrName,
        side: str | None = None,
        opponent: Opponent = None,
        render_mode: str | None = None,
        **options: object,
    ) -> None:
        self.render_mode = check_render_mode(render_mode)
        self._engine = Engine(partial(build_program, None, game, side, opponent, options), None)
        description = self._engine.program.describe()
        self.observation_space, self.action_space, self._action_spec, self.metadata = description
        self._mask: NDArray[np.bool_] | None = None  # a copy, since the caller may change `info`

    def reset(
        self, *, seed: int | None = None, options: Options | None = None
    ) -> tuple[np.ndarray, Info]:
        super().reset(seed=seed)
        self._engine.packed, output = self._engine.program.reset(draw_keys([self.np_random])[0])
        self._mask = output.mask.view(bool).copy()
        return output.observation, {"action_mask": output.mask}

    def step(self, action: ArrayLike) -> tuple[np.ndarray, float, bool, bool, Info]:
        engine = self._engine
        state, action = engine.state, check_action(action, *self._action_spec)
        engine.packed, output = engine.program.step(state, action)
        self._mask = output.mask.view(bool).copy()
        reward, terminated, truncated, illegal = output.outcome.tolist()
        info: Info = {"action_mask": output.mask, "illegal": bool(illegal)}
        return output.observation, reward, bool(terminated), bool(truncated), info

    def action_masks(self) -> NDArray[np.bool_]:
        """Return the mask of legal moves as one flat row of booleans, as MaskablePPO expects."""
        return require_reset(self._mask).flatten()

    def render(self) -> Picture | None:
        """Return a picture of what the side knows, or None if there is no render mode."""
        return self._engine.program.render(self._engine.state) if self.render_mode else None
