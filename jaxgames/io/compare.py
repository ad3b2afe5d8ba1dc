"""Comparing the settings, envs and agents of a call with those that an earlier call stored."""

import copy
import json
from collections.abc import Collection
from typing import TypeVar

from jaxgames.core.agent import Agent
from jaxgames.core.options import check_options
from jaxgames.io.describe import AT_DEFAULT, attributes, describe
from jaxgames.io.formats import Record

A = TypeVar("A", bound=Agent)


def differences(stored: Record, given: Record, ignored: Collection[str] = ()) -> list[str]:
    """Return a phrase for each given entry that is not as it was stored.

    An option that is newer than the stored record is no difference while it is at its default.
    """
    skipped = {*ignored, AT_DEFAULT, *(set(given.get(AT_DEFAULT, ())) - stored.keys())}
    return [
        phrase
        for name in given
        if name not in skipped
        for phrase in _differences(name, stored.get(name), given[name], ignored)
    ]


def _differences(name: str, was: object, now: object, ignored: Collection[str]) -> list[str]:
    if isinstance(was, dict) and isinstance(now, dict):
        if was.get("class") != now.get("class"):
            return [f"{name} was {was.get('class')}, now {now.get('class')}"]
        if "class" in now or was.keys() <= now.keys():
            return [f"{name}.{phrase}" for phrase in differences(was, now, ignored)]
    nested = isinstance(now, list) and any(isinstance(part, dict | list) for part in now)
    if nested and isinstance(was, list) and isinstance(now, list) and len(was) == len(now):
        names = [f"{name}[{index}]" for index in range(len(now))]
        return differences(dict(zip(names, was, strict=True)), dict(zip(names, now, strict=True)))
    return [] if was == now else [f"{name} was {json.dumps(was):.200}, now {json.dumps(now):.200}"]


def with_stored_defaults[A: Agent](given: A, stored: object) -> A:
    """Return an agent with the defaults that it had when `stored` described it.

    An option takes its stored value if it was left at its default then and is left at it now.
    """
    if not isinstance(stored, dict) or stored.get("class") != type(given).__name__:
        return given
    held = attributes(given)
    changes = {name: _within(held[name], stored.get(name)) for name in held}
    for name in describe(given).get(AT_DEFAULT, ()):
        if name in stored.get(AT_DEFAULT, ()) and _is_plain(held[name]):
            value = stored.get(name)
            changes[name] = tuple(value) if isinstance(value, list) else value
    restored = copy.copy(given)
    vars(restored).update(changes)
    check_options(restored)
    return restored


def _within(part: object, stored: object) -> object:
    """Apply `with_stored_defaults` to any agents in an attribute, such as a search's model."""
    if type(part) is tuple and isinstance(stored, list) and len(part) == len(stored):
        return tuple(map(_within, part, stored))
    return with_stored_defaults(part, stored) if isinstance(part, Agent) else part


def _is_plain(value: object) -> bool:
    """Whether a value is its own description, and so can be read back from one."""
    if isinstance(value, tuple):
        return all(isinstance(part, int | float | str) for part in value)
    return isinstance(value, int | float | str)
