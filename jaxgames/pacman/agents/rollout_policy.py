"""The rollout policy of both `mcts` agents: sensible, noisy play that costs a few look-ups.

Neither side is modelled on a particular player. Her *lead* in a direction is the number of steps
by which she would beat the ghosts to the end of that lane.
"""

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.ops import bitset, randomness
from jaxgames.ops.control import when
from jaxgames.ops.types import Bits
from jaxgames.pacman.maze.directions import DIRECTIONS, NEUTRAL, direction_mask
from jaxgames.pacman.maze.lanes import FAR, lanes_of
from jaxgames.pacman.maze.tables import Mazes
from jaxgames.pacman.rules import CONTACT_DISTANCE, GHOSTS, State

ALARM_DISTANCE = 12  # she chooses afresh when a ghost comes at her from this near
PREY_TIMER = 3  # a ghost with less edible time than this is a threat again
SAFE_LEAD = 2  # with less, a lane is left out of the tree
ENOUGH_LEAD = 8  # a greater lead is no safer

# What a direction is worth to her, against noise of 0 to 15.
NOISE = 16
LEAD_WEIGHT = 8  # for each step of lead
PREY_WEIGHT, PILL_WEIGHT, TARGET_WEIGHT = 24, 10, 12
ONWARD_WEIGHT = 14  # for not turning round

# Of every 16 choices of a ghost, so many are random or an ambush. The rest are plain pursuit.
SHARES, RANDOM_SHARE, AMBUSH_SHARE = 16, 3, 5


def is_alarmed(mazes: Mazes, state: State) -> jax.Array:
    """Return bool[]: whether a ghost is near and coming at her along her corridor."""
    return (lanes_of(mazes).gap_to_oncoming(state.pacman, state.ghosts) <= ALARM_DISTANCE).any()


def onward_move(mazes: Mazes, state: State) -> jax.Array:
    """Return int32[]: the move that takes her on along her corridor, round any corner."""
    return mazes.heading[lanes_of(mazes).onward[state.pacman]]


def pacman_move(mazes: Mazes, state: State, target: jax.Array, bits: Bits) -> jax.Array:
    """Return int32[]: her move. She chooses only at a fork, or on a tile when she is alarmed.

    Args:
        mazes: The game's mazes.
        state: The state to move in.
        target: int32[], the tile of a pill to make for, or `mazes.tiles` for none.
        bits: The source of the noise.
    """

    def choose(_: jax.Array, state: State, target: jax.Array, bits: Bits) -> jax.Array:
        return _best_direction(mazes, state, target, bits)

    onward, on_tile = onward_move(mazes, state), mazes.is_on_tile(state.pacman)
    chooses = mazes.is_fork[state.pacman] | (on_tile & is_alarmed(mazes, state))
    return when(chooses, choose, onward, state, target, bits)


def safe_directions(mazes: Mazes, state: State) -> jax.Array:
    """Return bool[4]: the open directions that look safe or, if none does, the least unsafe.

    The way back is among them only if no other is.
    """
    is_open = direction_mask(mazes.exits[state.pacman])
    lead = jnp.where(is_open, _leads(mazes, state), -FAR)
    safe = lead >= jnp.minimum(lead.max(), SAFE_LEAD)
    forward = safe & direction_mask(mazes.options[state.pacman])
    return jnp.where(forward.any(), forward, safe)


def ghost_requests(mazes: Mazes, state: State, bits: Bits) -> jax.Array:
    """Return int32[4]: each ghost pursues her, makes for her next junction, flees or wanders."""
    lanes = lanes_of(mazes)

    def choose(neutral: jax.Array, state: State, bits: Bits) -> jax.Array:
        draw = randomness.digits(randomness.nth(bits, 1), SHARES, GHOSTS)
        fork = lanes.fork[state.ghosts]
        her_tile = lanes.next_tile[state.pacman]
        her_junction = mazes.tile[lanes.next_fork[state.pacman]]
        goal = jnp.where(draw >= SHARES - AMBUSH_SHARE, her_junction, her_tile)
        chase = lanes.chase[fork, goal]
        request = jnp.where(state.edible_timer < PREY_TIMER, chase, lanes.flee[fork, her_tile])
        return jnp.where(draw < RANDOM_SHARE, neutral, request)  # the rules pick for a neutral

    neutral = jnp.full(GHOSTS, NEUTRAL, jnp.int32)
    return when(mazes.is_fork[state.ghosts].any(), choose, neutral, state, bits)


def _leads(mazes: Mazes, state: State) -> jax.Array:
    """Return int32[direction]: her lead, which is far below 0 if a ghost comes the other way."""
    lanes = lanes_of(mazes)
    poses, ghosts = mazes.step[state.pacman, DIRECTIONS], state.ghosts[:, None]
    is_threat = (~state.returning & (state.edible_timer < PREY_TIMER))[:, None]
    arrival = lanes.steps_to(ghosts, mazes.tile[lanes.next_fork[poses]])  # [ghost, direction]
    gap = jnp.minimum(lanes.gap_to_oncoming(poses, ghosts), FAR).astype(jnp.int32)
    has_power_pill = bitset.contains(state.pills, lanes.next_power_pill[poses])
    to_power_pill = jnp.where(has_power_pill, lanes.to_power_pill[poses], FAR)

    is_oncoming = gap < FAR
    if_oncoming = gap // 8 - 2 * ENOUGH_LEAD  # a collision is less bad when it is far off
    lead = jnp.where(is_oncoming, if_oncoming, arrival - lanes.to_fork[poses] - CONTACT_DISTANCE)
    power_pill_first = 2 * (to_power_pill + CONTACT_DISTANCE) < gap
    lead = jnp.where(is_threat & ~power_pill_first, lead, ENOUGH_LEAD).min(axis=0)
    return jnp.clip(lead, -2 * ENOUGH_LEAD, ENOUGH_LEAD)


def _best_direction(mazes: Mazes, state: State, target: jax.Array, bits: Bits) -> jax.Array:
    """Return the open direction that is best for safety, then for prey, and then for pills."""
    lanes, here = lanes_of(mazes), state.pacman
    poses, ghosts = mazes.step[here, DIRECTIONS], state.ghosts[:, None]
    is_prey = (~state.returning & (state.edible_timer >= PREY_TIMER))[:, None]
    to_ghosts = mazes.tile_distance[mazes.node[poses], lanes.next_tile[ghosts]]
    catchable = is_prey & (to_ghosts < state.edible_timer[:, None])
    to_prey = jnp.where(catchable, to_ghosts, FAR).min(axis=0)
    is_open = direction_mask(mazes.exits[here])
    has_target = bitset.contains(state.pills, target)
    leads_to_target = has_target & (lanes.chase[lanes.fork[here], target] == DIRECTIONS)
    merit = (
        LEAD_WEIGHT * _leads(mazes, state)
        + PREY_WEIGHT * (to_prey == jnp.where(is_open, to_prey, FAR).min())
        + PILL_WEIGHT * bitset.contains(state.pills, lanes.next_tile[poses])
        + TARGET_WEIGHT * leads_to_target
        + ONWARD_WEIGHT * direction_mask(mazes.options[here])
        + randomness.digits(randomness.nth(bits, 0), NOISE, len(DIRECTIONS))
    )
    return jax.lax.argmax(jnp.where(is_open, merit, np.iinfo(np.int32).min), 0, jnp.int32)
