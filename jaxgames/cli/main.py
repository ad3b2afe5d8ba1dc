"""The `jaxgames` command: parsing, start-up and errors."""

import contextlib
import dataclasses
import io
import os
import re
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

import tyro

import jaxgames
from jaxgames.cli.commands import Agents, Bench, Match, Play, Tournament, Watch
from jaxgames.cli.train import Train
from jaxgames.core.options import one_of
from jaxgames.ops.gpu_memory import allocate_on_demand

COMMANDS: dict[str, type] = {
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
    """Run a command, and return its exit status.

    Args:
        arguments: The words after `jaxgames`, by default those of this process.

    Returns:
        0 for success, 2 for a mistake in the command, 1 for a failure of the system such as a
        missing file, 130 after Ctrl-C, and 141 if the reader of the output has gone.
    """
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
    """Return the text of `jaxgames --help`."""
    commands = "\n".join(f"  {name:12}{command.__doc__}" for name, command in COMMANDS.items())
    return f"usage: jaxgames COMMAND [--help]\n\n{jaxgames.__doc__}\n\n{commands}"


def _parse(name: str, arguments: list[str]) -> Callable[[], None]:
    """Return the command with its flags filled in, or raise a ValueError of one line."""
    command_class = COMMANDS[one_of("command", name, COMMANDS)]
    valid = [*_flags(command_class), "--help"]
    given = [word.partition("=")[0].replace("_", "-") for word in arguments if word[:2] == "--"]
    for flag in given:
        one_of("option", flag, valid)
    command = _parse_with_tyro(command_class, f"jaxgames {name}", arguments)
    # Some commands must tell a flag that was typed with its default value from one left out.
    if hasattr(command, "typed"):
        typed = tuple(flag[2:].removeprefix("no-").replace("-", "_") for flag in given)
        return dataclasses.replace(command, typed=typed)
    return command


def _parse_with_tyro(command_class: type, program: str, arguments: list[str]) -> Any:
    """Return an instance of a command's dataclass, with tyro's complaints raised as ValueErrors."""
    markers = (tyro.conf.PositionalMetavarFromFieldName,)
    try:
        with contextlib.redirect_stderr(io.StringIO()) as complaint:
            return tyro.cli(command_class, prog=program, args=arguments, config=markers)
    except SystemExit as stop:
        if not stop.code:  # it has printed the help
            raise
    without_colours_or_box = re.sub(r"\x1b\[.*?m|[\u2500-\u257f]", "", complaint.getvalue())
    raise ValueError(" ".join(without_colours_or_box.split()))


def _flags(command_class: type) -> list[str]:
    """Return every flag that a command takes, with its aliases and those of nested dataclasses."""
    flags = []
    for field in dataclasses.fields(command_class):
        nested = field.default_factory
        if isinstance(nested, type) and dataclasses.is_dataclass(nested):
            flags += _flags(nested)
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
