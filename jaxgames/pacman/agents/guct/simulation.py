"""One simulation of ICE gUCT, in which the ghosts follow given roads, and its reward."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.ops import bitset, randomness
from jaxgames.ops.control import repeat, when
from jaxgames.ops.types import Bits
from jaxgames.pacman.agents.guct.predictor import Predictor, predict_direction
from jaxgames.pacman.agents.guct.roads import (
    NO_ROAD,
    extend_road,
    first_direction,
    has_directions,
    rest_of_road,
)
from jaxgames.pacman.agents.rollout import UNROLL
from jaxgames.pacman.agents.scripted import three_distances
from jaxgames.pacman.maze.directions import MOVES, NEUTRAL
from jaxgames.pacman.maze.lanes import Lanes, lanes_of
from jaxgames.pacman.maze.tables import DRAWS, POWER_PILL_POINTS
from jaxgames.pacman.rules import GHOSTS, Chance, Rules, State, is_dangerous

BLINKY = 0
SIMULATED_TICKS = 400
PREDICTED_TICKS = 40
SIGHT, SIGHT_WHILE_PREDICTED = 16, 4  # the steps that her reflexes look ahead
POWER_PILL_WEIGHT = 4  # the points for power pills and ghosts count this many times
REWARD_WEIGHTS = np.array([0.6, 0.4], np.float32)  # of score and time
SCORE_PENALTY, TIME_PENALTY = 500, 100
TOO_FAR = 60  # a dangerous ghost should end no farther from her than this
SAFE_TIMERS = 3  # an edible ghost is safe at this many times its timer from her
DISTANCE_KIND = np.array([0, 1, 2, 0])  # [ghost] which of the `three_distances` it goes by


class Forecast(NamedTuple):
    """What the predictor expects Ms Pac-Man to do."""

    road: jax.Array  # uint32[] her directions at the next corners and junctions
    trust: jax.Array  # float32[] the chance that she keeps to the road at each of those


class SimulatedGame(NamedTuple):
    """A game in the course of a simulation. She has one life, and her score began at 0."""

    state: State
    roads: jax.Array  # uint32[4] what is left of each ghost's road
    her_road: jax.Array  # uint32[] what is left of the forecast road
    bits: Bits  # for the next tick
    # The last tick may put everyone back on their start, so the penalties look at the one before.
    previous: jax.Array  # int32[3] her pose, and the searching ghost's pose and edible timer


class _Step(NamedTuple):
    """A step of hers, and her road after it."""

    to: jax.Array  # int32[] a direction while forecasting, and a pose while simulating
    road: jax.Array  # uint32[]


@dataclass(frozen=True)
class Simulation:
    """The game as the team imagines it: with no global reversal and no waiting."""

    rules: Rules
    reflexes: bool  # whether she turns from ghosts and makes for power pills

    @property
    def lanes(self) -> Lanes:
        """The lane tables of the mazes."""
        return lanes_of(self.rules.mazes)

    def forecast(self, predictor: Predictor, real: State, bits: Bits) -> Forecast:
        """Return the road that she takes if the predictor steers her among wandering ghosts."""
        rules, lanes = self.rules, self.lanes

        def steer(step: _Step, state: State, predictor: Predictor) -> _Step:
            direction = predict_direction(rules, predictor, state)
            return _Step(direction, extend_road(step.road, direction))

        def tick(
            game: tuple[State, jax.Array], index: jax.Array, predictor: Predictor, bits: Bits
        ) -> tuple[State, jax.Array]:
            state, road = game
            straight_on = _Step(jnp.int32(NEUTRAL), road)
            move, road = when(lanes.is_turn[state.pacman], steer, straight_on, state, predictor)
            chance = _chance_without_reversal(randomness.nth(bits, index))
            return rules.tick(state, move, None, chance), road

        def over(game: tuple[State, jax.Array]) -> jax.Array:
            return game[0].lives == 0

        start = _first_state(real), jnp.uint32(NO_ROAD)
        _, road = repeat(tick, start, predictor, bits, until=over, at_most=PREDICTED_TICKS)
        return Forecast(road, predictor.hit_rate.astype(jnp.float32))

    def play(
        self, real: State, roads: jax.Array, forecast: Forecast, ghost: jax.Array, bits: Bits
    ) -> SimulatedGame:
        """Play until she dies, the level ends or time is up.

        Args:
            real: The state of the real game.
            roads: uint32[4], each ghost's road. A ghost wanders once it has used that up.
            forecast: What she is expected to do at first.
            ghost: int32[], the ghost whose tree the simulation is for.
            bits: The source of all the randomness.

        Returns:
            The game at its end.
        """

        def tick(
            game: SimulatedGame, index: jax.Array, trust: jax.Array, ghost: jax.Array, seed: Bits
        ) -> SimulatedGame:
            rules, state, roads = self.rules, game.state, game.roads
            pose, her_road = self._her_step(game, index, trust)
            requests = jnp.where(has_directions(roads), first_direction(roads), NEUTRAL)
            requests = requests.astype(jnp.int32)
            chance = _chance_without_reversal(game.bits)
            after = rules.tick(state._replace(pacman=pose), None, requests, chance)

            roads = jnp.where(rules.ghosts_with_choice(state), rest_of_road(roads), roads)
            reversed_by_pill = after.edible_timer > state.edible_timer
            previous = jnp.stack([state.pacman, state.ghosts[ghost], state.edible_timer[ghost]])
            roads = jnp.where(reversed_by_pill, NO_ROAD, roads)
            return SimulatedGame(after, roads, her_road, randomness.nth(seed, index), previous)

        def over(game: SimulatedGame) -> jax.Array:
            dead = game.state.lives == 0
            new_level = (game.state.level_time == 1) & (game.state.score > 0)
            return dead | new_level

        first = _first_state(real)
        start = SimulatedGame(first, roads, forecast.road, bits, jnp.zeros(3, jnp.int32))
        args = forecast.trust, ghost.astype(jnp.uint32), bits
        return repeat(tick, start, *args, until=over, at_most=SIMULATED_TICKS, unroll=UNROLL)

    def score_and_time(self, real: State, end: SimulatedGame) -> tuple[jax.Array, jax.Array]:
        """Return her whole score and the total time, each int32[], at the end of a simulation.

        What she scored in it for power pills and ghosts counts `POWER_PILL_WEIGHT` times.
        """
        mazes, state = self.rules.mazes, end.state
        same_level = state.level == real.level
        for_all_pills = real.points_left - jnp.where(same_level, state.points_left, 0)
        eaten = real.pills & ~jnp.where(same_level, state.pills, 0)
        power_pills = bitset.count(eaten & mazes.power_pills[self.rules.maze(real.level)])
        weighted = state.score - for_all_pills + POWER_PILL_POINTS * power_pills
        return real.score + state.score + (POWER_PILL_WEIGHT - 1) * weighted, state.total_time

    def penalties(
        self, real: State, end: SimulatedGame, ghost: jax.Array, road: jax.Array
    ) -> jax.Array:
        """Return int32[]: the number of penalties, from 0 to 2, for a ghost that took a road.

        One is for following a team-mate into a corridor, and one for ending at a bad distance.
        """
        mazes, lanes = self.rules.mazes, self.lanes
        first_pose = mazes.step[lanes.next_fork[real.ghosts[ghost]], first_direction(road)]
        first_fork = lanes.fork[first_pose]
        mates = (np.arange(GHOSTS) != ghost) & (np.arange(GHOSTS) != BLINKY) & is_dangerous(real)
        follows = (mates & (lanes.fork[real.ghosts] == first_fork)).any()
        her_pose, own_pose, timer = end.previous
        distance = three_distances(mazes, own_pose, her_pose)[jnp.asarray(DISTANCE_KIND)[ghost]]
        misplaced = jnp.where(timer < 0, distance > TOO_FAR, distance < SAFE_TIMERS * timer)
        return follows.astype(jnp.int32) + misplaced

    def _her_step(self, game: SimulatedGame, tick: jax.Array, trust: jax.Array) -> _Step:
        """Return her next pose and road. She goes on, unless she is at a turn or sees a ghost."""
        lanes, state = self.lanes, game.state
        onward = lanes.onward[state.pacman]
        predicted = (tick < PREDICTED_TICKS) & has_directions(game.her_road)
        decides = lanes.is_turn[state.pacman] | self._sees_ghost(state, onward, SIGHT)
        going_on = _Step(onward, game.her_road)
        return when(decides, self._decide, going_on, state, game.bits, predicted, trust)

    def _decide(
        self, going_on: _Step, state: State, bits: Bits, predicted: jax.Array, trust: jax.Array
    ) -> _Step:
        """Return her step by her reflexes if they apply, or else by the forecast or at random."""
        mazes, lanes, here = self.rules.mazes, self.lanes, state.pacman
        onward, road = going_on
        sight = jnp.where(predicted, SIGHT_WHILE_PREDICTED, SIGHT).astype(jnp.uint32)
        sight *= self.reflexes

        at_turn, bits = lanes.is_turn[here], randomness.nth(bits, 0)
        # The low 16 bits decide this, and the high ones the random direction.
        steered = predicted & ((bits & 0xFFFF) < trust * 0x10000)
        at_random = bitset.choose(bits, mazes.exits[here].astype(jnp.uint32)[None], MOVES)
        direction = jnp.where(steered, first_direction(road).astype(jnp.int32), at_random)
        pose = jnp.where(at_turn, mazes.step[here, direction], onward)

        sees_pill = (lanes.to_power_pill[onward] < sight) & ~mazes.is_fork[here]
        sees_pill &= bitset.contains(state.pills, lanes.next_power_pill[onward])
        flees = ~sees_pill & self._sees_ghost(state, pose, sight)
        pose = jnp.where(flees, mazes.reverse[here], jnp.where(sees_pill, onward, pose))

        keeps_to_road = ~flees & (steered | ~at_turn)
        road_left = jnp.where(at_turn, rest_of_road(road), road)
        return _Step(pose, jnp.where(keeps_to_road, road_left, NO_ROAD))

    def _sees_ghost(self, state: State, pose: jax.Array, sight: jax.Array | int) -> jax.Array:
        """Return bool[]: whether a dangerous ghost is in sight ahead of a pose, in its corridor."""
        oncoming = self.lanes.gap_to_oncoming(pose, state.ghosts)
        leading = self.lanes.gap_to_leading(pose, state.ghosts)
        return (is_dangerous(state) & (jnp.minimum(oncoming, leading) < sight)).any()


def reward_parts(
    least: jax.Array, score: jax.Array, time: jax.Array, penalties: jax.Array
) -> jax.Array:
    """Return float32[2]: the team's weighted rewards for a low score and for a short game.

    Args:
        least: int32[2], the least that the score and the time can be, which scales each to 0 to 1.
        score: int32[], her score at the end of the simulation.
        time: int32[], the total time at its end.
        penalties: int32[], the number of penalties, each of which adds to both.
    """
    score, time = score + SCORE_PENALTY * penalties, time + TIME_PENALTY * penalties
    inverses = least.astype(jnp.float32) / jnp.maximum(jnp.stack([score, time]), least)
    return inverses * REWARD_WEIGHTS


def _first_state(real: State) -> State:
    """Return a simulation's start. With one life and no score, no extra life can hide a death."""
    zero = jnp.int32(0)
    return real._replace(score=zero, lives=zero + 1, wait_timer=jnp.zeros_like(real.wait_timer))


def _chance_without_reversal(bits: Bits) -> Chance:
    return Chance(jnp.bool_(False), randomness.digits(bits, DRAWS, GHOSTS))
