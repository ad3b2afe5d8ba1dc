"""Where the stations lie in a picture of the board."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxgames.ghostbusters.board.london import is_london, london
from jaxgames.ghostbusters.board.tables import Board
from jaxgames.ghostbusters.board.tokens import ALL_KINDS

# All in pixels.
HEADER = 58  # the height of the text above the board
MARGIN = 22
SPACING = 52  # the side of the square that one station has to itself, on average
LEAST_WIDTH = 760  # so that the header fits
LEAST_GAP = 28  # between the centres of two stations
OUT_OF_SIGHT = -99.0

type Points = NDArray[np.float64]  # [n, 2] x and y


class Layout(NamedTuple):
    """The geometry of a board's picture, in pixels."""

    centres: Points  # by station's number; numbers that have no station lie outside the picture
    size: tuple[int, int]  # width and height


@functools.cache
def layout(board: Board) -> Layout:
    """Return the layout of a board. If its file gives no places, the distances decide them."""
    numbers = board.passages.numbers
    default_places = london().places if is_london(board.passages) else ()
    given = np.array(board.passages.places or default_places)
    if len(given):
        places = given[:, 1:]
    else:
        places = _embed(board.distance_with.array[ALL_KINDS][np.ix_(numbers, numbers)])

    places = places - places.min(axis=0)
    span = np.maximum(places.max(axis=0), places.max() / 3 + 1e-9)  # no thinner than 1 to 3
    size = span * SPACING * np.sqrt(max(len(numbers), 40) / span.prod())
    places = places * size / span
    if not len(given):
        places = _separate(places, size)

    width = max(LEAST_WIDTH, round(size[0]) + 2 * MARGIN)
    centres = np.full((board.stations + 1, 2), OUT_OF_SIGHT)
    centres[numbers] = places + np.array([(width - size[0]) / 2, HEADER + MARGIN])
    return Layout(centres, (width, round(size[1]) + HEADER + 2 * MARGIN))


def _embed(distances: NDArray[np.uint8], iterations: int = 80) -> Points:
    """Return points in the plane whose distances are close to those of an [n, n] matrix.

    This is stress majorisation (Gansner, Koren and North 2004), started from classical scaling.
    """
    wanted, count = distances.astype(float), len(distances)
    centring = np.eye(count) - 1 / count
    values, vectors = np.linalg.eigh(-centring @ wanted**2 @ centring / 2)
    places = vectors[:, [-1, -2]] * np.sqrt(abs(values[[-1, -2]]))
    places += np.random.default_rng(0).normal(0, 0.05, places.shape)  # parts those that coincide
    weights = np.where(wanted > 0, 1 / np.maximum(wanted, 1) ** 2, 0)
    for _ in range(iterations):
        pull = weights * wanted / (np.linalg.norm(places[:, None] - places, axis=-1) + 1e-9)
        moved = weights @ places + pull.sum(axis=1, keepdims=True) * places - pull @ places
        places = (places + moved / weights.sum(axis=1, keepdims=True)) / 2
    return places


def _separate(places: Points, size: NDArray[np.float64], iterations: int = 30) -> Points:
    """Push stations that overlap away from each other, within a rectangle of the given size."""
    for _ in range(iterations):
        offsets = places[:, None] - places
        gaps = np.linalg.norm(offsets, axis=-1, keepdims=True) + 1e-9
        push = (offsets * np.maximum(LEAST_GAP / gaps - 1, 0)).sum(axis=1) / 2
        places = np.clip(places + push, 0, size)
    return places
