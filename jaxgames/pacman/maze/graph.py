"""One maze as a graph of nodes, in the coordinates of the competition's simulator.

A *node* is a point that a character can stand on. Every open tile is one, and three more lie
between neighbouring tiles. A tunnel, which joins the left edge to the right, has five.
"""

import jax
import numpy as np

from jaxgames.pacman.maze.directions import DIRECTIONS, DOWN, OFFSETS, OPPOSITE, RIGHT
from jaxgames.pacman.maze.text import PILL, POWER_PILL, WALL, Drawing, Place, Tile

TILE_STEPS = 4  # from one tile to the next
NO_NODE = -1

_FIRST_X, _FIRST_Y = 3, 5  # of the tile in row 0 and column 0

type Point = tuple[int, int]  # x and y


def place_of[N: (float, jax.Array)](x: N, y: N) -> tuple[N, N]:
    """Return the row and the column of a point. They have a fraction between tiles."""
    return (y - _FIRST_Y) / TILE_STEPS, (x - _FIRST_X) / TILE_STEPS


def _point_of(row: float, column: float) -> Point:
    return round(TILE_STEPS * column) + _FIRST_X, round(TILE_STEPS * row) + _FIRST_Y


class Graph:
    """The nodes and edges of one maze. The open tiles are its first nodes, in reading order.

    Attributes:
        signs: What is drawn on each open tile, by row and column.
        tiles: The number of open tiles.
        shape: The numbers of rows and columns.
        size: The bounds on x and y. A tunnel wraps x round.
        xy: [node, 2] the coordinates of each node.
        neighbours: [node, direction] the next node, or `NO_NODE` at a wall.
        ends: [node, 2] the tiles that a node lies between; for a tile, itself twice.
        to_ends: [node, 2] the steps to those tiles.
        next_tiles: [tile, direction] the next tile, or `NO_NODE` at a wall.
        to_next_tiles: [tile, direction] the steps to that tile.
        start: The node on which Ms Pac-Man starts.
        home: The node on which the ghosts start.
        pill_rank: The position of each tile that the drawing's `order` lines list.
    """

    def __init__(self, drawing: Drawing) -> None:
        height, width = self.shape = len(drawing.rows), len(drawing.rows[0])
        self.size = (TILE_STEPS * width + 2, TILE_STEPS * height + 6)
        self.signs = {
            (row, column): sign
            for row, signs in enumerate(drawing.rows)
            for column, sign in enumerate(signs)
            if sign != WALL
        }
        self.tiles = len(self.signs)

        self._nodes = {_point_of(*place): tile for tile, place in enumerate(self.signs)}
        self.ends = [(tile, tile) for tile in range(self.tiles)]
        self.to_ends = [(0, 0)] * self.tiles
        self.next_tiles = np.full((self.tiles, len(DIRECTIONS)), NO_NODE)
        self.to_next_tiles = np.full((self.tiles, len(DIRECTIONS)), TILE_STEPS)
        for row, column in self.signs:
            self._connect((row, column), (row, (column + 1) % width), RIGHT)
            self._connect((row, column), (row + 1, column), DOWN)

        self.start = self._node_at(drawing, "start", drawing.start)
        self.home = self._node_at(drawing, "home", drawing.home)
        self.xy = np.array(list(self._nodes))
        self.neighbours = np.array([self._neighbours_of(point) for point in self._nodes])
        if self.tiles < 3 or not {PILL, POWER_PILL} & set(self.signs.values()):
            raise ValueError(f"{drawing.source}: a maze needs a pill, and three tiles at least")
        self.pill_rank = {place: rank for rank, place in enumerate(drawing.pill_order)}

    def _moved(self, point: Point, direction: int) -> Point:
        dx, dy = OFFSETS[direction]
        return (point[0] + dx) % self.size[0], point[1] + dy

    def _neighbours_of(self, point: Point) -> list[int]:
        return [self._nodes.get(self._moved(point, way), NO_NODE) for way in DIRECTIONS.tolist()]

    def _connect(self, origin: Tile, target: Tile, direction: int) -> None:
        """Add the nodes between an open tile and the next one, if that is open too."""
        if target not in self.signs:
            return
        between = [self._moved(_point_of(*origin), direction)]
        while (following := self._moved(between[-1], direction)) != _point_of(*target):
            between.append(following)

        first, last = self._nodes[_point_of(*origin)], self._nodes[_point_of(*target)]
        length = len(between) + 1
        for tile, way, other in ((first, direction, last), (last, OPPOSITE[direction], first)):
            self.next_tiles[tile, way], self.to_next_tiles[tile, way] = other, length
        for steps, point in enumerate(between, 1):
            self._nodes[point] = len(self._nodes)
            self.ends.append((first, last))
            self.to_ends.append((steps, length - steps))

    def _node_at(self, drawing: Drawing, name: str, place: Place) -> int:
        """Return the node of the start or the home, and refuse a place that has no node."""
        if _point_of(*place) not in self._nodes:
            where = f"row {place[0]:g}, column {place[1]:g}"
            raise drawing.error(name, f"the {name} at {where} is not in a corridor")
        return self._nodes[_point_of(*place)]
