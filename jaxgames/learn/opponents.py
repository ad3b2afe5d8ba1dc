"""Who a learner's games are played against: fixed opponents, and a pool of past versions.

The games lie in rows of a few *columns*, and each column has one opponent. So every opponent plays
a batch of its own, and a game keeps its opponent however the rows are shared among devices.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxgames.core.agent import Agent
from jaxgames.learn.agent import QAgent
from jaxgames.wrappers import AutoReset, VersusOpponent


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Lineup:
    """A game for each opponent. In self-play the last is the pool's, which has no weights."""

    envs: tuple[VersusOpponent, ...]
    widths: tuple[int, ...] = field(metadata={"static": True})  # the columns of each
    pooled: bool = field(metadata={"static": True})

    @classmethod
    def of(
        cls,
        versus: Callable[[Agent], VersusOpponent],
        opponents: Sequence[Agent],
        rival: QAgent | None,
        pool: int,
    ) -> Self:
        """Each past version has one column. The others share the rest, up to a power of two."""
        past = pool if rival else 0
        rest = 2 ** (len(opponents) + past - 1).bit_length() - past
        seated = [opponents[column % len(opponents)] for column in range(rest)]
        distinct = list({id(agent): agent for agent in seated}.values())
        widths = [sum(other is agent for other in seated) for agent in distinct]
        envs = tuple(map(versus, [*distinct, rival] if rival else distinct))
        return cls(envs, (*widths, past) if rival else tuple(widths), rival is not None)

    @property
    def columns(self) -> int:
        """The games in a row."""
        return sum(self.widths)

    @property
    def opponents(self) -> list[Agent]:
        """The fixed ones."""
        return [env.opponent for env in self.envs[: len(self.envs) - self.pooled]]

    def map(self, function: Callable[..., Any], pool: Any, games: Any, *args: Any) -> Any:
        """`game, output = function(env, game, *args)` for every game.

        `games` has an entry for each opponent, with the axes [row, column]. The arguments and the
        outputs have one axis, through all the rows and columns. `pool` is the past weights.
        """
        table = jax.tree.map(lambda x: x.reshape(-1, self.columns, *x.shape[1:]), args)
        results, ends = [], np.cumsum(self.widths)
        for index, (env, width, end) in enumerate(zip(self.envs, self.widths, ends, strict=True)):
            own = games[index], *jax.tree.map(lambda x, a=end - width, b=end: x[:, a:b], table)
            in_pool = self.pooled and index == len(self.envs) - 1
            results.append(
                _by_version(function, env, pool, own) if in_pool else _at_once(function, env, own)
            )
        games, outputs = zip(*results, strict=True)
        return games, jax.tree.map(
            lambda *parts: lax.collapse(jnp.concatenate(parts, 1), 0, 2), *outputs
        )

    def sums(self, values: jax.Array) -> jax.Array:
        """[opponent, ...] from a value for each game."""
        by_column = values.reshape(-1, self.columns, *values.shape[1:]).sum(axis=0)
        return jnp.stack(
            [part.sum(axis=0) for part in jnp.split(by_column, np.cumsum(self.widths)[:-1])]
        )


def _at_once(function: Callable[..., Any], env: VersusOpponent, args: Any) -> Any:
    shape = jax.tree.leaves(args)[0].shape[:2]
    flat = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), args)
    result = jax.vmap(lambda args: function(AutoReset(env), *args))(flat)
    return jax.tree.map(lambda x: x.reshape(*shape, *x.shape[1:]), result)


def _by_version(function: Callable[..., Any], env: VersusOpponent, pool: Any, args: Any) -> Any:
    def column(own: tuple[Any, Any]) -> Any:
        against = replace(env, opponent=replace(cast(QAgent, env.opponent), weights=own[0]))
        return jax.vmap(lambda args: function(AutoReset(against), *args))(own[1])

    def transposed(tree: Any) -> Any:
        return jax.tree.map(lambda x: x.swapaxes(0, 1), tree)

    return transposed(lax.map(column, (pool, transposed(args))))


def slot_for(snapshot: int, pool: int) -> int:
    """The version that a newcomer replaces, counting newcomers from 1.

    Slot k is renewed half as often as slot k - 1, so a small pool reaches far into the past.
    """
    return min((snapshot & -snapshot).bit_length() - 1, pool - 1)
