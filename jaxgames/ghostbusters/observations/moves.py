"""The "moves" observation of Ghostbusters: features of the position that each action leads to.

They are distances and counts, scaled to about 0 to 1, and then the destination and the round,
one-hot. That lets a network learn which places are good, which no count here captures. Their
number does not depend on the game's options.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.core.encoding import Features, as_vector, ranked
from jaxgames.core.game import View
from jaxgames.ghostbusters import knowledge
from jaxgames.ghostbusters.board import tokens
from jaxgames.ghostbusters.board.tables import RINGS, UNKNOWN, Board
from jaxgames.ghostbusters.board.tokens import KINDS, ORDINARY, PORTAL
from jaxgames.ghostbusters.observations.whole_state import clock, doubles
from jaxgames.ghostbusters.rules import GHOST, Rules, State
from jaxgames.ops import bitset

_KINDS = np.arange(len(KINDS), dtype=np.int32)
_FAR = 8  # greater distances count as this
_ROUNDS = 24  # the last so many are told apart
# For each of a `Chase`'s `refuges`, how many moves from the mover's destination are struck out too.
_REACH = np.array([0, 0, 1, 2, 3, 0, 1, 1, 2, 3, 2, 2, 3], np.int32)


class Turn(NamedTuple):
    """What the features of all the mover's actions have in common."""

    origin: jax.Array  # [] the mover's station
    stock: jax.Array  # uint32[]
    last_seen: jax.Array  # []
    rounds_left: jax.Array  # []
    common: jax.Array  # float32[n] features that are the same for all actions


class Flight(NamedTuple):
    """The ghost's turn."""

    turn: Turn
    busters: jax.Array  # [busters] their stations
    kinds: jax.Array  # [busters] the kinds of token that each holds
    tokens: jax.Array  # float32[busters, 3] how many of each, scaled
    guarded: jax.Array  # [radius, words] the stations that they can get to in so many moves
    revealed: jax.Array  # bool[] this move will be shown
    possible: jax.Array  # [kind, words] the possible stations after each token, if it is not


class Chase(NamedTuple):
    """A buster's turn."""

    turn: Turn
    possible: jax.Array  # [words]
    refuges: jax.Array  # [13, words] where the ghost may be, now or soon, out of the others' reach
    others: jax.Array  # float32[4, 8] the `_standing` of the nearest other busters


def survey(rules: Rules, view: View[State]) -> Flight | Chase:
    """Look at the game once, for the side's next mover."""
    state = view.known
    mover = jnp.int32(GHOST) if view.side == "ghost" else jnp.maximum(state.player, 1)
    counts = state.tokens[1:, :PORTAL].astype(jnp.float32) / 6
    common = [
        clock(rules, state),
        doubles(state),
        counts.mean(axis=0),
        (counts > 0).mean(axis=0, dtype=jnp.float32),
        _log(bitset.count(state.possible)),
        mover / rules.busters,
        jnp.minimum(state.tokens[GHOST], 4) / 4,
    ]
    rounds_left = jnp.minimum(rules.rounds - state.round, _ROUNDS - 1)
    turn = Turn(
        state.stations[mover], state.stocks[mover], state.last_seen, rounds_left, as_vector(common)
    )
    if view.side == "busters":
        return _survey_chase(rules, state, turn, mover)
    busters, kinds = state.stations[1:], tokens.kinds_held(state.stocks[1:])
    guarded = bitset.union(rules.board.within[busters, kinds])
    possible = knowledge.after_hidden_move(rules.board, state, jnp.asarray(_KINDS))
    return Flight(turn, busters, kinds, counts, guarded, rules.is_reveal(state.round), possible)


def _survey_chase(rules: Rules, state: State, turn: Turn, mover: jax.Array) -> Chase:
    board, now, numbers = rules.board, state.possible, np.arange(1, 1 + rules.busters)
    stations, stocks = state.stations[1:], state.stocks[1:]
    reach = board.within[stations, tokens.kinds_held(stocks)]
    moved = bitset.union(reach * (numbers < mover)[:, None, None])
    waiting = bitset.union(reach * (numbers > mover)[:, None, None])
    free = ~(moved | waiting)  # [radius, words]

    def onward(stations: jax.Array) -> jax.Array:
        return knowledge.spread(board, stations, jnp.int32(PORTAL))

    next_ = onward(now) & ~moved[0]
    second = onward(next_ & free[1]) & free[2]
    refuges = [
        *(now, now & ~waiting[1], *(now & free[1:4])),
        *(next_, next_ & free[1], next_ & ~moved[1] & ~waiting[2], *(next_ & free[2:4])),
        *(second, second & ~waiting[3], onward(second) & free[3]),
    ]
    each = jax.vmap(lambda *own: _standing(board, now, *own))(stations, stocks)
    each = jnp.concatenate([each, (numbers > mover)[:, None]], axis=1, dtype=jnp.float32)
    nearness = jnp.where(numbers == mover, jnp.inf, each[:, 0])
    return Chase(
        turn, now, jnp.stack(refuges), ranked(nearness, each * (numbers != mover)[:, None], 4)
    )


def describe(board: Board, surveyed: Flight | Chase, action: jax.Array) -> Features:
    """The features of one action. A double-move card is described as standing still."""
    turn, move = surveyed.turn, jnp.minimum(action, board.moves)
    to, token = board.destination[turn.origin, move], board.token[turn.origin, move]
    stock = turn.stock - board.price[turn.origin, move]
    if isinstance(surveyed, Flight):
        own = [action > board.moves, *_of_a_flight(board, surveyed, to, token, stock)]
    else:
        own = _of_a_chase(board, surveyed, to, stock)
    numbers = [
        token == _KINDS,
        tokens.counts(stock) == 0,
        board.degree[to] / 5,
        jnp.where(turn.last_seen == UNKNOWN, 0, board.distance[turn.last_seen, to] + 1) / 4,
        turn.common,
        *own,
    ]
    ones = jnp.stack([_ROUNDS + to, turn.rounds_left])
    return Features(as_vector(numbers), ones, _ROUNDS + board.stations + 1)


def _of_a_flight(
    board: Board, flight: Flight, to: jax.Array, token: jax.Array, stock: jax.Array
) -> list[jax.Array]:
    guarded, ahead = flight.guarded, board.within[to, tokens.kinds_held(stock)]
    possible = jnp.where(
        flight.revealed, bitset.single(to, guarded.shape[1]), flight.possible[token]
    )
    doubt = jnp.maximum(bitset.count(possible), 1)
    moves_away = jnp.minimum(board.travel[flight.kinds, flight.busters, to], _FAR)  # [busters]
    facts = jnp.concatenate([moves_away[:, None].astype(jnp.float32) / 3, flight.tokens], axis=1)
    return [
        jnp.minimum(tokens.counts(stock), 6) / 6,
        ranked(moves_away, facts, 3),
        moves_away.mean(dtype=jnp.float32) / 4,
        moves_away.min() == 1,
        (moves_away[:, None] <= np.arange(1, RINGS)).sum(axis=0, dtype=jnp.int32) / 2,
        bitset.count(ahead[1] & ~guarded[1:3]) / 4,  # ways out that one or two buster moves leave
        _log(bitset.count(ahead[2] & ~guarded[1:4])),
        _log(bitset.count(ahead[3] & ~guarded[3:5])),
        _log(doubt),
        1 / doubt,
        1 / (1 + bitset.count(possible & guarded[1])),
        bitset.count(possible & guarded[1:4]) / doubt,
        bitset.count(possible & board.within[to, ORDINARY][1:4]) / doubt,
        board.total_distance(to, possible) / doubt / 3,
    ]


def _of_a_chase(board: Board, chase: Chase, to: jax.Array, stock: jax.Array) -> list[jax.Array]:
    ahead = board.within[to, tokens.kinds_held(stock)]
    left = bitset.count(chase.refuges & ~ahead[_REACH])
    doubt, later = jnp.maximum(bitset.count(chase.possible), 1), jnp.maximum(left[5], 1)
    return [
        _log(left),
        1 / (1 + left[np.array([6, 7, 10], np.int32)]),
        1 - left[:5] / doubt,
        left[6:10] / later,
        bitset.count(chase.possible & ahead[1:3]) / doubt,
        bitset.count(chase.refuges[5] & ahead[1:3]) / later,
        _standing(board, chase.possible, to, stock),
        chase.others,
    ]


def _standing(board: Board, possible: jax.Array, station: jax.Array, stock: jax.Array) -> jax.Array:
    """A buster's mean and least distance from the ghost, its tokens, and how far those take it."""
    mean = board.total_distance(station, possible) / jnp.maximum(bitset.count(possible), 1)
    reach = bitset.count(board.within[station, tokens.kinds_held(stock)][1:3])
    least = board.least_distance(station, possible)
    return as_vector([mean / 3, least / 3, tokens.counts(stock)[:PORTAL] / 6, _log(reach - 1)])


def _log(count: jax.Array) -> jax.Array:
    return jnp.log(1 + count.astype(jnp.float32)) / 3
