"""Tree search for both sides of Ghostbusters."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.core import bitset
from jaxgames.core.control import settled
from jaxgames.core.env import View
from jaxgames.ghostbusters.env import Ghostbusters
from jaxgames.ghostbusters.rollout import rollout
from jaxgames.ghostbusters.rules import GHOST, Ending, Rules, State
from jaxgames.ghostbusters.tokens import KINDS
from jaxgames.search.agent import Search, simulations_option
from jaxgames.search.simulator import Playable


@dataclass(frozen=True)
class GhostsSimulator(Playable[State]):
    """The ghost sees everything, so every edge is an action."""

    rules: Rules

    @property
    def edges(self) -> int:
        return self.rules.board.moves + 1

    def sample(self, view: View[State], word: jax.Array) -> State:
        return view.known

    def options(self, position: State) -> tuple[jax.Array, jax.Array]:
        edges = settled(self.edge_set(position))
        legal = jnp.append(bitset.unpack(edges, self.edges - 1), bitset.is_empty(edges))
        return (position.player != GHOST).astype(jnp.int32), legal

    def edge_set(self, position: State) -> jax.Array:
        """The legal edges, but for the pass."""
        return self.rules.moves(position, position.player)

    def follow(self, position: State, edge: jax.Array, word: jax.Array) -> State:
        return self.rules.play(position, edge)

    def done(self, position: State) -> jax.Array:
        return position.ending != Ending.NONE

    def rollout(self, position: State, word: jax.Array) -> jax.Array:
        ghost_wins = rollout(self.rules, position, word).ending > 0
        return jnp.where(ghost_wins == np.array([True, False]), jnp.float32(1), -1)


class BustersSimulator(GhostsSimulator):
    """The busters see only the token that the ghost pays, so that is the ghost's edge."""

    def sample(self, view: View[State], word: jax.Array) -> State:
        state = view.known
        station = bitset.choose(word, state.possible, self.rules.board.stations + 1)
        return state._replace(stations=state.stations.at[GHOST].set(settled(station)))

    def edge_set(self, position: State) -> jax.Array:
        moves = super().edge_set(position)
        usable = ~bitset.is_empty(self._paid_with(position, np.arange(len(KINDS))) & moves)
        kinds = bitset.union(
            bitset.single(kind, len(moves)) * usable[kind] for kind in range(len(KINDS))
        )
        return jnp.where(position.player == GHOST, kinds, moves)

    def follow(self, position: State, edge: jax.Array, word: jax.Array) -> State:
        moves = self.rules.moves(position, GHOST) & self._paid_with(position, edge % len(KINDS))
        ghosts_action = bitset.choose(word, settled(moves), self.rules.board.moves)
        action = settled(jnp.where(position.player == GHOST, ghosts_action, edge))
        return self.rules.play(position, action)

    def _paid_with(self, position: State, kind: jax.Array | np.ndarray) -> jax.Array:
        return self.rules.board.payable[position.stations[GHOST], 1 << kind]


@dataclass(frozen=True)
class GhostbustersSearch(Search):
    """Tree search with random rollouts. The busters draw the ghost's station each time."""

    env: Ghostbusters
    simulations: int = simulations_option(1000)

    @property
    def simulator(self) -> Playable[State]:
        return (GhostsSimulator if self.side == "ghost" else BustersSimulator)(self.env.rules)
