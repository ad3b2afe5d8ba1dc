"""A Q-network as an agent."""

from dataclasses import dataclass, field
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.core.agent import Agent, Analysis
from jaxgames.core.batching import where_needed
from jaxgames.core.encoding import Features
from jaxgames.core.env import View
from jaxgames.learn.networks import MoveScorer


@dataclass(frozen=True, eq=False)
class QAgent(Agent):
    """Takes the legal move that its network values most."""

    encoding: str
    network: nn.Module
    weights: Any = field(repr=False)

    @jax.jit
    def values(self, view: View[Any]) -> jax.Array:
        """The value of each move; -inf for the illegal ones."""
        legal = self.env.legal_actions(view)
        if not isinstance(self.network, MoveScorer):
            return jnp.where(legal, self._apply(self.env.observe(view, self.encoding)), -jnp.inf)
        encoded = self.env.encodings[self.encoding].encode(self.env, view)
        return where_needed(legal.ravel(), _score_move, self, encoded).reshape(legal.shape)

    def greedy(self, view: View[Any]) -> jax.Array:
        """The best legal move, even if the network gives NaN or -inf."""
        values = jnp.nan_to_num(self.values(view))
        legal = self.env.legal_actions(view)
        return jax.lax.argmax(jnp.where(legal, values, -jnp.inf), legal.ndim - 1, jnp.int32)

    @jax.jit
    def value_of(self, view: View[Any], action: jax.Array) -> jax.Array:
        """The value of one action. For a team, that is the mean over its members."""
        moves = self.env.action_spec(self.side).moves
        entries = action.ravel() + moves * np.arange(action.size, dtype=np.int32)
        if not isinstance(self.network, MoveScorer):
            return self._apply(self.env.observe(view, self.encoding)).ravel()[entries].mean()
        encoded = self.env.encodings[self.encoding].encode(self.env, view)
        return jax.vmap(_score_move, (0, None, None))(entries, self, encoded).mean()

    def _apply(self, observation: jax.Array | Features) -> jax.Array:
        return jnp.asarray(self.network.apply(self.weights, observation), jnp.float32)

    @jax.jit
    def act(self, memory: Any, view: View[Any], key: jax.Array) -> tuple[Any, jax.Array]:
        return memory, self.greedy(view)

    @jax.jit
    def analyse(self, memory: Any, view: View[Any], key: jax.Array) -> Analysis:
        """The value of each move, in the game's own units of reward."""
        return Analysis(self.values(view) * self.env.reward_unit)


@jax.jit
def _score_move(entry: jax.Array, agent: QAgent, encoded: Any) -> jax.Array:
    describe = agent.env.encodings[agent.encoding].describe
    assert describe is not None
    return agent._apply(describe(agent.env, encoded, entry))
