import signal

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgames
from jaxgames import QAgent, Transition
from jaxgames.api.jobs import make_job
from jaxgames.io.progress import Progress
from jaxgames.learn.algorithms import dqn
from jaxgames.learn.networks import Design, MoveScorer
from jaxgames.ops import randomness
from tests import toy
from tests.helpers import keys, random_games, row, same
from tests.learn.common import CHUNK, QUIET, Fixed, train, training

KEY = jax.random.key(0)
BITS = jnp.uint32(0)
NIM = toy.Nim(stones=2)  # taking three is illegal
VIEW = NIM.view(NIM.reset(KEY), "first")

q_target = jax.jit(dqn.q_target)
explore = jax.jit(jax.vmap(dqn.epsilon_greedy, (None, None, None, 0)))


def valuing(*values):
    return QAgent(NIM, "first", "one_hot", Fixed(), {"params": {"values": np.float32(values)}})


def test_the_online_network_picks_and_the_target_network_values():
    transition = Transition(VIEW, 0, reward=1.0, discount=0.5, ended=False, next_view=VIEW)
    for illegal in (0.0, 1e6):
        target = valuing(8, 4, illegal)
        assert q_target(valuing(1, 2, illegal), target, transition, BITS) == 3
        assert q_target(None, target, transition, BITS) == 5


@pytest.mark.parametrize("epsilon", [0.0, 0.5, 1.0])
def test_a_huge_value_for_an_illegal_move_changes_no_choice(epsilon):
    bits = randomness.split(jnp.uint32(0), 4000)
    actions = [np.array(explore(valuing(1, 2, x), VIEW, epsilon, bits)) for x in (0.0, 1e6)]
    assert same(*actions) and actions[0].max() == 1
    assert abs((actions[0] == 0).mean() - epsilon / 2) < 0.03


def test_a_network_that_gives_nan_still_moves_legally():
    assert valuing(np.nan, -np.inf, 5.0).act((), VIEW, KEY)[1] in (0, 1)


@pytest.mark.parametrize("side", ["ghost", "busters"])
def test_scoring_only_legal_moves_equals_the_network_on_the_observation(side):
    env, network = jaxgames.make("ghostbusters"), MoveScorer(Design((16,)))

    @jax.jit
    def compare(states):
        views = jax.vmap(lambda state: env.view(state, side))(states)
        observations, legal = jax.vmap(env.observe)(views), jax.vmap(env.legal_actions)(views)
        agent = QAgent(env, side, "moves", network, network.init(KEY, observations))
        expected = jnp.where(legal, network.apply(agent.weights, observations), -jnp.inf)
        chosen = jax.vmap(agent.value_of)(views, expected.argmax(axis=1), jnp.zeros(40, jnp.uint32))
        return expected, jax.vmap(agent.analyse)((), views, keys(40)).values, chosen

    states = row(random_games(env, 16, 100)[0], (slice(40), 0))
    expected, analysed, chosen = jax.device_get(compare(states))
    np.testing.assert_allclose(analysed, expected, atol=1e-3)
    np.testing.assert_allclose(chosen, expected.max(axis=1), atol=1e-3)


@pytest.mark.parametrize(
    ("env", "side", "discount"),
    # She is first asked after two ticks, and the game is cut off three ticks later.
    [(NIM, "first", 0), (jaxgames.make("ms_pacman", max_ticks=5), "pacman", 0.5**3)],
)
def test_stored_endings_bootstrap_on_truncation_alone(env, side, discount):
    run = training(env, side, games=4, batch_size=4, chunk=6, replay_size=24, discount=0.5)
    run.start()
    run.train_chunk()
    buffer = row(jax.device_get(run.state.buffer), 0)
    ends = row(buffer, buffer.ended)
    assert len(ends.discount) >= 8 and set(ends.discount) == {discount}
    assert jax.vmap(env.done)(ends.next_view.known).all()
    assert not jax.vmap(jax.vmap(env.done))(buffer.view.known).any()


def test_a_chunk_does_not_copy_the_replay_buffer():
    chunk = training(games=4, batch_size=4, replay_size=1_000_000).program.result()
    assert chunk.memory_analysis().temp_size_in_bytes < 500_000


def test_it_learns_best_play_of_the_toy_game():
    env, sizes = jaxgames.make("nim"), {"games": 64, "batch_size": 64, "replay_size": 4096}
    run = jaxgames.train(env, "first", "perfect", steps=40_000, epsilon=0.5, **sizes, **QUIET)
    assert toy.winning_actions(9, True)
    assert jaxgames.match(env, run.agent, "perfect", games=4).mean == 1
    assert run.metrics[-1]["win_rate"] > run.metrics[0]["win_rate"]


def test_a_seed_repeats_alone_or_among_others_and_two_differ():
    first, again, second = (train(4 * CHUNK, seed=seed) for seed in (5, 5, 6))
    assert same(first.agent, again.agent) and first.metrics == again.metrics
    assert not same(first.agent, second.agent)
    both = train(4 * CHUNK, seed=5, seeds=2)
    assert [entry["seed"] for entry in both.metrics] == [5, 6] * 4
    for together, alone in zip(both.agents, (first.agent, second.agent), strict=True):
        chex.assert_trees_all_close(together, alone, atol=1e-3)


def test_x64_and_the_key_style_change_nothing():
    expected = train(4 * CHUNK)
    with jax.enable_x64(), jax.legacy_prng_key("error"):
        found = train(4 * CHUNK)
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
        train(1, side, toy.Always(99))


def test_ctrl_c_gives_back_a_run_that_has_no_folder(monkeypatch):
    monkeypatch.setattr(Progress, "update", lambda *_: signal.raise_signal(signal.SIGINT))
    assert [row["steps"] for row in train(10**6).metrics] == [CHUNK]


def test_the_target_network_is_copied_only_every_few_updates():
    run, copied = training(chunk=1, updates=1, target_rate=1, target_period=3), []
    run.start()
    for _ in range(6):
        run.train_chunk()
        copied.append(same(run.state.learner.online, run.state.learner.target))
    assert copied == [False, False, True] * 2


def test_the_rmse_and_its_gradient_by_hand():
    learner = dqn.DQN(valuing(0, 0, 0), jaxgames.Config(loss="rmse"))
    weights = valuing(0.0, 0.0, 0.0).weights
    views = jax.tree.map(lambda x: jnp.stack([x, x]), VIEW)
    batch = Transition(views, jnp.arange(2), jnp.array([1.0, 7.0]), jnp.zeros(2), None, views)
    state, bits = dqn.TrainState(weights, weights, None), jnp.zeros(2, jnp.uint32)
    one_device = jax.vmap(lambda _: learner.gradient(state, batch, bits), axis_name="games")
    gradient, metrics = row(jax.device_get(jax.jit(one_device)(np.zeros(1))), 0)
    assert metrics["loss"] == 5
    np.testing.assert_allclose(gradient["params"]["values"], [-0.1, -0.7, 0], rtol=1e-6)


def test_a_run_can_stop_by_games_and_start_from_another():
    first = train(10**6, episodes=500)
    ended = np.cumsum([entry["games"] for entry in first.metrics])
    assert ended[-2] < 500 <= ended[-1]
    still = {"learning_rate": 0, "final_learning_rate": 0}
    second = train(start=first.agent, **still)
    chex.assert_trees_all_close(second.agent, first.agent, atol=1e-5)
    with pytest.raises(ValueError, match="start has the side, encoding and shapes"):
        jaxgames.train(toy.Nim(), "first", start=first.agent, hidden=(3,))


@pytest.mark.parametrize("game", ["ms_pacman", "ghostbusters", "scotland_yard"])
def test_a_start_brings_the_form_of_its_network(game):
    env = jaxgames.make(game)
    for side in env.sides:
        begun = make_job(env, side, {"start": "dqn"}).player
        chex.assert_trees_all_equal(begun.weights, jaxgames.agent(env, side, "dqn").weights)


def test_another_seed_or_length_compiles_no_new_program(caplog):
    first = train(100, seed=1)
    with jax.log_compiles():
        second = train(200, seed=2)
    assert "Compiling" not in caplog.text and not same(first.agent, second.agent)
