"""The mazes as a ghost meets them: forks, joined by one-way lanes.

A *lane* is the run of poses from one fork to the next, so a corridor holds two, one for each way.
A lane into a dead end turns round there and runs back out. These tables serve the searches and the
"moves" observation; the rules do not need them.
"""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from jaxgames.ops.table import Table
from jaxgames.pacman.maze.directions import DIRECTIONS
from jaxgames.pacman.maze.distances import Ints
from jaxgames.pacman.maze.tables import NO_POSE, POWER_PILL_POINTS, Mazes

FAR = 255  # greater distances count as this, so that they fit a byte
_LANE_SPACING = 2**15  # longer than any lane
_BLOCK = 64  # forks whose [fork, move, tile] arrays are in memory at once


@dataclass(frozen=True, eq=False)
class Lanes:
    """What lies ahead of each pose of some mazes, for a character that never turns round."""

    onward: Table  # [pose] the next pose along the lane; at a fork, by its first option
    next_fork: Table  # [pose] the pose of the fork that ends its lane; a fork's is itself
    to_fork: Table  # [pose] the steps to that fork
    is_turn: Table  # [pose] whether it is a fork or a corner
    next_tile: Table  # [pose] the first tile from here on
    next_power_pill: Table  # [pose] the first tile up to the fork that began with one, or none
    to_power_pill: Table  # [pose] the steps to that tile, or FAR
    # A lane coordinate falls by 1 with each step along a lane, and differs widely between lanes.
    # So one subtraction tells whether two poses share a lane, and how far apart they are.
    coordinate: Table  # [pose]
    oncoming_coordinate: Table  # [pose] that of a character on this node who goes the other way

    fork: Table  # [pose] the number of its next fork, which indexes the tables below
    steps_to_tile: Table  # [fork, tile] the least steps to the tile, at most FAR
    chase: Table  # [fork, tile] the move that begins that shortest way
    flee: Table  # [fork, tile] a move that leads away from the tile, to the farthest fork

    def gap_to_oncoming(self, pose: jax.Array, others: jax.Array) -> jax.Array:
        """Return the uint32 steps to each other pose that comes towards `pose` in its corridor.

        The gap to any other pose is huge.
        """
        return (self.coordinate[others] - self.oncoming_coordinate[pose]).astype("uint32")

    def gap_to_leading(self, pose: jax.Array, others: jax.Array) -> jax.Array:
        """Return the uint32 steps to each other pose that is ahead of `pose` in its lane.

        The gap to any other pose is huge.
        """
        return (self.coordinate[pose] - self.coordinate[others]).astype("uint32")

    def steps_to(self, pose: jax.Array, tile: jax.Array) -> jax.Array:
        """Return the least steps from a pose to a tile, by way of the pose's next fork."""
        return self.to_fork[pose] + self.steps_to_tile[self.fork[pose], tile]


class _Exits(NamedTuple):
    """The lanes that lead out of some forks. Each field is [fork, move]."""

    start: Ints  # the lane's first pose, or NO_POSE if the move is not an option
    end: Ints  # its last pose, which is a fork
    fork: Ints  # the number of that fork
    steps: Ints  # the steps to that fork, at most FAR

    def part(self, forks: slice) -> "_Exits":
        """Return the lanes of some of the forks."""
        return _Exits(*(field[forks] for field in self))


@functools.cache
def lanes_of(mazes: Mazes) -> Lanes:
    """Return the lane tables of some mazes, which are worked out on the first call."""
    is_fork, tile = mazes.is_fork.array, mazes.tile.array.astype(int)
    onward = mazes.random_step.array[:, 0].astype(int)
    next_fork, to_fork = _first_ahead(onward, is_fork)
    next_on_tile, _ = _first_ahead(onward, tile < mazes.tiles)
    has_power_pill = mazes.points.array == POWER_PILL_POINTS
    pill_or_fork, to_pill_or_fork = _first_ahead(onward, has_power_pill | is_fork)
    finds_power_pill = has_power_pill[pill_or_fork]
    coordinate = next_fork * _LANE_SPACING + to_fork

    forks = np.flatnonzero(is_fork)
    fork_number = np.cumsum(is_fork) - 1
    starts = mazes.ghost_step.array[forks, : len(DIRECTIONS)].astype(int)
    ends = next_fork[starts]
    exits = _Exits(starts, ends, fork_number[ends], np.minimum(to_fork[starts] + 1, FAR))
    blocks = [exits.part(slice(first, first + _BLOCK)) for first in range(0, len(forks), _BLOCK)]

    steps_to_tile = np.concatenate(
        [_steps_within_lanes(mazes, onward, block.start).min(axis=1) for block in blocks]
    )
    on_tile = tile[forks] < mazes.tiles
    steps_to_tile[on_tile, tile[forks[on_tile]]] = 0
    _relax(steps_to_tile, exits, order=np.argsort(mazes.node.array[forks]).tolist())
    chase = Table(np.concatenate([_chase(mazes, onward, block, steps_to_tile) for block in blocks]))
    flee = Table(np.concatenate([_flee(mazes, block) for block in blocks]))
    return Lanes(
        onward=Table(onward),
        next_fork=Table(next_fork),
        to_fork=Table(to_fork),
        is_turn=Table(is_fork | (mazes.heading.array[onward] != mazes.heading.array)),
        next_tile=Table(tile[next_on_tile]),
        next_power_pill=Table(np.where(finds_power_pill, tile[pill_or_fork], mazes.tiles)),
        to_power_pill=Table(np.where(finds_power_pill, to_pill_or_fork, FAR)),
        coordinate=Table(coordinate),
        oncoming_coordinate=Table(coordinate[mazes.reverse.array] + 1),
        fork=Table(fork_number[next_fork]),
        steps_to_tile=Table(steps_to_tile),
        chase=chase,
        flee=flee,
    )


def _first_ahead(onward: Ints, wanted: NDArray[np.bool_]) -> tuple[Ints, Ints]:
    """Return, for each pose, the first wanted pose from there on, and the steps to it."""
    pose, steps = np.arange(len(onward)), np.zeros(len(onward), int)
    while (going := ~wanted[pose]).any():
        pose, steps = np.where(going, onward[pose], pose), steps + going
    return pose, steps


def _steps_within_lanes(mazes: Mazes, onward: Ints, starts: Ints) -> NDArray[np.int16]:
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


def _relax(steps_to_tile: NDArray[np.int16], exits: _Exits, order: list[int]) -> None:
    """Lower the [fork, tile] steps, in place, by way of the forks beyond, until none changes.

    This is Bellman and Ford's search on whole rows. Going through the forks in reading order, and
    then back, settles even an open room in a few passes.
    """
    arrivals: list[list[tuple[int, int]]] = [[] for _ in order]  # (from which fork, steps)
    for fork, move in np.argwhere(exits.start != NO_POSE).tolist():
        arrivals[exits.fork[fork, move]].append((fork, int(exits.steps[fork, move])))
    changed = set(order)
    while changed:
        order = order[::-1]
        for fork in order:
            if fork not in changed:
                continue
            changed.remove(fork)
            for origin, steps in arrivals[fork]:
                by_fork = steps_to_tile[fork] + steps
                if (by_fork < steps_to_tile[origin]).any():
                    np.minimum(steps_to_tile[origin], by_fork, out=steps_to_tile[origin])
                    changed.add(origin)


def _chase(
    mazes: Mazes, onward: Ints, exits: _Exits, steps_to_tile: NDArray[np.int16]
) -> NDArray[np.int8]:
    """Return the [fork, tile] move that begins the shortest way to the tile."""
    within = _steps_within_lanes(mazes, onward, exits.start)
    beyond = steps_to_tile[exits.fork] + exits.steps[..., None].astype(np.int16)
    return _cheapest_move(exits, np.minimum(within, beyond))


def _flee(mazes: Mazes, exits: _Exits) -> NDArray[np.int8]:
    """Return the [fork, tile] move that leads away from the tile, to the fork farthest from it."""
    after_one_step = mazes.tile_distance.of_nodes(mazes.node.array[exits.start]).astype(np.int32)
    at_next_fork = mazes.tile_distance.of_nodes(mazes.node.array[exits.end])
    return _cheapest_move(exits, -(FAR // 4) * after_one_step - at_next_fork // 4)


def _cheapest_move(exits: _Exits, costs: NDArray[np.signedinteger]) -> NDArray[np.int8]:
    """Return the first option with the least of the [fork, move, tile] costs.

    The move is put in the cost's lowest two bits, since `argmin` along so short an axis is slow.
    """
    ranks = 4 * costs + DIRECTIONS.astype(costs.dtype)[:, None]
    ranks[exits.start == NO_POSE] = np.iinfo(ranks.dtype).max
    return (ranks.min(axis=1) & 0b11).astype(np.int8)
