"""Ghostbusters in a notebook. The browser is sent only what the person's side may know."""

import base64
import io
from pathlib import Path
from typing import Any

import anywidget
import traitlets

from jaxgames.arena.live import LiveGame
from jaxgames.ghostbusters import words
from jaxgames.ghostbusters.board.layout import layout


class BoardWidget(anywidget.AnyWidget):
    """Click a ringed station to move there. `game.recording()` gives the game so far."""

    _esm = (Path(__file__).parent / "widget.js").read_text()
    scene = traitlets.Dict().tag(sync=True)

    def __init__(self, game: LiveGame) -> None:
        super().__init__()
        self.game, self._turn = game, 0
        self._show()
        self.on_msg(lambda _, click, buffers: self.click(**click))

    def click(self, turn: int, action: int) -> None:
        """Make a move, unless it was meant for a position that has passed."""
        if turn == self._turn and action in self._moves.values():
            self.game.play(action)
            self._turn += 1
            self._show()

    def _show(self) -> None:
        game, picture = self.game, io.BytesIO()
        env: Any = game.env
        env.frame(game.shown, None).save(picture, "png")
        spots, size = layout(env.board)
        self._moves = {} if game.over else words.legal_moves(env.rules, game.shown, game.legal)
        self.scene = {
            "turn": self._turn,
            "picture": "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode(),
            "text": words.news(env.rules, game.shown)
            if game.over
            else words.first_half(game.passed) + words.mover(game.shown),
            "moves": [
                {
                    "station": station,
                    "kind": kind,
                    "action": action,
                    "at": (spots[station] / size).tolist(),
                }
                for (station, kind), action in self._moves.items()
            ],
        }
