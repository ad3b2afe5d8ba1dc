import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxgames.ops import bitset, randomness

DRAWS = 200_000


def is_uniform(values, cells):
    counts = np.bincount(np.ravel(values), minlength=cells)
    chi_square = ((counts - counts.mean()) ** 2 / counts.mean()).sum()
    return len(counts) == cells and chi_square < cells + 5 * (2 * cells) ** 0.5


@pytest.fixture(params=["seeds", "stream", "folded"])
def words(request):
    numbers = jnp.arange(DRAWS)
    return {
        "seeds": lambda: jax.vmap(lambda n: randomness.bits(jax.random.key(n)))(numbers),
        "stream": lambda: randomness.nth(jnp.uint32(0), numbers),
        "folded": lambda: jax.vmap(
            lambda n: randomness.bits(randomness.fold(jax.random.key(0), n))
        )(numbers),
    }[request.param]()


def test_successive_words_are_uniform_and_independent(words):
    draws = np.asarray(randomness.below(words, 13))
    assert is_uniform(draws[::2] * 13 + draws[1::2], 169)


def test_digits_are_independent_of_each_other_and_of_happens(words):
    digits = np.asarray(jax.vmap(lambda word: randomness.digits(word, 12, 5))(words))
    happens = np.asarray(randomness.happens(words, 0.1))
    assert abs(happens.mean() - 0.1) < 0.003
    for some in (digits[happens], digits[~happens]):
        assert is_uniform(some[:, :3] @ [144, 12, 1], 1728)
        assert is_uniform(some[:, 2:] @ [144, 12, 1], 1728)


def test_chances_of_0_and_1_are_exact():
    extremes = jnp.array([0, 2**32 - 1], jnp.uint32)
    assert not randomness.happens(extremes, 0).any() and randomness.happens(extremes, 1).all()


@pytest.mark.parametrize("members", [[0], [3, 7, 8, 31], [5, 32, 33, 100, 199]])
def test_choices_are_uniform_over_the_members(members):
    mask, words = np.isin(np.arange(200), members), randomness.split(jnp.uint32(1), 20_000)
    from_mask = jax.vmap(randomness.choose, (0, None))(words, mask)
    from_set = jax.vmap(lambda word: bitset.choose(word, jnp.asarray(bitset.pack(mask)), 200))(
        words
    )
    for chosen in (from_mask, from_set):
        assert np.unique(chosen).tolist() == members
        assert is_uniform(np.searchsorted(members, chosen), len(members))
