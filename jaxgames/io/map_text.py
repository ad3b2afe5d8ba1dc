"""Reading the text files of mazes and boards, as people type them or spreadsheets save them."""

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
    """The lines of a file that hold something, in lower case."""

    source: str  # what errors call the file
    rows: dict[int, list[str]]  # the cells of each line, by its number from 1
    lines: dict[int, str]  # the whole text of each line, by its number

    @contextmanager
    def line(self, number: int, could_be_title: bool = False) -> Iterator[None]:
        """Put the file's name and a line's number in front of any ValueError raised in the block.

        With `could_be_title`, the error also advises removing the line if it is a title.
        """
        try:
            yield
        except ValueError as error:
            advice = "; if this line is a title, remove it" if could_be_title else ""
            raise ValueError(f"{self.source}, line {number}: {error}{advice}") from None

    def columns(self, number: int, delimiter: str) -> list[str]:
        """Return a line's columns as CSV has them. One may be empty, or hold several cells."""
        try:
            reader = csv.reader([self.lines[number]], delimiter=delimiter, skipinitialspace=True)
            return next(reader)
        except csv.Error as error:
            raise ValueError(f"{self.source}, line {number}: {error}") from None


def read_sheet(given: object, kind: str, form: str) -> Sheet:
    """Read a map's file, or raise a ValueError if it is too long or is not plain UTF-8 text.

    Args:
        given: The path of the file, or its text as a string of several lines.
        kind: What errors call the map, such as "maze".
        form: What the file should hold, for the error that refuses JSON or XML.

    Returns:
        The file's lines, split into cells by `cells_of`.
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
    """Return whether a line holds two numbers or more. Such a line is never taken for a title."""
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) > 1
