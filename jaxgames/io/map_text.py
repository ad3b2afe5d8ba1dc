"""Small text files as people type them or save them from a spreadsheet."""

import csv
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

MOST_CHARACTERS = 1_000_000

_SEPARATORS = re.compile(r"""[\s,;"']+""")
_NUMBER = re.compile(r"\d+(\.\d+)?")
_OTHER_FORMATS = {"[]": "JSON", "{}": "JSON", "<>": "XML"}  # by their first and last characters


class Sheet(NamedTuple):
    """The lines of a file that are not empty, in lower case, by line number."""

    source: str
    rows: dict[int, list[str]]  # each line's cells
    lines: dict[int, str]  # each line as it stands

    @contextmanager
    def line(self, number: int, could_be_title: bool = False) -> Iterator[None]:
        """Name this line in any ValueError."""
        try:
            yield
        except ValueError as error:
            advice = "; if this line is a title, remove it" * could_be_title
            raise ValueError(f"{self.source}, line {number}: {error}{advice}") from None

    def columns(self, number: int, delimiter: str) -> list[str]:
        """Split a line as a table's row, in which a column may be empty or hold several cells."""
        try:
            return next(
                csv.reader([self.lines[number]], delimiter=delimiter, skipinitialspace=True)
            )
        except csv.Error as error:
            raise ValueError(f"{self.source}, line {number}: {error}") from None


def read_sheet(given: object, kind: str, form: str) -> Sheet:
    """Read a path, or a string of several lines. Spaces, commas and semicolons part the cells.

    Errors call the file a `kind`, and describe what it should hold as `form`.
    """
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
    if other := _OTHER_FORMATS.get(text.lstrip()[:1] + text.rstrip()[-1:]):
        raise ValueError(f"{source} is {other}, but a {kind} is plain text: {form}")
    lines = dict(enumerate(text.lower().splitlines(), 1))
    rows = {number: cells_of(line) for number, line in lines.items()}
    rows = {number: cells for number, cells in rows.items() if cells}
    return Sheet(source, rows, {number: lines[number] for number in rows})


def cells_of(text: str) -> list[str]:
    """Split text at any spaces, commas, semicolons and quotes."""
    return _SEPARATORS.sub(" ", text).split()


def has_several_numbers(cells: Sequence[str]) -> bool:
    """Tell whether a line holds two numbers or more. Such a line is never taken for a title."""
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) > 1
