"""Progress on standard error: a bar in a terminal or a notebook, and plain lines elsewhere."""

import time
from datetime import timedelta
from typing import Self

import rich.progress
from rich.console import Console

SECONDS_BETWEEN_LINES = 2


class Progress:
    """A context manager that shows how far some work has come, its rate and the time left.

    Args:
        unit: What is counted, in the plural, such as "games".
        total: How many there are to do.
        shown: False to print nothing.
    """

    def __init__(self, unit: str, total: int, shown: bool = True) -> None:
        self._unit, self.total = unit, total
        self._console = Console(stderr=True, quiet=not shown, markup=False, highlight=False)
        self._live = self._console.is_terminal or self._console.is_jupyter
        self._bar = rich.progress.Progress(
            rich.progress.BarColumn(16),
            rich.progress.TextColumn("{task.description}", markup=False),
            console=self._console,
            refresh_per_second=2,
            disable=not (shown and self._live),
        )
        self._task = self._bar.add_task("compiling", total=total)
        # The time and count of the first update. Rates start there, to leave out compilation.
        self._first_update: tuple[float, int] | None = None
        self._start, self._last_line = time.monotonic(), -float("inf")

    def __enter__(self) -> Self:
        if self._live:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._bar.stop()

    def say(self, message: str) -> None:
        """Print a message on a line of its own, above any bar."""
        self._console.print(message, soft_wrap=True)

    def update(self, done: int, *notes: str) -> None:
        """Show that `done` of the total are done, followed by the notes, rate and time left."""
        now = time.monotonic()
        self._first_update = self._first_update or (now, done)
        first_time, first_done = self._first_update
        parts = [f"{done:,}/{self.total:,} {self._unit}", *notes]
        if done > first_done:
            rate = (done - first_done) / (now - first_time)
            left = timedelta(seconds=round((self.total - done) / rate))
            parts += [f"{rate:,.{0 if rate >= 10 else 2}f}/s", f"{left} left"]
        self._show(done, ", ".join(parts))

    def wait(self, done: int, *notes: str) -> None:
        """Show the notes and the seconds since the start, while the count stands at `done`."""
        self._show(done, ", ".join([*notes, f"{time.monotonic() - self._start:.0f} s"]))

    def _show(self, done: int, text: str) -> None:
        now = time.monotonic()
        self._bar.update(self._task, completed=done, total=self.total, description=text)
        is_line_due = now - self._last_line >= SECONDS_BETWEEN_LINES or done >= self.total
        if is_line_due and not self._live:
            self._last_line = now
            self.say(text)
