"""One game, kept as its start, actions and chance outcomes. docs/pictures.md gives the format."""

import io
import json
import os
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from numpy.typing import NDArray

from jaxgames.arena.game import Agents, Game, Move, begin, is_over, play_step
from jaxgames.arena.placement import one_device
from jaxgames.core.env import Env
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
_STRETCH = 128  # steps in one compiled call


@dataclass(frozen=True, eq=False, repr=False)
class Recording:
    """A game that can be saved, stepped through and watched."""

    env: Env
    opening: Any  # as `env.opening` gives it
    actions: NDArray[np.int32]  # [step, ...]
    chances: NDArray[np.int32]  # [step, n]

    def __len__(self) -> int:
        return len(self.actions)

    @cached_property
    def states(self) -> Any:
        """The state before each step and after the last, stacked, as NumPy arrays."""
        return self._replayed[0]

    def state(self, step: int) -> Any:
        """The state after so many steps; -1 for the last."""
        return jax.tree.map(lambda column: jnp.asarray(column[step]), self.states)

    @property
    def score(self) -> Any:
        """Side 0's, at the end."""
        return self.env.score(self.state(-1)).item()

    def replay(
        self, side: str | None = None, start: int = 0, stop: int | None = None, every: int = 1
    ) -> "Replay":
        """A film of some of the steps; with a side, of what that side knows."""
        from jaxgames.viz.film import Replay

        return Replay(self.env, self.states, side, slice(start, stop), every)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that `jaxgames.load_recording` reads."""
        game: Record = {"game": self.env.name, "game_options": describe_options(self.env)}
        game["variant"] = _variant_name(type(self.env))
        record = FORMAT.stamp({**game, "opening": self.opening, "score": self.score})
        chances = np.where(self._replayed[1][:, None], self.chances, 0)  # zeros take no room
        content = io.BytesIO()
        np.savez_compressed(
            content,
            record=json.dumps(record).encode(),
            actions=self.actions.T.copy(),
            chances=chances.T.copy(),
        )
        write_atomically(Path(path).expanduser(), content.getvalue())

    @cached_property
    def _replayed(self) -> tuple[Any, NDArray[np.bool_]]:
        """The states, and the steps on which chance made a difference."""
        with jax.default_device(one_device("auto")):
            state = self.env.from_opening(self.opening)
            parts: list[Any] = [(jax.tree.map(lambda x: x[None], state), np.zeros(1, bool))]
            for first in range(0, len(self), _STRETCH):
                indices = np.minimum(first + np.arange(_STRETCH), len(self) - 1)
                state, part = _follow(
                    self.env, state, Move(self.actions[indices], self.chances[indices])
                )
                parts.append(part)
        states, mattered = jax.tree.map(lambda *x: np.concatenate(x)[: len(self) + 1], *parts)
        return states, mattered[1:]

    def __repr__(self) -> str:
        return f"a game of {self.env.name}: {len(self):,} steps, score {self.score:,}"

    def _repr_html_(self) -> str:
        shown = min(len(self), 1000)
        part = f"; the first {shown:,} are shown" if shown < len(self) else ""
        return f"{self.replay(stop=shown + 1)._repr_html_()}<br>{len(self):,} steps{part}"


def load(path: Path, make: Callable[..., Env]) -> Recording:
    """Read a recording, and check that it plays out to its stored score."""
    content = io.BytesIO(path.read_bytes())
    try:
        with zipfile.ZipFile(content) as archive:  # reading a whole member checks its CRC
            text, actions, chances = (
                np.load(io.BytesIO(archive.read(f"{name}.npy")))
                for name in ("record", "actions", "chances")
            )
        text, actions, chances = bytes(text.astype(bytes).item()), actions.T, chances.T
        if len(actions) != len(chances) or not actions.dtype == chances.dtype == np.int32:
            raise ValueError
    except Exception:  # zipfile, zlib and NumPy have a dozen kinds of error for damaged bytes
        raise ValueError(f"{path} is damaged, or is no recording") from None
    record = FORMAT.parse(path, text)
    try:
        recording = Recording(_make_env(record, make), record["opening"], actions, chances)
        if recording.score != record["score"]:
            raise ValueError(f"it plays out to {recording.score}, and not to {record['score']}")
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"cannot replay {path}: {error}") from None
    return recording


def _make_env(record: Record, make: Callable[..., Env]) -> Env:
    """Make a recording's env. A variant's class must be defined already: a file imports nothing."""
    game, variant, options = record["game"], record["variant"], record["game_options"]
    if variant is None:
        env = make(game, **options)
        upgraded = env.upgrade_options(options)
        return env if upgraded == options else make(game, **upgraded)
    found = [kind for kind in _subclasses(Env) if _variant_name(kind) == variant]
    if not (found := [kind for kind in found if kind.name == game]):
        raise ValueError(
            f"it was played under the rules of {variant}, a subclass of {game}; "
            "import that class, and then call jaxgames.load_recording"
        )
    kind = found[-1]  # a notebook may have defined it again
    return build(variant, kind, options=kind.upgrade_options(options))


def _variant_name(kind: type[Env]) -> str | None:
    """Return the name of an env's class if the game's name does not tell it from its parent."""
    inherited = any(getattr(parent, "name", None) == kind.name for parent in kind.__bases__)
    return kind.__qualname__ if inherited else None


def _subclasses(kind: type[Any]) -> Iterator[type[Env]]:
    for subclass in kind.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)


def record(env: Env, agents: Agents, seed: int, number: int) -> Recording:
    """Go through game `number` of the match with this seed, on the CPU, and keep its moves."""
    with jax.default_device(one_device("auto")):
        first = _begin(env, agents, np.uint32(seed), np.full(1, number, np.int32))
        games, parts, over = first, [], False
        while not over:
            games, over, moves = _play(env, agents, games)
            parts.append(moves)
        end, start = jax.tree.map(lambda x: np.asarray(x[0]), (games, first.state))
    if end.illegal.any():
        sides = " or ".join(np.array(env.sides)[end.illegal])
        raise ValueError(f"the {sides} agent chose an illegal action on step {end.steps}")
    moves = jax.tree.map(lambda *x: np.concatenate(x)[: end.steps], *parts)
    recording = Recording(env, env.opening(start), *moves)
    if not type(env).__module__.startswith("jaxgames."):
        _check_ending(recording, end.state)
    return recording


def _check_ending(recording: Recording, state: Any) -> None:
    """Refuse a user's env whose replay leaves its own rules, as with an inherited `step_with`."""
    pairs = zip(jax.tree.leaves(recording.state(-1)), jax.tree.leaves(state), strict=True)
    if not all(np.allclose(*pair, atol=1e-5, equal_nan=True) for pair in pairs):
        raise ValueError(
            f"a game of {type(recording.env).__name__} does not replay as it was played: its "
            "step_with and from_opening must follow the same rules as its step and reset"
        )


@jax.jit
def _begin(env: Env, agents: Agents, seed: jax.Array, numbers: jax.Array) -> Game:
    return jax.vmap(partial(begin, env, agents, seed))(numbers)


@jax.jit
def _play(env: Env, agents: Agents, games: Game) -> tuple[Game, jax.Array, Move]:
    def step(game: Game) -> tuple[Game, Move]:
        after, move = play_step(env, game, agents)
        return select(is_over(env, game), game, after), move

    games, moves = lax.scan(lambda games, _: jax.vmap(step)(games), games, length=_STRETCH)
    return games, jax.vmap(partial(is_over, env))(games)[0], jax.tree.map(lambda x: x[:, 0], moves)


@jax.jit
def _follow(env: Env, state: Any, moves: Move) -> Any:
    def step(state: Any, move: Move) -> Any:
        chances = jnp.stack([move.chance, jnp.zeros_like(move.chance)])
        both = jax.vmap(env.step_with, (None, None, 0))(state, move.action, chances)[0]
        after = jax.tree.map(lambda x: x[0], both)
        return after, (
            after,
            jnp.array([(x[0] != x[1]).any() for x in jax.tree.leaves(both)]).any(),
        )

    return lax.scan(step, state, moves)
