import csv

import numpy as np
import pytest

import jaxgames
from jaxgames.arena import tournament as module
from tests import toy

ENV = jaxgames.make("ms_pacman", max_ticks=500)
ROWS, COLUMNS = ["random", "nonreverse"], {"=1+1": "random", "legacy": "legacy"}


def play(out, **settings):
    return jaxgames.tournament(
        ENV, ROWS, COLUMNS, **{"games": 16, "seed": 2, "out": out} | settings
    )


def test_each_cell_is_that_match_and_the_files_are_written(tmp_path):
    table, match = play(tmp_path), jaxgames.match(ENV, "nonreverse", "legacy", 16, 2)
    assert np.array_equal(table.results["nonreverse", "legacy"].scores, match.scores)
    assert table.average("legacy")[0] == (match.mean + table.results["random", "legacy"].mean) / 2
    lines = str(table).splitlines()
    assert lines[2].endswith(f"{match.mean:,.0f} ({match.low:,.0f} to {match.high:,.0f})")
    assert lines[3].startswith("Average")
    rows = list(csv.DictReader((tmp_path / "results.csv").read_text("utf-8-sig").splitlines()))
    assert [row["ghosts"] for row in rows] == ["'=1+1", "legacy"] * 2 and float(
        rows[3]["mean"]
    ) == match.mean
    assert (tmp_path / "heat_map.png").read_bytes().startswith(b"\x89PNG")


def test_it_carries_on_where_it_stopped(tmp_path, monkeypatch):
    expected, played, real = play(None), [], module.play_match

    def interrupted_once(*arguments):
        played.append(arguments)
        if len(played) == 3:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(module, "play_match", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        play(tmp_path)
    assert play(tmp_path).as_csv() == expected.as_csv() and len(played) == 5


def test_stored_results_are_never_taken_for_other_settings_or_agents(tmp_path):
    first = play(tmp_path)
    with pytest.raises(ValueError, match="games was 16, now 8"):
        play(tmp_path, games=8)
    swapped = jaxgames.tournament(ENV, ROWS, {"legacy": "random"}, 16, 2, tmp_path)
    assert swapped.average("legacy") == first.average("=1+1")


class Handwritten(jaxgames.Agent):
    def __init__(self, env, side, action):
        self.env, self.side, self.action = env, side, action

    def act(self, memory, view, key):
        return memory, self.action


@pytest.mark.parametrize("make", [lambda env, side, action: toy.Always(action), Handwritten])
def test_a_users_agent_with_other_attributes_is_another_agent(make, tmp_path):
    env = toy.Nim(stones=2)
    for action in (0, 1):
        table = jaxgames.tournament(
            env, {"me": make(env, "first", action)}, ["perfect"], out=tmp_path
        )
        assert table.average("perfect")[0] == action
