"""Dealing the start stations, so that the ghost always has a first move."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxgames.ghostbusters.board import tokens
from jaxgames.ghostbusters.board.tables import Board
from jaxgames.ops import bitset, randomness
from jaxgames.ops.types import Bits


def check_playable(
    board: Board, busters: int, ghost_tokens: Sequence[int], buster_tokens: Sequence[int]
) -> None:
    """Refuse options under which every game would be decided before a side has moved."""
    players = 1 + busters
    starts = set(board.starts.array.tolist())
    if len(starts) < players:
        raise ValueError(f"{len(starts)} start stations are too few for {players} players")
    for name, counts in (("ghost_tokens", ghost_tokens), ("buster_tokens", buster_tokens)):
        one_of_each = [1] * len(counts)
        if any(_first_moves(board, one_of_each)) and not any(_first_moves(board, counts)):
            raise ValueError(
                f"{name}={counts} pay for no passage out of any start station, "
                "so every game would be over before it begins"
            )
    is_crowded = len(starts) == players
    if is_crowded and all(exits <= starts for exits in _first_moves(board, ghost_tokens)):
        raise ValueError(
            f"{players} players fill all {players} start stations and leave the ghost no move, "
            "so every game would be over before it begins; use fewer busters or more starts"
        )


def deal(board: Board, busters: int, ghost_tokens: Sequence[int], bits: Bits) -> jax.Array:
    """Draw the players' start stations, uniformly among the deals in which the ghost can move.

    Args:
        board: A board that `check_playable` accepts with these options.
        busters: The number of busters.
        ghost_tokens: The ghost's count of each kind of token.
        bits: The source of the draw.

    Returns:
        int32[1 + busters]: different stations, the ghost's first.
    """
    players = 1 + busters

    def draw(bits: Bits) -> jax.Array:
        return board.starts[randomness.sample(bits, len(board.starts.array), players)]

    if not _can_trap_ghost(board, busters, ghost_tokens):  # as on London, which so needs no loop
        return draw(bits)

    def traps_ghost(attempt: tuple[jax.Array, jax.Array]) -> jax.Array:
        _, stations = attempt
        ghost = stations[0]
        kinds = tokens.kinds_held(jnp.asarray(tokens.stock_of(ghost_tokens)))
        blocked = bitset.union(board.leading_to[ghost, stations[1:]])
        return bitset.is_empty(board.payable[ghost, kinds] & ~blocked)

    def draw_again(attempt: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        number, _ = attempt
        fresh_bits = randomness.nth(bits, players)  # the first draw used those before this
        return number + 1, draw(randomness.nth(fresh_bits, number))

    _, stations = lax.while_loop(traps_ghost, draw_again, (jnp.int32(0), draw(bits)))
    return stations


def _can_trap_ghost(board: Board, busters: int, ghost_tokens: Sequence[int]) -> bool:
    """Return whether the busters could be dealt all the exits of some start station."""
    starts = set(board.starts.array.tolist())
    first_moves = _first_moves(board, ghost_tokens)
    return any(exits <= starts and len(exits) <= busters for exits in first_moves)


def _first_moves(board: Board, counts: Sequence[int]) -> list[set[int]]:
    """Return, for each start station, the stations that these tokens lead to in one move."""
    starts = board.starts.array
    payable = np.isin(board.token.array[starts], np.flatnonzero(counts))
    destinations = board.destination.array[starts]
    return [set(row[paid].tolist()) for row, paid in zip(destinations, payable, strict=True)]
