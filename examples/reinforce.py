"""REINFORCE (Williams 1992) with a learned baseline, as a `jaxgames.Learner`.

python examples/reinforce.py
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import optax

import jaxgames


@dataclass(frozen=True)
class Settings(jaxgames.RunConfig):
    """REINFORCE's own settings, beside those of every run."""

    learning_rate: float = 3e-3
    entropy_bonus: float = 0.01

    traced = ("learning_rate", "entropy_bonus")  # so that other values compile nothing


class Reinforce(jaxgames.Learner):
    """Play a chunk with the policy, and then take one step of Adam on all of its decisions."""

    agent_class = jaxgames.PolicyAgent
    config_class = Settings

    def init(self, weights, key):
        return weights, optax.adam(self.config.learning_rate).init(weights)

    def agent(self, state):
        return self.player.with_weights(state[0])

    def train_chunk(self, state, experience, iterations):
        agent, (weights, adam) = self.agent(state), state

        def play(experience, iteration):
            return experience.collect(agent, iteration.key)

        experience, transitions = jax.lax.scan(play, experience, iterations)  # [chunk, games]
        gradient, metrics = jax.grad(self.loss, has_aux=True)(weights, transitions)
        gradient = self.mean_over_devices(gradient)
        updates, adam = optax.adam(self.config.learning_rate).update(gradient, adam)
        return (optax.apply_updates(weights, updates), adam), experience, metrics

    def loss(self, weights, transitions):
        """Return the mean loss over a chunk's decisions, and the metrics to log."""
        network = jax.vmap(jax.vmap(self.player.with_weights(weights).policy_and_value))
        log_policy, value = network(transitions.view)
        _, next_value = network(transitions.next_view)
        advantage = jax.lax.stop_gradient(returns(transitions, next_value)) - value

        taken = jnp.take_along_axis(log_policy, transitions.action[..., None], axis=-1)
        log_probability = taken.reshape(*value.shape, -1).sum(axis=-1)  # of a team's joint move
        entropy = -(jnp.exp(log_policy) * log_policy).sum(axis=-1).mean()
        policy_loss = -(log_probability * jax.lax.stop_gradient(advantage)).mean()
        loss = policy_loss + 0.5 * (advantage**2).mean() - self.config.entropy_bonus * entropy
        return loss, {"loss": loss, "entropy": entropy}


def returns(transitions, next_value):
    """Return each decision's discounted return. The value stands in where play was cut off."""

    def step_back(later, now):
        transition, value = now
        rest = jnp.where(transition.ended, value, later)
        total = transition.reward + transition.discount * rest
        return total, total

    return jax.lax.scan(step_back, next_value[-1], (transitions, next_value), reverse=True)[1]


if __name__ == "__main__":
    env = jaxgames.make("ghostbusters")
    settings = {"games": 64, "chunk": 8, "steps": 100_000, "hidden": (32,), "learning_rate": 0.02}
    run = jaxgames.train(env, "ghost", "random", algorithm=Reinforce, **settings)
    print(jaxgames.match(env, run.agent, "random"))
