"""The root and recurrent functions with which mctx searches a game."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import mctx
import numpy as np
from jax.typing import ArrayLike

from jaxgames.adapters.arguments import EnvOrName, Opponent, make_versus
from jaxgames.core.game import View
from jaxgames.core.options import Options
from jaxgames.ops import randomness
from jaxgames.ops.types import PRNGKey, PyTree
from jaxgames.wrappers import Versus

# `evaluate(params, view)` returns logits, shaped like the side's mask, and a scalar value.
# `params` is whatever the user gave to mctx.
type Evaluate = Callable[[PyTree, View], tuple[ArrayLike, ArrayLike]]

_ILLEGAL_LOGIT = -1e9  # mctx takes a mask at the root alone, so illegal moves get this everywhere
_LEAST_LEGAL_LOGIT = _ILLEGAL_LOGIT / 8  # so that a team's legal logits sum to more than that
# What each function folds into its key. No env or wrapper folds in a number as large.
_ROOT_STREAM, _RECURRENT_STREAM = 2**30, 2**30 + 1


class MctxFunctions:
    """The functions that mctx needs to search for one side. All of them take batches.

    mctx chooses one number, so every combination of a team's moves is numbered as one *joint
    action*. It keeps one state at each node, so a search draws hidden state and chance just once.

    Attributes:
        env: The `VersusOpponent` whose states are the embeddings in the tree.
    """

    def __init__(
        self,
        game: EnvOrName,
        side: str,
        opponent: Opponent,
        evaluate: Evaluate | None,
        options: Options,
    ) -> None:
        self.env, self._evaluate = make_versus(game, side, opponent, options), evaluate
        self._spec = self.env.env.action_spec(side)
        players = math.prod(self._spec.shape)
        # int32[joint_actions, players]: each player's move in each joint action.
        self._moves = np.indices([self._spec.moves] * players, np.int32).reshape(players, -1).T

    def root(self, params: PyTree, key: PRNGKey, views: View) -> mctx.RootFnOutput:
        """Return the roots of a batch of searches.

        Args:
            params: The first argument of `evaluate`.
            key: One key for the whole batch, from which hidden state is drawn.
            views: The side's view of each game.
        """

        def root_of_one(view: View, key: PRNGKey) -> mctx.RootFnOutput:
            state = self.env.env.sample_state(view, randomness.fold(key, 0))
            game = self.env.wrap_state(state, randomness.fold(key, 1))
            logits, value = self._logits_and_value(params, game)
            return mctx.RootFnOutput(prior_logits=logits, value=value, embedding=game)

        batch_size = len(jax.tree.leaves(views)[0])
        return jax.vmap(root_of_one)(views, _split(key, _ROOT_STREAM, batch_size))

    def recurrent(
        self, params: PyTree, key: PRNGKey, actions: jax.Array, games: Versus
    ) -> tuple[mctx.RecurrentFnOutput, Versus]:
        """Play the side's action and the opponent's replies. This is mctx's `recurrent_fn`.

        Args:
            params: The first argument of `evaluate`.
            key: One key for the whole batch.
            actions: int32[batch], a joint action for each game.
            games: The embeddings, which are a batch of states of `env`.

        Returns:
            The rewards, discounts, logits and values, and the next embeddings.
        """

        def step_one(
            game: Versus, action: jax.Array, key: PRNGKey
        ) -> tuple[mctx.RecurrentFnOutput, Versus]:
            game, step = self.env.step(game, self.action(action), key)
            logits, value = self._logits_and_value(params, game)
            discount = game.weight * self.env.discount * ~(step.terminated | step.truncated)
            output = mctx.RecurrentFnOutput(
                reward=step.reward, discount=discount, prior_logits=logits, value=value
            )
            return output, game

        return jax.vmap(step_one)(games, actions, _split(key, _RECURRENT_STREAM, len(actions)))

    def invalid_actions(self, views: View) -> jax.Array:
        """Return bool[batch, joint_actions], which is True for illegal actions, as mctx expects."""

        def invalid(view: View) -> jax.Array:
            return ~self._by_joint_action(self.env.legal_actions(view)).all(axis=1)

        return jax.vmap(invalid)(views)

    def action(self, chosen: jax.Array) -> jax.Array:
        """Return the side's actions, int32[..., *action_shape], for joint actions, int32[...]."""
        return jnp.asarray(self._moves)[chosen].reshape((*jnp.shape(chosen), *self._spec.shape))

    def _logits_and_value(self, params: PyTree, game: Versus) -> tuple[jax.Array, jax.Array]:
        """Return float32[joint_actions] logits, and a value that is 0 if the game is over."""
        view = self.env.view(game)
        legal = self.env.legal_actions(view)
        logits, value = self._evaluate(params, view) if self._evaluate else (0.0, 0.0)
        masked = jnp.where(legal, jnp.maximum(logits, _LEAST_LEGAL_LOGIT), _ILLEGAL_LOGIT)
        joint_logits = self._by_joint_action(masked).sum(axis=1).astype(jnp.float32)
        return joint_logits, jnp.where(self.env.done(game), 0, jnp.float32(value))

    def _by_joint_action(self, by_move: jax.Array) -> jax.Array:
        """Rearrange an array that is shaped like the mask into [joint_actions, players]."""
        players = np.arange(self._moves.shape[1])
        return by_move.reshape(-1, self._spec.moves)[players, self._moves]


def _split(key: PRNGKey, stream: int, count: int) -> PRNGKey:
    """Return `count` keys, unrelated to those that the caller splits from the same key."""
    return jax.random.split(randomness.fold(key, stream), count)
