"""One game, kept as its start, actions and chance outcomes. docs/pictures.md gives the format."""

import io
import json
import os
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Generic

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from numpy.typing import NDArray

from jaxgames.arena.game import Agents, Episode, Move, begin, is_over, play_step
from jaxgames.arena.placement import one_device
from jaxgames.core.env import Env
from jaxgames.core.game import S
from jaxgames.core.options import build
from jaxgames.io.describe import describe_options
from jaxgames.io.files import write_atomically
from jaxgames.io.formats import Format, Record
from jaxgames.ops.control import select

if TYPE_CHECKING:
    from jaxgames.viz.film import Replay

FORMAT = Format(
    fields={
        "game": str,
        "variant": (str, type(None)),  # the env's class, if it only inherits the game's name
        "game_options": dict,
        "opening": object,
        "score": (int, float),
    },
    migrations=(lambda record: record | {"variant": None},),
)

_STEPS_PER_CALL = 128  # games of every length are played in chunks of this one compiled size
_MOST_STEPS_IN_NOTEBOOK = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Recording(Generic[S]):  # noqa: UP046 (S has a default)
    """A game that can be saved, stepped through and watched. `len` gives its number of steps."""

    env: Env[S]
    opening: object  # the first state, as `env.opening` gives it
    actions: NDArray[np.int32]  # [steps, ...] of both sides, as `env.join` gives them
    chances: NDArray[np.int32]  # [steps, n] as `env.chance` gives them

    def __len__(self) -> int:
        return len(self.actions)

    @property
    def states(self) -> S:
        """The state before each step and after the last, as NumPy arrays [steps + 1, ...]."""
        return self._replayed[0]

    def state(self, step: int) -> S:
        """Return the state after so many steps. -1 gives the last."""
        return jax.tree.map(lambda leaf: jnp.asarray(leaf[step]), self.states)

    @property
    def score(self) -> float:
        """The first side's score at the end. It is an int if the env's scores are integers."""
        return self.env.score(self.state(-1)).item()

    def replay(
        self, side: str | None = None, start: int = 0, stop: int | None = None, every: int = 1
    ) -> "Replay":
        """Return a film of the game, which can be saved as a GIF or shown in a notebook.

        Args:
            side: If given, the film shows only what this side knows.
            start: The first state to show.
            stop: The state to stop before, as in a slice.
            every: The steps from one frame to the next.
        """
        from jaxgames.viz.film import Replay

        return Replay(self.env, self.states, side, slice(start, stop), every)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that `jaxgames.load_recording` reads."""
        record: Record = {
            "game": self.env.name,
            "game_options": describe_options(self.env),
            "variant": _variant_name(type(self.env)),
            "opening": self.opening,
            "score": self.score,
        }
        # Zeros take no room once they are compressed, and steps on the last axis compress best.
        _, chance_mattered = self._replayed
        chances = np.where(chance_mattered[:, None], self.chances, 0)
        content = io.BytesIO()
        np.savez_compressed(
            content,
            record=json.dumps(FORMAT.stamp(record)).encode(),
            actions=self.actions.T.copy(),
            chances=chances.T.copy(),
        )
        write_atomically(Path(path).expanduser(), content.getvalue())

    @cached_property
    def _replayed(self) -> tuple[S, NDArray[np.bool_]]:
        """The `states`, and bool[steps]: whether chance made a difference to each step."""
        with jax.default_device(one_device("auto")):
            state = self.env.from_opening(self.opening)
            chunks = [(jax.tree.map(lambda x: x[None], state), np.zeros(1, bool))]
            for first in range(0, len(self), _STEPS_PER_CALL):
                # The last move pads the last chunk, and what it leads to is cut off below.
                steps = np.minimum(first + np.arange(_STEPS_PER_CALL), len(self) - 1)
                actions, chances = self.actions[steps], self.chances[steps]
                state, chunk = _replay_chunk(self.env, state, actions, chances)
                chunks.append(chunk)
        states, mattered = jax.tree.map(lambda *x: np.concatenate(x)[: len(self) + 1], *chunks)
        return states, mattered[1:]

    def __repr__(self) -> str:
        return f"a game of {self.env.name}: {len(self):,} steps, score {self.score:,}"

    def _repr_html_(self) -> str:
        shown = min(len(self), _MOST_STEPS_IN_NOTEBOOK)
        note = f"; the first {shown:,} are shown" if shown < len(self) else ""
        return f"{self.replay(stop=shown + 1)._repr_html_()}<br>{len(self):,} steps{note}"


def record(env: Env[S], agents: Agents, seed: int, number: int) -> Recording[S]:
    """Play game `number` of the match with this seed on the CPU, and return its recording.

    It is the match's own game only if both agents are `repeatable`, or replay logged actions.
    """
    with jax.default_device(one_device("auto")):
        # In a batch of one, the env and the agents take the same form as they do in a match.
        first = _begin_batch(env, agents, np.uint32(seed), np.full(1, number, np.int32))
        batch, chunks, over = first, [], False
        while not over:
            batch, over, moves = _record_chunk(env, agents, batch)
            chunks.append(moves)
        end, first_state = jax.tree.map(lambda x: np.asarray(x[0]), (batch, first.state))
    if end.illegal.any():
        sides = " or ".join(np.array(env.sides)[end.illegal])
        raise ValueError(f"the {sides} agent chose an illegal action on step {end.steps}")
    moves = jax.tree.map(lambda *x: np.concatenate(x)[: end.steps], *chunks)
    recording = Recording(env, env.opening(first_state), *moves)
    if not type(env).__module__.startswith("jaxgames."):
        _check_ending(recording, end.state)
    return recording


def load(path: Path, make: Callable[..., Env]) -> Recording:
    """Read a recording, and check that it plays out to its stored score.

    Args:
        path: A file that `Recording.save` wrote.
        make: Returns the env for a game's name and options, as `jaxgames.make` does.
    """
    text, actions, chances = _read_arrays(path)
    record = FORMAT.parse(path, text)
    try:
        recording = Recording(_make_env(record, make), record["opening"], actions, chances)
        if recording.score != record["score"]:
            raise ValueError(f"it plays out to {recording.score}, and not to {record['score']}")
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"cannot replay {path}: {error}") from None
    return recording


def _read_arrays(path: Path) -> tuple[bytes, NDArray[np.int32], NDArray[np.int32]]:
    """Return a file's JSON text, actions and chances, with the steps on the first axis."""
    content = io.BytesIO(path.read_bytes())
    try:
        with zipfile.ZipFile(content) as archive:  # reading a whole member checks its CRC
            text, actions, chances = (
                np.load(io.BytesIO(archive.read(f"{name}.npy")))
                for name in ("record", "actions", "chances")
            )
        actions, chances = actions.T, chances.T
        if len(actions) != len(chances) or not actions.dtype == chances.dtype == np.int32:
            raise ValueError
        return bytes(text.astype(bytes).item()), actions, chances
    except Exception:  # zipfile, zlib and NumPy have a dozen kinds of error for damaged bytes
        raise ValueError(f"{path} is damaged, or is no recording") from None


def _make_env(record: Record, make: Callable[..., Env]) -> Env:
    """Make a recording's env. A variant's class must be defined already: a file imports nothing."""
    game, variant, options = record["game"], record["variant"], record["game_options"]
    if variant is None:
        env = make(game, **options)
        upgraded = env.upgrade_options(options)
        return env if upgraded == options else make(game, **upgraded)
    found = [cls for cls in _subclasses(Env) if _variant_name(cls) == variant and cls.name == game]
    if not found:
        raise ValueError(
            f"it was played under the rules of {variant}, a subclass of {game}; "
            "import that class, and then call jaxgames.load_recording"
        )
    newest = found[-1]  # a notebook may have defined it again
    return build(variant, newest, options=newest.upgrade_options(options))


def _variant_name(cls: type[Env]) -> str | None:
    """Return the name of an env's class if the game's name does not tell it from its parent."""
    inherited = any(getattr(parent, "name", None) == cls.name for parent in cls.__bases__)
    return cls.__qualname__ if inherited else None


def _subclasses(cls: type) -> Iterator[type[Env]]:
    """Yield every class that descends from an env's class."""
    children: list[type] = cls.__subclasses__()
    for subclass in children:
        yield subclass
        yield from _subclasses(subclass)


def _check_ending(recording: Recording[S], played: S) -> None:
    """Refuse a recording that does not replay to the state in which its game ended.

    That happens if a user's `step_with` or `from_opening` disagrees with their `step` or `reset`.
    """
    pairs = zip(jax.tree.leaves(recording.state(-1)), jax.tree.leaves(played), strict=True)
    if not all(np.allclose(*pair, atol=1e-5, equal_nan=True) for pair in pairs):
        raise ValueError(
            f"a game of {type(recording.env).__name__} does not replay as it was played: its "
            "step_with and from_opening must follow the same rules as its step and reset"
        )


@jax.jit
def _begin_batch(env: Env, agents: Agents, seed: jax.Array, numbers: jax.Array) -> Episode:
    return jax.vmap(partial(begin, env, agents, seed))(numbers)


@jax.jit
def _record_chunk(env: Env, agents: Agents, batch: Episode) -> tuple[Episode, jax.Array, Move]:
    """Play on in a batch of one game. Return it, whether it is over, and each step's move."""

    def step(episode: Episode) -> tuple[Episode, Move]:
        after, move = play_step(env, episode, agents)
        return select(is_over(env, episode), episode, after), move

    batch, moves = lax.scan(lambda batch, _: jax.vmap(step)(batch), batch, length=_STEPS_PER_CALL)
    over = jax.vmap(partial(is_over, env))(batch)[0]
    return batch, over, jax.tree.map(lambda x: x[:, 0], moves)


@jax.jit
def _replay_chunk(
    env: Env[S], state: S, actions: jax.Array, chances: jax.Array
) -> tuple[S, tuple[S, jax.Array]]:
    """Replay some steps. Return the last state, and each step's state and whether chance mattered.

    Chance mattered if the step would have led to another state with all its chance set to 0.
    """

    def step(state: S, move: Move) -> tuple[S, tuple[S, jax.Array]]:
        real_and_zero = jnp.stack([move.chance, jnp.zeros_like(move.chance)])
        both, _ = jax.vmap(env.step_with, (None, None, 0))(state, move.action, real_and_zero)
        after = jax.tree.map(lambda x: x[0], both)
        mattered = jnp.array([(x[0] != x[1]).any() for x in jax.tree.leaves(both)]).any()
        return after, (after, mattered)

    return lax.scan(step, state, Move(actions, chances))
