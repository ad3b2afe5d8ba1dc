"""The two compiled programs of a match: `fill` puts games into a batch, and `play` plays them.

A batch has a fixed number of slots, each of which holds one game or is empty. It is an `Episode`
with a leading axis of slots. It is played in these units, each made of the one before:

- A round is one step, or each side's turns in a row: see `game.play_rounds`.
- A block is the least that one call of `play` can do: a few rounds, or one decision of a search.
  The number of blocks is an argument, so the host keeps calls short without compiling again.
- A chunk is the blocks between two calls of `fill`.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from numpy.typing import NDArray

from jaxgames.arena.action_log import ActionBuffer, LoggingAgent
from jaxgames.arena.game import (
    Agents,
    Episode,
    begin,
    is_over,
    play_rounds,
    play_step,
    steps_per_round,
)
from jaxgames.arena.placement import Placement, effort_per_round, most_rounds
from jaxgames.core.agent import Agent, Memory, Searcher
from jaxgames.core.env import Env
from jaxgames.core.game import View
from jaxgames.ops.batching import update_where
from jaxgames.ops.control import repeat, select
from jaxgames.ops.devices import GAMES
from jaxgames.ops.types import PRNGKey

EMPTY = -1  # stands for the number of the game in a slot that holds none

_COSTLY_EFFORT = 2000  # from this `effort` in a round, a match is scheduled as one of searches
_STEPS_IN_SHORT_BLOCK = 16
_BLOCKS_IN_COSTLY_CHUNK = 4

type Numbers = NDArray[np.int32]  # games' numbers in their match
type Buffers = tuple[ActionBuffer | None, ...]  # one for each side; None if it is not logged


@jax.tree_util.register_static
@dataclass(frozen=True)
class Schedule:
    """How a batch is divided into blocks and chunks, and how a block is played."""

    rounds: int  # in a block; with `skips_to_decisions`, the most
    blocks: int  # in a chunk
    one_by_one: bool  # as in `Placement`
    # Whether each game runs on to a search's next decision, so that all the games search at once.
    skips_to_decisions: bool = False


class Report(NamedTuple):
    """What the host needs to know of each slot after a call of `play`."""

    over: jax.Array  # bool[slots] whether the game has ended
    scores: jax.Array  # [slots] the first side's score so far
    lengths: jax.Array  # int32[slots] the steps played so far
    truncated: jax.Array  # bool[slots] as in `Episode`
    illegal: jax.Array  # bool[slots, 2] as in `Episode`
    buffers: Buffers  # the actions of this call, with leading axes [slots, blocks]


def schedule_for(env: Env, agents: Agents, placement: Placement) -> Schedule:
    """Return the schedule that suits these agents on these devices."""
    short_block = max(1, _STEPS_IN_SHORT_BLOCK // steps_per_round(env))  # in rounds
    if effort_per_round(env, agents) < _COSTLY_EFFORT:
        chunk = min(256, max(4, most_rounds(env) // 8))  # in rounds
        if all(agent.repeatable for agent in agents):
            rounds = chunk if placement.one_by_one else min(chunk, short_block)
        else:  # the buffer of logged actions grows with the block, and every step rewrites it
            rounds = min(chunk, short_block) if placement.one_by_one else 1
        return Schedule(rounds, chunk // rounds, placement.one_by_one)

    round_is_a_step = env.turns_in_a_row is None
    if placement.one_by_one:
        rounds = short_block if round_is_a_step else 1
        return Schedule(rounds, _BLOCKS_IN_COSTLY_CHUNK, one_by_one=True)
    costly = [agent for agent in agents if 2 * agent.effort >= _COSTLY_EFFORT]
    skips = round_is_a_step and all(_as_searcher(agent) is not None for agent in costly)
    rounds = _STEPS_IN_SHORT_BLOCK if skips else 1
    return Schedule(rounds, _BLOCKS_IN_COSTLY_CHUNK, one_by_one=False, skips_to_decisions=skips)


def with_logging(env: Env, agents: Agents, schedule: Schedule) -> Agents:
    """Return the agents, with each that is not `repeatable` wrapped in a `LoggingAgent`."""

    def wrap(side: int) -> Agent:
        turns_in_block = schedule.rounds * (env.turns_in_a_row or (1, 1))[side]
        agent = agents[side]
        if agent.repeatable:
            return agent
        return LoggingAgent(env, env.sides[side], agent, turns_in_block)

    return wrap(0), wrap(1)


@partial(jax.jit, static_argnames="mesh", donate_argnames="batch")
def fill(
    env: Env,
    mesh: Mesh,
    agents: Agents,
    seed: jax.Array,
    newcomers: Numbers,
    batch: Episode | None,
    paused: Episode | None = None,
) -> Episode:
    """Put games into some slots of a batch, and return it.

    Args:
        env: The rules.
        mesh: The devices over which the slots are sharded.
        agents: The two players.
        seed: uint32[], the seed of the match.
        newcomers: int32[slots], the number of the game to begin in each slot, or `EMPTY` to leave
            the slot as it is. If `paused` is given, these are its rows instead.
        batch: The batch so far, which is donated, or None to make a new one.
        paused: An earlier batch whose games go on in this one, from `without_buffers`.
    """
    indices = jnp.maximum(newcomers, 0)
    games = jax.vmap(partial(begin, env, agents, seed))(indices)
    if paused is not None:
        resumed = jax.tree.map(lambda leaf: leaf[indices], paused)
        # Buffers are sized for a schedule, so a resumed game takes those of a new game.
        memories = tuple(
            (old, new[1]) if isinstance(agent, LoggingAgent) else old
            for agent, old, new in zip(agents, resumed.memories, games.memories, strict=True)
        )
        games = resumed._replace(memories=memories)
    if batch is not None:
        games = select(jnp.not_equal(newcomers, EMPTY), games, batch)
    return lax.with_sharding_constraint(games, NamedSharding(mesh, PartitionSpec(GAMES)))


def without_buffers(agents: Agents, batch: Episode) -> Episode:
    """Return a batch without its agents' action buffers, which is how `fill` resumes it."""
    first, second = (
        memory[0] if isinstance(agent, LoggingAgent) else memory
        for agent, memory in zip(agents, batch.memories, strict=True)
    )
    return batch._replace(memories=(first, second))


@partial(jax.jit, static_argnames="mesh", donate_argnames="batch")
def play(
    env: Env,
    mesh: Mesh,
    schedule: Schedule,
    agents: Agents,
    batch: Episode,
    occupied: jax.Array,
    blocks: jax.Array,
) -> tuple[Episode, Report]:
    """Play some blocks of a batch. Each device stops early once all its games are over.

    Args:
        env: The rules.
        mesh: The devices over which the slots are sharded.
        schedule: How a block is played.
        agents: The two players.
        batch: The games, which are donated.
        occupied: bool[slots], whether each slot holds a game.
        blocks: int32[], how many to play, at most `schedule.blocks`.

    Returns:
        The batch afterwards, and a report on each of its slots.
    """
    replicated, by_slot = PartitionSpec(), PartitionSpec(GAMES)
    play_on_each_device = jax.shard_map(
        partial(_play_blocks, env, schedule),
        mesh=mesh,
        in_specs=(replicated, by_slot, by_slot, replicated),
        out_specs=by_slot,
        check_vma=False,
    )
    return play_on_each_device(agents, batch, occupied, blocks)


class _Loop(NamedTuple):
    """The carry of `_play_blocks`."""

    block: jax.Array  # int32[] the index of the next block
    batch: Episode
    log: Buffers  # with leading axes [blocks, slots]


def _play_blocks(
    env: Env,
    schedule: Schedule,
    agents: Agents,
    batch: Episode,
    occupied: jax.Array,
    blocks: jax.Array,
) -> tuple[Episode, Report]:
    """Do as `play`, for the slots of one device."""

    def unfinished(batch: Episode) -> jax.Array:
        return occupied & ~jax.vmap(partial(is_over, env))(batch)

    def goes_on(loop: _Loop) -> jax.Array:
        return (loop.block < blocks) & unfinished(loop.batch).any()

    def play_next_block(loop: _Loop) -> _Loop:
        play_each_game = jax.vmap(partial(_play_block, env, schedule), (None, 0, 0))
        batch = play_each_game(agents, loop.batch, unfinished(loop.batch))
        batch, buffers = _empty_buffers(agents, batch)
        store = partial(lax.dynamic_update_index_in_dim, index=loop.block, axis=0)
        return _Loop(loop.block + 1, batch, jax.tree.map(store, loop.log, buffers))

    blank_log = jax.tree.map(
        lambda x: jnp.zeros((schedule.blocks, *x.shape), x.dtype), _empty_buffers(agents, batch)[1]
    )
    _, batch, log = lax.while_loop(goes_on, play_next_block, _Loop(jnp.int32(0), batch, blank_log))
    over, scores = jax.vmap(lambda game: (is_over(env, game), env.score(game.state)))(batch)
    buffers = jax.tree.map(lambda x: x.swapaxes(0, 1), log)
    return batch, Report(over, scores, batch.steps, batch.truncated, batch.illegal, buffers)


def _play_block(
    env: Env, schedule: Schedule, agents: Agents, episode: Episode, unfinished: jax.Array
) -> Episode:
    """Play one block of one game."""
    play_all_rounds = partial(play_rounds, env, schedule.rounds)
    if schedule.one_by_one:
        return update_where(unfinished, play_all_rounds, episode, agents)
    if not schedule.skips_to_decisions:
        return play_all_rounds(episode, agents)

    searchers = [searcher for searcher in map(_as_searcher, agents) if searcher is not None]

    def at_decision(episode: Episode) -> jax.Array:
        due = [searcher.due(env.view(episode.state, searcher.side)) for searcher in searchers]
        return jnp.stack([is_over(env, episode), *due]).any()

    def step(episode: Episode, _: jax.Array, agents: Agents) -> Episode:
        return play_step(env, episode, agents)[0]

    cheap_agents = tuple(map(_without_search, agents))
    episode = repeat(step, episode, cheap_agents, until=at_decision, at_most=schedule.rounds - 1)
    return play_rounds(env, 1, episode, agents)


def _empty_buffers(agents: Agents, batch: Episode) -> tuple[Episode, Buffers]:
    """Return the batch with its action buffers emptied, and the buffers as they were."""
    memories, buffers = [], []
    for agent, memory in zip(agents, batch.memories, strict=True):
        buffer = None
        if isinstance(agent, LoggingAgent):
            inner_memory, buffer = memory
            memory = inner_memory, buffer._replace(length=0 * buffer.length)
        memories.append(memory)
        buffers.append(buffer)
    return batch._replace(memories=(memories[0], memories[1])), tuple(buffers)


@dataclass(frozen=True, eq=False)
class _WithoutSearch(Agent):
    """A search as it plays where no decision is due, which costs almost nothing."""

    weights: Searcher

    def act(self, memory: Memory, view: View, key: PRNGKey) -> tuple[Memory, jax.Array]:
        return memory, self.weights.without_search(view)


def _without_search(agent: Agent) -> Agent:
    """Return the agent with any search in it switched off. Its actions are still logged."""
    if (searcher := _as_searcher(agent)) is None:
        return agent
    cheap = _WithoutSearch(agent.env, agent.side, searcher)
    return replace(agent, weights=cheap) if isinstance(agent, LoggingAgent) else cheap


def _as_searcher(agent: Agent) -> Searcher | None:
    """Return the search that an agent is or logs, if it can be skipped where nothing is due."""
    inner = agent.weights if isinstance(agent, LoggingAgent) else agent
    return inner if isinstance(inner, Searcher) and inner.acts_only_when_due else None
