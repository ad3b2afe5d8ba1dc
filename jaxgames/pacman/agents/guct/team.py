"""The `guct` team. Pinky, Inky and Sue each grow a tree for their next fork; Blinky has a rule."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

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
from jaxgames.pacman.agents.guct.predictor import (
    Predictor,
    empty_predictor,
    forget_samples,
    update_predictor,
)
from jaxgames.pacman.agents.guct.roads import LONGEST_ROAD, NO_ROAD, RoadSimulator, SearchState
from jaxgames.pacman.agents.guct.simulation import (
    BLINKY,
    DISTANCE_KIND,
    SAFE_TIMERS,
    SIMULATED_TICKS,
    Forecast,
    Simulation,
    reward_parts,
)
from jaxgames.pacman.agents.scripted import masked_argmin, three_distances
from jaxgames.pacman.env import MsPacMan
from jaxgames.pacman.maze.directions import DIRECTIONS, MOVES, NEUTRAL, direction_mask
from jaxgames.pacman.maze.lanes import lanes_of
from jaxgames.pacman.maze.tables import NO_POSE
from jaxgames.pacman.rules import GHOSTS, State, is_edible
from jaxgames.search import mcts
from jaxgames.search.agent import MOST_SIMULATIONS, best_move, wave_option, wave_width
from jaxgames.search.descent import Plan, descend
from jaxgames.search.selection import UCB1
from jaxgames.search.tree import ROOT, Tree, empty_tree

TREES = GHOSTS - 1
TICKS_TO_FILL = 10  # a tree is full after this many ticks' simulations
EXPAND_AFTER = 5  # the visits after which a leaf is expanded
LEAST_VISITS = 50  # with fewer at its root, a ghost falls back on a rule


class TeamMemory(NamedTuple):
    """What the team keeps from tick to tick. Checkpoints of format 1 store these fields by name."""

    trees: Tree  # with an axis of 3 in front, for ghosts 1 to 3
    roots: jax.Array  # int32[3] the pose of the fork that each tree is for, or NO_POSE
    least: jax.Array  # int32[3, 2] the score and the time when each tree was begun
    predictor: Predictor
    era: jax.Array  # int32[2] the lives and the level on the last tick
    simulations: jax.Array  # float32[] the simulations run so far
    ticks: jax.Array  # float32[] the ticks played in those simulations


class _TreeTask(NamedTuple):
    """One ghost's search on this tick."""

    tree: Tree
    root: jax.Array  # int32[] the pose of its fork
    least: jax.Array  # int32[2] the score and the time when the tree was begun
    ghost: jax.Array  # int32[] from 1 to 3
    growing: jax.Array  # bool[] whether the tree is to get more simulations


class _Scene(NamedTuple):
    """What all the simulations of one tick share."""

    state: State
    roads: jax.Array  # uint32[4] the best road in each ghost's tree when the tick began
    forecast: Forecast


class _Growth(NamedTuple):
    """The result of one ghost's search on this tick."""

    tree: Tree
    ticks: jax.Array  # float32[] the ticks played in its simulations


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
        return self.simulations * SIMULATED_TICKS

    @property
    def _plan(self) -> Plan:
        """How a tree grows on one tick: by default in one wave, if it is kept for the next."""
        wave = wave_width(self.wave, self.simulations, 1 if self.keep_trees else TICKS_TO_FILL)
        return Plan(UCB1(self.exploration), self.simulations, wave, LONGEST_ROAD, EXPAND_AFTER)

    def init(self, key: PRNGKey) -> TeamMemory:
        trees = jax.tree.map(lambda x: jnp.stack([x] * TREES), self._empty_tree())
        roots, least = jnp.full(TREES, NO_POSE, jnp.int32), jnp.ones((TREES, 2), jnp.int32)
        era = jnp.ones(2, jnp.int32)
        return TeamMemory(
            trees, roots, least, empty_predictor(), era, jnp.float32(0), jnp.float32(0)
        )

    @jax.jit
    def act(
        self, memory: TeamMemory, view: View[State], key: PRNGKey
    ) -> tuple[TeamMemory, jax.Array]:
        check_view(view, [self.side])
        memory = self._think(memory, view, key)
        legal = self.env.legal_actions(view)
        values, visits = self._root_statistics(memory, legal)
        by_tree = best_move(values, visits, legal)
        searched = visits.sum(axis=1) >= min(LEAST_VISITS, self.simulations)
        requests = jnp.where(searched, by_tree, self._requests_by_rule(view.known))
        return memory, jnp.where(self.env.rules.ghosts_with_choice(view.known), requests, NEUTRAL)

    @jax.jit
    def analyse(self, memory: TeamMemory, view: View[State], key: PRNGKey) -> Analysis:
        """Return the mean reward and the visits of each move. `act` takes the best mean.

        A ghost that has no tree or no choice gives the move that it makes the trees' mean reward.
        """
        memory, requests = self.act(memory, view, key)
        legal = self.env.legal_actions(view)
        values, visits = self._root_statistics(memory, legal)
        trees = memory.trees
        overall = trees.totals[:, ROOT].sum() / jnp.maximum(trees.visits[:, ROOT].sum(), 1)
        made = jnp.where(requests[:, None] == NEUTRAL, legal, requests[:, None] == np.arange(MOVES))
        unsearched = ~visits.any(axis=1)[:, None]
        return Analysis(jnp.where(made & unsearched, overall, values), visits)

    def _empty_tree(self) -> Tree:
        """Return a new tree. Its range of values is 0 to 1, so `exploration` is the paper's C."""
        tree = empty_tree(TICKS_TO_FILL * self.simulations // EXPAND_AFTER, len(DIRECTIONS))
        return tree._replace(lowest=jnp.zeros(2, jnp.float32), highest=jnp.ones(2, jnp.float32))

    def _think(self, memory: TeamMemory, view: View[State], key: PRNGKey) -> TeamMemory:
        """Return the memory after this tick's learning and search, if the game is not over."""

        def think(memory: TeamMemory, state: State, bits: Bits) -> TeamMemory:
            memory = self._observe(memory, state)
            return self._search(memory, state, self._forecast(memory, state, bits), bits)

        return update_where(~self.env.done(view), think, memory, view.known, randomness.bits(key))

    def _observe(self, memory: TeamMemory, state: State) -> TeamMemory:
        """Learn from her move, and begin a tree for each ghost whose next fork is a new one."""
        mazes, era = self.env.mazes, jnp.stack([state.lives, state.level])
        died_or_new_level = (era[0] < memory.era[0]) | (era[1] != memory.era[1])
        predictor = select(died_or_new_level, forget_samples(memory.predictor), memory.predictor)
        if self.predictor:
            learn = partial(update_predictor, self.env.rules)
            predictor = when(mazes.is_on_tile(state.pacman), learn, predictor, state)

        def restart[T](old: T, stale: jax.Array, new: T) -> T:
            return select(stale, new, old)

        roots = jnp.where(state.returning, NO_POSE, lanes_of(mazes).next_fork[state.ghosts])[1:]
        stale = (roots != memory.roots) | died_or_new_level | (not self.keep_trees)
        now = jnp.maximum(jnp.stack([state.score, state.total_time]), 10)  # 0 would void a reward
        fresh = jax.tree.map(lambda x: x[None], (self._empty_tree(), now))
        trees, least = when(stale.any(), restart, (memory.trees, memory.least), stale, fresh)
        return memory._replace(trees=trees, roots=roots, least=least, predictor=predictor, era=era)

    def _forecast(self, memory: TeamMemory, state: State, bits: Bits) -> Forecast:
        """Return her predicted road, or none if the predictor is not ready or no tree needs it."""

        def forecast(_: Forecast, predictor: Predictor, state: State, bits: Bits) -> Forecast:
            return self._simulation.forecast(predictor, state, bits)

        nothing = Forecast(jnp.uint32(NO_ROAD), jnp.float32(0))
        if not self.predictor:
            return nothing
        wanted = memory.predictor.ready & self._growing(memory).any()
        return when(wanted, forecast, nothing, memory.predictor, state, bits)

    @property
    def _simulation(self) -> Simulation:
        return Simulation(self.env.rules, self.reflexes)

    def _growing(self, memory: TeamMemory) -> jax.Array:
        """Return bool[3]: the trees that have a root and are not yet full."""
        visits = memory.trees.visits[:, ROOT].sum(axis=1)
        return (memory.roots != NO_POSE) & (visits < TICKS_TO_FILL * self.simulations)

    def _search(
        self, memory: TeamMemory, state: State, forecast: Forecast, bits: Bits
    ) -> TeamMemory:
        """Run one tick's simulations in each tree that is still growing."""

        def search_one(task: _TreeTask, bits: Bits, scene: _Scene) -> _Growth:
            unchanged, bits = _Growth(task.tree, jnp.float32(0)), randomness.nth(bits, -task.ghost)
            args = task.root, bits, task.ghost, task.least, scene
            return when(task.growing, self._grow, unchanged, *args)

        growing, ghosts = self._growing(memory), jnp.arange(1, GHOSTS, dtype=jnp.int32)
        tasks = _TreeTask(memory.trees, memory.roots, memory.least, ghosts, growing)
        scene = _Scene(state, self._best_roads(memory, bits), forecast)
        trees, ticks = map_in_parallel(search_one, tasks, bits, scene)
        return memory._replace(
            trees=trees,
            simulations=memory.simulations + self.simulations * growing.sum(dtype=jnp.float32),
            ticks=memory.ticks + ticks.sum(),
        )

    def _grow(
        self,
        growth: _Growth,
        root: jax.Array,
        bits: Bits,
        ghost: jax.Array,
        least: jax.Array,
        scene: _Scene,
    ) -> _Growth:
        """Return one ghost's tree after `simulations` more."""
        evaluator = mcts.LeafEvaluator(Partial(self._leaf_value, ghost, least, scene))
        simulator = RoadSimulator(self.env.mazes)
        tree, means = mcts.search(self._plan, simulator, evaluator, root, bits, growth.tree)
        return _Growth(tree, means[2] * self.simulations)

    def _leaf_value(
        self, ghost: jax.Array, least: jax.Array, scene: _Scene, leaf: SearchState, bits: Bits
    ) -> jax.Array:
        """Simulate a ghost's road. Return float32[3]: each side's reward, and the ticks played."""
        simulation, state = self._simulation, scene.state
        roads = jnp.where(np.arange(GHOSTS) == ghost, leaf.road, scene.roads)
        end = simulation.play(state, roads, scene.forecast, ghost, bits)
        score, time = simulation.score_and_time(state, end)
        penalties = simulation.penalties(state, end, ghost, leaf.road) * self.penalties
        parts = reward_parts(least, score, time, penalties)
        value = parts[0] * self.score_reward + parts[1] * self.time_reward
        return jnp.stack([1 - value, value, time - state.total_time], dtype=jnp.float32)

    def _best_roads(self, memory: TeamMemory, bits: Bits) -> jax.Array:
        """Return uint32[4]: the road of best means in each ghost's tree. Blinky has none."""
        if not self.shared_trees:
            return jnp.full(GHOSTS, NO_ROAD)
        simulator, greedy = RoadSimulator(self.env.mazes), Plan(UCB1(0), 1, 1, LONGEST_ROAD)

        def best_road(tree_and_root: tuple[Tree, jax.Array], bits: Bits) -> jax.Array:
            tree, root = tree_and_root
            end = descend(greedy, simulator, tree, simulator.sample(root, bits), bits)
            return jnp.where(tree.visits[ROOT].any(), end.position.road, NO_ROAD)

        return jnp.append(NO_ROAD, map_in_parallel(best_road, (memory.trees, memory.roots), bits))

    def _root_statistics(self, memory: TeamMemory, legal: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Return the [4, 5] mean rewards and visits of the moves. The unvisited have -inf."""
        padding = (1, 0), (0, 1)  # Blinky has no tree, and neutral no edge
        visits = jnp.where(legal, jnp.pad(memory.trees.visits[:, ROOT], padding), 0)
        means = jnp.pad(memory.trees.totals[:, ROOT], padding) / jnp.maximum(visits, 1)
        return jnp.where(visits > 0, means, -jnp.inf), visits

    def _requests_by_rule(self, state: State) -> jax.Array:
        """Return int32[4]: each ghost's move without a tree.

        A ghost approaches her, or flees while it is edible and near. Blinky makes for her next
        junction, or for the one behind her if a team-mate is coming at her.
        """
        mazes, lanes, her = self.env.mazes, lanes_of(self.env.mazes), state.pacman
        poses = mazes.step[state.ghosts[:, None], DIRECTIONS]  # [ghost, direction]
        to_her = three_distances(mazes, poses, her)[DISTANCE_KIND, np.arange(GHOSTS)]
        is_cut_off = (lanes.gap_to_oncoming(her, state.ghosts[1:]) <= lanes.to_fork[her]).any()
        junction = lanes.next_fork[jnp.where(is_cut_off, mazes.reverse[her], her)]
        goals = junction, mazes.reverse[junction]  # the junction, and the last node before it
        to_junction = sum(mazes.distance(poses[BLINKY], goal) for goal in goals)

        is_blinky = np.arange(GHOSTS) == BLINKY
        is_near = SAFE_TIMERS * state.edible_timer >= mazes.distance(state.ghosts, her)
        flees = is_edible(state) & is_near
        approach = jnp.where(is_blinky[:, None], to_junction, to_her)
        costs = jnp.where(flees[:, None], -to_her, approach)
        requests = masked_argmin(costs, direction_mask(mazes.options[state.ghosts]))
        return requests if self.blinky_rule else jnp.where(is_blinky, NEUTRAL, requests)
