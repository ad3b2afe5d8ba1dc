"""Sizing and compiling a batch.

A match is played in stages, each with one size of batch on one kind of device. Most matches have a
single stage; a later one plays out the few long games that an earlier one left.
"""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from jaxgames.arena import batch
from jaxgames.arena.batch import Schedule
from jaxgames.arena.game import Agents, episode_shapes
from jaxgames.arena.placement import SECONDS_PER_EFFORT, Placement, effort_per_round
from jaxgames.core.env import Env
from jaxgames.ops.devices import GAMES, TooLargeError, bytes_in, memory_limit

_MOST_SLOTS_PER_DEVICE = {"cpu": 256, "gpu": 65_536}
_MOST_SECONDS_PER_BLOCK = 1  # by the agents' own estimates; a block cannot be interrupted


class Stage(NamedTuple):
    """Everything that the batches of one stage have in common."""

    placement: Placement
    schedule: Schedule
    agents: Agents  # on the devices, and wrapped to log their actions if the match keeps those
    slots: int  # in a batch, over all the devices
    play: jax.stages.Compiled  # `batch.play`, which no longer takes the mesh


def prepare_stage(
    env: Env, agents: Agents, placement: Placement, games: int, logged: bool
) -> Stage:
    """Compile `batch.play` for the largest batch that is of use and fits in memory.

    Args:
        env: The rules.
        agents: The two players.
        placement: Where the batches are played.
        games: How many games are left to play.
        logged: Whether to log the actions of agents that are not `repeatable`.

    Raises:
        TooLargeError: If not even one game fits on a device.
    """
    schedule = batch.schedule_for(env, agents, placement)
    players = placement.replicate(batch.with_logging(env, agents, schedule) if logged else agents)
    devices = placement.mesh.size
    bytes_per_thread = memory_limit(placement.first_device) // placement.threads

    # Estimates give a first size, which shrinks if the compiled program turns out to need more.
    costly_rounds = 1 if schedule.skips_to_decisions else schedule.rounds
    effort_per_game = costly_rounds * effort_per_round(env, agents)
    seconds_per_game = effort_per_game * SECONDS_PER_EFFORT[placement.kind]
    episode = episode_shapes(env, players)
    bytes_per_game = 2 * bytes_in(episode) + sum(agent.workspace for agent in agents)
    slots_per_device = min(
        math.ceil(games / (placement.threads * devices)),
        _MOST_SLOTS_PER_DEVICE[placement.kind],
        int(_MOST_SECONDS_PER_BLOCK / seconds_per_game),
        bytes_per_thread // bytes_per_game,
    )
    while True:
        slots = max(1, slots_per_device) * devices
        program = _compile(env, placement, schedule, players, slots)
        needed = _bytes_needed(program.runtime_executable())
        is_smallest = slots_per_device <= 1
        available = bytes_per_thread * (placement.threads if is_smallest else 1)
        if needed <= available:
            return Stage(placement, schedule, players, slots, program)
        if is_smallest:
            raise TooLargeError(
                f"one game needs {needed / 2**30:,.1f} GiB and the {placement.name} has "
                f"{available / 2**30:,.1f} GiB; lower the agents' simulations"
            )
        slots_per_device = slots_per_device * available // needed * 3 // 4


def _compile(
    env: Env, placement: Placement, schedule: Schedule, agents: Agents, slots: int
) -> jax.stages.Compiled:
    """Compile `batch.play` for a batch of this size, without making one."""
    by_slot = NamedSharding(placement.mesh, PartitionSpec(GAMES))
    episodes = jax.tree.map(
        lambda spec: jax.ShapeDtypeStruct((slots, *spec.shape), spec.dtype, sharding=by_slot),
        episode_shapes(env, agents),
    )
    occupied, blocks = np.ones(slots, bool), np.int32(1)
    lowered = batch.play.lower(env, placement.mesh, schedule, agents, episodes, occupied, blocks)
    return lowered.compile()


@lru_cache(maxsize=16)  # asking takes longer than a small match does
def _bytes_needed(executable: Any) -> int:
    """Return the most memory that a program holds on a device, by the compiler's account."""
    sizes = executable.get_compiled_memory_stats()
    held = sizes.argument_size_in_bytes + sizes.output_size_in_bytes - sizes.alias_size_in_bytes
    return int(held + sizes.temp_size_in_bytes)
