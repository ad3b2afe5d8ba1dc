"""Bounds on what can happen in a game, worked out from its mazes."""

import numpy as np

from jaxgames.core.options import LARGEST_INT
from jaxgames.pacman.maze.graph import TILE_STEPS
from jaxgames.pacman.maze.tables import POWER_PILL_POINTS, Mazes


def ticks_before_overflow(mazes: Mazes, level_limit: int, ghost_points: int) -> int:
    """Return the length of the longest game whose score is sure to fit an int32.

    The bound is that of a player who ends every level as early as can be, and eats all four ghosts
    after every power pill that she has the time to reach.

    Args:
        mazes: The game's mazes.
        level_limit: The ticks after which a level ends.
        ghost_points: The most that she can score by eating ghosts after one power pill.
    """
    points = mazes.tile_points.array.astype(np.int64)  # [maze, tile]
    from_start = mazes.tile_distance.of_nodes(mazes.node.array[mazes.start.array]).astype(np.int64)
    has_pill = points > 0
    to_pass_every_pill = TILE_STEPS * (has_pill.sum(axis=1) - 1)
    to_farthest_pill = (from_start * has_pill).max(axis=1)
    to_clear = np.maximum(to_pass_every_pill, to_farthest_pill)
    power_pills_in_reach = (points == POWER_PILL_POINTS) & (from_start <= level_limit + 1)

    # A cycle is one level in each of the mazes.
    cycle_ticks = int(to_clear.clip(1, level_limit).sum())
    cycle_points = int(points.sum() + ghost_points * power_pills_in_reach.sum())
    return LARGEST_INT // cycle_points * cycle_ticks - 1


def longest_wait(mazes: Mazes) -> int:
    """Return the most ticks in a row on which Ms Pac-Man has only one of `env.choices`.

    On her way to a tile, a death and then a new level can each put her on the start. Each of those
    three ways can lead into a dead end, which leaves her no choice until she is back out.
    """
    to_ends, starts = mazes.to_ends.array, mazes.node.array[mazes.start.array]
    between_tiles = int(to_ends.sum(axis=1).max())
    from_start = int(to_ends[starts].max())
    has_dead_end = bool((np.bitwise_count(mazes.exits.array) == 1).any())
    return between_tiles - 1 + 2 * from_start + 3 * between_tiles * has_dead_end
