"""The replay buffer: for each parallel game, a ring of its latest transitions.

A buffer is a `Transition` whose arrays have the axes [game, slot] in front. It holds views, which
are about a hundred bytes each. Observations are made from them when a sample is drawn.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxgames.core.learner import Transition
from jaxgames.ops import randomness
from jaxgames.ops.types import Bits


def empty(example: Transition, slots: int) -> Transition:
    """Return a buffer with so many slots for each game, given one transition for each game."""
    return jax.tree.map(lambda x: jnp.zeros((len(x), slots, *x.shape[1:]), x.dtype), example)


def add(buffer: Transition, transitions: Transition, count: jax.Array) -> Transition:
    """Return the buffer with one more transition for each game, after `count` earlier ones."""
    slot = count % buffer.reward.shape[1]
    return jax.tree.map(
        lambda ring, new: lax.dynamic_update_index_in_dim(ring, new, slot, 1), buffer, transitions
    )


def sample(buffer: Transition, count: jax.Array, bits: Bits, n_step: int) -> Transition:
    """Draw a batch of n-step transitions.

    The games are cut into equal strata, and each gives an equal share of the samples. So a batch is
    the same however many devices the games and the samples are shared among.

    Args:
        buffer: The buffer.
        count: int32[], how many transitions each game has added.
        bits: uint32[samples], the randomness of each sample.
        n_step: The most decisions that a sample spans.

    Returns:
        Transitions with an axis of samples in front.
    """
    games, slots = buffer.ended.shape
    filled = jnp.minimum(count, slots).astype(jnp.uint32)
    least_age = jnp.minimum(filled, n_step) - 1  # a younger sample would be cut short
    strata = math.gcd(games, len(bits))
    stratum_size = games // strata
    stratum_of_sample = np.arange(len(bits), dtype=np.int32) * strata // len(bits)

    def draw(first_game: jax.Array, bits: Bits) -> Transition:
        game = first_game + (bits % stratum_size).astype(jnp.int32)
        age = least_age + randomness.nth(bits, 0) % (filled - least_age)
        return join(buffer, game, count - 1 - age.astype(jnp.int32), count, n_step)

    return jax.vmap(draw)(jnp.asarray(stratum_of_sample * stratum_size), bits)


def join(
    buffer: Transition, game: jax.Array, first: jax.Array, count: jax.Array, n_step: int
) -> Transition:
    """Join up to `n_step` successive transitions of one game into one.

    It begins with transition number `first`, and stops early at the end of the game or at the
    newest transition, whose number is `count - 1`.
    """
    numbers = first + jnp.arange(n_step, dtype=jnp.int32)
    slots = numbers % buffer.reward.shape[1]
    stops = buffer.ended[game, slots] | (numbers == count - 1)
    rewards, discounts = buffer.reward[game, slots], buffer.discount[game, slots]

    reward, discount = jnp.zeros(buffer.reward.shape[2:], jnp.float32), jnp.float32(1)
    last_slot, going = slots[0], jnp.bool_(True)
    for slot, stop, own_reward, own_discount in zip(slots, stops, rewards, discounts, strict=True):
        reward = jnp.where(going, reward + discount * own_reward, reward)
        discount = jnp.where(going, discount * own_discount, discount)
        last_slot = jnp.where(going, slot, last_slot)
        going &= ~stop

    of_first = buffer.view, buffer.action, buffer.memory, buffer.extras
    view, action, memory, extras = jax.tree.map(lambda x: x[game, slots[0]], of_first)
    ended, next_view = jax.tree.map(lambda x: x[game, last_slot], (buffer.ended, buffer.next_view))
    return Transition(view, action, reward, discount, ended, next_view, memory, extras)
