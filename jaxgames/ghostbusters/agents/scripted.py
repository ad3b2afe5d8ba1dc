"""The scripted players of Ghostbusters. Each breaks its ties at random."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from jaxgames.core.agent import Scripted
from jaxgames.core.game import View
from jaxgames.ghostbusters.board.tables import Board
from jaxgames.ghostbusters.board.tokens import KINDS
from jaxgames.ghostbusters.env import Ghostbusters
from jaxgames.ghostbusters.observations.knowledge import possible_after_hidden_move
from jaxgames.ghostbusters.rules import GHOST, Rules, State
from jaxgames.ops import bitset
from jaxgames.ops.control import compute_once
from jaxgames.ops.types import Bits

type Distance = Callable[[jax.Array, jax.Array], jax.Array]
"""A measure of how far a station is from a set of stations, as int32[]."""


class Evade(Scripted):
    """Moves as far as it can from the nearest buster; among equals, to leave the most doubt."""

    env: Ghostbusters

    def choose(self, view: View[State], bits: Bits) -> jax.Array:
        rules, state = self.env.rules, view.known
        moves = rules.legal_actions(state).moves
        return _or_idle(self, view, evade(rules, state, moves, bits))


class ChaseNearest(Scripted):
    """Each buster moves towards the nearest station where the ghost may be."""

    env: Ghostbusters

    def choose(self, view: View[State], bits: Bits) -> jax.Array:
        rules, state = self.env.rules, view.known
        moves = rules.legal_moves(state, state.player)
        return _or_idle(self, view, chase(rules, self.distance, state, moves, bits))

    @property
    def distance(self) -> Distance:
        """The distance from the ghost's possible stations that a buster minimises."""
        return self.env.board.least_distance


class ChaseTotal(ChaseNearest):
    """Each buster minimises its total distance to all the stations where the ghost may be."""

    @property
    def distance(self) -> Distance:
        return self.env.board.total_distance


def evade(rules: Rules, state: State, moves: jax.Array, bits: Bits) -> jax.Array:
    """Return the move that takes the ghost farthest from the nearest buster.

    Among equals, it is one that leaves the busters the most possible stations.

    Args:
        rules: The game's rules.
        state: A state in which the ghost is to move.
        moves: uint32[words], the set of moves to choose from.
        bits: The source of the choice among any remaining ties.

    Returns:
        int32[]: the action, or -1 if the set is empty.
    """
    board = rules.board
    by_token = bitset.count(possible_after_hidden_move(board, state, jnp.arange(len(KINDS))))
    possible_counts = compute_once(jnp.where(rules.is_reveal(state.round), 1, by_token))

    def cost(action: jax.Array, state: State, possible_counts: jax.Array) -> jax.Array:
        token = board.token[state.stations[GHOST], action].astype(jnp.uint32)
        distance = distance_to_nearest_buster(board, state, action)
        return -(distance * (board.stations + 1) + possible_counts[token])

    return bitset.cheapest(bits, moves, board.moves, cost, state, possible_counts)


def distance_to_nearest_buster(board: Board, state: State, action: jax.Array) -> jax.Array:
    """Return int32[]: how far from the nearest buster an action would take the ghost."""
    destination = board.destination[state.stations[GHOST], action]
    return board.distance[state.stations[1:], destination].min()


def chase(
    rules: Rules, distance: Distance, state: State, moves: jax.Array, bits: Bits
) -> jax.Array:
    """Return the move that takes a buster nearest to the ghost's possible stations.

    Args:
        rules: The game's rules.
        distance: The measure to minimise.
        state: A state in which a buster is to move. The ghost's station is not read.
        moves: uint32[words], the set of moves to choose from.
        bits: The source of the choice among ties.

    Returns:
        int32[]: the action, which is the pass if the set is empty.
    """
    board, origin = rules.board, state.stations[state.player.astype(jnp.uint32)]

    def cost(action: jax.Array, origin: jax.Array, possible: jax.Array) -> jax.Array:
        return distance(board.destination[origin, action], possible)

    best = bitset.cheapest(bits, moves, board.buster_moves, cost, origin, state.possible)
    return jnp.where(best < 0, board.moves, best)


def _or_idle(agent: Evade | ChaseNearest, view: View[State], action: jax.Array) -> jax.Array:
    """Return `action` if it is the agent's turn, and otherwise its side's idle action."""
    env = agent.env
    has_turn = env.to_move(view)[env.side_index(agent.side)]
    return jnp.where(has_turn, action, env.idle(agent.side))
