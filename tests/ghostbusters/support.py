"""What the tests of Ghostbusters share, mostly so that they compile less."""

import json
from dataclasses import dataclass

import jax
import numpy as np

import jaxgames
from jaxgames.core.agent import Scripted
from jaxgames.ops.control import when
from tests.helpers import DATA

GAMES = list(map(json.loads, (DATA / "ghostbusters" / "games.jsonl").read_text().splitlines()))
TOKENS = {"walk": 0, "sewage": 1, "tunnel": 2, "portal": 3, "pass": -1}  # as `GAMES` names them
SCRIPTED = {"ghost": ("random", "evade"), "busters": ("random", "chase_nearest", "chase_total")}


@dataclass(frozen=True, eq=False)
class AnyScripted(Scripted):
    """The scripted agent whose index is `weights`, so that one compiled match serves them all."""

    weights: jax.Array

    def choose(self, view, bits):
        action = self.env.idle(self.side)
        for index, name in enumerate(SCRIPTED[self.side]):

            def choose(_, view, bits, name=name):
                return jaxgames.agent(self.env, self.side, name).choose(view, bits)

            action = when(self.weights == index, choose, action, view, bits)
        return action


def scripted(env, side, name):
    """Return an `AnyScripted` that plays as the agent of this name does."""
    return AnyScripted(env, side, np.int32(SCRIPTED[side].index(name)))
