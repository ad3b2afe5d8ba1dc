"""Bounds on what can happen in a game, worked out from its mazes."""

import numpy as np

from jaxgames.core.options import LARGEST_INT
from jaxgames.pacman.maze.tables import POWER_PILL_POINTS, TILE_STEPS, Mazes
from jaxgames.pacman.rules import FIRST_GHOST_VALUE, GHOSTS

_ALL_GHOSTS_POINTS = FIRST_GHOST_VALUE * (2**GHOSTS - 1)  # the most that one power pill leads to


def check_score_fits(mazes: Mazes, level_limit: int, max_ticks: int) -> None:
    """Refuse options under which the score could overflow its int32.

    The bound is that of a player who ends every level as early as can be, and eats all four ghosts
    after every power pill that she has the time to reach.
    """
    points = mazes.tile_points.array.astype(np.int64)  # [maze, tile]
    from_start = mazes.tile_distance.of_nodes(mazes.node.array[mazes.start.array]).astype(np.int64)
    has_pill = points > 0
    to_clear = np.maximum(
        TILE_STEPS * (has_pill.sum(axis=1) - 1), (from_start * has_pill).max(axis=1)
    )
    power_pills = (points == POWER_PILL_POINTS) & (from_start <= level_limit + 1)

    # A cycle is one level in each of the mazes.
    cycle_ticks = int(to_clear.clip(1, level_limit).sum())
    cycle_points = int(points.sum() + _ALL_GHOSTS_POINTS * power_pills.sum())
    most_ticks = LARGEST_INT // cycle_points * cycle_ticks - 1
    if max_ticks > most_ticks:
        raise ValueError(
            f"with level_limit={level_limit} in these mazes, the score could overflow an int32 "
            f"within max_ticks={max_ticks}; lower max_ticks to {most_ticks:,} or less"
        )


def longest_wait(mazes: Mazes) -> int:
    """Return the most ticks in a row on which Ms Pac-Man has only one of `env.choices`.

    On her way to a tile, a death and then a new level can each put her on the start. Each of those
    three ways can lead into a dead end, which leaves her no choice until she is back out.
    """
    to_ends, starts = mazes.to_ends.array, mazes.node.array[mazes.start.array]
    between_tiles = int(to_ends.sum(axis=1).max())
    has_dead_end = bool((np.bitwise_count(mazes.exits.array) == 1).any())
    return between_tiles - 1 + 2 * int(to_ends[starts].max()) + 3 * between_tiles * has_dead_end
