"""The observations of Ms Pac-Man that show a whole state: a vector, tile planes and a picture."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.core import bitset
from jaxgames.core.encoding import as_vector
from jaxgames.core.env import View
from jaxgames.pacman import colours
from jaxgames.pacman.maze import MOVES, NEUTRAL, POWER_PILL_POINTS
from jaxgames.pacman.rules import (
    EDIBLE_TIME,
    LIVES,
    WAITING_TIMES,
    Rules,
    State,
    is_dangerous,
    is_edible,
)

PIXELS = 3  # across one tile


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


def planes(rules: Rules, view: View[State]) -> jax.Array:
    """float32[rows, columns, 14]: the side's players, the others, and then what is on each tile."""
    state, mazes = view.known, rules.mazes
    walls, pills, power_pills = _contents(rules, state)
    poses = jnp.append(state.pacman, state.ghosts)
    row, column = jnp.floor(mazes.place(poses) + 0.5).astype(jnp.int32).T
    column = jnp.clip(column, 0, walls.shape[1] - 1)  # in a tunnel
    rows, columns = np.indices(walls.shape, np.int32)[..., None]
    at = (rows == row) & (columns == column)  # [row, column, player]
    players = [at[..., :1], at[..., 1:]]
    timers = (state.edible_timer + 1) * is_edible(state) / (int(EDIBLE_TIME.array[0]) + 1)
    layers = [
        *(walls, pills, power_pills),
        (at[..., 1:] & is_dangerous(state)).any(axis=-1),
        (at[..., 1:] * timers).max(axis=-1),
        *((at & (mazes.course[poses] == heading)).any(axis=-1) for heading in range(NEUTRAL)),
    ]
    own_first = players if view.side == "pacman" else players[::-1]
    return jnp.concatenate(
        [*own_first, jnp.stack(layers, axis=-1, dtype=jnp.float32)], axis=-1, dtype=jnp.float32
    )


def pixels(rules: Rules, state: State) -> jax.Array:
    """uint8[3 x rows, 3 x columns, 3]: an RGB frame. Each player has a notch at its back."""
    mazes, dot = rules.mazes, np.arange(PIXELS) == PIXELS // 2
    walls, pills, power_pills = (tiles[:, None, :, None] for tiles in _contents(rules, state))
    pill = pills & (dot[:, None, None] & dot) | power_pills & (dot[:, None, None] | dot)
    height, width = PIXELS * walls.shape[0], PIXELS * walls.shape[2]
    shown = jnp.where(pill, jnp.uint8(2), walls.astype(jnp.uint8)).reshape(height, width)

    poses = jnp.append(state.ghosts, state.pacman)  # she is drawn last
    corners = jnp.floor(mazes.place(poses) * PIXELS + 0.5).astype(jnp.int32)
    tails = (
        corners
        + 1
        + jnp.array([[1, 0], [0, -1], [-1, 0], [0, 1], [0, 0]], jnp.int32)[mazes.course[poses]]
    )
    y, x = np.arange(height, dtype=np.int32)[:, None], np.arange(width, dtype=np.int32)
    for player, ((top, left), tail) in enumerate(zip(corners, tails, strict=True)):
        body = ((y - top).astype(jnp.uint32) < PIXELS) & ((x - left).astype(jnp.uint32) < PIXELS)
        shown = jnp.where(body & ((y != tail[0]) | (x != tail[1])), 3 + player, shown)
    fixed = [colours.FLOOR, colours.WALL, colours.PILL, *colours.GHOSTS, colours.PACMAN]
    rgb = np.array([*fixed, colours.EDIBLE, colours.RETURNING], np.uint8)
    ghosts = jnp.where(is_edible(state)[:, None], rgb[-2], rgb[3:7])
    ghosts = jnp.where(state.returning[:, None], rgb[-1], ghosts)
    return jnp.concatenate([rgb[:3], ghosts, rgb[7:8]])[shown]


def _contents(rules: Rules, state: State) -> tuple[jax.Array, jax.Array, jax.Array]:
    """bool[rows, columns] for walls, pills and power pills."""
    mazes, maze = rules.mazes, rules.maze(state.level)
    grid = mazes.grid[maze]
    held, power = (
        bitset.contains(state.pills, grid),
        mazes.tile_points[maze, grid] == POWER_PILL_POINTS,
    )
    return grid == mazes.tiles, held & ~power, held & power
