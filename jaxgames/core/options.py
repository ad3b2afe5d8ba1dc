"""Options of games, agents and training: declared on a dataclass, and checked in one place."""

import dataclasses
import inspect
import math
import numbers
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

type Options = Mapping[str, Any]  # keyword arguments from a user, by name

LARGEST_INT = 2**31 - 1
LARGEST_SEED = 2**32 - 1


def option[T](default: T, help: str, low: float = 0, high: float = LARGEST_INT) -> T:
    """Return a dataclass field that users may set. A number must lie from `low` to `high`."""
    return dataclasses.field(default=default, metadata={"help": help, "range": (low, high)})


def map_option(help: str) -> Any:
    """Return a field that takes a map file, or None for the game's own, and later holds tables."""
    return dataclasses.field(default=None, repr=False, metadata={"help": help})


def check_options(instance: "DataclassInstance") -> None:
    """Check every `option` of a dataclass, and turn NumPy numbers into plain ones."""
    for field in dataclasses.fields(instance):
        if "range" in field.metadata:
            value = getattr(instance, field.name)
            plain = _check_value(field.name, value, field.default, *field.metadata["range"])
            object.__setattr__(instance, field.name, plain)


def _check_value(name: str, value: object, default: object, low: float, high: float) -> object:
    """Check a value's range, and return it as the type of its default."""
    match default:
        case bool():
            if value not in (True, False):
                raise ValueError(f"{name} must be true or false, got {value!r}")
            return bool(value)
        case int():
            return whole_number(name, value, low, high)
        case float():
            if isinstance(value, bool) or not isinstance(value, numbers.Real):
                value = repr(value)
            elif math.isfinite(value) and low <= float(value) <= high:
                return float(value)
            raise ValueError(f"{name} must be a number from {low:g} to {high:g}, got {value}")
        case tuple():
            parts = value if isinstance(value, list | tuple) else [value]
            return tuple(whole_number(f"each of {name}", part, low, high) for part in parts)
    return value


def whole_number(name: str, value: Any, low: float = 0, high: float = LARGEST_INT) -> int:
    """Return `value` as an int, or raise a ValueError that gives the allowed range."""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and low <= value <= high and value == int(value)):
        raise ValueError(f"{name} must be a whole number from {low:,} to {high:,}, got {value!r}")
    return int(value)


def one_of(kind: str, name: object, valid: Collection[str]) -> str:
    """Return `name` if it is valid, or raise a ValueError that lists the valid names."""
    if not isinstance(name, str) or name not in valid:
        choices = f"choose from {', '.join(valid)}" if valid else "there are none"
        raise ValueError(f"unknown {kind} {name!r}; {choices}")
    return name


def options_of(factory: Callable[..., object]) -> dict[str, Any]:
    """Return the default of each argument of a class or function that has one."""
    parameters = inspect.signature(factory).parameters.values()
    return {each.name: each.default for each in parameters if each.default is not each.empty}


def build[T](name: str, factory: Callable[..., T], *args: object, options: Options) -> T:
    """Return `factory(*args, **options)`. An unknown option is refused with the valid ones."""
    parameters = inspect.signature(factory).parameters.values()
    if not any(each.kind is each.VAR_KEYWORD for each in parameters):
        for given in options:
            one_of(f"{name} option", given, options_of(factory))
    try:
        inspect.signature(factory).bind(*args, **options)
    except TypeError as error:
        raise ValueError(f"cannot make {name}{inspect.signature(factory)}: {error}") from None
    return factory(*args, **options)


@contextmanager
def extra(name: str) -> Iterator[None]:
    """Turn a failed import inside the block into advice to install the extra of this name."""
    try:
        yield
    except ModuleNotFoundError as error:
        advice = f"install jaxgames with its extra, as in: pip install '.[{name}]'"
        raise ValueError(f"{error.name} is missing; {advice}") from None
