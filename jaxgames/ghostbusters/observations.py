"""The "vector" observation of Ghostbusters: the whole view, with stations one-hot."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.core import bitset
from jaxgames.core.encoding import as_vector
from jaxgames.ghostbusters.rules import Rules, State
from jaxgames.ghostbusters.tokens import KINDS


def vector(rules: Rules, state: State) -> jax.Array:
    """One float32 vector, each number scaled to about 0 to 1."""
    stations = np.arange(1, rules.board.stations + 1)
    parts = [
        state.stations[:, None] == stations,
        bitset.unpack(state.possible, len(stations) + 1)[1:],
        state.last_seen == stations,
        state.last_token == np.arange(len(KINDS)),
        state.tokens / 10,
        state.player == np.arange(1 + rules.busters),
        clock(rules, state),
    ]
    return as_vector(parts)


def clock(rules: Rules, state: State) -> jax.Array:
    """The round, and whether the next reveal is in this round, the next, and so on."""
    soon = [rules.is_reveal(state.round + wait) for wait in range(5)]
    return jnp.stack([state.round / rules.rounds, *soon], dtype=jnp.float32)
