"""Migrations of the descriptions of agents, which run folders and tournaments both hold."""

from collections.abc import Mapping

from jaxgames.io.describe import AT_DEFAULT

# The defaults of the searches when descriptions had format 1, which did not mark them.
_BOARD_SEARCH = {"simulations": 500, "exploration": 0.5, "depth": 10, "horizon": 8, "epsilon": 0.1}
_BOARD_SEARCH |= {"nearest": 0.5, "filtering": True, "random_rollouts": False}
_MAZE_SEARCH = {"simulations": 1500, "exploration": 0.5, "depth": 24, "horizon": 150, "life": 3000}
_MAZE_SEARCH |= {"random_rollouts": False}
_GUIDED_SEARCH = {"simulations": 48, "exploration": 0.15, "depth": 4, "trust": 2}
_FORMAT_1_DEFAULTS: Mapping[str, Mapping[str, float]] = {
    "Search": {"simulations": 256, "exploration": 0.7, "depth": 16},
    "GhostSearch": _BOARD_SEARCH,
    "BustersSearch": _BOARD_SEARCH
    | {"depth": 16, "horizon": 4, "epsilon": 0, "nearest": 0, "coalition": 0.25},
    "TeamSearch": _MAZE_SEARCH,
    "PacmanSearch": _MAZE_SEARCH | {"simulations": 300, "depth": 8, "horizon": 140, "life": 2500},
    "GuidedSearch": _GUIDED_SEARCH,
    "KeptSearch": _GUIDED_SEARCH | {"depth": 8},
    "Guct": {"simulations": 400, "exploration": 1},
}


def agents_from_format_1(described: object) -> object:
    """Return a description from format 1 with every search in it, at any depth, in format 2.

    A search of format 1 ran one simulation at a time, so it gets `wave=1`. Its options that have
    the defaults of that time are marked as left at their defaults.
    """
    if isinstance(described, list):
        return [agents_from_format_1(part) for part in described]
    if not isinstance(described, dict):
        return described
    parts = {name: agents_from_format_1(part) for name, part in described.items()}
    is_search = {"class", "simulations", "exploration"} <= parts.keys()
    if not is_search or "wave" in parts:
        return parts
    kind = described["class"]
    defaults = _FORMAT_1_DEFAULTS.get(kind, _FORMAT_1_DEFAULTS["Search"])  # or a user's subclass
    at_default = [name for name in defaults if parts.get(name) == defaults[name]]
    kind = "GuidedSearch" if kind == "KeptSearch" else kind
    return parts | {"class": kind, "wave": 1, AT_DEFAULT: [*at_default, "wave"]}
