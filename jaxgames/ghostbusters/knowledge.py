"""What the busters know of the ghost: the set of stations where it may be."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.ghostbusters.board.tables import Board
from jaxgames.ghostbusters.rules import GHOST, Ending, Rules, State
from jaxgames.ops import bitset
from jaxgames.ops.control import when


def at_start(board: Board, stations: jax.Array) -> jax.Array:
    """The start stations, or all if the ghost is on none of those, without the busters' own."""
    numbers = np.arange(board.stations + 1)
    starts = jnp.asarray(bitset.pack(np.isin(numbers, board.starts.array)))
    everywhere = bitset.pack(np.isin(numbers, board.passages.numbers))
    possible = jnp.where(bitset.contains(starts, stations[GHOST]), starts, everywhere)
    return possible & ~occupied(stations, len(starts))


def occupied(stations: jax.Array, words: int) -> jax.Array:
    """The set of the busters' stations."""
    return bitset.union(bitset.single(station, words) for station in stations[1:])


def spread(board: Board, stations: jax.Array, token: jax.Array) -> jax.Array:
    """The set of stations that a kind of token leads to from any of a set."""
    parts = bitset.to_bytes(stations, board.stations + 1)
    return bitset.union(board.spread[token, place, part] for place, part in enumerate(parts))


def after_hidden_move(board: Board, state: State, token: jax.Array) -> jax.Array:
    """The possible stations once the ghost has paid `token`."""
    return spread(board, state.possible, token) & ~occupied(state.stations, len(state.possible))


def play(rules: Rules, before: State, action: jax.Array) -> State:
    """`rules.play`, together with what the busters see of it."""
    after, words = rules.play(before, action), len(before.possible)

    def ghost_moved(state: State, origin: jax.Array, round: jax.Array, action: jax.Array) -> State:
        token, station = rules.board.token[origin, action], state.stations[GHOST]
        shown = rules.is_reveal(round)
        hidden = after_hidden_move(rules.board, state, token)
        return state._replace(
            possible=jnp.where(shown, bitset.single(station, words), hidden),
            last_seen=jnp.where(shown, station, state.last_seen),
            last_token=token,
        )

    moved = (before.player == GHOST) & (action < rules.board.moves)
    after = when(moved, ghost_moved, after, before.stations[GHOST], before.round, action)
    visited = bitset.single(after.stations[jnp.maximum(before.player, 1).astype(jnp.uint32)], words)
    caught = after.ending == Ending.CAUGHT
    return after._replace(possible=jnp.where(caught, visited, after.possible & ~visited))
