"""The range of each number in Ghostbusters' observations, in the order of their encodings."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jaxgames.core.encoding import Bounds, flags, joined, up_to
from jaxgames.ghostbusters.board.tables import RINGS, Board
from jaxgames.ghostbusters.board.tokens import KINDS, MOST, PORTAL
from jaxgames.ghostbusters.rules import Rules

_ROUNDS, _FAR = 24, 8  # as in `features`


def moves(rules: Rules, side: str) -> Bounds:
    """Return the bounds of `features.describe`."""
    board = rules.board
    common = joined(
        _clock(),
        _doubles(rules),
        up_to(np.array(rules.buster_tokens) / 6),
        up_to(1, PORTAL),  # the share of the busters that holds each kind
        _logs(board.stations),
        up_to(1, 1 + len(KINDS)),  # the mover, and the ghost's tokens
    )
    return joined(
        flags(2 * len(KINDS)),  # the token paid, and the kinds that run out
        up_to(board.degree.array.max(axis=0) / 5),
        up_to((_diameter(board) + 1) / 4),
        common,
        _of_a_flight(rules) if side == "ghost" else _of_a_chase(rules),
        flags(_ROUNDS + board.stations + 1),
    )


def vector(rules: Rules) -> Bounds:
    """Return the bounds of `observations.vector`."""
    players = 1 + rules.busters
    return joined(
        flags((players + 2) * rules.board.stations + len(KINDS)),
        up_to(_most_ghost_tokens(rules) / 10),
        up_to(np.append(rules.buster_tokens, 0) / 10, rules.busters),
        flags(players),
        _clock(),
        *([_doubles(rules)] if rules.double_moves else []),
    )


def report(rules: Rules) -> Bounds:
    """Return the bounds of `observations.report`."""
    return joined(
        up_to(_most_ghost_tokens(rules) / 10),
        up_to(np.array(rules.buster_tokens) / 10, rules.busters),
        up_to(1, 2),  # the counters
        *([_doubles(rules)] if rules.double_moves else []),
        flags((1 + rules.busters) * rules.board.stations),
    )


def _of_a_flight(rules: Rules) -> Bounds:
    board, reach = rules.board, _reach(rules.board)
    return joined(
        flags(),  # a double-move card
        up_to(1, len(KINDS)),
        up_to([_FAR / 3, *np.array(rules.buster_tokens) / 6], 3),  # the nearest busters
        up_to(_FAR / 4),
        flags(),
        up_to(rules.busters / 2, RINGS - 1),
        up_to(reach[1] / 4, 2),
        _logs(reach[2], 3),
        _logs(reach[3], 2),
        _logs(board.stations),
        up_to(1, 8),  # shares of the possible stations
        up_to(_diameter(board) / 3),
    )


def _of_a_chase(rules: Rules) -> Bounds:
    return joined(
        _logs(rules.board.stations, 13),  # the refuges
        up_to(1, 14),  # shares of them
        up_to(2, 2),  # the destination counts above the line, and not below it
        _standing(rules.board, [MOST] * PORTAL),  # a move that it cannot pay for wraps round
        *[joined(_standing(rules.board, rules.buster_tokens), flags())] * 4,
    )


def _standing(board: Board, tokens: ArrayLike) -> Bounds:
    to_no_station = 2 ** board.distance_bits.array.shape[1] - 1
    return joined(
        up_to([_diameter(board) / 3, to_no_station / 3]),
        up_to(np.asarray(tokens) / 6),
        _logs(_reach(board)[1:3]),
    )


def _clock() -> Bounds:
    return joined(up_to(1), flags(5))


def _doubles(rules: Rules) -> Bounds:
    return joined(up_to(rules.double_moves / 2), flags(2))


def _most_ghost_tokens(rules: Rules) -> NDArray[np.int64]:
    """Return the ghost's tokens once the busters have paid it all of theirs."""
    return np.array(rules.ghost_tokens) + rules.busters * np.append(rules.buster_tokens, 0)


def _diameter(board: Board) -> int:
    return int(board.distance.array.max())


def _reach(board: Board) -> NDArray[np.int64]:
    """Return, for each radius, the most stations that lie within it of any one."""
    return np.bitwise_count(board.within.array).sum(axis=-1, dtype=np.int64).max(axis=(0, 1))


def _logs(most: ArrayLike, count: int = 1) -> Bounds:
    return up_to(np.log1p(np.asarray(most, float)) / 3, count)
