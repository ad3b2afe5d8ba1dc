"""Every agent of one side against every agent of the other."""

import csv
import functools
import io
import sys
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import jax
import numpy as np

from jaxgames.arena.match import checked, play_match
from jaxgames.arena.placement import check_device
from jaxgames.arena.recording import Recording
from jaxgames.arena.result import MatchResult, score_as_text
from jaxgames.arena.tournament_folder import StoredMatch, TournamentFolder
from jaxgames.core.agent import Agent
from jaxgames.core.env import Env
from jaxgames.io.describe import seed_played
from jaxgames.io.files import write_atomically, write_picture

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Tournament:
    """The result of each match. Rows are side 0's agents, and columns are side 1's."""

    rows: tuple[str, ...]
    columns: tuple[str, ...]
    results: Mapping[tuple[str, str], MatchResult]
    seeds: Mapping[str, int] = field(default_factory=dict)  # that played for runs with several

    def average(self, column: str) -> tuple[float, float, float]:
        """A column's mean score and its interval. Matches share seeds, so games pair up."""
        matches = [self.results[row, column] for row in self.rows]
        first, scores = matches[0], np.mean([match.scores for match in matches], axis=0)
        pooled = MatchResult(
            first.sides, first.wins_and_losses, scores, first.lengths, first.truncated
        )
        return pooled.mean, *pooled.interval

    def __repr__(self) -> str:
        def cell(*figures: float) -> str:
            return "{} ({} to {})".format(*map(self._text, figures))

        table = [["", *self.columns]]
        for row in self.rows:
            matches = [self.results[row, column] for column in self.columns]
            table.append([row, *(cell(match.mean, *match.interval) for match in matches)])
        table.append(["Average", *(cell(*self.average(column)) for column in self.columns)])
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["   ".join(map(str.ljust, line, widths)).rstrip() for line in table]
        return "\n".join(lines + [f"{name} is seed {seed}" for name, seed in self.seeds.items()])

    def as_csv(self) -> str:
        """One line for each match."""
        text, sides = io.StringIO(), self._any.sides
        writer = csv.writer(text)
        writer.writerow([*sides, "games", "mean", "low", "high", "mean_length", "truncated"])
        for names, match in self.results.items():
            figures = match.mean, *match.interval, match.lengths.mean(), match.truncated.sum()
            writer.writerow([*map(_as_text, names), len(match.scores), *figures])
        return text.getvalue()

    def heat_map(self) -> "Figure":
        """The mean scores as a picture."""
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
            colour = "white" if mean > means.min() + 0.6 * np.ptp(means) else "black"
            axes.text(x, y, self._text(mean), ha="center", va="center", color=colour)
        axes.set(ylabel=self._any.sides[0], xlabel=self._any.sides[1])
        figure.colorbar(image, label=f"mean score of {self._any.sides[0]}")
        return figure

    @property
    def _any(self) -> MatchResult:
        return next(iter(self.results.values()))

    def _text(self, score: float) -> str:
        return score_as_text(score, self._any.wins_and_losses)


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
    """Play the matches that `out` does not hold yet, and store each as soon as it is over."""
    games, seed, device = *checked(games, seed), check_device(device)
    if not (rows and columns):
        raise ValueError("a tournament needs at least one agent for each side")
    if out is not None and jax.process_count() > 1:
        raise ValueError("a tournament with a folder runs in one process")
    with ExitStack() as cleanup:
        folder = TournamentFolder(out, env, games, seed, cleanup) if out else None
        results = {}
        for names in ((row, column) for row in rows for column in columns):
            agents = rows[names[0]], columns[names[1]]
            if folder and (stored := folder.find(names, agents)):
                recorder = _recorder(env, stored, seed, device)
                results[names] = MatchResult(
                    env.sides, env.wins_and_losses, *stored.columns, recorder=recorder
                )
            else:
                results[names] = play_match(env, agents, games, seed, progress, device)
                if folder:
                    folder.add(names, agents, results[names])
            if progress:
                print(f"{names[0]} against {names[1]}: {results[names]}", file=sys.stderr)
        entrants = [*rows.items(), *columns.items()]
        seeds = {name: s for name, agent in entrants if (s := seed_played(agent)) is not None}
        tournament = Tournament(tuple(rows), tuple(columns), results, seeds)
        if out:
            write_atomically(out / "results.csv", tournament.as_csv().encode("utf-8-sig"))
            write_picture(out / "heat_map.png", tournament.heat_map())
        return tournament


def _recorder(env: Env, stored: StoredMatch, seed: int, device: str) -> Callable[[int], Recording]:
    """A folder holds no moves, so the first recording that is asked for plays the match again."""
    scores, lengths, _ = stored.columns
    match = functools.cache(
        lambda: play_match(env, stored.agents, len(scores), seed, False, device)
    )

    def recording(game: int) -> Recording:
        again = match().recording(game)
        if (again.score, len(again)) != (scores[game], lengths[game]):
            raise ValueError(
                f"game {game} was stored from another device or release, and goes another way "
                "here; play the tournament into a new folder to record its games"
            )
        return again

    return recording


def _as_text(name: str) -> str:
    """A spreadsheet would take some names for formulas."""
    return f"'{name}" if name.lstrip().startswith(tuple("=+-@")) else name
