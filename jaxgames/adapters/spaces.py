"""The observation spaces and the metadata that the Gymnasium and PettingZoo adapters declare."""

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray

from jaxgames.adapters.arguments import RENDER_MODES
from jaxgames.core.env import Env

type Metadata = dict[str, object]
type Picture = NDArray[np.uint8]  # [height, width, 3] RGB


def observation_box(env: Env, side: str, encoding: str) -> spaces.Box:
    """Return the space of a side's observation, with the bounds that its encoding declares.

    An encoding that declares none is bounded by its dtype alone.
    """
    spec, bounds = env.observation_spec(side, encoding), env.encodings[encoding].bounds
    low: ArrayLike
    high: ArrayLike
    if bounds:
        low, high = bounds(env, side)
    elif spec.dtype.kind in "iu":
        low, high = np.iinfo(spec.dtype).min, np.iinfo(spec.dtype).max
    elif spec.dtype.kind == "b":
        low, high = 0, 1
    else:
        low, high = -np.inf, np.inf
    try:
        low, high = (np.broadcast_to(end, spec.shape).astype(spec.dtype) for end in (low, high))
    except ValueError:
        raise ValueError(
            f"the encoding {encoding!r} gives {side} observations of shape {spec.shape}, which "
            f"its bounds of shapes {np.shape(low)} and {np.shape(high)} do not fit"
        ) from None
    return spaces.Box(low, high, spec.shape, spec.dtype)


def render_metadata(env: Env) -> Metadata:
    """Return the render modes and the game's frame rate, under Gymnasium's names for them."""
    return {"render_modes": RENDER_MODES, "render_fps": 1 / env.seconds_a_step}
