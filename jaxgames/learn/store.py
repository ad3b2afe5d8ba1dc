"""All that a run writes, and when: settings, metrics, checkpoints, weights and its curve."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

from jaxgames.core.files import write_picture
from jaxgames.core.options import extra
from jaxgames.learn import checkpoints, weights
from jaxgames.learn.agent import QAgent
from jaxgames.learn.config import Config
from jaxgames.learn.curve import learning_curve
from jaxgames.learn.folder import AGENT, Row, RunFolder


class Store:
    """A run's files."""

    def __init__(self, folder: RunFolder, config: Config, cleanup: ExitStack) -> None:
        self._folder, self._config, self._cleanup = folder, config, cleanup
        self._boards: dict[int, Any] = {}

    def open(self, like: Any, say: Callable[[str], None]) -> tuple[int, Any, list[Row]]:
        """The decisions made so far, the arrays saved then or None, and the metrics until then."""
        steps, arrays = checkpoints.restore(self._folder.checkpoints, like, say) or (0, None)
        if not steps and (self._folder.path / AGENT).exists():
            raise ValueError(
                f"{self._folder.path} holds a trained agent but no checkpoint to resume"
            )
        rows = self._folder.begin(steps)
        if self._config.tensorboard:
            for seed in self._config.all_seeds:
                folder = self._folder.path / "tensorboard" / f"seed-{seed}"
                writer = tensorboard_writer()(str(folder), purge_step=steps + 1)
                self._boards[seed] = self._cleanup.enter_context(writer)
        return steps, arrays, rows

    def log(self, rows: list[Row]) -> None:
        """Add one chunk's metrics."""
        self._folder.log(rows)
        for row in rows if self._boards else ():
            for name, value in row.items():
                if name not in ("steps", "seed") and value is not None:
                    self._boards[row["seed"]].add_scalar(name, value, row["steps"])

    def save_checkpoint(self, steps: int, arrays: Any) -> None:
        """Save all that is needed to go on from here."""
        self._folder.sync()
        checkpoints.save(self._folder.checkpoints, steps, arrays)

    def save_agents(self, agents: Sequence[QAgent]) -> None:
        """The first seed's weights, and with several seeds a file for each."""
        weights.save(agents[0], self._folder.path / AGENT)
        for seed, agent in zip(self._config.all_seeds, agents, strict=True):
            if len(agents) > 1:
                weights.save(agent, self._folder.path / f"seed-{seed}.safetensors")

    def save_curve(self, metrics: list[Row], title: str) -> None:
        """Draw the learning curve."""
        write_picture(self._folder.path / "curve.png", learning_curve(metrics, title))


def tensorboard_writer() -> Any:
    """TensorBoard's writer class, which comes with an extra."""
    with extra("tensorboard"):
        from tensorboardX import SummaryWriter
    return SummaryWriter
