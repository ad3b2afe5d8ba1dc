"""Random play of Ghostbusters, for search."""

import jax
import jax.numpy as jnp

from jaxgames.ghostbusters.rules import GHOST, Ending, Rules, State
from jaxgames.ops import bitset, randomness
from jaxgames.ops.control import compute_once, repeat, when
from jaxgames.ops.types import Bits


def random_action(rules: Rules, state: State, player: int, bits: Bits) -> jax.Array:
    """A uniformly chosen legal action."""
    board, moves = rules.board, rules.moves(state, player)
    move = bitset.choose(bits, moves, board.moves if player == GHOST else board.buster_moves)
    return jnp.where(bitset.is_empty(moves), board.moves, move)


def rollout(rules: Rules, state: State, bits: Bits) -> State:
    """Play at random to the end. Only the result's `ending`, `round` and `player` mean anything.

    It goes a whole round at a time, with no branch. Whoever has had their turn passes; a round is
    played out after a catch, which cannot be undone; and stuck busters pass until its end.
    """
    players = 1 + rules.busters

    def first_half(state: State, bits: Bits) -> State:
        return rules.play(state, bitset.choose(bits, rules.options(state)[0], rules.board.moves))

    if rules.double_moves:  # it begins none itself
        state = when(state.halves == 2, first_half, state, randomness.nth(bits, -1))

    def play_round(state: State, index: jax.Array, bits: Bits) -> State:
        first = state.player
        for player in range(players):
            own_word = randomness.nth(bits, index * players + player)
            action = random_action(rules, state, player, own_word)
            action = compute_once(jnp.where(player < first, rules.board.moves, action))
            state = rules.hand_on(rules.move(state, player, action), player)
        return rules.end_round(rules.judge_busters(state))

    return repeat(
        play_round, state, bits, until=lambda s: s.ending != Ending.NONE, at_most=rules.rounds
    )
