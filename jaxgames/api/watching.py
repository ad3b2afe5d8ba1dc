"""Recordings, pictures of many games, and play in a notebook."""

from pathlib import Path
from typing import TYPE_CHECKING

from jaxgames.api.playing import Name, Player, resolve_pair, resolved
from jaxgames.arena.live import LiveGame
from jaxgames.arena.match import MOST_GAMES, check_seed, play_one
from jaxgames.arena.recording import Recording, load
from jaxgames.core.env import Env
from jaxgames.core.game import S
from jaxgames.core.options import extra, whole_number
from jaxgames.ghostbusters.env import Ghostbusters
from jaxgames.ops.gpu_memory import allocate_on_demand
from jaxgames.registry import make

if TYPE_CHECKING:
    from PIL.Image import Image

    from jaxgames.ghostbusters.widget import BoardWidget


def record(
    env: Env[S],
    agent0: Player,
    agent1: Player,
    seed: int = 0,
    game: int = 0,
    progress: bool = False,
    device: str = "auto",
) -> Recording[S]:
    """Play one game of a match, and return its recording.

    Args:
        env: The game, from `make`.
        agent0: The first side's player, as `match` takes it.
        agent1: The second side's player.
        seed: The seed of the match.
        game: Which of the match's games to play, counted from 0.
        progress: Whether to show progress on standard error.
        device: "cpu", "gpu", or "auto" for the CPU, which is quicker for one game.
    """
    allocate_on_demand()
    agents = resolve_pair(env, agent0, agent1)
    seed, game = check_seed(seed), whole_number("game", game, 0, MOST_GAMES)
    return play_one(env, agents, seed, game, progress, device)


def load_recording(path: Name) -> Recording:
    """Return the recording in a file that `Recording.save` wrote, in any release so far."""
    return load(Path(path).expanduser(), make)


def grid(
    env: Env[S],
    states: S,
    side: str | None = None,
    columns: int | None = None,
    width: int = 1200,
) -> "Image":
    """Return one picture of all the games of a batch.

    Args:
        env: The game, from `make`.
        states: Up to 1,024 states, stacked along a leading axis.
        side: If given, each game shows only what this side knows.
        columns: How many games a row has. By default the grid is about square.
        width: The width of the picture in pixels.
    """
    from jaxgames.viz import film

    return film.grid(env, states, side, columns, width)


def widget(
    env: Env, side: str, opponent: Player, seed: int | None = None, device: str = "auto"
) -> "BoardWidget":
    """Return a notebook widget in which a person plays Ghostbusters by clicking on the map.

    Args:
        env: Ghostbusters or Scotland Yard, from `make`.
        side: The person's side: "ghost" or "busters".
        opponent: The other side's player, as `match` takes it.
        seed: The seed of all randomness, or None for a new one.
        device: Where the opponent thinks: "cpu", "gpu", or "auto" for the CPU.
    """
    if not isinstance(env, Ghostbusters):
        raise ValueError("the widget plays Ghostbusters and Scotland Yard; try jaxgames play")
    with extra("notebook"):
        from jaxgames.ghostbusters.widget import BoardWidget

    allocate_on_demand()
    other = env.sides[1 - env.side_index(side)]
    return BoardWidget(LiveGame(env, side, resolved(env, other, opponent), seed, device))
