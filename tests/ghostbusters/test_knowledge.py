"""What the busters know of the ghost, and that they are given nothing more."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgames
from jaxgames.ghostbusters.board import tokens
from jaxgames.registry import agents_of
from tests.helpers import keys, row, same

ENV = jaxgames.make("ghostbusters")
KEY = jax.random.key(0)


@functools.cache
def history(start, first, second):
    """The ghost walks twice, and the busters always take their first legal move."""
    states, path = [ENV.start_at([start, 91, 94, 155, 174, 198])], [first, second]
    for turn in range(12):
        state = states[-1]
        walk = ENV.encode_move(state, path[turn // 6], 0)
        states.append(
            ENV.step(state, ENV.legal_actions(state).argmax() if turn % 6 else walk, KEY)[0]
        )
    return jax.tree.map(lambda *rows: jnp.asarray(np.stack(rows)), *states)


def in_both_worlds(function):
    """Apply a function to the busters' views of two games that differ only in the ghost's path."""
    worlds = jax.device_get([history(13, 4, 3), history(50, 49, 66)])
    views = [[ENV.view(row(world, turn), "busters") for turn in range(13)] for world in worlds]
    return [[function(view) for view in of_world] for of_world in views]


@pytest.mark.parametrize(
    "function",
    [
        lambda view: view,
        ENV.legal_actions,
        ENV.possible_stations,
        lambda view: ENV.decode_move(view, 1),
        lambda view: ENV.encode_move(view, 4, 0),
        lambda view: ENV.sample_state(view, KEY),
    ],
    ids=["view", "mask", "possible", "decode", "encode", "sample"],
)
def test_the_ghosts_path_changes_nothing_that_the_busters_get(function):
    assert same(*in_both_worlds(function))


@pytest.mark.parametrize("encoding", list(ENV.encodings))
def test_the_ghosts_path_changes_no_observation_of_the_busters(encoding):
    assert same(*in_both_worlds(lambda view: ENV.observe(view, encoding)))


@pytest.mark.parametrize("name", [*agents_of(ENV, "busters"), "guided"])
def test_the_ghosts_path_changes_no_busters_move(name):
    if name == "guided":
        agent = jaxgames.agent(ENV, "busters", "mcts", weights="dqn", simulations=8)
    else:
        agent = jaxgames.agent(ENV, "busters", name)
    act = jax.jit(lambda agent, view: agent.act(agent.init(KEY), view, KEY)[1])
    assert same(*in_both_worlds(functools.partial(act, agent)))


def sampled_ghosts(view):
    return np.asarray(jax.vmap(ENV.sample_state, (None, 0))(view, keys(13_000)).stations)[:, 0]


def test_samples_cover_the_possible_stations_evenly():
    view = ENV.view(ENV.reset(KEY), "busters")
    ghosts = sampled_ghosts(view)
    stations, counts = np.unique(ghosts, return_counts=True)
    assert np.array_equal(stations, np.flatnonzero(ENV.possible_stations(view)) + 1)
    assert abs(counts - 1000).max() < 130


def test_a_game_that_goes_on_is_never_sampled_with_a_trapped_ghost():
    view = ENV.view(ENV.start_at([1, 10, 20, 4, 5, 6]), "busters")
    ghosts = sampled_ghosts(view)
    assert ENV.possible_stations(view)[2 - 1] and 2 not in ghosts and 3 in ghosts


@pytest.mark.parametrize("encoding", list(ENV.encodings))
@pytest.mark.parametrize("fact", ["round", "player", "ghosts_tokens", "busters_tokens", "reveal"])
def test_each_public_fact_changes_the_busters_observation(encoding, fact):
    state, _ = ENV.step(ENV.reset(KEY), 0, KEY)
    one = tokens.stock_of([1])
    changed = {
        "round": {"round": state.round + 1},
        "player": {"player": state.player + 1},
        "ghosts_tokens": {"stocks": state.stocks.at[0].subtract(tokens.stock_of([0, 0, 0, 1]))},
        "busters_tokens": {"stocks": state.stocks.at[3].subtract(one)},
        "reveal": {"last_seen": jnp.int32(67)},
    }
    seen = [
        ENV.observe(ENV.view(s, "busters"), encoding)
        for s in (state, state._replace(**changed[fact]))
    ]
    assert not np.array_equal(*seen)
