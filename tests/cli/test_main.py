import json
import sys

import pytest

from tests import toy
from tests.arena.shared import NIM_GAMES, RUN_WITH_SEEDS, maze_match
from tests.helpers import python


def test_a_match_prints_one_json_object_and_its_progress_elsewhere(run):
    line = "match ms_pacman:max_ticks=800 nonreverse legacy --games 700 --seed 3 --json"
    status, out, err = run(line)
    record, result = json.loads(out), maze_match()
    assert (record["games"], record["seed"]) == (700, 3) and "trained_seeds" not in record
    assert (record["mean"], record["low"], record["high"]) == (result.mean, *result.interval)
    assert status == 0 and "700/700 games" in err and "steps on the cpu" in err


def test_a_trained_run_and_a_users_class_can_enter_a_match(run):
    flags = "--side second --opponent perfect --games 16 --batch-size 16 --steps 100 --hidden 8 4"
    status, out, _ = run(f"train {toy.Nim.name} {flags}")
    assert status == 0 and out.startswith("runs/nim-second-")
    status, out, _ = run(f"match nim tests.toy.Perfect {out.strip()} --games 10")
    assert status == 0 and out.startswith("first wins 100.00% (95% interval 72.25% to 100.00%)")


def test_a_plain_class_in_the_working_folder_can_enter_with_options(run, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [each for each in sys.path if each])
    (tmp_path / "my_players.py").write_text("from tests.toy import Always")
    _, out, _ = run("match nim:stones=2 my_players.Always:action=1 my_players.Always --games 3")
    assert out.startswith("first wins 100.00%")


def test_the_json_says_which_seed_of_a_run_played(run, tmp_path):
    (tmp_path / "12:30").symlink_to(RUN_WITH_SEEDS)
    _, out, _ = run(f"match nim 12:30 random --games {NIM_GAMES} --json")
    assert json.loads(out)["trained_seeds"] == {"first": 3}


def test_a_tournament_prints_its_table_and_saves_it(run, tmp_path):
    status, out, _ = run("tournament nim --agents0 perfect --games 8")
    assert status == 0 and out.split()[:3] == ["perfect", "random", "perfect"]
    assert out.splitlines()[-1].startswith("Average   100.00% (67.56% to 100.00%)")
    assert list(tmp_path.glob("runs/*/results.csv"))


def test_agents_lists_names_and_options(run):
    _, out, _ = run("agents")
    assert all(
        word in out for word in ("cautious", "chase_total", "simulations=", "=3+8+13+18+24 ")
    )


@pytest.mark.parametrize(
    ("line", "valid"),
    [
        ("fly", "train, match"),
        ("match chess random random", "ms_pacman, ghostbusters"),
        ("match ms_pacman evade legacy", "nonreverse, pill_eater, cautious"),
        ("match ms_pacman cautious mcts:sims=5", "simulations"),
        ("match ms_pacman cautious legacy:speed=5", "there are none"),
        ("match ms_pacman cautious mcts:simulations=0", "from 1 to"),
        ("match ms_pacman cautious mcts:simulations=many", "from 1 to"),
        ("match ms_pacman cautious mcts:500", "option=value"),
        ("match ms_pacman:lives=4 cautious legacy", "level_limit, reversal_chance, max_ticks"),
        ("match ms_pacman cautious legacy --games 0", "from 1 to"),
        ("match ms_pacman cautious legacy --games few", "--games"),
        ("match ms_pacman cautious legacy --rounds 5", "--games, --seed, --device, --json"),
        ("match ms_pacman cautious", "AGENT1"),
        ("match ms_pacman runs/none legacy", "a run folder or a weights file"),
        ("match ms_pacman nowhere.Agent legacy", "cannot import"),
        ("train ghostbusters --side pacman", "ghost, busters"),
        ("train ghostbusters --opponent evade", "chase_total"),
        ("train ghostbusters --epsilon 2", "from 0 to 1"),
        ("train ghostbusters --self-play --side ghost", "no --side"),
        ("train ghostbusters --preset report --games 2000", "games x n_step = 2,000, got 1,000"),
        ("train ghostbusters --resume", "--out"),
        ("watch ms_pacman cautious", "a game and two agents"),
        ("watch ms_pacman cautious legacy --out notes.txt", "a .gif file"),
        ("tournament ghostbusters --ghosts dqn", "choose from ghost, busters"),
        ("match ghostbusters mcts:model=dqn random", "only with weights"),
        ("match ghostbusters:reveal_rounds=3,8 random random", "1+2"),
        ("play ms_pacman --side ghosts", "choose from pacman\n"),
        ("bench --only nothing", "step"),
    ],
)
def test_a_mistake_gets_one_line_that_says_what_is_valid(run, line, valid, tmp_path):
    status, out, err = run(line)
    assert status == 2 and not out and len(err.splitlines()) == 1 and valid in err
    assert not list(tmp_path.iterdir())


def test_a_missing_recording_is_named(run):
    status, _, err = run("watch nothing.npz")
    assert status == 1 and "No such file" in err and "nothing.npz" in err


def test_help_does_not_wait_for_jax():
    program = "import sys; from jaxgames.cli.main import main\ntry: main(['train', '--help'])\n"
    out = python("-c", program + "finally: print('jax' in sys.modules)")
    assert "--checkpoint-every" in out and out.endswith("False\n")


def test_importing_every_module_starts_no_back_end_and_leaves_matplotlib_alone():
    program = """
import importlib, pkgutil, sys, jax, jaxgames
for module in pkgutil.walk_packages(jaxgames.__path__, "jaxgames."):
    importlib.import_module(module.name)
[hash(jaxgames.make(name).rules) for name in jaxgames.games()]
print("matplotlib" in sys.modules)
"""
    assert python("-c", program, environment={"JAX_PLATFORMS": "no_such_back_end"}) == "False\n"
