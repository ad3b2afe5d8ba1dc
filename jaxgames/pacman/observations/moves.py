"""The "moves" observation of Ms Pac-Man: features of each move of each player.

They are path distances, leads (see `lookahead`) and timers, scaled to about 0 to 1. None names a
place, so a network that was trained in some mazes plays in any. Trained weights depend on the
order and the scale of the features, and `bounds` lists their ranges in the same order.
"""

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.core.encoding import as_vector, ranked
from jaxgames.core.game import View
from jaxgames.ops import bitset
from jaxgames.pacman.maze.directions import MOVES
from jaxgames.pacman.maze.lanes import FAR, lanes_of
from jaxgames.pacman.observations.lookahead import (
    WAYPOINTS,
    Escape,
    Threats,
    escape_from,
    lookahead_of,
    threats_in,
)
from jaxgames.pacman.rules import (
    CONTACT_DISTANCE,
    EDIBLE_TIME,
    GHOSTS,
    LONGEST_EDIBLE_TIME,
    Rules,
    State,
    is_edible,
)

_BEYOND_REACH = 2**20  # more than any distance


def move_features(rules: Rules, view: View[State], entry: jax.Array) -> jax.Array:
    """Return the features of one move of one player.

    Args:
        rules: The game's rules.
        view: The view of the player's side.
        entry: int32[], an index into that side's flattened mask.

    Returns:
        float32[features]: those of the move, and then those of the game as a whole.
    """
    state = view.known
    if view.side == "pacman":
        of_move = _pacman_features(rules, state, entry)
    else:
        of_move = _ghost_features(rules, state, entry // MOVES, entry % MOVES)
    return as_vector([*of_move, *_game_features(rules, state)])


def _game_features(rules: Rules, state: State) -> list[jax.Array]:
    """Return what power pills and edible ghosts are worth, and how near the level's end is."""
    power_pills = bitset.count(state.pills & rules.mazes.power_pills[rules.maze(state.level)])
    edible_time = EDIBLE_TIME[state.level] / LONGEST_EDIBLE_TIME
    return [
        edible_time,
        edible_time * (power_pills > 0),
        jnp.minimum(power_pills, 4) / 4,
        (state.edible_timer.max() + 1) / LONGEST_EDIBLE_TIME,
        is_edible(state).any() * jnp.minimum(state.ghost_value, 1600) / 1600,
        _closeness(state.points_left, 200),
        _closeness(rules.level_limit - state.level_time, 50),
    ]


def _pacman_features(rules: Rules, state: State, move: jax.Array) -> list[jax.Array]:
    """Return how safe a move of hers is, and which ghosts and pills lie that way."""
    mazes, lanes, lookahead = rules.mazes, lanes_of(rules.mazes), lookahead_of(rules.mazes)
    pose, threats = mazes.step[state.pacman, move], threats_in(rules, state)
    escape, fork = escape_from(mazes, pose, threats), lanes.fork[pose]

    lane_starts = jnp.where(np.arange(WAYPOINTS) == 0, pose, lookahead.lane[fork])
    pills = bitset.count(lookahead.tiles_ahead[lane_starts] & state.pills)  # [waypoint]
    discounted_pills = pills * _closeness(escape.steps, 24) ** 2
    to_fork = lanes.to_fork[pose]
    fork_to_pill = bitset.least(lookahead.packed_steps_to_tile[fork], state.pills)
    to_pill = jnp.where(pills[0] > 0, 0, to_fork + fork_to_pill)

    to_ghosts = mazes.distance(pose, threats.poses)
    closer = to_ghosts < mazes.distance(state.pacman, threats.poses)
    each_ghost = [
        _closeness(to_ghosts, 16),
        _closeness(to_ghosts, 16) * closer,
        _closeness(threats.harmless_for, 16),
        _squash(escape.leads[:, 0]),
        is_edible(state) * closer * _closeness(to_ghosts, 32) * (to_ghosts < state.edible_timer),
    ]
    ghost_rows = jnp.stack(each_ghost, axis=1, dtype=jnp.float32)
    return [
        pose == mazes.reverse[state.pacman],  # she turns round
        *_escape_features(escape),
        *_power_pill_features(rules, state, pose, threats),
        _closeness(_gap_to_danger(lanes.gap_to_leading(pose, state.ghosts), threats), 8),
        _closeness(_gap_to_danger(lanes.gap_to_oncoming(pose, state.ghosts), threats), 8),
        ranked(to_ghosts, ghost_rows, GHOSTS),  # the nearest first
        bitset.contains(state.pills, lanes.next_tile[pose]),
        jnp.minimum(pills[0], 8) / 8,
        discounted_pills.sum() / 8,
        (discounted_pills * escape.safe[2]).sum() / 8,
        _closeness(to_pill, 16),
        jnp.minimum(to_pill, FAR) / 128,
    ]


def _ghost_features(
    rules: Rules, state: State, ghost: jax.Array, move: jax.Array
) -> list[jax.Array]:
    """Return how a ghost's move narrows her escapes, and where it leaves the ghost in its team."""
    mazes, lanes, her = rules.mazes, lanes_of(rules.mazes), state.pacman
    is_own, old_pose = np.arange(GHOSTS) == ghost, state.ghosts[ghost]
    pose, threats = mazes.step[old_pose, move], threats_in(rules, state)
    threats = threats._replace(poses=jnp.where(is_own, pose, threats.poses))
    to_her = mazes.distance(threats.poses, her)

    def her_prospects(her_pose: jax.Array) -> list[jax.Array]:
        escape = escape_from(mazes, her_pose, threats)
        # [waypoint] her lead over this ghost, and over the best placed of the others
        own, others = (
            jnp.where(who[:, None], escape.leads, FAR).min(axis=0) for who in (is_own, ~is_own)
        )
        return [
            *_escape_features(escape),
            *_power_pill_features(rules, state, her_pose, threats),
            _squash(jnp.stack([own[0], others[0], own.min(), others.min()])),
            ((own < 4) & (others >= 4)).sum(dtype=jnp.int32) / 8,  # waypoints that it alone guards
        ]

    turned_round = mazes.reverse[her]
    both_ways = [*her_prospects(her), *her_prospects(turned_round)]
    to_mates = jnp.where(is_own, FAR, mazes.distance(pose, threats.poses))
    each_ghost = [_closeness(steps, 16) for steps in (to_her, threats.harmless_for, to_mates)]
    ghost_rows = jnp.stack(each_ghost, axis=1)
    return [
        *both_ways,
        ghost_rows[ghost, :2],
        to_her[ghost] < mazes.distance(old_pose, her),
        jnp.minimum(to_her[ghost], FAR) / 128,
        _closeness(lanes.steps_to(pose, lanes.next_tile[her]), 32),
        _closeness(lanes.to_fork[pose], 16),
        ranked(jnp.where(is_own, _BEYOND_REACH, to_her), ghost_rows, GHOSTS - 1),  # its team-mates
        (lanes.fork[state.ghosts] == lanes.fork[pose]).any(),  # it follows a team-mate
        # Two ghosts on one pose would otherwise see the same features, and never part.
        ((state.ghosts == old_pose) & (np.arange(GHOSTS) < ghost)).any(),
    ]


def _escape_features(escape: Escape) -> list[jax.Array]:
    """Return how many waypoints she can reach safely, how far they are, and her first lead."""
    safe_count = escape.safe.sum(axis=1, dtype=jnp.int32)  # [margin]
    farthest = jnp.where(escape.safe[1:3], escape.steps, 0).max(axis=1)
    return [
        safe_count / WAYPOINTS,
        1 / (1 + safe_count),
        jnp.minimum(farthest, 128) / 64,
        _squash(escape.leads[:, 0].min()),
        _closeness(escape.steps[0], 16),
    ]


def _power_pill_features(
    rules: Rules, state: State, pose: jax.Array, threats: Threats
) -> list[jax.Array]:
    """Return the closeness of the nearest power pill, and of the nearest that she gets to first."""
    mazes, lanes = rules.mazes, lanes_of(rules.mazes)
    tiles = lookahead_of(mazes).power_pill_tiles[rules.maze(state.level)]
    in_her_lane = tiles == lanes.next_power_pill[pose]
    her_steps = jnp.where(in_her_lane, lanes.to_power_pill[pose], lanes.steps_to(pose, tiles))
    from_ghosts = mazes.tile_distance[mazes.node[threats.poses][:, None], tiles]
    arrivals = from_ghosts + threats.delay[:, None]
    gap_needed = 2 * her_steps + CONTACT_DISTANCE  # an oncoming ghost closes it twice as fast
    blocked = gap_needed > _gap_to_danger(lanes.gap_to_oncoming(pose, state.ghosts), threats)
    present = bitset.contains(state.pills, tiles)
    hers = present & (arrivals.min(axis=0) > her_steps + CONTACT_DISTANCE) & ~blocked

    def nearest(wanted: jax.Array) -> jax.Array:
        return wanted.any() * _closeness(jnp.where(wanted, her_steps, _BEYOND_REACH).min(), 16)

    return [nearest(present), nearest(hers)]


def _gap_to_danger(gaps: jax.Array, threats: Threats) -> jax.Array:
    """Return the least of the [4] gaps, among the ghosts that are dangerous or soon will be."""
    return jnp.where(threats.harmless_for < 8, jnp.minimum(gaps, FAR).astype(jnp.int32), FAR).min()


def _closeness(distance: jax.Array, half_at: int) -> jax.Array:
    """Return 1 at no distance, a half at the distance `half_at`, and nearly 0 far beyond."""
    return half_at / (half_at + distance.astype(jnp.float32))


def _squash(lead: jax.Array) -> jax.Array:
    """Return a lead in steps as a number between -1 and 1, by the softsign function."""
    return lead / (8 + abs(lead).astype(jnp.float32))
