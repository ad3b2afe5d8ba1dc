"""The tree search with a position kept at each node, for games whose moves are costly to play.

A simulation then plays one move, however deep it goes. In return chance is drawn once for each
node, and hidden state once for the whole tree.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import jax
import jax.numpy as jnp

from jaxgames.core import randomness
from jaxgames.search.mcts import (
    ROOT,
    LeafValue,
    Tree,
    back_up,
    descend,
    empty_tree,
    expand,
)
from jaxgames.search.simulator import Prior, Simulator


@dataclass(frozen=True, eq=False)
class _Explored(Simulator[jax.Array]):
    """The part of a game that is in the tree. Its positions are the numbers of the nodes."""

    game: Simulator[Any]
    children: jax.Array
    positions: Any  # the game's, with an axis of nodes in front

    @property
    def edges(self) -> int:
        return self.game.edges

    @property
    def weights(self) -> Any:
        return self.game.weights, self.children, self.positions

    def with_weights(self, weights: Any) -> Self:
        game, children, positions = weights
        game = self.game.with_weights(game)
        return replace(self, game=game, children=children, positions=positions)

    def at(self, node: jax.Array) -> Any:
        return jax.tree.map(lambda column: column[node.astype(jnp.uint32)], self.positions)

    def sample(self, view: Any, word: jax.Array) -> jax.Array:
        return jnp.int32(ROOT)

    def options(self, position: jax.Array) -> tuple[jax.Array, jax.Array]:
        return self.game.options(self.at(position))

    def prior(self, position: jax.Array) -> Prior | None:
        return self.game.prior(self.at(position))

    def follow(self, position: jax.Array, edge: jax.Array, word: jax.Array) -> jax.Array:
        return self.children[position, edge].astype(jnp.int32)

    def done(self, position: jax.Array) -> jax.Array:
        return jnp.bool_(False)  # a finished game gets no node


def search_kept(
    simulator: Simulator[Any],
    leaf_value: LeafValue,
    view: Any,
    word: jax.Array,
    simulations: int,
    depth: int,
    exploration: float,
) -> Tree:
    """As `mcts.search`."""

    def simulate(index: jax.Array, grown: tuple[Tree, Any]) -> tuple[Tree, Any]:
        (tree, positions), words = grown, randomness.split(randomness.nth(word, index), 3)
        explored = _Explored(simulator, tree.children, positions)
        path = descend(explored, tree, jnp.int32(ROOT), words[0], depth, exploration)
        parent, edge = path.nodes[path.length - 1], path.edges[path.length - 1]
        leaf = simulator.follow(explored.at(parent), edge, words[1])
        positions = jax.tree.map(lambda kept, new: kept.at[tree.size].set(new), positions, leaf)
        tree = expand(tree, path, simulator.done(leaf))
        return back_up(tree, path, leaf_value(leaf, words[2])), positions

    tree, root = empty_tree(simulations, simulator.edges), simulator.sample(view, word)
    nodes = len(tree.children)
    positions = jax.tree.map(lambda x: jnp.broadcast_to(x, (nodes, *x.shape)), root)
    return jax.lax.fori_loop(jnp.int32(0), jnp.int32(simulations), simulate, (tree, positions))[0]
