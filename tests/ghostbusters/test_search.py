"""The tree searches of both sides."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgames
from jaxgames.ghostbusters.agents.rollout_policy import RolloutPolicy
from jaxgames.ghostbusters.board.tokens import PORTAL, WALK, stock_of
from jaxgames.ghostbusters.render import HIGHLIGHT
from jaxgames.ghostbusters.rules import Ending
from jaxgames.ops import bitset, randomness
from tests.ghostbusters.support import scripted
from tests.helpers import keys

ENV = jaxgames.make("ghostbusters")
KEY = jax.random.key(0)

# Station 1 is the hub of a wheel with 40 spokes. It has 80 moves, which fill three uint32s.
# Station 42 is a dead end.
SPOKES = "".join(f"1 {n} walk\n{n} {(n - 1) % 40 + 2} sewage\n" for n in range(2, 42))
WHEEL = jaxgames.make("scotland_yard", board=SPOKES + "20 42 walk", busters=2)
SIMULATIONS = 200


def at(station, round):
    return ENV.start_at([station, 91, 94, 155, 174, 198])._replace(round=jnp.int32(round))


@jax.jit
def filtered_moves(state):
    return bitset.unpack(RolloutPolicy(ENV.rules, 0, filtering=True).candidates(state).moves, 26)


@pytest.mark.parametrize(
    ("station", "round", "kept"),
    [(13, 1, False), (13, 2, False), (13, 3, False), (13, 4, True), (4, 4, False)],
)
def test_portal_tokens_are_kept_for_where_they_hide_something(station, round, kept):
    state = at(station, round)
    tokens = np.asarray(ENV.decode_move(state, np.arange(26))[1])
    assert (PORTAL in tokens[np.asarray(filtered_moves(state))]) == kept


def test_each_simulation_draws_one_of_the_possible_stations():
    state = ENV.start_at([13, 3, 94, 155, 174, 198])
    state = state._replace(possible=bitset.single(4, 7) | bitset.single(13, 7), player=jnp.int32(1))
    agent = jaxgames.agent(ENV, "busters", "mcts")
    root = agent.simulator.root(ENV.view(state, "busters"))
    sample = jax.jit(jax.vmap(lambda bits: agent.simulator.sample(root, bits).state.stations[0]))
    drawn = np.asarray(sample(randomness.split(jnp.uint32(0), 10_000)))
    assert set(drawn.tolist()) == {4, 13} and abs((drawn == 4).mean() - 0.5) < 0.02


class Informed(type(ENV)):
    def sample_state(self, view, key):
        return view.known._replace(stations=view.known.stations.at[0].set(4))


def test_an_envs_own_sample_state_is_used():
    env = Informed()
    simulator = jaxgames.agent(env, "busters", "mcts").simulator
    view = env.view(env.start_at([13, 3, 94, 155, 174, 198]), "busters")
    assert simulator.sample(simulator.root(view), jnp.uint32(0)).state.stations[0] == 4


def test_a_buster_values_anothers_catch_less_than_its_own():
    agent = jaxgames.agent(ENV, "busters", "mcts", coalition=0.25)
    position = agent.simulator.sample(
        agent.simulator.root(ENV.view(at(13, 5), "busters")), jnp.uint32(0)
    )
    caught = position.state._replace(ending=jnp.int32(Ending.CAUGHT), player=jnp.int32(2))
    leaf_value = jax.jit(lambda position: agent.leaf_value(position, jnp.uint32(0)))
    values = [
        leaf_value(position._replace(state=caught, searcher=jnp.int32(buster))) for buster in (2, 1)
    ]
    assert np.array_equal(values, [[-1, 1], [-1, 0.5]])


@pytest.mark.parametrize("busters", ["chase_total", "chase_nearest"])
@pytest.mark.optimised
@pytest.mark.slow
def test_the_searching_ghost_mostly_escapes_the_chasers(busters):
    chasers = scripted(ENV, "busters", busters)
    assert jaxgames.match(ENV, "mcts", chasers, games=100, seed=3).low > 0.5


def wheel_search(side):
    return jaxgames.agent(WHEEL, side, "mcts", simulations=SIMULATIONS)


def with_tokens(state, player, *counts):
    return state._replace(stocks=state.stocks.at[player].set(stock_of(counts)))


@pytest.mark.slow
def test_both_searches_play_legally_where_a_station_has_more_than_32_moves():
    def play_turn(state, key):
        side = WHEEL.sides[int(state.player) > 0]
        action = wheel_search(side).act((), WHEEL.view(state, side), key)[1]
        state, step = WHEEL.step(state, action, key)
        assert not step.illegal
        return state, int(action)

    assert WHEEL.board.moves == 80
    for stations in ([1, 10, 30], [42, 1, 30], [5, 42, 25]):
        state, turn_keys = WHEEL.start_at(stations), iter(keys(WHEEL.max_steps))
        while not WHEEL.done(state):
            state, _ = play_turn(state, next(turn_keys))

    # Moves 40 to 79 pay with a portal token, which is all that this ghost has.
    state = with_tokens(WHEEL.start_at([1, 10, 30]), 0, 0, 0, 0, 1)
    assert 40 <= play_turn(state, KEY)[1] < 80

    # Move 38 takes a buster from the hub to station 40, where the ghost is known to be.
    state = WHEEL.start_at([40, 1, 10])._replace(player=jnp.int32(1), possible=bitset.single(40, 2))
    state, action = play_turn(state, KEY)
    assert (action, state.ending) == (38, Ending.CAUGHT)


@pytest.mark.parametrize("side", WHEEL.sides)
def test_an_analysis_is_drawn_when_a_side_has_one_move_or_no_turn(side):
    def analyse_and_draw(state):
        """Return the visits, and the highlighted pixels that the analysis adds to the picture."""
        analysis = wheel_search(side).analyse((), WHEEL.view(state, side), KEY)
        plain, drawn = (np.asarray(WHEEL.render(state, side, each)) for each in (None, analysis))
        assert WHEEL.render(state, analysis=analysis).size == drawn.shape[1::-1]
        added = (drawn == HIGHLIGHT).all(axis=-1) & (drawn != plain).any(axis=-1)
        return np.asarray(analysis.visits), added.sum()

    player = WHEEL.side_index(side)
    start = WHEEL.start_at([5, 42, 30] if player else [42, 5, 30])
    cornered = with_tokens(start, player, 1)._replace(player=jnp.int32(player))
    visits, highlighted = analyse_and_draw(cornered)
    assert np.flatnonzero(visits).tolist() == [WHEEL.encode_move(cornered, 20, WALK)]
    assert visits.sum() == SIMULATIONS and highlighted > 100

    waiting = start._replace(player=jnp.int32(1 - player))
    finished = start._replace(ending=jnp.int32(Ending.ROUND_LIMIT))
    for state in (waiting, finished):
        visits, _ = analyse_and_draw(state)
        assert not visits.any()
