"""The rows of a run's metrics: making them from a chunk's result, and reading them from a file."""

import json
from pathlib import Path

import jax
import numpy as np

from jaxgames.io.formats import Fields, Record, check_fields
from jaxgames.learn.job import Job
from jaxgames.learn.runs.state import ChunkResult

METRICS = "metrics.jsonl"  # the name of a run folder's file of metrics

type Row = Record  # the figures of one chunk and seed, by name; None where no game ended

_ROW: Fields = {"steps": int, "seed": int, "games": int}
_RESULTS = ("win_rate", "score")


def result_name(job: Job) -> str:
    """Return the name of the figure that says how well a side plays."""
    return "win_rate" if job.player.env.wins_and_losses else "score"


def mean_result(job: Job, total_score: float, games: float) -> float | None:
    """Return the learner's win rate or side 0's mean score, given the sum of side 0's scores."""
    if not games:
        return None
    env, mean = job.player.env, total_score / games
    is_second = job.player.side != env.sides[0]
    return float(1 - mean if env.wins_and_losses and is_second else mean)


def rows_of(job: Job, steps: int, results: ChunkResult) -> list[Row]:
    """Return a row for each seed, given a chunk's results as NumPy arrays with an axis of seeds."""
    name, labels, rows = result_name(job), job.opponents.labels, []
    for taken in results.metrics.keys() & {*_ROW, *_RESULTS}:
        raise ValueError(f"the runner logs {taken!r} itself; rename {job.learner.name}'s metric")
    for index, seed in enumerate(job.config.all_seeds):
        own = jax.tree.map(lambda x, index=index: x[index], results)
        row: Row = {"steps": steps, "seed": seed, "games": int(own.finished.sum())}
        row[name] = mean_result(job, own.score.sum(), own.finished.sum())
        if len(labels) > 1:
            for label, score, games in zip(labels, own.score, own.finished, strict=True):
                row[f"{name}/{label}"] = mean_result(job, score, games)
        rows.append(row | {key: float(value) for key, value in own.metrics.items()})
    return rows


def first_not_finite(results: ChunkResult) -> str | None:
    """Return the name of a metric that is NaN or infinite, or "weights" if they are, or None."""
    for name, values in results.metrics.items():
        if not np.isfinite(np.asarray(values)).all():
            return name
    return None if results.weights_are_finite.all() else "weights"


def as_lines(rows: list[Row]) -> bytes:
    """Return rows as they are written in the file, with one JSON object on each line."""
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def read_metrics(folder: Path) -> list[Row]:
    """Read the rows of a run folder's metrics, without a last line that a crash cut short."""
    file, rows = folder / METRICS, []
    lines = (file.read_bytes() if file.exists() else b"").split(b"\n")
    for number, line in enumerate(lines, 1):
        try:
            rows += [_parse_row(file, line)] if line.strip() else []
        except ValueError:
            if number < len(lines):
                raise ValueError(f"{file}, line {number} is damaged; mend or remove it") from None
    return rows


def _parse_row(file: Path, line: bytes) -> Row:
    check_fields(file, row := json.loads(line), _ROW)
    has_result = any(name in row for name in _RESULTS)
    if not (has_result and all(isinstance(value, int | float | None) for value in row.values())):
        raise ValueError(f"{file} has a row that is not all figures")
    return row
