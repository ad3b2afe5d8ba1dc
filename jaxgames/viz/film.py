"""Many pictures at once: a film of one game, or a grid of a batch."""

import base64
import io
import itertools
import math
import os
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np
from numpy.typing import NDArray
from PIL import GifImagePlugin, Image

from jaxgames.core.env import Env
from jaxgames.core.options import whole_number
from jaxgames.io.files import write_atomically
from jaxgames.viz.canvas import TRANSPARENT

MOST_IN_A_GRID = 1024
LAST_FRAME_SECONDS = 2


class Replay:
    """A film of a game. It plays in a notebook, and saves as a GIF.

    Args:
        env: The game.
        states: Its states, stacked along a first axis.
        side: If given, the film shows only what this side knows.
        part: The steps to show.
        every: Show only every so many of those steps. The last is always shown.
    """

    def __init__[S](
        self, env: Env[S], states: S, side: str | None, part: slice, every: int
    ) -> None:
        self._env: Env = env
        known = jax.vmap(lambda state: env.view(state, side).known)(states) if side else states
        self._leaves, self._structure = jax.tree.flatten(jax.device_get(known))
        steps = range(len(self._leaves[0]))[part]
        if not steps:
            raise ValueError(f"the game has no steps from {part.start} to {part.stop}")
        self._steps = sorted({*steps[:: whole_number("every", every, 1)], steps[-1]})

    def __len__(self) -> int:
        return len(self._steps)

    def frames(self) -> Iterator[Image.Image]:
        """Yield the picture of each step that is shown, as an image with a palette."""
        for step in self._steps:
            state = jax.tree.unflatten(self._structure, [leaf[step] for leaf in self._leaves])
            yield self._env.frame(state, None)

    def gif(self) -> bytes:
        """Return the film as the content of a GIF file.

        Frames are encoded one at a time, so that a long film needs little memory, and each holds
        only the pixels that have changed.
        """
        content, before = io.BytesIO(), None
        for number, frame in enumerate(self.frames(), 1):
            if before is None:
                header, _ = GifImagePlugin.getheader(frame, info={"loop": 0})
                content.writelines(header)
            pixels = np.asarray(frame)
            patch, corner = _changed_patch(before, pixels)
            seconds = self._env.seconds_a_step if number < len(self) else LAST_FRAME_SECONDS
            options = {"duration": 1000 * seconds, "transparency": TRANSPARENT, "disposal": 1}
            content.writelines(GifImagePlugin.getdata(patch, corner, **options))
            before = pixels
        return content.getvalue() + b";"  # the trailer

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the film to a `.gif` file. A name with any other suffix is refused."""
        file = Path(path).expanduser()
        if file.suffix.lower() != ".gif":
            raise ValueError(
                f"{file} must be the name of a .gif file, since a film is saved as a GIF; "
                "frames() gives its pictures for any other encoder"
            )
        write_atomically(file, self.gif())

    def _repr_html_(self) -> str:
        data = base64.b64encode(self.gif()).decode()
        return f'<img alt="a replay" src="data:image/gif;base64,{data}">'


def grid[S](
    env: Env[S], states: S, side: str | None, columns: int | None, width: int
) -> Image.Image:
    """Return one RGB picture of all the games of a batch, side by side.

    Args:
        env: The game.
        states: A batch of its states, with one leading axis.
        side: If given, the picture shows only what this side knows.
        columns: The games in a row. None makes the grid about square.
        width: The most pixels that the picture may be wide.
    """
    try:
        (count,) = jax.eval_shape(jax.vmap(env.done), states).shape
    except (ValueError, TypeError, IndexError):
        raise ValueError("a grid needs a batch of states, as jax.vmap(env.reset) gives") from None
    whole_number("the games in a grid", count, 1, MOST_IN_A_GRID)
    columns = whole_number("columns", columns or math.ceil(count**0.5), 1, MOST_IN_A_GRID)
    rows = math.ceil(count / columns)
    cell_width = whole_number("width", width, 8 * columns, 2**14) // columns

    frames = Replay(env, states, side, slice(None), 1).frames()
    first = next(frames)
    cell_height = round(cell_width * first.height / first.width)
    picture = Image.new("RGB", (columns * cell_width, rows * cell_height), "white")
    for number, frame in enumerate(itertools.chain([first], frames)):
        row, column = divmod(number, columns)
        small = frame.convert("RGB").resize((cell_width - 2, cell_height - 2), reducing_gap=2)
        picture.paste(small, (column * cell_width + 1, row * cell_height + 1))
    return picture


def _changed_patch(
    before: NDArray[np.uint8] | None, after: NDArray[np.uint8]
) -> tuple[Image.Image, tuple[int, int]]:
    """Return the least rectangle that holds all that has changed, and its top left corner.

    Its other pixels are transparent. If nothing has changed, it is one such pixel.
    """
    changed = np.ones(after.shape, bool) if before is None else after != before
    rows = np.flatnonzero(changed.any(axis=1)).tolist() or [0]
    columns = np.flatnonzero(changed.any(axis=0)).tolist() or [0]
    box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    # TRANSPARENT has all bits set, so this does what `np.where` would, and faster.
    patch = after[box] | TRANSPARENT * (~changed[box]).view(np.uint8)
    return Image.fromarray(patch), (columns[0], rows[0])
