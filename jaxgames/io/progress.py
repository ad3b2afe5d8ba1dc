"""Progress on standard error: a bar in a terminal or a notebook, and plain lines elsewhere."""

import time
from datetime import timedelta
from typing import Self

import rich.progress
from rich.console import Console

SECONDS_BETWEEN_LINES = 2


class Progress:
    """A context manager that shows how far some work has come, its rate and the time left."""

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
        self._first: tuple[float, int] | None = None  # rates leave out the time to compile
        self._start, self._last_line = time.monotonic(), -float("inf")

    def __enter__(self) -> Self:
        if self._live:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._bar.stop()

    def say(self, message: str) -> None:
        """Print a line of its own."""
        self._console.print(message, soft_wrap=True)

    def update(self, done: int, *notes: str) -> None:
        """Show that `done` of the total are done."""
        now = time.monotonic()
        self._first = self._first or (now, done)
        parts = [f"{done:,}/{self.total:,} {self._unit}", *notes]
        if done > self._first[1]:
            rate = (done - self._first[1]) / (now - self._first[0])
            left = timedelta(seconds=round((self.total - done) / rate))
            parts += [f"{rate:,.{0 if rate >= 10 else 2}f}/s", f"{left} left"]
        self._show(done, ", ".join(parts))

    def wait(self, done: int, *notes: str) -> None:
        """Show that no work is being done just now, and for how long the whole has run."""
        self._show(done, ", ".join([*notes, f"{time.monotonic() - self._start:.0f} s"]))

    def _show(self, done: int, text: str) -> None:
        now = time.monotonic()
        self._bar.update(self._task, completed=done, total=self.total, description=text)
        if not self._live and (
            now - self._last_line >= SECONDS_BETWEEN_LINES or done >= self.total
        ):
            self._last_line = now
            self.say(text)
