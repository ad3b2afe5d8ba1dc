"""The table of path distances from every node of the mazes to their tiles."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from jaxgames.ops.graph import distances
from jaxgames.ops.table import Table
from jaxgames.pacman.maze.graph import Graph

MOST_ENTRIES = 2**23  # of a table with a row for every node; the competition's mazes need a fifth

type Ints = NDArray[np.int64]


class Distances:
    """Path distances, indexed as a `Table` is: by [node] or by [node, tile].

    A large maze has up to seven nodes to a tile, and a row for each would take hundreds of
    megabytes in every compiled program. There, only the tiles have rows, and a look-up takes the
    shorter way through the two tiles that a node lies between.

    Args:
        from_tiles: [row, tile] the distances from each tile of all the mazes.
        rows: [node, 2] the rows of the tiles that each node lies between.
        steps: [node, 2] the steps from the node to those tiles.
    """

    def __init__(self, from_tiles: NDArray[np.int16], rows: Ints, steps: Ints) -> None:
        self._from_tiles, self._rows, self._steps = Table(from_tiles), Table(rows), Table(steps)
        self._is_small = len(rows) * from_tiles.shape[1] <= MOST_ENTRIES

    def __getitem__(self, index: jax.Array | tuple[jax.Array, jax.Array]) -> jax.Array:
        if self._is_small:
            return self._from_nodes[index]
        node, *tile = index if isinstance(index, tuple) else (index,)
        ways = []
        for end in (0, 1):
            steps = self._steps[node, end] if tile else self._steps[node, end][..., None]
            ways.append(steps + self._from_tiles[self._rows[node, end], *tile])
        return jnp.minimum(*ways)

    def of_nodes(self, nodes: NDArray[np.integer]) -> NDArray[np.int16]:
        """Return the [..., tile] distances from some nodes, in NumPy."""
        rows, steps = self._rows.array[nodes], self._steps.array[nodes].astype(np.int16)
        first, second = (
            self._from_tiles.array[rows[..., end]].astype(np.int16) + steps[..., end, None]
            for end in (0, 1)
        )
        return np.minimum(first, second)

    def to_tiles(self, tiles: Ints, counts: Ints) -> "Distances":
        """Return a smaller table, indexed by [node, n], of the distances to some tiles alone.

        Args:
            tiles: [maze, n] the tiles to keep.
            counts: [maze] how many tiles each maze has.
        """
        parts = np.split(self._from_tiles.array, np.cumsum(counts)[:-1])
        chosen = [part[:, own] for part, own in zip(parts, tiles, strict=True)]
        rows, steps = self._rows.array.astype(int), self._steps.array.astype(int)
        return Distances(np.concatenate(chosen, dtype=np.int16), rows, steps)

    @functools.cached_property
    def _from_nodes(self) -> Table:
        return Table(self.of_nodes(np.arange(len(self._rows.array))))


def distances_in(graphs: list[Graph], tiles: int) -> Distances:
    """Return the path distances of some mazes, of which the largest has so many tiles."""
    from_tiles = np.zeros((sum(graph.tiles for graph in graphs), tiles), np.int16)
    rows, first_row = [], 0
    for graph in graphs:
        own = distances(graph.next_tiles, range(graph.tiles), graph.to_next_tiles)
        from_tiles[first_row : first_row + graph.tiles, : graph.tiles] = own
        rows.append(first_row + np.array(graph.ends))
        first_row += graph.tiles
    steps = np.concatenate([graph.to_ends for graph in graphs])
    return Distances(from_tiles, np.concatenate(rows), steps)
