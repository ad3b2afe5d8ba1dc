"""Monte-Carlo tree search with UCB1 (Kocsis and Szepesvari 2006), for one game. Batch with vmap."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxgames.core import randomness
from jaxgames.core.control import add_at, repeat, settled, when
from jaxgames.core.table import Table
from jaxgames.search.simulator import Prior, Simulator

NO_NODE, ROOT = 0, 1  # node 0 stays empty, and stands for every node that is not in the tree

LeafValue = Callable[[Any, jax.Array], jax.Array]  # a position and a word to float32[2]

# By the leading 15 bits of a float32, as far as 2^32.
_SQRT_LOG = Table(
    np.log((np.arange(160 * 64, dtype=np.int32) << 17).view(np.float32).clip(1)) ** 0.5
)


class Tree(NamedTuple):
    """Statistics for each edge of each node."""

    children: jax.Array  # uint32[nodes, edges]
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
    leaf_value: LeafValue,
    view: Any,
    word: jax.Array,
    simulations: int,
    depth: int,
    exploration: float,
) -> Tree:
    """Grow a tree from a view, no deeper than `depth`."""

    def simulate(index: jax.Array, tree: Tree) -> Tree:
        words = settled(randomness.split(randomness.nth(word, index), 3))
        root = simulator.sample(view, words[0])
        path = descend(simulator, tree, root, words[1], depth, exploration)
        tree = expand(tree, path, simulator.done(path.position))
        return back_up(tree, path, settled(leaf_value(path.position, words[2])))

    tree = empty_tree(simulations, simulator.edges)
    return lax.fori_loop(jnp.int32(0), jnp.int32(simulations), simulate, tree)


def empty_tree(capacity: int, edges: int) -> Tree:
    """A root, with room for `capacity` more nodes."""
    # Three types, so that XLA does not make one array as a copy of another.
    shape = ROOT + 1 + capacity, edges
    children, visits, totals = (jnp.zeros(shape, kind) for kind in ("uint32", "int32", "float32"))
    infinity = jnp.full(2, jnp.inf, jnp.float32)
    return Tree(children, visits, totals, jnp.int32(ROOT + 1), infinity, -infinity)


def descend(
    simulator: Simulator[Any],
    tree: Tree,
    root: Any,
    word: jax.Array,
    depth: int,
    exploration: float,
) -> Path:
    """Follow UCB1 until the path leaves the tree, the game ends or the depth is reached."""

    def step(path: Path, level: jax.Array, tree: Tree, word: jax.Array, weights: Any) -> Path:
        game = simulator.with_weights(weights)
        side, legal = settled(game.options(path.position))
        scale = exploration * jnp.maximum(tree.highest - tree.lowest, 1e-6)
        word = randomness.nth(word, level)
        scale, prior = jnp.where(side, scale[1], scale[0]), game.prior(path.position)
        edge = settled(ucb1(tree, path.node, legal, scale, word, prior))
        return Path(
            position=game.follow(path.position, edge, randomness.nth(word, -1)),
            node=_row(tree.children, path.node)[edge.astype(jnp.uint32)].astype(jnp.int32),
            length=level + 1,
            nodes=lax.dynamic_update_index_in_dim(path.nodes, path.node, level, 0),
            edges=lax.dynamic_update_index_in_dim(path.edges, edge, level, 0),
            sides=lax.dynamic_update_index_in_dim(path.sides, side, level, 0),
        )

    def at_leaf(path: Path) -> jax.Array:
        return (path.node == NO_NODE) | simulator.done(path.position)

    unused = jnp.zeros(depth, jnp.int32)
    start = Path(root, jnp.int32(ROOT), jnp.int32(0), unused, unused, unused)
    return repeat(step, start, tree, word, simulator.weights, until=at_leaf, at_most=depth)


def ucb1(
    tree: Tree,
    node: jax.Array,
    legal: jax.Array,
    scale: jax.Array,
    word: jax.Array,
    prior: Prior | None = None,
) -> jax.Array:
    """The legal edge with the highest mean + scale * sqrt(ln N / n).

    Without a prior, the untried ones come first.
    """
    visits, totals = _row(tree.visits, node), _row(tree.totals, node)
    if prior is None:
        tried = jnp.maximum(visits, 1).astype(jnp.float32)
    else:
        tried, totals = (
            visits.astype(jnp.float32) + prior.visits,
            totals + prior.visits * prior.values,
        )
    weight = scale * _sqrt_log(jnp.where(legal, visits, 0).sum(dtype=jnp.int32))
    bound = totals / tried + settled(weight) * lax.rsqrt(tried)
    best = lax.argmax(jnp.where(legal, bound, -jnp.inf), 0, jnp.int32)
    if prior is not None:
        return best
    untried = legal & (visits == 0)
    return when(untried.any(), lambda _, *args: randomness.choose(*args), best, word, untried)


def _sqrt_log(count: jax.Array) -> jax.Array:
    """sqrt(ln count) to 0.1%. Each level of a descent waits for it, and a table is quicker."""
    return _SQRT_LOG[lax.bitcast_convert_type(count.astype(jnp.float32), jnp.int32) >> 17]


def expand(tree: Tree, path: Path, done: jax.Array, after: int = 0) -> Tree:
    """Give the last edge a node if it has `after` visits, the game goes on and there is room."""
    last = jnp.maximum(path.length - 1, 0).astype(jnp.uint32)[None]
    place = path.nodes[last], path.edges[last]
    grows = (path.node == NO_NODE) & ~done & (tree.size < len(tree.children))
    count = (grows & (tree.visits[place][0] >= after) if after else grows).astype(jnp.int32)
    children = add_at(tree.children, place, tree.size.astype(jnp.uint32)[None], count)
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
