"""A run's learning curve."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from jaxgames.io.formats import Record

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def learning_curve(metrics: Sequence[Record], title: str) -> "Figure":
    """Plot a run's results in training and in evaluation, and its loss if it logs one.

    Args:
        metrics: The run's rows. A line is their mean over the seeds, and a band is their range.
        title: The figure's title.
    """
    from matplotlib.figure import Figure

    names = metrics[0].keys() if metrics else ()
    figure = Figure(figsize=(9, 3.5), layout="constrained")
    results, *others = figure.subplots(1, 2 if "loss" in names else 1, squeeze=False)[0]
    result = "win_rate" if "win_rate" in names else "score"
    _plot(results, metrics, result, "in training, exploring", "-")
    _plot(results, metrics, f"evaluation_{result}", "in evaluation, on fresh games", "o-")
    results.set_ylabel(result.replace("_", " "))
    results.legend()
    for axes in others:
        _plot(axes, metrics, "loss", "loss", "-")
        axes.set_ylabel("loss")
    figure.suptitle(title, parse_math=False)
    return figure


def _plot(axes: "Axes", metrics: Sequence[Record], name: str, label: str, style: str) -> None:
    by_steps: dict[int, list[float]] = {}
    for row in metrics:
        if row.get(name) is not None:
            by_steps.setdefault(row["steps"], []).append(row[name])
    steps, values = list(by_steps), by_steps.values()
    (line,) = axes.plot(steps, [np.mean(each) for each in values], style, label=label)
    low, high = [min(each) for each in values], [max(each) for each in values]
    axes.fill_between(steps, low, high, color=line.get_color(), alpha=0.25, linewidth=0)
    axes.set_xlabel("decisions")
    axes.grid(alpha=0.3)
