"""What is timed. Each case makes its `Work` for a number of games. Only live steps count."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxgames.api import playing as api
from jaxgames.arena import game as arena
from jaxgames.bench.timing import Work
from jaxgames.core import randomness
from jaxgames.core.batching import game_by_game
from jaxgames.core.env import Env
from jaxgames.ghostbusters import rollout as ghostbusters
from jaxgames.ghostbusters.env import Ghostbusters
from jaxgames.ghostbusters.rules import Ending
from jaxgames.learn import spread
from jaxgames.learn.agent import untrained
from jaxgames.learn.config import Config
from jaxgames.learn.dqn import DQN
from jaxgames.pacman import rollout as pacman
from jaxgames.pacman.env import MsPacMan
from jaxgames.search import mcts
from jaxgames.search.simulator import Playable

TREE_DEPTH = 16


def _keys(*shape: int) -> jax.Array:
    return jax.random.split(jax.random.key(len(shape)), shape)


@partial(jax.jit, static_argnames=("games", "steps"))
def _random_play(env: Env[Any], games: int, steps: int) -> tuple[Any, jax.Array]:
    """The states before each step of random legal play, and the actions."""

    def step(state: Any, key: jax.Array) -> tuple[Any, Any]:
        word = randomness.word(randomness.fold(key, 0))
        action = randomness.choose(word, env.legal_actions(state))
        return env.step(state, action, key)[0], (state, action)

    return lax.scan(jax.vmap(step), jax.vmap(env.reset)(_keys(games)), _keys(steps, games))[1]


def steps(env: Env[Any], length: int, games: int) -> Work:
    """`vmap(env.step)` in a scan, with keys and random legal actions made ahead."""
    states, actions = _random_play(env, games, length)
    live = int((~jax.vmap(jax.vmap(env.done))(states)).sum())

    @jax.jit
    def play(first: Any, actions: jax.Array, keys: jax.Array) -> Any:
        return lax.scan(lambda s, given: jax.vmap(env.step)(s, *given), first, (actions, keys))

    first = jax.tree.map(lambda column: column[0], states)
    return Work(partial(play, first, actions, _keys(length, games)), lambda _: live)


def _as_searches_run(function: Callable[..., Any], starts: Any, games: int) -> Callable[[], Any]:
    batch = jax.jit(jax.vmap(partial(game_by_game, jnp.bool_(True), function)))
    return partial(batch, starts, jax.vmap(randomness.word)(_keys(games)))


def pacman_rollouts(games: int) -> Work:
    """400 ticks from the beginning."""
    env = MsPacMan()
    play = partial(pacman.rollout, env.rules, ticks=400)
    call = _as_searches_run(play, jax.vmap(env.reset)(_keys(games)), games)
    return Work(call, lambda ends: int(ends.total_time.sum()))


def ghostbusters_rollouts(games: int) -> Work:
    """Whole games. A last round in which the busters got stuck counts as two turns, its least."""
    env = Ghostbusters()

    def turns(ends: Any) -> int:
        last = np.where(ends.ending == Ending.BUSTERS_STUCK, 2, ends.player + 1)
        return int(((ends.round - 1) * (1 + env.rules.busters) + last).sum())

    play = partial(ghostbusters.rollout, env.rules)
    return Work(_as_searches_run(play, jax.vmap(env.reset)(_keys(games)), games), turns)


class TrivialGame(Playable[jax.Array]):
    """Four moves and no end. A position is a hash of the moves so far, and so is its value."""

    @property
    def edges(self) -> int:
        return 4

    def sample(self, view: Any, word: jax.Array) -> jax.Array:
        return jnp.asarray(view)

    def options(self, position: jax.Array) -> tuple[jax.Array, jax.Array]:
        return jnp.int32(0), jnp.ones(self.edges, bool)

    def follow(self, position: jax.Array, edge: jax.Array, word: jax.Array) -> jax.Array:
        return randomness.nth(position, edge)

    def done(self, position: jax.Array) -> jax.Array:
        return jnp.bool_(False)

    def rollout(self, position: jax.Array, word: jax.Array) -> jax.Array:
        return position.astype(jnp.float32) * 2.0**-32 * np.array([1, -1], np.float32)


def trees(simulations: int, games: int) -> Work:
    """The tree alone, one for every four games."""
    count = max(1, games // 4)

    def root_visits(_: jax.Array, word: Any) -> jax.Array:
        game = TrivialGame()
        tree = mcts.search(game, game.rollout, word, word, simulations, TREE_DEPTH, 0.7)
        return tree.visits[mcts.ROOT]

    call = _as_searches_run(root_visits, jnp.zeros((count, 4), jnp.int32), count)
    return Work(call, lambda visits: int(visits.sum()))


def searches(env: Env[Any], side: str, simulations: int, games: int) -> Work:
    """An `mcts` agent's decisions in the course of play, one for every sixteen games."""
    agent: Any = api.agent(env, side, "mcts", simulations=simulations)
    count = max(1, games // 16)
    states = _random_play(env, max(count, 16), min(env.max_steps, 300))[0]
    views = jax.vmap(partial(env.view, side=side))(
        jax.tree.map(lambda column: lax.collapse(column, 0, 2), states)
    )
    due = np.flatnonzero(jax.jit(jax.vmap(agent.due))(views))
    chosen = np.random.default_rng(0).choice(due, count)
    views = jax.tree.map(lambda column: column[chosen], views)
    act = jax.jit(jax.vmap(agent.act))
    return Work(partial(act, (), views, _keys(count)), lambda _: count * simulations)


def guct(games: int) -> Work:
    """The ticks that the default team simulates in 60 real ones, from well into a game."""
    env, count = MsPacMan(), max(1, games // 512)
    agents = api.agent(env, "pacman", "cautious"), api.agent(env, "ghosts", "guct")

    @partial(jax.jit, static_argnums=0)
    def play(ticks: int, games: arena.Game) -> arena.Game:
        stretch = partial(game_by_game, jnp.bool_(True), partial(arena.play_rounds, env, ticks))
        return jax.vmap(stretch, (0, None))(games, agents)

    under_way = jax.vmap(partial(arena.begin, env, agents, jnp.uint32(0)))(jnp.arange(count))
    for _ in range(4):
        under_way = play(60, under_way)
    before = under_way.memories[1].ticks
    return Work(
        partial(play, 60, under_way), lambda end: int((end.memories[1].ticks - before).sum())
    )


def match(env: Env[Any], agent0: str, agent1: str, games: int) -> Work:
    """Whole games through `jaxgames.match`."""
    call = partial(api.match, env, agent0, agent1, games)
    return Work(call, lambda result: int(result.lengths.sum()))


def training(env: Env[Any], side: str, opponent: str, games: int) -> Work:
    """Chunks of DQN training at the default settings, with one sample for each decision."""
    sizes = {"games": games, "batch_size": max(1, games // 4), "replay_size": 128 * games}
    config = Config.of(env, side, "default", sizes)
    rival = api.agent(env, env.sides[1 - env.side_index(side)], opponent)
    dqn = DQN.against(untrained(env, side, config), [rival], config)
    mesh = spread.training_mesh(dqn)
    learning, chunks = spread.init(mesh, dqn), 0

    def chunk() -> Any:
        nonlocal learning, chunks
        learning, totals = spread.train_chunk(mesh, dqn, learning, np.int32(chunks * config.chunk))
        chunks += 1
        return totals

    return Work(chunk, lambda _: config.chunk_steps)


def all_cases() -> dict[str, tuple[str, Callable[[int], Work]]]:
    """Each case by name, with its unit."""
    maze, board = MsPacMan(), Ghostbusters()
    cases: dict[str, tuple[str, Callable[[int], Work]]] = {
        "ms_pacman step": ("ticks", partial(steps, maze, 300)),
        "ms_pacman rollout": ("ticks", pacman_rollouts),
        "ms_pacman guct": ("ticks", guct),
        "ms_pacman match": ("ticks", partial(match, maze, "nonreverse", "legacy")),
        "ghostbusters step": ("turns", partial(steps, board, 100)),
        "ghostbusters rollout": ("turns", ghostbusters_rollouts),
        "ghostbusters match": ("turns", partial(match, board, "evade", "chase_total")),
        "ghostbusters train": ("decisions", partial(training, board, "ghost", "chase_total")),
    }
    for size in (64, 1024):
        cases[f"tree {size}"] = "simulations", partial(trees, size)
        for env in (maze, board):
            for side in env.sides:
                name = f"{env.name} mcts {side} {size}"
                cases[name] = "simulations", partial(searches, env, side, size)
    return dict(sorted(cases.items(), key=lambda case: case[0].rstrip("0123456789")))
