"""What several test modules share."""

import functools
import os
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.ops import randomness

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"


def keys(count, seed=0):
    return jax.random.split(jax.random.key(seed), count)


def same(a, b):
    """Whether two pytrees hold equal arrays of equal types."""
    pairs = zip(jax.tree.leaves(a), jax.tree.leaves(b), strict=True)
    return jax.tree.structure(a) == jax.tree.structure(b) and all(
        x.dtype == y.dtype and np.array_equal(x, y) for x, y in pairs
    )


def row(tree, index):
    return jax.tree.map(lambda x: x[index], tree)


def random_action(env, state, key):
    return randomness.choose(randomness.bits(key), env.legal_actions(state))


@functools.cache
def random_games(env, games, steps, seed=0):
    """States [steps + 1, games] and time steps [steps, games] of random legal play."""

    def play(key):
        def step(state, key):
            action = random_action(env, state, jax.random.fold_in(key, 1))
            state, outcome = env.step(state, action, key)
            return state, (state, outcome)

        first = env.reset(key)
        states, outcomes = jax.lax.scan(step, first, jax.random.split(key, steps))[1]
        return jax.tree.map(lambda a, b: jnp.concatenate([a[None], b]), first, states), outcomes

    return jax.device_get(jax.jit(jax.vmap(play, out_axes=1))(keys(games, seed)))


def start(*arguments, environment=None, executable=sys.executable, **options):
    """Start Python on the checkout in a process of its own."""
    return subprocess.Popen(
        [executable, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": str(ROOT)} | (environment or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def finish(process, timeout=600):
    try:
        out, err = process.communicate(timeout=timeout)
    finally:
        process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def python(*arguments, **options):
    """Run Python to its end, which must be a success, and give its output."""
    result = finish(start(*arguments, **options))
    assert result.returncode == 0, result.stderr
    return result.stdout
