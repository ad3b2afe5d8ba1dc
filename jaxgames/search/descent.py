"""One simulation's way down the tree, and on through its rollout."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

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

SEVERAL = 1.5  # with a smaller crowd, a simulation goes on as if it were alone

_SELECTION, _NEXT_STEP = 2**20, 2**21  # places in a step's stream that no simulator draws from


@jax.tree_util.register_static
@dataclass(frozen=True)
class Plan:
    """How a tree is grown."""

    rule: SelectionRule
    simulations: int
    wave: int  # simulations in flight at once, at most `simulations`; 1 is the sequential search
    depth: int  # the most decisions on a path
    expand_after: int = 0  # the visits that an edge needs before it gets a node
    fusable: bool = True  # see `batching.update_where`

    @property
    def capacity(self) -> int:
        """The nodes to make room for. Paths that leave the tree together add several each."""
        return self.simulations * (1 if self.wave == 1 else 2)


class Crowd(NamedTuple):
    """The simulations of a wave that have taken the same path so far, as one of them sees it.

    They stand in a line. At each node the rule deals them out among the edges, which cuts the line
    into stretches. So each finds its own edge, and none has to hear from another.
    """

    size: jax.Array  # float32[] itself included
    place: jax.Array  # float32[] in the line, from 0 to 1


class Descent(NamedTuple):
    """A simulation under way."""

    position: Any
    path: Path
    node: jax.Array  # uint32[] where the path has led, or `NO_NODE` below the tree
    crowd: Crowd | None  # None in a wave of one
    steps: jax.Array  # int32[]
    bits: Bits  # for the next step; worked out ahead, or XLA redoes it at each use


def descend(
    plan: Plan,
    simulator: Simulator[Any],
    tree: Tree,
    start: Any,
    bits: Bits,
    crowd: Crowd | None = None,
    with_rollout: bool = False,
) -> Descent:
    """Follow the rule down to a leaf and then, with a rollout, the policy to the end.

    A path goes on below the tree for as long as it has company, since a sequential search would
    have added those nodes by now.
    """
    tree_steps = simulator.most_steps(plan.depth, with_rollout=False)
    all_steps = simulator.most_steps(plan.depth, with_rollout)

    def in_tree(descent: Descent) -> jax.Array:
        has_node = descent.node != NO_NODE
        if descent.crowd is not None:
            has_node |= descent.crowd.size >= max(2, plan.expand_after)
        return has_node & (descent.path.length < plan.depth)

    def at_decision(descent: Descent) -> jax.Array | bool:
        decides = simulator.at_decision(descent.position)
        return True if decides is None else decides

    def finished(descent: Descent) -> jax.Array:
        return simulator.done(descent.position) | (descent.steps >= all_steps)

    def at_leaf(descent: Descent) -> jax.Array:
        return finished(descent) | ~in_tree(descent) & (with_rollout or at_decision(descent))

    def tree_step(descent: Descent, _: jax.Array, game: Simulator[Any], tree: Tree) -> Descent:
        undecided, choose = (descent, jnp.int32(NO_EDGE)), partial(_choose, plan)
        if at_decision(descent) is True and not with_rollout:
            descent, edge = choose(undecided, game, tree)
        else:
            decides = in_tree(descent) & at_decision(descent)
            descent, edge = when(decides, choose, undecided, game, tree)
        descent = _take(descent, edge, game)
        ended = (edge != NO_EDGE) & game.done(descent.position)
        return descent._replace(path=descent.path._replace(expands=descent.path.expands & ~ended))

    def play(
        leave_tree: Callable[[Descent], jax.Array],
        rollout_steps: int,
        descent: Descent,
        game: Simulator[Any],
        tree: Tree,
    ) -> Descent:
        unroll = simulator.unroll
        descent = repeat(
            tree_step, descent, game, tree, until=leave_tree, at_most=tree_steps, unroll=unroll
        )
        if not rollout_steps:
            return descent
        return repeat(
            _by_policy, descent, game, until=finished, at_most=rollout_steps, unroll=unroll**2
        )

    path = empty_path(plan.depth, simulator.edges)
    first = Descent(start, path, jnp.uint32(ROOT), crowd, jnp.int32(0), bits)
    if not with_rollout:
        return play(at_leaf, 0, first, simulator, tree)
    # In lockstep, a simulation that has left the tree plays on while the others are still in it.
    alone, lockstep = (
        partial(play, at_leaf, all_steps),
        partial(play, finished, all_steps - tree_steps),
    )
    end: Descent = single_or_batched(alone, lockstep)(first, simulator, tree)
    return end


def _choose(
    plan: Plan, undecided: tuple[Descent, jax.Array], game: Simulator[Any], tree: Tree
) -> tuple[Descent, jax.Array]:
    """Select an edge, and add it to the path."""
    descent, edge = undecided
    (side, legal), path, crowd = (
        compute_once(game.options(descent.position)),
        descent.path,
        descent.crowd,
    )
    ranges, bits = tree.highest - tree.lowest, randomness.nth(descent.bits, _SELECTION)
    node = Node(
        legal=legal,
        visits=entry(tree.visits, descent.node) * legal,
        totals=entry(tree.totals, descent.node),
        value_range=jnp.where(side, ranges[1], ranges[0]),
        prior=game.prior(descent.position),
    )
    if crowd is None:
        edge = compute_once(plan.rule.select(node, bits))
    else:
        several = crowd.size >= SEVERAL
        edge = when(~several, lambda _, *args: plan.rule.select(*args), edge, node, bits)
        deal = partial(_deal, plan.rule, game.keeps_positions)
        edge, crowd = when(several, deal, (edge, crowd), node)
    expands = jnp.bool_(True)
    if plan.expand_after:
        others = 0 if crowd is None else jnp.maximum(crowd.size - 1, 0)
        expands = entry(tree.visits, descent.node, edge) + others >= plan.expand_after
    decision = (2 * edge + side).astype(path.decisions.dtype)
    decisions = jnp.where(np.arange(plan.depth) == path.length, decision, path.decisions)
    child = entry(tree.children, descent.node, edge)
    path = Path(decisions, path.length + 1, expands)
    return descent._replace(path=path, node=child, crowd=crowd), edge


def _deal(
    rule: SelectionRule, limited: bool, own: tuple[jax.Array, Crowd], node: Node
) -> tuple[jax.Array, Crowd]:
    """Return the edge whose stretch of the line a simulation stands in, and the crowd there."""
    count, place = own[1]
    shares = compute_once(rule.deal(node, count))
    if limited:
        shares = _within_subtrees(rule, node, shares * (count / shares.sum()))
    ends = single_or_batched(_running_sum, jnp.cumsum)(shares)
    point = jnp.minimum(place, 1 - 2.0**-16) * ends[-1]
    edge = compute_once(lax.argmax((ends > point) & (shares > 0), 0, jnp.int32))
    share = entry(shares, edge)
    return edge, Crowd(count * share / ends[-1], 1 - (entry(ends, edge) - point) / share)


def _within_subtrees(rule: SelectionRule, node: Node, shares: jax.Array) -> jax.Array:
    """Give no edge more simulations than it has had and one, and deal the surplus to the others.

    Where positions are kept, simulations that end on the same edge would repeat each other's work.
    """
    room = node.visits.astype(jnp.float32) + 1
    surplus, others = jnp.maximum(shares - room, 0).sum(), node.legal & (shares < room)
    extra = rule.deal(node._replace(legal=others), jnp.maximum(surplus, 1))
    spread = jnp.minimum(shares, room) + extra * (surplus / extra.sum().clip(1e-9))
    return jnp.where(others.any(), spread, shares)


def _running_sum(values: jax.Array) -> jax.Array:
    return lax.scan(
        lambda total, x: (total + x,) * 2, varying(jnp.float32(0), values), values, unroll=4
    )[1]


def _by_policy(descent: Descent, _: jax.Array, game: Simulator[Any]) -> Descent:
    return _take(descent, None, game)


def _take(descent: Descent, edge: jax.Array | None, game: Simulator[Any]) -> Descent:
    return descent._replace(
        position=game.follow(descent.position, edge, descent.bits),
        steps=descent.steps + 1,
        bits=randomness.nth(descent.bits, _NEXT_STEP),
    )
