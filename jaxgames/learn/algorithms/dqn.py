"""DQN (Mnih et al. 2015) with double Q (van Hasselt et al. 2016), n-step returns and masks.

`init` and `train_chunk` are pure. They are written for one seed and one device's share of the
games; `learn.spread` runs them for all.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax

from jaxgames.core.agent import Agent
from jaxgames.learn.agent import QAgent
from jaxgames.learn.algorithms import replay
from jaxgames.learn.algorithms.replay import Transition
from jaxgames.learn.config import Config
from jaxgames.learn.opponents import Lineup
from jaxgames.ops import randomness
from jaxgames.ops.devices import GAMES
from jaxgames.ops.types import Bits, PRNGKey
from jaxgames.wrappers import AutoReset, VersusOpponent

_ADAM = optax.scale_by_adam()


class Brain(NamedTuple):
    """What every device has a copy of."""

    weights: Any
    target_weights: Any  # they trail the weights, and are what a run gives in the end
    optimiser: Any
    key: PRNGKey  # uint32[2], which never changes: the iteration's number is folded in
    pool: Any  # in self-play, past weights of the other side, stacked


class Experience(NamedTuple):
    """What is shared out among devices. Each leaf has an axis of games, or of rows, in front."""

    games: Any  # see `Lineup`
    buffer: Transition


class Totals(NamedTuple):
    """Three sums over a chunk, each float32[opponents], and two means."""

    games: jax.Array  # that finished
    score: jax.Array  # of those, side 0's
    illegal: jax.Array  # actions of the opponent
    loss: jax.Array
    value: jax.Array  # the network's, for the samples


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class DQN:
    """A learner for one side."""

    agent: QAgent  # with the weights to start from, or None for fresh ones
    lineup: Lineup
    config: Config = field(metadata={"static": True})
    # float32[] the share of the schedules that an iteration takes. It is an array, so that a run
    # of another length needs no other program.
    anneal_rate: np.float32
    preset: str = field(default="default", metadata={"static": True})  # for the run's record

    @classmethod
    def against(
        cls, agent: QAgent, opponents: Sequence[Agent], config: Config, rival: QAgent | None = None
    ) -> Self:
        """The learner that meets some opponents and, in self-play, past versions of a rival."""
        versus = partial(
            VersusOpponent,
            agent.env,
            agent.side,
            decisions_only=agent.env.simultaneous,
            reward=config.reward,
            discount=config.discount,
        )
        lineup = Lineup.of(versus, opponents, rival, config.pool)
        dqn = cls(agent, lineup, config, np.float32(0)).lasting(config.rounded_steps)
        if config.games % dqn.lineup.columns:
            raise ValueError(
                f"games must be a multiple of {dqn.lineup.columns} for these opponents"
            )
        if config.replay_size < (least := config.games * config.n_step * dqn.stride):
            raise ValueError(f"replay_size must be at least {least:,} for these rewards and games")
        return dqn

    def lasting(self, steps: int) -> Self:
        """Return the learner whose schedules span so many decisions, or else `anneal_steps`."""
        length = self.config.anneal_steps or steps
        return replace(self, anneal_rate=np.float32(self.config.games / length))

    @property
    def stride(self) -> int:
        """Decisions from one of a player's to its next, if each is paid by itself; otherwise 1."""
        return max((1, *self.lineup.envs[0].reward_shape))

    def init(self, seed: jax.Array) -> tuple[Brain, Experience]:
        """The first weights, new games and an empty buffer."""
        config, keys = self.config, jax.random.split(jax.random.key(seed, impl="threefry2x32"), 4)
        weights, pool = _first_weights(self.agent, keys[1]), None
        if self.lineup.pooled:
            rival = _first_weights(self.lineup.envs[-1].opponent, keys[3])
            pool = jax.tree.map(lambda x: jnp.stack([x] * config.pool), rival)
        brain = Brain(weights, weights, _ADAM.init(weights), jax.random.key_data(keys[2]), pool)

        def begin(env: AutoReset, _: None, key: PRNGKey) -> tuple[Any, Transition]:
            game = env.reset(key)
            view, idle = env.view(game), env.idle(self.agent.side)
            return game, Transition(view, idle, game.unpaid, game.weight, game.unreported, view)

        nothing = [None] * len(self.lineup.envs)
        games, example = self.lineup.map(begin, pool, nothing, self._keys(keys[0], config.games))
        return brain, Experience(games, replay.empty(example, config.replay_size // config.games))

    def train_chunk(
        self, brain: Brain, experience: Experience, first: jax.Array
    ) -> tuple[Brain, Experience, Totals]:
        """Iterations from number `first`. In each, all games move once and the network learns."""
        config, span = self.config, self.config.n_step * self.stride

        def iterate(carry: tuple[Brain, Experience], number: jax.Array) -> tuple[Any, Totals]:
            brain, (games, buffer) = carry
            key = randomness.fold(jax.random.wrap_key_data(brain.key, impl="threefry2x32"), number)
            epsilon = self.annealed(config.epsilon, config.final_epsilon, number)
            rate = self.annealed(config.learning_rate, config.final_learning_rate, number)
            games, transitions, sums = self.collect(brain, games, key, epsilon)
            buffer = replay.add(buffer, transitions, number)

            def update(brain: Brain, index: jax.Array) -> tuple[Brain, Any]:
                keys = self._keys(randomness.fold(key, -1 - index), config.batch_size)
                words = jax.vmap(randomness.bits)(keys)
                batch = replay.sample(buffer, number + 1, words, span)
                return self.learn(brain, batch, randomness.nth(words, 1), rate)

            updates = jnp.arange(config.updates, dtype=jnp.int32)
            brain, (loss, value) = lax.scan(update, brain, updates)
            totals = Totals._make([*sums.T, loss.mean(), value.mean()])
            return (brain, Experience(games, buffer)), totals

        numbers = first + jnp.arange(config.chunk, dtype=jnp.int32)
        (brain, experience), each = lax.scan(iterate, (brain, experience), numbers)
        # The next loss would show weights that the last update broke, but they may be saved first.
        sound = jnp.array([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(brain.weights)])
        each = each._replace(loss=jnp.where(sound.all(), each.loss, jnp.nan))
        sums = lax.psum([column.sum(axis=0) for column in each[:3]], GAMES)
        means = lax.pmean([column.mean() for column in each[3:]], GAMES)
        return brain, experience, Totals._make(sums + means)

    def collect(
        self, brain: Brain, games: Any, key: PRNGKey, epsilon: jax.Array
    ) -> tuple[Any, Transition, jax.Array]:
        """One epsilon-greedy decision in each game. Also gives its share of the sums."""
        discount = self.config.discount ** (1 / self.stride)

        def play(env: AutoReset, game: Any, action: jax.Array, key: PRNGKey) -> Any:
            view, (game, step) = env.view(game), env.step(game, action, key)
            final, ended = step.final_state, step.terminated | step.truncated
            transition = Transition(
                view=view,
                action=action,
                reward=step.reward / env.reward_unit,
                discount=jnp.where(step.terminated, 0, final.weight * discount),
                ended=ended,
                next_view=env.view(final),
            )
            counts = jnp.stack([ended, ended * env.score(final), step.illegal], dtype=jnp.float32)
            return game, (transition, counts)

        keys = self._keys(key, self.config.games)
        _, views = self.lineup.map(
            lambda env, game, _: (None, env.view(game)), brain.pool, games, keys
        )
        words = jax.vmap(lambda key: randomness.bits(randomness.fold(key, -2)))(keys)
        agent = self.with_weights(brain.weights)
        actions = jax.vmap(explore, (None, 0, None, 0))(agent, views, epsilon, words)
        games, (transitions, counts) = self.lineup.map(play, brain.pool, games, actions, keys)
        return games, transitions, self.lineup.sums(counts)

    def learn(
        self, brain: Brain, batch: Transition, words: jax.Array, rate: jax.Array
    ) -> tuple[Brain, Any]:
        """One step of Adam. Also gives the loss and the mean value."""
        config, (gradient, metrics) = self.config, self.gradient(brain, batch, words)
        if config.gradient_limit:
            gradient, _ = optax.clip_by_global_norm(config.gradient_limit).update(gradient, ())
        direction, optimiser = _ADAM.update(gradient, brain.optimiser)
        weights = jax.tree.map(lambda w, d: w - rate * d, brain.weights, direction)
        pace = jnp.where(optimiser.count % config.target_period == 0, config.target_rate, 0)
        target = optax.incremental_update(weights, brain.target_weights, pace.astype(jnp.float32))
        return brain._replace(weights=weights, target_weights=target, optimiser=optimiser), metrics

    def gradient(self, brain: Brain, batch: Transition, words: jax.Array) -> tuple[Any, Any]:
        """Of the loss over the batches of all devices."""
        online, target = self.with_weights(brain.weights), self.with_weights(brain.target_weights)
        picker = online if self.config.double_q else None
        goals = jax.vmap(q_target, (None, None, 0, 0))(picker, target, batch, words)

        def loss(weights: Any) -> tuple[jax.Array, jax.Array]:
            values = jax.vmap(self.with_weights(weights).value_of)(batch.view, batch.action, words)
            if self.config.loss == "rmse":
                return optax.squared_error(values, goals).mean(), values.mean()
            return optax.huber_loss(values, goals, delta=2.0).mean(), values.mean()

        # Each device's gradient is its own alone, since `shard_map` runs with `check_vma=False`.
        own = jax.value_and_grad(loss, has_aux=True)(brain.weights)
        (mean, value), gradient = lax.pmean(own, GAMES) if lax.axis_size(GAMES) > 1 else own
        if self.config.loss == "rmse":  # the root is taken last, so that it is the whole batch's
            mean = jnp.sqrt(mean + 1e-12)
            gradient = jax.tree.map(lambda part: part / (2 * mean), gradient)
        return gradient, (mean, value)

    def with_weights(self, weights: Any) -> QAgent:
        """The agent that these weights make."""
        return replace(self.agent, weights=weights)

    def annealed(self, start: float, end: float, iteration: jax.Array) -> jax.Array:
        """Return the value at an iteration of a schedule that falls in a straight line."""
        progress = iteration.astype(jnp.float32) * self.anneal_rate
        return start + (end - start) * jnp.minimum(progress, 1)

    def _keys(self, key: PRNGKey, count: int) -> jax.Array:
        """This device's share of `count` keys."""
        own = count // lax.axis_size(GAMES)
        numbers = lax.axis_index(GAMES) * own + jnp.arange(own, dtype=jnp.int32)
        return jax.vmap(randomness.fold, (None, 0))(key, numbers)


def explore(agent: QAgent, view: Any, epsilon: jax.Array, bits: Bits) -> jax.Array:
    """With chance `epsilon` a random one of the choices, and otherwise the greedy one."""
    random = randomness.choose(bits, agent.env.choices(view))
    explores = (bits >> 8).astype(jnp.float32) < epsilon * 2**24
    return jnp.where(explores, random, agent.greedy(view))


def q_target(
    picker: QAgent | None, target: QAgent, transition: Transition, bits: Bits
) -> jax.Array:
    """The reward, and the target network's value of the picker's next move, or of its own."""
    view, reward = transition.next_view, jnp.asarray(transition.reward)
    if reward.ndim:
        reward = reward[target.env.member(transition.view)]
    if picker is None:
        return reward + transition.discount * target.best_value(view, bits)
    return reward + transition.discount * target.value_of(view, picker.greedy(view), bits)


def _first_weights(agent: Any, key: PRNGKey) -> Any:
    return agent.fresh_weights(key) if agent.weights is None else agent.weights
