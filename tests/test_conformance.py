"""What must hold for every env."""

import warnings

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgames
from jaxgames.wrappers import AutoReset, EpisodeStatistics, VersusOpponent
from tests import toy
from tests.helpers import keys, random_action, random_games, row, same

KEY = jax.random.key(0)


@pytest.fixture(params=["ms_pacman", "ghostbusters", "scotland_yard", toy.Nim.name])
def env(request):
    options = {"max_ticks": 900} if request.param == "ms_pacman" else {}
    return jaxgames.make(request.param, **options)


def played(env):
    return random_games(env, 64, env.max_steps + 1)


def everywhere(function, states):
    return np.asarray(jax.jit(jax.vmap(jax.vmap(function)))(states))


def test_an_env_is_frozen_and_hashable():
    env = jaxgames.make("ms_pacman")
    assert {env: 1}[jaxgames.make("ms_pacman", level_limit=np.int64(2000))] == 1
    with pytest.raises(AttributeError):
        env.level_limit = 1


def test_a_state_is_small_and_holds_only_numbers(env):
    leaves = jax.tree.leaves(env.reset(KEY))
    assert sum(leaf.nbytes for leaf in leaves) <= 160
    assert {leaf.dtype.kind for leaf in leaves} <= set("iub")


def test_every_game_ends_in_time_for_one_reason(env):
    states, steps = played(env)
    done = everywhere(env.done, states)
    assert done[env.max_steps].all() and not done[0].any()
    assert np.array_equal(done[1:], steps.terminated ^ steps.truncated)
    assert not steps.illegal.any()


def test_rewards_are_zero_sum_and_add_up_to_the_score(env):
    states, steps = played(env)
    score = everywhere(env.score, states)[-1]
    assert steps.reward.dtype == np.float32 and not steps.reward.sum(axis=-1).any()
    assert np.array_equal(
        steps.reward[..., 0].sum(0), 2 * score - 1 if env.wins_and_losses else score
    )


@pytest.mark.parametrize("value", [0, 1, -1, 99])
def test_a_finished_game_stays_as_it_is_and_pays_nothing(env, value):
    final = row(played(env)[0], -1)
    actions = jnp.full((64, *env.legal_actions(env.reset(KEY)).shape[:-1]), value)
    after, step = jax.vmap(env.step)(final, actions, keys(64))
    assert same(after, final) and not step.reward.any() and not step.illegal.any()


def test_someone_is_to_move_until_the_end_and_masks_are_never_empty(env):
    states, _ = played(env)
    to_move = everywhere(env.to_move, states)
    assert np.array_equal(to_move.any(axis=-1), ~everywhere(env.done, states))
    assert everywhere(env.legal_actions, states).any(axis=-1).all()
    for index, side in enumerate(env.sides):
        masks = everywhere(lambda s, side=side: env.legal_actions(env.view(s, side)), states)
        assert masks.shape[2:] == env.action_spec(side).mask_shape and masks.any(axis=-1).all()
        waiting = masks[~to_move[..., index] & to_move[..., 1 - index]]
        assert (
            waiting == (np.asarray(env.idle(side))[..., None] == np.arange(masks.shape[-1]))
        ).all()


def test_a_sampled_state_gives_the_view_that_it_came_from(env):
    states = row(played(env)[0], 4)
    for side in env.sides:
        views = jax.vmap(lambda s, side=side: env.view(s, side))(states)
        sampled = jax.vmap(env.sample_state)(views, keys(64))
        assert same(jax.vmap(lambda s, side=side: env.view(s, side))(sampled), views)


def test_observations_match_their_specs_and_are_finite(env):
    states = row(played(env)[0], np.array([0, 3, 8, -1]))
    for side in env.sides:
        for name in env.encodings:
            seen = everywhere(
                lambda s, side=side, name=name: env.observe(env.view(s, side), name), states
            )
            spec = env.observation_spec(side, name)
            assert (seen.shape[2:], seen.dtype) == (spec.shape, spec.dtype)
            assert np.isfinite(seen).all()


def short_game(env, key):
    state, trace = env.reset(key), []
    for step_key in jax.random.split(key, 7):
        state, step = env.step(state, random_action(env, state, step_key), step_key)
        trace.append((state, step))
    return trace


def test_eager_and_jitted_runs_agree_with_no_nan(env):
    with jax.debug_nans():
        with jax.disable_jit():
            eager = short_game(env, KEY)
        assert same(eager, short_game(env, KEY))


def test_typed_and_legacy_keys_give_the_same_game(env):
    assert same(short_game(env, jax.random.key(3)), short_game(env, jax.random.PRNGKey(3)))


def test_x64_changes_nothing(env):
    def everything():
        trace = short_game(env, KEY)
        views = [env.view(trace[2][0], side) for side in env.sides]
        return trace, [env.observe(view, name) for view in views for name in env.encodings]

    expected = jax.device_get(everything())
    with jax.enable_x64(), warnings.catch_warnings(action="error"):
        found = jax.device_get(everything())
    assert same(found[0], expected[0])
    chex.assert_trees_all_close(found[1], expected[1], atol=1e-6)
    chex.assert_trees_all_equal_dtypes(found[1], expected[1])


def test_a_game_does_not_depend_on_how_it_is_batched(env):
    states = row(played(env)[0], (5, slice(6)))
    actions = jax.vmap(lambda s, k: random_action(env, s, k))(states, keys(6))
    inputs = states, actions, keys(6)
    batch = jax.vmap(env.step)(*inputs)
    assert all(same(env.step(*row(inputs, i)), row(batch, i)) for i in range(6))
    grid = jax.vmap(jax.vmap(env.step))(
        *jax.tree.map(lambda x: x.reshape(2, 3, *x.shape[1:]), inputs)
    )
    assert same(jax.tree.map(lambda x: x.reshape(6, *x.shape[2:]), grid), batch)
    one_state = jax.vmap(env.step, (None, 0, None))(row(states, 0), actions, inputs[2][0])
    assert same(row(one_state, 0), row(batch, 0))


def test_a_step_works_in_a_branch_under_vmap(env):
    def maybe(flag, state, key):
        action = random_action(env, state, key)
        return jax.lax.cond(flag, lambda: env.step(state, action, key)[0], lambda: state)

    states = row(played(env)[0], (2, slice(2)))
    after = jax.vmap(maybe)(jnp.array([False, True]), states, keys(2))
    assert same(row(after, 0), row(states, 0)) and not same(row(after, 1), row(states, 1))


def versus(env):
    return VersusOpponent(env, env.sides[1], jaxgames.agent(env, env.sides[0], "random"))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda env: env,
        lambda env: EpisodeStatistics(AutoReset(env)),
        lambda env: AutoReset(EpisodeStatistics(versus(env))),
    ],
    ids=["bare", "statistics", "versus"],
)
def test_three_steps_trace_once(env, wrap):
    wrapped, traces = wrap(env), []

    @jax.jit
    def step(state):
        traces.append(state)
        return wrapped.step(state, random_action(wrapped, state, KEY), KEY)[0]

    step(step(step(wrapped.reset(KEY))))
    assert len(traces) == 1


@pytest.mark.parametrize("name", ["ms_pacman", "ghostbusters"])
@pytest.mark.parametrize("size", [2, 4])
def test_a_batch_without_vmap_is_refused(name, size):
    env = jaxgames.make(name)
    with pytest.raises(ValueError, match="vmap"):
        env.to_move(jax.vmap(env.reset)(keys(size)))


def test_unknown_names_are_refused_with_the_valid_ones(env):
    state = env.reset(KEY)
    with pytest.raises(ValueError, match=", ".join(env.sides)):
        env.view(state, "referee")
    with pytest.raises(ValueError, match=next(iter(env.encodings))):
        env.observe(env.view(state, env.sides[0]), "smell")
