"""Monte-Carlo tree search in waves, for one game. Batch it with vmap.

All the simulations of a *wave* go down the same tree, and are then backed up together. A GPU runs
them at once and a CPU one after another, with the same result. The search has three seams: a
`SelectionRule`, a `LeafEvaluator` and a `Simulator`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxgames.ops import randomness
from jaxgames.ops.batching import map_in_parallel
from jaxgames.ops.control import compute_once, reduce_rows
from jaxgames.ops.types import Bits, PyTree
from jaxgames.ops.vmap_rules import varying
from jaxgames.search.descent import Group, Plan, descend
from jaxgames.search.selection import Prior
from jaxgames.search.simulator import Simulator
from jaxgames.search.tree import NO_NODE, ROOT, Path, Tree, back_up, empty_tree, entry


class LeafEvaluator[P](NamedTuple):
    """The function that values the position at which a simulation leaves the tree."""

    # From a position and random bits to float32[2], a value for each side. Further entries are
    # only averaged. It is a `jax.tree_util.Partial`, whose arguments may be traced.
    value: Callable[[P, Bits], jax.Array]
    after_rollout: bool = False  # whether the simulator's rollout policy plays on first


class Result(NamedTuple):
    """The outcome of a search."""

    tree: Tree
    value: jax.Array  # float32[2] each side's mean value over all the simulations


def search[P](
    plan: Plan,
    simulator: Simulator[P],
    evaluator: LeafEvaluator[P],
    root: PyTree,
    bits: Bits,
    tree: Tree | None = None,
) -> Result:
    """Run a search for one game.

    Args:
        plan: The selection rule, the number of simulations and the other settings.
        simulator: The game.
        evaluator: Gives each simulation its value.
        root: What `simulator.sample` makes the root's position from.
        bits: uint32[] random bits.
        tree: A tree to go on growing. By default the search begins a new one.

    Returns:
        The tree, whose root is node `ROOT`, and the mean value of the simulations.
    """
    most_visits = plan.simulations if tree is None else len(tree.visits) * max(1, plan.expand_after)
    start = empty_tree(plan.capacity, simulator.edges) if tree is None else tree
    simulate = jax.jit(partial(_simulate, plan, evaluator.after_rollout))
    positions = None
    if simulator.keeps_positions:
        first, nodes = simulator.sample(root, bits), len(start.visits)
        positions = jax.tree.map(lambda x: jnp.broadcast_to(x, (nodes, *x.shape)), first)

    def run_wave(
        grown: tuple[Tree, P | None], first: jax.Array
    ) -> tuple[tuple[Tree, P | None], jax.Array]:
        tree, positions = grown
        numbers = first + np.arange(plan.wave, dtype=np.int32)
        shared = simulator, evaluator.value, root, tree, positions
        wanted = numbers < plan.simulations  # the last wave may not be full
        count = jnp.minimum(plan.wave, plan.simulations - first).astype(jnp.float32)
        offset = randomness.uniform(randomness.nth(bits, -1 - first))
        places = (offset + np.arange(plan.wave, dtype=np.float32)) / count
        each = randomness.nth(bits, numbers), Group(jnp.full_like(places, count), places)
        paths, values, leaves = map_in_parallel(simulate, each, *shared, fusable=plan.fusable)
        paths = paths._replace(length=paths.length * wanted)
        tree, added = back_up(tree, paths, values[:, :2], most_visits)
        positions = jax.tree.map(lambda kept, new: kept.at[added].set(new), positions, leaves)
        return (tree, positions), reduce_rows(jnp.add, jnp.where(wanted[:, None], values, 0))

    firsts = jnp.arange(0, plan.simulations, plan.wave, dtype=jnp.int32)
    (tree, _), sums = lax.scan(run_wave, varying((start, positions), bits), firsts)
    return Result(tree, reduce_rows(jnp.add, sums) / plan.simulations)


def _simulate[P](
    plan: Plan,
    with_rollout: bool,
    own: tuple[Bits, Group],
    simulator: Simulator[P],
    value: Callable[[P, Bits], jax.Array],
    root: PyTree,
    tree: Tree,
    positions: P | None,
) -> tuple[Path, jax.Array, P | None]:
    """Return one simulation's path, its values and, where positions are kept, its leaf."""
    bits = compute_once(randomness.split(own[0], 3))
    group = own[1] if plan.wave > 1 else None
    if positions is None:
        start = simulator.sample(root, bits[0])
        end = descend(plan, simulator, tree, start, bits[1], group, with_rollout)
        return end.path, compute_once(value(end.position, bits[2])), None
    explored = _Explored((simulator, tree.children, positions))
    walk = descend(plan, explored, tree, explored.sample(root, bits[0]), bits[1], group)
    leaf = simulator.step(explored.at(walk.position.parent), walk.position.edge, bits[0])
    return walk.path._replace(expands=~simulator.done(leaf)), value(leaf, bits[2]), leaf


class _Place(NamedTuple):
    """A node, and the parent and edge that led to it."""

    node: jax.Array
    parent: jax.Array
    edge: jax.Array


@dataclass(frozen=True, eq=False)
class _Explored[P](Simulator[_Place]):
    """A closed-loop search's tree as a game of its own, whose steps only look positions up."""

    weights: tuple[Simulator[P], jax.Array, P]  # the game, the children and the positions

    keeps_positions = True

    @property
    def edges(self) -> int:
        return self.weights[0].edges

    def at(self, node: jax.Array) -> P:
        """Return the position that is kept at a node."""
        return jax.tree.map(lambda column: entry(column, node), self.weights[2])

    def sample(self, root: PyTree, bits: Bits) -> _Place:
        return _Place(jnp.uint32(ROOT), jnp.uint32(ROOT), jnp.int32(0))

    def legal_edges(self, position: _Place) -> tuple[jax.Array, jax.Array]:
        return self.weights[0].legal_edges(self.at(position.node))

    def prior(self, position: _Place) -> Prior | None:
        return self.weights[0].prior(self.at(position.node))

    def step(self, position: _Place, edge: jax.Array | None, bits: Bits) -> _Place:
        assert edge is not None
        return _Place(entry(self.weights[1], position.node, edge), position.node, edge)

    def done(self, position: _Place) -> jax.Array:
        return position.node == NO_NODE
