"""The rules of Ms Pac-Man vs Ghost Team (CEC 2011): a state, and a tick of eight phases.

`Rules.tick` follows docs/ms_pacman.md phase by phase. Most ticks are uneventful, so whatever is
rare sits behind `when(condition, update, state)`, which a CPU skips.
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
RETURNING_SPEED = 2  # steps a tick
WAITING_TIMES = (0, 10, 20, 30)  # [ghost] ticks
LONGEST_EDIBLE_TIME = 150  # steps, on the first level
EDIBLE_TIME = Table([int(LONGEST_EDIBLE_TIME * 0.67**level) for level in range(14)])  # ends in 0
NOT_EDIBLE = -1


class State(NamedTuple):
    """The state of one game. Numbers are int32. `maze.tables` explains poses."""

    pacman: jax.Array  # [] her pose
    ghosts: jax.Array  # [4] the poses of Blinky, Pinky, Inky and Sue
    edible_timer: jax.Array  # [4] the steps left as edible; 0 is still edible, and -1 is not
    wait_timer: jax.Array  # [4] the ticks until the ghost sets off
    returning: jax.Array  # bool[4] whether the ghost has been eaten, and is on its way home
    pills: jax.Array  # uint32[words] the bit set of tiles that still hold a pill or a power pill
    points_left: jax.Array  # [] what the remaining pills and power pills are worth
    score: jax.Array  # [] her points
    lives: jax.Array  # [] the game ends at 0
    level: jax.Array  # [] counted from 0
    level_time: jax.Array  # [] the ticks since the level began
    total_time: jax.Array  # [] the ticks since the game began
    ghost_value: jax.Array  # [] what the next ghost that she eats scores


class Chance(NamedTuple):
    """All that is random in one tick."""

    reversal: jax.Array  # bool[] whether all the ghosts reverse
    draws: jax.Array  # int32[4] a ghost with no usable request takes option `draw % options`


@dataclass(frozen=True)
class Rules:
    """The game as pure functions of one state."""

    mazes: Mazes
    level_limit: int
    reversal_chance: float

    def first_state(self) -> State:
        """Return the state in which every game begins."""
        zero = jnp.int32(0)
        return State(
            **self._full_maze(zero),
            **self._starting_places(zero),
            score=zero,
            lives=jnp.int32(LIVES),
            level=zero,
            level_time=zero,
            total_time=zero,
            ghost_value=zero,
        )

    def chance(self, bits: Bits) -> Chance:
        """Return the random events of one tick, drawn from these bits."""
        reversal = randomness.happens(bits, self.reversal_chance)
        return Chance(reversal, randomness.digits(bits, DRAWS, GHOSTS))

    def tick(
        self, state: State, move: jax.Array | None, requests: jax.Array | None, chance: Chance
    ) -> State:
        """Play one tick of a game that is not over.

        Args:
            state: The state before the tick.
            move: int32[], her move from 0 to 4. None means that `state` has her new pose already.
            requests: int32[4], the ghosts' moves from 0 to 4. None is four neutrals, but quicker.
            chance: The tick's random events.

        Returns:
            The state after the tick.
        """
        score_before = state.score
        state = self.move_pacman(state, move)  # 1
        state = self.eat_pill(state)  # 2
        state = self.eat_ghosts(state)  # 3
        state = self.move_ghosts(state, requests, chance)  # 4
        state = self.end_level_or_lose_life(state)  # 5 and 6
        state = give_extra_life(state, score_before)  # 7
        return advance_clocks(state)  # 8

    def move_pacman(self, state: State, move: jax.Array | None) -> State:
        """Phase 1: she steps as asked. At neutral or a wall she goes straight on, if she can."""
        if move is None:
            return state
        return state._replace(pacman=compute_once(self.mazes.step[state.pacman, move]))

    def eat_pill(self, state: State) -> State:
        """Phase 2: she eats the pill that she stands on. A power pill frightens the ghosts."""

        def eat(state: State) -> State:
            points = self.mazes.points[state.pacman]
            state = state._replace(
                pills=bitset.remove(state.pills, self.mazes.tile[state.pacman]),
                points_left=state.points_left - points,
                score=state.score + points,
            )
            return when(points == POWER_PILL_POINTS, self._frighten_ghosts, state)

        return when(bitset.contains(state.pills, self.mazes.tile[state.pacman]), eat, state)

    def eat_ghosts(self, state: State) -> State:
        """Phase 3: she eats the edible ghosts in contact, each for twice the one before."""

        def eat(state: State) -> State:
            eaten = self._in_contact(state) & is_edible(state)
            next_value = state.ghost_value << eaten.sum(dtype=jnp.int32)
            return state._replace(
                score=state.score + next_value - state.ghost_value,  # v + 2v + ... + next / 2
                ghost_value=next_value,
                edible_timer=jnp.where(eaten, NOT_EDIBLE, state.edible_timer),
                returning=state.returning | eaten,
            )

        def eat_if_in_contact(state: State) -> State:
            return when(self._in_contact(state).any(), eat, state)

        return when((state.edible_timer >= 0).any(), eat_if_in_contact, state)

    def move_ghosts(self, state: State, requests: jax.Array | None, chance: Chance) -> State:
        """Phase 4: each ghost steps as asked, or at random if its request is not an option.

        On most ticks that is all. So every ghost takes its step first, and `_apply_exceptions`
        takes back the steps of those that are reversed, returning, waiting or resting.
        """
        poses = self.mazes.random_step[state.ghosts, chance.draws]
        if requests is not None:
            requested = self.mazes.ghost_step[state.ghosts, requests]
            poses = jnp.where(requested == NO_POSE, poses, requested)
        # This is zero only for a ghost that is neither edible, waiting nor returning.
        is_special = (state.edible_timer - NOT_EDIBLE) | state.wait_timer | state.returning
        has_exceptions = is_special.any() | chance.reversal
        stepped = state._replace(ghosts=poses)
        return when(has_exceptions, self._apply_exceptions, stepped, state.ghosts, chance)

    def end_level_or_lose_life(self, state: State) -> State:
        """Phases 5 and 6: the level ends if it is over, or else a dangerous ghost can catch her."""

        def resolve(state: State) -> State:
            level_over = self._is_level_over(state)
            caught = (self._in_contact(state) & is_dangerous(state)).any()
            state = when(level_over, self.end_level, state)
            return when(caught & ~level_over, self.lose_life, state)

        return when(self._is_level_over(state) | self._in_contact(state).any(), resolve, state)

    def end_level(self, state: State) -> State:
        """Phase 5: she is given what is left in the maze, and the next level begins."""
        level = state.level + 1
        return state._replace(
            **self._full_maze(level),
            **self._starting_places(level),
            score=state.score + state.points_left,
            level=level,
            level_time=jnp.int32(0),
        )

    def lose_life(self, state: State) -> State:
        """Phase 6: she loses a life, and everyone goes back to their starting place."""
        return state._replace(**self._starting_places(state.level), lives=state.lives - 1)

    def ghosts_with_choice(self, state: State) -> jax.Array:
        """Return bool[4]: the ghosts that step out of a fork on this tick, and so have a choice."""
        return is_walking(state) & self.mazes.is_fork[state.ghosts]

    def maze(self, level: jax.Array) -> jax.Array:
        """Return the number of the maze in which a level is played."""
        return level % self.mazes.count

    def _in_contact(self, state: State) -> jax.Array:
        """Return bool[4]: the ghosts that touch her."""
        x, y = self.mazes.x, self.mazes.y
        distance = abs(x[state.ghosts] - x[state.pacman]) + abs(y[state.ghosts] - y[state.pacman])
        return distance <= CONTACT_DISTANCE

    def _is_level_over(self, state: State) -> jax.Array:
        return (state.points_left == 0) | (state.level_time >= self.level_limit)

    def _frighten_ghosts(self, state: State) -> State:
        edible_time = EDIBLE_TIME[jnp.minimum(state.level, len(EDIBLE_TIME.array) - 1)]
        return self._reverse_ghosts(state)._replace(
            edible_timer=jnp.full(GHOSTS, edible_time),
            ghost_value=jnp.int32(FIRST_GHOST_VALUE),
        )

    def _apply_exceptions(self, stepped: State, old_poses: jax.Array, chance: Chance) -> State:
        """Return phase 4's true result, given the state in which every ghost has taken a step."""
        no_reversal = ~chance.reversal
        # A CPU is quicker with integers than with booleans here.
        walking = compute_once((no_reversal & is_walking(stepped)).astype(jnp.int32)) == 1
        wait_timer = stepped.wait_timer - (no_reversal & is_waiting(stepped))
        state = stepped._replace(ghosts=old_poses, wait_timer=wait_timer)
        state = _step_ghosts(state, walking, stepped.ghosts)

        def reverse_or_go_home(state: State, no_reversal: jax.Array) -> State:
            state = when(~no_reversal, self._reverse_ghosts, state)
            return when(no_reversal, self._go_home, state)

        return when(chance.reversal | state.returning.any(), reverse_or_go_home, state, no_reversal)

    def _reverse_ghosts(self, state: State) -> State:
        return state._replace(ghosts=self.mazes.reverse[state.ghosts])

    def _go_home(self, state: State) -> State:
        """Move the returning ghosts towards home. Those that arrive are dangerous again."""
        home = self.mazes.node[self.mazes.home[self.maze(state.level)]]
        for _ in range(RETURNING_SPEED):
            state = _step_ghosts(state, state.returning, self.mazes.homeward_step[state.ghosts])
            away = self.mazes.node[state.ghosts] != home
            state = state._replace(returning=state.returning & away)
        return state

    def _full_maze(self, level: jax.Array) -> dict[str, jax.Array]:
        """Return the fields of a state that hold the pills, as they are when a level begins."""
        maze = self.maze(level)
        return {"pills": self.mazes.all_pills[maze], "points_left": self.mazes.all_points[maze]}

    def _starting_places(self, level: jax.Array) -> dict[str, jax.Array]:
        """Return the fields of a state that hold the characters, as they are when a life begins."""
        return {
            "pacman": self.mazes.start[self.maze(level)],
            "ghosts": jnp.full(GHOSTS, self.mazes.home[self.maze(level)]),
            "edible_timer": jnp.full(GHOSTS, NOT_EDIBLE, jnp.int32),
            "wait_timer": jnp.array(WAITING_TIMES, jnp.int32),
            "returning": jnp.zeros(GHOSTS, bool),
        }


def give_extra_life(state: State, score_before: jax.Array) -> State:
    """Phase 7: she gains a life when her score passes the mark. It never falls, so that is once."""
    earned = (score_before < EXTRA_LIFE_SCORE) & (state.score >= EXTRA_LIFE_SCORE)
    return state._replace(lives=state.lives + earned)


def advance_clocks(state: State) -> State:
    """Phase 8: the level's clock and the game's each go on by one tick."""
    return state._replace(level_time=state.level_time + 1, total_time=state.total_time + 1)


def is_edible(state: State) -> jax.Array:
    """Return bool[4]: the ghosts that she can eat."""
    return ~state.returning & (state.edible_timer >= 0)


def is_dangerous(state: State) -> jax.Array:
    """Return bool[4]: the ghosts that can kill her."""
    return ~state.returning & (state.edible_timer < 0)


def is_waiting(state: State) -> jax.Array:
    """Return bool[4]: the ghosts that have yet to set off."""
    return ~state.returning & (state.wait_timer > 0)


def is_walking(state: State) -> jax.Array:
    """Return bool[4]: the ghosts that take an ordinary step. Edible ones rest on even ticks."""
    resting = (state.edible_timer >= 0) & (state.total_time & 1 == 0)
    return ~state.returning & (state.wait_timer == 0) & ~resting


def _step_ghosts(state: State, moving: jax.Array, poses: jax.Array) -> State:
    """Put the moving ghosts on their new poses. The edible timer counts such steps, not ticks."""
    return state._replace(
        ghosts=jnp.where(moving, poses, state.ghosts),
        edible_timer=state.edible_timer - (moving & (state.edible_timer >= 0)),
    )
