"""Ghostbusters in a terminal, where a person types each move."""

from collections.abc import Mapping
from typing import cast

import numpy as np

from jaxgames.arena.live import LiveGame
from jaxgames.ghostbusters import narration
from jaxgames.ghostbusters.board.text import KIND_OF
from jaxgames.ghostbusters.board.tokens import KINDS, PORTAL
from jaxgames.ghostbusters.env import Ghostbusters
from jaxgames.ghostbusters.narration import PASS, MoveName
from jaxgames.ghostbusters.rules import GHOST, State


def play(game: LiveGame) -> None:
    """Ask for moves until a game of Ghostbusters ends, or the person quits."""
    env = cast(Ghostbusters, game.env)
    print("Type a station, and a token where there is a choice, as in: 46 tunnel. q quits.")
    while not game.over:
        state = game.shown
        moves = narration.legal_moves(env.rules, state, game.legal)
        print(narration.double_move_notice(game.passed), end="")
        if PASS in moves:
            print(f"{narration.mover(state)} cannot move.")
            game.play(moves[PASS])
            continue
        print(_situation(env, state, moves))
        if (action := _ask(f"{narration.mover(state)}> ", moves)) is None:
            return
        game.play(action)
    end = game.shown
    print(f"{narration.status(env.rules, end)} The ghost was on {end.stations[GHOST]}.")


def _situation(env: Ghostbusters, state: State, moves: Mapping[MoveName, int]) -> str:
    """Return the lines above a prompt: the status, the players, and the legal moves."""
    lines = [f"\nRound {state.round}. {narration.status(env.rules, state)}"]
    for player, counts in enumerate(np.asarray(state.tokens)):
        who, kinds = ("ghost", KINDS) if player == GHOST else (f"buster {player}", KINDS[:PORTAL])
        held = ", ".join(f"{count} {kind}" for count, kind in zip(counts, kinds, strict=False))
        lines.append(f"  {who:9} on {state.stations[player] or '?':>3}   {held}")

    possible = np.flatnonzero(env.possible_stations(state)) + 1
    lines.append(f"  The busters think of: {' '.join(map(str, possible))}")

    kinds_to: dict[int, list[str]] = {}
    for station, kind in sorted(moves):
        kinds_to.setdefault(station, []).append(kind)
    names = (_spell(station, "/".join(kinds)) for station, kinds in kinds_to.items())
    lines.append(f"  Moves: {', '.join(names)}")
    return "\n".join(lines)


def _ask(prompt: str, moves: Mapping[MoveName, int]) -> int | None:
    """Ask until the person names exactly one move, and return its action, or None to quit."""
    while True:
        try:
            words = input(prompt).lower().replace(",", " ").split()
        except EOFError:
            return None
        if words in (["q"], ["quit"], ["exit"]):
            return None
        matches = [move for move in moves if words and all(_fits(word, move) for word in words)]
        # A portal token is spent only if it is named, or if nothing else pays.
        preferred = [(to, kind) for to, kind in matches if kind != KINDS[PORTAL]] or matches
        if len({station for station, _ in matches}) == 1 and len(preferred) == 1:
            return moves[preferred[0]]
        if matches:
            print(f"That could be {', '.join(_spell(*move) for move in matches)}.")
        else:
            print("That is not one of the moves; q quits.")


def _fits(word: str, move: MoveName) -> bool:
    """Return whether a typed word is a move's station, a name of its kind, or the kind's start."""
    station, kind = move
    if word.isdecimal():
        return word.lstrip("0") == str(station)
    return KINDS[KIND_OF[word]] == kind if word in KIND_OF else kind.startswith(word)


def _spell(station: int, kind: str) -> str:
    """Return a move as a person would type it. The pass and a card have no station."""
    return f"{station} {kind}" if station else kind
