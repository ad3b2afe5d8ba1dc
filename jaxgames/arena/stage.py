"""Sizing and compiling the batches of a match, for one kind of device."""

from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from jaxgames.arena import batch as programs
from jaxgames.arena.batch import Schedule
from jaxgames.arena.game import Agents, begin
from jaxgames.arena.placement import SECONDS_A_UNIT, Placement, effort_a_round
from jaxgames.core.env import Env
from jaxgames.ops.devices import GAMES, TooLargeError, bytes_in, memory_limit

MOST_SLOTS = {"cpu": 256, "gpu": 65_536}  # in a batch, for each device
SECONDS_A_BLOCK = 1  # at most, by the agents' own estimates


class Stage(NamedTuple):
    """What batches of one size on one kind of device have in common."""

    placement: Placement
    schedule: Schedule
    agents: Agents  # on the devices, and noting their actions if those are logged
    slots: int
    play: jax.stages.Compiled  # `batch.play`


def prepare(env: Env, agents: Agents, placement: Placement, games: int, logged: bool) -> Stage:
    """Compile for the largest batch that is of use and, by the program's own account, fits."""
    mesh, schedule = placement.mesh, programs.schedule_for(env, agents, placement)
    players = placement.put(programs.noting(env, agents, schedule) if logged else agents)
    limit = memory_limit(mesh.devices.flat[0]) // placement.threads
    first = partial(begin, env, players, np.uint32(0))
    rounds = 1 if schedule.to_decisions else schedule.rounds
    seconds = rounds * effort_a_round(env, agents) * SECONDS_A_UNIT[placement.kind]
    size = 2 * bytes_in(jax.eval_shape(first, np.int32(0))) + sum(a.workspace for a in agents)
    share = -(-games // (placement.threads * mesh.size))
    slots = min(share, MOST_SLOTS[placement.kind], int(SECONDS_A_BLOCK / seconds), limit // size)
    sharding = NamedSharding(mesh, PartitionSpec(GAMES))
    while True:
        numbers = np.zeros(max(1, slots) * mesh.size, np.int32)
        batch = jax.tree.map(
            lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding),
            jax.eval_shape(jax.vmap(first), numbers),
        )
        lowered = programs.play.lower(
            env, mesh, schedule, players, batch, numbers == 0, np.int32(1)
        )
        play = lowered.compile()
        needed = _bytes_needed(play)
        if needed <= limit * (placement.threads if slots <= 1 else 1):
            return Stage(placement, schedule, players, len(numbers), play)
        if slots <= 1:
            raise TooLargeError(
                f"one game needs {needed / 2**30:,.1f} GiB and the {placement.name} has "
                f"{limit * placement.threads / 2**30:,.1f} GiB; lower the agents' simulations"
            )
        slots = slots * limit // needed * 3 // 4


def _bytes_needed(program: jax.stages.Compiled) -> int:
    sizes: Any = program.memory_analysis()
    held = sizes.argument_size_in_bytes + sizes.output_size_in_bytes - sizes.alias_size_in_bytes
    return int(held + sizes.temp_size_in_bytes)
