"""Pictures of Ms Pac-Man."""

import functools
import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image
from PIL.ImageDraw import ImageDraw

from jaxgames.pacman.colours import EDIBLE, FLOOR, GHOSTS, PACMAN, PILL, RETURNING, WALL
from jaxgames.pacman.maze.tables import NEUTRAL, Mazes, place_of
from jaxgames.pacman.maze.text import EMPTY, POWER_PILL
from jaxgames.pacman.maze.text import WALL as WALL_SIGN
from jaxgames.pacman.rules import State
from jaxgames.viz.canvas import Colour, Palette, Pen, Sprite, opinions

TILE, HEADER, LEAST_WIDTH = 14, 26, 300  # pixels
FADING = 20  # with no more edible time than this, a ghost blinks

_EDGE, _WHITE = (110, 140, 255), (255, 255, 255)
_PALETTE = Palette([FLOOR, WALL, _WHITE], [_EDGE, PILL, PACMAN, *GHOSTS, EDIBLE, RETURNING])
_HEADINGS = np.array([(0, -1), (1, 0), (0, 1), (-1, 0), (0, 0)])


class _Scenery(NamedTuple):
    empty: NDArray[np.uint8]
    pixels: NDArray[np.intp]  # those of all the pills,
    shades: NDArray[np.uint8]  # their colours,
    tiles: NDArray[np.intp]  # and their tiles


def frame(mazes: Mazes, state: State, analysis: Any) -> Image:
    """The maze, with the score, the level and the lives above it."""
    scenery = _scenery(mazes, int(state.level) % mazes.count)
    held = np.unpackbits(np.array(state.pills, "<u4").view(np.uint8), bitorder="little")
    pixels, shown = scenery.empty.copy(), held[scenery.tiles] == 1
    pixels.flat[scenery.pixels[shown]] = scenery.shades[shown]
    image = _PALETTE.frame(pixels)
    if analysis is not None:
        _draw_opinions(image, mazes, state, analysis)

    mouth = int(state.total_time) // 2 % 2 if state.lives else 2
    _her(int(mazes.course.array[state.pacman]), mouth).put(image, *_spot(mazes, state.pacman))
    for own, pose, timer, returning in zip(
        GHOSTS, state.ghosts, state.edible_timer, state.returning, strict=True
    ):
        blinks = 0 <= timer <= FADING and timer // 3 % 2
        colour = None if returning else _WHITE if blinks else EDIBLE if timer >= 0 else own
        _ghost(colour, int(mazes.course.array[pose])).put(image, *_spot(mazes, pose))

    for place, sign in enumerate(str(state.score)):
        _PALETTE.write(image, 6 + 10 * place, HEADER / 2, sign, 15, _WHITE)
    _PALETTE.label(f"level {state.level + 1}", 13, RETURNING).put(
        image, image.width / 2, HEADER / 2
    )
    for life in range(int(state.lives)):
        _her(3, 1).put(image, image.width - 14 - 20 * life, HEADER / 2)
    return image


def _draw_opinions(image: Image, mazes: Mazes, state: State, analysis: Any) -> None:
    """A line along the corridor that each move enters, as thick as the move is liked."""
    draw, labels = ImageDraw(image), []
    for (*ghost, move), weight, text in opinions(analysis):
        origin, colour = (
            (state.ghosts[ghost[0]], GHOSTS[ghost[0]]) if ghost else (state.pacman, PACMAN)
        )
        poses = [int(origin), int(mazes.step.array[origin, move])]
        while len(poses) < 12 or (not mazes.is_fork.array[poses[-1]] and len(poses) < 40):
            following = (
                mazes.step.array[poses[-1], NEUTRAL]
                if mazes.is_fork.array[poses[-1]]
                else mazes.wander.array[poses[-1], 0]
            )
            poses.append(int(following))
        spots = [_spot(mazes, pose) for pose in poses]
        for a, b in itertools.pairwise(spots):
            if abs(a[0] - b[0]) < TILE:  # not across a tunnel
                draw.line([a, b], _PALETTE.number(colour), round(1 + 7 * weight))
        labels.append((_PALETTE.label(text, 11, _WHITE), spots[min(11, len(spots) - 1)]))
    for label, spot in labels:
        label.put(image, *spot)


def _spot(mazes: Mazes, pose: Any) -> tuple[float, float]:
    return _middle(*place_of(int(mazes.x.array[pose]), int(mazes.y.array[pose])))


def _middle(row: float, column: float) -> tuple[float, float]:
    return (column + 0.5) * TILE, HEADER + (row + 0.5) * TILE


@functools.lru_cache(64)
def _scenery(mazes: Mazes, maze: int) -> _Scenery:
    rows, grid = mazes.drawings[maze].rows, mazes.grid.array[maze]
    width, height = len(rows[0]) * TILE, len(rows) * TILE
    signs = {(r, c): s for r, row in enumerate(rows) for c, s in enumerate(row) if s != WALL_SIGN}
    links = [(a, b) for a in signs for b in ((a[0] + 1, a[1]), (a[0], a[1] + 1)) if b in signs]
    for r, c in signs:
        if c == 0 and (r, len(rows[0]) - 1) in signs:
            links += [((r, 0), (r, -1)), ((r, len(rows[0]) - 1), (r, len(rows[0])))]

    def walls(pen: Pen) -> None:
        pen.polygon(
            [(0, HEADER), (width, HEADER), (width, HEADER + height), (0, HEADER + height)], WALL
        )
        for across, colour in ((1.5 * TILE, _EDGE), (1.5 * TILE - 3, FLOOR)):
            for a, b in links:
                pen.line([_middle(*a), _middle(*b)], across, colour)

    def with_pills(pen: Pen) -> None:
        walls(pen)
        for place, sign in signs.items():
            if sign != EMPTY:
                pen.disc(*_middle(*place), 5 if sign == POWER_PILL else 1.8, PILL)

    size = max(LEAST_WIDTH, grid.shape[1] * TILE), HEADER + grid.shape[0] * TILE
    empty, full = (
        np.asarray(_PALETTE.painted(*size, paint).image) for paint in (walls, with_pills)
    )
    y, x = np.nonzero(empty != full)
    return _Scenery(
        empty, y * size[0] + x, full[y, x], grid[(y - HEADER) // TILE, x // TILE].astype(np.intp)
    )


@functools.cache
def _her(course: int, mouth: int) -> Sprite:
    def paint(pen: Pen) -> None:
        ahead = _HEADINGS[course]
        across = ahead[::-1] * (3, 8, 30)[mouth]
        pen.disc(9, 9, 8, PACMAN)
        pen.polygon([9 - 2 * ahead, 9 + 10 * ahead + across, 9 + 10 * ahead - across], FLOOR)
        x, y = 9 - 2 * ahead - 4 * abs(ahead[::-1])
        pen.disc(x, y, 1.3, FLOOR)

    return _PALETTE.painted(18, 18, paint)


@functools.cache
def _ghost(colour: Colour | None, course: int) -> Sprite:
    """A round head with a wisp of a tail, or for None the eyes alone."""

    def paint(pen: Pen) -> None:
        if colour:
            pen.disc(9, 8, 7.5, colour)
            pen.polygon(
                [(1.5, 8), (16.5, 8), (15, 14), (17, 18), (10, 15.5), (5, 17), (2, 13)], colour
            )
        for x in (6, 12):
            pen.disc(x, 7.5, 2.7, _WHITE)
            pen.disc(x + 1.2 * _HEADINGS[course, 0], 7.5 + 1.2 * _HEADINGS[course, 1], 1.4, FLOOR)

    return _PALETTE.painted(18, 18, paint)
