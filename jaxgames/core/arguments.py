"""Checks that a state or a view is the one that a function needs.

They look at types and shapes alone, so under `jit` they run once and cost nothing after that.
"""

from collections.abc import Sequence

from jaxgames.core.env import View


def check_fields(game: str, state: object, fields: Sequence[str]) -> None:
    """Refuse anything that lacks the fields of this game's state."""
    if isinstance(state, View):
        raise ValueError(
            f"expected a state of {game}, got the {state.side} side's view; "
            "env.sample_state(view, key) gives a state"
        )
    if not set(fields) <= set(getattr(state, "_fields", ())):
        kind = f"{type(state).__module__}.{type(state).__name__}".removeprefix("builtins.")
        raise ValueError(
            f"expected a state of {game}, got a {kind}; "
            "a state goes to the env or the wrapper that made it"
        )


def check_view(view: object, sides: Sequence[str]) -> None:
    """Refuse anything but the view of one of these sides."""
    if isinstance(view, View) and view.side in sides:
        return
    got = f"the {view.side} side's" if isinstance(view, View) else f"a {type(view).__name__}"
    raise ValueError(
        f"expected the view of the {' or the '.join(sides)} side, got {got}; "
        f"env.view(state, {sides[0]!r}) gives one"
    )
