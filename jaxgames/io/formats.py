"""Versions of the stored formats, and the migrations that bring old records up to date.

Weights, run folders, checkpoints, tournaments and recordings each declare one `Format`. Readers see
only the newest version. A migration is never edited once it is released: a change adds another.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Record = dict[str, Any]  # a JSON object
Fields = Mapping[str, type | tuple[type, ...]]  # the names in a record, with their JSON types


@dataclass(frozen=True)
class Format:
    """The names in one kind of stored record, and its chain of migrations."""

    fields: Fields  # those of the newest version
    migrations: tuple[Callable[[Record], Record], ...]  # the first turns version 1 into version 2

    @property
    def version(self) -> int:
        """The number of the newest version, which is the one that is written."""
        return len(self.migrations) + 1

    def stamp(self, record: Record) -> Record:
        """Return the record with the newest version number added, as JSON will give it back."""
        return json.loads(json.dumps({"format": self.version, **record}))

    def parse(self, path: Path, text: str | bytes) -> Record:
        """Parse JSON text of any version, and return its record migrated to the newest.

        Args:
            path: The file that the text came from, for errors to name.
            text: The JSON of a record that `stamp` gave, in this release or an earlier one.

        Raises:
            ValueError: If the text is damaged, or comes from a later release.
        """
        try:
            record = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{path} is damaged: {error}") from None
        version = record.get("format") if isinstance(record, dict) else None
        if not isinstance(version, int) or version < 1:
            raise ValueError(f"{path} has no format version: it is damaged, or not from jaxgames")
        if version > self.version:
            raise ValueError(
                f"{path} has format {version}, and this release reads formats up to "
                f"{self.version}; upgrade jaxgames"
            )
        try:
            for migrate in self.migrations[version - 1 :]:
                record = migrate(record)
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"{path} has a damaged record: {error!r}") from None
        check_fields(path, record, self.fields)
        return record | {"format": self.version}

    def read(self, path: Path) -> Record:
        """Read a JSON file of any version, and return its record migrated to the newest."""
        return self.parse(path, path.read_bytes())


def check_fields(path: Path, record: object, fields: Fields) -> None:
    """Refuse a record from `path` that lacks one of the fields, or has it with another type."""
    for name, kind in fields.items():
        if not (isinstance(record, dict) and name in record and isinstance(record[name], kind)):
            raise ValueError(f"{path} has a damaged record: {name} is missing or malformed")
