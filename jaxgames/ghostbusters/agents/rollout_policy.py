"""How the searches imagine both sides to play: as scripted players, or now and then at random.

The heuristics and the filter are those of Nijssen and Winands (2012).
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from jaxgames.ghostbusters.agents import scripted
from jaxgames.ghostbusters.board.tokens import KINDS, NO_TOKEN, ORDINARY, SEWAGE, TUNNEL
from jaxgames.ghostbusters.rules import GHOST, Rules, State
from jaxgames.ops import bitset, randomness
from jaxgames.ops.control import compute_once, when
from jaxgames.ops.types import Bits


@dataclass(frozen=True)
class Policy:
    """An epsilon-greedy player for each side."""

    rules: Rules
    epsilon: float
    filtering: bool

    def options(self, state: State) -> tuple[jax.Array, jax.Array]:
        """`rules.options`, without portal tokens that would hide nothing, if other moves exist."""
        rules, board, (moves, may_double) = self.rules, self.rules.board, self.rules.options(state)
        if not self.filtering:
            return moves, may_double
        station, degree = state.stations[GHOST], board.degree[state.stations[GHOST]]
        unseen = state.round < min(rules.reveal_rounds, default=0)
        wasted = unseen | rules.is_reveal(state.round) | (degree[SEWAGE] + degree[TUNNEL] == 0)
        plain = moves & board.payable[station, ORDINARY]
        filtered = (state.player == GHOST) & wasted & ~bitset.is_empty(plain)
        return jnp.where(filtered, plain, moves), may_double

    def ghosts_action(self, state: State, token: jax.Array | None, bits: Bits) -> jax.Array:
        """The ghost's action. Given a kind of token other than `NO_TOKEN`, a move that pays it."""
        board, (moves, may_double) = self.rules.board, self.options(state)
        if token is not None:
            kinds = jnp.where(token == NO_TOKEN, (1 << len(KINDS)) - 1, 1 << (token % len(KINDS)))
            moves &= board.payable[state.stations[GHOST], kinds]
            may_double &= token == NO_TOKEN
        move = scripted.evade(self.rules, state, self._narrowed(moves, bits), bits)
        cornered = may_double & (scripted.room(board, state, move) == 1)
        return jnp.where(cornered, board.moves + 1, move)

    def busters_move(self, state: State, to_nearest: jax.Array | None, bits: Bits) -> jax.Array:
        """That of `chase_nearest` if `to_nearest` holds, and otherwise that of `chase_total`."""

        def chase(distance: scripted.Distance, _: jax.Array, *args: Any) -> jax.Array:
            return scripted.chase(self.rules, distance, *args)

        board, action = self.rules.board, jnp.int32(0)
        args = state, self._narrowed(self.rules.moves(state, state.player), bits), bits
        if to_nearest is None:
            return chase(board.total_distance, action, *args)
        action = when(to_nearest, partial(chase, board.least_distance), action, *args)
        return when(~to_nearest, partial(chase, board.total_distance), action, *args)

    def _narrowed(self, moves: jax.Array, bits: Bits) -> jax.Array:
        """With chance epsilon, just one of the moves."""

        def one(moves: jax.Array, bits: Bits) -> jax.Array:
            chosen = bitset.choose(randomness.nth(bits, -2), moves, self.rules.board.moves)
            return moves & bitset.single(chosen, len(moves))

        return when(randomness.happens(bits, self.epsilon), one, compute_once(moves), bits)
