import signal

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgames
from jaxgames.api import training
from jaxgames.io.progress import Progress
from jaxgames.learn.agent import QAgent, untrained
from jaxgames.learn.algorithms import dqn
from jaxgames.learn.algorithms.replay import Transition
from jaxgames.learn.networks import Design, MoveScorer
from jaxgames.learn.runs import sharding
from jaxgames.ops import randomness
from tests import toy
from tests.helpers import keys, random_games, row, same

KEY = jax.random.key(0)
WORD = jnp.uint32(0)
NIM = toy.Nim(stones=2)  # taking three is illegal
VIEW = NIM.view(NIM.reset(KEY), "first")
SMALL = {"games": 64, "batch_size": 64, "replay_size": 4096, "evaluate_every": 0, "progress": False}


class Fixed(nn.Module):
    @nn.compact
    def __call__(self, observation):
        return self.param("values", nn.initializers.zeros, (3,))


def valuing(*values):
    return QAgent(NIM, "first", "one_hot", Fixed(), {"params": {"values": jnp.array(values)}})


def test_the_online_network_picks_and_the_target_network_values():
    transition = Transition(VIEW, 0, reward=1.0, discount=0.5, ended=False, next_view=VIEW)
    for illegal in (0.0, 1e6):
        target = valuing(8, 4, illegal)
        assert dqn.q_target(valuing(1, 2, illegal), target, transition, WORD) == 3
        assert dqn.q_target(None, target, transition, WORD) == 5


@pytest.mark.parametrize("epsilon", [0.0, 0.5, 1.0])
def test_a_huge_value_for_an_illegal_move_changes_no_choice(epsilon):
    explore = jax.vmap(dqn.explore, (None, None, None, 0))
    words = randomness.split(jnp.uint32(0), 4000)
    actions = [explore(valuing(1, 2, illegal), VIEW, epsilon, words) for illegal in (0.0, 1e6)]
    assert same(*actions) and actions[0].max() == 1
    assert abs((actions[0] == 0).mean() - epsilon / 2) < 0.03


def test_a_network_that_gives_nan_still_moves_legally():
    assert valuing(np.nan, -np.inf, 5.0).act((), VIEW, KEY)[1] in (0, 1)


@pytest.mark.parametrize("side", ["ghost", "busters"])
def test_scoring_only_legal_moves_equals_the_network_on_the_observation(side):
    env, network = jaxgames.make("ghostbusters"), MoveScorer(Design((16,)))
    views = jax.vmap(lambda s: env.view(s, side))(
        row(random_games(env, 16, 100)[0], (slice(40), 0))
    )
    observations, legal = jax.vmap(env.observe)(views), jax.vmap(env.legal_actions)(views)
    agent = QAgent(env, side, "moves", network, network.init(KEY, observations))
    expected = np.where(legal, network.apply(agent.weights, observations), -np.inf)
    np.testing.assert_allclose(
        jax.vmap(agent.analyse)((), views, keys(40)).values, expected, atol=1e-3
    )
    chosen = jax.vmap(agent.value_of)(views, expected.argmax(axis=1), jnp.zeros(40, jnp.uint32))
    np.testing.assert_allclose(chosen, expected.max(axis=1), atol=1e-3)


def learner(env, side, opponent, **settings):
    rival = jaxgames.agent(env, env.sides[1 - env.side_index(side)], opponent)
    config = jaxgames.Config(hidden=(8,), **settings)
    return dqn.DQN.against(untrained(env, side, config), [rival], config)


@pytest.mark.parametrize(
    ("env", "side", "discount"),
    # She is first asked after two ticks, and the game is cut off three ticks later.
    [(NIM, "first", 0), (jaxgames.make("ms_pacman", max_ticks=5), "pacman", 0.5**3)],
)
def test_stored_endings_bootstrap_on_truncation_alone(env, side, discount):
    trainer = learner(
        env, side, "random", games=4, batch_size=4, chunk=6, replay_size=24, discount=0.5
    )
    mesh = sharding.training_mesh(trainer)
    learning, _ = sharding.train_chunk(mesh, trainer, sharding.init(mesh, trainer), 0)
    buffer = jax.device_get(row(learning.experience.buffer, 0))
    ends = row(buffer, buffer.ended)
    assert len(ends.discount) >= 8 and set(ends.discount) == {discount}
    assert jax.vmap(env.done)(ends.next_view.known).all()
    assert not jax.vmap(jax.vmap(env.done))(buffer.view.known).any()


def test_a_chunk_does_not_copy_the_replay_buffer():
    trainer = learner(NIM, "first", "random", games=4, batch_size=4, replay_size=1_000_000)
    mesh = sharding.training_mesh(trainer)
    chunk = sharding.train_chunk.lower(mesh, trainer, sharding.state_shapes(mesh, trainer), 0)
    assert chunk.compile().memory_analysis().temp_size_in_bytes < 500_000


def test_it_learns_best_play_of_the_toy_game():
    env = jaxgames.make("nim")
    run = jaxgames.train(env, "first", "perfect", steps=40_000, epsilon=0.5, **SMALL)
    assert (
        toy.winning_actions(9, True)
        and jaxgames.match(env, run.agent, "perfect", games=4).mean == 1
    )
    assert run.metrics[-1]["win_rate"] > run.metrics[0]["win_rate"]


def test_a_seed_repeats_alone_or_among_others_and_two_differ():
    env, settings = toy.Nim(), SMALL | {"steps": 1024}
    first, again, second = (
        jaxgames.train(env, "second", seed=seed, **settings) for seed in (5, 5, 6)
    )
    assert same(first.agent, again.agent) and first.metrics == again.metrics
    assert not same(first.agent, second.agent)
    both = jaxgames.train(env, "second", seed=5, seeds=2, **settings)
    assert [entry["seed"] for entry in both.metrics] == [5, 6]
    for together, alone in zip(both.agents, (first.agent, second.agent), strict=True):
        chex.assert_trees_all_close(together, alone, atol=1e-3)


def test_x64_and_the_key_style_change_nothing():
    def trained():
        return jaxgames.train(toy.Nim(), "first", steps=1024, **SMALL)

    expected = trained()
    with jax.enable_x64(), jax.legacy_prng_key("error"):
        found = trained()
    chex.assert_trees_all_close(found.agent, expected.agent, atol=1e-4)
    chex.assert_trees_all_equal_dtypes(found.agent, expected.agent)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"replay_size": 10**12}, r"GiB is for the replay buffer; lower replay_size"),
        ({"batch_size": 2**24, "hidden": (4096,)}, "lower batch_size"),
        ({"replay_size": 10}, "at least games x n_step"),
        ({"discount": 2}, "discount must be a number from 0 to 1"),
        ({"gamma": 1}, "unknown training option 'gamma'; choose from seed"),
        ({"preset": "report"}, "unknown preset 'report'; choose from default"),
        ({"reward": "praise"}, "unknown reward 'praise'; choose from game"),
        ({"loss": "l1"}, "choose from huber, rmse"),
        ({"start": "perfect"}, "start must be a trained agent"),
        ({"encoding": "pixels"}, "choose from one_hot"),
        ({"network": nn.Dense(7)}, r"values of shape \(3,\), not \(7,\)"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(settings, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        jaxgames.train(NIM, "first", out=tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("side", ["first", "second"])
def test_an_opponents_illegal_action_stops_training(side):
    with pytest.raises(ValueError, match="opponent chose an illegal action"):
        jaxgames.train(toy.Nim(), side, toy.Always(99), steps=1, **SMALL)


def test_ctrl_c_gives_back_a_run_that_has_no_folder(monkeypatch):
    monkeypatch.setattr(Progress, "update", lambda *_: signal.raise_signal(signal.SIGINT))
    assert [row["steps"] for row in jaxgames.train(NIM, "first", **SMALL).metrics] == [1024]


@pytest.mark.slow
def test_the_busters_learn_to_catch_a_random_ghost():
    env = jaxgames.make("ghostbusters")
    run = jaxgames.train(env, "busters", "random", steps=500_000, progress=False)
    assert jaxgames.match(env, "random", run.agent, games=2000, seed=1).high < 0.05


def test_the_target_network_is_copied_only_every_few_updates():
    settings = {"games": 4, "batch_size": 4, "chunk": 1, "updates": 1}
    trainer = learner(NIM, "first", "random", target_rate=1, target_period=3, **settings)
    mesh = sharding.training_mesh(trainer)
    learning, copied = sharding.init(mesh, trainer), []
    for number in range(6):
        learning, _ = sharding.train_chunk(mesh, trainer, learning, number)
        copied.append(same(learning.brain.weights, learning.brain.target_weights))
    assert copied == [False, False, True] * 2


def test_the_rmse_and_its_gradient_by_hand():
    trainer = dqn.DQN.against(valuing(0, 0, 0), [toy.Always()], jaxgames.Config(loss="rmse"))
    weights = valuing(0.0, 0.0, 0.0).weights
    views = jax.tree.map(lambda x: jnp.stack([x, x]), VIEW)
    batch = Transition(views, jnp.arange(2), jnp.array([1.0, 7.0]), jnp.zeros(2), None, views)
    brain, words = dqn.Brain(weights, weights, None, None, None), jnp.zeros(2, jnp.uint32)
    alone = jax.vmap(lambda _: trainer.gradient(brain, batch, words), axis_name="games")
    gradient, (loss, _) = row(alone(jnp.zeros(1)), 0)
    assert loss == 5
    np.testing.assert_allclose(gradient["params"]["values"], [-0.1, -0.7, 0], rtol=1e-6)


def test_a_run_can_stop_by_games_and_start_from_another():
    first = jaxgames.train(toy.Nim(), "first", episodes=500, **SMALL)
    ended = np.cumsum([entry["games"] for entry in first.metrics])
    assert ended[-2] < 500 <= ended[-1]
    still = {"learning_rate": 0, "final_learning_rate": 0, "steps": 1}
    second = jaxgames.train(toy.Nim(), "first", start=first.agent, **still, **SMALL)
    chex.assert_trees_all_close(second.agent, first.agent, atol=1e-5)
    with pytest.raises(ValueError, match="start has the side, encoding and shapes"):
        jaxgames.train(toy.Nim(), "first", start=first.agent, hidden=(3,))


@pytest.mark.parametrize("game", ["ms_pacman", "ghostbusters", "scotland_yard"])
def test_a_start_brings_the_form_of_its_network(game):
    env = jaxgames.make(game)
    for side in env.sides:
        begun = training.learner(env, side, "random", start="dqn").agent
        chex.assert_trees_all_equal(begun.weights, jaxgames.agent(env, side, "dqn").weights)


def test_another_seed_or_length_compiles_no_new_program(caplog):
    settings = {"games": 8, "batch_size": 8, "evaluate_every": 0, "progress": False}
    first = jaxgames.train(toy.Nim(), "first", seed=1, steps=100, **settings)
    with jax.log_compiles():
        second = jaxgames.train(toy.Nim(), "first", seed=2, steps=200, **settings)
    assert "Compiling" not in caplog.text and not same(first.agent, second.agent)
