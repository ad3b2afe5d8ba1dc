"""The compiled programs of a match, which play a batch of games in *blocks*.

A block is the least play that a call can do: a few rounds, or one decision of a search. The number
of blocks in a call is an argument, so the host keeps calls short without compiling again.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from numpy.typing import NDArray

from jaxgames.arena.action_log import Notes, Noting
from jaxgames.arena.game import Agents, Game, begin, is_over, play_rounds, play_step
from jaxgames.arena.placement import Placement, effort_a_round, most_rounds
from jaxgames.core.agent import Agent, Memory, Searcher
from jaxgames.core.env import Env
from jaxgames.core.game import View
from jaxgames.ops.batching import update_where
from jaxgames.ops.control import repeat, select
from jaxgames.ops.devices import GAMES
from jaxgames.ops.types import PRNGKey

EMPTY = -1  # the number of the game in a slot that holds none
COSTLY = 2000  # a round with so much `effort` is a block by itself
SHORT_BLOCK = 16  # steps

Numbers = NDArray[np.int32]


@jax.tree_util.register_static
@dataclass(frozen=True)
class Schedule:
    """How a batch is played. New games take the free slots after each chunk."""

    rounds: int  # in a block; with `to_decisions`, the most
    blocks: int  # in a chunk
    one_by_one: bool  # see `Placement`
    to_decisions: bool  # each game runs on to a search's next decision, and then all search at once


class Report(NamedTuple):
    """What the host needs to know of each slot."""

    over: Any
    scores: Any
    lengths: Any
    truncated: Any
    illegal: Any
    notes: tuple[Notes | None, ...]  # for each side that is logged, with an axis of blocks


def schedule_for(env: Env, agents: Agents, placement: Placement) -> Schedule:
    """Return the schedule that suits these agents on these devices."""
    chunk = min(256, max(4, most_rounds(env) // 8))  # rounds
    short = max(1, SHORT_BLOCK // sum(env.turns_in_a_row or [1]))
    if effort_a_round(env, agents) < COSTLY:
        if all(agent.repeatable for agent in agents):
            rounds = chunk if placement.one_by_one else min(chunk, short)
        else:
            rounds = min(chunk, short) if placement.one_by_one else 1
        return Schedule(rounds, chunk // rounds, placement.one_by_one, False)
    if placement.one_by_one:
        return Schedule(short if env.turns_in_a_row is None else 1, 4, True, False)
    costly = [agent for agent in agents if 2 * agent.effort >= COSTLY]
    to_decisions = env.turns_in_a_row is None and all(map(_searches, costly))
    return Schedule(SHORT_BLOCK if to_decisions else 1, 4, False, to_decisions)


def noting(env: Env, agents: Agents, schedule: Schedule) -> Agents:
    """Return the agents, with those that might play otherwise another time noting their actions."""

    def wrapped(side: int) -> Agent:
        turns = schedule.rounds * (env.turns_in_a_row or (1, 1))[side]
        agent = agents[side]
        return agent if agent.repeatable else Noting(env, env.sides[side], agent, turns)

    return wrapped(0), wrapped(1)


@partial(jax.jit, static_argnames="mesh", donate_argnames="batch")
def fill(
    env: Env,
    mesh: Mesh,
    agents: Agents,
    seed: jax.Array,
    newcomers: Numbers,
    batch: Game | None,
    paused: Game | None = None,
) -> Game:
    """Put games into the slots where `newcomers` is not `EMPTY`.

    It holds the numbers of games to begin or, given `paused` games, their rows.
    """
    rows = jnp.maximum(newcomers, 0)
    games = jax.vmap(partial(begin, env, agents, seed))(rows)
    if paused is not None:
        taken = jax.tree.map(lambda column: column[rows], paused)
        pairs = zip(agents, taken.memories, games.memories, strict=True)
        memories = [(old, new[1]) if isinstance(a, Noting) else old for a, old, new in pairs]
        games = taken._replace(memories=tuple(memories))
    games = games if batch is None else select(jnp.not_equal(newcomers, EMPTY), games, batch)
    return lax.with_sharding_constraint(games, NamedSharding(mesh, PartitionSpec(GAMES)))


def without_notes(agents: Agents, batch: Game) -> Game:
    """Return the games as `fill` takes them up again."""
    pairs = zip(agents, batch.memories, strict=True)
    first, second = (own[0] if isinstance(agent, Noting) else own for agent, own in pairs)
    return batch._replace(memories=(first, second))


@partial(jax.jit, static_argnames="mesh", donate_argnames="batch")
def play(
    env: Env,
    mesh: Mesh,
    schedule: Schedule,
    agents: Agents,
    batch: Game,
    taken: jax.Array,
    blocks: jax.Array,
) -> tuple[Game, Report]:
    """Play so many blocks, at most a chunk's, of the games in the slots that are `taken`."""

    def on_one_device(agents: Agents, batch: Game, taken: jax.Array, blocks: jax.Array) -> Any:
        def live(batch: Game) -> jax.Array:
            return taken & ~jax.vmap(partial(is_over, env))(batch)

        def block(loop: tuple[jax.Array, Game, Any]) -> tuple[jax.Array, Game, Any]:
            index, batch, log = loop
            each = jax.vmap(partial(_play_block, env, schedule), (None, 0, 0))
            batch, notes = _collect(agents, each(agents, batch, live(batch)))
            add = partial(lax.dynamic_update_index_in_dim, index=index, axis=0)
            return index + 1, batch, jax.tree.map(add, log, notes)

        log = jax.tree.map(
            lambda x: jnp.zeros((schedule.blocks, *x.shape), x.dtype), _collect(agents, batch)[1]
        )
        _, batch, log = lax.while_loop(
            lambda loop: (loop[0] < blocks) & live(loop[1]).any(), block, (jnp.int32(0), batch, log)
        )
        over, scores = jax.vmap(lambda game: (is_over(env, game), env.score(game.state)))(batch)
        log = jax.tree.map(lambda x: x.swapaxes(0, 1), log)
        return batch, Report(over, scores, batch.steps, batch.truncated, batch.illegal, log)

    shared, slots = PartitionSpec(), PartitionSpec(GAMES)
    specs = shared, slots, slots, shared
    spread = jax.shard_map(
        on_one_device, mesh=mesh, in_specs=specs, out_specs=slots, check_vma=False
    )
    played: tuple[Game, Report] = spread(agents, batch, taken, blocks)
    return played


def _play_block(env: Env, schedule: Schedule, agents: Agents, game: Game, live: jax.Array) -> Game:
    rounds = partial(play_rounds, env, schedule.rounds)
    if schedule.one_by_one:
        return update_where(live, rounds, game, agents)
    if not schedule.to_decisions:
        return rounds(game, agents)

    def at_decision(game: Game) -> jax.Array:
        dues = [_inner(a).due(env.view(game.state, a.side)) for a in agents if _searches(a)]
        return jnp.stack([is_over(env, game), *dues]).any()

    def step(game: Game, _: jax.Array, agents: Agents) -> Game:
        return play_step(env, game, agents)[0]

    quick = tuple(_without_search(a) if _searches(a) else a for a in agents)
    game = repeat(step, game, quick, until=at_decision, at_most=schedule.rounds - 1)
    return play_rounds(env, 1, game, agents)


def _collect(agents: Agents, batch: Game) -> tuple[Game, tuple[Notes | None, ...]]:
    """Return the games with their notes emptied, and those notes."""
    notes, memories = [], []
    for agent, memory in zip(agents, batch.memories, strict=True):
        own = memory[1] if isinstance(agent, Noting) else None
        notes.append(own)
        memories.append(memory if own is None else (memory[0], own._replace(length=0 * own.length)))
    return batch._replace(memories=(memories[0], memories[1])), tuple(notes)


@dataclass(frozen=True, eq=False)
class _WithoutSearch(Agent):
    """The agent in `weights`, on turns where it has no decision due."""

    weights: Searcher

    def act(self, memory: Memory, view: View, key: PRNGKey) -> tuple[Any, jax.Array]:
        return memory, self.weights.without_search(view)


def _without_search(agent: Agent) -> Agent:
    quick = _WithoutSearch(agent.env, agent.side, _inner(agent))
    return replace(agent, weights=quick) if isinstance(agent, Noting) else quick


def _inner(agent: Agent) -> Any:
    return agent.weights if isinstance(agent, Noting) else agent


def _searches(agent: Agent) -> bool:
    return isinstance(_inner(agent), Searcher) and _inner(agent).acts_only_when_due
