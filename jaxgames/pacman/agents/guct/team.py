"""The team: Pinky, Inky and Sue each grow a tree for their next fork, and Blinky follows a rule."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial

from jaxgames.core.agent import Agent, Analysis
from jaxgames.core.arguments import check_view
from jaxgames.core.game import View
from jaxgames.core.options import option
from jaxgames.ops import randomness
from jaxgames.ops.batching import map_in_parallel, update_where
from jaxgames.ops.control import select, when
from jaxgames.ops.devices import bytes_in, check_fits
from jaxgames.ops.types import Bits, PRNGKey
from jaxgames.pacman.agents.guct import predictor as knn
from jaxgames.pacman.agents.guct import simulation
from jaxgames.pacman.agents.guct.simulation import (
    LONGEST_ROAD,
    MEASURES,
    NO_ROAD,
    Forecast,
    Simulation,
)
from jaxgames.pacman.agents.scripted import DIRECTIONS, directions_in, first_least, nearness
from jaxgames.pacman.env import MsPacMan
from jaxgames.pacman.maze.lanes import lanes_of
from jaxgames.pacman.maze.tables import MOVES, NEUTRAL, NO_POSE, Mazes
from jaxgames.pacman.rules import GHOSTS, State, is_edible
from jaxgames.search import mcts
from jaxgames.search.agent import MOST_SIMULATIONS, best_move, wave_option, wave_width
from jaxgames.search.descent import Plan, descend
from jaxgames.search.selection import UCB1
from jaxgames.search.simulator import Simulator
from jaxgames.search.tree import ROOT, Tree, empty_tree

BLINKY, TREES = 0, GHOSTS - 1
TICKS_TO_FILL = 10  # a tree is full after this many ticks' simulations
EXPAND_AFTER = 5  # visits
LEAST_VISITS = 50  # with fewer, a ghost falls back on a rule


class Memory(NamedTuple):
    """What the team keeps from tick to tick. Trees have an axis in front, for ghosts 1 to 3."""

    trees: Tree
    roots: jax.Array  # int32[3] the fork that each tree is for
    least: jax.Array  # int32[3, 2] the score and the time when it was begun
    predictor: knn.Predictor
    era: jax.Array  # int32[2] the lives and the level on the last tick
    simulations: jax.Array  # float32[] run so far,
    ticks: jax.Array  # float32[] and the ticks played in them


class _Growth(NamedTuple):
    tree: Tree
    ticks: jax.Array  # float32[] played in its simulations on this tick


class Route(NamedTuple):
    """A fork, and the road that leads to it from the root."""

    fork: jax.Array
    road: jax.Array


@dataclass(frozen=True, eq=False)
class Corridors(Simulator[Route]):
    """One ghost's choices alone: nodes are forks and edges are corridors."""

    mazes: Mazes

    @property
    def edges(self) -> int:
        return NEUTRAL

    def sample(self, root: jax.Array, bits: Bits) -> Route:
        return Route(root, jnp.uint32(NO_ROAD))

    def options(self, position: Route) -> tuple[jax.Array, jax.Array]:
        return jnp.int32(1), directions_in(self.mazes.options[position.fork])

    def follow(self, position: Route, edge: jax.Array | None, bits: Bits) -> Route:
        assert edge is not None  # the game is played only once the road is known
        fork = lanes_of(self.mazes).next_fork[self.mazes.step[position.fork, edge]]
        return Route(fork, simulation.extend(position.road, edge))

    def done(self, position: Route) -> jax.Array:
        return jnp.bool_(False)


@dataclass(frozen=True)
class Guct(Agent):
    """ICE gUCT: three trees of corridors, a rule for Blinky and a predictor of her moves."""

    env: MsPacMan
    simulations: int = option(
        400, "simulations for each tree on each tick", 1, MOST_SIMULATIONS // 10
    )
    exploration: float = option(1.0, "UCB1's constant", 0, 100)
    predictor: bool = option(True, "steer the simulated Ms Pac-Man by the predictor at first")
    reflexes: bool = option(True, "let her turn from ghosts and make for power pills")
    shared_trees: bool = option(True, "let the other two ghosts follow their trees in a simulation")
    score_reward: bool = option(True, "reward a low score")
    time_reward: bool = option(True, "reward a short simulation")
    penalties: bool = option(True, "penalise following a team-mate, and a bad distance from her")
    blinky_rule: bool = option(True, "send Blinky to her next junction; otherwise he wanders")
    keep_trees: bool = option(True, "keep trees from tick to tick; otherwise begin afresh on each")
    wave: int = wave_option()

    fusable = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_fits({"the trees; lower simulations": self.workspace})

    @property
    def workspace(self) -> int:
        memory = jax.eval_shape(self.init, randomness.KEY_SPEC)
        state = jax.eval_shape(self.env.reset, randomness.KEY_SPEC)
        return 2 * bytes_in(memory) + 4 * TREES * self._plan.wave * bytes_in(state)

    @property
    def effort(self) -> int:
        return self.simulations * simulation.TICKS

    @property
    def _plan(self) -> Plan:
        """A tree that is kept grows over several ticks, so by default a tick has one wave."""
        wave = wave_width(self.wave, self.simulations, 1 if self.keep_trees else TICKS_TO_FILL)
        return Plan(UCB1(self.exploration), self.simulations, wave, LONGEST_ROAD, EXPAND_AFTER)

    def init(self, key: PRNGKey) -> Memory:
        trees = jax.tree.map(lambda x: jnp.stack([x] * TREES), self._empty_tree())
        roots, least = jnp.full(TREES, NO_POSE, jnp.int32), jnp.ones((TREES, 2), jnp.int32)
        return Memory(trees, roots, least, knn.blank(), least[0], jnp.float32(0), jnp.float32(0))

    @jax.jit
    def act(self, memory: Memory, view: View[State], key: PRNGKey) -> tuple[Memory, jax.Array]:
        check_view(view, [self.side])
        memory = self._think(memory, view, key)
        legal = self.env.legal_actions(view)
        values, visits = self._read(memory, legal)
        by_tree = best_move(values, visits, legal)
        searched = visits.sum(axis=1) >= min(LEAST_VISITS, self.simulations)
        requests = jnp.where(searched, by_tree, self._by_rule(view.known))
        return memory, jnp.where(self.env.rules.due(view.known), requests, NEUTRAL)

    @jax.jit
    def analyse(self, memory: Memory, view: View[State], key: PRNGKey) -> Analysis:
        """Return the mean reward and the visits of each move. `act` takes the best mean.

        A ghost that has no tree or no choice gives the move that it makes the trees' mean reward.
        """
        memory, requests = self.act(memory, view, key)
        values, visits = self._read(memory, legal := self.env.legal_actions(view))
        trees = memory.trees
        overall = trees.totals[:, ROOT].sum() / jnp.maximum(trees.visits[:, ROOT].sum(), 1)
        made = jnp.where(requests[:, None] == NEUTRAL, legal, requests[:, None] == np.arange(MOVES))
        return Analysis(jnp.where(made & ~visits.any(axis=1)[:, None], overall, values), visits)

    def _empty_tree(self) -> Tree:
        """Rewards lie from 0 to 1, so with this range `exploration` is the paper's C."""
        tree = empty_tree(TICKS_TO_FILL * self.simulations // EXPAND_AFTER, NEUTRAL)
        return tree._replace(lowest=jnp.zeros(2, jnp.float32), highest=jnp.ones(2, jnp.float32))

    def _think(self, memory: Memory, view: View[State], key: PRNGKey) -> Memory:
        def think(memory: Memory, state: State, bits: Bits) -> Memory:
            memory = self._watch(memory, state)
            return self._search(memory, state, self._forecast(memory, state, bits), bits)

        return update_where(~self.env.done(view), think, memory, view.known, randomness.bits(key))

    def _watch(self, memory: Memory, state: State) -> Memory:
        """Learn from her move, and begin a tree for each ghost whose next fork is a new one."""
        mazes, era = self.env.mazes, jnp.stack([state.lives, state.level])
        placed = (era[0] < memory.era[0]) | (era[1] != memory.era[1])
        predictor = select(placed, knn.forget(memory.predictor), memory.predictor)
        if self.predictor:
            on_tile = mazes.tile[state.pacman] < mazes.tiles
            predictor = when(on_tile, lambda *a: knn.observe(self.env.rules, *a), predictor, state)

        roots = jnp.where(state.returning, NO_POSE, lanes_of(mazes).next_fork[state.ghosts])[1:]
        stale = (roots != memory.roots) | placed | (not self.keep_trees)
        now = jnp.maximum(jnp.stack([state.score, state.total_time]), 10)
        fresh = jax.tree.map(lambda x: x[None], (self._empty_tree(), now))
        trees, least = when(
            stale.any(),
            lambda old, s, new: select(s, new, old),
            (memory.trees, memory.least),
            stale,
            fresh,
        )
        return memory._replace(trees=trees, roots=roots, least=least, predictor=predictor, era=era)

    def _forecast(self, memory: Memory, state: State, bits: Bits) -> Forecast:
        nothing = Forecast(jnp.uint32(NO_ROAD), jnp.float32(0))
        if not self.predictor:
            return nothing
        wanted = memory.predictor.ready & self._growing(memory).any()
        foresee = self._simulation.forecast
        return when(wanted, lambda _, *args: foresee(*args), nothing, memory.predictor, state, bits)

    @property
    def _simulation(self) -> Simulation:
        return Simulation(self.env.rules, self.reflexes)

    def _growing(self, memory: Memory) -> jax.Array:
        visits = memory.trees.visits[:, ROOT].sum(axis=1)
        return (memory.roots != NO_POSE) & (visits < TICKS_TO_FILL * self.simulations)

    def _search(self, memory: Memory, state: State, forecast: Forecast, bits: Bits) -> Memory:
        """One tick's simulations for each tree. Those that are full rest."""

        def turn(own: Any, bits: Bits, *shared: object) -> _Growth:
            tree, root, least, ghost, growing = own
            growth, bits = _Growth(tree, jnp.float32(0)), randomness.nth(bits, -ghost)
            return when(growing, self._grow, growth, root, bits, ghost, least, *shared)

        growing, ghosts = self._growing(memory), jnp.arange(1, GHOSTS, dtype=jnp.int32)
        each = memory.trees, memory.roots, memory.least, ghosts, growing
        trees, ticks = map_in_parallel(turn, each, bits, state, self._roads(memory, bits), forecast)
        return memory._replace(
            trees=trees,
            simulations=memory.simulations + self.simulations * growing.sum(dtype=jnp.float32),
            ticks=memory.ticks + ticks.sum(),
        )

    def _grow(self, growth: _Growth, root: jax.Array, bits: Bits, *scene: object) -> _Growth:
        evaluator = mcts.LeafEvaluator(Partial(self._reward, *scene))
        corridors = Corridors(self.env.mazes)
        tree, means = mcts.search(self._plan, corridors, evaluator, root, bits, growth.tree)
        return _Growth(tree, means[2] * self.simulations)

    def _reward(
        self,
        ghost: jax.Array,
        least: jax.Array,
        state: State,
        roads: jax.Array,
        forecast: Forecast,
        route: Route,
        bits: Bits,
    ) -> jax.Array:
        """Play a game in which a ghost takes a route. Return each side's reward, and the ticks."""
        imagined, roads = self._simulation, jnp.where(np.arange(GHOSTS) == ghost, route.road, roads)
        end = imagined.play(state, roads, forecast, ghost, bits)
        score, time = imagined.cost(state, end)
        faults = imagined.penalties(state, end, ghost, route.road) * self.penalties
        parts = simulation.rewards(least, score, time, faults)
        value = parts[0] * self.score_reward + parts[1] * self.time_reward
        return jnp.stack([1 - value, value, time - state.total_time], dtype=jnp.float32)

    def _roads(self, memory: Memory, bits: Bits) -> jax.Array:
        """uint32[4]: the best road in each ghost's tree. Blinky has none."""
        if not self.shared_trees:
            return jnp.full(GHOSTS, NO_ROAD)
        corridors, greedy = Corridors(self.env.mazes), Plan(UCB1(0), 1, 1, LONGEST_ROAD)

        def road(own: tuple[Tree, jax.Array], bits: Bits) -> jax.Array:
            tree, root = own
            end = descend(greedy, corridors, tree, corridors.sample(root, bits), bits)
            return jnp.where(tree.visits[ROOT].any(), end.position.road, NO_ROAD)

        return jnp.append(NO_ROAD, map_in_parallel(road, (memory.trees, memory.roots), bits))

    def _read(self, memory: Memory, legal: jax.Array) -> tuple[jax.Array, jax.Array]:
        shape = (1, 0), (0, 1)  # Blinky has no tree, and neutral no edge
        visits = jnp.where(legal, jnp.pad(memory.trees.visits[:, ROOT], shape), 0)
        means = jnp.pad(memory.trees.totals[:, ROOT], shape) / jnp.maximum(visits, 1)
        return jnp.where(visits > 0, means, -jnp.inf), visits

    def _by_rule(self, state: State) -> jax.Array:
        """Approach her, or flee while edible and near. Blinky makes for her next junction."""
        mazes, lanes, her = self.env.mazes, lanes_of(self.env.mazes), state.pacman
        after = mazes.step[state.ghosts[:, None], DIRECTIONS]
        apart = nearness(mazes, after, her)[MEASURES, np.arange(GHOSTS)]
        met = (lanes.gap_to_oncoming(her, state.ghosts[1:]) <= lanes.to_fork[her]).any()
        junction = lanes.next_fork[jnp.where(met, mazes.reverse[her], her)]
        to_junction = sum(
            mazes.distance(after[BLINKY], p) for p in (junction, mazes.reverse[junction])
        )
        is_blinky = np.arange(GHOSTS) == BLINKY
        flees = is_edible(state) & (3 * state.edible_timer >= mazes.distance(state.ghosts, her))
        cost = jnp.where(flees[:, None], -apart, jnp.where(is_blinky[:, None], to_junction, apart))
        requests = first_least(cost, directions_in(mazes.options[state.ghosts]))
        return requests if self.blinky_rule else jnp.where(is_blinky, NEUTRAL, requests)
