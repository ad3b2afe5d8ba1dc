import jax.numpy as jnp
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxgames.core import bitset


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
