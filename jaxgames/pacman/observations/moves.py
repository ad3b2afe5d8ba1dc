"""The "moves" observation of Ms Pac-Man: features of each move of each player.

They are path distances, leads and timers, scaled to about 0 to 1. None names a place, so a network
that was trained in some mazes plays in any.
"""

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.core.encoding import as_vector, ranked
from jaxgames.core.game import View
from jaxgames.ops import bitset
from jaxgames.pacman.maze.lanes import FAR, lanes_of
from jaxgames.pacman.maze.tables import MOVES
from jaxgames.pacman.observations.routes import (
    STOPS,
    Escape,
    Threats,
    escape,
    routes_of,
    threats_in,
)
from jaxgames.pacman.rules import EDIBLE_TIME, GHOSTS, Rules, State, is_edible


def describe(rules: Rules, view: View[State], entry: jax.Array) -> jax.Array:
    """The features of one entry of the side's mask."""
    state = view.known
    if view.side == "pacman":
        own = _of_her_move(rules, state, entry)
    else:
        own = _of_a_ghosts_move(rules, state, entry // MOVES, entry % MOVES)
    power_pills = bitset.count(state.pills & rules.mazes.power_pills[rules.maze(state.level)])
    fright = EDIBLE_TIME[state.level] / 150
    common = [
        fright,
        fright * (power_pills > 0),
        jnp.minimum(power_pills, 4) / 4,
        (state.edible_timer.max() + 1) / 150,
        is_edible(state).any() * jnp.minimum(state.ghost_value, 1600) / 1600,
        _near(state.points_left, 200),
        _near(rules.level_limit - state.level_time, 50),
    ]
    return as_vector([*own, *common])


def _of_her_move(rules: Rules, state: State, move: jax.Array) -> list[jax.Array]:
    mazes, lanes, routes = rules.mazes, lanes_of(rules.mazes), routes_of(rules.mazes)
    entry, threats = mazes.step[state.pacman, move], threats_in(rules, state)
    outlook, fork = escape(mazes, entry, threats), lanes.fork[entry]

    lane = jnp.where(np.arange(STOPS) == 0, entry, routes.lane[fork])
    pills = bitset.count(routes.ahead[lane] & state.pills)
    soon = pills * _near(outlook.steps, 24) ** 2
    beyond = lanes.to_fork[entry] + bitset.least(routes.reach_bits[fork], state.pills)
    to_pill = jnp.where(pills[0] > 0, 0, beyond)

    distance = mazes.distance(entry, threats.poses)
    closer = distance < mazes.distance(state.pacman, threats.poses)
    ghosts = jnp.stack(
        [
            _near(distance, 16),
            _near(distance, 16) * closer,
            _near(threats.harmless, 16),
            _lead(outlook.leads[:, 0]),
            is_edible(state) * closer * _near(distance, 32) * (distance < state.edible_timer),
        ],
        axis=1,
        dtype=jnp.float32,
    )
    return [
        entry == mazes.reverse[state.pacman],
        *_of_an_escape(outlook),
        *_of_power_pills(rules, state, entry, threats),
        _near(_gap(lanes.gap_to_leading(entry, state.ghosts), threats), 8),
        _near(_gap(lanes.gap_to_oncoming(entry, state.ghosts), threats), 8),
        ranked(distance, ghosts, GHOSTS),
        bitset.contains(state.pills, lanes.next_tile[entry]),
        jnp.minimum(pills[0], 8) / 8,
        soon.sum() / 8,
        (soon * outlook.safe[2]).sum() / 8,
        _near(to_pill, 16),
        jnp.minimum(to_pill, FAR) / 128,
    ]


def _of_a_ghosts_move(
    rules: Rules, state: State, ghost: jax.Array, move: jax.Array
) -> list[jax.Array]:
    mazes, lanes, her = rules.mazes, lanes_of(rules.mazes), state.pacman
    is_own, origin = np.arange(GHOSTS) == ghost, state.ghosts[ghost]
    entry, threats = mazes.step[origin, move], threats_in(rules, state)
    threats = threats._replace(poses=jnp.where(is_own, entry, threats.poses))
    distance = mazes.distance(threats.poses, her)

    parts = []
    for pose in (her, mazes.reverse[her]):
        outlook = escape(mazes, pose, threats)
        own, others = (
            jnp.where(who[:, None], outlook.leads, FAR).min(axis=0) for who in (is_own, ~is_own)
        )
        parts += [
            *_of_an_escape(outlook),
            *_of_power_pills(rules, state, pose, threats),
            _lead(jnp.stack([own[0], others[0], own.min(), others.min()])),
            ((own < 4) & (others >= 4)).sum(dtype=jnp.int32) / 8,
        ]
    apart = jnp.where(is_own, FAR, mazes.distance(entry, threats.poses))
    facts = jnp.stack([_near(distance, 16), _near(threats.harmless, 16), _near(apart, 16)], axis=1)
    return [
        *parts,
        facts[ghost, :2],
        distance[ghost] < mazes.distance(origin, her),
        jnp.minimum(distance[ghost], FAR) / 128,
        _near(lanes.arrival(entry, lanes.next_tile[her]), 32),
        _near(lanes.to_fork[entry], 16),
        ranked(jnp.where(is_own, 2**20, distance), facts, GHOSTS - 1),
        (lanes.fork[state.ghosts] == lanes.fork[entry]).any(),
        ((state.ghosts == origin) & (np.arange(GHOSTS) < ghost)).any(),  # so that twins can part
    ]


def _of_an_escape(outlook: Escape) -> list[jax.Array]:
    room = outlook.safe.sum(axis=1, dtype=jnp.int32)
    farthest = jnp.where(outlook.safe[1:3], outlook.steps, 0).max(axis=1)
    return [
        room / STOPS,
        1 / (1 + room),
        jnp.minimum(farthest, 128) / 64,
        _lead(outlook.leads[:, 0].min()),
        _near(outlook.steps[0], 16),
    ]


def _of_power_pills(
    rules: Rules, state: State, pose: jax.Array, threats: Threats
) -> list[jax.Array]:
    """How near the nearest is that way, and the nearest that she gets to first."""
    mazes, lanes = rules.mazes, lanes_of(rules.mazes)
    tiles = routes_of(mazes).power_tiles[rules.maze(state.level)]
    steps = jnp.where(
        tiles == lanes.next_power[pose], lanes.to_power[pose], lanes.arrival(pose, tiles)
    )
    theirs = mazes.tile_distance[mazes.node[threats.poses][:, None], tiles] + threats.delay[:, None]
    blocked = 2 * steps + 2 > _gap(lanes.gap_to_oncoming(pose, state.ghosts), threats)
    there = bitset.contains(state.pills, tiles)
    hers = there & (theirs.min(axis=0) > steps + 2) & ~blocked
    return [some.any() * _near(jnp.where(some, steps, 2**20).min(), 16) for some in (there, hers)]


def _gap(gaps: jax.Array, threats: Threats) -> jax.Array:
    """The least of the gaps to ghosts that are dangerous, or soon will be."""
    return jnp.where(threats.harmless < 8, jnp.minimum(gaps, FAR).astype(jnp.int32), FAR).min()


def _near(distance: jax.Array, half: int) -> jax.Array:
    """1 at no distance, and a half at `half`."""
    return half / (half + distance.astype(jnp.float32))


def _lead(steps: jax.Array) -> jax.Array:
    return steps / (8 + abs(steps).astype(jnp.float32))
