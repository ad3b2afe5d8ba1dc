"""The observations of Ms Pac-Man that show a whole state: a vector, tile planes and a picture."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from jaxgames.core.encoding import as_vector
from jaxgames.core.game import View
from jaxgames.ops import bitset
from jaxgames.ops.table import Table
from jaxgames.pacman import colours
from jaxgames.pacman.maze.tables import MOVES, NEUTRAL, POWER_PILL_POINTS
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
_NOTCH = Table([7, 3, 1, 5, 4])  # [course] the pixel of a player that is left out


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
    mazes, (walls, pills, power_pills) = rules.mazes, _contents(rules, state)
    kinds, height = (walls + 2 * pills + 3 * power_pills).astype(jnp.uint8), PIXELS * len(walls)
    # One long row for each row of tiles, so that the choice below runs in vector instructions.
    kinds = jax.lax.optimization_barrier(jnp.repeat(kinds, 3 * PIXELS, axis=1))[:, None]
    rows = np.tile(_tile_pictures(), walls.shape[1])
    frame = sum((row * (kinds == kind) for kind, row in enumerate(rows)), start=jnp.uint8(0))
    frame = frame.reshape(height, -1, 3)

    ghosts = jnp.where(is_edible(state)[:, None], _rgb(colours.EDIBLE), _rgb(colours.GHOSTS))
    ghosts = jnp.where(state.returning[:, None], _rgb(colours.RETURNING), ghosts)
    body = np.indices((PIXELS, PIXELS), np.int32).reshape(2, -1)
    poses = [*state.ghosts, state.pacman]  # she is drawn last
    for pose, colour in zip(poses, [*ghosts, _rgb(colours.PACMAN)], strict=True):
        y, x = jnp.floor(mazes.place(pose) * PIXELS + 0.5).astype(jnp.int32)[:, None] + body
        hidden = (np.arange(PIXELS**2) == _NOTCH[mazes.course[pose]]) | (x < 0) | (y < 0)
        frame = frame.at[jnp.where(hidden, height, y), x].set(colour, mode="drop")
    return frame


def _rgb(colour: Any) -> NDArray[np.uint8]:
    return np.array(colour, np.uint8)


def _tile_pictures() -> NDArray[np.uint8]:
    """[kind, row, pixels x 3]: an empty tile, a wall, a pill and a power pill."""
    dot = np.arange(PIXELS) == PIXELS // 2
    whole, spot, cross = np.ones((PIXELS, PIXELS), int), dot[:, None] & dot, dot[:, None] | dot
    shapes = np.stack([0 * whole, whole, 2 * spot, 2 * cross])
    return _rgb([colours.FLOOR, colours.WALL, colours.PILL])[shapes].reshape(4, PIXELS, -1)


def _contents(rules: Rules, state: State) -> tuple[jax.Array, jax.Array, jax.Array]:
    """bool[rows, columns] for walls, pills and power pills."""
    mazes, maze = rules.mazes, rules.maze(state.level)
    grid = mazes.grid[maze]
    held, power = (
        bitset.contains(state.pills, grid),
        mazes.tile_points[maze, grid] == POWER_PILL_POINTS,
    )
    return grid == mazes.tiles, held & ~power, held & power
