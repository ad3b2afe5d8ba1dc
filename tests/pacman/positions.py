"""Positions built by hand in maze 0, from coordinates.

They hold NumPy arrays, which cost no compilation to build or change.
"""

import jax
import numpy as np

import jaxgames
from jaxgames.ops import bitset
from jaxgames.pacman.maze.directions import NEUTRAL

ENV = jaxgames.make("ms_pacman", reversal_chance=0)
KEY = jax.random.key(0)
START = jax.device_get(ENV.reset(KEY))


def pose(x, y, heading):
    mazes = ENV.mazes
    fits = (mazes.x.array == x) & (mazes.y.array == y) & (mazes.heading.array == heading)
    return np.int32(np.flatnonzero(fits & (mazes.node.array < 1302)).item())


def position(her, ghosts, edible=-1, power_pills=False):
    """Return a state in the middle of a level. Ghosts that are not given wait at home."""
    is_given = np.isin(np.arange(4), list(ghosts))
    poses = [pose(*ghosts[ghost]) if ghost in ghosts else START.ghosts[0] for ghost in range(4)]
    pills = ENV.mazes.tile_points.array[0] * 1
    pills[(pills == 50) & (not power_pills)] = 0
    return START._replace(
        pacman=pose(*her),
        ghosts=np.array(poses, np.int32),
        wait_timer=np.where(is_given, 0, 1000).astype(np.int32),
        edible_timer=np.where(is_given, edible, -1).astype(np.int32),
        pills=bitset.pack(pills > 0),
        points_left=np.int32(pills.sum()),
        score=np.int32(1000),
        total_time=np.int32(501),
        level_time=np.int32(501),
    )


def action(her=NEUTRAL, ghosts=(NEUTRAL,) * 4):
    """Return an action of the one type for which `step` is then compiled."""
    return np.array([her, *ghosts], np.int32)
