"""Timing a piece of work by the wall clock, after it has compiled."""

import os
import platform
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax

from jaxgames.core.devices import cores

LEAST_SECONDS = 0.2  # of one sample


class Work(NamedTuple):
    """A call to time, and how many units of work its result stands for."""

    call: Callable[[], Any]
    units: Callable[[Any], int]


class Stopwatch:
    """Compiles some work, and then takes samples of its rate."""

    def __init__(self, work: Work) -> None:
        self._call, start = work.call, time.perf_counter()
        self._units = work.units(jax.block_until_ready(work.call()))
        self.first_call_seconds = time.perf_counter() - start

    def sample(self) -> float:
        """Units a second."""
        calls, start = 0, time.perf_counter()
        while (seconds := time.perf_counter() - start) < LEAST_SECONDS:
            jax.block_until_ready(self._call())
            calls += 1
        return self._units * calls / seconds


def hardware() -> str:
    """What the figures were measured on."""
    device = jax.devices()[0]
    name = (
        platform.processor() or os.uname().machine
        if device.platform == "cpu"
        else device.device_kind
    )
    return f"{name}, {cores()} core(s), jax {jax.__version__}"
