"""The sample controllers of the CEC 2011 competition."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.core.agent import Agent, Memory, Scripted
from jaxgames.core.arguments import check_view
from jaxgames.core.game import View
from jaxgames.ops import bitset, randomness
from jaxgames.ops.table import Table
from jaxgames.ops.types import Bits, PRNGKey
from jaxgames.pacman.env import MsPacMan, moves_in
from jaxgames.pacman.maze.tables import DRAWS, MOVES, NEUTRAL, PILL_POINTS, Mazes
from jaxgames.pacman.rules import State

DIRECTIONS = np.arange(NEUTRAL, dtype=np.int32)
FAR = 2**30

# [options, draw]: which option Legacy's fourth ghost takes. The original is not uniform over three.
_LEGACY_PICK = Table(
    [[0] * DRAWS, [0] * DRAWS, [0] * 6 + [1] * 6, [0] * 4 + [1] * 3 + [2] * 5, [0, 1, 2, 3] * 3]
)


class Random(Scripted):
    """Asks for any of the five moves, walls or not."""

    def choose(self, view: View[State], word: jax.Array) -> jax.Array:
        shape = self.env.action_spec(self.side).shape
        return randomness.digits(word, MOVES, int(np.prod(shape))).reshape(shape)


class NonReverse(Agent):
    """Wanders at random, and steps back to where she just was only in a dead end."""

    env: MsPacMan
    fusable = repeatable = True

    def init(self, key: PRNGKey) -> jax.Array:
        """The memory is the node that she stood on when last asked."""
        return jnp.int32(-1)

    def act(self, memory: Memory, view: View[State], key: PRNGKey) -> tuple[Any, jax.Array]:
        check_view(view, [self.side])
        mazes, pose = self.env.mazes, view.known.pacman
        is_open = directions_in(mazes.exits[pose])
        onward = is_open & (mazes.node[mazes.step[pose, DIRECTIONS]] != memory)
        choices = jnp.where(onward.any(), onward, is_open)
        return mazes.node[pose], randomness.choose(randomness.bits(key), choices)


class PillEater(Agent):
    """Heads for the nearest ordinary pill, blind to the ghosts."""

    env: MsPacMan
    fusable = repeatable = True

    def init(self, key: PRNGKey) -> jax.Array:
        """The memory is the tile of her target, which she keeps when no pill is left."""
        return jnp.int32(0)

    def act(self, memory: Memory, view: View[State], key: PRNGKey) -> tuple[Any, jax.Array]:
        check_view(view, [self.side])
        mazes, state = self.env.mazes, view.known
        maze = self.env.rules.maze(state.level)
        pills = bitset.unpack(state.pills, mazes.tiles) & (mazes.tile_points[maze] == PILL_POINTS)
        distance = mazes.tile_distance[mazes.node[state.pacman]]
        nearness = distance * (mazes.tiles + 1) + mazes.pill_rank[maze]
        target = jnp.where(pills.any(), first_least(nearness, pills), memory)
        after = mazes.tile_distance[mazes.node[mazes.step[state.pacman, DIRECTIONS]], target]
        return target, first_least(after, directions_in(mazes.exits[state.pacman]))


class Legacy(Scripted):
    """Three ghosts chase her, by path, straight-line and Manhattan distance. One wanders."""

    env: MsPacMan

    def choose(self, view: View[State], word: jax.Array) -> jax.Array:
        mazes, her, ghosts = self.env.mazes, view.known.pacman, view.known.ghosts
        options = directions_in(mazes.options[ghosts])
        after = mazes.step[ghosts[:, None], DIRECTIONS]
        pick = _LEGACY_PICK[options[3].sum(), randomness.below(word, DRAWS)]
        rank = (options[3] & np.tri(NEUTRAL, dtype=bool)).sum(axis=1, dtype=jnp.int32)
        chasers = [nearness(mazes, after[ghost], her)[ghost] for ghost in range(3)]
        return first_least(jnp.stack([*chasers, rank != pick + 1]), options)


def nearness(mazes: Mazes, pose: jax.Array, target: jax.Array) -> jax.Array:
    """float32[3, ...]: the path distance, the straight-line one and the Manhattan one."""
    dx, dy = mazes.x[pose] - mazes.x[target], mazes.y[pose] - mazes.y[target]
    line = jnp.sqrt((dx**2 + dy**2).astype(jnp.float32))
    return jnp.stack([mazes.distance(pose, target), line, abs(dx) + abs(dy)])


def directions_in(bits: Bits) -> jax.Array:
    """bool[..., 4] from directions given as bits."""
    return moves_in(bits)[..., :NEUTRAL]


def first_least(values: jax.Array, allowed: jax.Array) -> jax.Array:
    """The first index, along the last axis, of the least allowed value."""
    return jax.lax.argmin(jnp.where(allowed, values, FAR), values.ndim - 1, jnp.int32)
