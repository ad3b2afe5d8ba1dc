"""Cases for the parts of a search: random rollouts, and the tree alone."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial

from jaxgames.bench.scene import Scene, keys
from jaxgames.bench.timing import Work
from jaxgames.core.env import Env
from jaxgames.ghostbusters.agents import rollout as ghostbusters
from jaxgames.ghostbusters.env import Ghostbusters
from jaxgames.ghostbusters.rules import Ending, State
from jaxgames.ops import randomness
from jaxgames.ops.batching import update_where
from jaxgames.ops.types import Bits, PyTree
from jaxgames.pacman.agents import rollout as pacman
from jaxgames.pacman.env import MsPacMan
from jaxgames.search import mcts
from jaxgames.search.agent import wave_width
from jaxgames.search.descent import Plan
from jaxgames.search.selection import UCB1
from jaxgames.search.simulator import Simulator
from jaxgames.search.tree import ROOT

TREE_DEPTH, ROLLOUT_TICKS = 16, 400


def rollouts(env: Env, first: PyTree) -> Work:
    """Return random rollouts from these states: some ticks of Ms Pac-Man, or whole Ghostbusters."""
    if isinstance(env, MsPacMan):
        call = _as_searches_run(partial(pacman.rollout, env.rules, ticks=ROLLOUT_TICKS), first)
        return Work(call, lambda end: int((end.total_time - first.total_time).sum()))
    assert isinstance(env, Ghostbusters)

    def turns(state: State) -> jax.Array:
        """Count turns. A last round in which the busters got stuck counts as its least, two."""
        last = np.where(state.ending == Ending.BUSTERS_STUCK, 2, state.player + 1)
        return (state.round - 1) * (1 + env.busters) + last

    call = _as_searches_run(partial(ghostbusters.rollout, env.rules), first)
    return Work(call, lambda end: int((turns(end) - turns(first) + 1).sum()))


def rollout(scene: Scene, games: int) -> Work:
    """Return random rollouts from states in mid-game."""
    return rollouts(scene.env, scene.states(games))


class TrivialGame(Simulator[jax.Array]):
    """A game of four moves and no end. Its position and value are a hash of the moves so far."""

    @property
    def edges(self) -> int:
        return 4

    def sample(self, root: jax.Array, bits: Bits) -> jax.Array:
        return root

    def legal_edges(self, position: jax.Array) -> tuple[jax.Array, jax.Array]:
        return jnp.int32(0), jnp.ones(self.edges, bool)

    def step(self, position: jax.Array, edge: jax.Array | None, bits: Bits) -> jax.Array:
        assert edge is not None  # it has no rollouts
        return randomness.nth(position, edge)

    def done(self, position: jax.Array) -> jax.Array:
        return jnp.bool_(False)

    def value(self, position: jax.Array, bits: Bits) -> jax.Array:
        """Return float32[2], a value for each side."""
        return position.astype(jnp.float32) * 2.0**-32 * np.array([1, -1], np.float32)


def trees(simulations: int, games: int, wave: int = 0) -> Work:
    """Return searches of `TrivialGame`, by default in as many waves as a registered game's."""
    plan = Plan(UCB1(0.7), simulations, wave_width(wave, simulations, 16), TREE_DEPTH)

    def root_visits(_: jax.Array, bits: Bits) -> jax.Array:
        game = TrivialGame()
        evaluator = mcts.LeafEvaluator(Partial(game.value))
        return mcts.search(plan, game, evaluator, bits, bits).tree.visits[ROOT]

    call = _as_searches_run(root_visits, jnp.zeros((games, 4), jnp.int32))
    return Work(call, lambda _: games * simulations)


def _as_searches_run[T](function: Callable[[T, Bits], T], first: T) -> Callable[[], T]:
    """Return a call of `function` on a batch, compiled in the same form as a search."""
    batch = jax.jit(jax.vmap(partial(update_where, jnp.bool_(True), function)))
    return partial(batch, first, jax.vmap(randomness.bits)(keys(len(jax.tree.leaves(first)[0]))))
