"""Predicting Ms Pac-Man's next move from the three most similar of her last twenty.

This is k-nearest-neighbour regression. A sample's *inputs* are ten features of the state on a tile,
and its *move* is how her steps to the next tile changed each of those features.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxgames.ops import bitset
from jaxgames.ops.batching import map_in_parallel
from jaxgames.ops.control import select
from jaxgames.pacman.agents.scripted import masked_argmin
from jaxgames.pacman.maze.directions import DIRECTIONS, direction_mask
from jaxgames.pacman.maze.graph import TILE_STEPS
from jaxgames.pacman.maze.lanes import FAR, lanes_of
from jaxgames.pacman.maze.tables import PILL_POINTS, POWER_PILL_POINTS
from jaxgames.pacman.rules import GHOSTS, Rules, State, is_dangerous, is_edible

SAMPLES = 20
NEIGHBOURS = 3
FEATURES = 10
CONDITION = 50  # the feature of an edible ghost; that of a dangerous one is minus this
NO_TILE = -1


class Predictor(NamedTuple):
    """Her recent moves from tile to tile, and how well they have predicted the next.

    Checkpoints of format 1 store these fields by name.
    """

    inputs: jax.Array  # int32[samples, features] the features on a tile, in a ring buffer
    moves: jax.Array  # int32[samples, features] how her move from that tile changed them
    samples: jax.Array  # int32[] the samples taken since the last death or new level
    last_inputs: jax.Array  # int32[features] the features on the tile that she last stood on
    last_moves: jax.Array  # int32[direction, features] the moves that she could make from there
    last_ends: jax.Array  # int32[direction] the tiles that those lead to, or NO_TILE at a wall
    last_guess: jax.Array  # int32[] the tile that was predicted from there, or NO_TILE
    guesses: jax.Array  # int32[] the predictions so far in the game
    hits: jax.Array  # int32[] how many of those were right

    @property
    def ready(self) -> jax.Array:
        """bool[]: whether there are enough samples to predict from."""
        return self.samples >= SAMPLES

    @property
    def hit_rate(self) -> jax.Array:
        """float32[]: the share of predictions after which the next tile was the predicted one."""
        return self.hits / jnp.maximum(self.guesses, 1)


def empty_predictor() -> Predictor:
    """Return a predictor that has seen nothing."""
    rows, zero = jnp.zeros((SAMPLES, FEATURES), jnp.int32), jnp.int32(0)
    return Predictor(
        inputs=rows,
        moves=rows,
        samples=zero,
        last_inputs=rows[0],
        last_moves=rows[: len(DIRECTIONS)],
        last_ends=jnp.full(len(DIRECTIONS), NO_TILE, jnp.int32),
        last_guess=jnp.int32(NO_TILE),
        guesses=zero,
        hits=zero,
    )


def forget_samples(predictor: Predictor) -> Predictor:
    """Return the predictor without its samples, but with its record of hits."""
    return empty_predictor()._replace(guesses=predictor.guesses, hits=predictor.hits)


def update_predictor(rules: Rules, predictor: Predictor, state: State) -> Predictor:
    """Learn from how she came to a tile, and predict the next one. She must be on a tile."""
    mazes, tile = rules.mazes, rules.mazes.tile[state.pacman]
    taken = predictor.last_ends == tile  # all False if she came straight back
    move = jnp.where(taken[:, None], predictor.last_moves, 0).sum(axis=0, dtype=jnp.int32)
    has_last_tile = (predictor.last_ends != NO_TILE).any()
    slot = has_last_tile & (np.arange(SAMPLES) == predictor.samples % SAMPLES)[:, None]
    predictor = predictor._replace(
        inputs=jnp.where(slot, predictor.last_inputs, predictor.inputs),
        moves=jnp.where(slot, move, predictor.moves),
        samples=predictor.samples + has_last_tile,
        guesses=predictor.guesses + (predictor.last_guess >= 0),
        hits=predictor.hits + (predictor.last_guess == tile),
    )

    inputs, moves = _inputs_and_moves(rules, state)
    is_open = direction_mask(mazes.exits[state.pacman])
    ends = lanes_of(mazes).next_tile[mazes.step[state.pacman, DIRECTIONS]]
    guess = ends[nearest_move(expected_move(predictor, inputs), moves, is_open)]
    return predictor._replace(
        last_inputs=inputs,
        last_moves=moves,
        last_ends=jnp.where(is_open, ends, NO_TILE),
        last_guess=jnp.where(predictor.ready, guess, NO_TILE),
    )


def predict_direction(rules: Rules, predictor: Predictor, state: State) -> jax.Array:
    """Return int32[]: the direction that she is expected to take."""
    inputs, moves = _inputs_and_moves(rules, state)
    is_open = direction_mask(rules.mazes.exits[state.pacman])
    return nearest_move(expected_move(predictor, inputs), moves, is_open)


def expected_move(predictor: Predictor, inputs: jax.Array) -> jax.Array:
    """Return float32[features]: the nearest samples' mean move, weighted by inverse distance.

    Distances are Manhattan distances to `inputs`, with each feature scaled by its range.
    """
    stored = predictor.inputs
    ranges = jnp.maximum(stored.max(axis=0), inputs) - jnp.minimum(stored.min(axis=0), inputs)
    scaled = abs(stored - inputs).astype(jnp.float32) / jnp.maximum(ranges, 1)
    distances = sum(scaled.T[1:], start=scaled.T[0])
    total, weights = jnp.zeros(FEATURES, jnp.float32), jnp.float32(0)
    for _ in range(NEIGHBOURS):
        nearest = lax.argmin(distances, 0, jnp.int32)
        weight = 1 / (distances[nearest] + 1e-6)
        total, weights = total + weight * predictor.moves[nearest], weights + weight
        distances = jnp.where(np.arange(SAMPLES) == nearest, jnp.inf, distances)
    return total / weights


def nearest_move(expected: jax.Array, moves: jax.Array, is_open: jax.Array) -> jax.Array:
    """Return int32[]: the open direction whose row of `moves` is most like the expected move."""
    return masked_argmin(abs(moves - expected).sum(axis=1), is_open)


def features(rules: Rules, state: State) -> jax.Array:
    """Return int32[10]: the paper's seven distances and three conditions of ghosts."""
    mazes, maze = rules.mazes, rules.maze(state.level)
    to_tiles = mazes.tile_distance[mazes.node[state.pacman]]
    points = jnp.where(bitset.unpack(state.pills, mazes.tiles), mazes.tile_points[maze], 0)
    power_pill = masked_argmin(to_tiles, points == POWER_PILL_POINTS)  # the nearest to her
    any_power_pill = points[power_pill] == POWER_PILL_POINTS

    to_ghosts = mazes.distance(state.pacman, state.ghosts)
    nearest = lax.argmin(to_ghosts, 0, jnp.int32)
    second = masked_argmin(to_ghosts, nearest != np.arange(GHOSTS))
    ghosts_to_pill = mazes.tile_distance[mazes.node[state.ghosts], power_pill]
    guard = lax.argmin(ghosts_to_pill, 0, jnp.int32)  # the ghost nearest to that power pill
    condition = CONDITION * (is_edible(state).astype(jnp.int32) - is_dangerous(state))
    of_pill = [to_tiles[power_pill], to_ghosts[guard], ghosts_to_pill[guard], condition[guard]]
    return jnp.stack(
        [
            to_ghosts[nearest],
            to_ghosts[second],
            condition[nearest],
            condition[second],
            jnp.where(points == PILL_POINTS, to_tiles, FAR).min(),
            jnp.where(mazes.is_junction[maze], to_tiles, FAR).min(),
            *(jnp.where(any_power_pill, feature, 0) for feature in of_pill),
        ]
    )


def _inputs_and_moves(rules: Rules, state: State) -> tuple[jax.Array, jax.Array]:
    """Return the features, and [direction, feature] how her steps alone would change them."""
    mazes = rules.mazes

    def features_at(pose: jax.Array, state: State) -> jax.Array:
        return features(rules, state._replace(pacman=pose))

    poses = mazes.step[state.pacman, DIRECTIONS]
    for _ in range(TILE_STEPS - 1):
        poses = select(mazes.is_on_tile(poses), poses, lanes_of(mazes).onward[poses])
    rows = map_in_parallel(features_at, jnp.append(state.pacman, poses), state)
    return rows[0], TILE_STEPS * jnp.sign(rows[1:] - rows[0])
