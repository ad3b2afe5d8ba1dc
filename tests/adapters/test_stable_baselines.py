import copy
import importlib.util
import pickle
import sys
import types

import numpy as np
import pytest

from jaxgames.adapters import sb3_env, stable_baselines
from tests.adapters.dice import GAMES, DiceNim, dice_env, sharing_programs


class VecEnv:
    """The concrete part of the base class, for where PyTorch is not installed."""

    def __init__(self, num_envs, observation_space, action_space):
        self.num_envs, self.observation_space = num_envs, observation_space
        self.action_space, self.metadata, self._options = action_space, {}, [{}] * num_envs
        self._reset_seeds()

    def _reset_seeds(self):
        self._seeds = [None] * self.num_envs

    def _get_indices(self, indices):
        return range(self.num_envs) if indices is None else np.atleast_1d(indices)

    def seed(self, seed):
        self._seeds = list(range(seed, seed + self.num_envs))

    def step(self, actions):
        self.step_async(actions)
        return self.step_wait()


@pytest.fixture
def base(monkeypatch):
    name = "stable_baselines3.common.vec_env"
    if importlib.util.find_spec("stable_baselines3") is None:
        monkeypatch.setitem(sys.modules, name, types.SimpleNamespace(VecEnv=VecEnv))
    yield importlib.import_module(name).VecEnv
    stable_baselines.vec_env_class.cache_clear()


def test_a_vec_env_plays_single_games_and_resets_each_as_it_ends(base):
    env, single = sb3_env(DiceNim(), num_envs=GAMES), dice_env()
    sharing_programs(env._envs)
    singles = [copy.deepcopy(single) for _ in range(GAMES)]
    assert isinstance(env, base) and env.observation_space == single.observation_space
    env.seed(4)
    firsts = [each.reset(seed=4 + game)[0] for game, each in enumerate(singles)]
    assert np.array_equal(env.reset(), firsts)
    env, endings = pickle.loads(pickle.dumps(env)), 0
    # test_copies.py checks that the programs in a pickle compile again and play the same.
    env._envs._engine._programs = dice_env(num_envs=GAMES)._engine._programs
    for _ in range(10):
        observations, rewards, ended, infos = env.step(np.zeros(GAMES, int))
        for game, each in enumerate(singles):
            observation, reward, terminated, *_ = each.step(0)
            assert (rewards[game], ended[game]) == (reward, terminated)
            assert infos[game]["TimeLimit.truncated"] is False
            assert ("terminal_observation" in infos[game]) == terminated
            if terminated:
                assert np.array_equal(infos[game]["terminal_observation"], observation)
                observation, endings = each.reset()[0], endings + 1
            assert np.array_equal(observations[game], observation)
        masks = [each.action_masks() for each in singles]
        assert np.array_equal(env.env_method("action_masks"), masks)
    assert endings >= GAMES
    env.set_attr("label", "last", -1)
    assert env.get_attr("label", GAMES - 1) == ["last"]
    assert env.env_is_wrapped(object) == [False] * GAMES
