"""The range of each number in Ghostbusters' observations, for the adapters' spaces.

Each function mirrors the one of the same name in `moves` or `whole_state`, feature by feature.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jaxgames.core.encoding import Bounds, flags, joined, up_to
from jaxgames.ghostbusters.board.tables import RADII, Board
from jaxgames.ghostbusters.board.tokens import KINDS, MOST_TOKENS, PORTAL
from jaxgames.ghostbusters.observations.moves import FAR, LAST_ROUNDS
from jaxgames.ghostbusters.observations.whole_state import REVEALS_AHEAD
from jaxgames.ghostbusters.rules import Rules


def moves(rules: Rules, side: str) -> Bounds:
    """Return the bounds of `moves.move_features` for one side."""
    board = rules.board
    common = joined(
        _round_features(),
        _double_move_features(rules),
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
        _ghost_move_features(rules) if side == "ghost" else _buster_move_features(rules),
        flags(LAST_ROUNDS + board.stations + 1),
    )


def vector(rules: Rules) -> Bounds:
    """Return the bounds of `whole_state.vector`."""
    players = 1 + rules.busters
    return joined(
        flags((players + 2) * rules.board.stations + len(KINDS)),
        up_to(_most_ghost_tokens(rules) / 10),
        up_to(np.append(rules.buster_tokens, 0) / 10, rules.busters),
        flags(players),
        _round_features(),
        *([_double_move_features(rules)] if rules.double_moves else []),
    )


def report(rules: Rules) -> Bounds:
    """Return the bounds of `whole_state.report`."""
    return joined(
        up_to(_most_ghost_tokens(rules) / 10),
        up_to(np.array(rules.buster_tokens) / 10, rules.busters),
        up_to(1, 2),  # the counters
        *([_double_move_features(rules)] if rules.double_moves else []),
        flags((1 + rules.busters) * rules.board.stations),
    )


def _ghost_move_features(rules: Rules) -> Bounds:
    board, reach = rules.board, _reach(rules.board)
    return joined(
        flags(),  # a double-move card
        up_to(1, len(KINDS)),
        up_to([FAR / 3, *np.array(rules.buster_tokens) / 6], 3),  # the nearest busters
        up_to(FAR / 4),
        flags(),
        up_to(rules.busters / 2, RADII - 1),
        up_to(reach[1] / 4, 2),
        _logs(reach[2], 3),
        _logs(reach[3], 2),
        _logs(board.stations),
        up_to(1, 8),  # shares of the possible stations
        up_to(_diameter(board) / 3),
    )


def _buster_move_features(rules: Rules) -> Bounds:
    other_buster = joined(_buster_features(rules.board, rules.buster_tokens), flags())
    return joined(
        _logs(rules.board.stations, 13),  # the refuges
        up_to(1, 14),  # shares of them
        up_to(2, 2),  # the destination counts in the numerator, and not in the denominator
        _buster_features(rules.board, [MOST_TOKENS] * PORTAL),  # paying a missing token wraps
        *[other_buster] * 4,
    )


def _buster_features(board: Board, tokens: ArrayLike) -> Bounds:
    to_empty_set = 2 ** board.distance_bits.array.shape[1] - 1  # what `least_distance` gives
    return joined(
        up_to([_diameter(board) / 3, to_empty_set / 3]),
        up_to(np.asarray(tokens) / 6),
        _logs(_reach(board)[1:3]),
    )


def _round_features() -> Bounds:
    return joined(up_to(1), flags(REVEALS_AHEAD))


def _double_move_features(rules: Rules) -> Bounds:
    return joined(up_to(rules.double_moves / 2), flags(2))


def _most_ghost_tokens(rules: Rules) -> NDArray[np.int64]:
    """Return the ghost's tokens once the busters have paid it all of theirs."""
    return np.array(rules.ghost_tokens) + rules.busters * np.append(rules.buster_tokens, 0)


def _diameter(board: Board) -> int:
    """Return the greatest distance between two stations."""
    return int(board.distance.array.max())


def _reach(board: Board) -> NDArray[np.int64]:
    """Return, for each radius, the most stations that lie within it of any one."""
    return np.bitwise_count(board.within.array).sum(axis=-1, dtype=np.int64).max(axis=(0, 1))


def _logs(most: ArrayLike, count: int = 1) -> Bounds:
    """Return the bounds of `moves._log` for counts of at most `most`, `count` times over."""
    return up_to(np.log1p(np.asarray(most, float)) / 3, count)
