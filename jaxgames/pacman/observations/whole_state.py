"""The observations of Ms Pac-Man that show a whole state: a vector, tile planes and a picture."""

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike, NDArray

from jaxgames.core.encoding import as_vector
from jaxgames.core.game import View
from jaxgames.ops import bitset
from jaxgames.ops.table import Table
from jaxgames.pacman.maze import colours
from jaxgames.pacman.maze.directions import DIRECTIONS, MOVES
from jaxgames.pacman.maze.tables import POWER_PILL_POINTS
from jaxgames.pacman.rules import (
    EDIBLE_TIME,
    FIRST_GHOST_VALUE,
    GHOSTS,
    LIVES,
    LONGEST_EDIBLE_TIME,
    WAITING_TIMES,
    Rules,
    State,
    is_dangerous,
    is_edible,
)

TILE_PIXELS = 3  # across one tile
_NOTCH = Table([7, 3, 1, 5, 4])  # [heading] which of a player's nine pixels is left out


def vector(rules: Rules, state: State) -> jax.Array:
    """Return float32[features]: the whole state, with each number scaled to about 0 to 1."""
    mazes = rules.mazes
    poses = jnp.append(state.pacman, state.ghosts)
    parts = [
        mazes.x[poses] / mazes.size[0],
        mazes.y[poses] / mazes.size[1],
        mazes.heading[poses][:, None] == jnp.arange(MOVES),
        (state.edible_timer + 1) / (LONGEST_EDIBLE_TIME + 1),
        state.wait_timer / max(WAITING_TIMES),
        state.returning,
        rules.maze(state.level) == jnp.arange(mazes.count),
        state.lives / LIVES,
        state.level / len(EDIBLE_TIME.array),
        state.level_time / rules.level_limit,
        state.total_time & 1,  # edible ghosts rest on even ticks
        state.ghost_value / (FIRST_GHOST_VALUE * 2**GHOSTS),
        bitset.unpack(state.pills, mazes.tiles),
    ]
    return as_vector(parts)


def planes(rules: Rules, view: View[State]) -> jax.Array:
    """Return float32[rows, columns, 14]: a plane for each kind of thing that a tile can hold.

    The planes are the side's own players and then the other side's (5); walls, pills and power
    pills (3); dangerous ghosts (1); edible time (1); and the players' headings (4).
    """
    state, mazes = view.known, rules.mazes
    walls, pills, power_pills = _tile_contents(rules, state)
    poses = jnp.append(state.pacman, state.ghosts)
    row, column = jnp.floor(mazes.place(poses) + 0.5).astype(jnp.int32).T
    column = jnp.clip(column, 0, walls.shape[1] - 1)  # a tunnel runs past the edge
    rows, columns = np.indices(walls.shape, np.int32)[..., None]
    is_at = (rows == row) & (columns == column)  # [row, column, player]
    her, ghosts = is_at[..., :1], is_at[..., 1:]

    edible_time = (state.edible_timer + 1) * is_edible(state) / (LONGEST_EDIBLE_TIME + 1)
    others = [
        walls,
        pills,
        power_pills,
        (ghosts & is_dangerous(state)).any(axis=-1),
        (ghosts * edible_time).max(axis=-1),
        *((is_at & (mazes.heading[poses] == way)).any(axis=-1) for way in DIRECTIONS.tolist()),
    ]
    players = [her, ghosts] if view.side == "pacman" else [ghosts, her]
    stacked = jnp.stack(others, axis=-1, dtype=jnp.float32)
    return jnp.concatenate([*players, stacked], axis=-1, dtype=jnp.float32)


def pixels(rules: Rules, state: State) -> jax.Array:
    """Return uint8[3 * rows, 3 * columns, 3]: an RGB frame. Each player has a notch at its back."""
    mazes, frame = rules.mazes, _maze_pixels(rules, state)
    ghosts = jnp.where(is_edible(state)[:, None], _rgb(colours.EDIBLE), _rgb(colours.GHOSTS))
    ghosts = jnp.where(state.returning[:, None], _rgb(colours.RETURNING), ghosts)
    body = np.indices((TILE_PIXELS, TILE_PIXELS), np.int32).reshape(2, -1)
    poses = [*state.ghosts, state.pacman]  # she is drawn last
    for pose, colour in zip(poses, [*ghosts, _rgb(colours.PACMAN)], strict=True):
        corner = jnp.floor(mazes.place(pose) * TILE_PIXELS + 0.5).astype(jnp.int32)
        y, x = corner[:, None] + body
        is_notch = np.arange(TILE_PIXELS**2) == _NOTCH[mazes.heading[pose]]
        hidden = is_notch | (x < 0) | (y < 0)
        frame = frame.at[jnp.where(hidden, len(frame), y), x].set(colour, mode="drop")
    return frame


def _maze_pixels(rules: Rules, state: State) -> jax.Array:
    """Return the frame of `pixels` without the players."""
    walls, pills, power_pills = _tile_contents(rules, state)
    kinds = (walls + 2 * pills + 3 * power_pills).astype(jnp.uint8)  # as in `_tile_pictures`
    # One long row for each row of tiles, so that the choice below runs in vector instructions.
    kinds = jax.lax.optimization_barrier(jnp.repeat(kinds, 3 * TILE_PIXELS, axis=1))[:, None]
    rows = np.tile(_tile_pictures(), walls.shape[1])
    frame = sum((row * (kinds == kind) for kind, row in enumerate(rows)), start=jnp.uint8(0))
    return frame.reshape(TILE_PIXELS * len(walls), -1, 3)


def _rgb(colour: ArrayLike) -> NDArray[np.uint8]:
    return np.array(colour, np.uint8)


def _tile_pictures() -> NDArray[np.uint8]:
    """Return [kind, row, pixels * 3]: an empty tile, a wall, a pill and a power pill."""
    is_middle = np.arange(TILE_PIXELS) == TILE_PIXELS // 2
    whole = np.ones((TILE_PIXELS, TILE_PIXELS), int)
    dot, cross = is_middle[:, None] & is_middle, is_middle[:, None] | is_middle
    palette = _rgb([colours.FLOOR, colours.WALL, colours.PILL])
    return palette[np.stack([0 * whole, whole, 2 * dot, 2 * cross])].reshape(4, TILE_PIXELS, -1)


def _tile_contents(rules: Rules, state: State) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Return the walls, the pills and the power pills, each as bool[rows, columns]."""
    mazes, maze = rules.mazes, rules.maze(state.level)
    grid = mazes.grid[maze]
    present = bitset.contains(state.pills, grid)
    is_power_pill = mazes.tile_points[maze, grid] == POWER_PILL_POINTS
    return grid == mazes.tiles, present & ~is_power_pill, present & is_power_pill
