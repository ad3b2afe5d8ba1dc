"""The observations of Ghostbusters that show a whole view, with stations one-hot."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.core.encoding import Features, as_vector
from jaxgames.core.game import View
from jaxgames.ghostbusters.board.tables import UNKNOWN
from jaxgames.ghostbusters.board.tokens import KINDS, PORTAL
from jaxgames.ghostbusters.rules import GHOST, Rules, State
from jaxgames.ops import bitset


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
    return as_vector([*parts, doubles(state)] if rules.double_moves else parts)


def report(rules: Rules, view: View[State]) -> Features:
    """The report's 1,215 inputs. The busters get the last reveal for the ghost's station."""
    state, size, players = view.known, rules.board.stations, 1 + rules.busters
    move = ((state.round - 1) * players + state.player) / (rules.rounds * players)
    if view.side == "ghost":
        station, counters = state.stations[GHOST], [state.round / rules.rounds, move]
    else:
        station, counters = state.last_seen, [move, state.player / rules.busters]
    numbers = [state.tokens[GHOST] / 10, state.tokens[1:, :PORTAL] / 10, *counters]
    stations = jnp.append(station, state.stations[1:])
    places = stations - 1 + size * np.arange(players, dtype=np.int32)
    return Features(
        as_vector([*numbers, doubles(state)] if rules.double_moves else numbers),
        jnp.where(stations == UNKNOWN, size * players, places),
        size * players,
    )


def doubles(state: State) -> jax.Array:
    """The ghost's double-move cards, and whether it is to make the first half or the second."""
    if state.cards is None:
        return jnp.zeros(3, jnp.float32)
    return jnp.stack([state.cards / 2, state.halves == 2, state.halves == 1], dtype=jnp.float32)


def clock(rules: Rules, state: State) -> jax.Array:
    """The round, and whether the next reveal is in this round, the next, and so on."""
    soon = [rules.is_reveal(state.round + wait) for wait in range(5)]
    return jnp.stack([state.round / rules.rounds, *soon], dtype=jnp.float32)
