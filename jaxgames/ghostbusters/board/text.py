"""The text form of a board, which docs/maps.md describes."""

import math
import re
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

from jaxgames.core.options import one_of
from jaxgames.ghostbusters.board.tokens import KINDS
from jaxgames.io.map_text import Sheet, cells_of, has_several_numbers, read_sheet

MOST_STATIONS = 512
MOST_PASSAGES = 64  # of one station

_NAMES = (
    "walk taxi cab",
    "sewage bus",
    "tunnel underground tube metro subway train u-bahn",
    "portal ferry boat ship water river black secret",
)
KIND_OF = {name: kind for kind, names in enumerate(_NAMES) for name in names.split()}
_ALL_KINDS = KIND_OF | {name[0]: KIND_OF[name] for name in ("taxi", "bus", "underground", "ferry")}

_FORM = "two stations and a kind, as in '1 8 walk'"
_JOINERS = re.compile(r"\||(?<!\d)(?<!\bn)[/+&](?!\d)")  # as in taxi|bus; not 1/2, n/a or 1e+20
_KIND_HEADER = re.compile("kind|type|transport|mode|ticket")
_KEYWORD = re.compile(r"start.*|at:?|s[tar]{3,5}s?:?")  # also with letters swapped, lost or doubled

Passage = tuple[int, int, int]  # the lower station, the higher, and the kind


@dataclass(frozen=True)
class Passages:
    """A board as its file gives it. Two files of the same board are equal."""

    passages: tuple[Passage, ...]
    starts: tuple[int, ...]
    places: tuple[tuple[int, float, float], ...]  # station, x, y
    source: str = field(compare=False)
    lines: dict[int, int] = field(compare=False)  # the first that names each station

    @property
    def numbers(self) -> list[int]:
        """The numbers of the stations, in order. There may be gaps between them."""
        return sorted({station for passage in self.passages for station in passage[:2]})

    def error(self, station: int, message: str) -> ValueError:
        """An error that names a station and its line."""
        return ValueError(f"{self.source}, line {self.lines[station]}: station {station} {message}")

    def as_text(self) -> str:
        """A clean file."""
        lines = [f"{a} {b} {KINDS[kind]}" for a, b, kind in self.passages]
        lines += [f"start {station}" for station in self.starts]
        lines += [f"at {station} {x!r} {y!r}" for station, x, y in self.places]
        return "\n".join([*lines, ""])


def read_passages(given: object) -> Passages:
    """Read a board, or raise a ValueError that names the faulty line."""
    sheet = read_sheet(given, "board", f"a line for each passage, with {_FORM}")
    reader = _Reader()
    for number, row in _without_other_columns(sheet).items():
        record = takewhile(lambda cell: cell != "#", row)  # #N/A is no note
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
    """The line on which some files announce their size."""

    line: int
    stations: int
    passages: int


@dataclass
class _Reader:
    """What the lines so far have said."""

    passages: set[Passage] = field(default_factory=set)
    starts: set[int] = field(default_factory=set)
    places: dict[int, tuple[float, float]] = field(default_factory=dict)
    lines: dict[int, int] = field(default_factory=dict)  # the first that names each station
    counts: _Counts | None = None
    listed: set[int] = field(default_factory=set)  # the stations that stand alone on a line
    passage_lines: int = 0

    def read(self, line: int, cells: list[str]) -> None:
        """Take in one record."""

        def station(word: str) -> int:
            self.lines.setdefault(number := _station(word), line)
            return number

        match cells:
            case ["start" | "starts" | "start:" | "starts:", *words] if words:
                self.starts.update(map(station, words))
            case ["at", word, x, y]:
                place = _coordinate(x), _coordinate(y)
                if self.places.setdefault(station(word), place) != place:
                    raise ValueError(f"station {word} already has another place")
            case [word] if _is_whole(word) and not self.passages:
                self.listed.add(_station(word))
            case [a, b] if all(map(_is_whole, cells)) and not (self.passages or self.counts):
                self.counts = _Counts(line, int(float(a)), int(float(b)))
            case _:
                first, second, *kinds = _stations_first(cells)
                low, high = sorted([station(first), station(second)])
                if low == high:
                    raise ValueError(f"a passage cannot lead from station {low} to itself")
                self.passages.update((low, high, _kind(kind)) for kind in kinds)
                self.passage_lines += 1

    def check_counts(self, counts: _Counts) -> None:
        """Refuse counts that are wrong, as those of a file that is cut short are."""
        stations = {station for passage in self.passages for station in passage[:2]}
        stations_fit = counts.stations in (
            len(stations),
            max(stations),
            len(stations | self.listed),
        )
        if not (stations_fit and counts.passages in (len(self.passages), self.passage_lines)):
            raise ValueError(
                f"this line announces {counts.stations} stations and {counts.passages} passages, "
                f"but the file has {len(stations)} and {len(self.passages)}; "
                "if the line is a passage, it lacks its kind"
            )


def _without_other_columns(sheet: Sheet) -> dict[int, list[str]]:
    """Return the rows, less any columns that a header shows to be an index or remarks."""
    rows = dict(sheet.rows)
    numbered = [number for number, cells in rows.items() if _is_whole(cells[0])]
    header = max((number for number in rows if number < min(numbered[:1], default=0)), default=0)
    if not header:
        return rows
    delimiter = max(",;\t", key=sheet.lines[header].count)
    names = [name.strip() for name in sheet.columns(header, delimiter)]
    first = int(names[0] in ("", "id", "index"))
    kinds = [column for column, name in enumerate(names) if _KIND_HEADER.search(name)]
    if kinds == [first + 2]:
        end = first + 3 if any(names[first + 3 :]) else None  # unnamed columns may hold more kinds
        for number in numbered:
            if len(columns := sheet.columns(number, delimiter)) == len(names):
                rows[number] = cells_of(" ".join(columns[first:end]))
    return rows


def _stations_first(cells: list[str]) -> list[str]:
    """Return a passage's two stations and then its kinds, whatever the order of its columns."""
    ordered = sorted(cells, key=_ALL_KINDS.__contains__)
    if len(cells) < 3 or ordered[1] in _ALL_KINDS or sum(map(_is_whole, cells)) > 2:
        raise ValueError(f"expected {_FORM}, or 'start' and stations, or 'at', a station, x and y")
    return ordered


def _is_meant_as_record(cells: list[str]) -> bool:
    """Tell whether a line is surely no title, however faulty it may be."""
    has_number = any(cell[0].isdecimal() for cell in cells)
    has_letters = len(cells) == 3 and len(cells[0]) == len(cells[1]) == 1  # as in 'a b taxi'
    has_kind = (has_number or has_letters) and cells[-1] in KIND_OF
    has_keyword = has_number and bool(_KEYWORD.fullmatch(cells[0]))
    return has_kind or has_keyword or has_several_numbers(cells)


def _is_title(cells: list[str]) -> bool:
    """Tell a title or a header from a line that could also be a passage with several typos."""
    has_number = any(cell[0].isdecimal() for cell in cells)
    return not (cells[0][0].isdecimal() or (len(cells) == 3 and has_number))


def _is_whole(word: str) -> bool:
    """Tell whether a word is a whole number, also as a column of floats is saved: 8.0 or 8e+00."""
    return bool(re.fullmatch(r"\d+(\.\d*)?(e\+\d+)?", word)) and float(word).is_integer()


def _station(word: str) -> int:
    if not (_is_whole(word) and 1 <= float(word) <= MOST_STATIONS):
        raise ValueError(f"a station is a number from 1 to {MOST_STATIONS}, got {word!r}")
    return int(float(word))


def _kind(word: str) -> int:
    return _ALL_KINDS[word if word in _ALL_KINDS else one_of("kind of passage", word, KIND_OF)]


def _coordinate(word: str) -> float:
    if not math.isfinite(number := float(word)):
        raise ValueError(f"a place needs finite numbers, got {word!r}")
    return number
