"""The games for Gymnasium, PettingZoo and mctx. Each needs the extra of that name.

Importing this package registers the Gymnasium ids. A `game` is a name or an env; with a name, any
further keywords are options of its rules.
"""

import importlib.util
from collections.abc import Callable
from typing import Any

from jaxgames.core.options import extra

IDS = {
    "MsPacMan": ("ms_pacman", "pacman"),
    "MsPacManGhosts": ("ms_pacman", "ghosts"),
    "Ghostbusters": ("ghostbusters", "ghost"),
    "GhostbustersBusters": ("ghostbusters", "busters"),
    "ScotlandYard": ("scotland_yard", "ghost"),
    "ScotlandYardBusters": ("scotland_yard", "busters"),
}


def gymnasium_env(
    game: Any,
    side: str | None = None,
    opponent: Any = None,
    num_envs: int | None = None,
    **options: Any,
) -> Any:
    """One side against an opponent, by default the best scripted one; with `num_envs`, a batch.

    It also takes `encoding`, `render_mode`, and the options of `VersusOpponent`.
    """
    with extra("gymnasium"):
        from jaxgames.adapters.single_agent import GymnasiumEnv, GymnasiumVectorEnv

    if num_envs is None:
        return GymnasiumEnv(game, side, opponent, **options)
    return GymnasiumVectorEnv(num_envs, game, side, opponent, **options)


def pettingzoo_env(
    game: Any, encoding: str | None = None, render_mode: str | None = None, **options: Any
) -> Any:
    """An agent for each player: a parallel env if they move at once, and otherwise one in turns."""
    with extra("pettingzoo"):
        from jaxgames.adapters.multi_agent import Parallel, Players, TurnBased
    from jaxgames.adapters.resident import placed

    with placed(None):
        players = Players(game, encoding, render_mode, options)
    return (Parallel if players.env.simultaneous else TurnBased)(players)


def mctx_functions(
    game: Any,
    side: str,
    opponent: Any = None,
    evaluate: Callable[..., Any] | None = None,
    **options: Any,
) -> Any:
    """`root`, `recurrent`, `invalid_actions` and `action` for a side against a model opponent.

    `evaluate(params, view)` gives the logits of the side's mask and a value; by default zeros.
    """
    with extra("mctx"):
        from jaxgames.adapters.planning import MctxFunctions

    return MctxFunctions(game, side, opponent, evaluate, **options)


def _register() -> None:
    import gymnasium

    home = f"{__name__}.single_agent"
    for name, (game, side) in IDS.items():
        gymnasium.register(
            f"jaxgames/{name}-v0",
            entry_point=f"{home}:GymnasiumEnv",
            vector_entry_point=f"{home}:GymnasiumVectorEnv",
            kwargs={"game": game, "side": side},
        )


if importlib.util.find_spec("gymnasium"):
    _register()
