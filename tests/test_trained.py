"""The weights that come with the library."""

import pytest

import jaxgames
from tests.helpers import ROOT


def test_each_side_of_each_game_has_a_file_under_a_megabyte():
    sizes = [path.stat().st_size for path in ROOT.glob("jaxgames/trained/*.safetensors")]
    assert len(sizes) == 6 and max(sizes) < 1_000_000


# Each bound is about three or four standard errors from the figure in docs/results.md.
@pytest.mark.parametrize(
    ("game", "agents", "games", "low", "high"),
    [
        ("ghostbusters", ("dqn", "chase_total"), 500, 0.88, 1),
        ("ghostbusters", ("dqn", "chase_nearest"), 500, 0.86, 1),
        ("ghostbusters", ("evade", "dqn"), 500, 0, 0.01),
        pytest.param("ms_pacman", ("dqn", "legacy"), 16, 42_000, 60_000, marks=pytest.mark.slow),
        pytest.param("ms_pacman", ("cautious", "dqn"), 32, 2_800, 5_200, marks=pytest.mark.slow),
    ],
)
@pytest.mark.optimised
def test_they_play_as_well_as_the_manual_says(game, agents, games, low, high):
    assert low <= jaxgames.match(jaxgames.make(game), *agents, games=games, seed=5).mean <= high
