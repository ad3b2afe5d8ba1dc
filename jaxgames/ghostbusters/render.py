"""Pictures of Ghostbusters."""

import functools
import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image
from PIL.ImageDraw import ImageDraw

from jaxgames.ghostbusters import words
from jaxgames.ghostbusters.board.layout import HEADER, layout
from jaxgames.ghostbusters.board.tables import UNKNOWN, Board
from jaxgames.ghostbusters.board.tokens import KINDS, PORTAL, SEWAGE, TUNNEL, WALK
from jaxgames.ghostbusters.rules import GHOST, Ending, Rules, State
from jaxgames.viz.canvas import Colour, Palette, Pen, Sprite, opinions

PAPER, INK, SHADE = (252, 251, 247), (30, 32, 40), (255, 214, 92)
BUSTER, MOVER, PHANTOM, THOUGHT = (32, 92, 200), (10, 30, 90), (205, 30, 140), (245, 120, 20)
PASSAGES = ((160, 160, 165), (20, 150, 110), (220, 55, 45), (115, 60, 200))
RADIUS = 10

_PALETTE = Palette([PAPER, SHADE, BUSTER, PHANTOM], [INK, MOVER, THOUGHT, *PASSAGES])
_STROKES = ((1.3, 0, 1), (1.9, 0.2, 1), (2.2, -0.15, 0.65), (2.4, 0.2, 0.2))  # width, bend, ink


def frame(rules: Rules, state: State, analysis: Any) -> Image:
    """The board with the possible stations shaded, below the round and everyone's tokens."""
    board, stations = rules.board, state.stations.tolist()
    spots, image = layout(board)[0], _scenery(board).copy()
    possible = np.unpackbits(np.array(state.possible, "<u4").view(np.uint8), bitorder="little")
    for station in np.flatnonzero(possible).tolist():
        _station(station, _ring(board, station), SHADE).put(image, *spots[station])
    labels = _draw_opinions(image, board, stations[state.player], analysis) if analysis else []

    shown = state.ending == Ending.CAUGHT or words.just_revealed(rules, state)
    ghost = int(possible.argmax()) if shown and possible.sum() == 1 else stations[GHOST]
    if ghost != UNKNOWN:
        _ghost(ghost).put(image, *spots[ghost])
    for buster, station in enumerate(stations[1:], 1):
        if station != ghost:
            _buster(buster, station, buster == state.player).put(image, *spots[station])

    for label, spot in labels:
        label.put(image, *spot)

    _PALETTE.write(image, 8, 12, f"Round {state.round} of {rules.rounds}", 14, INK)
    _PALETTE.write(image, 125, 12, words.news(rules, state), 13, INK)
    stocks = np.array(state.stocks, "<u4").view(np.uint8).reshape(-1, len(KINDS)).tolist()
    step = (image.width - 150) / max(5, rules.busters)
    for player, counts in enumerate(stocks):
        x, name = (150 + (player - 1) * step, f"{player}:") if player else (8, "ghost:")
        _PALETTE.write(image, x, 31, name, 12, BUSTER if player else PHANTOM)
        for kind in range(PORTAL + (player == GHOST)):
            left = x + (18 if player else 40) + kind * min(20, step / 4)
            _PALETTE.write(image, left, 31, str(counts[kind]), 12, PASSAGES[kind] if kind else INK)
    return image


def _draw_opinions(
    image: Image, board: Board, origin: int, analysis: Any
) -> list[tuple[Sprite, Any]]:
    """A line to each destination, as thick as its best move is liked. Gives the labels."""
    spots, draw = layout(board)[0], ImageDraw(image)
    best = {}
    for (action,), weight, text in opinions(analysis):
        move = min(action, board.moves)
        token = board.token.array[origin, move]
        kind = "double" if action > move else KINDS[token] if token > WALK else ""
        best[int(board.destination.array[origin, move])] = weight, f"{text} {kind}".strip()
    for station, (weight, _) in best.items():
        draw.line(
            [*spots[origin], *spots[station]], _PALETTE.number(THOUGHT), round(2 + 7 * weight)
        )
    labels = []
    for station, (_, text) in best.items():
        _station(station, THOUGHT, PAPER).put(image, *spots[station])
        away = 18 if spots[station, 1] > spots[origin, 1] else -18
        labels.append((_PALETTE.label(text, 11, INK), spots[station] + (0, away)))
    return labels


def _ring(board: Board, station: int) -> Colour:
    served = board.degree.array[station]
    return PASSAGES[TUNNEL if served[TUNNEL] else SEWAGE if served[SEWAGE] else WALK]


@functools.lru_cache(8)
def _scenery(board: Board) -> Image:
    spots, (width, height) = layout(board)

    def paint(pen: Pen) -> None:
        for a, b, kind in sorted(board.passages.passages, key=lambda passage: passage[2]):
            _passage(pen, spots[a], spots[b], kind)
        for station in board.passages.numbers:
            x, y = spots[station]
            _paint_station(pen, x, y, station, _ring(board, station), PAPER)
        for kind, name in enumerate(KINDS):
            x = 10 + 92 * kind
            _passage(pen, np.array([x, HEADER - 9]), np.array([x + 32, HEADER - 9]), kind)
            pen.text(x + 38, HEADER - 9, name, 11, INK, "lm")
        pen.disc(386, HEADER - 9, 6, SHADE)
        pen.text(398, HEADER - 9, "the ghost may be here", 11, INK, "lm")

    return _PALETTE.painted(width, height, paint).image


def _passage(pen: Pen, a: NDArray[Any], b: NDArray[Any], kind: int) -> None:
    """Each kind has its own bend and dashes, so that they can be told apart without colour."""
    width, bend, inked = _STROKES[kind]
    along = np.linspace(0, 1, max(2, round(np.linalg.norm(b - a) / (8 if inked > 0.5 else 5))) + 1)[
        :, None
    ]
    points = a + along * (b - a) + 2 * bend * along * (1 - along) * (b - a)[::-1] * (1, -1)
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
def _buster(buster: int, station: int, moves: bool) -> Sprite:
    """A square, with the buster's own number on a corner."""

    def paint(pen: Pen) -> None:
        pen.polygon([(7, 7), (31, 7), (31, 31), (7, 31)], MOVER if moves else BUSTER)
        pen.text(19, 20, str(station), 11, PAPER)
        pen.disc(31, 7, 7, THOUGHT if moves else INK)
        pen.text(31, 7, str(buster), 10, PAPER)

    return _PALETTE.painted(38, 38, paint)


@functools.cache
def _ghost(station: int) -> Sprite:
    def paint(pen: Pen) -> None:
        pen.disc(17, 14, 13, PHANTOM)
        hem = [(30, 32), (23.5, 28), (17, 33), (10.5, 28), (4, 32)]
        pen.polygon([(4, 14), (30, 14), *hem], PHANTOM)
        for x in (12, 22):
            pen.disc(x, 9, 2.5, PAPER)
        pen.text(17, 20, str(station), 11, PAPER)

    return _PALETTE.painted(34, 34, paint)
