"""A run folder: its lock, its settings and its metrics."""

import dataclasses
import json
import os
from collections.abc import Callable, Collection
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from jaxgames.io.compare import differences
from jaxgames.io.files import lock, write_atomically
from jaxgames.io.formats import Fields, Format, Record, check_fields
from jaxgames.io.migrations import agents_from_format_1
from jaxgames.core.options import build
from jaxgames.learn.config import Config

AGENT = "agent.safetensors"
CONFIG = "config.json"
_METRICS = "metrics.jsonl"

# Settings that a resumed run may change.
_MAY_CHANGE = {
    "steps",
    "episodes",
    "checkpoint_every",
    "evaluate_every",
    "evaluation_games",
    "tensorboard",
}

Upgrade = Callable[[Record], Record]  # from stored game options to those that mean the same today
Row = dict[str, Any]
_ROW: Fields = {"steps": int, "seed": int, "games": int, "loss": (int, float)}


def _from_format_1(record: Record) -> Record:
    settings = record["settings"] | {"encoding": record["encoding"]}
    opponents = agents_from_format_1(record["opponents"])
    return record | {"settings": settings, "opponents": opponents, "shares": None, "preset": None}


FORMAT = Format(
    fields={
        "game": str,
        "game_options": dict,
        "side": str,
        "encoding": str,
        "encoding_version": int,
        "network": dict,
        "network_each": bool,
        "first_weights": list,  # their checksums, if the run began from a trained agent
        "opponents": list,
        "shares": (list, type(None)),  # of the games, for each opponent, if known
        "self_play": bool,
        "preset": (str, type(None)),
        "settings": dict,
    },
    migrations=(_from_format_1,),
)


class RunFolder:
    """A folder that this process alone may write to, until `cleanup` is closed."""

    def __init__(
        self, path: Path, record: Record, upgrade: Upgrade, resume: bool, cleanup: ExitStack
    ) -> None:
        self.path, self.checkpoints, self._metrics = path, path / "checkpoints", path / _METRICS
        self._record = FORMAT.stamp(record)
        self.lacks_start = False  # the stored run began from a trained agent, and none is given
        lock(path, CONFIG, "run", cleanup)
        if not (path / CONFIG).exists():
            return
        if not resume:
            raise ValueError(f"{path} already exists and holds a run; resume it or choose another")
        self._take_up(read_config(path), upgrade)

    def _take_up(self, stored: Record, upgrade: Upgrade) -> None:
        """Refuse any difference from the stored run, and keep what only it knows."""
        record, unchecked = self._record, {*_MAY_CHANGE, "preset", "needs"}
        game_options = stored["game_options"]
        if stored["game"] == record["game"]:
            stored["game_options"] = upgrade(game_options)
        if stored["shares"] is None:
            unchecked.add("shares")
        if not record["first_weights"]:  # a checkpoint has no need of them
            unchecked.add("first_weights")
            self.lacks_start = bool(stored["first_weights"])
        if found := differences(stored, record, unchecked):
            raise ValueError(
                f"cannot resume {self.path}, whose {CONFIG} differs: {'; '.join(found)}. "
                "A setting or an opponent of the library that is left out stays as it was"
            )
        record |= {name: stored[name] for name in ("opponents", "first_weights", "preset")}
        record["game_options"] |= game_options

    def begin(self, rows: list[Row]) -> None:
        """Store the settings, and keep only these rows of the metrics."""
        write_atomically(self.path / CONFIG, json.dumps(self._record, indent=2).encode())
        write_atomically(self._metrics, _lines(rows))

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
    if others and not all((path / side / CONFIG).exists() for side in sides):
        raise ValueError(f"{path} already exists and holds no self-play; choose another folder")


def read_config(path: Path) -> Record:
    """Read the record of a run folder's settings."""
    return parse_config(path / CONFIG, (path / CONFIG).read_bytes())


def parse_config(file: Path, content: bytes) -> Record:
    """Parse a `config.json`. A setting that is newer than the file gets its default."""
    record = FORMAT.parse(file, content)
    for opponent in record["opponents"]:
        check_fields(file, opponent, {"class": str})
    shares = record["shares"] or [1] * len(record["opponents"])
    if [type(share) for share in shares] != [int] * len(record["opponents"]) or not shares:
        raise ValueError(f"{file} has a damaged record: its shares do not match its opponents")
    try:
        config = build("training", Config, options=record["settings"])
    except ValueError as error:
        raise ValueError(f"{file} is damaged, or from a later release: {error}") from None
    return record | {"settings": json.loads(json.dumps(dataclasses.asdict(config)))}


def read_metrics(path: Path) -> list[Row]:
    """Read the rows of a run folder's metrics, without a last line that a crash cut short."""
    file, rows = path / _METRICS, []
    lines = (file.read_bytes() if file.exists() else b"").split(b"\n")
    for number, line in enumerate(lines, 1):
        try:
            rows += [_parse_row(file, line)] if line.strip() else []
        except ValueError:
            if number < len(lines):
                raise ValueError(f"{file}, line {number} is damaged; mend or remove it") from None
    return rows


def _parse_row(file: Path, line: bytes) -> Row:
    check_fields(file, row := json.loads(line), _ROW)
    has_result = "win_rate" in row or "score" in row
    if not (has_result and all(isinstance(value, int | float | None) for value in row.values())):
        raise ValueError(f"{file} has a row that is not all figures")
    return row


def _lines(rows: list[Row]) -> bytes:
    return "".join(json.dumps(row) + "\n" for row in rows).encode()
