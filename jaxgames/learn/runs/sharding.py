"""One learner over many seeds, by `vmap`, and over many devices, by `shard_map`."""

import math
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxgames.ops.devices import GAMES, mesh_of
from jaxgames.learn.runs import hosts
from jaxgames.learn.algorithms.dqn import DQN, Brain, Experience, Totals


class Learning(NamedTuple):
    """The whole state of training. Every leaf has an axis of seeds in front."""

    brain: Brain
    experience: Experience


_COPIED = PartitionSpec()
_LAYOUT: Any = Learning._make([_COPIED, PartitionSpec(None, GAMES)])


def training_mesh(dqn: DQN) -> Mesh:
    """As many devices of each host as the games and a batch can be shared among evenly."""
    rows = dqn.config.games // dqn.lineup.columns
    common, processes = math.gcd(rows, dqn.config.batch_size), jax.process_count()
    if common % processes:
        raise ValueError(f"games and batch_size must be multiples of the {processes} processes")
    each = max(n for n in range(1, jax.local_device_count() + 1) if common % (n * processes) == 0)
    return mesh_of([d for host in range(processes) for d in jax.local_devices(host)[:each]])


def state_shapes(mesh: Mesh, dqn: DQN) -> Learning:
    """Return the shapes and shardings of what `init` gives."""
    shapes = jax.eval_shape(partial(init, mesh), dqn)

    def placed(spec: PartitionSpec, part: Any) -> Any:
        sharding = NamedSharding(mesh, spec)
        return jax.tree.map(
            lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding), part
        )

    return Learning(*map(placed, _LAYOUT, shapes))


def place(shapes: Learning, arrays: Learning | None) -> Learning:
    """Share the first process's arrays out among the devices."""
    whole = arrays or jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes)
    placed: Learning = jax.tree.map(
        lambda like, x: jax.make_array_from_callback(like.shape, like.sharding, x.__getitem__),
        shapes,
        hosts.from_first_host(whole),
    )
    return placed


def init(mesh: Mesh, dqn: DQN) -> Learning:
    """`DQN.init` for each seed."""
    return _init(mesh, for_any_run(dqn), np.array(dqn.config.all_seeds, np.uint32))


@partial(jax.jit, static_argnames="mesh")
def _init(mesh: Mesh, dqn: DQN, seeds: jax.Array) -> Learning:
    def fresh(dqn: DQN, seeds: jax.Array) -> Learning:
        return Learning(*_each_seed(dqn.init, seeds))

    return _spread(mesh, fresh, _COPIED, _LAYOUT)(dqn, seeds)


def compile_init(mesh: Mesh, dqn: DQN) -> None:
    """Compile `init` without running it, which would take the memory."""
    _init.lower(mesh, for_any_run(dqn), np.array(dqn.config.all_seeds, np.uint32)).compile()


def compile_chunk(mesh: Mesh, dqn: DQN, shapes: Learning) -> Future[jax.stages.Compiled]:
    """Compile `train_chunk` in a thread. The result takes `for_any_run(dqn), learning, first`."""
    worker = ThreadPoolExecutor(1)
    compiled = worker.submit(train_chunk.lower(mesh, for_any_run(dqn), shapes, np.int32(0)).compile)
    worker.shutdown(wait=False)
    return compiled


@partial(jax.jit, static_argnames="mesh", donate_argnames="learning")
def train_chunk(mesh: Mesh, dqn: DQN, learning: Learning, first: Any) -> tuple[Learning, Totals]:
    """`DQN.train_chunk` for each seed."""

    def chunk(dqn: DQN, learning: Learning, first: jax.Array) -> tuple[Learning, Totals]:
        *parts, totals = _each_seed(lambda own: dqn.train_chunk(own[0], own[1], first), learning)
        return Learning(*parts), totals

    run = _spread(mesh, chunk, (_COPIED, _LAYOUT, _COPIED), (_LAYOUT, _COPIED))
    result: tuple[Learning, Totals] = run(dqn, learning, first)
    return result


@partial(jax.jit, donate_argnames="pool")
def admit(pool: Any, slot: Any, weights: Any) -> Any:
    """Put each seed's weights into a slot of its pool."""
    return jax.tree.map(lambda past, new: past.at[:, slot].set(new), pool, weights)


def for_any_run(dqn: DQN) -> DQN:
    """Drop what only the host reads, so that runs which differ in nothing else compile once."""
    config = replace(dqn.config, seed=0, steps=1, episodes=0, anneal_steps=0, checkpoint_every=0)
    return replace(dqn, config=replace(config, evaluate_every=0), preset="default")


def _spread(mesh: Mesh, function: Callable[..., Any], ins: Any, outs: Any) -> Callable[..., Any]:
    return jax.shard_map(function, mesh=mesh, in_specs=ins, out_specs=outs, check_vma=False)


def _each_seed(function: Callable[[Any], Any], stacked: Any) -> Any:
    if len(jax.tree.leaves(stacked)[0]) > 1:
        return jax.vmap(function)(stacked)
    # Plain matrix products are quicker than batches of one.
    return jax.tree.map(lambda x: x[None], function(jax.tree.map(lambda x: x[0], stacked)))
