"""A tiny game with chance in its reset and in its steps, so that adapters compile quickly."""

import copy
import functools
from dataclasses import dataclass

import jax.numpy as jnp

import jaxgames
from jaxgames.adapters import gymnasium_env
from jaxgames.ops import randomness
from tests import toy

GAMES = 20  # in every batch: enough for several groups of resets


@dataclass(frozen=True)
class DiceNim(toy.Nim):
    """Nim in which the heap is dealt at random, and each step pays a random number on top."""

    name = "dice_nim"
    seconds_a_step = 0.5

    def reset(self, key):
        dealt = 1 + randomness.below(randomness.bits(key), self.stones)
        return super().reset(key)._replace(stones=dealt)

    def step(self, state, action, key):
        after, outcome = super().step(state, action, key)
        tip = randomness.below(randomness.bits(key), 1000) * ~self.done(state)
        return after, outcome._replace(reward=outcome.reward + tip.astype(jnp.float32))


jaxgames.register("dice_nim", DiceNim)


@functools.cache
def _engine(num_envs):
    return gymnasium_env(DiceNim(), num_envs=num_envs)._engine


def sharing_programs(env):
    """Give a new Gymnasium env of `DiceNim` the compiled programs of all others of its size."""
    env._engine = copy.deepcopy(_engine(getattr(env, "num_envs", None)))
    return env


def dice_env(**options):
    """Return a new Gymnasium env of `DiceNim`, which compiles nothing that another one has."""
    return sharing_programs(gymnasium_env(DiceNim(), **options))
