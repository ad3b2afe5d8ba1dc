"""The deal of the start stations, which always leaves the ghost a first move."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxgames.ghostbusters.board import tokens
from jaxgames.ghostbusters.board.tables import Board
from jaxgames.ghostbusters.rules import GHOST, Rules
from jaxgames.ops import bitset, randomness
from jaxgames.ops.types import Bits


def check_playable(rules: Rules) -> None:
    """Refuse options under which every game would be decided before a side has moved."""
    board, players = rules.board, 1 + rules.busters
    starts = set(board.starts.array.tolist())
    if len(starts) < players:
        raise ValueError(f"{len(starts)} start stations are too few for {players} players")
    for name, counts, full in (
        ("ghost_tokens", rules.ghost_tokens, (1, 1, 1, 1)),
        ("buster_tokens", rules.buster_tokens, (1, 1, 1)),
    ):
        if any(_first_moves(board, full)) and not any(_first_moves(board, counts)):
            raise ValueError(
                f"{name}={counts} pay for no passage out of any start station, "
                "so every game would be over before it begins"
            )
    is_crowded = len(starts) == players
    if is_crowded and all(ways <= starts for ways in _first_moves(board, rules.ghost_tokens)):
        raise ValueError(
            f"{players} players fill all {players} start stations and leave the ghost no move, "
            "so every game would be over before it begins; use fewer busters or more starts"
        )


def deal(rules: Rules, bits: Bits) -> jax.Array:
    """Return int32[players] start stations, uniform among the deals where the ghost can move."""
    board, players = rules.board, 1 + rules.busters

    def draw(bits: Bits) -> jax.Array:
        return board.starts[randomness.sample(bits, len(board.starts.array), players)]

    if not _can_trap_ghost(rules):  # as on London, where a reset then needs no loop
        return draw(bits)

    def traps_ghost(attempt: tuple[jax.Array, jax.Array]) -> jax.Array:
        stations = attempt[1]
        kinds = tokens.kinds_held(rules.first_stocks()[GHOST])
        blocked = bitset.union(board.leading_to[stations[GHOST], stations[1:]])
        return bitset.is_empty(board.payable[stations[GHOST], kinds] & ~blocked)

    def draw_again(attempt: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        stream = randomness.nth(bits, players)  # the first word that `sample` leaves unused
        return attempt[0] + 1, draw(randomness.nth(stream, attempt[0]))

    return lax.while_loop(traps_ghost, draw_again, (jnp.int32(0), draw(bits)))[1]


def _can_trap_ghost(rules: Rules) -> bool:
    """Tell whether the busters could be dealt all the ways out of some start station."""
    starts = set(rules.board.starts.array.tolist())
    first_moves = _first_moves(rules.board, rules.ghost_tokens)
    return any(ways <= starts and len(ways) <= rules.busters for ways in first_moves)


def _first_moves(board: Board, counts: Sequence[int]) -> list[set[int]]:
    """Return, for each start station, the stations that these tokens lead to in one move."""
    starts = board.starts.array
    payable = np.isin(board.token.array[starts], np.flatnonzero(counts))
    destinations = board.destination.array[starts]
    return [set(row[paid].tolist()) for row, paid in zip(destinations, payable, strict=True)]
