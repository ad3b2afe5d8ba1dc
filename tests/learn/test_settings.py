"""The sizes and schedules that a run gets, its memory, and settings that must take effect."""

import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgames
from jaxgames.api import jobs
from jaxgames.learn.algorithms import dqn_config
from jaxgames.ops import devices
from tests.helpers import same
from tests.learn.common import NIM, SMALL, train

KEY = jax.random.key(0)
BOARD = jaxgames.make("ghostbusters")


@pytest.fixture
def on_a_gpu(monkeypatch):
    monkeypatch.setattr(jobs, "is_cpu", lambda: False)


def config_of(env=NIM, side="first", **settings):
    return jobs.make_job(env, side, settings).config


def test_a_cpu_keeps_the_default_sizes_for_any_length():
    for steps in (1, 10**9):
        assert config_of(steps=steps) == jaxgames.Config(steps=steps)


@pytest.mark.parametrize("steps", [1, 600_000, 10**6, 2 * 10**6, 10**7, 2**25, 10**10])
def test_a_gpu_takes_as_many_games_as_leave_enough_updates(steps, on_a_gpu):
    config = config_of(BOARD, "busters", steps=steps, reward="individual")
    iterations = config.rounded_steps // config.games
    assert config.games == 1024 or iterations * config.updates >= 3800
    assert config.games == 65_536 or iterations < 2000


def test_given_sizes_are_never_mixed_with_those_of_another_scale(on_a_gpu):
    assert config_of(games=1024, steps=10**8) == jaxgames.Config(steps=10**8)
    assert config_of(replay_size=4096, steps=10**8).games == 1024
    assert config_of(BOARD, "ghost", preset="report").replay_size == 1000
    assert config_of(games=2**18).replay_size >= 2**18 * dqn_config.LEAST_SLOTS
    short, long = (config_of(steps=steps, anneal_steps=10**7) for steps in (10**6, 10**7))
    assert dataclasses.replace(short, steps=10**7) == long


def test_the_gpu_preset_is_a_long_run_at_a_gpus_sizes_on_any_device():
    config = config_of(BOARD, "busters", preset="gpu")
    assert (config.steps, config.games, config.n_step) == (2**25, 65_536, 10)


def test_automatic_sizes_shrink_to_fit_and_a_resume_keeps_them(tmp_path, monkeypatch, on_a_gpu):
    rows = [dqn_config.Sizes(0, games, 16, 4, 256, 250_000, 0) for games in (16, 2**20)]
    monkeypatch.setattr(dqn_config, "SIZES", rows)
    monkeypatch.setattr(devices, "memory_limit", lambda: 2**24)
    assert jaxgames.train(NIM, "first", steps=1, hidden=(8,), out=tmp_path).config.games == 16
    monkeypatch.setattr(devices, "memory_limit", lambda: 2**40)
    assert jaxgames.train(NIM, "first", steps=512, out=tmp_path, resume=True).config.games == 16


class Wasteful(nn.Module):
    """It has few weights, and needs 256 kB for each decision."""

    @nn.compact
    def __call__(self, observation):
        scale = self.param("scale", nn.initializers.ones, ())
        return jnp.sort(jnp.sin(observation.argmax() + jnp.arange(2.0**16)))[:3] * scale


def test_the_compiled_program_says_what_fits(tmp_path, monkeypatch):
    monkeypatch.setattr(devices, "memory_limit", lambda: 2**24)
    settings = {"games": 4, "replay_size": 64, "chunk": 1, "steps": 1, "evaluate_every": 0}
    with pytest.raises(ValueError, match="is for one update; lower batch_size"):
        jaxgames.train(NIM, "first", network=Wasteful(), out=tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()
    # A guess from the default layers would give this linear network 50 MB.
    linear = jaxgames.train(NIM, "first", network=nn.Dense(3), batch_size=2**15, **settings)
    assert len(linear.metrics) == 1


def test_extending_a_run_stretches_its_schedules(tmp_path):
    def weights(steps, name, **settings):
        rate = {"final_learning_rate": 0, "target_rate": 1}
        return train(steps, out=tmp_path / name, resume=True, **rate, **settings).agent

    assert not same(weights(64, "stretched"), weights(128, "stretched"))
    assert same(weights(64, "fixed", anneal_steps=64), weights(128, "fixed"))


@pytest.mark.parametrize("encoding", ["moves", "vector"])
def test_each_ghost_of_a_team_can_have_a_network_of_its_own(encoding):
    env = jaxgames.make("ms_pacman")
    settings = {"encoding": encoding, "hidden": (4,)}
    shared, team = (
        jobs.make_job(env, "ghosts", settings | {"network_each": each}).player
        for each in (False, True)
    )

    @jax.jit
    def together_and_alone():
        weights = team.fresh_weights(KEY)
        view, wanted = env.view(env.reset(KEY), "ghosts"), jnp.ones((4, 5), bool)
        alone = jax.vmap(lambda own: shared.with_weights(own).values(view, wanted))(weights)
        return team.with_weights(weights).values(view, wanted), alone

    values, alone = jax.device_get(together_and_alone())
    for ghost in range(4):
        np.testing.assert_allclose(values[ghost], alone[ghost, ghost], atol=1e-5)
    assert len({part.tobytes() for part in np.asarray(values)}) == 4


@pytest.mark.slow
def test_each_buster_can_have_a_network_and_a_reward_of_its_own(tmp_path):
    settings = SMALL | {"replay_size": 1024, "steps": 1024, "n_step": 2, "out": tmp_path}
    jaxgames.train(BOARD, "busters", network_each=True, reward="individual", **settings)
    agent = jax.device_get(jaxgames.agent(BOARD, "busters", tmp_path))
    last_layer = agent.weights["params"]["Dense_1"]
    assert len(set(last_layer["bias"].ravel().tolist())) == 5
    last_layer["bias"] = 1000 * np.arange(5, dtype=np.float32)[:, None]

    @jax.jit
    def best_value(player):
        view = BOARD.view(BOARD.reset(KEY)._replace(player=player), "busters")
        return agent.analyse((), view, KEY).values.max()

    for player in range(1, 6):
        assert abs(float(best_value(np.int32(player))) - 100 * (player - 1)) < 5


@pytest.mark.slow
def test_each_ghosts_network_learns_and_is_saved(tmp_path):
    env, settings = jaxgames.make("ms_pacman"), SMALL | {"network_each": True, "chunk": 16}
    run = jaxgames.train(env, "ghosts", steps=1, out=tmp_path, **settings)
    biases = np.asarray(run.agent.weights["params"]["Dense_1"]["bias"])
    assert biases.shape == (4, 1) and biases.all()
    assert same(jaxgames.agent(env, "ghosts", tmp_path), run.agent)


@pytest.mark.parametrize(
    "settings",
    [
        {"hidden": (8,), "network": nn.Dense(3)},
        {"layer_norm": False, "network": nn.Dense(3)},
        {"bfloat16": True, "network": nn.Dense(3)},
        {"pool": 3},
        {"checkpoint_every": 100},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_a_setting_that_could_have_no_effect_is_refused(settings):
    with pytest.raises(ValueError, match=f"{next(iter(settings))} would have no effect"):
        jaxgames.train(NIM, "first", **settings)
