"""Time our steps and rollouts beside Jumanji's PacMan, and our search tree beside mctx's.

Run it with:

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
    """Return a scan of Jumanji's PacMan, with random legal actions made beforehand and no reset."""
    import jumanji

    env = jumanji.make("PacMan-v1")
    first = jax.jit(jax.vmap(env.reset))(jax.random.split(jax.random.key(0), GAMES))

    def play_randomly(carry, key):
        states, timestep = carry
        mask = timestep.observation.action_mask
        actions = jax.random.categorical(key, jnp.where(mask, 0.0, -jnp.inf))
        return jax.vmap(env.step)(states, actions), actions

    def replay(states, actions):
        states, timestep = jax.vmap(env.step)(states, actions)
        return states, (timestep.reward, timestep.step_type)

    actions = jax.lax.scan(play_randomly, first, jax.random.split(jax.random.key(1), steps))[1]
    play = jax.jit(partial(jax.lax.scan, replay))
    return Work(partial(play, first[0], actions), lambda _: steps * GAMES)


def mctx_trees(simulations: int) -> Work:
    """Return mctx's MuZero search of the game that `searching.trees` uses, to the same depth."""
    import mctx

    game, zeros, priors = searching.TrivialGame(), jnp.zeros(TREES), jnp.zeros((TREES, 4))

    def recurrent(_, key, actions, positions):
        positions = game.step(positions, actions, key)
        values = jax.vmap(game.value, (0, None))(positions, key)[:, 0]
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
    """Return 60 ticks of play against `guct`, in mid-game, counting the simulated ticks."""
    env = jaxgames.make("ms_pacman")
    agents = jaxgames.agent(env, "pacman", "cautious"), jaxgames.agent(env, "ghosts", "guct")
    play_chunk = partial(update_where, jnp.bool_(True), partial(arena.play_rounds, env, 60))
    play = jax.jit(jax.vmap(lambda game: play_chunk(game, agents)))
    in_progress = jax.vmap(partial(arena.begin, env, agents, jnp.uint32(0)))(jnp.arange(games))
    for _ in range(4):
        in_progress = play(in_progress)
    before = in_progress.memories[1].ticks
    return Work(partial(play, in_progress), lambda end: int((end.memories[1].ticks - before).sum()))


def main() -> None:
    """Run every comparison, and print a line for each."""
    pairs.begin()
    jumanji = Stopwatch(jumanji_pacman())
    for game, length in (("ms_pacman", 300), ("ghostbusters", 100)):
        scene = our_scene(game)
        first = jax.vmap(scene.env.reset)(keys(GAMES))
        works = {
            "step": stepping.scan_steps(scene.env, first, length),
            "step, mid-game": stepping.step(scene, GAMES),
            "rollout": searching.rollouts(scene.env, first),
            "rollout, mid-game": searching.rollout(scene, GAMES),
        }
        for name, work in works.items():
            pairs.compare(f"{game} {name}", Stopwatch(work), "Jumanji", jumanji)
    pairs.compare("ms_pacman guct", Stopwatch(guct_ticks()), "Jumanji", jumanji)
    for size in (64, 1024):
        ours, theirs = Stopwatch(searching.trees(size, TREES)), Stopwatch(mctx_trees(size))
        pairs.compare(f"tree {size}", ours, "mctx", theirs)


if __name__ == "__main__":
    main()
