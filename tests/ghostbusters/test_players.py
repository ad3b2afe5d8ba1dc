"""The scripted players, against the games and win rates of a reference simulator."""

import csv

import jax
import numpy as np
import pytest

import jaxgames
from jaxgames.ops import bitset
from tests.ghostbusters.support import GAMES, TOKENS, scripted
from tests.helpers import DATA, keys

ENV = jaxgames.make("ghostbusters")
KEY = jax.random.key(0)
RATES = [
    rate
    for rate in csv.DictReader((DATA / "ghostbusters" / "win-rates.csv").read_text().splitlines())
    if rate["rules"] == "default" and "random_destination" not in (rate["ghost"], rate["busters"])
]


@pytest.mark.parametrize("rate", RATES, ids=lambda rate: f"{rate['ghost']}-{rate['busters']}")
@pytest.mark.optimised
def test_win_rates_are_the_reference_simulators(rate):
    games, known = 40_000, int(rate["ghost_wins"]) / int(rate["games"])
    agents = [scripted(ENV, side, rate[side].removesuffix("_pair")) for side in ENV.sides]
    result = jaxgames.match(ENV, *agents, games=games, seed=1)
    assert abs(result.mean - known) < 3.5 * (known * (1 - known) * (1 / games + 1 / 200_000)) ** 0.5
    assert abs(np.ceil(result.lengths / 6).mean() - float(rate["mean_rounds"])) < 0.12


@pytest.mark.parametrize("name", ["evade", "chase_nearest", "chase_total"])
def test_each_recorded_move_is_among_those_that_the_player_makes(name):
    side, policy = ("ghost", "ghost_policy") if name == "evade" else ("busters", "buster_policy")
    agent, tries = jaxgames.agent(ENV, side, name), keys(256)
    choices = jax.jit(
        lambda state: jax.vmap(agent.act, (None, None, 0))((), ENV.view(state, side), tries)[1]
    )
    games = [game for game in GAMES if game[policy] == name][:6]
    assert games
    for game in games:
        state = ENV.start_at(game["start"])
        for turn, (station, kind) in enumerate(game["moves"]):
            action = ENV.encode_move(state, station, TOKENS[kind])
            assert (turn % 6 == 0) != (side == "ghost") or int(action) in np.asarray(choices(state))
            state, _ = ENV.step(state, action, KEY)


def test_distances_to_a_set_are_those_of_the_table():
    board, members = ENV.board, np.random.default_rng(0).random((200, 200)) < 0.05
    members[:, 0], members[:, 77] = False, True
    stations, sets = np.arange(200), bitset.pack(members)
    table = board.distance.array.astype(int)
    assert np.array_equal(
        jax.jit(board.total_distance)(stations, sets), (table * members).sum(axis=1)
    )
    assert np.array_equal(
        jax.jit(board.least_distance)(stations, sets), np.where(members, table, 99).min(axis=1)
    )
