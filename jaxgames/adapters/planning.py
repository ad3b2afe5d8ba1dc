"""Root and recurrent functions for mctx."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import mctx
import numpy as np

from jaxgames.adapters.setup import versus_of
from jaxgames.core.game import View
from jaxgames.ops import randomness
from jaxgames.ops.types import PRNGKey
from jaxgames.wrappers import Versus

_FORBIDDEN = -1e9  # the logit of an illegal move; mctx knows masks at the root alone
_ROOT, _RECURRENT = 2**30, 2**30 + 1  # what each function folds into its key; no env counts so far


class MctxFunctions:
    """All of these take batches. A team's moves are numbered as one action, which `action` parts.

    mctx keeps one state at each node, so a search draws the hidden state and chance just once.
    """

    def __init__(
        self,
        game: Any,
        side: str,
        opponent: Any,
        evaluate: Callable[..., Any] | None,
        **options: Any,
    ) -> None:
        self.env, self._evaluate = versus_of(game, side, opponent, **options), evaluate
        self._spec = self.env.action_spec(side)
        seats = math.prod(self._spec.shape)
        self._moves = np.indices([self._spec.moves] * seats, np.int32).reshape(seats, -1).T

    def root(self, params: Any, key: PRNGKey, views: View) -> Any:
        """The `RootFnOutput` for the side's views."""

        def one(view: View, key: PRNGKey) -> Any:
            state = self.env.env.sample_state(view, randomness.fold(key, 0))
            game = self.env.joining(state, randomness.fold(key, 1))
            logits, value = self._judge(params, game)
            return mctx.RootFnOutput(prior_logits=logits, value=value, embedding=game)

        return jax.vmap(one)(views, _keys(key, _ROOT, len(jax.tree.leaves(views)[0])))

    def recurrent(self, params: Any, key: PRNGKey, actions: jax.Array, games: Versus) -> Any:
        """The `recurrent_fn`: the side's move, and the opponent's replies."""

        def one(game: Versus, action: jax.Array, key: PRNGKey) -> Any:
            game, step = self.env.step(game, self.action(action), key)
            logits, value = self._judge(params, game)
            discount = game.weight * self.env.discount * ~(step.terminated | step.truncated)
            output = mctx.RecurrentFnOutput(
                reward=step.reward, discount=discount, prior_logits=logits, value=value
            )
            return output, game

        return jax.vmap(one)(games, actions, _keys(key, _RECURRENT, len(actions)))

    def invalid_actions(self, views: View) -> jax.Array:
        """True for the illegal ones, as mctx wants it."""
        return jax.vmap(lambda view: ~self._joint(self.env.legal_actions(view)).all(axis=1))(views)

    def action(self, chosen: jax.Array) -> jax.Array:
        """The side's part of the env's action, from mctx's."""
        return jnp.asarray(self._moves)[chosen].reshape((*jnp.shape(chosen), *self._spec.shape))

    def _judge(self, params: Any, game: Versus) -> tuple[jax.Array, jax.Array]:
        view = self.env.view(game)
        legal = self.env.legal_actions(view)
        logits, value = self._evaluate(params, view) if self._evaluate else (0.0, 0.0)
        logits = self._joint(jnp.where(legal, jnp.maximum(logits, _FORBIDDEN / 8), _FORBIDDEN)).sum(
            axis=1
        )
        return logits.astype(jnp.float32), jnp.where(self.env.done(game), 0, jnp.float32(value))

    def _joint(self, by_move: jax.Array) -> jax.Array:
        """[action, seat] from an array shaped like the mask."""
        return by_move.reshape(-1, self._spec.moves)[np.arange(self._moves.shape[1]), self._moves]


def _keys(key: PRNGKey, use: int, count: int) -> jax.Array:
    """Return a key for each game, unrelated to those that the caller splits from the same key."""
    return jax.random.split(randomness.fold(key, use), count)
