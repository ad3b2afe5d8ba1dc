"""Anti-aliased drawing in one fixed palette.

Anything curved is painted once, at a larger scale, and shrunk into a sprite. A frame only pastes
sprites, so it is quick to draw and goes into a GIF with no search for colours.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw, ImageFont

from jaxgames.core.agent import Analysis

type Colour = tuple[int, int, int]  # red, green and blue, from 0 to 255

TRANSPARENT = 255  # the index that a palette leaves free, for a GIF's transparent pixels

_SCALE = 3  # how many times larger a sprite is painted than it is shown
_RGB_SHIFTS = np.array([16, 8, 0])  # to pack a colour into one number


class Pen:
    """Paints shapes on a sprite. Places and sizes are in the pixels of the finished picture."""

    def __init__(self, image: Image.Image) -> None:
        self._draw = ImageDraw.Draw(image)

    def disc(self, x: float, y: float, radius: float, colour: Colour) -> None:
        """Paint a filled circle around a point."""
        self._draw.ellipse(_scaled([x - radius, y - radius, x + radius, y + radius]), colour)

    def line(self, points: ArrayLike, width: float, colour: Colour) -> None:
        """Paint a line through [n, 2] points, with round ends and joints."""
        self._draw.line(_scaled(points), colour, round(width * _SCALE))
        for x, y in np.asarray(points).tolist():
            self.disc(x, y, width / 2 - 0.2, colour)

    def polygon(self, points: ArrayLike, colour: Colour) -> None:
        """Paint a filled shape with [n, 2] corners."""
        self._draw.polygon(_scaled(points), colour)

    def text(
        self, x: float, y: float, text: str, size: int, colour: Colour, anchor: str = "mm"
    ) -> None:
        """Paint a line of text. `anchor` is Pillow's, and by default centres it on the point."""
        self._draw.text((x * _SCALE, y * _SCALE), text, colour, _font(size * _SCALE), anchor)


class Sprite(NamedTuple):
    """A small picture that can be pasted into frames of the same palette."""

    image: Image.Image
    mask: Image.Image  # which of its pixels are pasted

    def put(self, frame: Image.Image, x: float, y: float) -> None:
        """Paste the sprite into a frame, centred on a point."""
        corner = round(x - self.image.width / 2), round(y - self.image.height / 2)
        frame.paste(self.image, corner, self.mask)


class Palette:
    """The colours of a game's frames, with the blends that anti-aliasing needs.

    Args:
        backgrounds: The colours that things are painted on. Sprites are painted on the first.
        colours: The other colours. Each is blended with each background.
    """

    def __init__(self, backgrounds: Sequence[Colour], colours: Sequence[Colour]) -> None:
        self.background = backgrounds[0]
        pure = list(dict.fromkeys([*backgrounds, *colours]))
        blends = [
            tuple(round(a + (b - a) * share) for a, b in zip(background, colour, strict=True))
            for background, colour, share in itertools.product(backgrounds, pure, (0.25, 0.5, 0.75))
        ]
        self._rgb = np.array(list(dict.fromkeys([*pure, *blends]))[:TRANSPARENT])
        self.label = functools.lru_cache(4096)(self._label)

    def frame(self, pixels: NDArray[np.uint8]) -> Image.Image:
        """Return the image whose [height, width] pixels are these indices into the palette."""
        image = Image.fromarray(pixels).copy()
        image.putpalette(self._rgb.astype(np.uint8).tobytes().ljust(3 * 256, b"\0"))
        return image

    def number(self, colour: Colour) -> int:
        """Return the index of the palette's colour that is nearest to this one."""
        return int(abs(self._rgb - colour).sum(axis=1).argmin())

    def painted(self, width: int, height: int, paint: Callable[[Pen], None]) -> Sprite:
        """Return a sprite of this size that shows what `paint` draws with the pen it is given."""
        large = Image.new("RGBA", (width * _SCALE, height * _SCALE), (*self.background, 0))
        paint(Pen(large))
        pixels = self._quantise(np.asarray(large.convert("RGB").reduce(_SCALE)))
        mask = large.getchannel("A").reduce(_SCALE).point(lambda alpha: 255 * (alpha > 40), "1")
        return Sprite(self.frame(pixels), mask)

    def write(
        self, frame: Image.Image, x: float, y: float, text: str, size: int, colour: Colour
    ) -> None:
        """Paste a line of text into a frame, with its left end at `x` and its middle at `y`."""
        label = self.label(text, size, colour)
        label.put(frame, x + label.image.width / 2, y)

    def _label(self, text: str, size: int, colour: Colour) -> Sprite:
        """Return a sprite of text on a rectangle of the background. `label` caches these."""
        width, height = round(_font(size * _SCALE).getlength(text) / _SCALE) + 3, size + 3

        def paint(pen: Pen) -> None:
            pen.polygon([(0, 0), (width, 0), (width, height), (0, height)], self.background)
            pen.text(width / 2, height / 2, text, size, colour)

        return self.painted(width, height, paint)

    def _quantise(self, rgb: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """Return the index of the nearest colour for each pixel of a [height, width, 3] image."""
        packed = (rgb.astype(np.int32) << _RGB_SHIFTS).sum(axis=-1)
        distinct, which = np.unique(packed, return_inverse=True)  # far fewer than the pixels
        colours = distinct[:, None] >> _RGB_SHIFTS & 255
        # The squared distance, without the term that is the same for all of the palette.
        distances = (self._rgb**2).sum(axis=1) - 2.0 * colours @ self._rgb.T
        return distances.argmin(axis=1).astype(np.uint8)[which].reshape(packed.shape)


class MoveLabel(NamedTuple):
    """How to draw one move of an analysis."""

    entry: tuple[int, ...]  # the move's index in the side's mask
    weight: float  # from 0 to 1, which is that of the player's best move
    text: str


def opinions(analysis: Analysis) -> list[MoveLabel]:
    """Return a label for each move that an analysis has a value for, the heaviest last.

    A search's moves are labelled with their visits. A network's are labelled with their values,
    and are left out for a player that has no choice.
    """
    values, labels = np.asarray(analysis.values), []
    for entry in map(tuple, np.argwhere(np.isfinite(values)).tolist()):
        player = entry[:-1]
        rivals = values[player][np.isfinite(values[player])]
        if analysis.visits is not None:
            visits = np.asarray(analysis.visits)
            weight = float(visits[entry] / max(1, visits[player].max()))
            labels.append(MoveLabel(entry, weight, str(visits[entry])))
        elif len(rivals) > 1:
            rank = float((values[entry] - rivals.min() + 1e-9) / (np.ptp(rivals) + 1e-9))
            text = format(values[entry], ".0f" if abs(rivals).max() > 20 else ".2f")
            labels.append(MoveLabel(entry, rank**3, text))  # the cube makes the best stand out
    return sorted(labels, key=lambda label: label.weight)


def _scaled(points: ArrayLike) -> list[float]:
    return [float(number) * _SCALE for number in np.ravel(points)]


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)
