"""The text form of a maze.

A file holds a drawing, one line for each row of tiles, in the signs `#` (wall), `-` (empty),
`.` (pill) and `o` (power pill). A row that is open at both ends is a tunnel. Rows and columns count
from 0. Three kinds of line go with the drawing:

    start 23 13.5         Ms Pac-Man's row and column; a fraction lies between two tiles
    home 11 13.5          the same for the ghosts
    order 1:1 3-4:1       optional and repeatable: `row:column` ranges that rank equally near pills
"""

import re
from dataclasses import dataclass
from pathlib import Path

WALL, EMPTY, PILL, POWER_PILL = "#-.o"

_PLACE = re.compile(r"(\d+(?:\.\d+)?) (\d+(?:\.\d+)?)")
_RANGES = re.compile(r"(\d{1,4})(?:-(\d{1,4}))?:(\d{1,4})(?:-(\d{1,4}))?")


@dataclass(frozen=True)
class Drawing:
    """A maze as its file gives it. Places are (row, column)."""

    source: str
    rows: tuple[str, ...]
    lines: tuple[int, ...]  # the file's line number for each row
    start: tuple[float, float]
    home: tuple[float, float]
    pill_order: tuple[tuple[int, int], ...]

    def error(self, row: int, message: str) -> ValueError:
        """An error that names the line of `row`."""
        return ValueError(f"{self.source}, line {self.lines[row]}: {message}")


def read_drawing(path: Path) -> Drawing:
    """Read a maze file, or raise a ValueError that names the faulty line."""
    rows: dict[int, str] = {}
    places: dict[str, tuple[float, float]] = {}
    order: list[tuple[int, int]] = []
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").lower().splitlines(), 1):
        try:
            match line.split():
                case []:
                    pass
                case ["start" | "home" as name, *words]:
                    places[name] = _place(words)
                case ["order", *words]:
                    order += [tile for word in words for tile in _tiles(word)]
                case _:
                    rows[number] = _row(line.strip(), next(iter(rows.values()), None))
        except ValueError as error:
            raise ValueError(f"{path}, line {number}: {error}") from None
    if not rows or len(places) < 2:
        raise ValueError(f"{path}: a maze needs a drawing, a 'start' line and a 'home' line")
    return Drawing(
        str(path), tuple(rows.values()), tuple(rows), places["start"], places["home"], tuple(order)
    )


def _row(text: str, first: str | None) -> str:
    if unknown := sorted(set(text) - {WALL, EMPTY, PILL, POWER_PILL}):
        raise ValueError(f"unknown sign {unknown[0]!r}; the signs are # - . o")
    if first is not None and len(text) != len(first):
        raise ValueError(f"this row has {len(text)} tiles and the first has {len(first)}")
    return text


def _place(words: list[str]) -> tuple[float, float]:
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
