"""Descriptions of envs and agents as JSON, which tell a later call whether it has the same ones.

An object is described by its class's name and its attributes. These descriptions are stored in run
folders and tournaments, so renaming one of the library's agents or options needs a migration.
"""

import dataclasses
import functools
import hashlib
import inspect
from collections.abc import Iterable, Mapping
from typing import Any

import jax
import numpy as np

from jaxgames.core.env import Env
from jaxgames.core.options import options_of
from jaxgames.io.formats import Record

# The entry that lists the options that were left at their defaults. No attribute has this name.
AT_DEFAULT = "at default"

DEPTH = 8  # how far to follow attributes, since objects may refer to each other in a cycle


def attributes(instance: object) -> dict[str, object]:
    """Return an object's attributes, without its env, its side and fields marked as not stored."""
    if dataclasses.is_dataclass(instance) and "__dataclass_fields__" in vars(type(instance)):
        fields = [f for f in dataclasses.fields(instance) if f.metadata.get("stored", True)]
        parts = {field.name: getattr(instance, field.name) for field in fields}
    else:
        parts = {
            name: part
            for name, part in getattr(instance, "__dict__", {}).items()
            if not isinstance(getattr(type(instance), name, None), functools.cached_property)
        }
    return {
        name: part for name, part in parts.items() if name != "side" and not isinstance(part, Env)
    }


def seed_played(agent: object) -> int | None:
    """Return the seed of an agent's network, if that was taken from a run with several seeds."""
    weights = getattr(agent, "weights", None)
    if isinstance(weights, tuple) and weights:  # a guided search: its network, and then its model
        return seed_played(weights[0])
    return getattr(agent, "seed_of_run", None)


def seeds_played(agents: Iterable[tuple[str, object]]) -> dict[str, int]:
    """Return `seed_played` by label, for those of some labelled agents that have such a seed."""
    return {label: seed for label, agent in agents if (seed := seed_played(agent)) is not None}


def describe_options(instance: object, depth: int = DEPTH) -> Record:
    """Return the description of each of an object's `attributes`, by name."""
    return {name: describe(part, depth - 1) for name, part in attributes(instance).items()}


def describe_defaults(instance: object, depth: int = DEPTH) -> Record:
    """Return the description of each attribute's default, where the constructor gives one."""
    kind = type(instance)
    defaults = options_of(kind) if inspect.isfunction(kind.__init__) else {}
    for each in dataclasses.fields(instance) if dataclasses.is_dataclass(instance) else ():
        if each.default_factory is not dataclasses.MISSING:
            defaults[each.name] = each.default_factory()
    # An option whose default depends on the game is declared as None, and `own_defaults` has it.
    if isinstance(own := getattr(instance, "own_defaults", None), dict):
        defaults |= {name: own[name] for name in own if defaults.get(name, 0) is None}
    held = attributes(instance)
    return {name: describe(value, depth - 1) for name, value in defaults.items() if name in held}


def describe(value: object, depth: int = DEPTH) -> Any:
    """Return a description of any value, made of what JSON can hold.

    Plain values stay as they are, an array becomes its checksum, and a function becomes its name.
    Any other object becomes a `Record` with its class's name, its attributes and `AT_DEFAULT`.

    Args:
        value: What to describe.
        depth: How many levels to go into. Below those, a value is only the name of its class.
    """
    match value:
        case None | bool() | int() | float() | str():
            return value
        case jax.Array() if jax.numpy.issubdtype(value.dtype, jax.dtypes.prng_key):
            return describe(jax.random.key_data(value))
        case jax.Array() | np.ndarray() | np.generic():
            return hashlib.sha256(np.asarray(value).tobytes()).hexdigest()[:16]
        case _ if hasattr(value, "as_option"):  # a maze or a board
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
    at_default = [name for name in defaults if options[name] == defaults[name]]
    marks = {AT_DEFAULT: at_default} if at_default else {}
    return {"class": type(value).__name__, **options, **marks}
