"""What a learner of Ms Pac-Man can be paid, and the settings that suit it."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp

from jaxgames.core.env import Presets, Reward, game_reward
from jaxgames.pacman.rules import State, give_extra_life

LIFE = 1000  # points


def survival(env: Any, side: str, before: State, after: State, paid: jax.Array) -> jax.Array:
    """Her points, less a price for each life. What she is given at the end of a level is left out.

    A discounted learner does not look far enough ahead to see what a life is worth by itself.
    """
    points = jnp.where(after.level > before.level, 0, after.score - before.score)
    lost = give_extra_life(after._replace(lives=before.lives), before.score).lives - after.lives
    return (points - LIFE * lost).astype(jnp.float32) * (1 if side == "pacman" else -1)


REWARDS: Mapping[str, Reward] = {"game": game_reward, "survival": survival}

_DEFAULT = {"reward": "survival", "n_step": 6, "epsilon": 0.02, "evaluation_games": 64}

PRESETS: Presets = {"default": {"pacman": _DEFAULT, "ghosts": _DEFAULT}}
