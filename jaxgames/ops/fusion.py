"""Compiling a whole function, with its loops and branches, into one CPU kernel.

XLA's CPU runtime dispatches each operation of a large loop by itself. For the scalar code of a
game that is some hundred times slower than one *fused* kernel, which XLA builds only when asked.
Such a kernel cannot hold every operation, so each function is checked before it is fused.
"""

import math
from functools import partial
from typing import cast

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import Jaxpr, JaxprEqn, jaxprs_in_params

from jaxgames.ops.types import Function, PyTree
from jaxgames.ops.vmap_rules import Axes, map_batched, take_row, with_vmap_rule

# The operations that XLA hands to a library or to Python, as it does large reductions of floats.
_LIBRARY_CALLS = {"dot_general", "conv_general_dilated", "sort", "top_k", "approx_top_k", "fft"}
_LIBRARY_CALLS |= {"cholesky", "eig", "eigh", "lu", "qr", "svd", "triangular_solve"}
_LIBRARY_CALLS |= {"ffi_call", "debug_print"}
_LARGE_REDUCTION = 4096


def fuse[T](function: Function[T]) -> Function[T]:
    """Return the function, which a CPU runs as one kernel if it can. Each `vmap` adds a loop to it.

    Other devices run it unchanged. It must not close over traced values.
    """
    jitted = jax.jit(function)

    def call(*args: PyTree) -> T:
        fusable = is_fusable(jax.make_jaxpr(jitted)(*args).jaxpr)
        return (on_cpu_fused(jitted, jitted) if fusable else jitted)(*args)

    return call


def is_fusable(program: Jaxpr) -> bool:
    """Return whether one kernel can hold every operation that a CPU would run for this program."""
    pending, seen = [program], {id(program)}
    while pending:
        for equation in pending.pop().eqns:
            if not _fits_a_kernel(equation):
                return False
            inner = list(jaxprs_in_params(equation.params))
            if platforms := equation.params.get("branches_platforms"):  # None marks the default
                inner = [inner[next(i for i, p in enumerate(platforms) if not p or "cpu" in p)]]
            pending += [jaxpr for jaxpr in inner if id(jaxpr) not in seen]
            seen.update(map(id, inner))
    return True


def on_cpu_fused[T](on_cpu: Function[T], elsewhere: Function[T]) -> Function[T]:
    """Return a function that is `on_cpu` as one kernel on a CPU, and `elsewhere` on other devices.

    `on_cpu` must be fusable. Each `vmap` adds a loop to the kernel.
    """

    def either(*operands: PyTree) -> T:
        return lax.platform_dependent(*operands, cpu=_as_kernel(on_cpu), default=elsewhere)

    def batched(size: int, axes: Axes, *operands: PyTree) -> T:
        def loop(*operands: PyTree) -> T:
            rows = jnp.arange(size, dtype=jnp.uint32)
            return lax.map(
                lambda i: on_cpu(*map_batched(axes, operands, partial(take_row, i))), rows
            )

        return on_cpu_fused(loop, jax.vmap(elsewhere, axes, axis_size=size))(*operands)

    return with_vmap_rule(either, batched)


def no_inline[T](function: Function[T]) -> Function[T]:
    """Return a call that XLA does not inline: it reads all its arguments before it writes."""
    return lambda *args: set_xla_metadata(jax.jit(function)(*args), inlineable="false")


def _fits_a_kernel(equation: JaxprEqn) -> bool:
    name = equation.primitive.name
    if name in _LIBRARY_CALLS or "callback" in name:
        return False
    if not name.startswith(("scatter", "reduce")):
        return True
    operands = [cast(jax.core.ShapedArray, operand.aval) for operand in equation.invars]
    if name.startswith("scatter"):  # to one place, it becomes a plain update
        return math.prod(operands[1].shape[:-1]) == 1
    return all(
        x.size < _LARGE_REDUCTION or not jnp.issubdtype(x.dtype, jnp.floating) for x in operands
    )


def _as_kernel[T](function: Function[T]) -> Function[T]:
    # XLA can abort on a kernel with an unused argument. The inner call uses them all, and the
    # barrier keeps constants from replacing any.
    return lambda *args: set_xla_metadata(
        jax.jit(no_inline(function))(*lax.optimization_barrier(args)),
        xla_cpu_small_call="true",
        inlineable="false",
    )
