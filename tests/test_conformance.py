"""What must hold for every env, and that `check_env` finds what does not."""

import functools
import warnings
from dataclasses import dataclass

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgames
from jaxgames import Encoding, View
from jaxgames.conformance import check_env
from jaxgames.wrappers import AutoReset, EpisodeStatistics, VersusOpponent
from tests import toy
from tests.helpers import keys, random_action, row, same

KEY = jax.random.key(0)
GAMES = ["ms_pacman", "ghostbusters", "scotland_yard", toy.Nim.name]


@pytest.fixture(params=GAMES)
def env(request):
    return jaxgames.make(request.param)


def test_every_game_passes(env):
    check_env(env)


def stepping(change):
    """A `step` whose result goes through `change(before, after, outcome)`."""
    return lambda self, state, *args: change(state, *toy.Nim.step(self, state, *args))


FAULTS = [
    ("two different names", {"sides": ("first", "first")}),
    ("max_steps must be", {"max_steps": 0}),
    ("within max_steps, 3", {"max_steps": 3}),
    ("done fails under jax.jit", {"done": lambda self, s: jnp.bool_(bool(s.stones == 0))}),
    (r"to_move must return bool\[2\], got int32\[\]", {"to_move": lambda self, s: s.mover}),
    (
        r"step, like reset, must return int32\[\] in state.stones, got float32",
        {"step": stepping(lambda _, s, out: (s._replace(stones=s.stones / 1), out))},
    ),
    (
        r"reward, must return float32\[2\]",
        {"step": stepping(lambda _, s, out: (s, out._replace(reward=out.reward[0])))},
    ),
    (
        "leave a finished game as it is",
        {"step": stepping(lambda _, s, out: (s._replace(bonus=~s.bonus), out))},
    ),
    (
        "must sum to 0",
        {"step": stepping(lambda _, s, out: (s, out._replace(reward=out.reward.at[1].set(0))))},
    ),
    ("0.5 for a draw", {"score": lambda self, s: 2 * toy.Nim.score(self, s) - 1}),
    ("add up to its score", {"wins_and_losses": False}),
    (
        "terminated or truncated",
        {"step": stepping(lambda _, s, out: (s, out._replace(terminated=jnp.bool_(False))))},
    ),
    ("as illegal", {"join": lambda self, a, b: a + b + 1}),
    ("name a side until", {"to_move": lambda self, s: jnp.arange(2) == s.mover}),
    (
        "the same view",
        {"sample_state": lambda self, view, key: view.known._replace(bonus=~view.known.bonus)},
    ),
    (
        "sees_everything says",
        {
            "sees_everything": (True, True),
            "view": lambda self, s, side: View(side, s._replace(bonus=jnp.bool_(True))),
        },
    ),
    ("turns_in_a_row", {"turns_in_a_row": (1, 1)}),
    ("longest_wait, 1", {"longest_wait": lambda self, side: 1}),
    (
        "'log' must give first finite",
        {"encodings": {"log": Encoding(lambda e, v: jnp.log(v.known.stones))}},
    ),
    (
        "in its bounds",
        {"encodings": {"own": Encoding(lambda e, v: v.known.stones, bounds=lambda *_: (0, 1))}},
    ),
    ("from_opening", {"opening": lambda self, state: [1, 0, True]}),
]


@pytest.mark.parametrize(("cause", "members"), FAULTS, ids=[cause for cause, _ in FAULTS])
def test_a_fault_is_named(cause, members):
    with pytest.raises(ValueError, match=cause):
        check_env(type("Faulty", (toy.Nim,), members)())


def test_what_is_no_env_or_cannot_be_hashed_is_refused():
    @dataclass(frozen=True)
    class Listed(toy.Nim):
        heaps: object = None

    for given, cause in ((toy.Nim, "takes an instance"), (Listed(heaps=[1]), "hashable")):
        with pytest.raises(ValueError, match=cause):
            check_env(given)


def test_an_env_is_frozen_and_hashable():
    env = jaxgames.make("ms_pacman")
    assert {env: 1}[jaxgames.make("ms_pacman", level_limit=np.int64(2000))] == 1
    with pytest.raises(AttributeError):
        env.level_limit = 1


def test_a_state_is_small_and_holds_only_numbers(env):
    leaves = jax.tree.leaves(env.reset(KEY))
    assert sum(leaf.nbytes for leaf in leaves) <= 160
    assert {leaf.dtype.kind for leaf in leaves} <= set("iub")


def short_game(env, key, steps=7):
    def step(state, key):
        after = env.step(state, random_action(env, state, key), key)
        return after[0], after

    return jax.lax.scan(step, env.reset(key), jax.random.split(key, steps))[1]


def everything(env):
    """A short game, and every observation of one of its states."""
    trace = short_game(env, KEY)
    views = [env.view(row(trace[0], 2), side) for side in env.sides]
    return trace, [env.observe(view, name) for view in views for name in env.encodings]


@functools.cache
def jitted_game(env):
    return jax.device_get(jax.jit(everything)(env))


@pytest.mark.slow
def test_eager_and_jitted_runs_agree_with_no_nan(env):
    with jax.debug_nans(), jax.disable_jit():
        assert same(short_game(env, KEY), jitted_game(env)[0])


def test_x64_changes_nothing(env):
    expected = jitted_game(env)
    with jax.enable_x64(), warnings.catch_warnings(action="error"):
        found = jax.device_get(jax.jit(everything)(env))
    assert same(found[0], expected[0])
    chex.assert_trees_all_close(found[1], expected[1], atol=1e-6)
    chex.assert_trees_all_equal_dtypes(found[1], expected[1])


def test_a_step_is_the_same_in_a_grid_with_shared_arguments_and_in_a_branch(env):
    def step(state, key):
        return env.step(state, random_action(env, state, key), key)[0]

    def maybe(flag, state, key):
        return jax.lax.cond(flag, step, lambda state, _: state, state, key)

    states, flags = row(jitted_game(env)[0][0], slice(3)), np.array([True, False, True])
    in_branch = jax.vmap(jax.vmap(maybe, (0, 0, None)), (None, None, 0))
    shared_state = jax.vmap(step, (None, 0))
    grid, fan = jax.jit(
        lambda states, keys: (in_branch(flags, states, keys), shared_state(row(states, 0), keys))
    )(states, keys(2))
    alone = jax.jit(step)
    assert same(row(grid, (1, 2)), alone(row(states, 2), keys(2)[1]))
    assert same(row(grid, (1, 1)), row(states, 1)) and same(row(grid, (slice(2), 0)), fan)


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

    first = jax.eval_shape(wrapped.reset, KEY)
    step.eval_shape(step.eval_shape(step.eval_shape(first)))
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
