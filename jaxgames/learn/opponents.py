"""The opponents of a learner: fixed agents and, in self-play, snapshots of the other side.

The games are laid out in rows of a few columns, and each column has one opponent. So every opponent
plays a batch of its own, and a game keeps its opponent however the rows are shared among devices.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxgames.core.agent import Agent
from jaxgames.learn.agent import NetworkAgent
from jaxgames.ops.types import Function, Params, PyTree
from jaxgames.wrappers import AutoReset, Versus, VersusOpponent

type Games = tuple[Versus, ...]  # an entry for each opponent, with the axes [row, column] in front


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class OpponentPool:
    """The opponents that a learner meets, and the share of the games that each one plays."""

    # The learner's game against each opponent. In self-play the last opponent is the other side's
    # player, whose weights come from the snapshots.
    envs: tuple[VersusOpponent, ...]
    widths: tuple[int, ...] = field(metadata={"static": True})  # the columns of each opponent
    self_play: bool = field(metadata={"static": True})

    @classmethod
    def of(
        cls,
        versus: Callable[[Agent], VersusOpponent],
        opponents: Sequence[Agent],
        rival: NetworkAgent | None,
        snapshots: int,
    ) -> Self:
        """Give each snapshot a column, and deal more to the opponents up to a power of two.

        Args:
            versus: Returns the learner's game against an opponent.
            opponents: The fixed opponents. One that is listed several times gets more columns.
            rival: The other side's player in self-play, and otherwise None.
            snapshots: How many past versions of the rival are kept.
        """
        snapshots = snapshots if rival else 0
        columns = 2 ** (len(opponents) + snapshots - 1).bit_length()
        dealt = [opponents[column % len(opponents)] for column in range(columns - snapshots)]
        distinct = list({id(agent): agent for agent in dealt}.values())
        widths = [sum(other is agent for other in dealt) for agent in distinct]
        if rival:
            distinct, widths = [*distinct, rival], [*widths, snapshots]
        return cls(tuple(map(versus, distinct)), tuple(widths), rival is not None)

    @property
    def columns(self) -> int:
        """The number of games in a row."""
        return sum(self.widths)

    @property
    def fixed(self) -> list[Agent]:
        """The opponents that do not change during the run."""
        return [env.opponent for env in self.envs[: len(self.envs) - self.self_play]]

    @property
    def labels(self) -> list[str]:
        """A name for each opponent in the metrics. All the snapshots together are "pool"."""
        names = [type(opponent).__name__ for opponent in self.fixed]
        numbered = [f"{name}{i}" if names.count(name) > 1 else name for i, name in enumerate(names)]
        return [*numbered, "pool"] if self.self_play else numbered

    def first_snapshots(self, key: jax.Array) -> Params | None:
        """Return the rival's first weights once for each snapshot, or None without self-play."""
        if not self.self_play:
            return None
        weights = cast(NetworkAgent, self.envs[-1].opponent).first_weights(key)
        return jax.tree.map(lambda x: jnp.stack([x] * self.widths[-1]), weights)

    def map[Output](
        self,
        function: Function[tuple[Versus | None, Output]],
        snapshots: Params | None,
        games: Games | None,
        *args: PyTree,
    ) -> tuple[Games, Output]:
        """Call `game, output = function(env, game, *args)` for every game, with its own opponent.

        Args:
            function: Written for one game. Its `env` is an `AutoReset` around one of `envs`.
            snapshots: The rival's past weights, stacked, or None without self-play.
            games: The games, or None before there are any.
            *args: Pytrees with one axis in front, which runs through all the games row by row.

        Returns:
            The new games, and the outputs with an axis in front like that of the arguments.
        """
        table = jax.tree.map(lambda x: x.reshape(-1, self.columns, *x.shape[1:]), args)
        results, start = [], 0
        for index, (env, width) in enumerate(zip(self.envs, self.widths, strict=True)):
            own = games and games[index], *_take_columns(table, start, width)
            if self.self_play and index == len(self.envs) - 1:
                results.append(_map_by_snapshot(function, env, snapshots, own))
            else:
                results.append(_map_at_once(function, env, own))
            start += width
        new_games, outputs = zip(*results, strict=True)
        joined = jax.tree.map(lambda *parts: jnp.concatenate(parts, axis=1), *outputs)
        return new_games, jax.tree.map(lambda x: lax.collapse(x, 0, 2), joined)

    def sum_by_opponent(self, values: jax.Array) -> jax.Array:
        """Sum values of shape [games, ...] over each opponent's games, to [opponents, ...]."""
        by_column = values.reshape(-1, self.columns, *values.shape[1:]).sum(axis=0)
        by_opponent = jnp.split(by_column, np.cumsum(self.widths)[:-1])
        return jnp.stack([columns.sum(axis=0) for columns in by_opponent])


def slot_for(snapshot: int, slots: int) -> int:
    """Return the slot that a new snapshot replaces, counting snapshots from 1.

    Slot k is renewed half as often as slot k - 1, so a few slots reach far into the past.
    """
    trailing_zeros = (snapshot & -snapshot).bit_length() - 1
    return min(trailing_zeros, slots - 1)


def _take_columns[T](table: T, start: int, width: int) -> T:
    return jax.tree.map(lambda x: x[:, start : start + width], table)


def _map_at_once[T](function: Function[T], env: VersusOpponent, args: PyTree) -> T:
    """Map a function over the rows and columns of one fixed opponent, as one batch."""
    rows_and_columns = jax.tree.leaves(args)[0].shape[:2]
    flat = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), args)
    result = jax.vmap(lambda args: function(AutoReset(env), *args))(flat)
    return jax.tree.map(lambda x: x.reshape(*rows_and_columns, *x.shape[1:]), result)


def _map_by_snapshot[T](
    function: Function[T], env: VersusOpponent, snapshots: Params | None, args: PyTree
) -> T:
    """Map a function over the snapshots' columns one at a time, since each has other weights."""

    def map_column(weights_and_args: tuple[Params, PyTree]) -> T:
        weights, column = weights_and_args
        against = replace(env, opponent=cast(NetworkAgent, env.opponent).with_weights(weights))
        return jax.vmap(lambda args: function(AutoReset(against), *args))(column)

    def transpose[Tree](tree: Tree) -> Tree:
        return jax.tree.map(lambda x: x.swapaxes(0, 1), tree)

    return transpose(lax.map(map_column, (snapshots, transpose(args))))
