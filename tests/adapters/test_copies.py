import copy
import pickle

import cloudpickle
import pytest
from gymnasium.utils.env_checker import data_equivalence

import jaxgames
from jaxgames import registry
from jaxgames.adapters import gymnasium_env, pettingzoo_env
from tests.adapters.dice import GAMES, DiceNim, dice_env
from tests.helpers import python


def pickled(env):
    return pickle.loads(pickle.dumps(env))


def play_gymnasium(env, steps):
    """Play the first legal moves, game after game, and return all that was shown."""
    shown, shape = [], (*env.action_space.shape, -1)
    for _ in range(steps):
        shown.append(env.step(env.action_masks().reshape(shape).argmax(axis=-1)))
        if not hasattr(env, "num_envs") and (shown[-1][2] or shown[-1][3]):
            shown.append(env.reset())
    return shown


def play_in_turns(env, steps):
    shown = []
    for _ in range(steps):
        if any(env.terminations.values()):
            env.reset()
        shown.append((env.agent_selection, env.last(), env.state()))
        env.step(env.last()[0]["action_mask"].argmax())
    return shown


def play_together(env, steps):
    return [(env.step({"pacman": 3}), env.state()) for _ in range(steps)]


def check_copies(env, play):
    env.reset(seed=3)
    play(env, 2)
    copies = copy.deepcopy(env), pickled(pickled(env))
    expected = play(env, 12)
    for each in copies:
        assert data_equivalence(play(each, 12), expected, exact=True)


@pytest.mark.parametrize("num_envs", [None, GAMES])
def test_a_copy_of_a_gymnasium_env_plays_on_as_the_original_does(num_envs):
    check_copies(dice_env(num_envs=num_envs), play_gymnasium)


def test_a_copy_of_a_pettingzoo_env_plays_on_as_the_original_does():
    check_copies(pettingzoo_env(DiceNim()), play_in_turns)


@pytest.mark.slow
def test_a_copy_of_a_parallel_env_plays_on_as_the_original_does():
    check_copies(pettingzoo_env("ms_pacman", encoding="vector"), play_together)


@pytest.mark.slow
def test_a_pickle_needs_no_file_that_the_adapter_was_made_from(tmp_path):
    shipped = registry._shipped_weights(jaxgames.make("ghostbusters"), "ghost")
    weights = tmp_path / "ghost.safetensors"
    weights.write_bytes(shipped.read_bytes())
    env = gymnasium_env("ghostbusters", "busters", weights, encoding="report")
    weights.unlink()
    check_copies(env, play_gymnasium)


def test_every_agent_of_ours_can_be_pickled_as_an_opponent():
    for game in ("ms_pacman", "ghostbusters"):
        env = jaxgames.make(game)
        for side in env.sides:
            agents = [jaxgames.agent(env, side, n) for n in registry.playable(env, side)]
            loaded = cloudpickle.loads(cloudpickle.dumps(agents))
            assert list(map(type, loaded)) == list(map(type, agents))


@pytest.mark.slow
def test_async_workers_play_as_sync_ones_in_a_script_that_has_used_jax(tmp_path):
    script = tmp_path / "with_no_main_guard.py"
    script.write_text("""
import gymnasium, jax.numpy as jnp, numpy as np
import jaxgames.adapters, tests.adapters.dice

def play(envs):
    shown = [envs.reset(seed=1)[0]]
    shown += [envs.step(np.zeros(2, int))[1] for _ in range(10)]
    envs.close()
    return [each.tolist() for each in shown]

jnp.arange(3).sum().block_until_ready()
name = "jaxgames/Ghostbusters-v0"
options = {"game": "dice_nim", "side": "first"}
forked = {"vector_kwargs": {"context": "fork"}}
expected = play(gymnasium.make_vec(name, 2, **options))
print(play(gymnasium.make_vec(name, 2, "async", **options, **forked)) == expected)
used = gymnasium.make(name, **options)
used.reset()
print(play(gymnasium.vector.AsyncVectorEnv([lambda: used] * 2, context="fork")) == expected)
""")
    assert python(script) == "True\nTrue\n"
