"""A run folder's lock, and its `config.json`, which says what run the folder holds."""

import dataclasses
import json
from collections.abc import Callable, Collection
from contextlib import ExitStack
from pathlib import Path

import jax

from jaxgames.core.options import build
from jaxgames.io.compare import differences
from jaxgames.io.describe import describe
from jaxgames.io.files import lock, write_atomically
from jaxgames.io.formats import Format, Record, check_fields
from jaxgames.learn import weights
from jaxgames.learn.job import AnyLearner, Job
from jaxgames.learn.migrations import run_from_format_1

CONFIG = "config.json"

FORMAT = Format(
    fields={
        "algorithm": str,
        "game": str,
        "game_options": dict,
        "side": str,
        "encoding": str,
        "encoding_version": int,
        "agent": dict,
        "network": dict,
        "network_each": bool,
        "first_weights": list,  # their checksums, if the run began from a trained agent
        "opponents": list,
        "shares": (list, type(None)),  # of the games, for each opponent, if known
        "self_play": bool,
        "preset": (str, type(None)),
        "settings": dict,
    },
    migrations=(run_from_format_1,),
)

# Settings that a resumed run may change.
_MAY_CHANGE = {
    "steps",
    "episodes",
    "checkpoint_every",
    "evaluate_every",
    "evaluation_games",
    "tensorboard",
}

type Upgrade = Callable[[Record], Record]  # from stored game options to their equivalent today


class RunFolder:
    """A folder that holds one job's run, and that this process alone may write to.

    Args:
        path: A new or empty folder, or with `resume` one that holds the same run.
        job: What is to be trained.
        upgrade: Brings the stored options of the game up to date.
        resume: Whether the folder may hold a run already.
        cleanup: Releases the lock when it is closed.
    """

    def __init__(
        self, path: Path, job: Job, upgrade: Upgrade, resume: bool, cleanup: ExitStack
    ) -> None:
        self.path, self._record = path, FORMAT.stamp(_describe_job(job))
        self.lacks_start = False  # the stored run began from a trained agent, and none is given
        lock(path, CONFIG, "run", cleanup)
        if not (path / CONFIG).exists():
            return
        if not resume:
            raise ValueError(f"{path} already exists and holds a run; resume it or choose another")
        stored = read_config(path)
        stored["settings"] = stored_settings(path, stored, type(job.learner))
        self._resume(stored, upgrade)

    def write_config(self) -> None:
        """Write the run's `config.json`."""
        write_atomically(self.path / CONFIG, json.dumps(self._record, indent=2).encode())

    def _resume(self, stored: Record, upgrade: Upgrade) -> None:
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


def check_self_play_folder(path: Path, sides: Collection[str]) -> None:
    """Check that a folder can hold a run folder for each side of self-play."""
    if path.exists() and not path.is_dir():
        raise ValueError(f"{path} is a file; a run needs a folder")
    others = {entry.name for entry in path.glob("[!.]*")} - set(sides)
    if others and not all((path / side / CONFIG).exists() for side in sides):
        raise ValueError(f"{path} already exists and holds no self-play; choose another folder")


def read_config(folder: Path) -> Record:
    """Read a run folder's `config.json`, and return its record in the newest format."""
    return parse_config(folder / CONFIG, (folder / CONFIG).read_bytes())


def parse_config(file: Path, content: bytes) -> Record:
    """Parse the content of a `config.json`, and return its record in the newest format."""
    record = FORMAT.parse(file, content)
    for described in (record["agent"], *record["opponents"]):
        check_fields(file, described, {"class": str})
    shares = record["shares"] or [1] * len(record["opponents"])
    if [type(share) for share in shares] != [int] * len(record["opponents"]) or not shares:
        raise ValueError(f"{file} has a damaged record: its shares do not match its opponents")
    return record


def stored_settings(folder: Path, record: Record, learner: type[AnyLearner]) -> Record:
    """Return a stored run's settings, with defaults for newer ones. Refuse another algorithm."""
    if record["algorithm"] != learner.name:
        raise ValueError(
            f"cannot resume {folder}: algorithm was {record['algorithm']}, now {learner.name}"
        )
    try:
        config = build("training", learner.config_class, options=record["settings"])
    except ValueError as error:
        raise ValueError(
            f"{folder / CONFIG} is damaged, or from a later release: {error}"
        ) from None
    return json.loads(json.dumps(dataclasses.asdict(config)))


def _describe_job(job: Job) -> Record:
    fixed = job.opponents.fixed
    return {
        "algorithm": job.learner.name,
        **weights.describe(job.player),
        "first_weights": describe(jax.tree.leaves(job.player.weights)),
        "opponents": describe(fixed),
        "shares": job.opponents.widths[: len(fixed)],
        "preset": job.preset,
        "self_play": job.opponents.self_play,
        "settings": dataclasses.asdict(job.config) | {"encoding": job.player.encoding},
    }
