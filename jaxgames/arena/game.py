"""One game between two agents, as pure functions."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxgames.core.agent import Agent, ask
from jaxgames.core.env import Env
from jaxgames.ops import randomness
from jaxgames.ops.control import repeat
from jaxgames.ops.types import PRNGKey

Agents = tuple[Agent, Agent]


class Game(NamedTuple):
    """A game in progress. All its randomness comes from its own key, whatever batch it is in."""

    state: Any
    memories: tuple[Any, Any]
    key: PRNGKey  # uint32[2]
    steps: jax.Array  # int32[]
    truncated: jax.Array  # bool[]
    illegal: jax.Array  # bool[2] the sides that were asked for an action that was refused


class Move(NamedTuple):
    """All that decides one step."""

    action: Any
    chance: Any


def begin(env: Env, agents: Agents, seed: ArrayLike, number: ArrayLike) -> Game:
    """Game `number` of the match with this seed."""
    key = jax.random.fold_in(jax.random.key(seed, impl="threefry2x32"), number)
    env_key, key0, key1, own_key = jax.random.split(key, 4)
    return Game(
        state=env.reset(env_key),
        memories=jax.tree.map(jnp.asarray, (agents[0].init(key0), agents[1].init(key1))),
        key=jax.random.key_data(own_key),
        steps=jnp.int32(0),
        truncated=jnp.bool_(False),
        illegal=jnp.zeros(2, bool),
    )


def is_over(env: Env, game: Game) -> jax.Array:
    """Whether there is nothing more to play."""
    return env.done(game.state) | game.truncated | game.illegal[0] | game.illegal[1]


def play_step(
    env: Env, game: Game, agents: Agents, asked: tuple[int, ...] = (0, 1)
) -> tuple[Game, Move]:
    """One step, on which only the sides in `asked` may be to move."""
    game_key = jax.random.wrap_key_data(game.key, impl="threefry2x32")
    keys = [randomness.nth_key(game_key, 3 * game.steps + use) for use in range(3)]
    answers = [
        ask(env, side, agents[i], game.memories[i], game.state, keys[i])
        if i in asked
        else (game.memories[i], env.idle(side))
        for i, side in enumerate(env.sides)
    ]
    memories, parts = zip(*answers, strict=True)
    move = Move(env.join(*parts), env.chance(keys[2]))
    state, step = env.step(game.state, move.action, keys[2])
    steps = game.steps + 1
    after = game._replace(
        state=state,
        memories=memories,
        steps=steps,
        truncated=step.truncated | (steps >= env.max_steps) & ~step.terminated,
        illegal=step.illegal & (env.to_move(game.state) | env.simultaneous),
    )
    return after, move


def play_rounds(env: Env, rounds: int, game: Game, agents: Agents) -> Game:
    """Play on for some rounds: a side's turns in a row and then the other's, or else one step."""

    def turns(side: int, most: int, game: Game, agents: Agents) -> Game:
        return repeat(
            lambda game, _, agents: play_step(env, game, agents, (side,))[0],
            game,
            agents,
            until=lambda game: is_over(env, game) | ~env.to_move(game.state)[side],
            at_most=most,
        )

    def play_round(game: Game, _: jax.Array, agents: Agents) -> Game:
        if env.turns_in_a_row is None:
            return play_step(env, game, agents)[0]
        for side, most in enumerate(env.turns_in_a_row):
            game = turns(side, most, game, agents)
        return game

    return repeat(play_round, game, agents, until=partial(is_over, env), at_most=rounds)
