"""The host's loop around `train_chunk`: it logs, evaluates and saves."""

import dataclasses
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from jaxgames.core.agent import Agent
from jaxgames.core.describe import describe
from jaxgames.core.env import Env
from jaxgames.core.progress import Progress
from jaxgames.learn import hosts, spread, weights
from jaxgames.learn.agent import QAgent
from jaxgames.learn.config import Config
from jaxgames.learn.dqn import DQN, Totals
from jaxgames.learn.folder import Row, RunFolder
from jaxgames.learn.store import Store, tensorboard_writer

SECONDS_BETWEEN_CHECKPOINTS = 60

Evaluate = Callable[[QAgent, int, int], float]  # an agent, games and a seed to side 0's mean score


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


def train(
    env: Env[Any],
    side: str,
    opponent: Agent,
    config: Config,
    evaluate: Evaluate,
    network: nn.Module | None = None,
    out: Path | None = None,
    resume: bool = False,
    progress: bool = True,
) -> Run:
    """Train one side against an opponent. `jaxgames.train` explains the arguments."""
    if resume and out is None:
        raise ValueError("resume needs the run's folder as out")
    if config.tensorboard and tensorboard_writer() and out is None:
        raise ValueError("tensorboard needs a folder as out")
    dqn = DQN.against(env, side, opponent, config, network)
    with ExitStack() as cleanup:
        shown = progress and jax.process_index() == 0
        bar = Progress("decisions", config.rounded_steps, shown)
        training = _Training(dqn, evaluate, bar)
        training.start(out, resume, cleanup)
        with bar, _signals_noted() as signals:
            training.run(signals)
        if training.steps < config.steps:
            saved = f"; saved in {out}, ready to resume" if out else ""
            bar.say(f"stopped after {training.steps:,} decisions{saved}")
            if signal.SIGTERM in signals:
                raise SystemExit(128 + signal.SIGTERM)
            if out:  # with no folder, the result is all that there is of the run
                raise KeyboardInterrupt
        return Run(training.agents(), training.metrics, config)


class _Training:
    def __init__(self, dqn: DQN, evaluate: Evaluate, bar: Progress) -> None:
        self.dqn, self.config, self.evaluate, self.bar = dqn, dqn.config, evaluate, bar
        self.mesh = spread.training_mesh(self.config)
        self.store: Store | None = None
        self.writes = False
        self.steps, self.saved_steps = 0, 0
        self.metrics: list[Row] = []

    def start(self, out: Path | None, resume: bool, cleanup: ExitStack) -> None:
        """Take the folder, and load its checkpoint or else make a fresh learner."""

        def take_folder(out: Path) -> None:
            self.store = Store(
                RunFolder(out, _record(self.dqn), resume, cleanup), self.config, cleanup
            )

        like = spread.checked_shapes(self.mesh, self.dqn)
        if self.mesh.size < jax.device_count():
            self.bar.say(f"using {self.mesh.size} devices; games and batch_size must divide evenly")
        arrays = None
        if out is not None:
            self.writes = True
            hosts.on_first_host(lambda: take_folder(out))
            steps, arrays, self.metrics = self._write(Store.open, like, self.bar.say) or (
                0,
                None,
                [],
            )
            parts = hosts.from_first_host(np.array(divmod(steps, 2**31), np.int32))
            self.steps = self.saved_steps = int(parts[0]) * 2**31 + int(parts[1])
        if self.steps:
            self.bar.say(f"resuming after {self.steps:,} decisions")
            self.learning = spread.place(like, arrays)
        else:
            if resume:
                self.bar.say(f"{out} has no checkpoint yet, so the run starts from the beginning")
            self.learning = spread.init(self.mesh, self.dqn)

    def run(self, signals: list[int]) -> None:
        """Train until the last step or a signal, and save."""
        config, saved_at, stop = self.config, time.monotonic(), False
        while self.steps < config.steps and not stop:
            first = np.int32(self.steps // config.games)
            self.learning, totals = spread.train_chunk(self.mesh, self.dqn, self.learning, first)
            self.steps += config.chunk_steps
            self._log(hosts.to_numpy(totals))
            overdue = time.monotonic() - saved_at > SECONDS_BETWEEN_CHECKPOINTS
            stop, overdue = hosts.any_host(bool(signals), overdue)
            if self._passed(config.checkpoint_every) if config.checkpoint_every else overdue:
                self._save()
                saved_at = time.monotonic()
        self._save()
        agent, opponent = self.dqn.agent, self.dqn.env.env.opponent
        title = f"{agent.env.name}: {agent.side} against {type(opponent).__name__}"
        self._write(Store.save_curve, self.metrics, title)

    def agents(self) -> list[QAgent]:
        """The agent of each seed, as it is now."""
        stacked = hosts.to_numpy(self.learning.brain.target_weights)
        seeds = range(self.config.seeds)
        return [
            self.dqn.with_weights(jax.tree.map(lambda x, i=i: jax.numpy.array(x[i]), stacked))
            for i in seeds
        ]

    def _passed(self, period: int) -> bool:
        return self.steps // period > (self.steps - self.config.chunk_steps) // period

    def _log(self, totals: Totals) -> None:
        config, env = self.config, self.dqn.agent.env
        if totals.illegal.any():
            raise ValueError(f"the opponent chose an illegal action by {self.steps:,} decisions")
        if not np.isfinite(totals.loss).all():
            kept = f"the checkpoint at {self.saved_steps:,} is kept; " if self.saved_steps else ""
            raise ValueError(
                f"the loss turned NaN or infinite by {self.steps:,} decisions; "
                f"{kept}try a lower learning_rate"
            )
        name = "win_rate" if env.wins_and_losses else "score"

        def result(score: float) -> float:
            return (
                1 - score if env.wins_and_losses and self.dqn.agent.side != env.sides[0] else score
            )

        rows: list[Row] = [
            {"steps": self.steps, "seed": seed, "games": int(games)}
            | {name: result(float(score / games)) if games else None}
            | {"loss": float(loss), "value": float(value)}
            for seed, games, score, _, loss, value in zip(config.all_seeds, *totals, strict=True)
        ]
        if config.evaluate_every and self._passed(config.evaluate_every):
            for row, agent in zip(rows, self.agents(), strict=True):
                fresh = int(np.random.SeedSequence([row["seed"], self.steps]).generate_state(1)[0])
                score = self.evaluate(agent, config.evaluation_games, fresh)
                row[f"evaluation_{name}"] = result(score)
        self.metrics += rows
        self._write(Store.log, rows)
        recent = [row[name] for row in self.metrics[-8 * len(rows) :] if row[name] is not None]
        form = "win rate {:.1%}" if env.wins_and_losses else "score {:,.4g}"
        self.bar.update(self.steps, *([form.format(np.mean(recent))] if recent else []))

    def _save(self) -> None:
        if self.writes and self.steps > self.saved_steps:
            self._write(Store.save_checkpoint, self.steps, hosts.to_numpy(self.learning))
            self.saved_steps = self.steps
        self._write(Store.save_agents, self.agents())

    def _write(self, method: Callable[..., Any], *args: Any) -> Any:
        """Call a method of the store, if the run has one, on the process that holds it."""
        try:
            return hosts.on_first_host(lambda: method(self.store, *args)) if self.writes else None
        except OSError as error:
            kept = f"; the checkpoint at {self.saved_steps:,} is kept" if self.saved_steps else ""
            raise OSError(f"cannot write the run's files: {error}{kept}") from None


def _record(dqn: DQN) -> dict[str, Any]:
    opponent, settings = describe(dqn.env.env.opponent), dataclasses.asdict(dqn.config)
    return {**weights.describe(dqn.agent), "opponent": opponent, "settings": settings}


@contextmanager
def _signals_noted() -> Iterator[list[int]]:
    """Note Ctrl-C and SIGTERM, so that the chunk can end and be saved. Obey a second Ctrl-C."""
    noted: list[int] = []

    def note(number: int, _: object) -> None:
        if number == signal.SIGINT and number in noted:
            raise KeyboardInterrupt
        noted.append(number)

    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                restore.callback(
                    signal.signal, number, signal.signal(number, note) or signal.SIG_DFL
                )
        yield noted
