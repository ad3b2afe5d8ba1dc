import jax
import numpy as np
import pytest

import jaxgames
from jaxgames.learn.agent import make_untrained
from jaxgames.pacman.maze import colours
from jaxgames.pacman.maze.directions import DOWN, LEFT, RIGHT, UP
from jaxgames.pacman.observations.lookahead import escape_from, threats_in
from jaxgames.wrappers import VersusOpponent
from tests.helpers import DATA, keys, row
from tests.pacman.positions import ENV, KEY, START, action
from tests.pacman.recordings import replay


@jax.jit
def escape(pose, state):
    return escape_from(ENV.mazes, pose, threats_in(ENV.rules, state))


def pose(tile_row, column, heading):
    """Return the pose on a tile of the first maze."""
    mazes = ENV.mazes
    fits = (mazes.x.array == 4 * column + 3) & (mazes.y.array == 4 * tile_row + 5)
    return np.int32(np.flatnonzero(fits & (mazes.heading.array == heading))[0])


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
        state, _ = ENV.step(state, action(move), KEY)
    assert (corner(state) - corner(before)).tolist() == shift


@pytest.mark.parametrize(
    ("ghost", "edible", "open"),
    [((4, 14, RIGHT), -1, True), ((4, 12, LEFT), -1, False), ((4, 12, LEFT), 50, True)],
    ids=["leading", "oncoming", "edible"],
)
def test_only_a_dangerous_ghost_that_comes_at_her_closes_a_lane(ghost, edible, open):
    far = pose(29, 25, RIGHT)
    state = START._replace(
        ghosts=np.array([pose(*ghost), far, far, far]),
        edible_timer=np.array([edible, -1, -1, -1]),
    )
    assert np.asarray(escape(pose(4, 10, RIGHT), state).safe)[1].any() == open


@pytest.mark.parametrize(("side", "other"), [("pacman", "legacy"), ("ghosts", "nonreverse")])
def test_decisions_only_skips_ticks_and_loses_no_points(side, other):
    opponent = jaxgames.agent(ENV, ENV.sides[side == "pacman"], other)
    env = VersusOpponent(ENV, side, opponent, decisions_only=True)

    def decide(state, key):
        choices = env.choices(env.view(state))
        after, step = env.step(state, choices.argmax(axis=-1), key)
        return after, (step.reward, (choices.sum(axis=-1) > 1).any() | env.done(state))

    play = jax.jit(lambda keys: jax.lax.scan(decide, env.reset(KEY), keys))
    end, (rewards, real) = jax.device_get(play(keys(60)))
    assert real.all() and end.inner.total_time > 180
    assert abs(rewards.sum()) == env.score(end) > 0


def test_the_discount_runs_over_the_ticks_between_decisions():
    legacy = jaxgames.agent(ENV, "ghosts", "legacy")
    env = VersusOpponent(ENV, "pacman", legacy, decisions_only=True, discount=0.5)
    go_left = jax.jit(lambda state: env.step(env.wrap_state(state, KEY), LEFT, KEY))
    after, step = jax.device_get(go_left(START._replace(pacman=pose(4, 10, LEFT))))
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
    before = START._replace(score=np.int32(9_980))
    after = before._replace(**{name: np.int32(value) for name, value in change.items()})
    rewards = [ENV.rewards["survival"](ENV, side, before, after, None) for side in ENV.sides]
    assert rewards == [paid, -paid]


@pytest.mark.parametrize("encoding", ["planes", "pixels"])
def test_each_encodings_network_takes_bfloat16_and_moves_legally(encoding):
    agent = make_untrained(ENV, "ghosts", jaxgames.Config(encoding=encoding, bfloat16=True))
    # Compiling JAX's initialisers takes far longer than the rest, so NumPy draws the weights.
    shapes, random = jax.eval_shape(agent.fresh_weights, KEY), np.random.default_rng(0)
    weights = jax.tree.map(lambda x: random.normal(0, 0.1, x.shape).astype(x.dtype), shapes)
    object.__setattr__(agent, "weights", weights)
    states = row(replay(DATA / "pacman" / "game_04.npz")[2], np.arange(16) * 31)

    def act(agent, state, key):
        view = ENV.view(state, "ghosts")
        return agent.act((), view, key)[1], ENV.legal_actions(view)

    actions, legal = jax.device_get(jax.jit(jax.vmap(act, (None, 0, 0)))(agent, states, keys(16)))
    assert (legal.sum(axis=-1) > 1).any()
    assert np.take_along_axis(legal, actions[..., None], -1).all()


def test_every_pose_is_on_one_tile_of_the_planes():
    poses = np.flatnonzero((ENV.mazes.x.array < 8) | (ENV.mazes.x.array > 108)).astype(np.int32)
    planes = jax.vmap(
        lambda pose: ENV.observe(ENV.view(START._replace(pacman=pose), "pacman"), "planes")
    )
    assert (np.asarray(jax.jit(planes)(poses))[..., 0].sum(axis=(1, 2)) == 1).all()
