"""The agents that learners train: a network and its weights, with a rule for choosing a move."""

import abc
import math
import os
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple, Self, cast

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax.typing import VariableDict

from jaxgames.core.agent import Agent, Analysis, Memory
from jaxgames.core.arguments import check_view
from jaxgames.core.encoding import Features
from jaxgames.core.env import Env
from jaxgames.core.game import View, has_choice
from jaxgames.core.options import Options
from jaxgames.core.run_config import RunConfig
from jaxgames.learn import networks
from jaxgames.learn.checks import explain_failure
from jaxgames.learn.networks import Design, MoveScorer
from jaxgames.ops import randomness
from jaxgames.ops.batching import masked_scores
from jaxgames.ops.types import Bits, Params, PRNGKey, PyTree

_MASKED_LOGIT = -1e9  # finite, so that a masked move adds 0 to an entropy, and not NaN


class _Input(NamedTuple):
    """What a network is applied to in one position."""

    encoded: PyTree  # the observation or, for a `MoveScorer`, what the moves' features are made of
    member: jax.Array | None  # int32[] whose network to use, if players in turn have one each


@dataclass(frozen=True, eq=False)
class NetworkAgent(Agent):
    """An agent whose weights are a Flax network's, and which can be trained, saved and loaded.

    A subclass writes `default_network` and `act`. If its network takes more than an observation,
    as a recurrent one does, it also writes `init` and `fresh_weights`. Further fields need
    defaults, and are saved with the weights if they are numbers or strings.
    """

    encoding: str
    network: nn.Module
    weights: Params | None = field(repr=False)  # None until there are any
    reward: str = "game"  # the name of the reward that it was trained on
    discount: float = 1.0  # the discount that it was trained with
    network_each: bool = False  # whether the weights have an axis of the side's players in front
    # The seed that plays, if the agent was named by a run folder that holds several.
    seed_of_run: int | None = field(default=None, metadata={"stored": False})

    # Every subclass by name. A weights file holds no code, so it names its agent's class.
    classes: ClassVar[dict[str, type["NetworkAgent"]]] = {}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if getattr(cls.classes.get(cls.__name__), "__module__", None) == __name__:
            raise ValueError(f"the library has a {cls.__name__}; give your class another name")
        cls.classes[cls.__name__] = cls

    @staticmethod
    @abc.abstractmethod
    def default_network(env: Env, side: str, encoding: str, design: Design) -> nn.Module:
        """Return the network to use where the caller gives none.

        If the module keeps `design` as an attribute of that name, a file loads without `network=`.
        """

    def check_network(self) -> None:
        """Raise a ValueError if the network's outputs do not suit this kind of agent."""

    def fresh_weights(self, key: PRNGKey) -> Params:
        """Return untrained weights."""
        spec = self.env.observation_spec(self.side, self.encoding)
        blank = jnp.zeros(spec.shape, spec.dtype)
        if not self.network_each:
            return self.network.init(key, blank)
        keys = jax.random.split(key, count_players(self.env, self.side))
        return jax.vmap(self.network.init, (0, None))(keys, blank)

    def first_weights(self, key: PRNGKey) -> Params:
        """Return the weights that training begins with: the agent's own, or else fresh ones."""
        return self.fresh_weights(key) if self.weights is None else self.weights

    def with_weights(self, weights: Params) -> Self:
        """Return the same agent with other weights."""
        return replace(self, weights=weights)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a safetensors file, which `jaxgames.agent(env, side, path)` loads again."""
        from jaxgames.learn import weights  # it imports this module

        weights.save(self, path)

    @jax.jit
    def outputs(self, view: View) -> PyTree:
        """Return the network's outputs for a view, as float32 and with no move masked.

        They can be differentiated with respect to the weights, on any device and under `vmap`.
        """
        given = self._input(view)
        if not self._scores_each_move:
            return self._apply_to_observation(given)
        shape = self.env.action_spec(self.side).mask_shape
        entries = jnp.arange(math.prod(shape), dtype=jnp.int32)
        each = jax.vmap(_apply_to_move, (0, None, None))(entries, self, given)
        return jax.tree.map(lambda x: x.reshape(shape), each)

    @property
    def _variables(self) -> VariableDict:
        if self.weights is None:
            raise ValueError("the agent has no weights; with_weights gives one that can play")
        return cast(VariableDict, self.weights)

    @property
    def _scores_each_move(self) -> bool:
        return isinstance(networks.default_body(self.network), MoveScorer)

    def _output_shapes(self) -> PyTree:
        spec = self.env.observation_spec(self.side, self.encoding)
        return jax.eval_shape(self.network.init_with_output, jax.random.key(0), spec)[0]

    def _input(self, view: View) -> _Input:
        """Encode a view. Only the default networks take the encoding's own sparse form."""
        encoding = self.env.encodings[self.encoding]
        is_default = networks.default_body(self.network) is not None
        if self._scores_each_move if encoding.describe else is_default:
            encoded = encoding.encode(self.env, view)
        else:
            encoded = self.env.observe(view, self.encoding)
        in_turn = self.network_each and self.env.members(self.side) > 1
        return _Input(encoded, self.env.member(view) if in_turn else None)

    def _apply_to_observation(self, given: _Input) -> PyTree:
        if given.member is not None or not self.network_each:
            return self._apply(*given)
        players = np.arange(count_players(self.env, self.side))

        def own_rows(each: jax.Array) -> jax.Array:
            """Give each of the players who move at once its own row from its own network."""
            if each.ndim == 1:  # one value for the whole side
                return each.mean()
            rows = each.reshape(len(players), len(players), -1)[players, players]
            return rows.reshape(each.shape[1:])

        return jax.tree.map(own_rows, self._apply_each(given.encoded))

    def _apply(self, observation: jax.Array | Features, player: jax.Array | None) -> PyTree:
        """Apply one player's network, or for None the network that all the players share."""
        if player is None:
            return _as_float32(self.network.apply(self._variables, observation))
        return jax.tree.map(lambda each: each[player], self._apply_each(observation))

    def _apply_each(self, observation: jax.Array | Features) -> PyTree:
        return _as_float32(jax.vmap(self.network.apply, (0, None))(self._variables, observation))


@dataclass(frozen=True, eq=False)
class QAgent(NetworkAgent):
    """An agent that takes the move with the highest Q-value.

    Its network maps one observation to values shaped like the side's mask. Where players move at
    once, each one's values estimate the return of the whole team.
    """

    default_network = staticmethod(networks.q_network)

    def check_network(self) -> None:
        values, shape = self._output_shapes(), self.env.action_spec(self.side).mask_shape
        found = jax.tree.map(lambda x: x.shape, values)
        with explain_failure(f"the network must give values of shape {shape}, not {found}"):
            chex.assert_trees_all_equal_shapes(values, np.empty(shape))

    @jax.jit
    def values(self, view: View, wanted: jax.Array) -> jax.Array:
        """Return the Q-value of each move in the mask `wanted`, and -inf for the others.

        A CPU skips the other moves, in a way that cannot be differentiated. `outputs` and
        `value_of` can be.
        """
        given = self._input(view)
        if self._scores_each_move:
            return masked_scores(wanted.ravel(), _apply_to_move, self, given).reshape(wanted.shape)
        return jnp.where(wanted, self._apply_to_observation(given), -jnp.inf)

    def greedy(self, view: View) -> jax.Array:
        """Return the choice with the highest Q-value. It is legal even if the values are NaN."""
        choices = self.env.choices(view)
        values = jnp.nan_to_num(self.values(view, choices & has_choice(choices)[..., None]))
        return jax.lax.argmax(jnp.where(choices, values, -jnp.inf), choices.ndim - 1, jnp.int32)

    @jax.jit
    def value_of(self, view: View, action: jax.Array, bits: Bits) -> jax.Array:
        """Return float32[]: the Q-value of one action.

        Players who move at once each estimate it, and the random `bits` pick one estimate. For any
        other side they are not used.
        """
        player, given = self._pick_player(view, bits), self._input(view)
        entry = player * self.env.action_spec(self.side).moves + action.ravel()[player]
        if self._scores_each_move:
            return _apply_to_move(entry, self, given)
        return self._apply_to_observation(given).ravel()[entry]

    def best_value(self, view: View, bits: Bits) -> jax.Array:
        """Return float32[]: the Q-value of the greedy action, with `bits` as for `value_of`."""
        best = self.values(view, self.env.choices(view)).max(axis=-1)
        return best.ravel()[self._pick_player(view, bits)]

    def _pick_player(self, view: View, bits: Bits) -> jax.Array | int:
        """Return a random player who has a choice, among players who move at once."""
        if not self.env.action_spec(self.side).shape:
            return 0
        return randomness.choose(bits, has_choice(self.env.choices(view)).ravel())

    @jax.jit
    def act(self, memory: Memory, view: View, key: PRNGKey) -> tuple[Memory, jax.Array]:
        check_view(view, [self.side])
        return memory, self.greedy(view)

    @jax.jit
    def analyse(self, memory: Memory, view: View, key: PRNGKey) -> Analysis:
        """Return the Q-value of each choice, in the game's own units of reward."""
        check_view(view, [self.side])
        return Analysis(self.values(view, self.env.choices(view)) * self.env.reward_unit)


@dataclass(frozen=True, eq=False)
class PolicyAgent(NetworkAgent):
    """An agent that samples its move from a policy, and also estimates the value of a view.

    Its network maps one observation to a pair: logits shaped like the side's mask, and a value.
    That is a scalar, or else is shaped like the mask and is then averaged over the choices.
    """

    default_network = staticmethod(networks.policy_value_network)

    def check_network(self) -> None:
        outputs, shape = self._output_shapes(), self.env.action_spec(self.side).mask_shape
        found = jax.tree.map(lambda x: x.shape, outputs)
        value_shape = shape if found == (shape, shape) else ()
        rule = f"the network must give logits of shape {shape} and a value of shape (), not {found}"
        with explain_failure(rule):
            chex.assert_trees_all_equal_shapes(outputs, (np.empty(shape), np.empty(value_shape)))

    def policy_and_value(self, view: View) -> tuple[jax.Array, jax.Array]:
        """Return the policy and the value of a view. Both can be differentiated.

        Returns:
            Log-probabilities shaped like the side's mask, which are about -1e9 for moves that are
            not among `env.choices`, and the value as float32[], in the env's `reward_unit`.
        """
        (logits, value), choices = self.outputs(view), self.env.choices(view)
        log_policy = jax.nn.log_softmax(jnp.where(choices, logits, _MASKED_LOGIT))
        return log_policy, value.mean(where=choices) if value.ndim else value

    @jax.jit
    def act(self, memory: Memory, view: View, key: PRNGKey) -> tuple[Memory, jax.Array]:
        check_view(view, [self.side])
        log_policy = jnp.nan_to_num(self.policy_and_value(view)[0])
        masked = jnp.where(self.env.choices(view), log_policy, -jnp.inf)  # legal even after NaN
        return memory, jax.random.categorical(key, masked).astype(jnp.int32)


@jax.jit
def _apply_to_move(entry: jax.Array, agent: NetworkAgent, given: _Input) -> PyTree:
    """Apply a `MoveScorer` to the features of one entry of the side's flattened mask."""
    move_features = agent.env.encodings[agent.encoding].describe
    assert move_features is not None
    player = given.member
    if agent.network_each and player is None:
        player = entry // agent.env.action_spec(agent.side).moves
    return agent._apply(move_features(agent.env, given.encoded, entry), player)


def _as_float32[T](outputs: T) -> T:
    return jax.tree.map(lambda x: jnp.asarray(x, jnp.float32), outputs)


def count_players(env: Env, side: str) -> int:
    """Return the number of a side's players, whether they move in turn or at once."""
    in_turn = env.members(side)
    return in_turn if in_turn > 1 else math.prod(env.action_spec(side).shape)


def make_untrained(
    env: Env,
    side: str,
    config: RunConfig,
    network: nn.Module | None = None,
    agent_class: type[NetworkAgent] = QAgent,
    flatten: bool | None = None,
) -> NetworkAgent:
    """Return the agent that a run's settings describe, with no weights.

    Args:
        env: The game.
        side: The side that the agent plays.
        config: Gives the encoding, the reward and the layers of the default network.
        network: A Flax module to use in place of the default network.
        agent_class: The kind of agent to make.
        flatten: That of the `Design` of stored weights. By default the encoding decides.
    """
    encoding = env.encoding_name(config.encoding or None)
    flatten = networks.must_flatten(env, side, encoding) if flatten is None else flatten
    design = Design(config.hidden, config.layer_norm, config.bfloat16, flatten)
    network = network or agent_class.default_network(env, side, encoding, design)
    if not isinstance(network, nn.Module):
        raise ValueError(f"network must be an instance of a Flax Linen module, got {network!r}")
    each = config.network_each and count_players(env, side) > 1
    agent = agent_class(env, side, encoding, network, None, config.reward, config.discount, each)
    agent.check_network()
    return agent


def settings_of(trained: NetworkAgent) -> Options:
    """Return the settings that give an untrained agent the form of this one."""
    settings = {"encoding": trained.encoding, "network_each": trained.network_each}
    if design := networks.design_of(trained.network):
        settings |= {"hidden": design.hidden, "layer_norm": design.layer_norm}
    return settings


def take_weights(player: NetworkAgent, trained: NetworkAgent) -> NetworkAgent:
    """Return `player` with the weights of a trained agent, which may be of a variant game."""

    def form(agent: NetworkAgent, weights: object) -> object:
        return agent.side, agent.encoding, [leaf.shape for leaf in jax.tree.leaves(weights)]

    ours = form(player, jax.eval_shape(player.fresh_weights, jax.random.key(0)))
    theirs = form(trained, trained.weights)
    if ours != theirs:
        raise ValueError(f"start has the side, encoding and shapes {theirs}, and this run {ours}")
    return replace(player, weights=trained.weights)
