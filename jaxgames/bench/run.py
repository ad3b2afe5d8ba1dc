"""The runner behind `jaxgames bench`: it chooses the cases, and measures each at rising sizes."""

import statistics
import time
from collections.abc import Iterator, Sequence
from typing import Required, TypedDict

import jax

from jaxgames.bench.cases import Case, scene_cases, tree_cases
from jaxgames.bench.scene import OTHER_MAPS, Scene, our_scene
from jaxgames.bench.timing import Stopwatch
from jaxgames.core.options import whole_number
from jaxgames.ops.devices import is_cpu, memory_limit
from jaxgames.registry import games

# Numbers of games: for cases that are timed at every size, and for those that are timed at one.
SIZES, FURTHER_ACCELERATOR_SIZES = (1, 64, 1024, 16_384), (65_536, 1_048_576)
CPU_SIZE, ACCELERATOR_SIZE = 1024, 16_384

SAMPLES = 5
SAMPLING_SECONDS = 2  # no further sample is begun after this long
LONGEST_CALL = 30  # seconds; a size is skipped if the one before predicts a longer call

type Plan = list[tuple[Case, Sequence[int]]]  # each case, with the numbers of games to time it at


class Row(TypedDict, total=False):
    """The result of one case at one size. It has either `skipped` or all of the figures."""

    name: Required[str]
    games: Required[int]
    unit: Required[str]
    skipped: str  # why it was not measured
    rate: float  # units a second: the median of the samples
    low: float  # the slowest sample
    high: float  # the fastest sample
    samples: int
    call_seconds: float
    compile_seconds: float  # how much longer the first call took
    peak_bytes: int


def plan(
    scenes: Sequence[Scene], only: Sequence[str], sizes: Sequence[int], everything: bool
) -> Plan:
    """Return the cases to run, each with its numbers of games.

    Args:
        scenes: The games to time. If there are none, ours are timed, and so is the tree alone.
        only: Phrases, of which a case's name must contain one. If there are none, the default
            cases run.
        sizes: The numbers of games. If there are none, `step` and `rollout` run at every standard
            size, and other cases at one.
        everything: Whether to run every case at every size, and on further maps.

    Raises:
        ValueError: If a phrase matches no case, or a size is out of range.
    """
    asked = sorted({whole_number("games", size, 1, 2**24) for size in sizes})
    every_size = asked or [*SIZES, *(() if is_cpu() else FURTHER_ACCELERATOR_SIZES)]
    one_size = asked or [CPU_SIZE if is_cpu() else ACCELERATOR_SIZE]
    chosen_scenes = scenes or _our_scenes(everything)
    cases = [
        case._replace(name=f"{scene.name} {case.name}")
        for scene in chosen_scenes
        for case in scene_cases(scene)
    ]
    if not scenes:
        cases += tree_cases()
    for phrase in only:
        if not any(phrase in case.name for case in cases):
            names = dict.fromkeys(case.name for case in scene_cases(chosen_scenes[0]))
            raise ValueError(f"no benchmark is named like {phrase!r}; try {', '.join(names)}")

    def is_wanted(case: Case) -> bool:
        return any(phrase in case.name for phrase in only) if only else everything or case.default

    def sizes_of(case: Case) -> Sequence[int]:
        if not case.batched:
            return [1]
        return every_size if everything or case.name.endswith(("step", "rollout")) else one_size

    return [(case, sizes_of(case)) for case in cases if is_wanted(case)]


def measure(cases: Plan, seconds: float) -> Iterator[Row]:
    """Yield a row for each case and size. Those not begun within `seconds` are skipped."""
    deadline = time.monotonic() + seconds
    for case, sizes in cases:
        previous = None
        for size in sizes:
            try:
                _check_feasible(previous, size, deadline)
                previous = row = _measure_one(case, size)
            except (ValueError, jax.errors.JaxRuntimeError) as error:
                cause = str(error).partition("\n")[0]
                row = Row(name=case.name, games=size, unit=case.unit, skipped=cause)
            yield row


def _our_scenes(everything: bool) -> list[Scene]:
    """Return the two main games or, for `everything`, all games and the further maps."""
    if not everything:
        return [our_scene(game) for game in OTHER_MAPS]
    return [*map(our_scene, games()), *(our_scene(game, other_map=True) for game in OTHER_MAPS)]


def _check_feasible(previous: Row | None, size: int, deadline: float) -> None:
    """Raise a ValueError if time is up, or the previous size predicts too much time or memory."""
    if time.monotonic() > deadline:
        raise ValueError("the time is up; raise --minutes")
    if previous is None or previous["games"] < SIZES[1]:  # a few games say little about many
        return
    growth = size / previous["games"]
    if growth * previous["peak_bytes"] > memory_limit() / 2:
        raise ValueError("it would not fit in memory")
    # An accelerator's time grows with the batch only once the batch fills it.
    time_grows = is_cpu() or previous["games"] >= SIZES[-1]
    if time_grows and growth * previous["call_seconds"] > LONGEST_CALL:
        raise ValueError(f"one call would take over {LONGEST_CALL} s")


def _measure_one(case: Case, size: int) -> Row:
    work = case.prepare(size)
    jax.clear_caches()  # so that the first call traces and compiles everything
    watch = Stopwatch(work)
    start, rates = time.monotonic(), list[float]()
    while len(rates) < SAMPLES and time.monotonic() - start < SAMPLING_SECONDS:
        rates.append(watch.sample())
    return Row(
        name=case.name,
        games=size,
        unit=case.unit,
        rate=statistics.median(rates),
        low=min(rates),
        high=max(rates),
        samples=len(rates),
        call_seconds=watch.call_seconds,
        compile_seconds=max(0, watch.first_call_seconds - watch.call_seconds),
        peak_bytes=watch.peak_bytes(),
    )
