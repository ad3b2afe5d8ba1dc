"""Cases for agents, matches and films."""

from functools import partial
from typing import Any

import jax

from jaxgames.api import playing as api
from jaxgames.bench.scene import Scene, keys
from jaxgames.bench.timing import Work

FRAMES = 100


def act(scene: Scene, side: str, name: str, games: int, **options: Any) -> Work:
    """`vmap(agent.act)`, where the side has a choice. A search counts its simulations."""
    agent = api.agent(scene.env, side, name, **options)
    memories = jax.jit(jax.vmap(agent.init))(keys(games))
    batch = jax.jit(jax.vmap(type(agent).act, (None, 0, 0, 0)))

    def units(result: Any) -> int:
        if hasattr(result[0], "simulations"):  # it keeps trees, and its own count
            return int(result[0].simulations.sum())
        return games * int(options.get("simulations", 1))

    return Work(partial(batch, agent, memories, scene.views(games, side), keys(games)), units)


def match(scene: Scene, agents: Any, games: int, times: int = 1) -> Work:
    """Whole games through `jaxgames.match`."""
    call = partial(api.match, scene.env, agents[0], agents[1], times * games)
    return Work(call, lambda result: int(result.lengths.sum()))


def film(scene: Scene, games: int) -> Work:
    """The frames of a GIF."""
    replay = max(scene.recordings, key=len).replay(stop=FRAMES)
    return Work(replay.gif, lambda _: len(replay))
