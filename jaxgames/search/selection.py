"""Selection rules: which edge a simulation takes at a node."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxgames.ops import randomness
from jaxgames.ops.control import compute_once
from jaxgames.ops.table import Table
from jaxgames.ops.types import Bits

NEWTON_STEPS = 1

# By the leading 15 bits of a float32, as far as 2^32.
_SQRT_LOG = Table(
    np.log((np.arange(160 * 64, dtype=np.int32) << 17).view(np.float32).clip(1)) ** 0.5
)


class Prior(NamedTuple):
    """Values for a node's edges, which count as so many visits."""

    values: jax.Array  # float32[edges], for the side that decides
    visits: int


class Node(NamedTuple):
    """What a rule is shown of one node. Illegal edges have no visits."""

    legal: jax.Array  # bool[edges]
    visits: jax.Array  # int32[edges]
    totals: jax.Array  # float32[edges] summed values, for the side that decides
    value_range: jax.Array  # float32[] that side's highest value in the tree less its lowest
    prior: Prior | None


class SelectionRule(Protocol):
    """Picks edges for one simulation, or for several that come to a node together. Hashable."""

    def select(self, node: Node, bits: Bits) -> jax.Array:
        """Return a legal edge as int32[], given a random word."""

    def deal(self, node: Node, count: jax.Array) -> jax.Array:
        """Return float32[edges]: about how many of `count` simulations each edge is to get.

        Illegal edges get 0, and some legal one gets more.
        """


@dataclass(frozen=True)
class UCB1:
    """The edge with the highest mean + c * sqrt(ln N / n) (Kocsis and Szepesvari 2006).

    Without a prior, the untried edges come first.
    """

    exploration: float  # c, as a share of the range of values seen

    def select(self, node: Node, bits: Bits) -> jax.Array:
        visits, means = _statistics(node)
        bounds = means + compute_once(self._weight(node, 0)) * lax.rsqrt(visits)
        tickets = (randomness.split(bits, len(visits)) >> 8).astype(jnp.float32)
        bounds = jnp.where(visits == 0, (1 + tickets) * 2.0**100, bounds)
        return lax.argmax(jnp.where(node.legal, bounds, -jnp.inf), 0, jnp.int32)

    def deal(self, node: Node, count: jax.Array) -> jax.Array:
        """Deal the visits as `select` would one after another, if the means stayed as they are.

        That brings the bounds of all the edges that get any down to one level. Measure each mean's
        gap below the best, and that level above it, in units of c * sqrt(ln N). An edge then ends
        with 1 / (level + gap)^2 visits, and Newton's method finds the level that uses `count` up.
        """
        visits, means = _statistics(node)
        tried = node.legal & (visits > 0)  # an untried edge counts as equal to the best
        best = compute_once(jnp.where(tried, means, -jnp.inf).max())
        scale = compute_once(1 / jnp.maximum(self._weight(node, count), 1e-12))
        gaps = compute_once(
            jnp.where(tried, (best - means) * scale, jnp.where(node.legal, 0, 1e15))
        )
        with_all = lax.rsqrt(visits + count) - gaps  # each edge's bound if it got them all
        level = lowest = compute_once(with_all.max())
        for _ in range(NEWTON_STEPS):  # on 1 / sqrt(visits), which is nearly linear in the level
            roots = 1 / (level + gaps)
            parts = roots**2, roots**3, visits
            total, slope, old = compute_once(
                [jnp.where(roots**2 > visits, x, 0).sum() for x in parts]
            )
            excess = jnp.maximum(jnp.sqrt(total / (old + count)) - 1, 0)
            level = compute_once(level + excess * total / jnp.maximum(slope, 1e-30))
        shares = jnp.maximum(1 / (level + gaps) ** 2 - visits, 0)
        return jnp.where(node.legal, shares + 1e-3 * (with_all >= lowest - 1e-6), 0)

    def _weight(self, node: Node, in_flight: jax.Array | float) -> jax.Array:
        """Return c * sqrt(ln N)."""
        count = node.visits.sum(dtype=jnp.int32).astype(jnp.float32) + in_flight
        return self.exploration * jnp.maximum(node.value_range, 1e-6) * _sqrt_log(count)


def _statistics(node: Node) -> tuple[jax.Array, jax.Array]:
    """Return each edge's visits and mean value as float32, with any prior counted in."""
    visits, totals = node.visits.astype(jnp.float32), node.totals
    if node.prior is not None:
        visits += node.prior.visits
        totals += node.prior.visits * node.prior.values
    return visits, totals / jnp.maximum(visits, 1)


def _sqrt_log(count: jax.Array) -> jax.Array:
    """Return sqrt(ln count) to 0.1%. Each level of a descent waits for it; a table is quicker."""
    return _SQRT_LOG[lax.bitcast_convert_type(count, jnp.int32) >> 17]
