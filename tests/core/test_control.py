"""Each form of control flow must equal the plain Python that it stands for, batched or not."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgames
from jaxgames.core import batching
from jaxgames.core.batching import game_by_game, in_groups, where_needed
from jaxgames.core.control import add_at, repeat, when
from tests.helpers import keys, random_games, row, same

FLAGS = np.array([[1, 0, 0, 1, 1, 0, 1], [0] * 7, [1] * 7], bool)
NUMBERS = np.arange(21, dtype=np.int32).reshape(3, 7)


@pytest.mark.parametrize(
    "form", [when, game_by_game, partial(in_groups, share=0.3), partial(in_groups, share=1)]
)
def test_a_conditional_change_touches_just_the_chosen_games(form):
    def change(flag, number):
        value = {"changed": number, "kept": -number}
        return form(flag, lambda v, k, unused: v | {"changed": v["changed"] * k}, value, 3, number)

    expected = {"changed": np.where(FLAGS, 3 * NUMBERS, NUMBERS), "kept": -NUMBERS}
    assert same(jax.jit(jax.vmap(jax.vmap(change)))(FLAGS, NUMBERS), expected)
    for i in range(3):
        assert same(jax.jit(jax.vmap(change))(FLAGS[i], NUMBERS[i]), row(expected, i))
        assert same(jax.jit(change)(FLAGS[0, i], NUMBERS[0, i]), row(expected, (0, i)))


def test_repeat_stops_at_its_condition_or_its_limit():
    def double(number):
        return repeat(lambda x, _: 2 * x, number, until=lambda x: x >= 16, at_most=3)

    starts, expected = jnp.array([1, 3, 5, 16]), [8, 24, 20, 16]
    assert jax.vmap(double)(starts).tolist() == [double(each) for each in starts] == expected


def test_add_at_adds_only_the_first_amounts():
    def add(count):
        places = jnp.array([0, 1, 0]), jnp.array([1, 0, 1])
        return add_at(jnp.zeros((2, 2), jnp.int32), places, jnp.array([1, 10, 100]), count)

    expected = [[[0, 0], [0, 0]], [[0, 1], [10, 0]], [[0, 101], [10, 0]]]
    counts = jnp.array([0, 2, 3])
    assert jax.vmap(add)(counts).tolist() == [add(each).tolist() for each in counts] == expected


@pytest.mark.parametrize("density", [0, 0.3, 1])
def test_needed_entries_get_their_own_games_scores(density):
    masks = np.random.default_rng(0).random((2, 150, 7)) < density
    offsets = np.arange(300, dtype=np.float32).reshape(2, 150)

    def scores(mask, offset):
        return where_needed(mask, lambda i, offset: 10 * offset + i, offset)

    expected = np.where(masks, 10 * offsets[..., None] + np.arange(7), -np.inf)
    assert np.array_equal(jax.vmap(jax.vmap(scores))(masks, offsets), expected)
    assert np.array_equal(jax.vmap(scores)(masks[0], offsets[0]), expected[0])
    assert np.array_equal(scores(masks[0, 9], offsets[0, 9]), expected[0, 9])


@pytest.mark.parametrize("game", ["ms_pacman", "ghostbusters"])
def test_a_cpu_compiles_a_batch_of_searches_into_one_kernel(game):
    env = jaxgames.make(game)
    agent = jaxgames.agent(env, env.sides[0], "mcts")
    views = jax.vmap(lambda key: env.view(env.reset(key), env.sides[0]))(keys(8))
    with jax.default_device(jax.devices("cpu")[0]):
        text = jax.jit(jax.vmap(agent.act)).lower((), views, keys(8)).compile().as_text()
    entry = text[text.index("\nENTRY") :]
    assert 'xla_cpu_small_call="true"' in entry
    assert " while(" not in entry and " conditional(" not in entry


@pytest.mark.slow
@pytest.mark.parametrize("game", ["ms_pacman", "ghostbusters"])
def test_the_lockstep_code_of_other_devices_gives_the_same_results(game, monkeypatch):
    env = jaxgames.make(game)
    states = row(random_games(env, 16, 100)[0], (np.arange(16) * 3, np.arange(16)))

    def results():
        jax.clear_caches()
        found = [random_games.__wrapped__(env, 16, 100)]
        for side in env.sides:
            agent = jaxgames.agent(env, side, "mcts", simulations=4, depth=4)
            views = jax.vmap(partial(env.view, side=side))(states)
            found.append(jax.vmap(agent.analyse)((), views, keys(16)).visits)
        return jax.device_get(found)

    expected = results()
    with monkeypatch.context() as patch:
        patch.setattr(
            batching.lax, "platform_dependent", lambda *args, cpu, default: default(*args)
        )
        found = results()
    jax.clear_caches()
    assert same(found, expected) and any(visits.any() for visits in found[1:])
