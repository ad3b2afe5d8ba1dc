"""Keeping the processes of a run in step. Only the first one reads or writes files."""

from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np
from jax.experimental import multihost_utils


def any_host(*flags: bool) -> list[bool]:
    """Return, for each flag, whether any process has set it."""
    if jax.process_count() == 1:
        return list(flags)
    return [bool(flag) for flag in multihost_utils.process_allgather(np.array(flags)).any(axis=0)]


def on_first_host[T](work: Callable[[], T]) -> T | None:
    """Do some work on the first process alone. If it fails, the others fail too and do not hang."""
    failed = True
    try:
        result = work() if jax.process_index() == 0 else None
        failed = False
    finally:
        (any_failed,) = any_host(failed)
    if any_failed:
        raise ValueError("the first process has stopped; its message says why")
    return result


def from_first_host[T](tree: T) -> T:
    """Return the first process's arrays to every process. The others give any of those shapes."""
    return tree if jax.process_count() == 1 else multihost_utils.broadcast_one_to_all(tree)


def counts_from_first_host(*counts: int) -> list[int]:
    """Return the first process's whole numbers to every process. They may be too big for int32."""
    high, low = from_first_host(np.array(np.divmod(counts, 2**31), np.int32))
    return (high.astype(np.int64) * 2**31 + low).tolist()


def read_on_first_host(path: Path) -> bytes | None:
    """Return to every process the content of a file of the first, or None if it has none."""
    content = on_first_host(lambda: path.read_bytes() if path.is_file() else None)
    size = int(from_first_host(np.int32(-1 if content is None else len(content))))
    if size <= 0:
        return None if size else b""
    shared = from_first_host(np.frombuffer(content or bytes(size), np.uint8))
    return np.asarray(shared, np.uint8).tobytes()


def to_numpy[T](tree: T) -> T:
    """Return a pytree as whole NumPy arrays, wherever their shards are."""

    def gather(array: jax.Array) -> np.ndarray:
        if array.is_fully_addressable or array.is_fully_replicated:
            return np.asarray(array)
        return multihost_utils.process_allgather(array, tiled=True)

    return jax.tree.map(gather, tree)
