"""Selection rules: which edge a simulation takes at a node of the tree."""

import abc
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxgames.core.arguments import check_result
from jaxgames.ops import randomness
from jaxgames.ops.control import compute_once
from jaxgames.ops.table import Table
from jaxgames.ops.types import Bits

_ALLOCATION_STEPS = 8
_TRIAL_NODES = 256

# sqrt(ln x), looked up by the leading 15 bits of a float32 x, for x up to 2^32.
_SQRT_LOG = Table(
    np.log((np.arange(160 * 64, dtype=np.int32) << 17).view(np.float32).clip(1)) ** 0.5
)


class Prior(NamedTuple):
    """Estimates of the values of a node's edges, from before any was tried."""

    values: jax.Array  # float32[edges] for the side that decides
    visits: int  # each estimate weighs as much as this many simulations


class Node(NamedTuple):
    """The statistics of one node, as a selection rule sees them. Illegal edges have no visits."""

    legal: jax.Array  # bool[edges]
    visits: jax.Array  # int32[edges]
    totals: jax.Array  # float32[edges] summed values, for the side that decides
    value_range: jax.Array  # float32[] that side's highest value in the tree less its lowest
    prior: Prior | None  # only in a search with weights

    def statistics(self) -> tuple[jax.Array, jax.Array]:
        """Return each edge's visits and mean value as float32[edges], with any prior counted in."""
        visits, totals = self.visits.astype(jnp.float32), self.totals
        if self.prior is not None:
            visits += self.prior.visits
            totals += self.prior.visits * self.prior.values
        return visits, totals / jnp.maximum(visits, 1)


class SelectionRule(abc.ABC):
    """The tree policy. Subclass it as a frozen dataclass, and write `select`."""

    @abc.abstractmethod
    def select(self, node: Node, bits: Bits) -> jax.Array:
        """Return int32[]: the legal edge that one simulation takes at this node.

        Args:
            node: The node's statistics.
            bits: uint32[] random bits, for `jaxgames.ops.randomness`.
        """

    def allocate(self, node: Node, count: jax.Array) -> jax.Array:
        """Share out the simulations of a wave that reach a node together.

        By default this calls `select` a few times, and after each call adds virtual visits to the
        chosen edge at its present mean. Override it if the rule has a closed form.

        Args:
            node: The node's statistics.
            count: float32[] the number of simulations.

        Returns:
            float32[edges], in proportion to the simulations that each edge is to get. Illegal
            edges get 0, and some legal edge gets more.
        """
        _, means = node.statistics()
        shares = jnp.zeros_like(means)
        # Each simulation of the wave works this out for itself, and all must get the same answer.
        bits = randomness.nth(node.visits.sum(dtype=jnp.uint32), count)
        for step in range(_ALLOCATION_STEPS):
            virtual = jnp.ceil(shares).astype(jnp.int32)
            ahead = node._replace(
                visits=node.visits + virtual, totals=node.totals + virtual * means
            )
            chosen = np.arange(len(shares)) == self.select(ahead, randomness.nth(bits, step))
            shares = compute_once(shares + chosen * count / _ALLOCATION_STEPS)
        return shares


def check_rule(rule: object, edges: int, with_prior: bool) -> None:
    """Try a user's rule on random nodes, and refuse it if it takes an illegal edge.

    A search could not raise that error under `jit`, and would only play worse.
    """
    if not isinstance(rule, SelectionRule):
        raise ValueError(f"selection_rule must be a property that is a SelectionRule, got {rule!r}")
    name, random = type(rule).__name__, np.random.default_rng(0)
    legal = random.random((_TRIAL_NODES, edges)) < 0.3
    legal[np.arange(_TRIAL_NODES), random.integers(edges, size=_TRIAL_NODES)] = True
    visits = (legal * random.integers(4, size=legal.shape)).astype(np.int32)
    means = random.normal(size=legal.shape).astype(np.float32)

    def stays_legal(legal: jax.Array, visits: jax.Array, means: jax.Array, bits: Bits) -> jax.Array:
        prior = Prior(means, 2) if with_prior else None
        node = Node(legal, visits, visits * means, jnp.float32(4), prior)
        edge = check_result(f"{name}.select", rule.select(node, bits), (), jnp.int32)
        shares = check_result(f"{name}.allocate", rule.allocate(node, jnp.float32(5)), (edges,))
        is_legal = (legal & (np.arange(edges) == edge)).any()
        return is_legal & (shares >= 0).all() & (shares.sum() > 0) & ~(shares * ~legal).any()

    bits = random.integers(2**32, size=_TRIAL_NODES, dtype=np.uint32)
    passed = jax.jit(jax.vmap(stays_legal))(legal, visits, means, bits)
    if not isinstance(passed, jax.core.Tracer) and not passed.all():
        raise ValueError(f"{name} chose an illegal edge, or none; mask its scores with node.legal")


@dataclass(frozen=True)
class UCB1(SelectionRule):
    """Selects the edge with the highest mean + c * sqrt(ln N / n) (Kocsis and Szepesvari 2006).

    Without a prior, the untried edges come first, in random order.
    """

    exploration: float  # c, as a fraction of the range of values seen

    def select(self, node: Node, bits: Bits) -> jax.Array:
        visits, means = node.statistics()
        bounds = means + compute_once(self._bonus_scale(node, 0)) * lax.rsqrt(visits)
        tickets = (randomness.split(bits, len(visits)) >> 8).astype(jnp.float32)
        bounds = jnp.where(visits == 0, (1 + tickets) * 2.0**100, bounds)
        return lax.argmax(jnp.where(node.legal, bounds, -jnp.inf), 0, jnp.int32)

    def allocate(self, node: Node, count: jax.Array) -> jax.Array:
        """Share the visits out as `select` would one after another, if the means did not change.

        This is water-filling: the bounds of all the edges that get any visits sink to one level.
        Measure each mean's gap below the best mean, and that level above the best mean, in units
        of c * sqrt(ln N). An edge then ends with 1 / (level + gap)^2 visits. One step of Newton's
        method finds the level that uses up `count`.
        """
        visits, means = node.statistics()
        tried = node.legal & (visits > 0)  # an untried edge counts as equal to the best
        best = compute_once(jnp.where(tried, means, -jnp.inf).max())
        scale = compute_once(1 / jnp.maximum(self._bonus_scale(node, count), 1e-12))
        untried_gaps = jnp.where(node.legal, 0, 1e15)
        gaps = compute_once(jnp.where(tried, (best - means) * scale, untried_gaps))
        bounds_with_all = lax.rsqrt(visits + count) - gaps  # if one edge got every simulation
        lowest_level = compute_once(bounds_with_all.max())

        # Newton's step is on 1 / sqrt(visits), which is nearly linear in the level.
        roots = 1 / (lowest_level + gaps)
        total, slope, old_visits = compute_once(
            [jnp.where(roots**2 > visits, x, 0).sum() for x in (roots**2, roots**3, visits)]
        )
        excess = jnp.maximum(jnp.sqrt(total / (old_visits + count)) - 1, 0)
        level = compute_once(lowest_level + excess * total / jnp.maximum(slope, 1e-30))

        shares = jnp.maximum(1 / (level + gaps) ** 2 - visits, 0)
        is_best = bounds_with_all >= lowest_level - 1e-6  # keeps a share, however the rest rounds
        return jnp.where(node.legal, shares + 1e-3 * is_best, 0)

    def _bonus_scale(self, node: Node, in_flight: jax.Array | float) -> jax.Array:
        """Return c * sqrt(ln N), where N includes the simulations that are in flight."""
        count = node.visits.sum(dtype=jnp.int32).astype(jnp.float32) + in_flight
        return self.exploration * jnp.maximum(node.value_range, 1e-6) * _sqrt_log(count)


def _sqrt_log(count: jax.Array) -> jax.Array:
    """Return sqrt(ln count) to 0.1%. Each level of a descent waits for it; a table is quicker."""
    return _SQRT_LOG[lax.bitcast_convert_type(count, jnp.int32) >> 17]
