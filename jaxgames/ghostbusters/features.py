"""The "moves" observation of Ghostbusters: float32 features of what each action would lead to.

They are distances and counts, scaled to about 0 to 1, and then the destination, one-hot. That lets
a network learn which places are good to hide in, which no count here captures.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.core import bitset
from jaxgames.core.encoding import Features, as_vector
from jaxgames.core.env import View
from jaxgames.ghostbusters import knowledge, tokens
from jaxgames.ghostbusters.board import RINGS, UNKNOWN, Board
from jaxgames.ghostbusters.observations import clock
from jaxgames.ghostbusters.rules import GHOST, Rules, State
from jaxgames.ghostbusters.tokens import KINDS, ORDINARY, PORTAL

_KINDS = np.arange(len(KINDS), dtype=np.int32)
_FAR = 8  # greater distances count as this


class Situation(NamedTuple):
    """What the features of all the mover's actions are worked out from."""

    origin: jax.Array  # [] the mover's station
    stock: jax.Array  # uint32[]
    busters: jax.Array  # [busters] their stations
    kinds: jax.Array  # [busters] the kinds of token that each holds; none for the mover
    tokens: jax.Array  # float32[busters, 3] how many of each, scaled
    last_seen: jax.Array  # []
    guarded: jax.Array  # [radius, words] the stations that those can get to in so many moves
    common: jax.Array  # float32[n] features that are the same for all actions


class GhostsSituation(NamedTuple):
    """For the ghost, what the busters will think after each kind of token."""

    situation: Situation
    revealed: jax.Array  # bool[] this move will be shown
    possible: jax.Array  # [kind, words] the possible stations if it is not


class BustersSituation(NamedTuple):
    """For a buster, where the ghost may be."""

    situation: Situation
    possible: jax.Array  # [words]
    escapes: jax.Array  # [words] the stations that the ghost may go to next


def survey(rules: Rules, view: View[State]) -> GhostsSituation | BustersSituation:
    """Look at the game once, for the side's next mover."""
    state, board = view.known, rules.board
    mover = jnp.int32(GHOST) if view.side == "ghost" else jnp.maximum(state.player, 1)
    busters = state.stations[1:]
    others = np.arange(1, 1 + rules.busters) != mover
    kinds = jnp.where(others, tokens.kinds_held(state.stocks[1:]), 0)
    counts = state.tokens[1:, :PORTAL].astype(jnp.float32) / 6
    common = [
        clock(rules, state),
        counts.mean(axis=0),
        (counts > 0).mean(axis=0, dtype=jnp.float32),
        _log_count(state.possible),
    ]
    if view.side == "busters":
        common += [mover / rules.busters, jnp.minimum(state.tokens[GHOST], 4) / 4]
    guarded = bitset.union(board.within[busters, kinds])
    situation = Situation(
        origin=state.stations[mover],
        stock=state.stocks[mover],
        busters=busters,
        kinds=kinds,
        tokens=counts,
        last_seen=state.last_seen,
        guarded=guarded,
        common=as_vector(common),
    )
    if view.side == "ghost":
        possible = knowledge.after_hidden_move(board, state, jnp.asarray(_KINDS))
        return GhostsSituation(situation, rules.is_reveal(state.round), possible)
    escapes = knowledge.after_hidden_move(board, state, jnp.int32(PORTAL))
    return BustersSituation(situation, state.possible, escapes)


def describe(
    board: Board, surveyed: GhostsSituation | BustersSituation, action: jax.Array
) -> Features:
    """The features of one action."""
    now = surveyed.situation
    to, token = board.destination[now.origin, action], board.token[now.origin, action]
    stock = now.stock - board.price[now.origin, action]
    moves_away = jnp.minimum(board.travel[now.kinds, now.busters, to], _FAR)  # [busters]
    of_any_move = [
        token == _KINDS,
        jnp.minimum(tokens.counts(stock), 6) / 6,
        board.degree[to] / 5,
        _nearest(moves_away, now.tokens),
        jnp.where(now.last_seen == UNKNOWN, 0, board.distance[now.last_seen, to] + 1) / 4,
        moves_away.mean(dtype=jnp.float32) / 4,
        (moves_away[:, None] <= np.arange(1, RINGS)).sum(axis=0, dtype=jnp.int32) / 2,
        now.common,
    ]
    if isinstance(surveyed, GhostsSituation):
        own = _of_a_flight(board, surveyed, to, token, stock)
    else:
        own = _of_a_chase(board, surveyed, to, stock)
    return Features(as_vector([*of_any_move, *own]), to[None], board.stations + 1)


def _nearest(moves_away: jax.Array, counts: jax.Array) -> jax.Array:
    """[3, 4]: the distance and the tokens of the three nearest busters."""
    order = moves_away * len(moves_away) + np.arange(len(moves_away), dtype=np.int32)
    rank = (order[:, None] > order).sum(axis=1, dtype=jnp.int32)
    facts = jnp.concatenate([moves_away[:, None].astype(jnp.float32) / 3, counts], axis=1)
    rows = [jnp.where(rank[i] == np.arange(3)[:, None], facts[i], 0) for i in range(len(rank))]
    return sum(rows[1:], start=rows[0])


def _of_a_flight(
    board: Board, ghost: GhostsSituation, to: jax.Array, token: jax.Array, stock: jax.Array
) -> Sequence[jax.Array]:
    guarded, kinds = ghost.situation.guarded, tokens.kinds_held(stock)
    possible = jnp.where(ghost.revealed, bitset.single(to, guarded.shape[1]), ghost.possible[token])
    doubt = jnp.maximum(bitset.count(possible), 1)
    ahead = board.within[to, kinds]
    return [
        bitset.count(ahead[1] & ~guarded[1:3]) / 4,  # ways out that one or two buster moves leave
        _log_count(ahead[2] & ~guarded[2:4]),
        _log_count(ahead[3] & ~guarded[3:5]),
        _log_count(possible),
        1 / doubt,
        bitset.count(possible & guarded[1:3]) / doubt,
        bitset.count(possible & board.within[to, ORDINARY][1:3]) / doubt,
        board.total_distance(to, possible) / doubt / 3,
    ]


def _of_a_chase(
    board: Board, buster: BustersSituation, to: jax.Array, stock: jax.Array
) -> Sequence[jax.Array]:
    possible, escapes, guarded = buster.possible, buster.escapes, buster.situation.guarded
    ahead = board.within[to, tokens.kinds_held(stock)]
    doubt, later = jnp.maximum(bitset.count(possible), 1), jnp.maximum(bitset.count(escapes), 1)
    return [
        bitset.count(ahead[1]) / 6,
        bitset.count(possible & ahead[:4]) / doubt,
        bitset.count(possible & ahead[1:4] & ~guarded[1:4]) / doubt,
        bitset.count(escapes & ahead[:3]) / later,
        bitset.count(escapes & ahead[1:3] & ~guarded[1:3]) / later,
        board.total_distance(to, possible) / doubt / 3,
        board.least_distance(to, possible) / 3,
    ]


def _log_count(stations: jax.Array) -> jax.Array:
    return jnp.log(1 + bitset.count(stations).astype(jnp.float32)) / 3
