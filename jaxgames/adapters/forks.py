"""Running an adapter's JAX code for a process that was forked, in which JAX cannot run.

A fork inherits JAX without its threads, so it hangs or aborts at its first computation. Gymnasium's
async vector env and SuperSuit fork their workers. Such a worker starts a fresh interpreter, and
calls the adapter's program there. Asking for the spawn start method instead would change a global
setting, and break every script that has no `if __name__ == "__main__"`.
"""

import os
import pickle
import signal
import subprocess
import sys
import traceback
import weakref
from collections.abc import Callable
from functools import partial
from multiprocessing import Pipe
from multiprocessing.connection import Connection

_depth = 0


def depth() -> int:
    """Return how many forks lie between this process and the one that imported JAX."""
    return _depth


def _note_fork() -> None:
    global _depth
    _depth += "jax" in sys.modules


if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(after_in_child=_note_fork)


class Remote:
    """Forward method calls to an object in a fresh interpreter, which ends with this one.

    `recipe` is the pickle of a function that makes the object. With `cpu_only`, the interpreter
    leaves any GPU alone.
    """

    def __init__(self, recipe: bytes, cpu_only: bool) -> None:
        self._connection, theirs = Pipe()
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-c", f"import {__name__} as it; it.serve({theirs.fileno()})"],
                env=environment | {"JAX_PLATFORMS": "cpu"} if cpu_only else environment,
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
            )
        weakref.finalize(self, _stop, process, os.getpid())
        self._call("", recipe)

    def __getattr__(self, method: str) -> Callable[..., object]:
        return partial(self._call, method)

    def _call(self, method: str, *args: object) -> object:
        try:
            self._connection.send((method, args))
            result = self._connection.recv()
        except (EOFError, ConnectionError):
            raise RuntimeError("the process that runs this adapter's games has ended") from None
        if isinstance(result, Exception):
            raise result
        return result


def _stop(process: subprocess.Popen[bytes], owner: int) -> None:
    if os.getpid() == owner:
        process.kill()
        process.wait()


def serve(descriptor: int) -> None:
    """Answer the calls of a `Remote`, of which the first brings its recipe, until it hangs up."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the caller to handle
    import jax
    import numpy as np

    connection, target = Connection(descriptor), None
    try:
        while True:
            method, args = connection.recv()
            try:
                if target is None:
                    target, result = pickle.loads(*args)(), None
                else:
                    result = jax.tree.map(
                        lambda x: np.asarray(x) if isinstance(x, jax.Array) else x,
                        getattr(target, method)(*args),
                    )
            except Exception as error:
                error.add_note(traceback.format_exc())
                result = error
            connection.send(result)
    except (EOFError, ConnectionError):
        return
