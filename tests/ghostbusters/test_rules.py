"""The rules of Ghostbusters, against recorded games and their own invariants."""

import hashlib

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgames
from jaxgames.ghostbusters.agents.rollout import random_action, rollout
from jaxgames.ghostbusters.board import tokens
from jaxgames.ghostbusters.rules import Ending
from jaxgames.ops import randomness
from tests.ghostbusters.support import GAMES, TOKENS
from tests.helpers import keys, random_games, row

ENV = jaxgames.make("ghostbusters")
KEY = jax.random.key(0)
STARTS = [13, 26, 29, 34, 50, 53, 91, 94, 103, 112, 117, 132, 138, 141, 155, 174, 197, 198]


def test_the_board_has_its_checksum():
    moves = zip(ENV.board.destination.array.tolist(), ENV.board.token.array.tolist(), strict=True)
    paid = {
        (a, b, kind) for a, move in enumerate(moves) for b, kind in zip(*move, strict=True) if a < b
    }
    passages = sorted(ENV.board.passages.passages)
    text = "".join(f"{a} {b} {'wstp'[kind]}\n" for a, b, kind in passages)
    assert hashlib.sha256(text.encode()).hexdigest() == (
        "ff757e4f6c6a7ffb958e6265b9d02b675f0df1552edbf889e88c73dfa4673978"
    )
    assert paid == set(passages) | {(a, b, 3) for a, b, _ in passages}
    assert ENV.board.distance.array[1:, 1:].sum() == 2 * 93_435
    assert (ENV.board.moves, ENV.board.buster_moves, ENV.pass_action) == (26, 13, 26)


def test_every_turn_of_the_recorded_games():
    assert len(GAMES) == 100
    for game in GAMES:
        state = ENV.start_at(game["start"])
        turns = zip(game["moves"], game["legal_counts"], game["possible_counts"], strict=True)
        for turn, ((station, kind), legal_count, possible_count) in enumerate(turns):
            assert (int(state.round) - 1, int(state.player)) == divmod(turn, 6)
            legal = np.asarray(ENV.legal_actions(state))
            action = ENV.encode_move(state, station, TOKENS[kind])
            assert (
                legal[:-1].sum() == legal_count
                and legal[-1] == (kind == "pass")
                and legal[int(action)]
            )
            assert jax.device_get(ENV.decode_move(state, action)) == (station, TOKENS[kind])
            state, step = ENV.step(state, action, KEY)
            assert np.bitwise_count(np.asarray(state.possible)).sum() == possible_count
            assert bool(step.terminated) == (turn == len(game["moves"]) - 1)
        assert Ending(state.ending).name.lower() == game["reason"] and state.round == game["rounds"]
        assert step.reward.tolist() == ([1, -1] if game["winner"] == "ghost" else [-1, 1])
        stocks = state.tokens.tolist()
        assert (
            np.hstack([stocks[0], *(s[:3] for s in stocks[1:])]).tolist()
            == np.hstack(game["final_tokens"]).tolist()
        )


def test_random_play_keeps_the_invariants():
    states, _ = random_games(ENV, 512, 144)
    possible = np.asarray(ENV.possible_stations(states))
    holds = np.take_along_axis(possible, states.stations - 1, axis=-1)
    uncaught = states.ending != Ending.CAUGHT
    assert holds[..., 0].all() and not holds[uncaught][:, 1:].any()
    assert (np.diff(np.sort(states.stations[uncaught]), axis=-1) > 0).all()
    in_play = np.asarray(states.tokens).sum(axis=(-1, -2))
    assert np.array_equal(
        in_play, 12 + 5 * 22 - (states.round - ((states.player == 0) & (states.ending == 0)))
    )


def test_starts_are_dealt_uniformly():
    stations = np.asarray(jax.vmap(ENV.reset)(keys(90_000)).stations)
    assert (np.diff(np.sort(stations), axis=1) > 0).all()
    for first, second in [(0, 1), (2, 5), (4, 5)]:
        pairs, counts = np.unique(stations[:, [first, second]], axis=0, return_counts=True)
        assert np.unique(pairs).tolist() == STARTS and len(pairs) == 18 * 17
        assert ((counts - counts.mean()) ** 2 / counts.mean()).sum() < 305 + 4 * 610**0.5


@pytest.mark.parametrize("action", [-1, 25, 26, 27, 32, 99, 2**31 - 1])
@pytest.mark.parametrize("player", [0, 1])
def test_an_illegal_action_loses_the_game_and_moves_nobody(action, player):
    state = ENV.start_at(STARTS[:6])
    if player:
        state, _ = ENV.step(state, 0, KEY)
    after, step = ENV.step(state, action, KEY)
    assert step.illegal and step.terminated and step.reward[player] == -1
    assert np.array_equal(after.stations, state.stations) and ENV.score(after) == player


def test_a_move_that_does_not_exist_has_no_action():
    state = ENV.start_at(STARTS[:6])
    assert [ENV.encode_move(state, *move) for move in [(199, 0), (4, 2), (0, -1)]] == [-1] * 3
    assert {tuple(map(int, ENV.decode_move(state, a))) for a in (-1, 25, 27, 99)} == {(0, -1)}


@pytest.mark.parametrize(
    "stations", [STARTS[:5], [13] * 6, [0, *STARTS[:5]], [200, *STARTS[:5]], [1.5, *STARTS[:5]]]
)
def test_a_bad_start_is_refused(stations):
    with pytest.raises(ValueError, match="6 different stations from 1 to 199"):
        ENV.start_at(stations)


def test_a_ghost_off_the_start_stations_is_still_among_the_possible_ones():
    possible = ENV.possible_stations(ENV.start_at([1, 2, 3, 4, 5, 6]))
    assert possible[0] and possible.sum() == 194


def test_a_ghost_that_begins_surrounded_has_lost():
    state = ENV.start_at([2, 10, 20, 4, 5, 6])
    assert ENV.done(state) and ENV.score(state) == 0


def test_a_rollout_ends_as_the_same_moves_do_turn_by_turn():
    def turn_by_turn(state, bits):
        first_round = state.round

        def turn(state, _):
            turn_bits = randomness.nth(bits, (state.round - first_round) * 6 + state.player)
            options = [random_action(ENV.rules, state, player, turn_bits) for player in range(6)]
            return ENV.step(state, jnp.array(options)[state.player], KEY)[0], None

        return jax.lax.scan(turn, state, length=144)[0]

    states = row(random_games(ENV, 512, 144)[0], (np.arange(512) % 30, np.arange(512)))
    bits = jax.random.bits(KEY, 512)
    expected = jax.jit(jax.vmap(turn_by_turn))(states, bits)
    for batch in (jax.vmap, lambda f: lambda *rows: jax.lax.map(lambda r: f(*r), rows)):
        found = jax.jit(batch(lambda state, bits: rollout(ENV.rules, state, bits)))(states, bits)
        assert np.array_equal(found.ending, expected.ending)
        assert np.array_equal(found.round, expected.round)


def test_stocks_hold_every_count():
    counts = np.random.default_rng(0).choice([0, 1, 127, 128, 255], (2000, 4))
    stocks = jnp.asarray(np.array([tokens.stock_of(each.tolist()) for each in counts]))
    assert np.array_equal(tokens.counts(stocks), counts)
    assert np.array_equal(tokens.kinds_held(stocks), (counts > 0) @ [1, 2, 4, 8])
    assert np.array_equal(tokens.holds(stocks, tokens.stock_of([0, 0, 0, 1])), counts[:, 3] > 0)
