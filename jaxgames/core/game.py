"""The contract of a game: its rules, and the values that they exchange with their caller."""

import abc
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, NamedTuple

import jax
import jax.numpy as jnp
from typing_extensions import TypeVar

from jaxgames.core.options import one_of
from jaxgames.ops.types import PRNGKey

# A game's state: a small pytree of numbers. A plain `Env` or `View` is one of any game.
S = TypeVar("S", default=Any)


class TimeStep(NamedTuple):
    """The outcome of one step."""

    reward: jax.Array  # float32[2] one for each side; they sum to 0
    terminated: jax.Array  # bool[] whether the rules have ended the game
    truncated: jax.Array  # bool[] whether a limit on its length has ended the game
    illegal: jax.Array  # bool[] whether the action was illegal


class ActionSpec(NamedTuple):
    """The form of a side's action: int32[shape], with each number from 0 to `moves - 1`."""

    shape: tuple[int, ...]
    moves: int

    @property
    def mask_shape(self) -> tuple[int, ...]:
        """The shape of the side's mask of legal moves."""
        return (*self.shape, self.moves)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class View(Generic[S]):
    """Everything that one side may know of a game's state."""

    side: str = field(metadata={"static": True})
    known: S  # the state, with whatever the side may not know blanked out


class Game(abc.ABC, Generic[S]):
    """The rules of a game for two sides, as pure functions of one state of type `S`.

    Every method is written for a single game, and batched with `jax.vmap`. A new game subclasses
    `Env`, sets `sides`, and writes the abstract members of this class. The defaults suit a game in
    turns with nothing hidden.
    """

    name: ClassVar[str]  # which weights record; by default a parent game's, or else the class's
    sides: ClassVar[tuple[str, str]]
    simultaneous: ClassVar[bool] = False  # whether both agents are asked to act on every step
    wins_and_losses: ClassVar[bool] = False  # the score is 1 for a win, 0.5 a draw, 0 a loss

    @property
    @abc.abstractmethod
    def max_steps(self) -> int:
        """An upper bound on the number of steps in a game."""

    @abc.abstractmethod
    def reset(self, key: PRNGKey) -> S:
        """Return the first state of a new game."""

    @abc.abstractmethod
    def step(self, state: S, action: jax.Array, key: PRNGKey) -> tuple[S, TimeStep]:
        """Play one action. A finished game stays as it is and pays 0.

        Args:
            state: The state before the step.
            action: The action of both sides, as `join` gives it.
            key: The source of anything random in this step.

        Returns:
            The next state, and the step's rewards and flags.
        """

    @abc.abstractmethod
    def legal_actions(self, state: S | View[S]) -> jax.Array:
        """Return a mask that is True for legal moves, and is never all False along its last axis.

        For a state it covers the whole action. For a view it covers that side's action, and has
        the shape `action_spec(side).mask_shape`. While only the other side is to move, it allows
        the `idle` move alone.
        """

    @abc.abstractmethod
    def done(self, state: S) -> jax.Array:
        """Return bool[]: whether the game is over."""

    @abc.abstractmethod
    def score(self, state: S) -> jax.Array:
        """Return the first side's score so far, as a scalar. Its rewards add up to this.

        With `wins_and_losses`, it ends as 1 for a win, 0.5 for a draw and 0 for a loss, and the
        rewards add up to 1, 0 and -1.
        """

    @abc.abstractmethod
    def to_move(self, state: S) -> jax.Array:
        """Return bool[2]: whether each side has something to decide now."""

    @abc.abstractmethod
    def action_spec(self, side: str) -> ActionSpec:
        """Return the form of a side's action."""

    @abc.abstractmethod
    def join(self, action0: jax.Array, action1: jax.Array) -> jax.Array:
        """Combine the sides' actions for `step`. A side that is not to move gives `idle(side)`."""

    def idle(self, side: str) -> jax.Array:
        """Return the action of a side that has nothing to decide, which by default is 0."""
        return jnp.zeros(self.action_spec(side).shape, jnp.int32)

    def view(self, state: S, side: str) -> View[S]:
        """Return all that `side` may know, and nothing else. Override it to hide something."""
        return View(one_of("side", side, self.sides), state)

    def sample_state(self, view: View[S], key: PRNGKey) -> S:
        """Return a random state that gives this view. Override it along with `view`."""
        return view.known

    def side_index(self, side: str) -> int:
        """Return 0 for the first side's name and 1 for the second's, and refuse any other."""
        return self.sides.index(one_of("side", side, self.sides))


def known(state: S | View[S]) -> S:
    """Return the state inside a view, or the state itself if it is no view."""
    return state.known if isinstance(state, View) else state


def has_choice(mask: jax.Array) -> jax.Array:
    """Return whether a mask allows more than one move, along its last axis."""
    return mask.sum(axis=-1, dtype=jnp.int32) > 1
