"""The sizes that a new run gets where none are given. This module does not import JAX."""

from typing import NamedTuple


class Sizes(NamedTuple):
    """Settings that go well together, and the shortest run that they suit."""

    least_steps: int
    games: int
    batch_size: int
    updates: int
    replay_size: int
    snapshot_every: int
    evaluate_every: int


# An accelerator spends about as long on a kernel over 65,536 games as on one over 1,024, so it
# takes the last row that the run is long enough for. Each row leaves about 500 iterations and 4,000
# updates or more. A CPU takes the first row, which holds the defaults of `Config`.
SIZES = (
    Sizes(0, 1024, 256, 4, 2**17, 250_000, 1_000_000),
    Sizes(1_000_000, 2048, 1024, 8, 2**18, 250_000, 1_000_000),
    Sizes(2_000_000, 4096, 2048, 8, 2**19, 2**18, 1_000_000),
    Sizes(8_000_000, 16_384, 4096, 8, 2**20, 2**20, 2**22),
    Sizes(32_000_000, 65_536, 8192, 8, 2**21, 2**22, 2**24),
)

GPU_PRESET_STEPS = 2**25
LEAST_SLOTS = 32  # of replay for each game

# Whoever gives one of these has chosen the scale of the run, so the device does not.
SIZE_SETTINGS = frozenset({"games", "chunk", "batch_size", "updates", "replay_size"})


def for_steps(steps: int, most_games: int) -> Sizes:
    """Return the largest sizes, up to so many games, that suit a run of this length."""
    fitting = [row for row in SIZES if row.least_steps <= steps and row.games <= most_games]
    return fitting[-1] if fitting else SIZES[0]


def for_games(games: int) -> Sizes:
    """Return the sizes that go with a given number of games, on any device."""
    return for_steps(SIZES[-1].least_steps, games)._replace(games=games)
