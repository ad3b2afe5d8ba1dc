import jax
import mctx
import numpy as np
import pytest

import jaxgames
from jaxgames.adapters import mctx_functions
from tests import toy
from tests.helpers import keys

pytestmark = pytest.mark.slow


class KeyKeeper(toy.Always):
    def init(self, key):
        return jax.random.key_data(key)


def test_mctxs_root_gives_the_opponent_no_key_that_dealt_or_sampled_the_state():
    functions = mctx_functions("ghostbusters", "busters", KeyKeeper())
    env = functions.env.env

    @jax.jit
    def truths_and_guesses(key):
        dealt = jax.vmap(env.reset)(jax.random.split(key, 4096))
        views = jax.vmap(lambda state: env.view(state, "busters"))(dealt)
        games = functions.root(None, key, views).embedding
        guesses = jax.vmap(env.reset)(games.memory), jax.vmap(env.sample_state)(views, games.memory)
        return [[each.stations[:, 0] for each in part] for part in ((dealt, games.inner), guesses)]

    truths, guesses = jax.device_get(truths_and_guesses(jax.random.key(0)))
    for guess in guesses:
        for truth in truths:
            assert np.mean(guess == truth) < 0.11  # chance is 1 in 13 at most


@pytest.mark.optimised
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

    @jax.jit
    def play():
        games, illegal = jax.lax.scan(turn, jax.vmap(versus.reset)(keys(16)), keys(24, 1))
        return illegal, versus.done(games), versus.score(games)

    illegal, done, scores = jax.device_get(play())
    assert not illegal.any() and done.all() and scores.mean() > 0.5


def test_a_teams_moves_are_one_action_for_mctx():
    functions = mctx_functions("ms_pacman", "ghosts")
    first_views = jax.vmap(lambda key: functions.env.view(functions.env.reset(key)))
    invalid = jax.jit(lambda: functions.invalid_actions(first_views(keys(1))))()
    legal = np.flatnonzero(~np.asarray(invalid)[0])
    assert functions.action(legal).tolist() == [[1, 4, 4, 4], [3, 4, 4, 4]]
