"""Ghostbusters in a notebook. The browser is sent only what the person's side may know."""

import base64
import io
from pathlib import Path
from typing import cast

import anywidget
import traitlets

from jaxgames.arena.live import LiveGame
from jaxgames.ghostbusters import narration
from jaxgames.ghostbusters.board.layout import layout
from jaxgames.ghostbusters.env import Ghostbusters


class BoardWidget(anywidget.AnyWidget):
    """A board on which a person clicks a ringed station to move there.

    Attributes:
        game: The game being played. `game.recording()` gives it so far.
        scene: What widget.js draws: the turn's number, a picture, a caption and the legal moves.
    """

    _esm = (Path(__file__).parent / "widget.js").read_text()
    scene = traitlets.Dict().tag(sync=True)

    def __init__(self, game: LiveGame) -> None:
        super().__init__()
        self.game, self._turn = game, 0
        self._update_scene()
        self.on_msg(lambda _, click, buffers: self.click(**click))

    def click(self, turn: int, action: int) -> None:
        """Play an action, unless it is illegal or was meant for an earlier turn."""
        if turn == self._turn and action in self._moves.values():
            self.game.play(action)
            self._turn += 1
            self._update_scene()

    def _update_scene(self) -> None:
        game = self.game
        env, state = cast(Ghostbusters, game.env), game.shown
        if game.over:
            self._moves = {}
            text = narration.status(env.rules, state)
        else:
            self._moves = narration.legal_moves(env.rules, state, game.legal)
            text = narration.double_move_notice(game.passed) + narration.mover(state)
        picture = io.BytesIO()
        env.frame(state, None).save(picture, "png")
        centres, size = layout(env.board)
        places = (centres / size).tolist()  # as fractions of the picture, which the browser scales
        self.scene = {
            "turn": self._turn,
            "picture": "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode(),
            "text": text,
            "moves": [
                {"station": station, "kind": kind, "action": action, "at": places[station]}
                for (station, kind), action in self._moves.items()
            ],
        }
