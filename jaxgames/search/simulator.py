"""The contract between the tree search and a game."""

import abc
from dataclasses import dataclass
from typing import Any, Generic, Protocol

import jax
import jax.numpy as jnp
from typing_extensions import TypeVar

from jaxgames.core.agent import register_with_weights
from jaxgames.core.env import Env
from jaxgames.core.game import View, has_choice
from jaxgames.ops import randomness
from jaxgames.ops.control import repeat
from jaxgames.ops.types import Bits, PyTree
from jaxgames.search.selection import Prior

P = TypeVar("P", default=Any)  # a simulator's position: any pytree

NO_EDGE = -1  # given to `step`, it leaves the move to the rollout policy


class SearchPosition(Protocol):
    """What a `leaf_value` can read of a position, in any search with rollouts."""

    @property
    def state(self) -> Any:
        """The game's state."""

    @property
    def gained(self) -> jax.Array:
        """float32[2]: each side's rewards since the root."""


class Simulator(abc.ABC, Generic[P]):
    """A game as one side's search sees it, on positions of type `P`.

    An *edge* is what the searcher can see of a move. The searcher's own edges are its actions, and
    no edge of a node belongs to both sides. `step` holds no loop, so that a whole simulation is one
    loop of steps.

    A simulator is a pytree, like an agent: its attribute `weights`, if any, holds the leaves.
    """

    # The search is open-loop: each simulation replays the game from the root, so chance and hidden
    # state are drawn afresh. With this set it is closed-loop: each node keeps its position, and a
    # simulation takes one new step.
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
    def sample(self, root: PyTree, bits: Bits) -> P:
        """Return a position at the root. Whatever the searcher cannot see is drawn at random."""

    @abc.abstractmethod
    def legal_edges(self, position: P) -> tuple[jax.Array, jax.Array]:
        """Return the side that decides, 0 or 1, and its legal edges as bool[edges]."""

    @abc.abstractmethod
    def step(self, position: P, edge: jax.Array | None, bits: Bits) -> P:
        """Take one step: along an edge or, for `NO_EDGE` or None, by the rollout policy."""

    @abc.abstractmethod
    def done(self, position: P) -> jax.Array:
        """Return whether the game is over, or has reached the search's horizon."""

    def at_decision(self, position: P) -> jax.Array | None:
        """Return whether the tree decides the next step. None means at every step."""
        return None

    def prior(self, position: P) -> Prior | None:
        """Return estimates of the edges' values from before they are tried, if there are any."""
        return None

    def most_steps(self, depth: int, with_rollout: bool) -> int:
        """Return the most steps in a simulation through a tree of this depth."""
        return depth


@dataclass(frozen=True, eq=False)
class GameSimulator(Simulator[P]):
    """A simulator for one side of an env, with the leaf values that the `mcts` agent needs."""

    env: Env
    side: str

    has_rollouts = True  # whether a leaf gets a rollout before `value` is taken

    @abc.abstractmethod
    def value(self, position: P) -> jax.Array:
        """Return float32[2]: what a position is worth to each side, with no further play."""

    def leaf_value(self, position: P, bits: Bits) -> jax.Array:
        """Return float32[2]: the default value of a leaf. It is exact in a finished game."""
        if not self.has_rollouts:
            return self.value(position)

        def step(position: P, index: jax.Array, game: Simulator[P], bits: Bits) -> P:
            return game.step(position, None, randomness.nth(bits, index))

        steps = self.most_steps(0, with_rollout=True)
        return self.value(repeat(step, position, self, bits, until=self.done, at_most=steps))

    def root(self, view: View) -> PyTree:
        """Return what `sample` draws from. It is worked out once for each decision."""
        return view

    def choices(self, view: View) -> jax.Array:
        """Return the side's mask, without any legal moves that the search never considers."""
        return self.env.legal_actions(view)

    def due(self, view: View) -> jax.Array:
        """Return whether there is a decision to search for."""
        return has_choice(self.choices(view)).any()

    def without_search(self, view: View) -> jax.Array:
        """Return the action to take when no search is due."""
        return self.choices(view).argmax(axis=-1).astype(jnp.int32)
