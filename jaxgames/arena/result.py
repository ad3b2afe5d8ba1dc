"""The result of a match."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxgames.arena.game import Agents
from jaxgames.arena.recording import Recording, record
from jaxgames.core.env import Env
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
    rematch: tuple[Env[Any], Agents, int, int] | None = None  # the env, agents, seed and seats

    def recording(self, game: int) -> Recording:
        """One of the games, played again."""
        game = whole_number("game", game, 0, len(self.scores) - 1)
        if self.rematch is None:
            raise ValueError("this result has no agents; use jaxgames.record with its seed")
        env, agents, seed, seats = self.rematch
        for size in (1, seats):  # a network's floats can vary with the size of the batch
            again = record(env, agents, seed, game, size)
            if (again.score, len(again)) == (self.scores[game], self.lengths[game]):
                return again
        raise ValueError(f"game {game} went another way when played again; is each agent pure?")

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"rematch": None}  # agents need not pickle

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
        return f"{self.sides[0]} {verb} {mean} (95% interval {low} to {high}) over {games}{cut}"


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
