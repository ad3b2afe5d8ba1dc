"""A run's learning curve."""

from typing import TYPE_CHECKING

import numpy as np

from jaxgames.learn.runs.folder import Row

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def learning_curve(metrics: list[Row], title: str) -> "Figure":
    """Results in training and in evaluation, and the loss. Bands show the range over the seeds."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.5), layout="constrained")
    results, losses = figure.subplots(1, 2)
    result = "win_rate" if metrics and "win_rate" in metrics[0] else "score"
    lines = [
        (results, result, "in training, exploring", "-"),
        (results, f"evaluation_{result}", "greedy, on fresh games", "o-"),
        (losses, "loss", "loss", "-"),
    ]
    for axes, name, label, style in lines:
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
    results.set_ylabel(result.replace("_", " "))
    results.legend()
    losses.set_ylabel("loss")
    figure.suptitle(title, parse_math=False)
    return figure
