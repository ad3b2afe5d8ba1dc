import pytest

import jaxgames
from jaxgames import registry
from jaxgames.ghostbusters.env import Ghostbusters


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
