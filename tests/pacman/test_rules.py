from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgames
from jaxgames.ops.batching import update_where
from jaxgames.pacman.agents.rollout import rollout
from jaxgames.pacman.maze.directions import DOWN, LEFT, NEUTRAL, RIGHT, UP
from tests.helpers import DATA, keys, random_games, row, same
from tests.pacman.positions import KEY, START, action
from tests.pacman.recordings import replay

ENV = jaxgames.make("ms_pacman")
CALM, WILD = (jaxgames.make("ms_pacman", reversal_chance=chance) for chance in (0, 1))
RECORDINGS = [DATA / "pacman" / f"game_{number:02}.npz" for number in range(24)]


def xy(env, poses):
    return np.stack([env.mazes.x.array[poses], env.mazes.y.array[poses]], axis=-1).astype(int)


def pills_worth(env, states, points):
    mazes = env.mazes
    present = np.unpackbits(states.pills.view(np.uint8), axis=-1, bitorder="little")
    worth = mazes.tile_points.array[states.level % mazes.count]
    return (present[..., : mazes.tiles] * (worth == points)).sum(axis=-1)


@pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: path.stem)
def test_every_tick_of_a_recorded_game(path):
    game, env, states = replay(path)
    mazes = env.mazes
    unset = mazes.heading.array[states.ghosts] == NEUTRAL
    ours = states._asdict() | {
        "pac_xy": xy(env, states.pacman),
        "pac_heading": mazes.heading.array[states.pacman],
        "ghost_xy": xy(env, states.ghosts),
        "ghost_prev_xy": np.where(
            unset[..., None], -1, xy(env, mazes.reverse.array[states.ghosts])
        ),
        "pills_left": pills_worth(env, states, 10),
        "power_pills_left": pills_worth(env, states, 50),
        "extra_life_given": states.score >= 10_000,
        "game_over": states.lives == 0,
    }
    inputs = {"level_limit", "pac_move", "ghost_moves", "reversal", "ghost_draw", "ghost_draw_move"}
    for name in set(game) - inputs - {"ghost_heading"}:
        np.testing.assert_array_equal(ours[name], game[name], err_msg=name)


def test_a_recorded_game_replays_through_the_public_step():
    game, env, expected = replay(RECORDINGS[4])
    ghosts = np.where(game["ghost_draw_move"] < 0, game["ghost_moves"], game["ghost_draw_move"])
    state = env.reset(KEY)
    for move, requests, reversal in zip(game["pac_move"], ghosts, game["reversal"], strict=True):
        state, step = (WILD if reversal else CALM).step(state, action(move, requests), KEY)
    assert same(state, row(expected, -1)) and step.terminated and not step.truncated


def test_the_mask_marks_a_ghost_whenever_the_simulator_drew_for_it():
    game, env, states = replay(RECORDINGS[7])
    choices = np.asarray(jax.vmap(env.legal_actions)(states))[:-1, 1:].sum(axis=-1)
    no_power_pill = np.diff(game["power_pills_left"]) == 0
    drew = (game["ghost_draw"] >= 0) & no_power_pill[:, None]
    assert drew.sum() > 100 and (choices[drew] >= 2).all()
    assert (game["ghost_draw"][drew] < choices[drew]).all()


def test_the_mazes_have_the_competitions_nodes_and_pills():
    mazes = ENV.mazes
    assert len(np.unique(mazes.node.array)) == 1302 + 1328 + 1383 + 1320
    assert (mazes.tile_points.array == 10).sum(axis=1).tolist() == [222, 240, 240, 234]
    assert (mazes.tile_points.array == 50).sum(axis=1).tolist() == [4] * 4


def test_random_play_keeps_the_invariants():
    env = jaxgames.make("ms_pacman", level_limit=300, reversal_chance=0.05)
    states, _ = random_games(env, 128, 1500)
    assert (np.diff(states.score, axis=0) >= 0).all() and (np.diff(states.level, axis=0) >= 0).all()
    assert states.level.max() >= 4 and states.lives.min() == 0 and states.lives.max() == 4
    worth = 10 * pills_worth(env, states, 10) + 50 * pills_worth(env, states, 50)
    assert np.array_equal(worth, states.points_left)
    assert states.edible_timer.min() == -1 and states.wait_timer.min() == 0
    moved = abs(np.diff(xy(env, states.pacman), axis=0)).sum(axis=-1)
    placed = (states.wait_timer[1:, :, 3] == 30) & (moved > 1)
    assert set(moved[~placed]) <= {0, 1, 113}


def walk(*legs):
    state = START
    for move in np.repeat(*np.array(legs).T):
        state, _ = CALM.step(state, action(move), KEY)
    return state


def her_place(state):
    return ENV.positions(state).tolist()[0]


def test_each_direction_moves_that_way():
    assert ENV.positions(ENV.reset(KEY)).tolist() == [[57, 97]] + [[57, 49]] * 4
    assert her_place(walk((RIGHT, 1))) == [58, 97]
    assert her_place(walk((LEFT, 6), (DOWN, 3))) == [51, 100]
    assert her_place(walk((LEFT, 6), (DOWN, 3), (UP, 1))) == [51, 99]


def test_her_mask_has_neutral_only_when_that_leaves_her_standing():
    first = np.asarray(ENV.legal_actions(START), int).tolist()
    assert first == [[0, 1, 0, 1, 0]] * 2 + [[0, 0, 0, 0, 1]] * 3
    at_a_wall = np.asarray(ENV.legal_actions(walk((LEFT, 6), (DOWN, 20))))
    assert at_a_wall[0, NEUTRAL] and not at_a_wall[0, DOWN]


@pytest.mark.parametrize("value", [-1, 5, 99, -(2**31)])
@pytest.mark.parametrize("who", [0, 1])
def test_a_request_out_of_range_acts_as_neutral_and_is_flagged(value, who):
    wrong = action()
    wrong[who] = value
    state, step = CALM.step(START, wrong, KEY)
    assert step.illegal and same(state, CALM.step(START, action(), KEY)[0])


@pytest.mark.parametrize("wrong", [jnp.zeros(4, int), jnp.zeros(5), 1])
def test_an_action_of_the_wrong_form_is_refused(wrong):
    with pytest.raises(ValueError, match=r"integers of shape \(5,\)"):
        ENV.step(START, wrong, KEY)


def test_the_cap_truncates_and_does_not_terminate():
    env, state = jaxgames.make("ms_pacman", max_ticks=5), START
    for tick in range(1, 7):
        state, step = env.step(state, action(), KEY)
        assert bool(step.truncated) == (tick >= 5) and not step.terminated


def test_reversals_and_draws_have_their_chances():
    def blinky_after_a_tick(seed):
        return ENV.step(START, action(), jax.random.key(seed))[0].ghosts[0]

    poses = np.asarray(jax.jit(jax.vmap(blinky_after_a_tick))(np.arange(400_000)))
    left, stayed, right = np.bincount(xy(ENV, poses)[:, 0] - 56)
    assert abs(stayed - 2000) < 4 * 2000**0.5 and abs(left - right) < 4 * 400_000**0.5


def test_rollouts_score_like_the_players_that_they_stand_for():
    play = partial(update_where, jnp.bool_(True), partial(rollout, ENV.rules, ticks=9000))
    ends = jax.jit(jax.vmap(play, (None, 0)))(START, jax.random.bits(KEY, 1000))
    assert abs(np.mean(ends.score) - 2575.1) < 4 * 1446.6 * (1 / 1000 + 1 / 2000) ** 0.5


@pytest.mark.parametrize(
    "options",
    [
        {"level_limit": 0},
        {"level_limit": 1.5},
        {"reversal_chance": 1.1},
        {"max_ticks": "9"},
        {"reversal_chance": float("nan")},
        {"max_ticks": True},
    ],
)
def test_an_option_out_of_range_is_refused(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be .* from"):
        jaxgames.make("ms_pacman", **options)


def test_a_batch_of_keys_without_vmap_is_refused():
    with pytest.raises(ValueError, match="vmap"):
        ENV.step(START, action(), keys(3))
