"""One learner over many seeds, by `vmap`, and over many devices, by `shard_map`."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxgames.core.devices import GAMES, bytes_in, check_fits, mesh_of
from jaxgames.learn import hosts
from jaxgames.learn.dqn import DQN, Brain, Experience, Totals


class Learning(NamedTuple):
    """The whole state of training. Every leaf has an axis of seeds in front."""

    brain: Brain
    experience: Experience


ChunkTrainer = Callable[[Learning, int], tuple[Learning, Totals]]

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


def checked_shapes(mesh: Mesh, dqn: DQN) -> Learning:
    """The shapes and shardings of what `init` gives, or a ValueError if it would not fit."""
    config, agent = dqn.config, dqn.agent
    shapes = jax.eval_shape(partial(init, mesh), dqn)
    brain, (games, buffer) = shapes
    observation = agent.env.observation_spec(agent.side, agent.encoding)
    rows = math.prod(observation.shape[:-1]) if agent.env.encodings[agent.encoding].describe else 1
    # A guess at what one decision takes in a network: its input, and each layer a few times over.
    work = config.seeds * (bytes_in(observation) + 4 * 3 * rows * sum(config.hidden))
    searches = config.seeds * max(env.opponent.workspace for env in dqn.lineup.envs)
    check_fits(
        {
            "the networks; lower hidden or seeds": 2 * bytes_in(brain),
            "the replay buffer; lower replay_size": bytes_in(buffer) // mesh.size,
            "the games; lower games": (2 * bytes_in(games) + config.games * work) // mesh.size,
            "one update; lower batch_size": config.batch_size * work // mesh.size,
            "the opponent's trees; lower its simulations, or games": searches
            * (1 if jax.default_backend() == "cpu" else config.games // mesh.size),
        }
    )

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
    return _init(mesh, _for_any_run(dqn), np.array(dqn.config.all_seeds, np.uint32))


@partial(jax.jit, static_argnames="mesh")
def _init(mesh: Mesh, dqn: DQN, seeds: jax.Array) -> Learning:
    def fresh(dqn: DQN, seeds: jax.Array) -> Learning:
        return Learning(*_each_seed(dqn.init, seeds))

    return _spread(mesh, fresh, _COPIED, _LAYOUT)(dqn, seeds)


def chunk_trainer(mesh: Mesh, dqn: DQN, shapes: Learning) -> ChunkTrainer:
    """`train_chunk(learning, first)`. It compiles in a thread while the caller goes on."""
    dqn, worker = _for_any_run(dqn), ThreadPoolExecutor(1)
    compiled = worker.submit(train_chunk.lower(mesh, dqn, shapes, np.int32(0)).compile)
    worker.shutdown(wait=False)
    return lambda learning, first: compiled.result()(dqn, learning, np.int32(first))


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


def _for_any_run(dqn: DQN) -> DQN:
    """Without the seed and the length, so that runs which differ only in those compile once."""
    return replace(dqn, config=replace(dqn.config, seed=0, steps=1))


def _spread(mesh: Mesh, function: Callable[..., Any], ins: Any, outs: Any) -> Callable[..., Any]:
    return jax.shard_map(function, mesh=mesh, in_specs=ins, out_specs=outs, check_vma=False)


def _each_seed(function: Callable[[Any], Any], stacked: Any) -> Any:
    if len(jax.tree.leaves(stacked)[0]) > 1:
        return jax.vmap(function)(stacked)
    # Plain matrix products are quicker than batches of one.
    return jax.tree.map(lambda x: x[None], function(jax.tree.map(lambda x: x[0], stacked)))
