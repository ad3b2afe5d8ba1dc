"""Ghostbusters in a terminal: a person types each move."""

from typing import Any

import numpy as np

from jaxgames.arena.live import LiveGame
from jaxgames.ghostbusters import words
from jaxgames.ghostbusters.board.text import KIND_OF
from jaxgames.ghostbusters.board.tokens import KINDS, PORTAL

Moves = dict[tuple[int, str], int]


def play(game: LiveGame) -> None:
    """Ask for moves until the game ends, or the person quits."""
    env: Any = game.env
    print("Type a station, and a token where there is a choice, as in: 46 tunnel. q quits.")
    while not game.over:
        moves = words.legal_moves(env.rules, game.shown, game.legal)
        if (0, "pass") in moves:
            print(f"{words.first_half(game.passed)}{words.mover(game.shown)} cannot move.")
            game.play(moves[0, "pass"])
            continue
        print(words.first_half(game.passed), end="")
        print(_situation(env, game.shown, moves))
        if (action := _ask(f"{words.mover(game.shown)}> ", moves)) is None:
            return
        game.play(action)
    print(f"{words.news(env.rules, game.shown)} The ghost was on {game.shown.stations[0]}.")


def _situation(env: Any, state: Any, moves: Moves) -> str:
    possible = np.flatnonzero(env.possible_stations(state)) + 1
    lines = [f"\nRound {state.round}. {words.news(env.rules, state)}"]
    for player, (station, counts) in enumerate(
        zip(state.stations, np.asarray(state.tokens), strict=True)
    ):
        held = zip(counts, KINDS[: PORTAL if player else None], strict=False)
        who = f"buster {player}" if player else "ghost"
        lines.append(
            f"  {who:9} on {station or '?':>3}   " + ", ".join(f"{n} {kind}" for n, kind in held)
        )
    lines.append(f"  The busters think of: {' '.join(map(str, possible))}")
    ways: dict[int, list[str]] = {}
    for station, kind in sorted(moves):
        ways.setdefault(station, []).append(kind)
    options = (f"{station or ''} {'/'.join(kinds)}".strip() for station, kinds in ways.items())
    return "\n".join([*lines, f"  Moves: {', '.join(options)}"])


def _ask(prompt: str, moves: Moves) -> int | None:
    while True:
        try:
            typed = input(prompt).lower().replace(",", " ").split()
        except EOFError:
            return None
        if typed in (["q"], ["quit"], ["exit"]):
            return None
        fits = [move for move in moves if typed and all(_names(word, *move) for word in typed)]
        ordinary = [move for move in fits if move[1] != KINDS[PORTAL]]
        if len({station for station, _ in fits}) == 1 and len(ordinary or fits) == 1:
            return moves[(ordinary or fits)[0]]
        could_be = ", ".join(f"{station or ''} {kind}".strip() for station, kind in fits)
        print(f"That could be {could_be}." if fits else "That is not one of the moves; q quits.")


def _names(word: str, station: int, kind: str) -> bool:
    if word.isdecimal():
        return word.lstrip("0") == str(station)
    return KINDS[KIND_OF[word]] == kind if word in KIND_OF else kind.startswith(word)
