"""The scripted players of Ghostbusters. Each breaks its ties at random."""

import abc

import jax
import jax.numpy as jnp

from jaxgames.core import bitset, randomness
from jaxgames.core.agent import Scripted
from jaxgames.core.control import settled
from jaxgames.core.env import View
from jaxgames.ghostbusters import knowledge
from jaxgames.ghostbusters.env import Ghostbusters
from jaxgames.ghostbusters.rules import GHOST, State
from jaxgames.ghostbusters.tokens import KINDS


class Evade(Scripted):
    """Moves as far as it can from the nearest buster; among equals, to leave the most doubt."""

    env: Ghostbusters

    def choose(self, view: View[State], word: jax.Array) -> jax.Array:
        board, state = self.env.board, view.known
        origin = state.stations[GHOST]
        nearest = board.distance[state.stations[1:, None], board.destination[origin]].min(axis=0)
        kinds = jnp.arange(len(KINDS))
        doubt = bitset.count(knowledge.after_hidden_move(board, state, kinds))
        doubt = jnp.where(self.env.rules.is_reveal(state.round), 1, doubt)
        merit = nearest * (board.stations + 1) + doubt[board.token[origin]]
        return randomness.choose_best(word, merit, self.env.legal_actions(view))


class _Chaser(Scripted):
    env: Ghostbusters

    def choose(self, view: View[State], word: jax.Array) -> jax.Array:
        board, state = self.env.board, view.known
        destinations = board.destination[state.stations[state.player]][: board.buster_moves]
        cost = settled(self.cost(destinations, state.possible))
        legal = self.env.legal_actions(view)
        best = randomness.choose_best(word, -cost, legal[: board.buster_moves])
        return jnp.where(legal[self.env.pass_action], self.env.pass_action, best)

    @abc.abstractmethod
    def cost(self, stations: jax.Array, possible: jax.Array) -> jax.Array:
        """How bad each of the stations is, given the set of possible ones."""


class ChaseNearest(_Chaser):
    """Each buster moves towards the nearest station where the ghost may be."""

    def cost(self, stations: jax.Array, possible: jax.Array) -> jax.Array:
        return self.env.board.least_distance(stations, possible)


class ChaseTotal(_Chaser):
    """Each buster minimises its total distance to all the stations where the ghost may be."""

    def cost(self, stations: jax.Array, possible: jax.Array) -> jax.Array:
        return self.env.board.total_distance(stations, possible)
