"""Benchmarks of the adapters, called as an outside library would, with the first legal move."""

from functools import partial
from typing import TYPE_CHECKING, cast

import jax

from jaxgames.adapters import gymnasium_env, mctx_functions, pettingzoo_env
from jaxgames.bench.scene import Scene, keys
from jaxgames.bench.timing import Work

if TYPE_CHECKING:
    from jaxgames.adapters.multi_agent import Observation, PettingZooAECEnv, PettingZooParallelEnv

STEPS = 200  # in one timed call, over all of its games
_LEAST_BATCH_STEPS = 4


def gymnasium(scene: Scene, side: str, games: int) -> Work:
    """Return steps of the single Gymnasium env with its resets, or else of the vector env."""
    env = gymnasium_env(scene.env, side, num_envs=games if games > 1 else None)
    length = max(_LEAST_BATCH_STEPS, STEPS // games)
    mask = None  # None while there is no game in progress

    def play() -> None:
        nonlocal mask
        for _ in range(length):
            if mask is None:
                mask = env.reset()[1]["action_mask"]
            _, _, terminated, truncated, info = env.step(mask.argmax(axis=-1))
            needs_reset = games == 1 and (terminated or truncated)
            mask = None if needs_reset else info["action_mask"]

    return Work(play, lambda _: length * games)


def pettingzoo(scene: Scene, games: int) -> Work:
    """Return steps of the PettingZoo env with its resets. It is always one game."""
    env = pettingzoo_env(scene.env)
    if scene.env.simultaneous:
        return _parallel_steps(cast("PettingZooParallelEnv", env))
    return _steps_in_turns(cast("PettingZooAECEnv", env))


def mctx(scene: Scene, games: int) -> Work:
    """Return one call of the recurrent function for mctx, for the first side."""
    side, key = scene.env.sides[0], keys(1)[0]
    functions, views = mctx_functions(scene.env, side), scene.views(games, side)
    root = jax.jit(functions.root)(None, key, views)
    arguments = None, key, root.prior_logits.argmax(axis=1), root.embedding
    return Work(partial(jax.jit(functions.recurrent), *arguments), lambda _: games)


def _parallel_steps(env: "PettingZooParallelEnv") -> Work:
    observations: dict[str, Observation] = {}

    def play() -> None:
        nonlocal observations
        for _ in range(STEPS):
            if not env.agents:
                observations = env.reset()[0]
            actions = {name: own["action_mask"].argmax() for name, own in observations.items()}
            observations = env.step(actions)[0]

    return Work(play, lambda _: STEPS)


def _steps_in_turns(env: "PettingZooAECEnv") -> Work:
    def play() -> None:
        for _ in range(STEPS):
            if not env.agents or any(env.terminations.values()):
                env.reset()
            env.step(env.last()[0]["action_mask"].argmax())

    return Work(play, lambda _: STEPS)
