import csv

import jax
import numpy as np
import pytest

import jaxgames
from tests.helpers import DATA
from tests.pacman.recordings import replay

KEY = jax.random.key(0)
NAMES = {
    "RandomMsPacMan": "random",
    "RandomNonReverseMsPacMan": "nonreverse",
    "SimplePillEatingMsPacMan": "pill_eater",
    "RandomGhosts": "random",
    "LegacyTeam": "legacy",
}
SAMPLES = list(csv.DictReader((DATA / "pacman" / "sample-scores.csv").read_text().splitlines()))


def requests(env, side, name, states):
    agent = jaxgames.agent(env, side, name)

    def ask(memory, state):
        return agent.act(memory, env.view(state, side), KEY)

    return np.asarray(jax.lax.scan(ask, agent.init(KEY), states)[1])[:-1]


def agrees(values, mean, deviation, games):
    error = (values.var() / len(values) + float(deviation) ** 2 / int(games)) ** 0.5
    return abs(values.mean() - float(mean)) < 3.5 * error


@pytest.mark.parametrize("number", range(3))
def test_cautious_makes_every_recorded_move(number):
    game, env, states = replay(DATA / "cautious" / f"game_{number:02}.npz")
    np.testing.assert_array_equal(requests(env, "pacman", "cautious", states), game["pac_move"])


@pytest.mark.parametrize("number", [4, 5])
def test_the_pill_eater_makes_every_recorded_move(number):
    game, env, states = replay(DATA / "pacman" / f"game_{number:02}.npz")
    np.testing.assert_array_equal(requests(env, "pacman", "pill_eater", states), game["pac_move"])


@pytest.mark.parametrize("number", [4, 6])
def test_legacys_three_chasers_make_every_recorded_request(number):
    game, env, states = replay(DATA / "pacman" / f"game_{number:02}.npz")
    ours = requests(env, "ghosts", "legacy", states)
    np.testing.assert_array_equal(ours[:, :3], game["ghost_moves"][:, :3])


def test_legacys_fourth_ghost_is_biased_among_three_options():
    env = jaxgames.make("ms_pacman")
    pose = np.flatnonzero(env.mazes.options.array == 0b1011)[0]
    view = env.view(env.reset(KEY)._replace(ghosts=np.full(4, pose, np.int32)), "ghosts")
    act = jax.vmap(jaxgames.agent(env, "ghosts", "legacy").act, (None, None, 0))
    moves = act((), view, jax.random.split(KEY, 60_000))[1][:, 3]
    np.testing.assert_allclose(np.bincount(moves) / 60_000, [1 / 3, 1 / 4, 0, 5 / 12], atol=0.008)


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda s: "-".join(list(s.values())[:3]))
def test_sample_players_score_as_in_the_simulator(sample):
    env = jaxgames.make("ms_pacman", level_limit=int(sample["level_limit"]))
    games = int(sample["games"])
    result = jaxgames.match(env, NAMES[sample["pacman"]], NAMES[sample["ghosts"]], games, seed=1)
    assert agrees(result.scores, sample["mean_score"], sample["sd_score"], games)
    assert agrees(result.lengths, sample["mean_ticks"], sample["sd_ticks"], games)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ghosts", "games", "mean", "deviation"),
    [("random", 128, 42_999, 2767), ("legacy", 512, 23_866, 6388)],
)
def test_cautious_scores_as_in_the_simulator(ghosts, games, mean, deviation):
    result = jaxgames.match(jaxgames.make("ms_pacman"), "cautious", ghosts, games, seed=1)
    assert agrees(result.scores, mean, deviation, 1000)
