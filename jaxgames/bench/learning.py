"""Cases for training. Each decision is sampled once, as at the default settings."""

import tempfile
from pathlib import Path
from typing import Any

from jaxgames.api.training import evaluate, learner, rivals
from jaxgames.bench.scene import Scene
from jaxgames.bench.timing import Work
from jaxgames.learn.algorithms.dqn import DQN
from jaxgames.learn.runs import checkpoints, hosts, sharding
from jaxgames.learn.runs.training import Training

SLOTS = 128  # of replay for each game, as at the default settings


def train(scene: Scene, side: str, games: int, times: int = 1) -> Work:
    """Chunks against the best scripted player, with so many `times` the usual replay."""
    return chunks([learner(scene.env, side, scene.opponent(side), **_sizes(games, times))])


def self_play(scene: Scene, games: int) -> Work:
    """A chunk of each side, against its pool and the scripted players."""
    return chunks(rivals(scene.env, {}, _sizes(games)))


def checkpoint(scene: Scene, games: int) -> Work:
    """Fetching and writing the state of a run."""
    side = scene.env.sides[0]
    dqn = learner(scene.env, side, scene.opponent(side), **_sizes(games))
    learning = sharding.init(sharding.training_mesh(dqn), dqn)

    def save() -> None:
        with tempfile.TemporaryDirectory() as folder:
            checkpoints.save(Path(folder), 1, hosts.to_numpy(learning))

    return Work(save, lambda _: 1)


def _sizes(games: int, times: int = 1) -> dict[str, Any]:
    sizes = {"games": games, "batch_size": max(1, games // 4), "replay_size": times * SLOTS * games}
    return sizes | {"evaluate_every": 0}


def chunks(learners: list[DQN]) -> Work:
    """A chunk of each of some learners."""
    runs = [Training(dqn, evaluate, print) for dqn in learners]

    def chunk() -> Any:
        for run in runs:
            if not run.steps:
                run.start()
            run.train_chunk()
        return [run.learning for run in runs]

    return Work(chunk, lambda _: sum(dqn.config.chunk_steps for dqn in learners))
