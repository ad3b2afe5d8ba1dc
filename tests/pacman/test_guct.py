import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgames
from jaxgames.pacman.agents.guct import predictor, simulation
from jaxgames.pacman.agents.guct.simulation import NO_ROAD, Forecast, Simulation
from jaxgames.pacman.maze.tables import DOWN, LEFT, RIGHT, UP
from jaxgames.search.tree import ROOT
from tests.helpers import keys, same
from tests.pacman.positions import ENV, KEY, pose, position

TEAM = jaxgames.agent(ENV, "ghosts", "guct", simulations=20)
IMAGINED = Simulation(ENV.rules, reflexes=True)


def test_the_predictor_weights_three_neighbours_by_inverse_distance():
    inputs, moves = np.full((20, 10), 0, np.int32), np.full((20, 10), 99, np.int32)
    inputs[:, 0], inputs[:, 1] = 100, 10  # the ranges
    inputs[:3, :2], moves[:3] = [[10, 0], [0, 2], [20, 2]], [[4], [-4], [0]]
    known = predictor.blank()._replace(inputs=jnp.asarray(inputs), moves=jnp.asarray(moves))
    # Scaled distances of 0.1, 0.2 and 0.4 give weights of 10, 5 and 2.5.
    expected = predictor.estimate(known, jnp.zeros(10, jnp.int32))
    np.testing.assert_allclose(expected, (10 * 4 - 5 * 4) / 17.5, rtol=1e-4)
    candidates = jnp.array([[4] * 10, [1] * 10, [0] * 10, [-4] * 10])
    assert predictor.nearest_move(expected, candidates, jnp.array([1, 0, 1, 1], bool)) == 2


def test_the_ten_features_by_hand():
    state = position((19, 121, LEFT), {1: (26, 121, LEFT), 2: (7, 117, DOWN)}, power_pills=True)
    state = state._replace(edible_timer=state.edible_timer.at[2].set(9))
    assert predictor.features(ENV.rules, state).tolist() == [7, 16, -50, 50, 0, 8, 20, 16, 4, 50]


def follow(team, her, ticks):
    """The team's memory after each tick against a player, and the states that it saw."""
    player = jaxgames.agent(ENV, "pacman", her)

    def tick(carry, key):
        state, own, memory = carry
        own, move = player.act(own, ENV.view(state, "pacman"), key)
        memory, requests = team.act(memory, ENV.view(state, "ghosts"), key)
        return (ENV.step(state, ENV.join(move, requests), key)[0], own, memory), (memory, state)

    return jax.lax.scan(tick, (ENV.reset(KEY), player.init(KEY), team.init(KEY)), keys(ticks))[1]


@pytest.fixture(scope="module")
def game():
    return jax.device_get(follow(TEAM, "pill_eater", 900))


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
    memory = TEAM.init(KEY)
    for _ in range(3):
        memory, _ = TEAM.act(memory, ENV.view(state, "ghosts"), KEY)
    assert memory.trees.visits[:, ROOT].sum(axis=1).tolist() == [60] * 3
    turned, _ = jaxgames.make("ms_pacman", reversal_chance=1).step(state, jnp.full(5, 4), KEY)
    memory, _ = TEAM.act(memory, ENV.view(turned, "ghosts"), KEY)
    assert memory.trees.visits[:, ROOT].sum(axis=1).tolist() == [20] * 3


def test_the_reward_by_hand():
    parts = simulation.rewards(
        jnp.array([1000, 300]), jnp.int32(1500), jnp.int32(500), jnp.int32(1)
    )
    np.testing.assert_allclose(parts, [0.6 * 1000 / 2000, 0.4 * 300 / 600])


def test_power_pills_and_ghosts_count_four_times():
    real = position((7, 117, UP), {}, power_pills=True)
    after = real
    for _ in range(8):  # over the power pill, and one ordinary pill
        after, _ = ENV.step(after, jnp.array([UP, 4, 4, 4, 4]), KEY)
    end = simulation.Game(after._replace(score=after.score - real.score + 200), *[None] * 4)
    assert IMAGINED.cost(real, end) == (1000 + 10 + 4 * (50 + 200), 509)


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
    before = jnp.array([real.pacman, pose(*own, UP), timer])
    road = simulation.extend(jnp.uint32(NO_ROAD), jnp.int32(move))
    assert IMAGINED.penalties(real, simulation.Game(*[None] * 4, before), 2, road) == expected


def test_simulated_ghosts_keep_to_their_roads():
    real = position((19, 121, LEFT), {0: (26, 121, LEFT), 2: (15, 97, DOWN)})

    def early_deaths(move):
        roads = (
            jnp.full(4, NO_ROAD).at[2].set(simulation.extend(jnp.uint32(NO_ROAD), jnp.int32(move)))
        )
        forecast = Forecast(jnp.uint32(NO_ROAD), jnp.float32(0))
        ends = jax.lax.map(
            lambda word: IMAGINED.play(real, roads, forecast, jnp.int32(2), word),
            jax.random.bits(KEY, 20),
        )
        return (ends.state.total_time < 501 + 30).mean()

    assert early_deaths(LEFT) == 1 and early_deaths(RIGHT) < 0.9


def test_blinky_makes_for_her_junction_or_the_one_behind():
    def request(ghosts):
        state = position((19, 121, LEFT), {0: (27, 97, LEFT), **ghosts})
        return TEAM._by_rule(state)[0]

    assert request({}) == LEFT and request({1: (12, 121, RIGHT)}) == DOWN


@pytest.mark.slow
@pytest.mark.parametrize("part", [f.name for f in dataclasses.fields(TEAM) if f.default is True])
def test_each_part_can_be_switched_off(part, game):
    without, states = jax.device_get(
        follow(dataclasses.replace(TEAM, **{part: False}), "pill_eater", 400)
    )
    assert np.isfinite(without.trees.totals).all()
    assert not same(states.ghosts, game[1].ghosts[:400])
