"""The "moves" observation: features of the position that each action leads to.

They are distances and counts, scaled to about 0 to 1, followed by the rounds left and the
destination, both one-hot. The destination lets a network learn which places are good, which no
count here captures. The number of features depends on the board, and on no other option.

`shared_features` does the work that all of a turn's actions share, and `move_features` gives the
features of one action. `bounds.moves` lists their ranges in the same order, so change both
together.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.core.encoding import Features, as_vector, ranked
from jaxgames.core.game import View
from jaxgames.ghostbusters.board import tokens
from jaxgames.ghostbusters.board.tables import RADII, UNKNOWN, Board
from jaxgames.ghostbusters.board.tokens import KINDS, ORDINARY, PORTAL
from jaxgames.ghostbusters.observations.knowledge import possible_after_hidden_move
from jaxgames.ghostbusters.observations.whole_state import double_move_features, round_features
from jaxgames.ghostbusters.rules import GHOST, Rules, State
from jaxgames.ops import bitset

FAR = 8  # a greater distance from a buster to the ghost counts as this
LAST_ROUNDS = 24  # the one-hot tells so many numbers of rounds left apart

_KINDS = np.arange(len(KINDS), dtype=np.int32)

# A refuge is a set of stations where the ghost may be, and that the other busters cannot get to in
# time. Refuges 0 to 4 are for now, 5 to 9 for after the ghost's next move, and 10 to 12 for later.
# This is, for each, the radius around the mover's destination that the mover itself then covers.
_COVERED_RADIUS = np.array([0, 0, 1, 2, 3, 0, 1, 1, 2, 3, 2, 2, 3], np.int32)
_NEXT = 5  # the refuge that holds every station where the ghost may be after its next move


class Turn(NamedTuple):
    """What the features of all actions share, whichever side is to move."""

    origin: jax.Array  # int32[] the mover's station
    stock: jax.Array  # uint32[] the mover's tokens
    last_seen: jax.Array  # int32[] the ghost's station at its last reveal, or 0
    rounds_left: jax.Array  # int32[] below `LAST_ROUNDS`
    common: jax.Array  # float32[n] the features that are the same for all actions


class GhostTurn(NamedTuple):
    """What the features of all the ghost's actions share."""

    turn: Turn
    busters: jax.Array  # int32[busters] their stations
    kinds: jax.Array  # uint32[busters] the set of kinds of token that each holds
    tokens: jax.Array  # float32[busters, 3] how many tokens of each kind, scaled
    guarded: jax.Array  # uint32[radius, words] the stations that they reach in so many moves
    revealed: jax.Array  # bool[] whether this move will be shown
    possible: jax.Array  # uint32[kind, words] the possible stations after each token, if it is not


class BusterTurn(NamedTuple):
    """What the features of all of a buster's actions share."""

    turn: Turn
    possible: jax.Array  # uint32[words] the stations where the ghost may be
    refuges: jax.Array  # uint32[13, words] see `_COVERED_RADIUS`
    others: jax.Array  # float32[4, 8] the nearest other busters' features, and if each is to move


def shared_features(rules: Rules, view: View[State]) -> GhostTurn | BusterTurn:
    """Return what `move_features` needs for any action of the side's next mover."""
    state = view.known
    mover = jnp.int32(GHOST) if view.side == "ghost" else jnp.maximum(state.player, 1)
    busters_tokens = state.tokens[1:, :PORTAL].astype(jnp.float32) / 6
    common = [
        round_features(rules, state),
        double_move_features(state),
        busters_tokens.mean(axis=0),
        (busters_tokens > 0).mean(axis=0, dtype=jnp.float32),
        _log(bitset.count(state.possible)),
        mover / rules.busters,
        jnp.minimum(state.tokens[GHOST], 4) / 4,
    ]
    turn = Turn(
        rounds_left=jnp.minimum(rules.rounds - state.round, LAST_ROUNDS - 1),
        origin=state.stations[mover],
        stock=state.stocks[mover],
        last_seen=state.last_seen,
        common=as_vector(common),
    )
    if view.side == "busters":
        return _buster_turn(rules, state, turn, mover)
    busters, kinds = state.stations[1:], tokens.kinds_held(state.stocks[1:])
    return GhostTurn(
        turn=turn,
        busters=busters,
        kinds=kinds,
        tokens=busters_tokens,
        guarded=bitset.union(rules.board.within[busters, kinds]),
        possible=possible_after_hidden_move(rules.board, state, jnp.asarray(_KINDS)),
        revealed=rules.is_reveal(state.round),
    )


def _buster_turn(rules: Rules, state: State, turn: Turn, mover: jax.Array) -> BusterTurn:
    """Return the ghost's refuges from the other busters, and the features of those busters."""
    board, now = rules.board, state.possible
    players = np.arange(1, 1 + rules.busters)
    stations, stocks = state.stations[1:], state.stocks[1:]

    # By radius: what the busters that have moved in this round reach, and those that have yet to.
    reach = board.within[stations, tokens.kinds_held(stocks)]
    moved = bitset.union(reach * (players < mover)[:, None, None])
    waiting = bitset.union(reach * (players > mover)[:, None, None])
    free = ~(moved | waiting)

    def onward(stations: jax.Array) -> jax.Array:
        return board.neighbours(stations, jnp.int32(PORTAL))

    after_one = onward(now) & ~moved[0]
    after_two = onward(after_one & free[1]) & free[2]
    refuges = [
        now,
        now & ~waiting[1],
        *(now & free[1:4]),
        after_one,
        after_one & free[1],
        after_one & ~moved[1] & ~waiting[2],
        *(after_one & free[2:4]),
        after_two,
        after_two & ~waiting[3],
        onward(after_two) & free[3],
    ]

    each = jax.vmap(lambda station, stock: _buster_features(board, now, station, stock))
    facts = jnp.concatenate(
        [each(stations, stocks), (players > mover)[:, None]], axis=1, dtype=jnp.float32
    )
    mean_distance = jnp.where(players == mover, jnp.inf, facts[:, 0])
    others = ranked(mean_distance, facts * (players != mover)[:, None], 4)
    return BusterTurn(turn, now, jnp.stack(refuges), others)


def move_features(board: Board, shared: GhostTurn | BusterTurn, action: jax.Array) -> Features:
    """Return the features of one action. A double-move card counts as standing still.

    Args:
        board: The game's board.
        shared: What `shared_features` gave for the mover's view.
        action: int32[], which need not be legal.
    """
    turn, move = shared.turn, jnp.minimum(action, board.moves)
    to, token = board.destination[turn.origin, move], board.token[turn.origin, move]
    stock = turn.stock - board.price[turn.origin, move]
    if isinstance(shared, GhostTurn):
        is_card = action > board.moves
        of_side = [is_card, *_ghost_move_features(board, shared, to, token, stock)]
    else:
        of_side = _buster_move_features(board, shared, to, stock)
    numbers = [
        token == _KINDS,
        tokens.counts(stock) == 0,
        board.degree[to] / 5,
        jnp.where(turn.last_seen == UNKNOWN, 0, board.distance[turn.last_seen, to] + 1) / 4,
        turn.common,
        *of_side,
    ]
    ones = jnp.stack([LAST_ROUNDS + to, turn.rounds_left])
    return Features(as_vector(numbers), ones, LAST_ROUNDS + board.stations + 1)


def _ghost_move_features(
    board: Board, shared: GhostTurn, to: jax.Array, token: jax.Array, stock: jax.Array
) -> list[jax.Array]:
    """Return how safe and how well hidden the ghost is on `to`, with `stock` left."""
    guarded, reach = shared.guarded, board.within[to, tokens.kinds_held(stock)]
    if_revealed = bitset.single(to, guarded.shape[1])
    possible = jnp.where(shared.revealed, if_revealed, shared.possible[token])
    possible_count = jnp.maximum(bitset.count(possible), 1)
    distances = jnp.minimum(board.distance_with[shared.kinds, shared.busters, to], FAR)
    facts = jnp.concatenate([distances[:, None].astype(jnp.float32) / 3, shared.tokens], axis=1)
    return [
        jnp.minimum(tokens.counts(stock), 6) / 6,
        # How near the busters are: the nearest three, the mean, and how many lie in each radius.
        ranked(distances, facts, 3),
        distances.mean(dtype=jnp.float32) / 4,
        distances.min() == 1,
        (distances[:, None] <= np.arange(1, RADII)).sum(axis=0, dtype=jnp.int32) / 2,
        # The stations one, two and three moves on that the busters do not reach in so many.
        bitset.count(reach[1] & ~guarded[1:3]) / 4,
        _log(bitset.count(reach[2] & ~guarded[1:4])),
        _log(bitset.count(reach[3] & ~guarded[3:5])),
        # The possible stations: how many, how near the busters, and how near the ghost.
        _log(possible_count),
        1 / possible_count,
        1 / (1 + bitset.count(possible & guarded[1])),
        bitset.count(possible & guarded[1:4]) / possible_count,
        bitset.count(possible & board.within[to, ORDINARY][1:4]) / possible_count,
        board.total_distance(to, possible) / possible_count / 3,
    ]


def _buster_move_features(
    board: Board, shared: BusterTurn, to: jax.Array, stock: jax.Array
) -> list[jax.Array]:
    """Return how much of the ghost's refuges a buster covers from `to`, with `stock` left."""
    reach = board.within[to, tokens.kinds_held(stock)]
    uncovered = bitset.count(shared.refuges & ~reach[_COVERED_RADIUS])
    possible_now = jnp.maximum(bitset.count(shared.possible), 1)
    possible_next = jnp.maximum(uncovered[_NEXT], 1)
    return [
        # What is left of each refuge, as counts and then as shares.
        _log(uncovered),
        1 / (1 + uncovered[np.array([6, 7, 10], np.int32)]),
        1 - uncovered[:_NEXT] / possible_now,
        uncovered[6:10] / possible_next,
        # The shares that this buster reaches in one move and in two.
        bitset.count(shared.possible & reach[1:3]) / possible_now,
        bitset.count(shared.refuges[_NEXT] & reach[1:3]) / possible_next,
        _buster_features(board, shared.possible, to, stock),
        shared.others,
    ]


def _buster_features(
    board: Board, possible: jax.Array, station: jax.Array, stock: jax.Array
) -> jax.Array:
    """Return float32[7] for a buster on a station.

    They are its mean and least distance from the possible stations, its three counts of tokens,
    and the numbers of stations that it reaches in one move and in two.
    """
    mean = board.total_distance(station, possible) / jnp.maximum(bitset.count(possible), 1)
    reach = bitset.count(board.within[station, tokens.kinds_held(stock)][1:3])
    least = board.least_distance(station, possible)
    return as_vector([mean / 3, least / 3, tokens.counts(stock)[:PORTAL] / 6, _log(reach - 1)])


def _log(count: jax.Array) -> jax.Array:
    """Scale a count of stations to about 0 to 1."""
    return jnp.log(1 + count.astype(jnp.float32)) / 3
