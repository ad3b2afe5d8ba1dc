"""Wrappers, which change an env's `reset` and `step`.

They stack in any order, except that `VersusOpponent` goes directly around the env.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxgames.core import randomness
from jaxgames.core.agent import Agent, as_agent, ask
from jaxgames.core.batching import game_by_game
from jaxgames.core.control import repeat, select
from jaxgames.core.env import Env, TimeStep, View

# The members of an env whose first argument is a state.
_OF_A_STATE = frozenset(
    {"legal_actions", "done", "score", "to_move", "view", "positions", "render"}
    | {"possible_stations", "encode_move", "decode_move"}
)


@dataclass(frozen=True, eq=False)
class Wrapper:
    """Has every member of the env inside, and those take the wrapper's own state.

    A wrapper is a pytree, whose leaves are the weights of any opponent in it.
    """

    env: Any

    def inner(self, state: Any) -> Any:
        """The state of the env inside."""
        return state.inner

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "env":
            raise AttributeError(name)
        if name in ("start_at", "sample_state") and not isinstance(self, AutoReset):
            raise AttributeError(
                f"{name} would give a state that {type(self).__name__} cannot step"
            )
        member = getattr(self.env, name)
        if name not in _OF_A_STATE:
            return member
        return lambda state, *args, **keywords: member(
            state if isinstance(state, View) else self.inner(state), *args, **keywords
        )


class ResetStep(NamedTuple):
    """A `TimeStep`, and the state that the step reached before any reset."""

    reward: jax.Array
    terminated: jax.Array
    truncated: jax.Array
    illegal: jax.Array
    final_state: Any


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class AutoReset(Wrapper):
    """A step that ends a game returns the first state of a new one.

    The ending is not lost: `step.final_state` is what the env inside returned, to view and observe.
    """

    def inner(self, state: Any) -> Any:
        return state

    @jax.jit
    def step(self, state: Any, action: jax.Array, key: jax.Array) -> tuple[Any, ResetStep]:
        """Step the env inside with this very key, and reset it if the game is over."""
        final, step = self.env.step(state, action, key)
        fresh = self.env.reset(randomness.fold(key, -1))
        return select(step.terminated | step.truncated, fresh, final), ResetStep._make(
            [*step[:4], final]
        )


class Statistics(NamedTuple):
    """The totals of the game in progress or, just after its last step, of the game that ended."""

    inner: Any
    returns: jax.Array  # float32, shaped like the reward
    length: jax.Array  # int32[] steps
    ended: jax.Array  # bool[]


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class EpisodeStatistics(Wrapper):
    """Keeps each game's sum of rewards and its length in the state."""

    @jax.jit
    def reset(self, key: jax.Array) -> Statistics:
        """A new game, with totals of 0."""
        one_sided = getattr(self.env, "side", None) is not None
        returns = jnp.zeros(() if one_sided else 2, jnp.float32)
        return Statistics(self.env.reset(key), returns, jnp.int32(0), jnp.bool_(False))

    @jax.jit
    def step(self, state: Statistics, action: jax.Array, key: jax.Array) -> tuple[Statistics, Any]:
        """Step the env inside, and add to the totals."""
        inner, step = self.env.step(state.inner, action, key)
        live = ~self.env.done(state.inner)
        carried = ~(state.ended & live)  # both hold only after an `AutoReset` inside
        totals = Statistics(
            inner,
            returns=state.returns * carried + step.reward,
            length=state.length * carried + live,
            ended=step.terminated | step.truncated,
        )
        if isinstance(step, ResetStep):
            step = step._replace(final_state=totals._replace(inner=step.final_state))
        return totals, step


class Versus(NamedTuple):
    """A game against an opponent."""

    inner: Any
    memory: Any  # the opponent's
    unpaid: jax.Array  # float32[] reward that came before the side's first turn
    unreported: jax.Array  # bool[] the same for an illegal action


_Play = tuple[Versus, jax.Array]  # with bool[2]: terminated, truncated


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class VersusOpponent(Wrapper):
    """A game for one side. The opponent plays the other, until the side is to be asked again.

    The action, the mask and the reward (a scalar, summed over those steps) are the side's own.
    """

    side: str = field(metadata={"static": True})
    opponent: Agent

    def __post_init__(self) -> None:
        if not isinstance(self.env, Env):
            raise ValueError("VersusOpponent goes directly around an env, inside other wrappers")
        object.__setattr__(self, "opponent", as_agent(self.env, self._other, self.opponent))

    @property
    def _other(self) -> str:
        return str(self.env.sides[1 - self.env.side_index(self.side)])

    def view(self, state: Versus, side: str | None = None) -> View[Any]:
        """The side's view."""
        view: View[Any] = self.env.view(state.inner, side or self.side)
        return view

    def legal_actions(self, state: Versus | View[Any]) -> Any:
        """The side's mask."""
        return self.env.legal_actions(state if isinstance(state, View) else self.view(state))

    @jax.jit
    def reset(self, key: jax.Array) -> Versus:
        """A new game, at the side's first turn."""
        memory = self.opponent.init(randomness.fold(key, 0))
        state = Versus(self.env.reset(key), memory, jnp.float32(0), jnp.bool_(False))
        if self.env.turns_in_a_row is not None and self.side == self.env.sides[0]:
            return state
        return self._opponents_turns((state, jnp.zeros(2, bool)), key)[0]

    @jax.jit
    def step(self, state: Versus, action: jax.Array, key: jax.Array) -> tuple[Versus, TimeStep]:
        """Play the side's action, and then the opponent's turns."""
        state, ended = self._opponents_turns(self._joint_step(state, action, key), key)
        step = TimeStep(state.unpaid, ended[0], ended[1], state.unreported)
        return state._replace(unpaid=jnp.float32(0), unreported=jnp.bool_(False)), step

    def _joint_step(self, state: Versus, action: jax.Array | None, key: jax.Array) -> _Play:
        """One step of the env inside, with the side's action or, for None, without it."""
        env, own = self.env, self.env.side_index(self.side)
        memory, reply = state.memory, env.idle(self._other)
        if action is None or env.turns_in_a_row is None:
            reply_key = randomness.fold(key, 1)
            memory, reply = ask(env, self._other, self.opponent, memory, state.inner, reply_key)
        parts = (env.idle(self.side) if action is None else action, reply)
        inner, step = env.step(state.inner, env.join(parts[own], parts[1 - own]), key)
        state = Versus(
            inner, memory, state.unpaid + step.reward[own], state.unreported | step.illegal
        )
        return state, jnp.stack([step.terminated, step.truncated])

    def _opponents_turns(self, play: _Play, key: jax.Array) -> Any:
        env, own = self.env, self.env.side_index(self.side)
        if env.simultaneous:
            return play

        def over(play: _Play) -> Any:
            return env.to_move(play[0].inner)[own] | env.done(play[0].inner)

        def turn(play: Any, index: jax.Array, wrapper: VersusOpponent, key: jax.Array) -> Any:
            return wrapper._joint_step(play[0], None, randomness.fold(key, 2 + index))

        def turns(play: Any, wrapper: VersusOpponent, key: jax.Array) -> Any:
            return repeat(turn, play, wrapper, key, until=over, at_most=env.turns_in_a_row[1 - own])

        if env.turns_in_a_row is None:
            return lax.while_loop(
                lambda loop: ~over(loop[0]),
                lambda loop: (turn(*loop, self, key), loop[1] + 1),
                (play, jnp.int32(0)),
            )[0]
        if self.opponent.fusable:
            return game_by_game(~over(play), turns, play, self, key)
        return turns(play, self, key)
