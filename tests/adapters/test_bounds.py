from dataclasses import dataclass

import jax
import numpy as np
import pytest

import jaxgames
from jaxgames.adapters.spaces import observation_box
from jaxgames.core.agent import ask
from tests import toy
from tests.helpers import DATA, keys


def states_of(env, agents, games, steps, every):
    """Return states from all stages of some games between two agents, along one axis."""
    first, second = (jaxgames.agent(env, *each) for each in zip(env.sides, agents, strict=True))

    def step(state, key):
        *own, env_key = jax.random.split(key, 3)
        parts = [
            ask(env, agent.side, agent, (), state, key)[1]
            for agent, key in zip((first, second), own, strict=True)
        ]
        return env.step(state, env.join(*parts), env_key)[0], state

    def play(key):
        return jax.lax.scan(step, env.reset(key), jax.random.split(key, steps))[1]

    states = jax.jit(jax.vmap(play))(keys(games))
    return jax.tree.map(lambda x: np.concatenate(np.asarray(x)[:, ::every]), states)


def check_bounds(env, states, least_share):
    """Check that observations lie in their spaces, and most numbers use much of their range."""

    def observe_all(state):  # in one program, where what the sides share is compiled once
        views = [env.view(state, side) for side in env.sides]
        return {
            (view.side, name): env.observe(view, name) for view in views for name in env.encodings
        }

    for (side, encoding), seen in jax.device_get(jax.jit(jax.vmap(observe_all))(states)).items():
        box = observation_box(env, side, encoding)
        least, most = seen.min(axis=0), seen.max(axis=0)
        outside = (least < box.low) | (most > box.high)
        assert not outside.any(), (side, encoding, np.argwhere(outside)[:5])
        assert (box.low < box.high).all()
        share = ((most - least) / (box.high - box.low))[most > least]
        assert np.median(share) > 0.5 and share.min() > least_share, (side, encoding)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("game", "options"),
    [
        ("ghostbusters", {}),
        ("scotland_yard", {"busters": 2, "rounds": 40, "buster_tokens": (30, 0, 2)}),
    ],
)
def test_the_bounds_of_ghostbusters_hold_and_erase_nothing(game, options):
    env = jaxgames.make(game, **options)
    check_bounds(env, states_of(env, ("random", "random"), 32, env.max_steps, 5), 0.001)


@pytest.mark.slow
def test_the_bounds_of_ms_pacman_hold_and_erase_nothing():
    env = jaxgames.make("ms_pacman", level_limit=600, max_ticks=6000)
    check_bounds(env, states_of(env, ("cautious", "random"), 6, 6001, 30), 0.001)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("game", "options"),
    [
        ("ghostbusters", {"board": DATA / "maps" / "gaps.txt", "busters": 1}),
        ("ms_pacman", {"mazes": DATA / "maps" / "class.lay", "level_limit": 40, "max_ticks": 400}),
    ],
)
def test_the_bounds_hold_on_a_users_map(game, options):
    env = jaxgames.make(game, **options)
    check_bounds(env, states_of(env, ("random", "random"), 16, env.max_steps + 1, 4), 0.001)


def test_a_picture_has_the_bounds_by_which_trainers_know_one():
    box = observation_box(jaxgames.make("ms_pacman"), "pacman", "pixels")
    assert box.dtype == np.uint8 and (box.low == 0).all() and (box.high == 255).all()


@dataclass(frozen=True)
class Bounded(toy.Nim):
    encodings = {
        "declared": jaxgames.Encoding(toy.one_hot, bounds=lambda env, side: (0, 1)),
        "undeclared": jaxgames.Encoding(toy.one_hot),
        "wrong": jaxgames.Encoding(toy.one_hot, bounds=lambda env, side: (0, np.ones(3))),
    }


def test_a_users_encoding_has_the_bounds_that_it_declares():
    assert observation_box(Bounded(), "first", "declared").high.tolist() == [1] * 20
    assert not observation_box(Bounded(), "first", "undeclared").is_bounded()
    with pytest.raises(ValueError, match=r"'wrong' gives first observations of shape \(20,\)"):
        observation_box(Bounded(), "first", "wrong")
