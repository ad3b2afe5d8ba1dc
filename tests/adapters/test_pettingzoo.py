import copy
import itertools

import numpy as np
import pytest
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, seed_test
from pettingzoo.test.state_test import test_parallel_env as check_parallel_state

from jaxgames.adapters import pettingzoo_env

# The checkers warn of matters of style.
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]


def copier(env):
    """Return a constructor of envs that share this one's programs, but not its random state."""
    seeds = itertools.count(1000)

    def construct():
        copied = copy.deepcopy(env)
        copied.reset(seed=next(seeds))
        return copied

    return construct


def test_pettingzoos_checkers_pass_on_ms_pacman():
    env = pettingzoo_env("ms_pacman", max_ticks=40)
    assert env.possible_agents == ["pacman", "ghosts_0", "ghosts_1", "ghosts_2", "ghosts_3"]
    parallel_api_test(env, 100)
    check_parallel_state(env)
    assert env.metadata["render_fps"] == 25
    parallel_seed_test(copier(env), 10)


def test_pettingzoos_checkers_pass_on_ghostbusters_and_turns_go_round():
    env = pettingzoo_env("ghostbusters")
    api_test(env, 200)
    seed_test(copier(env), 20)
    env.reset(seed=0)
    order, paid = [], {}
    for agent in env.agent_iter():
        seen, paid[agent], terminated, _, info = env.last()
        order.append(agent)
        env.step(None if terminated else seen["action_mask"].argmax())
        assert info == {}
    assert order[:7] == [*env.possible_agents, "ghost"]
    assert abs(paid["ghost"]) == 1 and paid["busters_4"] == -paid["ghost"]


def test_pettingzoos_state_shows_a_critic_the_hidden_ghost():
    env = pettingzoo_env("ghostbusters", encoding="vector")
    env.reset(seed=0)
    env.step(env.last()[0]["action_mask"].argmax())
    state, ghosts, busters = env.state(), *(env.observe(a)["observation"] for a in env.agents[:2])
    assert env.state_space.contains(state) and np.array_equal(state, ghosts)
    assert state[:199].sum() == 1 and busters[:199].sum() == 0
