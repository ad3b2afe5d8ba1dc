"""One side's training as the host sees it: running chunks, logging, evaluating and saving."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.core.agent import Agent
from jaxgames.core.run_config import RunConfig
from jaxgames.learn.agent import NetworkAgent
from jaxgames.learn.job import Job
from jaxgames.learn.opponents import slot_for
from jaxgames.learn.runs import hosts, layout, memory, sharding
from jaxgames.learn.runs.folder import RunFolder, Upgrade
from jaxgames.learn.runs.metrics import Row, first_not_finite, mean_result, result_name, rows_of
from jaxgames.learn.runs.state import ChunkResult, RunState
from jaxgames.learn.runs.store import Store
from jaxgames.ops.devices import TooLargeError

# `evaluate(agent, opponent, games, seed)` plays a match, and returns side 0's mean score.
type Evaluate = Callable[[Agent, Agent, int, int], float]

_RECENT_CHUNKS = 8  # the progress bar shows the mean result of so many


@dataclass(frozen=True)
class Run:
    """The result of training one side."""

    agents: list[NetworkAgent] = field(repr=False)  # one for each seed
    metrics: list[Row] = field(repr=False)  # one for each chunk and seed, as in metrics.jsonl
    config: RunConfig  # an instance of the learner's `config_class`

    @property
    def agent(self) -> NetworkAgent:
        """The first seed's agent."""
        return self.agents[0]


class Training:
    """A job in progress. Call `start`, and then `train_chunk` until it is `finished`.

    Args:
        job: The learner and its opponents.
        evaluate: Plays the matches that `evaluate_every` asks for.
        say: Shows a message to the user.
    """

    def __init__(self, job: Job, evaluate: Evaluate, say: Callable[[str], None]) -> None:
        self.job, self.config, self._evaluate, self._say = job, job.config, evaluate, say
        self.mesh = sharding.training_mesh(job)
        self.shapes = sharding.state_shapes(self.mesh, job)
        layout.check_parts(job.learner, self.shapes)
        memory.check_lower_bound(self.mesh, job, self.shapes)
        self.steps = self.episodes = 0  # the decisions made so far, and the first seed's games
        self.metrics: list[Row] = []
        self.store: Store | None = None  # only the first process has one
        self._has_folder, self._saved_steps = False, 0
        self._restored: RunState | None = None

    @cached_property
    def program(self) -> Future[jax.stages.Compiled]:
        """The compiled chunk. The first use begins to compile it, in a thread."""
        return sharding.compile_chunk(self.mesh, self.job, self.shapes)

    @property
    def chunks(self) -> int:
        """The number of chunks that are done."""
        return self.steps // self.config.chunk_steps

    @property
    def finished(self) -> bool:
        """Whether it has trained for as long as was asked."""
        return self.steps >= self.config.steps or 0 < self.config.episodes <= self.episodes

    @property
    def length(self) -> int:
        """The decisions of the whole run; with a limit on games, an estimate from those so far."""
        if not (self.config.episodes and self.episodes):
            return self.config.rounded_steps
        estimate = self.steps * self.config.episodes // self.episodes
        return min(self.config.rounded_steps, max(self.steps, estimate))

    @property
    def status(self) -> str:
        """The latest results, for the progress bar."""
        name, rows = result_name(self.job), self.metrics[-_RECENT_CHUNKS * self.config.seeds :]
        recent = [row[name] for row in rows if row[name] is not None]
        form = "win rate {:.1%}" if name == "win_rate" else "score {:,.4g}"
        whose = f"{self.job.player.side}: " if self.job.opponents.self_play else ""
        return whose + form.format(np.mean(recent)) if recent else ""

    def passed(self, period: int) -> bool:
        """Return whether the last chunk went past a multiple of so many decisions."""
        return self.steps // period > (self.steps - self.config.chunk_steps) // period

    def work_needs(self) -> memory.Needs:
        """Wait for the compiled chunk, and return the memory that it needs beside the state."""
        try:
            return memory.work_needs(self.job, self.shapes, self.program.result())
        except jax.errors.JaxRuntimeError as error:
            if "RESOURCE_EXHAUSTED" not in str(error):  # on a GPU, XLA tries kernels as it compiles
                raise
            cause = memory.likeliest_cause(self.job, self.shapes)
            raise TooLargeError(f"a device has too little memory for {cause}") from None

    def open_folder(self, out: Path, upgrade: Upgrade, resume: bool, cleanup: ExitStack) -> None:
        """Lock the folder, and refuse it if it holds anything but this run."""

        def open_store() -> Store:
            return Store(RunFolder(out, self.job, upgrade, resume, cleanup), self.job, cleanup)

        self.store, self._has_folder = hosts.on_first_host(open_store), True

    def load(self, steps: int) -> None:
        """Read the checkpoint and the metrics at `steps`, which only the first process knows."""
        found = hosts.on_first_host(lambda: self.store and self.store.read(steps, self.shapes))
        self._restored, self.metrics = found or (None, [])
        ended = sum(row["games"] for row in self.metrics if row["seed"] == self.config.seed)
        self.steps, self.episodes = hosts.counts_from_first_host(steps, ended)
        self._saved_steps = self.steps

    def start(self) -> None:
        """Put the loaded or else a fresh state on the devices, and begin to write any folder."""
        if self.mesh.size < jax.device_count():
            shared = self.job.sharded_settings
            self._say(f"using {self.mesh.size} devices; {shared} must divide evenly")
        for remark in self.job.remarks:
            self._say(remark)
        self._write(lambda store: store.begin(self.steps, self.metrics, self._say))
        if self.steps:
            self._say(f"resuming after {self.steps:,} decisions")
            self.state, self._restored = sharding.place(self.shapes, self._restored), None
        else:
            self.state = sharding.init(self.mesh, self.job)

    def snapshot_if_due(self, rival: Self) -> None:
        """Add the other side's present weights to the pool of opponents, if it is time to."""
        period = max(self.config.snapshot_every, self.config.chunk_steps)
        if self.steps and self.passed(period):
            slot = np.int32(slot_for(self.steps // period, self.config.pool))
            weights = rival._stacked_agents().weights
            snapshots = sharding.add_snapshot(self.state.snapshots, slot, weights)
            self.state = self.state._replace(snapshots=snapshots)

    def train_chunk(self) -> None:
        """Train for one chunk, evaluate if it is time to, and log the metrics."""
        config, job = self.config, sharding.for_any_run(self.job)
        first = np.int32(self.steps // config.games)
        anneal_rate = np.float32(config.games / (config.anneal_steps or self.length))
        self.state, results = self.program.result()(job, self.state, first, anneal_rate)
        self.steps += config.chunk_steps
        results = hosts.to_numpy(results)
        self._check(results)
        rows = rows_of(self.job, self.steps, results)
        if config.evaluate_every and self.passed(config.evaluate_every):
            self._add_evaluations(rows)
        self.episodes += rows[0]["games"]
        self.metrics += rows
        self._write(lambda store: store.log(rows))

    def agents(self) -> list[NetworkAgent]:
        """Return the agent of each seed, as it is now."""
        stacked = self._stacked_agents()
        return [
            jax.tree.map(lambda x, index=index: jnp.array(x[index]), stacked)
            for index in range(self.config.seeds)
        ]

    def result(self) -> Run:
        """Return the agents and the metrics so far."""
        return Run(self.agents(), self.metrics, self.config)

    def save_checkpoint(self, rival_steps: int) -> None:
        """Write a checkpoint, if there is a folder and something new."""
        if self._has_folder and self.steps > self._saved_steps:
            state = hosts.to_numpy(self.state)
            self._write(lambda store: store.save_checkpoint(self.steps, state, rival_steps))
            self._saved_steps = self.steps

    def save_agents(self) -> None:
        """Write the weights, if there is a folder."""
        if self._has_folder and self.steps:
            agents = self.agents()
            self._write(lambda store: store.save_agents(agents))

    def save_curve(self) -> None:
        """Draw the learning curve, if there is a folder."""
        self._write(lambda store: store.save_curve(self.metrics))

    def _stacked_agents(self) -> NetworkAgent:
        """Return the learner's agent, as NumPy weights with an axis of seeds in front."""
        return hosts.to_numpy(jax.vmap(self.job.learner.agent)(self.state.learner))

    def _check(self, results: ChunkResult) -> None:
        """Stop the run after an illegal action, or if its numbers are no longer finite."""
        if results.illegal.any():
            raise ValueError(
                f"the learner or its opponent chose an illegal action by {self.steps:,} decisions"
            )
        if name := first_not_finite(results):
            raise ValueError(
                f"the {name} turned NaN or infinite by {self.steps:,} decisions"
                f"{self._what_is_kept}; try a lower learning rate"
            )

    def _add_evaluations(self, rows: list[Row]) -> None:
        """Play each seed's agent against the first opponent in fresh games, and note the result."""
        opponent = self.job.opponents.fixed[0]
        for row, agent in zip(rows, self.agents(), strict=True):
            seed = int(np.random.SeedSequence([row["seed"], self.steps]).generate_state(1)[0])
            score = self._evaluate(agent, opponent, self.config.evaluation_games, seed)
            row[f"evaluation_{result_name(self.job)}"] = mean_result(self.job, score, 1)

    def _write(self, work: Callable[[Store], None]) -> None:
        """Do some work on the store, if the run has a folder, on the process that holds it."""
        if not self._has_folder:
            return
        try:
            hosts.on_first_host(lambda: work(self.store) if self.store else None)
        except OSError as error:
            raise OSError(f"cannot write the run's files: {error}{self._what_is_kept}") from None

    @property
    def _what_is_kept(self) -> str:
        return f"; the checkpoint at {self._saved_steps:,} is kept" if self._saved_steps else ""
