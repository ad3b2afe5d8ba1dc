"""The `jaxgames` command: parsing, start-up and errors."""

import contextlib
import dataclasses
import io
import os
import re
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tyro

import jaxgames
from jaxgames.cli.commands import Agents, Bench, Match, Play, Tournament, Train, Watch
from jaxgames.core.options import one_of

COMMANDS: dict[str, Any] = {
    "train": Train,
    "match": Match,
    "tournament": Tournament,
    "watch": Watch,
    "play": Play,
    "agents": Agents,
    "bench": Bench,
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and give its exit status."""
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if name in ("-h", "--help", "--version"):
        print(jaxgames.__version__ if name == "--version" else _overview())
        return 0
    try:
        command = _parse(name, rest)
        _start_jax()
        command()
    except (ValueError, OSError) as error:
        print(f"jaxgames: {error}", file=sys.stderr)
        return 2 if isinstance(error, ValueError) else 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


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
    """Keep compiled programs between runs, and join the other processes if there are any."""
    import jax

    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "jaxgames")
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        jax.config.update("jax_compilation_cache_dir", str(cache))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
    if address := os.environ.get("JAXGAMES_COORDINATOR"):
        if not {"JAXGAMES_PROCESSES", "JAXGAMES_PROCESS"} <= set(os.environ):
            raise ValueError(
                "JAXGAMES_COORDINATOR needs JAXGAMES_PROCESSES and JAXGAMES_PROCESS too"
            )
        # The libraries that connect processes write to descriptor 1, which is for results.
        sys.stdout = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)
        jax.distributed.initialize(
            address,
            num_processes=int(os.environ["JAXGAMES_PROCESSES"]),
            process_id=int(os.environ["JAXGAMES_PROCESS"]),
            coordinator_bind_address=address,
            cluster_detection_method="deactivate",
        )
