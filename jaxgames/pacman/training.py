"""The rewards that a learner of Ms Pac-Man can be paid, and the settings that suit it."""

from collections.abc import Mapping

import jax
import jax.numpy as jnp

from jaxgames.core.env import Env, Presets, Reward, game_reward
from jaxgames.pacman.rules import State, give_extra_life

LIFE_POINTS = 1000  # what the survival reward charges for a life


def survival(env: Env[State], side: str, before: State, after: State, paid: jax.Array) -> jax.Array:
    """Return float32[]: her points less a price for a lost life, or the negative for the ghosts.

    A discounted learner does not look far enough ahead to see what a life is worth by itself. The
    points that she is given at the end of a level are left out.
    """
    points = jnp.where(after.level > before.level, 0, after.score - before.score)
    # An extra life on the same tick would hide a death.
    lives_if_unharmed = give_extra_life(after._replace(lives=before.lives), before.score).lives
    lives_lost = lives_if_unharmed - after.lives
    return (points - LIFE_POINTS * lives_lost).astype(jnp.float32) * (1 if side == "pacman" else -1)


REWARDS: Mapping[str, Reward] = {"game": game_reward, "survival": survival}

_DEFAULT = {"reward": "survival", "n_step": 6, "epsilon": 0.02, "evaluation_games": 64}

PRESETS: Presets = {"default": {"pacman": _DEFAULT, "ghosts": _DEFAULT}}
