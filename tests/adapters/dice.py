"""A tiny game with chance in its reset and in its steps, so that adapters compile quickly."""

from dataclasses import dataclass

import jax.numpy as jnp

import jaxgames
from jaxgames.ops import randomness
from tests import toy


@dataclass(frozen=True)
class DiceNim(toy.Nim):
    """The heap is dealt at random, and each step pays a random number on top."""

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
