import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgames
from jaxgames.ops import randomness
from jaxgames.wrappers import AutoReset, EpisodeStatistics, VersusOpponent
from tests import toy
from tests.helpers import keys, random_action, row, same

KEY = jax.random.key(0)
NIM = toy.Nim(stones=5)


@functools.partial(jax.jit, static_argnames="actions")
def _play(env, actions):
    def step(state, action):
        state, outcome = env.step(state, action, KEY)
        return state, (state, outcome)

    return jax.lax.scan(step, env.reset(KEY), np.array(actions, np.int32))[1]


def play(env, *actions):
    """Return the state and the outcome after each of these actions, from a reset."""
    trace = jax.device_get(_play(env, actions))
    return [row(trace, index) for index in range(len(actions))]


@pytest.mark.parametrize(
    "env",
    [jaxgames.make("ms_pacman", max_ticks=50), jaxgames.make("ghostbusters")],
    ids=lambda env: env.name,
)
def test_auto_reset_hands_back_the_unwrapped_steps_state(env):
    wrapped = AutoReset(env)

    def step_both(state, key):
        action = random_action(env, state, randomness.fold(key, 1))
        after, step = wrapped.step(state, action, key)
        return after, (after, step, wrapped.done(after), *env.step(state, action, key))

    def game(key):
        step_keys = jax.vmap(functools.partial(randomness.fold, key))(np.arange(100))
        return jax.lax.scan(step_both, wrapped.reset(key), step_keys)[1]

    after, step, done, final, expected = jax.device_get(jax.jit(jax.vmap(game))(keys(16)))
    ended = step.terminated | step.truncated
    assert ended.any() and same(step.final_state, final) and same(step[:4], tuple(expected))
    assert same(row(after, ~ended), row(final, ~ended)) and not done.any()


def test_statistics_stop_at_the_end_of_a_game():
    state, _ = play(EpisodeStatistics(NIM), 1, 1, 0, 0, 0)[-1]
    assert state.returns.tolist() == [1, -1] and state.length == 3


@pytest.mark.parametrize(
    "env", [EpisodeStatistics(AutoReset(NIM)), AutoReset(EpisodeStatistics(NIM))]
)
def test_statistics_begin_again_with_each_game(env):
    ends = [step.final_state for _, step in play(env, 1, 1, 0, 1, 2) if step.terminated]
    assert [(end.returns.tolist(), end.length) for end in ends] == [([1, -1], 3), ([-1, 1], 2)]
    assert [env.score(end) for end in ends] == [1, 0]


def test_an_opponent_plays_all_its_turns_in_a_row():
    nim = toy.Nim(stones=6)
    ((state, step),) = play(VersusOpponent(nim, "first", toy.Perfect(nim, "second")), 0)
    assert toy.winning_actions(5, True) == [2] and step.terminated and step.reward == -1
    assert state.inner.stones == 0


def test_a_game_lost_before_the_first_turn_is_still_paid():
    nim = toy.Nim(stones=2)
    trace = play(VersusOpponent(nim, "second", toy.Perfect(nim, "first")), 0, 0)
    assert [(step.reward, step.terminated) for _, step in trace] == [(-1, True), (0, True)]


@pytest.mark.parametrize(
    ("side", "opponent", "wins"), [("ghost", "random", 0.6997), ("busters", "evade", 0.0106)]
)
def test_versus_gives_the_arenas_win_rate(side, opponent, wins):
    game, games = jaxgames.make("ghostbusters"), 4000
    own = game.side_index(side)
    agent = jaxgames.agent(game, game.sides[1 - own], opponent)
    env = EpisodeStatistics(VersusOpponent(game, side, agent))

    def episode(key):
        def step(state, index):
            action_key, step_key = (randomness.nth_key(stream, 2 * index + i) for i in range(2))
            on_turn = env.to_move(state)[own] | env.done(state)
            return env.step(state, random_action(env, state, action_key), step_key)[0], on_turn

        stream, most_turns = randomness.fold(key, -1), game.rounds * game.members(side)
        return jax.lax.scan(step, env.reset(key), np.arange(most_turns))

    final, on_turn = jax.device_get(jax.jit(jax.vmap(episode))(keys(games)))
    assert on_turn.all() and set(final.returns.tolist()) == {-1, 1}
    assert abs((final.returns > 0).mean() - wins) < 4 * math.sqrt(wins * (1 - wins) / games)


def test_versus_takes_one_tick_of_a_simultaneous_game():
    game = jaxgames.make("ms_pacman")
    env = VersusOpponent(game, "ghosts", jaxgames.agent(game, "pacman", "pill_eater"))

    def step(state, _):
        state, outcome = env.step(state, env.legal_actions(state).argmax(axis=1), KEY)
        return state, outcome.reward

    state, rewards = jax.device_get(jax.jit(lambda: jax.lax.scan(step, env.reset(KEY), length=8))())
    assert state.inner.total_time == 8 and rewards.sum() == -env.score(state) == -20


def test_with_decisions_only_she_always_has_a_choice_even_after_a_death_or_a_level():
    game = jaxgames.make("ms_pacman", level_limit=201)
    ghosts = jaxgames.agent(game, "ghosts", "legacy")
    env = VersusOpponent(game, "pacman", ghosts, decisions_only=True)

    def episode(key, lives):
        def step(state, index):
            action_key, step_key = (randomness.nth_key(stream, 2 * index + i) for i in range(2))
            choices = game.choices(env.view(state))
            action = randomness.choose(randomness.bits(action_key), choices)
            return env.step(state, action, step_key)[0], (choices.sum() > 1) | env.done(state)

        state, stream = env.reset(key), randomness.fold(key, -1)
        state = state._replace(inner=state.inner._replace(lives=lives))
        return jax.lax.scan(step, state, np.arange(400))

    # With three lives, random play gets through all four mazes in only 1 game of 250.
    lives = np.resize(np.int32([3, 30]), 256)
    final, had_choice = jax.device_get(jax.jit(jax.vmap(episode))(keys(256), lives))
    assert had_choice.all()
    assert (final.inner.level[lives == 30] > 4).all()
    assert (final.inner.lives < lives).all() and (final.inner.lives == 0).any()


class KeyKeeper(jaxgames.Agent):
    """Plays its first legal move, and remembers the keys of its `init` and of its last `act`."""

    def init(self, key):
        return {"init": jax.random.key_data(key), "act": jnp.zeros(2, jnp.uint32)}

    def act(self, memory, view, key):
        return memory | {"act": jax.random.key_data(key)}, self.env.legal_actions(view).argmax()


def test_the_opponents_keys_do_not_give_away_the_ghosts_start():
    game, games = jaxgames.make("ghostbusters", rounds=1), 4096  # so that every step ends a game
    env = AutoReset(VersusOpponent(game, "ghost", KeyKeeper(game, "busters")))
    starts = game.board.starts.array

    def keys_and_starts(key):
        """Pair each key of the opponent's with the start of the game that it could foretell."""
        first = env.reset(key)
        second, step = env.step(first, env.legal_actions(first).argmax(), key)
        played, start, next_start = (
            step.final_state,
            *(s.stations[0] for s in (first.inner, second.inner)),
        )
        pairs = {
            "init": (first.memory["init"], start),
            "act": (played.memory["act"], start),
            "act, and the next game": (played.memory["act"], next_start),
            "init, and the next game": (first.memory["init"], next_start),
            "init after a reset": (second.memory["init"], next_start),
            # Two real leaks, which the guesses must find.
            "leak: the env's key": (jax.random.key_data(key), start),
            "leak: the env's bits": (jax.random.key_data(randomness.nth_key(key, 0)), start),
        }
        return pairs, step.terminated

    def guesses(data):
        """Deal from the key and from keys derived from it, and draw a start from their raw bits."""
        key, counts = jax.random.wrap_key_data(data), np.arange(-1, 3, dtype=np.int32)
        derived = [
            key[None],
            jax.random.wrap_key_data(data[::-1])[None],
            jax.random.split(key),
            *(jax.vmap(f, (None, 0))(key, counts) for f in (randomness.fold, randomness.nth_key)),
        ]
        derived = jnp.concatenate([jax.random.key_data(each) for each in derived])
        dealt = jax.vmap(game.reset)(derived).stations[:, 0]
        drawn = jnp.asarray(starts)[randomness.below(derived.ravel(), len(starts))]
        return jnp.concatenate([dealt, drawn])

    pairs, ended = jax.device_get(jax.jit(jax.vmap(keys_and_starts))(keys(games)))
    assert ended.all() and len(np.unique(pairs["act"][0], axis=0)) > 0.9 * games
    guess, chance = jax.jit(jax.vmap(guesses)), 1 / len(starts)
    for name, (data, start) in pairs.items():
        best = (np.asarray(guess(data)) == start[:, None]).mean(axis=0).max()
        if name.startswith("leak"):
            assert best == 1, name
        else:
            assert best < chance + 5 * math.sqrt(chance * (1 - chance) / games), name


def test_an_opponent_for_the_wrong_side_is_refused():
    with pytest.raises(ValueError, match="agent for first in nim was given the place of second"):
        VersusOpponent(NIM, "first", toy.Perfect(NIM, "first"))


def test_the_fields_of_the_state_inside_can_be_read_under_episode_statistics():
    versus = VersusOpponent(toy.Nim(), "first", toy.Always())
    env = EpisodeStatistics(AutoReset(EpisodeStatistics(versus)))
    state = jax.jit(jax.vmap(env.reset))(keys(2))
    assert state.weight.tolist() == [1, 1] and state.weight is state.inner.inner.weight
    assert not hasattr(state, "height")
