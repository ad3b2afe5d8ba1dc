import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxgames.ops import bitset


@settings(deadline=None, derandomize=True, database=None)
@given(st.sets(st.integers(0, 69)), st.integers(-40, 140))
def test_a_bit_set_behaves_like_a_set(members, number):
    bits = jnp.asarray(bitset.pack(np.isin(np.arange(70), list(members))))

    def listed(bits):
        return set(np.flatnonzero(bitset.unpack(bits, 96)))

    assert listed(bits) == members
    assert bitset.count(bits) == len(members) and bitset.is_empty(bits) == (not members)
    assert bitset.contains(bits, number) == (number in members)
    assert listed(bitset.remove(bits, number)) == members - {number}
    assert listed(bitset.single(number, 3)) == {number} & set(range(96))


def test_the_cheapest_member_is_the_same_alone_and_in_a_batch():
    members = np.random.default_rng(1).random((300, 40)) < 0.1
    sets, costs = bitset.pack(members), np.arange(40, dtype=np.int32) % 3 - 1

    def cheapest(word, bits):
        return bitset.cheapest(word, bits, 40, lambda member: member % 3 - 1)

    words = np.arange(300, dtype=np.uint32)
    found = np.asarray(jax.vmap(cheapest)(words, sets))
    assert np.array_equal(found, jax.lax.map(lambda each: cheapest(*each), (words, sets)))
    some = members.any(axis=1)
    assert (found[~some] == -1).all() and members[some, found[some]].all()
    assert np.array_equal(costs[found[some]], np.where(members, costs, 9).min(axis=1)[some])
