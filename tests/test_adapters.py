import gymnasium
import jax
import jax.numpy as jnp
import mctx
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, seed_test
from pettingzoo.test.state_test import test_parallel_env as check_parallel_state

import jaxgames
from jaxgames.adapters import IDS, gymnasium_env, mctx_functions, pettingzoo_env
from tests import toy
from tests.helpers import keys

# The checkers warn of matters of style.
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]


@pytest.mark.parametrize("name", ["MsPacManGhosts", "GhostbustersBusters"])
def test_gymnasiums_checker_passes(name):
    env = gymnasium.make(f"jaxgames/{name}-v0", render_mode="rgb_array").unwrapped
    check_env(env)
    assert env.metadata["render_fps"] == pytest.approx(25 if "PacMan" in name else 1 / 0.3)
    _, info = env.reset(seed=1)
    assert np.array_equal(env.action_masks(), info["action_mask"].ravel())
    assert {f"jaxgames/{name}-v0" for name in IDS} <= set(gymnasium.registry)
    with pytest.raises(ValueError, match="integers below"):
        env.step(env.action_space.sample() + 99)


def test_a_vector_env_hands_back_each_ending_and_then_begins_anew():
    env = gymnasium_env(toy.Nim(stones=3), "first", toy.Always(), num_envs=2)
    first, _ = env.reset(seed=0)
    seen, rewards, terminated, *_ = env.step(np.array([2, 0]))
    assert (
        rewards.tolist() == [1, 0]
        and terminated.tolist() == [True, False]
        and seen[0].argmax() == 0
    )
    seen, rewards, terminated, _, info = env.step(np.array([2, 0]))
    assert rewards.tolist() == [0, 1] and terminated.tolist() == [False, True]
    assert np.array_equal(seen[0], first[0]) and not info["illegal"].any()


def test_a_registered_vector_env_gives_the_known_win_rate():
    env = gymnasium.make_vec("jaxgames/Ghostbusters-v0", 256, opponent="random", encoding="report")
    env, generator = (
        gymnasium.wrappers.vector.RecordEpisodeStatistics(env, 1000),
        np.random.default_rng(0),
    )
    _, info = env.reset(seed=0)
    for _ in range(120):
        mask = info["action_mask"]
        *_, info = env.step((mask * (1 + generator.random(mask.shape))).argmax(axis=1))
    assert abs(np.mean(np.array(env.return_queue) > 0) - 0.70) < 0.06


def test_pettingzoos_checkers_pass_on_ms_pacman():
    env = pettingzoo_env("ms_pacman", max_ticks=40)
    assert env.possible_agents == ["pacman", "ghosts_0", "ghosts_1", "ghosts_2", "ghosts_3"]
    parallel_api_test(env, 100)
    check_parallel_state(env)
    assert env.metadata["render_fps"] == 25
    parallel_seed_test(lambda: pettingzoo_env("ms_pacman", max_ticks=40), 10)


def test_pettingzoos_checkers_pass_on_ghostbusters_and_turns_go_round():
    env = pettingzoo_env("ghostbusters")
    api_test(env, 200)
    seed_test(lambda: pettingzoo_env("ghostbusters"), 20)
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


class KeyKeeper(toy.Always):
    def init(self, key):
        return jax.random.key_data(key)


def test_mctxs_root_gives_the_opponent_no_key_that_dealt_or_sampled_the_state():
    functions, key = mctx_functions("ghostbusters", "busters", KeyKeeper()), jax.random.key(0)
    env, deal_keys = functions.env.env, jax.random.split(key, 4096)
    dealt = jax.vmap(env.reset)(deal_keys)
    views = jax.vmap(lambda state: env.view(state, "busters"))(dealt)
    games = functions.root(None, key, views).embedding
    for guess in (
        jax.vmap(env.reset)(games.memory),
        jax.vmap(env.sample_state)(views, games.memory),
    ):
        for state in (dealt, games.inner):
            assert np.mean(guess.stations[:, 0] == state.stations[:, 0]) < 0.11  # 1 in 13 at most


def test_mctxs_gumbel_search_plays_whole_games_legally_and_well():
    env = jaxgames.make("ghostbusters")
    network = jaxgames.agent(env, "ghost", "dqn")

    def evaluate(network, view):
        values = network.analyse((), view, jax.random.key(0)).values
        return 100 * values, values.max()

    functions = mctx_functions(env, "ghost", "chase_total", evaluate)
    versus = functions.env

    def turn(games, key):
        views = jax.vmap(versus.view)(games)
        root, invalid = functions.root(network, key, views), functions.invalid_actions(views)
        found = mctx.gumbel_muzero_policy(network, key, root, functions.recurrent, 4, invalid)
        games, steps = jax.vmap(versus.step)(
            games, functions.action(found.action), jax.random.split(key, 16)
        )
        return games, steps.illegal

    games, illegal = jax.lax.scan(turn, jax.vmap(versus.reset)(keys(16)), keys(24, 1))
    assert not illegal.any() and versus.done(games).all() and versus.score(games).mean() > 0.5


def test_a_teams_moves_are_one_action_for_mctx():
    functions = mctx_functions("ms_pacman", "ghosts")
    views = jax.vmap(functions.env.view)(jax.vmap(functions.env.reset)(keys(1)))
    legal = jnp.flatnonzero(~functions.invalid_actions(views)[0])
    assert functions.action(legal).tolist() == [[1, 4, 4, 4], [3, 4, 4, 4]]
