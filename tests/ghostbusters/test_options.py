"""Scotland Yard's double moves, and the other options of the rules."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgames
from jaxgames.ghostbusters.board import tokens
from jaxgames.ghostbusters.rules import Ending
from jaxgames.registry import agents_of
from tests.ghostbusters.support import SCRIPTED, scripted
from tests.helpers import random_games

ENV = jaxgames.make("scotland_yard")
KEY = jax.random.key(0)
START = [13, 91, 94, 155, 174, 198]
WALK, SEWAGE = 0, 1


def play(state, *moves):
    for move in moves:
        action = ENV.double_action if move == "double" else ENV.encode_move(state, *move)
        state, step = ENV.step(state, action, KEY)
        assert not step.illegal
    return state


def may_double(state):
    return bool(ENV.legal_actions(state)[ENV.double_action])


def test_the_classic_ghost_has_five_black_tickets_and_two_cards():
    state = ENV.reset(KEY)
    assert state.tokens[0].tolist() == [4, 3, 3, 5] and state.cards == 2 and may_double(state)
    assert not hasattr(jaxgames.make("ghostbusters"), "double_action")


def test_a_double_move_is_two_moves_with_no_buster_between():
    start = ENV.start_at(START)
    spent = play(start, "double")
    assert (spent.player, spent.round, spent.cards) == (0, 1, 1) and not may_double(spent)
    assert np.array_equal(spent.possible, start.possible) and np.array_equal(
        spent.stocks, start.stocks
    )
    half = play(spent, (4, WALK))
    assert (half.player, half.round) == (0, 2) and not may_double(half)
    whole = play(half, (13, WALK))
    assert (whole.player, whole.round, whole.tokens[0, WALK]) == (1, 2, 2) and not may_double(whole)


@pytest.mark.parametrize(("round", "seen", "possible"), [(2, 3, [3]), (3, 4, [3, 13])])
def test_each_half_is_revealed_by_its_own_number(round, seen, possible):
    state = play(
        ENV.start_at(START)._replace(round=jnp.int32(round)), "double", (4, WALK), (3, WALK)
    )
    assert state.last_seen == seen
    assert (np.flatnonzero(ENV.possible_stations(state)) + 1).tolist() == possible


def test_a_card_needs_room_and_tokens_for_both_halves():
    start = ENV.start_at(START)

    def holding(*counts):
        return start._replace(stocks=start.stocks.at[0].set(tokens.stock_of(counts)))

    assert may_double(start._replace(round=jnp.int32(23))) and may_double(holding(2))
    for state in (
        start._replace(round=jnp.int32(24)),
        start._replace(cards=jnp.int32(0)),
        holding(1),
    ):
        assert not may_double(state)
        assert ENV.step(state, ENV.double_action, KEY)[0].ending == Ending.GHOST_FOULED
    # Station 4 has no sewage passage, so the walk there could not be followed by a second move.
    before, after = holding(1, 1), play(holding(1, 1), "double")
    walk = ENV.encode_move(before, 4, WALK)
    assert ENV.legal_actions(before)[walk] and not ENV.legal_actions(after)[walk]
    assert ENV.legal_actions(after)[ENV.encode_move(after, 14, SEWAGE)]


def test_the_ghost_is_always_on_a_possible_station():
    states, _ = random_games(ENV, 64, ENV.max_steps + 1)
    possible = np.asarray(ENV.possible_stations(states))
    assert np.take_along_axis(possible, states.stations[..., :1] - 1, axis=-1).all()
    assert states.cards.min() == 0 and states.round.max() == 24


def test_the_counts_and_reveals_are_options():
    env = jaxgames.make(
        "ghostbusters", busters=2, buster_tokens=(3, 0, 0), reveal_rounds=[1], rounds=2
    )
    states, _ = random_games(env, 16, env.max_steps)
    assert states.tokens[0, 0].tolist() == [[4, 3, 3, 2], [3, 0, 0, 0], [3, 0, 0, 0]]
    assert np.array_equal(states.last_seen[-1], states.stations[1, :, 0])
    assert env.max_steps == 6 and Ending.ROUND_LIMIT in states.ending[-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"busters": 0}, "from 1 to 16"),
        ({"ghost_tokens": (1, 2, 3)}, "needs 4 counts"),
        ({"buster_tokens": (60, 8, 4)}, "304 walk tokens in all, and the most is 255"),
        ({"reveal_rounds": (0,)}, "each of reveal_rounds"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        jaxgames.make("scotland_yard", **options)


@pytest.mark.slow
@pytest.mark.parametrize("side", ENV.sides)
@pytest.mark.optimised
def test_every_agent_plays_a_variant_and_beats_random_play(side):
    env, order = jaxgames.make("scotland_yard", busters=4), 1 if side == "ghost" else -1
    other = env.sides[1 - env.side_index(side)]
    for name in agents_of(env, side).keys() - {"random"}:
        pair = name, "random"
        if name in SCRIPTED[side]:
            pair = scripted(env, side, name), scripted(env, other, "random")
        wins = jaxgames.match(env, *pair[::order], games=100).mean
        assert (wins if side == "ghost" else 1 - wins) > 0.85, name
