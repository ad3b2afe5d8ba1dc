"""Orbax checkpoints, one folder for each, named by its number of decisions.

A checkpoint gets its name only when it is whole, and carries checksums, so damage is noticed.
"""

import hashlib
import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxgames.core.devices import bytes_in
from jaxgames.core.files import write_atomically

KEPT = 2
_CHECKSUMS = "checksums.json"
_UNFINISHED = "unfinished"


def save(folder: Path, steps: int, arrays: Any) -> None:
    """Write a checkpoint of NumPy arrays, and drop all but the newest few."""
    unfinished = folder / _UNFINISHED
    unfinished.mkdir(parents=True, exist_ok=True)
    try:
        written = unfinished / str(steps)
        _check_room(unfinished / "room", bytes_in(arrays) + 2**16)
        with _checkpointer() as checkpointer:
            checkpointer.save(written.resolve(), _by_name(arrays), force=True)
        write_atomically(written / _CHECKSUMS, json.dumps(_checksums(written)).encode())
        written.rename(folder / str(steps))
        for old in stored(folder)[:-KEPT]:
            (folder / str(old)).rename(unfinished / str(old))  # so no half-deleted one is left
    except ValueError as error:  # how TensorStore reports a full disk
        raise OSError(str(error).partition(" [")[0]) from None
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)


def stored(folder: Path) -> list[int]:
    """The checkpoints' numbers, in rising order."""
    return sorted(int(path.name) for path in folder.glob("*") if path.name.isdecimal())


def restore(folder: Path, like: Any, say: Callable[[str], None]) -> tuple[int, Any] | None:
    """The newest sound checkpoint and its number. Damaged ones are set aside, not deleted."""
    numbers = stored(folder)
    sound = next((n for n in reversed(numbers) if _is_sound(folder / str(n))), None)
    if sound is None:
        if numbers:
            raise ValueError(f"every checkpoint in {folder} is damaged; move it away to start anew")
        return None
    for damaged in numbers[numbers.index(sound) + 1 :]:
        say(f"checkpoint {damaged} is damaged; using the one before, {sound}")
        shutil.rmtree(folder / f"{damaged}.damaged", ignore_errors=True)
        (folder / str(damaged)).rename(folder / f"{damaged}.damaged")
    arrays, wanted = read(folder / str(sound)), _by_name(like)
    for name in sorted(arrays | wanted):
        forms = [(x[name].shape, x[name].dtype) if name in x else None for x in (arrays, wanted)]
        if forms[0] != forms[1]:
            raise ValueError(
                f"checkpoint {sound} does not fit: {name} is {forms[0]}, not {forms[1]}"
            )
    return sound, jax.tree.unflatten(jax.tree.structure(like), [arrays[name] for name in wanted])


def read(checkpoint: Path) -> dict[str, Any]:
    """The arrays of one checkpoint, by name."""
    with _checkpointer() as checkpointer:
        return jax.tree.map(np.asarray, dict(checkpointer.restore(checkpoint.resolve())))


def _check_room(probe: Path, size: int) -> None:
    """Meet a full disk or a quota here, since Orbax meets one with pages of tracebacks."""
    with probe.open("wb") as file:
        for start in range(0, size, 2**20):
            file.write(bytes(min(2**20, size - start)))
    probe.unlink()


def _checkpointer() -> Any:
    import orbax.checkpoint as orbax  # slow to import, and not needed until the first checkpoint

    alone = orbax.options.MultiprocessingOptions(primary_host=0, active_processes={0})
    handler = orbax.PyTreeCheckpointHandler(multiprocessing_options=alone)
    return orbax.Checkpointer(handler, multiprocessing_options=alone)


def _by_name(tree: Any) -> dict[str, Any]:
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="-"): leaf for path, leaf in leaves}


def _checksums(checkpoint: Path) -> dict[str, str]:
    files = (path for path in checkpoint.rglob("*") if path.is_file() and path.name != _CHECKSUMS)
    return {path.relative_to(checkpoint).as_posix(): _digest(path) for path in files}


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_sound(checkpoint: Path) -> bool:
    try:
        expected = json.loads((checkpoint / _CHECKSUMS).read_bytes())
        return all(_digest(checkpoint / name) == digest for name, digest in expected.items())
    except (FileNotFoundError, ValueError):
        return False
