"""A compiled `reset` and `step` that are cheap enough for Python to call on every step.

A call of a jitted function costs some microseconds for each array that goes in or out, which for
one game is as much as the step itself. So a state is *packed*: its leaves are flattened and joined
into one array for each dtype.
"""

import math
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from numpy.typing import NDArray

from jaxgames.ops import randomness
from jaxgames.ops.devices import devices_of
from jaxgames.ops.fusion import fuse
from jaxgames.ops.randomness import KEY_SPEC
from jaxgames.ops.types import Function, PRNGKey

type Packed = dict[str, jax.Array | np.ndarray]  # by dtype; each is [size] or [num_envs, size]
type KeyData = NDArray[np.uint32]  # [..., 2] the raw data of JAX keys
type GameIndex = int | tuple[()]  # a game's row in a batch, or () if there is no batch


def device_for(num_envs: int | None) -> jax.Device | None:
    """Return the device to step games on, or None for JAX's default device.

    A single game runs on the CPU, since a GPU's kernel launches would outlast its step.
    """
    cpus = devices_of("cpu") if num_envs is None else []
    return cpus[0] if cpus else None


def draw_keys(generators: Sequence[np.random.Generator]) -> KeyData:
    """Return uint32[n, 2]: the data of one JAX key from each NumPy generator."""
    bits = np.array([each.bit_generator.random_raw() for each in generators], "<u8")
    return bits.view("<u4").reshape(-1, 2)


def split_key_data(key_data: jax.Array) -> tuple[PRNGKey, jax.Array]:
    """Split a game's key data, uint32[2], into a key for one reset or step and the data to keep."""
    key = jax.random.wrap_key_data(key_data, impl="threefry2x32")
    return randomness.fold(key, 0), jax.random.key_data(randomness.fold(key, 1))


class PackedGames[State, Result]:
    """The compiled functions of one game or of a batch, which take and return packed states.

    Attributes:
        reset: `reset(key_data)` returns a packed state and a result.
        step: `step(packed, *inputs)` returns the next packed state and a result.
        state: `state(packed, index)` returns the unpacked state of one game.
    """

    def __init__(
        self,
        reset: Callable[[jax.Array], tuple[State, Result]],
        step: Function[tuple[State, Result]],
        fusable: bool,
        num_envs: int | None = None,
    ) -> None:
        """Wrap two functions that are written for one game. Each compiles on its first call.

        Args:
            reset: `reset(key_data)` returns the first state, and the arrays that the host needs.
            step: `step(state, *inputs)` returns the next state, and such arrays.
            fusable: Whether a single game's functions can be compiled into one kernel.
            num_envs: The size of the batch, or None for a single game with no batch axis.
        """
        state, _ = jax.eval_shape(reset, KEY_SPEC)
        self._specs, self._structure = jax.tree.flatten(state)
        device = device_for(num_envs)
        self._sharding = device and jax.device_put(0, device).sharding

        def compile_packed(
            function: Function[tuple[State, Result]],
        ) -> Function[tuple[Packed, Result]]:
            def call_and_pack(*args: object) -> tuple[Packed, Result]:
                state, result = function(*args)
                return self._pack(state), result

            if num_envs is not None:
                return self._jit(jax.vmap(call_and_pack))
            return self._jit(fuse(call_and_pack) if fusable else call_and_pack)

        def unpack_and_step(packed: Packed, *inputs: jax.Array) -> tuple[State, Result]:
            return step(self.unpack(packed), *inputs)

        def unpack_game(packed: Packed, index: GameIndex) -> State:
            return self.unpack({dtype: array[index] for dtype, array in packed.items()})

        self.reset: Callable[[KeyData], tuple[Packed, Result]] = compile_packed(reset)
        self.step: Function[tuple[Packed, Result]] = compile_packed(unpack_and_step)
        self.state: Callable[[Packed, GameIndex], State] = self._jit(unpack_game)

    def unpack(self, packed: Packed) -> State:
        """Return the state of one game from its packed arrays, which have no batch axis."""
        leaves, rest = [], dict(packed)
        for spec in self._specs:
            dtype = _packed_dtype(spec)
            leaf, rest[dtype] = jnp.split(rest[dtype], [math.prod(spec.shape)])
            leaves.append(_cast(leaf, spec.dtype).reshape(spec.shape))
        return jax.tree.unflatten(self._structure, leaves)

    def _pack(self, state: State) -> Packed:
        by_dtype: dict[str, list[jax.Array]] = {}
        for leaf, spec in zip(jax.tree.leaves(state), self._specs, strict=True):
            dtype = _packed_dtype(spec)
            by_dtype.setdefault(dtype, []).append(_cast(leaf.ravel(), dtype))
        return {dtype: jnp.concatenate(leaves) for dtype, leaves in by_dtype.items()}

    def _jit[T](self, function: Function[T]) -> Function[T]:
        return jax.jit(function, out_shardings=self._sharding)


def _packed_dtype(spec: jax.ShapeDtypeStruct) -> str:
    """Return the dtype that a leaf is packed as. Those that fit in an int32 share its array."""
    return "int32" if str(spec.dtype) in ("bool", "uint32") else str(spec.dtype)


def _cast(array: jax.Array, dtype: DTypeLike) -> jax.Array:
    """Convert an array to a dtype. Names are compared, since NumPy knows no dtype for JAX keys."""
    return array if str(array.dtype) == str(dtype) else array.astype(dtype)
