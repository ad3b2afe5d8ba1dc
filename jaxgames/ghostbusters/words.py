"""A game of Ghostbusters in words, for people. States are of NumPy arrays here."""

from typing import Any

import numpy as np

from jaxgames.ghostbusters.board.tokens import KINDS, NO_TOKEN
from jaxgames.ghostbusters.rules import GHOST, Ending, Rules, State

_ENDINGS = {
    Ending.GHOST_FOULED: "The ghost's move was illegal: the busters win.",
    Ending.GHOST_TRAPPED: "The ghost is trapped: the busters win.",
    Ending.CAUGHT: "The ghost is caught: the busters win.",
    Ending.BUSTERS_STUCK: "No buster can move: the ghost wins.",
    Ending.ROUND_LIMIT: "The last round is over: the ghost wins.",
    Ending.BUSTERS_FOULED: "A buster's move was illegal: the ghost wins.",
}


def just_revealed(rules: Rules, state: State) -> bool:
    """Whether the ghost's latest move was shown."""
    return _ghosts_moves(state) in rules.reveal_rounds


def news(rules: Rules, state: State) -> str:
    """How the game ended, or else what everyone knows of the ghost."""
    if state.ending != Ending.NONE:
        return _ENDINGS[Ending(int(state.ending))]
    coming = [
        round for round in rules.reveal_rounds if _ghosts_moves(state) < round <= rules.rounds
    ]
    parts = [
        f"The ghost paid {KINDS[state.last_token]}." if state.last_token != NO_TOKEN else "",
        f"Last seen on {state.last_seen}." if state.last_seen else "",
        f"Next reveal in round {min(coming)}." if coming else "",
        f"Double moves left: {state.cards}." if state.cards is not None else "",
    ]
    return " ".join(filter(None, parts))


def _ghosts_moves(state: State) -> int:
    return int(state.round) - int(state.player == GHOST)


def legal_moves(rules: Rules, state: State, legal: Any) -> dict[tuple[int, str], int]:
    """The action of each legal move, by its station and token. A card or a pass has station 0."""
    board, origin, moves = rules.board, state.stations[state.player], {}
    for action in np.flatnonzero(legal).tolist():
        if action >= board.moves:
            moves[0, "double" if action > board.moves else "pass"] = action
        else:
            kind = KINDS[board.token.array[origin, action]]
            moves[int(board.destination.array[origin, action]), kind] = action
    return moves


def mover(state: State) -> str:
    """Who is to move, and from where."""
    who = f"Buster {state.player}" if state.player else "The ghost"
    return f"{who} on {state.stations[state.player]}"


def first_half(passed: list[State]) -> str:
    """What was seen of a double move's first half, if there is one among these states."""
    halves = (KINDS[state.last_token] for state in passed if state.halves == 1)
    return "".join(f"A double move: the ghost first paid {kind}. " for kind in halves)
