import itertools
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgames
from jaxgames.arena import match as arena
from jaxgames.arena import placement
from jaxgames.arena.result import MatchResult
from tests import toy
from tests.helpers import keys

PACMAN, GHOSTBUSTERS = jaxgames.make("ms_pacman"), jaxgames.make("ghostbusters")


class Outsider:
    """No subclass of ours, so its games run in lockstep."""

    def __init__(self, agent):
        self.init, self.act = agent.init, agent.act


@dataclass(frozen=True)
class Constant(jaxgames.Agent):
    weights: jax.Array

    def act(self, memory, view, key):
        return memory, self.weights


@pytest.mark.parametrize(
    ("env", "names"), [(PACMAN, ["nonreverse", "legacy"]), (GHOSTBUSTERS, ["evade", "chase_total"])]
)
def test_a_game_depends_on_its_seed_and_number_alone(env, names):
    many = jaxgames.match(env, *names, games=700, seed=3)
    lockstep = jaxgames.match(
        env, Outsider(jaxgames.agent(env, env.sides[0], names[0])), names[1], 300, 3
    )
    other_seed = jaxgames.match(env, *names, games=700, seed=4)
    assert np.array_equal(many.lengths[:300], lockstep.lengths) and np.array_equal(
        many.scores[:300], lockstep.scores
    )
    assert not np.array_equal(many.lengths, other_seed.lengths)


@dataclass(frozen=True)
class Marathon(toy.Nim):
    """About one game in a hundred is very long."""

    name = "marathon"

    def reset(self, key):
        long = jax.random.uniform(key) < 0.01
        return super().reset(key)._replace(stones=jnp.where(long, self.stones, 2).astype(jnp.int32))


def test_long_games_are_played_out_in_a_smaller_batch(monkeypatch):
    seats, record = [], arena._Match._record
    monkeypatch.setattr(arena._Match, "_record", lambda *a: seats.append(len(a[1])) or record(*a))
    env = Marathon(stones=20_000)
    result = jaxgames.match(
        env, *(Constant(env, side, jnp.int32(0)) for side in env.sides), games=250
    )
    assert set(result.lengths) == {2, 20_000} and not result.truncated.any()
    assert sum(seats) < 0.12 * 250 * len(seats)
    assert len(result.recording(int(result.lengths.argmax()))) == 20_000


def test_truncated_games_are_marked():
    result = jaxgames.match(jaxgames.make("ms_pacman", max_ticks=400), "random", "legacy", games=64)
    assert 0 < result.truncated.sum() < 64 and (result.lengths[result.truncated] == 400).all()
    assert f"{result.truncated.sum()} truncated" in str(result)


def test_an_illegal_action_stops_the_match_and_names_the_side():
    with pytest.raises(
        ValueError, match=r"busters agent chose an illegal action on step 2 of game \d"
    ):
        jaxgames.match(
            GHOSTBUSTERS, "random", Constant(GHOSTBUSTERS, "busters", jnp.int32(99)), games=4
        )


@dataclass(frozen=True)
class Copycat(jaxgames.Agent):
    """Remembers its turns, and takes two stones on the third alone."""

    def init(self, key):
        return 0

    def act(self, memory, view, key):
        return memory + 1, (memory == 2).astype(jnp.int32)


def test_an_agents_memory_moves_on_only_on_its_own_turns():
    env = toy.Nim(stones=6)
    result = jaxgames.match(
        env, Copycat(env, "first"), Constant(env, "second", jnp.int32(0)), games=2
    )
    assert result.lengths.tolist() == [5, 5] and result.scores.tolist() == [1, 1]


def test_an_agent_never_gets_the_envs_key():
    @dataclass(frozen=True)
    class Guess(toy.Nim):
        def step(self, state, action, key):
            right = action == jax.random.randint(key, (), 0, 3)
            return super().step(state, jnp.where(right | (state.stones == 1), 0, 1), key)

    class Seer(jaxgames.Agent):
        def act(self, memory, view, key):
            return memory, jax.random.randint(key, (), 0, 3)

    env = Guess(stones=2)
    result = jaxgames.match(env, Seer(env, "first"), Seer(env, "second"), games=3000)
    assert abs((result.lengths == 2).mean() - 1 / 3) < 0.04


def test_new_weights_compile_nothing_and_a_stack_of_agents_vmaps(caplog):
    env = toy.Nim(stones=4)
    agents = [Constant(env, "first", jnp.int32(n)) for n in (0, 1)]
    other = toy.Perfect(env, "second")
    jaxgames.match(env, agents[0], other, games=2)
    with jax.log_compiles():
        jaxgames.match(env, agents[1], other, games=2)
    assert "Compiling" not in caplog.text
    stack = jax.tree.map(lambda *leaves: jnp.stack(leaves), *agents)
    assert jax.vmap(lambda agent, key: agent.act((), None, key)[1])(stack, keys(2)).tolist() == [
        0,
        1,
    ]


def result_of(scores, wins_and_losses):
    none = np.zeros(len(scores), int)
    return MatchResult(("a", "b"), wins_and_losses, np.array(scores), none, none.astype(bool))


@pytest.mark.parametrize(
    ("result", "interval"),
    [
        (result_of([1] * 710 + [0] * 290, True), (0.6811, 0.7373)),
        (result_of([0] * 10, True), (0, 0.2775)),
        (result_of([0, 2], False), (1 - 12.7062, 1 + 12.7062)),
        (result_of([1, 2, 3, 4, 5], False), (3 - 2.7764 * 0.5**0.5, 3 + 2.7764 * 0.5**0.5)),
        (result_of([-1000, 1000] * 500_000, False), (-1.96, 1.96)),
        (result_of([5], False), (-np.inf, np.inf)),
    ],
)
def test_intervals_are_those_of_the_tables(result, interval):
    assert result.interval == pytest.approx(interval, abs=2e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("random", "random", 0), "games must be a whole number from 1"),
        (("random", "random", 4, -1), "seed must be a whole number from 0"),
        (("random", "legacy"), "random, chase_nearest, chase_total, mcts"),
        (
            (jaxgames.agent(GHOSTBUSTERS, "busters", "random"), "random"),
            "ghost and busters, in that order",
        ),
        ((object(), "random"), "init and act"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        jaxgames.match(GHOSTBUSTERS, *arguments)


class Fickle(jaxgames.Agent):
    """Plays otherwise each time that it is traced, as a network may on another device."""

    traces = itertools.count()

    def act(self, memory, view, key):
        key = jax.random.fold_in(key, next(self.traces))
        return memory, jnp.argmax(jax.random.uniform(key, (3,)) * self.env.legal_actions(view))


def test_a_recording_is_the_game_that_was_played_even_if_its_agent_cannot_repeat_it():
    env = toy.Nim(stones=40)
    result = jaxgames.match(env, Fickle(env, "first"), "random", games=600)
    for game in (0, 1, 299, 598, 599):
        recording = result.recording(game)
        assert (recording.score, len(recording)) == (result.scores[game], result.lengths[game])


def test_games_that_run_on_to_their_decisions_are_the_games_played_one_by_one(monkeypatch):
    env = jaxgames.make("ms_pacman", max_ticks=150)
    team = jaxgames.agent(env, "ghosts", "mcts", simulations=30, horizon=12, depth=4)
    expected = jaxgames.match(env, "nonreverse", team, games=3)
    monkeypatch.setattr(arena, "place", lambda *a: placement.place(*a)._replace(one_by_one=False))
    found = jaxgames.match(env, "nonreverse", team, games=3)
    assert np.array_equal(found.scores, expected.scores)
    assert np.array_equal(found.recording(2).actions, expected.recording(2).actions)


@pytest.mark.parametrize(
    ("names", "games", "wants_gpu"),
    [
        (("cautious", "mcts"), 1, False),
        (("cautious", "mcts"), 8, False),
        (("cautious", "mcts"), 1024, True),
        (("random", "legacy"), 1024, False),
        (("random", "legacy"), 10**6, True),
        (("dqn", "dqn"), 8, False),
    ],
)
def test_only_a_large_job_goes_to_a_gpu(names, games, wants_gpu, monkeypatch):
    asked, cpus = [], jax.devices("cpu")
    monkeypatch.setattr(placement, "cores", lambda: 16)
    monkeypatch.setattr(placement, "_devices", lambda kind: asked.append(kind) or cpus)
    agents = tuple(map(partial(jaxgames.agent, PACMAN), PACMAN.sides, names))
    placement.place(PACMAN, agents, games, "auto")
    assert asked[-1] == ("gpu" if wants_gpu else "cpu")


def test_a_device_that_is_not_there_is_refused_by_every_call(monkeypatch):
    monkeypatch.setattr(placement, "_devices", lambda kind: [])
    calls = [
        partial(jaxgames.match, GHOSTBUSTERS, "random", "random"),
        partial(jaxgames.record, GHOSTBUSTERS, "random", "random"),
        partial(jaxgames.tournament, GHOSTBUSTERS, ["random"], ["random"]),
        partial(jaxgames.widget, GHOSTBUSTERS, "ghost", "random"),
    ]
    for call in calls:
        with pytest.raises(ValueError, match="JAX finds no gpu"):
            call(device="gpu")
        with pytest.raises(ValueError, match="choose from auto, cpu, gpu"):
            call(device="cuda")


def test_progress_names_the_device(capsys):
    jaxgames.match(toy.Nim(), "random", "random", games=4, progress=True, device="cpu")
    assert "4/4 games" in (lines := capsys.readouterr().err) and "steps on the cpu" in lines
