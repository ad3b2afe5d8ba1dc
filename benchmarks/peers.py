"""Time jaxgames beside Jumanji and mctx, in one process pinned to one core.

    pip install ".[peers]" && python benchmarks/peers.py

Our samples and the peer's alternate, and each pair gives one ratio.
"""

import os
import statistics
from functools import partial

import jax
import jax.numpy as jnp

from jaxgames.bench import cases
from jaxgames.bench.timing import Stopwatch, Work, hardware

GAMES, TREES, PAIRS = 1024, 256, 7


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

    game, zeros, priors = cases.TrivialGame(), jnp.zeros(TREES), jnp.zeros((TREES, 4))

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
        policy = partial(mctx.muzero_policy, max_depth=cases.TREE_DEPTH)
        return policy((), key, root, recurrent, simulations).action

    return Work(partial(search, jax.random.key(0)), lambda _: TREES * simulations)


def compare(name: str, peer_name: str, peer: Stopwatch) -> None:
    """Print both rates, and the median and range of their ratio."""
    ours = Stopwatch(cases.all_cases()[name][1](GAMES))
    pairs = [(ours.sample(), peer.sample()) for _ in range(PAIRS)]
    own_rate, peer_rate = (statistics.median(rates) / 1e6 for rates in zip(*pairs, strict=True))
    ratios = sorted(own / theirs for own, theirs in pairs)
    print(
        f"{name:22}{own_rate:6.3g}M/s  {peer_name:8}{peer_rate:7.3g}M/s  "
        f"{statistics.median(ratios):.1f} times ({ratios[0]:.1f} to {ratios[-1]:.1f})",
        flush=True,
    )


def main() -> None:
    """Run every comparison."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # before JAX starts its threads
    print(hardware())
    gauge = Stopwatch(jumanji_pacman())
    for game in ("ms_pacman", "ghostbusters"):
        for work in ("step", "rollout"):
            compare(f"{game} {work}", "Jumanji", gauge)
    compare("ms_pacman guct", "Jumanji", gauge)
    for simulations in (64, 1024):
        compare(f"tree {simulations}", "mctx", Stopwatch(mctx_trees(simulations)))


if __name__ == "__main__":
    main()
