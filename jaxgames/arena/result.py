"""The result of a match."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxgames.arena.intervals import student_interval, wilson_interval
from jaxgames.arena.recording import Recording
from jaxgames.core.options import whole_number


class Outcomes(NamedTuple):
    """How each of some games ended. The fields are those of `MatchResult`."""

    scores: NDArray[np.number]
    lengths: NDArray[np.int32]
    truncated: NDArray[np.bool_]


@dataclass(frozen=True, repr=False, eq=False)
class MatchResult:
    """The outcome of every game of a match, in the order of the games' numbers."""

    sides: tuple[str, str]
    wins_and_losses: bool  # whether each score is 1 for a win, 0.5 for a draw and 0 for a loss
    scores: NDArray[np.number]  # [games] the first side's final score
    lengths: NDArray[np.int32]  # [games] the number of steps
    truncated: NDArray[np.bool_]  # [games] whether a limit on its length ended the game
    recorder: Callable[[int], Recording] | None = None  # gives the recording for a game's number
    # For each side whose agent came from a run with several seeds, the seed that played.
    trained_seeds: dict[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        outside = (self.scores < 0) | (self.scores > 1)
        if self.wins_and_losses and outside.any():
            raise ValueError(
                "an env with wins_and_losses must score 1 for a win, 0.5 for a draw and 0 for a "
                f"loss, but a game scored {self.scores[outside][0]}"
            )

    def recording(self, game: int) -> Recording:
        """Return the game with this number, counted from 0, move for move as it was played."""
        game = whole_number("game", game, 0, len(self.scores) - 1)
        if self.recorder is None:
            raise ValueError("this result has no agents; use jaxgames.record with its seed")
        again = self.recorder(game)
        if len(again) != self.lengths[game] or not np.isclose(again.score, self.scores[game]):
            raise ValueError(f"game {game} went another way when played again; is the env pure?")
        return again

    @property
    def mean(self) -> float:
        """The first side's mean score, which is its win rate in a game of wins and losses."""
        return float(self.scores.mean(dtype=np.float64))

    @property
    def interval(self) -> tuple[float, float]:
        """The mean's 95% confidence interval: Wilson's for a win rate, and otherwise Student's."""
        if self.wins_and_losses:
            return wilson_interval(self.mean, len(self.scores))
        return student_interval(self.scores)

    @property
    def low(self) -> float:
        """The lower end of the interval."""
        return self.interval[0]

    @property
    def high(self) -> float:
        """The upper end of the interval."""
        return self.interval[1]

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"recorder": None}  # it holds the agents, which may not pickle

    def __repr__(self) -> str:
        figures = self.mean, *self.interval
        mean, low, high = (score_as_text(each, self.wins_and_losses) for each in figures)
        verb = "wins" if self.wins_and_losses else "scores"
        games = f"{len(self.scores):,} games" if len(self.scores) > 1 else "1 game"
        truncated = f", {self.truncated.sum():,} truncated" if self.truncated.any() else ""
        draws = (self.scores == 0.5).sum() * self.wins_and_losses
        drawn = f", with {draws:,} drawn and counted as half a win" if draws else ""
        seeds = "".join(f"; {side} is seed {seed}" for side, seed in self.trained_seeds.items())
        figure = f"{mean} (95% interval {low} to {high})"
        return f"{self.sides[0]} {verb} {figure} over {games}{drawn}{truncated}{seeds}"


def score_as_text(score: float, is_win_rate: bool) -> str:
    """Return a score as a percentage, a whole number, or a small number to three digits."""
    if is_win_rate:
        return f"{score:.2%}"
    return f"{score:,.0f}" if abs(score) >= 100 else f"{score:.3g}"
