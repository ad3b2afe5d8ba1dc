"""Q-networks. Each maps one observation to values shaped like the side's mask."""

import math
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxgames.core.encoding import Features
from jaxgames.core.env import Env


class Dense(nn.Module):
    """A dense layer that also takes `Features`, whose ones it looks up."""

    width: int

    @nn.compact
    def __call__(self, x: jax.Array | Features) -> jax.Array:
        numbers, extra = (x.numbers, x.width) if isinstance(x, Features) else (x, 0)
        shape = (numbers.shape[-1] + extra, self.width)
        kernel = self.param("kernel", nn.initializers.lecun_normal(), shape, jnp.float32)
        bias = self.param("bias", nn.initializers.zeros, (self.width,), jnp.float32)
        y = numbers @ kernel[: numbers.shape[-1]] + bias
        if isinstance(x, Features):
            y += jnp.take(kernel, numbers.shape[-1] + x.ones, axis=0, mode="clip").sum(axis=0)
        return y


class MLP(nn.Module):
    """Layers with layer normalisation, applied along the last axis."""

    hidden: tuple[int, ...]
    outputs: tuple[int, ...] = ()

    @nn.compact
    def __call__(self, x: jax.Array | Features) -> jax.Array:
        """[..., *outputs] from [..., features]."""
        for width in self.hidden:
            x = nn.relu(nn.LayerNorm()(Dense(width)(x)))
        values = Dense(math.prod(self.outputs))(x) * 0.1  # so that values begin near 0
        return values.reshape(*values.shape[:-1], *self.outputs)


class MoveScorer(MLP):
    """Scores each move from that move's features alone."""


class FlatMLP(MLP):
    """Scores all moves from the whole observation."""

    def __call__(self, x: jax.Array | Features) -> jax.Array:
        """[*outputs] from an observation of any shape."""
        return super().__call__(x if isinstance(x, Features) else x.ravel().astype(jnp.float32))


def default_network(env: Env[Any], side: str, encoding: str, hidden: tuple[int, ...]) -> nn.Module:
    """The network that suits an encoding."""
    if env.encodings[encoding].describe:
        return MoveScorer(hidden)
    return FlatMLP(hidden, env.action_spec(side).mask_shape)
