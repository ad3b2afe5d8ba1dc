"""Where Ms Pac-Man can get to without turning round, and whether the ghosts can cut her off."""

import functools
import heapq
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.ops import bitset
from jaxgames.ops.table import Table
from jaxgames.pacman.maze.lanes import FAR, lanes_of
from jaxgames.pacman.maze.tables import NEUTRAL, NO_POSE, POWER_PILL_POINTS, Mazes
from jaxgames.pacman.rules import Rules, State

STOPS = 16  # the forks that she looks ahead to
MARGINS = np.array([-4, 2, 6, 12, 24], np.int32)  # steps by which she must beat the ghosts there

_STOP_BITS = 1 << np.arange(STOPS, dtype=np.int32)


@dataclass(frozen=True, eq=False)
class Routes:
    """For each fork, a tree of the nearest forks beyond: its *stops*, of which it is the first."""

    fork: Table  # [fork, stop]
    tile: Table  # [fork, stop] the junction's
    steps: Table  # [fork, stop] from the first
    path: Table  # [fork, stop] the stops on the way there, itself included, as bits
    lane: Table  # [fork, stop] the first pose of the lane that leads there
    ahead: Table  # [pose, words] the set of tiles from here to the fork
    reach_bits: Table  # [fork, bit, words] `Lanes.reach`, for `bitset.least`
    power_tiles: Table  # [maze, n] those of its power pills, padded with one that is out of range


@functools.cache
def routes_of(mazes: Mazes) -> Routes:
    """Work the tables out."""
    lanes, forks = lanes_of(mazes), np.flatnonzero(mazes.is_fork.array)
    fork_of, to_fork = lanes.fork.array.tolist(), lanes.to_fork.array.tolist()
    entries = [
        [pose for pose in row if pose != NO_POSE]
        for row in mazes.obeyed.array[forks, :NEUTRAL].tolist()
    ]

    def stops(first: int) -> list[tuple[int, int, int, int]]:
        found: list[tuple[int, int, int, int]] = []
        waiting = [(0, first, 0, int(forks[first]))]
        while len(found) < STOPS:
            steps, fork, path, lane = heapq.heappop(waiting)
            found.append((steps, fork, path := path | 1 << len(found), lane))
            for pose in entries[fork]:
                heapq.heappush(waiting, (steps + 1 + to_fork[pose], fork_of[pose], path, pose))
        return found

    steps, fork, path, lane = np.array([stops(first) for first in range(len(forks))]).transpose(
        2, 0, 1
    )
    ahead = bitset.pack(np.eye(mazes.tiles + 1, mazes.tiles, dtype=bool))[mazes.tile.array]
    for pose in np.argsort(lanes.to_fork.array)[len(forks) :]:
        ahead[pose] |= ahead[lanes.onward.array[pose]]
    reach = lanes.reach.array  # as bytes: `pack_numbers` would take eight times the memory
    reach_bits = [bitset.pack(reach & 1 << bit > 0) for bit in range(int(reach.max()).bit_length())]
    is_power = mazes.tile_points.array == POWER_PILL_POINTS
    power_tiles = np.sort(np.where(is_power, np.arange(mazes.tiles), mazes.tiles), axis=1)
    return Routes(
        fork=Table(fork),
        tile=Table(mazes.tile.array[forks[fork]].astype(int)),
        steps=Table(steps),
        path=Table(path),
        lane=Table(lane),
        ahead=Table(ahead),
        reach_bits=Table(np.stack(reach_bits, axis=1)),
        power_tiles=Table(power_tiles[:, : max(1, is_power.sum(axis=1).max())]),
    )


class Threats(NamedTuple):
    """When and where each ghost can be dangerous. A returning one counts as waiting at home."""

    poses: jax.Array  # [4]
    delay: jax.Array  # [4] ticks that it loses by waiting, or by going at half speed
    harmless: jax.Array  # [4] ticks for which it stays edible


def threats_in(rules: Rules, state: State) -> Threats:
    """The ghosts of a state."""
    home = rules.mazes.home[rules.maze(state.level)]
    edible = jnp.maximum(state.edible_timer, 0)
    way_home = jnp.where(state.returning, rules.mazes.distance(state.ghosts, home) // 2, 0)
    poses = jnp.where(state.returning, home, state.ghosts)
    return Threats(poses, state.wait_timer + edible + way_home, 2 * edible + way_home)


class Escape(NamedTuple):
    """Her prospects along one lane and beyond."""

    steps: jax.Array  # [stop] to get there
    leads: (
        jax.Array
    )  # [ghost, stop] by how many steps she would be first; -FAR if it blocks the way
    safe: jax.Array  # bool[margin, stop] she has that lead all the way there


def escape(mazes: Mazes, pose: jax.Array, threats: Threats) -> Escape:
    """Look ahead from a pose of hers."""
    lanes, routes, ghosts = lanes_of(mazes), routes_of(mazes), threats.poses
    fork = lanes.fork[pose]
    steps = lanes.to_fork[pose] + routes.steps[fork]
    arrival = lanes.arrival(ghosts[:, None], routes.tile[fork]) + threats.delay[:, None]
    harmless = threats.harmless[:, None]
    oncoming = lanes.gap_to_oncoming(pose, ghosts) < FAR
    leaving = (lanes.gap_to_leading(pose, ghosts) < FAR) & ~oncoming  # a dead end sends it back
    head_on = jnp.where(
        np.arange(STOPS) == 0,
        oncoming[:, None],
        lanes.fork[mazes.reverse[ghosts]][:, None] == routes.fork[fork],
    )
    leads = jnp.where(
        head_on & (harmless < steps + 2), -FAR, jnp.maximum(arrival, harmless) - steps
    )
    leads = jnp.where(leaving[:, None], FAR, leads)
    lead = functools.reduce(jnp.minimum, leads)
    unsafe = jnp.where(lead < MARGINS[:, None], _STOP_BITS, 0).sum(axis=1, dtype=jnp.int32)
    return Escape(steps, leads, unsafe[:, None] & routes.path[fork] == 0)
