"""DQN (Mnih et al. 2015) with double Q (van Hasselt et al. 2016), n-step returns and masks."""

from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import lax

from jaxgames.core.agent import Memory
from jaxgames.core.game import View
from jaxgames.core.learner import Experience, Iteration, Learner, Metrics, Transition
from jaxgames.learn.agent import QAgent
from jaxgames.learn.algorithms import replay
from jaxgames.learn.algorithms.dqn_config import Config
from jaxgames.ops import randomness
from jaxgames.ops.types import Bits, Params, PRNGKey

_ADAM = optax.scale_by_adam()


class TrainState(NamedTuple):
    """The two networks and the optimiser's state."""

    online: Params  # the weights that explore and are trained
    target: Params  # a running average of those, which is also the result of training
    optimiser: optax.ScaleByAdamState


class DQN(Learner[QAgent, Config, TrainState]):
    """Deep Q-learning from a replay buffer."""

    name = "dqn"
    agent_class = QAgent
    config_class = Config
    batch_setting = "batch_size"
    buffer_advice = "the replay buffer; lower replay_size"

    def init(self, weights: Params, key: PRNGKey) -> TrainState:
        return TrainState(weights, weights, _ADAM.init(weights))

    def init_buffer(self, example: Transition) -> Transition:
        config = self.config
        if config.replay_size < (least := config.games * self._span(example)):
            raise ValueError(f"replay_size must be at least {least:,} for these rewards and games")
        return replay.empty(example, config.replay_size // config.games)

    def agent(self, state: TrainState) -> QAgent:
        return self.player.with_weights(state.target)

    def train_chunk(
        self, state: TrainState, experience: Experience, iterations: Iteration
    ) -> tuple[TrainState, Experience, Metrics]:
        (state, experience), metrics = lax.scan(self._iterate, (state, experience), iterations)
        return state, experience, jax.tree.map(jnp.mean, metrics)

    def _iterate(
        self, carry: tuple[TrainState, Experience], iteration: Iteration
    ) -> tuple[tuple[TrainState, Experience], Metrics]:
        """Make one epsilon-greedy decision in every game, and then learn from the replay buffer."""
        config, (state, experience) = self.config, carry
        epsilon = anneal(config.epsilon, config.final_epsilon, iteration.progress)
        learning_rate = anneal(config.learning_rate, config.final_learning_rate, iteration.progress)
        online = self.player.with_weights(state.online)

        def policy(memory: Memory, view: View, key: PRNGKey) -> tuple[Memory, jax.Array, None]:
            return memory, epsilon_greedy(online, view, epsilon, randomness.bits(key)), None

        experience, transitions = experience.collect(online, iteration.key, policy)
        buffer = replay.add(experience.buffer, transitions, iteration.number)

        def sample_and_update(state: TrainState, index: jax.Array) -> tuple[TrainState, Metrics]:
            key = randomness.fold(iteration.key, -1 - index)  # the games fold in 0 and upwards
            bits = jax.vmap(randomness.bits)(self.split_over_devices(key, config.batch_size))
            batch = replay.sample(buffer, iteration.number + 1, bits, self._span(transitions))
            return self._update(state, batch, randomness.nth(bits, 1), learning_rate)

        updates = jnp.arange(config.updates, dtype=jnp.int32)
        state, metrics = lax.scan(sample_and_update, state, updates)
        return (state, experience.with_buffer(buffer)), jax.tree.map(jnp.mean, metrics)

    def _update(
        self, state: TrainState, batch: Transition, bits: Bits, learning_rate: jax.Array
    ) -> tuple[TrainState, Metrics]:
        """Take one step of Adam, and move the target network towards the result."""
        config = self.config
        gradient, metrics = self.gradient(state, batch, bits)
        if config.gradient_limit:
            gradient, _ = optax.clip_by_global_norm(config.gradient_limit).update(gradient, ())
        direction, optimiser = _ADAM.update(gradient, state.optimiser)
        online = jax.tree.map(lambda w, d: w - learning_rate * d, state.online, direction)
        tau = jnp.where(optimiser.count % config.target_period == 0, config.target_rate, 0)
        target = optax.incremental_update(online, state.target, tau.astype(jnp.float32))
        return TrainState(online, target, optimiser), metrics

    def gradient(self, state: TrainState, batch: Transition, bits: Bits) -> tuple[Params, Metrics]:
        """Return the gradient of the TD loss, averaged over devices, and the batch's metrics.

        Args:
            state: The networks.
            batch: This device's samples, with one axis in front.
            bits: uint32[samples], which pick the player whose estimate is trained in a team.
        """
        online = self.player.with_weights(state.online) if self.config.double_q else None
        targets = jax.vmap(q_target, (None, None, 0, 0))(online, self.agent(state), batch, bits)

        def td_loss(weights: Params) -> tuple[jax.Array, jax.Array]:
            agent = self.player.with_weights(weights)
            values = jax.vmap(agent.value_of)(batch.view, batch.action, bits)
            if self.config.loss == "rmse":
                return optax.squared_error(values, targets).mean(), values.mean()
            return optax.huber_loss(values, targets, delta=2.0).mean(), values.mean()

        on_this_device = jax.value_and_grad(td_loss, has_aux=True)(state.online)
        (loss, value), gradient = self.mean_over_devices(on_this_device)
        if self.config.loss == "rmse":  # the root is taken last, so that it is the whole batch's
            loss = jnp.sqrt(loss + 1e-12)
            gradient = jax.tree.map(lambda part: part / (2 * loss), gradient)
        return gradient, {"loss": loss, "value": value}

    def checkpoint_parts(self, state: TrainState, buffer: Transition) -> Mapping[str, object]:
        return {
            "online": state.online,
            "target": state.target,
            "adam.count": state.optimiser.count,
            "adam.mu": state.optimiser.mu,
            "adam.nu": state.optimiser.nu,
            "replay.view": buffer.view,
            "replay.action": buffer.action,
            "replay.reward": buffer.reward,
            "replay.discount": buffer.discount,
            "replay.ended": buffer.ended,
            "replay.next_view": buffer.next_view,
        }

    def _span(self, transitions: Transition) -> int:
        """Return how many decisions one sample spans, given a transition for each game.

        Where each member of a side is paid by itself, `n_step` counts one member's own turns.
        """
        return self.config.n_step * max((1, *transitions.reward.shape[1:]))


def anneal(start: float, end: float, progress: jax.Array) -> jax.Array:
    """Return the value of a linear schedule at a progress from 0 to 1."""
    return start + (end - start) * progress


def epsilon_greedy(agent: QAgent, view: View, epsilon: jax.Array, bits: Bits) -> jax.Array:
    """Return a random one of the choices with probability `epsilon`, and else the greedy one."""
    random_action = randomness.choose(bits, agent.env.choices(view))
    explores = (bits >> 8).astype(jnp.float32) < epsilon * 2**24
    return jnp.where(explores, random_action, agent.greedy(view))


def q_target(
    online: QAgent | None, target: QAgent, transition: Transition, bits: Bits
) -> jax.Array:
    """Return float32[]: the reward, plus the discounted value of the next move.

    Args:
        online: For double Q-learning, the network that picks the next move; otherwise None.
        target: The network that values the next move, and picks it if `online` is None.
        transition: One sample.
        bits: Pick the player whose estimate is used, in a team that moves at once.
    """
    view, reward = transition.next_view, jnp.asarray(transition.reward)
    if reward.ndim:
        reward = reward[target.env.member(transition.view)]
    if online is None:
        return reward + transition.discount * target.best_value(view, bits)
    return reward + transition.discount * target.value_of(view, online.greedy(view), bits)
