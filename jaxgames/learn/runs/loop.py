"""The host's loop: one side trains alone, or two in turn against each other's past versions."""

import signal
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent import futures
from contextlib import ExitStack, contextmanager
from pathlib import Path

import jax

from jaxgames.io.progress import Progress
from jaxgames.learn.job import Job
from jaxgames.learn.runs import checkpoints, hosts, memory, sharding
from jaxgames.learn.runs.folder import Upgrade, check_self_play_folder
from jaxgames.learn.runs.store import tensorboard_writer
from jaxgames.learn.runs.training import Evaluate, Run, Training
from jaxgames.ops.devices import TooLargeError

SECONDS_BETWEEN_CHECKPOINTS = 60


def train(
    jobs: Sequence[Job],
    evaluate: Evaluate,
    upgrade: Upgrade,
    out: Path | None,
    resume: bool,
    progress: bool,
) -> list[Run]:
    """Train one job, or two by self-play, and return the result of each.

    Args:
        jobs: One for each side that learns.
        evaluate: Plays the matches that `evaluate_every` asks for.
        upgrade: Brings a stored run's game options up to date.
        out: The run folder, or None to write nothing.
        resume: Whether to go on with a run that the folder holds.
        progress: Whether to show progress on standard error.

    Raises:
        TooLargeError: If the run would not fit a device. Nothing has been written by then.
    """
    if resume and out is None:
        raise ValueError("resume needs the run's folder as out")
    if any(job.config.tensorboard for job in jobs):
        tensorboard_writer()  # refuses a missing extra before anything is compiled
        if out is None:
            raise ValueError("tensorboard needs a folder as out")
    bar = Progress("decisions", 1, progress and jax.process_index() == 0)
    sides = [Training(job, evaluate, bar.say) for job in jobs]
    with ExitStack() as cleanup:
        # A folder that is there may be refused at once. A new one is made only for a run that fits.
        if out is not None and hosts.any_host(jax.process_index() == 0 and out.exists())[0]:
            _open(sides, out, upgrade, resume, cleanup)
            _check_memory(sides)
        else:
            _check_memory(sides)
            if out is not None:
                _open(sides, out, upgrade, resume, cleanup)
        if resume and not any(side.steps for side in sides):
            bar.say(f"{out} has no checkpoint yet, so the run starts from the beginning")
        for side in sides:
            side.start()
        with bar, _signals_noted() as signals:
            _take_turns(sides, bar, signals)
        if not all(side.finished for side in sides):
            saved = f"; saved in {out}, ready to resume" if out else ""
            bar.say(f"stopped after {sum(side.steps for side in sides):,} decisions{saved}")
            if signal.SIGTERM in signals:
                raise SystemExit(128 + signal.SIGTERM)
            if out:  # with no folder, the result is all that there is of the run
                raise KeyboardInterrupt
        return [side.result() for side in sides]


def _open(
    sides: Sequence[Training], out: Path, upgrade: Upgrade, resume: bool, cleanup: ExitStack
) -> None:
    """Lock each side's folder, and load the last moment at which all of them were saved."""
    folders = [out]
    if len(sides) > 1:
        names = [side.job.player.side for side in sides]
        folders = [out / name for name in names]
        hosts.on_first_host(lambda: check_self_play_folder(out, names))
    for side, folder in zip(sides, folders, strict=True):
        side.open_folder(folder, upgrade, resume, cleanup)
    stored = [side.store.checkpoints for side in sides if side.store]
    moment = hosts.on_first_host(lambda: checkpoints.latest_moment(stored)) or [0] * len(sides)
    for side, steps in zip(sides, moment, strict=True):
        side.load(steps)


def _check_memory(sides: Sequence[Training]) -> None:
    """Compile the chunks that are to run, and refuse them if they would not fit on any host."""
    unfinished = [side for side in sides if not side.finished]
    compiling = [side.program for side in unfinished]
    for side in unfinished:
        if not side.steps:
            sharding.compile_init(side.mesh, side.job)
    futures.wait(compiling)
    refusal = None
    try:
        states = [memory.state_needs(side.mesh, side.job, side.shapes) for side in sides]
        memory.check_together(states, [side.work_needs() for side in unfinished])
    except TooLargeError as error:
        refusal = error
    if hosts.any_host(refusal is not None)[0]:
        raise refusal or TooLargeError("another process has too little memory; it says for what")


def _save(sides: Sequence[Training]) -> None:
    """Save all the checkpoints before any weights, so that no weights are ahead of a resume."""
    for side in sides:
        side.save_checkpoint(sum(rival.steps for rival in sides if rival is not side))
    for side in sides:
        side.save_agents()


def _take_turns(sides: Sequence[Training], bar: Progress, signals: list[int]) -> None:
    """Train until the last step or a signal, and save. The side that is behind goes next."""
    saved_at, stop = time.monotonic(), False
    while not stop and (unfinished := [side for side in sides if not side.finished]):
        side = min(unfinished, key=lambda side: side.chunks)
        for rival in sides:
            if rival is not side:
                side.snapshot_if_due(rival)
        side.train_chunk()
        bar.total = sum(side.length for side in sides)
        bar.update(sum(side.steps for side in sides), *filter(None, (s.status for s in sides)))
        overdue = time.monotonic() - saved_at > SECONDS_BETWEEN_CHECKPOINTS
        stop, overdue = hosts.any_host(bool(signals), overdue)
        period = side.config.checkpoint_every
        if side.passed(period) if period else overdue:
            _save(sides)
            saved_at = time.monotonic()
    _save(sides)
    for side in sides:
        side.save_curve()


@contextmanager
def _signals_noted() -> Iterator[list[int]]:
    """Note Ctrl-C and SIGTERM, so that the chunk can end and be saved. Obey a second Ctrl-C."""
    noted: list[int] = []

    def note(number: int, _: object) -> None:
        if number == signal.SIGINT and number in noted:
            raise KeyboardInterrupt
        noted.append(number)

    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                previous = signal.signal(number, note) or signal.SIG_DFL
                restore.callback(signal.signal, number, previous)
        yield noted
