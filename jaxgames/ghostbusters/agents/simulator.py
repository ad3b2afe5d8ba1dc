"""Ghostbusters as the `mcts` agents play it out, and what they think an outcome is worth."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.core.game import View
from jaxgames.ghostbusters import knowledge
from jaxgames.ghostbusters.agents.rollout import rollout
from jaxgames.ghostbusters.agents.rollout_policy import Policy
from jaxgames.ghostbusters.board.tokens import KINDS, NO_TOKEN
from jaxgames.ghostbusters.env import Ghostbusters
from jaxgames.ghostbusters.rules import GHOST, Ending, Rules, State
from jaxgames.ops import bitset, randomness
from jaxgames.ops.control import compute_once, repeat, when
from jaxgames.ops.types import Bits
from jaxgames.search.simulator import NO_EDGE, GameSimulator

LATE_CATCH = 0.5  # a catch at the horizon counts this much of one now


class Position(NamedTuple):
    """A position of a simulation."""

    state: State
    first_round: jax.Array  # int32[] at the root
    searcher: jax.Array  # int32[] the player to move there
    to_nearest: jax.Array | None  # bool[] the busters play as `chase_nearest`; None for never

    @property
    def gained(self) -> jax.Array:
        """float32[2]: the rewards since the root."""
        return jnp.sign(self.state.ending) * np.array([1, -1], np.float32)


@dataclass(frozen=True, eq=False)
class GhostsSimulator(GameSimulator[Position]):
    """The tree holds the ghost's actions alone: busters in it would learn where the ghost is.

    A step is one action of the ghost, and the busters' replies.
    """

    env: Ghostbusters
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

    @property
    def plays_out(self) -> bool:  # type: ignore[override]
        return not self.random_rollouts

    def most_steps(self, depth: int, with_rollout: bool) -> int:
        rounds = min(self.horizon, self.rules.rounds)
        steps = rounds + min(self.rules.double_moves, rounds)  # a card takes a step, and no round
        return steps if with_rollout else min(depth, steps)

    def sample(self, root: View[State], bits: Bits) -> Position:
        to_nearest = randomness.happens(randomness.nth(bits, -1), self.nearest)
        state = compute_once(self.env.sample_state(root, randomness.key(bits)))
        return Position(state, state.round, state.player, to_nearest if self.nearest else None)

    def options(self, position: Position) -> tuple[jax.Array, jax.Array]:
        return jnp.int32(0), self.rules.mask(*compute_once(self.policy.options(position.state)))

    def follow(self, position: Position, edge: jax.Array | None, bits: Bits) -> Position:
        def by_policy(_: jax.Array | None, state: State, bits: Bits) -> jax.Array:
            return self.policy.ghosts_action(state, None, bits)

        def reply(state: State, index: jax.Array, position: Position, bits: Bits) -> State:
            state = state._replace(player=index + 1)  # a constant in lockstep, which saves work
            bits = compute_once(randomness.nth(bits, -3 - index))
            action = self.policy.busters_move(state, position.to_nearest, bits)
            return knowledge.play(self.rules, state, action)

        def replied(state: State) -> jax.Array:
            return (state.player == GHOST) | (state.ending != Ending.NONE)

        state, busters = position.state._replace(player=jnp.int32(GHOST)), self.rules.busters
        if edge is None:
            action = by_policy(None, state, bits)
        else:
            action = when(edge == NO_EDGE, by_policy, edge, state, bits)
        state = knowledge.play(self.rules, state, compute_once(action))
        state = repeat(reply, state, position, bits, until=replied, at_most=busters, unroll=busters)
        return position._replace(state=state)

    def done(self, position: Position) -> jax.Array:
        state = position.state
        return (state.ending != Ending.NONE) | (state.round >= position.first_round + self.horizon)

    def leaf_value(self, position: Position, bits: Bits) -> jax.Array:
        if not self.random_rollouts:
            return super().leaf_value(position, bits)
        return self.value(position._replace(state=rollout(self.rules, position.state, bits)))

    def value(self, position: Position) -> jax.Array:
        end = position.state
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
    """One tree for all the stations drawn. The ghost's edge is the token that it is seen to pay.

    A step is one player's action.
    """

    def most_steps(self, depth: int, with_rollout: bool) -> int:
        steps = min(self.horizon, self.rules.rounds) * (1 + self.rules.busters)
        return steps if with_rollout else min(depth, steps)

    def options(self, position: Position) -> tuple[jax.Array, jax.Array]:
        state = position.state
        moves, may_double = compute_once(self.policy.options(state))
        usable = ~bitset.is_empty(self._paid_with(state, np.arange(len(KINDS))) & moves)
        kinds = bitset.union(
            bitset.single(kind, len(moves)) * usable[kind] for kind in range(len(KINDS))
        )
        edges = compute_once(jnp.where(state.player == GHOST, kinds, moves))
        return (state.player != GHOST).astype(jnp.int32), self.rules.mask(edges, may_double)

    def follow(self, position: Position, edge: jax.Array | None, bits: Bits) -> Position:
        def of_ghost(chosen: jax.Array, state: State, bits: Bits) -> jax.Array:
            token = None if edge is None else jnp.where(chosen == NO_EDGE, NO_TOKEN, chosen)
            return self.policy.ghosts_action(state, token, bits)

        def of_buster(_: jax.Array, position: Position, bits: Bits) -> jax.Array:
            return self.policy.busters_move(position.state, position.to_nearest, bits)

        state, chosen = position.state, jnp.int32(NO_EDGE) if edge is None else edge
        is_ghost = state.player == GHOST
        action = when(is_ghost & (chosen < len(KINDS)), of_ghost, chosen, state, bits)
        action = when(~is_ghost & (chosen == NO_EDGE), of_buster, action, position, bits)
        return position._replace(state=knowledge.play(self.rules, state, action))

    def _paid_with(self, state: State, kind: jax.Array | np.ndarray) -> jax.Array:
        return self.rules.board.payable[state.stations[GHOST], 1 << kind]
