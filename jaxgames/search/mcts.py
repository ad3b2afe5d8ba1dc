"""Monte-Carlo tree search with UCB1 (Kocsis and Szepesvari 2006), for one game. Batch with vmap."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxgames.core import randomness
from jaxgames.core.control import add_at, repeat, settled
from jaxgames.core.env import View
from jaxgames.search.simulator import Simulator

NO_NODE, ROOT = 0, 1  # node 0 stays empty, and stands for every node that is not in the tree

LeafValue = Callable[[Any, jax.Array], jax.Array]  # a position and a word to float32[2]


class Tree(NamedTuple):
    """Statistics for each edge of each node."""

    children: jax.Array  # int32[nodes, edges]
    visits: jax.Array  # int32[nodes, edges]
    totals: jax.Array  # float32[nodes, edges] summed values, for the side that the edge belongs to
    size: jax.Array  # int32[] the next free node
    lowest: jax.Array  # float32[2] each side's range of values so far, which scales exploration
    highest: jax.Array  # float32[2]


class Path(NamedTuple):
    """One simulation's way down the tree."""

    position: Any  # where it stands
    node: jax.Array  # int32[] the node of that position
    length: jax.Array  # int32[]
    nodes: jax.Array  # int32[depth] the nodes left,
    edges: jax.Array  # int32[depth] the edges taken,
    sides: jax.Array  # int32[depth] and who chose them


def search(
    simulator: Simulator[Any],
    view: View[Any],
    word: jax.Array,
    simulations: int,
    depth: int,
    exploration: float,
    leaf_value: LeafValue | None = None,
) -> Tree:
    """Grow a tree from a view, no deeper than `depth`. The leaf value defaults to a rollout."""

    def once(index: jax.Array, tree: Tree) -> Tree:
        root_word, simulation_word = settled(randomness.split(randomness.nth(word, index), 2))
        root = simulator.sample(view, root_word)
        return simulate(simulator, tree, root, simulation_word, depth, exploration, leaf_value)

    tree = empty_tree(simulations, simulator.edges)
    grown: Tree = lax.fori_loop(jnp.int32(0), jnp.int32(simulations), once, tree)
    return grown


def empty_tree(capacity: int, edges: int) -> Tree:
    """A root, with room for `capacity` more nodes."""
    zeros = jnp.zeros((ROOT + 1 + capacity, edges), jnp.int32)
    infinity = jnp.full(2, jnp.inf, jnp.float32)
    return Tree(zeros, zeros, zeros.astype(jnp.float32), jnp.int32(ROOT + 1), infinity, -infinity)


def simulate(
    simulator: Simulator[Any],
    tree: Tree,
    root: Any,
    word: jax.Array,
    depth: int,
    exploration: float,
    leaf_value: LeafValue | None = None,
) -> Tree:
    """One simulation from a position at the root."""
    path = descend(simulator, tree, root, word, depth, exploration)
    values = (leaf_value or simulator.rollout)(path.position, randomness.nth(word, -1))
    tree = expand(tree, path, simulator.done(path.position))
    return back_up(tree, path, settled(values))


def descend(
    simulator: Simulator[Any],
    tree: Tree,
    root: Any,
    word: jax.Array,
    depth: int,
    exploration: float,
) -> Path:
    """Follow UCB1 until the path leaves the tree, the game ends or the depth is reached."""

    def step(path: Path, level: jax.Array, tree: Tree, word: jax.Array) -> Path:
        side, legal = settled(simulator.options(path.position))
        scale = exploration * jnp.maximum(tree.highest - tree.lowest, 1e-6)
        word = randomness.nth(word, level)
        edge = settled(ucb1(tree, path.node, legal, jnp.where(side, scale[1], scale[0]), word))
        return Path(
            position=simulator.follow(path.position, edge, randomness.nth(word, -1)),
            node=_row(tree.children, path.node)[edge.astype(jnp.uint32)],
            length=level + 1,
            nodes=lax.dynamic_update_index_in_dim(path.nodes, path.node, level, 0),
            edges=lax.dynamic_update_index_in_dim(path.edges, edge, level, 0),
            sides=lax.dynamic_update_index_in_dim(path.sides, side, level, 0),
        )

    def at_leaf(path: Path) -> jax.Array:
        return (path.node == NO_NODE) | simulator.done(path.position)

    unused = jnp.zeros(depth, jnp.int32)
    start = Path(root, jnp.int32(ROOT), jnp.int32(0), unused, unused, unused)
    return repeat(step, start, tree, word, until=at_leaf, at_most=depth)


def ucb1(
    tree: Tree, node: jax.Array, legal: jax.Array, scale: jax.Array, word: jax.Array
) -> jax.Array:
    """The legal edge with the highest mean + scale * sqrt(ln N / n). Untried ones come first."""
    visits = _row(tree.visits, node)
    tried = jnp.maximum(visits, 1).astype(jnp.float32)
    all_visits = jnp.where(legal, visits, 0).sum(dtype=jnp.int32).astype(jnp.float32)
    weight = settled(scale * jnp.sqrt(jnp.log(jnp.maximum(all_visits, 1))))
    bound = _row(tree.totals, node) / tried + weight * lax.rsqrt(tried)
    random_order = (randomness.split(word, len(legal)) >> 8).astype(jnp.float32) + 1
    bound = jnp.where(visits == 0, 1e30 * random_order, bound)
    return lax.argmax(jnp.where(legal, bound, -jnp.inf), 0, jnp.int32)


def expand(tree: Tree, path: Path, done: jax.Array) -> Tree:
    """Give the path's last edge a node, unless it has one, the game is over or the tree is full."""
    grows = (path.node == NO_NODE) & ~done & (tree.size < len(tree.children))
    last = jnp.maximum(path.length - 1, 0).astype(jnp.uint32)[None]
    place, count = (path.nodes[last], path.edges[last]), grows.astype(jnp.int32)
    children = add_at(tree.children, place, tree.size[None], count)
    return tree._replace(children=children, size=tree.size + count)


def back_up(tree: Tree, path: Path, values: jax.Array) -> Tree:
    """Credit each edge of the path with the value for the side that chose it."""
    amounts = jnp.ones_like(path.sides), jnp.where(path.sides, values[1], values[0])
    visits, totals = add_at(
        (tree.visits, tree.totals), (path.nodes, path.edges), amounts, path.length
    )
    return tree._replace(
        visits=visits,
        totals=totals,
        lowest=jnp.minimum(tree.lowest, values),
        highest=jnp.maximum(tree.highest, values),
    )


def _row(array: jax.Array, node: jax.Array) -> jax.Array:
    return lax.dynamic_index_in_dim(array, node.astype(jnp.uint32), keepdims=False)
