"""Shortest distances in a map, in NumPy, for tables."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

UNREACHABLE = -1


def distances(neighbours: NDArray[np.int64], sources: Sequence[int]) -> NDArray[np.int16]:
    """[node, source] least numbers of edges, by one breadth-first search from all sources at once.

    Row `n` of `neighbours` lists the nodes next to `n`, padded with -1.
    """
    found = np.full((len(neighbours), len(sources)), UNREACHABLE, np.int16)
    node, source = np.asarray(sources), np.arange(len(sources))
    found[node, source] = distance = 0
    while len(node):
        distance += 1
        frontier = []
        for reached in neighbours[node].T:
            new = (reached >= 0) & (found[reached, source] == UNREACHABLE)
            found[reached[new], source[new]] = distance
            frontier.append(reached[new] * len(sources) + source[new])
        node, source = np.divmod(np.unique(np.concatenate(frontier)), len(sources))
    return found
