"""The whole state of a run, and the two pure functions that begin and advance it.

Both are written for one seed and one device's share of the games. `sharding` runs them for all.
"""

from collections.abc import Mapping
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import lax

from jaxgames.core.agent import Memory
from jaxgames.core.learner import Iteration, Metrics
from jaxgames.learn.checks import explain_failure
from jaxgames.learn.collector import Collector, new_games
from jaxgames.learn.job import Job
from jaxgames.learn.opponents import Games
from jaxgames.ops import randomness
from jaxgames.ops.devices import GAMES
from jaxgames.ops.types import Params, PyTree

_KEY_IMPL = "threefry2x32"  # fixed, so that JAX's default does not change a run


class RunState(NamedTuple):
    """Everything that a checkpoint holds."""

    # Every device has a copy of these three.
    learner: PyTree  # what the learner's `init` returned
    key: jax.Array  # uint32[2] the run's key, into which each iteration's number is folded
    snapshots: Params | None  # in self-play, past weights of the other side, stacked
    # These three have an axis of games in front, which is sharded over the devices.
    games: Games
    memory: Memory  # the learner's agent's
    buffer: PyTree  # what the learner's `init_buffer` returned


class ChunkResult(NamedTuple):
    """What happened in one chunk, over all devices."""

    finished: jax.Array  # float32[opponents] the games that ended
    score: jax.Array  # float32[opponents] the sum of side 0's scores in those games
    illegal: jax.Array  # float32[opponents] the steps with an illegal action
    metrics: Metrics  # the learner's own
    weights_are_finite: jax.Array  # bool[] after the last update, which no loss has seen yet


def begin(job: Job, seed: jax.Array) -> RunState:
    """Return the state in which a run with this seed begins."""
    learner, run_key = job.learner, jax.random.key(seed, impl=_KEY_IMPL)
    games_key, weights_key, iterations_key, rival_key = jax.random.split(run_key, 4)
    state = learner.init(job.player.first_weights(weights_key), randomness.fold(weights_key, 0))
    snapshots = job.opponents.first_snapshots(rival_key)
    keys = learner.split_over_devices(games_key, job.config.games)
    games, example = new_games(job.player, job.opponents, snapshots, keys)
    key, buffer = jax.random.key_data(iterations_key), learner.init_buffer(example)
    with explain_failure(f"{learner.name}.init_buffer must keep the axis of games in front"):
        chex.assert_tree_shape_prefix(buffer, keys.shape)
    first = jax.tree.map(
        jnp.asarray, RunState(state, key, snapshots, games, example.memory, buffer)
    )
    if any(jnp.issubdtype(x.dtype, jax.dtypes.prng_key) for x in jax.tree.leaves(first)):
        raise ValueError("a checkpoint cannot hold a typed key; keep its jax.random.key_data")
    return first


def advance(
    job: Job, state: RunState, first: jax.Array, anneal_rate: jax.Array
) -> tuple[RunState, ChunkResult]:
    """Train for one chunk.

    Args:
        job: The learner and its opponents.
        state: The state before the chunk.
        first: int32[], the number of the chunk's first iteration.
        anneal_rate: float32[], the progress that one iteration makes. It is an array, so that a
            run of another length needs no other program.
    """
    numbers = first + jnp.arange(job.config.chunk, dtype=jnp.int32)
    run_key = jax.random.wrap_key_data(state.key, impl=_KEY_IMPL)
    keys = jax.vmap(randomness.fold, (None, 0))(run_key, numbers)
    progress = jnp.minimum(numbers.astype(jnp.float32) * anneal_rate, 1)

    totals = jnp.zeros((len(job.opponents.envs), 3), jnp.float32)
    own = state.snapshots, state.games, state.memory, state.buffer
    collector = Collector(job.opponents, *own, totals, job.config.games)
    returned = job.learner.train_chunk(state.learner, collector, Iteration(numbers, keys, progress))
    trained, collector, metrics = _check_chunk(job.learner.name, state, returned)

    finished, score, illegal = lax.psum(collector.totals, GAMES).T
    weights = jax.tree.leaves(job.learner.agent(trained).weights)
    finite = jnp.array([jnp.isfinite(leaf).all() for leaf in weights]).all()
    after = state._replace(
        learner=trained, games=collector.games, memory=collector.memory, buffer=collector.buffer
    )
    return after, ChunkResult(finished, score, illegal, lax.pmean(metrics, GAMES), finite)


def _check_chunk(name: str, before: RunState, result: object) -> tuple[PyTree, Collector, Metrics]:
    """Check what a learner's `train_chunk` returned, and return it with float32 metrics."""
    match result:
        case (state, Collector() as collector, Mapping() as metrics):
            state = jax.tree.map(jnp.asarray, state)
        case _:
            raise ValueError(f"{name}.train_chunk must return (state, experience, dict of metrics)")
    with explain_failure(f"{name}.train_chunk must keep the shapes and types of its state"):
        chex.assert_trees_all_equal_shapes_and_dtypes(before.learner, state)
    with explain_failure(f"{name}.train_chunk must keep the shapes and types of its buffer"):
        chex.assert_trees_all_equal_shapes_and_dtypes(before.buffer, collector.buffer)
    scalars = {key: jnp.asarray(value, jnp.float32) for key, value in metrics.items()}
    for key, value in scalars.items():
        with explain_failure(f"{name}'s metric {key!r} must be a scalar"):
            chex.assert_shape(value, ())
    return state, collector, scalars
