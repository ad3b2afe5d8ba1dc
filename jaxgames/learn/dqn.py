"""DQN (Mnih et al. 2015) with double Q (van Hasselt et al. 2016), n-step returns and masks.

`init` and `train_chunk` are pure. They are written for one seed and one device's share of the
games; `learn.spread` runs them for all.
"""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import lax

from jaxgames.core import randomness
from jaxgames.core.agent import Agent
from jaxgames.core.devices import GAMES
from jaxgames.core.env import Env
from jaxgames.learn import replay
from jaxgames.learn.agent import QAgent
from jaxgames.learn.config import Config
from jaxgames.learn.networks import default_network
from jaxgames.learn.replay import Transition
from jaxgames.wrappers import AutoReset, VersusOpponent

_OPTIMISER = optax.chain(optax.clip_by_global_norm(10.0), optax.scale_by_adam())


class Brain(NamedTuple):
    """What every device has a copy of."""

    weights: Any
    target_weights: Any  # a running average of the weights, and what a run gives in the end
    optimiser: Any
    key: jax.Array  # uint32[2], which never changes: the iteration's number is folded in


class Experience(NamedTuple):
    """What is shared out among devices. Each leaf has an axis of games in front."""

    games: Any
    buffer: Transition


class Totals(NamedTuple):
    """Three sums over a chunk and two means, each float32[]."""

    games: jax.Array  # that finished
    score: jax.Array  # of those, side 0's
    illegal: jax.Array  # actions of the opponent
    loss: jax.Array
    value: jax.Array  # the network's, for the samples


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class DQN:
    """A learner for one side against an opponent."""

    env: AutoReset  # around a `VersusOpponent`
    agent: QAgent  # without weights
    config: Config = field(metadata={"static": True})

    @classmethod
    def against(
        cls, env: Env[Any], side: str, opponent: Agent, config: Config, network: Any = None
    ) -> Self:
        """The learner for a side, with a Flax module or the default network."""
        encoding = env.encoding_name(config.encoding or None)
        network = network or default_network(env, side, encoding, config.hidden)
        if not isinstance(network, nn.Module):
            raise ValueError(f"network must be an instance of a Flax Linen module, got {network!r}")
        spec = env.observation_spec(side, encoding)
        values = jax.eval_shape(network.init_with_output, jax.random.key(0), spec)[0]
        if values.shape != (shape := env.action_spec(side).mask_shape):
            raise ValueError(f"the network must give values of shape {shape}, not {values.shape}")
        agent = QAgent(env, side, encoding, network, weights=None)
        return cls(AutoReset(VersusOpponent(env, side, opponent)), agent, config)

    def init(self, seed: jax.Array) -> tuple[Brain, Experience]:
        """Fresh weights, new games and an empty buffer."""
        keys = jax.random.split(jax.random.key(seed, impl="threefry2x32"), 3)
        games = jax.vmap(self.env.reset)(self._keys(keys[0], self.config.games))
        spec = self.agent.env.observation_spec(self.agent.side, self.agent.encoding)
        weights = self.agent.network.init(keys[1], jnp.zeros(spec.shape, spec.dtype))
        brain = Brain(weights, weights, _OPTIMISER.init(weights), jax.random.key_data(keys[2]))
        view, zeros = jax.vmap(self.env.view)(games), jax.vmap(lambda _: jnp.float32(0))(games)
        actions = jax.vmap(lambda _: self.env.idle(self.agent.side))(games)
        example = Transition(view, actions, zeros, zeros, zeros.astype(bool), view)
        buffer = replay.empty(example, self.config.replay_size // self.config.games)
        return brain, Experience(games, buffer)

    def train_chunk(
        self, brain: Brain, experience: Experience, first: jax.Array
    ) -> tuple[Brain, Experience, Totals]:
        """Iterations from number `first`. In each, all games move once and the network learns."""
        config = self.config

        def iterate(carry: tuple[Brain, Experience], number: jax.Array) -> tuple[Any, Totals]:
            brain, (games, buffer) = carry
            key = randomness.fold(jax.random.wrap_key_data(brain.key, impl="threefry2x32"), number)
            epsilon = self.annealed(config.epsilon, config.final_epsilon, number)
            rate = self.annealed(config.learning_rate, config.final_learning_rate, number)
            games, transitions, sums = self.collect(brain.weights, games, key, epsilon)
            buffer = replay.add(buffer, transitions, number)

            def update(brain: Brain, index: jax.Array) -> tuple[Brain, Any]:
                keys = self._keys(randomness.fold(key, -1 - index), config.batch_size)
                words = jax.vmap(randomness.word)(keys)
                return self.learn(
                    brain, replay.sample(buffer, number + 1, words, config.n_step), rate
                )

            brain, (loss, value) = lax.scan(
                update, brain, jnp.arange(config.updates, dtype=jnp.int32)
            )
            totals = Totals._make([*sums.sum(axis=0), loss.mean(), value.mean()])
            return (brain, Experience(games, buffer)), totals

        numbers = first + jnp.arange(config.chunk, dtype=jnp.int32)
        (brain, experience), each = lax.scan(iterate, (brain, experience), numbers)
        sums = lax.psum([column.sum() for column in each[:3]], GAMES)
        means = lax.pmean([column.mean() for column in each[3:]], GAMES)
        return brain, experience, Totals._make(sums + means)

    def collect(
        self, weights: Any, games: Any, key: jax.Array, epsilon: jax.Array
    ) -> tuple[Any, Transition, jax.Array]:
        """One epsilon-greedy decision in each game. Also gives its share of the sums."""
        agent, env = self.with_weights(weights), self.env

        def decide(game: Any, key: jax.Array) -> tuple[Any, Transition, jax.Array]:
            view = env.view(game)
            action = explore(agent, view, epsilon, randomness.word(randomness.fold(key, -2)))
            game, step = env.step(game, action, key)
            transition = Transition(
                view=view,
                action=action,
                reward=step.reward / env.reward_unit,
                discount=jnp.where(step.terminated, 0, jnp.float32(self.config.discount)),
                ended=step.terminated | step.truncated,
                next_view=env.view(step.final_state),
            )
            counts = [
                transition.ended,
                transition.ended * env.score(step.final_state),
                step.illegal,
            ]
            return game, transition, jnp.stack(counts, dtype=jnp.float32)

        return jax.vmap(decide)(games, self._keys(key, self.config.games))

    def learn(self, brain: Brain, batch: Transition, rate: jax.Array) -> tuple[Brain, Any]:
        """One step of Adam. Also gives the loss and the mean value."""
        gradient, metrics = self.gradient(brain, batch)
        direction, optimiser = _OPTIMISER.update(gradient, brain.optimiser)
        weights = jax.tree.map(lambda w, d: w - rate * d, brain.weights, direction)
        target = optax.incremental_update(weights, brain.target_weights, self.config.target_rate)
        return Brain(weights, target, optimiser, brain.key), metrics

    def gradient(self, brain: Brain, batch: Transition) -> tuple[Any, Any]:
        """Of the Huber loss over the batches of all devices."""
        online, target = self.with_weights(brain.weights), self.with_weights(brain.target_weights)
        goals = jax.vmap(double_q_target, (None, None, 0))(online, target, batch)

        def loss(weights: Any) -> tuple[jax.Array, Any]:
            values = jax.vmap(self.with_weights(weights).value_of)(batch.view, batch.action)
            mean = optax.huber_loss(values, goals, delta=2.0).mean()
            return mean, (mean, values.mean())

        # Each device's gradient is its own alone, since `shard_map` runs with `check_vma=False`.
        gradient, metrics = jax.grad(loss, has_aux=True)(brain.weights)
        return lax.pmean(gradient, GAMES), metrics

    def with_weights(self, weights: Any) -> QAgent:
        """The agent that these weights make."""
        return replace(self.agent, weights=weights)

    def annealed(self, start: float, end: float, iteration: jax.Array) -> jax.Array:
        """A straight line that does not depend on `steps`, so that a run can be extended."""
        progress = iteration.astype(jnp.float32) * (self.config.games / self.config.anneal_steps)
        return start + (end - start) * jnp.minimum(progress, 1)

    def _keys(self, key: jax.Array, count: int) -> jax.Array:
        """This device's share of `count` keys."""
        own = count // lax.axis_size(GAMES)
        numbers = lax.axis_index(GAMES) * own + jnp.arange(own, dtype=jnp.int32)
        return jax.vmap(randomness.fold, (None, 0))(key, numbers)


def explore(agent: QAgent, view: Any, epsilon: jax.Array, word: jax.Array) -> jax.Array:
    """With chance `epsilon` a random legal move, and otherwise the greedy one."""
    random = randomness.choose(word, agent.env.legal_actions(view))
    explores = (word >> 8).astype(jnp.float32) < epsilon * 2**24
    return jnp.where(explores, random, agent.greedy(view))


def double_q_target(online: QAgent, target: QAgent, transition: Transition) -> jax.Array:
    """The online network picks the next legal move, and the target network values it."""
    next_value = target.value_of(transition.next_view, online.greedy(transition.next_view))
    return transition.reward + transition.discount * next_value
