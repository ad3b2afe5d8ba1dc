"""A string names an agent in Python as it does on the command line."""

import shutil
from functools import partial

import pytest

import jaxgames
from jaxgames.api.specs import format_value, parse
from tests import toy
from tests.arena.shared import BOARD, NIM, RUN_WITH_SEEDS
from tests.helpers import same


def test_each_kind_of_value_is_read_and_written():
    options = {"a": 1, "b": 0.5, "c": True, "d": (3, 8), "e": "runs/12:30"}
    assert parse(" name : a=1, b=0.5,c=true,d=3+8,e=runs/12:30,") == ("name", options)
    written = ",".join(f"{name}={format_value(value)}" for name, value in options.items())
    assert parse(f"name:{written}") == ("name", options)


def test_options_in_a_name_are_those_of_the_keywords():
    by_keyword = jaxgames.agent(BOARD, "ghost", "mcts", simulations=200, filtering=False)
    assert jaxgames.agent(BOARD, "ghost", "mcts:simulations=200,filtering=false") == by_keyword
    assert jaxgames.agent(BOARD, "ghost", "mcts:simulations=200", filtering=False) == by_keyword
    with pytest.raises(ValueError, match="mcts was given simulations twice"):
        jaxgames.agent(BOARD, "ghost", "mcts:simulations=200", simulations=5)


def test_an_agent_is_imported_by_its_module_and_name():
    assert type(jaxgames.agent(NIM, "first", "tests.toy.Perfect")) is toy.Perfect
    assert jaxgames.agent(NIM, "first", "tests.toy.Always:action=2").act((), None, None)[1] == 2
    with pytest.raises(ValueError, match=r"cannot import the agent 'tests\.toy\.Nobody'"):
        jaxgames.agent(NIM, "first", "tests.toy.Nobody")


def test_an_existing_path_is_a_path_whatever_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    shutil.copytree(RUN_WITH_SEEDS, "mcts:simulations=5")
    for name in ("12:30.safetensors", "tests.toy.Perfect"):
        shutil.copy(RUN_WITH_SEEDS / "agent.safetensors", name)
    expected = jaxgames.agent(NIM, "first", RUN_WITH_SEEDS).weights
    for name in ("mcts:simulations=5", "~/12:30.safetensors", "tests.toy.Perfect"):
        assert same(jaxgames.agent(NIM, "first", name).weights, expected)
    search = jaxgames.agent(NIM, "first", "mcts:weights=12:30.safetensors,simulations=7")
    assert search.simulations == 7 and same(search.weights[0].weights, expected)


@pytest.mark.parametrize(
    "call",
    [
        partial(jaxgames.match, BOARD, "random"),
        partial(jaxgames.record, BOARD, "random"),
        partial(jaxgames.widget, BOARD, "ghost"),
        lambda name: jaxgames.tournament(BOARD, ["random"], [name]),
        lambda name: jaxgames.train(NIM, "first", name),
        lambda name: jaxgames.adapters.gymnasium_env("ghostbusters", opponent=name),
    ],
    ids=["match", "record", "widget", "tournament", "train", "adapter"],
)
def test_every_call_passes_the_options_in_a_name_to_the_agent(call):
    with pytest.raises(ValueError, match=r"simulations must be a whole number from 1 .* got -7"):
        call("mcts:simulations=-7")
