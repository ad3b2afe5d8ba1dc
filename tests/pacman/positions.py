"""Positions built by hand in maze 0, from coordinates."""

import jax
import jax.numpy as jnp
import numpy as np

import jaxgames
from jaxgames.ops import bitset

ENV = jaxgames.make("ms_pacman", reversal_chance=0)
KEY = jax.random.key(0)


def pose(x, y, course):
    mazes = ENV.mazes
    fits = (mazes.x.array == x) & (mazes.y.array == y) & (mazes.course.array == course)
    return np.int32(np.flatnonzero(fits & (mazes.node.array < 1302)).item())


def position(her, ghosts, edible=-1, power_pills=False):
    """Ghosts that are not given wait at home."""
    state = ENV.reset(KEY)
    numbers = np.array(list(ghosts), int)
    pills = ENV.mazes.tile_points.array[0] * 1
    pills[(pills == 50) & (not power_pills)] = 0
    return state._replace(
        pacman=jnp.asarray(pose(*her)),
        ghosts=state.ghosts.at[numbers].set(
            np.array([pose(*each) for each in ghosts.values()], np.int32)
        ),
        wait_timer=jnp.full(4, 1000, jnp.int32).at[numbers].set(0),
        edible_timer=state.edible_timer.at[numbers].set(edible),
        pills=jnp.asarray(bitset.pack(pills > 0)),
        points_left=jnp.int32(pills.sum()),
        score=jnp.int32(1000),
        total_time=jnp.int32(501),
        level_time=jnp.int32(501),
    )
