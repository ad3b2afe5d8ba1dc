"""From an adapter's arguments to an env."""

import os
from typing import Any

from jaxgames.api.playing import checked_env, resolved
from jaxgames.core.agent import Agent
from jaxgames.core.env import Env
from jaxgames.registry import make, scripted
from jaxgames.wrappers import VersusOpponent

Game = str | Env
Opponent = str | os.PathLike[str] | Agent | None  # or any object with `init` and `act`


def env_of(game: Game, options: dict[str, Any]) -> Env:
    """Return the env of a name and its options, or the env itself."""
    if isinstance(game, str):
        return make(game, **options)
    if options:
        raise ValueError(f"unknown option {next(iter(options))!r}; the env already has its rules")
    return checked_env(game)


def versus_of(
    game: Game,
    side: str | None,
    opponent: Opponent,
    decisions_only: bool = False,
    reward: str = "game",
    discount: float = 1.0,
    **options: Any,
) -> VersusOpponent:
    """Return the game for one side, by default the first, against the best scripted player."""
    env = env_of(game, options)
    side = side or env.sides[0]
    other = env.sides[1 - env.side_index(side)]
    agent = resolved(env, other, scripted(env, other)[0] if opponent is None else opponent)
    versus = VersusOpponent(env, side, agent, decisions_only, reward, discount)
    if versus.reward_shape:
        raise ValueError(
            f"the reward {reward!r} pays each player by itself, and one is needed here"
        )
    return versus
