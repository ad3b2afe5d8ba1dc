"""Mazes with dead ends and open rooms, the layouts of Berkeley's course, and large mazes."""

import json
import sys

import jax
import numpy as np
import pytest

import jaxgames
from jaxgames.core.game import has_choice
from jaxgames.ops.graph import distances
from jaxgames.pacman.maze.directions import DOWN, LEFT, NEUTRAL, RIGHT, UP
from jaxgames.pacman.maze.lanes import FAR, lanes_of
from jaxgames.pacman.maze.tables import NO_POSE, load_mazes
from jaxgames.pacman.maze.text import read_drawing
from jaxgames.pacman.observations.lookahead import escape_from, threats_in
from jaxgames.pacman.render import HEADER
from tests.helpers import DATA, python, random_games
from tests.pacman.layouts import CLASS, CORRIDOR, MAZES, RING, ROOM, TUNNEL
from tests.pacman.positions import KEY, action

each_maze = pytest.mark.parametrize("text", MAZES.values(), ids=list(MAZES))


def test_a_layout_of_the_course():
    drawing = read_drawing(DATA / "maps" / "class.lay")
    assert drawing.rows == (
        "#############",
        "#o....#....o#",
        "#.###.#.###.#",
        "#...#---#...#",
        "#.#.##-##.#.#",
        "#.#...-...#.#",
        "#############",
    )
    assert (drawing.start, drawing.home) == ((5, 6), (3, 5))
    assert read_drawing(drawing.as_text()) == drawing


@pytest.mark.parametrize(
    "text",
    [
        "My layout\r\n" + CLASS.replace("\n", "  \r\n"),
        "".join(f"    {line}\n" for line in CLASS.splitlines()),
        CLASS.replace("\n%o", "\n %o"),
        "%%" + CLASS,
        CLASS.replace("o%\n", "o%%\n"),
        CLASS.replace("G G", "1 2"),
        "\n".join(",".join(line).replace(" ", "") + "," for line in CLASS.splitlines()),
        "\n".join(";".join(f'"{sign}"' for sign in line) for line in CLASS.splitlines()),
        "\n".join("\t".join(line) for line in CLASS.splitlines()),
    ],
    ids=["windows", "indent", "stray space", "top", "side", "numbers", "csv", "quoted", "tabs"],
)
def test_a_layout_as_people_save_it_gives_the_same_maze(text):
    assert read_drawing(text) == read_drawing(CLASS)


def test_spaces_at_the_edges_are_a_tunnel_even_if_an_editor_strips_them():
    assert read_drawing(TUNNEL).rows[2] == "--.#.--"
    assert read_drawing(TUNNEL.replace("  \n", "\n")) == read_drawing(TUNNEL)


def test_empty_tiles_that_cannot_be_reached_are_walls():
    assert read_drawing(RING + "% % %\n%%%%%").rows[5] == "#####"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ROOM.replace("%o     %", "%o      %"), "line 5: this row has 9 tiles and the first has 8"),
        (ROOM.replace("%o     %", "%o    %"), "line 5: this row has 7 tiles"),
        (CORRIDOR.replace(". G", ".%G"), "line 2: column 6 cannot be reached"),
        (ROOM.replace("G", " "), "a start .P. and a home .G."),
        (ROOM.replace("o", "x"), "line 5: unknown sign 'x'"),
        ("%" * 65 + "\n", "line 1: a maze has at most 64 by 64 tiles$"),
        ("strat 1 1\n" + RING, "line 1: unknown sign 's'; the signs are # - . o P G$"),
        ("start here\n" + RING, "line 1: expected a row and a column, as in 'start 23 13.5'$"),
        ("home 1 2\n" + RING, "line 5: the maze already has a home, on line 1"),
        (json.dumps(ROOM.splitlines(), indent=1), "is JSON, but a maze is plain text"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_fault_in_a_layout_is_refused_with_its_line(text, message):
    with pytest.raises(ValueError, match=message):
        load_mazes(text)


def test_a_ghost_turns_round_in_a_dead_end_whatever_it_asks_for():
    env = jaxgames.make("ms_pacman", mazes=CLASS, reversal_chance=0)
    step, arrived = env.mazes.step.array, env.mazes.home.array[0]
    # From the home to the tile two to its right, and on to the bottom right corner.
    for move in [RIGHT] * 8 + [UP] * 8 + [RIGHT] * 16 + [DOWN] * 16:
        arrived = step[arrived, move]
    ghosts, no_wait = np.full(4, arrived, np.int32), np.zeros(4, np.int32)
    state = env.reset(KEY)._replace(ghosts=ghosts, wait_timer=no_wait)
    assert env.mazes.place_on_host(arrived) == (5, 11)
    after, _ = env.step(state, action(ghosts=[RIGHT, DOWN, LEFT, NEUTRAL]), KEY)
    assert jax.jit(env.mazes.place)(after.ghosts).tolist() == [[4.75, 11]] * 4


def test_a_ghost_that_will_come_back_out_of_a_dead_end_blocks_her_way():
    env = jaxgames.make("ms_pacman", mazes="%%%%%%%%\n%. P  G%\n%%.%%%%%\n%%%%%%%%\n")
    state, step = env.reset(KEY), env.mazes.step.array
    her = step[int(state.pacman), RIGHT]
    ghosts = np.full(4, step[step[step[step[her, RIGHT], RIGHT], RIGHT], RIGHT], np.int32)
    escape = jax.jit(lambda state: escape_from(env.mazes, her, threats_in(env.rules, state)))
    leads = np.asarray(escape(state._replace(ghosts=ghosts)).leads)
    assert leads[:, 0].tolist() == [-FAR] * 4


def test_she_wanders_out_of_a_dead_end_at_once():
    env = jaxgames.make("ms_pacman", mazes=CORRIDOR)
    state = env.reset(KEY)
    came_from = np.int32(env.mazes.node.array[env.mazes.step.array[int(state.pacman), RIGHT]])
    act = jax.jit(jaxgames.agent(env, "pacman", "nonreverse").act)
    assert act(came_from, env.view(state, "pacman"), KEY)[1] == RIGHT


def test_the_wait_for_a_choice_through_a_dead_end_is_within_its_bound():
    env = jaxgames.make("ms_pacman", mazes="%%%%%%%%%%%\n% P  .   G%\n%%%%%%%%%%%\n")
    choices_in = jax.jit(lambda state: env.choices(env.view(state, "pacman")))
    state, waited = env.step(env.reset(KEY), action(LEFT), KEY)[0], 0
    while not has_choice(choices := np.asarray(choices_in(state))):
        state, waited = env.step(state, action(choices.argmax()), KEY)[0], waited + 1
    assert waited == 7 <= env.longest_wait("pacman")


@each_maze
def test_distances_are_those_of_a_plain_search_in_either_form_of_the_table(text, monkeypatch):
    mazes = load_mazes(text)
    node, step = mazes.node.array.astype(int), mazes.step.array
    neighbours = np.zeros((node.max() + 1, 4), int)
    neighbours[node] = node[step[:, :4]]
    expected = distances(neighbours, range(mazes.tiles))
    nodes, tiles = np.arange(len(neighbours)), np.arange(mazes.tiles)
    monkeypatch.setattr("jaxgames.pacman.maze.distances.MOST_ENTRIES", 0)
    by_node, by_tile = mazes.tile_distance, mazes.tile_distance.to_tiles(tiles[None], [mazes.tiles])

    @jax.jit
    def look_up(nodes, tiles):
        return [
            table[at] for table in (by_node, by_tile) for at in (nodes, (nodes[:, None], tiles))
        ]

    for found in look_up(nodes, tiles):
        assert np.array_equal(found, expected)


@each_maze
def test_steps_to_tile_are_a_ghosts_least_and_chase_begins_them(text):
    mazes = load_mazes(text)
    lanes, ghost_step, tile = lanes_of(mazes), mazes.ghost_step.array.astype(int), mazes.tile.array
    assert (ghost_step != NO_POSE).any(axis=1).all()
    forks = np.flatnonzero(mazes.is_fork.array)
    steps = distances(ghost_step, range(len(ghost_step))).astype(int)  # [to, from]
    steps[steps < 0] = FAR
    to_tiles = np.stack([steps[tile == each].min(axis=0) for each in range(mazes.tiles)], axis=1)
    assert np.array_equal(lanes.steps_to_tile.array, to_tiles[forks])
    after = np.take_along_axis(ghost_step[forks], lanes.chase.array.astype(int), axis=1)
    is_nearer = np.take_along_axis(to_tiles, after, axis=0) == to_tiles[forks] - 1
    assert is_nearer[(to_tiles[forks] > 0) & (to_tiles[forks] < FAR)].all()


def test_characters_move_one_node_at_a_time_and_walking_ghosts_never_stand():
    env = jaxgames.make("ms_pacman", mazes=[CLASS, CORRIDOR], level_limit=60, reversal_chance=0)
    states, _ = random_games(env, 16, 200)
    moved = np.asarray(jax.jit(env.mazes.distance)(states.ghosts[:-1], states.ghosts[1:]))
    calm = (states.edible_timer < 0) & (states.wait_timer == 0) & ~states.returning
    same_life = (np.diff(states.level_time, axis=0) == 1) & (np.diff(states.lives, axis=0) == 0)
    walking = calm[:-1] & calm[1:] & same_life[..., None]
    assert walking.sum() > 1000 and (moved[walking] == 1).all()


def test_each_such_maze_has_a_picture_of_its_own():
    env = jaxgames.make("ms_pacman", mazes=list(MAZES.values()))
    state, pictures, end_level = env.reset(KEY), set(), jax.jit(env.rules.end_level)
    for _ in MAZES:
        pictures.add(np.asarray(env.render(state))[HEADER:].tobytes())
        state = end_level(state)
    assert len(pictures) == len(MAZES)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads its peak memory from Linux")
def test_the_largest_maze_needs_little_time_and_memory():
    program = """
import time
from jaxgames.pacman.maze.tables import load_mazes
from jaxgames.pacman.observations.lookahead import lookahead_of
rows = ["P" + "." * 63, *["." * 64] * 62, "." * 63 + "G"]
start = time.process_time()
lookahead_of(load_mazes("\\n".join(rows)))
print(time.process_time() - start)
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    seconds, kilobytes = map(float, python("-c", program).split())
    assert seconds < 15 and kilobytes < 1.5 * 2**20
