"""Tournaments, in which every agent of one side plays a match against each of the other's."""

import csv
import functools
import io
import itertools
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import jax
import numpy as np

from jaxgames.arena.match import check_games, check_seed, play_match
from jaxgames.arena.placement import check_device
from jaxgames.arena.recording import Recording
from jaxgames.arena.result import MatchResult, score_as_text
from jaxgames.arena.tournament_folder import StoredMatch, TournamentFolder
from jaxgames.core.agent import Agent
from jaxgames.core.env import Env
from jaxgames.io.describe import seeds_played
from jaxgames.io.files import write_atomically, write_picture

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Tournament:
    """The results of a tournament, which print as a table of the first side's mean scores."""

    rows: tuple[str, ...]  # the labels of the first side's agents
    columns: tuple[str, ...]  # the labels of the second side's agents
    results: Mapping[tuple[str, str], MatchResult]  # by row and column
    # For each label whose agent came from a run with several seeds, the seed that played.
    seeds: Mapping[str, int] = field(default_factory=dict)

    def average(self, column: str) -> tuple[float, float, float]:
        """Return the mean score down a column, and the low and high ends of its 95% interval.

        All the matches have the same seed, so games with the same number are not independent.
        They are averaged first, and the interval is that of those averages.
        """
        matches = [self.results[row, column] for row in self.rows]
        first, scores = matches[0], np.mean([match.scores for match in matches], axis=0)
        pooled = MatchResult(
            first.sides, first.wins_and_losses, scores, first.lengths, first.truncated
        )
        return pooled.mean, *pooled.interval

    def __repr__(self) -> str:
        def cell(*figures: float) -> str:
            return "{} ({} to {})".format(*map(self._score_text, figures))

        table = [["", *self.columns]]
        for row in self.rows:
            matches = [self.results[row, column] for column in self.columns]
            table.append([row, *(cell(match.mean, *match.interval) for match in matches)])
        table.append(["Average", *(cell(*self.average(column)) for column in self.columns)])
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["   ".join(map(str.ljust, line, widths)).rstrip() for line in table]
        return "\n".join(lines + [f"{name} is seed {seed}" for name, seed in self.seeds.items()])

    def as_csv(self) -> str:
        """Return the results as CSV text, with a header and then one line for each match."""
        text, sides = io.StringIO(), self._first_match.sides
        writer = csv.writer(text)
        writer.writerow([*sides, "games", "mean", "low", "high", "mean_length", "truncated"])
        for labels, match in self.results.items():
            figures = match.mean, *match.interval, match.lengths.mean(), match.truncated.sum()
            writer.writerow([*map(_escape_formula, labels), len(match.scores), *figures])
        return text.getvalue()

    def heat_map(self) -> "Figure":
        """Return a matplotlib figure of the table of mean scores."""
        from matplotlib.figure import Figure

        means = np.array([[self.results[r, c].mean for c in self.columns] for r in self.rows])
        size = 3 + 1.2 * len(self.columns), 2 + 0.6 * len(self.rows)
        figure = Figure(figsize=size, layout="constrained")
        axes = figure.subplots()
        image = axes.imshow(means, cmap="YlOrBr", aspect="auto")
        axes.set_yticks(range(len(self.rows)), self.rows, parse_math=False)
        axes.set_xticks(
            range(len(self.columns)), self.columns, parse_math=False, rotation=20, ha="right"
        )
        for (y, x), mean in np.ndenumerate(means):
            is_dark = mean > means.min() + 0.6 * np.ptp(means)
            colour = "white" if is_dark else "black"
            axes.text(x, y, self._score_text(mean), ha="center", va="center", color=colour)
        axes.set(ylabel=self._first_match.sides[0], xlabel=self._first_match.sides[1])
        figure.colorbar(image, label=f"mean score of {self._first_match.sides[0]}")
        return figure

    @property
    def _first_match(self) -> MatchResult:
        return next(iter(self.results.values()))

    def _score_text(self, score: float) -> str:
        return score_as_text(score, self._first_match.wins_and_losses)


def play_tournament(
    env: Env,
    rows: Mapping[str, Agent],
    columns: Mapping[str, Agent],
    games: int,
    seed: int,
    out: Path | None,
    progress: bool,
    device: str,
) -> Tournament:
    """Play the matches that `out` does not hold yet, and store each as soon as it is over.

    Args:
        env: The rules.
        rows: The first side's agents, by label.
        columns: The second side's agents, by label.
        games: How many games each match has.
        seed: The seed of every match.
        out: The folder for the matches, a CSV file and a heat map, or None to write nothing.
        progress: Whether to show progress and each match's result on standard error.
        device: As for `play_match`.
    """
    games, seed, device = check_games(games), check_seed(seed), check_device(device)
    if not (rows and columns):
        raise ValueError("a tournament needs at least one agent for each side")
    if out is not None and jax.process_count() > 1:
        raise ValueError("a tournament with a folder runs in one process")
    with ExitStack() as cleanup:
        folder = TournamentFolder(out, env, games, seed, cleanup) if out else None
        results = {}
        for row, column in itertools.product(rows, columns):
            labels, agents = (row, column), (rows[row], columns[column])
            if folder and (stored := folder.find(labels, agents)):
                results[labels] = _stored_result(env, stored, seed, device)
            else:
                results[labels] = play_match(env, agents, games, seed, progress, device)
                if folder:
                    folder.add(labels, agents, results[labels])
            if progress:
                print(f"{row} against {column}: {results[labels]}", file=sys.stderr)
        seeds = seeds_played([*rows.items(), *columns.items()])
        tournament = Tournament(tuple(rows), tuple(columns), results, seeds)
        if out:
            write_atomically(out / "results.csv", tournament.as_csv().encode("utf-8-sig"))
            write_picture(out / "heat_map.png", tournament.heat_map())
        return tournament


def _stored_result(env: Env, stored: StoredMatch, seed: int, device: str) -> MatchResult:
    """Return the result of a stored match.

    A folder holds no moves, so the first recording that is asked for plays the match again.
    """
    scores, lengths, truncated = stored.outcomes

    @functools.cache
    def play_again() -> MatchResult:
        return play_match(env, stored.agents, len(scores), seed, False, device)

    def recorder(game: int) -> Recording:
        again = play_again().recording(game)
        if (again.score, len(again)) != (scores[game], lengths[game]):
            raise ValueError(
                f"game {game} was stored from another device or release, and goes another way "
                "here; play the tournament into a new folder to record its games"
            )
        return again

    seeds = seeds_played(zip(env.sides, stored.agents, strict=True))
    return MatchResult(env.sides, env.wins_and_losses, scores, lengths, truncated, recorder, seeds)


def _escape_formula(label: str) -> str:
    """Put a quote before a label that a spreadsheet would otherwise run as a formula."""
    return f"'{label}" if label.lstrip().startswith(tuple("=+-@")) else label
