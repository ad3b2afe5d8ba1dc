"""`VersusOpponent`, which turns a game for two sides into a single-agent env."""

from dataclasses import dataclass, field
from functools import partial
from typing import Generic, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import lax

from jaxgames.core.agent import Agent, Memory, as_agent, ask
from jaxgames.core.arguments import as_action
from jaxgames.core.env import Env
from jaxgames.core.game import S, TimeStep, View, has_choice
from jaxgames.core.options import one_of
from jaxgames.ops import randomness
from jaxgames.ops.batching import repeat_unfinished, update_where
from jaxgames.ops.control import repeat, select
from jaxgames.ops.randomness import KEY_SPEC
from jaxgames.ops.types import PRNGKey
from jaxgames.wrappers.base import Wrapper

# The env is given the caller's key itself. These numbers are folded into it for every other use,
# so that the opponent's keys say nothing about the env's draws.
_OPPONENT_INIT, _OPPONENT_ACT, _FIRST_AUTOMATIC_STEP = 0, 1, 2

_GROUP_MARGIN = 1.25  # a group has room for this many times the games that it should expect


class Versus(NamedTuple, Generic[S]):  # noqa: UP046 (`S` has a default)
    """The state of `VersusOpponent`.

    The opponent may move during `reset`, which returns no outcome. The reward and the illegal flag
    of those moves are held here until the first `step` reports them.
    """

    inner: S  # the wrapped env's state
    memory: Memory  # the opponent's memory
    pending_reward: jax.Array  # float32[reward_shape] the reward that no step has returned yet
    pending_illegal: jax.Array  # bool[] whether an illegal action has yet to be reported
    weight: jax.Array  # float32[] `discount` to the power of the last step's forced moves


class _Progress[State](NamedTuple):
    """The carry of the loop that plays on until the side is asked again."""

    state: Versus[State]
    ended: jax.Array  # bool[2] whether the game is terminated, and whether it is truncated


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class VersusOpponent(Wrapper[S]):
    """A single-agent env for one side of a game, in which an opponent plays the other side.

    One step plays the side's action, and then as many *automatic* steps of the wrapped env as it
    takes until the side is asked again. The action and the mask are the side's own. The reward is
    the side's, summed over all of those steps.

    Attributes:
        env: The game, with no wrapper around it.
        side: The side that the caller plays.
        opponent: The agent that plays the other side.
        decisions_only: If True, the side is asked only where `env.choices` leaves more than one
            move. Its forced moves are played for it.
        reward: The name of one of `env.rewards`.
        discount: Each forced move multiplies the step's later rewards by this. `state.weight` is
            the product that has built up by the end of the step.
    """

    env: Env[S]
    side: str = field(metadata={"static": True})
    opponent: Agent
    decisions_only: bool = field(default=False, metadata={"static": True})
    reward: str = field(default="game", metadata={"static": True})
    discount: float = field(default=1.0, metadata={"static": True})

    def __post_init__(self) -> None:
        if not isinstance(self.env, Env):
            raise ValueError("VersusOpponent goes directly around an env, inside other wrappers")
        one_of("reward", self.reward, self.env.rewards)
        object.__setattr__(self, "opponent", as_agent(self.env, self._other_side, self.opponent))

    @property
    def costly_reset(self) -> bool:
        """Whether a reset may have to play automatic steps."""
        return not self._is_asked_first

    @property
    def fusable(self) -> bool:
        """Whether both the game and the opponent are fusable."""
        return self.env.fusable and self.opponent.fusable

    @property
    def reward_shape(self) -> tuple[int, ...]:
        """The shape of a step's reward: (), or (members,) if each member has its own."""
        state = jax.eval_shape(self.env.reset, KEY_SPEC)
        game_reward = jax.ShapeDtypeStruct((), "float32")
        reward = partial(self.env.rewards[self.reward], self.env, self.side)
        return tuple(jax.eval_shape(reward, state, state, game_reward).shape)

    def view(self, state: Versus[S], side: str | None = None) -> View[S]:
        """Return what a side may know of the state. By default it is the caller's side."""
        return self.env.view(state.inner, side or self.side)

    def legal_actions(self, state: Versus[S] | View[S]) -> jax.Array:
        """Return the side's mask of legal moves, shaped `action_spec(side).mask_shape`."""
        return self.env.legal_actions(state if isinstance(state, View) else self.view(state))

    def wrap_state(self, inner: S, key: PRNGKey) -> Versus[S]:
        """Wrap any state of the env, with a fresh memory for the opponent. No move is played."""
        memory = self.opponent.init(randomness.fold(key, _OPPONENT_INIT))
        memory = jax.tree.map(jnp.asarray, memory)
        no_reward = jnp.zeros(self.reward_shape, jnp.float32)
        return Versus(inner, memory, no_reward, jnp.bool_(False), jnp.float32(1))

    @jax.jit
    def reset(self, key: PRNGKey) -> Versus[S]:
        """Return a new game, played up to where the side is first asked."""
        state = self.wrap_state(self.env.reset(key), key)
        if self._is_asked_first:
            return state
        return self._play_until_asked(_Progress(state, jnp.zeros(2, bool)), key).state

    @jax.jit
    def step(self, state: Versus[S], action: jax.Array, key: PRNGKey) -> tuple[Versus[S], TimeStep]:
        """Play the side's action, and play on until the side is asked again or the game ends.

        Args:
            state: The state before the step.
            action: int32[action_spec(side).shape], the side's own action.
            key: The source of anything random in this step, for the env and the opponent.

        Returns:
            The next state, and a `TimeStep` whose reward is float32[reward_shape].
        """
        return self.step_bounded(state, action, key, None)

    def step_bounded(
        self, state: Versus[S], action: jax.Array, key: PRNGKey, max_wait: int | None
    ) -> tuple[Versus[S], TimeStep]:
        """Do as `step`, in loops of known length, which a tree search needs.

        Where the game gives no bound on the number of automatic steps, play stops after `max_wait`
        of them, even if the side has nothing to decide yet. None sets no limit.
        """
        action = as_action(action, self.env.action_spec(self.side).shape)
        progress = self._step_env(state._replace(weight=jnp.float32(1)), action, key)
        state, ended = self._play_until_asked(progress, key, max_wait)
        step = TimeStep(state.pending_reward, ended[0], ended[1], state.pending_illegal)
        no_reward = jnp.zeros_like(step.reward)
        return state._replace(pending_reward=no_reward, pending_illegal=jnp.bool_(False)), step

    @property
    def _side_index(self) -> int:
        return self.env.side_index(self.side)

    @property
    def _other_side(self) -> str:
        return self.env.sides[1 - self._side_index]

    @property
    def _is_asked_first(self) -> bool:
        """Whether the side is known to be asked in the first state of every game."""
        has_first_turn = self.env.turns_in_a_row is not None and self._side_index == 0
        return (self.env.simultaneous or has_first_turn) and not self.decisions_only

    @property
    def _longest_wait(self) -> int | None:
        """The most automatic steps in a row, or None if the game gives no bound."""
        if self.decisions_only:
            return self.env.longest_wait(self.side)
        turns = self.env.turns_in_a_row
        return None if turns is None else turns[1 - self._side_index]

    def _step_env(self, state: Versus[S], action: jax.Array | None, key: PRNGKey) -> _Progress[S]:
        """Play one step of the wrapped env. With no action, the side is idle."""
        env, own, other_side = self.env, self._side_index, self._other_side
        memory, reply = state.memory, env.idle(other_side)
        opponent_may_move = action is None or env.turns_in_a_row is None
        if opponent_may_move:
            reply_key = randomness.fold(key, _OPPONENT_ACT)
            memory, reply = ask(env, other_side, self.opponent, memory, state.inner, reply_key)
        action = env.idle(self.side) if action is None else action
        joint_action = env.join(action, reply) if own == 0 else env.join(reply, action)
        inner, step = env.step(state.inner, joint_action, key)
        reward = env.rewards[self.reward](env, self.side, state.inner, inner, step.reward[own])
        state = state._replace(
            inner=inner,
            memory=memory,
            pending_reward=state.pending_reward + state.weight * reward,
            pending_illegal=state.pending_illegal | step.illegal,
        )
        return _Progress(state, jnp.stack([step.terminated, step.truncated]))

    def _automatic_step(self, state: Versus[S], index: jax.Array, key: PRNGKey) -> _Progress[S]:
        """Play one step without asking the side: the opponent's turn, or a forced move."""
        env, key = self.env, randomness.fold(key, _FIRST_AUTOMATIC_STEP + index)
        if not self.decisions_only:
            return self._step_env(state, None, key)
        forced_move = env.choices(self.view(state)).argmax(axis=-1).astype(jnp.int32)
        discounted = state._replace(weight=state.weight * self.discount)
        if env.simultaneous:
            return self._step_env(discounted, forced_move, key)
        on_turn = env.to_move(state.inner)[self._side_index]
        return select(
            on_turn, self._step_env(discounted, forced_move, key), self._step_env(state, None, key)
        )

    def _play_until_asked(
        self, progress: _Progress[S], key: PRNGKey, max_wait: int | None = None
    ) -> _Progress[S]:
        """Play automatic steps until the side is asked or the game is over.

        Every branch below plays the same steps, in the kind of loop that is fastest for its case.
        """
        env, own, side, decisions_only = self.env, self._side_index, self.side, self.decisions_only
        if env.simultaneous and not decisions_only:
            return progress
        game_bound = self._longest_wait
        bound = game_bound or max_wait
        in_search = bool(max_wait)
        # A search with hidden state replays its paths, so it already runs this inside two loops.
        unroll = bound if bound and in_search and not env.sees_everything[own] else 1

        def should_stop(progress: _Progress[S]) -> jax.Array:
            inner = progress.state.inner
            asked = env.to_move(inner)[own]
            if decisions_only:
                asked &= has_choice(env.choices(env.view(inner, side))).any()
            return asked | env.done(inner)

        # The wrapper is an argument of these functions, since the opponent's weights may be traced.
        def step(
            progress: _Progress[S], index: jax.Array, wrapper: Self, key: PRNGKey
        ) -> _Progress[S]:
            return wrapper._automatic_step(progress.state, index, key)

        def bounded_loop(progress: _Progress[S], wrapper: Self, key: PRNGKey) -> _Progress[S]:
            assert bound
            return repeat(
                step, progress, wrapper, key, until=should_stop, at_most=bound, unroll=unroll
            )

        def unbounded_loop(progress: _Progress[S], wrapper: Self, key: PRNGKey) -> _Progress[S]:
            return lax.while_loop(
                lambda loop: ~should_stop(loop[0]),
                lambda loop: (step(loop[0], loop[1], wrapper, key), loop[1] + 1),
                (progress, jnp.int32(0)),
            )[0]

        if self.fusable:
            loop = bounded_loop if bound else unbounded_loop
            return update_where(~should_stop(progress), loop, progress, self, key)
        if decisions_only or not game_bound:  # most waits are far shorter than the longest
            at_most = None if max_wait is None else bound
            return repeat_unfinished(
                step, progress, self, key, until=should_stop, at_most=at_most, unroll=unroll
            )
        if env.members(side) == 1:  # the opponent replies in every game of a batch
            return bounded_loop(progress, self, key)
        # The opponent replies only in the games where the side's last member has just moved.
        return update_where(
            ~should_stop(progress),
            bounded_loop,
            progress,
            self,
            key,
            fusable=False,
            fraction=_GROUP_MARGIN / env.members(side),
            has_loops=in_search,
        )
