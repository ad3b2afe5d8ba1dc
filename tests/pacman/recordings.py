"""Replaying games that were recorded from the competition's simulator."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

import jaxgames
from jaxgames.pacman.rules import Chance


@functools.cache
def replay(path):
    """The recording, its env, and every state of our replay from its inputs."""
    game = dict(np.load(path))
    env = jaxgames.make("ms_pacman", level_limit=game["level_limit"].item())
    inputs = [game[name].astype(np.int32) for name in ("pac_move", "ghost_moves")]
    chances = Chance(game["reversal"], game["ghost_draw"].clip(0).astype(np.int32))
    padded = jax.tree.map(_padded, (*inputs, chances))
    states = jax.device_get(_states(env, padded))
    return game, env, jax.tree.map(lambda x: x[: len(game["score"])], states)


def _padded(column):
    """One length for all games, so that they share a compilation."""
    return np.resize(column, (30_000, *column.shape[1:]))


@jax.jit
def _states(env, inputs):
    def tick(state, given):
        return env.rules.tick(state, *given), state

    return jax.lax.scan(tick, env.reset(jnp.zeros(2, jnp.uint32)), inputs)[1]
