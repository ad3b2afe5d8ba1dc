import dataclasses
import itertools
from functools import partial

import jax
import numpy as np
import pytest

import jaxgames
from jaxgames.pacman.agents.guct import predictor
from jaxgames.pacman.agents.guct.roads import NO_ROAD, extend_road
from jaxgames.pacman.agents.guct.simulation import Forecast, SimulatedGame, Simulation, reward_parts
from jaxgames.pacman.maze.directions import DOWN, LEFT, RIGHT, UP
from jaxgames.search.tree import ROOT
from tests.helpers import keys, same
from tests.pacman.positions import ENV, KEY, START, action, pose, position

TEAM = jaxgames.agent(ENV, "ghosts", "guct", simulations=20)
SIMULATION = Simulation(ENV.rules, reflexes=True)
PILL_EATER = jaxgames.agent(ENV, "pacman", "pill_eater")

penalties = jax.jit(SIMULATION.penalties)


@jax.jit
def road_of(move):
    return extend_road(NO_ROAD, move)


def test_the_predictor_weights_three_neighbours_by_inverse_distance():
    inputs, moves = np.full((20, 10), 0, np.int32), np.full((20, 10), 99, np.int32)
    inputs[:, 0], inputs[:, 1] = 100, 10  # the ranges
    inputs[:3, :2], moves[:3] = [[10, 0], [0, 2], [20, 2]], [[4], [-4], [0]]
    known = jax.jit(predictor.empty_predictor)()._replace(inputs=inputs, moves=moves)
    # Scaled distances of 0.1, 0.2 and 0.4 give weights of 10, 5 and 2.5.
    expected = jax.jit(predictor.expected_move)(known, np.zeros(10, np.int32))
    np.testing.assert_allclose(expected, (10 * 4 - 5 * 4) / 17.5, rtol=1e-4)
    candidates = np.array([[4] * 10, [1] * 10, [0] * 10, [-4] * 10])
    assert jax.jit(predictor.nearest_move)(expected, candidates, np.array([1, 0, 1, 1], bool)) == 2


def test_the_ten_features_by_hand():
    state = position((19, 121, LEFT), {1: (26, 121, LEFT), 2: (7, 117, DOWN)}, power_pills=True)
    state.edible_timer[2] = 9
    features = jax.jit(partial(predictor.features, ENV.rules))(state)
    assert features.tolist() == [7, 16, -50, 50, 0, 8, 20, 16, 4, 50]


@jax.jit
def pill_eaters_move(target, state):
    return PILL_EATER.act(target, ENV.view(state, "pacman"), KEY)


def against_the_pill_eater(team):
    """Yield the team's memory after each of 900 ticks, and the state that it saw."""
    state, target, memory = START, np.int32(0), jax.jit(team.init)(KEY)
    for key in keys(900):
        target, move = pill_eaters_move(target, state)
        memory, requests = team.act(memory, ENV.view(state, "ghosts"), key)
        yield memory, state
        state, _ = ENV.step(state, action(int(move), requests.tolist()), key)


@pytest.fixture(scope="module")
def game():
    return jax.tree.map(lambda *ticks: np.stack(ticks), *against_the_pill_eater(TEAM))


@pytest.mark.optimised
@pytest.mark.slow
def test_the_predictor_learns_the_pill_eater_and_forgets_at_a_death(game):
    memories, states = game
    known = memories.predictor
    assert known.guesses[-1] > 50 and known.hits[-1] / known.guesses[-1] > 0.7
    deaths = np.flatnonzero(np.diff(states.lives) < 0) + 1
    assert len(deaths) and not known.samples[deaths[states.lives[deaths] > 0]].any()


def test_trees_grow_over_ten_ticks_and_are_kept_until_the_fork(game):
    memories, states = game
    visits = memories.trees.visits[:, :, ROOT].sum(axis=-1)
    kept = (np.diff(memories.roots, axis=0) == 0) & (memories.roots[1:] >= 0)
    kept &= ((np.diff(states.lives) == 0) & (states.lives[1:] > 0))[:, None]
    assert visits.max() == 200 and np.array_equal(
        visits[1:][kept], np.minimum(visits[:-1] + 20, 200)[kept]
    )
    assert set(visits[1:][np.diff(memories.roots, axis=0) != 0]) <= {0, 20}


def test_a_reversal_starts_new_trees():
    state = position((19, 121, LEFT), {1: (26, 121, LEFT), 2: (15, 92, DOWN), 3: (92, 121, LEFT)})
    memory = jax.jit(TEAM.init)(KEY)
    for _ in range(3):
        memory, _ = TEAM.act(memory, ENV.view(state, "ghosts"), KEY)
    assert np.asarray(memory.trees.visits)[:, ROOT].sum(axis=1).tolist() == [60] * 3
    turned, _ = jaxgames.make("ms_pacman", reversal_chance=1).step(state, action(), KEY)
    memory, _ = TEAM.act(memory, ENV.view(turned, "ghosts"), KEY)
    assert np.asarray(memory.trees.visits)[:, ROOT].sum(axis=1).tolist() == [20] * 3


def test_the_reward_by_hand():
    parts = jax.jit(reward_parts)(np.array([1000, 300]), 1500, 500, 1)
    np.testing.assert_allclose(parts, [0.6 * 1000 / 2000, 0.4 * 300 / 600])


def test_power_pills_and_ghosts_count_four_times():
    real = position((7, 117, UP), {}, power_pills=True)
    after = real
    for _ in range(8):  # over the power pill, and one ordinary pill
        after, _ = ENV.step(after, action(UP), KEY)
    end = SimulatedGame(after._replace(score=int(after.score) - real.score + 200), *[None] * 4)
    assert jax.jit(SIMULATION.score_and_time)(real, end) == (1000 + 10 + 4 * (50 + 200), 509)


@pytest.mark.parametrize(
    ("move", "own", "timer", "expected"),
    [
        (RIGHT, (7, 117), -1, 0),
        (LEFT, (7, 117), -1, 1),
        (RIGHT, (7, 13), -1, 1),
        (RIGHT, (7, 117), 6, 1),
        (RIGHT, (7, 117), 5, 0),
    ],
)
def test_the_two_penalties(move, own, timer, expected):
    real = position((19, 121, LEFT), {1: (7, 105, DOWN), 2: (15, 93, DOWN)})
    before = np.array([real.pacman, pose(*own, UP), timer])
    assert penalties(real, SimulatedGame(*[None] * 4, before), 2, road_of(move)) == expected


def test_simulated_ghosts_keep_to_their_roads():
    real = position((19, 121, LEFT), {0: (26, 121, LEFT), 2: (15, 97, DOWN)})
    play, forecast = jax.jit(SIMULATION.play), Forecast(NO_ROAD, np.float32(0))
    seeds = np.asarray(jax.random.bits(KEY, 20))

    def early_deaths(move):
        roads = np.array([NO_ROAD, NO_ROAD, road_of(move), NO_ROAD])
        ends = [play(real, roads, forecast, np.int32(2), bits).state for bits in seeds]
        return np.mean([int(end.total_time) < 501 + 30 for end in ends])

    assert early_deaths(LEFT) == 1 and early_deaths(RIGHT) < 0.9


def test_blinky_makes_for_her_junction_or_the_one_behind():
    by_rule = jax.jit(TEAM._requests_by_rule)

    def request(ghosts):
        state = position((19, 121, LEFT), {0: (27, 97, LEFT), **ghosts})
        return by_rule(state).tolist()[0]

    assert request({}) == LEFT and request({1: (12, 121, RIGHT)}) == DOWN


@pytest.mark.slow
@pytest.mark.parametrize("part", [f.name for f in dataclasses.fields(TEAM) if f.default is True])
def test_each_part_can_be_switched_off(part, game):
    ticks = against_the_pill_eater(dataclasses.replace(TEAM, **{part: False}))
    memories, states = zip(*itertools.islice(ticks, 400), strict=True)
    assert np.isfinite([memory.trees.totals for memory in memories]).all()
    assert not same(np.stack([state.ghosts for state in states]), game[1].ghosts[:400])
