"""Both teams that search, and the tables under them."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgames
from jaxgames.pacman.maze.lanes import lanes_of
from jaxgames.pacman.maze.tables import DOWN, LEFT, NO_POSE, RIGHT, UP
from tests.helpers import keys
from tests.pacman.positions import ENV, KEY, pose, position

TEAMS = {name: jaxgames.agent(ENV, "ghosts", name) for name in ("guct", "mcts")}


def requests(agent, state):
    act = jax.vmap(agent.act, (None, None, 0))
    return np.asarray(act(agent.init(KEY), ENV.view(state, agent.side), keys(8))[1])


@jax.jit
def outcome(state, inkys_move):
    """Forty ticks on, if Inky makes this move and she runs on along her corridor."""

    def tick(state, first):
        move = ENV.mazes.course[lanes_of(ENV.mazes).onward[state.pacman]]
        return ENV.step(state, jnp.array([move, 4, 4, jnp.where(first, inkys_move, 4), 4]), KEY)[
            0
        ], None

    return jax.lax.scan(tick, state, jnp.arange(40) == 0)[0]


@pytest.mark.parametrize("team", TEAMS)
def test_a_ghost_closes_the_pincer(team):
    # She is in the corner corridor, with Pinky behind her. Inky stands at the fork at its far end.
    state = position((19, 121, LEFT), {1: (26, 121, LEFT), 2: (15, 97, DOWN)})
    caught = {move: outcome(state, move).lives < 3 for move in (LEFT, RIGHT)}
    assert caught == {LEFT: True, RIGHT: False}
    assert (requests(TEAMS[team], state)[:, 2] == LEFT).all()


@pytest.mark.parametrize("team", TEAMS)
def test_an_edible_ghost_flees(team):
    state = position((25, 97, LEFT), {2: (15, 97, DOWN)}, edible=5)
    state = state._replace(ghost_value=jnp.int32(1600))
    eaten = {move: outcome(state, move).score >= 2600 for move in (LEFT, RIGHT)}
    assert eaten == {LEFT: False, RIGHT: True}
    assert (requests(TEAMS[team], state)[:, 2] == LEFT).all()


def test_she_turns_from_a_trap():
    state = position((15, 97, RIGHT), {1: (25, 97, LEFT), 2: (7, 101, UP)})
    assert (requests(jaxgames.agent(ENV, "pacman", "mcts"), state) == UP).all()


def test_a_ghosts_reach_is_that_of_a_plain_search_that_never_turns_round():
    mazes, lanes, start = ENV.mazes, lanes_of(ENV.mazes), pose(15, 97, DOWN)
    steps, frontier, found = 0, {start}, {}
    while frontier and steps < 200:
        for each in frontier:
            found.setdefault(int(mazes.tile.array[each]), steps)
        frontier = set(mazes.obeyed.array[list(frontier)].ravel()) - {NO_POSE}
        steps += 1
    del found[mazes.tiles]
    assert len(found) > 290
    assert lanes.reach.array[lanes.fork.array[start], list(found)].tolist() == list(found.values())


def test_gaps_count_only_those_in_the_same_corridor():
    lanes, her = lanes_of(ENV.mazes), pose(19, 121, LEFT)
    others = jnp.array(
        [
            pose(14, 121, RIGHT),
            pose(7, 118, DOWN),
            pose(14, 121, LEFT),
            pose(24, 121, LEFT),
            pose(30, 97, RIGHT),
        ]
    )
    assert lanes.gap_to_oncoming(her, others).clip(max=99).tolist() == [5, 15, 99, 99, 99]
    assert lanes.gap_to_leading(her, others).clip(max=99).tolist() == [99, 99, 5, 99, 99]


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"random_rollouts": True}])
def test_the_team_concedes_far_less_than_legacy(options):
    env = jaxgames.make("ms_pacman")
    team = jaxgames.agent(env, "ghosts", "mcts", simulations=200, **options)
    assert jaxgames.match(env, "cautious", team, games=8, seed=3).high < 23_866
