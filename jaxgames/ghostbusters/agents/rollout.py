"""Random rollouts of Ghostbusters, with which a search can value its leaves."""

import jax
import jax.numpy as jnp

from jaxgames.ghostbusters.rules import GHOST, Ending, Rules, State
from jaxgames.ops import bitset, randomness
from jaxgames.ops.control import compute_once, repeat, when
from jaxgames.ops.types import Bits


def random_action(rules: Rules, state: State, player: int, bits: Bits) -> jax.Array:
    """Return int32[]: a uniformly chosen legal move of a player, or the pass if it has none."""
    board, moves = rules.board, rules.legal_moves(state, player)
    move = bitset.choose(bits, moves, board.moves if player == GHOST else board.buster_moves)
    return jnp.where(bitset.is_empty(moves), board.moves, move)


def rollout(rules: Rules, state: State, bits: Bits) -> State:
    """Play uniformly random moves to the end of the game. No double-move card is spent.

    For speed it plays a whole round at a time, with no branch. Players that have had their turn
    pass, stuck busters pass until the round ends, and a round is played out even after a catch.

    Args:
        rules: The game's rules.
        state: Any state of one game.
        bits: The source of all the moves.

    Returns:
        The last state, of which only `ending`, `round` and `player` are meaningful.
    """
    players = 1 + rules.busters

    def play_first_half(state: State, bits: Bits) -> State:
        moves = rules.legal_actions(state).moves
        return rules.play(state, bitset.choose(bits, moves, rules.board.moves))

    if state.halves is not None:  # the second half of a double move is then an ordinary turn
        state = when(state.halves == 2, play_first_half, state, randomness.nth(bits, -1))

    def play_round(state: State, index: jax.Array, bits: Bits) -> State:
        first_to_move = state.player
        for player in range(players):
            turn_bits = randomness.nth(bits, index * players + player)
            action = random_action(rules, state, player, turn_bits)
            action = compute_once(jnp.where(player < first_to_move, rules.board.moves, action))
            state = rules.next_player(rules.move(state, player, action), player)
        return rules.end_round(rules.end_if_busters_stuck(state))

    def is_over(state: State) -> jax.Array:
        return state.ending != Ending.NONE

    return repeat(play_round, state, bits, until=is_over, at_most=rules.rounds)
