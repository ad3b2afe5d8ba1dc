"""What the tree search needs of a game."""

import abc
from dataclasses import dataclass
from typing import Any, TypeVar

import jax
import jax.numpy as jnp

from jaxgames.core.agent import register_with_weights
from jaxgames.core.env import Env
from jaxgames.core.game import View, has_choice
from jaxgames.ops import randomness
from jaxgames.ops.control import repeat
from jaxgames.ops.types import Bits
from jaxgames.search.selection import Prior

P = TypeVar("P")

NO_EDGE = -1  # given to `follow`, it leaves the move to the rollout policy


class Simulator[P](abc.ABC):
    """A game as one side's search sees it, on positions of type `P`.

    An *edge* is what the searcher can see of a move. The searcher's own edges are its actions, and
    no edge of a node belongs to both sides. A *step* is one call of `follow`. It holds no loop,
    so that a whole simulation is one loop of steps.

    A simulator is a pytree, like an agent: its attribute `weights`, if any, holds the leaves.
    """

    # A simulation replays the game from the root, so chance and hidden state are drawn afresh.
    # With this, each node keeps its position instead, and a simulation takes one new step.
    keeps_positions = False
    unroll = 1  # steps in one pass of a GPU's loop in the tree; in a rollout, the square of this

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        register_with_weights(cls)

    @property
    @abc.abstractmethod
    def edges(self) -> int:
        """The number of edges of a node."""

    @abc.abstractmethod
    def sample(self, root: Any, bits: Bits) -> P:
        """Return a position at the root, from what the search was given."""

    @abc.abstractmethod
    def options(self, position: P) -> tuple[jax.Array, jax.Array]:
        """Return the side that decides, 0 or 1, and its legal edges as bool[edges]."""

    @abc.abstractmethod
    def follow(self, position: P, edge: jax.Array | None, bits: Bits) -> P:
        """Take one step: along an edge or, for `NO_EDGE` or None, by the rollout policy."""

    @abc.abstractmethod
    def done(self, position: P) -> jax.Array:
        """Return whether the game is over, or as far on as the search looks."""

    def at_decision(self, position: P) -> jax.Array | None:
        """Return whether the tree decides the next step. None means at every step."""
        return None

    def prior(self, position: P) -> Prior | None:
        """Return what the edges are thought to be worth before they are tried, if anything."""
        return None

    def most_steps(self, depth: int, with_rollout: bool) -> int:
        """Return the steps that a simulation may take in a tree so deep, or those in all."""
        return depth


@dataclass(frozen=True, eq=False)
class GameSimulator(Simulator[P]):
    """A simulator for one side of an env, with all that the `mcts` agent needs besides."""

    env: Env
    side: str

    plays_out = True  # by default a leaf is valued by `value` after a rollout

    @abc.abstractmethod
    def value(self, position: P) -> jax.Array:
        """Return float32[2]: what a position is worth to each side, with no further play."""

    def leaf_value(self, position: P, bits: Bits) -> jax.Array:
        """Return float32[2]: the default value of a leaf. It is exact in a finished game."""
        if not self.plays_out:
            return self.value(position)

        def step(position: P, index: jax.Array, game: Simulator[P], bits: Bits) -> P:
            return game.follow(position, None, randomness.nth(bits, index))

        steps = self.most_steps(0, with_rollout=True)
        return self.value(repeat(step, position, self, bits, until=self.done, at_most=steps))

    def root(self, view: View) -> Any:
        """Return what `sample` draws from. It is worked out once for each decision."""
        return view

    def choices(self, view: View) -> jax.Array:
        """Return the part of the side's mask that the search weighs."""
        return self.env.legal_actions(view)

    def due(self, view: View) -> jax.Array:
        """Return whether there is a decision to search for."""
        return has_choice(self.choices(view)).any()

    def without_search(self, view: View) -> jax.Array:
        """Return the action when there is not."""
        return self.choices(view).argmax(axis=-1).astype(jnp.int32)
