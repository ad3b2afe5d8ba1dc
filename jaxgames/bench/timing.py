"""Measuring a piece of work: its rate by the wall clock, its compile time and its memory."""

import platform
import re
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
from jax.extend.backend import get_backend

from jaxgames.ops.devices import cores

LEAST_SECONDS = 0.2  # of one sample


class Work(NamedTuple):
    """A call to time, and how many units of work its result stands for."""

    call: Callable[[], Any]
    units: Callable[[Any], int]


class Stopwatch:
    """Makes a first call, which compiles, and then takes samples."""

    def __init__(self, work: Work) -> None:
        older = get_backend().live_executables()
        self._work, start = work, time.perf_counter()
        jax.block_until_ready(work.call())
        self.first_call_seconds = self.call_seconds = time.perf_counter() - start
        self._programs = [each for each in get_backend().live_executables() if each not in older]

    def sample(self) -> float:
        """Units a second."""
        calls, start = 0, time.perf_counter()
        while (seconds := time.perf_counter() - start) < LEAST_SECONDS or not calls:
            result = jax.block_until_ready(self._work.call())
            calls += 1
        self.call_seconds = seconds / calls
        return self._work.units(result) / self.call_seconds

    def peak_bytes(self) -> int:
        """The buffers of the largest program that the first call compiled.

        For work that has no program, what Python and NumPy hold at most during a call.
        """
        if self._programs:
            return max(_buffers(each.get_compiled_memory_stats()) for each in self._programs)
        tracemalloc.start()
        try:
            self._work.call()
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()


def _buffers(stats: Any) -> int:
    results = stats.output_size_in_bytes - stats.alias_size_in_bytes
    return int(stats.argument_size_in_bytes + results + stats.temp_size_in_bytes)


def hardware() -> str:
    """What the figures were measured on."""
    device, listing = jax.devices()[0], Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", listing.read_text() if listing.exists() else "")
    host = f"{cores()} core(s) of {model[1] if model else platform.machine()}"
    cards = f"{jax.device_count()} x {device.device_kind}, " * (device.platform != "cpu")
    return f"{cards}{host}, jax {jax.__version__}"
