import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgames
from jaxgames.api.jobs import make_job
from jaxgames.wrappers import VersusOpponent

ENV = jaxgames.make("ghostbusters")
KEY = jax.random.key(0)


@pytest.mark.parametrize("side", ENV.sides)
def test_the_reports_network_has_its_inputs_and_layers(side):
    agent = make_job(ENV, side, {"preset": "report"}).player
    layers = jax.eval_shape(agent.fresh_weights, KEY)["params"].values()
    assert [layer["kernel"].shape for layer in layers] == [
        (1215, 708),
        (708, 708),
        (708, 354),
        (354, 27),
    ]


def test_the_reports_busters_see_the_last_reveal_in_place_of_the_ghost():
    state = ENV.start_at([13, 26, 29, 34, 50, 53])._replace(player=jnp.int32(1))
    busters = [199 * n + station - 1 for n, station in enumerate([26, 29, 34, 50, 53], 1)]

    def ones(state, side):
        return np.flatnonzero(ENV.observe(ENV.view(state, side), "report")[21:]).tolist()

    assert ones(state, "ghost") == [12, *busters] and ones(state, "busters") == busters
    assert ones(state._replace(last_seen=jnp.int32(7)), "busters") == [6, *busters]


@pytest.mark.parametrize(
    ("reward", "to", "paid"),
    [
        ("report", 3, [0, 50, 0, 0, 0]),  # 3 is two moves from 13, by way of 4
        ("report", 13, [0, 1000, 0, 0, 0]),
        ("individual", 3, [0, 0, 0, 0, 0]),
        ("individual", 13, [0, 1, 0, 0, 0]),
        ("game", 13, 1),
    ],
)
def test_what_the_second_buster_is_paid(reward, to, paid):
    versus = VersusOpponent(ENV, "busters", jaxgames.agent(ENV, "ghost", "random"), reward=reward)
    state = ENV.start_at([13, 26, 4, 34, 50, 53])._replace(player=jnp.int32(2))
    _, step = versus.step(versus.wrap_state(state, KEY), ENV.encode_move(state, to, 0), KEY)
    assert step.reward.tolist() == paid


@pytest.mark.slow
@pytest.mark.optimised
def test_the_busters_learn_to_catch_a_random_ghost():
    env = jaxgames.make("ghostbusters")
    run = jaxgames.train(env, "busters", "random", steps=500_000, progress=False)
    assert jaxgames.match(env, "random", run.agent, games=2000, seed=1).high < 0.05
