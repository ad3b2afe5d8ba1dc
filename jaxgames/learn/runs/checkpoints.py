"""Orbax checkpoints, one folder for each, named by its number of decisions.

A checkpoint gets its name only when it is whole, and carries checksums, so damage is noticed.
"""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from jaxgames.io.files import write_atomically
from jaxgames.io.formats import Format, Record
from jaxgames.learn.job import AnyLearner
from jaxgames.learn.migrations import checkpoint_from_format_1
from jaxgames.learn.runs import layout
from jaxgames.learn.runs.state import RunState
from jaxgames.ops.devices import bytes_in

if TYPE_CHECKING:
    from orbax.checkpoint import Checkpointer

KEPT = 2  # the number of checkpoints that a run keeps
_CHECKSUMS = "checksums.json"
_INDEX = "index.json"
_UNFINISHED = "unfinished"

FORMAT = Format(
    fields={
        "arrays": list,  # the key, the part and the label of each; see `layout`
        "in_order": bool,  # whether those are in the order of the pytree's leaves
        "rival_steps": int,  # in self-play, the other side's decisions at the same moment
        # The folder with the arrays. Format 1 reads the writer's own, since Orbax did not merge
        # that into the checkpoint's where the path had a bracket.
        "store": str,
    },
    migrations=(checkpoint_from_format_1,),
)


def save(folder: Path, steps: int, parts: layout.Parts[np.ndarray], rival_steps: int = 0) -> None:
    """Write a checkpoint, and delete all but the newest few.

    Args:
        folder: The folder of a run's checkpoints.
        steps: The decisions so far, which name the checkpoint.
        parts: The arrays, from `layout.parts_of`.
        rival_steps: In self-play, the other side's decisions so far.
    """
    entries = [
        (f"{part}.{position}", part, label, array)
        for part, arrays in parts.items()
        for position, (label, array) in enumerate(arrays.items())
    ]
    index = {"arrays": [entry[:3] for entry in entries], "in_order": True, "store": "."}
    index = FORMAT.stamp(index | {"rival_steps": rival_steps})
    unfinished = folder / _UNFINISHED
    unfinished.mkdir(parents=True, exist_ok=True)
    try:
        written = unfinished / str(steps)
        _check_room(unfinished / "room", bytes_in(parts) + 2**16)
        with _linked({_UNFINISHED: unfinished}) as links, _checkpointer() as checkpointer:
            arrays = {key: array for key, _, _, array in entries}
            checkpointer.save(links / _UNFINISHED / written.name, arrays, force=True)
        write_atomically(written / _INDEX, json.dumps(index).encode())
        write_atomically(written / _CHECKSUMS, json.dumps(_checksums(written)).encode())
        written.rename(folder / str(steps))
        for old in stored(folder)[:-KEPT]:
            (folder / str(old)).rename(unfinished / str(old))  # so no half-deleted one is left
    except ValueError as error:  # how TensorStore reports a full disk
        raise OSError(str(error).partition(" [")[0]) from None
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)


def stored(folder: Path) -> list[int]:
    """Return the checkpoints' numbers, in rising order."""
    return sorted(int(path.name) for path in folder.glob("*") if path.name.isdecimal())


def latest_moment(folders: Sequence[Path]) -> list[int]:
    """Return the checkpoint that each side resumes from, or 0: the last that all saved together."""
    sound = [_sound(folder) for folder in folders]
    newest = [max(own, default=0) for own in sound]
    if len(folders) == 1:
        return newest

    def last_not_ahead(own: dict[int, int], rival_steps: int) -> int:
        return max((steps for steps in own if own[steps] <= rival_steps), default=0)

    moment, before = newest, None
    while moment != before:
        before, moment = moment, list(map(last_not_ahead, sound, reversed(moment)))
    # Damage can leave no common moment. Going on then loses less than beginning again.
    return newest if all(newest) and not all(moment) else moment


def rewind(folder: Path, steps: int, say: Callable[[str], None]) -> None:
    """Clear away the checkpoints after `steps`. Damaged ones are set aside, not deleted."""
    for later in (folder / str(number) for number in stored(folder) if number > steps):
        if _is_sound(later):
            say(f"the other side has no checkpoint to match {later.name}; going back to {steps}")
            aside = folder / _UNFINISHED
        else:
            say(f"checkpoint {later.name} is damaged; using the one before, {steps}")
            aside = folder / f"{later.name}.damaged"
        shutil.rmtree(aside, ignore_errors=True)
        later.rename(aside)
    shutil.rmtree(folder / _UNFINISHED, ignore_errors=True)


def restore(checkpoint: Path, learner: AnyLearner, like: RunState) -> RunState:
    """Read one checkpoint into the structure of `like`, whose shapes and types it must have."""
    parts = read(checkpoint)
    try:
        return layout.assemble(learner, like, parts, _index(checkpoint)["in_order"])
    except ValueError as error:
        raise ValueError(f"{checkpoint} does not fit this run: {error}") from None


def read(checkpoint: Path) -> layout.Parts[np.ndarray]:
    """Read the arrays of one checkpoint, by part and label."""
    index = _index(checkpoint)
    try:
        files = [*checkpoint.iterdir(), *(checkpoint / index["store"]).iterdir()]
        with _linked({path.name: path for path in files}) as links, _checkpointer() as checkpointer:
            arrays = checkpointer.restore(links)
    except (ValueError, FileNotFoundError) as error:
        raise ValueError(f"{checkpoint} lacks its arrays: {str(error)[:200]}") from None
    parts: layout.Parts[np.ndarray] = {}
    for key, part, label in index["arrays"]:
        parts.setdefault(part, {})[label] = np.asarray(arrays[key])
    return parts


def _index(checkpoint: Path) -> Record:
    if (checkpoint / _INDEX).exists():
        return FORMAT.read(checkpoint / _INDEX)
    # Format 1 had no index but Orbax's own.
    entries = json.loads((checkpoint / "_METADATA").read_bytes())["tree_metadata"].values()
    keys = [entry["key_metadata"][0]["key"] for entry in entries]
    return FORMAT.parse(checkpoint, json.dumps({"format": 1, "keys": keys}))


def _sound(folder: Path) -> dict[int, int]:
    """Return the rival's decisions at each undamaged checkpoint, by its number."""
    numbers = stored(folder)
    sound = [number for number in numbers if _is_sound(folder / str(number))]
    if numbers and not sound:
        raise ValueError(f"every checkpoint in {folder} is damaged; move it away to start anew")
    return {number: _index(folder / str(number))["rival_steps"] for number in sound}


@contextmanager
def _linked(targets: dict[str, Path]) -> Iterator[Path]:
    """Yield a plainly named folder of links, since Orbax takes parts of a path for a pattern."""
    with tempfile.TemporaryDirectory(prefix="jaxgames-") as folder:
        for name, target in targets.items():
            Path(folder, name).symlink_to(target.resolve())
        yield Path(folder)


def _check_room(probe: Path, size: int) -> None:
    """Fail here on a full disk or a quota, which Orbax would report in pages of tracebacks."""
    with probe.open("wb") as file:
        for start in range(0, size, 2**20):
            file.write(bytes(min(2**20, size - start)))
    probe.unlink()


def _checkpointer() -> "Checkpointer":
    import orbax.checkpoint as orbax  # slow to import, and not needed until the first checkpoint

    alone = orbax.options.MultiprocessingOptions(primary_host=0, active_processes={0})
    handler = orbax.PyTreeCheckpointHandler(multiprocessing_options=alone)
    return orbax.Checkpointer(handler, multiprocessing_options=alone)


def _checksums(checkpoint: Path) -> dict[str, str]:
    files = (path for path in checkpoint.rglob("*") if path.is_file() and path.name != _CHECKSUMS)
    return {path.relative_to(checkpoint).as_posix(): _digest(path) for path in files}


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_sound(checkpoint: Path) -> bool:
    try:
        expected = json.loads((checkpoint / _CHECKSUMS).read_bytes())
        return (
            isinstance(expected, dict)
            and "_METADATA" in expected
            and all(_digest(checkpoint / name) == digest for name, digest in expected.items())
        )
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError):
        return False
