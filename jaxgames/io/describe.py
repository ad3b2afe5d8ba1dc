"""Envs and agents as JSON, enough to tell on another day whether they are the same.

An object is described by its class's name and its attributes. These descriptions are stored in run
folders and tournaments, so renaming one of the library's agents or options needs a migration.
"""

import dataclasses
import functools
import hashlib
import inspect
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from jaxgames.core.env import Env
from jaxgames.core.options import options_of
from jaxgames.io.formats import Record

# The entry that lists the options that were left at their defaults. No attribute has this name.
AT_DEFAULT = "at default"

DEPTH = 8  # objects may refer to each other in a ring


def attributes(instance: object) -> dict[str, Any]:
    """Return an object's attributes, without its env, its side and fields marked as not stored."""
    if dataclasses.is_dataclass(instance) and "__dataclass_fields__" in vars(type(instance)):
        fields = [f for f in dataclasses.fields(instance) if f.metadata.get("stored", True)]
        parts = {field.name: getattr(instance, field.name) for field in fields}
    else:
        parts = getattr(instance, "__dict__", {})
    return {
        name: part for name, part in parts.items() if name != "side" and not isinstance(part, Env)
    }


def seed_played(agent: object) -> int | None:
    """Return the seed of an agent's network, if that was taken from a run with several seeds."""
    weights = getattr(agent, "weights", None)
    if isinstance(weights, tuple) and weights:  # a search, whose first is its own network
        return seed_played(weights[0])
    return getattr(agent, "seed_of_run", None)


def describe_options(instance: object, depth: int = DEPTH) -> Record:
    """Describe each of an object's attributes."""
    return {name: describe(part, depth - 1) for name, part in attributes(instance).items()}


def describe_defaults(instance: object, depth: int = DEPTH) -> Record:
    """Describe the default of each attribute that has one in the object's constructor."""
    kind = type(instance)
    defaults = options_of(kind) if inspect.isfunction(kind.__init__) else {}
    for each in dataclasses.fields(instance) if dataclasses.is_dataclass(instance) else ():
        if each.default_factory is not dataclasses.MISSING:
            defaults[each.name] = each.default_factory()
    if isinstance(own := getattr(instance, "own_defaults", None), dict):  # what None stands for
        defaults |= {name: own[name] for name in own if defaults.get(name, 0) is None}
    held = attributes(instance)
    return {name: describe(value, depth - 1) for name, value in defaults.items() if name in held}


def describe(value: Any, depth: int = DEPTH) -> Any:
    """Describe plain values as they are, arrays by checksum, and objects by class and options."""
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
    options, defaults = describe_options(value, depth), describe_defaults(value, depth)
    untouched = [name for name in defaults if options[name] == defaults[name]]
    marks = {AT_DEFAULT: untouched} if untouched else {}
    return {"class": type(value).__name__, **options, **marks}
