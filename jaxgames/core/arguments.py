"""Checks of the states, views and actions that a caller passes to an env or an agent.

They look at types and shapes alone, so under `jit` they run once and cost nothing after that.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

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
