"""Benchmarks of agents, matches and films."""

from functools import partial
from typing import Any

import jax

from jaxgames.api import playing as api
from jaxgames.bench.scene import Scene, keys
from jaxgames.bench.timing import Work
from jaxgames.core.agent import Agent, Memory

FRAMES = 100  # the most in a film


def act(scene: Scene, side: str, name: str, games: int, **options: Any) -> Work:
    """Return a call of `vmap(agent.act)`, in states where the side has a choice.

    A search counts its simulations, and any other agent its decisions.
    """
    agent = api.agent(scene.env, side, name, **options)
    memories = jax.jit(jax.vmap(agent.init))(keys(games))
    act_in_batch = jax.jit(jax.vmap(type(agent).act, (None, 0, 0, 0)))

    def units(result: tuple[Memory, jax.Array]) -> int:
        memory, _ = result
        if hasattr(memory, "simulations"):  # an agent that keeps its trees also keeps a count
            return int(memory.simulations.sum())
        return games * int(options.get("simulations", 1))

    views = scene.views(games, side)
    return Work(partial(act_in_batch, agent, memories, views, keys(games)), units)


def match(
    scene: Scene, agents: tuple[Agent | str, Agent | str], games: int, times: int = 1
) -> Work:
    """Return a `jaxgames.match` of `times * games` whole games, which counts their steps."""
    call = partial(api.match, scene.env, agents[0], agents[1], times * games)
    return Work(call, lambda result: int(result.lengths.sum()))


def film(scene: Scene, games: int) -> Work:
    """Return the drawing of one game as a GIF, which counts its frames."""
    replay = max(scene.recordings, key=len).replay(stop=FRAMES)
    return Work(replay.gif, lambda _: len(replay))
