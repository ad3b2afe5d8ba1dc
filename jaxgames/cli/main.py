"""The `jaxgames` command: parsing, start-up and errors."""

import contextlib
import dataclasses
import io
import os
import re
import signal
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import tyro

import jaxgames
from jaxgames.cli.commands import Agents, Bench, Match, Play, Tournament, Watch
from jaxgames.cli.train import Train
from jaxgames.core.options import one_of
from jaxgames.ops.gpu_memory import allocate_on_demand

COMMANDS: dict[str, Any] = {
    "train": Train,
    "match": Match,
    "tournament": Tournament,
    "watch": Watch,
    "play": Play,
    "agents": Agents,
    "bench": Bench,
}

# These fill a GPU, and reserving its memory at the start keeps that from fragmenting.
_PREALLOCATING = ("train", "bench")

# The statuses that a shell gives to a program ended by SIGINT and by SIGPIPE.
_INTERRUPTED = 128 + signal.SIGINT
_BROKEN_PIPE = 128 + 13

_SECONDS_TO_DISCONNECT = 2


def console() -> NoReturn:
    """Run the command line, and end the process with the command's status.

    After Ctrl-C or a broken pipe the command has cleaned up, so the process ends at once. A normal
    exit would wait for any thread that is still inside XLA, and write to the broken pipe again.
    """
    status = main()
    if status not in (_INTERRUPTED, _BROKEN_PIPE):
        sys.exit(status)
    try:
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(OSError):
                stream.flush()
        if os.environ.get("JAXGAMES_COORDINATOR"):
            _disconnect()
    finally:
        os._exit(status)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    try:
        try:
            _run(name, rest)
        finally:
            sys.stdout.flush()  # a write that fails must do so here, and not as Python exits
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        return _BROKEN_PIPE
    except (ValueError, OSError) as error:
        print(f"jaxgames: {error}", file=sys.stderr)
        return 2 if isinstance(error, ValueError) else 1
    except KeyboardInterrupt:
        return _INTERRUPTED
    return 0


def _run(name: str, arguments: list[str]) -> None:
    if name in ("-h", "--help", "--version"):
        print(jaxgames.__version__ if name == "--version" else _overview())
        return
    command = _parse(name, arguments)
    if name not in _PREALLOCATING:
        allocate_on_demand()
    _start_jax()
    command()


def _overview() -> str:
    commands = "\n".join(f"  {name:12}{command.__doc__}" for name, command in COMMANDS.items())
    return f"usage: jaxgames COMMAND [--help]\n\n{jaxgames.__doc__}\n\n{commands}"


def _parse(name: str, arguments: list[str]) -> Any:
    command = COMMANDS[one_of("command", name, COMMANDS)]
    flags = [*_flags(command), "--help"]
    given = [word.partition("=")[0].replace("_", "-") for word in arguments if word[:2] == "--"]
    for flag in given:
        one_of("option", flag, flags)
    try:
        with contextlib.redirect_stderr(io.StringIO()) as complaint:
            markers = (tyro.conf.PositionalMetavarFromFieldName,)
            parsed = tyro.cli(command, prog=f"jaxgames {name}", args=arguments, config=markers)
        typed = tuple(flag[2:].removeprefix("no-").replace("-", "_") for flag in given)
        return dataclasses.replace(parsed, typed=typed) if hasattr(parsed, "typed") else parsed
    except SystemExit as stop:
        if not stop.code:
            raise
    # tyro draws a coloured box around its message.
    raise ValueError(
        " ".join(re.sub(r"\x1b\[.*?m|[\u2500-\u257f]", "", complaint.getvalue()).split())
    )


def _flags(command: Any) -> list[str]:
    flags = []
    for field in dataclasses.fields(command):
        if dataclasses.is_dataclass(field.default_factory):
            flags += _flags(field.default_factory)
            continue
        markers = getattr(field.type, "__metadata__", ())
        flags += [alias for marker in markers for alias in getattr(marker, "aliases", None) or ()]
        if tyro.conf.Positional not in markers and tyro.conf.Suppress not in markers:
            prefixes = ("--", "--no-") if field.type is bool else ("--",)
            flags += [prefix + field.name.replace("_", "-") for prefix in prefixes]
    return flags


def _start_jax() -> None:
    """Join the other processes if there are any, and otherwise keep compiled programs on disk.

    Only the first process writes to JAX's cache, so on disks that are not shared it alone would
    skip a compilation, and the others would wait for it there for ever.
    """
    import jax

    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
    if address := os.environ.get("JAXGAMES_COORDINATOR"):
        _connect(address)
    elif "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "jaxgames")
        jax.config.update("jax_compilation_cache_dir", str(cache))


def _connect(address: str) -> None:
    """Join the processes whose coordinator is at `address`."""
    import jax

    if not {"JAXGAMES_PROCESSES", "JAXGAMES_PROCESS"} <= set(os.environ):
        raise ValueError("JAXGAMES_COORDINATOR needs JAXGAMES_PROCESSES and JAXGAMES_PROCESS too")
    # The libraries that connect processes write to descriptor 1, which is for results.
    sys.stdout = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    jax.distributed.initialize(
        address,
        num_processes=int(os.environ["JAXGAMES_PROCESSES"]),
        process_id=int(os.environ["JAXGAMES_PROCESS"]),
        # JAX's own default would listen on every interface.
        coordinator_bind_address=os.environ.get("JAX_COORDINATOR_BIND_ADDRESS") or address,
        cluster_detection_method="deactivate",
    )


def _disconnect() -> None:
    """Leave together with the other processes if they are stopping too, so that none aborts."""
    import jax

    leaving = threading.Thread(target=jax.distributed.shutdown, daemon=True)
    leaving.start()
    leaving.join(_SECONDS_TO_DISCONNECT)
