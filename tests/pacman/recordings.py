"""Replaying games that were recorded from the competition's simulator."""

import functools

import jax
import numpy as np

import jaxgames
from jaxgames.pacman.rules import Chance
from tests.pacman.positions import START

CHUNK = 1000  # ticks


@functools.cache
def replay(path):
    """Return the recording, its env, and every state of our replay from its inputs."""
    game = dict(np.load(path))
    env = jaxgames.make("ms_pacman", level_limit=game["level_limit"].item())
    moves = [game[name].astype(np.int32) for name in ("pac_move", "ghost_moves")]
    chances = Chance(game["reversal"], game["ghost_draw"].clip(0).astype(np.int32))
    states = scan_in_chunks(_tick, env, START, (*moves, chances), len(game["score"]))
    return game, env, states


def scan_in_chunks(step, constant, carry, inputs, length):
    """Return the outputs of a scan of `step(constant, carry, input)`, compiled for any length."""
    chunks = -(-length // CHUNK)
    inputs = jax.tree.map(lambda x: np.resize(x, (chunks, CHUNK, *x.shape[1:])), inputs)
    outputs = []
    for chunk in range(chunks):
        carry, output = _scan(step, constant, carry, jax.tree.map(lambda x, i=chunk: x[i], inputs))
        outputs.append(output)
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:length], *outputs)


@functools.partial(jax.jit, static_argnames="step")
def _scan(step, constant, carry, inputs):
    return jax.lax.scan(functools.partial(step, constant), carry, inputs)


def _tick(env, state, inputs):
    return env.rules.tick(state, *inputs), state
