"""The results of benchmarks as lines of text, as JSON and as a plot."""

import json
import math
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, TextIO, TypedDict

from jaxgames.bench.run import Row
from jaxgames.bench.timing import hardware
from jaxgames.io.files import write_atomically, write_picture

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CURVES_IN_A_PANEL = 10
_PREFIXES = ("", "k", "M", "G", "T")


class Report(TypedDict):
    """The contents of bench.json."""

    hardware: str
    results: list[Row]


def report(rows: Iterable[Row], out: Path, lines: TextIO) -> Report:
    """Print and store each result as soon as it is measured, and then plot them all.

    Args:
        rows: The results, from `run.measure`.
        out: The folder for bench.json and scaling.png.
        lines: The stream to print to.

    Returns:
        What bench.json holds.
    """
    out.mkdir(parents=True, exist_ok=True)
    record = Report(hardware=hardware(), results=[])
    print(f"{record['hardware']}; the median and range of a few samples", file=lines)
    for row in rows:
        record["results"].append(row)
        write_atomically(out / "bench.json", json.dumps(record, indent=1).encode())
        print(f"{row['name']:50}{row['games']:>10,}  {_figures_text(row)}", file=lines, flush=True)
    write_picture(out / "scaling.png", scaling_plot(record))
    return record


def scaling_plot(record: Report) -> "Figure":
    """Return a plot of rates against the number of games.

    It shows the cases that were measured at several sizes or, if there are none, all of them.
    """
    from matplotlib.figure import Figure

    by_label: dict[str, list[Row]] = {}
    for row in record["results"]:
        if "skipped" not in row:
            by_label.setdefault(f"{row['name']} ({row['unit']})", []).append(row)
    curves = {label: rows for label, rows in by_label.items() if len(rows) > 1} or by_label
    panel_count = max(1, math.ceil(len(curves) / _CURVES_IN_A_PANEL))
    figure = Figure(figsize=(9, 0.4 + 3.2 * panel_count), layout="constrained")
    figure.suptitle(record["hardware"], parse_math=False)
    panels = figure.subplots(panel_count, squeeze=False)[:, 0]
    for index, (label, rows) in enumerate(curves.items()):
        axes, sizes = panels[index // _CURVES_IN_A_PANEL], [row["games"] for row in rows]
        lows, highs = [row["low"] for row in rows], [row["high"] for row in rows]
        axes.loglog(sizes, [row["rate"] for row in rows], "o-", label=label.replace("$", r"\$"))
        axes.fill_between(sizes, lows, highs, alpha=0.25)
        axes.set(xlabel="games", ylabel="a second")
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize="small")
    return figure


def _figures_text(row: Row) -> str:
    """Return a row's rate, compile time and memory in columns, or why it was skipped."""
    if "skipped" in row:
        return f"skipped: {row['skipped']}"
    rate, low, high = map(_abbreviate, (row["rate"], row["low"], row["high"]))
    speed, memory = f"{rate:>6} {row['unit']}/s ({low} to {high})", _abbreviate(row["peak_bytes"])
    return f"{speed:40}compile {row['compile_seconds']:4.1f} s  {memory:>6}B"


def _abbreviate(number: float) -> str:
    """Return a number to three significant digits with an SI prefix, such as "24.3M"."""
    rounded = float(f"{number:.3g}")  # so that 999,900 becomes 1M
    thousands = int(math.log10(max(rounded, 1)) // 3)
    return f"{number / 1000**thousands:.3g}{_PREFIXES[thousands]}"
