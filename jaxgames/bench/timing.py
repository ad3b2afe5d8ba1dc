"""The measurement of one piece of work: its rate by the wall clock, its compile time and memory."""

import platform
import re
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import jax
from jax.extend.backend import get_backend

from jaxgames.ops.devices import cores, is_cpu
from jaxgames.ops.types import Function

LEAST_SECONDS = 0.2  # the shortest sample; a quick call is repeated until it has lasted this long


class Work(NamedTuple):
    """Something to time."""

    call: Callable[[], object]  # does the work, and returns any arrays that must be waited for
    units: Function[int]  # returns how much was done, such as steps, given the result of `call`


class Stopwatch:
    """A timer for one `Work`. Making it makes the first call, which compiles.

    Attributes:
        first_call_seconds: How long the first call took.
        call_seconds: The mean time of a call in the latest sample.
    """

    def __init__(self, work: Work) -> None:
        older = get_backend().live_executables()
        self._work, start = work, time.perf_counter()
        jax.block_until_ready(work.call())
        self.first_call_seconds = self.call_seconds = time.perf_counter() - start
        self._programs = [each for each in get_backend().live_executables() if each not in older]

    def sample(self) -> float:
        """Repeat the work for at least `LEAST_SECONDS`, and return its rate in units a second."""
        calls, start = 0, time.perf_counter()
        while (seconds := time.perf_counter() - start) < LEAST_SECONDS or not calls:
            result = jax.block_until_ready(self._work.call())
            calls += 1
        self.call_seconds = seconds / calls
        return self._work.units(result) / self.call_seconds

    def peak_bytes(self) -> int:
        """Return the bytes in the buffers of the largest program that the first call compiled.

        If it compiled none, return the most that Python and NumPy hold during a further call.
        """
        if self._programs:
            return max(
                stats.argument_size_in_bytes
                + stats.output_size_in_bytes
                - stats.alias_size_in_bytes  # outputs that reuse an argument's buffer
                + stats.temp_size_in_bytes
                for stats in (each.get_compiled_memory_stats() for each in self._programs)
            )
        tracemalloc.start()
        try:
            self._work.call()
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()


def hardware() -> str:
    """Return one line that names any accelerators, the CPU and the version of JAX."""
    cpu_info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", cpu_info.read_text() if cpu_info.exists() else "")
    host = f"{cores()} core(s) of {model[1] if model else platform.machine()}"
    accelerators = "" if is_cpu() else f"{jax.device_count()} x {jax.devices()[0].device_kind}, "
    return f"{accelerators}{host}, jax {jax.__version__}"
