"""Envs and agents as JSON, enough to tell on another day whether they are the same."""

import dataclasses
import functools
import hashlib
import inspect
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from jaxgames.core.env import Env

_DEPTH = 8  # objects may refer to each other in a ring


def describe_options(instance: Any, depth: int = _DEPTH) -> dict[str, Any]:
    """An object's attributes, but for its env and side."""
    if dataclasses.is_dataclass(instance) and "__dataclass_fields__" in vars(type(instance)):
        parts = {
            field.name: getattr(instance, field.name) for field in dataclasses.fields(instance)
        }
    else:
        parts = getattr(instance, "__dict__", {})
    kept = (name for name, part in parts.items() if name != "side" and not isinstance(part, Env))
    return {name: describe(parts[name], depth - 1) for name in kept}


def describe(value: Any, depth: int = _DEPTH) -> Any:
    """Plain values as they are, arrays by their checksum, and objects by class and attributes."""
    match value:
        case None | bool() | int() | float() | str():
            return value
        case jax.Array() if jax.numpy.issubdtype(value.dtype, jax.dtypes.prng_key):
            return describe(jax.random.key_data(value))
        case jax.Array() | np.ndarray() | np.generic():
            return hashlib.sha256(np.asarray(value).tobytes()).hexdigest()[:16]
        case _ if hasattr(value, "as_option"):  # a map
            return value.as_option()
        case _ if depth <= 0:
            return type(value).__name__
        case Mapping():
            return {str(name): describe(part, depth - 1) for name, part in value.items()}
        case list() | tuple():
            return [describe(part, depth - 1) for part in value]
        case functools.partial():
            return describe([value.func, value.args, value.keywords], depth)
        case _ if inspect.ismethod(value):
            return describe(value.__self__, depth)
        case _ if hasattr(value, "__name__"):  # a function, a class or a module
            return value.__name__
    return {"class": type(value).__name__, **describe_options(value, depth)}
