"""One simulation of ICE gUCT, and its reward.

A *road* is a list of directions in one uint32: two bits each, the first lowest, under a leading 1.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.ops import bitset, randomness
from jaxgames.ops.control import repeat, when
from jaxgames.ops.types import Bits
from jaxgames.pacman.agents.guct import predictor as knn
from jaxgames.pacman.agents.rollout import UNROLL
from jaxgames.pacman.agents.scripted import nearness
from jaxgames.pacman.maze.lanes import Lanes, lanes_of
from jaxgames.pacman.maze.tables import DRAWS, MOVES, NEUTRAL, POWER_PILL_POINTS
from jaxgames.pacman.rules import GHOSTS, Chance, Rules, State, is_dangerous

NO_ROAD = np.uint32(1)
LONGEST_ROAD = 15
TICKS = 400
PREDICTED_TICKS = 40
SIGHT, SIGHT_WHILE_PREDICTED = 16, 4  # how far her reflexes look
FRIGHT_WEIGHT = 4  # power pills and ghosts count this many times
WEIGHTS = np.array([0.6, 0.4], np.float32)  # of score and time
SCORE_PENALTY, TIME_PENALTY = 500, 100
TOO_FAR, SAFE_TIMERS = 60, 3
MEASURES = np.array([0, 1, 2, 0])  # each ghost's own, as an index into `players.nearness`


def extend(road: jax.Array, direction: jax.Array) -> jax.Array:
    """The road with one more direction at its end, unless it is full."""
    length = 31 - jax.lax.clz(road)
    longer = road + ((direction.astype(jnp.uint32) + 3) << length)
    return jnp.where(length < 2 * LONGEST_ROAD, longer, road)


class Forecast(NamedTuple):
    """What the predictor expects of her."""

    road: jax.Array  # uint32[] her directions at the next corners and junctions
    trust: jax.Array  # float32[] the chance that she keeps to it at each


class Game(NamedTuple):
    """A simulated game. Its score and time count from the real state."""

    state: State
    roads: jax.Array  # uint32[4]
    forecast: jax.Array  # uint32[] what is left of her road
    bits: Bits  # for the next tick
    before: jax.Array  # int32[3] her pose, and the searching ghost's pose and timer, a tick ago


@dataclass(frozen=True)
class Simulation:
    """The game as the team imagines it: with no global reversal and no waiting."""

    rules: Rules
    reflexes: bool

    @property
    def lanes(self) -> Lanes:
        """The lanes of the mazes."""
        return lanes_of(self.rules.mazes)

    def forecast(self, predictor: knn.Predictor, state: State, bits: Bits) -> Forecast:
        """Let the predictor steer her for a while, among wandering ghosts, and note her road."""
        rules, lanes = self.rules, self.lanes

        def steer(choice: tuple[jax.Array, jax.Array], state: State, known: knn.Predictor) -> Any:
            direction = knn.predict(rules, known, state)
            return direction, extend(choice[1], direction)

        def tick(game: Any, index: jax.Array, known: knn.Predictor, bits: Bits) -> Any:
            state, road = game
            straight_on = jnp.int32(NEUTRAL), road
            move, road = when(lanes.is_turn[state.pacman], steer, straight_on, state, known)
            return rules.tick(state, move, None, _calm(randomness.nth(bits, index))), road

        start = _imagined(state), jnp.uint32(NO_ROAD)
        _, road = repeat(
            tick, start, predictor, bits, until=lambda g: g[0].lives == 0, at_most=PREDICTED_TICKS
        )
        return Forecast(road, predictor.hit_rate.astype(jnp.float32))

    def play(
        self, real: State, roads: jax.Array, forecast: Forecast, ghost: jax.Array, bits: Bits
    ) -> Game:
        """Play until she dies, the level ends or time is up. A ghost with no road left wanders."""

        def tick(
            game: Game, index: jax.Array, trust: jax.Array, ghost: jax.Array, seed: Any
        ) -> Game:
            state = game.state
            pose, forecast = self._her_step(game, index, trust)
            requests = jnp.where(game.roads > NO_ROAD, game.roads & 3, NEUTRAL).astype(jnp.int32)
            after = self.rules.finish_tick(state._replace(pacman=pose), requests, _calm(game.bits))
            roads = jnp.where(self.rules.due(state), game.roads >> 2, game.roads)
            reversed_by_pill = after.edible_timer > state.edible_timer
            before = jnp.stack([state.pacman, state.ghosts[ghost], state.edible_timer[ghost]])
            roads = jnp.where(reversed_by_pill, NO_ROAD, roads)
            return Game(after, roads, forecast, randomness.nth(seed, index), before)

        def over(game: Game) -> jax.Array:
            state = game.state
            return (state.lives == 0) | (state.level_time == 1) & (state.score > 0)  # a new level

        start = Game(_imagined(real), roads, forecast.road, bits, jnp.zeros(3, jnp.int32))
        own = ghost.astype(jnp.uint32)
        return repeat(
            tick, start, forecast.trust, own, bits, until=over, at_most=TICKS, unroll=UNROLL
        )

    def _her_step(
        self, game: Game, tick: jax.Array, trust: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        """Her next pose, and what is then left of the forecast."""
        mazes, lanes, state = self.rules.mazes, self.lanes, game.state

        def sees_ghost(state: State, pose: jax.Array, sight: jax.Array | int) -> jax.Array:
            gaps = (
                lanes.gap_to_oncoming(pose, state.ghosts),
                lanes.gap_to_leading(pose, state.ghosts),
            )
            return (is_dangerous(state) & (jnp.minimum(*gaps) < sight)).any()

        def decide(step: Any, state: State, bits: Bits, predicted: jax.Array, trust: Any) -> Any:
            (onward, road), here = step, state.pacman
            sight = jnp.where(predicted, SIGHT_WHILE_PREDICTED, SIGHT).astype(jnp.uint32)
            sight *= self.reflexes
            at_turn, bits = lanes.is_turn[here], randomness.nth(bits, 0)
            steered = predicted & ((bits & 0xFFFF) < trust * 0x10000)
            direction = bitset.choose(bits, mazes.exits[here].astype(jnp.uint32)[None], MOVES)
            direction = jnp.where(steered, (road & 3).astype(jnp.int32), direction)
            pose = jnp.where(at_turn, mazes.step[here, direction], onward)
            power_ahead = (lanes.to_power[onward] < sight) & ~mazes.is_fork[here]
            power_ahead &= bitset.contains(state.pills, lanes.next_power[onward])
            flees = ~power_ahead & sees_ghost(state, pose, sight)
            pose = jnp.where(flees, mazes.reverse[here], jnp.where(power_ahead, onward, pose))
            on_road = ~flees & (steered | ~at_turn)
            return pose, jnp.where(on_road, jnp.where(at_turn, road >> 2, road), NO_ROAD)

        onward = lanes.onward[state.pacman]
        predicted = (tick < PREDICTED_TICKS) & (game.forecast > NO_ROAD)
        eventful = lanes.is_turn[state.pacman] | sees_ghost(state, onward, SIGHT)
        return when(eventful, decide, (onward, game.forecast), state, game.bits, predicted, trust)

    def cost(self, real: State, end: Game) -> tuple[jax.Array, jax.Array]:
        """Her whole score, with frights weighted, and the total time, when a simulation ends."""
        mazes, state = self.rules.mazes, end.state
        same_level = state.level == real.level
        for_pills = real.points_left - jnp.where(same_level, state.points_left, 0)
        eaten = real.pills & ~jnp.where(same_level, state.pills, 0)
        power_pills = bitset.count(eaten & mazes.power_pills[self.rules.maze(real.level)])
        frights = state.score - for_pills + POWER_PILL_POINTS * power_pills
        return real.score + state.score + (FRIGHT_WEIGHT - 1) * frights, state.total_time

    def penalties(self, real: State, end: Game, ghost: jax.Array, road: jax.Array) -> jax.Array:
        """One for following a team-mate into a corridor, one for ending at a bad distance."""
        mazes, lanes = self.rules.mazes, self.lanes
        first_lane = lanes.fork[mazes.step[lanes.next_fork[real.ghosts[ghost]], road & 3]]
        mates = (np.arange(GHOSTS) != ghost) & (np.arange(GHOSTS) > 0) & is_dangerous(real)
        follows = (mates & (lanes.fork[real.ghosts] == first_lane)).any()
        her, own, timer = end.before
        distance = nearness(mazes, own, her)[jnp.asarray(MEASURES)[ghost]]
        misplaced = jnp.where(timer < 0, distance > TOO_FAR, distance < SAFE_TIMERS * timer)
        return follows.astype(jnp.int32) + misplaced


def rewards(least: jax.Array, score: jax.Array, time: jax.Array, penalties: jax.Array) -> jax.Array:
    """Inverse score and inverse time, each scaled by the least that it can be, and weighted."""
    score, time = score + SCORE_PENALTY * penalties, time + TIME_PENALTY * penalties
    inverses = least.astype(jnp.float32) / jnp.maximum(jnp.stack([score, time]), least)
    return inverses * WEIGHTS


def _imagined(state: State) -> State:
    """With one life and no score, no extra life can hide a death."""
    zero = jnp.int32(0)
    return state._replace(score=zero, lives=zero + 1, wait_timer=jnp.zeros_like(state.wait_timer))


def _calm(bits: Bits) -> Chance:
    return Chance(jnp.bool_(False), randomness.digits(bits, DRAWS, GHOSTS))
