"""Ms Pac-Man in a terminal, in real time."""

import os
import re
import select
import shutil
import signal
import sys
import termios
import time
import tty
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from jaxgames.arena.live import LiveGame
from jaxgames.pacman import colours
from jaxgames.pacman.maze.tables import DOWN, LEFT, NEUTRAL, RIGHT, UP, Mazes, place_of
from jaxgames.pacman.maze.text import PILL, POWER_PILL, WALL

_KEY = re.compile(rb"\x1b[\[O][A-D]|[wasdpq]")
_ARROWS = {
    b"A": UP,
    b"B": DOWN,
    b"C": RIGHT,
    b"D": LEFT,
    b"w": UP,
    b"s": DOWN,
    b"d": RIGHT,
    b"a": LEFT,
}
_FACES = ("\\/", "(<", "/\\", ">)", "()")


def play(game: LiveGame) -> None:
    """Tick until the game ends, or the person quits. She keeps asking for the last direction."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise ValueError("Ms Pac-Man is played with the keys, so it needs a terminal")
    env: Any = game.env
    request, paused, due = NEUTRAL, True, 0.0
    with _raw_screen():
        while not game.over:
            note = "arrows start" if paused else "p pauses"
            print(_screen(env.mazes, game.shown, f"{note}, q quits"), end="", flush=True)
            time.sleep(max(0, due - time.monotonic()))
            due = time.monotonic() + env.seconds_a_step
            keys = _keys(wait=paused)
            if b"q" in keys:
                break
            for key in keys:
                request, paused = _ARROWS.get(key, request), key == b"p" and not paused
            if not paused:
                lives = game.shown.lives
                game.play(request)
                paused = bool(game.shown.lives < lives)
    print(f"score {game.shown.score:,}, level {game.shown.level + 1}")


def _keys(wait: bool) -> list[bytes]:
    if not select.select([sys.stdin], [], [], None if wait else 0)[0]:
        return []
    return [key[-1:] for key in _KEY.findall(os.read(sys.stdin.fileno(), 1024) or b"q")]


@contextmanager
def _raw_screen() -> Iterator[None]:
    """Keys come at once, on a screen of our own. Any ending restores the terminal."""
    with ExitStack() as restore:
        on_term = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        restore.callback(signal.signal, signal.SIGTERM, on_term)
        restore.callback(
            termios.tcsetattr, sys.stdin, termios.TCSAFLUSH, termios.tcgetattr(sys.stdin)
        )
        restore.callback(print, "\x1b[?25h\x1b[?1049l", end="", flush=True)
        tty.setcbreak(sys.stdin, termios.TCSANOW)
        print("\x1b[?1049h\x1b[?25l", end="")
        yield


def _screen(mazes: Mazes, state: Any, note: str) -> str:
    """As much of the maze as fits, around her."""
    maze = state.level % mazes.count
    held = np.unpackbits(np.array(state.pills, "<u4").view(np.uint8), bitorder="little")
    pills = {PILL: _coloured(" .", colours.PILL), POWER_PILL: _coloured("()", colours.PILL)}
    wall = _coloured("##", colours.WALL)
    cells = [
        [
            wall if sign == WALL else pills[sign] if sign in pills and held[tile] else "  "
            for sign, tile in zip(row, tiles, strict=False)
        ]
        for row, tiles in zip(mazes.drawings[maze].rows, mazes.grid.array[maze], strict=False)
    ]

    def put(pose: Any, text: str) -> tuple[int, int]:
        row, column = (
            int(x + 0.5) for x in place_of(int(mazes.x.array[pose]), int(mazes.y.array[pose]))
        )
        cells[row][min(column, len(cells[0]) - 1)] = text
        return row, column

    for own, pose, timer, returning in zip(
        colours.GHOSTS, state.ghosts, state.edible_timer, state.returning, strict=True
    ):
        face, colour = (
            ("..", colours.RETURNING)
            if returning
            else ("~~", colours.EDIBLE)
            if timer >= 0
            else ("oo", own)
        )
        put(pose, "\x1b[7m" + _coloured(face, colour))
    row, column = put(
        state.pacman,
        "\x1b[7m" + _coloured(_FACES[mazes.course.array[state.pacman]], colours.PACMAN),
    )
    width, height = shutil.get_terminal_size()
    lines = ["".join(_around(line, column, width // 2)) for line in _around(cells, row, height - 1)]
    status = f"score {state.score:,}  lives {state.lives}  level {state.level + 1}  {note}"
    return "\x1b[H" + "\x1b[K\n".join([status[: width - 1], *lines]) + "\x1b[J"


def _around(items: list[Any], middle: int, room: int) -> list[Any]:
    first = max(0, min(middle - room // 2, len(items) - room))
    return items[first : first + room]


def _coloured(text: str, colour: tuple[int, int, int]) -> str:
    red, green, blue = (round(part / 51) for part in colour)
    return f"\x1b[38;5;{16 + 36 * red + 6 * green + blue}m{text}\x1b[0m"
