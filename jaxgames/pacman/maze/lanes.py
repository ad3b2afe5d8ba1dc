"""The mazes as a ghost meets them: forks, joined by one-way *lanes* along the corridors.

A *fork* is a pose with more than one option. A lane into a dead end turns round there and runs on
back out. These tables serve the searches and their policies.
"""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from jaxgames.ops.table import Table
from jaxgames.pacman.maze.tables import NEUTRAL, NO_POSE, POWER_PILL_POINTS, Mazes

FAR = 255  # greater distances count as this
_LANE_SPACING = 2**15  # longer than any lane
_BLOCK = 64  # forks whose [fork, move, tile] arrays are in memory at once

Ints = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Lanes:
    """Tables over the poses of some mazes."""

    onward: Table  # [pose] the next pose along the lane; at a fork, by its first option
    next_fork: Table  # [pose] the fork at the end of its lane; a fork's is itself
    to_fork: Table  # [pose] the steps to there
    is_turn: Table  # [pose] a fork or a corner
    next_tile: Table  # [pose] the first tile from here on
    next_power: Table  # [pose] the first tile from here to the fork that began with a power pill
    to_power: Table  # [pose] the steps to there, or FAR
    mark: Table  # [pose] falls by 1 with each step along a lane, and differs widely between lanes
    oncoming_mark: Table  # [pose] the mark of someone on this node who goes the other way

    fork: Table  # [pose] the number of its next fork, for the tables below
    reach: Table  # [fork, tile] the least steps to there without turning round
    chase: Table  # [fork, tile] the move that begins those
    flee: Table  # [fork, tile] a move that leads away, to the fork farthest from there

    def gap_to_oncoming(self, pose: jax.Array, others: jax.Array) -> jax.Array:
        """The steps to each of the others that comes towards `pose` in its corridor; else huge."""
        return (self.mark[others] - self.oncoming_mark[pose]).astype("uint32")

    def gap_to_leading(self, pose: jax.Array, others: jax.Array) -> jax.Array:
        """The same for those that are ahead and go the same way."""
        return (self.mark[pose] - self.mark[others]).astype("uint32")

    def arrival(self, pose: jax.Array, tile: jax.Array) -> jax.Array:
        """The least steps in which a ghost gets to a junction's tile."""
        return self.to_fork[pose] + self.reach[self.fork[pose], tile]


class _Exits(NamedTuple):
    """The lanes that lead out of some forks. Each field is [fork, move]."""

    start: Ints  # the lane's first pose; NO_POSE unless the move is an option
    end: Ints  # its last pose, which is a fork
    fork: Ints  # the number of that fork
    steps: Ints  # to get there, at most FAR

    def part(self, forks: slice) -> "_Exits":
        """Return the lanes of some of the forks."""
        return _Exits(*(field[forks] for field in self))


@functools.cache
def lanes_of(mazes: Mazes) -> Lanes:
    """Work the tables out."""
    is_fork, tile = mazes.is_fork.array, mazes.tile.array.astype(int)
    onward = mazes.wander.array[:, 0].astype(int)
    next_fork, to_fork = first_ahead(onward, is_fork)
    has_power = mazes.points.array == POWER_PILL_POINTS
    power, to_power = first_ahead(onward, has_power | is_fork)
    mark = next_fork * _LANE_SPACING + to_fork
    forks = np.flatnonzero(is_fork)
    number = np.cumsum(is_fork) - 1

    starts = mazes.obeyed.array[forks, :NEUTRAL].astype(int)
    ends = next_fork[starts]
    exits = _Exits(starts, ends, number[ends], np.minimum(to_fork[starts] + 1, FAR))
    blocks = [slice(first, first + _BLOCK) for first in range(0, len(forks), _BLOCK)]

    reach = np.concatenate([_within_lanes(mazes, onward, starts[b]).min(axis=1) for b in blocks])
    on_tile = tile[forks] < mazes.tiles
    reach[on_tile, tile[forks[on_tile]]] = 0
    _extend_reach(reach, exits, order=np.argsort(mazes.node.array[forks]).tolist())
    chase = Table(np.concatenate([_chase(mazes, onward, exits.part(b), reach) for b in blocks]))
    flee = Table(np.concatenate([_flee(mazes, exits.part(b)) for b in blocks]))
    return Lanes(
        onward=Table(onward),
        next_fork=Table(next_fork),
        to_fork=Table(to_fork),
        is_turn=Table(is_fork | (mazes.course.array[onward] != mazes.course.array)),
        next_tile=Table(tile[first_ahead(onward, tile < mazes.tiles)[0]]),
        next_power=Table(np.where(has_power[power], tile[power], mazes.tiles)),
        to_power=Table(np.where(has_power[power], to_power, FAR)),
        mark=Table(mark),
        oncoming_mark=Table(mark[mazes.reverse.array] + 1),
        fork=Table(number[next_fork]),
        reach=Table(reach),
        chase=chase,
        flee=flee,
    )


def first_ahead(onward: Ints, wanted: NDArray[np.bool_]) -> tuple[Ints, Ints]:
    """For each pose, the first wanted one from there on, and the steps to it."""
    pose, steps = np.arange(len(onward)), np.zeros(len(onward), int)
    while (going := ~wanted[pose]).any():
        pose, steps = np.where(going, onward[pose], pose), steps + going
    return pose, steps


def _within_lanes(mazes: Mazes, onward: Ints, starts: Ints) -> NDArray[np.int16]:
    """Return the [fork, move, tile] steps to the tiles of the lane that the move enters."""
    within = np.full((*starts.shape, mazes.tiles + 1), FAR, np.int16)
    fork, move = np.nonzero(starts != NO_POSE)
    pose, steps = starts[fork, move], 1
    while len(pose) and steps < FAR:
        entries = fork, move, mazes.tile.array[pose]
        within[entries] = np.minimum(within[entries], steps)  # a dead end's tiles come twice
        going = ~mazes.is_fork.array[pose]
        fork, move, pose, steps = fork[going], move[going], onward[pose[going]], steps + 1
    return within[..., :-1]


def _extend_reach(reach: NDArray[np.int16], exits: _Exits, order: list[int]) -> None:
    """Lower the [fork, tile] steps, in place, by way of the forks beyond, until none changes.

    This is Bellman and Ford's search on whole rows. Going through the forks in reading order, and
    then back, settles even an open room in a few passes.
    """
    arrivals: list[list[tuple[int, int]]] = [[] for _ in order]  # (from which fork, steps)
    for fork, move in np.argwhere(exits.start != NO_POSE).tolist():
        arrivals[exits.fork[fork, move]].append((fork, int(exits.steps[fork, move])))
    changed = set(order)
    while changed:
        for fork in filter(changed.__contains__, order := order[::-1]):
            changed.remove(fork)
            for origin, steps in arrivals[fork]:
                by_fork = reach[fork] + steps
                if (by_fork < reach[origin]).any():
                    np.minimum(reach[origin], by_fork, out=reach[origin])
                    changed.add(origin)


def _chase(mazes: Mazes, onward: Ints, exits: _Exits, reach: NDArray[np.int16]) -> NDArray[np.int8]:
    """Return the [fork, tile] move that begins the shortest way there."""
    beyond = reach[exits.fork] + exits.steps[..., None].astype(np.int16)
    return _cheapest_move(exits, np.minimum(_within_lanes(mazes, onward, exits.start), beyond))


def _flee(mazes: Mazes, exits: _Exits) -> NDArray[np.int8]:
    """Return the [fork, tile] move that leads away, to the fork that is farthest from there."""
    at_first, at_end = (
        mazes.tile_distance.of_nodes(mazes.node.array[pose]) for pose in (exits.start, exits.end)
    )
    return _cheapest_move(exits, -(FAR // 4) * at_first.astype(np.int32) - at_end // 4)


def _cheapest_move(exits: _Exits, costs: NDArray[np.signedinteger]) -> NDArray[np.int8]:
    """Return the first option with the least of the [fork, move, tile] costs.

    The move rides in the cost's lowest bits, since `argmin` along so short an axis is slow.
    """
    ranks = costs * NEUTRAL + np.arange(NEUTRAL, dtype=costs.dtype)[:, None]
    ranks[exits.start == NO_POSE] = np.iinfo(ranks.dtype).max
    return (ranks.min(axis=1) & NEUTRAL - 1).astype(np.int8)
