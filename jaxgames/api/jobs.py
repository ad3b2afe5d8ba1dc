"""Turning the keywords of `train` and `self_play` into jobs for the runner.

A setting comes from the caller if it is given. Otherwise a resumed run takes it from its folder,
and a new run from the algorithm's defaults for the game's preset and the device.
"""

import importlib
import inspect
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import flax.linen as nn

from jaxgames.api.playing import agent, checked_env, resolved
from jaxgames.api.resuming import StoredRun
from jaxgames.api.specs import is_import_path
from jaxgames.core.agent import Agent
from jaxgames.core.env import Env
from jaxgames.core.learner import Learner
from jaxgames.core.options import Options, build, one_of
from jaxgames.core.run_config import NewRun, RunConfig
from jaxgames.io.describe import seed_played
from jaxgames.learn.agent import NetworkAgent, make_untrained, settings_of, take_weights
from jaxgames.learn.algorithms.names import ALGORITHMS, DEFAULT_ALGORITHM
from jaxgames.learn.job import AnyLearner, Job
from jaxgames.learn.networks import design_of
from jaxgames.learn.runs.folder import stored_settings
from jaxgames.ops.devices import is_cpu
from jaxgames.registry import scripted

type Algorithm = str | type[AnyLearner]  # a name, an import path or a subclass of `Learner`


class Context(NamedTuple):
    """What decides a job, beside the caller's keywords."""

    stored: StoredRun | None = None  # the run to resume
    most_games: int | None = None  # a limit on automatic sizes, after a larger run did not fit
    has_folder: bool = True


_NEW_RUN = Context()


class _Side(NamedTuple):
    """One side's learner and fixed opponents, before it is given a rival."""

    learner: AnyLearner
    opponents: list[Agent]
    preset: str
    remarks: tuple[str, ...]

    def job(self, rival: NetworkAgent | None = None) -> Job:
        job = Job.against(self.learner, self.opponents, rival)
        return replace(job, preset=self.preset, remarks=self.remarks)


def make_job(env: Env, side: str, keywords: Options, context: Context = _NEW_RUN) -> Job:
    """Return the job that `train` runs, given its keywords but for those about the folder."""
    return _make_side(checked_env(env), side, context, False, **keywords).job()


def make_self_play_jobs(
    env: Env,
    sides: Mapping[str, Options],
    keywords: Options,
    contexts: Sequence[Context] = (_NEW_RUN, _NEW_RUN),
) -> list[Job]:
    """Return the two jobs that `self_play` runs, given each side's keywords and those for both."""
    for side in sides:
        checked_env(env).side_index(side)
    first, second = (
        _make_side(env, side, context, True, **{**keywords, **sides.get(side, {})})
        for side, context in zip(checked_env(env).sides, contexts, strict=True)
    )
    if first.learner.config.seeds != second.learner.config.seeds:
        raise ValueError("both sides need the same number of seeds")
    return [first.job(rival=second.learner.player), second.job(rival=first.learner.player)]


def _make_side(
    env: Env,
    side: str,
    context: Context,
    is_self_play: bool,
    /,
    opponent: object = None,
    algorithm: Algorithm | None = None,
    preset: str = "default",
    network: nn.Module | None = None,
    start: object = None,
    **settings: object,
) -> _Side:
    other, stored = env.sides[1 - env.side_index(side)], context.stored
    env = stored.env(env) if stored else env
    learner_class = _learner_class(algorithm, stored)
    trained = None if start is None else _trained_agent(env, side, start, network)
    given = {**(settings_of(trained) if trained else {}), **settings}

    presets = {name: env.presets.get(name, {}).get(side, {}) for name in ("default", *env.presets)}
    run = NewRun(preset, presets, given, env.members(side), not is_cpu(), context.most_games)
    if stored:
        config = _resumed_config(learner_class, run, stored)
    else:
        defaults = learner_class.config_class.defaults_for(run)
        config = build("training", learner_class.config_class, options={**defaults, **given})
        length = config.anneal_steps or config.steps
        if is_self_play and "snapshot_every" not in given and config.snapshot_every > length // 2:
            # Otherwise a short run would meet hardly any trained version of the other side.
            config = replace(config, snapshot_every=max(1, length // 8))
        for name, reason in _unused_settings(network, is_self_play, context.has_folder):
            if _is_changed(name, config, settings):
                raise ValueError(f"{name} would have no effect, since {reason}; leave it out")

    flatten = _flatten_as_before(stored, trained)
    player = make_untrained(env, side, config, network, _agent_class(learner_class), flatten)
    if stored and config.network_each:  # format 1 gave players who move at once a shared network
        player = replace(player, network_each=stored.record["network_each"])
    if trained:
        player = take_weights(player, trained)

    # The stored opponents of another side are of no use, and the folder will refuse this side.
    same_side = stored if stored and stored.record["side"] == side else None
    opponents = _opponents(env, other, opponent, same_side, is_self_play)
    seeds = sorted({seed for seed in map(seed_played, opponents) if seed is not None})
    remarks = [f"an opponent's run has several seeds, and seed {seed} plays" for seed in seeds]
    if not is_self_play and _is_changed("snapshot_every", config, settings):
        remarks.append("snapshot_every has no effect, since only self-play has a pool")
    return _Side(learner_class(player, config), opponents, preset, tuple(remarks))


def _learner_class(algorithm: object, stored: StoredRun | None) -> type[AnyLearner]:
    """Return the learner that `algorithm` names, or for None the stored or the default one."""
    if algorithm is None:
        algorithm = stored.record["algorithm"] if stored else DEFAULT_ALGORITHM
        if stored and algorithm not in ALGORITHMS:
            raise ValueError(f"{stored.folder} was trained by {algorithm}; give it as algorithm")
    if isinstance(algorithm, str) and is_import_path(algorithm):
        module, _, name = algorithm.rpartition(".")
        try:
            algorithm = getattr(importlib.import_module(module), name)
        except (ModuleNotFoundError, AttributeError) as error:
            raise ValueError(f"cannot import the algorithm {algorithm!r}: {error}") from None
    elif isinstance(algorithm, str):
        return ALGORITHMS[one_of("algorithm", algorithm, ALGORITHMS)]
    if not (isinstance(algorithm, type) and issubclass(algorithm, Learner)):
        raise ValueError(f"algorithm must be a name or a subclass of Learner, got {algorithm!r}")
    if inspect.isabstract(algorithm):
        missing = ", ".join(sorted(algorithm.__abstractmethods__))
        raise ValueError(f"{algorithm.__name__} must define {missing}")
    settings = algorithm.config_class
    if not (issubclass(settings, RunConfig) and "__dataclass_fields__" in vars(settings)):
        raise ValueError(f"{settings.__name__} must be a frozen dataclass that extends RunConfig")
    return algorithm


def _agent_class(learner_class: type[AnyLearner]) -> type[NetworkAgent]:
    found = getattr(learner_class, "agent_class", None)
    if not (isinstance(found, type) and issubclass(found, NetworkAgent)):
        raise ValueError(
            f"{learner_class.name}.agent_class must be QAgent, PolicyAgent or another subclass of "
            f"NetworkAgent, got {found!r}"
        )
    return found


def _trained_agent(env: Env, side: str, start: object, network: nn.Module | None) -> NetworkAgent:
    if isinstance(start, str | os.PathLike):
        start = agent(env, side, start, **({"network": network} if network else {}))
    if not isinstance(start, NetworkAgent):
        raise ValueError(f"start must be a trained agent or its path, got {start!r}")
    return start


def _flatten_as_before(stored: StoredRun | None, trained: NetworkAgent | None) -> bool | None:
    """Return whether the network that a run goes on from flattens planes, if there is one."""
    if stored:
        return "flatten" in stored.record["network"]
    design = design_of(trained.network) if trained else None
    return design.flatten if design else None


def _resumed_config(learner_class: type[AnyLearner], run: NewRun, stored: StoredRun) -> RunConfig:
    """Return a stored run's settings with the given changes, which its folder will then check."""
    settings = stored_settings(stored.folder, stored.record, learner_class)
    if run.preset != "default":
        was = stored.record["preset"]
        if was is None:  # format 1 did not name its preset, so the values are compared
            settings |= run.presets.get(one_of("preset", run.preset, [*run.presets, "gpu"]), {})
        elif was != run.preset:
            raise ValueError(f"cannot resume: preset was {was}, now {run.preset}")
    return build("training", learner_class.config_class, options={**settings, **run.given})


def _unused_settings(
    network: nn.Module | None, is_self_play: bool, has_folder: bool
) -> Iterator[tuple[str, str]]:
    """Yield the settings that a run cannot honour, each with the reason."""
    if network is not None:
        for name in ("hidden", "layer_norm", "bfloat16"):
            yield name, "the network is your own"
    if not is_self_play:
        yield "pool", "only self-play has a pool"
    if not has_folder:
        yield "checkpoint_every", "the run has no folder as out"


def _is_changed(name: str, config: RunConfig, given: Options) -> bool:
    """Return whether the caller gave a setting, and with another value than its default."""
    return name in given and getattr(config, name) != getattr(type(config), name)


def _opponents(
    env: Env, side: str, given: object, stored: StoredRun | None, is_self_play: bool
) -> list[Agent]:
    """Return the given opponents, or else the stored or default ones. A repeat is one object."""
    if given is None:
        if stored and (remade := stored.opponents(env, side)):
            return remade
        given = scripted(env, side) if is_self_play else "random"
    players = given if isinstance(given, list | tuple) else [given]
    if not players:
        raise ValueError("training needs at least one opponent")
    distinct = {id(player): player for player in players}
    if stored:
        agents = stored.as_stored(env, side, list(distinct.values()))
    else:
        agents = [resolved(env, side, player) for player in distinct.values()]
    by_id = dict(zip(distinct, agents, strict=True))
    return [by_id[id(player)] for player in players]
