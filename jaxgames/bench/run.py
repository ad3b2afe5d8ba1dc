"""`jaxgames bench`: choose the cases, and measure each at rising sizes."""

import statistics
import time
from collections.abc import Iterator, Sequence
from typing import Any

import jax

from jaxgames.bench.cases import Case, cases_of, tree_cases
from jaxgames.bench.scene import OWN_MAPS, Scene, our_scene
from jaxgames.bench.timing import Stopwatch
from jaxgames.core.options import whole_number
from jaxgames.ops.devices import memory_limit
from jaxgames.registry import games

SIZES, ACCELERATOR_SIZES = (1, 64, 1024, 16_384), (65_536, 1_048_576)
SAMPLES = 5
SAMPLING_SECONDS = 2  # no further sample is begun after this long
LONGEST_CALL = 30  # seconds; a size is left out if the one before says that it would take longer

Plan = list[tuple[Case, Sequence[int]]]
Row = dict[str, Any]


def plan(given: Sequence[Scene], only: Sequence[str], sizes: Sequence[int], whole: bool) -> Plan:
    """The cases whose names hold one of the phrases in `only`, each with its numbers of games.

    Unless `whole`, that is one size, but for `step` and `rollout`; and with no phrase, a selection.
    """
    on_cpu = jax.default_backend() == "cpu"
    asked = sorted({whole_number("games", size, 1, 2**24) for size in sizes})
    every_size = asked or [*SIZES, *(() if on_cpu else ACCELERATOR_SIZES)]
    one_size = asked or [1024 if on_cpu else 16_384]
    scenes = given or [
        *map(our_scene, games() if whole else OWN_MAPS),
        *(our_scene(game, own_map=True) for game in OWN_MAPS if whole),
    ]
    cases = [c._replace(name=f"{s.name} {c.name}") for s in scenes for c in cases_of(s)]
    cases += [] if given else tree_cases()
    for phrase in only:
        if not any(phrase in case.name for case in cases):
            kinds = dict.fromkeys(case.name for case in cases_of(scenes[0]))
            raise ValueError(f"no benchmark is named like {phrase!r}; try {', '.join(kinds)}")

    def wanted(case: Case) -> bool:
        return any(phrase in case.name for phrase in only) if only else whole or case.usual

    def sizes_of(case: Case) -> Sequence[int]:
        scaled = whole or case.name.endswith(("step", "rollout"))
        return (every_size if scaled else one_size) if case.batched else [1]

    return [(case, sizes_of(case)) for case in cases if wanted(case)]


def measure(cases: Plan, seconds: float) -> Iterator[Row]:
    """A row for each case and size. None is begun after so many seconds."""
    deadline = time.monotonic() + seconds
    for case, sizes in cases:
        last = None
        for size in sizes:
            row: Row = {"name": case.name, "games": size, "unit": case.unit}
            try:
                _check_worthwhile(last, size, deadline)
                last = row = row | _figures(case, size)
            except (ValueError, jax.errors.JaxRuntimeError) as error:
                row["skipped"] = str(error).partition("\n")[0]
            yield row


def _check_worthwhile(last: Row | None, size: int, deadline: float) -> None:
    if time.monotonic() > deadline:
        raise ValueError("the time is up; raise --minutes")
    if last is None or last["games"] < SIZES[1]:  # a few games say little about many
        return
    growth = size / last["games"]
    if growth * last["peak_bytes"] > memory_limit() / 2:
        raise ValueError("it would not fit in memory")
    if growth * last["call_seconds"] > LONGEST_CALL and (
        jax.default_backend() == "cpu" or last["games"] >= SIZES[-1]
    ):
        raise ValueError(f"one call would take over {LONGEST_CALL} s")


def _figures(case: Case, size: int) -> Row:
    work = case.prepare(size)
    jax.clear_caches()  # so that nothing is traced or compiled yet
    watch, start, rates = Stopwatch(work), time.monotonic(), list[float]()
    while len(rates) < SAMPLES and time.monotonic() - start < SAMPLING_SECONDS:
        rates.append(watch.sample())
    return {
        "rate": statistics.median(rates),
        "low": min(rates),
        "high": max(rates),
        "samples": len(rates),
        "call_seconds": watch.call_seconds,
        "compile_seconds": max(0, watch.first_call_seconds - watch.call_seconds),
        "peak_bytes": watch.peak_bytes(),
    }
