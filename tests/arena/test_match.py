import itertools
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgames
from jaxgames.arena import batch, placement, recording
from jaxgames.arena import match as arena
from jaxgames.arena.result import MatchResult
from jaxgames.core.agent import Searcher
from tests import toy
from tests.arena.shared import (
    BOARD,
    MAZE,
    NIM,
    NIM_GAMES,
    RUN_WITH_SEEDS,
    gambler,
    maze_match,
)
from tests.helpers import keys


class Outsider:
    """No subclass of ours, so its games run in lockstep."""

    def __init__(self, agent):
        self.init, self.act = agent.init, agent.act


@dataclass(frozen=True)
class Shifted(jaxgames.Agent):
    """Adds `weights` to the moves of `chase_total`. Its games run in lockstep."""

    weights: jax.Array

    def act(self, memory, view, key):
        memory, action = jaxgames.agent(self.env, self.side, "chase_total").act(memory, view, key)
        return memory, action + self.weights


def board_match(seed=3):
    return jaxgames.match(BOARD, "evade", "chase_total", games=700, seed=seed)


@pytest.mark.parametrize(
    ("play", "env", "in_lockstep"),
    [
        (maze_match, MAZE, (Outsider(jaxgames.agent(MAZE, "pacman", "nonreverse")), "legacy")),
        (board_match, BOARD, ("evade", Shifted(BOARD, "busters", np.int32(0)))),
    ],
    ids=["ms_pacman", "ghostbusters"],
)
def test_a_game_depends_on_its_seed_and_number_alone(play, env, in_lockstep):
    many, lockstep = play(), jaxgames.match(env, *in_lockstep, games=300, seed=3)
    assert np.array_equal(many.lengths[:300], lockstep.lengths)
    assert np.array_equal(many.scores[:300], lockstep.scores)
    assert not np.array_equal(many.lengths, play(seed=4).lengths)


@dataclass(frozen=True)
class Marathon(toy.Nim):
    """About one game in a hundred is very long."""

    name = "marathon"

    def reset(self, key):
        long = jax.random.uniform(key) < 0.01
        return super().reset(key)._replace(stones=jnp.where(long, self.stones, 2).astype(jnp.int32))


def test_long_games_are_played_out_in_a_smaller_batch(monkeypatch):
    slots, absorb = [], arena._Match._absorb

    def noting_slots(match, numbers, report):
        slots.append(len(numbers))
        return absorb(match, numbers, report)

    monkeypatch.setattr(arena._Match, "_absorb", noting_slots)
    env = Marathon(stones=20_000)
    result = jaxgames.match(env, *(gambler(side, 0, env) for side in env.sides), games=250)
    assert set(result.lengths) == {2, 20_000} and not result.truncated.any()
    assert sum(slots) < 0.12 * 250 * len(slots)
    assert len(result.recording(int(result.lengths.argmax()))) == 20_000


def test_truncated_games_are_marked():
    result = maze_match()
    assert 0 < result.truncated.sum() < 700 and (result.lengths[result.truncated] == 800).all()
    assert f"{result.truncated.sum()} truncated" in str(result)


def test_an_illegal_action_stops_the_match_and_names_the_side():
    message = r"busters agent chose an illegal action on step 2 of game \d"
    with pytest.raises(ValueError, match=message):
        jaxgames.match(BOARD, "evade", Shifted(BOARD, "busters", np.int32(99)), games=300)


def test_a_match_says_which_seed_of_a_run_played():
    result = jaxgames.match(NIM, RUN_WITH_SEEDS, "random", NIM_GAMES)
    assert result.trained_seeds == {"first": 3} and str(result).endswith("; first is seed 3")
    assert maze_match().trained_seeds == {} and "seed" not in str(maze_match())


@dataclass(frozen=True)
class Copycat(jaxgames.Agent):
    """Remembers its turns, and takes two stones on the third alone."""

    def init(self, key):
        return 0

    def act(self, memory, view, key):
        return memory + 1, (memory == 2).astype(jnp.int32)


def test_an_agents_memory_moves_on_only_on_its_own_turns():
    env = toy.Nim(stones=6)
    result = jaxgames.match(env, Copycat(env, "first"), gambler("second", 0, env), games=2)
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
    agents, other = [gambler("first", 0), gambler("first", 1)], gambler("second", 0.5)
    jaxgames.match(NIM, agents[0], other, NIM_GAMES)
    with jax.log_compiles():
        jaxgames.match(NIM, agents[1], other, NIM_GAMES)
    assert "Compiling" not in caplog.text
    stack = jax.tree.map(lambda *leaves: jnp.stack(leaves), *agents)
    view = NIM.view(NIM.reset(None), "first")
    act = jax.jit(jax.vmap(lambda agent, key: agent.act((), view, key)[1]))
    assert act(stack, keys(2)).tolist() == [0, 1]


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
            (jaxgames.agent(BOARD, "busters", "random"), "random"),
            "ghost and busters, in that order",
        ),
        ((object(), "random"), "init and act"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        jaxgames.match(BOARD, *arguments)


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


class Ponderer(Searcher):
    """Claims to be costly. It moves at random from every fifth heap, and else takes one stone."""

    effort = 10_000

    def due(self, view):
        return view.known.stones % 5 == 0

    def without_search(self, view):
        return jnp.int32(0)

    def act(self, memory, view, key):
        return memory, jnp.where(self.due(view), jax.random.randint(key, (), 0, 3), 0)


def test_a_batch_that_skips_to_its_decisions_plays_the_same_games(monkeypatch):
    env, schedules, schedule_for = toy.Nim(stones=40), [], batch.schedule_for
    monkeypatch.setattr(
        batch, "schedule_for", lambda *args: schedules.append(schedule_for(*args)) or schedules[-1]
    )
    agents = Ponderer(env, "first"), jaxgames.agent(env, "second", "random")
    result = jaxgames.match(env, *agents, games=6)
    assert schedules[0].skips_to_decisions
    for game in range(6):
        step_by_step = recording.record(env, agents, seed=0, number=game)
        assert np.array_equal(result.recording(game).actions, step_by_step.actions)


@pytest.mark.slow
def test_a_real_search_that_skips_to_its_decisions_plays_as_it_does_one_by_one(monkeypatch):
    env = jaxgames.make("ms_pacman", max_ticks=150)
    team = jaxgames.agent(env, "ghosts", "mcts:simulations=30,horizon=12,depth=4")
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
    monkeypatch.setattr(placement, "devices_of", lambda kind: asked.append(kind) or cpus)
    env = jaxgames.make("ms_pacman")
    agents = tuple(map(partial(jaxgames.agent, env), env.sides, names))
    placement.place(env, agents, games, "auto")
    assert asked[-1] == ("gpu" if wants_gpu else "cpu")


def test_a_device_that_is_not_there_is_refused_by_every_call(monkeypatch):
    monkeypatch.setattr(placement, "devices_of", lambda kind: [])
    calls = [
        partial(jaxgames.match, BOARD, "random", "random"),
        partial(jaxgames.record, BOARD, "random", "random"),
        partial(jaxgames.tournament, BOARD, ["random"], ["random"]),
        partial(jaxgames.widget, BOARD, "ghost", "random"),
    ]
    for call in calls:
        with pytest.raises(ValueError, match="JAX finds no gpu"):
            call(device="gpu")
        with pytest.raises(ValueError, match="choose from auto, cpu, gpu"):
            call(device="cuda")


def test_progress_names_the_device(capsys):
    agents = gambler("first", 0), gambler("second", 0)
    jaxgames.match(NIM, *agents, NIM_GAMES, progress=True, device="cpu")
    lines = capsys.readouterr().err
    assert lines.startswith("compiling for the cpu") and "8/8 games, 72 steps on the cpu" in lines


def test_draws_are_counted_and_a_score_that_is_no_result_is_refused():
    def result(*scores):
        lengths = np.ones(len(scores), np.int32)
        return jaxgames.MatchResult(("x", "o"), True, np.array(scores), lengths, lengths == 0)

    assert "wins 62.50%" in str(result(1, 1, 0.5, 0)) and "1 drawn" in str(result(1, 1, 0.5, 0))
    with pytest.raises(ValueError, match="but a game scored -1"):
        result(1, -1)
