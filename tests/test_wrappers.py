import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgames
from jaxgames.wrappers import AutoReset, EpisodeStatistics, VersusOpponent
from tests import toy
from tests.helpers import keys, random_action, random_games, row, same

KEY = jax.random.key(0)
NIM = toy.Nim(stones=5)


def play(env, actions):
    state, trace = env.reset(KEY), []
    for action in actions:
        state, step = env.step(state, jnp.int32(action), KEY)
        trace.append((state, step))
    return trace


@pytest.mark.parametrize(
    "env", [jaxgames.make("ms_pacman", max_ticks=50), jaxgames.make("ghostbusters")]
)
def test_auto_reset_hands_back_the_unwrapped_steps_state(env):
    states = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), random_games(env, 16, 100)[0])
    states = row(states, ~np.asarray(jax.vmap(env.done)(states)))
    step_keys = keys(len(states[0]))
    actions = jax.vmap(lambda s, k: random_action(env, s, k))(states, step_keys)
    final, expected = jax.vmap(env.step)(states, actions, step_keys)
    wrapped = AutoReset(env)
    after, step = jax.vmap(wrapped.step)(states, actions, step_keys)
    ended = np.asarray(step.terminated | step.truncated)
    assert ended.any() and same(step.final_state, final) and same(step[:4], tuple(expected))
    assert same(row(after, ~ended), row(final, ~ended)) and not jax.vmap(wrapped.done)(after).any()


def test_statistics_stop_at_the_end_of_a_game():
    state, _ = play(EpisodeStatistics(NIM), [1, 1, 0, 0, 0])[-1]
    assert state.returns.tolist() == [1, -1] and state.length == 3


@pytest.mark.parametrize(
    "env", [EpisodeStatistics(AutoReset(NIM)), AutoReset(EpisodeStatistics(NIM))]
)
def test_statistics_begin_again_with_each_game(env):
    trace = play(env, [1, 1, 0, 1, 2])
    ends = [step.final_state for _, step in trace if step.terminated]
    assert [(end.returns.tolist(), end.length) for end in ends] == [([1, -1], 3), ([-1, 1], 2)]
    assert [env.score(end) for end in ends] == [1, 0]


def test_an_opponent_plays_all_its_turns_in_a_row():
    nim = toy.Nim(stones=6)
    ((state, step),) = play(VersusOpponent(nim, "first", toy.Perfect(nim, "second")), [0])
    assert toy.winning_actions(5, True) == [2] and step.terminated and step.reward == -1
    assert state.inner.stones == 0


def test_a_game_lost_before_the_first_turn_is_still_paid():
    nim = toy.Nim(stones=2)
    trace = play(VersusOpponent(nim, "second", toy.Perfect(nim, "first")), [0, 0])
    assert [(step.reward, step.terminated) for _, step in trace] == [(-1, True), (0, True)]


@pytest.mark.parametrize(
    ("side", "opponent", "wins"), [("ghost", "random", 0.6997), ("busters", "evade", 0.0106)]
)
def test_versus_gives_the_arenas_win_rate(side, opponent, wins):
    game = jaxgames.make("ghostbusters")
    other = game.sides[1 - game.side_index(side)]
    env = EpisodeStatistics(VersusOpponent(game, side, jaxgames.agent(game, other, opponent)))

    def episode(key):
        def step(state, key):
            ours = env.to_move(state)[game.side_index(side)] | env.done(state)
            return env.step(state, random_action(env, state, jax.random.fold_in(key, 1)), key)[
                0
            ], ours

        return jax.lax.scan(step, env.reset(key), jax.random.split(key, 120))

    final, ours = jax.jit(jax.vmap(episode))(keys(4000))
    assert ours.all() and set(final.returns.tolist()) == {-1, 1}
    assert abs((final.returns > 0).mean() - wins) < 4 * (wins * (1 - wins) / 4000) ** 0.5


def test_versus_takes_one_tick_of_a_simultaneous_game():
    game = jaxgames.make("ms_pacman")
    env = VersusOpponent(game, "ghosts", jaxgames.agent(game, "pacman", "pill_eater"))
    state, rewards = env.reset(KEY), []
    for _ in range(8):
        state, step = env.step(state, env.legal_actions(state).argmax(axis=1), KEY)
        rewards.append(step.reward)
    assert state.inner.total_time == 8 and sum(rewards) == -env.score(state) == -20


def test_with_decisions_only_she_always_has_a_choice_even_after_a_death_or_a_level():
    game = jaxgames.make("ms_pacman", level_limit=201)
    ghosts = jaxgames.agent(game, "ghosts", "legacy")
    env = VersusOpponent(game, "pacman", ghosts, decisions_only=True)

    def step(state, key):
        choices = game.choices(env.view(state))
        action = jax.random.categorical(key, jnp.where(choices, 0, -jnp.inf))
        return env.step(state, action, key)[0], (choices.sum() > 1) | env.done(state)

    def episode(key):
        return jax.lax.scan(step, env.reset(key), jax.random.split(key, 400))

    final, asked_rightly = jax.jit(jax.vmap(episode))(keys(256))
    assert asked_rightly.all() and final.inner.level.max() > 4


def test_an_opponent_for_the_wrong_side_is_refused():
    with pytest.raises(ValueError, match="agent for first in nim was given the place of second"):
        VersusOpponent(NIM, "first", toy.Perfect(NIM, "first"))


def test_the_fields_of_the_state_inside_can_be_read_under_episode_statistics():
    versus = VersusOpponent(toy.Nim(), "first", toy.Always())
    env = EpisodeStatistics(AutoReset(EpisodeStatistics(versus)))
    state = jax.vmap(env.reset)(keys(2))
    assert state.weight.tolist() == [1, 1] and state.weight is state.inner.inner.weight
    assert not hasattr(state, "height")
