"""The strings that name a game or an agent with its options, such as `mcts:simulations=200`.

Python calls and the command line share this parser. It imports no JAX, so `--help` stays quick.
"""

import importlib
import inspect
from pathlib import Path

from jaxgames.core.options import Options, build, options_of

type Value = bool | int | float | tuple[int, ...] | str


def parse(spec: str) -> tuple[str, dict[str, Value]]:
    """Split `name:option=value,...` into the name and the options.

    A value is read as true or false, an int, a float, ints joined by `+`, or else a string.
    """
    name, _, settings = spec.partition(":")
    options = {}
    for setting in filter(str.strip, settings.split(",")):
        option, equals, text = (part.strip() for part in setting.partition("="))
        if not equals or option in options:
            raise ValueError(
                f"expected {name}:option=value,... with each option once and lists as 1+2, "
                f"got {spec!r}"
            )
        options[option] = _parse_value(text)
    return name.strip(), options


def parse_agent(spec: str) -> tuple[str, dict[str, Value]]:
    """Do as `parse`, except that an existing path stays whole, even if it has a colon."""
    return (spec, {}) if path_exists(spec) else parse(spec)


def format_value(value: object) -> str:
    """Return an option's value as it is written in a spec."""
    return "+".join(map(str, value)) if isinstance(value, tuple) else str(value)


def path_exists(name: str | Path) -> bool:
    """Return whether a name is that of a file or a folder, with `~` for the home folder."""
    return Path(name).expanduser().exists()


def is_import_path(name: str) -> bool:
    """Return whether a name has the form `module.name`, and is not that of a file."""
    is_dotted = "." in name and all(part.isidentifier() for part in name.split("."))
    return is_dotted and not name.endswith(".safetensors") and not path_exists(name)


def import_agent(name: str, env: object, side: str, options: Options) -> object:
    """Import `module.name`, and return the agent that it is or makes.

    Args:
        name: The import path of an agent, or of a class or function that makes one.
        env: With `side`, the first arguments of a class or function that requires any.
        side: The side that the agent is to play.
        options: Keyword arguments for the class or function.
    """
    module, _, attribute = name.rpartition(".")
    try:
        found = getattr(importlib.import_module(module), attribute)
    except (ModuleNotFoundError, AttributeError) as error:
        raise ValueError(f"cannot import the agent {name!r}: {error}") from None
    if not callable(found):  # it is an agent already, so `build` refuses any option
        return build(name, lambda: found, options=options)
    requires_arguments = len(inspect.signature(found).parameters) > len(options_of(found))
    arguments = (env, side) if requires_arguments else ()
    return build(name, found, *arguments, options=options)


def _parse_value(text: str) -> Value:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    for convert in (int, float, _parse_ints):
        try:
            return convert(text)
        except ValueError:
            continue
    return text


def _parse_ints(text: str) -> tuple[int, ...]:
    return tuple(int(part) for part in text.split("+"))
