"""The result of a match."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxgames.arena.recording import Recording
from jaxgames.core.options import whole_number

CONFIDENCE = 0.95


@dataclass(frozen=True, repr=False, eq=False)
class MatchResult:
    """One entry for each game, in the order of the games' numbers. Scores are side 0's."""

    sides: tuple[str, str]
    wins_and_losses: bool
    scores: NDArray[Any]
    lengths: NDArray[np.int32]  # steps
    truncated: NDArray[np.bool_]
    recorder: Callable[[int], Recording] | None = None  # from a game's number
    # By side, the seed that played for an agent from a run with several.
    trained_seeds: dict[str, int] = field(default_factory=dict)

    def recording(self, game: int) -> Recording:
        """Return one of the games, move for move as it was played."""
        game = whole_number("game", game, 0, len(self.scores) - 1)
        if self.recorder is None:
            raise ValueError("this result has no agents; use jaxgames.record with its seed")
        again = self.recorder(game)
        if len(again) != self.lengths[game] or not np.isclose(again.score, self.scores[game]):
            raise ValueError(f"game {game} went another way when played again; is the env pure?")
        return again

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"recorder": None}  # agents need not pickle

    @property
    def mean(self) -> float:
        """The mean score."""
        return float(self.scores.mean(dtype=np.float64))

    @property
    def interval(self) -> tuple[float, float]:
        """The mean's 95% interval: Wilson's for a win rate, otherwise Student's."""
        return (
            _wilson(self.mean, len(self.scores)) if self.wins_and_losses else _student(self.scores)
        )

    @property
    def low(self) -> float:
        """The lower end of the interval."""
        return self.interval[0]

    @property
    def high(self) -> float:
        """The upper end of the interval."""
        return self.interval[1]

    def __repr__(self) -> str:
        figures = self.mean, *self.interval
        mean, low, high = (score_as_text(each, self.wins_and_losses) for each in figures)
        verb = "wins" if self.wins_and_losses else "scores"
        games = f"{len(self.scores):,} games" if len(self.scores) > 1 else "1 game"
        cut = f", {self.truncated.sum():,} truncated" if self.truncated.any() else ""
        seeds = "".join(f"; {side} is seed {seed}" for side, seed in self.trained_seeds.items())
        figure = f"{mean} (95% interval {low} to {high})"
        return f"{self.sides[0]} {verb} {figure} over {games}{cut}{seeds}"


def score_as_text(score: float, is_win_rate: bool) -> str:
    """A score with the digits that matter."""
    return format(score, ".2%" if is_win_rate else ",.0f" if abs(score) >= 100 else ".3g")


def _wilson(rate: float, games: int) -> tuple[float, float]:
    z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
    pull = z * z / games
    centre = (rate + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * (rate * (1 - rate) + pull / 4)) / (1 + pull)
    return (centre - reach if rate > 0 else 0.0), (centre + reach if rate < 1 else 1.0)


def _student(scores: NDArray[Any]) -> tuple[float, float]:
    games, mean = len(scores), float(scores.mean(dtype=np.float64))
    if games == 1:
        return -math.inf, math.inf
    reach = _t_quantile(games - 1) * float(scores.std(ddof=1, dtype=np.float64)) / math.sqrt(games)
    return mean - reach, mean + reach


def _t_quantile(freedom: int) -> float:
    """With t = sqrt(freedom) * tan(angle), the angle's density is cos^(freedom - 1)."""
    angles = np.linspace(0, min(math.pi / 2, 10 / math.sqrt(freedom)), 10_001)
    mass = np.cumsum(np.cos((angles[1:] + angles[:-1]) / 2) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(np.interp(CONFIDENCE, mass / mass[-1], angles[1:]))
