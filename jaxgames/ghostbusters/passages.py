"""The text form of a board, which docs/maps.md describes."""

import math
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from jaxgames.core.options import one_of
from jaxgames.core.sheets import read_sheet
from jaxgames.ghostbusters.tokens import KINDS

MOST_STATIONS = 512
MOST_PASSAGES = 64  # of one station

_NAMES = ("walk taxi", "sewage bus", "tunnel underground tube", "portal ferry boat black")
KIND_OF = {name: kind for kind, names in enumerate(_NAMES) for name in names.split()}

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


def read_passages(given: Any) -> Passages:
    """Read a board, or raise a ValueError that names the faulty line."""
    sheet = read_sheet(given, "board")
    passages: set[Passage] = set()
    starts: set[int] = set()
    places: dict[int, tuple[float, float]] = {}
    lines: dict[int, int] = {}

    def station(word: str) -> int:
        word = word.removesuffix(".0")  # as a column of floats is saved
        if not (word.isdecimal() and len(word) < 9 and 1 <= int(word) <= MOST_STATIONS):
            raise ValueError(f"a station is a number from 1 to {MOST_STATIONS}, got {word!r}")
        lines.setdefault(int(word), number)
        return int(word)

    for number, row in sheet.rows.items():
        with sheet.line(number):
            match cells := list(takewhile(lambda cell: cell != "#", row)):  # #N/A is no note
                case _ if not cells or (not lines and _is_heading(cells)):
                    pass
                case ["start" | "starts" | "start:", *words] if words and words[0].isdecimal():
                    starts.update(map(station, words))
                case ["at", word, x, y]:
                    place = _coordinate(x), _coordinate(y)
                    if places.setdefault(station(word), place) != place:
                        raise ValueError(f"station {word} already has another place")
                case [first, second, kind]:
                    a, b = sorted([station(first), station(second)])
                    if a == b:
                        raise ValueError(f"a passage cannot lead from station {a} to itself")
                    passages.add((a, b, KIND_OF[one_of("kind of passage", kind, KIND_OF)]))
                case _:
                    raise ValueError("expected two stations and a kind, as in '1 8 walk'")
    if not passages:
        raise ValueError(f"{sheet.source}: a board needs passages, as in '1 8 walk'")
    placed = tuple((each, *places[each]) for each in sorted(places))
    return Passages(tuple(sorted(passages)), tuple(sorted(starts)), placed, sheet.source, lines)


def _is_heading(cells: list[str]) -> bool:
    """A title or a header row. Whatever looks like a try at a record is read as one."""
    numbers = [cell for cell in cells if cell[0].isdecimal()]
    kind = cells[-1] in KIND_OF and (len(cells) == 3 or numbers)
    keyword = cells[0].startswith(("start", "at")) and numbers
    return not (kind or keyword or cells[0][0].isdecimal() or (len(cells) == 3 and numbers))


def _coordinate(word: str) -> float:
    if not math.isfinite(number := float(word)):
        raise ValueError(f"a place needs finite numbers, got {word!r}")
    return number
