"""The tree search as an agent."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxgames.core import randomness
from jaxgames.core.agent import Agent, Analysis
from jaxgames.core.batching import sparsely
from jaxgames.core.devices import bytes_in, check_fits
from jaxgames.core.env import View, has_choice
from jaxgames.core.options import option
from jaxgames.search.mcts import ROOT, Tree, empty_tree, search
from jaxgames.search.simulator import EnvSimulator, Playable

MOST_SIMULATIONS = 1_000_000_000


def simulations_option(default: int) -> int:
    """The option that every search has."""
    return option(default, "simulations for each decision", 1, MOST_SIMULATIONS)


def exploration_option(default: float) -> float:
    """UCB1's constant."""
    return option(default, "UCB1's constant, as a share of the range of values seen", 0, 100)


def depth_option(default: int) -> int:
    """The limit on a path's length."""
    return option(default, "the most decisions on a path in the tree", 1, 256)


@dataclass(frozen=True)
class Search(Agent):
    """Monte-Carlo tree search with random rollouts."""

    simulations: int = simulations_option(256)
    exploration: float = exploration_option(0.7)
    depth: int = depth_option(16)

    share = 1.0  # of the games in a batch, about how many need a search at one time

    def __post_init__(self) -> None:
        super().__post_init__()
        check_fits({"the tree; lower simulations": self.workspace})

    @property
    def simulator(self) -> Playable[Any]:
        """The game as this search sees it. A game's own subclass may have a faster one."""
        return EnvSimulator(self.env, self.side, horizon=200)

    @property
    def fusable(self) -> bool:
        return self.env.fusable

    @property
    def workspace(self) -> int:
        return bytes_in(jax.eval_shape(lambda: empty_tree(self.simulations, self.simulator.edges)))

    def due(self, view: View[Any]) -> jax.Array:
        """Whether there is a decision to search for."""
        return has_choice(self.env.legal_actions(view)).any()

    def without_search(self, view: View[Any]) -> jax.Array:
        """The action when there is not."""
        return self.env.legal_actions(view).argmax(axis=-1).astype(jnp.int32)

    def root(self, view: View[Any]) -> Any:
        """What the simulator samples from; worked out once for each decision."""
        return view

    def leaf_value(self, position: Any, word: jax.Array) -> jax.Array:
        """float32[2]: what a position of the simulator is worth to each side."""
        return self.simulator.rollout(position, word)

    def grow(self, view: View[Any], word: jax.Array) -> Tree:
        """The tree for one decision."""
        budget = self.simulations, self.depth, self.exploration
        return search(self.simulator, self.leaf_value, self.root(view), word, *budget)

    @jax.jit
    def act(self, memory: Any, view: View[Any], key: jax.Array) -> tuple[Any, jax.Array]:
        def decide(_: jax.Array, agent: Search, view: View[Any], word: jax.Array) -> jax.Array:
            values, visits = agent._read(agent.grow(view, word), view)
            return best_move(visits, values, agent.env.legal_actions(view))

        return memory, self._where(self.due(view), decide, self.without_search(view), view, key)

    @jax.jit
    def analyse(self, memory: Any, view: View[Any], key: jax.Array) -> Analysis:
        """The mean value and the visits of each move. `act` takes the most visited."""

        def analysis(_: Analysis, agent: Search, view: View[Any], word: jax.Array) -> Analysis:
            return Analysis(*agent._read(agent.grow(view, word), view))

        legal = self.env.legal_actions(view)
        blank = Analysis(
            jnp.full(legal.shape, -jnp.inf, jnp.float32), jnp.zeros_like(legal, jnp.int32)
        )
        result: Analysis = self._where(Search.due(self, view), analysis, blank, view, key)
        return result

    def _where(
        self, due: jax.Array, work: Any, default: Any, view: View[Any], key: jax.Array
    ) -> Any:
        args = self, view, randomness.word(key)
        return sparsely(due, work, default, *args, fusable=self.fusable, share=self.share)

    def _read(self, tree: Tree, view: View[Any]) -> tuple[jax.Array, jax.Array]:
        """Seats with a choice decide in turn, so each is read below the best move of the last."""
        legal = self.env.legal_actions(view)
        moves, node, seats = legal.shape[-1], jnp.uint32(ROOT), []
        for choices in legal.reshape(-1, moves):
            decides = choices.sum() > 1
            visits = jnp.where(choices & decides, tree.visits[node, :moves], 0)
            means = tree.totals[node, :moves] / jnp.maximum(visits, 1)
            seats.append((jnp.where(visits > 0, means, -jnp.inf), visits))
            node = jnp.where(decides, tree.children[node, best_move(visits, means, choices)], node)
        values, visits = (jnp.stack(rows).reshape(legal.shape) for rows in zip(*seats, strict=True))
        return values, visits


def best_move(first: jax.Array, second: jax.Array, legal: jax.Array) -> jax.Array:
    """The legal move with the most of `first`; among equals, with the most of `second`."""
    tied = legal & (first == jnp.where(legal, first, first.min()).max(axis=-1, keepdims=True))
    second = jnp.maximum(second.astype(jnp.float32), jnp.finfo(jnp.float32).min)
    return lax.argmax(jnp.where(tied, second, -jnp.inf), legal.ndim - 1, jnp.int32)
