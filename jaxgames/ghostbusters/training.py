"""The rewards that a learner of Ghostbusters can be given, and the training settings that suit it.

"The report" is "Machine Learning for Ghostbusters", whose method docs/training.md describes.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.core.env import Presets, Reward, game_reward
from jaxgames.ghostbusters.rules import GHOST, Ending, State

if TYPE_CHECKING:
    from jaxgames.ghostbusters.env import Ghostbusters

REPORT_PRIZE = 100
REPORT_CATCH = 1000  # what trailing the ghost for ever would be worth, at the report's discount


def individual(
    env: "Ghostbusters", side: str, before: State, after: State, paid: jax.Array
) -> jax.Array:
    """Return the game's reward, except that a catch pays only the buster that makes it.

    This is a `Reward`. It is float32[] for the ghost, and float32[busters] for the busters.
    """
    if side == "ghost":
        return paid
    caught_by_another = (after.ending == Ending.CAUGHT) & ~_is_mover(env, before)
    return jnp.where(caught_by_another, 0, paid)


def report(
    env: "Ghostbusters", side: str, before: State, after: State, paid: jax.Array
) -> jax.Array:
    """Return the report's reward, a `Reward`.

    The ghost gets float32[]: 100 or -100 at the end. The busters get float32[busters]: the one that
    has moved gets 100 divided by its distance from the ghost, or 1,000 for a catch.
    """
    if side == "ghost":
        return REPORT_PRIZE * paid
    distance = env.board.distance[after.stations[before.player], after.stations[GHOST]]
    reward = jnp.where(distance == 0, REPORT_CATCH, REPORT_PRIZE / jnp.maximum(distance, 1))
    has_moved = _is_mover(env, before) & (before.ending == Ending.NONE)
    return reward.astype(jnp.float32) * has_moved


def _is_mover(env: "Ghostbusters", state: State) -> jax.Array:
    """Return bool[busters]: whether it is each buster's turn."""
    return state.player == np.arange(1, 1 + env.busters)


REWARDS: Mapping[str, Reward] = {"game": game_reward, "individual": individual, "report": report}

_REPORT = {
    "encoding": "report",
    "reward": "report",
    "hidden": (708, 708, 354),
    "layer_norm": False,
    "learning_rate": 0.001,
    "final_learning_rate": 0.001,
    "loss": "rmse",
    "gradient_limit": 0,
    "replay_size": 1000,
    "batch_size": 256,
    "discount": 0.9,
    "n_step": 1,
    "double_q": False,
    "target_period": 5,
    "target_rate": 1,
    "epsilon": 0.9,
    "final_epsilon": 0.05,
    "updates": 1,
    "episodes": 5000,
    "evaluate_every": 0,
}

PRESETS: Presets = {
    "default": {"busters": {"n_step": 10, "discount": 0.985, "epsilon": 0.02}},
    # The report updates once a round. For the busters that is every five decisions: five games.
    "report": {
        "ghost": _REPORT | {"games": 1, "anneal_steps": 80_000},
        "busters": _REPORT | {"games": 5, "anneal_steps": 400_000},
    },
}
