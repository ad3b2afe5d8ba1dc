"""Helpers for timing our work beside a peer library's, in one process on one core."""

import os
import statistics

from jaxgames.bench.timing import Stopwatch, hardware


def begin() -> None:
    """Pin the process to one core, and print the hardware. Call it before JAX starts threads."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    print(hardware())


def compare(name: str, ours: Stopwatch, peer_name: str, peer: Stopwatch, pairs: int = 7) -> None:
    """Print the median rate of each, and the median and range of our rate over the peer's.

    The two are sampled in turn, `pairs` times, and each pair of samples gives one ratio. So a
    change in the machine's speed affects both alike.
    """
    samples = [(ours.sample(), peer.sample()) for _ in range(pairs)]
    own_rate, peer_rate = (statistics.median(rates) / 1e6 for rates in zip(*samples, strict=True))
    ratios = sorted(own / theirs for own, theirs in samples)
    print(
        f"{name:44}{own_rate:7.3g}M/s  {peer_name:8}{peer_rate:8.3g}M/s  "
        f"{statistics.median(ratios):.1f} times ({ratios[0]:.1f} to {ratios[-1]:.1f})",
        flush=True,
    )
