"""The base class of wrappers, and the protocol of what they can wrap."""

from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Protocol, cast

import jax

from jaxgames.core.game import S, View
from jaxgames.ops.types import PRNGKey

# The methods of an env whose first argument is a state, which a wrapper must unwrap.
_TAKE_A_STATE = frozenset(
    {"legal_actions", "done", "score", "to_move", "view", "positions", "render"}
    | {"possible_stations", "encode_move", "decode_move"}
)
# The methods that return a new state, which an outer wrapper with its own states could not step.
_MAKE_A_STATE = frozenset({"start_at", "sample_state", "wrap_state"})


class StepLike(Protocol):
    """The outcome of a step: a `TimeStep`, or a tuple with further fields, like `ResetStep`."""

    @property
    def reward(self) -> jax.Array: ...

    @property
    def terminated(self) -> jax.Array: ...

    @property
    def truncated(self) -> jax.Array: ...

    @property
    def illegal(self) -> jax.Array: ...


class EnvLike(Protocol[S]):
    """An env or a wrapper whose states have the type `S`. `Env` documents these members."""

    @property
    def fusable(self) -> bool: ...

    @property
    def costly_reset(self) -> bool: ...

    def reset(self, key: PRNGKey) -> S: ...

    def step(self, state: S, action: jax.Array, key: PRNGKey) -> tuple[S, StepLike]: ...

    def legal_actions(self, state: S) -> jax.Array: ...

    def done(self, state: S) -> jax.Array: ...


class WrappedState[Inner](Protocol):
    """The state of a wrapper that adds fields of its own to the wrapped env's state."""

    @property
    def inner(self) -> Inner: ...


@dataclass(frozen=True, eq=False)
class Wrapper(Generic[S]):  # noqa: UP046 (`S` has a default)
    """The base class of wrappers. `S` is the state type of the wrapped env.

    A wrapper forwards every member that it does not define to the wrapped env. Forwarded methods
    that take a state, such as `done` and `view`, accept the wrapper's own state.

    A wrapper is a pytree, whose leaves are the weights of any opponent in it.
    """

    env: EnvLike[S]

    # Whether the wrapper's states are the wrapped env's. If not, each is a `WrappedState`.
    shares_states: ClassVar[bool] = False

    @property
    def fusable(self) -> bool:
        """The speed hint `Env.fusable`. It is not forwarded, since a wrapper adds code."""
        return False

    def inner(self, state: S | WrappedState[S]) -> S:
        """Return the wrapped env's state, given the wrapper's."""
        return cast(S, state) if self.shares_states else cast(WrappedState[S], state).inner

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "env":
            raise AttributeError(name)
        if name in _MAKE_A_STATE and not self.shares_states:
            raise AttributeError(
                f"{name} would give a state that {type(self).__name__} cannot step"
            )
        member = getattr(self.env, name)
        if name not in _TAKE_A_STATE:
            return member

        def call_unwrapped(state: S | WrappedState[S], *args: object, **keywords: object) -> object:
            return member(
                state if isinstance(state, View) else self.inner(state), *args, **keywords
            )

        return call_unwrapped
