"""Whether training fits a device: first by the size of its state, then by asking the compiler."""

import math
from collections import Counter
from collections.abc import Sequence

import jax
from jax.sharding import Mesh

from jaxgames.learn.job import Job
from jaxgames.learn.networks import default_body
from jaxgames.learn.runs.state import RunState
from jaxgames.ops.devices import bytes_in, check_fits

type Needs = dict[str, int]  # bytes on one device, by their use and the option that lowers them


def state_needs(mesh: Mesh, job: Job, shapes: RunState) -> Needs:
    """Return the exact size of what training keeps between chunks."""
    return {
        "the networks; lower hidden or seeds": _replicated_bytes(shapes),
        job.learner.buffer_advice: bytes_in(shapes.buffer) // mesh.size,
        "the games; lower games": bytes_in((shapes.games, shapes.memory)) // mesh.size,
    }


def check_lower_bound(mesh: Mesh, job: Job, shapes: RunState) -> None:
    """Refuse at once the sizes that no compiler could fit. This never refuses a run that fits."""
    body = default_body(job.player.network)
    widest = max(body.design.hidden, default=0) if body else 0
    one_layer = 2 * widest * job.batch * job.config.seeds // mesh.size  # in bfloat16
    check_fits(state_needs(mesh, job, shapes) | {_one_update(job): one_layer})


def work_needs(job: Job, shapes: RunState, chunk: jax.stages.Compiled) -> Needs:
    """Return what the compiled chunk needs beside the state, named by its likeliest cause."""
    analysis = chunk.memory_analysis()
    assert analysis is not None
    not_in_place = max(0, analysis.output_size_in_bytes - analysis.alias_size_in_bytes)
    return {likeliest_cause(job, shapes): analysis.temp_size_in_bytes + not_in_place}


def likeliest_cause(job: Job, shapes: RunState) -> str:
    """Name the option that most of a chunk's temporary memory is due to, by a rough guess."""
    config, agent = job.config, job.player
    observation = agent.env.observation_spec(agent.side, agent.encoding)
    rows = math.prod(observation.shape[:-1]) if agent.env.encodings[agent.encoding].describe else 1
    decision = bytes_in(observation) + 4 * rows * sum(config.hidden)
    trees = max(env.opponent.workspace for env in job.opponents.envs)
    guesses = {
        _one_update(job): 2 * job.batch * decision,
        "one decision in all the games; lower games": config.games * decision,
        "the opponent's trees; lower its simulations, or games": config.games * trees,
        "the gradients; lower hidden or seeds": _replicated_bytes(shapes) // config.seeds,
    }
    return max(guesses, key=guesses.__getitem__)


def check_together(states: Sequence[Needs], works: Sequence[Needs]) -> None:
    """Check sides that all keep their state on the device, and run their chunks one at a time."""
    kept = sum(map(Counter, states), Counter[str]())
    check_fits({**kept, **max(works, key=lambda work: sum(work.values()), default={})})


def _replicated_bytes(shapes: RunState) -> int:
    return bytes_in((shapes.learner, shapes.key, shapes.snapshots))


def _one_update(job: Job) -> str:
    return f"one update; lower {job.learner.batch_setting}"
