"""Games that stay on a device while Python steps them, one compiled call at a time.

Such a call costs some microseconds for each array that goes in or out, which for one game is as
much as the step. So the leaves of a state travel joined, one array for each type.
"""

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.core.batching import in_one_kernel
from jaxgames.core.gpu_memory import allocate_on_demand

Transition = Callable[..., tuple[Any, Any]]  # gives the new state, and arrays for the host


@contextlib.contextmanager
def placed(games: int | None) -> Iterator[None]:
    """Make new arrays on the device that steps one game, or a batch of so many.

    The trainer on the other side of an adapter may want the GPU too, so JAX reserves none of it.
    """
    allocate_on_demand()
    device = _device_for(games)
    with jax.default_device(device) if device else contextlib.nullcontext():
        yield


def _device_for(games: int | None) -> Any:
    """Return the CPU for one game, where a GPU's launches would outlast the step, or else None."""
    if games is None:
        with contextlib.suppress(RuntimeError):  # JAX_PLATFORMS may leave the CPU out
            return jax.local_devices(backend="cpu")[0]
    return None


class Resident:
    """Runs `reset(key)` and `step(state, action)` for one game, or for a batch of so many."""

    def __init__(
        self, reset: Transition, step: Transition, fusable: bool, games: int | None = None
    ) -> None:
        self._shape, self._joined = () if games is None else (games,), None
        self._specs, self._structure = jax.tree.flatten(
            jax.eval_shape(reset, jax.random.key(0, impl="threefry2x32"))[0]
        )
        device = _device_for(games)
        sharding = device and jax.sharding.SingleDeviceSharding(device)

        def compiled(function: Transition) -> Transition:
            def joining(*args: Any) -> Any:
                state, shown = function(*args)
                return self._join(state), shown

            alone = in_one_kernel(joining) if fusable else joining
            return jax.jit(alone if games is None else jax.vmap(joining), out_shardings=sharding)

        self._reset = compiled(
            lambda key: reset(jax.random.wrap_key_data(key, impl="threefry2x32"))
        )
        self._step = compiled(lambda joined, action: step(self._part(joined), action))
        self._state = jax.jit(lambda joined, game: self._part({k: joined[k][game] for k in joined}))

    def reset(self, generator: np.random.Generator) -> Any:
        """Begin all games anew."""
        keys = generator.integers(2**32, size=(*self._shape, 2), dtype=np.uint32)
        self._joined, shown = self._reset(keys)
        return shown

    def step(self, action: Any) -> Any:
        """Step them."""
        self._joined, shown = self._step(started(self._joined), action)
        return shown

    def state(self, game: Any = ()) -> Any:
        """The state of one game."""
        return self._state(started(self._joined), game)

    def _join(self, state: Any) -> dict[str, jax.Array]:
        parts: dict[str, list[jax.Array]] = {}
        for leaf, spec in zip(jax.tree.leaves(state), self._specs, strict=True):
            kind = _kind(spec)
            parts.setdefault(kind, []).append(_as(kind, leaf.ravel()))
        return {kind: jnp.concatenate(own) for kind, own in parts.items()}

    def _part(self, joined: dict[str, jax.Array]) -> Any:
        leaves, rest = [], dict(joined)
        for spec in self._specs:
            leaf, rest[_kind(spec)] = jnp.split(rest[_kind(spec)], [math.prod(spec.shape)])
            leaves.append(_as(spec.dtype, leaf).reshape(spec.shape))
        return jax.tree.unflatten(self._structure, leaves)


def _kind(spec: jax.ShapeDtypeStruct) -> str:
    """The type that a leaf travels as."""
    return "int32" if str(spec.dtype) in ("bool", "uint32") else str(spec.dtype)


def _as(dtype: Any, array: jax.Array) -> jax.Array:
    return array if str(array.dtype) == str(dtype) else array.astype(dtype)


def started(value: Any) -> Any:
    """The value, or a RuntimeError if there is none yet."""
    if value is None:
        raise RuntimeError("call reset first")
    return value
