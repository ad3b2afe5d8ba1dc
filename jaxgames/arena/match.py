"""The host loop of a match, which plays any number of games, each to its end.

Games are played in batches of a fixed size, which compile once. After each chunk of play, waiting
games take the slots of the finished ones. When none are waiting, the last games of a batch that
stays mostly empty are paused, and go on in a smaller batch, or move from a GPU to the CPU.
"""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from functools import partial
from typing import NamedTuple

import jax
import numpy as np
from jax.experimental import multihost_utils
from numpy.typing import NDArray

from jaxgames.arena.action_log import ActionLog, ReplayingAgent
from jaxgames.arena.batch import EMPTY, Numbers, Report, fill, without_buffers
from jaxgames.arena.game import Agents, Episode, episode_shapes
from jaxgames.arena.placement import Placement, check_device, place
from jaxgames.arena.recording import Recording, record
from jaxgames.arena.result import MatchResult, Outcomes
from jaxgames.arena.stage import Stage, prepare_stage
from jaxgames.core.env import Env
from jaxgames.core.options import LARGEST_SEED, whole_number
from jaxgames.io.describe import seeds_played
from jaxgames.io.progress import Progress

MOST_GAMES = 100_000_000

_SECONDS_PER_CALL = 0.5  # calls are kept this short so that progress moves, and Ctrl-C is obeyed
_SLOTS_PER_GAME_WHEN_WASTEFUL = 8
_MOST_WASTEFUL_CHUNKS = 4  # so many cost about as much as compiling for another batch


def play_match(
    env: Env,
    agents: Agents,
    games: int,
    seed: int,
    progress: bool = False,
    device: str = "auto",
    logged: bool = True,
) -> MatchResult:
    """Play a match. Several processes share out its games, and each gets the whole result.

    Args:
        env: The rules.
        agents: The two players.
        games: How many games to play.
        seed: With a game's number, it decides everything that is random in that game.
        progress: Whether to show progress on standard error.
        device: "cpu", "gpu", or "auto" to choose by the size of the job.
        logged: Whether to keep the agents' actions. Without them the result gives no recordings.
    """
    games, seed = check_games(games), check_seed(seed)
    numbers = np.arange(jax.process_index(), games, jax.process_count(), dtype=np.int32)
    check_device(device)
    match = _Match(env, agents, seed, numbers, progress and jax.process_index() == 0, logged)
    match.play(device)
    return MatchResult(
        env.sides,
        env.wins_and_losses,
        *_gather(match.outcomes, numbers, games),
        recorder=partial(_record_from_logs, env, agents, seed, match.logs) if logged else None,
        trained_seeds=seeds_played(zip(env.sides, agents, strict=True)),
    )


def play_one(
    env: Env,
    agents: Agents,
    seed: int,
    game: int,
    progress: bool = False,
    device: str = "auto",
) -> Recording:
    """Play only game number `game` of a match, given as for `play_match`, and record it."""
    match = _Match(env, agents, seed, np.array([game], np.int32), progress, logged=True)
    # Recording plays the game on the CPU, which is all that repeatable agents need.
    if check_device(device) == "gpu" or progress or not all(agent.repeatable for agent in agents):
        match.play(device)
    return _record_from_logs(env, agents, seed, match.logs, game)


def check_games(games: int) -> int:
    """Return the number of a match's games as an int, or raise a ValueError."""
    return whole_number("games", games, 1, MOST_GAMES)


def check_seed(seed: int) -> int:
    """Return a match's seed as an int, or raise a ValueError."""
    return whole_number("seed", seed, 0, LARGEST_SEED)


def _gather(own: Outcomes, numbers: Numbers, games: int) -> Outcomes:
    """Return the outcomes of all the games, given those of the `numbers` that were played here."""
    columns = [np.zeros(games, column.dtype) for column in own]
    for whole, column in zip(columns, own, strict=True):
        whole[numbers] = column
    if jax.process_count() > 1:  # each process has zeros for the others' games
        by_process = multihost_utils.process_allgather(columns)
        columns = [each.sum(axis=0, dtype=each.dtype) for each in by_process]
    return Outcomes._make(columns)


def _record_from_logs(
    env: Env, agents: Agents, seed: int, logs: Sequence[ActionLog | None], game: int
) -> Recording:
    """Record a game by replaying its logged actions. Another process's game is played again."""
    players = list(agents)
    for side, log in enumerate(logs):
        if log is not None:
            if (actions := log.actions_of(game)) is None:
                return play_one(env, agents, seed, game)
            players[side] = ReplayingAgent(env, env.sides[side], actions)
    return record(env, (players[0], players[1]), seed, game)


class _Paused(NamedTuple):
    """A batch that was stopped with some of its games unfinished."""

    batch: Episode
    numbers: Numbers  # [slots] of the game in each slot, or `EMPTY`


class _Match:
    """This process's part of a match: the games that are waiting, and the outcomes so far."""

    def __init__(
        self, env: Env, agents: Agents, seed: int, numbers: Numbers, progress: bool, logged: bool
    ) -> None:
        self.env, self.agents, self.seed = env, agents, np.uint32(seed)
        self.numbers = numbers  # of the games to play, in ascending order
        self.logs = [ActionLog() if logged and not agent.repeatable else None for agent in agents]
        self.progress = Progress("games", len(numbers), progress)
        self.stopped = False  # tells the threads to give up, after an error or Ctrl-C

        episode = episode_shapes(env, agents)
        self.outcomes = Outcomes(  # in the order of `numbers`
            scores=np.zeros(len(numbers), jax.eval_shape(env.score, episode.state).dtype),
            lengths=np.zeros(len(numbers), np.int32),
            truncated=np.zeros(len(numbers), bool),
        )

        self.lock = threading.Lock()  # guards the three below
        self.waiting = numbers  # the numbers of new games, or the slots of paused ones
        self.finished_games = 0
        self.steps = 0

    def play(self, device: str) -> None:
        """Play stage after stage, until every game is over."""
        paused: _Paused | None = None
        with self.progress:
            while len(self.waiting):
                paused = self._play_stage(paused, device)

    def _play_stage(self, paused: _Paused | None, device: str) -> _Paused | None:
        """Compile for the waiting games and play them. Return any that are left for later."""
        games = len(self.waiting)
        placement = place(self.env, self.agents, games, device)
        if paused:
            paused = paused._replace(batch=placement.replicate(paused.batch))
            games = 2 ** (games - 1).bit_length()  # so that many matches' ends share a program
        prepare = partial(prepare_stage, self.env, self.agents, placement, games, any(self.logs))
        (stage,) = self._in_threads([prepare], partial(self._show_compiling, placement))

        jobs = [partial(self._play_batch, stage, paused, device)] * min(placement.threads, games)
        # Only a batch in lockstep is ever paused, and such a batch has no other beside it.
        paused = self._in_threads(jobs, partial(self._show_playing, placement))[0]
        if paused:
            self.waiting = np.flatnonzero(paused.numbers != EMPTY).astype(np.int32)
        else:
            self._show_games(self.finished_games, placement)
        return paused

    def _play_batch(self, stage: Stage, paused: _Paused | None, device: str) -> _Paused | None:
        """Keep one batch full and play it, until its games are over or are better off elsewhere."""
        fill_batch = partial(fill, self.env, stage.placement.mesh, stage.agents, self.seed)
        play_blocks = partial(stage.play, self.env, stage.schedule, stage.agents)
        numbers = np.full(stage.slots, EMPTY, np.int32)  # of the game in each slot
        batch: Episode | None = None
        blocks_per_call, wasteful_chunks = 1, 0
        while not self.stopped:
            newcomers = self._take_waiting(numbers == EMPTY)
            if (arrived := newcomers != EMPTY).any():
                batch = fill_batch(newcomers, batch, paused.batch if paused else None)
                numbers[arrived] = (paused.numbers[newcomers] if paused else newcomers)[arrived]
            if (numbers == EMPTY).all():
                break

            blocks_left = stage.schedule.blocks
            while blocks_left and not self.stopped and (numbers != EMPTY).any():
                blocks, start = min(blocks_left, blocks_per_call), time.monotonic()
                batch, report = play_blocks(batch, numbers != EMPTY, np.int32(blocks))
                numbers = self._absorb(numbers, jax.device_get(report))
                seconds = time.monotonic() - start
                blocks_per_call = max(1, int(blocks * _SECONDS_PER_CALL / seconds))
                blocks_left -= blocks

            wasteful_chunks += self._is_wasteful(stage, int((numbers != EMPTY).sum()), device)
            if batch is not None and wasteful_chunks == _MOST_WASTEFUL_CHUNKS:
                return _Paused(without_buffers(stage.agents, batch), numbers)
        return None

    def _is_wasteful(self, stage: Stage, unfinished: int, device: str) -> bool:
        """Return whether a batch's last games would be played faster in another stage."""
        if stage.placement.one_by_one or len(self.waiting) or not unfinished:
            return False
        best_kind = place(self.env, self.agents, unfinished, device).kind
        if best_kind != stage.placement.kind and 2 * unfinished <= stage.slots:
            return True
        return _SLOTS_PER_GAME_WHEN_WASTEFUL * unfinished <= stage.slots

    def _take_waiting(self, free: NDArray[np.bool_]) -> Numbers:
        """Take waiting games for the free slots, and return them as `fill`'s newcomers."""
        newcomers = np.full(len(free), EMPTY, np.int32)
        with self.lock:
            taken, self.waiting = np.split(self.waiting, [free.sum()])
        newcomers[np.flatnonzero(free)[: len(taken)]] = taken
        return newcomers

    def _absorb(self, numbers: Numbers, report: Report) -> Numbers:
        """Store what a call reported, and return `numbers` with the finished games' slots freed."""
        occupied = numbers != EMPTY
        finished = report.over & occupied
        for slot in np.flatnonzero(finished & report.illegal.any(axis=1)):
            sides = " or ".join(np.array(self.env.sides)[report.illegal[slot]])
            where = f"step {report.lengths[slot]} of game {numbers[slot]}"
            raise ValueError(f"the {sides} agent chose an illegal action on {where}")
        for log, buffer in zip(self.logs, report.buffers, strict=True):
            if log and buffer:
                log.add(numbers, np.asarray(buffer.actions), np.asarray(buffer.length))

        rows = np.searchsorted(self.numbers, numbers[occupied])
        new_steps = int((report.lengths[occupied] - self.outcomes.lengths[rows]).sum())
        self.outcomes.scores[rows] = report.scores[occupied]
        self.outcomes.lengths[rows] = report.lengths[occupied]
        self.outcomes.truncated[rows] = report.truncated[occupied]
        with self.lock:
            self.finished_games += int(finished.sum())
            self.steps += new_steps
        return np.where(finished, np.int32(EMPTY), numbers)

    def _in_threads[T](self, jobs: Sequence[Callable[[], T]], show: Callable[[], None]) -> list[T]:
        """Run each job in a thread, call `show` now and then, and return the jobs' results.

        A thread that is inside XLA does not notice Ctrl-C, so the main thread only waits.
        """
        pool = ThreadPoolExecutor(len(jobs))
        try:
            futures = [pool.submit(job) for job in jobs]
            running = set(futures)
            while running:
                show()
                done, running = wait(running, _SECONDS_PER_CALL / 2, FIRST_EXCEPTION)
                for future in done:
                    future.result()  # raises a job's error at once
            return [future.result() for future in futures]
        except BaseException:
            self.stopped = True
            raise
        finally:
            pool.shutdown(wait=False)

    def _show_compiling(self, placement: Placement) -> None:
        self.progress.wait(self.finished_games, f"compiling for the {placement.name}")

    def _show_playing(self, placement: Placement) -> None:
        if not self.steps:  # `fill` is still compiling
            self._show_compiling(placement)
        elif (finished := self.finished_games) < self.progress.total:  # the last line comes once
            self._show_games(finished, placement)

    def _show_games(self, finished: int, placement: Placement) -> None:
        self.progress.update(finished, f"{self.steps:,} steps on the {placement.name}")
