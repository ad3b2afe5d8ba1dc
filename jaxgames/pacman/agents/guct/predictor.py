"""Predicting her next move from the three most similar of her last twenty."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxgames.ops import bitset
from jaxgames.ops.batching import map_in_parallel
from jaxgames.ops.control import select
from jaxgames.pacman.agents.scripted import DIRECTIONS, directions_in, first_least
from jaxgames.pacman.maze.lanes import FAR, lanes_of
from jaxgames.pacman.maze.tables import NO_POSE, PILL_POINTS, POWER_PILL_POINTS
from jaxgames.pacman.rules import GHOSTS, Rules, State, is_dangerous, is_edible

SAMPLES = 20
NEIGHBOURS = 3
FEATURES = 10
CONDITION = 50  # the feature for an edible ghost; minus this for a dangerous one
STRIDE = 4  # a move in the move space is this many steps


class Predictor(NamedTuple):
    """Her recent moves from tile to tile, and how well they have foretold the next."""

    inputs: jax.Array  # int32[samples, features] the situation on a tile
    moves: jax.Array  # int32[samples, features] how her move from there changed it
    samples: jax.Array  # int32[] taken since the last death or new level
    last_inputs: jax.Array  # int32[features] on the tile that she last stood on,
    last_moves: jax.Array  # int32[direction, features] with the moves open to her there,
    last_ends: jax.Array  # int32[direction] the tiles that they lead to,
    last_guess: jax.Array  # int32[] and the one predicted, or -1
    guesses: jax.Array  # int32[]
    hits: jax.Array  # int32[]

    @property
    def ready(self) -> jax.Array:
        """Whether there are enough samples."""
        return self.samples >= SAMPLES

    @property
    def hit_rate(self) -> jax.Array:
        """The share of predictions after which the next tile was the predicted one."""
        return self.hits / jnp.maximum(self.guesses, 1)


def blank() -> Predictor:
    """A predictor that has seen nothing."""
    rows, zero = jnp.zeros((SAMPLES, FEATURES), jnp.int32), jnp.int32(0)
    nowhere = jnp.full(len(DIRECTIONS), NO_POSE, jnp.int32)
    return Predictor(rows, rows, zero, rows[0], rows[:4], nowhere, zero - 1, zero, zero)


def forget(predictor: Predictor) -> Predictor:
    """Drop the samples, and keep the record of hits."""
    return blank()._replace(guesses=predictor.guesses, hits=predictor.hits)


def observe(rules: Rules, predictor: Predictor, state: State) -> Predictor:
    """She stands on a tile: learn from how she came, and predict where she goes."""
    mazes, tile = rules.mazes, rules.mazes.tile[state.pacman]
    taken = predictor.last_ends == tile  # none, if she came straight back
    move = jnp.where(taken[:, None], predictor.last_moves, 0).sum(axis=0, dtype=jnp.int32)
    started = (predictor.last_ends != NO_POSE).any()
    slot = started & (np.arange(SAMPLES) == predictor.samples % SAMPLES)[:, None]
    predictor = predictor._replace(
        inputs=jnp.where(slot, predictor.last_inputs, predictor.inputs),
        moves=jnp.where(slot, move, predictor.moves),
        samples=predictor.samples + started,
        guesses=predictor.guesses + (predictor.last_guess >= 0),
        hits=predictor.hits + (predictor.last_guess == tile),
    )
    inputs, moves = situation(rules, state)
    is_open = directions_in(mazes.exits[state.pacman])
    ends = lanes_of(mazes).next_tile[mazes.step[state.pacman, DIRECTIONS]]
    guess = ends[nearest_move(estimate(predictor, inputs), moves, is_open)]
    return predictor._replace(
        last_inputs=inputs,
        last_moves=moves,
        last_ends=jnp.where(is_open, ends, NO_POSE),
        last_guess=jnp.where(predictor.ready, guess, -1),
    )


def predict(rules: Rules, predictor: Predictor, state: State) -> jax.Array:
    """The direction that she is expected to take."""
    inputs, moves = situation(rules, state)
    is_open = directions_in(rules.mazes.exits[state.pacman])
    return nearest_move(estimate(predictor, inputs), moves, is_open)


def estimate(predictor: Predictor, inputs: jax.Array) -> jax.Array:
    """The mean of the nearest samples' moves, each weighted by 1 / its distance."""
    known = predictor.inputs
    spread = jnp.maximum(known.max(axis=0), inputs) - jnp.minimum(known.min(axis=0), inputs)
    scaled = abs(known - inputs).astype(jnp.float32) / jnp.maximum(spread, 1)
    distances = sum(scaled.T[1:], start=scaled.T[0])
    total, weights = jnp.zeros(FEATURES, jnp.float32), jnp.float32(0)
    for _ in range(NEIGHBOURS):
        nearest = lax.argmin(distances, 0, jnp.int32)
        weight = 1 / (distances[nearest] + 1e-6)
        total, weights = total + weight * predictor.moves[nearest], weights + weight
        distances = jnp.where(np.arange(SAMPLES) == nearest, jnp.inf, distances)
    return total / weights


def nearest_move(expected: jax.Array, moves: jax.Array, is_open: jax.Array) -> jax.Array:
    """The open direction whose move is most like the expected one."""
    return first_least(abs(moves - expected).sum(axis=1), is_open)


def situation(rules: Rules, state: State) -> tuple[jax.Array, jax.Array]:
    """The features, and [direction, feature] how her steps alone would change them."""
    mazes = rules.mazes
    poses = mazes.step[state.pacman, DIRECTIONS]
    for _ in range(STRIDE - 1):
        poses = select(mazes.tile[poses] < mazes.tiles, poses, lanes_of(mazes).onward[poses])
    poses = jnp.append(state.pacman, poses)
    rows = map_in_parallel(lambda pose, s: features(rules, s._replace(pacman=pose)), poses, state)
    return rows[0], STRIDE * jnp.sign(rows[1:] - rows[0])


def features(rules: Rules, state: State) -> jax.Array:
    """The paper's seven distances and three conditions of ghosts."""
    mazes, maze = rules.mazes, rules.maze(state.level)
    to_tiles = mazes.tile_distance[mazes.node[state.pacman]]
    worth = jnp.where(bitset.unpack(state.pills, mazes.tiles), mazes.tile_points[maze], 0)
    power_pill = first_least(to_tiles, worth == POWER_PILL_POINTS)
    any_power = worth[power_pill] == POWER_PILL_POINTS

    to_ghosts = mazes.distance(state.pacman, state.ghosts)
    first = lax.argmin(to_ghosts, 0, jnp.int32)
    second = first_least(to_ghosts, first != np.arange(GHOSTS))
    from_power = mazes.tile_distance[mazes.node[state.ghosts], power_pill]
    guard = lax.argmin(from_power, 0, jnp.int32)
    condition = CONDITION * (is_edible(state).astype(jnp.int32) - is_dangerous(state))
    of_power = [to_tiles[power_pill], to_ghosts[guard], from_power[guard], condition[guard]]
    return jnp.stack(
        [
            to_ghosts[first],
            to_ghosts[second],
            condition[first],
            condition[second],
            jnp.where(worth == PILL_POINTS, to_tiles, FAR).min(),
            jnp.where(mazes.is_junction[maze], to_tiles, FAR).min(),
            *(jnp.where(any_power, feature, 0) for feature in of_power),
        ]
    )
