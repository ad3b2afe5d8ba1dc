"""Many pictures at once: a film of one game, or a grid of a batch."""

import base64
import io
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from PIL import GifImagePlugin, Image

from jaxgames.core.env import Env
from jaxgames.core.options import whole_number
from jaxgames.io.files import write_atomically

MOST_IN_A_GRID = 1024
LAST_FRAME_SECONDS = 2

_UNCHANGED = 255  # the transparent colour, which no palette of ours uses


class Replay:
    """A film. It plays in a notebook, and saves as a GIF."""

    def __init__(self, env: Env, states: Any, side: str | None, part: slice, every: int) -> None:
        self._env, self._states = env, _as_known(env, states, side)
        steps = range(len(jax.tree.leaves(states)[0]))[part]
        if not steps:
            raise ValueError(f"the game has no steps from {part.start} to {part.stop}")
        self._steps = sorted({*steps[:: whole_number("every", every, 1)], steps[-1]})

    def __len__(self) -> int:
        return len(self._steps)

    def frames(self) -> Iterator[Image.Image]:
        """Each picture, with a palette."""
        leaves, structure = jax.tree.flatten(self._states)
        for step in self._steps:
            yield self._env.frame(
                jax.tree.unflatten(structure, [leaf[step] for leaf in leaves]), None
            )

    def gif(self) -> bytes:
        """Each frame holds only what has changed, and is let go once it is written."""
        content, before = io.BytesIO(), None
        for number, frame in enumerate(self.frames(), 1):
            now = np.asarray(frame)
            if before is None:
                content.writelines(GifImagePlugin.getheader(frame, info={"loop": 0})[0])
            changed = np.ones(now.shape, bool) if before is None else now != before
            rows, columns = (
                np.flatnonzero(changed.any(axis=axis)).tolist() or [0] for axis in (1, 0)
            )
            box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
            patch = Image.fromarray(now[box] | _UNCHANGED * (~changed[box]).view(np.uint8))
            seconds = self._env.seconds_a_step if number < len(self) else LAST_FRAME_SECONDS
            options = {"duration": 1000 * seconds, "transparency": _UNCHANGED, "disposal": 1}
            content.writelines(GifImagePlugin.getdata(patch, (columns[0], rows[0]), **options))
            before = now
        return content.getvalue() + b";"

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


def grid(env: Env, states: Any, side: str | None, columns: int | None, width: int) -> Image.Image:
    """The games of a batch, side by side."""
    try:
        (count,) = jax.eval_shape(jax.vmap(env.done), states).shape
    except (ValueError, TypeError, IndexError):
        raise ValueError("a grid needs a batch of states, as jax.vmap(env.reset) gives") from None
    whole_number("the games in a grid", count, 1, MOST_IN_A_GRID)
    columns = whole_number("columns", columns or math.ceil(count**0.5), 1, MOST_IN_A_GRID)
    cell, sheet = whole_number("width", width, 8 * columns, 2**14) // columns, None
    for number, frame in enumerate(Replay(env, states, side, slice(None), 1).frames()):
        tall = round(cell * frame.height / frame.width)
        sheet = sheet or Image.new("RGB", (columns * cell, -(-count // columns) * tall), "white")
        small = frame.convert("RGB").resize((cell - 2, tall - 2), reducing_gap=2)
        sheet.paste(small, (number % columns * cell + 1, number // columns * tall + 1))
    assert sheet is not None
    return sheet


def _as_known(env: Env, states: Any, side: str | None) -> Any:
    return jax.device_get(jax.vmap(lambda s: env.view(s, side).known)(states) if side else states)
