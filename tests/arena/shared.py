"""Games and agents that many tests use, so that one compiled match serves them all.

A match compiles once for each env, pair of agents' classes and number of games.
"""

import functools
from dataclasses import dataclass

import jax
import jax.numpy as jnp

import jaxgames
from tests import toy
from tests.helpers import DATA

NIM = toy.Nim()
NIM_GAMES = 8
RUN_WITH_SEEDS = DATA / "runs-format-1" / "nim-seeds"  # its first seed, which plays, is 3

MAZE = jaxgames.make("ms_pacman", max_ticks=800)
BOARD = jaxgames.make("ghostbusters")


@functools.cache
def maze_match(seed=3):
    """Return a match with more games than the batches have slots."""
    return jaxgames.match(MAZE, "nonreverse", "legacy", games=700, seed=seed)


@dataclass(frozen=True, eq=False)
class Gambler(jaxgames.Agent):
    """Takes two stones with the probability in `weights`, and otherwise one."""

    weights: jax.Array

    def act(self, memory, view, key):
        takes_two = (jax.random.uniform(key) < self.weights) & (view.known.stones > 1)
        return memory, takes_two.astype(jnp.int32)


def gambler(side, probability, env=NIM):
    return Gambler(env, side, jnp.float32(probability))
