"""Random play of Ms Pac-Man, for search."""

from typing import NamedTuple

import jax

from jaxgames.ops import randomness
from jaxgames.ops.control import repeat
from jaxgames.ops.types import Bits
from jaxgames.pacman.maze.tables import DRAWS
from jaxgames.pacman.rules import GHOSTS, Rules, State

UNROLL = 8  # in lockstep; lets a GPU fuse the end of one tick with the start of the next


class _Game(NamedTuple):
    """The word and her step are worked out a tick ahead, or XLA redoes them in each phase."""

    state: State
    bits: Bits
    her_step: jax.Array


def rollout(rules: Rules, state: State, bits: Bits, ticks: int) -> State:
    """Play some ticks on which everyone takes a random option. She too never turns round."""

    def prepare(state: State, bits: Bits) -> _Game:
        draw = randomness.digits(bits, DRAWS, GHOSTS + 1)[GHOSTS]
        return _Game(state, bits, rules.mazes.wander[state.pacman, draw])

    def tick(game: _Game, index: jax.Array, seed: jax.Array) -> _Game:
        state = game.state._replace(pacman=game.her_step)
        state = rules.finish_tick(state, None, rules.chance(game.bits))
        return prepare(state, randomness.nth(seed, index))

    def over(game: _Game) -> jax.Array:
        return game.state.lives == 0

    return repeat(tick, prepare(state, bits), bits, until=over, at_most=ticks, unroll=UNROLL).state
