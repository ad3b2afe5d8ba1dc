"""From a list of passages to the tables that the rules and the players read.

Stations are numbered as printed, from 1. Row 0 of each table stands for an unknown station, and
a number that the board skips has a row like it: no move leads there or from there.
An *action* numbers the moves out of a station: first those paid with an ordinary token, by
destination and token, then those paid with a portal token. All sets are bit sets.
"""

import functools
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from jaxgames.ghostbusters.board.london import london, with_londons_starts
from jaxgames.ghostbusters.board.text import MOST_PASSAGES, MOST_STATIONS, Passages, read_passages
from jaxgames.ghostbusters.board.tokens import KINDS, NO_TOKEN, ORDINARY, PORTAL
from jaxgames.ops import bitset
from jaxgames.ops.graph import UNREACHABLE, distances
from jaxgames.ops.table import Table

UNKNOWN = 0
RINGS = 5


@dataclass(frozen=True, eq=False)
class Board:
    """A map of stations."""

    passages: Passages
    stations: int  # the highest number
    moves: int  # the most out of one station; this number is also the action that passes
    buster_moves: int  # the most that need no portal token

    starts: Table  # [n] the start stations
    destination: Table  # [station, action] the station itself for a pass, 0 for an unused action
    token: Table  # [station, action] the kind paid, or -1
    price: Table  # [station, action] the same as a stock
    payable: Table  # [station, kinds held] the set of actions that those kinds pay for
    leading_to: Table  # [station, other] the set of actions that lead there
    degree: Table  # [station, kind] its walk, sewage and tunnel passages
    spread: Table  # [kind, place, byte] the set that a token leads to from eight stations of a set
    travel: Table  # [kinds held, station, other] the least moves with those; 255 if there is no way
    within: Table  # [station, kinds held, radius] the set of stations at most 0 to 4 moves away
    distance: Table  # [station, other] the least moves without portal passages
    distance_bits: Table  # [station, bit] the set of stations whose distance has that bit

    def as_option(self) -> str | None:
        """What `load_board` makes this board from, with no need of its file."""
        return None if self.passages == london() else self.passages.as_text()

    def total_distance(self, station: jax.Array, others: jax.Array) -> jax.Array:
        """The sum of the distances from a station to those of a set."""
        return bitset.total(self.distance_bits[station], others)

    def least_distance(self, station: jax.Array, others: jax.Array) -> jax.Array:
        """The distance from a station to the nearest of a set."""
        return bitset.least(self.distance_bits[station], others)


def load_board(given: Any = None) -> Board:
    """The board of a file; by default the 199 stations of Scotland Yard's map."""
    return _tables(london() if given is None else with_londons_starts(read_passages(given)))


@functools.cache
def _tables(passages: Passages) -> Board:
    a, b, kind = np.array(passages.passages).T
    size = int(b.max()) + 1
    leads = np.zeros((len(KINDS), size, size), bool)  # [token, from, to]
    leads[kind, a, b] = leads[kind, b, a] = True
    leads[PORTAL] = leads.any(axis=0)
    _check(passages, leads)

    destination, token = _actions(leads)
    held = np.arange(16)[:, None] >> np.arange(len(KINDS)) & 1 == 1  # [kinds held, kind]
    moves = destination.shape[1] - 1
    pays = held[:, token[:, :moves]].swapaxes(0, 1) & (token[:, None, :moves] != NO_TOKEN)
    arrives = destination[:, None, :moves] == np.arange(size)[:, None]
    by_kinds = [_distances(leads[kinds].any(axis=0)) for kinds in held[: ORDINARY + 2]]
    travel = np.stack(by_kinds + by_kinds[-1:] * ORDINARY)  # a portal token pays for anything
    distance = np.where(
        travel[ORDINARY] == UNREACHABLE, travel[ORDINARY].max() + 1, travel[ORDINARY]
    )
    travel = np.where(travel == UNREACHABLE, 255, travel.clip(max=255))
    return Board(
        passages=passages,
        stations=size - 1,
        moves=moves,
        buster_moves=max(1, int(leads[:PORTAL].sum(axis=(0, 2)).max())),
        starts=Table(list(passages.starts or passages.numbers)),
        destination=Table(destination),
        token=Table(token),
        price=Table(np.where(token == NO_TOKEN, 0, 256 ** token.clip(0)).astype(np.uint32)),
        payable=Table(bitset.pack(pays)),
        leading_to=Table(bitset.pack(arrives)),
        degree=Table(leads[:PORTAL].sum(axis=2).T),
        spread=Table(_spread(bitset.pack(leads))),
        travel=Table(travel),
        within=Table(np.stack([bitset.pack(travel <= r).swapaxes(0, 1) for r in range(RINGS)], 2)),
        distance=Table(distance),
        distance_bits=Table(bitset.pack_numbers(distance)),
    )


def _check(passages: Passages, leads: NDArray[np.bool_]) -> None:
    degrees = np.bincount(np.array(passages.passages)[:, :2].ravel(), minlength=MOST_STATIONS + 1)
    for station in passages.lines:
        if not degrees[station]:
            raise passages.error(station, "has no passage")
        if degrees[station] > MOST_PASSAGES:
            raise passages.error(station, f"has more than {MOST_PASSAGES} passages")
    joined = _distances(leads[PORTAL]) != UNREACHABLE
    mainland = int(joined.sum(axis=1).argmax())
    placed = {station for station, _, _ in passages.places}
    for station in passages.lines:
        if not joined[mainland, station]:
            raise passages.error(station, f"is cut off from station {mainland}")
        if placed and station not in placed:
            raise passages.error(station, "has no 'at' line; give all stations a place, or none")


def _actions(leads: NDArray[np.bool_]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The destination and the token of each action, with a last column for the pass."""
    size, moves = leads.shape[1], leads.sum(axis=(0, 2)).max()
    destination, token = np.full((size, moves + 1), UNKNOWN), np.full((size, moves + 1), NO_TOKEN)
    destination[:, moves] = np.arange(size)
    for station in range(size):
        to, kind = np.nonzero(leads[:, station].T)
        order = np.argsort(kind == PORTAL, kind="stable")
        destination[station, : len(to)], token[station, : len(to)] = to[order], kind[order]
    return destination, token


def _distances(joined: NDArray[np.bool_]) -> NDArray[np.int64]:
    neighbours = np.sort(np.where(joined, np.arange(len(joined)), -1), axis=1)[:, ::-1]
    neighbours = neighbours[:, : max(1, joined.sum(axis=1).max())]
    return distances(neighbours, range(len(joined))).astype(np.int64)


def _spread(leads: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """[kind, place, byte, words]: unites the rows of the stations that the byte's bits name."""
    kinds, size, words = leads.shape
    in_eights = np.pad(leads, ((0, 0), (0, -size % 8), (0, 0))).reshape(kinds, -1, 8, 1, words)
    unions = np.zeros_like(in_eights[:, :, 0])
    for bit in range(8):
        unions = np.concatenate([unions, unions | in_eights[:, :, bit]], axis=2)
    return unions
