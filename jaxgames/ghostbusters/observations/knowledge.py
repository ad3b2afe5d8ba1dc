"""What the busters can deduce about the ghost: the set of stations where it may be.

A set of stations is a bit set, uint32[words], in which each station's number is its bit.
"""

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.ghostbusters.board.tables import Board
from jaxgames.ghostbusters.rules import GHOST, Ending, Rules, State
from jaxgames.ops import bitset
from jaxgames.ops.control import when
from jaxgames.ops.types import Bits


def place_ghost(rules: Rules, state: State, bits: Bits) -> State:
    """Return the state with the hidden ghost on one of its possible stations, drawn uniformly."""
    size, is_over = rules.board.stations + 1, state.ending != Ending.NONE

    def with_ghost_on(state: State, station: jax.Array) -> State:
        is_ghost = np.arange(1 + rules.busters) == GHOST
        return state._replace(stations=jnp.where(is_ghost, station, state.stations))

    def agreeing_with_ending(possible: jax.Array, state: State, is_over: jax.Array) -> jax.Array:
        def is_trapped(station: jax.Array) -> jax.Array:
            on_turn = with_ghost_on(state, station)._replace(player=jnp.int32(GHOST))
            return bitset.is_empty(rules.legal_actions(on_turn).moves)

        trapped = jax.vmap(is_trapped)(jnp.arange(size, dtype=jnp.int32))
        return possible & bitset.from_mask(trapped == is_over)

    # When the ghost's turn comes, the busters learn whether it is trapped: the game ends if so.
    ghosts_turn_came = ~is_over & (state.player == GHOST) | (state.ending == Ending.GHOST_TRAPPED)
    possible = when(ghosts_turn_came, agreeing_with_ending, state.possible, state, is_over)
    return with_ghost_on(state, bitset.choose(bits, possible, size))


def possible_at_start(board: Board, stations: jax.Array) -> jax.Array:
    """Return the set of stations where the ghost may be when a game begins.

    These are the start stations that hold no buster. If the ghost was put on no start station, they
    are all the stations that hold no buster.

    Args:
        board: The game's board.
        stations: int32[players], where everyone begins.
    """
    numbers = np.arange(board.stations + 1)
    starts = jnp.asarray(bitset.pack(np.isin(numbers, board.starts.array)))
    everywhere = bitset.pack(np.isin(numbers, board.passages.numbers))
    possible = jnp.where(bitset.contains(starts, stations[GHOST]), starts, everywhere)
    return possible & ~_busters_stations(stations, len(starts))


def possible_after_hidden_move(board: Board, state: State, token: jax.Array) -> jax.Array:
    """Return the set of stations where the ghost may be once it has paid a kind of token.

    `token` is int32[...], and the result is uint32[..., words].
    """
    reached = board.neighbours(state.possible, token)
    return reached & ~_busters_stations(state.stations, len(state.possible))


def play(rules: Rules, before: State, action: jax.Array) -> State:
    """Play a legal action as `rules.play` does, and update what the busters know."""
    after = rules.play(before, action)
    words = len(before.possible)

    def see_ghosts_move(
        state: State, origin: jax.Array, round: jax.Array, action: jax.Array
    ) -> State:
        token = rules.board.token[origin, action]
        station = state.stations[GHOST]
        is_shown = rules.is_reveal(round)
        if_hidden = possible_after_hidden_move(rules.board, state, token)
        return state._replace(
            possible=jnp.where(is_shown, bitset.single(station, words), if_hidden),
            last_seen=jnp.where(is_shown, station, state.last_seen),
            last_token=token,
        )

    ghost_moved = (before.player == GHOST) & (action < rules.board.moves)
    after = when(ghost_moved, see_ghosts_move, after, before.stations[GHOST], before.round, action)

    # A buster's move rules out its new station, or catches the ghost there. After the ghost's move
    # buster 1 stands in, which changes nothing and needs no branch.
    buster = jnp.maximum(before.player, 1).astype(jnp.uint32)
    visited = bitset.single(after.stations[buster], words)
    caught = after.ending == Ending.CAUGHT
    return after._replace(possible=jnp.where(caught, visited, after.possible & ~visited))


def _busters_stations(stations: jax.Array, words: int) -> jax.Array:
    """Return the set of stations that hold a buster, given the stations of all players."""
    return bitset.union(bitset.single(station, words) for station in stations[1:])
