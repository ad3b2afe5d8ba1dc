"""A run folder: its lock, its settings and its metrics."""

import json
import os
from collections.abc import Collection
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from jaxgames.core.compare import differences
from jaxgames.core.files import lock, write_atomically
from jaxgames.core.formats import Format

FORMAT = 1
AGENT = "agent.safetensors"
_CONFIG = "config.json"

# Settings that do not change what is learnt.
_MAY_CHANGE = {
    "steps",
    "episodes",
    "checkpoint_every",
    "evaluate_every",
    "evaluation_games",
    "tensorboard",
}

Row = dict[str, Any]


class RunFolder:
    """A folder that this process alone may write to, until `cleanup` is closed."""

    def __init__(
        self, path: Path, record: dict[str, Any], resume: bool, cleanup: ExitStack
    ) -> None:
        self.path, self.checkpoints, self._metrics = (
            path,
            path / "checkpoints",
            path / "metrics.jsonl",
        )
        self._record = json.loads(json.dumps({"format": FORMAT, **record}))
        lock(path, _CONFIG, "run", cleanup)
        if not (path / _CONFIG).exists():
            return
        if not resume:
            raise ValueError(f"{path} already exists and holds a run; resume it or choose another")
        if found := differences(read_config(path), self._record, _MAY_CHANGE):
            raise ValueError(f"cannot resume {path}, whose settings differ: {'; '.join(found)}")

    def begin(self, steps: int) -> list[Row]:
        """Store the settings, drop the metrics that came after `steps`, and give the rest."""
        write_atomically(self.path / _CONFIG, json.dumps(self._record, indent=2).encode())
        rows = [row for row in read_metrics(self.path) if row["steps"] <= steps]
        write_atomically(self._metrics, _lines(rows))
        return rows

    def log(self, rows: list[Row]) -> None:
        """Add to the metrics."""
        with self._metrics.open("ab") as file:
            file.write(_lines(rows))

    def sync(self) -> None:
        """Put the metrics on the disk, so that no checkpoint is ahead of them."""
        with self._metrics.open("ab") as file:
            os.fsync(file.fileno())


def take_parent(path: Path, sides: Collection[str]) -> None:
    """Check that a folder can hold a run folder for each side of self-play."""
    if path.exists() and not path.is_dir():
        raise ValueError(f"{path} is a file; a run needs a folder")
    others = {entry.name for entry in path.glob("[!.]*")} - set(sides)
    if others and not all((path / side / _CONFIG).exists() for side in sides):
        raise ValueError(f"{path} already exists and holds no self-play; choose another folder")


def read_config(path: Path) -> dict[str, Any]:
    """The record of a run folder's settings."""
    return Format({}, ()).read(path / _CONFIG)


def read_metrics(path: Path) -> list[Row]:
    """The rows of a run folder's metrics, without a last line that a crash cut short."""
    file, rows = path / "metrics.jsonl", []
    lines = (file.read_text("utf-8-sig") if file.exists() else "").split("\n")
    for number, line in enumerate(lines, 1):
        try:
            rows += [json.loads(line)] if line.strip() else []
        except ValueError:
            if number < len(lines):
                raise ValueError(f"{file}, line {number} is damaged; mend or remove it") from None
    return rows


def _lines(rows: list[Row]) -> bytes:
    return "".join(json.dumps(row) + "\n" for row in rows).encode()
