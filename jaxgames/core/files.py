"""What all the files that we write have in common."""

import os
from pathlib import Path
from typing import Any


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
