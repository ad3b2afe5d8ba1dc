"""The settings that all learners share. This module does not import JAX, so `--help` is quick."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from jaxgames.core.options import (
    LARGEST_INT,
    LARGEST_SEED,
    Options,
    check_options,
    one_of,
    option,
)

MOST_STEPS = 10**13


class NewRun(NamedTuple):
    """What the default settings of a new run may depend on."""

    preset: str  # the name of the preset that the caller asked for
    presets: Mapping[str, Options]  # the game's presets for the learner's side, by name
    given: Options  # the settings that the caller gave
    members: int  # the number of the side's players who move one after another
    on_accelerator: bool
    most_games: int | None  # a limit on `games`, after a larger run did not fit the device


@dataclass(frozen=True)
class RunConfig:
    """The settings of any training run. Lengths count the learner's decisions over all games.

    A learner adds its own settings in a subclass that is also a frozen dataclass. Each needs a
    default, and holds a number, a string, None or a tuple of those.
    """

    # The names of float settings that reach the learner as traced scalars. Other values of these
    # then need no compiling, and can be vmapped over. All other settings are static.
    traced: ClassVar[tuple[str, ...]] = ()

    seed: int = option(0, "the seed of all randomness", 0, LARGEST_SEED)
    seeds: int = option(1, "train this many agents at once, from seed upwards", 1, 1024)
    steps: int = option(
        2_000_000, "decisions to train for, rounded up to whole chunks", 1, MOST_STEPS
    )
    episodes: int = option(
        0, "stop sooner, once so many games have ended; 0 for never", 0, MOST_STEPS
    )
    games: int = option(1024, "games played in parallel; a GPU takes more for a long run", 1, 2**24)
    chunk: int = option(16, "decisions of each game between two lines of metrics", 1, 2**16)

    encoding: str = option("", "the observation; by default the game's first")
    reward: str = option("game", "what the learner is paid: one of the game's rewards")
    hidden: tuple[int, ...] = option((64, 64), "widths of the network's layers", 1, 2**16)
    layer_norm: bool = option(True, "normalise each layer")
    network_each: bool = option(False, "give each player of a side a network of its own")
    bfloat16: bool = option(False, "do the matrix products in bfloat16")

    discount: float = option(0.99, "for each turn of a player, or each tick", 0, 1)
    anneal_steps: int = option(
        0, "decisions that the learner's schedules span; 0 for the whole run", 0, MOST_STEPS
    )

    pool: int = option(6, "in self-play, past versions of the other side to meet", 1, 16)
    snapshot_every: int = option(250_000, "decisions between additions to that pool", 1, MOST_STEPS)

    evaluate_every: int = option(
        1_000_000, "decisions between evaluations; 0 for none", 0, MOST_STEPS
    )
    evaluation_games: int = option(512, "fresh games in each evaluation", 1, 10**6)
    checkpoint_every: int = option(
        0, "decisions between checkpoints; 0 for one a minute", 0, MOST_STEPS
    )
    tensorboard: bool = option(False, "also write the metrics for TensorBoard")

    def __post_init__(self) -> None:
        check_options(self)
        for field in dataclasses.fields(self):
            vars(self)[field.name] = _plain(field.name, getattr(self, field.name))
        for name in self.traced:
            value = getattr(self, one_of("traced setting", name, vars(self)))
            if name in _SHARED or not isinstance(value, int | float):
                raise ValueError(f"{name} cannot be traced: only a learner's own numbers can")
            vars(self)[name] = float(value)
        if self.seed + self.seeds - 1 > LARGEST_SEED:
            raise ValueError(f"seed + seeds must be at most {LARGEST_SEED + 1:,}")
        if self.rounded_steps // self.games > LARGEST_INT:
            raise ValueError(f"steps must be at most {LARGEST_INT:,} for each game")

    @classmethod
    def defaults_for(cls, run: NewRun) -> Options:
        """Return the settings that a new run takes wherever its caller gives none.

        The games' presets are tuned for the library's default algorithm, so only their shared
        settings are taken. Override this to choose sizes by the device, for example.
        """
        preset = run.presets[one_of("preset", run.preset, run.presets)]
        return {name: value for name, value in preset.items() if name in _SHARED}

    @property
    def all_seeds(self) -> range:
        """The seed of each agent that the run trains."""
        return range(self.seed, self.seed + self.seeds)

    @property
    def rounded_steps(self) -> int:
        """The number of decisions in the whole run, which is a whole number of chunks."""
        return self.steps + -self.steps % self.chunk_steps

    @property
    def chunk_steps(self) -> int:
        """The number of decisions in one chunk."""
        return self.games * self.chunk


_SHARED = frozenset(field.name for field in dataclasses.fields(RunConfig))


def _plain(name: str, value: object) -> object:
    """Return a setting in a form that can be hashed, and that JSON gives back unchanged."""
    if isinstance(value, list | tuple):
        return tuple(_plain(name, part) for part in value)
    if getattr(value, "shape", None) == () and hasattr(value, "item"):  # a NumPy or JAX scalar
        return value.item()
    if not isinstance(value, int | float | str | None):
        raise ValueError(
            f"{name} must be a number, a string, None or a tuple of those, since a run folder "
            f"stores it; got {value!r}"
        )
    return value
