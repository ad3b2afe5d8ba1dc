"""The host's loop: one side trains alone, or two in turn against each other's past versions."""

import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import jax

from jaxgames.core.progress import Progress
from jaxgames.learn import hosts
from jaxgames.learn.dqn import DQN
from jaxgames.learn.folder import take_parent
from jaxgames.learn.store import tensorboard_writer
from jaxgames.learn.training import Evaluate, Run, Training

SECONDS_BETWEEN_CHECKPOINTS = 60


def train(
    learners: Sequence[DQN], evaluate: Evaluate, out: Path | None, resume: bool, progress: bool
) -> list[Run]:
    """Train one learner, or two by self-play. `jaxgames.train` explains the arguments."""
    if resume and out is None:
        raise ValueError("resume needs the run's folder as out")
    if any(dqn.config.tensorboard for dqn in learners) and tensorboard_writer() and out is None:
        raise ValueError("tensorboard needs a folder as out")
    bar = Progress("decisions", 1, progress and jax.process_index() == 0)
    sides = [Training(dqn, evaluate, bar.say) for dqn in learners]
    with ExitStack() as cleanup:
        folders = [out] * len(sides)
        if out is not None and len(sides) > 1:
            names = [dqn.agent.side for dqn in learners]
            folders = [out / name for name in names]
            hosts.on_first_host(lambda: take_parent(out, names))
        for side, folder in zip(sides, folders, strict=True):
            side.start(folder, resume, cleanup)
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


def _take_turns(sides: Sequence[Training], bar: Progress, signals: list[int]) -> None:
    """Train until the last step or a signal, and save. The side that is behind goes next."""
    saved_at, stop = time.monotonic(), False
    while not stop and (unfinished := [side for side in sides if not side.finished]):
        side = min(unfinished, key=lambda side: side.chunks)
        for rival in sides:
            if rival is not side:
                side.meet(rival)
        side.train_chunk()
        bar.total = sum(side.length for side in sides)
        bar.update(sum(side.steps for side in sides), *filter(None, (s.status for s in sides)))
        overdue = time.monotonic() - saved_at > SECONDS_BETWEEN_CHECKPOINTS
        stop, overdue = hosts.any_host(bool(signals), overdue)
        if side.passed(period) if (period := side.config.checkpoint_every) else overdue:
            for each in sides:
                each.save()
            saved_at = time.monotonic()
    for side in sides:
        side.save()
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
                restore.callback(
                    signal.signal, number, signal.signal(number, note) or signal.SIG_DFL
                )
        yield noted
