"""Where the stations lie in a picture."""

import functools

import numpy as np
from numpy.typing import NDArray

from jaxgames.ghostbusters.board.london import is_london, london
from jaxgames.ghostbusters.board.tables import Board
from jaxgames.ghostbusters.board.tokens import ORDINARY

HEADER, MARGIN = 58, 22  # pixels
SPACING = 52  # the side of the square that one station has to itself, on average
LEAST_WIDTH, LEAST_GAP = 760, 28


@functools.cache
def layout(board: Board) -> tuple[NDArray[np.float64], tuple[int, int]]:
    """[station, 2] pixels, and the picture's size. With no places given, distances decide."""
    numbers = board.passages.numbers
    default_places = london().places if is_london(board.passages) else ()
    given = np.array(board.passages.places or default_places)
    moves = board.travel.array[ORDINARY + 1][np.ix_(numbers, numbers)]
    places = given[:, 1:] if len(given) else _by_distance(moves)
    places = places - places.min(axis=0)
    span = np.maximum(places.max(axis=0), places.max() / 3 + 1e-9)
    size = span * SPACING * np.sqrt(max(len(numbers), 40) / span.prod())
    places = places * size / span if len(given) else _apart(places * size / span, size)
    width = max(LEAST_WIDTH, round(size[0]) + 2 * MARGIN)
    spots = np.full((board.stations + 1, 2), -99.0)  # numbers with no station lie out of sight
    spots[numbers] = places + np.array([(width - size[0]) / 2, HEADER + MARGIN])
    return spots, (width, round(size[1]) + HEADER + 2 * MARGIN)


def _by_distance(moves: NDArray[np.uint8], rounds: int = 80) -> NDArray[np.float64]:
    """Stress majorisation (Gansner, Koren and North 2004), from classical scaling."""
    wanted, count = moves.astype(float), len(moves)
    centred = np.eye(count) - 1 / count
    values, vectors = np.linalg.eigh(-centred @ wanted**2 @ centred / 2)
    places = vectors[:, [-1, -2]] * np.sqrt(abs(values[[-1, -2]]))
    places += np.random.default_rng(0).normal(0, 0.05, places.shape)  # parts those that coincide
    weights = np.where(wanted > 0, 1 / np.maximum(wanted, 1) ** 2, 0)
    for _ in range(rounds):
        pull = weights * wanted / (np.linalg.norm(places[:, None] - places, axis=-1) + 1e-9)
        moved = weights @ places + pull.sum(axis=1, keepdims=True) * places - pull @ places
        places = (places + moved / weights.sum(axis=1, keepdims=True)) / 2
    return places


def _apart(
    places: NDArray[np.float64], size: NDArray[np.float64], rounds: int = 30
) -> NDArray[np.float64]:
    """Push the stations that overlap away from each other."""
    for _ in range(rounds):
        offsets = places[:, None] - places
        gaps = np.linalg.norm(offsets, axis=-1, keepdims=True) + 1e-9
        places = np.clip(
            places + (offsets * np.maximum(LEAST_GAP / gaps - 1, 0)).sum(axis=1) / 2, 0, size
        )
    return places
