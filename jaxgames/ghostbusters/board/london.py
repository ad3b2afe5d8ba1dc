"""London, the board that the game comes with, and how another board compares with it."""

import functools
import hashlib
from dataclasses import replace
from pathlib import Path

from jaxgames.ghostbusters.board.text import Passage, Passages, read_passages
from jaxgames.ghostbusters.board.tokens import KINDS, WALK

DISPUTED = (13, 14, WALK)  # most editions of the board lack this passage
_EXAMPLES = 3  # how many of the passages in which two boards differ an error names


@functools.cache
def london() -> Passages:
    """Return the passages, start stations and places of London."""
    return read_passages(Path(__file__).parent / "data" / "london.txt")


def is_london(board: Passages) -> bool:
    """Return whether a board has the passages of some edition of London."""
    return {*board.passages, DISPUTED} == set(london().passages)


def with_londons_starts(board: Passages) -> Passages:
    """Return an edition of London that names no start stations with ours, and any other as it is.

    Such an edition also gets our places if it gives none.
    """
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
    """Return why stored weights do not fit a board, or "" if they do.

    Args:
        board: The board that they are to play on.
        need: The `weights_need` that was stored with them.
        trained_on: The text of the board that they were trained on, or None for London.
    """
    theirs = london() if trained_on is None else read_passages(trained_on)
    if need in (weights_need(board), _checksum(board)) or (is_london(theirs) and is_london(board)):
        return ""
    ours, expected = set(board.passages), set(theirs.passages)
    differences = [
        f"{verb} {_name_some(sorted(passages))}"
        for verb, passages in (("lacks", expected - ours), ("adds", ours - expected))
        if passages
    ]
    name = "London" if is_london(theirs) else "another board"
    difference = " and ".join(differences) or "is not the one that they name"
    return (
        f"holds weights for {name}, of {_describe_size(theirs)}; "
        f"this board has {_describe_size(board)}, and {difference}; train new ones"
    )


def _checksum(board: Passages) -> str:
    return "board " + hashlib.sha256(repr(board.passages).encode()).hexdigest()[:12]


def _describe_size(board: Passages) -> str:
    return f"{len(board.numbers)} stations and {len(board.passages)} passages"


def _name_some(passages: list[Passage]) -> str:
    examples = ", ".join(f"{a}-{b} {KINDS[kind]}" for a, b, kind in passages[:_EXAMPLES])
    if len(passages) > _EXAMPLES:
        return f"{len(passages)} passages ({examples}, ...)"
    return examples
