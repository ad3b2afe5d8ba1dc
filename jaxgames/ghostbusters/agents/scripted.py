"""The scripted players of Ghostbusters. Each breaks its ties at random."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from jaxgames.core.agent import Scripted
from jaxgames.core.game import View
from jaxgames.ghostbusters import knowledge
from jaxgames.ghostbusters.board.tables import Board
from jaxgames.ghostbusters.board.tokens import KINDS
from jaxgames.ghostbusters.env import Ghostbusters
from jaxgames.ghostbusters.rules import GHOST, Rules, State
from jaxgames.ops import bitset
from jaxgames.ops.control import compute_once
from jaxgames.ops.types import Bits

Distance = Callable[[jax.Array, jax.Array], jax.Array]  # from a station to a set of them


class Evade(Scripted):
    """Moves as far as it can from the nearest buster; among equals, to leave the most doubt."""

    env: Ghostbusters

    def choose(self, view: View[State], bits: Bits) -> jax.Array:
        rules, state = self.env.rules, view.known
        return _on_turn(self, view, evade(rules, state, rules.options(state)[0], bits))


class ChaseNearest(Scripted):
    """Each buster moves towards the nearest station where the ghost may be."""

    env: Ghostbusters

    def choose(self, view: View[State], bits: Bits) -> jax.Array:
        rules, state = self.env.rules, view.known
        moves = rules.moves(state, state.player)
        return _on_turn(self, view, chase(rules, self.distance, state, moves, bits))

    @property
    def distance(self) -> Distance:
        """What a buster minimises."""
        return self.env.board.least_distance


class ChaseTotal(ChaseNearest):
    """Each buster minimises its total distance to all the stations where the ghost may be."""

    @property
    def distance(self) -> Distance:
        return self.env.board.total_distance


def evade(rules: Rules, state: State, moves: jax.Array, bits: Bits) -> jax.Array:
    """The ghost's action, out of a set of moves."""
    board = rules.board
    doubt = bitset.count(knowledge.after_hidden_move(board, state, jnp.arange(len(KINDS))))
    doubt = compute_once(jnp.where(rules.is_reveal(state.round), 1, doubt))

    def cost(action: jax.Array, state: State, doubt: jax.Array) -> jax.Array:
        token = board.token[state.stations[GHOST], action].astype(jnp.uint32)
        return -(room(board, state, action) * (board.stations + 1) + doubt[token])

    return bitset.cheapest(bits, moves, board.moves, cost, state, doubt)


def room(board: Board, state: State, action: jax.Array) -> jax.Array:
    """How far from the nearest buster an action takes the ghost."""
    to = board.destination[state.stations[GHOST], action]
    return board.distance[state.stations[1:], to].min()


def chase(
    rules: Rules, distance: Distance, state: State, moves: jax.Array, bits: Bits
) -> jax.Array:
    """The one of its moves that takes the buster on turn nearest to the possible stations."""
    board, origin = rules.board, state.stations[state.player.astype(jnp.uint32)]

    def cost(action: jax.Array, origin: jax.Array, possible: jax.Array) -> jax.Array:
        return distance(board.destination[origin, action], possible)

    best = bitset.cheapest(bits, moves, board.buster_moves, cost, origin, state.possible)
    return jnp.where(best < 0, board.moves, best)


def _on_turn(agent: Scripted, view: View[State], action: jax.Array) -> jax.Array:
    env = agent.env
    return jnp.where(env.to_move(view)[env.side_index(agent.side)], action, env.idle(agent.side))
