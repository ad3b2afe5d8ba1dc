"""A game for two sides as a game for one."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxgames.core.agent import Agent, Memory, as_agent, ask
from jaxgames.core.arguments import as_action
from jaxgames.core.env import Env
from jaxgames.core.game import TimeStep, View, has_choice
from jaxgames.core.options import one_of
from jaxgames.ops import randomness
from jaxgames.ops.batching import repeat_unfinished, update_where
from jaxgames.ops.control import repeat, select
from jaxgames.ops.randomness import KEY_SPEC
from jaxgames.ops.types import PRNGKey
from jaxgames.wrappers.base import Wrapper


class Versus(NamedTuple):
    """A game against an opponent."""

    inner: Any
    memory: Memory  # the opponent's
    unpaid: jax.Array  # float32 reward that came before the side's first turn
    unreported: jax.Array  # bool[] the same for an illegal action
    weight: jax.Array  # float32[] the discount for the moves that the last step made unasked


class _Play(NamedTuple):
    state: Versus
    ended: jax.Array  # bool[2]: terminated, truncated


def _static(default: Any) -> Any:
    return field(default=default, metadata={"static": True})


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class VersusOpponent(Wrapper):
    """A game for one side. The opponent plays the other, until the side is to be asked again.

    The action, the mask and the reward, summed over those steps, are the side's own. `reward` names
    one of the env's `rewards`. With `decisions_only`, the side is asked only where it has more than
    one of `env.choices`. Each move that is made for it multiplies later rewards by `discount`.
    """

    side: str = field(metadata={"static": True})
    opponent: Agent
    decisions_only: bool = _static(False)
    reward: str = _static("game")
    discount: float = _static(1.0)

    def __post_init__(self) -> None:
        if not isinstance(self.env, Env):
            raise ValueError("VersusOpponent goes directly around an env, inside other wrappers")
        one_of("reward", self.reward, self.env.rewards)
        object.__setattr__(self, "opponent", as_agent(self.env, self._other, self.opponent))

    @property
    def _own(self) -> int:
        return int(self.env.side_index(self.side))

    @property
    def _other(self) -> str:
        return str(self.env.sides[1 - self._own])

    @property
    def _begins(self) -> bool:
        """Whether the side is known to be asked in a game's first state."""
        first = self.env.simultaneous or (self.env.turns_in_a_row is not None and self._own == 0)
        return first and not self.decisions_only

    @property
    def _longest_wait(self) -> int | None:
        """The most steps until the side is asked again, if that is known."""
        if self.decisions_only:
            return self.env.longest_wait(self.side)
        return self.env.turns_in_a_row and self.env.turns_in_a_row[1 - self._own]

    @property
    def costly_reset(self) -> bool:
        """Whether a reset may have to wait for the opponent."""
        return not self._begins

    @property
    def fusable(self) -> bool:
        """Whether the game and the opponent both are."""
        return bool(self.env.fusable and self.opponent.fusable)

    @property
    def reward_shape(self) -> tuple[int, ...]:
        """(), or (members,) if each member of the side is paid by itself."""
        state, paid = jax.eval_shape(self.env.reset, KEY_SPEC), jax.ShapeDtypeStruct((), "float32")
        pay = partial(self.env.rewards[self.reward], self.env, self.side)
        return tuple(jax.eval_shape(pay, state, state, paid).shape)

    def view(self, state: Versus, side: str | None = None) -> View:
        """The side's view."""
        view: View = self.env.view(state.inner, side or self.side)
        return view

    def legal_actions(self, state: Versus | View) -> Any:
        """The side's mask."""
        return self.env.legal_actions(state if isinstance(state, View) else self.view(state))

    def joining(self, inner: Any, key: PRNGKey) -> Versus:
        """A game of the env inside, with an opponent that has only now come to it."""
        memory = jax.tree.map(jnp.asarray, self.opponent.init(randomness.fold(key, 0)))
        nothing = jnp.zeros(self.reward_shape, jnp.float32)
        return Versus(inner, memory, nothing, jnp.bool_(False), jnp.float32(1))

    @jax.jit
    def reset(self, key: PRNGKey) -> Versus:
        """A new game, where the side is first asked."""
        state = self.joining(self.env.reset(key), key)
        return state if self._begins else self._play_on(_Play(state, jnp.zeros(2, bool)), key).state

    @jax.jit
    def step(self, state: Versus, action: jax.Array, key: PRNGKey) -> tuple[Versus, TimeStep]:
        """Play the side's action, and on until the side is asked again."""
        return self.step_within(state, action, key, None)

    def step_within(
        self, state: Versus, action: jax.Array, key: PRNGKey, patience: int | None
    ) -> tuple[Versus, TimeStep]:
        """`step` in loops of known length, for a search.

        Where the game gives no bound on the side's wait, play stops after `patience` more steps.
        """
        action = as_action(action, self.env.action_spec(self.side).shape)
        play = self._joint_step(state._replace(weight=jnp.float32(1)), action, key)
        state, ended = self._play_on(play, key, patience)
        step = TimeStep(state.unpaid, ended[0], ended[1], state.unreported)
        return state._replace(unpaid=jnp.zeros_like(step.reward), unreported=jnp.bool_(False)), step

    def _joint_step(self, state: Versus, action: jax.Array | None, key: PRNGKey) -> _Play:
        """One step of the env inside, with the side's action or, for None, without it."""
        env, own = self.env, self._own
        memory, reply = state.memory, env.idle(self._other)
        if action is None or env.turns_in_a_row is None:
            reply_key = randomness.fold(key, 1)
            memory, reply = ask(env, self._other, self.opponent, memory, state.inner, reply_key)
        parts = (env.idle(self.side) if action is None else action, reply)
        inner, step = env.step(state.inner, env.join(parts[own], parts[1 - own]), key)
        reward = env.rewards[self.reward](env, self.side, state.inner, inner, step.reward[own])
        state = state._replace(
            inner=inner,
            memory=memory,
            unpaid=state.unpaid + state.weight * reward,
            unreported=state.unreported | step.illegal,
        )
        return _Play(state, jnp.stack([step.terminated, step.truncated]))

    def _unasked_step(self, play: _Play, index: jax.Array, key: PRNGKey) -> _Play:
        env, state, key = self.env, play.state, randomness.fold(key, 2 + index)
        if not self.decisions_only:
            return self._joint_step(state, None, key)
        only_move = env.choices(self.view(state)).argmax(axis=-1).astype(jnp.int32)
        moved = state._replace(weight=state.weight * self.discount)
        if env.simultaneous:
            return self._joint_step(moved, only_move, key)
        on_turn = env.to_move(state.inner)[self._own]
        return select(
            on_turn, self._joint_step(moved, only_move, key), self._joint_step(state, None, key)
        )

    def _play_on(self, play: _Play, key: PRNGKey, patience: int | None = None) -> _Play:
        env, own, side, decisions_only = self.env, self._own, self.side, self.decisions_only
        if env.simultaneous and not decisions_only:
            return play
        wait = self._longest_wait

        def over(play: _Play) -> Any:
            inner = play.state.inner
            asked = env.to_move(inner)[own]
            if decisions_only:
                asked &= has_choice(env.choices(env.view(inner, side))).any()
            return asked | env.done(inner)

        def step(play: _Play, index: jax.Array, wrapper: VersusOpponent, key: PRNGKey) -> _Play:
            return wrapper._unasked_step(play, index, key)

        def few_steps(play: _Play, *args: Any) -> _Play:
            return repeat(step, play, *args, until=over, at_most=most or 0, unroll=unroll)

        def any_steps(play: _Play, *args: Any) -> _Play:
            return lax.while_loop(
                lambda loop: ~over(loop[0]),
                lambda loop: (step(*loop, *args), loop[1] + 1),
                (play, jnp.int32(0)),
            )[0]

        most = wait or patience
        # A search that replays its paths already runs this inside two loops.
        unroll = most if most and patience and not env.sees_everything[own] else 1
        if self.fusable:
            return update_where(~over(play), few_steps if most else any_steps, play, self, key)
        if decisions_only or not wait:  # most waits are far shorter than the longest
            return repeat_unfinished(
                step, play, self, key, until=over, at_most=patience and most, unroll=unroll
            )
        if env.members(side) == 1:
            return few_steps(play, self, key)
        fraction = 1.25 / env.members(side)
        return update_where(
            ~over(play),
            few_steps,
            play,
            self,
            key,
            fusable=False,
            fraction=fraction,
            has_loops=bool(patience),
        )
