"""Pictures of Ghostbusters."""

import functools
import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL.Image import Image
from PIL.ImageDraw import ImageDraw

from jaxgames.core.agent import Analysis
from jaxgames.ghostbusters import narration
from jaxgames.ghostbusters.board.layout import HEADER, layout
from jaxgames.ghostbusters.board.tables import UNKNOWN, Board
from jaxgames.ghostbusters.board.tokens import KINDS, PORTAL, SEWAGE, TUNNEL, WALK
from jaxgames.ghostbusters.rules import GHOST, Ending, Rules, State
from jaxgames.viz.canvas import Colour, Palette, Pen, Sprite, opinions

PAPER = (252, 251, 247)
INK = (30, 32, 40)
SHADE = (255, 214, 92)  # a station where the ghost may be
PHANTOM = (205, 30, 140)  # the ghost
BUSTER = (32, 92, 200)
MOVER = (10, 30, 90)  # the buster that is to move
HIGHLIGHT = (245, 120, 20)  # an analysis, and the number of the buster that is to move
PASSAGES = ((160, 160, 165), (20, 150, 110), (220, 55, 45), (115, 60, 200))  # by kind
RADIUS = 10  # of a station, in pixels

type Point = NDArray[np.float64]  # x and y, in pixels


class _Stroke(NamedTuple):
    """How a kind of passage is drawn. Each has its own, so that it can be told without colour."""

    width: float  # in pixels
    bend: float  # 0 for a straight line; the sign gives the side
    inked: float  # the share of each dash that is drawn; 1 for a solid line


_STROKES = (
    _Stroke(1.3, 0, 1),
    _Stroke(1.9, 0.2, 1),
    _Stroke(2.2, -0.15, 0.65),
    _Stroke(2.4, 0.2, 0.2),
)
_PALETTE = Palette([PAPER, SHADE, BUSTER, PHANTOM], [INK, MOVER, HIGHLIGHT, *PASSAGES])


def frame(rules: Rules, state: State, analysis: Analysis | None) -> Image:
    """Draw the board with the possible stations shaded, below the round and everyone's tokens.

    Args:
        rules: The game's rules.
        state: One game's state, or what a side knows of it, as NumPy arrays.
        analysis: An agent's analysis of the moves of the player to move, to be drawn on top.

    Returns:
        An image in the palette that all frames share.
    """
    board, stations = rules.board, state.stations.tolist()
    centres, image = layout(board).centres, _background(board).copy()
    possible = np.flatnonzero(np.unpackbits(_as_bytes(state.possible), bitorder="little")).tolist()
    for station in possible:
        _station(station, _ring_colour(board, station), SHADE).put(image, *centres[station])
    labels = _draw_analysis(image, board, stations[state.player], analysis) if analysis else []

    # The busters' view never holds the ghost's station, but a reveal leaves only one possible.
    is_shown = state.ending == Ending.CAUGHT or narration.just_revealed(rules, state)
    ghost = possible[0] if is_shown and len(possible) == 1 else stations[GHOST]
    if ghost != UNKNOWN:
        _ghost(ghost).put(image, *centres[ghost])
    for buster, station in enumerate(stations[1:], 1):
        if station != ghost:
            _buster(buster, station, buster == state.player).put(image, *centres[station])

    for label, centre in labels:
        label.put(image, *centre)
    _draw_header(image, rules, state)
    return image


def _draw_header(image: Image, rules: Rules, state: State) -> None:
    """Write the round, the status and everyone's tokens above the board."""
    _PALETTE.write(image, 8, 12, f"Round {state.round} of {rules.rounds}", 14, INK)
    _PALETTE.write(image, 125, 12, narration.status(rules, state), 13, INK)
    column = (image.width - 150) / max(5, rules.busters)
    for player, counts in enumerate(_as_bytes(state.stocks).reshape(-1, len(KINDS)).tolist()):
        if player == GHOST:
            left, indent = 8.0, 40
            _PALETTE.write(image, left, 31, "ghost:", 12, PHANTOM)
        else:
            left, indent = 150 + (player - 1) * column, 18
            _PALETTE.write(image, left, 31, f"{player}:", 12, BUSTER)
        for kind, count in enumerate(counts if player == GHOST else counts[:PORTAL]):
            x = left + indent + kind * min(20, column / 4)
            _PALETTE.write(image, x, 31, str(count), 12, INK if kind == WALK else PASSAGES[kind])


def _draw_analysis(
    image: Image, board: Board, origin: int, analysis: Analysis
) -> list[tuple[Sprite, Point]]:
    """Draw a line to each destination, the thicker the better its best move is.

    Returns:
        The label of each line and its centre, for the caller to draw above the players.
    """
    centres, draw = layout(board).centres, ImageDraw(image)
    best = {}  # by destination; better moves come later, and replace worse ones
    for (action,), weight, text in opinions(analysis):
        move = min(action, board.moves)
        token = board.token.array[origin, move]
        if action > board.moves:
            text += " double"
        elif token > WALK:
            text += f" {KINDS[token]}"
        best[int(board.destination.array[origin, move])] = weight, text
    for station, (weight, _) in best.items():
        ends = [*centres[origin], *centres[station]]
        draw.line(ends, _PALETTE.number(HIGHLIGHT), round(2 + 7 * weight))
    labels = []
    for station, (_, text) in best.items():
        _station(station, HIGHLIGHT, PAPER).put(image, *centres[station])
        away_from_line = 18 if centres[station, 1] > centres[origin, 1] else -18
        labels.append((_PALETTE.label(text, 11, INK), centres[station] + (0, away_from_line)))
    return labels


def _as_bytes(numbers: ArrayLike) -> NDArray[np.uint8]:
    """Return the bytes of uint32 numbers, the lowest first. JAX would be slower for a frame."""
    return np.array(numbers, "<u4").view(np.uint8)


def _ring_colour(board: Board, station: int) -> Colour:
    """Return the colour of the fastest ordinary kind of passage that a station has."""
    degree = board.degree.array[station]
    return PASSAGES[TUNNEL if degree[TUNNEL] else SEWAGE if degree[SEWAGE] else WALK]


@functools.lru_cache(8)
def _background(board: Board) -> Image:
    """Return what all frames share: the passages, the stations and the legend."""
    centres, (width, height) = layout(board)

    def paint(pen: Pen) -> None:
        for a, b, kind in sorted(board.passages.passages, key=lambda passage: passage[2]):
            _paint_passage(pen, centres[a], centres[b], kind)
        for station in board.passages.numbers:
            x, y = centres[station]
            _paint_station(pen, x, y, station, _ring_colour(board, station), PAPER)
        y = HEADER - 9
        for kind, name in enumerate(KINDS):
            x = 10 + 92 * kind
            _paint_passage(pen, np.array([x, y], float), np.array([x + 32, y], float), kind)
            pen.text(x + 38, y, name, 11, INK, "lm")
        pen.disc(386, y, 6, SHADE)
        pen.text(398, y, "the ghost may be here", 11, INK, "lm")

    return _PALETTE.painted(width, height, paint).image


def _paint_passage(pen: Pen, a: Point, b: Point, kind: int) -> None:
    """Paint a passage from `a` to `b`, as dashes along a parabola."""
    width, bend, inked = _STROKES[kind]
    dash_length = 8 if inked > 0.5 else 5
    dashes = max(2, round(np.linalg.norm(b - a) / dash_length))
    along = np.linspace(0, 1, dashes + 1)[:, None]
    across = (b - a)[::-1] * (1, -1)
    points = a + along * (b - a) + 2 * bend * along * (1 - along) * across
    for start, end in itertools.pairwise(points):
        pen.line([start, start + inked * (end - start)], width, PASSAGES[kind])


def _paint_station(pen: Pen, x: float, y: float, station: int, ring: Colour, fill: Colour) -> None:
    pen.disc(x, y, RADIUS + 0.5, ring)
    pen.disc(x, y, RADIUS - 1.3, fill)
    pen.text(x, y, str(station), 9 if station > 99 else 10, INK)


@functools.cache
def _station(station: int, ring: Colour, fill: Colour) -> Sprite:
    return _PALETTE.painted(24, 24, lambda pen: _paint_station(pen, 12, 12, station, ring, fill))


@functools.cache
def _buster(buster: int, station: int, is_to_move: bool) -> Sprite:
    """Return a square that shows the station's number, with the buster's own on a corner."""

    def paint(pen: Pen) -> None:
        pen.polygon([(7, 7), (31, 7), (31, 31), (7, 31)], MOVER if is_to_move else BUSTER)
        pen.text(19, 20, str(station), 11, PAPER)
        pen.disc(31, 7, 7, HIGHLIGHT if is_to_move else INK)
        pen.text(31, 7, str(buster), 10, PAPER)

    return _PALETTE.painted(38, 38, paint)


@functools.cache
def _ghost(station: int) -> Sprite:
    """Return a ghost that shows the station's number."""

    def paint(pen: Pen) -> None:
        pen.disc(17, 14, 13, PHANTOM)
        hem = [(30, 32), (23.5, 28), (17, 33), (10.5, 28), (4, 32)]
        pen.polygon([(4, 14), (30, 14), *hem], PHANTOM)
        for x in (12, 22):
            pen.disc(x, 9, 2.5, PAPER)
        pen.text(17, 20, str(station), 11, PAPER)

    return _PALETTE.painted(34, 34, paint)
