"""Names for the kinds of values that pass through JAX's transformations."""

from collections.abc import Callable, Mapping
from typing import Any

import jax

type PRNGKey = jax.Array
"""A JAX random key, typed (`jax.random.key`) or legacy (`jax.random.PRNGKey`)."""

type Bits = jax.Array
"""uint32[]: random bits, from which `ops.randomness` draws far more cheaply than from a key."""

type Params = Mapping[str, jax.Array | Params]
"""A network's parameters, as Flax nests them."""

type PyTree = Any
"""Arrays in any nesting of containers. Python's types cannot express what JAX accepts here."""

type Function[Result] = Callable[..., Result]
"""A function whose arguments are passed on to it unchanged."""
