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
from tests.arena.shared import NIM, NIM_GAMES, RUN_WITH_SEEDS, gambler
from tests.helpers import DATA

SHORT = toy.Nim(stones=2)
ROWS = {"timid": gambler("first", 0.1), "bold": gambler("first", 0.9)}
COLUMNS = {"=1+1": gambler("second", 0.3), "even": gambler("second", 0.5)}


def play(out, columns=COLUMNS, games=NIM_GAMES):
    return jaxgames.tournament(NIM, ROWS, columns, games, seed=2, out=out)


@pytest.fixture
def no_heat_map(monkeypatch):
    """Leave out the picture, which takes longer than all the rest of a small tournament."""
    monkeypatch.setattr(module.Tournament, "heat_map", lambda _: None)
    monkeypatch.setattr(module, "write_picture", lambda *_: None)


@pytest.fixture
def played(monkeypatch, no_heat_map):
    """The agents of each match that is not taken from the folder.

    Nothing is really played: every game of the nth match scores 1 / n, which shows where a
    result came from.
    """
    pairs = []

    def pretend(env, agents, games, *_):
        pairs.append(agents)
        scores, lengths = np.full(games, 1 / len(pairs)), np.ones(games, np.int32)
        return jaxgames.MatchResult(env.sides, False, scores, lengths, np.zeros(games, bool))

    monkeypatch.setattr(module, "play_match", pretend)
    return pairs


def match_number(table):
    (result,) = table.results.values()
    return round(1 / result.mean)


def test_each_cell_is_that_match_and_the_files_are_written(tmp_path):
    table = play(tmp_path)
    match = jaxgames.match(NIM, ROWS["bold"], COLUMNS["even"], NIM_GAMES, seed=2)
    assert len({result.lengths.tobytes() for result in table.results.values()}) == 4
    assert np.array_equal(table.results["bold", "even"].scores, match.scores)
    assert np.array_equal(table.results["bold", "even"].lengths, match.lengths)
    assert table.average("even")[0] == (match.mean + table.results["timid", "even"].mean) / 2
    lines = str(table).splitlines()
    assert lines[2].endswith(f"{match.mean:.2%} ({match.low:.2%} to {match.high:.2%})")
    assert lines[3].startswith("Average")
    rows = list(csv.DictReader((tmp_path / "results.csv").read_text("utf-8-sig").splitlines()))
    assert [row["second"] for row in rows] == ["'=1+1", "even"] * 2
    assert float(rows[3]["mean"]) == match.mean
    assert (tmp_path / "heat_map.png").read_bytes().startswith(b"\x89PNG")


def test_a_table_gives_large_scores_as_whole_numbers():
    scores, lengths = np.array([1000, 2000, 3000, 4000, 5000]), np.ones(5, np.int32)
    result = jaxgames.MatchResult(("a", "b"), False, scores, lengths, lengths == 0)
    table = module.Tournament(("row",), ("column",), {("row", "column"): result})
    assert str(table).splitlines()[1].endswith("3,000 (1,037 to 4,963)")  # t is 2.776


def test_it_carries_on_where_it_stopped(tmp_path, monkeypatch, no_heat_map):
    expected, calls, real = play(None), [], module.play_match

    def interrupted_once(*arguments):
        calls.append(arguments)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(module, "play_match", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        play(tmp_path)
    resumed = play(tmp_path)
    assert resumed.as_csv() == expected.as_csv() and len(calls) == 5
    stored, fresh = (table.results["timid", "even"].recording(1) for table in (resumed, expected))
    assert np.array_equal(stored.actions, fresh.actions)


def test_stored_results_are_never_taken_for_other_settings_or_agents(tmp_path, no_heat_map):
    first = play(tmp_path)
    with pytest.raises(ValueError, match="games was 8, now 4"):
        play(tmp_path, games=4)
    swapped = play(tmp_path, {"even": COLUMNS["=1+1"]})
    for row in ROWS:
        assert np.array_equal(
            swapped.results[row, "even"].lengths, first.results[row, "=1+1"].lengths
        )


class Handwritten(jaxgames.Agent):
    def __init__(self, env, side, action):
        self.env, self.side, self.action = env, side, action

    def act(self, memory, view, key):
        return memory, self.action


@pytest.mark.parametrize("make", [lambda env, side, action: toy.Always(action), Handwritten])
def test_a_users_agent_with_other_attributes_is_another_agent(make, played, tmp_path):
    for action, match in [(0, 1), (1, 2), (0, 1)]:
        mine = {"me": make(SHORT, "first", action)}
        assert match_number(jaxgames.tournament(SHORT, mine, ["perfect"], out=tmp_path)) == match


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
        assert match_number(table) == action + 1
    assert len(played) == 2


def test_a_subclass_of_a_game_does_not_get_its_parents_results(played, tmp_path):
    class Misere(toy.Nim):
        def score(self, state):
            return 1 - super().score(state)

    for env, match in ((SHORT, 1), (Misere(stones=2), 2)):
        assert (
            match_number(jaxgames.tournament(env, ["perfect"], ["perfect"], out=tmp_path)) == match
        )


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
    trained = jaxgames.agent(env, "first", RUN_WITH_SEEDS / "agent.safetensors")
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
        ('"scores": [1.0, ', '"scores": ['),
        ('"lengths": [', '"lengths": [null, '),
        ('"agents": [', '"agents": [7, '),
        ('"matches": [', '"matches": [[], '),
        ("}", ""),
        ("{", "["),
    ],
)
def test_a_damaged_file_is_named_and_left_as_it_is(old, new, played, tmp_path):
    jaxgames.tournament(SHORT, ["perfect"], ["perfect"], out=tmp_path)
    file = tmp_path / "tournament.json"
    file.write_bytes(damaged := file.read_text().replace(old, new, 1).encode())
    with pytest.raises(ValueError, match=r"tournament\.json .*damaged"):
        jaxgames.tournament(SHORT, ["perfect"], ["perfect"], out=tmp_path)
    assert file.read_bytes() == damaged


def test_the_table_says_which_seed_of_a_run_played(played, tmp_path):
    rows = {"run": RUN_WITH_SEEDS, "perfect": "perfect"}
    for _ in ("played", "stored"):
        table = jaxgames.tournament(NIM, rows, ["random"], out=tmp_path)
        assert table.seeds == {"run": 3} and str(table).endswith("\nrun is seed 3")
    assert table.results["run", "random"].trained_seeds == {"first": 3}


def test_a_url_is_refused_before_any_match(played, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="gs://bucket/cup is a URL"):
        jaxgames.tournament(SHORT, ["perfect"], ["perfect"], out="gs://bucket/cup")
    assert not played and not list(tmp_path.iterdir())
