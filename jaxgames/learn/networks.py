"""The default networks. Each maps one observation to a score for each move of the side.

The scores are Q-values, or with `PolicyValueNetwork` a policy's logits beside a value. Stored
weights are keyed by Flax's names for the layers, which follow the classes and the order of calls.
"""

import math
from dataclasses import dataclass

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from jaxgames.core.encoding import Features
from jaxgames.core.env import Env

WINDOW = 11  # the width in tiles of the square around a player that its convolutions cover


@dataclass(frozen=True)
class Design:
    """The dense layers of a default network."""

    hidden: tuple[int, ...]  # the width of each hidden layer
    layer_norm: bool = True
    bfloat16: bool = False  # for the hidden layers' products alone; weights stay float32
    flatten: bool = False  # whether planes are read as one vector, and not around the players

    @property
    def dtype(self) -> DTypeLike:
        """The type of the hidden layers' matrix products."""
        return jnp.bfloat16 if self.bfloat16 else jnp.float32


class Dense(nn.Module):
    """A dense layer. Given `Features`, it looks up a row of its kernel for each one-hot input."""

    width: int
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, x: jax.Array | Features) -> jax.Array:
        numbers, one_hots = (x.numbers, x.width) if isinstance(x, Features) else (x, 0)
        count = numbers.shape[-1]
        kernel = self.param(
            "kernel", nn.initializers.lecun_normal(), (count + one_hots, self.width), jnp.float32
        )
        bias = self.param("bias", nn.initializers.zeros, (self.width,), jnp.float32)
        y = numbers.astype(self.dtype) @ kernel[:count].astype(self.dtype) + bias
        for place in x.ones if isinstance(x, Features) else ():
            y += jnp.take(kernel, count + place, axis=0, mode="fill", fill_value=0)
        return y


class MLP(nn.Module):
    """A multi-layer perceptron with ReLU, and the base class of the default networks."""

    design: Design
    outputs: tuple[int, ...] = ()  # the shape of the result for one input

    @nn.compact
    def __call__(self, x: jax.Array | Features) -> jax.Array:
        """Map an input of shape [..., features] to float32[..., *outputs]."""
        return self.layers(x)

    @nn.nowrap
    def layers(self, x: jax.Array | Features, outputs: tuple[int, ...] | None = None) -> jax.Array:
        """Apply the hidden layers and the output layer, whose shape is by default `outputs`."""
        outputs = self.outputs if outputs is None else outputs
        for width in self.design.hidden:
            x = Dense(width, self.design.dtype)(x)
            x = nn.relu(nn.LayerNorm()(x) if self.design.layer_norm else x)
        values = Dense(math.prod(outputs))(x)
        values *= 0.1 if self.design.layer_norm else 1  # so that values begin near 0
        return values.reshape(*values.shape[:-1], *outputs)

    @nn.nowrap
    def convolve(self, x: jax.Array, channels: int, size: int, stride: int) -> jax.Array:
        """Apply one square convolution and ReLU to an input of shape [..., rows, columns, n]."""
        layer = nn.Conv(
            channels,
            (size, size),
            stride,
            "VALID" if min(x.shape[-3:-1]) >= size else "SAME",
            dtype=self.design.dtype,
        )
        return nn.relu(layer(x).astype(jnp.float32))


class MoveScorer(MLP):
    """A network that scores one move at a time, from that move's features alone."""


class FlatMLP(MLP):
    """A network that scores all the moves at once, from the flattened observation."""

    @nn.compact
    def __call__(self, x: jax.Array | Features) -> jax.Array:
        """Map one observation of any shape to float32[*outputs]."""
        return self.layers(x if isinstance(x, Features) else x.ravel().astype(jnp.float32))


class PlaneNetwork(MLP):
    """A network that convolves the tiles around each of the side's players with shared weights."""

    @nn.compact
    def __call__(self, x: jax.Array | Features) -> jax.Array:
        """Map [rows, columns, planes] to float32[*outputs]. The first planes mark the players."""
        planes, players = jnp.asarray(x), math.prod(self.outputs[:-1])
        rows, columns, _ = planes.shape
        tile_of_player = planes[..., :players].reshape(-1, players).argmax(axis=0)
        row, column = jnp.divmod(tile_of_player, columns)
        offsets = jnp.arange(WINDOW) - WINDOW // 2
        near_rows = (row[:, None] + offsets) % rows
        near_columns = (column[:, None] + offsets) % columns
        windows = planes[near_rows[:, :, None], near_columns[:, None, :]]
        # The players share one plane, so that the same weights suit each of them.
        team, rest = windows[..., :players], windows[..., players:]
        windows = jnp.concatenate([team.sum(axis=-1, keepdims=True), rest], axis=-1)
        features = self.convolve(self.convolve(windows, 16, 3, 1), 32, 3, 2)
        return self.layers(features.reshape(players, -1), self.outputs[-1:]).reshape(self.outputs)


class PictureNetwork(MLP):
    """A network of strided convolutions over a whole picture."""

    @nn.compact
    def __call__(self, x: jax.Array | Features) -> jax.Array:
        """Map uint8[height, width, 3] to float32[*outputs]."""
        features = jnp.asarray(x, jnp.float32) / 255
        for channels, size, stride in ((16, 3, 3), (32, 3, 2), (32, 3, 2)):
            features = self.convolve(features, channels, size, stride)
        return self.layers(features.ravel())


class PolicyValueNetwork(nn.Module):
    """A policy head and a value head on the hidden layers of one default network."""

    body: MLP  # with one more output in its last axis, for the value

    def __call__(self, x: jax.Array | Features) -> tuple[jax.Array, jax.Array]:
        """Return the logits, and one value or, from a `MoveScorer`, a value for each move."""
        outputs = self.body(x)
        if isinstance(self.body, MoveScorer):
            return outputs[..., 0], outputs[..., 1]
        return outputs[..., :-1], outputs[..., -1].mean()


def q_network(env: Env, side: str, encoding: str, design: Design) -> MLP:
    """Return the network that suits an encoding, and gives a Q-value for each move."""
    if env.encodings[encoding].describe:
        return MoveScorer(design)
    return _whole_observation_class(env, side, encoding, design)(
        design, env.action_spec(side).mask_shape
    )


def policy_value_network(env: Env, side: str, encoding: str, design: Design) -> PolicyValueNetwork:
    """Return the network that suits an encoding, and gives a logit for each move and a value."""
    if env.encodings[encoding].describe:
        return PolicyValueNetwork(MoveScorer(design, (2,)))
    spec, body_class = env.action_spec(side), _whole_observation_class(env, side, encoding, design)
    return PolicyValueNetwork(body_class(design, (*spec.shape, spec.moves + 1)))


def default_body(network: nn.Module) -> MLP | None:
    """Return the layers of a default network, or None for a user's own module."""
    body = network.body if isinstance(network, PolicyValueNetwork) else network
    return body if isinstance(body, MLP) else None


def design_of(network: nn.Module) -> Design | None:
    """Return the design that an agent's `default_network` can make a network again from, if any."""
    design = getattr(default_body(network) or network, "design", None)
    return design if isinstance(design, Design) else None


def must_flatten(env: Env, side: str, encoding: str) -> bool:
    """Return whether an encoding gives planes in which no player's tile is marked."""
    if env.encodings[encoding].describe or env.encodings[encoding].egocentric:
        return False
    return _whole_observation_class(env, side, encoding, Design(())) is PlaneNetwork


def _whole_observation_class(env: Env, side: str, encoding: str, design: Design) -> type[MLP]:
    spec = env.observation_spec(side, encoding)
    if len(spec.shape) != 3 or design.flatten:
        return FlatMLP
    return PictureNetwork if spec.dtype == jnp.uint8 else PlaneNetwork
