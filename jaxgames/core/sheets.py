"""Small text files as people type them or save them from a spreadsheet."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

MOST_CHARACTERS = 1_000_000

_SEPARATORS = re.compile(r"""[\s,;"']+""")


class Sheet(NamedTuple):
    """The cells of each row that is not empty, in lower case, by line number."""

    source: str
    rows: dict[int, list[str]]

    @contextmanager
    def line(self, number: int) -> Iterator[None]:
        """Name this line in any ValueError."""
        try:
            yield
        except ValueError as error:
            advice = "; if this line is a title, remove it" * (number == next(iter(self.rows)))
            raise ValueError(f"{self.source}, line {number}: {error}{advice}") from None


def read_sheet(given: Any, kind: str) -> Sheet:
    """Read a path, or a string of several lines. Spaces, commas and semicolons part the cells."""
    if not isinstance(given, str | os.PathLike):
        raise ValueError(f"a {kind} is given as the path of its file, got {given!r}")
    if isinstance(given, str) and "\n" in given:
        source, text = f"the {kind}", given
    else:
        source = os.fspath(given)
        try:
            with Path(given).expanduser().open(encoding="utf-8-sig") as file:
                text = file.read(MOST_CHARACTERS + 1)
        except UnicodeError:
            raise ValueError(f"{source} is not UTF-8 text; save it as that") from None
    if len(text) > MOST_CHARACTERS:
        raise ValueError(f"{source} is too long for a {kind}: over {MOST_CHARACTERS:,} characters")
    cells = (_SEPARATORS.sub(" ", line).split() for line in text.lower().splitlines())
    return Sheet(source, {number: row for number, row in enumerate(cells, 1) if row})
