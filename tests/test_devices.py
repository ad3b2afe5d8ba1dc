"""A GPU against the CPU: `make test-gpu`. With no GPU, the CPU runs a GPU's code in its place."""

from contextlib import contextmanager
from functools import partial

import jax
import numpy as np
import pytest

import jaxgames
from jaxgames.arena import match as arena
from jaxgames.arena import placement
from tests import toy
from tests.helpers import keys, random_games, row, same

pytestmark = pytest.mark.slow


@pytest.fixture
def on_both(monkeypatch):
    """Calls `work(device)` on the CPU, and then on the GPU or its stand-in."""

    @contextmanager
    def stand_in():
        def place(*arguments):
            return placement.place(*arguments)._replace(one_by_one=False)

        jax.clear_caches()
        with monkeypatch.context() as patch:
            patch.setattr(jax.lax, "platform_dependent", lambda *args, cpu, default: default(*args))
            patch.setattr(arena, "place", place)
            yield
        jax.clear_caches()

    def both(work):
        with jax.default_device(jax.devices("cpu")[0]):
            expected = work("cpu")
        if jax.default_backend() == "gpu":
            return expected, work("gpu")
        with stand_in():
            return expected, work("cpu")

    return both


def views_of(env, side):
    states = row(random_games(env, 16, 100)[0], (np.arange(16) * 3, np.arange(16)))
    return jax.device_get(jax.vmap(partial(env.view, side=side))(states))


@pytest.mark.parametrize("game", ["ms_pacman", "scotland_yard"])
def test_the_rules_give_the_same_games(game, on_both):
    env = jaxgames.make(game)
    assert same(*on_both(lambda _: random_games.__wrapped__(env, 64, 200)))


@pytest.mark.parametrize(
    ("game", "names"),
    [("ms_pacman", ["pill_eater", "legacy"]), ("ghostbusters", ["evade", "chase_total"])],
)
def test_scripted_matches_are_the_same(game, names, on_both):
    env = jaxgames.make(game)
    cpu, gpu = on_both(lambda device: jaxgames.match(env, *names, games=16, device=device))
    assert np.array_equal(cpu.scores, gpu.scores) and np.array_equal(cpu.lengths, gpu.lengths)


@pytest.mark.parametrize(
    ("game", "side", "name", "options"),
    [
        ("ms_pacman", "pacman", "mcts", {"horizon": 24, "depth": 2}),
        ("ms_pacman", "ghosts", "mcts", {"horizon": 24, "depth": 4}),
        ("ms_pacman", "ghosts", "guct", {"predictor": False}),
        ("scotland_yard", "ghost", "mcts", {}),
        ("scotland_yard", "busters", "mcts", {}),
        ("ghostbusters", "ghost", "mcts", {"weights": "dqn", "model": "chase_total"}),
    ],
)
def test_a_search_grows_the_same_trees_and_repeats(game, side, name, options, on_both):
    env = jaxgames.make(game)
    views = views_of(env, side)

    def visits(_):
        agent = jaxgames.agent(env, side, name, simulations=30, wave=8, **options)
        analyse = jax.jit(jax.vmap(lambda v, key: agent.analyse(agent.init(key), v, key)))
        with jax.default_matmul_precision("highest"):
            first, second = (jax.device_get(analyse(views, keys(16))) for _ in range(2))
        assert same(first, second)
        return first.visits.reshape(16, -1)

    cpu, gpu = on_both(visits)
    # The last bit of a float can send a simulation another way, now and then.
    assert cpu.any() and (cpu == gpu).all(axis=1).sum() >= 14


def test_a_recording_is_the_game_that_the_device_played(on_both):
    env = jaxgames.make("ghostbusters")
    for result in on_both(lambda device: jaxgames.match(env, "dqn", "dqn", 256, device=device)):
        recordings = [result.recording(game) for game in range(0, 256, 16)]
        assert [len(each) for each in recordings] == result.lengths[::16].tolist()
        assert [each.score for each in recordings] == result.scores[::16].tolist()


def test_the_last_games_of_a_match_go_on_where_they_stood(monkeypatch):
    env, both = jaxgames.make("ghostbusters"), ("evade", "random")
    expected, real, stages = jaxgames.match(env, *both, games=99, device="cpu"), placement.place, []

    def place(env, agents, games, device):
        """As for a large job, whose end moves from the GPU to the CPU."""
        stages.append(games)
        first = real(env, agents, games, jax.default_backend())._replace(one_by_one=False)
        return first if games == 99 else real(env, agents, games, "cpu")

    monkeypatch.setattr(arena, "place", place)
    monkeypatch.setattr(arena._Match, "_is_wasteful", lambda *_: len(stages) == 1)
    found = jaxgames.match(env, *both, games=99)
    assert len(stages) == 2 and np.array_equal(found.lengths, expected.lengths)


def test_training_learns_on_the_default_device():
    env = toy.Nim()
    run = jaxgames.train(env, "first", "random", steps=200_000, epsilon=0.5, progress=False)
    assert jaxgames.match(env, run.agent, "random", games=500).mean > 0.9
