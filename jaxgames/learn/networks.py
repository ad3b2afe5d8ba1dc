"""Q-networks. Each maps one observation to values shaped like the side's mask."""

import math
from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxgames.core.encoding import Features
from jaxgames.core.env import Env

WINDOW = 11  # tiles across that a player's convolutions cover


@dataclass(frozen=True)
class Design:
    """The layers of one of our networks."""

    hidden: tuple[int, ...]
    layer_norm: bool = True
    bfloat16: bool = False  # for the hidden layers' products alone; weights stay float32

    @property
    def dtype(self) -> Any:
        """The type of those products."""
        return jnp.bfloat16 if self.bfloat16 else jnp.float32


class Dense(nn.Module):
    """A dense layer that also takes `Features`, whose ones it looks up."""

    width: int
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, x: jax.Array | Features) -> jax.Array:
        numbers, extra = (x.numbers, x.width) if isinstance(x, Features) else (x, 0)
        count = numbers.shape[-1]
        kernel = self.param(
            "kernel", nn.initializers.lecun_normal(), (count + extra, self.width), jnp.float32
        )
        bias = self.param("bias", nn.initializers.zeros, (self.width,), jnp.float32)
        y = numbers.astype(self.dtype) @ kernel[:count].astype(self.dtype) + bias
        for place in x.ones if isinstance(x, Features) else ():
            y += jnp.take(kernel, count + place, axis=0, mode="fill", fill_value=0)
        return y


class MLP(nn.Module):
    """Layers with ReLU, applied along the last axis."""

    design: Design
    outputs: tuple[int, ...] = ()

    @nn.compact
    def __call__(self, x: jax.Array | Features) -> jax.Array:
        """[..., *outputs] from [..., features]."""
        return self.layers(x)

    @nn.nowrap
    def layers(self, x: jax.Array | Features, outputs: tuple[int, ...] | None = None) -> jax.Array:
        """The dense part of any of our networks."""
        outputs = self.outputs if outputs is None else outputs
        for width in self.design.hidden:
            x = Dense(width, self.design.dtype)(x)
            x = nn.relu(nn.LayerNorm()(x) if self.design.layer_norm else x)
        values = Dense(math.prod(outputs))(x)
        values *= 0.1 if self.design.layer_norm else 1  # so that values begin near 0
        return values.reshape(*values.shape[:-1], *outputs)

    @nn.nowrap
    def convolve(self, x: jax.Array, channels: int, size: int, stride: int) -> jax.Array:
        """One convolution with ReLU."""
        layer = nn.Conv(
            channels,
            (size, size),
            stride,
            "VALID" if min(x.shape[-3:-1]) >= size else "SAME",
            dtype=self.design.dtype,
        )
        return nn.relu(layer(x).astype(jnp.float32))


class MoveScorer(MLP):
    """Scores each move from that move's features alone."""


class FlatMLP(MLP):
    """Scores all moves from the whole observation."""

    @nn.compact
    def __call__(self, x: jax.Array | Features) -> jax.Array:
        """[*outputs] from an observation of any shape."""
        return self.layers(x if isinstance(x, Features) else x.ravel().astype(jnp.float32))


class PlaneNetwork(MLP):
    """Convolutions over the tiles around each player of the side, who all share the weights."""

    @nn.compact
    def __call__(self, x: jax.Array | Features) -> jax.Array:
        """[*outputs] from [rows, columns, planes]."""
        planes, players = jnp.asarray(x), math.prod(self.outputs[:-1])
        rows, columns, _ = planes.shape
        row, column = jnp.divmod(planes[..., :players].reshape(-1, players).argmax(axis=0), columns)
        offsets = jnp.arange(WINDOW) - WINDOW // 2
        near = [
            (middle[:, None] + offsets) % size for middle, size in ((row, rows), (column, columns))
        ]
        windows = planes[near[0][:, :, None], near[1][:, None, :]]
        own, rest = windows[..., :players], windows[..., players:]
        windows = jnp.concatenate([own.sum(axis=-1, keepdims=True), rest], axis=-1)
        found = self.convolve(self.convolve(windows, 16, 3, 1), 32, 3, 2)
        return self.layers(found.reshape(players, -1), self.outputs[-1:]).reshape(self.outputs)


class PictureNetwork(MLP):
    """Strided convolutions over a whole picture."""

    @nn.compact
    def __call__(self, x: jax.Array | Features) -> jax.Array:
        """[*outputs] from uint8[height, width, 3]."""
        found = jnp.asarray(x, jnp.float32) / 255
        for channels, size, stride in ((16, 3, 3), (32, 3, 2), (32, 3, 2)):
            found = self.convolve(found, channels, size, stride)
        return self.layers(found.ravel())


def default_network(env: Env, side: str, encoding: str, design: Design) -> nn.Module:
    """The network that suits an encoding."""
    if env.encodings[encoding].describe:
        return MoveScorer(design)
    spec, outputs = env.observation_spec(side, encoding), env.action_spec(side).mask_shape
    if len(spec.shape) != 3:
        return FlatMLP(design, outputs)
    return (PictureNetwork if spec.dtype == jnp.uint8 else PlaneNetwork)(design, outputs)
