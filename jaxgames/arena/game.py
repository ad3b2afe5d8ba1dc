"""One game between two agents, as pure functions that can be jitted and vmapped."""

from functools import partial
from typing import Generic, NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxgames.core.agent import Agent, Memory, ask
from jaxgames.core.env import Env
from jaxgames.core.game import S
from jaxgames.ops import randomness
from jaxgames.ops.control import repeat

type Agents = tuple[Agent, Agent]  # in the order of `env.sides`

# The generator is named so that a seed gives the same games whatever JAX's default is.
_GENERATOR = "threefry2x32"


class Episode(NamedTuple, Generic[S]):  # noqa: UP046 (S has a default)
    """A game in progress. All its randomness comes from its own key, whatever batch it is in."""

    state: S
    memories: tuple[Memory, Memory]  # of each side's agent
    key: jax.Array  # uint32[2] the data of the key from which every step's keys are derived
    steps: jax.Array  # int32[] how many have been played
    truncated: jax.Array  # bool[] whether a limit on its length has ended the game
    illegal: jax.Array  # bool[2] for each side, whether it was asked to act on an illegal step


class Move(NamedTuple):
    """Everything that decides one step, and so all that a recording keeps of it."""

    action: jax.Array  # int32[...] of both sides, as `env.join` gives it
    chance: jax.Array  # int32[n] as `env.chance` gives it


def begin(env: Env[S], agents: Agents, seed: ArrayLike, number: ArrayLike) -> Episode[S]:
    """Return the start of one game of a match.

    Args:
        env: The rules.
        agents: The two players, whose memories begin here too.
        seed: uint32[], the seed of the match.
        number: int32[], which of the match's games this is, counted from 0.
    """
    key = jax.random.fold_in(jax.random.key(seed, impl=_GENERATOR), number)
    reset_key, agent0_key, agent1_key, steps_key = jax.random.split(key, 4)
    return Episode(
        state=env.reset(reset_key),
        memories=jax.tree.map(
            jnp.asarray, (agents[0].init(agent0_key), agents[1].init(agent1_key))
        ),
        key=jax.random.key_data(steps_key),
        steps=jnp.int32(0),
        truncated=jnp.bool_(False),
        illegal=jnp.zeros(2, bool),
    )


def episode_shapes(env: Env, agents: Agents) -> Episode:
    """Return the shapes and types of a game in progress. Each pair of agents is traced once."""
    return jax.jit(begin).eval_shape(env, agents, jnp.uint32(0), jnp.int32(0))


def is_over(env: Env[S], episode: Episode[S]) -> jax.Array:
    """Return bool[]: whether the rules, a limit on length or an illegal action ended the game."""
    return env.done(episode.state) | episode.truncated | episode.illegal[0] | episode.illegal[1]


def play_step(
    env: Env[S], episode: Episode[S], agents: Agents, asked: tuple[int, ...] = (0, 1)
) -> tuple[Episode[S], Move]:
    """Ask the agents for their actions, and play one step.

    Args:
        env: The rules.
        episode: The game before the step.
        agents: The two players.
        asked: The indices of the sides that may be to move. No other side's agent is run.

    Returns:
        The game after the step, and the move that was played.
    """
    episode_key = jax.random.wrap_key_data(episode.key, impl=_GENERATOR)
    *agent_keys, env_key = (
        randomness.nth_key(episode_key, 3 * episode.steps + use) for use in range(3)
    )
    answers = [
        ask(env, side, agents[i], episode.memories[i], episode.state, agent_keys[i])
        if i in asked
        else (episode.memories[i], env.idle(side))
        for i, side in enumerate(env.sides)
    ]
    memories, actions = zip(*answers, strict=True)
    move = Move(env.join(*actions), env.chance(env_key))
    state, time_step = env.step(episode.state, move.action, env_key)
    steps = episode.steps + 1
    after = episode._replace(
        state=state,
        memories=memories,
        steps=steps,
        truncated=time_step.truncated | (steps >= env.max_steps) & ~time_step.terminated,
        illegal=time_step.illegal & (env.to_move(episode.state) | env.simultaneous),
    )
    return after, move


def play_rounds(env: Env[S], rounds: int, episode: Episode[S], agents: Agents) -> Episode[S]:
    """Return the game after so many more rounds, or at its end if that comes sooner.

    If the env declares `turns_in_a_row`, a round is the first side's turns and then the second's,
    and each agent runs only on its own turns. Otherwise a round is one step.
    """

    def play_turns(side: int, most: int, episode: Episode[S], agents: Agents) -> Episode[S]:
        return repeat(
            lambda episode, _, agents: play_step(env, episode, agents, (side,))[0],
            episode,
            agents,
            until=lambda episode: is_over(env, episode) | ~env.to_move(episode.state)[side],
            at_most=most,
        )

    def play_round(episode: Episode[S], _: jax.Array, agents: Agents) -> Episode[S]:
        if env.turns_in_a_row is None:
            return play_step(env, episode, agents)[0]
        for side, most in enumerate(env.turns_in_a_row):
            episode = play_turns(side, most, episode, agents)
        return episode

    return repeat(play_round, episode, agents, until=partial(is_over, env), at_most=rounds)


def steps_per_round(env: Env) -> int:
    """Return the most steps that one round of `play_rounds` has."""
    return sum(env.turns_in_a_row or [1])
