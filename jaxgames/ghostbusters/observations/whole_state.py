"""The "vector" and "report" observations, which show a whole view with its stations one-hot."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.core.encoding import Features, as_vector
from jaxgames.core.game import View
from jaxgames.ghostbusters.board.tables import UNKNOWN
from jaxgames.ghostbusters.board.tokens import KINDS, PORTAL
from jaxgames.ghostbusters.rules import GHOST, Rules, State
from jaxgames.ops import bitset

REVEALS_AHEAD = 5  # the rounds, from this one on, for which an observation flags a reveal


def vector(rules: Rules, state: State) -> jax.Array:
    """Return float32[features]: all that a side knows, with each number scaled to about 0 to 1."""
    stations = np.arange(1, rules.board.stations + 1)
    parts = [
        state.stations[:, None] == stations,
        bitset.unpack(state.possible, len(stations) + 1)[1:],
        state.last_seen == stations,
        state.last_token == np.arange(len(KINDS)),
        state.tokens / 10,
        state.player == np.arange(1 + rules.busters),
        round_features(rules, state),
    ]
    if rules.double_moves:
        parts.append(double_move_features(state))
    return as_vector(parts)


def report(rules: Rules, view: View[State]) -> Features:
    """Return the inputs of the report's network, of which there are 1,215 by default.

    They are the tokens, two counters, and each player's station. In place of the ghost's station,
    the busters get the one where it was last seen.
    """
    state, size, players = view.known, rules.board.stations, 1 + rules.busters
    progress = ((state.round - 1) * players + state.player) / (rules.rounds * players)
    if view.side == "ghost":
        ghost, counters = state.stations[GHOST], [state.round / rules.rounds, progress]
    else:
        ghost, counters = state.last_seen, [progress, state.player / rules.busters]
    numbers = [state.tokens[GHOST] / 10, state.tokens[1:, :PORTAL] / 10, *counters]
    if rules.double_moves:
        numbers.append(double_move_features(state))

    stations = jnp.append(ghost, state.stations[1:])
    width = size * players
    ones = stations - 1 + size * np.arange(players, dtype=np.int32)
    return Features(as_vector(numbers), jnp.where(stations == UNKNOWN, width, ones), width)


def double_move_features(state: State) -> jax.Array:
    """Return float32[3]: the cards left, and whether a first half or a second half is due."""
    if state.cards is None or state.halves is None:
        return jnp.zeros(3, jnp.float32)
    return jnp.stack([state.cards / 2, state.halves == 2, state.halves == 1], dtype=jnp.float32)


def round_features(rules: Rules, state: State) -> jax.Array:
    """Return float32[6]: the round, and whether it and each of the next four has a reveal."""
    reveals = [rules.is_reveal(state.round + wait) for wait in range(REVEALS_AHEAD)]
    return jnp.stack([state.round / rules.rounds, *reveals], dtype=jnp.float32)
