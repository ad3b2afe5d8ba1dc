"""Training, alone or by self-play."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import flax.linen as nn

from jaxgames.api.jobs import Algorithm, Context, make_job, make_self_play_jobs
from jaxgames.api.playing import Name, Player, as_folder, checked_env
from jaxgames.api.resuming import StoredRun, upgrade_game_options
from jaxgames.arena.match import play_match
from jaxgames.core.agent import Agent
from jaxgames.core.env import Env
from jaxgames.core.options import Options
from jaxgames.io.files import check_local
from jaxgames.learn.job import Job
from jaxgames.learn.runs import loop
from jaxgames.learn.runs.training import Run
from jaxgames.ops.devices import TooLargeError


def train(
    env: Env,
    side: str | None = None,
    opponent: Player | Sequence[Player] | None = None,
    *,
    algorithm: Algorithm | None = None,
    preset: str = "default",
    network: nn.Module | None = None,
    start: Player | None = None,
    out: Name | None = None,
    resume: bool = False,
    progress: bool = True,
    **settings: object,
) -> Run:
    """Train an agent for one side of a game against fixed opponents.

    Args:
        env: The game, from `make`.
        side: The side that learns. It may be left out when a run is resumed.
        opponent: A player as `match` takes it, or a list of them. By default it is "random".
        algorithm: "dqn", which is the default, or a subclass of `Learner` or its import path.
        preset: The name of the game's settings to begin from.
        network: A Flax module to use in place of the default network. For DQN it maps one
            observation to Q-values shaped like the side's mask.
        start: A trained agent, or its name or path, whose weights to begin with.
        out: A new folder to write the run to.
        resume: Whether to go on with the run in `out` from its newest checkpoint. The stored
            algorithm, opponents and settings hold wherever none are given.
        progress: Whether to show progress on standard error.
        **settings: Fields of the algorithm's settings, which for DQN are `Config`. Sizes that are
            not given suit the device and the run's length.

    Returns:
        The trained `agent`, the `agents` of all the seeds, the `metrics` and the `config`.
    """
    folder = as_folder(out)
    stored = _stored_run(folder, resume)
    if side is None and stored is None:
        raise ValueError(f"name the side to train: {' or '.join(checked_env(env).sides)}")
    own_side = stored.record["side"] if stored and side is None else str(side)
    settings |= {"opponent": opponent, "algorithm": algorithm, "preset": preset}
    settings |= {"network": network, "start": start}

    def jobs(most_games: int | None) -> list[Job]:
        context = Context(stored, most_games, folder is not None)
        return [make_job(env, own_side, settings, context)]

    return _run(jobs, folder, resume, progress)[0]


def self_play(
    env: Env,
    *,
    sides: Mapping[str, Options] | None = None,
    out: Name | None = None,
    resume: bool = False,
    progress: bool = True,
    **settings: object,
) -> dict[str, Run]:
    """Train both sides together, each against past versions of the other and scripted players.

    Args:
        env: The game, from `make`.
        sides: By side, any of the keywords below that are for that side alone.
        out: A new folder, which gets a run folder for each side.
        resume: Whether to go on with the runs in `out`.
        progress: Whether to show progress on standard error.
        **settings: The other keywords of `train`, such as `algorithm` and `steps`. A side's
            `opponent` is by default all the scripted players.

    Returns:
        The result of each side, by its name.
    """
    folder = as_folder(out)
    stored = [_stored_run(folder and folder / side, resume) for side in checked_env(env).sides]

    def jobs(most_games: int | None) -> list[Job]:
        contexts = [Context(own, most_games, folder is not None) for own in stored]
        return make_self_play_jobs(env, sides or {}, settings, contexts)

    return dict(zip(env.sides, _run(jobs, folder, resume, progress), strict=True))


def evaluate(trained: Agent, opponent: Agent, games: int, seed: int) -> float:
    """Return side 0's mean score in a match between two agents of either order."""
    is_first = trained.side == trained.env.sides[0]
    agents = (trained, opponent) if is_first else (opponent, trained)
    return play_match(trained.env, agents, games, seed).mean


def _run(
    make_jobs: Callable[[int | None], list[Job]], out: Path | None, resume: bool, progress: bool
) -> list[Run]:
    """Train, with smaller automatic sizes for as long as the device cannot hold them."""
    jobs = make_jobs(None)
    upgrade = partial(upgrade_game_options, jobs[0].player.env)
    while True:
        try:
            return loop.train(jobs, evaluate, upgrade, out, resume, progress)
        except TooLargeError:
            games = [job.config.games for job in jobs]
            jobs = make_jobs(max(games) - 1)
            if [job.config.games for job in jobs] == games:
                raise


def _stored_run(folder: Path | None, resume: bool) -> StoredRun | None:
    if folder is None:
        return None
    check_local(folder)
    return StoredRun.find(folder) if resume else None
