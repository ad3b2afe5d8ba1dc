"""Steps and rollouts beside Jumanji's PacMan, and the tree alone beside mctx.

pip install ".[peers]" && python benchmarks/peers.py
"""

from functools import partial

import jax
import jax.numpy as jnp
import pairs

import jaxgames
from jaxgames.arena import game as arena
from jaxgames.bench import searching, stepping
from jaxgames.bench.scene import keys, our_scene
from jaxgames.bench.timing import Stopwatch, Work
from jaxgames.ops.batching import update_where

GAMES, TREES = 1024, 256


def jumanji_pacman(steps: int = 100) -> Work:
    """Jumanji's PacMan in a scan, with random legal actions made ahead and no reset."""
    import jumanji

    env = jumanji.make("PacMan-v1")
    first = jax.jit(jax.vmap(env.reset))(jax.random.split(jax.random.key(0), GAMES))

    def choose(game, key):
        mask = game[1].observation.action_mask
        action = jax.random.categorical(key, jnp.where(mask, 0.0, -jnp.inf))
        return jax.vmap(env.step)(game[0], action), action

    def step(states, actions):
        states, timestep = jax.vmap(env.step)(states, actions)
        return states, (timestep.reward, timestep.step_type)

    actions = jax.lax.scan(choose, first, jax.random.split(jax.random.key(1), steps))[1]
    play = jax.jit(partial(jax.lax.scan, step))
    return Work(partial(play, first[0], actions), lambda _: steps * GAMES)


def mctx_trees(simulations: int) -> Work:
    """mctx's MuZero search on the same trivial game, with the same limit on depth."""
    import mctx

    game, zeros, priors = searching.TrivialGame(), jnp.zeros(TREES), jnp.zeros((TREES, 4))

    def recurrent(_, key, actions, positions):
        positions = game.follow(positions, actions, key)
        values = jax.vmap(game.rollout, (0, None))(positions, key)[:, 0]
        return mctx.RecurrentFnOutput(
            reward=zeros, discount=zeros + 1, prior_logits=priors, value=values
        ), positions

    @jax.jit
    def search(key):
        positions = jax.random.bits(key, TREES)
        root = mctx.RootFnOutput(prior_logits=priors, value=zeros, embedding=positions)
        policy = partial(mctx.muzero_policy, max_depth=searching.TREE_DEPTH)
        return policy((), key, root, recurrent, simulations).action

    return Work(partial(search, jax.random.key(0)), lambda _: TREES * simulations)


def guct_ticks(games: int = 2) -> Work:
    """The ticks that the default team simulates in 60 real ones, from well into a game."""
    env = jaxgames.make("ms_pacman")
    agents = jaxgames.agent(env, "pacman", "cautious"), jaxgames.agent(env, "ghosts", "guct")
    stretch = partial(update_where, jnp.bool_(True), partial(arena.play_rounds, env, 60))
    play = jax.jit(jax.vmap(lambda game: stretch(game, agents)))
    under_way = jax.vmap(partial(arena.begin, env, agents, jnp.uint32(0)))(jnp.arange(games))
    for _ in range(4):
        under_way = play(under_way)
    before = under_way.memories[1].ticks
    return Work(partial(play, under_way), lambda end: int((end.memories[1].ticks - before).sum()))


def main() -> None:
    """Run every comparison."""
    pairs.begin()
    gauge = Stopwatch(jumanji_pacman())
    for game, length in (("ms_pacman", 300), ("ghostbusters", 100)):
        scene = our_scene(game)
        first = jax.vmap(scene.env.reset)(keys(GAMES))
        works = {
            "step": stepping.steps(scene.env, first, length),
            "step, mid-game": stepping.step(scene, GAMES),
            "rollout": searching.rollouts(scene.env, first),
            "rollout, mid-game": searching.rollout(scene, GAMES),
        }
        for name, work in works.items():
            pairs.compare(f"{game} {name}", Stopwatch(work), "Jumanji", gauge)
    pairs.compare("ms_pacman guct", Stopwatch(guct_ticks()), "Jumanji", gauge)
    for size in (64, 1024):
        ours, theirs = Stopwatch(searching.trees(size, TREES)), Stopwatch(mctx_trees(size))
        pairs.compare(f"tree {size}", ours, "mctx", theirs)


if __name__ == "__main__":
    main()
