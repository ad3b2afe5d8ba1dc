"""Matches of any number of games, each played to its end.

Games are played at *tables*: batches of a fixed size, which compile once. After each stretch of
play, new games take the seats of the finished ones. When none are left, a table that stays mostly
empty is swapped for a smaller one.
"""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from numpy.typing import NDArray

from jaxgames.arena.game import Agents, Game, begin, is_over, play_rounds
from jaxgames.arena.result import MatchResult
from jaxgames.core.batching import game_by_game
from jaxgames.core.control import select
from jaxgames.core.devices import GAMES, bytes_in, check_fits, cores, memory_limit, mesh_of
from jaxgames.core.env import Env
from jaxgames.core.options import LARGEST_SEED, whole_number
from jaxgames.core.progress import Progress

MOST_GAMES = 100_000_000
CPU_SEATS, ACCELERATOR_SEATS = 256, 65_536  # at a table, for each device
SHRINK_BY = 8
PATIENCE = 4  # mostly empty stretches that cost about as much as compiling a smaller table

EMPTY = -1
Numbers = NDArray[np.int32]


class _Report(NamedTuple):
    """What the host needs to know of each seat."""

    over: Any
    scores: Any
    lengths: Any
    truncated: Any
    illegal: Any


def play_match(
    env: Env[Any], agents: Agents, games: int, seed: int, progress: bool = False
) -> MatchResult:
    """Play on all the devices of all processes."""
    match = _Match(env, agents, *checked(games, seed), progress)
    with match.progress, ThreadPoolExecutor(match.tables) as pool:
        try:
            for table in [pool.submit(match.run_table) for _ in range(match.tables)]:
                table.result()
        finally:
            match.stopped = True
    return match.result()


def checked(games: int, seed: int) -> tuple[int, int]:
    """A match's size and seed, or a ValueError."""
    return whole_number("games", games, 1, MOST_GAMES), whole_number("seed", seed, 0, LARGEST_SEED)


class _Match:
    """The games that are waiting, and the results so far."""

    def __init__(self, env: Env[Any], agents: Agents, games: int, seed: int, shown: bool) -> None:
        self.env, self.agents = env, agents
        self.seed = np.uint32(seed)
        self.waiting = np.arange(jax.process_index(), games, jax.process_count(), dtype=np.int32)
        self.lock, self.stopped, self.finished = threading.Lock(), False, 0
        self.progress = Progress("games", len(self.waiting), shown and jax.process_index() == 0)

        self.mesh = mesh_of(jax.local_devices())
        on_cpu = jax.default_backend() == "cpu"
        self.skips_finished = on_cpu and _fusable(env, agents)
        # Such a table keeps just one core busy, and no result depends on which table it came from.
        threads = min(cores(), len(self.waiting)) if self.skips_finished else 1
        self.tables = max(1, threads // self.mesh.size)

        game = jax.eval_shape(partial(begin, env), agents, self.seed, np.int32(0))
        needs = {f"the {a.side} agent's work; lower its simulations": a.workspace for a in agents}
        check_fits(needs := needs | {"one game and the agents' memory": 2 * bytes_in(game)})
        room = max(1, memory_limit() // 2 // self.tables // sum(needs.values()))
        share = -(-len(self.waiting) // (self.tables * self.mesh.size))
        self.seats = self.mesh.size * min(
            CPU_SEATS if on_cpu else ACCELERATOR_SEATS, room, max(1, share)
        )

        self.scores = np.zeros(games, jax.eval_shape(env.score, game.state).dtype)
        self.lengths, self.truncated = np.zeros(games, np.int32), np.zeros(games, bool)

    def run_table(self) -> None:
        """Play until no game is waiting and all at this table are over."""
        numbers, table, idle = np.full(self.seats, EMPTY, np.int32), None, 0
        while not self.stopped:
            newcomers = self._take(numbers == EMPTY)
            numbers = np.maximum(numbers, newcomers)
            if (numbers == EMPTY).all():
                return
            seat = partial(_seat, self.env, self.mesh, self.agents, self.seed, newcomers)
            if table is None or (newcomers != EMPTY).any():
                table = seat(table)
            table, report = _play(self.env, self.mesh, self.agents, table, numbers != EMPTY)
            numbers = self._record(numbers, jax.device_get(report))

            smaller = max(1, len(numbers) // SHRINK_BY // self.mesh.size) * self.mesh.size
            idle += not len(self.waiting) and int((numbers != EMPTY).sum()) <= smaller < len(
                numbers
            )
            if idle >= PATIENCE and not self.skips_finished:
                kept = np.argsort(numbers == EMPTY, kind="stable")[:smaller]
                numbers, table, idle = numbers[kept], _keep(self.mesh, table, kept), 0

    def _take(self, free: NDArray[np.bool_]) -> Numbers:
        newcomers = np.full(len(free), EMPTY, np.int32)
        with self.lock:
            taken, self.waiting = np.split(self.waiting, [free.sum()])
        newcomers[np.flatnonzero(free)[: len(taken)]] = taken
        return newcomers

    def _record(self, numbers: Numbers, report: _Report) -> Numbers:
        finished = report.over & (numbers != EMPTY)
        for seat in np.flatnonzero(finished & report.illegal.any(axis=1)):
            self.stopped = True
            sides = " or ".join(np.array(self.env.sides)[report.illegal[seat]])
            where = f"step {report.lengths[seat]} of game {numbers[seat]}"
            raise ValueError(f"the {sides} agent chose an illegal action on {where}")
        for name in ("scores", "lengths", "truncated"):
            getattr(self, name)[numbers[finished]] = getattr(report, name)[finished]
        with self.lock:
            self.finished += int(finished.sum())
            self.progress.update(self.finished)
        return np.where(finished, np.int32(EMPTY), numbers)

    def result(self) -> MatchResult:
        """The results of all hosts together."""
        columns = [self.scores, self.lengths, self.truncated]
        if jax.process_count() > 1:
            gathered = multihost_utils.process_allgather(columns)
            columns = [each.sum(axis=0, dtype=each.dtype) for each in gathered]
        scores, lengths, truncated = columns
        rematch = self.env, self.agents, int(self.seed), self.seats // self.mesh.size
        return MatchResult(
            self.env.sides, self.env.wins_and_losses, scores, lengths, truncated, rematch
        )


def _fusable(env: Env[Any], agents: Agents) -> bool:
    return env.fusable and agents[0].fusable and agents[1].fusable


def _by_seat(mesh: Mesh, tree: Any) -> Any:
    return jax.lax.with_sharding_constraint(tree, NamedSharding(mesh, PartitionSpec(GAMES)))


@partial(jax.jit, static_argnames="mesh", donate_argnames="table")
def _seat(
    env: Env[Any], mesh: Mesh, agents: Agents, seed: jax.Array, numbers: Numbers, table: Game | None
) -> Any:
    fresh = jax.vmap(partial(begin, env, agents, seed))(jnp.maximum(numbers, 0))
    return _by_seat(
        mesh, fresh if table is None else select(jnp.not_equal(numbers, EMPTY), fresh, table)
    )


@partial(jax.jit, static_argnames="mesh")
def _keep(mesh: Mesh, table: Game, seats: jax.Array) -> Any:
    return _by_seat(mesh, jax.tree.map(lambda column: column[seats], table))


@partial(jax.jit, static_argnames="mesh", donate_argnames="table")
def _play(
    env: Env[Any], mesh: Mesh, agents: Agents, table: Game, taken: jax.Array
) -> tuple[Game, _Report]:
    """One stretch: a few rounds of a short game, or 256 steps of a long one."""
    longest = env.max_steps // sum(env.turns_in_a_row or [1])
    stretch = partial(play_rounds, env, min(256, max(4, longest // 8)))

    def play_seat(agents: Agents, game: Game, taken: jax.Array) -> tuple[Game, _Report]:
        if _fusable(env, agents):
            game = game_by_game(taken & ~is_over(env, game), stretch, game, agents)
        else:
            game = stretch(game, agents)
        over, score = is_over(env, game), env.score(game.state)
        return game, _Report(over, score, game.steps, game.truncated, game.illegal)

    shared, seats = PartitionSpec(), PartitionSpec(GAMES)
    play: Callable[..., tuple[Game, _Report]] = jax.shard_map(
        jax.vmap(play_seat, (None, 0, 0)),
        mesh=mesh,
        in_specs=(shared, seats, seats),
        out_specs=seats,
        check_vma=False,
    )
    return play(agents, table, taken)
