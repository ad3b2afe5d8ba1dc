"""One simulation's descent through the tree, and its rollout below the tree."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxgames.ops import randomness
from jaxgames.ops.control import compute_once, repeat, when
from jaxgames.ops.types import Bits
from jaxgames.ops.vmap_rules import single_or_batched, varying
from jaxgames.search.selection import Node, SelectionRule
from jaxgames.search.simulator import NO_EDGE, Simulator
from jaxgames.search.tree import NO_NODE, ROOT, Path, Tree, empty_path, entry

_SMALLEST_GROUP = 1.5  # in a smaller group, a simulation goes on as if it were alone

# Places in a step's stream of random bits that no simulator draws from.
_SELECTION, _NEXT_STEP = 2**20, 2**21


@jax.tree_util.register_static
@dataclass(frozen=True)
class Plan:
    """The static settings of one search."""

    rule: SelectionRule
    simulations: int
    wave: int  # simulations in flight at once, at most `simulations`; 1 is the sequential search
    depth: int  # the most decisions on a path
    expand_after: int = 0  # the visits that an edge needs before it gets a node
    fusable: bool = True  # whether the search is called from a fusable `ops.batching.update_where`

    @property
    def capacity(self) -> int:
        """The number of nodes to make room for. Paths that leave the tree together add several."""
        return self.simulations * (1 if self.wave == 1 else 2)


class Group(NamedTuple):
    """The simulations of a wave that have taken the same path so far, as one of them sees it.

    They are spread evenly over the interval from 0 to 1. At each node the rule's `allocate` cuts
    that interval into a piece for each edge, as in systematic sampling. So each simulation finds
    its own edge, and none has to hear from another.
    """

    size: jax.Array  # float32[] the number of simulations, this one included
    place: jax.Array  # float32[] this one's place in the interval


class Descent[P](NamedTuple):
    """A simulation that is under way."""

    position: P
    path: Path
    node: jax.Array  # uint32[] where the path has led, or `NO_NODE` below the tree
    group: Group | None  # None in a wave of one
    steps: jax.Array  # int32[] the simulator's steps so far
    bits: Bits  # for the next step; worked out ahead, or XLA would recompute it at each use


def descend[P](
    plan: Plan,
    simulator: Simulator[P],
    tree: Tree,
    start: P,
    bits: Bits,
    group: Group | None = None,
    with_rollout: bool = False,
) -> Descent[P]:
    """Follow the selection rule from the root to a leaf, without changing the tree.

    A path goes on below the tree for as long as other simulations share it, since a sequential
    search would have added those nodes by now.

    Args:
        plan: The search's settings.
        simulator: The game.
        tree: The tree as it was when the wave began.
        start: The position at the root.
        bits: uint32[] this simulation's random bits.
        group: This simulation's place in its wave, or None if it is alone.
        with_rollout: Whether the rollout policy then plays on to the end.

    Returns:
        The finished descent, with its last position and its path.
    """
    tree_steps = simulator.most_steps(plan.depth, with_rollout=False)
    all_steps = simulator.most_steps(plan.depth, with_rollout)

    def in_tree(descent: Descent[P]) -> jax.Array:
        has_node = descent.node != NO_NODE
        if descent.group is not None:
            has_node |= descent.group.size >= max(2, plan.expand_after)
        return has_node & (descent.path.length < plan.depth)

    def at_decision(descent: Descent[P]) -> jax.Array | bool:
        decides = simulator.at_decision(descent.position)
        return True if decides is None else decides

    def finished(descent: Descent[P]) -> jax.Array:
        return simulator.done(descent.position) | (descent.steps >= all_steps)

    def at_leaf(descent: Descent[P]) -> jax.Array:
        return finished(descent) | ~in_tree(descent) & (with_rollout or at_decision(descent))

    def tree_step(descent: Descent[P], _: jax.Array, game: Simulator[P], tree: Tree) -> Descent[P]:
        undecided, choose = (descent, jnp.int32(NO_EDGE)), partial(_choose_edge, plan)
        if at_decision(descent) is True and not with_rollout:
            descent, edge = choose(undecided, game, tree)
        else:
            decides = in_tree(descent) & at_decision(descent)
            descent, edge = when(decides, choose, undecided, game, tree)
        descent = _step(descent, edge, game)
        ended = (edge != NO_EDGE) & game.done(descent.position)
        return descent._replace(path=descent.path._replace(expands=descent.path.expands & ~ended))

    def rollout_step(descent: Descent[P], _: jax.Array, game: Simulator[P]) -> Descent[P]:
        return _step(descent, None, game)

    def play(
        leaves_tree: Callable[[Descent[P]], jax.Array],
        rollout_steps: int,
        descent: Descent[P],
        game: Simulator[P],
        tree: Tree,
    ) -> Descent[P]:
        unroll = simulator.unroll
        descent = repeat(
            tree_step, descent, game, tree, until=leaves_tree, at_most=tree_steps, unroll=unroll
        )
        if not rollout_steps:
            return descent
        return repeat(
            rollout_step, descent, game, until=finished, at_most=rollout_steps, unroll=unroll**2
        )

    path = empty_path(plan.depth, simulator.edges)
    first = Descent(start, path, jnp.uint32(ROOT), group, jnp.int32(0), bits)
    if not with_rollout:
        return play(at_leaf, 0, first, simulator, tree)
    single = partial(play, at_leaf, all_steps)
    # In lockstep, a simulation that has left the tree plays on while the others are still in it.
    lockstep = partial(play, finished, all_steps - tree_steps)
    return single_or_batched(single, lockstep)(first, simulator, tree)


def _choose_edge[P](
    plan: Plan, undecided: tuple[Descent[P], jax.Array], game: Simulator[P], tree: Tree
) -> tuple[Descent[P], jax.Array]:
    """Select an edge, and return the descent with that edge on its path, and the edge."""
    descent, edge = undecided
    path, group = descent.path, descent.group
    side, legal = compute_once(game.legal_edges(descent.position))
    ranges, bits = tree.highest - tree.lowest, randomness.nth(descent.bits, _SELECTION)
    node = Node(
        legal=legal,
        visits=entry(tree.visits, descent.node) * legal,
        totals=entry(tree.totals, descent.node),
        value_range=jnp.where(side, ranges[1], ranges[0]),
        prior=game.prior(descent.position),
    )
    if group is None:
        edge = compute_once(_select(plan.rule, edge, node, bits))
    else:
        together = group.size >= _SMALLEST_GROUP
        edge = when(~together, partial(_select, plan.rule), edge, node, bits)
        split = partial(_split_group, plan.rule, game.keeps_positions)
        edge, group = when(together, split, (edge, group), node)
    expands = jnp.bool_(True)
    if plan.expand_after:
        others = 0 if group is None else jnp.maximum(group.size - 1, 0)
        expands = entry(tree.visits, descent.node, edge) + others >= plan.expand_after
    decision = (2 * edge + side).astype(path.decisions.dtype)
    decisions = jnp.where(np.arange(plan.depth) == path.length, decision, path.decisions)
    child = entry(tree.children, descent.node, edge)
    path = Path(decisions, path.length + 1, expands)
    return descent._replace(path=path, node=child, group=group), edge


def _select(rule: SelectionRule, _: jax.Array, node: Node, bits: Bits) -> jax.Array:
    return rule.select(node, bits).astype(jnp.int32)


def _split_group(
    rule: SelectionRule, keeps_positions: bool, own: tuple[jax.Array, Group], node: Node
) -> tuple[jax.Array, Group]:
    """Return the edge in whose piece of the interval a simulation lies, and the group there."""
    count, place = own[1]
    shares = compute_once(rule.allocate(node, count).astype(jnp.float32))
    if keeps_positions:
        shares = _limit_to_subtrees(rule, node, shares * (count / shares.sum()))
    ends = single_or_batched(_running_sum, jnp.cumsum)(shares)
    point = jnp.minimum(place, 1 - 2.0**-16) * ends[-1]
    edge = compute_once(lax.argmax((ends > point) & (shares > 0), 0, jnp.int32))
    share = entry(shares, edge)
    return edge, Group(count * share / ends[-1], 1 - (entry(ends, edge) - point) / share)


def _limit_to_subtrees(rule: SelectionRule, node: Node, shares: jax.Array) -> jax.Array:
    """Give each edge at most one simulation more than its visits, and the surplus to the others.

    Where positions are kept, simulations that end on the same edge would repeat each other's work.
    """
    room = node.visits.astype(jnp.float32) + 1
    surplus, others = jnp.maximum(shares - room, 0).sum(), node.legal & (shares < room)
    extra = rule.allocate(node._replace(legal=others), jnp.maximum(surplus, 1))
    limited = jnp.minimum(shares, room) + extra * (surplus / extra.sum().clip(1e-9))
    return jnp.where(others.any(), limited, shares)


def _running_sum(values: jax.Array) -> jax.Array:
    """Return `jnp.cumsum(values)` from a loop, which is quicker for a single game."""
    zero = varying(jnp.float32(0), values)
    return lax.scan(lambda total, x: (total + x,) * 2, zero, values, unroll=4)[1]


def _step[P](descent: Descent[P], edge: jax.Array | None, game: Simulator[P]) -> Descent[P]:
    return descent._replace(
        position=game.step(descent.position, edge, descent.bits),
        steps=descent.steps + 1,
        bits=randomness.nth(descent.bits, _NEXT_STEP),
    )
