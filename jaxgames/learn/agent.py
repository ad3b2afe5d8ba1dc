"""A Q-network as an agent."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.core.agent import Agent, Analysis, Memory
from jaxgames.core.arguments import check_view
from jaxgames.core.encoding import Features
from jaxgames.core.env import Env
from jaxgames.core.game import View, has_choice
from jaxgames.learn.config import Config
from jaxgames.learn.networks import MLP, Design, MoveScorer, default_network
from jaxgames.ops import randomness
from jaxgames.ops.batching import masked_scores
from jaxgames.ops.types import Bits, PRNGKey


@dataclass(frozen=True, eq=False)
class QAgent(Agent):
    """Takes the move that its network values most."""

    encoding: str
    network: nn.Module
    weights: Any = field(repr=False)
    reward: str = "game"  # what the values are sums of,
    discount: float = 1.0  # and how they are discounted
    network_each: bool = False  # the weights have an axis of the side's players in front
    # The seed that plays, if the agent was named by a run folder that holds several.
    seed_of_run: int | None = field(default=None, metadata={"stored": False})

    def fresh_weights(self, key: PRNGKey) -> Any:
        """Untrained weights of the right shapes."""
        spec = self.env.observation_spec(self.side, self.encoding)
        blank = jnp.zeros(spec.shape, spec.dtype)
        if not self.network_each:
            return self.network.init(key, blank)
        keys = jax.random.split(key, players(self.env, self.side))
        return jax.vmap(self.network.init, (0, None))(keys, blank)

    @jax.jit
    def values(self, view: View, wanted: jax.Array) -> jax.Array:
        """The value of each move in the mask `wanted`; -inf for the others."""
        seen = self._look(view)
        if isinstance(self.network, MoveScorer):
            return masked_scores(wanted.ravel(), _score_move, self, seen).reshape(wanted.shape)
        return jnp.where(wanted, self._all_values(*seen), -jnp.inf)

    def greedy(self, view: View) -> jax.Array:
        """The best of the choices, even if the network gives NaN or -inf."""
        choices = self.env.choices(view)
        values = jnp.nan_to_num(self.values(view, choices & has_choice(choices)[..., None]))
        return jax.lax.argmax(jnp.where(choices, values, -jnp.inf), choices.ndim - 1, jnp.int32)

    @jax.jit
    def value_of(self, view: View, action: jax.Array, bits: Bits) -> jax.Array:
        """The value of one action. In a team, as the player that `word` picks estimates it."""
        player, seen = self._speaker(view, bits), self._look(view)
        entry = player * self.env.action_spec(self.side).moves + action.ravel()[player]
        if isinstance(self.network, MoveScorer):
            return _score_move(entry, self, seen)
        return self._all_values(*seen).ravel()[entry]

    def best_value(self, view: View, bits: Bits) -> jax.Array:
        """The same for the greedy action."""
        best = self.values(view, self.env.choices(view)).max(axis=-1)
        return best.ravel()[self._speaker(view, bits)]

    def _speaker(self, view: View, bits: Bits) -> jax.Array | int:
        """Players who move at once each estimate their team's value: any with a choice will do."""
        if not self.env.action_spec(self.side).shape:
            return 0
        return randomness.choose(bits, has_choice(self.env.choices(view)).ravel())

    def _look(self, view: View) -> tuple[Any, jax.Array | None]:
        """Return the network's input, or what each move's comes from, and whose turn it is.

        The second is None unless players who take turns have a network each.
        """
        encode, describe, *_ = self.env.encodings[self.encoding]
        ours = isinstance(self.network, MoveScorer if describe else MLP)
        encoded = encode(self.env, view) if ours else self.env.observe(view, self.encoding)
        in_turn = self.network_each and self.env.members(self.side) > 1
        return encoded, self.env.member(view) if in_turn else None

    def _all_values(self, observation: jax.Array | Features, member: jax.Array | None) -> jax.Array:
        if member is not None or not self.network_each:
            return self._apply(observation, member)
        # Of players who move at once, each takes its own row from its own network.
        seats = np.arange(players(self.env, self.side))
        each = self._apply_each(observation)
        return each.reshape(len(seats), len(seats), -1)[seats, seats].reshape(each.shape[1:])

    def _apply(self, observation: jax.Array | Features, member: jax.Array | None) -> jax.Array:
        if member is None:
            return jnp.asarray(self.network.apply(self.weights, observation), jnp.float32)
        return self._apply_each(observation)[member]

    def _apply_each(self, observation: jax.Array | Features) -> jax.Array:
        each = jax.vmap(self.network.apply, (0, None))(self.weights, observation)
        return jnp.asarray(each, jnp.float32)

    @jax.jit
    def act(self, memory: Memory, view: View, key: PRNGKey) -> tuple[Any, jax.Array]:
        check_view(view, [self.side])
        return memory, self.greedy(view)

    @jax.jit
    def analyse(self, memory: Memory, view: View, key: PRNGKey) -> Analysis:
        """The value of each of the choices, in the game's own units of reward."""
        check_view(view, [self.side])
        return Analysis(self.values(view, self.env.choices(view)) * self.env.reward_unit)


@jax.jit
def _score_move(entry: jax.Array, agent: QAgent, seen: Any) -> jax.Array:
    describe = agent.env.encodings[agent.encoding].describe
    assert describe is not None
    encoded, member = seen
    if agent.network_each and member is None:
        member = entry // agent.env.action_spec(agent.side).moves
    return agent._apply(describe(agent.env, encoded, entry), member)


def players(env: Env, side: str) -> int:
    """Return the number of a side's players, whether they move in turn or at once."""
    in_turn = env.members(side)
    return in_turn if in_turn > 1 else math.prod(env.action_spec(side).shape)


def untrained(env: Env, side: str, config: Config, network: nn.Module | None = None) -> QAgent:
    """The agent of a config, with a Flax module or the default network, and no weights."""
    encoding = env.encoding_name(config.encoding or None)
    design = Design(config.hidden, config.layer_norm, config.bfloat16)
    network = network or default_network(env, side, encoding, design)
    if not isinstance(network, nn.Module):
        raise ValueError(f"network must be an instance of a Flax Linen module, got {network!r}")
    spec = env.observation_spec(side, encoding)
    values = jax.eval_shape(network.init_with_output, jax.random.key(0), spec)[0]
    if values.shape != (shape := env.action_spec(side).mask_shape):
        raise ValueError(f"the network must give values of shape {shape}, not {values.shape}")
    each = config.network_each and players(env, side) > 1
    return QAgent(env, side, encoding, network, None, config.reward, config.discount, each)


def settings_of(trained: Any) -> dict[str, Any]:
    """The settings under which `untrained` gives the form of this agent."""
    if not isinstance(trained, QAgent):
        raise ValueError(f"start must be a trained agent or its path, got {trained!r}")
    settings = {"encoding": trained.encoding, "network_each": trained.network_each}
    if isinstance(design := getattr(trained.network, "design", None), Design):
        settings |= {"hidden": design.hidden, "layer_norm": design.layer_norm}
    return settings


def starting_from(learner: QAgent, trained: QAgent) -> QAgent:
    """The learner with another agent's weights, which may be from a variant of the game."""
    weights = jax.eval_shape(learner.fresh_weights, jax.random.key(0))
    ours, theirs = (
        (agent.side, agent.encoding, [leaf.shape for leaf in jax.tree.leaves(leaves)])
        for agent, leaves in ((learner, weights), (trained, trained.weights))
    )
    if ours != theirs:
        raise ValueError(f"start has the side, encoding and shapes {theirs}, and this run {ours}")
    return replace(learner, weights=trained.weights)
