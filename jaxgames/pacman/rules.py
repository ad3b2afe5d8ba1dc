"""The rules of Ms Pac-Man vs Ghost Team (CEC 2011): a state, and a tick of eight phases.

Most ticks are uneventful, so whatever is rare sits behind `when`, which a CPU skips.
"""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxgames.ops import bitset, randomness
from jaxgames.ops.control import compute_once, when
from jaxgames.ops.table import Table
from jaxgames.ops.types import Bits
from jaxgames.pacman.maze.tables import DRAWS, NO_POSE, POWER_PILL_POINTS, Mazes

GHOSTS = 4
LIVES = 3
EXTRA_LIFE_SCORE = 10_000
FIRST_GHOST_VALUE = 200
CONTACT_DISTANCE = 2
RETURNING_SPEED = 2
WAITING_TIMES = (0, 10, 20, 30)
EDIBLE_TIME = Table([int(150 * 0.67**level) for level in range(14)])  # 0 from level 13 on
NOT_EDIBLE = -1

Requests = jax.Array | None  # int32[4]; None is four neutrals, and saves looking at them


class State(NamedTuple):
    """One game. Numbers are int32; poses are explained in `maze`."""

    pacman: jax.Array  # [] her pose
    ghosts: jax.Array  # [4] the poses of Blinky, Pinky, Inky and Sue
    edible_timer: jax.Array  # [4] steps left; 0 is still edible and -1 is off
    wait_timer: jax.Array  # [4] ticks until the ghost sets off
    returning: jax.Array  # bool[4] eaten, and on its way home
    pills: jax.Array  # uint32[words] the tiles that still hold a pill or a power pill
    points_left: jax.Array  # [] what those are worth
    score: jax.Array  # []
    lives: jax.Array  # []
    level: jax.Array  # [] from 0
    level_time: jax.Array  # [] ticks
    total_time: jax.Array  # [] ticks
    ghost_value: jax.Array  # [] what the next ghost eaten scores


class Chance(NamedTuple):
    """All that is random in one tick."""

    reversal: jax.Array  # bool[] a global reversal
    draws: jax.Array  # [4] below 12; a ghost with no usable request takes option `draw % options`


@dataclass(frozen=True)
class Rules:
    """The game as pure functions of one state."""

    mazes: Mazes
    level_limit: int
    reversal_chance: float

    def begin(self) -> State:
        """The first state of every game."""
        zero = jnp.int32(0)
        return State(
            **self._full_maze(zero),
            **self._places(zero),
            score=zero,
            lives=jnp.int32(LIVES),
            level=zero,
            level_time=zero,
            total_time=zero,
            ghost_value=zero,
        )

    def chance(self, bits: Bits) -> Chance:
        """A tick's chance, from one random word."""
        reversal = randomness.happens(bits, self.reversal_chance)
        return Chance(reversal, randomness.digits(bits, DRAWS, GHOSTS))

    def tick(self, state: State, move: jax.Array, requests: Requests, chance: Chance) -> State:
        """One tick, given her move and the ghosts' requests, each from 0 to 4."""
        return self.finish_tick(self.move_pacman(state, move), requests, chance)

    def finish_tick(self, state: State, requests: Requests, chance: Chance) -> State:
        """Phases 2 to 8: all that follows her step."""
        score_before = state.score
        state = when(self._on_pill(state), self.eat_pill, state)
        state = when((state.edible_timer >= 0).any(), self.eat_ghosts, state)
        state = self.move_ghosts(state, requests, chance)
        eventful = self._level_over(state) | self._in_contact(state).any()
        state = when(eventful, self._end_level_or_life, state)
        state = give_extra_life(state, score_before)
        return advance_clocks(state)

    def move_pacman(self, state: State, move: jax.Array) -> State:
        """Phase 1. She steps as asked; at neutral or a wall she goes straight on, if she can."""
        return state._replace(pacman=compute_once(self.mazes.step[state.pacman, move]))

    def eat_pill(self, state: State) -> State:
        """Phase 2. She eats the pill that she stands on."""
        points = self.mazes.points[state.pacman]
        state = state._replace(
            pills=bitset.remove(state.pills, self.mazes.tile[state.pacman]),
            points_left=state.points_left - points,
            score=state.score + points,
        )
        return when(points == POWER_PILL_POINTS, self._frighten_ghosts, state)

    def eat_ghosts(self, state: State) -> State:
        """Phase 3. She eats the edible ghosts in contact, each for twice the one before."""

        def eat(state: State) -> State:
            eaten = self._in_contact(state) & is_edible(state)
            doubled = state.ghost_value << eaten.sum(dtype=jnp.int32)
            return state._replace(
                score=state.score + doubled - state.ghost_value,  # v + 2v + ... + doubled / 2
                ghost_value=doubled,
                edible_timer=jnp.where(eaten, NOT_EDIBLE, state.edible_timer),
                returning=state.returning | eaten,
            )

        return when(self._in_contact(state).any(), eat, state)

    def move_ghosts(self, state: State, requests: Requests, chance: Chance) -> State:
        """Phase 4. Every ghost takes a step, unless one of the exceptions applies to it."""
        onward = self.mazes.wander[state.ghosts, chance.draws]
        if requests is not None:
            asked = self.mazes.obeyed[state.ghosts, requests]
            onward = jnp.where(asked == NO_POSE, onward, asked)
        hindered = ((state.edible_timer - NOT_EDIBLE) | state.wait_timer | state.returning).any()
        stepped = state._replace(ghosts=onward)
        return when(hindered | chance.reversal, self._exceptions, stepped, state.ghosts, chance)

    def end_level(self, state: State) -> State:
        """Phase 5. She is given what is left in the maze, and the next level begins."""
        level = state.level + 1
        return state._replace(
            **self._full_maze(level),
            **self._places(level),
            score=state.score + state.points_left,
            level=level,
            level_time=jnp.int32(0),
        )

    def lose_life(self, state: State) -> State:
        """Phase 6. She loses a life, and everyone goes back to their place."""
        return state._replace(**self._places(state.level), lives=state.lives - 1)

    def due(self, state: State) -> jax.Array:
        """bool[4]: the ghosts that have a choice to make on this tick."""
        return is_walking(state) & self.mazes.is_fork[state.ghosts]

    def maze(self, level: jax.Array) -> jax.Array:
        """The number of a level's maze."""
        return level % self.mazes.count

    def _on_pill(self, state: State) -> jax.Array:
        return bitset.contains(state.pills, self.mazes.tile[state.pacman])

    def _in_contact(self, state: State) -> jax.Array:
        x, y = self.mazes.x, self.mazes.y
        apart = abs(x[state.ghosts] - x[state.pacman]) + abs(y[state.ghosts] - y[state.pacman])
        return apart <= CONTACT_DISTANCE

    def _level_over(self, state: State) -> jax.Array:
        return (state.points_left == 0) | (state.level_time >= self.level_limit)

    def _end_level_or_life(self, state: State) -> State:
        level_over = self._level_over(state)
        caught = (self._in_contact(state) & is_dangerous(state)).any()
        state = when(level_over, self.end_level, state)
        return when(caught & ~level_over, self.lose_life, state)

    def _frighten_ghosts(self, state: State) -> State:
        edible_time = EDIBLE_TIME[jnp.minimum(state.level, len(EDIBLE_TIME.array) - 1)]
        return self._reverse_ghosts(state)._replace(
            edible_timer=jnp.full(GHOSTS, edible_time),
            ghost_value=jnp.int32(FIRST_GHOST_VALUE),
        )

    def _exceptions(self, stepped: State, before: jax.Array, chance: Chance) -> State:
        """Take back the step of each ghost that is reversed, returning, waiting or resting."""
        acting = ~chance.reversal
        walking = (
            compute_once((acting & is_walking(stepped)).astype(jnp.int32)) == 1
        )  # ints are quicker
        state = stepped._replace(
            ghosts=before, wait_timer=stepped.wait_timer - (acting & is_waiting(stepped))
        )
        state = _step_ghosts(state, walking, stepped.ghosts)
        return when(
            chance.reversal | state.returning.any(), self._reverse_or_go_home, state, acting
        )

    def _reverse_or_go_home(self, state: State, acting: jax.Array) -> State:
        return when(acting, self._go_home, when(~acting, self._reverse_ghosts, state))

    def _reverse_ghosts(self, state: State) -> State:
        return state._replace(ghosts=self.mazes.reverse[state.ghosts])

    def _go_home(self, state: State) -> State:
        home = self.mazes.node[self.mazes.home[self.maze(state.level)]]
        for _ in range(RETURNING_SPEED):
            state = _step_ghosts(state, state.returning, self.mazes.homeward[state.ghosts])
            away = self.mazes.node[state.ghosts] != home
            state = state._replace(returning=state.returning & away)
        return state

    def _full_maze(self, level: jax.Array) -> dict[str, jax.Array]:
        maze = self.maze(level)
        return {"pills": self.mazes.all_pills[maze], "points_left": self.mazes.all_points[maze]}

    def _places(self, level: jax.Array) -> dict[str, jax.Array]:
        return {
            "pacman": self.mazes.start[self.maze(level)],
            "ghosts": jnp.full(GHOSTS, self.mazes.home[self.maze(level)]),
            "edible_timer": jnp.full(GHOSTS, NOT_EDIBLE, jnp.int32),
            "wait_timer": jnp.array(WAITING_TIMES, jnp.int32),
            "returning": jnp.zeros(GHOSTS, bool),
        }


def give_extra_life(state: State, score_before: jax.Array) -> State:
    """Phase 7. The score never falls, so it crosses the mark once."""
    earned = (score_before < EXTRA_LIFE_SCORE) & (state.score >= EXTRA_LIFE_SCORE)
    return state._replace(lives=state.lives + earned)


def advance_clocks(state: State) -> State:
    """Phase 8."""
    return state._replace(level_time=state.level_time + 1, total_time=state.total_time + 1)


def is_edible(state: State) -> jax.Array:
    """bool[4]: the ghosts that she can eat."""
    return ~state.returning & (state.edible_timer >= 0)


def is_dangerous(state: State) -> jax.Array:
    """bool[4]: the ghosts that can kill."""
    return ~state.returning & (state.edible_timer < 0)


def is_waiting(state: State) -> jax.Array:
    """bool[4]: the ghosts that have yet to set off."""
    return ~state.returning & (state.wait_timer > 0)


def is_walking(state: State) -> jax.Array:
    """bool[4]: the ghosts that take an ordinary step this tick. Edible ones go at half speed."""
    resting = (state.edible_timer >= 0) & (state.total_time & 1 == 0)
    return ~state.returning & (state.wait_timer == 0) & ~resting


def _step_ghosts(state: State, moving: jax.Array, poses: jax.Array) -> State:
    """The edible timer counts steps, not ticks."""
    return state._replace(
        ghosts=jnp.where(moving, poses, state.ghosts),
        edible_timer=state.edible_timer - (moving & (state.edible_timer >= 0)),
    )
