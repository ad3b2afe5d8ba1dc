"""A resumed run keeps its settings and opponents, whichever release stored it."""

import dataclasses
import json
import shutil
from typing import NamedTuple

import flax.linen as nn
import jax
import numpy as np
import pytest

import jaxgames
from jaxgames.api.resuming import StoredRun
from jaxgames.cli.main import main
from jaxgames.core.options import option
from jaxgames.ghostbusters.board.london import london
from jaxgames.learn.runs import checkpoints, loop
from jaxgames.learn.runs.folder import read_config
from jaxgames.learn.runs.metrics import read_metrics
from tests import toy
from tests.helpers import DATA, same
from tests.learn.common import NIM, SMALL

STORED = DATA / "runs-format-1"


@pytest.fixture
def stored(tmp_path):
    return lambda name: shutil.copytree(STORED / name, tmp_path / name)


@pytest.fixture
def jobs(monkeypatch):
    """The jobs that are handed to the host's loop."""
    seen, real = [], loop.train
    monkeypatch.setattr(loop, "train", lambda own, *rest: (seen.extend(own), real(own, *rest))[1])
    return seen


def resume(out, env=NIM, side="first", *opponent, **settings):
    return jaxgames.train(env, side, *opponent, out=out, resume=True, progress=False, **settings)


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("nim-mcts", {}),
        pytest.param("nim-guided", {}, marks=pytest.mark.slow),
        ("nim-seeds", {}),
        ("nim-network", {"network": nn.Dense(3), "hidden": (8,)}),
        ("nim-in-brackets", {}),
        pytest.param("ms_pacman-guct", {}, marks=pytest.mark.slow),
        pytest.param("ms_pacman-ghosts", {"network_each": True}, marks=pytest.mark.slow),
    ],
)
def test_a_run_of_format_1_opens_whole_and_goes_on(name, given, stored):
    out, record = stored(name), read_config(STORED / name)
    env, side = jaxgames.make(record["game"], **record["game_options"]), record["side"]
    steps, before = record["settings"]["steps"], read_metrics(out)
    if name == "nim-guided":  # format 1 kept no copy of an opponent's weights
        weights = STORED / "nim-seeds" / "agent.safetensors"
        search = jaxgames.agent(
            env, "first", "mcts", weights=weights, model="random", simulations=4
        )
        given = {"opponent": search}
    own = {"network": given["network"]} if "network" in given else {}
    trained = jaxgames.agent(env, side, out / "agent.safetensors", **own)
    assert same(resume(out, env, side, **given).agent, trained)

    longer = resume(out, env, side, steps=2 * steps, **own)
    assert longer.metrics[: len(before)] == before and len(longer.metrics) == 2 * len(before)
    assert not same(longer.agent, trained) and longer.config.anneal_steps == 2_000_000
    assert read_config(out)["opponents"] == record["opponents"]


@pytest.mark.slow
def test_self_play_of_format_1_opens_whole_and_goes_on(stored):
    out = stored("nim-self-play")
    for side, own in jaxgames.self_play(NIM, out=out, resume=True, progress=False).items():
        assert same(own.agent, jaxgames.agent(NIM, side, STORED / "nim-self-play"))
    for side, own in jaxgames.self_play(NIM, out=out, resume=True, steps=256).items():
        assert own.metrics[:2] == read_metrics(STORED / "nim-self-play" / side)
        assert len(own.metrics) == 4


@pytest.mark.parametrize(
    ("name", "opponent", "chosen"),
    [("nim-mcts", "mcts", {}), ("ms_pacman-guct", "guct", {"simulations": 2})],
)
def test_a_search_of_format_1_keeps_its_options_and_stays_sequential(name, opponent, chosen):
    found = StoredRun.find(STORED / name)
    env, (described,) = jaxgames.make(found.record["game"]), found.record["opponents"]
    side = env.sides[1]
    given = [opponent, jaxgames.agent(env, side, opponent, **chosen)]
    searches = [*found.opponents(env, side), *(found.as_stored(env, side, [g])[0] for g in given)]
    assert described["wave"] == 1
    for search in searches:
        options = described.keys() & vars(search).keys()
        assert {"simulations", "exploration"} <= options
        assert all(getattr(search, option) == described[option] for option in options)


def stubborn(default, **newer):
    """An agent as one release or another defines it."""
    options = {"action": default, **newer}
    fields = [(name, int, option(value, "")) for name, value in options.items()]
    act = {"act": lambda self, memory, view, key: (memory, 0)}
    return dataclasses.make_dataclass(
        "Stubborn", fields, bases=(jaxgames.Agent,), namespace=act, frozen=True
    )


def test_an_opponent_keeps_the_defaults_that_it_had_and_may_gain_options(tmp_path, jobs):
    jaxgames.train(NIM, "first", stubborn(1)(NIM, "second"), out=tmp_path, steps=64, **SMALL)
    later = stubborn(2, patience=5)
    resume(tmp_path, opponent=later(NIM, "second"))
    assert jobs[-1].opponents.fixed == [later(NIM, "second", action=1)]
    with pytest.raises(ValueError, match=r"opponents\[0\].action was 1, now 3"):
        resume(tmp_path, opponent=later(NIM, "second", action=3))
    with pytest.raises(ValueError, match=r"opponents\[0\].patience was null, now 6"):
        resume(tmp_path, opponent=later(NIM, "second", patience=6))
    with pytest.raises(ValueError, match=r"opponents\[0\] was Stubborn, now RandomAgent"):
        resume(tmp_path)


@pytest.mark.slow
def test_a_run_keeps_its_start_its_shares_and_a_trained_opponent_that_is_gone(stored, tmp_path):
    rival, start = stored("nim-guided"), STORED / "nim-mcts"
    settings = SMALL | {"start": start, "opponent": [rival, "random", rival, rival]}
    whole = jaxgames.train(NIM, "first", steps=128, **settings)
    jaxgames.train(NIM, "first", steps=64, anneal_steps=128, out=tmp_path / "run", **settings)
    shutil.rmtree(rival)
    assert same(resume(tmp_path / "run", steps=128).agent, whole.agent)
    with pytest.raises(ValueError, match="first_weights was"):
        resume(tmp_path / "run", start=whole.agent)
    shutil.rmtree(tmp_path / "run" / "checkpoints")
    (tmp_path / "run" / "agent.safetensors").unlink()
    with pytest.raises(ValueError, match="needs its start again"):
        resume(tmp_path / "run")


def test_a_run_says_which_seed_of_an_opponents_run_plays(capsys):
    settings = SMALL | {"progress": True, "steps": 1}
    jaxgames.train(NIM, "second", STORED / "nim-seeds", **settings)
    assert "seed 3 plays" in capsys.readouterr().err


def test_options_and_settings_that_are_newer_than_a_run_change_nothing(stored):
    out = stored("nim-seeds")
    record = json.loads((out / "config.json").read_text())
    del record["game_options"]["stones"], record["settings"]["double_q"]
    (out / "config.json").write_text(json.dumps(record))
    with pytest.raises(ValueError, match=r"stones was 9, now 5.*double_q was true, now false"):
        resume(out, toy.Nim(stones=5), double_q=False)
    assert resume(out).config.seeds == 2


def test_a_run_of_format_1_on_londons_bare_passages_still_starts_anywhere(stored):
    out, text = stored("ghostbusters-ghost"), dataclasses.replace(london(), starts=()).as_text()
    record = json.loads((out / "config.json").read_text())
    record["game_options"]["board"] = text
    (out / "config.json").write_text(json.dumps(record))
    env = jaxgames.make("ghostbusters", board=text)
    for _ in range(2):  # the second reads what the first wrote
        assert len(resume(out, env, "ghost").agent.env.board.starts.array) == 199


def test_weights_for_another_board_are_refused_in_words():
    board = dataclasses.replace(london(), passages=london().passages[1:]).as_text()
    with pytest.raises(ValueError, match=r"holds weights for London, .* lacks 1-8 walk"):
        jaxgames.agent(
            jaxgames.make("ghostbusters", board=board), "ghost", STORED / "ghostbusters-ghost"
        )


def test_the_command_needs_only_the_folder_and_refuses_a_named_option(stored, capsys):
    command = ["train", "nim", "--resume", "--out"]
    assert main([*command, str(stored("nim-self-play") / "second")]) == 2
    assert "self_play was true" in (said := capsys.readouterr().err) and "side was" not in said

    out = stored("nim-mcts")
    config = (out / "config.json").read_text()
    (out / "config.json").write_text(config.replace('"simulations": 256', '"simulations": 7'))
    assert main([*command, str(out)]) == main([*command, str(out), "--opponent", "mcts"]) == 0
    assert main([*command, str(out), "--opponent", "mcts:simulations=256"]) == 2
    assert "simulations was 7, now 256" in capsys.readouterr().err


class Renamed(NamedTuple):
    left: jax.Array
    player: jax.Array
    extra_turn: jax.Array


class Reordered(NamedTuple):
    mover: jax.Array
    stones: jax.Array
    bonus: jax.Array


def test_a_checkpoint_outlasts_new_names_or_a_new_order_of_a_states_fields(stored, jobs):
    resume(out := stored("nim-in-brackets"), steps=192)
    like = loop.Training(jobs[0], None, print).shapes

    def restored(kind):
        def changed(heap):
            return kind(*heap) if isinstance(heap, toy.Heap) else heap

        shapes = jax.tree.map(changed, like, is_leaf=lambda x: isinstance(x, toy.Heap))
        state = checkpoints.restore(out / "checkpoints" / "192", jobs[0].learner, shapes)
        return state.buffer.view.known

    stones = restored(toy.Heap).stones
    assert stones.max() == 9
    assert np.array_equal(restored(Renamed).left, stones)
    assert np.array_equal(restored(Reordered).stones, stones)
