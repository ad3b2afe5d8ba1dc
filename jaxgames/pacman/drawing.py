"""The text form of a maze, which docs/maps.md describes."""

import re
from dataclasses import dataclass, field
from typing import Any

from jaxgames.core.sheets import read_sheet

SIGNS = "#-.o"
WALL, EMPTY, PILL, POWER_PILL = list(SIGNS)
MARKS = {"p": "start", "g": "home"}  # empty tiles that stand for those lines
MOST_TILES = 64  # across and down

_PLACE = re.compile(r"(\d{1,4}(?:\.\d+)?) (\d{1,4}(?:\.\d+)?)")
_RANGES = re.compile(r"(\d{1,2})(?:-(\d{1,2}))?:(\d{1,2})(?:-(\d{1,2}))?")

Place = tuple[float, float]  # row, column


@dataclass(frozen=True)
class Drawing:
    """A maze as its file gives it. Two files of the same maze are equal."""

    rows: tuple[str, ...]
    start: Place
    home: Place
    pill_order: tuple[tuple[int, int], ...]
    source: str = field(compare=False)
    lines: dict[int | str, int] = field(compare=False)  # of each row, the start and the home

    def error(self, part: int | str, message: str) -> ValueError:
        """An error that names the line of a row, the start or the home."""
        return ValueError(f"{self.source}, line {self.lines[part]}: {message}")

    def as_text(self) -> str:
        """A clean file."""
        places = ["start {:g} {:g}".format(*self.start), "home {:g} {:g}".format(*self.home)]
        order = " ".join(["order", *(f"{row}:{column}" for row, column in self.pill_order)])
        return "\n".join([*places, *self.rows, order, ""])


def read_drawing(given: Any) -> Drawing:
    """Read a maze, or raise a ValueError that names the faulty line."""
    sheet = read_sheet(given, "maze")
    rows: list[str] = []
    places: dict[str, Place] = {}
    order: dict[tuple[int, int], None] = {}
    lines: dict[int | str, int] = {}

    def settle(name: str, place: Place) -> None:
        if places.setdefault(name, place) != place:
            raise ValueError(f"the maze already has a {name}, on line {lines[name]}")
        lines[name] = number

    for number, cells in sheet.rows.items():
        with sheet.line(number):
            match cells:
                case ["start" | "home" as name, *words]:
                    settle(name, _place(words))
                case ["order", *words]:
                    order |= {tile: None for word in words for tile in _tiles(word)}
                case _ if not rows and _is_heading(cells):
                    pass
                case _:
                    row = _row(cells, rows)
                    for mark in re.finditer("[pg]", row):
                        settle(MARKS[mark[0]], (len(rows), mark.start()))
                    lines[len(rows)] = number
                    rows.append(re.sub("[pg]", EMPTY, row))
    if not rows or len(places) < 2:
        raise ValueError(f"{sheet.source}: a maze needs a drawing, with a start (P) and a home (G)")
    return Drawing(tuple(rows), places["start"], places["home"], tuple(order), sheet.source, lines)


def _is_heading(cells: list[str]) -> bool:
    """A title or a header row: mostly no tiles, and more varied than a wall in another sign."""
    text = "".join(cells)
    return 2 * sum(sign in SIGNS for sign in text) < len(text) and len(set(text) - set(SIGNS)) > 2


def _row(cells: list[str], above: list[str]) -> str:
    text = "".join(cells)
    if unknown := sorted(set(text) - {*SIGNS, *MARKS}):
        raise ValueError(f"unknown sign {unknown[0]!r}; the signs are # - . o P G")
    if 1 < len(cells) < len(text):
        raise ValueError("this row has a gap; an empty tile is drawn as -")
    if max(len(text), len(above) + 1) > MOST_TILES:
        raise ValueError(f"a maze has at most {MOST_TILES} by {MOST_TILES} tiles")
    if above and len(text) != len(above[0]):
        raise ValueError(f"this row has {len(text)} tiles and the first has {len(above[0])}")
    return text


def _place(words: list[str]) -> Place:
    if not (found := _PLACE.fullmatch(" ".join(words))):
        raise ValueError("expected a row and a column, as in 'start 23 13.5'")
    return float(found[1]), float(found[2])


def _tiles(word: str) -> list[tuple[int, int]]:
    if not (found := _RANGES.fullmatch(word)):
        raise ValueError(f"expected row:column ranges such as 1-3:1, got {word!r}")
    return [(r, c) for r in _span(found[1], found[2]) for c in _span(found[3], found[4])]


def _span(first: str, last: str | None) -> range:
    a, b = int(first), int(last or first)
    return range(a, b + 1) if a <= b else range(a, b - 1, -1)
