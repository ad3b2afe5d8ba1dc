"""Adapters to Gymnasium, Stable-Baselines3, PettingZoo and mctx. Each needs an extra.

Importing this package registers the Gymnasium ids.

Every adapter but mctx's (`planning`) has three parts:

- The *front end* has the outside library's interface and uses only NumPy: `single_agent`, `vector`,
  `stable_baselines` and `multi_agent`.
- The *program* holds all the JAX code and no state: `single_agent_program` and
  `multi_agent_program`.
- The `engine` keeps the program and the games' state, and lets them be copied, pickled and forked.
"""

import importlib.util
from typing import TYPE_CHECKING, Any, overload

from jaxgames.adapters import forks  # noqa: F401 (it must see every fork from now on)
from jaxgames.core.options import extra

if TYPE_CHECKING:
    from stable_baselines3.common.vec_env import VecEnv

    from jaxgames.adapters.arguments import EnvOrName, Opponent
    from jaxgames.adapters.multi_agent import PettingZooAECEnv, PettingZooParallelEnv
    from jaxgames.adapters.planning import Evaluate, MctxFunctions
    from jaxgames.adapters.single_agent import GymnasiumEnv
    from jaxgames.adapters.vector import GymnasiumVectorEnv

# The game and the side that each Gymnasium id, `jaxgames/NAME-v0`, stands for.
IDS = {
    "MsPacMan": ("ms_pacman", "pacman"),
    "MsPacManGhosts": ("ms_pacman", "ghosts"),
    "Ghostbusters": ("ghostbusters", "ghost"),
    "GhostbustersBusters": ("ghostbusters", "busters"),
    "ScotlandYard": ("scotland_yard", "ghost"),
    "ScotlandYardBusters": ("scotland_yard", "busters"),
}


@overload
def gymnasium_env(
    game: "EnvOrName",
    side: str | None = None,
    opponent: "Opponent" = None,
    num_envs: None = None,
    **options: object,
) -> "GymnasiumEnv": ...


@overload
def gymnasium_env(
    game: "EnvOrName",
    side: str | None = None,
    opponent: "Opponent" = None,
    num_envs: int = ...,
    **options: object,
) -> "GymnasiumVectorEnv": ...


def gymnasium_env(
    game: "EnvOrName",
    side: str | None = None,
    opponent: "Opponent" = None,
    num_envs: int | None = None,
    **options: Any,
) -> "GymnasiumEnv | GymnasiumVectorEnv":
    """Return a Gymnasium env in which the caller plays one side against an opponent.

    Args:
        game: The name of a game, or an env.
        side: The side that the caller plays. By default it is the first.
        opponent: Any agent that `jaxgames.match` takes. By default it is the best scripted one.
        num_envs: If given, the result is a vector env of this many games.
        **options: `encoding`, `render_mode`, the options of `VersusOpponent`, and for a vector env
            `autoreset_mode`. If `game` is a name, any others are options of its rules.
    """
    with extra("gymnasium"):
        from jaxgames.adapters.single_agent import GymnasiumEnv
        from jaxgames.adapters.vector import GymnasiumVectorEnv

    if num_envs is None:
        return GymnasiumEnv(game, side, opponent, **options)
    return GymnasiumVectorEnv(num_envs, game, side, opponent, **options)


def sb3_env(
    game: "EnvOrName",
    side: str | None = None,
    opponent: "Opponent" = None,
    num_envs: int = 1,
    **options: Any,
) -> "VecEnv":
    """Return a batch of games as a Stable-Baselines3 `VecEnv`.

    The arguments are those of `gymnasium_env`, except that there is no `autoreset_mode`.
    """
    with extra("sb3"):
        from jaxgames.adapters.stable_baselines import vec_env_class
        from jaxgames.adapters.vector import GymnasiumVectorEnv

        vec_env = vec_env_class()
    if "autoreset_mode" in options:
        raise ValueError("a VecEnv always resets on the same step, so it takes no autoreset_mode")
    envs = GymnasiumVectorEnv(num_envs, game, side, opponent, autoreset_mode="SameStep", **options)
    return vec_env(envs)


def pettingzoo_env(
    game: "EnvOrName",
    encoding: str | None = None,
    render_mode: str | None = None,
    **options: object,
) -> "PettingZooParallelEnv | PettingZooAECEnv":
    """Return a PettingZoo env with an agent for each player.

    Args:
        game: The name of a game, or an env.
        encoding: The name of one of the game's encodings. By default it is the first.
        render_mode: "rgb_array" or None.
        **options: Options of the rules, if `game` is a name.

    Returns:
        A `ParallelEnv` if the sides move at once, and an `AECEnv` if they take turns.
    """
    with extra("pettingzoo"):
        from jaxgames.adapters.multi_agent import (
            MultiAgentGame,
            PettingZooAECEnv,
            PettingZooParallelEnv,
        )

    played = MultiAgentGame(game, encoding, render_mode, options)
    if played.description.simultaneous:
        return PettingZooParallelEnv(played)
    return PettingZooAECEnv(played)


def mctx_functions(
    game: "EnvOrName",
    side: str,
    opponent: "Opponent" = None,
    evaluate: "Evaluate | None" = None,
    **options: object,
) -> "MctxFunctions":
    """Return the functions with which mctx searches for one side.

    Args:
        game: The name of a game, or an env.
        side: The side whose decisions are in the tree.
        opponent: The agent that plays the replies. By default it is the best scripted one.
        evaluate: `evaluate(params, view)` returns logits, shaped like the side's mask, and a
            scalar value for one game. By default both are 0.
        **options: The options of `VersusOpponent`. If `game` is a name, any others are options of
            its rules.

    Returns:
        An object with the methods `root`, `recurrent`, `invalid_actions` and `action`.
    """
    with extra("mctx"):
        from jaxgames.adapters.planning import MctxFunctions

    return MctxFunctions(game, side, opponent, evaluate, options)


def _register_ids() -> None:
    import gymnasium

    for name, (game, side) in IDS.items():
        gymnasium.register(
            f"jaxgames/{name}-v0",
            entry_point=f"{__name__}.single_agent:GymnasiumEnv",
            vector_entry_point=f"{__name__}.vector:GymnasiumVectorEnv",
            kwargs={"game": game, "side": side},
        )


if importlib.util.find_spec("gymnasium"):
    _register_ids()
