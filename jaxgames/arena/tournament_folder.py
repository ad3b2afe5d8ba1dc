"""A tournament's `tournament.json`: the matches played so far, and who played them."""

import hashlib
import json
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxgames.arena.game import Agents
from jaxgames.arena.result import MatchResult, Outcomes
from jaxgames.core.agent import Agent
from jaxgames.core.env import Env
from jaxgames.io.compare import differences, with_stored_defaults
from jaxgames.io.describe import describe, describe_defaults, describe_options
from jaxgames.io.files import lock, write_atomically
from jaxgames.io.fingerprint import agent_fingerprint, env_fingerprint
from jaxgames.io.formats import Fields, Format, Record, check_fields
from jaxgames.io.migrations import agents_from_format_1

_FILE = "tournament.json"
_SETTINGS_FIELDS: Fields = {"game": str, "game_options": dict, "games": int, "seed": int}
_MATCH_FIELDS: Fields = {
    "agents": list,  # each side's label and description
    "programs": (list, type(None)),  # the fingerprints of the env and of each agent, if known
    "scores": list,
    "lengths": list,
    "truncated": list,
    "checksum": str,  # of the scores, lengths and truncated flags
}


def _columns(match: Record) -> list[list[float]]:
    """Return a stored match's lists that have an entry for each game, as `Outcomes` orders them."""
    return [match["scores"], match["lengths"], match["truncated"]]


def _checksum(match: Record) -> str:
    return hashlib.sha256(json.dumps(_columns(match)).encode()).hexdigest()[:16]


def _from_format_1(record: Record) -> Record:
    """Migrate a file of format 1, whose matches had no fingerprints and no checksum."""
    matches = [
        match
        | {"agents": agents_from_format_1(match["agents"])}
        | {"programs": None, "checksum": _checksum(match)}
        for match in record["matches"]
    ]
    return record | {"matches": matches}


FORMAT = Format({"settings": dict, "matches": list}, migrations=(_from_format_1,))


class StoredMatch(NamedTuple):
    """A match that the folder holds, and so need not be played again."""

    agents: Agents  # with the default options that they had when it was played
    outcomes: Outcomes


class TournamentFolder:
    """The folder of a tournament, locked against other processes.

    Args:
        path: A folder that is new, is empty, or holds a tournament with the same settings.
        env: The rules.
        games: How many games each match has.
        seed: The seed of every match.
        cleanup: Releases the lock when it is closed.
    """

    def __init__(self, path: Path, env: Env, games: int, seed: int, cleanup: ExitStack) -> None:
        self._file, self._env = path / _FILE, env
        game = {"game": env.name, "game_options": describe_options(env)}
        self._settings: Record = game | {"games": games, "seed": seed}
        self._matches: list[Record] = []
        self._env_fingerprint = env_fingerprint(env)
        self._agent_fingerprints: dict[tuple[str, str], str | None] = {}  # by side and label
        lock(path, _FILE, "tournament", cleanup)
        if self._file.exists():
            self._read()

    def find(self, labels: tuple[str, str], agents: Agents) -> StoredMatch | None:
        """Return the stored match between these agents, unless one of them has changed since."""
        fingerprints = self._fingerprints(labels, agents)
        for match in reversed(self._matches):
            if match["programs"] not in (None, fingerprints):
                continue
            first, second = map(with_stored_defaults, agents, match["agents"])
            described = map(_describe_entrant, labels, (first, second))
            if any(map(differences, match["agents"], described)):
                continue
            if match["programs"] is None and any(fingerprints):
                # Format 1 kept no fingerprints. Trust today's code, and notice later changes.
                match["programs"] = fingerprints
                self._write()
            return StoredMatch((first, second), Outcomes._make(map(np.array, _columns(match))))
        return None

    def add(self, labels: tuple[str, str], agents: Agents, result: MatchResult) -> None:
        """Store a match that has just been played."""
        match = {
            "agents": list(map(_describe_entrant, labels, agents)),
            "programs": self._fingerprints(labels, agents),
            "scores": result.scores.tolist(),
            "lengths": result.lengths.tolist(),
            "truncated": result.truncated.tolist(),
        }
        self._matches.append(match | {"checksum": _checksum(match)})
        self._write()

    def _fingerprints(self, labels: tuple[str, str], agents: Agents) -> list[str | None]:
        """Return the fingerprints of the env and both agents, tracing each agent only once."""
        entrants = list(zip(self._env.sides, labels, strict=True))
        for (side, label), agent in zip(entrants, agents, strict=True):
            if (side, label) not in self._agent_fingerprints:
                self._agent_fingerprints[side, label] = agent_fingerprint(self._env, side, agent)
        return [self._env_fingerprint, *(self._agent_fingerprints[entrant] for entrant in entrants)]

    def _read(self) -> None:
        """Load the stored matches, and refuse a file that is damaged or has other settings."""
        record = FORMAT.read(self._file)
        stored = record["settings"]
        check_fields(self._file, stored, _SETTINGS_FIELDS)
        if stored["game"] == self._env.name:  # an option that is newer than the file is no change
            options = describe_defaults(self._env) | stored["game_options"]
            stored["game_options"] = self._env.upgrade_options(options)
        if found := differences(stored, self._settings):
            raise ValueError(
                f"{self._file} holds a tournament whose settings differ: {'; '.join(found)}"
            )
        for number, match in enumerate(record["matches"], 1):
            check_fields(self._file, match, _MATCH_FIELDS)
            if not _is_sound(match, stored["games"]):
                raise ValueError(
                    f"{self._file} is damaged in match {number}; remove it to play it again"
                )
        self._matches = record["matches"]

    def _write(self) -> None:
        record = FORMAT.stamp({"settings": self._settings, "matches": self._matches})
        write_atomically(self._file, json.dumps(record).encode())


def _describe_entrant(label: str, agent: Agent) -> Record:
    return {"label": label} | describe(agent)


def _is_sound(match: Record, games: int) -> bool:
    """Return whether a stored match has two agents, a number for each game, and its checksum."""
    return (
        [type(agent) for agent in match["agents"]] == [dict, dict]
        and all(len(column) == games for column in _columns(match))
        and all(isinstance(entry, int | float) for column in _columns(match) for entry in column)
        and match["checksum"] == _checksum(match)
    )
