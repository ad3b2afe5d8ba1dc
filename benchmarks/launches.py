"""The kernels that each hot path launches on an H100, counted with no GPU at hand.

    pip install "jax[cuda13]" && python benchmarks/launches.py [PHRASE ...]

It needs the CUDA plugin but no driver. A launch takes a few microseconds however little it does,
so the count bounds the time of a call from below. A branch counts as its costlier side, and a loop
of unknown length as one pass. Phrases pick cases by name.
"""

import os
import re
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

os.environ["JAX_PLATFORMS"] = "cpu"

import jax
import numpy as np
from jax.experimental import topologies
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import jaxgames
from jaxgames.api.jobs import make_job
from jaxgames.ghostbusters.agents import rollout as board_rollout
from jaxgames.learn.runs import sharding
from jaxgames.ops import randomness
from jaxgames.ops.devices import GAMES
from jaxgames.ops.types import Function, PyTree
from jaxgames.pacman.agents import rollout as maze_rollout
from jaxgames.registry import scripted

SEARCHED_GAMES, STEPPED_GAMES, ROLLOUT_TICKS = 1024, 65_536, 400

H100 = {
    "core_count": 132,
    "fpus_per_core": 128,
    "clock_rate_ghz": 1.98,
    "threads_per_warp": 32,
    "threads_per_block_limit": 1024,
    "threads_per_core_limit": 2048,
    "registers_per_block_limit": 2**16,
    "registers_per_core_limit": 2**16,
    "shared_memory_per_block": 48 * 2**10,
    "shared_memory_per_block_optin": 227 * 2**10,
    "shared_memory_per_core": 228 * 2**10,
    "block_dim_limit_x": 2**31 - 1,
    "block_dim_limit_y": 2**16 - 1,
    "block_dim_limit_z": 2**16 - 1,
    "l2_cache_size": 50 * 2**20,
    "memory_bandwidth": 3_352_320_000_000,
    "device_memory_size": 84_978_434_048,
}

Lowering = Callable[[Mesh], jax.stages.Lowered]


class Count(NamedTuple):
    """What one call of a program does."""

    launches: int = 0
    depth: int = 0  # of its deepest loop
    unknown_loops: int = 0  # the host waits for their condition on every pass

    def then(self, other: "Count") -> "Count":
        """Return the count of this and the other, one after another."""
        unknown = self.unknown_loops + other.unknown_loops
        return Count(self.launches + other.launches, max(self.depth, other.depth), unknown)


def count(hlo: str) -> Count:
    """Count the launches in the text of a compiled program."""
    blocks = re.findall(r"^(ENTRY )?(%\S+) \(.*?\{\n(.*?)^\}", hlo, re.MULTILINE | re.DOTALL)
    lines = {name: body.splitlines() for _, name, body in blocks}

    @cache
    def of_computation(name: str) -> Count:
        total = Count()
        for line in lines[name]:
            total = total.then(of_instruction(line))
        return total

    def of_instruction(line: str) -> Count:
        if loop := re.search(r" while\(.*condition=(%[\w.-]+), body=(%[\w.-]+)", line):
            body = of_computation(loop[2])
            if trips := re.search(r'"known_trip_count":\{"n":"(\d+)"', line):
                return Count(int(trips[1]) * body.launches, body.depth + 1, body.unknown_loops)
            body = body.then(of_computation(loop[1]))
            return Count(body.launches, body.depth + 1, body.unknown_loops + 1)
        if " conditional(" in line:
            names = re.findall(r"%[\w.-]+", line[re.search(r"_computations?=", line).end() :])
            return Count(1).then(max(of_computation(name) for name in names if name in lines))
        if call := re.search(r" call\(.*to_apply=(%[\w.-]+)", line):
            return of_computation(call[1])
        return Count(bool(re.search(r" (fusion|custom-call|copy|sort|scatter)(-start)?\(", line)))

    return of_computation(next(name for entry, name, _ in blocks if entry))


def h100() -> Mesh:
    """Return a mesh of one H100, which can be compiled for but runs nothing."""
    facts = " ".join(f"{name}: {value}" for name, value in H100.items())
    target = (
        f"gpu_device_info {{ {facts} cuda_compute_capability {{ major: 9 }} }} "
        'platform_name: "CUDA" dnn_version_info { major: 9 minor: 10 }'
    )
    found = topologies.get_topology_desc(platform="cuda", target_config=target, topology="1x1x1")
    return Mesh(np.array(found.devices), (GAMES,))


def on[T](mesh: Mesh, tree: T) -> T:
    """Return the shapes of some arrays, as if they were on the mesh."""
    copied = NamedSharding(mesh, PartitionSpec())
    return jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=copied), tree)


def batched(function: Function[PyTree], arguments: Function[PyTree], games: int) -> Lowering:
    """Return the lowering of `vmap(function)`, whose arguments for one game come from a key."""
    shapes = jax.eval_shape(jax.vmap(arguments), jax.random.split(jax.random.key(0), games))
    return lambda mesh: jax.jit(jax.vmap(function)).lower(*on(mesh, shapes))


def decision(env: jaxgames.Env, side: str, name: str, **options: object) -> Lowering:
    """Return the lowering of one decision in each game."""
    agent = jaxgames.agent(env, side, name, **options)

    def arguments(key: jax.Array) -> PyTree:
        return agent.init(key), env.view(env.reset(key), side), key

    return batched(agent.act, arguments, SEARCHED_GAMES)


def step(env: jaxgames.Env) -> Lowering:
    """Return the lowering of `env.step`."""
    action = env.join(*map(env.idle, env.sides))
    return batched(env.step, lambda key: (env.reset(key), action, key), STEPPED_GAMES)


def rollout(env: jaxgames.Env) -> Lowering:
    """Return the lowering of a whole random rollout."""
    play = partial(board_rollout.rollout, env.rules)
    if env.simultaneous:
        play = partial(maze_rollout.rollout, env.rules, ticks=ROLLOUT_TICKS)
    return batched(play, lambda key: (env.reset(key), randomness.bits(key)), STEPPED_GAMES)


def training(env: jaxgames.Env, side: str) -> Lowering:
    """Return the lowering of a chunk of DQN at the GPU's sizes, against a scripted player."""
    opponent = scripted(env, env.sides[1 - env.side_index(side)])[0]
    job = make_job(env, side, {"opponent": opponent, "preset": "gpu"})
    shapes = sharding.state_shapes(sharding.training_mesh(job), job)
    when = np.int32(0), np.float32(0)
    return lambda mesh: sharding.train_chunk.lower(mesh, job, on(mesh, shapes), *when)


def cases() -> Iterator[tuple[str, Callable[[], Lowering]]]:
    """Yield each hot path's name, and a function that prepares it."""
    for game in ("ms_pacman", "ghostbusters", "scotland_yard"):
        env = jaxgames.make(game)
        yield f"{game} step", partial(step, env)
        yield f"{game} random rollout", partial(rollout, env)
        for side in env.sides:
            yield f"{game} {side} dqn", partial(decision, env, side, "dqn")
            yield f"{game} {side} mcts", partial(decision, env, side, "mcts")
            guided = partial(decision, env, side, "mcts", weights="dqn")
            yield f"{game} {side} search with weights", guided
            yield f"{game} {side} training chunk", partial(training, env, side)
        if env.simultaneous:
            yield f"{game} ghosts guct", partial(decision, env, "ghosts", "guct")


def main(phrases: list[str]) -> None:
    """Print a line for each case."""
    mesh = h100()
    print(f"jax {jax.__version__}")
    print(f"{'':44}{'launches':>9}{'loop depth':>12}{'unknown loops':>15}{'temporary':>12}")
    for name, prepare in cases():
        if not phrases or any(phrase in name for phrase in phrases):
            program = prepare()(mesh).compile({"xla_gpu_autotune_level": 0})
            launches, depth, unknown = count(program.as_text())
            memory = program.memory_analysis().temp_size_in_bytes / 2**20
            print(f"{name:44}{launches:9,}{depth:12}{unknown:15}{memory:8,.0f} MiB", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
