"""Boards as other Scotland Yard programs store them."""

import hashlib
import re

import jax
import numpy as np
import pytest

import jaxgames
from jaxgames.ghostbusters.board.layout import layout
from jaxgames.ghostbusters.board.london import upgrade_stored_board
from jaxgames.ghostbusters.board.text import read_passages
from tests.helpers import DATA, keys, random_games

MAPS = DATA / "maps"
KEY = jax.random.key(0)
WALK, SEWAGE, TUNNEL, PORTAL = range(4)
RING = "".join(f"{n} {n % 6 + 1} taxi\n" for n in range(1, 7))
GAPS = [1, 2, 3, 5, 6, 9]
LONDON = jaxgames.make("ghostbusters")
PASSAGES = "".join(
    f"{b} {a} {('Taxi', 'Bus', 'Underground', 'Boat')[kind]}\n"
    for a, b, kind in LONDON.board.passages.passages
)
LATER_EDITION = PASSAGES.replace("14 13 Taxi\n", "")


def made(board):
    return jaxgames.make("ghostbusters", board=board, busters=2)


def test_every_name_of_a_kind_and_several_kinds_in_one_cell():
    assert set(made(MAPS / "kinds.txt").terrain) == {
        *((1, 2, PORTAL), (2, 3, PORTAL), (3, 4, PORTAL), (4, 5, TUNNEL), (5, 6, TUNNEL)),
        *((6, 7, WALK), (7, 8, WALK), (7, 8, SEWAGE), (1, 8, SEWAGE), (1, 8, TUNNEL)),
    }


@pytest.mark.parametrize(
    "line",
    [
        '1,4,"bus, tube"',
        "1 4 bus+tube",
        "1 4 Bus / Tube",
        "1 4 bus & tube",
        "1|4|bus|tube",
        "1 4 B\n1 4 U",
        "1.000e+00 4.000e+00 bus tube",
        "bus 1 4\n4 tube 1",
    ],
)
def test_other_ways_to_write_two_passages(line):
    assert read_passages(RING + line) == read_passages(RING + "1 4 sewage\n1 4 tunnel")


@pytest.mark.parametrize(
    "text",
    [
        'From,To,Type,Remarks\n1,2,taxi,"was 3, by bus"\n2,3,"bus, tube",\nstart,1,2,3\n',
        ",from,to,kind\n0,1,2,taxi\n1,2,3,bus|tube\nstart,1,2,3\n",
        "My board\nid;a;b;mode;km\n7;1;2;taxi;0,5\n8;2;3;bus,tube;2\nstart;1;2;3;\n",
        "from,to,kind,second kind\n1,2,taxi,\n2,3,bus,tube\nstart,1,2,3\n",
    ],
    ids=["remarks", "index", "both", "more kinds"],
)
def test_a_header_tells_which_columns_are_not_the_passages(text):
    assert read_passages(text) == read_passages("1 2 walk\n2 3 sewage tunnel\nstart 1 2 3")


def test_counts_and_a_list_of_stations_add_nothing():
    text = (MAPS / "counts-first.txt").read_text()
    bare = "\n".join(text.splitlines()[7:])
    assert made(MAPS / "counts-first.txt") == made(bare) == made("My board\n6 7\n" + bare)
    assert len(made(bare).terrain) == 7
    both_ways = RING + re.sub(r"(\d) (\d)", r"\2 \1", RING)
    assert made("6 12\n" + both_ways) == made("6 6\n" + both_ways) == made(RING)


@pytest.mark.parametrize(
    ("text", "message", "could_be_title"),
    [
        ((MAPS / "misspelt-start.txt").read_text(), "line 1: expected two stations", False),
        ("strat 1\n" + RING, "line 1: expected two stations", False),
        ("begin at 1 2 3\n" + RING, "line 1: expected two stations", False),
        ("1 4\n" + RING, "line 1: this line announces 1 stations .* lacks its kind", False),
        ("6 7\n" + RING, "line 1: .* 7 passages, but the file has 6 and 6", False),
        (RING + "1 4", "line 7: expected two stations", False),
        (RING + "4", "line 7: expected two stations", False),
        ("1 4 rocket\n" + RING, "line 1: unknown kind of passage 'rocket'", False),
        ("1 4 bus/rocket\n" + RING, "line 1: unknown kind of passage 'rocket'", False),
        ("x y bus\n" + RING, "line 1: a station is a number", False),
        ("x 4 bus\n" + RING, "line 1: a station is a number", False),
        ("1 1 bus\n" + RING, "line 1: a passage cannot lead from station 1 to itself", False),
        ("1 190 40 taxi\n" + RING, "line 1: expected two stations", False),
        ("start x1 3\n" + RING, "line 1: a station is a number", False),
        ("2013 edition\n" + RING, "line 1: expected two stations", True),
        ("A board\nRing of 6\n" + RING, "line 2: a station is a number", True),
        ((MAPS / "board.json").read_text() + "\n", "is JSON, but .* as in '1 8 walk'", False),
        ('{\n "edges": [\n  [1, 2, "taxi"]\n ]\n}\n', "is JSON, but a board is plain text", False),
        ('<?xml version="1.0"?>\n<map><edge a="1" b="2"/></map>\n', "is XML, but", False),
    ],
    ids=lambda value: str(value)[:16],
)
def test_a_fault_is_named_and_only_what_could_be_a_title_is_called_one(
    text, message, could_be_title
):
    with pytest.raises(ValueError, match=message) as refusal:
        read_passages(text)
    assert ("title" in str(refusal.value)) == could_be_title


@pytest.mark.parametrize(
    "title", ["[London]", "The Paris Metro", "Start,End,Type", "Saved 2024-01-05 at 10:30"]
)
def test_a_title_is_still_passed_over(title):
    assert read_passages(f"{title}\n{RING}") == read_passages(RING)


def test_stations_keep_their_numbers_and_nobody_is_ever_in_a_gap():
    env = made(MAPS / "gaps.txt")
    state = env.start_at([3, 1, 9])
    assert (np.flatnonzero(env.possible_stations(state)) + 1).tolist() == [2, 3, 5, 6]
    assert env.step(state, env.encode_move(state, 5, SEWAGE), KEY)[0].stations[0] == 5
    with pytest.raises(ValueError, match="this board has no station 4"):
        env.start_at([4, 1, 9])

    states, _ = random_games(env, 64, 12)
    assert np.unique(states.stations).tolist() == GAPS
    assert (np.flatnonzero(env.possible_stations(states).any(axis=(0, 1))) + 1).tolist() == GAPS


def test_a_ghost_off_the_starts_is_not_thought_to_be_in_a_gap():
    env = made((MAPS / "gaps.txt").read_text() + "start 1 2 9\n")
    view = env.view(env.start_at([5, 1, 2]), "busters")
    ghosts = jax.vmap(env.sample_state, (None, 0))(view, keys(100)).stations[:, 0]
    assert np.unique(ghosts).tolist() == [3, 5, 6, 9]


@pytest.mark.parametrize("places", ["", "".join(f"at {n} {n} {n * n % 7}\n" for n in GAPS)])
def test_a_picture_has_a_place_for_each_station_and_none_for_a_gap(places):
    env = made((MAPS / "gaps.txt").read_text() + places)
    centres, size = layout(env.board)
    assert np.flatnonzero(((centres > 0) & (centres < size)).all(axis=1)).tolist() == GAPS
    assert len(np.unique(centres[GAPS].round(), axis=0)) == len(GAPS)
    assert env.render(env.reset(KEY)).size == size


def test_londons_passages_alone_are_london():
    counts = "\n".join(["199 468", *map(str, range(1, 200)), ""])
    assert jaxgames.make("ghostbusters", board=counts + PASSAGES) == LONDON


def test_london_without_13_14_has_our_starts_layout_and_agents_but_not_that_passage():
    env = jaxgames.make("ghostbusters", board=LATER_EDITION)
    assert np.array_equal(env.reset(KEY).stations, LONDON.reset(KEY).stations)
    assert np.array_equal(layout(env.board).centres, layout(LONDON.board).centres)
    assert env.encode_move(env.start_at([13, 26, 29, 34, 50, 53]), 14, WALK) == -1
    assert all(jaxgames.agent(env, side, "dqn").env == env for side in env.sides)


def test_starts_that_a_file_gives_for_london_stand():
    env = made(PASSAGES + "start 1 2 3")
    assert sorted(env.reset(KEY).stations.tolist()) == [1, 2, 3]
    assert np.array_equal(layout(env.board).centres, layout(LONDON.board).centres)


def test_what_the_first_release_stored_of_london_keeps_its_meaning():
    stored = read_passages(LATER_EDITION).as_text()
    env = made(upgrade_stored_board(stored))
    assert env.board.starts.array.tolist() == list(range(1, 200))
    need = "board " + hashlib.sha256(repr(env.terrain).encode()).hexdigest()[:12]
    assert env.weights_mismatch(need, {"board": stored}) == ""
    for text in (None, RING, made(LATER_EDITION).board.as_option()):
        assert upgrade_stored_board(text) == text


def test_how_boards_differ_is_said_in_words():
    env = made(PASSAGES.replace("8 1 Taxi", "7 1 Bus"))
    assert env.weights_mismatch(LONDON.weights_need(), {"board": None}) == (
        "holds weights for London, of 199 stations and 468 passages; this board has 199 stations "
        "and 468 passages, and lacks 1-8 walk and adds 1-7 sewage; train new ones"
    )
    assert "lacks 6 passages (1-2 walk, 1-6 walk, 2-3 walk, ...)" in LONDON.weights_mismatch(
        made(RING).weights_need(), {"board": RING.replace("3 4 taxi", "3 4 bus")}
    )
