"""Compiled `reset` and `step` for Python to call once a step.

Such a call costs some microseconds for each array that goes in or out, which for one game is as
much as the step. So the leaves of a state are packed into one array for each type.
"""

import contextlib
import math
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from numpy.typing import NDArray

from jaxgames.ops import randomness
from jaxgames.ops.fusion import fuse

S = TypeVar("S")
Shown = TypeVar("Shown")

Packed = dict[str, jax.Array | NDArray[np.generic]]  # a state's leaves, joined by type
KeyData = NDArray[np.uint32]  # [..., 2]


def device_for(games: int | None) -> jax.Device | None:
    """Return the CPU for one game, where a GPU's launches would outlast the step, or else None."""
    if games is None:
        with contextlib.suppress(RuntimeError):  # JAX_PLATFORMS may leave the CPU out
            return jax.local_devices(backend="cpu")[0]
    return None


def next_keys(data: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Split a game's key data, uint32[2], into a key for one reset or step and the data to keep."""
    key = jax.random.wrap_key_data(data, impl="threefry2x32")
    return randomness.fold(key, 0), jax.random.key_data(randomness.fold(key, 1))


class PackedGames[S, Shown]:
    """The compiled functions of one game, or with `games`, of a batch. They keep no state.

    `reset(key_data)` and `step(state, *inputs)` are written for one game. Each returns the new
    state, and the arrays that the host is shown. The attributes of those names take and return
    packed states.
    """

    def __init__(
        self,
        reset: Callable[[jax.Array], tuple[S, Shown]],
        step: Callable[..., tuple[S, Shown]],
        fusable: bool,
        games: int | None = None,
    ) -> None:
        state, _ = jax.eval_shape(reset, jax.ShapeDtypeStruct((2,), np.uint32))
        self._specs, self._structure = jax.tree.flatten(state)
        device = device_for(games)
        self._sharding = device and jax.device_put(0, device).sharding

        def compiled(function: Callable[..., tuple[S, Shown]]) -> Callable[..., Any]:
            def packing(*args: object) -> tuple[Packed, Shown]:
                state, shown = function(*args)
                return self._pack(state), shown

            if games is not None:
                return self._jit(jax.vmap(packing))
            return self._jit(fuse(packing) if fusable else packing)

        self.reset: Callable[[KeyData], tuple[Packed, Shown]] = compiled(reset)
        self.step: Callable[..., tuple[Packed, Shown]] = compiled(
            lambda packed, *inputs: step(self.unpack(packed), *inputs)
        )
        self.state: Callable[[Packed, int | tuple[()]], S] = self._jit(
            lambda packed, game: self.unpack({kind: packed[kind][game] for kind in packed})
        )

    def unpack(self, packed: Packed) -> S:
        """Return the state of one game from its packed arrays."""
        leaves, rest = [], dict(packed)
        for spec in self._specs:
            leaf, rest[_kind(spec)] = jnp.split(rest[_kind(spec)], [math.prod(spec.shape)])
            leaves.append(_as(spec.dtype, leaf).reshape(spec.shape))
        return jax.tree.unflatten(self._structure, leaves)

    def _pack(self, state: S) -> Packed:
        parts: dict[str, list[jax.Array]] = {}
        for leaf, spec in zip(jax.tree.leaves(state), self._specs, strict=True):
            parts.setdefault(_kind(spec), []).append(_as(_kind(spec), leaf.ravel()))
        return {kind: jnp.concatenate(own) for kind, own in parts.items()}

    def _jit(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return jax.jit(function, out_shardings=self._sharding)


def _kind(spec: jax.ShapeDtypeStruct) -> str:
    """Return the type that a leaf is packed as."""
    return "int32" if str(spec.dtype) in ("bool", "uint32") else str(spec.dtype)


def _as(dtype: DTypeLike, array: jax.Array) -> jax.Array:
    return array if str(array.dtype) == str(dtype) else array.astype(dtype)
