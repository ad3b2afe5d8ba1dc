"""Random rollouts of Ms Pac-Man, for search."""

from typing import NamedTuple

import jax

from jaxgames.ops import randomness
from jaxgames.ops.control import repeat
from jaxgames.ops.types import Bits
from jaxgames.pacman.maze.tables import DRAWS
from jaxgames.pacman.rules import GHOSTS, Rules, State

UNROLL = 8  # ticks in one pass of a GPU's loop, which can then fuse each tick with the next


class _Carry(NamedTuple):
    """The loop's state. XLA would redo the last two in each phase, so they are a tick ahead."""

    state: State
    bits: Bits  # for the next tick
    her_next_pose: jax.Array  # int32[]


def rollout(rules: Rules, state: State, bits: Bits, ticks: int) -> State:
    """Play on with everyone taking a random option. Like the ghosts, she never turns round.

    Args:
        rules: The game's rules.
        state: The state to play on from.
        bits: The source of all the randomness.
        ticks: The most ticks to play.

    Returns:
        The state after those ticks, or at the end of the game if that comes first.
    """

    def prepare(state: State, bits: Bits) -> _Carry:
        draw = randomness.digits(bits, DRAWS, GHOSTS + 1)[GHOSTS]  # the first four are the ghosts'
        return _Carry(state, bits, rules.mazes.random_step[state.pacman, draw])

    def tick(carry: _Carry, index: jax.Array, seed: Bits) -> _Carry:
        moved = carry.state._replace(pacman=carry.her_next_pose)
        state = rules.tick(moved, move=None, requests=None, chance=rules.chance(carry.bits))
        return prepare(state, randomness.nth(seed, index))

    def over(carry: _Carry) -> jax.Array:
        return carry.state.lives == 0

    return repeat(tick, prepare(state, bits), bits, until=over, at_most=ticks, unroll=UNROLL).state
