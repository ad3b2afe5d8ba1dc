"""What the Gymnasium and PettingZoo adapters share: spaces, metadata and checks of input."""

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray

from jaxgames.core.env import Env
from jaxgames.core.options import one_of

Array = NDArray[Any]

RENDER_MODES = ["rgb_array"]


def observation_box(env: Env, side: str, encoding: str) -> spaces.Box:
    """Return the space of a side's observation, with the bounds that its encoding declares.

    An encoding that declares none is bounded by its type alone.
    """
    spec, bounds = env.observation_spec(side, encoding), env.encodings[encoding].bounds
    low: ArrayLike
    high: ArrayLike
    if bounds:
        low, high = bounds(env, side)
    elif spec.dtype.kind in "iu":
        low, high = np.iinfo(spec.dtype).min, np.iinfo(spec.dtype).max
    else:
        low, high = (0, 1) if spec.dtype.kind == "b" else (-np.inf, np.inf)
    try:
        low, high = (np.broadcast_to(end, spec.shape).astype(spec.dtype) for end in (low, high))
    except ValueError:
        raise ValueError(
            f"the encoding {encoding!r} gives {side} observations of shape {spec.shape}, which "
            f"its bounds of shapes {np.shape(low)} and {np.shape(high)} do not fit"
        ) from None
    return spaces.Box(low, high, spec.shape, spec.dtype)


def render_metadata(env: Env) -> dict[str, Any]:
    """Return the render modes and the game's frame rate, as `metadata` lists them."""
    return {"render_modes": RENDER_MODES, "render_fps": 1 / env.seconds_a_step}


def checked_mode(render_mode: str | None) -> str | None:
    """Return a render mode, or None, and refuse any that is unknown."""
    return render_mode and one_of("render_mode", render_mode, RENDER_MODES)


def checked_action(action: ArrayLike, shape: tuple[int, ...], moves: int) -> Array | np.int32:
    """Return an action as int32, or raise a ValueError if it is outside its space."""
    if not shape and isinstance(action, int | np.integer) and 0 <= action < moves:
        return np.int32(action)  # the usual case, without a reduction
    array = np.asarray(action)
    # As unsigned numbers, negative ones are huge.
    if array.shape != shape or array.dtype.kind not in "iu" or array.astype("u8").max() >= moves:
        raise ValueError(f"an action is integers below {moves} of shape {shape}, got {action!r}")
    return array.astype(np.int32)


def draw_keys(generators: list[np.random.Generator]) -> NDArray[np.uint32]:
    """Return uint32[n, 2]: the data of one JAX key from each generator."""
    bits = np.array([each.bit_generator.random_raw() for each in generators], "<u8")
    return bits.view("<u4").reshape(-1, 2)
