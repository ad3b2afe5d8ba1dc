import csv
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgames
from jaxgames.ops import randomness
from jaxgames.ops.batching import update_where
from tests.helpers import DATA, keys
from tests.pacman.positions import ENV, KEY, START
from tests.pacman.recordings import replay, scan_in_chunks

NAMES = {
    "RandomMsPacMan": "random",
    "RandomNonReverseMsPacMan": "nonreverse",
    "SimplePillEatingMsPacMan": "pill_eater",
    "RandomGhosts": "random",
    "LegacyTeam": "legacy",
}
SAMPLES = list(csv.DictReader((DATA / "pacman" / "sample-scores.csv").read_text().splitlines()))
PLAYERS = {"pacman": ["random", "nonreverse", "pill_eater"], "ghosts": ["random", "legacy"]}
MOST_GAMES = max(int(sample["games"]) for sample in SAMPLES)


def ask(agent, memory, state):
    return agent.act(memory, agent.env.view(state, agent.side), KEY)


def requests(side, name, states):
    """Return an agent's request in each state of a game but the last."""
    agent = jaxgames.agent(ENV, side, name)
    return scan_in_chunks(ask, agent, agent.init(KEY), states, len(states.score))[:-1]


def ask_one_of(env, side, number, memory, state, key):
    """Ask the player with a traced number. Those that remember anything remember one int32."""

    def ask_named(name, memory, state, key):
        agent = jaxgames.agent(env, side, name)
        return agent.act(memory, env.view(state, side), randomness.fold(key, env.side_index(side)))

    return jax.lax.switch(
        number, [partial(ask_named, n) for n in PLAYERS[side]], memory, state, key
    )


@jax.jit
def last_states(env, her_number, their_number, games):
    """Play so many whole games between two of the `PLAYERS`, in one program for all pairs."""

    def play(state, memory, numbers, game_bits):
        def tick(game):
            state, memory = game
            key = randomness.key(randomness.nth(game_bits, state.total_time))
            memory, move = ask_one_of(env, "pacman", numbers[0], memory, state, key)
            _, requests = ask_one_of(env, "ghosts", numbers[1], (), state, key)
            return env.step(state, env.join(move, requests), key)[0], memory

        return jax.lax.while_loop(lambda game: ~env.done(game[0]), tick, (state, memory))[0]

    def one_game(wanted, bits):
        return update_where(wanted, play, env.reset(KEY), memory, (her_number, their_number), bits)

    memories = [jaxgames.agent(env, "pacman", name).init(KEY) for name in PLAYERS["pacman"][1:]]
    memory = jnp.stack([0, *memories])[her_number]
    return jax.vmap(one_game)(np.arange(MOST_GAMES) < games, jax.random.bits(KEY, MOST_GAMES))


def agrees(values, mean, deviation, games):
    error = (values.var() / len(values) + float(deviation) ** 2 / int(games)) ** 0.5
    return abs(values.mean() - float(mean)) < 3.5 * error


@pytest.mark.parametrize("number", range(3))
def test_cautious_makes_every_recorded_move(number):
    game, _, states = replay(DATA / "cautious" / f"game_{number:02}.npz")
    np.testing.assert_array_equal(requests("pacman", "cautious", states), game["pac_move"])


@pytest.mark.parametrize("number", [4, 5])
def test_the_pill_eater_makes_every_recorded_move(number):
    game, _, states = replay(DATA / "pacman" / f"game_{number:02}.npz")
    np.testing.assert_array_equal(requests("pacman", "pill_eater", states), game["pac_move"])


@pytest.mark.parametrize("number", [4, 6])
def test_legacys_three_chasers_make_every_recorded_request(number):
    game, _, states = replay(DATA / "pacman" / f"game_{number:02}.npz")
    ours = requests("ghosts", "legacy", states)
    np.testing.assert_array_equal(ours[:, :3], game["ghost_moves"][:, :3])


def test_legacys_fourth_ghost_is_biased_among_three_options():
    pose = np.flatnonzero(ENV.mazes.options.array == 0b1011)[0]
    view = ENV.view(START._replace(ghosts=np.full(4, pose, np.int32)), "ghosts")
    act = jax.jit(jax.vmap(jaxgames.agent(ENV, "ghosts", "legacy").act, (None, None, 0)))
    moves = np.asarray(act((), view, keys(60_000))[1])[:, 3]
    np.testing.assert_allclose(np.bincount(moves) / 60_000, [1 / 3, 1 / 4, 0, 5 / 12], atol=0.008)


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda s: "-".join(list(s.values())[:3]))
@pytest.mark.optimised
def test_sample_players_score_as_in_the_simulator(sample):
    env = jaxgames.make("ms_pacman", level_limit=int(sample["level_limit"]))
    games = int(sample["games"])
    numbers = [names.index(NAMES[sample[side]]) for side, names in PLAYERS.items()]
    ends = jax.device_get(last_states(env, *numbers, games))
    assert agrees(ends.score[:games], sample["mean_score"], sample["sd_score"], games)
    assert agrees(ends.total_time[:games], sample["mean_ticks"], sample["sd_ticks"], games)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ghosts", "games", "mean", "deviation"),
    [("random", 128, 42_999, 2767), ("legacy", 512, 23_866, 6388)],
)
@pytest.mark.optimised
def test_cautious_scores_as_in_the_simulator(ghosts, games, mean, deviation):
    result = jaxgames.match(jaxgames.make("ms_pacman"), "cautious", ghosts, games, seed=1)
    assert agrees(result.scores, mean, deviation, 1000)
