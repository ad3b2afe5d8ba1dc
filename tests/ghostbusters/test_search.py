import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgames
from jaxgames.ghostbusters.agents.rollout_policy import Policy
from jaxgames.ghostbusters.rules import Ending
from jaxgames.ops import bitset, randomness

ENV = jaxgames.make("ghostbusters")
KEY = jax.random.key(0)


def at(station, round):
    return ENV.start_at([station, 91, 94, 155, 174, 198])._replace(round=jnp.int32(round))


@pytest.mark.parametrize(
    ("station", "round", "kept"),
    [(13, 1, False), (13, 2, False), (13, 3, False), (13, 4, True), (4, 4, False)],
)
def test_portal_tokens_are_kept_for_where_they_hide_something(station, round, kept):
    state = at(station, round)
    actions = np.flatnonzero(bitset.unpack(Policy(ENV.rules, 0, True).options(state)[0], 26))
    assert (3 in ENV.decode_move(state, actions)[1]) == kept


def test_each_simulation_draws_one_of_the_possible_stations():
    state = ENV.start_at([13, 3, 94, 155, 174, 198])
    state = state._replace(possible=bitset.single(4, 7) | bitset.single(13, 7), player=jnp.int32(1))
    agent = jaxgames.agent(ENV, "busters", "mcts")
    root, words = (
        agent.simulator.root(ENV.view(state, "busters")),
        randomness.split(jnp.uint32(0), 10_000),
    )
    drawn = jax.vmap(agent.simulator.sample, (None, 0))(root, words).state.stations[:, 0]
    assert set(drawn.tolist()) == {4, 13} and abs((drawn == 4).mean() - 0.5) < 0.02


class Informed(type(ENV)):
    def sample_state(self, view, key):
        return view.known._replace(stations=view.known.stations.at[0].set(4))


def test_an_envs_own_sample_state_is_used():
    env = Informed()
    simulator = jaxgames.agent(env, "busters", "mcts").simulator
    view = env.view(env.start_at([13, 3, 94, 155, 174, 198]), "busters")
    assert simulator.sample(simulator.root(view), jnp.uint32(0)).state.stations[0] == 4


def test_a_buster_values_anothers_catch_less_than_its_own():
    agent = jaxgames.agent(ENV, "busters", "mcts", coalition=0.25)
    hunt = agent.simulator.sample(
        agent.simulator.root(ENV.view(at(13, 5), "busters")), jnp.uint32(0)
    )
    caught = hunt.state._replace(ending=jnp.int32(Ending.CAUGHT), player=jnp.int32(2))
    values = [
        agent.leaf_value(hunt._replace(state=caught, searcher=jnp.int32(buster)), jnp.uint32(0))
        for buster in (2, 1)
    ]
    assert np.array_equal(values, [[-1, 1], [-1, 0.5]])


@pytest.mark.parametrize("busters", ["chase_total", "chase_nearest"])
def test_the_searching_ghost_mostly_escapes_the_chasers(busters):
    assert jaxgames.match(ENV, "mcts", busters, games=100, seed=3).low > 0.5
