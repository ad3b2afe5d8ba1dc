"""Games and agents as they are typed: a name, then `:option=value,...`."""

import importlib
import inspect
import sys
from pathlib import Path
from typing import Any

import jaxgames
from jaxgames.core.options import build, options_of


def make_env(spec: str) -> "jaxgames.Env":
    """The env for, say, `ms_pacman:level_limit=3000`."""
    name, options = parse(spec)
    if "mazes" in options and not Path(str(options["mazes"])).exists():
        options["mazes"] = str(options["mazes"]).split("+")
    return jaxgames.make(name, **options)


def make_agent(env: "jaxgames.Env", side: str, spec: str) -> Any:
    """The agent for a name, a path or `module.name`, with its options."""
    name, options = (spec, {}) if Path(spec).exists() else parse(spec)
    module, _, attribute = name.rpartition(".")
    dotted = module and all(part.isidentifier() for part in name.split("."))
    if not dotted or Path(name).exists() or attribute == "safetensors":
        return jaxgames.agent(env, side, name, **options)
    sys.path.insert(0, str(Path.cwd()))
    try:
        found = getattr(importlib.import_module(module), attribute)
    except (ModuleNotFoundError, AttributeError) as error:
        raise ValueError(f"cannot import the agent {name!r}: {error}") from None
    if not callable(found):  # an agent that is ready
        return build(name, lambda: found, options=options)
    wanted = len(inspect.signature(found).parameters) > len(options_of(found))
    return build(name, found, *((env, side) if wanted else ()), options=options)


def parse(spec: str) -> tuple[str, dict[str, Any]]:
    """Split a spec into its name and options. Numbers joined by + make a tuple."""
    name, _, rest = spec.partition(":")
    options = {}
    for setting in filter(str.strip, rest.split(",")):
        key, equals, text = (part.strip() for part in setting.partition("="))
        if not equals or key in options:
            raise ValueError(
                f"expected {name}:option=value,... with each option once and lists as 1+2, "
                f"got {spec!r}"
            )
        options[key] = _value(text)
    return name.strip(), options


def spelled(value: Any) -> str:
    """An option's value as it would be typed."""
    return "+".join(map(str, value)) if isinstance(value, tuple) else str(value)


def _value(text: str) -> Any:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    for convert in (int, float, lambda text: tuple(int(part) for part in text.split("+"))):
        try:
            return convert(text)
        except ValueError:
            continue
    return text
