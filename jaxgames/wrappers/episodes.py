"""Wrappers for playing one game after another: automatic resets, and each episode's totals."""

from dataclasses import dataclass
from typing import Any, Generic, NamedTuple

import jax
import jax.numpy as jnp

from jaxgames.core.game import S
from jaxgames.ops import randomness
from jaxgames.ops.batching import update_where
from jaxgames.ops.types import PRNGKey
from jaxgames.wrappers.base import EnvLike, StepLike, Wrapper

_FRACTION_ENDING = 1 / 16  # about what fraction of a batch's games end on one step


class ResetStep(NamedTuple, Generic[S]):  # noqa: UP046 (`S` has a default)
    """The outcome of a step under `AutoReset`: the fields of `TimeStep`, and the final state."""

    reward: jax.Array  # float32, shaped like the wrapped env's reward
    terminated: jax.Array  # bool[] whether the rules have ended the game
    truncated: jax.Array  # bool[] whether a limit on its length has ended the game
    illegal: jax.Array  # bool[] whether the action was illegal
    final_state: S  # the state that the step reached, before any reset


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class AutoReset(Wrapper[S]):
    """A wrapper in which the step that ends a game returns the first state of a new one.

    The last state of the old game is `step.final_state`, which can be viewed and observed.
    """

    shares_states = True

    @jax.jit
    def step(self, state: S, action: jax.Array, key: PRNGKey) -> tuple[S, ResetStep[S]]:
        """Step the wrapped env with the same key, and reset it if the game is over.

        Returns:
            The state to go on from, and the outcome of the step that was played.
        """
        final, step = self.env.step(state, action, key)
        ended = step.terminated | step.truncated
        state = reset_where(ended, self.env, final, randomness.fold(key, -1))
        return state, ResetStep(step.reward, step.terminated, step.truncated, step.illegal, final)


def reset_where[T](condition: jax.Array, env: EnvLike[T], state: T, key: PRNGKey) -> T:
    """Return `env.reset(key)` if the condition, a bool[], holds, and otherwise `state`.

    Under `vmap`, a costly reset runs only for the games that need it.
    """

    def reset(_: T, env: EnvLike[T], key: PRNGKey) -> T:
        return env.reset(key)

    fraction = _FRACTION_ENDING if env.costly_reset else None
    return update_where(condition, reset, state, env, key, fusable=env.fusable, fraction=fraction)


class Statistics(NamedTuple, Generic[S]):  # noqa: UP046 (`S` has a default)
    """The state of `EpisodeStatistics`: the wrapped env's state, and the totals of its game.

    Just after a game's last step, the totals are those of the game that ended. The fields of the
    inner state, such as `weight`, can be read from this one too.
    """

    inner: S  # the wrapped env's state
    returns: jax.Array  # float32, shaped like the reward: the sum of the game's rewards
    length: jax.Array  # int32[] the number of steps in the game
    ended: jax.Array  # bool[] whether the game was over after the last step

    def __getattr__(self, name: str) -> Any:
        # With a `shape` and a `dtype`, JAX would take the whole state for an array.
        if name.startswith("_") or name in ("shape", "dtype"):
            raise AttributeError(name)
        return getattr(self.inner, name)


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class EpisodeStatistics(Wrapper[S]):
    """A wrapper that keeps each game's sum of rewards and its length in the state."""

    @property
    def fusable(self) -> bool:
        return self.env.fusable

    @jax.jit
    def reset(self, key: PRNGKey) -> Statistics[S]:
        """Return the first state of a new game, with totals of 0."""
        # An env pays both sides. `VersusOpponent` pays one, and declares the shape.
        returns = jnp.zeros(getattr(self.env, "reward_shape", 2), jnp.float32)
        return Statistics(self.env.reset(key), returns, jnp.int32(0), jnp.bool_(False))

    @jax.jit
    def step(
        self, state: Statistics[S], action: jax.Array, key: PRNGKey
    ) -> tuple[Statistics[S], StepLike]:
        """Step the wrapped env, and add to the totals.

        Returns:
            The next state, and the wrapped env's outcome. If that has a `final_state`, the totals
            are added to it too.
        """
        inner, step = self.env.step(state.inner, action, key)
        live = ~self.env.done(state.inner)
        same_game = ~(state.ended & live)  # only an inner `AutoReset` revives a game that ended
        totals = Statistics(
            inner,
            returns=state.returns * same_game + step.reward,
            length=state.length * same_game + live,
            ended=step.terminated | step.truncated,
        )
        if isinstance(step, ResetStep):
            step = step._replace(final_state=totals._replace(inner=step.final_state))
        return totals, step
