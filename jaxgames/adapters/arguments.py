"""Checks of what users pass to an adapter, and the envs that those arguments describe."""

import os
from typing import Protocol

import jax
import numpy as np
from numpy.typing import ArrayLike, NDArray

from jaxgames.api.playing import checked_env, resolved
from jaxgames.core.agent import Memory
from jaxgames.core.env import Env
from jaxgames.core.game import View
from jaxgames.core.options import Options, one_of
from jaxgames.ops.types import PRNGKey
from jaxgames.registry import make, scripted
from jaxgames.wrappers import VersusOpponent

RENDER_MODES = ["rgb_array"]

_WRAPPER_OPTIONS = ("decisions_only", "reward", "discount")


class AgentLike(Protocol):
    """An `Agent`, or any other object with these two of its methods."""

    def init(self, key: PRNGKey, /) -> Memory: ...

    def act(self, memory: Memory, view: View, key: PRNGKey, /) -> tuple[Memory, jax.Array]: ...


type EnvOrName = Env | str
type Opponent = AgentLike | str | os.PathLike[str] | None  # an agent, its name or its path


def make_env(game: EnvOrName, options: Options) -> Env:
    """Return the env of a game's name and options. An env is returned as it is, and takes none."""
    if isinstance(game, str):
        return make(game, **options)
    if options:
        raise ValueError(f"unknown option {next(iter(options))!r}; the env already has its rules")
    return checked_env(game)


def make_versus(
    game: EnvOrName, side: str | None, opponent: Opponent, options: Options
) -> VersusOpponent:
    """Return the single-agent env of one side, which must have a scalar reward.

    Args:
        game: The name of a game, or an env.
        side: The side that the caller plays, or None for the first.
        opponent: The other side's agent, or None for the best scripted one.
        options: The options of `VersusOpponent`, mixed with those of the game's rules.
    """
    rules = dict(options)
    wrapper_options = {name: rules.pop(name) for name in _WRAPPER_OPTIONS if name in rules}
    env = make_env(game, rules)
    side = side or env.sides[0]
    other = env.sides[1 - env.side_index(side)]
    agent = resolved(env, other, scripted(env, other)[0] if opponent is None else opponent)
    versus = VersusOpponent(env, side, agent, **wrapper_options)
    if versus.reward_shape:
        raise ValueError(
            f"the reward {versus.reward!r} pays each player by itself, and one is needed here"
        )
    return versus


def check_render_mode(render_mode: str | None) -> str | None:
    """Return a render mode or None, and raise a ValueError for any that is unknown."""
    return render_mode and one_of("render_mode", render_mode, RENDER_MODES)


def check_action(
    action: ArrayLike, shape: tuple[int, ...], moves: int
) -> NDArray[np.int32] | np.int32:
    """Return an action as int32[shape], or raise a ValueError if it is outside its space."""
    if not shape and isinstance(action, int | np.integer) and 0 <= action < moves:
        return np.int32(action)  # the usual case, which is much quicker without a reduction
    array = np.asarray(action)
    # As unsigned numbers, negative ones are huge, so one reduction checks both bounds.
    if array.shape != shape or array.dtype.kind not in "iu" or array.astype("u8").max() >= moves:
        raise ValueError(f"an action is integers below {moves} of shape {shape}, got {action!r}")
    return array.astype(np.int32)
