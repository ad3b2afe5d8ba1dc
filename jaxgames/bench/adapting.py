"""Cases for the adapters, driven as an outside library would. Moves are the first legal ones."""

from functools import partial
from typing import Any

import jax

from jaxgames.adapters import gymnasium_env, mctx_functions, pettingzoo_env
from jaxgames.bench.scene import Scene, keys
from jaxgames.bench.timing import Work

STEPS = 200  # of one game in a call


def gymnasium(scene: Scene, side: str, games: int) -> Work:
    """One game with its resets, or the vector env."""
    env = gymnasium_env(scene.env, side, num_envs=games if games > 1 else None)
    length, info = max(4, STEPS // games), None

    def play() -> None:
        nonlocal info
        for _ in range(length):
            info = info or env.reset(seed=None)[1]
            _, _, terminated, truncated, info = env.step(info["action_mask"].argmax(axis=-1))
            if games == 1 and (terminated or truncated):
                info = None

    return Work(play, lambda _: length * games)


def pettingzoo(scene: Scene, games: int) -> Work:
    """One game with its resets."""
    env, seen = pettingzoo_env(scene.env), dict[str, Any]()

    def together() -> None:
        nonlocal seen
        for _ in range(STEPS):
            seen = seen if env.agents else env.reset()[0]
            seen = env.step({name: own["action_mask"].argmax() for name, own in seen.items()})[0]

    def in_turns() -> None:
        for _ in range(STEPS):
            if not env.agents or any(env.terminations.values()):
                env.reset()
            env.step(env.last()[0]["action_mask"].argmax())

    return Work(together if scene.env.simultaneous else in_turns, lambda _: STEPS)


def mctx(scene: Scene, games: int) -> Work:
    """The recurrent function of side 0."""
    side, key = scene.env.sides[0], keys(1)[0]
    functions, views = mctx_functions(scene.env, side), scene.views(games, side)
    root = jax.jit(functions.root)(None, key, views)
    arguments = None, key, root.prior_logits.argmax(axis=1), root.embedding
    return Work(partial(jax.jit(functions.recurrent), *arguments), lambda _: games)
