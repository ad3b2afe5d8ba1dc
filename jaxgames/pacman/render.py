"""Pictures of Ms Pac-Man, drawn on the host with Pillow."""

import functools
import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image
from PIL.ImageDraw import ImageDraw

from jaxgames.core.agent import Analysis
from jaxgames.pacman.maze import colours
from jaxgames.pacman.maze.directions import LEFT, NEUTRAL, OFFSETS
from jaxgames.pacman.maze.tables import Mazes, unpack_pills_on_host
from jaxgames.pacman.maze.text import EMPTY, POWER_PILL, WALL
from jaxgames.pacman.rules import State
from jaxgames.viz.canvas import Colour, Palette, Pen, Sprite, opinions

TILE, HEADER, LEAST_WIDTH = 14, 26, 300  # pixels

_BLINKING_TIMER = 20  # with no more edible time than this, a ghost blinks
_SHORTEST_LINE, _LONGEST_LINE = 12, 40  # the nodes that the line of an analysed move covers
_NARROW, _WIDE, _GAPING = 3, 8, 30  # how far her mouth opens, in pixels to each side

_EDGE, _WHITE = (110, 140, 255), (255, 255, 255)
_PALETTE = Palette(
    [colours.FLOOR, colours.WALL, _WHITE],
    [_EDGE, colours.PILL, colours.PACMAN, *colours.GHOSTS, colours.EDIBLE, colours.RETURNING],
)


class _Background(NamedTuple):
    """A maze, drawn once, so that a frame need only pick the pills that are left."""

    empty: NDArray[np.uint8]  # [height, width] the maze without pills, as indices into the palette
    pill_pixels: NDArray[np.intp]  # [n] the flat indices of all the pixels that pills cover
    pill_shades: NDArray[np.uint8]  # [n] the colour of each of those pixels
    pill_tiles: NDArray[np.intp]  # [n] the tile of each of those pixels


def frame(mazes: Mazes, state: State, analysis: Analysis | None) -> Image:
    """Return a picture of the maze, with the score, the level and the lives above it.

    Args:
        mazes: The game's mazes.
        state: One game, with NumPy arrays.
        analysis: What an agent thinks of its moves in that state, to be drawn as lines.
    """
    background = _background(mazes, int(state.level) % mazes.count)
    pixels = background.empty.copy()
    shown = unpack_pills_on_host(state.pills)[background.pill_tiles]
    pixels.flat[background.pill_pixels[shown]] = background.pill_shades[shown]
    image = _PALETTE.frame(pixels)
    if analysis is not None:
        _draw_analysis(image, mazes, state, analysis)
    _draw_characters(image, mazes, state)
    _draw_header(image, state)
    return image


def _draw_characters(image: Image, mazes: Mazes, state: State) -> None:
    heading, her = mazes.heading.array, int(state.pacman)
    mouth = (_NARROW, _WIDE)[int(state.total_time) // 2 % 2] if state.lives else _GAPING
    _pacman_sprite(int(heading[her]), mouth).put(image, *_pixel_of(mazes, her))
    for ghost, pose in enumerate(state.ghosts.tolist()):
        sprite = _ghost_sprite(_ghost_colour(state, ghost), int(heading[pose]))
        sprite.put(image, *_pixel_of(mazes, pose))


def _ghost_colour(state: State, ghost: int) -> Colour | None:
    """Return the colour of a ghost's body, or None if it has been eaten and has none."""
    timer = int(state.edible_timer[ghost])
    if state.returning[ghost]:
        return None
    if timer < 0:
        return colours.GHOSTS[ghost]
    blinks = timer <= _BLINKING_TIMER and timer // 3 % 2
    return _WHITE if blinks else colours.EDIBLE


def _draw_header(image: Image, state: State) -> None:
    y = HEADER / 2
    for index, digit in enumerate(str(state.score)):
        _PALETTE.write(image, 6 + 10 * index, y, digit, 15, _WHITE)
    _PALETTE.label(f"level {state.level + 1}", 13, colours.RETURNING).put(image, image.width / 2, y)
    for life in range(int(state.lives)):
        _pacman_sprite(LEFT, _WIDE).put(image, image.width - 14 - 20 * life, y)


def _draw_analysis(image: Image, mazes: Mazes, state: State, analysis: Analysis) -> None:
    """Draw a line along the corridor that each move enters, as thick as the move is liked."""
    draw, labels = ImageDraw(image), []
    for (*ghost, move), weight, text in opinions(analysis):
        pose = state.ghosts[ghost[0]] if ghost else state.pacman
        colour = colours.GHOSTS[ghost[0]] if ghost else colours.PACMAN
        points = [_pixel_of(mazes, each) for each in _poses_along(mazes, int(pose), move)]
        for a, b in itertools.pairwise(points):
            if abs(a[0] - b[0]) < TILE:  # not across a tunnel
                draw.line([a, b], _PALETTE.number(colour), round(1 + 7 * weight))
        labels.append((_PALETTE.label(text, 11, _WHITE), points[_SHORTEST_LINE - 1]))
    for label, point in labels:  # after all the lines, so that none covers a label
        label.put(image, *point)


def _poses_along(mazes: Mazes, pose: int, move: int) -> list[int]:
    """Return the poses from a move on to a fork, passing straight through any that is too near."""
    poses = [pose, int(mazes.step.array[pose, move])]
    while len(poses) < _LONGEST_LINE:
        if not mazes.is_fork.array[poses[-1]]:
            poses.append(int(mazes.random_step.array[poses[-1], 0]))  # its only option
        elif len(poses) < _SHORTEST_LINE:
            poses.append(int(mazes.step.array[poses[-1], NEUTRAL]))
        else:
            break
    return poses


def _pixel_of(mazes: Mazes, pose: int) -> tuple[float, float]:
    return _centre(*mazes.place_on_host(pose))


def _centre(row: float, column: float) -> tuple[float, float]:
    """Return the x and y in the picture of a tile's centre."""
    return (column + 0.5) * TILE, HEADER + (row + 0.5) * TILE


@functools.lru_cache(64)
def _background(mazes: Mazes, maze: int) -> _Background:
    rows, grid = mazes.drawings[maze].rows, mazes.grid.array[maze]
    last_column = len(rows[0]) - 1
    right, bottom = len(rows[0]) * TILE, HEADER + len(rows) * TILE
    signs = {(r, c): s for r, row in enumerate(rows) for c, s in enumerate(row) if s != WALL}
    links = [(a, b) for a in signs for b in ((a[0] + 1, a[1]), (a[0], a[1] + 1)) if b in signs]
    for r, c in signs:
        if c == 0 and (r, last_column) in signs:  # a tunnel runs off both edges
            links += [((r, 0), (r, -1)), ((r, last_column), (r, last_column + 1))]

    def paint_empty(pen: Pen) -> None:
        pen.polygon([(0, HEADER), (right, HEADER), (right, bottom), (0, bottom)], colours.WALL)
        for width, colour in ((1.5 * TILE, _EDGE), (1.5 * TILE - 3, colours.FLOOR)):
            for a, b in links:
                pen.line([_centre(*a), _centre(*b)], width, colour)

    def paint_full(pen: Pen) -> None:
        paint_empty(pen)
        for place, sign in signs.items():
            if sign != EMPTY:
                pen.disc(*_centre(*place), 5 if sign == POWER_PILL else 1.8, colours.PILL)

    width, height = max(LEAST_WIDTH, grid.shape[1] * TILE), HEADER + grid.shape[0] * TILE
    empty = np.asarray(_PALETTE.painted(width, height, paint_empty).image)
    full = np.asarray(_PALETTE.painted(width, height, paint_full).image)
    y, x = np.nonzero(empty != full)
    tiles = grid[(y - HEADER) // TILE, x // TILE].astype(np.intp)
    return _Background(empty, y * width + x, full[y, x], tiles)


@functools.cache
def _pacman_sprite(heading: int, mouth: int) -> Sprite:
    """Return a disc with an eye, and a mouth that opens so many pixels to each side."""

    def paint(pen: Pen) -> None:
        ahead = np.array(OFFSETS[heading])
        across = ahead[::-1] * mouth
        throat, lips = 9 - 2 * ahead, 9 + 10 * ahead
        pen.disc(9, 9, 8, colours.PACMAN)
        pen.polygon([throat, lips + across, lips - across], colours.FLOOR)
        eye_x, eye_y = throat - 4 * abs(ahead[::-1])
        pen.disc(eye_x, eye_y, 1.3, colours.FLOOR)

    return _PALETTE.painted(18, 18, paint)


@functools.cache
def _ghost_sprite(colour: Colour | None, heading: int) -> Sprite:
    """Return a round head with a wisp of a tail, or the eyes alone if the colour is None."""

    def paint(pen: Pen) -> None:
        if colour:
            tail = [(1.5, 8), (16.5, 8), (15, 14), (17, 18), (10, 15.5), (5, 17), (2, 13)]
            pen.disc(9, 8, 7.5, colour)
            pen.polygon(tail, colour)
        dx, dy = OFFSETS[heading]
        for x in (6, 12):
            pen.disc(x, 7.5, 2.7, _WHITE)
            pen.disc(x + 1.2 * dx, 7.5 + 1.2 * dy, 1.4, colours.FLOOR)

    return _PALETTE.painted(18, 18, paint)
