"""The list of what is timed."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from jaxgames.bench import adapting, learning, playing, searching, stepping
from jaxgames.bench.scene import Scene
from jaxgames.bench.timing import Work
from jaxgames.ghostbusters.env import Ghostbusters
from jaxgames.pacman.env import MsPacMan
from jaxgames.registry import agents_of, is_trained

SIMULATIONS = 64


class Case(NamedTuple):
    """One thing that users call."""

    name: str
    unit: str
    prepare: Callable[[int], Work]  # for a number of games
    usual: bool = True  # it is in the default selection
    batched: bool = True  # otherwise it is timed for one game alone


def tree_cases() -> Iterator[Case]:
    """Those that need none of our games."""
    for size in (SIMULATIONS, 16 * SIMULATIONS):
        yield Case(f"tree {size}", "simulations", partial(searching.trees, size))


def cases_of(scene: Scene) -> Iterator[Case]:
    """Those of one game on one map. The default selection holds the first side's."""
    yield Case("reset", "games", partial(stepping.reset, scene))
    yield Case("step", "steps", partial(stepping.step, scene))
    if isinstance(scene.env, MsPacMan | Ghostbusters):
        yield Case("rollout", "steps", partial(searching.rollout, scene))
    yield Case("AutoReset", "steps", partial(stepping.auto_reset, scene))
    yield Case("EpisodeStatistics", "steps", partial(stepping.episode_statistics, scene))
    random = partial(playing.match, scene, ("random", "random"))
    yield Case("match random", "steps", random)
    yield Case("match random x10", "steps", partial(random, times=10), usual=False)
    yield Case("match scripted", "steps", partial(playing.match, scene, scene.players), usual=False)
    for side in scene.env.sides:
        for case in _of_a_side(scene, side):
            usual = case.usual and (side == scene.env.sides[0] or case.name == "agent mcts")
            yield case._replace(name=f"{side} {case.name}", usual=usual)
    yield Case("self-play", "decisions", partial(learning.self_play, scene), usual=False)
    yield Case("checkpoint", "files", partial(learning.checkpoint, scene))
    yield Case("pettingzoo", "steps", partial(adapting.pettingzoo, scene), batched=False)
    yield Case("mctx", "steps", partial(adapting.mctx, scene))
    yield Case("film", "frames", partial(playing.film, scene), batched=False)


def _of_a_side(scene: Scene, side: str) -> Iterator[Case]:
    act, trained = partial(playing.act, scene, side), is_trained(scene.env)
    for index, encoding in enumerate(scene.env.encodings):
        observe = partial(stepping.observe, scene, side, encoding)
        yield Case(f"observe {encoding}", "games", observe, usual=index == 0)
    yield Case("VersusOpponent", "steps", partial(stepping.versus, scene, side))
    for name, factory in agents_of(scene.env, side).items():
        if hasattr(factory, "simulations"):
            for label, size in (("", SIMULATIONS), (" x10", 10 * SIMULATIONS)):
                search = partial(act, name, simulations=size)
                yield Case(f"agent {name}{label}", "simulations", search, usual=not label)
        elif name != "dqn" or trained:
            yield Case(f"agent {name}", "decisions", partial(act, name), usual=name == "dqn")
    if trained:
        guided = partial(act, "mcts", weights="dqn", simulations=SIMULATIONS // 4)
        yield Case("agent mcts with weights", "simulations", guided, usual=False)
    yield Case("train", "decisions", partial(learning.train, scene, side))
    yield Case("train x10", "decisions", partial(learning.train, scene, side, times=10), False)
    yield Case("gymnasium", "steps", partial(adapting.gymnasium, scene, side))
