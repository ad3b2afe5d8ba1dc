"""The games for Gymnasium, Stable-Baselines3, PettingZoo and mctx. Each needs an extra.

Importing this package registers the Gymnasium ids. A `game` is a name or an env; with a name, any
further keywords are options of its rules.
"""

import importlib.util
from collections.abc import Callable
from typing import Any

from jaxgames.adapters import forks  # noqa: F401 (it must see every fork from now on)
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

    It also takes `encoding`, `render_mode`, and the options of `VersusOpponent`. A batch takes
    `autoreset_mode` too.
    """
    with extra("gymnasium"):
        from jaxgames.adapters.single_agent import GymnasiumEnv, GymnasiumVectorEnv

    if num_envs is None:
        return GymnasiumEnv(game, side, opponent, **options)
    return GymnasiumVectorEnv(num_envs, game, side, opponent, **options)


def sb3_env(
    game: Any, side: str | None = None, opponent: Any = None, num_envs: int = 1, **options: Any
) -> Any:
    """A batch of games as a Stable-Baselines3 `VecEnv`. The arguments are `gymnasium_env`'s."""
    with extra("sb3"):
        from jaxgames.adapters.single_agent import GymnasiumVectorEnv
        from jaxgames.adapters.stable_baselines import vec_env_class

        vec_env = vec_env_class()
    if "autoreset_mode" in options:
        raise ValueError("a VecEnv always resets on the same step, so it takes no autoreset_mode")
    envs = GymnasiumVectorEnv(num_envs, game, side, opponent, autoreset_mode="SameStep", **options)
    return vec_env(envs)


def pettingzoo_env(
    game: Any, encoding: str | None = None, render_mode: str | None = None, **options: Any
) -> Any:
    """An agent for each player: a parallel env if they move at once, and otherwise one in turns."""
    with extra("pettingzoo"):
        from jaxgames.adapters.multi_agent import Parallel, Players, TurnBased

    players = Players(game, encoding, render_mode, options)
    return (Parallel if players.description.simultaneous else TurnBased)(players)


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
