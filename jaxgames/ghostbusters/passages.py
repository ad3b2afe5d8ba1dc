"""The text form of a board.

Stations are numbered from 1. A file has three kinds of line, in any order:

    1 46 sewage        a passage, usable both ways: walk, sewage, tunnel or portal
    start 13 26 29     the stations that players may begin on; all of them if there is no such line
    at 46 39 32        optional: a station's x and y in a picture
"""

from dataclasses import dataclass, field
from pathlib import Path

from jaxgames.core.options import one_of
from jaxgames.ghostbusters.tokens import KINDS

MOST_STATIONS = 1024


@dataclass
class Passages:
    """A board as its file gives it."""

    source: str
    lines: dict[tuple[int, int, int], int] = field(default_factory=dict)  # (a, b, kind), a < b
    starts: set[int] = field(default_factory=set)
    places: dict[int, tuple[float, float]] = field(default_factory=dict)


def read_passages(path: Path) -> Passages:
    """Read a board file, or raise a ValueError that names the faulty line."""
    board = Passages(str(path))
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").lower().splitlines(), 1):
        try:
            match line.split():
                case []:
                    pass
                case ["start", *stations]:
                    board.starts.update(map(_station, stations))
                case ["at", station, x, y]:
                    board.places[_station(station)] = float(x), float(y)
                case [a, b, kind]:
                    board.lines.setdefault(_passage(a, b, kind), number)
                case _:
                    raise ValueError("expected two stations and a kind, as in '1 8 walk'")
        except ValueError as error:
            raise ValueError(f"{path}, line {number}: {error}") from None
    if not board.lines:
        raise ValueError(f"{path}: a board needs passages")
    return board


def _station(word: str) -> int:
    if not (word.isdecimal() and 1 <= int(word) <= MOST_STATIONS):
        raise ValueError(f"a station is a number from 1 to {MOST_STATIONS}, got {word!r}")
    return int(word)


def _passage(first: str, second: str, kind: str) -> tuple[int, int, int]:
    a, b = sorted([_station(first), _station(second)])
    if a == b:
        raise ValueError(f"a passage cannot lead from station {a} to itself")
    return a, b, KINDS.index(one_of("kind of passage", kind, KINDS))
