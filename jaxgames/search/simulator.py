"""What the tree search needs of a game."""

import abc
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.core import randomness
from jaxgames.core.control import repeat, when
from jaxgames.core.env import Env, View

P = TypeVar("P")


class Prior(NamedTuple):
    """Values for a node's edges, which count as so many visits."""

    values: jax.Array  # float32[edges], for the side that decides
    visits: int


class Simulator(abc.ABC, Generic[P]):
    """A game as one side's search sees it, on positions of type `P`.

    In `mcts.search` each simulation samples a position at the root and plays it down, so
    chance and hidden state are drawn afresh every time. An *edge* is what the searcher can see of a
    move. The searcher's own edges are its actions, and no edge of a node belongs to both sides.
    """

    @property
    @abc.abstractmethod
    def edges(self) -> int:
        """The number of edges of a node."""

    @abc.abstractmethod
    def sample(self, view: Any, word: jax.Array) -> P:
        """A position at the root, from what the search was given."""

    @abc.abstractmethod
    def options(self, position: P) -> tuple[jax.Array, jax.Array]:
        """The side that decides next, 0 or 1, and its legal edges as bool[edges]."""

    @abc.abstractmethod
    def follow(self, position: P, edge: jax.Array, word: jax.Array) -> P:
        """The position at the next decision."""

    @abc.abstractmethod
    def done(self, position: P) -> jax.Array:
        """Whether there is nothing left to decide."""

    def prior(self, position: P) -> Prior | None:
        """What the edges are thought to be worth before they are tried, if anything."""
        return None

    @property
    def weights(self) -> Any:
        """Any traced values that it holds. Loops take them as arguments, for `with_weights`."""
        return None

    def with_weights(self, weights: Any) -> Self:
        """The simulator that holds these instead."""
        return self


class Playable(Simulator[P]):
    """A simulator with a leaf value of its own."""

    @abc.abstractmethod
    def rollout(self, position: P, word: jax.Array) -> jax.Array:
        """float32[2]: a value for each side. Exact in a finished game."""


class Seated(NamedTuple):
    """A state, part of the way through the choices for its next step."""

    state: Any
    choices: jax.Array  # bool[seats, moves]; a seat with one choice left has decided
    gained: Any  # since the root: float32[2] rewards, unless a subclass keeps something else


@dataclass(frozen=True)
class EnvSimulator(Playable[Seated]):
    """A simulator for any env, from its contract alone.

    A *seat* is one number of an action. Seats that move together decide one after another, the
    searcher's first, and then the env takes its step.
    """

    env: Env[Any]
    side: str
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

    def sample(self, view: View[Any], word: jax.Array) -> Seated:
        state = self.env.sample_state(view, randomness.key(word))
        return Seated(state, self.choices(state), jnp.zeros(2, jnp.float32))

    def options(self, position: Seated) -> tuple[jax.Array, jax.Array]:
        seat = self._next_seat(position)
        theirs, choices = seat >= self._own_seats, position.choices[seat]
        side = (theirs != (self.side == self.env.sides[1])).astype(jnp.int32)
        return side, jnp.concatenate([choices & ~theirs, choices & theirs])

    def follow(self, position: Seated, edge: jax.Array, word: jax.Array) -> Seated:
        is_seat = np.arange(len(position.choices)) == self._next_seat(position)
        chosen = np.arange(self.moves) == edge % self.moves
        position = position._replace(choices=jnp.where(is_seat[:, None], chosen, position.choices))
        return when(~_undecided(position).any(), self.advance, position, word)

    def done(self, position: Seated) -> jax.Array:
        return self.env.done(position.state)

    def rollout(self, position: Seated, word: jax.Array) -> jax.Array:
        def step(position: Seated, index: jax.Array, word: jax.Array) -> Seated:
            return self.advance(position, randomness.nth(word, index))

        steps = min(self.horizon, self.env.max_steps)
        return repeat(step, position, word, until=self.done, at_most=steps).gained

    def _next_seat(self, position: Seated) -> jax.Array:
        undecided = _undecided(position)
        return jnp.where(undecided.any(), undecided.argmax(), self.forced_seat(position.state))

    def forced_seat(self, state: Any) -> jax.Array:
        """The seat that a step with no choice in it is credited to."""
        return jnp.where(
            self.env.to_move(state)[self.env.side_index(self.side)], 0, self._own_seats
        )

    def choices(self, state: Any) -> jax.Array:
        """bool[seats, moves]: the legal moves, or the idle one for a side that is not to move."""
        rows = []
        for side in self._order:
            legal = self.env.legal_actions(self.env.view(state, side))
            idle = self.env.idle(side)[..., None] == np.arange(legal.shape[-1])
            mask = jnp.where(self.env.to_move(state)[self.env.side_index(side)], legal, idle)
            mask = mask.reshape(-1, legal.shape[-1])
            rows.append(jnp.pad(mask, ((0, 0), (0, self.moves - legal.shape[-1]))))
        return jnp.concatenate(rows)

    def action(self, position: Seated, word: jax.Array) -> jax.Array:
        """The env's action; a seat that has not decided chooses at random."""
        seats = jnp.split(randomness.choose(word, position.choices), [self._own_seats])
        parts = dict(zip(self._order, seats, strict=True))
        return self.env.join(
            *(parts[side].reshape(self.env.action_spec(side).shape) for side in self.env.sides)
        )

    def advance(self, position: Seated, word: jax.Array) -> Seated:
        """Take the step."""
        key = randomness.key(randomness.nth(word, -1))
        state, step = self.env.step(position.state, self.action(position, word), key)
        return Seated(state, self.choices(state), position.gained + step.reward)


def _undecided(position: Seated) -> jax.Array:
    return position.choices.sum(axis=1) > 1
