"""Users' own mazes and boards."""

import re

import jax
import numpy as np
import pytest

import jaxgames
from jaxgames.registry import agents_of
from tests.pacman.layouts import MAZES as ODD_MAZES

KEY = jax.random.key(0)
MAZE = """\
#########
#o..G...#
#.##.##.#
-...P...-
#.##.##.#
#......o#
#########
"""
RING = [f"{n} {n % 12 + 1} walk" for n in range(1, 13)]
BOARD = "\n".join([*RING, "1 4 sewage", "4 7 sewage", "1 7 tunnel", "3 9 portal", ""])


def made(tmp_path, text):
    (path := tmp_path / "map.txt").write_bytes(text.encode())
    is_maze = "####" in re.sub(r"\W(?<!#)", "", text)
    return jaxgames.make(
        *(["ms_pacman"] if is_maze else ["ghostbusters"]), **{"mazes" if is_maze else "board": path}
    )


def cells(text, separator, form="{}"):
    rows = (list(line) if "#" in text else line.split() for line in text.splitlines())
    return "\n".join(separator.join(map(form.format, row)) for row in rows)


@pytest.mark.parametrize("clean", [MAZE, BOARD], ids=["maze", "board"])
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text.replace("\n", "  \r\n\r\n"),
        lambda text: text.swapcase(),
        lambda text: "From;To;Kind\n;;\n" + cells(text, ";"),
        lambda text: cells(text, ", ", '"{}"'),
        lambda text: cells(text, "\t"),
        lambda text: cells(text, " "),
    ],
    ids=["windows", "case", "header", "quoted", "tabs", "spaces"],
)
def test_a_file_as_people_save_it_gives_the_same_map(tmp_path, clean, saved):
    assert made(tmp_path, saved(clean)) == made(tmp_path, clean)


def test_scotland_yards_names_and_passages_listed_both_ways(tmp_path):
    text = BOARD.replace("walk", "Taxi").replace("tunnel", "underground").replace("portal", "ferry")
    env = made(tmp_path, text + "# both ways\n4.0 1.0 bus\n")
    assert env == made(tmp_path, BOARD) and env.board.stations == 12
    assert env.possible_stations(env.reset(KEY)).sum() == 7
    assert made(tmp_path, BOARD + "start 1 2 3\nstart 4 5 6 8").reset(KEY).stations.max() <= 8


def test_marks_and_lines_place_the_players_alike(tmp_path):
    env = made(tmp_path, MAZE)
    assert env == made(tmp_path, "start 3 4\nhome 1 4\n" + re.sub("[PG]", "-", MAZE))
    assert env.positions(env.reset(KEY))[:2].tolist() == [[19, 17], [19, 9]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MAZE.replace("#......o#", "#.....o#"), "line 6: this row has 8 tiles and the first has 9"),
        (MAZE.replace("o..G", "o.xG"), "line 2: unknown sign 'x'"),
        (MAZE.replace("o..G", "o. G"), "line 2: this row has a gap"),
        (MAZE + "###.#####\n#########", "line 8: column 3 cannot be reached"),
        (MAZE.replace("o#", "P#"), "line 6: the maze already has a start, on line 4"),
        (MAZE.replace("G", "-"), "a start .P. and a home .G."),
        (re.sub("[.o]", "-", MAZE), "a maze needs a pill"),
        ("#" * 65, "line 1: a maze has at most 64 by 64 tiles"),
        ("####\n" * 10**5, "line 65: a maze has at most 64 by 64 tiles"),
        (BOARD + "13 14 walk", "line 17: station 13 is cut off"),
        (BOARD + "start 99", "line 17: station 99 has no passage"),
        (BOARD + "1 2 rocket", "line 17: unknown kind of passage 'rocket'; choose from walk, taxi"),
        (BOARD + "1 513 walk", "line 17: a station is a number from 1 to 512"),
        (BOARD + "at 1 0 0", "line 1: station 2 has no 'at' line"),
        (BOARD + "start 1 2", "2 start stations are too few for 6 players"),
        ("x 2 walk\n" + BOARD, "line 1: a station is a number"),
        ("1-7 tunnel\n" + BOARD, "line 1: expected two stations and a kind"),
        ("l 7 tunel\n" + BOARD, "line 1: a station is a number"),
        ("starting 1 2 3 4 5 6\n" + BOARD, "line 1: expected two stations and a kind"),
        ("XXXXXXXXX\n" + MAZE, "line 1: unknown sign 'x'"),
        ("Ring of 20\n" + BOARD, "line 1: .* if this line is a title, remove it"),
        (BOARD + "#N/A 2 walk", "line 17: a station is a number"),
        (BOARD * 10**4, "too long for a board"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_fault_is_refused_with_its_line(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        made(tmp_path, text)


def test_a_note_may_follow_a_passage(tmp_path):
    assert made(tmp_path, BOARD + "2 8 walk # or 9") == made(tmp_path, BOARD + "2 8 walk")


def test_weights_for_another_board_are_refused(tmp_path):
    with pytest.raises(ValueError, match=r"holds weights for London, .* board has 12 stations"):
        jaxgames.agent(made(tmp_path, BOARD), "ghost", "dqn")
    ghost = jaxgames.agent(made(tmp_path, BOARD), "ghost", "evade")
    with pytest.raises(ValueError, match="made for another map"):
        jaxgames.match(made(tmp_path, BOARD + "2 8 walk"), ghost, "random")


@pytest.mark.parametrize("text", [MAZE, BOARD], ids=["maze", "board"])
def test_a_recording_outlives_its_maps_file(tmp_path, text):
    env = made(tmp_path, text)
    game = jaxgames.record(env, "random", "random", seed=1)
    game.save(tmp_path / "game.npz")
    (tmp_path / "map.txt").unlink()
    loaded = jaxgames.load_recording(tmp_path / "game.npz")
    assert loaded.env == env
    assert np.array_equal(env.render(loaded.state(-1)), env.render(game.state(-1)))
    assert not np.array_equal(env.render(game.state(0)), env.render(game.state(-1)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("game", "options"),
    [
        ("ms_pacman", {"mazes": [MAZE, *ODD_MAZES.values()], "level_limit": 20, "max_ticks": 400}),
        ("ghostbusters", {"board": BOARD + "12 20 walk\n20 35 sewage\n35 2 walk"}),
    ],
    ids=["dead ends and rooms", "gaps"],
)
def test_every_agent_observation_and_training_work_on_a_map(game, options):
    env = jaxgames.make(game, **options)
    for side in env.sides:
        view = env.view(jax.jit(env.reset)(KEY), side)
        assert all(np.isfinite(env.observe(view, name)).all() for name in env.encodings)
    unfit = {"dqn"} if game == "ghostbusters" else set()
    first, second = ([n for n in agents_of(env, side) if n not in unfit] for side in env.sides)
    small = {"games": 16, "batch_size": 16, "steps": 256, "evaluate_every": 0}
    first[0] = jaxgames.train(env, env.sides[0], **small).agent

    def quick(side, name):
        options = {"simulations": 4} if name in ("mcts", "guct") else {}
        return jaxgames.agent(env, side, name, **options) if isinstance(name, str) else name

    for number in range(max(len(first), len(second))):
        pair = first[number % len(first)], second[number % len(second)]
        assert jaxgames.match(env, *map(quick, env.sides, pair), games=4).lengths.max() > 1
