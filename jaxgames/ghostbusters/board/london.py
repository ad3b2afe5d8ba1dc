"""London, the board that the game comes with, and how another board compares with it."""

import functools
import hashlib
from dataclasses import replace
from pathlib import Path

from jaxgames.ghostbusters.board.text import Passage, Passages, read_passages
from jaxgames.ghostbusters.board.tokens import KINDS, WALK

DISPUTED = (13, 14, WALK)  # most editions of the board lack this passage
_EXAMPLES = 3  # of the passages in which two boards differ


@functools.cache
def london() -> Passages:
    """Return the passages, start stations and places of London."""
    return read_passages(Path(__file__).parent / "data" / "london.txt")


def is_london(board: Passages) -> bool:
    """Tell whether a board has the passages of some edition of London."""
    return {*board.passages, DISPUTED} == set(london().passages)


def with_londons_starts(board: Passages) -> Passages:
    """Give London's start stations, and its places if need be, to an edition that names none."""
    if board.starts or not is_london(board):
        return board
    return replace(board, starts=london().starts, places=board.places or london().places)


def upgrade_stored_board(text: str | None) -> str | None:
    """Return a `board` option from a recording or a run, in a form that keeps its meaning.

    Release 0.1.0 stored no start stations where players began anywhere, and on London that now
    means the usual 18. Later releases always store London's, so their texts come back unchanged.
    """
    if text is None or (board := read_passages(text)).starts or not is_london(board):
        return text
    return replace(board, starts=tuple(board.numbers)).as_text()


def weights_need(board: Passages) -> str:
    """Identify the passages that trained weights depend on. London's editions count as one."""
    return _checksum(london() if is_london(board) else board)


def weights_mismatch(board: Passages, need: str, trained_on: str | None) -> str:
    """Say in words why weights do not fit `board`, or return "" if they do.

    `need` is the `weights_need` that was stored with them, and `trained_on` the text of their
    board, or None for London.
    """
    theirs = london() if trained_on is None else read_passages(trained_on)
    if need in (weights_need(board), _checksum(board)) or (is_london(theirs) and is_london(board)):
        return ""
    ours, expected = set(board.passages), set(theirs.passages)
    differences = [
        f"{verb} {_listed(sorted(passages))}"
        for verb, passages in (("lacks", expected - ours), ("adds", ours - expected))
        if passages
    ]
    name = "London" if is_london(theirs) else "another board"
    return (
        f"holds weights for {name}, of {_size(theirs)}; this board has {_size(board)}, and "
        f"{' and '.join(differences) or 'is not the one that they name'}; train new ones"
    )


def _checksum(board: Passages) -> str:
    return "board " + hashlib.sha256(repr(board.passages).encode()).hexdigest()[:12]


def _size(board: Passages) -> str:
    return f"{len(board.numbers)} stations and {len(board.passages)} passages"


def _listed(passages: list[Passage]) -> str:
    examples = ", ".join(f"{a}-{b} {KINDS[kind]}" for a, b, kind in passages[:_EXAMPLES])
    if len(passages) > _EXAMPLES:
        return f"{len(passages)} passages ({examples}, ...)"
    return examples
