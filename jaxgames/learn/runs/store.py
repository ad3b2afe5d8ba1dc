"""All that a run writes to its folder: settings, metrics, checkpoints, weights and its curve."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Protocol

from jaxgames.core.options import extra
from jaxgames.io.describe import describe
from jaxgames.io.files import write_atomically, write_picture
from jaxgames.io.formats import Record
from jaxgames.learn import weights
from jaxgames.learn.agent import NetworkAgent
from jaxgames.learn.job import Job
from jaxgames.learn.runs import checkpoints, layout
from jaxgames.learn.runs.folder import RunFolder
from jaxgames.learn.runs.metrics import METRICS, Row, as_lines, read_metrics
from jaxgames.learn.runs.state import RunState
from jaxgames.viz.plots import learning_curve


class _ScalarWriter(Protocol):
    def add_scalar(self, name: str, value: float, step: int, /) -> None: ...


class Store:
    """The files of one job's run. Any that stay open are closed with `cleanup`."""

    def __init__(self, folder: RunFolder, job: Job, cleanup: ExitStack) -> None:
        self._folder, self._path, self._job, self._cleanup = folder, folder.path, job, cleanup
        self._tensorboards: dict[int, _ScalarWriter] = {}  # by seed
        self.checkpoints = folder.path / "checkpoints"

    def read(self, steps: int, like: RunState) -> tuple[RunState | None, list[Row]]:
        """Return the checkpoint at `steps`, or None for 0, and the metrics until then."""
        if not steps and (self._path / weights.AGENT).exists():
            raise ValueError(f"{self._path} holds a trained agent but no checkpoint to resume")
        if not steps and self._folder.lacks_start:
            raise ValueError(f"{self._path} has no checkpoint yet, so it needs its start again")
        rows = [row for row in read_metrics(self._path) if row["steps"] <= steps]
        if not steps:
            return None, rows
        return checkpoints.restore(self.checkpoints / str(steps), self._job.learner, like), rows

    def begin(self, steps: int, rows: list[Row], say: Callable[[str], None]) -> None:
        """Take the folder back to `steps`, and store the settings and any trained opponents."""
        checkpoints.rewind(self.checkpoints, steps, say)
        self._folder.write_config()
        write_atomically(self._path / METRICS, as_lines(rows))
        for trained in _trained_among(self._job.opponents.fixed):
            if not (file := opponent_file(self._path, describe(trained))).exists():
                file.parent.mkdir(exist_ok=True)
                trained.save(file)
        if self._job.config.tensorboard:
            for seed in self._job.config.all_seeds:
                folder = self._path.resolve() / "tensorboard" / f"seed-{seed}"
                writer = tensorboard_writer()(str(folder), purge_step=steps + 1)
                self._tensorboards[seed] = self._cleanup.enter_context(writer)

    def log(self, rows: list[Row]) -> None:
        """Add one chunk's metrics."""
        with (self._path / METRICS).open("ab") as file:
            file.write(as_lines(rows))
        for row in rows if self._tensorboards else ():
            for name, value in row.items():
                if name not in ("steps", "seed") and value is not None:
                    self._tensorboards[row["seed"]].add_scalar(name, value, row["steps"])

    def save_checkpoint(self, steps: int, state: RunState, rival_steps: int) -> None:
        """Save all that is needed to go on from here, given as NumPy arrays."""
        with (self._path / METRICS).open("ab") as file:
            os.fsync(file.fileno())  # so that no checkpoint is ahead of the metrics
        parts = layout.parts_of(self._job.learner, state)
        checkpoints.save(self.checkpoints, steps, parts, rival_steps)

    def save_agents(self, agents: Sequence[NetworkAgent]) -> None:
        """Write the first seed's weights, and with several seeds a file for each."""
        agents[0].save(self._path / weights.AGENT)
        if len(agents) > 1:
            for seed, agent in zip(self._job.config.all_seeds, agents, strict=True):
                agent.save(self._path / f"seed-{seed}.safetensors")

    def save_curve(self, rows: list[Row]) -> None:
        """Draw the learning curve."""
        player, opponents = self._job.player, ", ".join(self._job.opponents.labels)
        title = f"{player.env.name}: {player.side} against {opponents}"
        write_picture(self._path / "curve.png", learning_curve(rows, title))


def opponent_file(folder: Path, described: Record) -> Path:
    """Return where a run keeps a trained opponent, whose own file may change or vanish."""
    checksums = json.dumps(described["weights"], sort_keys=True).encode()
    return folder / "opponents" / f"{hashlib.sha256(checksums).hexdigest()[:16]}.safetensors"


def tensorboard_writer() -> Callable[..., AbstractContextManager[_ScalarWriter]]:
    """Return TensorBoard's writer class, or raise a ValueError if its extra is not installed."""
    with extra("tensorboard"):
        from tensorboardX import SummaryWriter
    return SummaryWriter


def _trained_among(agents: Sequence[object]) -> Iterator[NetworkAgent]:
    """Yield the trained agents among some agents, with those inside searches."""
    for agent in agents:
        if isinstance(agent, NetworkAgent):
            yield agent
        elif isinstance(inner := getattr(agent, "weights", None), tuple):
            yield from _trained_among(inner)
