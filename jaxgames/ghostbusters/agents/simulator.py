"""Ghostbusters as the `mcts` agents simulate it, and the values that they give to its outcomes."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.core.game import View
from jaxgames.ghostbusters.agents.rollout import rollout
from jaxgames.ghostbusters.agents.rollout_policy import RolloutPolicy
from jaxgames.ghostbusters.board.tokens import KINDS, NO_TOKEN
from jaxgames.ghostbusters.env import Ghostbusters
from jaxgames.ghostbusters.observations import knowledge
from jaxgames.ghostbusters.rules import GHOST, Ending, Rules, State
from jaxgames.ops import bitset, randomness
from jaxgames.ops.control import compute_once, repeat, when
from jaxgames.ops.types import Bits
from jaxgames.search.simulator import NO_EDGE, GameSimulator

LATE_CATCH = 0.5  # what a catch at the horizon is worth, as a share of a catch at once


class SearchState(NamedTuple):
    """A position in a simulation."""

    state: State
    first_round: jax.Array  # int32[] the round at the root
    searcher: jax.Array  # int32[] the player to move at the root
    to_nearest: jax.Array | None  # bool[] whether busters play as `chase_nearest`; None for never

    @property
    def gained(self) -> jax.Array:
        """float32[2]: each side's reward since the root."""
        return jnp.sign(self.state.ending) * np.array([1, -1], np.float32)


@dataclass(frozen=True, eq=False)
class GhostSimulator(GameSimulator[SearchState]):
    """The game as the ghost's search sees it. A step is its action and the busters' replies.

    The tree holds the ghost's actions alone. Busters that chose in the tree would in effect learn
    where the ghost is, so they always follow the rollout policy.
    """

    env: Ghostbusters
    policy: RolloutPolicy
    horizon: int  # the rounds that a simulation looks ahead
    random_rollouts: bool  # whether play below the tree is uniformly random, to the game's end
    nearest: float  # the chance that a simulation's busters play as `chase_nearest`
    coalition: float = 0.0  # the share of its reward that a buster loses if another makes the catch

    @property
    def rules(self) -> Rules:
        """The game's rules."""
        return self.policy.rules

    @property
    def edges(self) -> int:
        return self.rules.action_count

    @property
    def has_rollouts(self) -> bool:  # type: ignore[override]
        return not self.random_rollouts

    def most_steps(self, depth: int, with_rollout: bool) -> int:
        rounds = min(self.horizon, self.rules.rounds)
        steps = rounds + min(self.rules.double_moves, rounds)  # a card takes a step, and no round
        return steps if with_rollout else min(depth, steps)

    def sample(self, root: View[State], bits: Bits) -> SearchState:
        to_nearest = randomness.happens(randomness.nth(bits, -1), self.nearest)
        state = compute_once(self.env.sample_state(root, randomness.key(bits)))
        return SearchState(state, state.round, state.player, to_nearest if self.nearest else None)

    def legal_edges(self, position: SearchState) -> tuple[jax.Array, jax.Array]:
        moves, may_double = compute_once(self.policy.candidates(position.state))
        return jnp.int32(0), self.rules.mask(moves, may_double)

    def step(self, position: SearchState, edge: jax.Array | None, bits: Bits) -> SearchState:
        def by_policy(_: jax.Array | None, state: State, bits: Bits) -> jax.Array:
            return self.policy.ghost_action(state, None, bits)

        def reply(state: State, index: jax.Array, position: SearchState, bits: Bits) -> State:
            state = state._replace(player=index + 1)  # as it is, but a constant once unrolled
            bits = compute_once(randomness.nth(bits, -3 - index))
            action = self.policy.buster_action(state, position.to_nearest, bits)
            return knowledge.play(self.rules, state, action)

        def replied(state: State) -> jax.Array:
            return (state.player == GHOST) | (state.ending != Ending.NONE)

        # A step always begins on the ghost's turn. Saying so lets XLA drop the busters' code.
        state = position.state._replace(player=jnp.int32(GHOST))
        if edge is None:
            action = by_policy(None, state, bits)
        else:
            action = when(edge == NO_EDGE, by_policy, edge, state, bits)
        state = knowledge.play(self.rules, state, compute_once(action))
        busters = self.rules.busters
        state = repeat(reply, state, position, bits, until=replied, at_most=busters, unroll=busters)
        return position._replace(state=state)

    def done(self, position: SearchState) -> jax.Array:
        state = position.state
        return (state.ending != Ending.NONE) | (state.round >= position.first_round + self.horizon)

    def leaf_value(self, position: SearchState, bits: Bits) -> jax.Array:
        if not self.random_rollouts:
            return super().leaf_value(position, bits)
        return self.value(position._replace(state=rollout(self.rules, position.state, bits)))

    def value(self, position: SearchState) -> jax.Array:
        """Return float32[2]: what a position is worth to the ghost and to the buster, from -1 to 1.

        The busters' success is 1 for a win at once, and falls to `LATE_CATCH` at the horizon. While
        the game goes on, it is `LATE_CATCH` divided by their mean distance from the ghost.
        """
        end, rules = position.state, self.rules
        lasted = jnp.minimum(end.round - position.first_round, self.horizon).astype(jnp.float32)
        distances = rules.board.distance[end.stations[1:], end.stations[GHOST]]
        total_distance = jnp.maximum(distances.sum(dtype=jnp.int32), 1).astype(jnp.float32)
        threat = LATE_CATCH * rules.busters / total_distance * (end.ending == Ending.NONE)
        success = jnp.where(end.ending < 0, 1 - (1 - LATE_CATCH) * lasted / self.horizon, threat)
        by_another = (end.ending == Ending.CAUGHT) & (end.player != position.searcher)
        share = jnp.where(by_another, jnp.float32(1 - self.coalition), 1)
        return jnp.stack([1 - 2 * success, 2 * success * share - 1])


class BustersSimulator(GhostSimulator):
    """The game as a buster's search sees it. A step is one player's action.

    Each simulation draws the ghost's station afresh, and all share one tree. So the ghost's edges
    are only what the busters see of its action: the kind of token paid, or a double-move card.
    """

    def most_steps(self, depth: int, with_rollout: bool) -> int:
        steps = min(self.horizon, self.rules.rounds) * (1 + self.rules.busters)
        return steps if with_rollout else min(depth, steps)

    def legal_edges(self, position: SearchState) -> tuple[jax.Array, jax.Array]:
        state = position.state
        moves, may_double = compute_once(self.policy.candidates(state))
        moves_by_kind = self.rules.board.payable[state.stations[GHOST], 1 << np.arange(len(KINDS))]
        can_pay = ~bitset.is_empty(moves_by_kind & moves)
        kinds = bitset.union(
            bitset.single(kind, len(moves)) * can_pay[kind] for kind in range(len(KINDS))
        )
        edges = compute_once(jnp.where(state.player == GHOST, kinds, moves))
        side = (state.player != GHOST).astype(jnp.int32)
        return side, self.rules.mask(edges, may_double)

    def step(self, position: SearchState, edge: jax.Array | None, bits: Bits) -> SearchState:
        def ghost_action(chosen: jax.Array, state: State, bits: Bits) -> jax.Array:
            token = None if edge is None else jnp.where(chosen == NO_EDGE, NO_TOKEN, chosen)
            return self.policy.ghost_action(state, token, bits)

        def buster_action(_: jax.Array, position: SearchState, bits: Bits) -> jax.Array:
            return self.policy.buster_action(position.state, position.to_nearest, bits)

        # A buster's edge, and the edge of a card, are actions already. The policy gives the others.
        state = position.state
        chosen = jnp.int32(NO_EDGE) if edge is None else edge
        is_ghost = state.player == GHOST
        action = when(is_ghost & (chosen < len(KINDS)), ghost_action, chosen, state, bits)
        action = when(~is_ghost & (chosen == NO_EDGE), buster_action, action, position, bits)
        return position._replace(state=knowledge.play(self.rules, state, action))
