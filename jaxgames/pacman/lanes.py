"""The mazes as a ghost meets them: forks, joined by one-way *lanes* along the corridors.

A *fork* is a pose with more than one option. These tables serve the searches and their policies.
"""

import functools
from dataclasses import dataclass

import jax
import numpy as np
from numpy.typing import NDArray

from jaxgames.core.table import Table
from jaxgames.pacman.maze import NEUTRAL, NO_POSE, POWER_PILL_POINTS, Mazes

FAR = 255  # greater distances count as this
_LANE_SPACING = 2**15  # longer than any lane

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

    starts = mazes.obeyed.array[forks, :NEUTRAL].astype(int)  # [fork, move]
    closed = (starts == NO_POSE)[..., None]
    within = _within_lanes(mazes, onward, starts)
    away = mazes.tile_distance.array[mazes.node.array[[starts, next_fork[starts]]]].astype(np.int16)
    reach = np.where(tile[forks, None] == np.arange(mazes.tiles), 0, FAR).astype(np.int16)
    while True:
        beyond = reach[number[next_fork[starts]]] + (to_fork[starts, None] + 1).astype(np.int16)
        by_move = np.where(closed, 2 * FAR, np.minimum(within, beyond))
        if (by_move.min(axis=1) >= reach).all():
            break
        reach = np.minimum(reach, by_move.min(axis=1))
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
        chase=Table(by_move.argmin(axis=1)),
        flee=Table(np.where(closed, -1, FAR // 4 * away[0] + away[1] // 4).argmax(axis=1)),
    )


def first_ahead(onward: Ints, wanted: NDArray[np.bool_]) -> tuple[Ints, Ints]:
    """For each pose, the first wanted one from there on, and the steps to it."""
    pose, steps = np.arange(len(onward)), np.zeros(len(onward), int)
    while (going := ~wanted[pose]).any():
        pose, steps = np.where(going, onward[pose], pose), steps + going
    return pose, steps


def _within_lanes(mazes: Mazes, onward: Ints, starts: Ints) -> NDArray[np.int16]:
    """[fork, move, tile]: the steps to the tiles of the lane that the move enters."""
    within = np.full((*starts.shape, mazes.tiles + 1), FAR, np.int16)
    fork, move = np.nonzero(starts != NO_POSE)
    pose, steps = starts[fork, move], 1
    while len(pose) and steps < FAR:
        within[fork, move, mazes.tile.array[pose]] = steps
        going = ~mazes.is_fork.array[pose]
        fork, move, pose, steps = fork[going], move[going], onward[pose[going]], steps + 1
    return within[..., :-1]
