"""Wrappers for playing game after game."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxgames.ops import randomness
from jaxgames.ops.batching import update_where
from jaxgames.ops.types import PRNGKey
from jaxgames.wrappers.base import Wrapper

_ENDING = 1 / 16  # of the games in a batch, about how many end on one step


class ResetStep(NamedTuple):
    """A `TimeStep`, and the state that the step reached before any reset."""

    reward: jax.Array
    terminated: jax.Array
    truncated: jax.Array
    illegal: jax.Array
    final_state: Any


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class AutoReset(Wrapper):
    """A step that ends a game returns the first state of a new one.

    The ending is not lost: `step.final_state` is what the env inside returned, to view and observe.
    """

    shares_states = True

    @jax.jit
    def step(self, state: Any, action: jax.Array, key: PRNGKey) -> tuple[Any, ResetStep]:
        """Step the env inside with this very key, and reset it if the game is over."""
        final, step = self.env.step(state, action, key)
        state = renewed(step.terminated | step.truncated, self.env, final, randomness.fold(key, -1))
        return state, ResetStep._make([*step[:4], final])


def renewed(ended: jax.Array, env: Any, state: Any, key: PRNGKey) -> Any:
    """A new game if this one has ended. A batch pays for the resets that it needs."""
    share = _ENDING if getattr(env, "costly_reset", False) else None
    return update_where(
        ended,
        lambda _, env, key: env.reset(key),
        state,
        env,
        key,
        fusable=env.fusable,
        fraction=share,
    )


class Statistics(NamedTuple):
    """The totals of the game in progress or, just after its last step, of the game that ended.

    The fields of the state inside, such as `weight`, can be read from this one too.
    """

    inner: Any
    returns: jax.Array  # float32, shaped like the reward
    length: jax.Array  # int32[] steps
    ended: jax.Array  # bool[]

    def __getattr__(self, name: str) -> Any:
        # With a `shape` and a `dtype`, JAX would take the whole state for an array.
        if name.startswith("_") or name in ("shape", "dtype"):
            raise AttributeError(name)
        return getattr(self.inner, name)


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class EpisodeStatistics(Wrapper):
    """Keeps each game's sum of rewards and its length in the state."""

    @property
    def fusable(self) -> bool:
        return bool(self.env.fusable)

    @jax.jit
    def reset(self, key: PRNGKey) -> Statistics:
        """A new game, with totals of 0."""
        returns = jnp.zeros(getattr(self.env, "reward_shape", 2), jnp.float32)
        return Statistics(self.env.reset(key), returns, jnp.int32(0), jnp.bool_(False))

    @jax.jit
    def step(self, state: Statistics, action: jax.Array, key: PRNGKey) -> tuple[Statistics, Any]:
        """Step the env inside, and add to the totals."""
        inner, step = self.env.step(state.inner, action, key)
        live = ~self.env.done(state.inner)
        carried = ~(state.ended & live)  # both hold only after an `AutoReset` inside
        totals = Statistics(
            inner,
            returns=state.returns * carried + step.reward,
            length=state.length * carried + live,
            ended=step.terminated | step.truncated,
        )
        if isinstance(step, ResetStep):
            step = step._replace(final_state=totals._replace(inner=step.final_state))
        return totals, step
