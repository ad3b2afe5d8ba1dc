import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgames
from jaxgames.pacman import colours
from jaxgames.pacman.maze.tables import DOWN, LEFT, RIGHT, UP
from jaxgames.pacman.observations import routes
from jaxgames.wrappers import VersusOpponent
from tests.helpers import keys, random_games, row

ENV = jaxgames.make("ms_pacman")
KEY = jax.random.key(0)
START = ENV.reset(KEY)


def pose(tile_row, column, course):
    """In the first maze."""
    mazes = ENV.mazes
    fits = (mazes.x.array == 4 * column + 3) & (mazes.y.array == 4 * tile_row + 5)
    return jnp.int32(np.flatnonzero(fits & (mazes.course.array == course))[0])


def test_the_planes_show_the_maze_and_begin_with_the_sides_own_players():
    state = START._replace(pacman=pose(4, 10, LEFT))
    hers, theirs = (np.asarray(ENV.observe(ENV.view(state, side), "planes")) for side in ENV.sides)
    assert hers.shape == (31, 28, 14) and np.argwhere(hers[..., 0]).tolist() == [[4, 10]]
    assert np.array_equal(theirs[..., :5], np.roll(hers[..., :5], -1, axis=-1))
    assert hers[0, :, 5].all() and hers[2, 1, 7] == 1
    assert hers[..., 6].sum() == "".join(ENV.mazes.drawings[0].rows).count(".")
    assert hers[4, 10, 10:].tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize(
    ("move", "shift"), [(UP, [-3, 0]), (RIGHT, [0, 3]), (DOWN, [3, 0]), (LEFT, [0, -3])]
)
def test_she_moves_the_named_way_in_the_frame(move, shift):
    def corner(state):
        frame = np.asarray(ENV.observe(ENV.view(state, "pacman"), "pixels"))
        assert frame.shape == (93, 84, 3) and frame.dtype == np.uint8
        return np.argwhere((frame == colours.PACMAN).all(axis=-1)).min(axis=0)

    state = before = START._replace(pacman=pose(4, 6, LEFT))
    for _ in range(4):
        state, _ = ENV.step(state, ENV.join(move, ENV.idle("ghosts")), KEY)
    assert (corner(state) - corner(before)).tolist() == shift


@pytest.mark.parametrize(
    ("ghost", "edible", "open"),
    [((4, 14, RIGHT), -1, True), ((4, 12, LEFT), -1, False), ((4, 12, LEFT), 50, True)],
    ids=["leading", "oncoming", "edible"],
)
def test_only_a_dangerous_ghost_that_comes_at_her_closes_a_lane(ghost, edible, open):
    far = pose(29, 25, RIGHT)
    state = START._replace(
        ghosts=jnp.array([pose(*ghost), far, far, far]),
        edible_timer=jnp.array([edible, -1, -1, -1]),
    )
    outlook = routes.escape(ENV.mazes, pose(4, 10, RIGHT), routes.threats_in(ENV.rules, state))
    assert outlook.safe[1].any() == open


@pytest.mark.parametrize(("side", "other"), [("pacman", "legacy"), ("ghosts", "nonreverse")])
def test_decisions_only_skips_ticks_and_loses_no_points(side, other):
    opponent = jaxgames.agent(ENV, ENV.sides[side == "pacman"], other)
    env = VersusOpponent(ENV, side, opponent, decisions_only=True)

    def decide(state, key):
        choices = env.choices(env.view(state))
        after, step = env.step(state, choices.argmax(axis=-1), key)
        return after, (step.reward, (choices.sum(axis=-1) > 1).any() | env.done(state))

    end, (rewards, real) = jax.lax.scan(decide, env.reset(KEY), keys(60))
    assert real.all() and end.inner.total_time > 180
    assert abs(rewards.sum()) == env.score(end) > 0


def test_the_discount_runs_over_the_ticks_between_decisions():
    legacy = jaxgames.agent(ENV, "ghosts", "legacy")
    env = VersusOpponent(ENV, "pacman", legacy, decisions_only=True, discount=0.5)
    after, step = env.step(env.joining(START._replace(pacman=pose(4, 10, LEFT)), KEY), LEFT, KEY)
    assert (step.reward, after.weight) == (10 / 8, 1 / 8)  # the pill comes on the fourth tick


@pytest.mark.parametrize(
    ("change", "paid"),
    [
        ({"score": 9_990}, 10),
        ({"lives": 2}, -1000),
        ({"score": 10_030, "lives": 4}, 50),
        ({"score": 10_030}, 50 - 1000),
        ({"score": 9_990, "level": 1}, 0),
    ],
)
def test_the_survival_reward_prices_each_life_lost(change, paid):
    before = START._replace(score=jnp.int32(9_980))
    after = before._replace(**{name: jnp.int32(value) for name, value in change.items()})
    rewards = [ENV.rewards["survival"](ENV, side, before, after, None) for side in ENV.sides]
    assert rewards == [paid, -paid]


@pytest.mark.parametrize("encoding", ["planes", "pixels"])
def test_each_encodings_network_takes_bfloat16_and_moves_legally(encoding):
    from jaxgames.learn.agent import untrained

    agent = untrained(ENV, "ghosts", jaxgames.Config(encoding=encoding, bfloat16=True))
    object.__setattr__(agent, "weights", agent.fresh_weights(KEY))
    views = jax.vmap(lambda s: ENV.view(s, "ghosts"))(row(random_games(ENV, 16, 100)[0], 60))
    actions = np.asarray(jax.vmap(agent.act)((), views, keys(16))[1])
    assert np.take_along_axis(
        np.asarray(jax.vmap(ENV.legal_actions)(views)), actions[..., None], -1
    ).all()


def test_every_pose_is_on_one_tile_of_the_planes():
    poses = np.flatnonzero((ENV.mazes.x.array < 8) | (ENV.mazes.x.array > 108)).astype(np.int32)
    planes = jax.vmap(
        lambda pose: ENV.observe(ENV.view(START._replace(pacman=pose), "pacman"), "planes")
    )
    assert (planes(poses)[..., 0].sum(axis=(1, 2)) == 1).all()
