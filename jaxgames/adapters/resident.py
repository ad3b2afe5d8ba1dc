"""Where an adapter's games live between steps, and how they survive a copy, a pickle or a fork."""

import contextlib
import pickle
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol, Self, TypeVar, cast

import cloudpickle
import jax
import numpy as np

from jaxgames import registry
from jaxgames.adapters import forks
from jaxgames.adapters.packing import Packed, device_for
from jaxgames.ops.gpu_memory import allocate_on_demand

T = TypeVar("T")


class Program(Protocol):
    """All of an adapter that uses JAX. It keeps no state, and its methods take plain data."""

    def recipe(self) -> Callable[[], Self]:
        """Return a function that makes this program again, with no need of any file or name."""


P = TypeVar("P", bound=Program)


class Resident[P: Program]:
    """The program that `recipe` makes for one game or a batch of `games`, and their state.

    A deep copy shares the compiled program. A pickle holds its recipe, and compiles on first use.
    """

    def __init__(self, recipe: Callable[[], P], games: int | None) -> None:
        self._recipe, self._games = recipe, games
        self._programs: dict[int, P] = {}  # by `forks.depth`; a parent's is left untouched
        self.packed: Packed | None = None

    @property
    def program(self) -> P:
        """The program, in this process if JAX can run here."""
        depth = forks.depth()
        if depth not in self._programs:
            allocate_on_demand()  # the trainer beside an adapter may want the GPU too
            self._programs[depth] = self._start_remote() if depth else self._start_here()
        return self._programs[depth]

    @property
    def state(self) -> Packed:
        """The packed state of the games, which must have begun."""
        return started(self.packed)

    def _start_here(self) -> P:
        device = device_for(self._games)
        with jax.default_device(device) if device else contextlib.nullcontext():
            program = self._recipe()
        self._recipe = program.recipe()
        return program

    def _start_remote(self) -> P:
        recipe = cloudpickle.dumps(partial(_with_games, registry.users_games(), self._recipe))
        return cast(P, forks.Remote(recipe, cpu_only=self._games is None))

    def __deepcopy__(self, memo: dict[int, object]) -> "Resident[P]":
        copy = Resident(self._recipe, self._games)
        copy._programs, copy.packed = self._programs, self.packed  # a step makes new arrays
        return copy

    def __getstate__(self) -> dict[str, Any]:
        # The recipe stays in bytes, so that loading starts no back end.
        return vars(self) | {
            "_recipe": partial(_from_pickle, cloudpickle.dumps(self._recipe)),
            "_programs": {},
            "packed": self.packed and {kind: np.asarray(x) for kind, x in self.packed.items()},
        }


def _from_pickle(recipe: bytes) -> Any:
    return pickle.loads(recipe)()


def _with_games[P: Program](games: dict[str, registry.Entry], recipe: Callable[[], P]) -> P:
    for name, entry in games.items():
        registry.register(name, *entry)
    return recipe()


def started[T](value: T | None) -> T:
    """Return the value, or raise a RuntimeError if there is none before the first `reset`."""
    if value is None:
        raise RuntimeError("call reset first")
    return value
