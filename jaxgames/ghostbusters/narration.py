"""Sentences that tell a person about a game, for pictures, the terminal and the widget.

The states given to these functions hold NumPy arrays, and may be a side's view.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from jaxgames.ghostbusters.board.tokens import KINDS, NO_TOKEN
from jaxgames.ghostbusters.rules import GHOST, Ending, Rules, State

type MoveName = tuple[int, str]
"""An action as a person names it: the destination, and the kind of token that pays."""

PASS: MoveName = (0, "pass")
DOUBLE: MoveName = (0, "double")

_ENDINGS = {
    Ending.GHOST_FOULED: "The ghost's move was illegal: the busters win.",
    Ending.GHOST_TRAPPED: "The ghost is trapped: the busters win.",
    Ending.CAUGHT: "The ghost is caught: the busters win.",
    Ending.BUSTERS_STUCK: "No buster can move: the ghost wins.",
    Ending.ROUND_LIMIT: "The last round is over: the ghost wins.",
    Ending.BUSTERS_FOULED: "A buster's move was illegal: the ghost wins.",
}


def status(rules: Rules, state: State) -> str:
    """Return how the game ended or, while it goes on, what everyone knows of the ghost."""
    if state.ending != Ending.NONE:
        return _ENDINGS[Ending(int(state.ending))]
    moves_made = _ghosts_moves(state)
    coming = [round for round in rules.reveal_rounds if moves_made < round <= rules.rounds]
    sentences = [
        f"The ghost paid {KINDS[state.last_token]}." if state.last_token != NO_TOKEN else "",
        f"Last seen on {state.last_seen}." if state.last_seen else "",
        f"Next reveal in round {min(coming)}." if coming else "",
        f"Double moves left: {state.cards}." if state.cards is not None else "",
    ]
    return " ".join(filter(None, sentences))


def mover(state: State) -> str:
    """Return who is to move and from where, as in "Buster 2 on 46"."""
    who = "The ghost" if state.player == GHOST else f"Buster {state.player}"
    return f"{who} on {state.stations[state.player]}"


def double_move_notice(states: Sequence[State]) -> str:
    """Return a sentence for each first half of a double move among these states, or "".

    The status gives only the last token paid, so the busters would otherwise miss the first.
    """
    kinds = (KINDS[state.last_token] for state in states if state.halves == 1)
    return "".join(f"A double move: the ghost first paid {kind}. " for kind in kinds)


def legal_moves(rules: Rules, state: State, legal: ArrayLike) -> dict[MoveName, int]:
    """Return the action of each move by its name, given the mover's mask of legal actions."""
    board, origin = rules.board, state.stations[state.player]
    moves = {}
    for action in np.flatnonzero(legal).tolist():
        if action >= board.moves:
            moves[DOUBLE if action > board.moves else PASS] = action
        else:
            destination = int(board.destination.array[origin, action])
            moves[destination, KINDS[board.token.array[origin, action]]] = action
    return moves


def just_revealed(rules: Rules, state: State) -> bool:
    """Return whether the ghost's station was shown after its latest move."""
    return _ghosts_moves(state) in rules.reveal_rounds


def _ghosts_moves(state: State) -> int:
    """Return the number of moves that the ghost has made."""
    return int(state.round) - int(state.player == GHOST)
