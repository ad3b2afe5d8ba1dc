"""What the Gymnasium and PettingZoo adapters share."""

from typing import Any

import numpy as np
from gymnasium import spaces

from jaxgames.core.options import one_of


def box(shape: tuple[int, ...], dtype: Any) -> spaces.Box:
    """The space of an observation: all the numbers of its type."""
    limits: Any = np.iinfo(dtype) if np.issubdtype(dtype, np.integer) else np.finfo(dtype)
    return spaces.Box(limits.min, limits.max, shape, dtype)


def checked_mode(render_mode: str | None) -> str | None:
    """None or "rgb_array"."""
    return render_mode and one_of("render_mode", render_mode, ["rgb_array"])


def checked_action(action: Any, shape: tuple[int, ...], moves: int) -> Any:
    """An action as int32, or a ValueError if it is outside its space."""
    if not shape and isinstance(action, int | np.integer) and 0 <= action < moves:
        return np.int32(action)  # the usual case, without two reductions
    array = np.asarray(action)
    if (
        array.shape != shape
        or array.dtype.kind not in "iu"
        or array.min() < 0
        or array.max() >= moves
    ):
        raise ValueError(f"an action is integers below {moves} of shape {shape}, got {action!r}")
    return array.astype(np.int32)
