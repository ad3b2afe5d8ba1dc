from dataclasses import dataclass

import pytest

import jaxgames
from jaxgames import registry
from jaxgames.ghostbusters.env import Ghostbusters
from tests import toy


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(registry, "_GAMES", dict(registry._GAMES))


def test_a_variant_shares_a_games_agents_and_takes_none_away():
    class Variant(Ghostbusters):
        pass

    jaxgames.register("short", lambda: jaxgames.make("ms_pacman", max_ticks=100))
    jaxgames.register("variant", Variant, {"ghost": {"own": registry.RandomAgent}})
    for name in ("short", "ms_pacman"):
        assert "cautious" in registry.agents_of(jaxgames.make(name), "pacman")
    assert list(registry.agents_of(jaxgames.make("variant"), "ghost"))[:3] == [
        "own",
        "random",
        "evade",
    ]
    assert "own" not in registry.agents_of(jaxgames.make("ghostbusters"), "ghost")


def test_a_game_of_ours_cannot_be_replaced():
    with pytest.raises(ValueError, match="library's own"):
        jaxgames.register("ms_pacman", Ghostbusters)


def test_our_scripted_players_are_listed_best_first():
    listed = {
        side: registry.scripted(env, side)
        for env in map(jaxgames.make, ("ms_pacman", "scotland_yard"))
        for side in env.sides
    }
    assert listed == {
        "pacman": ["cautious", "pill_eater", "nonreverse", "random"],
        "ghosts": ["legacy", "random"],
        "ghost": ["evade", "random"],
        "busters": ["chase_total", "chase_nearest", "random"],
    }


def test_a_second_trained_agent_is_no_scripted_player():
    class Variant(Ghostbusters):
        pass

    def second(env, side):
        return registry.trained(env, side)

    ours = registry.agents_of(jaxgames.make("ghostbusters"), "ghost")
    jaxgames.register("variant", Variant, {"ghost": {**ours, "second": second}})
    assert registry.scripted(jaxgames.make("variant"), "ghost") == ["evade", "random"]


def test_the_best_scripted_player_is_the_one_that_is_declared():
    agents = {"random": registry.RandomAgent, "perfect": toy.Perfect, "other": toy.Perfect}
    jaxgames.register("nim", toy.Nim, {"first": agents, "second": agents}, {"first": ["perfect"]})
    assert registry.scripted(toy.Nim(), "first") == ["perfect", "random"]
    assert registry.scripted(toy.Nim(), "second") == ["random", "other", "perfect"]
    jaxgames.register("nim", toy.Nim, scripted={"first": ["prefect"]})
    with pytest.raises(ValueError, match="scripted first agent 'prefect'"):
        registry.scripted(toy.Nim(), "first")


def test_dqn_is_listed_only_where_it_can_play(tmp_path):
    @dataclass(frozen=True)
    class Variant(Ghostbusters):
        name = "variant"

    jaxgames.register("variant", Variant)
    (tmp_path / "ring.txt").write_text("".join(f"{n} {n % 9 + 1} taxi\n" for n in range(1, 10)))
    elsewhere = jaxgames.make("ghostbusters", board=tmp_path / "ring.txt")
    for env in (jaxgames.make("variant"), elsewhere):
        assert list(registry.playable(env, "ghost")) == ["random", "evade", "mcts"]
        assert not registry.is_trained(env)
    with pytest.raises(ValueError, match="unknown ghost agent 'dqn'; choose from random, evade"):
        jaxgames.agent(jaxgames.make("variant"), "ghost", "dqn")
    assert registry.is_trained(jaxgames.make("ghostbusters", rounds=5))
