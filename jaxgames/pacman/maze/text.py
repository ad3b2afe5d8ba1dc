"""Reading a maze from text, in our own form or that of Berkeley's course: see docs/maps.md."""

import re
import statistics
from dataclasses import dataclass, field, replace

from jaxgames.io.map_text import Sheet, has_several_numbers, read_sheet

SIGNS = "#-.o"
WALL, EMPTY, PILL, POWER_PILL = list(SIGNS)
MARKS = {"p": "start", "g": "home"}  # empty tiles that stand in for a start or a home line
MOST_TILES = 64  # across and down

_TOO_LARGE = f"a maze has at most {MOST_TILES} by {MOST_TILES} tiles"
_TYPED_SIGNS = SIGNS + "%"
_BERKELEY_SIGNS = str.maketrans("% \xa01234", f"{WALL}{EMPTY * 2}gggg")  # ghosts may be numbered
_PADDING = " \xa0\t,;\"'"
_NEIGHBOURS = ((-1, 0), (0, 1), (1, 0), (0, -1))
_PLACE = re.compile(r"(\d{1,4}(?:\.\d+)?) (\d{1,4}(?:\.\d+)?)")
_RANGES = re.compile(r"(\d{1,2})(?:-(\d{1,2}))?:(\d{1,2})(?:-(\d{1,2}))?")

type Tile = tuple[int, int]  # a row and a column
type Place = tuple[float, float]  # a row and a column, with a fraction between tiles


@dataclass(frozen=True)
class Drawing:
    """A maze as its file gives it. Two files of the same maze are equal."""

    rows: tuple[str, ...]  # one of the `SIGNS` for each tile
    start: Place  # where Ms Pac-Man starts
    home: Place  # where the ghosts start
    pill_order: tuple[Tile, ...]  # of equally near pills, `pill_eater` prefers the first listed
    source: str = field(compare=False)  # what errors call the file
    lines: dict[int | str, int] = field(compare=False)  # of each row, the start and the home

    def error(self, part: int | str, message: str) -> ValueError:
        """Return an error that names the line of a row, the start or the home."""
        return ValueError(f"{self.source}, line {self.lines[part]}: {message}")

    def as_text(self) -> str:
        """Return a tidy text from which `read_drawing` gives this drawing again."""
        places = ["start {:g} {:g}".format(*self.start), "home {:g} {:g}".format(*self.home)]
        order = " ".join(["order", *(f"{row}:{column}" for row, column in self.pill_order)])
        return "\n".join([*places, *self.rows, order, ""])


def read_drawing(given: object) -> Drawing:
    """Return the maze in a file or a text, or raise a ValueError that names the faulty line."""
    sheet = read_sheet(given, "maze", "a line for each row of tiles, as in '#o..P..G#'")
    drawn: list[int] = []  # the lines that are rows of tiles
    places: dict[str, Place] = {}
    order: dict[Tile, None] = {}  # an ordered set
    lines: dict[int | str, int] = {}

    def set_place(name: str, place: Place, line: int) -> None:
        if places.setdefault(name, place) != place:
            raise ValueError(f"the maze already has a {name}, on line {lines[name]}")
        lines[name] = line

    for number, cells in sheet.rows.items():
        with sheet.line(number):
            match cells:
                case ["start" | "home" as name, *words]:
                    set_place(name, _parse_place(words), number)
                case ["order", *words]:
                    order |= {tile: None for word in words for tile in _parse_tiles(word)}
                case _ if drawn or not _is_title(cells):
                    drawn.append(number)
                    if len(drawn) > MOST_TILES:
                        raise ValueError(_TOO_LARGE)

    rows, has_ghost = _parse_rows(sheet, drawn), False
    for row, number in enumerate(drawn):
        lines[row] = number
        with sheet.line(number):
            for mark in re.finditer("[pg]", rows[row]):
                if not (mark[0] == "g" and has_ghost):  # the first G is the home of all four
                    set_place(MARKS[mark[0]], (row, mark.start()), number)
                has_ghost |= mark[0] == "g"
    if not rows or len(places) < 2:
        raise ValueError(f"{sheet.source}: a maze needs a drawing, with a start (P) and a home (G)")
    signs = tuple(re.sub("[pg]", EMPTY, row) for row in rows)
    drawing = Drawing(signs, places["start"], places["home"], tuple(order), sheet.source, lines)
    return _wall_up_unreachable(drawing)


def _could_be_title(cells: list[str]) -> bool:
    """Return whether a line looks like words, and not like tiles or numbers."""
    text = "".join(cells)
    is_mostly_signs = 2 * sum(sign in _TYPED_SIGNS for sign in text) >= len(text)
    return not (is_mostly_signs or has_several_numbers(cells))


def _is_title(cells: list[str]) -> bool:
    """Return whether a line is a title: it is more varied than a wall in an unknown sign."""
    return _could_be_title(cells) and len(set("".join(cells)) - set(_TYPED_SIGNS)) > 2


def _parse_rows(sheet: Sheet, drawn: list[int]) -> list[str]:
    """Return the tiles of these lines, in our own signs and all of one length."""
    if drawn and "%" in sheet.lines[drawn[0]]:
        cells = _berkeley_cells([sheet.lines[number] for number in drawn])
    else:
        cells = [sheet.rows[number] for number in drawn]
    rows: list[str] = []
    for number, row in zip(drawn, cells, strict=True):
        with sheet.line(number, could_be_title=not rows and _could_be_title(row)):
            rows.append(_parse_row(row, rows))
    return rows


def _berkeley_cells(lines: list[str]) -> list[list[str]]:
    """Translate a layout of Berkeley's course, where spaces are tiles and walls may be too long."""
    indent = len(lines[0]) - len(lines[0].lstrip(" "))
    rows = []
    for line in lines:
        cells = re.split("[,;\t]", line.strip(_PADDING))
        tiles = cells[0] if len(cells) == 1 else "".join(c.strip(_PADDING) or " " for c in cells)
        rows.append(tiles.translate(_BERKELEY_SIGNS))
    width = statistics.mode(map(len, rows))
    for index, (row, line) in enumerate(zip(rows, lines, strict=True)):
        if len(row) > width and not row[width - 1 :].strip(WALL):
            rows[index] = row[:width]
        elif len(row) < width and line[indent:].startswith(" "):  # a tunnel, drawn with spaces
            before = len(line) - len(line.lstrip(" ")) - indent
            rows[index] = (EMPTY * before + row).ljust(width, EMPTY)
    return [[row] for row in rows]


def _parse_row(cells: list[str], above: list[str]) -> str:
    """Return a row of tiles, after checking it by itself and against the rows above."""
    text = "".join(cells)
    if unknown := [sign for sign in text if sign not in SIGNS and sign not in MARKS]:
        raise ValueError(f"unknown sign {unknown[0]!r}; the signs are # - . o P G")
    if 1 < len(cells) < len(text):
        raise ValueError("this row has a gap; an empty tile is drawn as -")
    if len(text) > MOST_TILES:
        raise ValueError(_TOO_LARGE)
    if above and len(text) != len(above[0]):
        raise ValueError(f"this row has {len(text)} tiles and the first has {len(above[0])}")
    return text


def _wall_up_unreachable(drawing: Drawing) -> Drawing:
    """Wall up the empty tiles that cannot be reached, and refuse a pill or the home among them."""
    rows, width = drawing.rows, len(drawing.rows[0])
    start, home = ((round(r), round(c) % width) for r, c in (drawing.start, drawing.home))
    unreached = {(r, c) for r, row in enumerate(rows) for c in range(width) if row[c] != WALL}
    if start not in unreached:
        return drawing  # the start's own error is the one to give
    frontier = {start}
    while frontier:
        unreached -= frontier
        frontier = unreached & {
            (r + down, (c + right) % width) for r, c in frontier for down, right in _NEIGHBOURS
        }
    for r, c in sorted(unreached):
        if rows[r][c] != EMPTY or (r, c) == home:
            raise drawing.error(r, f"column {c} cannot be reached from the start")
    walled = (
        "".join(WALL if (r, c) in unreached else sign for c, sign in enumerate(row))
        for r, row in enumerate(rows)
    )
    return replace(drawing, rows=tuple(walled))


def _parse_place(words: list[str]) -> Place:
    if not (found := _PLACE.fullmatch(" ".join(words))):
        raise ValueError("expected a row and a column, as in 'start 23 13.5'")
    return float(found[1]), float(found[2])


def _parse_tiles(word: str) -> list[Tile]:
    """Return the tiles of a range such as 1-3:1, which means rows 1 to 3 of column 1."""
    if not (found := _RANGES.fullmatch(word)):
        raise ValueError(f"expected row:column ranges such as 1-3:1, got {word!r}")
    return [(r, c) for r in _span(found[1], found[2]) for c in _span(found[3], found[4])]


def _span(first: str, last: str | None) -> range:
    """Return the numbers from the first to the last inclusive, counting up or down."""
    a, b = int(first), int(last or first)
    return range(a, b + 1) if a <= b else range(a, b - 1, -1)
