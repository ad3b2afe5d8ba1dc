"""Running one job for many seeds, by `vmap`, and on many devices, by `shard_map`.

Every array of a `RunState` here has an axis of seeds in front.
"""

import math
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxgames.learn.job import Job
from jaxgames.learn.runs import hosts
from jaxgames.learn.runs.state import ChunkResult, RunState, advance, begin
from jaxgames.ops.devices import GAMES, mesh_of
from jaxgames.ops.types import Function, Params, PyTree

_REPLICATED, _BY_GAME = PartitionSpec(), PartitionSpec(None, GAMES)
_STATE_SPECS: PyTree = RunState._make([_REPLICATED] * 3 + [_BY_GAME] * 3)

# The settings that only the host reads, with the values that stand in for them under `jit`.
_HOST_SETTINGS = {
    "seed": 0,
    "steps": 1,
    "episodes": 0,
    "anneal_steps": 0,
    "snapshot_every": 1,
    "evaluate_every": 0,
    "evaluation_games": 1,
    "checkpoint_every": 0,
    "tensorboard": False,
}


def training_mesh(job: Job) -> Mesh:
    """Return a mesh of as many devices of each host as can share the games and a batch evenly."""
    rows = job.config.games // job.opponents.columns
    common, processes = math.gcd(rows, job.batch), jax.process_count()
    if common % processes:
        raise ValueError(f"{job.sharded_settings} must divide among the {processes} processes")
    each = max(n for n in range(1, jax.local_device_count() + 1) if common % (n * processes) == 0)
    return mesh_of([d for host in range(processes) for d in jax.local_devices(host)[:each]])


def state_shapes(mesh: Mesh, job: Job) -> RunState:
    """Return the shapes and shardings of what `init` gives."""
    shapes = jax.eval_shape(partial(_init, mesh), for_any_run(job), _seeds(job))

    def with_sharding(spec: PartitionSpec, part: PyTree) -> PyTree:
        sharding = NamedSharding(mesh, spec)
        return jax.tree.map(
            lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding), part
        )

    return RunState._make(map(with_sharding, _STATE_SPECS, shapes))


def place(shapes: RunState, arrays: RunState | None) -> RunState:
    """Put the first process's arrays on the devices. The other processes give None."""
    whole = arrays or jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes)
    return jax.tree.map(
        lambda like, x: jax.make_array_from_callback(like.shape, like.sharding, x.__getitem__),
        shapes,
        hosts.from_first_host(whole),
    )


def init(mesh: Mesh, job: Job) -> RunState:
    """Return the first state of a run, for each of its seeds."""
    return _init(mesh, for_any_run(job), _seeds(job))


def compile_init(mesh: Mesh, job: Job) -> None:
    """Compile `init` without running it, which would take the memory."""
    _init.lower(mesh, for_any_run(job), _seeds(job)).compile()


@partial(jax.jit, static_argnames="mesh", donate_argnames="state")
def train_chunk(
    mesh: Mesh, job: Job, state: RunState, first: jax.Array, anneal_rate: jax.Array
) -> tuple[RunState, ChunkResult]:
    """Train every seed for one chunk. `advance` explains the arguments."""

    def on_one_device(job: Job, state: RunState, *when: jax.Array) -> tuple[RunState, ChunkResult]:
        return _map_seeds(lambda own: advance(job, own, *when), state)

    inputs = _REPLICATED, _STATE_SPECS, _REPLICATED, _REPLICATED
    run = _map_devices(mesh, on_one_device, inputs, (_STATE_SPECS, _REPLICATED))
    return run(job, state, first, anneal_rate)


def compile_chunk(mesh: Mesh, job: Job, shapes: RunState) -> Future[jax.stages.Compiled]:
    """Compile `train_chunk` in a thread. The result takes no mesh, and `for_any_run(job)`."""
    lowered = train_chunk.lower(mesh, for_any_run(job), shapes, np.int32(0), np.float32(0))
    worker = ThreadPoolExecutor(1)
    compiled = worker.submit(lowered.compile)
    worker.shutdown(wait=False)
    return compiled


@partial(jax.jit, donate_argnames="snapshots")
def add_snapshot(snapshots: Params, slot: jax.Array, weights: Params) -> Params:
    """Return the snapshots with each seed's weights put into one slot."""
    return jax.tree.map(lambda past, new: past.at[:, slot].set(new), snapshots, weights)


def for_any_run(job: Job) -> Job:
    """Drop what only the host reads, so that runs which differ in nothing else compile once."""
    return Job(job.learner.with_settings(**_HOST_SETTINGS), job.opponents)


@partial(jax.jit, static_argnames="mesh")
def _init(mesh: Mesh, job: Job, seeds: jax.Array) -> RunState:
    def on_one_device(job: Job, seeds: jax.Array) -> RunState:
        return _map_seeds(partial(begin, job), seeds)

    return _map_devices(mesh, on_one_device, _REPLICATED, _STATE_SPECS)(job, seeds)


def _seeds(job: Job) -> np.ndarray:
    return np.array(job.config.all_seeds, np.uint32)


def _map_devices[T](
    mesh: Mesh, function: Function[T], inputs: PyTree, outputs: PyTree
) -> Function[T]:
    # Without `check_vma`, a gradient is its own device's alone until the learner averages it.
    return jax.shard_map(function, mesh=mesh, in_specs=inputs, out_specs=outputs, check_vma=False)


def _map_seeds[In, Out](function: Callable[[In], Out], stacked: In) -> Out:
    if len(jax.tree.leaves(stacked)[0]) > 1:
        return jax.vmap(function)(stacked)
    # Plain matrix products are quicker than batches of one.
    return jax.tree.map(lambda x: x[None], function(jax.tree.map(lambda x: x[0], stacked)))
