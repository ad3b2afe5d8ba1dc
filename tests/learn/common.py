"""Settings and helpers that the tests of training share, so that they share compiled programs."""

import flax.linen as nn

import jaxgames
from jaxgames.api.jobs import make_job
from jaxgames.api.training import evaluate
from jaxgames.learn.runs.training import Training
from tests import toy

NIM = toy.Nim()

# Runs of one side against one opponent compile once, whatever their seeds, lengths and folders.
SIZES = {"games": 16, "batch_size": 16, "replay_size": 256, "chunk": 4}
QUIET = {"evaluate_every": 0, "progress": False}
SMALL = SIZES | QUIET | {"hidden": (8,)}
CHUNK = 64  # decisions


class Fixed(nn.Module):
    """A network whose weights are its three Q-values."""

    @nn.compact
    def __call__(self, observation):
        return self.param("values", nn.initializers.zeros, (3,))


def train(steps=CHUNK, side="first", opponent=None, **settings):
    base = SIZES | QUIET if "network" in settings else SMALL
    return jaxgames.train(NIM, side, opponent, steps=steps, **base | settings)


def training(env=NIM, side="first", **settings):
    """Return a run that has not started, to be driven one chunk at a time."""
    job = make_job(env, side, SIZES | {"hidden": (8,), "evaluate_every": 0} | settings)
    return Training(job, evaluate, print)


def outcome(folder):
    return [(folder / name).read_bytes() for name in ("agent.safetensors", "metrics.jsonl")]
