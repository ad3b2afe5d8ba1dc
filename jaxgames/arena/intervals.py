"""95% confidence intervals for a mean score."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

CONFIDENCE = 0.95


def wilson_interval(rate: float, games: int) -> tuple[float, float]:
    """Return the ends of Wilson's score interval for a win rate over so many games."""
    z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
    shrinkage = z * z / games
    centre = (rate + shrinkage / 2) / (1 + shrinkage)
    half_width = math.sqrt(shrinkage * (rate * (1 - rate) + shrinkage / 4)) / (1 + shrinkage)
    # Rounding would leave an end a hair away from a rate of exactly 0 or 1.
    low = centre - half_width if rate > 0 else 0.0
    high = centre + half_width if rate < 1 else 1.0
    return low, high


def student_interval(scores: NDArray[np.number]) -> tuple[float, float]:
    """Return the ends of Student's t interval for the mean of [games] scores.

    One game says nothing about the spread, and so gives infinite ends.
    """
    games, mean = len(scores), float(scores.mean(dtype=np.float64))
    if games == 1:
        return -math.inf, math.inf
    deviation = float(scores.std(ddof=1, dtype=np.float64))
    half_width = _critical_t(games - 1) * deviation / math.sqrt(games)
    return mean - half_width, mean + half_width


def _critical_t(freedom: int) -> float:
    """Return the two-sided critical value of Student's t with so many degrees of freedom.

    With t = sqrt(freedom) * tan(angle), the angle's density is proportional to
    cos(angle) ** (freedom - 1). That has a bounded range, and is integrated by the midpoint rule.
    """
    angles = np.linspace(0, min(math.pi / 2, 10 / math.sqrt(freedom)), 10_001)
    midpoints = (angles[1:] + angles[:-1]) / 2
    mass = np.cumsum(np.cos(midpoints) ** (freedom - 1))
    angle = np.interp(CONFIDENCE, mass / mass[-1], angles[1:])
    return math.sqrt(freedom) * math.tan(angle)
