"""What all the files and folders that we write have in common."""

import fcntl
import io
import json
import os
from collections.abc import Collection
from contextlib import ExitStack
from pathlib import Path
from typing import Any

Record = dict[str, Any]


def write_atomically(path: Path, content: bytes) -> None:
    """After a crash or a full disk, the file is either as it was or whole."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_picture(path: Path, figure: Any) -> None:
    """Write a matplotlib figure as a PNG."""
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110)
    write_atomically(path, picture.getvalue())


def lock(folder: Path, record: str, kind: str, cleanup: ExitStack) -> None:
    """Take a folder that is new, empty or marked as ours by a `record` file, until `cleanup`."""
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file; a {kind} needs a folder")
    held = {entry.name for entry in folder.glob("*")} - {".lock", f".{record}.partial"}
    if held and record not in held:
        raise ValueError(f"{folder} already exists and holds no {kind}; choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    try:  # the system frees the lock however the process ends
        file = cleanup.enter_context((folder / ".lock").open("a"))
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise ValueError(f"{folder} is in use by another process") from None


def read_record(path: Path, newest: int) -> Record:
    """A JSON file of ours, in a format up to the `newest`."""
    try:
        record = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is damaged: {error}") from None
    check_format(path, record, newest)
    return record


def check_format(path: Path, record: Any, newest: int) -> None:
    """Refuse a record with no format version, or with one from a later release."""
    version = record.get("format") if isinstance(record, dict) else None
    if not isinstance(version, int):
        raise ValueError(f"{path} has no format version, so jaxgames did not write it")
    if version > newest:
        raise ValueError(
            f"{path} has format {version}, and this release reads formats up to {newest}; "
            "upgrade jaxgames"
        )


def differences(stored: Record, given: Record, ignored: Collection[str] = ()) -> list[str]:
    """A phrase for each setting that is not as it was stored."""
    found = []
    for name in (name for name in given if name not in ignored):
        was, now = stored.get(name), given[name]
        if isinstance(was, dict) and isinstance(now, dict) and was.keys() <= now.keys():
            found += [f"{name}.{phrase}" for phrase in differences(was, now, ignored)]
        elif was != now:
            found.append(f"{name} was {json.dumps(was):.200}, now {json.dumps(now):.200}")
    return found
