import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxgames import Transition
from jaxgames.learn.algorithms import replay
from jaxgames.ops import randomness
from tests.helpers import row

empty, add = jax.jit(replay.empty, static_argnums=1), jax.jit(replay.add)
join, sample = jax.jit(replay.join, static_argnums=4), jax.jit(replay.sample, static_argnums=3)


def filled(rewards, terminated=(), truncated=(), slots=8, games=1):
    """Transition `n` of game `g` goes from the view 100 g + n + 1 to minus that."""

    def transition(n):
        view = 100 * np.arange(games, dtype=np.int32) + n + 1
        ended, discount = n in (*terminated, *truncated), 0.0 if n in terminated else 0.5
        values = np.int32(n), np.float32(rewards[n]), np.float32(discount), ended
        return Transition(view, *(np.full(games, value) for value in values), -view)

    buffer = empty(transition(0), slots)
    for n in range(len(rewards)):
        buffer = add(buffer, transition(n), n)
    return buffer


@pytest.mark.parametrize(
    ("endings", "first", "expected"),
    [
        ({}, 0, (1 + 2 / 2 + 4 / 4, 1 / 8, -3)),
        ({"terminated": [1]}, 0, (1 + 2 / 2, 0, -2)),
        ({"truncated": [1]}, 0, (1 + 2 / 2, 1 / 4, -2)),
        ({"terminated": [1]}, 2, (4 + 8 / 2 + 16 / 4, 1 / 8, -5)),
        ({}, 4, (16, 1 / 2, -5)),
        ({"slots": 4}, 2, (4 + 8 / 2 + 16 / 4, 1 / 8, -5)),
    ],
    ids=["plain", "terminated", "truncated", "next game", "newest", "wrapped"],
)
def test_three_step_returns_by_hand(endings, first, expected):
    buffer = filled([1, 2, 4, 8, 16], **endings)
    span = jax.device_get(join(buffer, 0, first, 5, 3))
    assert (span.reward, span.discount, span.next_view) == expected and span.view == first + 1


@pytest.mark.parametrize(("count", "held"), [(1, [1]), (3, [1, 2]), (6, [3, 4, 5])])
def test_samples_come_evenly_from_the_filled_slots_with_a_whole_span(count, held):
    buffer = filled([1] * count, slots=4, games=6)
    views = sample(buffer, count, randomness.split(jnp.uint32(0), 20_002), 2).view
    found, counts = np.unique(views, return_counts=True)
    assert found.tolist() == [100 * game + n for game in range(6) for n in held]
    assert counts.max() < 1.25 * counts.min()


def test_adding_does_not_copy_the_buffer():
    buffer = filled([1], slots=100_000, games=4)
    lowered = jax.jit(replay.add, donate_argnums=0).lower(buffer, row(buffer, (slice(None), 0)), 1)
    memory = lowered.compile().memory_analysis()
    assert memory.temp_size_in_bytes < 1000 and memory.alias_size_in_bytes > 6_000_000
