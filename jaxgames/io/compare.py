"""Comparing the settings, envs and agents of a call with those that an earlier call stored."""

import copy
import json
from collections.abc import Collection

from jaxgames.core.agent import Agent
from jaxgames.core.options import check_options
from jaxgames.io.describe import AT_DEFAULT, attributes, describe
from jaxgames.io.formats import Record


def differences(stored: Record, given: Record, ignored: Collection[str] = ()) -> list[str]:
    """Return a phrase such as "games was 16, now 8" for each entry that is not as it was stored.

    An option that is newer than the stored record is no difference while it is at its default.

    Args:
        stored: Settings or a description, as read from a file.
        given: The same for the present call. Only its entries are compared.
        ignored: The names of entries that may differ.
    """
    new_and_at_default = set(given.get(AT_DEFAULT, ())) - stored.keys()
    skipped = {*ignored, AT_DEFAULT, *new_and_at_default}
    return [
        phrase
        for name in given
        if name not in skipped
        for phrase in _entry_differences(name, stored.get(name), given[name], ignored)
    ]


def _entry_differences(name: str, was: object, now: object, ignored: Collection[str]) -> list[str]:
    """Return the phrases for one entry, each of which names the innermost part that differs."""
    if isinstance(was, dict) and isinstance(now, dict):
        if was.get("class") != now.get("class"):
            return [f"{name} was {was.get('class')}, now {now.get('class')}"]
        if "class" in now or was.keys() <= now.keys():
            return [f"{name}.{phrase}" for phrase in differences(was, now, ignored)]
    if isinstance(was, list) and isinstance(now, list):
        is_nested = any(isinstance(part, dict | list) for part in now)
        if is_nested and len(was) == len(now):
            names = [f"{name}[{index}]" for index in range(len(now))]
            was_by_name, now_by_name = (dict(zip(names, each, strict=True)) for each in (was, now))
            return differences(was_by_name, now_by_name)
    return [] if was == now else [f"{name} was {json.dumps(was):.200}, now {json.dumps(now):.200}"]


def with_stored_defaults[A: Agent](given: A, stored: object) -> A:
    """Return an agent with the defaults that it had when `stored` described it.

    An option takes its stored value if it was left at its default then and is left at it now. So
    a release that changes a default does not change the agents of a stored run or tournament.
    """
    if not isinstance(stored, dict) or stored.get("class") != type(given).__name__:
        return given
    held = attributes(given)
    changes = {name: _restore_nested(held[name], stored.get(name)) for name in held}
    for name in describe(given).get(AT_DEFAULT, ()):
        if name in stored.get(AT_DEFAULT, ()) and _is_plain(held[name]):
            value = stored.get(name)
            changes[name] = tuple(value) if isinstance(value, list) else value
    restored = copy.copy(given)
    vars(restored).update(changes)
    check_options(restored)
    return restored


def _restore_nested(part: object, stored: object) -> object:
    """Apply `with_stored_defaults` to any agents in an attribute, such as a search's model."""
    if type(part) is tuple and isinstance(stored, list) and len(part) == len(stored):
        return tuple(map(_restore_nested, part, stored))
    return with_stored_defaults(part, stored) if isinstance(part, Agent) else part


def _is_plain(value: object) -> bool:
    """Return whether a value is its own description, and so can be read back from one."""
    if isinstance(value, tuple):
        return all(isinstance(part, int | float | str) for part in value)
    return isinstance(value, int | float | str)
