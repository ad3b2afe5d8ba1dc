"""The list of benchmarks."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from jaxgames.bench import adapting, learning, playing, searching, stepping
from jaxgames.bench.scene import Scene
from jaxgames.bench.timing import Work
from jaxgames.ghostbusters.env import Ghostbusters
from jaxgames.pacman.env import MsPacMan
from jaxgames.registry import agents_of, is_trained

SIMULATIONS = 64  # of one search, in the cases that name no other number


class Case(NamedTuple):
    """One benchmark."""

    name: str
    unit: str  # what its rate counts, such as "steps"
    prepare: Callable[[int], Work]  # returns the work to time, given a number of games
    default: bool = True  # whether it runs when the user chooses no cases
    batched: bool = True  # if False, it is timed for one game only


def tree_cases() -> Iterator[Case]:
    """Yield the benchmarks of the search tree alone, which need no game."""
    for size in (SIMULATIONS, 16 * SIMULATIONS):
        yield Case(f"tree {size}", "simulations", partial(searching.trees, size))


def scene_cases(scene: Scene) -> Iterator[Case]:
    """Yield the benchmarks of one game on one map.

    Of the second side's cases, only `mcts` runs by default.
    """
    yield Case("reset", "games", partial(stepping.reset, scene))
    yield Case("step", "steps", partial(stepping.step, scene))
    if isinstance(scene.env, MsPacMan | Ghostbusters):
        yield Case("rollout", "steps", partial(searching.rollout, scene))
    yield Case("AutoReset", "steps", partial(stepping.auto_reset, scene))
    yield Case("EpisodeStatistics", "steps", partial(stepping.episode_statistics, scene))
    random_match = partial(playing.match, scene, ("random", "random"))
    yield Case("match random", "steps", random_match)
    yield Case("match random x10", "steps", partial(random_match, times=10), default=False)
    scripted_match = partial(playing.match, scene, scene.players)
    yield Case("match scripted", "steps", scripted_match, default=False)
    for side in scene.env.sides:
        for case in _side_cases(scene, side):
            default = case.default and (side == scene.env.sides[0] or case.name == "agent mcts")
            yield case._replace(name=f"{side} {case.name}", default=default)
    yield Case("self-play", "decisions", partial(learning.self_play, scene), default=False)
    yield Case("checkpoint", "files", partial(learning.checkpoint, scene))
    yield Case("pettingzoo", "steps", partial(adapting.pettingzoo, scene), batched=False)
    yield Case("mctx", "steps", partial(adapting.mctx, scene))
    yield Case("film", "frames", partial(playing.film, scene), batched=False)


def _side_cases(scene: Scene, side: str) -> Iterator[Case]:
    """Yield the benchmarks that each side has: its observations, agents, training and adapter."""
    act, trained = partial(playing.act, scene, side), is_trained(scene.env)
    for index, encoding in enumerate(scene.env.encodings):
        observe = partial(stepping.observe, scene, side, encoding)
        yield Case(f"observe {encoding}", "games", observe, default=index == 0)
    yield Case("VersusOpponent", "steps", partial(stepping.versus, scene, side))
    for name, factory in agents_of(scene.env, side).items():
        if hasattr(factory, "simulations"):
            for label, size in (("", SIMULATIONS), (" x10", 10 * SIMULATIONS)):
                search = partial(act, name, simulations=size)
                yield Case(f"agent {name}{label}", "simulations", search, default=not label)
        elif name != "dqn" or trained:
            yield Case(f"agent {name}", "decisions", partial(act, name), default=name == "dqn")
    if trained:
        guided = partial(act, "mcts", weights="dqn", simulations=SIMULATIONS // 4)
        yield Case("agent mcts with weights", "simulations", guided, default=False)
    train = partial(learning.train, scene, side)
    yield Case("train", "decisions", train)
    yield Case("train x10", "decisions", partial(train, times=10), default=False)
    yield Case("gymnasium", "steps", partial(adapting.gymnasium, scene, side))
