"""What a learner of Ghostbusters can be paid, and the settings that suit it."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.core.env import Presets, Reward, game_reward
from jaxgames.ghostbusters.rules import GHOST, Ending, State

REPORT_PRIZE = 100
REPORT_CATCH = 1000  # what trailing the ghost for ever would be worth, at the report's discount


def individual(env: Any, side: str, before: State, after: State, paid: jax.Array) -> jax.Array:
    """As in the game, but of the busters only the one who catches the ghost is paid for that."""
    if side == "ghost":
        return paid
    return jnp.where((after.ending == Ending.CAUGHT) & ~_is_mover(env, before), 0, paid)


def report(env: Any, side: str, before: State, after: State, paid: jax.Array) -> jax.Array:
    """The ghost gets 100 or -100 at the end. A buster gets 100 / its distance after each move."""
    if side == "ghost":
        return REPORT_PRIZE * paid
    distance = env.board.distance[after.stations[before.player], after.stations[GHOST]]
    reward = jnp.where(distance == 0, REPORT_CATCH, REPORT_PRIZE / jnp.maximum(distance, 1))
    return reward.astype(jnp.float32) * (_is_mover(env, before) & (before.ending == Ending.NONE))


def _is_mover(env: Any, state: State) -> jax.Array:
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
    # Five busters' decisions to an update, in five games, make the report's one update a round.
    "report": {
        "ghost": _REPORT | {"games": 1, "anneal_steps": 80_000},
        "busters": _REPORT | {"games": 5, "anneal_steps": 400_000},
    },
}
