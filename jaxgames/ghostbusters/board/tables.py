"""The look-up tables of a board, worked out in NumPy from its list of passages.

Stations are numbered as printed, from 1. Row 0 of each table stands for an unknown station, and
a number that the board skips has a row like it: no move leads there or from there.

An action numbers the moves out of a station: first those paid with an ordinary token, by
destination and token, and then those paid with a portal token. The pass follows the last move.
Sets of stations and of moves are bit sets (see `ops.bitset`); `tokens` explains sets of kinds.
"""

import functools
import os
from dataclasses import dataclass

import jax
import numpy as np
from numpy.typing import NDArray

from jaxgames.ghostbusters.board.london import london, with_londons_starts
from jaxgames.ghostbusters.board.text import MOST_PASSAGES, MOST_STATIONS, Passages, read_passages
from jaxgames.ghostbusters.board.tokens import ALL_KINDS, KINDS, NO_TOKEN, ORDINARY, PORTAL
from jaxgames.ops import bitset
from jaxgames.ops.graph import UNREACHABLE, distances
from jaxgames.ops.table import Table

UNKNOWN = 0  # in place of a station's number
RADII = 5  # `Board.within` has the radii from 0 to 4
NO_WAY = 255  # in place of a distance in `Board.distance_with`


@dataclass(frozen=True, eq=False)
class Board:
    """A map of stations, as the tables that the rules, the observations and the agents read."""

    passages: Passages  # the board as its file gives it
    stations: int  # the highest number of a station
    moves: int  # the most moves out of one station; this number is also the action that passes
    buster_moves: int  # the most moves out of one station that need no portal token

    starts: Table  # int[n] the start stations
    destination: Table  # int[station, action] the station itself for the pass; 0 if unused
    token: Table  # int[station, action] the kind that pays; -1 for the pass, or if unused
    price: Table  # uint32[station, action] that token as a stock, or 0
    payable: Table  # uint32[station, kinds, words] the set of moves that a set of kinds pays for
    leading_to: Table  # uint32[station, other, words] the set of moves that lead to `other`
    degree: Table  # int[station, 3] the numbers of its walk, sewage and tunnel passages
    neighbours_by_byte: Table  # uint32[kind, byte, 256, words] see `neighbours`
    distance_with: Table  # int[kinds, station, other] the least moves that a set of kinds needs
    within: Table  # uint32[station, kinds, radius, words] the set at most `radius` moves away
    distance: Table  # int[station, other] the least moves that use no portal passage
    distance_bits: Table  # uint32[station, bit, words] the set whose `distance` has that bit

    @property
    def station_words(self) -> int:
        """The length of the uint32 array that holds a set of stations."""
        return self.within.array.shape[-1]

    def as_option(self) -> str | None:
        """Return what `load_board` makes this board from: its text, or None for London."""
        return None if self.passages == london() else self.passages.as_text()

    def neighbours(self, stations: jax.Array, token: jax.Array) -> jax.Array:
        """Return the set of stations that one token of a kind leads to from any of a set.

        Each byte of the set is one look-up, which handles eight stations at once.
        """
        parts = enumerate(bitset.to_bytes(stations, self.stations + 1))
        return bitset.union(self.neighbours_by_byte[token, byte, part] for byte, part in parts)

    def total_distance(self, station: jax.Array, others: jax.Array) -> jax.Array:
        """Return int32[]: the sum of the distances from a station to those of a set."""
        return bitset.total(self.distance_bits[station], others)

    def least_distance(self, station: jax.Array, others: jax.Array) -> jax.Array:
        """Return int32[]: the distance from a station to the nearest of a set."""
        return bitset.least(self.distance_bits[station], others)


def load_board(given: str | os.PathLike[str] | None = None) -> Board:
    """Return a board, or raise a ValueError that names the faulty line of its file.

    Args:
        given: The path of a file, or its text. None gives London, the map of Scotland Yard.
    """
    return _build(london() if given is None else with_londons_starts(read_passages(given)))


@functools.cache
def _build(passages: Passages) -> Board:
    """Work out the tables. Equal boards share one `Board`, and so their compiled programs."""
    low, high, kind = np.array(passages.passages).T
    size = int(high.max()) + 1
    leads = np.zeros((len(KINDS), size, size), bool)  # [token, from, to]
    leads[kind, low, high] = leads[kind, high, low] = True
    leads[PORTAL] = leads.any(axis=0)  # a portal token pays for any passage
    _check(passages, leads)

    destination, token = _actions(leads)
    moves = destination.shape[1] - 1
    holds = np.arange(ALL_KINDS + 1)[:, None] >> np.arange(len(KINDS)) & 1 == 1  # [kinds, kind]
    is_move = token[:, None, :moves] != NO_TOKEN
    pays = holds[:, token[:, :moves]].swapaxes(0, 1) & is_move  # [station, kinds, move]
    arrives = destination[:, None, :moves] == np.arange(size)[:, None]  # [station, other, move]

    # All the sets of kinds with a portal token give the same distances, so only the first is done.
    by_kinds = [_distances(leads[kinds].any(axis=0)) for kinds in holds[: ORDINARY + 2]]
    distance_with = np.stack(by_kinds + by_kinds[-1:] * ORDINARY)
    ordinary = distance_with[ORDINARY]
    distance = np.where(ordinary == UNREACHABLE, ordinary.max() + 1, ordinary)
    distance_with = np.where(distance_with == UNREACHABLE, NO_WAY, distance_with.clip(max=NO_WAY))
    within = [bitset.pack(distance_with <= radius).swapaxes(0, 1) for radius in range(RADII)]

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
        neighbours_by_byte=Table(_unions_by_byte(bitset.pack(leads))),
        distance_with=Table(distance_with),
        within=Table(np.stack(within, axis=2)),
        distance=Table(distance),
        distance_bits=Table(bitset.pack_numbers(distance)),
    )


def _check(passages: Passages, leads: NDArray[np.bool_]) -> None:
    """Refuse a station that has no passage or too many, is cut off, or lacks a place."""
    degrees = np.bincount(np.array(passages.passages)[:, :2].ravel(), minlength=MOST_STATIONS + 1)
    for station in passages.lines:
        if not degrees[station]:
            raise passages.error(station, "has no passage")
        if degrees[station] > MOST_PASSAGES:
            raise passages.error(station, f"has more than {MOST_PASSAGES} passages")
    joined = _distances(leads[PORTAL]) != UNREACHABLE
    in_largest_part = int(joined.sum(axis=1).argmax())
    placed = {station for station, _, _ in passages.places}
    for station in passages.lines:
        if not joined[in_largest_part, station]:
            raise passages.error(station, f"is cut off from station {in_largest_part}")
        if placed and station not in placed:
            raise passages.error(station, "has no 'at' line; give all stations a place, or none")


def _actions(leads: NDArray[np.bool_]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the destination and the token of each [station, action]. The pass comes last."""
    size, moves = leads.shape[1], leads.sum(axis=(0, 2)).max()
    destination, token = np.full((size, moves + 1), UNKNOWN), np.full((size, moves + 1), NO_TOKEN)
    destination[:, moves] = np.arange(size)
    for station in range(size):
        to, kind = np.nonzero(leads[:, station].T)
        order = np.argsort(kind == PORTAL, kind="stable")
        destination[station, : len(to)], token[station, : len(to)] = to[order], kind[order]
    return destination, token


def _distances(joined: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Return the lengths of all shortest paths, given a graph's adjacency matrix."""
    neighbours = np.sort(np.where(joined, np.arange(len(joined)), -1), axis=1)[:, ::-1]
    neighbours = neighbours[:, : max(1, joined.sum(axis=1).max())]
    return distances(neighbours, range(len(joined))).astype(np.int64)


def _unions_by_byte(neighbours: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """Return the neighbours of each of the 256 subsets of every eight stations.

    `neighbours` is uint32[kind, station, words], and the result uint32[kind, byte, 256, words].
    """
    kinds, size, words = neighbours.shape
    padded = np.pad(neighbours, ((0, 0), (0, -size % 8), (0, 0)))
    in_eights = padded.reshape(kinds, -1, 8, 1, words)
    unions = np.zeros_like(in_eights[:, :, 0])
    for bit in range(8):
        unions = np.concatenate([unions, unions | in_eights[:, :, bit]], axis=2)
    return unions
