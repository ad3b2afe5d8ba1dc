"""The "moves" observation of Ghostbusters: float32 features of what each action would lead to.

They are distances and counts, scaled to about 0 to 1. None names a station, so they suit any board.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.core import bitset
from jaxgames.core.env import View
from jaxgames.ghostbusters import knowledge, tokens
from jaxgames.ghostbusters.board import RINGS, Board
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
    common = [
        clock(rules, state),
        state.tokens[1:, :PORTAL].mean(axis=0, dtype=jnp.float32) / 10,
        (state.tokens[1:, :PORTAL] > 0).mean(axis=0, dtype=jnp.float32),
        _log_count(state.possible),
        mover / rules.busters if view.side == "busters" else jnp.zeros(0),
    ]
    guarded = bitset.union(board.within[busters, kinds])
    situation = Situation(
        state.stations[mover], state.stocks[mover], busters, kinds, guarded, _vector(common)
    )
    if view.side == "ghost":
        possible = knowledge.after_hidden_move(board, state, _KINDS)
        return GhostsSituation(situation, rules.is_reveal(state.round), possible)
    escapes = knowledge.after_hidden_move(board, state, jnp.int32(PORTAL))
    return BustersSituation(situation, state.possible, escapes)


def describe(
    board: Board, surveyed: GhostsSituation | BustersSituation, action: jax.Array
) -> jax.Array:
    """The features of one action."""
    now = surveyed.situation
    to, token = board.destination[now.origin, action], board.token[now.origin, action]
    stock = now.stock - board.price[now.origin, action]
    moves_away = jnp.minimum(board.travel[now.kinds, now.busters, to], _FAR)  # [busters]
    of_any_move = [
        token == _KINDS,
        jnp.minimum(tokens.counts(stock), 6) / 6,
        board.degree[to] / 5,
        moves_away.min() / 4,
        moves_away.mean(dtype=jnp.float32) / 4,
        (moves_away[:, None] <= np.arange(1, RINGS)).sum(axis=0, dtype=jnp.int32) / 2,
        now.common,
    ]
    if isinstance(surveyed, GhostsSituation):
        return _vector([*of_any_move, *_of_a_flight(board, surveyed, to, token, stock)])
    return _vector([*of_any_move, *_of_a_chase(board, surveyed, to, stock)])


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


def _vector(parts: Sequence[jax.Array]) -> jax.Array:
    return jnp.concatenate([part.astype(jnp.float32).ravel() for part in parts])


def _log_count(stations: jax.Array) -> jax.Array:
    return jnp.log(1 + bitset.count(stations).astype(jnp.float32)) / 3
