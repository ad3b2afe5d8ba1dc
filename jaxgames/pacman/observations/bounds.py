"""The range of each number in Ms Pac-Man's observations, in the order of their encodings."""

from jaxgames.core.encoding import Bounds, flags, joined, up_to
from jaxgames.pacman.maze.directions import DIRECTIONS, MOVES
from jaxgames.pacman.maze.graph import TILE_STEPS
from jaxgames.pacman.maze.lanes import FAR
from jaxgames.pacman.observations.lookahead import MARGINS, WAYPOINTS
from jaxgames.pacman.rules import EDIBLE_TIME, GHOSTS, LIVES, LONGEST_EDIBLE_TIME, Rules

PIXELS = Bounds(0, 255)

_PLAYERS = 1 + GHOSTS
_MOST_LIVES = LIVES + 1

# A lane with p pills takes 4(p - 1) steps, so its discounted count, 36p / (5 + p)^2, peaks at 5.
_MOST_DISCOUNTED_PILLS = 1.8


def moves(side: str) -> Bounds:
    """Return the bounds of a side's `moves.move_features`."""
    return joined(_pacman_features() if side == "pacman" else _ghost_features(), _game_features())


def vector(rules: Rules, max_ticks: int) -> Bounds:
    """Return the bounds of `whole_state.vector`."""
    pills = int((rules.mazes.tile_points.array > 0).sum(axis=1).min())
    # A level's first pill, and the first after each lost life, may lie on her start.
    to_clear = TILE_STEPS * (pills - 1 - _MOST_LIVES)
    levels = 1 + max_ticks // max(1, min(rules.level_limit, to_clear))
    return joined(
        _fractions(2 * _PLAYERS),  # x and y
        flags(_PLAYERS * MOVES),  # headings
        _fractions(2 * GHOSTS),  # timers
        flags(GHOSTS + rules.mazes.count),  # who is returning, and the maze
        up_to(_MOST_LIVES / LIVES),
        up_to(levels / len(EDIBLE_TIME.array)),
        _fractions(3),  # the level's clock, the tick's parity, and the ghosts' value
        flags(rules.mazes.tiles),
    )


def planes() -> Bounds:
    """Return the bounds of the channels of `whole_state.planes`. Only the timers are not flags."""
    return joined(flags(_PLAYERS + 4), _fractions(1), flags(len(DIRECTIONS)))


def _game_features() -> Bounds:
    return joined(
        _fractions(3),  # the level's edible time, and the power pills left
        up_to((LONGEST_EDIBLE_TIME + 1) / LONGEST_EDIBLE_TIME),  # the highest edible timer
        _fractions(3),  # the next ghost's value, and the level's end by pills and by time
    )


def _pacman_features() -> Bounds:
    ghost = joined(_fractions(3), _leads(1), _fractions(1))
    return joined(
        flags(),  # she turns round
        _escape_features(),
        _fractions(4),  # the power pills, and the ghosts in her lane
        *[ghost] * GHOSTS,
        _fractions(2),  # the next pill, and the pills in her lane
        up_to(WAYPOINTS * _MOST_DISCOUNTED_PILLS / 8, 2),  # all the pills ahead, and the safe ones
        up_to([1, FAR / 128]),  # the nearest pill
    )


def _ghost_features() -> Bounds:
    her_way = joined(_escape_features(), _fractions(2), _leads(4), up_to(WAYPOINTS / 8))
    return joined(
        *[her_way] * 2,  # onward and back
        _fractions(3),  # the ghost's distance and timer, and whether it comes closer
        up_to(FAR / 128),
        _fractions(2 + 3 * (GHOSTS - 1)),  # its way ahead, and the other ghosts
        flags(2),  # it follows a team-mate, or shares a pose with one
    )


def _escape_features() -> Bounds:
    return joined(_fractions(2 * len(MARGINS)), up_to(2, 2), _leads(1), _fractions(1))


def _fractions(count: int) -> Bounds:
    """Return the bounds of so many numbers from 0 to 1."""
    return up_to(1, count)


def _leads(count: int) -> Bounds:
    """Return the bounds of so many squashed leads, which run from -1 to 1."""
    return up_to(1, count, low=-1)
