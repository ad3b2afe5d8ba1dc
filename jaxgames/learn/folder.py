"""A run folder: its lock, its settings and its metrics."""

import fcntl
import json
import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from jaxgames.core.files import check_format, write_atomically

FORMAT = 1
AGENT = "agent.safetensors"

# Settings that do not change what is learnt.
_MAY_CHANGE = {"steps", "checkpoint_every", "evaluate_every", "evaluation_games", "tensorboard"}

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
        if path.exists() and not path.is_dir():
            raise ValueError(f"{path} is a file; a run needs a folder")
        if not (path / "config.json").exists() and not _is_empty(path):
            raise ValueError(f"{path} already exists and holds no run; choose another folder")
        path.mkdir(parents=True, exist_ok=True)
        try:  # the system frees the lock however the process ends
            lock = cleanup.enter_context((path / ".lock").open("a"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ValueError(f"{path} is in use by another process") from None
        if _is_empty(path):
            return
        if not resume:
            raise ValueError(f"{path} already exists and holds a run; resume it or choose another")
        if differences := _differences(read_config(path), self._record):
            raise ValueError(
                f"cannot resume {path}, whose settings differ: {'; '.join(differences)}"
            )

    def begin(self, steps: int) -> list[Row]:
        """Store the settings, drop the metrics that came after `steps`, and give the rest."""
        write_atomically(self.path / "config.json", json.dumps(self._record, indent=2).encode())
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


def read_config(path: Path) -> dict[str, Any]:
    """The record of a run folder's settings."""
    file = path / "config.json"
    try:
        record: dict[str, Any] = json.loads(file.read_bytes())
    except ValueError as error:
        raise ValueError(f"{file} is damaged: {error}") from None
    check_format(file, record, FORMAT)
    return record


def read_metrics(path: Path) -> list[Row]:
    """The rows of a run folder's metrics, without a last line that a crash cut short."""
    file, rows = path / "metrics.jsonl", []
    *lines, _unfinished = (file.read_text("utf-8-sig") if file.exists() else "").split("\n")
    for number, line in enumerate(lines, 1):
        try:
            rows += [json.loads(line)] if line.strip() else []
        except ValueError:
            raise ValueError(f"{file}, line {number} is damaged; mend or remove it") from None
    return rows


def _is_empty(path: Path) -> bool:
    return {entry.name for entry in path.glob("*")} <= {".lock", ".config.json.partial"}


def _lines(rows: list[Row]) -> bytes:
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def _differences(stored: dict[str, Any], given: dict[str, Any], within: str = "") -> list[str]:
    found = []
    for name in (name for name in given if name not in _MAY_CHANGE):
        was, now = stored.get(name), given[name]
        if isinstance(was, dict) and isinstance(now, dict) and was.keys() == now.keys():
            found += _differences(was, now, "" if name == "settings" else f"{within}{name}.")
        elif was != now:
            found.append(f"{within}{name} was {json.dumps(was)}, now {json.dumps(now)}")
    return found
