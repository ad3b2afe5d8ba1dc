"""The look-up tables of a game's mazes, which the rules and the agents read.

A character's whole position is one number, its *pose*: the node that it stands on (see `graph`),
together with its *heading*, the direction of the step that led there. A ghost that has not moved
yet has the heading neutral. A ghost's *options* are the open directions other than straight back,
and a *fork* is a pose with more than one option.

Nodes and poses are numbered across all the mazes of a game, and tiles within their own maze.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike, NDArray

from jaxgames.ops import bitset
from jaxgames.ops.graph import distances
from jaxgames.ops.table import Table
from jaxgames.pacman.maze.directions import DOWN, LEFT, MOVES, NEUTRAL, OPPOSITE, UP
from jaxgames.pacman.maze.distances import Distances, Ints, distances_in
from jaxgames.pacman.maze.graph import NO_NODE, Graph, place_of
from jaxgames.pacman.maze.text import PILL, POWER_PILL, Drawing, read_drawing

DRAWS = 12  # a random draw is a number below this, which every number of options divides
NO_POSE = -1
MOST_MAZES = 16
PILL_POINTS, POWER_PILL_POINTS = 10, 50


@dataclass(frozen=True, eq=False)
class Mazes:
    """The mazes of one game, which its levels go through in turn."""

    drawings: tuple[Drawing, ...]
    count: int
    tiles: int  # the most that one maze has; as a tile's number, it stands for no tile
    size: tuple[int, int]  # the bounds on x and y

    start: Table  # [maze] Ms Pac-Man's first pose
    home: Table  # [maze] the ghosts' first pose
    all_pills: Table  # [maze, words] the bit set of tiles with a pill or a power pill
    power_pills: Table  # [maze, words] the bit set of tiles with a power pill
    all_points: Table  # [maze] what all its pills and power pills are worth
    tile_points: Table  # [maze, tile] what a tile holds in a full maze: 0, 10 or 50
    is_junction: Table  # [maze, tile] whether three or four directions are open
    grid: Table  # [maze, row, column] the tile there, or `tiles` for a wall
    pill_rank: Table  # [maze, tile] the lower rank wins a tie between equally near pills

    node: Table  # [pose]
    heading: Table  # [pose]
    x: Table  # [pose]
    y: Table  # [pose]
    tile: Table  # [pose] the tile there, or `tiles` between tiles
    points: Table  # [pose] what its tile holds in a full maze
    exits: Table  # [pose] the open directions, as a bit set
    options: Table  # [pose] the exits without the way back, unless that is the only one
    is_fork: Table  # [pose] whether it has several options; a maze with no junction gets one too
    step: Table  # [pose, move] her next pose; at neutral or a wall she goes straight on if she can
    ghost_step: Table  # [pose, move] a ghost's next pose, or NO_POSE if the move is not an option
    random_step: Table  # [pose, draw] the next pose by option number `draw % options`
    homeward_step: Table  # [pose] the next pose on a shortest way home
    reverse: Table  # [pose] the pose on the previous node, facing away from this one

    tile_distance: Distances  # [node, tile] the path distance
    ends: Table  # [node, 2] the tiles that the node lies between; for a tile, itself twice
    to_ends: Table  # [node, 2] the steps to those tiles

    def as_option(self) -> list[str] | None:
        """Return a `mazes` option that gives these mazes without their files; None for our own."""
        if self.drawings == _competition_drawings():
            return None
        return [drawing.as_text() for drawing in self.drawings]

    def distance(self, pose: jax.Array, target: jax.Array) -> jax.Array:
        """Return the int32 path distances between poses, whose shapes must broadcast."""
        # Going by way of the target's two tiles makes the table a quarter of the size.
        a, b = self.node[pose], self.node[target]
        via = [self.tile_distance[a, self.ends[b, end]] + self.to_ends[b, end] for end in (0, 1)]
        same_ends = (self.ends[a, 0] == self.ends[b, 0]) & (self.ends[a, 1] == self.ends[b, 1])
        direct = jnp.abs(self.to_ends[a, 0] - self.to_ends[b, 0])
        return jnp.where(same_ends, direct, jnp.minimum(*via))

    def is_on_tile(self, pose: jax.Array) -> jax.Array:
        """Return whether each pose is on a tile, and not between two."""
        return self.tile[pose] < self.tiles

    def place(self, pose: jax.Array) -> jax.Array:
        """Return float32[..., 2]: each pose's row and column, with a fraction between tiles."""
        return jnp.stack(place_of(self.x[pose], self.y[pose]), axis=-1, dtype=jnp.float32)

    def place_on_host(self, pose: int) -> tuple[float, float]:
        """Return the `place` of one pose without calling JAX, for drawing."""
        return place_of(float(self.x.array[pose]), float(self.y.array[pose]))


def unpack_pills_on_host(pills: ArrayLike) -> NDArray[np.bool_]:
    """Return bool[32 * words], by tile, from a state's `pills`, without calling JAX."""
    return np.unpackbits(np.array(pills, "<u4").view(np.uint8), bitorder="little") == 1


def load_mazes(given: object = None) -> Mazes:
    """Return the tables of some mazes. The same mazes give the same object.

    Args:
        given: A maze's file or text, or a list of those. None gives the four mazes of the CEC 2011
            competition.
    """
    if given is None:
        return _build_mazes(_competition_drawings())
    files = given if isinstance(given, list | tuple) else [given]
    if not 1 <= len(files) <= MOST_MAZES:
        raise ValueError(f"a game has 1 to {MOST_MAZES} mazes, got {len(files)}")
    return _build_mazes(tuple(map(read_drawing, files)))


@functools.cache
def _competition_drawings() -> tuple[Drawing, ...]:
    files = sorted((Path(__file__).parent / "data").glob("maze_*.txt"))
    return tuple(map(read_drawing, files))


@functools.cache
def _build_mazes(drawings: tuple[Drawing, ...]) -> Mazes:
    """Work out each maze's rows of the tables, and put them end to end."""
    graphs = [Graph(drawing) for drawing in drawings]
    tiles = max(graph.tiles for graph in graphs)
    grid_shape = np.max([graph.shape for graph in graphs], axis=0)
    width, height = np.max([graph.size for graph in graphs], axis=0).tolist()

    parts, first_node, first_pose = [], 0, 0
    for graph in graphs:
        by_pose = _pose_tables(graph, first_node, first_pose, tiles)
        by_node = {"ends": np.array(graph.ends), "to_ends": np.array(graph.to_ends)}
        parts.append(_tile_tables(graph, tiles, grid_shape) | by_pose | by_node)
        first_node += len(graph.xy)
        first_pose += len(by_pose["node"])
    tables = {name: Table(np.concatenate([part[name] for part in parts])) for name in parts[0]}
    tile_distance = distances_in(graphs, tiles)
    return Mazes(
        drawings, len(graphs), tiles, size=(width, height), tile_distance=tile_distance, **tables
    )


def _tile_points(graph: Graph) -> Ints:
    worth = {PILL: PILL_POINTS, POWER_PILL: POWER_PILL_POINTS}
    return np.array([worth.get(sign, 0) for sign in graph.signs.values()])


def _junctions(graph: Graph) -> NDArray[np.bool_]:
    return np.asarray((graph.next_tiles != NO_NODE).sum(axis=1) > 2)


def _tile_tables(graph: Graph, tiles: int, grid_shape: Ints) -> dict[str, NDArray[np.generic]]:
    """Return one maze's row of each table about tiles, padded to the size of the largest maze."""

    def padded_row(values: Sequence[int] | NDArray[np.generic]) -> Ints:
        return np.pad(np.asarray(values, int), (0, tiles - graph.tiles))[None]

    points = padded_row(_tile_points(graph))
    ranks = [graph.pill_rank.get(place, len(graph.pill_rank)) for place in graph.signs]
    grid = np.full(grid_shape, tiles)
    grid[*np.transpose(list(graph.signs))] = np.arange(graph.tiles)
    return {
        "grid": grid[None],
        "all_pills": bitset.pack(points > 0),
        "power_pills": bitset.pack(points == POWER_PILL_POINTS),
        "all_points": points.sum(axis=1),
        "tile_points": points,
        "is_junction": padded_row(_junctions(graph)) == 1,
        "pill_rank": padded_row(ranks),
    }


def _list_poses(graph: Graph) -> tuple[Ints, Ints]:
    """Return the node and the heading of each pose that can occur.

    A corridor's poses lie side by side, which keeps a character's next table entries in the cache
    line of its last.
    """
    occurs = np.pad(graph.neighbours != NO_NODE, ((0, 0), (0, 1)))[:, OPPOSITE]  # [node, heading]
    occurs[graph.start, LEFT] = occurs[graph.home, NEUTRAL] = True
    node, heading = np.nonzero(occurs)
    x, y = graph.xy[node].T
    column_if_vertical = np.where(np.isin(heading, (UP, DOWN)), x, 0)
    order = np.lexsort((x, y, column_if_vertical, heading))
    return node[order], heading[order]


def _pose_tables(
    graph: Graph, first_node: int, first_pose: int, tiles: int
) -> dict[str, NDArray[np.generic]]:
    """Return one maze's rows of each table about poses, numbering from the given firsts."""
    node, heading = _list_poses(graph)
    each, moves, back = np.arange(len(node)), np.arange(MOVES), OPPOSITE[heading]
    here = first_pose + each
    pose_at = np.zeros((len(graph.xy), MOVES), int)  # [node, heading]
    pose_at[node, heading] = here

    next_node = np.pad(graph.neighbours, ((0, 0), (0, 1)), constant_values=NO_NODE)[node]
    is_open = next_node != NO_NODE  # [pose, move]
    ahead, behind = next_node[each, heading], next_node[each, back]
    straight_on = np.where(ahead != NO_NODE, pose_at[ahead, heading], here)
    step = np.where(is_open, pose_at[next_node, moves], straight_on[:, None])

    is_option = is_open & (moves != back[:, None])
    is_option |= is_open & ~is_option.any(axis=1, keepdims=True)  # a dead end turns a ghost round
    option_count = is_option.sum(axis=1)
    options_first = np.argsort(~is_option, axis=1, kind="stable")
    drawn_move = np.take_along_axis(options_first, np.arange(DRAWS) % option_count[:, None], axis=1)
    # Searches plan from fork to fork, so in a mere corridor or ring the first tile counts as one.
    is_fork = (option_count > 1) | ((node == 0) & ~_junctions(graph).any())

    to_home = distances(graph.neighbours, [graph.home])[:, 0]
    homeward_move = np.where(is_open, to_home[next_node], np.inf).argmin(axis=1)
    on_tile = node < graph.tiles
    return {
        "start": pose_at[[graph.start], LEFT],
        "home": pose_at[[graph.home], NEUTRAL],
        "node": first_node + node,
        "heading": heading,
        "x": graph.xy[node, 0],
        "y": graph.xy[node, 1],
        "tile": np.where(on_tile, node, tiles),
        "points": np.where(on_tile, _tile_points(graph)[node * on_tile], 0),
        "exits": is_open @ (1 << moves),
        "options": is_option @ (1 << moves),
        "is_fork": is_fork,
        "step": step,
        "ghost_step": np.where(is_option, step, NO_POSE),
        "random_step": np.take_along_axis(step, drawn_move, axis=1),
        "homeward_step": step[each, homeward_move],
        "reverse": np.where(behind != NO_NODE, pose_at[behind, back], here),
    }
