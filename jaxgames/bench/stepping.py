"""Cases for an env and its wrappers. Only steps of unfinished games count."""

from functools import partial
from typing import Any

import jax
from jax import lax

from jaxgames.bench.scene import Scene, keys
from jaxgames.bench.timing import Work
from jaxgames.ops import randomness
from jaxgames.ops.types import PRNGKey
from jaxgames.wrappers import AutoReset, EpisodeStatistics, Statistics, VersusOpponent

MOST_STEPS = 2**25  # of all games together, whose keys and actions are made ahead


def reset(scene: Scene, games: int) -> Work:
    """`vmap(env.reset)`."""
    return Work(partial(jax.jit(jax.vmap(scene.env.reset)), keys(games)), lambda _: games)


def steps(env: Any, first: Any, length: int) -> Work:
    """`vmap(env.step)` in a scan, with keys and random legal actions made ahead."""
    games = len(jax.tree.leaves(first)[0])
    step_keys = keys(max(1, min(length, MOST_STEPS // games)), games)

    def choose(state: Any, key: PRNGKey) -> tuple[Any, Any]:
        bits = randomness.bits(randomness.fold(key, 0))
        action = randomness.choose(bits, env.legal_actions(state))
        return env.step(state, action, key)[0], (action, ~env.done(state))

    def step(states: Any, given: Any) -> tuple[Any, Any]:
        states, outcome = jax.vmap(env.step)(states, *given)
        return states, outcome[:4]

    actions, live = lax.scan(jax.vmap(choose), first, step_keys)[1]
    count = int(live.sum())
    return Work(
        partial(jax.jit(partial(lax.scan, step)), first, (actions, step_keys)), lambda _: count
    )


def step(scene: Scene, games: int) -> Work:
    """The env alone."""
    return steps(scene.env, scene.states(games), _length(scene))


def auto_reset(scene: Scene, games: int) -> Work:
    """The env in `AutoReset`."""
    return steps(AutoReset(scene.env), scene.states(games), _length(scene))


def episode_statistics(scene: Scene, games: int) -> Work:
    """The env in `EpisodeStatistics`."""
    env = EpisodeStatistics(scene.env)
    fresh: Statistics = jax.vmap(env.reset)(keys(games))
    return steps(env, fresh._replace(inner=scene.states(games)), _length(scene))


def versus(scene: Scene, side: str, games: int) -> Work:
    """A side's steps in `VersusOpponent`."""
    env = VersusOpponent(scene.env, side, scene.opponent(side))
    first = jax.jit(jax.vmap(env.joining))(scene.states(games, side), keys(games))
    return steps(env, first, _length(scene) // scene.env.members(scene.opponent(side).side))


def observe(scene: Scene, side: str, encoding: str, games: int) -> Work:
    """`vmap(env.observe)`."""
    batch = jax.jit(jax.vmap(partial(scene.env.observe, encoding=encoding)))
    return Work(partial(batch, scene.views(games, side)), lambda _: games)


def _length(scene: Scene) -> int:
    """Few enough steps that most games go on."""
    return max(5, min(100, scene.env.max_steps // 8))
