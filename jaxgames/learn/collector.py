"""Collecting a learner's experience from games against its pool of opponents."""

from dataclasses import dataclass, field, replace
from typing import Self

import chex
import jax
import jax.numpy as jnp

from jaxgames.core.agent import Agent, Memory
from jaxgames.core.game import View
from jaxgames.core.learner import Learner, Policy, Transition
from jaxgames.learn.checks import explain_failure
from jaxgames.learn.opponents import Games, OpponentPool
from jaxgames.ops import randomness
from jaxgames.ops.control import select
from jaxgames.ops.types import Params, PRNGKey, PyTree
from jaxgames.wrappers import AutoReset, Versus

# These are folded into a game's key for the agent. The env and its wrappers take -1 and upwards.
_ACT, _NEW_MEMORY = -2, -3


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Collector:
    """One device's games during a chunk. A learner knows it as `core.learner.Experience`."""

    opponents: OpponentPool
    snapshots: Params | None  # in self-play, past weights of the other side, stacked
    games: Games
    memory: Memory  # the learner's agent's, with an axis of games in front
    buffer: PyTree  # the learner's
    # float32[opponents, 3] sums since the chunk began: finished games, side 0's score in those,
    # and illegal actions.
    totals: jax.Array
    all_games: int = field(metadata={"static": True})  # the number of games on all devices

    def with_buffer(self, buffer: PyTree) -> Self:
        return replace(self, buffer=buffer)

    def collect(
        self, agent: Agent, key: PRNGKey, policy: Policy | None = None
    ) -> tuple[Self, Transition]:
        def look(env: AutoReset, game: Versus, _: PRNGKey) -> tuple[None, View]:
            return None, env.view(game)

        def decide(memory: Memory, view: View, key: PRNGKey) -> tuple[Memory, jax.Array, PyTree]:
            key = randomness.fold(key, _ACT)
            if policy is None:
                return _check_decision(agent, memory, (*agent.act(memory, view, key), None))
            return _check_decision(agent, memory, policy(memory, view, key))

        keys = Learner.split_over_devices(key, self.all_games)
        _, views = self.opponents.map(look, self.snapshots, self.games, keys)
        memory, actions, extras = jax.vmap(decide)(self.memory, views, keys)
        games, (transitions, counts) = self.opponents.map(
            _step, self.snapshots, self.games, actions, keys
        )
        memory = select(transitions.ended, _new_memories(agent, keys), memory)
        totals = self.totals + self.opponents.sum_by_opponent(counts)
        after = replace(self, games=games, memory=memory, totals=totals)
        return after, transitions._replace(memory=self.memory, extras=extras)


def new_games(
    agent: Agent, opponents: OpponentPool, snapshots: Params | None, keys: PRNGKey
) -> tuple[Games, Transition]:
    """Begin a game for each key.

    Returns:
        The games, and an example of a transition for each. Its `memory` is the agent's first.
    """

    def begin(env: AutoReset, _: None, key: PRNGKey) -> tuple[Versus, Transition]:
        game = env.reset(key)
        view, action = env.view(game), env.idle(agent.side)
        reward = jnp.zeros(env.reward_shape, jnp.float32)
        return game, Transition(view, action, reward, jnp.float32(1), jnp.bool_(False), view)

    games, example = opponents.map(begin, snapshots, None, keys)
    return games, example._replace(memory=_new_memories(agent, keys))


def _step(
    env: AutoReset, game: Versus, action: jax.Array, key: PRNGKey
) -> tuple[Versus, tuple[Transition, jax.Array]]:
    """Play one action, and return the game with its transition and its share of the totals."""
    view = env.view(game)
    game, step = env.step(game, action, key)
    final, ended = step.final_state, step.terminated | step.truncated
    # Where each member is paid by itself, the discount is for a round of all their decisions.
    discount = env.discount ** (1 / max((1, *step.reward.shape)))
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


def _new_memories(agent: Agent, keys: PRNGKey) -> Memory:
    return jax.vmap(lambda key: agent.init(randomness.fold(key, _NEW_MEMORY)))(keys)


def _check_decision(
    agent: Agent, old_memory: Memory, decision: tuple[Memory, jax.Array, PyTree]
) -> tuple[Memory, jax.Array, PyTree]:
    """Check what a learner's policy gave for one game, and return it with an int32 action."""
    if not isinstance(decision, tuple) or len(decision) != 3:
        raise ValueError("the policy given to collect must return (memory, action, extras)")
    memory, action, extras = decision
    shape = agent.env.action_spec(agent.side).shape
    with explain_failure(f"the learner's action must be integers of shape {shape}"):
        chex.assert_shape(jnp.asarray(action), shape)
        chex.assert_type(action, int)
    with explain_failure("the agent's memory must keep the shapes and types that its init gave"):
        chex.assert_trees_all_equal_shapes_and_dtypes(old_memory, jax.tree.map(jnp.asarray, memory))
    return memory, jnp.asarray(action, jnp.int32), extras
