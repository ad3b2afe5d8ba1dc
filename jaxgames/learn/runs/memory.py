"""Whether training fits a device: first by the size of its state, then by asking the compiler."""

import math
from collections.abc import Sequence

import jax
from jax.sharding import Mesh

from jaxgames.ops.devices import bytes_in, check_fits
from jaxgames.learn.algorithms.dqn import DQN
from jaxgames.learn.networks import MLP
from jaxgames.learn.runs.sharding import Learning

Needs = dict[str, int]  # bytes on one device, by what they are for and which option lowers them

_UPDATE = "one update; lower batch_size"


def state_needs(mesh: Mesh, shapes: Learning) -> Needs:
    """Return the exact size of what training keeps between chunks."""
    brain, (games, buffer) = shapes
    return {
        "the networks; lower hidden or seeds": bytes_in(brain),
        "the replay buffer; lower replay_size": bytes_in(buffer) // mesh.size,
        "the games; lower games": bytes_in(games) // mesh.size,
    }


def check_lower_bound(mesh: Mesh, dqn: DQN, shapes: Learning) -> None:
    """Refuse at once the sizes that no compiler could fit. This never refuses a run that fits."""
    config, network = dqn.config, dqn.agent.network
    widest = max(network.design.hidden, default=0) if isinstance(network, MLP) else 0
    one_layer = 2 * widest * config.batch_size * config.seeds // mesh.size  # in bfloat16
    check_fits(state_needs(mesh, shapes) | {_UPDATE: one_layer})


def work_needs(mesh: Mesh, dqn: DQN, shapes: Learning, chunk: jax.stages.Compiled) -> Needs:
    """Return what the compiled chunk needs beside the state, named by its likeliest cause."""
    analysis = chunk.memory_analysis()
    assert analysis is not None
    not_in_place = max(0, analysis.output_size_in_bytes - analysis.alias_size_in_bytes)
    return {likeliest_cause(dqn, shapes): analysis.temp_size_in_bytes + not_in_place}


def likeliest_cause(dqn: DQN, shapes: Learning) -> str:
    """Name the option that most of a chunk's temporary memory is due to, by a rough guess."""
    config, agent = dqn.config, dqn.agent
    observation = agent.env.observation_spec(agent.side, agent.encoding)
    rows = math.prod(observation.shape[:-1]) if agent.env.encodings[agent.encoding].describe else 1
    decision = bytes_in(observation) + 4 * rows * sum(config.hidden)
    trees = max(env.opponent.workspace for env in dqn.lineup.envs)
    guesses = {
        _UPDATE: 2 * config.batch_size * decision,
        "one decision in all the games; lower games": config.games * decision,
        "the opponent's trees; lower its simulations, or games": config.games * trees,
        "the gradients; lower hidden or seeds": bytes_in(shapes.brain) // config.seeds,
    }
    return max(guesses, key=guesses.__getitem__)


def check_together(states: Sequence[Needs], works: Sequence[Needs]) -> None:
    """Check sides that all keep their state on the device, and run their chunks one at a time."""
    kept = {name: sum(state[name] for state in states) for name in states[0]}
    check_fits(kept | max(works, key=lambda work: sum(work.values()), default={}))
