"""How both sides move in a search's simulations: as the scripted players, or at times at random.

The heuristics and the move filtering are those of Nijssen and Winands (2012).
"""

from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp

from jaxgames.ghostbusters.agents import scripted
from jaxgames.ghostbusters.board.tokens import ALL_KINDS, KINDS, NO_TOKEN, ORDINARY, SEWAGE, TUNNEL
from jaxgames.ghostbusters.rules import GHOST, LegalActions, Rules, State
from jaxgames.ops import bitset, randomness
from jaxgames.ops.control import compute_once, when
from jaxgames.ops.types import Bits


@dataclass(frozen=True)
class RolloutPolicy:
    """An epsilon-greedy player for each side."""

    rules: Rules
    epsilon: float  # the chance of a uniformly random move
    filtering: bool  # whether the ghost keeps its portal tokens for where they hide something

    def candidates(self, state: State) -> LegalActions:
        """Return the legal actions that are worth considering for the player to move.

        With `filtering`, a ghost that has other moves spends no portal token before the first
        reveal, in a round with a reveal, or from a station with no sewage or tunnel passage.
        """
        rules, board = self.rules, self.rules.board
        legal = rules.legal_actions(state)
        if not self.filtering:
            return legal
        station = state.stations[GHOST]
        degree = board.degree[station]
        never_seen = state.round < min(rules.reveal_rounds, default=0)
        only_walks = degree[SEWAGE] + degree[TUNNEL] == 0
        portal_is_wasted = never_seen | rules.is_reveal(state.round) | only_walks
        ordinary_moves = legal.moves & board.payable[station, ORDINARY]
        filters = (state.player == GHOST) & portal_is_wasted & ~bitset.is_empty(ordinary_moves)
        return legal._replace(moves=jnp.where(filters, ordinary_moves, legal.moves))

    def ghost_action(self, state: State, token: jax.Array | None, bits: Bits) -> jax.Array:
        """Return the move of `evade`, or a double-move card if that would end next to a buster.

        Args:
            state: A state in which the ghost is to move.
            token: int32[], the kind that the move must pay. `NO_TOKEN` or None allows any action.
            bits: The source of the random choices.

        Returns:
            int32[]: the action.
        """
        board = self.rules.board
        moves, may_double = self.candidates(state)
        if token is not None:
            kinds = jnp.where(token == NO_TOKEN, ALL_KINDS, 1 << (token % len(KINDS)))
            moves &= board.payable[state.stations[GHOST], kinds]
            may_double &= token == NO_TOKEN
        move = scripted.evade(self.rules, state, self._explore(moves, bits), bits)
        is_cornered = scripted.distance_to_nearest_buster(board, state, move) == 1
        return jnp.where(may_double & is_cornered, board.moves + 1, move)

    def buster_action(self, state: State, to_nearest: jax.Array | None, bits: Bits) -> jax.Array:
        """Return the action of the buster that is to move.

        Args:
            state: A state in which a buster is to move.
            to_nearest: bool[], True to play as `chase_nearest` and False as `chase_total`. None
                means False, and leaves the other player out of the compiled program.
            bits: The source of the random choices.

        Returns:
            int32[]: the action.
        """

        def chase(
            distance: scripted.Distance, _: jax.Array, state: State, moves: jax.Array, bits: Bits
        ) -> jax.Array:
            return scripted.chase(self.rules, distance, state, moves, bits)

        chase_nearest = partial(chase, self.rules.board.least_distance)
        chase_total = partial(chase, self.rules.board.total_distance)
        action = jnp.int32(0)  # a placeholder, which one of the two replaces
        moves = self._explore(self.rules.legal_moves(state, state.player), bits)
        if to_nearest is None:
            return chase_total(action, state, moves, bits)
        action = when(to_nearest, chase_nearest, action, state, moves, bits)
        return when(~to_nearest, chase_total, action, state, moves, bits)

    def _explore(self, moves: jax.Array, bits: Bits) -> jax.Array:
        """Return a set of moves unchanged or, with chance `epsilon`, just a random one of them."""

        def keep_one(moves: jax.Array, bits: Bits) -> jax.Array:
            chosen = bitset.choose(randomness.nth(bits, -2), moves, self.rules.board.moves)
            return moves & bitset.single(chosen, len(moves))

        return when(randomness.happens(bits, self.epsilon), keep_one, compute_once(moves), bits)
