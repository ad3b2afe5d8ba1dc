"""All that a run writes, and when: settings, metrics, checkpoints, weights and its curve."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from jaxgames.io.describe import describe
from jaxgames.io.files import write_picture
from jaxgames.io.formats import Record
from jaxgames.core.options import extra
from jaxgames.learn.runs import checkpoints
from jaxgames.learn import weights
from jaxgames.learn.agent import QAgent
from jaxgames.learn.config import Config
from jaxgames.learn.runs.curve import learning_curve
from jaxgames.learn.runs.folder import AGENT, Row, RunFolder, read_metrics
from jaxgames.learn.runs.sharding import Learning


class Store:
    """A run's files."""

    def __init__(self, folder: RunFolder, config: Config, cleanup: ExitStack) -> None:
        self._folder, self._config, self._cleanup = folder, config, cleanup
        self._boards: dict[int, Any] = {}
        self.checkpoints = folder.checkpoints

    def read(self, steps: int, like: Learning) -> tuple[Learning | None, list[Row]]:
        """Return the checkpoint at `steps`, or None for 0, and the metrics until then."""
        path = self._folder.path
        if not steps and (path / AGENT).exists():
            raise ValueError(f"{path} holds a trained agent but no checkpoint to resume")
        if not steps and self._folder.lacks_start:
            raise ValueError(f"{path} has no checkpoint yet, so it needs its start again")
        rows = [row for row in read_metrics(path) if row["steps"] <= steps]
        return checkpoints.restore(self.checkpoints / str(steps), like) if steps else None, rows

    def begin(
        self, steps: int, rows: list[Row], opponents: Sequence[object], say: Callable[[str], None]
    ) -> None:
        """Take the folder back to `steps`, and store the settings and any trained opponents."""
        checkpoints.rewind(self.checkpoints, steps, say)
        self._folder.begin(rows)
        for trained in _trained_among(opponents):
            if not (file := opponent_file(self._folder.path, describe(trained))).exists():
                file.parent.mkdir(exist_ok=True)
                weights.save(trained, file)
        if self._config.tensorboard:
            for seed in self._config.all_seeds:
                folder = self._folder.path.resolve() / "tensorboard" / f"seed-{seed}"
                writer = tensorboard_writer()(str(folder), purge_step=steps + 1)
                self._boards[seed] = self._cleanup.enter_context(writer)

    def log(self, rows: list[Row]) -> None:
        """Add one chunk's metrics."""
        self._folder.log(rows)
        for row in rows if self._boards else ():
            for name, value in row.items():
                if name not in ("steps", "seed") and value is not None:
                    self._boards[row["seed"]].add_scalar(name, value, row["steps"])

    def save_checkpoint(self, steps: int, learning: Learning, rival_steps: int) -> None:
        """Save all that is needed to go on from here."""
        self._folder.sync()
        checkpoints.save(self.checkpoints, steps, learning, rival_steps)

    def save_agents(self, agents: Sequence[QAgent]) -> None:
        """The first seed's weights, and with several seeds a file for each."""
        weights.save(agents[0], self._folder.path / AGENT)
        for seed, agent in zip(self._config.all_seeds, agents, strict=True):
            if len(agents) > 1:
                weights.save(agent, self._folder.path / f"seed-{seed}.safetensors")

    def save_curve(self, metrics: list[Row], title: str) -> None:
        """Draw the learning curve."""
        write_picture(self._folder.path / "curve.png", learning_curve(metrics, title))


def opponent_file(folder: Path, described: Record) -> Path:
    """Return where a run keeps a trained opponent, whose own file may change or vanish."""
    checksums = json.dumps(described["weights"], sort_keys=True).encode()
    return folder / "opponents" / f"{hashlib.sha256(checksums).hexdigest()[:16]}.safetensors"


def _trained_among(agents: Sequence[object]) -> Iterator[QAgent]:
    """Yield the Q-networks among some agents, with those inside searches."""
    for agent in agents:
        if isinstance(agent, QAgent):
            yield agent
        elif isinstance(inner := getattr(agent, "weights", None), tuple):
            yield from _trained_among(inner)


def tensorboard_writer() -> Any:
    """TensorBoard's writer class, which comes with an extra."""
    with extra("tensorboard"):
        from tensorboardX import SummaryWriter
    return SummaryWriter
