"""One side's training, as the host sees it: it logs, evaluates and saves."""

import dataclasses
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np

from jaxgames.core.agent import Agent
from jaxgames.io.describe import describe, seed_played
from jaxgames.ops.devices import TooLargeError
from jaxgames.io.formats import Record
from jaxgames.learn.runs import hosts
from jaxgames.learn.runs import memory
from jaxgames.learn.runs import sharding
from jaxgames.learn import weights
from jaxgames.learn.agent import QAgent
from jaxgames.learn.config import Config
from jaxgames.learn.algorithms.dqn import DQN, Totals
from jaxgames.learn.runs.folder import Row, RunFolder, Upgrade
from jaxgames.learn.opponents import slot_for
from jaxgames.learn.runs.sizes import SIZES
from jaxgames.learn.runs.store import Store

# An agent, its opponent, games and a seed to side 0's mean score.
Evaluate = Callable[[QAgent, Agent, int, int], float]


@dataclass(frozen=True)
class Run:
    """What training gave."""

    agents: list[QAgent] = field(repr=False)  # one for each seed
    metrics: list[Row] = field(repr=False)  # one for each chunk and seed, as in metrics.jsonl
    config: Config

    @property
    def agent(self) -> QAgent:
        """The first seed's agent."""
        return self.agents[0]


class Training:
    """A learner, how far it has come, and its folder."""

    def __init__(self, dqn: DQN, evaluate: Evaluate, say: Callable[[str], None]) -> None:
        self.dqn, self.config, self.evaluate, self.say = dqn, dqn.config, evaluate, say
        self.mesh = sharding.training_mesh(dqn)
        self.shapes = sharding.state_shapes(self.mesh, dqn)
        memory.check_lower_bound(self.mesh, dqn, self.shapes)
        self.figure = "win_rate" if dqn.agent.env.wins_and_losses else "score"
        self.store: Store | None = None
        self.writes = False
        self.steps = self.saved_steps = self.episodes = 0
        self.metrics: list[Row] = []
        self._restored: sharding.Learning | None = None

    @cached_property
    def program(self) -> Future[jax.stages.Compiled]:
        """The compiled chunk. The first look begins to compile it, in a thread."""
        return sharding.compile_chunk(self.mesh, self.dqn, self.shapes)

    def work_needs(self) -> memory.Needs:
        """Wait for the compiled chunk, and return the memory that it needs beside the state."""
        try:
            return memory.work_needs(self.mesh, self.dqn, self.shapes, self.program.result())
        except jax.errors.JaxRuntimeError as error:
            if "RESOURCE_EXHAUSTED" not in str(error):  # on a GPU, XLA tries kernels as it compiles
                raise
            cause = memory.likeliest_cause(self.dqn, self.shapes)
            raise TooLargeError(f"a device has too little memory for {cause}") from None

    def take_folder(self, out: Path, upgrade: Upgrade, resume: bool, cleanup: ExitStack) -> None:
        """Lock the folder, and refuse it if it holds anything but this run."""

        def take() -> None:
            folder = RunFolder(out, _record(self.dqn), upgrade, resume, cleanup)
            self.store = Store(folder, self.config, cleanup)

        self.writes = True
        hosts.on_first_host(take)

    def load(self, steps: int) -> None:
        """Read the checkpoint and the metrics at `steps`, which only the first process knows."""
        found = hosts.on_first_host(lambda: self.store and self.store.read(steps, self.shapes))
        self._restored, self.metrics = found or (None, [])
        ended = sum(row["games"] for row in self.metrics if row["seed"] == self.config.seed)
        high, low = hosts.from_first_host(np.array(np.divmod([steps, ended], 2**31), np.int32))
        self.steps, self.episodes = (high.astype(np.int64) * 2**31 + low).tolist()
        self.saved_steps = self.steps

    def start(self) -> None:
        """Put the loaded or else a fresh state on the devices, and begin to write any folder."""
        if self.mesh.size < jax.device_count():
            self.say(f"using {self.mesh.size} devices; games and batch_size must divide evenly")
        for remark in _remarks(self.dqn):
            self.say(remark)
        self._write(Store.begin, self.steps, self.metrics, self.dqn.lineup.opponents, self.say)
        if self.steps:
            self.say(f"resuming after {self.steps:,} decisions")
            self.learning, self._restored = sharding.place(self.shapes, self._restored), None
        else:
            self.learning = sharding.init(self.mesh, self.dqn)

    @property
    def chunks(self) -> int:
        """How many are done."""
        return self.steps // self.config.chunk_steps

    @property
    def finished(self) -> bool:
        """Whether it has trained for as long as was asked."""
        return self.steps >= self.config.steps or 0 < self.config.episodes <= self.episodes

    @property
    def status(self) -> str:
        """The latest results, for the progress bar."""
        rows = self.metrics[-8 * self.config.seeds :]
        recent = [row[self.figure] for row in rows if row[self.figure] is not None]
        form = "win rate {:.1%}" if self.figure == "win_rate" else "score {:,.4g}"
        whose = f"{self.dqn.agent.side}: " * self.dqn.lineup.pooled
        return whose + form.format(np.mean(recent)) if recent else ""

    @property
    def length(self) -> int:
        """The decisions of the whole run; with a limit on games, an estimate from those so far."""
        config = self.config
        if not (config.episodes and self.episodes):
            return config.rounded_steps
        return min(
            config.rounded_steps, max(self.steps, self.steps * config.episodes // self.episodes)
        )

    def passed(self, period: int) -> bool:
        """Whether the last chunk went past a multiple of so many decisions."""
        return self.steps // period > (self.steps - self.config.chunk_steps) // period

    def meet(self, rival: Self) -> None:
        """Let the other side as it is now into the pool, if it is time to."""
        period = max(self.config.snapshot_every, self.config.chunk_steps)
        if self.steps and self.passed(period):
            brain, newcomer = (
                self.learning.brain,
                hosts.to_numpy(rival.learning.brain.target_weights),
            )
            slot = np.int32(slot_for(self.steps // period, self.config.pool))
            brain = brain._replace(pool=sharding.admit(brain.pool, slot, newcomer))
            self.learning = self.learning._replace(brain=brain)

    def train_chunk(self) -> None:
        """Train for one chunk, and log it."""
        dqn = sharding.for_any_run(self.dqn.lasting(self.length))
        first = np.int32(self.steps // self.config.games)
        self.learning, totals = self.program.result()(dqn, self.learning, first)
        self.steps += self.config.chunk_steps
        self._log(hosts.to_numpy(totals))

    def agents(self) -> list[QAgent]:
        """The agent of each seed, as it is now."""
        stacked = hosts.to_numpy(self.learning.brain.target_weights)
        return [
            self.dqn.with_weights(jax.tree.map(lambda x, i=i: jax.numpy.array(x[i]), stacked))
            for i in range(self.config.seeds)
        ]

    def result(self) -> Run:
        """The agents and the metrics."""
        return Run(self.agents(), self.metrics, self.config)

    def save_checkpoint(self, rival_steps: int) -> None:
        """Write a checkpoint, if there is a folder and something new."""
        if self.writes and self.steps > self.saved_steps:
            learning = hosts.to_numpy(self.learning)
            self._write(Store.save_checkpoint, self.steps, learning, rival_steps)
            self.saved_steps = self.steps

    def save_agents(self) -> None:
        """Write the weights, if there is a folder."""
        if self.writes and self.steps:
            self._write(Store.save_agents, self.agents())

    def save_curve(self) -> None:
        """Draw the learning curve, if there is a folder."""
        agent, opponents = self.dqn.agent, ", ".join(self._labels())
        self._write(
            Store.save_curve, self.metrics, f"{agent.env.name}: {agent.side} against {opponents}"
        )

    def _labels(self) -> list[str]:
        names = [type(opponent).__name__ for opponent in self.dqn.lineup.opponents]
        numbered = [f"{name}{i}" if names.count(name) > 1 else name for i, name in enumerate(names)]
        return numbered + ["pool"] * self.dqn.lineup.pooled

    def _figure(self, score: float, games: float = 1) -> float | None:
        """The side's win rate, or side 0's mean score."""
        agent = self.dqn.agent
        if not games:
            return None
        flipped = agent.env.wins_and_losses and agent.side != agent.env.sides[0]
        return float(1 - score / games if flipped else score / games)

    def _log(self, totals: Totals) -> None:
        config, name, labels = self.config, self.figure, self._labels()
        if totals.illegal.any():
            raise ValueError(f"the opponent chose an illegal action by {self.steps:,} decisions")
        if not np.isfinite(np.asarray(totals.loss)).all():
            kept = f"the checkpoint at {self.saved_steps:,} is kept; " if self.saved_steps else ""
            raise ValueError(
                f"the loss turned NaN or infinite by {self.steps:,} decisions; "
                f"{kept}try a lower learning_rate"
            )
        rows: list[Row] = []
        for seed, games, score, _, loss, value in zip(config.all_seeds, *totals, strict=True):
            row = {"steps": self.steps, "seed": seed, "games": int(games.sum())}
            row[name] = self._figure(score.sum(), games.sum())
            if len(labels) > 1:
                each = zip(labels, score, games, strict=True)
                row |= {f"{name}/{label}": self._figure(*sums) for label, *sums in each}
            rows.append(row | {"loss": float(loss), "value": float(value)})
        if config.evaluate_every and self.passed(config.evaluate_every):
            for row, agent in zip(rows, self.agents(), strict=True):
                fresh = int(np.random.SeedSequence([row["seed"], self.steps]).generate_state(1)[0])
                opponent = self.dqn.lineup.opponents[0]
                score = self.evaluate(agent, opponent, config.evaluation_games, fresh)
                row[f"evaluation_{name}"] = self._figure(score)
        self.episodes += rows[0]["games"]
        self.metrics += rows
        self._write(Store.log, rows)

    def _write(self, method: Callable[..., Any], *args: Any) -> Any:
        """Call a method of the store, if the run has one, on the process that holds it."""
        try:
            return hosts.on_first_host(lambda: method(self.store, *args)) if self.writes else None
        except OSError as error:
            kept = f"; the checkpoint at {self.saved_steps:,} is kept" if self.saved_steps else ""
            raise OSError(f"cannot write the run's files: {error}{kept}") from None


def _remarks(dqn: DQN) -> Iterator[str]:
    """Yield what the caller may not expect of a run that is sound as it is."""
    config, usual_periods = dqn.config, {row.snapshot_every for row in SIZES}
    if not dqn.lineup.pooled and config.snapshot_every not in usual_periods:
        yield "snapshot_every has no effect, since only self-play has a pool"
    for opponent in dqn.lineup.opponents:
        if (seed := seed_played(opponent)) is not None:
            yield f"an opponent's run has several seeds, and seed {seed} plays"


def _record(dqn: DQN) -> Record:
    return {
        **weights.describe(dqn.agent),
        "first_weights": describe(jax.tree.leaves(dqn.agent.weights)),
        "opponents": describe(dqn.lineup.opponents),
        "shares": dqn.lineup.widths[: len(dqn.lineup.opponents)],
        "preset": dqn.preset,
        "self_play": dqn.lineup.pooled,
        "settings": dataclasses.asdict(dqn.config) | {"encoding": dqn.agent.encoding},
    }
