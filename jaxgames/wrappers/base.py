"""What all wrappers share."""

from dataclasses import dataclass
from typing import Any

from jaxgames.core.game import View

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

    shares_states = False  # its states are those of the env inside

    @property
    def fusable(self) -> bool:
        """As for an env. A wrapper must say so itself."""
        return False

    def inner(self, state: Any) -> Any:
        """The state of the env inside."""
        return state if self.shares_states else state.inner

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "env":
            raise AttributeError(name)
        if name in ("start_at", "sample_state", "joining") and not self.shares_states:
            raise AttributeError(
                f"{name} would give a state that {type(self).__name__} cannot step"
            )
        member = getattr(self.env, name)
        if name not in _OF_A_STATE:
            return member
        return lambda state, *args, **keywords: member(
            state if isinstance(state, View) else self.inner(state), *args, **keywords
        )
