"""Options that cannot give a sound game, and states or views given to the wrong function."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgames
from jaxgames.wrappers import EpisodeStatistics
from tests.helpers import keys, random_games

KEY = jax.random.key(0)
PACMAN, GHOSTBUSTERS, YARD = map(jaxgames.make, ["ms_pacman", "ghostbusters", "scotland_yard"])
RING = "".join(f"{n} {n % 6 + 1} walk\n" for n in range(1, 7))
ONE_PILL = "#####\n#-G-#\n#-#-#\n#---#\n#-#-#\n#oP-#\n#####\n"
FIELD = "P" + "." * 19 + "\n" + ("." * 20 + "\n") * 18 + "." * 19 + "G\n"

CALLS = {
    "step": lambda env, state: env.step(state, env.join(*map(env.idle, env.sides)), KEY),
    "legal_actions": lambda env, state: env.legal_actions(state),
    "to_move": lambda env, state: env.to_move(state),
    "observe": lambda env, state: env.observe(env.view(state, env.sides[1])),
    "vector": lambda env, state: env.observe(env.view(state, env.sides[0]), "vector"),
    "choices": lambda env, state: env.choices(env.view(state, env.sides[0])),
    "render": lambda env, state: env.render(state),
}
BOARD_CALLS = {
    "encode_move": lambda env, state: env.encode_move(state, 46, 2),
    "decode_move": lambda env, state: env.decode_move(state, 0),
    "sample_state": lambda env, state: env.sample_state(env.view(state, "busters"), KEY),
}
BATCH_CALLS = {
    "done": lambda env, state: env.done(state),
    "score": lambda env, state: env.score(state),
    "positions": lambda env, state: env.positions(state),
}


@pytest.mark.parametrize(
    "options",
    [
        {"level_limit": 1, "max_ticks": 1_000_000},
        {"level_limit": 1, "max_ticks": 600_000, "mazes": FIELD},
        {"max_ticks": 1_000_000, "mazes": "start 5 1.25\n" + ONE_PILL.replace("P", "-")},
    ],
    ids=["short levels", "rich maze", "quickly cleared maze"],
)
def test_options_that_could_overflow_the_score_are_refused(options):
    with pytest.raises(ValueError, match=r"could overflow an int32 .* lower max_ticks to"):
        jaxgames.make("ms_pacman", **options)


def test_the_longest_game_that_is_allowed_keeps_its_score():
    most = (2**31 - 1) // 3980 - 1  # each tick ends a level, which pays for 398 pills
    with pytest.raises(ValueError, match=f"lower max_ticks to {most:,} or less"):
        jaxgames.make("ms_pacman", level_limit=1, max_ticks=most + 1, mazes=FIELD)
    env = jaxgames.make("ms_pacman", level_limit=1, max_ticks=most, mazes=FIELD)
    end = jax.lax.while_loop(
        lambda state: ~env.done(state),
        lambda state: env.step(state, jnp.full(5, 4), KEY)[0],
        env.reset(KEY),
    )
    assert end.score == 3980 * (most - 1)
    assert jaxgames.make("ms_pacman", level_limit=100, max_ticks=1_000_000).max_steps == 1_000_000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ghost_tokens": (0, 0, 0, 0)}, "ghost_tokens=.* pay for no passage"),
        ({"buster_tokens": (0, 0, 0)}, "buster_tokens=.* pay for no passage"),
        ({"board": RING, "busters": 2, "ghost_tokens": (0, 3, 3, 0)}, "pay for no passage"),
        ({"board": RING}, "6 players fill all 6 start stations .* use fewer busters"),
    ],
)
def test_options_that_end_a_game_before_it_begins_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        jaxgames.make("scotland_yard", **options)


def test_only_deals_that_leave_the_ghost_a_move_are_dealt_and_each_as_often():
    env = jaxgames.make("ghostbusters", board=RING, busters=2)
    dealt = np.asarray(jax.vmap(env.reset)(keys(54_000)).stations)
    deals, counts = np.unique(dealt, axis=0, return_counts=True)
    assert len(deals) == 6 * 5 * 4 - 6 * 2 and abs(counts - 500).max() < 100
    assert not np.isin((deals[:, 1:] - deals[:, :1]) % 6, (1, 5)).all(axis=1).any()


def test_returns_and_scores_agree_where_some_starts_would_trap_the_ghost():
    env = jaxgames.make("ghostbusters", ghost_tokens=(0, 0, 3, 0), rounds=2)
    states, steps = random_games(env, 64, env.max_steps)
    assert set(states.stations[0, :, 0].tolist()) == {13}  # the one start with a tunnel
    assert np.array_equal(steps.reward[..., 0].sum(axis=0), 2 * env.score(states)[-1] - 1)


@pytest.mark.parametrize("size", [1, 6, 27])
def test_a_batch_is_refused_by_name(size):
    for env, calls in ((PACMAN, CALLS), (GHOSTBUSTERS, CALLS | BOARD_CALLS)):
        batch = jax.tree.map(lambda leaf: np.stack([leaf] * size), env.reset(KEY))
        for call in calls.values():
            with pytest.raises(ValueError, match=rf"a batch of shape \({size},\); use jax.vmap"):
                call(env, batch)
    with pytest.raises(ValueError, match=r"one station and one token.*use jax\.vmap"):
        GHOSTBUSTERS.encode_move(GHOSTBUSTERS.reset(KEY), np.full(size, 46), 2)


@pytest.mark.parametrize(
    ("env", "source", "message"),
    [
        (GHOSTBUSTERS, YARD, "with double moves, such as scotland_yard"),
        (YARD, GHOSTBUSTERS, "without double moves, such as ghostbusters"),
        (GHOSTBUSTERS, jaxgames.make("ghostbusters", busters=4), "with 4 busters, not 5"),
        (
            jaxgames.make("ghostbusters", board=RING, busters=2),
            jaxgames.make("ghostbusters", busters=2),
            "on another board",
        ),
        (GHOSTBUSTERS, PACMAN, "state of ghostbusters, got a jaxgames.pacman"),
        (PACMAN, GHOSTBUSTERS, "state of ms_pacman, got a jaxgames.ghostbusters"),
        (PACMAN, EpisodeStatistics(PACMAN), "the wrapper that made it"),
        (jaxgames.make("ms_pacman", mazes=ONE_PILL), PACMAN, "in other mazes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_state_of_another_game_is_refused_by_name(env, source, message):
    calls = CALLS | BATCH_CALLS | (BOARD_CALLS if hasattr(env, "board") else {})
    for call in calls.values():
        with pytest.raises(ValueError, match=message):
            call(env, source.reset(KEY))


@pytest.mark.parametrize("env", [PACMAN, GHOSTBUSTERS], ids=lambda env: env.name)
def test_a_view_cannot_be_stepped(env):
    with pytest.raises(ValueError, match=f"got the {env.sides[1]} side's view"):
        CALLS["step"](env, env.view(env.reset(KEY), env.sides[1]))


@pytest.mark.parametrize(
    ("env", "side", "name"),
    [
        (GHOSTBUSTERS, "busters", "chase_total"),
        (GHOSTBUSTERS, "ghost", "evade"),
        (PACMAN, "pacman", "cautious"),
        (PACMAN, "pacman", "pill_eater"),
        (PACMAN, "ghosts", "legacy"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_agent_refuses_anything_but_its_own_sides_view(env, side, name):
    agent, state = jaxgames.agent(env, side, name), env.reset(KEY)
    other = env.sides[1 - env.side_index(side)]
    for given, got in ((env.view(state, other), f"the {other} side's"), (state, "a State")):
        with pytest.raises(ValueError, match=f"the view of the {side} side, got {got}"):
            agent.act(agent.init(KEY), given, KEY)
