"""A simulator for any env, from its contract alone."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.core.game import View, has_choice
from jaxgames.ops import randomness
from jaxgames.ops.control import when
from jaxgames.ops.types import Bits
from jaxgames.search.simulator import NO_EDGE, GameSimulator


class Position(NamedTuple):
    """A state, part of the way through the choices for its next step."""

    state: Any
    choices: jax.Array  # bool[seats, moves]; a seat with one choice left has decided
    gained: jax.Array  # float32[2] the rewards since the root


@dataclass(frozen=True, eq=False)
class EnvSimulator(GameSimulator[Position]):
    """Every move is in the tree, and rollouts are random.

    A *seat* is one number of an action. Seats that move together decide one after another, the
    searcher's first, and then the env takes its step.
    """

    horizon: int  # the most steps in a rollout

    @property
    def moves(self) -> int:
        """The most moves of any seat."""
        return max(self.env.action_spec(side).moves for side in self.env.sides)

    @property
    def edges(self) -> int:
        return 2 * self.moves

    @property
    def _order(self) -> tuple[str, ...]:
        return self.env.sides[:: 1 if self.side == self.env.sides[0] else -1]

    @property
    def _own_seats(self) -> int:
        return int(np.prod(self.env.action_spec(self.side).shape))

    def most_steps(self, depth: int, with_rollout: bool) -> int:
        return depth + with_rollout * min(self.horizon, self.env.max_steps)

    def sample(self, root: View, bits: Bits) -> Position:
        state = self.env.sample_state(root, randomness.key(bits))
        return Position(state, self._choices(state), jnp.zeros(2, jnp.float32))

    def options(self, position: Position) -> tuple[jax.Array, jax.Array]:
        seat = self._next_seat(position)
        theirs, choices = seat >= self._own_seats, position.choices[seat]
        side = (theirs != (self.side == self.env.sides[1])).astype(jnp.int32)
        return side, jnp.concatenate([choices & ~theirs, choices & theirs])

    def follow(self, position: Position, edge: jax.Array | None, bits: Bits) -> Position:
        if edge is None:
            return self._step(position, bits)
        is_seat = np.arange(len(position.choices)) == self._next_seat(position)
        chosen = np.arange(self.moves) == edge % self.moves
        choices = jnp.where(is_seat[:, None] & (edge != NO_EDGE), chosen, position.choices)
        steps = (edge == NO_EDGE) | ~has_choice(choices).any()
        return when(steps, self._step, position._replace(choices=choices), bits)

    def done(self, position: Position) -> jax.Array:
        return self.env.done(position.state)

    def value(self, position: Position) -> jax.Array:
        return position.gained

    def _next_seat(self, position: Position) -> jax.Array:
        """A step with no choice in it is credited to the first seat of the side that moves."""
        undecided = has_choice(position.choices)
        own_turn = self.env.to_move(position.state)[self.env.side_index(self.side)]
        forced = jnp.where(own_turn, 0, self._own_seats)
        return jnp.where(undecided.any(), undecided.argmax(), forced)

    def _choices(self, state: Any) -> jax.Array:
        """bool[seats, moves]: the legal moves, or the idle one for a side that is not to move."""
        rows = []
        for side in self._order:
            legal = self.env.legal_actions(self.env.view(state, side))
            idle = self.env.idle(side)[..., None] == np.arange(legal.shape[-1])
            mask = jnp.where(self.env.to_move(state)[self.env.side_index(side)], legal, idle)
            mask = mask.reshape(-1, legal.shape[-1])
            rows.append(jnp.pad(mask, ((0, 0), (0, self.moves - legal.shape[-1]))))
        return jnp.concatenate(rows)

    def _step(self, position: Position, bits: Bits) -> Position:
        """Step the env. A seat that has not decided chooses at random."""
        env = self.env
        seats = jnp.split(randomness.choose(bits, position.choices), [self._own_seats])
        parts = dict(zip(self._order, seats, strict=True))
        action = env.join(*(parts[side].reshape(env.action_spec(side).shape) for side in env.sides))
        state, step = env.step(position.state, action, randomness.key(randomness.nth(bits, -1)))
        return Position(state, self._choices(state), position.gained + step.reward)
