"""A benchmark's results as lines of text, as JSON and as a plot."""

import json
import math
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from jaxgames.bench.run import Row
from jaxgames.bench.timing import hardware
from jaxgames.io.files import write_atomically, write_picture

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LINES_IN_A_PANEL = 10
_RATES = ("rate", "low", "high")


def report(rows: Iterable[Row], out: Path, lines: TextIO) -> dict[str, Any]:
    """Print and store each row as it comes, and then draw them all."""
    out.mkdir(parents=True, exist_ok=True)
    record: dict[str, Any] = {"hardware": hardware(), "results": []}
    print(f"{record['hardware']}; the median and range of a few samples", file=lines)
    for row in rows:
        record["results"].append(row)
        write_atomically(out / "bench.json", json.dumps(record, indent=1).encode())
        print(f"{row['name']:50}{row['games']:>10,}  {_as_text(row)}", file=lines, flush=True)
    write_picture(out / "scaling.png", scaling_plot(record))
    return record


def _as_text(row: Row) -> str:
    if "skipped" in row:
        return f"skipped: {row['skipped']}"
    rate, low, high = (_short(row[name]) for name in _RATES)
    speed = f"{rate:>6} {row['unit']}/s ({low} to {high})"
    return f"{speed:40}compile {row['compile_seconds']:4.1f} s  {_short(row['peak_bytes']):>6}B"


def _short(number: float) -> str:
    power = max(0, int(math.log10(max(float(f"{number:.3g}"), 1)) // 3))
    return f"{number / 1000**power:.3g}{' kMGT'[power].strip()}"


def scaling_plot(record: dict[str, Any]) -> "Figure":
    """Rates against the number of games, for the cases that have several, or else for all."""
    from matplotlib.figure import Figure

    by_name: dict[str, list[Row]] = {}
    for row in (row for row in record["results"] if "rate" in row):
        by_name.setdefault(f"{row['name']} ({row['unit']})", []).append(row)
    curves = [each for each in by_name.items() if len(each[1]) > 1] or list(by_name.items())
    panels = max(1, math.ceil(len(curves) / _LINES_IN_A_PANEL))
    figure = Figure(figsize=(9, 0.4 + 3.2 * panels), layout="constrained")
    figure.suptitle(record["hardware"], parse_math=False)
    grid = figure.subplots(panels, squeeze=False)[:, 0]
    for index, (name, rows) in enumerate(curves):
        axes = grid[index // _LINES_IN_A_PANEL]
        sizes, rates, lows, highs = ([row[k] for row in rows] for k in ("games", *_RATES))
        axes.loglog(sizes, rates, "o-", label=name.replace("$", r"\$"))
        axes.fill_between(sizes, lows, highs, alpha=0.25)
        axes.set(xlabel="games", ylabel="a second")
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize="small")
    return figure
