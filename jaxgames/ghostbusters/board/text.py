"""Reading and writing the text form of a board, which docs/maps.md describes.

The reader accepts the files of other Scotland Yard programs and of spreadsheets. It skips titles
and headers, but never a line that could be a mistyped passage.
"""

import math
import os
import re
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

from jaxgames.core.options import one_of
from jaxgames.ghostbusters.board.tokens import KINDS
from jaxgames.io.map_text import Sheet, cells_of, has_several_numbers, read_sheet

MOST_STATIONS = 512
MOST_PASSAGES = 64  # of one station

# The names of each kind of passage, in the order of `KINDS`.
_NAMES = (
    "walk taxi cab",
    "sewage bus",
    "tunnel underground tube metro subway train u-bahn",
    "portal ferry boat ship water river black secret",
)
KIND_OF = {name: kind for kind, names in enumerate(_NAMES) for name in names.split()}
_INITIALS = {name[0]: KIND_OF[name] for name in ("taxi", "bus", "underground", "ferry")}
_SPELLINGS = KIND_OF | _INITIALS

_FORM = "two stations and a kind, as in '1 8 walk'"
_JOINERS = re.compile(r"\||(?<!\d)(?<!\bn)[/+&](?!\d)")  # as in taxi|bus; not 1/2, n/a or 1e+20
_KIND_HEADER = re.compile("kind|type|transport|mode|ticket")
_KEYWORD = re.compile(r"start.*|at:?|s[tar]{3,5}s?:?")  # also with letters swapped, lost or doubled

type Passage = tuple[int, int, int]  # the lower station, the higher, and the kind


@dataclass(frozen=True)
class Passages:
    """A board as its file gives it. Two files of the same board are equal."""

    passages: tuple[Passage, ...]  # sorted
    starts: tuple[int, ...]  # the start stations; empty if players may begin anywhere
    places: tuple[tuple[int, float, float], ...]  # each station, with its x and y in a picture
    source: str = field(compare=False)  # what errors call the file
    lines: dict[int, int] = field(compare=False)  # by station, the first line that names it

    @property
    def numbers(self) -> list[int]:
        """The numbers of the stations, in order. There may be gaps between them."""
        return sorted({station for passage in self.passages for station in passage[:2]})

    def error(self, station: int, message: str) -> ValueError:
        """Return an error that names a station and its line, followed by `message`."""
        return ValueError(f"{self.source}, line {self.lines[station]}: station {station} {message}")

    def as_text(self) -> str:
        """Return the text of a file that `read_passages` reads as this board."""
        lines = [f"{a} {b} {KINDS[kind]}" for a, b, kind in self.passages]
        lines += [f"start {station}" for station in self.starts]
        lines += [f"at {station} {x!r} {y!r}" for station, x, y in self.places]
        return "\n".join([*lines, ""])


def read_passages(given: str | os.PathLike[str]) -> Passages:
    """Read a board from a path or from its text, or raise a ValueError that names the bad line."""
    sheet = read_sheet(given, "board", f"a line for each passage, with {_FORM}")
    reader = _Reader()
    for number, row in _without_other_columns(sheet).items():
        record = takewhile(lambda cell: cell != "#", row)  # a lone # begins a note; #N/A does not
        cells = _JOINERS.sub(" ", " ".join(record)).split()
        could_be_title = not (reader.lines or _is_meant_as_record(cells))
        if cells and not (could_be_title and _is_title(cells)):
            with sheet.line(number, could_be_title):
                reader.read(number, cells)
    if not reader.passages:
        raise ValueError(f"{sheet.source}: a board needs passages, each with {_FORM}")
    if reader.counts:
        with sheet.line(reader.counts.line):
            reader.check_counts(reader.counts)
    places = tuple((station, *place) for station, place in sorted(reader.places.items()))
    passages, starts = tuple(sorted(reader.passages)), tuple(sorted(reader.starts))
    return Passages(passages, starts, places, sheet.source, reader.lines)


class _Counts(NamedTuple):
    """The numbers of stations and passages that some files announce, and the line that does so."""

    line: int
    stations: int
    passages: int


@dataclass
class _Reader:
    """What the lines of a file have said so far."""

    passages: set[Passage] = field(default_factory=set)
    starts: set[int] = field(default_factory=set)
    places: dict[int, tuple[float, float]] = field(default_factory=dict)
    lines: dict[int, int] = field(default_factory=dict)  # by station, the first line to name it
    counts: _Counts | None = None
    listed: set[int] = field(default_factory=set)  # the stations that stand alone on a line
    passage_lines: int = 0  # more than the passages if each is listed both ways

    def read(self, line: int, cells: list[str]) -> None:
        """Add what one line says, or raise a ValueError if it makes no sense."""

        def station(cell: str) -> int:
            self.lines.setdefault(number := _parse_station(cell), line)
            return number

        match cells:
            case ["start" | "starts" | "start:" | "starts:", *stations] if stations:
                self.starts.update(map(station, stations))
            case ["at", cell, x, y]:
                place = _parse_coordinate(x), _parse_coordinate(y)
                if self.places.setdefault(station(cell), place) != place:
                    raise ValueError(f"station {cell} already has another place")
            case [cell] if _is_whole(cell) and not self.passages:
                self.listed.add(_parse_station(cell))
            case [a, b] if all(map(_is_whole, cells)) and not (self.passages or self.counts):
                self.counts = _Counts(line, int(float(a)), int(float(b)))
            case _:
                first, second, *kinds = _stations_first(cells)
                low, high = sorted([station(first), station(second)])
                if low == high:
                    raise ValueError(f"a passage cannot lead from station {low} to itself")
                self.passages.update((low, high, _parse_kind(kind)) for kind in kinds)
                self.passage_lines += 1

    def check_counts(self, counts: _Counts) -> None:
        """Refuse counts that are wrong, as those of a file that is cut short are."""
        stations = {station for passage in self.passages for station in passage[:2]}
        station_counts = len(stations), max(stations), len(stations | self.listed)
        passage_counts = len(self.passages), self.passage_lines
        if counts.stations not in station_counts or counts.passages not in passage_counts:
            raise ValueError(
                f"this line announces {counts.stations} stations and {counts.passages} passages, "
                f"but the file has {len(stations)} and {len(self.passages)}; "
                "if the line is a passage, it lacks its kind"
            )


def _without_other_columns(sheet: Sheet) -> dict[int, list[str]]:
    """Return the rows, less any columns that a header shows to be an index or remarks."""
    rows = dict(sheet.rows)
    data_lines = [number for number, cells in rows.items() if _is_whole(cells[0])]
    above_data = [number for number in rows if data_lines and number < data_lines[0]]
    if not above_data:
        return rows
    header = above_data[-1]
    delimiter = max(",;\t", key=sheet.lines[header].count)
    names = [name.strip() for name in sheet.columns(header, delimiter)]
    first = 1 if names[0] in ("", "id", "index") else 0  # the column of the first station
    kind_columns = [column for column, name in enumerate(names) if _KIND_HEADER.search(name)]
    if kind_columns == [first + 2]:
        end = first + 3 if any(names[first + 3 :]) else None  # unnamed columns may hold more kinds
        for number in data_lines:
            if len(columns := sheet.columns(number, delimiter)) == len(names):
                rows[number] = cells_of(" ".join(columns[first:end]))
    return rows


def _stations_first(cells: list[str]) -> list[str]:
    """Return a passage's two stations and then its kinds, whatever the order of its columns."""
    ordered = sorted(cells, key=_SPELLINGS.__contains__)
    if len(cells) < 3 or ordered[1] in _SPELLINGS or sum(map(_is_whole, cells)) > 2:
        raise ValueError(f"expected {_FORM}, or 'start' and stations, or 'at', a station, x and y")
    return ordered


def _is_meant_as_record(cells: list[str]) -> bool:
    """Return whether a line is surely no title, however faulty it may be."""
    has_number = any(cell[0].isdecimal() for cell in cells)
    has_letters = len(cells) == 3 and len(cells[0]) == len(cells[1]) == 1  # as in 'a b taxi'
    has_kind = (has_number or has_letters) and cells[-1] in KIND_OF
    has_keyword = has_number and bool(_KEYWORD.fullmatch(cells[0]))
    return has_kind or has_keyword or has_several_numbers(cells)


def _is_title(cells: list[str]) -> bool:
    """Return whether a line is surely a title or a header, and no passage with several typos."""
    has_number = any(cell[0].isdecimal() for cell in cells)
    return not (cells[0][0].isdecimal() or (len(cells) == 3 and has_number))


def _is_whole(cell: str) -> bool:
    """Return whether a cell is a whole number, which may be written as 8, 8.0 or 8e+00."""
    return bool(re.fullmatch(r"\d+(\.\d*)?(e\+\d+)?", cell)) and float(cell).is_integer()


def _parse_station(cell: str) -> int:
    if not (_is_whole(cell) and 1 <= float(cell) <= MOST_STATIONS):
        raise ValueError(f"a station is a number from 1 to {MOST_STATIONS}, got {cell!r}")
    return int(float(cell))


def _parse_kind(cell: str) -> int:
    return _SPELLINGS[cell if cell in _SPELLINGS else one_of("kind of passage", cell, KIND_OF)]


def _parse_coordinate(cell: str) -> float:
    if not math.isfinite(number := float(cell)):
        raise ValueError(f"a place needs finite numbers, got {cell!r}")
    return number
