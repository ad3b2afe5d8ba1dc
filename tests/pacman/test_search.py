"""The agents that search, and the lane tables that they read."""

import jax
import numpy as np
import pytest

import jaxgames
from jaxgames.pacman.maze.directions import DOWN, LEFT, NEUTRAL, RIGHT, UP
from jaxgames.pacman.maze.lanes import lanes_of
from jaxgames.pacman.maze.tables import NO_POSE
from tests.helpers import keys
from tests.pacman.positions import ENV, KEY, action, pose, position

TEAMS = {name: jaxgames.agent(ENV, "ghosts", name) for name in ("guct", "mcts")}


def requests(agent, state):
    """Return the agent's first decision in a state, with each of eight keys."""
    memory, view = jax.jit(agent.init)(KEY), ENV.view(state, agent.side)
    return np.stack([agent.act(memory, view, key)[1] for key in keys(8)])


def outcome(state, inkys_move):
    """Return the state forty ticks on, if Inky makes this move and she runs along her corridor."""
    for request in [inkys_move] + [NEUTRAL] * 39:
        move = ENV.mazes.heading.array[lanes_of(ENV.mazes).onward.array[int(state.pacman)]]
        state, _ = ENV.step(state, action(move, [NEUTRAL, NEUTRAL, request, NEUTRAL]), KEY)
    return jax.device_get(state)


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
    state = state._replace(ghost_value=np.int32(1600))
    eaten = {move: outcome(state, move).score >= 2600 for move in (LEFT, RIGHT)}
    assert eaten == {LEFT: False, RIGHT: True}
    assert (requests(TEAMS[team], state)[:, 2] == LEFT).all()


def test_she_turns_from_a_trap():
    state = position((15, 97, RIGHT), {1: (25, 97, LEFT), 2: (7, 101, UP)})
    assert (requests(jaxgames.agent(ENV, "pacman", "mcts"), state) == UP).all()


def test_a_ghosts_steps_to_tiles_are_those_of_a_plain_search_that_never_turns_round():
    mazes, lanes, start = ENV.mazes, lanes_of(ENV.mazes), pose(15, 97, DOWN)
    steps, frontier, found = 0, {start}, {}
    while frontier and steps < 200:
        for each in frontier:
            found.setdefault(int(mazes.tile.array[each]), steps)
        frontier = set(mazes.ghost_step.array[list(frontier)].ravel()) - {NO_POSE}
        steps += 1
    del found[mazes.tiles]
    assert len(found) > 290
    assert lanes.steps_to_tile.array[lanes.fork.array[start], list(found)].tolist() == list(
        found.values()
    )


def test_gaps_count_only_those_in_the_same_corridor():
    lanes, her = lanes_of(ENV.mazes), pose(19, 121, LEFT)
    others = np.array(
        [
            pose(14, 121, RIGHT),
            pose(7, 118, DOWN),
            pose(14, 121, LEFT),
            pose(24, 121, LEFT),
            pose(30, 97, RIGHT),
        ]
    )
    oncoming = np.asarray(jax.jit(lanes.gap_to_oncoming)(her, others))
    leading = np.asarray(jax.jit(lanes.gap_to_leading)(her, others))
    assert oncoming.clip(max=99).tolist() == [5, 15, 99, 99, 99]
    assert leading.clip(max=99).tolist() == [99, 99, 5, 99, 99]


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"random_rollouts": True}])
@pytest.mark.optimised
def test_the_team_concedes_far_less_than_legacy(options):
    env = jaxgames.make("ms_pacman")
    team = jaxgames.agent(env, "ghosts", "mcts", simulations=200, **options)
    assert jaxgames.match(env, "cautious", team, games=8, seed=3).high < 23_866
