"""Shortest distances in a map, in NumPy, for tables."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

UNREACHABLE = -1


def distances(
    neighbours: NDArray[np.int64], sources: Sequence[int], lengths: ArrayLike = 1
) -> NDArray[np.int16]:
    """Return the [node, source] lengths of shortest paths, or `UNREACHABLE` where there is none.

    Row `n` of `neighbours` lists the nodes next to `n`, padded with -1, and `lengths` broadcasts to
    the same shape. This is Dijkstra's search with a bucket for each distance (Dial 1969), from all
    sources at once.
    """
    count = len(sources)
    found = np.full(len(neighbours) * count, UNREACHABLE, np.int16)
    edges = {
        length: np.where(np.equal(lengths, length), neighbours, -1).astype(np.int32)
        for length in np.unique(lengths).tolist()
    }
    buckets = {0: [np.asarray(sources) * count + np.arange(count)]}  # of indices into `found`
    while buckets:
        distance = min(buckets)
        entries = np.concatenate(buckets.pop(distance), dtype=np.int32)
        entries = np.sort(entries[found[entries] == UNREACHABLE])
        entries = entries[np.diff(entries, prepend=-1) > 0]  # far quicker than `np.unique`
        found[entries] = distance
        node, source = np.divmod(entries, count)
        for length, ends in edges.items():
            reached = (ends[node] * count + source[:, None]).ravel()
            if len(reached := reached[reached >= 0]):
                buckets.setdefault(distance + length, []).append(reached)
    return found.reshape(-1, count)
