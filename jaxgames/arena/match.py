"""Matches of any number of games, each played to its end.

Games are played in batches of a fixed size, which compile once. After each chunk of play, waiting
games take the slots of the finished ones. When none are waiting, the last games of a batch that
stays mostly empty move to a smaller one, or from a GPU to the CPU.
"""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from functools import partial
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils
from numpy.typing import NDArray

from jaxgames.arena import batch as programs
from jaxgames.arena.action_log import ActionLog, Repeating
from jaxgames.arena.batch import EMPTY, Numbers, Report
from jaxgames.arena.game import Agents, Game, begin
from jaxgames.arena.placement import Placement, check_device, place
from jaxgames.arena.recording import Recording, record
from jaxgames.arena.result import MatchResult
from jaxgames.arena.stage import Stage, prepare
from jaxgames.core.env import Env
from jaxgames.core.options import LARGEST_SEED, whole_number
from jaxgames.io.describe import seed_played
from jaxgames.io.progress import Progress

T = TypeVar("T")

MOST_GAMES = 100_000_000
SECONDS_A_CALL = 0.5  # so that progress moves, and Ctrl-C is obeyed
SHRINK_BY = 8
PATIENCE = 4  # mostly empty chunks that cost about as much as compiling for another batch


def play_match(
    env: Env,
    agents: Agents,
    games: int,
    seed: int,
    progress: bool = False,
    device: str = "auto",
    logged: bool = True,
) -> MatchResult:
    """Play on all processes. Unless it is `logged`, the result gives no recordings."""
    games, seed = checked(games, seed)
    own = np.arange(jax.process_index(), games, jax.process_count(), dtype=np.int32)
    check_device(device)
    match = _Match(env, agents, seed, own, progress and jax.process_index() == 0, logged)
    match.play(device)
    columns: list[Any] = [np.zeros(games, column.dtype) for column in match.columns]
    for whole, column in zip(columns, match.columns, strict=True):
        whole[own] = column
    if jax.process_count() > 1:
        gathered = multihost_utils.process_allgather(columns)
        columns = [each.sum(axis=0, dtype=each.dtype) for each in gathered]
    scores, lengths, truncated = columns
    replay = partial(_recording, env, agents, seed, match.logs) if logged else None
    played = zip(env.sides, map(seed_played, agents), strict=True)
    seeds = {side: own for side, own in played if own is not None}
    return MatchResult(env.sides, env.wins_and_losses, scores, lengths, truncated, replay, seeds)


def play_one(
    env: Env,
    agents: Agents,
    seed: int,
    game: int,
    progress: bool = False,
    device: str = "auto",
) -> Recording:
    """Play one game of the match with this seed, and return its recording."""
    match = _Match(env, agents, seed, np.array([game], np.int32), progress, logged=True)
    if check_device(device) == "gpu" or progress or not all(agent.repeatable for agent in agents):
        match.play(device)
    return _recording(env, agents, seed, match.logs, game)


def checked(games: int, seed: int) -> tuple[int, int]:
    """A match's size and seed, or a ValueError."""
    return whole_number("games", games, 1, MOST_GAMES), whole_number("seed", seed, 0, LARGEST_SEED)


def _recording(
    env: Env, agents: Agents, seed: int, logs: Sequence[ActionLog | None], game: int
) -> Recording:
    """Go through a game with the logged actions. Another process's game is played again."""
    players = list(agents)
    for side, log in enumerate(logs):
        if log is not None:
            if (actions := log.of(game)) is None:
                return play_one(env, agents, seed, game)
            players[side] = Repeating(env, env.sides[side], actions)
    return record(env, (players[0], players[1]), seed, game)


class _Paused(NamedTuple):
    """The games that a batch left unfinished."""

    games: Game
    numbers: Numbers  # of the game in each slot, or `EMPTY`


class _Match:
    """The games that are waiting, and the results so far."""

    def __init__(
        self, env: Env, agents: Agents, seed: int, numbers: Numbers, shown: bool, logged: bool
    ) -> None:
        self.env, self.agents, self.seed, self.numbers = env, agents, np.uint32(seed), numbers
        self.logs = [ActionLog() if logged and not a.repeatable else None for a in agents]
        self.progress = Progress("games", len(numbers), shown)
        self.lock, self.stopped = threading.Lock(), False
        self.waiting = numbers  # the numbers of new games, or the rows of paused ones
        self.finished = self.steps = 0
        game = jax.eval_shape(partial(begin, env), agents, self.seed, np.int32(0))
        kinds = jax.eval_shape(env.score, game.state).dtype, np.int32, bool
        self.columns = [np.zeros(len(numbers), kind) for kind in kinds]  # as in `MatchResult`

    def play(self, device: str) -> None:
        """Play every game to its end."""
        paused, logged = None, any(self.logs)
        with self.progress:
            while games := len(self.waiting):
                placement = place(self.env, self.agents, games, device)
                if paused:  # the size is rounded, so that the ends of many matches compile few
                    paused = paused._replace(games=placement.put(paused.games))
                    games = 2 ** (games - 1).bit_length()
                work = partial(prepare, self.env, self.agents, placement, games, logged)
                (stage,) = self._in_threads([work], partial(self._show_wait, placement))
                batches = [partial(self._run_batch, stage, paused, device)] * placement.threads
                paused = self._in_threads(batches[:games], partial(self._show, placement))[0]
                if paused:
                    self.waiting = np.flatnonzero(paused.numbers != EMPTY).astype(np.int32)
                else:
                    self.progress.update(self.finished, self._steps_on(placement))

    def _in_threads(self, work: Sequence[Callable[[], T]], show: Callable[[], None]) -> list[T]:
        """Do the work in other threads. JAX can be deaf to Ctrl-C, so this one only waits."""
        pool = ThreadPoolExecutor(len(work))
        try:
            running = set(futures := [pool.submit(each) for each in work])
            while running:
                show()
                done, running = wait(running, SECONDS_A_CALL / 2, FIRST_EXCEPTION)
                for future in done:
                    future.result()
            return [future.result() for future in futures]
        except BaseException:
            self.stopped = True
            raise
        finally:
            pool.shutdown(wait=False)

    def _show_wait(self, placement: Placement) -> None:
        self.progress.wait(self.finished, f"compiling for the {placement.name}")

    def _show(self, placement: Placement) -> None:
        if not self.steps:
            self._show_wait(placement)
        elif (finished := self.finished) < self.progress.total:
            self.progress.update(finished, self._steps_on(placement))

    def _steps_on(self, placement: Placement) -> str:
        return f"{self.steps:,} steps on the {placement.name}"

    def _run_batch(self, stage: Stage, paused: _Paused | None, device: str) -> _Paused | None:
        """Play until no game is waiting and this batch's are over, or would be better elsewhere."""
        placement, schedule, agents, slots, program = stage
        fill = partial(programs.fill, self.env, placement.mesh, agents, self.seed)
        numbers = np.full(slots, EMPTY, np.int32)
        batch: Any = None
        pace, patience = 1, PATIENCE  # `pace` is the blocks in a call
        while not self.stopped:
            newcomers = self._take(numbers == EMPTY)
            if (arrived := newcomers != EMPTY).any():
                batch = fill(newcomers, batch, paused and paused.games)
                numbers[arrived] = (paused.numbers[newcomers] if paused else newcomers)[arrived]
            left = schedule.blocks
            if (numbers == EMPTY).all():
                break
            while left and not self.stopped and (numbers != EMPTY).any():
                blocks, start = min(left, pace), time.monotonic()
                batch, report = program(
                    self.env, schedule, agents, batch, numbers != EMPTY, np.int32(blocks)
                )
                numbers = self._record(numbers, jax.device_get(report))
                pace = max(1, int(blocks * SECONDS_A_CALL / (time.monotonic() - start)))
                left -= blocks
            patience -= self._is_wasteful(stage, int((numbers != EMPTY).sum()), device)
            if not patience:
                return _Paused(programs.without_notes(agents, batch), numbers)
        return None

    def _is_wasteful(self, stage: Stage, live: int, device: str) -> bool:
        if stage.placement.one_by_one or len(self.waiting) or not live:
            return False
        moves = place(self.env, self.agents, live, device).kind != stage.placement.kind
        return (moves and 2 * live <= stage.slots) or SHRINK_BY * live <= stage.slots

    def _take(self, free: NDArray[np.bool_]) -> Numbers:
        newcomers = np.full(len(free), EMPTY, np.int32)
        with self.lock:
            taken, self.waiting = np.split(self.waiting, [free.sum()])
        newcomers[np.flatnonzero(free)[: len(taken)]] = taken
        return newcomers

    def _record(self, numbers: Numbers, report: Report) -> Numbers:
        """Take in a call's report, and return the numbers with the finished games' slots freed."""
        finished = report.over & (numbers != EMPTY)
        for slot in np.flatnonzero(finished & report.illegal.any(axis=1)):
            sides = " or ".join(np.array(self.env.sides)[report.illegal[slot]])
            where = f"step {report.lengths[slot]} of game {numbers[slot]}"
            raise ValueError(f"the {sides} agent chose an illegal action on {where}")
        for log, notes in zip(self.logs, report.notes, strict=True):
            if log and notes:
                log.add(numbers, *map(np.asarray, notes))
        taken = numbers != EMPTY
        rows = np.searchsorted(self.numbers, numbers[taken])
        played = int((report.lengths[taken] - self.columns[1][rows]).sum())
        latest = report.scores, report.lengths, report.truncated
        for column, values in zip(self.columns, latest, strict=True):
            column[rows] = values[taken]
        with self.lock:
            self.finished, self.steps = self.finished + int(finished.sum()), self.steps + played
        return np.where(finished, np.int32(EMPTY), numbers)
