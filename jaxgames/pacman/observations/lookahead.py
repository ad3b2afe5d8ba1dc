"""Where Ms Pac-Man can get to without turning round, and whether the ghosts can cut her off.

She looks ahead to the 16 nearest forks, her *waypoints*. Her *lead* at one is the number of steps
by which she would get there before a ghost that can harm her.
"""

import functools
import heapq
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.ops import bitset
from jaxgames.ops.table import Table
from jaxgames.pacman.maze.directions import DIRECTIONS
from jaxgames.pacman.maze.lanes import FAR, lanes_of
from jaxgames.pacman.maze.tables import NO_POSE, POWER_PILL_POINTS, Mazes
from jaxgames.pacman.rules import CONTACT_DISTANCE, RETURNING_SPEED, Rules, State

WAYPOINTS = 16
MARGINS = np.array([-4, 2, 6, 12, 24], np.int32)  # the leads at which safety is judged

_WAYPOINT_BITS = 1 << np.arange(WAYPOINTS, dtype=np.int32)


@dataclass(frozen=True, eq=False)
class Lookahead:
    """For each fork, a tree of the nearest forks beyond it. Waypoint 0 is the fork itself."""

    fork: Table  # [fork, waypoint] the waypoint's number among the forks
    tile: Table  # [fork, waypoint] its tile
    steps: Table  # [fork, waypoint] the steps to it from waypoint 0
    path: Table  # [fork, waypoint] the bit set of waypoints on the way to it, itself included
    lane: Table  # [fork, waypoint] the first pose of the lane that leads to it
    tiles_ahead: Table  # [pose, words] the bit set of tiles from a pose to its next fork
    packed_steps_to_tile: Table  # [fork, bit, words] `Lanes.steps_to_tile`, for `bitset.least`
    power_pill_tiles: Table  # [maze, n] padded with a number that is no tile's


@functools.cache
def lookahead_of(mazes: Mazes) -> Lookahead:
    """Return the look-ahead tables of some mazes, which are worked out on the first call."""
    lanes, forks = lanes_of(mazes), np.flatnonzero(mazes.is_fork.array)
    fork_of, to_fork = lanes.fork.array.tolist(), lanes.to_fork.array.tolist()
    lane_starts = [
        [pose for pose in row if pose != NO_POSE]
        for row in mazes.ghost_step.array[forks, : len(DIRECTIONS)].tolist()
    ]

    def waypoints(first: int) -> list[tuple[int, int, int, int]]:
        """Return (steps, fork, path, lane) of each waypoint, by a best-first search."""
        found: list[tuple[int, int, int, int]] = []
        frontier = [(0, first, 0, int(forks[first]))]
        while len(found) < WAYPOINTS:
            steps, fork, path, lane = heapq.heappop(frontier)
            path |= 1 << len(found)
            found.append((steps, fork, path, lane))
            for pose in lane_starts[fork]:
                heapq.heappush(frontier, (steps + 1 + to_fork[pose], fork_of[pose], path, pose))
        return found

    trees = np.array([waypoints(first) for first in range(len(forks))])
    steps, fork, path, lane = trees.transpose(2, 0, 1)

    tiles_ahead = bitset.pack(np.eye(mazes.tiles + 1, mazes.tiles, dtype=bool))[mazes.tile.array]
    for pose in np.argsort(lanes.to_fork.array)[len(forks) :]:  # from the forks backwards
        tiles_ahead[pose] |= tiles_ahead[lanes.onward.array[pose]]

    # This is `bitset.pack_numbers` on bytes, which take an eighth of the memory.
    steps_to_tile = lanes.steps_to_tile.array
    bit_count = int(steps_to_tile.max()).bit_length()
    bit_planes = [bitset.pack(steps_to_tile & (1 << bit) > 0) for bit in range(bit_count)]

    is_power_pill = mazes.tile_points.array == POWER_PILL_POINTS
    power_pills_first = np.sort(np.where(is_power_pill, np.arange(mazes.tiles), mazes.tiles), 1)
    return Lookahead(
        fork=Table(fork),
        tile=Table(mazes.tile.array[forks[fork]].astype(int)),
        steps=Table(steps),
        path=Table(path),
        lane=Table(lane),
        tiles_ahead=Table(tiles_ahead),
        packed_steps_to_tile=Table(np.stack(bit_planes, axis=1)),
        power_pill_tiles=Table(power_pills_first[:, : max(1, is_power_pill.sum(axis=1).max())]),
    )


class Threats(NamedTuple):
    """When and where each ghost can be dangerous. A returning one counts as waiting at home."""

    poses: jax.Array  # int32[4]
    delay: jax.Array  # int32[4] the ticks that it loses by waiting, or by going at half speed
    harmless_for: jax.Array  # int32[4] the ticks until it is neither edible nor returning


def threats_in(rules: Rules, state: State) -> Threats:
    """Return the threat that each ghost of a state poses."""
    home = rules.mazes.home[rules.maze(state.level)]
    edible_steps = jnp.maximum(state.edible_timer, 0)
    to_home = rules.mazes.distance(state.ghosts, home) // RETURNING_SPEED
    returning_ticks = jnp.where(state.returning, to_home, 0)
    return Threats(
        poses=jnp.where(state.returning, home, state.ghosts),
        delay=state.wait_timer + edible_steps + returning_ticks,
        harmless_for=2 * edible_steps + returning_ticks,
    )


class Escape(NamedTuple):
    """Her prospects along one lane and beyond."""

    steps: jax.Array  # int32[waypoint] her steps to each
    leads: jax.Array  # int32[ghost, waypoint] her lead over each ghost; -FAR if it blocks the way
    safe: jax.Array  # bool[margin, waypoint] whether she has that lead all the way there


def escape_from(mazes: Mazes, pose: jax.Array, threats: Threats) -> Escape:
    """Return her prospects if she goes on from a pose, int32[], and never turns round."""
    lanes, lookahead, ghosts = lanes_of(mazes), lookahead_of(mazes), threats.poses
    fork = lanes.fork[pose]
    her_steps = lanes.to_fork[pose] + lookahead.steps[fork]
    arrival = lanes.steps_to(ghosts[:, None], lookahead.tile[fork]) + threats.delay[:, None]
    harmless_for = threats.harmless_for[:, None]

    oncoming = lanes.gap_to_oncoming(pose, ghosts) < FAR
    leaving = (lanes.gap_to_leading(pose, ghosts) < FAR) & ~oncoming  # a dead end sends it back
    comes_from_waypoint = lanes.fork[mazes.reverse[ghosts]][:, None] == lookahead.fork[fork]
    head_on = jnp.where(np.arange(WAYPOINTS) == 0, oncoming[:, None], comes_from_waypoint)
    blocks = head_on & (harmless_for < her_steps + CONTACT_DISTANCE)
    leads = jnp.where(blocks, -FAR, jnp.maximum(arrival, harmless_for) - her_steps)
    leads = jnp.where(leaving[:, None], FAR, leads)

    least_lead = functools.reduce(jnp.minimum, leads)
    too_close = least_lead < MARGINS[:, None]
    unsafe_set = jnp.where(too_close, _WAYPOINT_BITS, 0).sum(axis=1, dtype=jnp.int32)
    return Escape(her_steps, leads, safe=(unsafe_set[:, None] & lookahead.path[fork]) == 0)
