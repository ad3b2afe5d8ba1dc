"""Devices: which there are, and whether some work fits in their memory."""

import math
import os
from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np
from jax.sharding import Mesh

from jaxgames.ops.types import PyTree

GAMES = "games"  # the one axis of every mesh

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


class TooLargeError(ValueError):
    """Some work needs more memory than a device has. It is raised before the work begins."""


def mesh_of(devices: Sequence[jax.Device]) -> Mesh:
    """Return a mesh of these devices, with one axis along which games are sharded."""
    return Mesh(np.array(devices), (GAMES,))


def is_cpu(device: jax.Device | None = None) -> bool:
    """Return whether a device is a CPU. With none given, ask about the one that JAX prefers."""
    return (device.platform if device else jax.default_backend()) == "cpu"


def devices_of(kind: str) -> list[jax.Device]:
    """Return this process's devices of a kind, "cpu" or "gpu". There may be none."""
    try:
        return list(jax.local_devices(backend=kind))
    except RuntimeError:  # JAX has no such back end
        return []


def cores() -> int:
    """Return the number of CPU cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def bytes_in(tree: PyTree) -> int:
    """Return the size in bytes of a pytree of arrays or of `ShapeDtypeStruct`s."""
    return sum(math.prod(leaf.shape) * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


def memory_limit(device: jax.Device | None = None) -> int:
    """Return the bytes that a device has, by default the first local one.

    CPU devices share the machine's memory, or its container's.
    """
    device = device or jax.local_devices()[0]
    if stats := device.memory_stats():
        return int(stats["bytes_limit"])
    machine = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    container = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else "max"
    limit = min(machine, machine if container == "max" else int(container))
    return limit // jax.local_device_count(device.platform)


def check_fits(needs: dict[str, int]) -> None:
    """Raise `TooLargeError` if some work needs more memory than a device has.

    Args:
        needs: Bytes, by a phrase that says what they are for and which option lowers them.
    """
    if sum(needs.values()) > (limit := memory_limit()):
        what = max(needs, key=lambda name: needs[name])
        raise TooLargeError(
            f"this needs {_gib(sum(needs.values()))} and a device has {_gib(limit)}: "
            f"{_gib(needs[what])} is for {what}"
        )


def _gib(size: int) -> str:
    return f"{size / 2**30:,.1f} GiB"
