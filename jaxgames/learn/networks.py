"""Q-networks. Each maps one observation to values shaped like the side's mask."""

import math
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxgames.core.env import Env


class MLP(nn.Module):
    """Layers with layer normalisation, applied along the last axis."""

    hidden: tuple[int, ...]
    outputs: tuple[int, ...] = ()

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        """[..., *outputs] from [..., features]."""
        for width in self.hidden:
            x = nn.relu(nn.LayerNorm()(nn.Dense(width)(x)))
        values = nn.Dense(math.prod(self.outputs), kernel_init=nn.initializers.normal(0.01))(x)
        return values.reshape(*x.shape[:-1], *self.outputs)


class MoveScorer(MLP):
    """Scores each move from that move's features alone."""


class FlatMLP(MLP):
    """Scores all moves from the whole observation."""

    def __call__(self, x: jax.Array) -> jax.Array:
        """[*outputs] from an observation of any shape."""
        return super().__call__(x.ravel().astype(jnp.float32))


def default_network(env: Env[Any], side: str, encoding: str, hidden: tuple[int, ...]) -> nn.Module:
    """The network that suits an encoding."""
    if env.encodings[encoding].describe:
        return MoveScorer(hidden)
    return FlatMLP(hidden, env.action_spec(side).mask_shape)
