"""Each form of control flow must equal the plain Python that it stands for, batched or not."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxgames.ops.batching import masked_scores, repeat_unfinished, update_where
from jaxgames.ops.control import reduce_rows, repeat, when
from jaxgames.ops.fusion import fuse, is_fusable
from tests.helpers import row, same

FLAGS = np.array([[1, 0, 0, 1, 1, 0, 1], [0] * 7, [1] * 7], bool)
NUMBERS = np.arange(21, dtype=np.int32).reshape(3, 7)


@pytest.mark.parametrize(
    "form",
    [
        when,
        update_where,
        *(partial(update_where, fusable=False, fraction=part) for part in (0.3, 1)),
    ],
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


@pytest.mark.parametrize(
    ("function", "fusable"),
    [
        (lambda x: x.at[x[0].astype(int)].add(1).sum(), True),
        (lambda x: jax.lax.cond(x[0] > 0, jnp.sort, jnp.abs, x), False),
        (lambda x: x @ x, False),
        (lambda x: x.at[x[:2].astype(int)].add(1), False),
        (lambda x: jnp.outer(x, x).sum(), False),
        (lambda x: jax.lax.platform_dependent(x, cpu=jnp.abs, default=jnp.sort), True),
    ],
)
def test_what_a_kernel_cannot_hold_is_found_and_runs_all_the_same(function, fusable):
    rows = np.arange(128, dtype=np.float32).reshape(2, 64)[:, ::-1]
    assert is_fusable(jax.make_jaxpr(function)(rows[0]).jaxpr) == fusable
    assert same(jax.jit(jax.vmap(fuse(function)))(rows), jax.jit(jax.vmap(function))(rows))


def test_repeat_stops_at_its_condition_or_its_limit():
    def double(number):
        return repeat(lambda x, _: 2 * x, number, until=lambda x: x >= 16, at_most=3)

    starts, expected = jnp.array([1, 3, 5, 16]), [8, 24, 20, 16]
    assert jax.vmap(double)(starts).tolist() == [double(each) for each in starts] == expected


@pytest.mark.parametrize("at_most", [3, None])
def test_repeat_in_groups_stops_each_game_by_itself(at_most):
    def double(number):
        return repeat_unfinished(
            lambda x, _: 2 * x, number, until=lambda x: x >= 16, at_most=at_most
        )

    assert jax.vmap(double)(jnp.array([1, 3, 5, 16])).tolist() == [8 if at_most else 16, 24, 20, 16]


def test_rows_reduce_alike_for_one_game_and_for_many():
    least = partial(reduce_rows, jnp.minimum)
    assert least(NUMBERS[::-1]).tolist() == NUMBERS[0].tolist()
    assert jax.vmap(least)(NUMBERS).tolist() == [0, 7, 14]


@pytest.mark.parametrize("density", [0, 0.3, 1])
def test_needed_entries_get_their_own_games_scores(density):
    masks = np.random.default_rng(0).random((2, 150, 7)) < density
    offsets = np.arange(300, dtype=np.float32).reshape(2, 150)

    def scores(mask, offset):
        return masked_scores(mask, lambda i, offset: 10 * offset + i, offset)

    expected = np.where(masks, 10 * offsets[..., None] + np.arange(7), -np.inf)
    assert np.array_equal(jax.vmap(jax.vmap(scores))(masks, offsets), expected)
    assert np.array_equal(jax.vmap(scores)(masks[0], offsets[0]), expected[0])
    assert np.array_equal(scores(masks[0, 9], offsets[0, 9]), expected[0, 9])
