"""Ghostbusters as the `mcts` agents play it out, and what they think an outcome is worth."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.core import bitset, randomness
from jaxgames.core.control import repeat, settled, when
from jaxgames.ghostbusters import knowledge
from jaxgames.ghostbusters.policy import Policy
from jaxgames.ghostbusters.rollout import rollout
from jaxgames.ghostbusters.rules import GHOST, Ending, Rules, State
from jaxgames.ghostbusters.tokens import KINDS
from jaxgames.search.simulator import Playable

LATE_CATCH = 0.5  # a catch at the horizon counts this much of one now


class Hunt(NamedTuple):
    """A position of a simulation."""

    state: State
    first_round: jax.Array  # int32[] at the root
    searcher: jax.Array  # int32[] the player to move there
    to_nearest: jax.Array | None  # bool[] the busters play as `chase_nearest`; None for never


@dataclass(frozen=True)
class GhostsSimulator(Playable[Hunt]):
    """The tree holds the ghost's actions alone: busters in it would learn where the ghost is."""

    policy: Policy
    horizon: int  # rounds
    random_rollouts: bool
    nearest: float  # the chance that a simulation's busters play as `chase_nearest`
    coalition: float = 0.0  # what a buster loses of its reward if another makes the catch

    @property
    def rules(self) -> Rules:
        """The game's."""
        return self.policy.rules

    @property
    def edges(self) -> int:
        return self.rules.actions

    def sample(self, view: Any, word: jax.Array) -> Hunt:
        to_nearest = randomness.happens(randomness.nth(word, 0), self.nearest)
        state = view.known
        return Hunt(state, state.round, state.player, to_nearest if self.nearest else None)

    def options(self, position: Hunt) -> tuple[jax.Array, jax.Array]:
        return jnp.int32(0), self.rules.mask(*settled(self.policy.options(position.state)))

    def follow(self, position: Hunt, edge: jax.Array, word: jax.Array) -> Hunt:
        def turn(state: State, index: jax.Array, to_nearest: Any, word: jax.Array) -> State:
            action = self.policy.busters_move(state, to_nearest, randomness.nth(word, index))
            return knowledge.play(self.rules, state, action)

        def replied(state: State) -> jax.Array:
            return (state.player == GHOST) | (state.ending != Ending.NONE)

        state = knowledge.play(self.rules, position.state, edge)
        state = repeat(
            turn, state, position.to_nearest, word, until=replied, at_most=self.rules.busters
        )
        return position._replace(state=state)

    def done(self, position: Hunt) -> jax.Array:
        state = position.state
        return (state.ending != Ending.NONE) | (state.round >= position.first_round + self.horizon)

    def rollout(self, position: Hunt, word: jax.Array) -> jax.Array:
        def turn(position: Hunt, index: jax.Array, word: jax.Array) -> Hunt:
            word = settled(randomness.nth(word, index))
            action = self.policy.action(position.state, position.to_nearest, word)
            return position._replace(state=knowledge.play(self.rules, position.state, action))

        if self.random_rollouts:
            end = rollout(self.rules, position.state, word)
        else:
            turns = min(self.horizon, self.rules.rounds) * (1 + self.rules.busters)
            end = repeat(turn, position, word, until=self.done, at_most=turns).state
        lasted = jnp.minimum(end.round - position.first_round, self.horizon).astype(jnp.float32)
        distance = self.rules.board.distance[end.stations[1:], end.stations[GHOST]].sum(
            dtype=jnp.int32
        )
        threat = (
            LATE_CATCH
            * self.rules.busters
            / jnp.maximum(distance, 1).astype(jnp.float32)
            * (end.ending == Ending.NONE)
        )
        catch = jnp.where(end.ending < 0, 1 - (1 - LATE_CATCH) * lasted / self.horizon, threat)
        by_another = (end.ending == Ending.CAUGHT) & (end.player != position.searcher)
        share = jnp.where(by_another, jnp.float32(1 - self.coalition), 1)
        return jnp.stack([1 - 2 * catch, 2 * catch * share - 1])


class BustersSimulator(GhostsSimulator):
    """One tree for all the stations drawn. The ghost's edge is the token that it is seen to pay."""

    def sample(self, view: Any, word: jax.Array) -> Hunt:
        hunt = super().sample(view, word)
        state = hunt.state
        station = settled(bitset.choose(word, state.possible, self.rules.board.stations + 1))
        return hunt._replace(state=state._replace(stations=state.stations.at[GHOST].set(station)))

    def options(self, position: Hunt) -> tuple[jax.Array, jax.Array]:
        state = position.state
        moves, may_double = settled(self.policy.options(state))
        usable = ~bitset.is_empty(self._paid_with(state, np.arange(len(KINDS))) & moves)
        kinds = bitset.union(
            bitset.single(kind, len(moves)) * usable[kind] for kind in range(len(KINDS))
        )
        edges = settled(jnp.where(state.player == GHOST, kinds, moves))
        return (state.player != GHOST).astype(jnp.int32), self.rules.mask(edges, may_double)

    def follow(self, position: Hunt, edge: jax.Array, word: jax.Array) -> Hunt:
        def unseen_move(kind: jax.Array, state: State, word: jax.Array) -> jax.Array:
            moves = self.policy.options(state)[0] & self._paid_with(state, kind % len(KINDS))
            return self.policy.ghosts_move(state, moves, word)

        state = position.state
        pays = (state.player == GHOST) & (edge < len(KINDS))
        action = when(pays, unseen_move, edge, state, word)
        return position._replace(state=knowledge.play(self.rules, state, action))

    def _paid_with(self, state: State, kind: jax.Array | np.ndarray) -> jax.Array:
        return self.rules.board.payable[state.stations[GHOST], 1 << kind]
