"""Look-up tables: worked out once in NumPy, read under `jit`."""

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike


class Table:
    """A read-only NumPy array that traced values can index.

    Integers are stored in the narrowest type that holds them, which keeps a game's tables in the
    cache, and come back as int32. Unsigned tables (bit sets) and booleans stay as they are.
    """

    def __init__(self, values: ArrayLike) -> None:
        array = np.array(values)
        self._dtype = np.dtype(np.int32) if array.dtype.kind == "i" else array.dtype
        if array.dtype.kind == "i":
            low, high = array.min(), array.max()
            array = array.astype(np.min_scalar_type(high if low >= 0 else min(low, -high - 1)))
        array.flags.writeable = False
        self.array = array
        self._flat = {n: array.reshape(-1, *array.shape[n:]) for n in range(1, array.ndim + 1)}

    def __getitem__(
        self, index: jax.typing.ArrayLike | tuple[jax.typing.ArrayLike, ...]
    ) -> jax.Array:
        """Return the entries at `index`, which must be in range."""
        parts = index if isinstance(index, tuple) else (index,)
        position = jnp.asarray(parts[0]).astype(jnp.uint32)
        for part, size in zip(parts[1:], self.array.shape[1:], strict=False):
            position = position * size + jnp.asarray(part).astype(jnp.uint32)
        rows = self._flat[len(parts)]
        return jnp.take(rows, position, axis=0, mode="clip").astype(self._dtype)
