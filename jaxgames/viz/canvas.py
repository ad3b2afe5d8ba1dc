"""Smooth pictures in one fixed palette.

Whatever is curved is painted once, large, and shrunk. A frame then only pastes those pieces, and
goes into a GIF with no search for colours.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

Colour = tuple[int, int, int]

_SCALE = 3


class Pen:
    """Paints shapes, in the pixels of the finished picture."""

    def __init__(self, image: Image.Image) -> None:
        self._draw = ImageDraw.Draw(image)

    def disc(self, x: float, y: float, radius: float, colour: Colour) -> None:
        """A filled circle."""
        self._draw.ellipse(_scaled([x - radius, y - radius, x + radius, y + radius]), colour)

    def line(self, points: Any, width: float, colour: Colour) -> None:
        """Straight pieces, with round ends and joints."""
        self._draw.line(_scaled(points), colour, round(width * _SCALE))
        for x, y in points:
            self.disc(x, y, width / 2 - 0.2, colour)

    def polygon(self, points: Any, colour: Colour) -> None:
        """A filled shape."""
        self._draw.polygon(_scaled(points), colour)

    def text(
        self, x: float, y: float, text: str, size: int, colour: Colour, anchor: str = "mm"
    ) -> None:
        """A line of text, by default centred on the point."""
        self._draw.text((x * _SCALE, y * _SCALE), text, colour, _font(size * _SCALE), anchor)


class Sprite(NamedTuple):
    """A piece of a picture."""

    image: Image.Image
    mask: Image.Image

    def put(self, frame: Image.Image, x: float, y: float) -> None:
        """Paste it, with its middle on the point."""
        corner = round(x - self.image.width / 2), round(y - self.image.height / 2)
        frame.paste(self.image, corner, self.mask)


class Palette:
    """Some colours, and their blends with a few grounds, the first of which is the usual one."""

    def __init__(self, grounds: Sequence[Colour], colours: Sequence[Colour]) -> None:
        self.ground, pure = grounds[0], list(dict.fromkeys([*grounds, *colours]))
        blends = [
            tuple(round(a + (b - a) * share) for a, b in zip(ground, colour, strict=True))
            for ground, colour, share in itertools.product(grounds, pure, (0.25, 0.5, 0.75))
        ]
        self._rgb = np.array(list(dict.fromkeys([*pure, *blends]))[:255])  # one is for GIFs' use
        self.label = functools.lru_cache(4096)(self._label)

    def frame(self, pixels: NDArray[np.uint8]) -> Image.Image:
        """A picture from numbers in the palette."""
        image = Image.fromarray(pixels).copy()
        image.putpalette(self._rgb.astype(np.uint8).tobytes().ljust(768, b"\0"))
        return image

    def number(self, colour: Colour) -> int:
        """A colour's number in the palette."""
        return int(abs(self._rgb - colour).sum(axis=1).argmin())

    def painted(self, width: int, height: int, paint: Callable[[Pen], None]) -> Sprite:
        """What `paint` draws on the usual ground."""
        large = Image.new("RGBA", (width * _SCALE, height * _SCALE), (*self.ground, 0))
        paint(Pen(large))
        rgb = np.asarray(large.convert("RGB").reduce(_SCALE)).astype(np.int32)
        found, places = np.unique((rgb << np.array([16, 8, 0])).sum(axis=-1), return_inverse=True)
        colours = found[:, None] >> np.array([16, 8, 0]) & 255
        nearest = ((self._rgb**2).sum(axis=1) - 2.0 * colours @ self._rgb.T).argmin(axis=1)
        mask = large.getchannel("A").reduce(_SCALE).point(lambda alpha: 255 * (alpha > 40), "1")
        return Sprite(self.frame(nearest.astype(np.uint8)[places].reshape(height, width)), mask)

    def write(
        self, frame: Image.Image, x: float, y: float, text: str, size: int, colour: Colour
    ) -> None:
        """Paste a line of text that begins at x."""
        label = self.label(text, size, colour)
        label.put(frame, x + label.image.width / 2, y)

    def _label(self, text: str, size: int, colour: Colour) -> Sprite:
        """Text on a plate of the ground's colour."""
        width, height = round(_font(size * _SCALE).getlength(text) / _SCALE) + 3, size + 3

        def paint(pen: Pen) -> None:
            pen.polygon([(0, 0), (width, 0), (width, height), (0, height)], self.ground)
            pen.text(width / 2, height / 2, text, size, colour)

        return self.painted(width, height, paint)


def opinions(analysis: Any) -> list[tuple[tuple[int, ...], float, str]]:
    """Each move that an analysis weighs, the best last: its index, its weight to 1, and a label.

    A search is shown by its visits, and a network by its values.
    """
    values, visits = analysis
    found = []
    for index in map(tuple, np.argwhere(np.isfinite(values)).tolist()):
        own = values[index[:-1]][np.isfinite(values[index[:-1]])]
        if visits is not None:
            found.append(
                (index, float(visits[index] / max(1, visits[index[:-1]].max())), str(visits[index]))
            )
        elif len(own) > 1:
            weight = float((values[index] - own.min() + 1e-9) / (np.ptp(own) + 1e-9)) ** 3
            found.append(
                (index, weight, format(values[index], ".0f" if abs(own).max() > 20 else ".2f"))
            )
    return sorted(found, key=lambda opinion: opinion[1])


def _scaled(points: Any) -> list[float]:
    return [float(number) * _SCALE for number in np.ravel(points)]


@functools.cache
def _font(size: int) -> Any:
    return ImageFont.load_default(size)
