"""What a network is shown of Ms Pac-Man."""

import jax
import jax.numpy as jnp

from jaxgames.core import bitset
from jaxgames.core.encoding import as_vector
from jaxgames.pacman.maze import MOVES
from jaxgames.pacman.rules import EDIBLE_TIME, LIVES, WAITING_TIMES, Rules, State


def vector(rules: Rules, state: State) -> jax.Array:
    """The whole state as one float32 vector, each number scaled to about 0 to 1."""
    mazes = rules.mazes
    poses = jnp.append(state.pacman, state.ghosts)
    parts = [
        mazes.x[poses] / mazes.size[0],
        mazes.y[poses] / mazes.size[1],
        mazes.course[poses][:, None] == jnp.arange(MOVES),
        (state.edible_timer + 1) / (int(EDIBLE_TIME.array[0]) + 1),
        state.wait_timer / max(WAITING_TIMES),
        state.returning,
        rules.maze(state.level) == jnp.arange(mazes.count),
        state.lives / LIVES,
        state.level / len(EDIBLE_TIME.array),
        state.level_time / rules.level_limit,
        state.total_time & 1,
        state.ghost_value / 3200,
        bitset.unpack(state.pills, mazes.tiles),
    ]
    return as_vector(parts)
