"""Benchmarks of an env and its wrappers. Only the steps of unfinished games count."""

from functools import partial

import jax
from jax import lax

from jaxgames.bench.scene import Scene, keys
from jaxgames.bench.timing import Work
from jaxgames.core.game import TimeStep
from jaxgames.ops import randomness
from jaxgames.ops.types import PRNGKey
from jaxgames.wrappers import AutoReset, EnvLike, EpisodeStatistics, Statistics, VersusOpponent

MOST_STEPS = 2**25  # over all the games, since every step's key and action are held in memory


def reset(scene: Scene, games: int) -> Work:
    """Return a call of `vmap(env.reset)`."""
    return Work(partial(jax.jit(jax.vmap(scene.env.reset)), keys(games)), lambda _: games)


def scan_steps[S](env: EnvLike[S], first: S, length: int) -> Work:
    """Return a scan of `vmap(env.step)`, whose keys and random legal actions are made beforehand.

    Args:
        env: An env or a wrapper.
        first: The batch of states to start from.
        length: The number of steps in each game, which is cut to fit `MOST_STEPS`.
    """
    games = len(jax.tree.leaves(first)[0])
    step_keys = keys(max(1, min(length, MOST_STEPS // games)), games)

    def play_randomly(state: S, key: PRNGKey) -> tuple[S, tuple[jax.Array, jax.Array]]:
        bits = randomness.bits(randomness.fold(key, 0))
        action = randomness.choose(bits, env.legal_actions(state))
        return env.step(state, action, key)[0], (action, ~env.done(state))

    def replay(states: S, actions_and_keys: tuple[jax.Array, PRNGKey]) -> tuple[S, TimeStep]:
        states, step = jax.vmap(env.step)(states, *actions_and_keys)
        # A `final_state` is dropped, since stacking it would be timed too.
        return states, TimeStep(step.reward, step.terminated, step.truncated, step.illegal)

    actions, live = lax.scan(jax.vmap(play_randomly), first, step_keys)[1]
    live_steps = int(live.sum())
    replay_all = jax.jit(partial(lax.scan, replay))
    return Work(partial(replay_all, first, (actions, step_keys)), lambda _: live_steps)


def step(scene: Scene, games: int) -> Work:
    """Return steps of the env with no wrapper."""
    return scan_steps(scene.env, scene.states(games), _scan_length(scene))


def auto_reset(scene: Scene, games: int) -> Work:
    """Return steps of the env in `AutoReset`."""
    return scan_steps(AutoReset(scene.env), scene.states(games), _scan_length(scene))


def episode_statistics(scene: Scene, games: int) -> Work:
    """Return steps of the env in `EpisodeStatistics`."""
    env = EpisodeStatistics(scene.env)
    fresh: Statistics = jax.vmap(env.reset)(keys(games))
    return scan_steps(env, fresh._replace(inner=scene.states(games)), _scan_length(scene))


def versus(scene: Scene, side: str, games: int) -> Work:
    """Return a side's steps in `VersusOpponent`, against the best scripted agent."""
    opponent = scene.opponent(side)
    env = VersusOpponent(scene.env, side, opponent)
    first = jax.jit(jax.vmap(env.wrap_state))(scene.states(games, side), keys(games))
    return scan_steps(env, first, _scan_length(scene) // scene.env.members(opponent.side))


def observe(scene: Scene, side: str, encoding: str, games: int) -> Work:
    """Return a call of `vmap(env.observe)` on a side's views."""
    observe_batch = jax.jit(jax.vmap(partial(scene.env.observe, encoding=encoding)))
    return Work(partial(observe_batch, scene.views(games, side)), lambda _: games)


def _scan_length(scene: Scene) -> int:
    """Return a number of steps that is small enough for most games to stay unfinished."""
    return max(5, min(100, scene.env.max_steps // 8))
