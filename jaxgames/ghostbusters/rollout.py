"""Random play of Ghostbusters, for search."""

import jax
import jax.numpy as jnp

from jaxgames.core import bitset, randomness
from jaxgames.core.control import repeat, settled, when
from jaxgames.ghostbusters.rules import GHOST, Ending, Rules, State


def random_action(rules: Rules, state: State, player: int, word: jax.Array) -> jax.Array:
    """A uniformly chosen legal action."""
    board, moves = rules.board, rules.moves(state, player)
    move = bitset.choose(word, moves, board.moves if player == GHOST else board.buster_moves)
    return jnp.where(bitset.is_empty(moves), board.moves, move)


def rollout(rules: Rules, state: State, word: jax.Array) -> State:
    """Play at random to the end. Only the result's `ending`, `round` and `player` mean anything.

    It goes a whole round at a time, with no branch. Whoever has had their turn passes; a round is
    played out after a catch, which cannot be undone; and stuck busters pass until its end.
    """
    players = 1 + rules.busters

    def first_half(state: State, word: jax.Array) -> State:
        return rules.play(state, bitset.choose(word, rules.options(state)[0], rules.board.moves))

    if rules.double_moves:  # it begins none itself
        state = when(state.halves == 2, first_half, state, randomness.nth(word, -1))

    def play_round(state: State, index: jax.Array, word: jax.Array) -> State:
        first = state.player
        for player in range(players):
            own_word = randomness.nth(word, index * players + player)
            action = random_action(rules, state, player, own_word)
            action = settled(jnp.where(player < first, rules.board.moves, action))
            state = rules.hand_on(rules.move(state, player, action), player)
        return rules.end_round(rules.judge_busters(state))

    return repeat(
        play_round, state, word, until=lambda s: s.ending != Ending.NONE, at_most=rules.rounds
    )
