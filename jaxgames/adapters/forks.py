"""A way to run an adapter's JAX code on behalf of a forked process, in which JAX cannot run.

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


def _count_fork() -> None:
    global _depth
    if "jax" in sys.modules:
        _depth += 1


if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(after_in_child=_count_fork)


class Remote:
    """A proxy that forwards method calls to an object in a fresh interpreter.

    The interpreter ends when the proxy is freed or this process exits.
    """

    def __init__(self, pickled_factory: bytes, cpu_only: bool) -> None:
        """Start the interpreter, and build the object there.

        Args:
            pickled_factory: The pickle of a function that returns the object.
            cpu_only: Whether the interpreter should leave any GPU alone.
        """
        self._connection, server_end = Pipe()
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
        if cpu_only:
            environment["JAX_PLATFORMS"] = "cpu"
        with server_end:
            descriptor = server_end.fileno()
            process = subprocess.Popen(
                [sys.executable, "-c", f"from {__name__} import serve; serve({descriptor})"],
                env=environment,
                stdin=subprocess.DEVNULL,
                pass_fds=[descriptor],
            )
        weakref.finalize(self, _stop, process, os.getpid())
        self._call("", pickled_factory)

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


def _stop(process: subprocess.Popen[bytes], owner_pid: int) -> None:
    if os.getpid() == owner_pid:  # a further fork inherits the finaliser, but not the process
        process.kill()
        process.wait()


def serve(descriptor: int) -> None:
    """Answer a `Remote`'s calls on a file descriptor, until it closes its end of the pipe.

    The first call brings the pickled factory of the object that all later calls go to. JAX arrays
    are sent back as NumPy arrays, and an exception is sent back for the caller to raise.
    """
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
