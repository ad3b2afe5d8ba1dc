import csv
import json
import shutil

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgames
from jaxgames.arena import tournament as module
from jaxgames.io.fingerprint import agent_fingerprint
from tests import toy
from tests.helpers import DATA

ENV = jaxgames.make("ms_pacman", max_ticks=500)
SHORT = toy.Nim(stones=2)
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


@pytest.fixture
def played(monkeypatch):
    """The agents of each match that is played, and not taken from the folder."""
    pairs, real = [], module.play_match

    def noted(env, agents, *arguments, **options):
        pairs.append(agents)
        return real(env, agents, *arguments, **options)

    monkeypatch.setattr(module, "play_match", noted)
    return pairs


def taking(action, base):
    """Two of these differ in their code alone, and there only in an array."""

    class Mine(base):
        def init(self, key):
            return ()

        def act(self, memory, view, key):
            return memory, jax.jit(lambda n: jnp.array([0, 0, action])[n])(view.known.stones)

    return Mine(SHORT, "first") if base is jaxgames.Agent else Mine()


@pytest.mark.parametrize("base", [jaxgames.Agent, object])
def test_a_users_agent_plays_again_only_when_its_code_has_changed(base, played, tmp_path):
    for action in (0, 0, 1, 1, 0):
        table = jaxgames.tournament(SHORT, {"me": taking(action, base)}, ["perfect"], out=tmp_path)
        assert table.average("perfect")[0] == action
    assert len(played) == 2


def test_a_subclass_of_a_game_does_not_get_its_parents_results(tmp_path):
    class Misere(toy.Nim):
        def score(self, state):
            return 1 - super().score(state)

    for env, score in ((SHORT, 1), (Misere(stones=2), 0)):
        table = jaxgames.tournament(env, ["perfect"], ["perfect"], out=tmp_path)
        assert table.average("perfect")[0] == score


def test_the_librarys_agents_have_no_fingerprint_and_so_outlast_an_upgrade():
    env = jaxgames.make("ghostbusters")
    for name, options in [("evade", {}), ("dqn", {}), ("mcts", {}), ("mcts", {"weights": "dqn"})]:
        agent = jaxgames.agent(env, "ghost", name, **options)
        assert agent_fingerprint(env, "ghost", agent) is None
    mine = jaxgames.agent(env, "ghost", "mcts", weights="dqn", model=toy.Always(), simulations=2)
    assert agent_fingerprint(env, "ghost", mine)


def stored_by_release_1(name, tmp_path):
    out = shutil.copytree(DATA / "tournaments-format-1" / name, tmp_path / name)
    settings = json.loads((out / "tournament.json").read_text())["settings"]
    env = jaxgames.make(settings["game"], **settings["game_options"])
    return env, {"games": settings["games"], "seed": settings["seed"], "out": out}


@pytest.mark.parametrize(
    ("name", "rows", "column"),
    [
        ("ghostbusters", ["evade", "mcts", "dqn"], "chase_total"),
        ("own-board", ["random"], "random"),
    ],
)
def test_a_tournament_of_format_1_stands(name, rows, column, played, tmp_path):
    env, settings = stored_by_release_1(name, tmp_path)
    before = (settings["out"] / "results.csv").read_bytes()
    jaxgames.tournament(env, rows, [column], **settings)
    assert not played and (settings["out"] / "results.csv").read_bytes() == before


def test_a_tournament_of_format_1_goes_on_and_notices_later_changes(played, tmp_path):
    env, settings = stored_by_release_1("nim", tmp_path)
    trained = jaxgames.agent(env, "first", DATA / "runs-format-1/nim-seeds/agent.safetensors")
    guided = jaxgames.agent(env, "first", "mcts", weights=trained, model="random")
    rows = {"mcts": "mcts", "guided": guided, "trained": trained, "perfect": "perfect"}
    rows["always"] = toy.Always(0)
    columns = {"random": "random", "mcts": jaxgames.agent(env, "second", "mcts", simulations=8)}
    table = jaxgames.tournament(env, rows, columns, **settings)
    assert not played and table.results["guided", "random"].lengths.tolist() == [5, 7, 4, 5]

    jaxgames.tournament(env, rows | {"new": "random"}, {"random": "random"}, **settings)
    jaxgames.tournament(env, rows, columns, **settings)
    assert len(played) == 1

    class Always(toy.Always):
        def act(self, memory, view, key):
            return memory, jnp.minimum(view.known.stones - 1, 1)

    jaxgames.tournament(env, {"always": Always(0)}, ["random"], **settings)
    jaxgames.tournament(env, {"perfect": "perfect"}, {"mcts": "mcts"}, **settings)
    assert len(played) == 3  # the search had 8 simulations by choice, so the default is another


def test_a_game_option_that_is_newer_than_the_folder_changes_nothing(played, tmp_path):
    env, settings = stored_by_release_1("ghostbusters", tmp_path)
    record = json.loads((file := settings["out"] / "tournament.json").read_text())
    del record["settings"]["game_options"]["rounds"]
    file.write_text(json.dumps(record))
    jaxgames.tournament(env, ["evade"], ["chase_total"], **settings)
    assert not played
    with pytest.raises(ValueError, match="rounds was 24, now 9"):
        jaxgames.tournament(jaxgames.make(env.name, rounds=9), ["evade"], ["random"], **settings)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"matches"', '"hatches"'),
        ('"settings": {', '"settings": 5, "x": {'),
        ('"scores": [1', '"scores": [0'),
        ('"scores": [1, ', '"scores": ['),
        ('"lengths": [', '"lengths": [null, '),
        ('"agents": [', '"agents": [7, '),
        ('"matches": [', '"matches": [[], '),
        ("}", ""),
        ("{", "["),
    ],
)
def test_a_damaged_file_is_named_and_left_as_it_is(old, new, tmp_path):
    jaxgames.tournament(SHORT, ["perfect"], ["perfect"], out=tmp_path)
    file = tmp_path / "tournament.json"
    file.write_bytes(damaged := file.read_text().replace(old, new, 1).encode())
    with pytest.raises(ValueError, match=r"tournament\.json .*damaged"):
        jaxgames.tournament(SHORT, ["perfect"], ["perfect"], out=tmp_path)
    assert file.read_bytes() == damaged


def test_the_table_says_which_seed_of_a_run_played():
    rows = {"run": DATA / "runs-format-1" / "nim-seeds", "perfect": "perfect"}
    table = jaxgames.tournament(toy.Nim(), rows, ["random"], games=4)
    assert table.seeds == {"run": 3} and str(table).endswith("\nrun is seed 3")


def test_a_url_is_refused_before_any_match(played, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="gs://bucket/cup is a URL"):
        jaxgames.tournament(SHORT, ["perfect"], ["perfect"], out="gs://bucket/cup")
    assert not played and not list(tmp_path.iterdir())
