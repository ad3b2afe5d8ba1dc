"""Recordings, pictures of many games, and play in a notebook."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxgames.api.playing import Name, checked_env, resolved
from jaxgames.arena import recording
from jaxgames.arena.live import LiveGame
from jaxgames.arena.match import MOST_GAMES, checked, play_one
from jaxgames.core.env import Env
from jaxgames.core.options import extra, whole_number
from jaxgames.ghostbusters.env import Ghostbusters
from jaxgames.ops.gpu_memory import allocate_on_demand
from jaxgames.registry import make

if TYPE_CHECKING:
    from PIL.Image import Image

    from jaxgames.ghostbusters.widget import BoardWidget


def record(
    env: Env,
    agent0: Any,
    agent1: Any,
    seed: int = 0,
    game: int = 0,
    progress: bool = False,
    device: str = "auto",
) -> recording.Recording:
    """Play one game of the match with this seed, and keep it. By default the CPU plays it."""
    allocate_on_demand()
    sides = checked_env(env).sides
    agents = resolved(env, sides[0], agent0), resolved(env, sides[1], agent1)
    seed, game = checked(1, seed)[1], whole_number("game", game, 0, MOST_GAMES)
    return play_one(env, agents, seed, game, progress, device)


def load_recording(path: Name) -> recording.Recording:
    """Read what `Recording.save` wrote."""
    return recording.load(Path(path).expanduser(), make)


def grid(
    env: Env,
    states: Any,
    side: str | None = None,
    columns: int | None = None,
    width: int = 1200,
) -> "Image":
    """One picture of all the games of a batch; with a side, of what that side knows."""
    from jaxgames.viz import film

    return film.grid(env, states, side, columns, width)


def widget(
    env: Env, side: str, opponent: Any, seed: int | None = None, device: str = "auto"
) -> "BoardWidget":
    """A game of Ghostbusters against an agent, to play in a notebook by clicking on the map."""
    if not isinstance(env, Ghostbusters):
        raise ValueError("the widget plays Ghostbusters and Scotland Yard; try jaxgames play")
    with extra("notebook"):
        from jaxgames.ghostbusters.widget import BoardWidget

    allocate_on_demand()
    return BoardWidget(
        LiveGame(
            env, side, resolved(env, env.sides[1 - env.side_index(side)], opponent), seed, device
        )
    )
