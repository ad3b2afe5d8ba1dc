"""The tree search as an agent."""

from dataclasses import dataclass
from typing import ClassVar, cast

import jax
import jax.numpy as jnp
from jax import lax
from jax.tree_util import Partial

from jaxgames.core.agent import Analysis, Memory, Searcher
from jaxgames.core.arguments import check_result, check_view
from jaxgames.core.game import View, has_choice
from jaxgames.core.options import option
from jaxgames.ops import randomness
from jaxgames.ops.batching import update_where
from jaxgames.ops.devices import bytes_in, check_fits
from jaxgames.ops.randomness import KEY_SPEC
from jaxgames.ops.types import Bits, Function, PRNGKey
from jaxgames.search.descent import Plan
from jaxgames.search.env_simulator import EnvSimulator
from jaxgames.search.mcts import LeafEvaluator, Result, search
from jaxgames.search.selection import UCB1, SelectionRule, check_rule
from jaxgames.search.simulator import GameSimulator, SearchPosition
from jaxgames.search.tree import ROOT, empty_tree

MOST_SIMULATIONS = 1_000_000_000
WIDEST_DEFAULT_WAVE = 1024

_GAME_DEFAULT = cast(int, None)  # an option with this default takes that of the game's own search
_BUDGET = ("simulations", "exploration", "depth")


def simulations_option(default: int) -> int:
    """Return the field of the option `simulations`, with this default."""
    return option(default, "simulations for each decision", 1, MOST_SIMULATIONS)


def exploration_option(default: float) -> float:
    """Return the field of the option `exploration`, with this default."""
    return option(default, "UCB1's constant, as a fraction of the range of values seen", 0, 100)


def depth_option(default: int) -> int:
    """Return the field of the option `depth`, with this default."""
    return option(default, "the most decisions on a path in the tree", 1, 256)


def wave_option() -> int:
    """Return the field of the option `wave`."""
    help = "simulations in flight at once; 1 is sequential, and 0 suits it to simulations"
    return option(0, help, 0, MOST_SIMULATIONS)


def wave_width(wave: int, simulations: int, waves: int) -> int:
    """Return the option `wave` or, for 0, the width that runs the simulations in so many waves."""
    return min(wave, simulations) or min(-(-simulations // waves), WIDEST_DEFAULT_WAVE)


@dataclass(frozen=True)
class Search(Searcher):
    """An agent that decides by Monte-Carlo tree search, as the game's `mcts` does.

    Subclass it and override `leaf_value` to change what a leaf is worth, or `selection_rule` to
    change how edges are chosen. Everything else stays as in the game's `mcts`, and so does each
    option that is left at None. A game with no search of its own gets random rollouts.
    """

    simulations: int = simulations_option(_GAME_DEFAULT)
    exploration: float = exploration_option(_GAME_DEFAULT)
    depth: int = depth_option(_GAME_DEFAULT)
    wave: int = wave_option()

    waves_per_decision: ClassVar[int | None] = None  # when `wave` is 0; None for the game's own
    has_own_leaf_value: ClassVar[bool] = False
    has_priors: ClassVar[bool] = False  # whether its simulator gives each node a `Prior`

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "leaf_value" in vars(cls):
            cls.has_own_leaf_value = True

    def __post_init__(self) -> None:
        budget = {name: getattr(self, name) for name in _BUDGET}
        if None in budget.values() or self.waves_per_decision is None:
            given = {name: value for name, value in budget.items() if value is not None}
            own = self._game_search_class(self.env, self.side, **given)
            vars(self).update({name: getattr(own, name) for name in _BUDGET})
        super().__post_init__()
        check_fits({"the tree; lower simulations": self.workspace})
        if type(self).selection_rule is not Search.selection_rule:
            check_rule(self.selection_rule, self.simulator.edges, self.has_priors)

    @property
    def own_defaults(self) -> dict[str, float]:
        """The value that each option takes if it is left at None."""
        return {name: getattr(self._game_search_class, name) for name in _BUDGET}

    @property
    def _game_search_class(self) -> type["Search"]:
        return cast(type[Search], self.env.search_class(self.side) or _ForAnyGame)

    @property
    def simulator(self) -> GameSimulator:
        """The game as this search simulates it."""
        return self._game_search_class(self.env, self.side).simulator

    @property
    def selection_rule(self) -> SelectionRule:
        """The rule that picks an edge at each node."""
        return UCB1(self.exploration)

    @property
    def plan(self) -> Plan:
        """The settings with which each decision's tree is grown."""
        wave = wave_width(
            self.wave,
            self.simulations,
            self.waves_per_decision or self._game_search_class.waves_per_decision or 1,
        )
        return Plan(self.selection_rule, self.simulations, wave, self.depth, fusable=self.fusable)

    @property
    def fusable(self) -> bool:
        return self.env.fusable

    @property
    def workspace(self) -> int:
        game, plan = self.simulator, self.plan
        tree = jax.eval_shape(lambda: empty_tree(plan.capacity, game.edges))
        state = jax.eval_shape(self.env.reset, KEY_SPEC)
        in_flight = 4 * plan.wave * (bytes_in(state) + 8 * plan.depth)
        return (
            2 * bytes_in(tree) + in_flight + game.keeps_positions * plan.capacity * bytes_in(state)
        )

    @property
    def effort(self) -> int:
        return 100 * self.simulations

    def due(self, view: View) -> jax.Array:
        return self.simulator.due(view)

    def without_search(self, view: View) -> jax.Array:
        return self.simulator.without_search(view)

    def leaf_value(self, position: SearchPosition, bits: Bits) -> jax.Array:
        """Return float32[2]: what a leaf is worth to each side.

        Args:
            position: The leaf. `position.state` is the game's state there, and `position.gained`
                is float32[2], each side's rewards since the root.
            bits: uint32[] random bits.
        """
        return self.simulator.leaf_value(position, bits)

    def grow(self, view: View, bits: Bits) -> Result:
        """Search from this view, and return the tree with the mean value of its simulations."""
        game = self.simulator
        if game.has_rollouts and not self.has_own_leaf_value:
            evaluator = LeafEvaluator(Partial(_end_value, game), after_rollout=True)
        else:
            evaluator = LeafEvaluator(Partial(_checked_leaf_value, self))
        return search(self.plan, game, evaluator, game.root(view), bits)

    @jax.jit
    def act(self, memory: Memory, view: View, key: PRNGKey) -> tuple[Memory, jax.Array]:
        check_view(view, [self.side])

        def decide(_: jax.Array, agent: Search, view: View, bits: Bits) -> jax.Array:
            values, visits = agent._root_statistics(agent.grow(view, bits), view)
            return best_move(visits, values, agent.env.legal_actions(view))

        return memory, self._search_if(self.due(view), decide, self.without_search(view), view, key)

    @jax.jit
    def analyse(self, memory: Memory, view: View, key: PRNGKey) -> Analysis:
        """Return the mean value and the visits of each move. `act` takes the most visited.

        A move that is the only one has the value of the position. For a side that has no turn,
        nothing is searched, and its idle move has the value 0.
        """

        def analysis(_: Analysis, agent: Search, view: View, bits: Bits) -> Analysis:
            return Analysis(*agent._root_statistics(agent.grow(view, bits), view))

        check_view(view, [self.side])
        env, legal = self.env, self.env.legal_actions(view)
        blank = Analysis(jnp.where(legal, jnp.float32(0), -jnp.inf), jnp.zeros_like(legal, "int32"))
        to_move = env.to_move(view.known)
        has_turn = to_move.any() if env.simultaneous else to_move[env.side_index(self.side)]
        return self._search_if(has_turn, analysis, blank, view, key)

    def _search_if[T](
        self, due: jax.Array, work: Function[T], default: T, view: View, key: PRNGKey
    ) -> T:
        """Return `work(default, self, view, bits)` if a search is due, and otherwise `default`."""
        args = self, view, randomness.bits(key)
        fraction = 0.25 if self.env.simultaneous else 1
        return update_where(
            due, work, default, *args, fusable=self.fusable, fraction=fraction, has_loops=True
        )

    def _root_statistics(self, result: Result, view: View) -> tuple[jax.Array, jax.Array]:
        """Return each move's mean value and visits, both in the shape of the side's mask.

        The components of an action, such as the four ghosts' moves, are decided one below another
        in the tree. So each is read at the node below the best move of the one before.
        """
        tree, all_choices = result.tree, self.simulator.choices(view)
        moves, node, components = all_choices.shape[-1], jnp.uint32(ROOT), []
        overall = result.value[self.env.side_index(self.side)]

        def row(array: jax.Array) -> jax.Array:
            return jnp.pad(array[node], (0, moves))[:moves]

        for choices in all_choices.reshape(-1, moves):
            decides = has_choice(choices)
            visits = jnp.where(decides, row(tree.visits), self.simulations) * choices
            means = jnp.where(decides, row(tree.totals) / jnp.maximum(visits, 1), overall)
            # Below a move that got no node, each choice still needs a finite value.
            unseen = choices & ~visits.any()
            components.append(
                (jnp.where(visits > 0, means, jnp.where(unseen, overall, -jnp.inf)), visits)
            )
            node = jnp.where(decides, row(tree.children)[best_move(visits, means, choices)], node)
        values, visits = (
            jnp.stack(x).reshape(all_choices.shape) for x in zip(*components, strict=True)
        )
        return values, visits


@dataclass(frozen=True)
class _ForAnyGame(Search):
    """The defaults and the simulator of a game that declares no search of its own."""

    simulations: int = simulations_option(256)
    exploration: float = exploration_option(0.7)
    depth: int = depth_option(16)

    waves_per_decision = 16

    @property
    def simulator(self) -> GameSimulator:
        return EnvSimulator(self.env, self.side, horizon=200)


def _end_value[P](game: GameSimulator[P], position: P, bits: Bits) -> jax.Array:
    return game.value(position)


def _checked_leaf_value(agent: Search, position: SearchPosition, bits: Bits) -> jax.Array:
    value = agent.leaf_value(position, bits)
    return check_result(f"{type(agent).__name__}.leaf_value", value, (2,))


def best_move(first: jax.Array, second: jax.Array, legal: jax.Array) -> jax.Array:
    """Return the legal move with the highest `first`, breaking ties by the highest `second`."""
    tied = legal & (first == jnp.where(legal, first, first.min()).max(axis=-1, keepdims=True))
    second = jnp.maximum(second.astype(jnp.float32), jnp.finfo(jnp.float32).min)
    return lax.argmax(jnp.where(tied, second, -jnp.inf), legal.ndim - 1, jnp.int32)
