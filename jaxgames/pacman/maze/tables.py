"""From drawings to the tables that the rules and the players read.

A *node* is a point that a character can stand on. Every open tile is one, and three more lie
between neighbouring tiles. A *pose* is a node together with the *course*, the direction of the step
that led there (neutral for a ghost that has not moved yet). One pose so gives both Ms Pac-Man's
heading and a ghost's previous node. Nodes and poses are numbered across all mazes, and tiles within
their own.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from jaxgames.ops import bitset
from jaxgames.ops.graph import distances
from jaxgames.ops.table import Table
from jaxgames.pacman.maze.distances import Distances
from jaxgames.pacman.maze.text import PILL, POWER_PILL, WALL, Drawing, read_drawing

UP, RIGHT, DOWN, LEFT, NEUTRAL = range(5)
MOVES = 5
DRAWS = 12  # a random draw is a number below this, which any number of options divides
NO_POSE = -1
MOST_MAZES = 16
PILL_POINTS, POWER_PILL_POINTS = 10, 50

_OFFSETS = ((0, -1), (1, 0), (0, 1), (-1, 0))
_OPPOSITE = np.array([DOWN, LEFT, UP, RIGHT, NEUTRAL])
TILE_STEPS, _FIRST_X, _FIRST_Y = 4, 3, 5

Ints = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Mazes:
    """The mazes of one game, which its levels go through in turn."""

    drawings: tuple[Drawing, ...]
    count: int
    tiles: int  # the most that one maze has; the others are padded with empty tiles
    size: tuple[int, int]  # bounds on x and y

    start: Table  # [maze] Ms Pac-Man's first pose
    home: Table  # [maze] the ghosts' first pose
    all_pills: Table  # [maze, words] the tiles with a pill or a power pill, as a bit set
    power_pills: Table  # [maze, words] the same for power pills alone
    all_points: Table  # [maze] what those are worth
    tile_points: Table  # [maze, tile] 0, 10 or 50
    is_junction: Table  # [maze, tile]
    grid: Table  # [maze, row, column] the tile there; out of range for a wall
    pill_rank: Table  # [maze, tile] lower wins a tie between equally near pills

    node: Table  # [pose]
    course: Table  # [pose]
    x: Table  # [pose]
    y: Table  # [pose]
    step: Table  # [pose, move] the pose after it; at neutral or a wall, after going straight on
    obeyed: Table  # [pose, move] the same for a ghost; NO_POSE unless the move is an option
    wander: Table  # [pose, draw] the pose after taking the option that the draw picks
    reverse: Table  # [pose] back on the previous node, facing away from this one
    exits: Table  # [pose] the open directions, as bits
    options: Table  # [pose] the same without the way back, unless that is the only one
    is_fork: Table  # [pose] there is more than one option; see `_tables` for an exception
    homeward: Table  # [pose] the pose after one step on a shortest way home
    tile: Table  # [pose] the tile there; out of range between tiles
    points: Table  # [pose] what its tile holds in a full maze

    tile_distance: Distances  # [node, tile] path distance
    ends: Table  # [node, 2] the tiles at the ends of its stretch; for a tile, itself twice
    to_ends: Table  # [node, 2] the steps to those

    def as_option(self) -> list[str] | None:
        """What `load_mazes` makes these from, with no need of their files."""
        return None if self.drawings == _classic() else [each.as_text() for each in self.drawings]

    def distance(self, pose: jax.Array, target: jax.Array) -> jax.Array:
        """Path distance between poses. Going by way of tiles makes the table a quarter the size."""
        a, b = self.node[pose], self.node[target]
        via = [self.tile_distance[a, self.ends[b, end]] + self.to_ends[b, end] for end in (0, 1)]
        same_stretch = (self.ends[a, 0] == self.ends[b, 0]) & (self.ends[a, 1] == self.ends[b, 1])
        along = jnp.abs(self.to_ends[a, 0] - self.to_ends[b, 0])
        return jnp.where(same_stretch, along, jnp.minimum(*via))

    def place(self, pose: jax.Array) -> jax.Array:
        """float32[..., 2]: the row and the column, with a fraction between tiles."""
        return jnp.stack(place_of(self.x[pose], self.y[pose]), axis=-1, dtype=jnp.float32)


def place_of(x: Any, y: Any) -> tuple[Any, Any]:
    """The row and the column of a point."""
    return (y - _FIRST_Y) / TILE_STEPS, (x - _FIRST_X) / TILE_STEPS


def load_mazes(given: Any = None) -> Mazes:
    """The mazes of a file or a list of files; by default the four of the CEC 2011 competition."""
    if given is None:
        return _joined(_classic())
    files = given if isinstance(given, list | tuple) else [given]
    if not 1 <= len(files) <= MOST_MAZES:
        raise ValueError(f"a game has 1 to {MOST_MAZES} mazes, got {len(files)}")
    return _joined(tuple(map(read_drawing, files)))


@functools.cache
def _classic() -> tuple[Drawing, ...]:
    return tuple(map(read_drawing, sorted((Path(__file__).parent / "data").glob("maze_*.txt"))))


@functools.cache
def _joined(drawings: tuple[Drawing, ...]) -> Mazes:
    graphs = list(map(_Graph, drawings))
    tiles = max(graph.tiles for graph in graphs)
    shape = np.max([graph.shape for graph in graphs], axis=0)
    parts, first_node, first_pose = [], 0, 0
    for graph in graphs:
        parts.append(_tables(graph, first_node, first_pose, tiles, shape))
        first_node, first_pose = first_node + len(graph.xy), first_pose + len(parts[-1]["node"])
    tables = {name: Table(np.concatenate([part[name] for part in parts])) for name in parts[0]}
    width, height = np.max([graph.size for graph in graphs], axis=0).tolist()
    tile_distance = _distances(graphs, tiles)
    return Mazes(
        drawings, len(graphs), tiles, size=(width, height), tile_distance=tile_distance, **tables
    )


class _Graph:
    """The nodes and edges of one maze. The tiles are its first nodes, in reading order."""

    def __init__(self, drawing: Drawing) -> None:
        rows = drawing.rows
        self.signs = {
            (r, c): sign for r, row in enumerate(rows) for c, sign in enumerate(row) if sign != WALL
        }
        self.tiles, self.shape = len(self.signs), (len(rows), len(rows[0]))
        self.size = (TILE_STEPS * len(rows[0]) + 2, TILE_STEPS * len(rows) + 6)
        self.nodes = {_point(*place): tile for tile, place in enumerate(self.signs)}
        self.ends = [(tile, tile) for tile in range(self.tiles)]
        self.to_ends = [(0, 0)] * self.tiles
        self.next_tiles = np.full((self.tiles, NEUTRAL), -1)  # [tile, direction]; -1 at a wall
        self.to_next_tiles = np.full((self.tiles, NEUTRAL), TILE_STEPS)  # more through a tunnel
        for r, c in self.signs:
            self._join((r, c), (r, (c + 1) % len(rows[0])), RIGHT)
            self._join((r, c), (r + 1, c), DOWN)

        self.start = self._node_at(drawing, "start", drawing.start)
        self.home = self._node_at(drawing, "home", drawing.home)
        self.xy = np.array(list(self.nodes))
        self.neighbours = np.array(  # [node, direction]; -1 at a wall
            [[self.nodes.get(self._moved(xy, d), -1) for d in range(4)] for xy in self.nodes]
        )
        if self.tiles < 3 or not {PILL, POWER_PILL} & set(self.signs.values()):
            raise ValueError(f"{drawing.source}: a maze needs a pill, and three tiles at least")
        self.rank = {place: rank for rank, place in enumerate(drawing.pill_order)}

    def _moved(self, xy: tuple[int, int], direction: int) -> tuple[int, int]:
        dx, dy = _OFFSETS[direction]
        return (xy[0] + dx) % self.size[0], xy[1] + dy

    def _join(self, a: tuple[int, int], b: tuple[int, int], direction: int) -> None:
        """Add the nodes between two tiles, if both are open."""
        if b not in self.signs:
            return
        between = [self._moved(_point(*a), direction)]
        while (following := self._moved(between[-1], direction)) != _point(*b):
            between.append(following)
        ends = first, last = self.nodes[_point(*a)], self.nodes[_point(*b)]
        for tile, way, other in ((first, direction, last), (last, _OPPOSITE[direction], first)):
            self.next_tiles[tile, way], self.to_next_tiles[tile, way] = other, len(between) + 1
        for steps, xy in enumerate(between, 1):
            self.nodes[xy] = len(self.nodes)
            self.ends.append(ends)
            self.to_ends.append((steps, len(between) + 1 - steps))

    def _node_at(self, drawing: Drawing, name: str, place: tuple[float, float]) -> int:
        if _point(*place) not in self.nodes:
            where = f"row {place[0]:g}, column {place[1]:g}"
            raise drawing.error(name, f"the {name} at {where} is not in a corridor")
        return self.nodes[_point(*place)]


def _point(row: float, column: float) -> tuple[int, int]:
    return round(TILE_STEPS * column) + _FIRST_X, round(TILE_STEPS * row) + _FIRST_Y


def _distances(graphs: list[_Graph], tiles: int) -> Distances:
    """Find the path distances of all the mazes, searching from tile to tile."""
    from_tiles = np.zeros((sum(graph.tiles for graph in graphs), tiles), np.int16)
    rows, first = [], 0
    for graph in graphs:
        own = distances(graph.next_tiles, range(graph.tiles), graph.to_next_tiles)
        from_tiles[first : first + graph.tiles, : graph.tiles] = own
        rows.append(first + np.array(graph.ends))
        first += graph.tiles
    steps = np.concatenate([graph.to_ends for graph in graphs])
    return Distances(from_tiles, np.concatenate(rows), steps)


def _poses(graph: _Graph) -> tuple[Ints, Ints]:
    """The node and course of each pose that can occur, with a corridor's poses side by side.

    That order keeps a character's next table entries in the cache line of its last.
    """
    occurs = np.pad(graph.neighbours >= 0, ((0, 0), (0, 1)))[:, _OPPOSITE]
    occurs[graph.start, LEFT] = occurs[graph.home, NEUTRAL] = True
    node, course = np.nonzero(occurs)
    x, y = graph.xy[node].T
    order = np.lexsort((x, y, np.where(np.isin(course, (UP, DOWN)), x, 0), course))
    return node[order], course[order]


def _tables(
    graph: _Graph, first_node: int, first_pose: int, tiles: int, shape: Ints
) -> dict[str, NDArray[Any]]:
    """One maze's share of each table of `Mazes`."""
    node, course = _poses(graph)
    numbers = np.zeros((len(graph.xy), MOVES), int)
    numbers[node, course] = first_pose + np.arange(len(node))

    def pose(node: Ints | int, course: Ints | int) -> Ints:
        return np.asarray(numbers[node, course])

    def by_tile(values: Sequence[int] | NDArray[np.generic]) -> Ints:
        return np.pad(np.asarray(values, int), (0, tiles - graph.tiles))[None]

    here, moves = pose(node, course), np.arange(MOVES)
    ahead = np.pad(graph.neighbours, ((0, 0), (0, 1)), constant_values=-1)[node]  # [pose, move]
    is_open = ahead >= 0
    straight, behind = (ahead[np.arange(len(node)), way] for way in (course, _OPPOSITE[course]))
    carry_on = np.where(straight >= 0, pose(straight, course), here)
    step = np.where(is_open, pose(ahead, moves), carry_on[:, None])
    is_option = is_open & (moves != _OPPOSITE[course, None])
    is_option |= is_open & ~is_option.any(axis=1, keepdims=True)  # a dead end turns a ghost round
    options_first = np.argsort(~is_option, axis=1, kind="stable")
    drawn = np.take_along_axis(options_first, np.arange(DRAWS) % is_option.sum(axis=1)[:, None], 1)

    to_home = distances(graph.neighbours, [graph.home])[:, 0]
    homeward = np.where(is_open, to_home[ahead], np.inf).argmin(axis=1)
    worth = {PILL: PILL_POINTS, POWER_PILL: POWER_PILL_POINTS}
    points = by_tile([worth.get(sign, 0) for sign in graph.signs.values()])
    on_tile = node < graph.tiles
    is_junction = (graph.next_tiles >= 0).sum(axis=1) > 2
    # Searches plan from fork to fork, so in a mere corridor or ring the first tile counts as one.
    is_fork = (is_option.sum(axis=1) > 1) | (node == 0) & ~is_junction.any()
    grid = np.full(shape, tiles)
    grid[*np.transpose(list(graph.signs))] = np.arange(graph.tiles)
    return {
        "grid": grid[None],
        "start": pose(graph.start, LEFT)[None],
        "home": pose(graph.home, NEUTRAL)[None],
        "all_pills": bitset.pack(points > 0),
        "power_pills": bitset.pack(points == POWER_PILL_POINTS),
        "all_points": points.sum(axis=1),
        "tile_points": points,
        "is_junction": by_tile(is_junction) == 1,
        "pill_rank": by_tile([graph.rank.get(place, len(graph.rank)) for place in graph.signs]),
        "node": first_node + node,
        "course": course,
        "x": graph.xy[node, 0],
        "y": graph.xy[node, 1],
        "step": step,
        "obeyed": np.where(is_option, step, NO_POSE),
        "wander": np.take_along_axis(step, drawn, axis=1),
        "reverse": np.where(behind >= 0, pose(behind, _OPPOSITE[course]), here),
        "exits": is_open @ (1 << moves),
        "options": is_option @ (1 << moves),
        "is_fork": is_fork,
        "homeward": step[np.arange(len(node)), homeward],
        "tile": np.where(on_tile, node, tiles),
        "points": np.where(on_tile, points[0, node * on_tile], 0),
        "ends": np.array(graph.ends),
        "to_ends": np.array(graph.to_ends),
    }
