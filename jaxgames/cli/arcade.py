"""Playing Ms Pac-Man in a terminal, in real time."""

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
from typing import cast

from jaxgames.arena.live import LiveGame
from jaxgames.pacman.env import MsPacMan
from jaxgames.pacman.maze import colours
from jaxgames.pacman.maze.directions import DOWN, LEFT, NEUTRAL, RIGHT, UP
from jaxgames.pacman.maze.tables import Mazes, unpack_pills_on_host
from jaxgames.pacman.maze.text import PILL, POWER_PILL, WALL
from jaxgames.pacman.rules import State

# An arrow key sends an escape sequence, whose last byte is a letter from A to D.
_KEY = re.compile(rb"\x1b[\[O][A-D]|[wasdpq]")
_ARROW_KEYS = {b"A": UP, b"B": DOWN, b"C": RIGHT, b"D": LEFT}
_KEY_DIRECTIONS = _ARROW_KEYS | {b"w": UP, b"s": DOWN, b"d": RIGHT, b"a": LEFT}
_FACES = ("\\/", "(<", "/\\", ">)", "()")  # hers, by heading; a tile is two characters wide

# ANSI escape sequences.
_ENTER_SCREEN, _LEAVE_SCREEN = "\x1b[?1049h", "\x1b[?1049l"
_HIDE_CURSOR, _SHOW_CURSOR = "\x1b[?25l", "\x1b[?25h"
_TO_TOP, _CLEAR_REST_OF_LINE, _CLEAR_BELOW = "\x1b[H", "\x1b[K", "\x1b[J"
_INVERSE, _PLAIN = "\x1b[7m", "\x1b[0m"


def play(game: LiveGame) -> None:
    """Let a person play Ms Pac-Man with the keys, until the game ends or they quit.

    She keeps asking for the last direction pressed. The game begins paused, and pauses at a death.
    """
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise ValueError("Ms Pac-Man is played with the keys, so it needs a terminal")
    env = cast(MsPacMan, game.env)
    request, paused, next_tick = NEUTRAL, True, 0.0
    with _raw_screen():
        while not game.over:
            note = "arrows start" if paused else "p pauses"
            print(_screen(env.mazes, game.shown, f"{note}, q quits"), end="", flush=True)
            time.sleep(max(0, next_tick - time.monotonic()))
            next_tick = time.monotonic() + env.seconds_a_step
            keys = _read_keys(wait=paused)
            if b"q" in keys:
                break
            for key in keys:
                request = _KEY_DIRECTIONS.get(key, request)
                paused = key == b"p" and not paused
            if not paused:
                lives = game.shown.lives
                game.play(request)
                paused = bool(game.shown.lives < lives)
    print(f"score {game.shown.score:,}, level {game.shown.level + 1}")


def _read_keys(wait: bool) -> list[bytes]:
    """Return the last byte of each key pressed since the last call. The input's end counts as q."""
    readable, _, _ = select.select([sys.stdin], [], [], None if wait else 0)
    if not readable:
        return []
    typed = os.read(sys.stdin.fileno(), 1024) or b"q"
    return [key[-1:] for key in _KEY.findall(typed)]


@contextmanager
def _raw_screen() -> Iterator[None]:
    """Switch to a screen of our own, where keys arrive at once. Any ending switches back."""
    with ExitStack() as restore:
        old_handler = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        restore.callback(signal.signal, signal.SIGTERM, old_handler)
        old_settings = termios.tcgetattr(sys.stdin)
        restore.callback(termios.tcsetattr, sys.stdin, termios.TCSAFLUSH, old_settings)
        restore.callback(print, _SHOW_CURSOR + _LEAVE_SCREEN, end="", flush=True)
        tty.setcbreak(sys.stdin, termios.TCSANOW)
        print(_ENTER_SCREEN + _HIDE_CURSOR, end="")
        yield


def _screen(mazes: Mazes, state: State, note: str) -> str:
    """Return the text of one frame: a status line, and as much of the maze as fits around her."""
    cells = _maze_cells(mazes, state)

    def put(pose: int, text: str) -> tuple[int, int]:
        row, column = (int(number + 0.5) for number in mazes.place_on_host(pose))
        cells[row][min(column, len(cells[0]) - 1)] = _INVERSE + text
        return row, column

    for ghost, pose in enumerate(state.ghosts.tolist()):
        put(pose, _ghost_cell(state, ghost))
    her = int(state.pacman)
    row, column = put(her, _coloured(_FACES[mazes.heading.array[her]], colours.PACMAN))

    width, height = shutil.get_terminal_size()
    lines = ["".join(_window(line, column, width // 2)) for line in _window(cells, row, height - 1)]
    status = f"score {state.score:,}  lives {state.lives}  level {state.level + 1}  {note}"
    return _TO_TOP + f"{_CLEAR_REST_OF_LINE}\n".join([status[: width - 1], *lines]) + _CLEAR_BELOW


def _maze_cells(mazes: Mazes, state: State) -> list[list[str]]:
    """Return the text of each tile, by row and column, without the characters."""
    maze, has_pill = int(state.level) % mazes.count, unpack_pills_on_host(state.pills)
    pills = {PILL: _coloured(" .", colours.PILL), POWER_PILL: _coloured("()", colours.PILL)}
    wall = _coloured("##", colours.WALL)

    def cell(sign: str, tile: int) -> str:
        if sign == WALL:
            return wall
        return pills[sign] if sign in pills and has_pill[tile] else "  "

    rows = zip(mazes.drawings[maze].rows, mazes.grid.array[maze], strict=False)
    return [list(map(cell, signs, tiles)) for signs, tiles in rows]


def _ghost_cell(state: State, ghost: int) -> str:
    if state.returning[ghost]:
        return _coloured("..", colours.RETURNING)
    if state.edible_timer[ghost] >= 0:
        return _coloured("~~", colours.EDIBLE)
    return _coloured("oo", colours.GHOSTS[ghost])


def _window[T](items: list[T], middle: int, size: int) -> list[T]:
    """Return at most `size` items, centred on the index `middle` as far as the ends allow."""
    first = max(0, min(middle - size // 2, len(items) - size))
    return items[first : first + size]


def _coloured(text: str, colour: tuple[int, int, int]) -> str:
    """Return the text in the nearest colour of a terminal's 6 x 6 x 6 colour cube."""
    red, green, blue = (round(part / 51) for part in colour)
    return f"\x1b[38;5;{16 + 36 * red + 6 * green + blue}m{text}{_PLAIN}"
