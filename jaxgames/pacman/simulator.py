"""Ms Pac-Man as the `mcts` agents play it out, and what they think an outcome is worth."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxgames.core import bitset, randomness
from jaxgames.core.control import repeat, when
from jaxgames.pacman import policy
from jaxgames.pacman.env import MsPacMan, moves_in
from jaxgames.pacman.maze import NEUTRAL
from jaxgames.pacman.players import DIRECTIONS
from jaxgames.pacman.rollout import rollout
from jaxgames.pacman.rules import EDIBLE_TIME, GHOSTS, State
from jaxgames.search.simulator import EnvSimulator, Seated

UNROLL = 4  # in lockstep; more would save few kernels, and compile for long
STRIDE = 32  # the most ticks along one edge
LATE_DEATH = 0.5  # a death at the horizon counts this much of one now
LEVEL = 300  # points that ending a level is worth
POWER_PILL = 4  # points that keeping one is worth, for each step of its edible time
FRIGHT_TICKS = 250  # about what it takes to use one well
PULL = 4  # she loses half this many points for each step of her mean distance from the target


class Outlook(NamedTuple):
    """What a search starts from."""

    state: State
    target: jax.Array  # int32[] the tile of a pill that draws her; out of range for none


class Tally(NamedTuple):
    """What a simulation has gathered. In its state, score and total time count from the root."""

    area: jax.Array  # int32[] the score summed over the ticks, so that early points count more
    target: jax.Array
    level: jax.Array  # int32[] at the root


class _Game(NamedTuple):
    state: State
    area: jax.Array
    target: jax.Array
    word: jax.Array  # worked out a tick ahead, or XLA redoes it in each phase


@dataclass(frozen=True)
class PacmanSimulator(EnvSimulator):
    """Edges run from one decision to the next. Below the root she turns round only to flee."""

    env: MsPacMan
    life: int  # the points that one is worth
    random_rollouts: bool

    def sample(self, view: Any, word: jax.Array) -> Seated:
        (real, target), zero = view, jnp.int32(0)
        # With one life and no score, no extra life can hide a death.
        state = real._replace(score=zero, lives=zero + 1, total_time=real.total_time & 1)
        choices = self._choices(state, self.env.mazes.exits[state.pacman])
        return Seated(state, choices, Tally(zero, target, real.level))

    def choices(self, state: State) -> jax.Array:
        mazes = self.env.mazes

        def at_fork(_: jax.Array, state: State) -> jax.Array:
            return (policy.safe_options(mazes, state) << DIRECTIONS).sum(dtype=jnp.int32)

        hers = when(mazes.is_fork[state.pacman], at_fork, jnp.int32(1 << NEUTRAL), state)
        return self._choices(state, hers)

    def _choices(self, state: State, hers: jax.Array) -> jax.Array:
        if self.side == "pacman":
            return moves_in(hers[None])
        options = self.env.mazes.options[state.ghosts]
        return moves_in(
            jnp.append(jnp.where(self.env.rules.due(state), options, 1 << NEUTRAL), hers)
        )

    def forced_seat(self, state: State) -> jax.Array:
        return jnp.int32(0)

    def done(self, position: Seated) -> jax.Array:
        return self._over(position)

    def advance(self, position: Seated, word: jax.Array) -> Seated:
        (state, choices, tally), rules = position, self.env.rules
        seats = jax.lax.argmax(choices, 1, jnp.int32)
        ghosts = self.env.idle("ghosts") if self.side == "pacman" else seats[:GHOSTS]

        def at_decision(edge: tuple[_Game, jax.Array]) -> jax.Array:
            game, moved = edge
            fork = rules.mazes.is_fork[game.state.pacman]
            fork |= rules.due(game.state).any() & (self.side == "ghosts")
            return moved & fork | self._over(game)

        def tick(edge: Any, index: jax.Array, seed: jax.Array, chosen: jax.Array) -> Any:
            game, moved = edge
            return self._tick(game, index, seed, jnp.where(moved, NEUTRAL, chosen)), jnp.bool_(True)

        chosen = self.env.join(seats[-1], ghosts)
        start = _Game(state, tally.area, tally.target, word), jnp.bool_(False)
        end, _ = repeat(tick, start, word, chosen, until=at_decision, at_most=STRIDE)
        return Seated(end.state, self.choices(end.state), tally._replace(area=end.area))

    def rollout(self, position: Seated, word: jax.Array) -> jax.Array:
        state, _, tally = position
        if self.random_rollouts:
            end = rollout(self.env.rules, state, word, self.horizon)
            area = tally.area + state.score * (end.total_time - state.total_time)
        else:
            start = _Game(state, tally.area, tally.target, word)
            end, area, *_ = repeat(
                self._tick, start, word, until=self._over, at_most=self.horizon, unroll=UNROLL
            )
        value = self._worth(end, area, tally.level)
        return jnp.stack([value, -value])

    def _worth(self, end: State, area: jax.Array, first_level: jax.Array) -> jax.Array:
        """To her, in points."""
        left = jnp.maximum(1 - end.total_time.astype(jnp.float32) / self.horizon, 0)
        points = (area.astype(jnp.float32) / self.horizon + end.score * (1 + left)) / 2
        death = self.life * (LATE_DEATH + (1 - LATE_DEATH) * left)
        power_pills = end.pills & self.env.mazes.power_pills[self.env.rules.maze(first_level)]
        ticks_left = self.env.level_limit - end.level_time
        usable = jnp.minimum(
            bitset.count(power_pills), ticks_left.astype(jnp.float32) / FRIGHT_TICKS
        )
        saved = POWER_PILL * EDIBLE_TIME[first_level] * usable
        return points + jnp.where(end.level > first_level, LEVEL, saved) - death * (end.lives == 0)

    def _over(self, game: _Game | Seated) -> jax.Array:
        return (game.state.lives == 0) | (game.state.total_time >= self.horizon)

    def _tick(
        self, game: _Game, index: jax.Array, seed: jax.Array, chosen: jax.Array | None = None
    ) -> _Game:
        """One tick by the policies, but for what is chosen and not neutral."""
        rules, (state, area, target, word) = self.env.rules, game
        move = policy.her_move(rules.mazes, state, target, word)
        requests = policy.ghost_requests(rules, state, word)
        if chosen is not None:
            move = jnp.where(chosen[0] == NEUTRAL, move, chosen[0])
            requests = jnp.where(chosen[1:] == NEUTRAL, requests, chosen[1:])
        state = rules.tick(state, move, requests, rules.chance(word))
        away = rules.mazes.tile_distance[rules.mazes.node[state.pacman], target]
        area += state.score - PULL * away * bitset.contains(state.pills, target)
        return _Game(state, area, target, randomness.nth(seed, index + 2))
