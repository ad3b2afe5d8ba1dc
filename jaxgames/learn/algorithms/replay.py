"""The replay buffer: for each parallel game, a ring of its latest decisions.

It holds views, which are a hundred bytes or so. Observations are made when a sample is drawn.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxgames.core.game import View
from jaxgames.ops import randomness
from jaxgames.ops.types import Bits


class Transition(NamedTuple):
    """From one decision to the next. In a buffer, each leaf has the axes [game, slot] in front."""

    view: View
    action: jax.Array
    reward: jax.Array  # one, or one for each member of the side
    discount: jax.Array  # what the next view's value counts; 0 if the rules ended the game
    ended: jax.Array  # terminated or truncated: the next slot belongs to another game
    next_view: View


def empty(example: Transition, slots: int) -> Transition:
    """A buffer for transitions like `example`, which has one for each game."""
    buffer: Transition = jax.tree.map(
        lambda x: jnp.zeros((len(x), slots, *x.shape[1:]), x.dtype), example
    )
    return buffer


def add(buffer: Transition, transitions: Transition, count: jax.Array) -> Transition:
    """Add a transition for each game to a buffer that has been given `count` before."""
    slot = count % buffer.reward.shape[1]
    added: Transition = jax.tree.map(
        lambda ring, new: lax.dynamic_update_index_in_dim(ring, new, slot, 1), buffer, transitions
    )
    return added


def sample(buffer: Transition, count: jax.Array, words: jax.Array, n_step: int) -> Transition:
    """For each word, a transition that spans up to `n_step` decisions.

    Each run of games gives its equal share of the samples. So a batch is the same, however many
    devices the games and the words are shared among.
    """
    games, slots = buffer.ended.shape
    filled = jnp.minimum(count, slots).astype(jnp.uint32)
    youngest = jnp.minimum(filled, n_step) - 1  # any younger would be cut short
    strata = math.gcd(games, len(words))
    first_games = np.arange(len(words), dtype=np.int32) * strata // len(words) * (games // strata)

    def draw(first_game: jax.Array, bits: Bits) -> Transition:
        game = first_game + (bits % (games // strata)).astype(jnp.int32)
        age = youngest + randomness.nth(bits, 0) % (filled - youngest)
        return span(buffer, game, count - 1 - age.astype(jnp.int32), count, n_step)

    return jax.vmap(draw)(jnp.asarray(first_games), words)


def span(
    buffer: Transition, game: jax.Array, first: jax.Array, count: jax.Array, n_step: int
) -> Transition:
    """Join a game's transitions from number `first` on, stopping at its end or at the newest."""
    numbers = first + jnp.arange(n_step, dtype=jnp.int32)
    slots = numbers % buffer.reward.shape[1]
    stops = buffer.ended[game, slots] | (numbers == count - 1)
    reward, discount, last = (
        jnp.zeros(buffer.reward.shape[2:], jnp.float32),
        jnp.float32(1),
        slots[0],
    )
    going = jnp.bool_(True)
    for slot, stop, gain, factor in zip(
        slots, stops, buffer.reward[game, slots], buffer.discount[game, slots], strict=True
    ):
        reward = jnp.where(going, reward + discount * gain, reward)
        discount, last = jnp.where(going, discount * factor, discount), jnp.where(going, slot, last)
        going &= ~stop
    view, action = jax.tree.map(lambda x: x[game, slots[0]], (buffer.view, buffer.action))
    ended, next_view = jax.tree.map(lambda x: x[game, last], (buffer.ended, buffer.next_view))
    return Transition(view, action, reward, discount, ended, next_view)
