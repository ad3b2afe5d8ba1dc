"""How the searches imagine both sides to play: sensibly, noisily and in a few look-ups.

Neither side is modelled on a particular player.
"""

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.ops import bitset, randomness
from jaxgames.ops.control import when
from jaxgames.ops.types import Bits
from jaxgames.pacman.agents.scripted import DIRECTIONS, directions_in
from jaxgames.pacman.maze.lanes import FAR, lanes_of
from jaxgames.pacman.maze.tables import NEUTRAL, Mazes
from jaxgames.pacman.rules import CONTACT_DISTANCE, GHOSTS, Rules, State

ALARM = 12  # she thinks again when a ghost comes at her from this near
FADING = 3  # a ghost with less edible time than this is a threat again
SAFE_LEAD = 2  # with less, a lane is left out of the tree
ENOUGH_LEAD = 8  # a greater lead over the ghosts at the next junction is no safer
# What a direction is worth to her, against noise of 0 to 15.
LEAD_WEIGHT = 8  # for each step of lead
PREY_WEIGHT, PILL_WEIGHT, TARGET_WEIGHT = 24, 10, 12
ONWARD_WEIGHT = 14  # for not turning round

RANDOM_SHARE, AMBUSH_SHARE = 3, 5  # of 16 choices of a ghost; the rest are plain pursuit


def alarmed(mazes: Mazes, state: State) -> jax.Array:
    """Whether a ghost is coming at her along her corridor."""
    return (lanes_of(mazes).gap_to_oncoming(state.pacman, state.ghosts) <= ALARM).any()


def her_move(mazes: Mazes, state: State, target: jax.Array, bits: Bits) -> jax.Array:
    """She follows her corridor, and thinks only at a fork or on a tile when she is alarmed."""
    lanes = lanes_of(mazes)
    onward = mazes.course[lanes.onward[state.pacman]]
    on_tile = mazes.tile[state.pacman] < mazes.tiles
    thinks = mazes.is_fork[state.pacman] | on_tile & alarmed(mazes, state)
    return when(thinks, lambda _, *args: _best_lane(mazes, *args), onward, state, target, bits)


def safe_options(mazes: Mazes, state: State) -> jax.Array:
    """bool[4]: the open directions that look safe or, if none does, the least unsafe."""
    is_open = directions_in(mazes.exits[state.pacman])
    lead = jnp.where(is_open, _leads(mazes, state), -FAR)
    safe = lead >= jnp.minimum(lead.max(), SAFE_LEAD)
    forward = safe & directions_in(mazes.options[state.pacman])
    return jnp.where(forward.any(), forward, safe)


def _leads(mazes: Mazes, state: State) -> jax.Array:
    """[direction] by how many steps she would beat the ghosts to the end of that lane."""
    lanes, here = lanes_of(mazes), state.pacman
    entry = mazes.step[here, DIRECTIONS]  # [direction]
    ghosts = state.ghosts[:, None]
    threat = (~state.returning & (state.edible_timer < FADING))[:, None]
    arrival = lanes.arrival(ghosts, mazes.tile[lanes.next_fork[entry]])  # [ghost, direction]
    gap = jnp.minimum(lanes.gap_to_oncoming(entry, ghosts), FAR).astype(jnp.int32)
    to_power = jnp.where(
        bitset.contains(state.pills, lanes.next_power[entry]), lanes.to_power[entry], FAR
    )
    lead = jnp.where(
        gap < FAR, gap // 8 - 2 * ENOUGH_LEAD, arrival - lanes.to_fork[entry] - CONTACT_DISTANCE
    )
    pill_first = 2 * (to_power + CONTACT_DISTANCE) < gap
    lead = jnp.where(threat & ~pill_first, lead, ENOUGH_LEAD).min(axis=0)
    return jnp.clip(lead, -2 * ENOUGH_LEAD, ENOUGH_LEAD)


def _best_lane(mazes: Mazes, state: State, target: jax.Array, bits: Bits) -> jax.Array:
    """Safety first, then prey, and then pills and the way to the one on the tile `target`."""
    lanes, here = lanes_of(mazes), state.pacman
    entry, ghosts = mazes.step[here, DIRECTIONS], state.ghosts[:, None]
    prey = (~state.returning & (state.edible_timer >= FADING))[:, None]
    to_prey = mazes.tile_distance[mazes.node[entry], lanes.next_tile[ghosts]]
    to_prey = jnp.where(prey & (to_prey < state.edible_timer[:, None]), to_prey, FAR).min(axis=0)
    is_open = directions_in(mazes.exits[here])
    to_target = bitset.contains(state.pills, target) & (
        lanes.chase[lanes.fork[here], target] == DIRECTIONS
    )
    merit = (
        LEAD_WEIGHT * _leads(mazes, state)
        + PREY_WEIGHT * (to_prey == jnp.where(is_open, to_prey, FAR).min())
        + PILL_WEIGHT * bitset.contains(state.pills, lanes.next_tile[entry])
        + TARGET_WEIGHT * to_target
        + ONWARD_WEIGHT * directions_in(mazes.options[here])
        + randomness.digits(randomness.nth(bits, 0), 16, len(DIRECTIONS))
    )
    return jax.lax.argmax(jnp.where(is_open, merit, np.iinfo(np.int32).min), 0, jnp.int32)


def ghost_requests(rules: Rules, state: State, bits: Bits) -> jax.Array:
    """A ghost pursues her, makes for her next junction, or wanders. An edible one flees."""
    mazes, lanes = rules.mazes, lanes_of(rules.mazes)

    def choose(neutral: jax.Array, state: State, bits: Bits) -> jax.Array:
        mood, fork = (
            randomness.digits(randomness.nth(bits, 1), 16, GHOSTS),
            lanes.fork[state.ghosts],
        )
        her, junction = lanes.next_tile[state.pacman], mazes.tile[lanes.next_fork[state.pacman]]
        chase = lanes.chase[fork, jnp.where(mood >= 16 - AMBUSH_SHARE, junction, her)]
        request = jnp.where(state.edible_timer < FADING, chase, lanes.flee[fork, her])
        return jnp.where(mood < RANDOM_SHARE, neutral, request)

    neutral = jnp.full(GHOSTS, NEUTRAL, jnp.int32)
    return when(mazes.is_fork[state.ghosts].any(), choose, neutral, state, bits)
