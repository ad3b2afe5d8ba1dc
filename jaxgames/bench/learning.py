"""Cases for training. Each decision is sampled once, as at the default settings."""

import tempfile
from pathlib import Path

from jaxgames.api.jobs import make_job, make_self_play_jobs
from jaxgames.api.training import evaluate
from jaxgames.bench.scene import Scene
from jaxgames.bench.timing import Work
from jaxgames.learn.job import Job
from jaxgames.learn.runs import checkpoints, hosts, layout, sharding
from jaxgames.learn.runs.state import RunState
from jaxgames.learn.runs.training import Training

SLOTS = 128  # transitions in the replay buffer for each game, as at the default settings


def train(scene: Scene, side: str, games: int, times: int = 1) -> Work:
    """Return the work of a chunk against the best scripted player, with `times` the replay."""
    return chunks([make_job(scene.env, side, _keywords(scene, side, games, times))])


def self_play(scene: Scene, games: int) -> Work:
    """Return the work of a chunk of each side, against its pool and the scripted players."""
    return chunks(make_self_play_jobs(scene.env, {}, _sizes(games)))


def checkpoint(scene: Scene, games: int) -> Work:
    """Return the work of fetching and writing the state of a run."""
    side = scene.env.sides[0]
    job = make_job(scene.env, side, _keywords(scene, side, games))
    state = sharding.init(sharding.training_mesh(job), job)

    def save() -> None:
        with tempfile.TemporaryDirectory() as folder:
            checkpoints.save(Path(folder), 1, layout.parts_of(job.learner, hosts.to_numpy(state)))

    return Work(save, lambda _: 1)


def _keywords(scene: Scene, side: str, games: int, times: int = 1) -> dict[str, object]:
    return {"opponent": scene.opponent(side), **_sizes(games, times)}


def _sizes(games: int, times: int = 1) -> dict[str, int]:
    sizes = {"games": games, "batch_size": max(1, games // 4), "replay_size": times * SLOTS * games}
    return sizes | {"evaluate_every": 0}


def chunks(jobs: list[Job]) -> Work:
    """Return the work of one chunk of each job."""
    runs = [Training(job, evaluate, print) for job in jobs]

    def chunk() -> list[RunState]:
        for run in runs:
            if not run.steps:
                run.start()
            run.train_chunk()
        return [run.state for run in runs]

    return Work(chunk, lambda _: sum(job.config.chunk_steps for job in jobs))
