"""The search tree, and how a wave of simulations is backed up into it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxgames.ops.control import reduce_rows
from jaxgames.ops.vmap_rules import single_or_batched, varying

NO_NODE, ROOT = 0, 1  # node 0 stays empty, and stands for every node that is not in the tree

_FLOAT_BITS, _LEAST_VALUE_BITS = 24, 10


class Tree(NamedTuple):
    """A search tree, as arrays of statistics for each edge of each node."""

    children: jax.Array  # uint32[nodes, edges] the node that an edge leads to, or `NO_NODE`
    visits: jax.Array  # int32[nodes, edges] the simulations that took an edge
    totals: jax.Array  # float32[nodes, edges] summed values, for the side that the edge belongs to
    size: jax.Array  # int32[] the next free node
    lowest: jax.Array  # float32[2] each side's lowest value so far
    highest: jax.Array  # float32[2] each side's highest; the range scales exploration


class Path(NamedTuple):
    """The decisions of one simulation, from the root down."""

    decisions: jax.Array  # unsigned[depth], each 2 * edge + the side that chose it
    length: jax.Array  # int32[] the number of decisions
    expands: jax.Array  # bool[] whether its last edge is to get a node, as the earlier ones do


def empty_tree(capacity: int, edges: int) -> Tree:
    """Return a root, with room for `capacity` more nodes."""
    # Three types, so that XLA does not make one array as a copy of another.
    shape = ROOT + 1 + capacity, edges
    children, visits, totals = (jnp.zeros(shape, kind) for kind in ("uint32", "int32", "float32"))
    infinity = jnp.full(2, jnp.inf, jnp.float32)
    return Tree(children, visits, totals, jnp.int32(ROOT + 1), infinity, -infinity)


def empty_path(depth: int, edges: int) -> Path:
    """Return a path at the root, with room for `depth` decisions."""
    return Path(jnp.zeros(depth, np.min_scalar_type(2 * edges)), jnp.int32(0), jnp.bool_(False))


def entry(array: jax.Array, *place: jax.Array) -> jax.Array:
    """Return `array[place]` for indices that are in range, which saves checking them."""
    return array.at[tuple(index.astype(jnp.uint32) for index in place)].get(mode="clip")


def back_up(tree: Tree, paths: Path, values: jax.Array, most_visits: int) -> tuple[Tree, jax.Array]:
    """Credit each edge of each path with its side's value, and add the nodes that it lacks.

    Args:
        tree: The tree that the paths went down.
        paths: A wave of paths, with that axis in front. One of length 0 counts for nothing.
        values: float32[wave, 2], what each simulation was worth to each side.
        most_visits: The most visits that the root will ever have.

    Returns:
        The tree, and uint32[wave]: the last node that each path added, or `NO_NODE`.
    """
    counted = (paths.length > 0)[:, None]
    lowest = reduce_rows(jnp.minimum, jnp.where(counted, values, jnp.inf))
    highest = reduce_rows(jnp.maximum, jnp.where(counted, values, -jnp.inf))
    tree = tree._replace(
        lowest=jnp.minimum(tree.lowest, lowest),
        highest=jnp.maximum(tree.highest, highest),
    )
    unit = _exact_unit(tree, most_visits) if len(values) > 1 else None
    return single_or_batched(_path_by_path, _level_by_level)(
        tree, paths, _rounded(values, unit), unit
    )


def _exact_unit(tree: Tree, most_visits: int) -> jax.Array:
    """Return the least power of two whose multiples add up without rounding in this tree.

    A GPU adds a wave's values in no fixed order. Exact sums make a seed repeat all the same.
    """
    largest = jnp.maximum(-tree.lowest.min(), tree.highest.max()).clip(1e-20)
    exponent = lax.bitcast_convert_type(largest, jnp.int32) >> 23
    bits = max(_LEAST_VALUE_BITS, _FLOAT_BITS - most_visits.bit_length())
    return lax.bitcast_convert_type((exponent + 1 - bits) << 23, jnp.float32)


def _rounded(values: jax.Array, unit: jax.Array | None) -> jax.Array:
    return values if unit is None else jnp.round(values * (1 / unit)) * unit


def _path_by_path(
    tree: Tree, paths: Path, values: jax.Array, unit: jax.Array | None
) -> tuple[Tree, jax.Array]:
    """Back up for one game on a CPU, in place."""

    def put(array: jax.Array, node: jax.Array, edge: jax.Array, value: jax.Array) -> jax.Array:
        return lax.dynamic_update_slice(array, value[None, None], (node, edge))

    def walk(tree: Tree, simulation: tuple[Path, jax.Array]) -> tuple[Tree, jax.Array]:
        path, worth = simulation

        def visit(loop: _Walk) -> _Walk:
            tree, level, node = loop
            edge, side = jnp.divmod(entry(path.decisions, level).astype(jnp.uint32), 2)
            child = entry(tree.children, node, edge)
            adds = (child == NO_NODE) & _needs_node(path, level) & (tree.size < len(tree.children))
            child = jnp.where(adds, tree.size.astype(jnp.uint32), child)
            total = _rounded(entry(tree.totals, node, edge), unit) + entry(worth, side)
            children = put(tree.children, node, edge, child)
            child = entry(children, node, edge)  # reading it back keeps the update in place
            tree = tree._replace(
                children=children,
                visits=put(tree.visits, node, edge, entry(tree.visits, node, edge) + 1),
                totals=put(tree.totals, node, edge, total),
                size=jnp.maximum(tree.size, child.astype(jnp.int32) + 1),
            )
            return _Walk(tree, level + 1, child)

        def goes_on(loop: _Walk) -> jax.Array:
            return (loop.level < path.length) & (loop.node != NO_NODE)

        end = lax.while_loop(goes_on, visit, varying(_Walk(tree, jnp.int32(0), jnp.uint32(ROOT))))
        return end.tree, jnp.where(end.node >= tree.size.astype(jnp.uint32), end.node, NO_NODE)

    return lax.scan(walk, tree, (paths, values))


class _Walk(NamedTuple):
    """One path on its way down the tree that it is being backed up into."""

    tree: Tree
    level: jax.Array  # int32[]
    node: jax.Array  # uint32[]


class _Level(NamedTuple):
    """All the paths of a wave at one level of the tree."""

    children: jax.Array  # the tree's, with the nodes added so far
    size: jax.Array  # the tree's
    nodes: jax.Array  # uint32[wave] where each path is
    added: jax.Array  # uint32[wave] the node that each path added last, or `NO_NODE`


def _level_by_level(
    tree: Tree, paths: Path, values: jax.Array, unit: jax.Array | None
) -> tuple[Tree, jax.Array]:
    """Back up in lockstep: find the nodes of all paths a level at a time, then add all at once."""
    (wave, depth), outside = paths.decisions.shape, len(tree.children)
    edges, sides = jnp.divmod(paths.decisions.T.astype(jnp.uint32), 2)
    earlier = outside + wave - jnp.arange(wave, dtype=jnp.uint32)  # more than any node's number

    def descend(loop: _Level, level: jax.Array) -> tuple[_Level, jax.Array]:
        children, size, nodes, added = loop
        edge = edges[level]
        on_path = (level < paths.length) & (nodes != NO_NODE)
        lacks = on_path & (entry(children, nodes, edge) == NO_NODE) & _needs_node(paths, level)
        # Of the paths that lack the same node, the first one adds it.
        children = children.at[jnp.where(lacks, nodes, outside), edge].max(earlier, mode="drop")
        adds = lacks & (entry(children, nodes, edge) == earlier)
        numbers = size - 1 + jnp.cumsum(adds, dtype=jnp.int32)
        new = jnp.where(adds & (numbers < outside), numbers, NO_NODE).astype(jnp.uint32)
        children = children.at[jnp.where(adds, nodes, outside), edge].set(new, mode="drop")
        size = jnp.minimum(numbers[-1] + 1, outside)
        after = _Level(children, size, entry(children, nodes, edge), jnp.where(on_path, new, added))
        return after, jnp.where(on_path, nodes, outside)

    nowhere = jnp.full(wave, NO_NODE, jnp.uint32)
    start = _Level(tree.children, tree.size, nowhere + ROOT, nowhere)
    (children, size, _, added), nodes = lax.scan(
        descend, varying(start), jnp.arange(depth, dtype=jnp.int32)
    )
    totals = tree.totals
    if unit is not None:  # the unit may have grown since these were last added to
        totals = totals.at[nodes, edges].set(
            _rounded(entry(totals, nodes, edges), unit), mode="drop"
        )
    totals = totals.at[nodes, edges].add(jnp.where(sides, values[:, 1], values[:, 0]), mode="drop")
    visits = tree.visits.at[nodes, edges].add(1, mode="drop")
    return tree._replace(children=children, visits=visits, totals=totals, size=size), added


def _needs_node(path: Path, level: jax.Array) -> jax.Array:
    """Return whether the path's edge at this level must lead to a node."""
    return (level + 1 < path.length) | path.expands
