"""Checks of the states, views and actions that a caller passes to an env or an agent.

They look at types and shapes alone, so under `jit` they run once and cost nothing after that.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike, DTypeLike

from jaxgames.core.game import View


def check_fields(game: str, state: object, fields: Sequence[str]) -> None:
    """Refuse anything that lacks the fields of this game's state."""
    if isinstance(state, View):
        raise ValueError(
            f"expected a state of {game}, got the {state.side} side's view; "
            "env.sample_state(view, key) gives a state"
        )
    if not set(fields) <= set(getattr(state, "_fields", ())):
        kind = f"{type(state).__module__}.{type(state).__name__}".removeprefix("builtins.")
        raise ValueError(
            f"expected a state of {game}, got a {kind}; "
            "a state goes to the env or the wrapper that made it"
        )


def check_view(view: object, sides: Sequence[str]) -> None:
    """Refuse anything but the view of one of these sides."""
    if isinstance(view, View) and view.side in sides:
        return
    got = f"the {view.side} side's" if isinstance(view, View) else f"a {type(view).__name__}"
    raise ValueError(
        f"expected the view of the {' or the '.join(sides)} side, got {got}; "
        f"env.view(state, {sides[0]!r}) gives one"
    )


def check_unbatched(scalar: jax.Array) -> None:
    """Refuse a batch of states, given a value that is a scalar for a single game."""
    if jnp.ndim(scalar):
        raise ValueError(f"expected one game, got a batch of shape {scalar.shape}; use jax.vmap")


def as_action(action: ArrayLike, shape: tuple[int, ...]) -> jax.Array:
    """Check an action's type and shape, and return it as int32. Numbers past that range give -1."""
    array = jnp.asarray(action)
    if array.shape != shape or not jnp.issubdtype(array.dtype, jnp.integer):
        raise ValueError(
            f"an action is integers of shape {shape}, got {array.dtype} of shape {array.shape}"
            "; to step a batch, use jax.vmap"
        )
    narrow = array.astype(jnp.int32)
    return narrow if array.dtype.itemsize <= 4 else jnp.where(narrow == array, narrow, -1)


def check_result(
    name: str, result: ArrayLike, shape: tuple[int, ...], dtype: DTypeLike = jnp.float32
) -> jax.Array:
    """Check what a user's function returned, and return it as an array of this type.

    Args:
        name: The function's name, for the error.
        result: What it returned. Integers will do for floats, but floats not for integers.
        shape: The shape that it must have.
        dtype: The type to return.
    """
    import chex  # it takes a while to import

    array = jnp.asarray(result)
    try:
        chex.assert_shape(array, shape)
        if jnp.issubdtype(dtype, jnp.integer):
            chex.assert_type(array, int)
    except AssertionError:
        wanted, got = f"{np.dtype(dtype)}{list(shape)}", f"{array.dtype}{list(array.shape)}"
        raise ValueError(f"{name} must return {wanted}, got {got}") from None
    return array.astype(dtype)
