"""Ms Pac-Man as the `mcts` agents simulate it, and what they think an outcome is worth."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.core.game import View
from jaxgames.ops import bitset
from jaxgames.ops.control import when
from jaxgames.ops.types import Bits
from jaxgames.pacman.agents import rollout_policy
from jaxgames.pacman.agents.rollout import rollout
from jaxgames.pacman.agents.scripted import masked_argmin
from jaxgames.pacman.env import MsPacMan
from jaxgames.pacman.maze.directions import DIRECTIONS, NEUTRAL, direction_mask
from jaxgames.pacman.maze.lanes import FAR
from jaxgames.pacman.maze.tables import PILL_POINTS
from jaxgames.pacman.rules import EDIBLE_TIME, GHOSTS, State
from jaxgames.search.simulator import NO_EDGE, GameSimulator

SPARE_STEPS = 8  # for the team's characters who decide on the same tick, and take a step each
LATE_DEATH_WEIGHT = 0.5  # a death at the horizon counts this much of one now
LEVEL_POINTS = 300  # what ending a level is worth
POWER_PILL_WORTH = 4  # the points that keeping one is worth, for each step of its edible time
TICKS_PER_POWER_PILL = 250  # about what it takes to use one well
TARGET_PULL = 4  # she loses half this many points for each step of her mean distance from it

_HER_FIRST_EDGE = len(DIRECTIONS)  # in the team's tree


class SearchState(NamedTuple):
    """A simulated game. She has one life in it, and its score and time count from the root."""

    state: State
    score_sum: jax.Array  # int32[] the score summed over the ticks, so early points count more
    target: jax.Array  # int32[] the tile of a pill that she is drawn to, or `mazes.tiles` for none
    root_level: jax.Array  # int32[] the level at the root
    at_root: jax.Array  # bool[] whether no tick has been played
    requests: jax.Array  # int32[4] what the tree has chosen for the ghosts on this tick, or neutral

    @property
    def gained(self) -> jax.Array:
        """float32[2]: each side's rewards since the root."""
        return self.state.score * np.array([1, -1], np.float32)


@dataclass(frozen=True, eq=False)
class PacmanSimulator(GameSimulator[SearchState]):
    """The game as her search sees it. A step is a tick, and an edge is a direction of hers.

    The tree decides at the root and at forks, where she turns round only to flee.
    """

    env: MsPacMan
    horizon: int  # the ticks that a simulation looks ahead
    life: int  # the points that a life is worth
    random_rollouts: bool  # whether play below the tree is random, and not by `rollout_policy`
    tree_steps: int  # only so many steps ask the tree, which doubles their cost on a GPU

    unroll = 2

    @property
    def has_rollouts(self) -> bool:  # type: ignore[override]
        return not self.random_rollouts

    @property
    def edges(self) -> int:
        return len(DIRECTIONS)

    def most_steps(self, depth: int, with_rollout: bool) -> int:
        return self.horizon if with_rollout else min(self.horizon, self.tree_steps)

    def due(self, view: View[State]) -> jax.Array:
        mazes, state = self.env.mazes, view.known
        has_reason = mazes.is_on_tile(state.pacman) | rollout_policy.is_alarmed(mazes, state)
        return has_reason & ~self.env.done(view)

    def without_search(self, view: View[State]) -> jax.Array:
        return rollout_policy.onward_move(self.env.mazes, view.known)

    def root(self, view: View[State]) -> SearchState:
        real, zero = view.known, jnp.int32(0)
        # With one life and no score, no extra life can hide a death. The clock keeps its parity,
        # which decides when edible ghosts rest.
        state = real._replace(score=zero, lives=zero + 1, total_time=real.total_time & 1)
        idle = self.env.idle("ghosts")
        return SearchState(state, zero, self._target(real), real.level, jnp.bool_(True), idle)

    def sample(self, root: SearchState, bits: Bits) -> SearchState:
        return root

    def at_decision(self, position: SearchState) -> jax.Array:
        return position.at_root | self.env.mazes.is_fork[position.state.pacman]

    def legal_edges(self, position: SearchState) -> tuple[jax.Array, jax.Array]:
        return jnp.int32(0), self._her_options(position)

    def step(self, position: SearchState, edge: jax.Array | None, bits: Bits) -> SearchState:
        return self._tick(position, edge, bits)

    def done(self, position: SearchState) -> jax.Array:
        return (position.state.lives == 0) | (position.state.total_time >= self.horizon)

    def leaf_value(self, position: SearchState, bits: Bits) -> jax.Array:
        if not self.random_rollouts:
            return super().leaf_value(position, bits)
        state = position.state
        end = rollout(self.env.rules, state, bits, self.horizon)
        score_sum = position.score_sum + state.score * (end.total_time - state.total_time)
        return self.value(position._replace(state=end, score_sum=score_sum))

    def value(self, position: SearchState) -> jax.Array:
        """Return float32[2]: her points, with credit for power pills saved, less a lost life."""
        end, root_level = position.state, position.root_level
        time_left = jnp.maximum(1 - end.total_time.astype(jnp.float32) / self.horizon, 0)
        # Her points are half the mean score up to the horizon, and half the final score.
        mean_so_far = position.score_sum.astype(jnp.float32) / self.horizon
        points = (mean_so_far + end.score * (1 + time_left)) / 2
        death = self.life * (LATE_DEATH_WEIGHT + (1 - LATE_DEATH_WEIGHT) * time_left)

        power_pills = end.pills & self.env.mazes.power_pills[self.env.rules.maze(root_level)]
        ticks_left = self.env.level_limit - end.level_time
        usable = jnp.minimum(
            bitset.count(power_pills), ticks_left.astype(jnp.float32) / TICKS_PER_POWER_PILL
        )
        saved = POWER_PILL_WORTH * EDIBLE_TIME[root_level] * usable
        prospects = jnp.where(end.level > root_level, LEVEL_POINTS, saved)
        hers = points + prospects - death * (end.lives == 0)
        return jnp.stack([hers, -hers])

    def _target(self, state: State) -> jax.Array:
        """Return the tile of the nearest pill, which might lie unseen beyond the horizon."""
        mazes = self.env.mazes
        points = mazes.tile_points[self.env.rules.maze(state.level)]
        distance = mazes.tile_distance[mazes.node[state.pacman]]
        power_pills_last = FAR * (points > PILL_POINTS)
        return masked_argmin(distance + power_pills_last, bitset.unpack(state.pills, mazes.tiles))

    def _her_options(self, position: SearchState) -> jax.Array:
        """Return bool[4]: every open direction at the root, and below it the safe ones."""
        mazes, state = self.env.mazes, position.state

        def only_safe(_: jax.Array, state: State) -> jax.Array:
            return rollout_policy.safe_directions(mazes, state)

        is_open = direction_mask(mazes.exits[state.pacman])
        return when(~position.at_root, only_safe, is_open, state)

    def _tick(self, position: SearchState, her_edge: jax.Array | None, bits: Bits) -> SearchState:
        """Play one tick, in which the rollout policy makes each move that the tree has not."""
        rules, mazes = self.env.rules, self.env.mazes
        state, score_sum, target = position.state, position.score_sum, position.target
        move = rollout_policy.pacman_move(mazes, state, target, bits)
        requests = rollout_policy.ghost_requests(mazes, state, bits)
        if her_edge is not None:
            move = jnp.where(her_edge == NO_EDGE, move, her_edge)
        if self.side == "ghosts":
            requests = jnp.where(position.requests == NEUTRAL, requests, position.requests)
            position = position._replace(requests=self.env.idle("ghosts"))
        state = rules.tick(state, move, requests, rules.chance(bits))
        if self.side == "pacman":
            to_target = mazes.tile_distance[mazes.node[state.pacman], target]
            score_sum -= TARGET_PULL * to_target * bitset.contains(state.pills, target)
        score_sum += state.score
        return position._replace(state=state, score_sum=score_sum, at_root=jnp.bool_(False))


class TeamSimulator(PacmanSimulator):
    """The game as the team's search sees it, with all five characters' choices in one tree.

    On each tick the ghosts that have a choice decide in order, a step each, and then she does.
    Edges 0 to 3 are a ghost's directions, and 4 to 7 are hers.
    """

    unroll = 3  # a tenth fewer launches than 2 gives, for a longer compile

    @property
    def edges(self) -> int:
        return 2 * len(DIRECTIONS)

    def most_steps(self, depth: int, with_rollout: bool) -> int:
        steps = self.horizon + SPARE_STEPS
        return steps if with_rollout else min(steps, self.tree_steps)

    def due(self, view: View[State]) -> jax.Array:
        return self.env.to_move(view)[1]

    def without_search(self, view: View[State]) -> jax.Array:
        return self.env.idle(self.side)

    def at_decision(self, position: SearchState) -> jax.Array:
        return super().at_decision(position) | self._undecided(position).any()

    def legal_edges(self, position: SearchState) -> tuple[jax.Array, jax.Array]:
        undecided, nothing = self._undecided(position), jnp.zeros(len(DIRECTIONS), bool)
        option_sets = self.env.mazes.options[position.state.ghosts]
        ghost_options = jnp.where(_only_first(undecided), option_sets, 0).sum(dtype=jnp.int32)
        hers = when(~undecided.any(), lambda _, at: self._her_options(at), nothing, position)
        side = undecided.any().astype(jnp.int32)
        return side, jnp.concatenate([direction_mask(ghost_options), hers])

    def step(self, position: SearchState, edge: jax.Array | None, bits: Bits) -> SearchState:
        if edge is None:
            return self._tick(position, None, bits)
        is_ghost_edge = (edge != NO_EDGE) & (edge < _HER_FIRST_EDGE)
        decider = is_ghost_edge & _only_first(self._undecided(position))
        position = position._replace(requests=jnp.where(decider, edge, position.requests))
        all_decided = ~(is_ghost_edge & self.at_decision(position))
        her_edge = jnp.maximum(edge - _HER_FIRST_EDGE, NO_EDGE)
        return when(all_decided, self._tick, position, her_edge, bits)

    def _target(self, state: State) -> jax.Array:
        return jnp.int32(self.env.mazes.tiles)

    def _undecided(self, position: SearchState) -> jax.Array:
        """Return bool[4]: the ghosts with a choice on this tick that the tree has yet to make."""
        return self.env.rules.ghosts_with_choice(position.state) & (position.requests == NEUTRAL)


def _only_first(flags: jax.Array) -> jax.Array:
    """Return bool[4], with only the first of the flags left set."""
    is_earlier = np.tri(GHOSTS, k=-1, dtype=bool)
    return flags & ~(flags & is_earlier).any(axis=1)
