"""Our control flow under JAX's other transformations: closures under `vmap`, and `shard_map`."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh, PartitionSpec

import jaxgames
from jaxgames.ops.batching import update_where
from jaxgames.ops.control import repeat, when
from jaxgames.wrappers import AutoReset, EpisodeStatistics, VersusOpponent
from tests.helpers import keys, python

FLAGS, NUMBERS = np.array([True, False, True]), np.array([2, 3, 5], np.int32)


@pytest.mark.parametrize(
    "form", [when, update_where, partial(update_where, fusable=False, fraction=0.5)]
)
def test_a_conditional_change_may_close_over_a_batched_value(form):
    def change(flag, number):
        return form(flag, lambda value: value * number, jnp.int32(10))

    for batched in (jax.vmap(change), jax.vmap(jax.jit(change))):
        assert batched(FLAGS, NUMBERS).tolist() == [20, 10, 50]


def test_a_loop_may_close_over_batched_values():
    def powers(base, limit):
        return repeat(lambda x, _: x * base, jnp.int32(1), until=lambda x: x > limit, at_most=4)

    assert jax.vmap(powers)(NUMBERS, np.array([99, 5, 0], np.int32)).tolist() == [16, 9, 1]
    assert jax.jit(powers)(3, 5) == 9


def sharded(function):
    mesh, games = Mesh(np.array(jax.devices()), ("games",)), PartitionSpec("games")
    return jax.shard_map(jax.vmap(function), mesh=mesh, in_specs=games, out_specs=games)


@pytest.mark.parametrize(
    ("game", "side", "opponent"),
    [("ms_pacman", "ghosts", "cautious"), ("ghostbusters", "busters", "dqn")],
)
def test_wrappers_and_opponents_pass_the_type_checks_of_shard_map(game, side, opponent):
    env = jaxgames.make(game)
    agent = jaxgames.agent(env, env.sides[0], opponent)
    env = EpisodeStatistics(AutoReset(VersusOpponent(env, side, agent, decisions_only=True)))

    def first_reward(key):
        return env.step(env.reset(key), env.idle(side), key)[1].reward

    games = jax.device_count()
    assert jax.eval_shape(sharded(first_reward), keys(games)).shape == (games,)


@pytest.mark.slow
def test_a_step_under_shard_map_gives_the_games_of_one_device():
    program = """
import jax, jaxgames
from tests.ops.test_transformations import sharded
from tests.helpers import keys, random_action, same

for env in map(jaxgames.make, ("ms_pacman", "scotland_yard")):
    states = jax.vmap(env.reset)(keys(4))
    actions = jax.vmap(lambda *each: random_action(env, *each))(states, keys(4, 1))
    inputs = states, actions, keys(4, 2)
    print(same(jax.jit(sharded(env.step))(*inputs), jax.jit(jax.vmap(env.step))(*inputs)))
"""
    assert python("-c", program, environment={"JAX_NUM_CPU_DEVICES": "2"}) == "True\nTrue\n"
