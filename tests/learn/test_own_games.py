"""Training on games that are not ours."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgames
from jaxgames import Config, Encoding
from jaxgames.api.jobs import make_self_play_jobs
from jaxgames.learn.agent import make_untrained
from jaxgames.learn.networks import FlatMLP, PlaneNetwork
from tests import toy

KEY = jax.random.key(0)
SMALL = {"games": 8, "batch_size": 8, "replay_size": 256, "evaluate_every": 0, "progress": False}


class Board(toy.Nim):
    """Its planes have a single 1, which a window around that 1 could not place."""

    encodings = {
        "planes": Encoding(lambda env, view: jax.nn.one_hot(view.known.stones, 12).reshape(3, 4, 1))
    }


def test_planes_that_mark_no_player_give_a_network_that_sees_position(tmp_path):
    env = Board()
    jaxgames.train(env, "first", steps=128, out=tmp_path, **SMALL)
    jaxgames.train(env, steps=256, out=tmp_path, resume=True, progress=False)
    agent = jaxgames.agent(env, "first", tmp_path)
    states = [env.reset(KEY)._replace(stones=jnp.int32(stones)) for stones in (5, 6)]
    first, second = (agent.outputs(env.view(state, "first")) for state in states)
    assert isinstance(agent.network, FlatMLP) and not np.allclose(first, second)


def test_weights_of_the_network_that_such_planes_used_to_get_still_load(tmp_path):
    old = make_untrained(Board(), "first", Config(), flatten=False)
    old.with_weights(jax.jit(old.fresh_weights)(KEY)).save(tmp_path / "old.safetensors")
    loaded = jaxgames.agent(Board(), "first", tmp_path / "old.safetensors")
    assert isinstance(loaded.network, PlaneNetwork)


@pytest.mark.parametrize(("steps", "period"), [(20_000, 2_500), (500_000, 250_000)])
def test_short_self_play_meets_trained_rivals(steps, period):
    jobs = make_self_play_jobs(toy.Nim(), {}, {"steps": steps})
    assert [job.config.snapshot_every for job in jobs] == [period, period]


def test_a_game_with_no_encoding_and_a_run_with_no_side_are_refused():
    with pytest.raises(ValueError, match="give its class an attribute such as encodings"):
        jaxgames.train(type("Blind", (toy.Nim,), {"encodings": {}})(), "first")
    with pytest.raises(ValueError, match="name the side to train: first or second"):
        jaxgames.train(toy.Nim())
