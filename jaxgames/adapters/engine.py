"""`Engine`: an adapter's program and its games' state, in a form that survives copies and forks."""

import contextlib
import pickle
from collections.abc import Callable
from functools import partial
from typing import Protocol, Self, cast

import cloudpickle
import jax
import numpy as np

from jaxgames import registry
from jaxgames.adapters import forks
from jaxgames.adapters.packing import Packed, device_for
from jaxgames.ops.gpu_memory import allocate_on_demand


class Program(Protocol):
    """All of an adapter's JAX code.

    A program keeps no state, and its methods take and return data that can be pickled. So it can
    run in another process just as well as in this one.
    """

    def factory(self) -> Callable[[], Self]:
        """Return a function that builds this program again, with no need of any file or name."""


class Engine[P: Program]:
    """A program that is built on first use, and the packed state of the games that it plays.

    A deep copy shares the compiled program. A pickle holds the program's factory, and compiles
    again on first use. After a fork, the program runs in a fresh interpreter: see `forks`.

    Attributes:
        packed: The state of the games, or None before the first reset. The adapter sets it.
    """

    def __init__(self, factory: Callable[[], P], num_envs: int | None) -> None:
        """Take a function that builds the program, and the batch size, or None for one game."""
        self._factory, self._num_envs = factory, num_envs
        # By `forks.depth`. A forked process must neither call nor free its parent's program.
        self._programs: dict[int, P] = {}
        self.packed: Packed | None = None

    @property
    def program(self) -> P:
        """The program itself or, if JAX cannot run in this process, a proxy for it."""
        depth = forks.depth()
        if depth not in self._programs:
            allocate_on_demand()  # the trainer beside an adapter may want the GPU too
            self._programs[depth] = self._build_remote() if depth else self._build_here()
        return self._programs[depth]

    @property
    def state(self) -> Packed:
        """The packed state of the games. Reading it before the first reset is a RuntimeError."""
        return require_reset(self.packed)

    def _build_here(self) -> P:
        device = device_for(self._num_envs)
        with jax.default_device(device) if device else contextlib.nullcontext():
            program = self._factory()
        self._factory = program.factory()
        return program

    def _build_remote(self) -> P:
        factory = partial(_register_and_build, registry.users_games(), self._factory)
        return cast(P, forks.Remote(cloudpickle.dumps(factory), cpu_only=self._num_envs is None))

    def __deepcopy__(self, memo: dict[int, object]) -> "Engine[P]":
        copy = Engine(self._factory, self._num_envs)
        copy._programs, copy.packed = self._programs, self.packed  # a step makes new arrays
        return copy

    def __getstate__(self) -> dict[str, object]:
        # The factory stays in bytes, so that loading the pickle starts no JAX back end.
        return vars(self) | {
            "_factory": partial(_unpickle_and_build, cloudpickle.dumps(self._factory)),
            "_programs": {},
            "packed": self.packed and {dtype: np.asarray(x) for dtype, x in self.packed.items()},
        }


def require_reset[T](value: T | None) -> T:
    """Return a value that `reset` sets, or raise a RuntimeError if it is still None."""
    if value is None:
        raise RuntimeError("call reset first")
    return value


def _unpickle_and_build(pickled_factory: bytes) -> Program:
    return pickle.loads(pickled_factory)()


def _register_and_build[P: Program](
    games: dict[str, registry.Entry], factory: Callable[[], P]
) -> P:
    """Build a program in a fresh interpreter, which does not know the user's games yet."""
    for name, entry in games.items():
        registry.register(name, *entry)
    return factory()
