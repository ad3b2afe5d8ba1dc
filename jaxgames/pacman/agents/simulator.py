"""Ms Pac-Man as the `mcts` agents play it out, and what they think an outcome is worth."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.core.game import View
from jaxgames.ops import bitset
from jaxgames.ops.control import when
from jaxgames.pacman.agents import rollout_policy
from jaxgames.pacman.agents.rollout import rollout
from jaxgames.pacman.agents.scripted import directions_in, first_least
from jaxgames.pacman.env import MsPacMan
from jaxgames.pacman.maze.lanes import FAR, lanes_of
from jaxgames.pacman.maze.tables import NEUTRAL, PILL_POINTS
from jaxgames.pacman.rules import EDIBLE_TIME, GHOSTS, State
from jaxgames.search.simulator import NO_EDGE, GameSimulator

SPARE_STEPS = 8  # for the team's characters who decide on the same tick, and take a step each
LATE_DEATH = 0.5  # a death at the horizon counts this much of one now
LEVEL = 300  # points that ending a level is worth
POWER_PILL = 4  # points that keeping one is worth, for each step of its edible time
FRIGHT_TICKS = 250  # about what it takes to use one well
PULL = 4  # she loses half this many points for each step of her mean distance from the target


class Position(NamedTuple):
    """A simulated game. She has one life in it, and its score and time count from the root."""

    state: State
    area: jax.Array  # int32[] the score summed over the ticks, so that early points count more
    target: jax.Array  # int32[] the tile of a pill that draws her; out of range for none
    level: jax.Array  # int32[] at the root
    at_root: jax.Array  # bool[] no tick has been played
    requests: jax.Array  # int32[4] what the tree has chosen for the ghosts on this tick, or neutral

    @property
    def gained(self) -> jax.Array:
        """float32[2]: the rewards since the root."""
        return self.state.score * np.array([1, -1], np.float32)


@dataclass(frozen=True, eq=False)
class PacmanSimulator(GameSimulator[Position]):
    """Her tree holds her choices at forks, where she turns round only to flee. A step is a tick."""

    env: MsPacMan
    horizon: int  # ticks
    life: int  # the points that one is worth
    random_rollouts: bool
    tree_steps: int  # only so many steps ask the tree, which doubles their cost on a GPU

    unroll = 2

    @property
    def plays_out(self) -> bool:  # type: ignore[override]
        return not self.random_rollouts

    @property
    def edges(self) -> int:
        return NEUTRAL

    def most_steps(self, depth: int, with_rollout: bool) -> int:
        return self.horizon if with_rollout else min(self.horizon, self.tree_steps)

    def due(self, view: View[State]) -> jax.Array:
        on_tile = self.env.mazes.tile[view.known.pacman] < self.env.mazes.tiles
        return (on_tile | rollout_policy.alarmed(self.env.mazes, view.known)) & ~self.env.done(view)

    def without_search(self, view: View[State]) -> jax.Array:
        return self.env.mazes.course[lanes_of(self.env.mazes).onward[view.known.pacman]]

    def root(self, view: View[State]) -> Position:
        real, zero = view.known, jnp.int32(0)
        # With one life and no score, no extra life can hide a death.
        state = real._replace(score=zero, lives=zero + 1, total_time=real.total_time & 1)
        idle = self.env.idle("ghosts")
        return Position(state, zero, self._target(real), real.level, jnp.bool_(True), idle)

    def sample(self, root: Position, word: jax.Array) -> Position:
        return root

    def at_decision(self, position: Position) -> jax.Array:
        return position.at_root | self.env.mazes.is_fork[position.state.pacman]

    def options(self, position: Position) -> tuple[jax.Array, jax.Array]:
        return jnp.int32(0), self._her_options(position)

    def follow(self, position: Position, edge: jax.Array | None, word: jax.Array) -> Position:
        return self._tick(position, edge, word)

    def done(self, position: Position) -> jax.Array:
        return (position.state.lives == 0) | (position.state.total_time >= self.horizon)

    def leaf_value(self, position: Position, word: jax.Array) -> jax.Array:
        if not self.random_rollouts:
            return super().leaf_value(position, word)
        state = position.state
        end = rollout(self.env.rules, state, word, self.horizon)
        area = position.area + state.score * (end.total_time - state.total_time)
        return self.value(position._replace(state=end, area=area))

    def value(self, position: Position) -> jax.Array:
        end, first_level = position.state, position.level
        left = jnp.maximum(1 - end.total_time.astype(jnp.float32) / self.horizon, 0)
        points = (position.area.astype(jnp.float32) / self.horizon + end.score * (1 + left)) / 2
        death = self.life * (LATE_DEATH + (1 - LATE_DEATH) * left)
        power_pills = end.pills & self.env.mazes.power_pills[self.env.rules.maze(first_level)]
        ticks_left = self.env.level_limit - end.level_time
        usable = jnp.minimum(
            bitset.count(power_pills), ticks_left.astype(jnp.float32) / FRIGHT_TICKS
        )
        saved = POWER_PILL * EDIBLE_TIME[first_level] * usable
        hers = points + jnp.where(end.level > first_level, LEVEL, saved) - death * (end.lives == 0)
        return jnp.stack([hers, -hers])

    def _target(self, state: State) -> jax.Array:
        """Pills beyond the horizon would go unseen, so the nearest is pointed out."""
        mazes = self.env.mazes
        points = mazes.tile_points[self.env.rules.maze(state.level)]
        distance = mazes.tile_distance[mazes.node[state.pacman]]
        last_resort = FAR * (points > PILL_POINTS)
        return first_least(distance + last_resort, bitset.unpack(state.pills, mazes.tiles))

    def _her_options(self, position: Position) -> jax.Array:
        """bool[4]: every open direction at the root, and below it the safe ones."""
        mazes, state = self.env.mazes, position.state
        is_open = directions_in(mazes.exits[state.pacman])
        return when(
            ~position.at_root, lambda _, s: rollout_policy.safe_options(mazes, s), is_open, state
        )

    def _tick(self, position: Position, her_move: jax.Array | None, word: jax.Array) -> Position:
        """One tick by the policies, but for what the tree has chosen."""
        rules, (state, area, target, *_) = self.env.rules, position
        move = rollout_policy.her_move(rules.mazes, state, target, word)
        requests = rollout_policy.ghost_requests(rules, state, word)
        if her_move is not None:
            move = jnp.where(her_move == NO_EDGE, move, her_move)
        if self.side == "ghosts":
            requests = jnp.where(position.requests == NEUTRAL, requests, position.requests)
            position = position._replace(requests=self.env.idle("ghosts"))
        state = rules.tick(state, move, requests, rules.chance(word))
        if self.side == "pacman":
            away = rules.mazes.tile_distance[rules.mazes.node[state.pacman], target]
            area -= PULL * away * bitset.contains(state.pills, target)
        return position._replace(state=state, area=area + state.score, at_root=jnp.bool_(False))


class TeamSimulator(PacmanSimulator):
    """The team's tree holds all five characters' choices: the ghosts' in order, and then hers.

    Edges 0 to 3 are a ghost's directions, and 4 to 7 are hers.
    """

    @property
    def edges(self) -> int:
        return 2 * NEUTRAL

    def most_steps(self, depth: int, with_rollout: bool) -> int:
        steps = self.horizon + SPARE_STEPS
        return steps if with_rollout else min(steps, self.tree_steps)

    def due(self, view: View[State]) -> jax.Array:
        return self.env.to_move(view)[1]

    def without_search(self, view: View[State]) -> jax.Array:
        return self.env.idle(self.side)

    def at_decision(self, position: Position) -> jax.Array:
        return super().at_decision(position) | self._undecided(position).any()

    def options(self, position: Position) -> tuple[jax.Array, jax.Array]:
        undecided, nothing = self._undecided(position), jnp.zeros(NEUTRAL, bool)
        bits = self.env.mazes.options[position.state.ghosts]
        first = jnp.where(_first(undecided), bits, 0).sum(dtype=jnp.int32)
        hers = when(~undecided.any(), lambda _, p: self._her_options(p), nothing, position)
        return undecided.any().astype(jnp.int32), jnp.concatenate([directions_in(first), hers])

    def follow(self, position: Position, edge: jax.Array | None, word: jax.Array) -> Position:
        if edge is None:
            return self._tick(position, None, word)
        for_ghost = (edge != NO_EDGE) & (edge < NEUTRAL)
        requests = jnp.where(for_ghost & _first(self._undecided(position)), edge, position.requests)
        position = position._replace(requests=requests)
        waits = for_ghost & self.at_decision(position)
        return when(~waits, self._tick, position, jnp.maximum(edge - NEUTRAL, NO_EDGE), word)

    def _target(self, state: State) -> jax.Array:
        return jnp.int32(self.env.mazes.tiles)

    def _undecided(self, position: Position) -> jax.Array:
        return self.env.rules.due(position.state) & (position.requests == NEUTRAL)


def _first(flags: jax.Array) -> jax.Array:
    """Return bool[4], with only the first of the flags left set."""
    return flags & ~(flags & np.tri(GHOSTS, k=-1, dtype=bool)).any(axis=1)
