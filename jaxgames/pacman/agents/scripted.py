"""The sample controllers of the CEC 2011 competition, and two helpers that other agents share."""

import math

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.core.agent import Agent, Scripted
from jaxgames.core.arguments import check_view
from jaxgames.core.game import View
from jaxgames.ops import bitset, randomness
from jaxgames.ops.table import Table
from jaxgames.ops.types import Bits, PRNGKey
from jaxgames.pacman.env import MsPacMan
from jaxgames.pacman.maze.directions import DIRECTIONS, MOVES, direction_mask
from jaxgames.pacman.maze.graph import NO_NODE
from jaxgames.pacman.maze.tables import DRAWS, PILL_POINTS, Mazes
from jaxgames.pacman.rules import State

_NOT_ALLOWED = 2**30  # more than any value given to `masked_argmin`

# [options, draw]: which option Legacy's fourth ghost takes. The original is not uniform over three.
_LEGACY_PICK = Table(
    [[0] * DRAWS, [0] * DRAWS, [0] * 6 + [1] * 6, [0] * 4 + [1] * 3 + [2] * 5, [0, 1, 2, 3] * 3]
)


class Random(Scripted):
    """Asks for any of the five moves, walls or not."""

    def choose(self, view: View[State], bits: Bits) -> jax.Array:
        shape = self.env.action_spec(self.side).shape
        return randomness.digits(bits, MOVES, math.prod(shape)).reshape(shape)


class NonReverse(Agent):
    """Wanders at random, and steps back to where she just was only in a dead end."""

    env: MsPacMan
    fusable = repeatable = True

    def init(self, key: PRNGKey) -> jax.Array:
        """Return the first memory. It is int32[], the node that she stood on when last asked."""
        return jnp.int32(NO_NODE)

    def act(
        self, memory: jax.Array, view: View[State], key: PRNGKey
    ) -> tuple[jax.Array, jax.Array]:
        check_view(view, [self.side])
        mazes, pose = self.env.mazes, view.known.pacman
        is_open = direction_mask(mazes.exits[pose])
        onward = is_open & (mazes.node[mazes.step[pose, DIRECTIONS]] != memory)
        choices = jnp.where(onward.any(), onward, is_open)
        return mazes.node[pose], randomness.choose(randomness.bits(key), choices)


class PillEater(Agent):
    """Heads for the nearest ordinary pill, blind to the ghosts."""

    env: MsPacMan
    fusable = repeatable = True

    def init(self, key: PRNGKey) -> jax.Array:
        """Return the first memory. It is int32[], her target tile, kept when no pill is left."""
        return jnp.int32(0)

    def act(
        self, memory: jax.Array, view: View[State], key: PRNGKey
    ) -> tuple[jax.Array, jax.Array]:
        check_view(view, [self.side])
        mazes, state = self.env.mazes, view.known
        maze = self.env.rules.maze(state.level)
        pills = bitset.unpack(state.pills, mazes.tiles) & (mazes.tile_points[maze] == PILL_POINTS)
        distance = mazes.tile_distance[mazes.node[state.pacman]]
        distance_then_rank = distance * (mazes.tiles + 1) + mazes.pill_rank[maze]
        target = jnp.where(pills.any(), masked_argmin(distance_then_rank, pills), memory)
        to_target = mazes.tile_distance[mazes.node[mazes.step[state.pacman, DIRECTIONS]], target]
        return target, masked_argmin(to_target, direction_mask(mazes.exits[state.pacman]))


class Legacy(Scripted):
    """Three ghosts chase her, by path, straight-line and Manhattan distance. The fourth wanders."""

    env: MsPacMan

    def choose(self, view: View[State], bits: Bits) -> jax.Array:
        mazes, her, ghosts = self.env.mazes, view.known.pacman, view.known.ghosts
        options = direction_mask(mazes.options[ghosts])  # [ghost, direction]
        poses = mazes.step[ghosts[:, None], DIRECTIONS]
        pick = _LEGACY_PICK[options[3].sum(), randomness.below(bits, DRAWS)]
        up_to_each = np.tri(len(DIRECTIONS), dtype=bool)
        options_so_far = (options[3] & up_to_each).sum(axis=1, dtype=jnp.int32)
        chasers = [three_distances(mazes, poses[ghost], her)[ghost] for ghost in range(3)]
        costs = jnp.stack([*chasers, options_so_far != pick + 1])
        return masked_argmin(costs, options)


def three_distances(mazes: Mazes, pose: jax.Array, target: jax.Array) -> jax.Array:
    """Return float32[3, ...]: the path, straight-line and Manhattan distances between poses."""
    dx, dy = mazes.x[pose] - mazes.x[target], mazes.y[pose] - mazes.y[target]
    straight_line = jnp.sqrt((dx**2 + dy**2).astype(jnp.float32))
    return jnp.stack([mazes.distance(pose, target), straight_line, abs(dx) + abs(dy)])


def masked_argmin(values: jax.Array, allowed: jax.Array) -> jax.Array:
    """Return the int32 index, along the last axis, of the first of the least allowed values."""
    return jax.lax.argmin(jnp.where(allowed, values, _NOT_ALLOWED), values.ndim - 1, jnp.int32)
