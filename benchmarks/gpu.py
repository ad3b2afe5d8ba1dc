"""The headline figures on a GPU, with mctx beside ours if it is installed: `make bench-gpu`.

With no GPU it rehearses on the CPU, at small sizes. Phrases given as arguments pick cases by name.
"""

import importlib.util
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import jax
import pairs

import jaxgames
from jaxgames.api.jobs import make_job
from jaxgames.bench import learning, searching, stepping
from jaxgames.bench.scene import Scene, keys, our_scene
from jaxgames.bench.timing import Stopwatch, Work, hardware
from jaxgames.ops.devices import cores

ON_GPU = jax.default_backend() == "gpu"
STEPPED_GAMES, SEARCHED_GAMES, MATCH_GAMES = (2**20, 1024, 1024) if ON_GPU else (1024, 16, 4)
SIMULATIONS = (64, 1024) if ON_GPU else (64,)
SEED, SAMPLES = 2027, 5

Case = Callable[[], tuple[Stopwatch, ...]]  # ours, and the peer's if there is one


def decisions(scene: Scene, side: str, name: str) -> Work:
    """Return the work of one decision in each game, at the default options."""
    agent, games = jaxgames.agent(scene.env, side, name), keys(SEARCHED_GAMES)
    arguments = jax.vmap(agent.init)(games), scene.views(SEARCHED_GAMES, side), games
    return Work(partial(jax.jit(jax.vmap(agent.act)), *arguments), lambda _: SEARCHED_GAMES)


def training(scene: Scene) -> Work:
    """Return the work of a chunk of DQN for the first side, at this device's largest sizes."""
    side, preset = scene.env.sides[0], "gpu" if ON_GPU else "default"
    keywords = {"opponent": scene.opponent(side), "preset": preset, "evaluate_every": 0}
    return learning.chunks([make_job(scene.env, side, keywords)])


def cases(scene: Scene) -> dict[str, Case]:
    """Return the cases of one game, by name."""
    works = {
        "steps": partial(stepping.step, scene, STEPPED_GAMES),
        "rollout steps": partial(searching.rollout, scene, STEPPED_GAMES),
        "DQN decisions": partial(training, scene),
    }
    for side in scene.env.sides:
        works[f"{side} mcts decisions"] = partial(decisions, scene, side, "mcts")
    found: dict[str, Case] = {
        f"{scene.name} {name}": lambda work=work: (Stopwatch(work()),)
        for name, work in works.items()
    }
    if importlib.util.find_spec("mctx"):
        import mctx_games

        for name, ours in mctx_games.searches(scene, SIMULATIONS).items():
            found[name] = partial(mctx_games.watches, scene, ours, "muzero", ours.simulations)
    return found


def main(phrases: list[str]) -> None:
    """Compile the cases side by side, and then time them one at a time."""

    def wanted(name: str) -> bool:
        return not phrases or any(phrase in name for phrase in phrases)

    print(hardware() + ("" if ON_GPU else ": no GPU, so this is a rehearsal"), flush=True)
    scenes = [our_scene("ms_pacman"), our_scene("ghostbusters")]
    chosen = {name: case for s in scenes for name, case in cases(s).items() if wanted(name)}
    for scene in scenes if chosen else ():
        scene.states(1)  # its games are played once, and not by each thread
    with ThreadPoolExecutor(cores()) as pool:
        ready = list(pool.map(lambda case: case(), chosen.values()))
    for name, (ours, *peer) in zip(chosen, ready, strict=True):
        if peer:
            pairs.compare(name, ours, "mctx", peer[0], pairs=3)
        else:
            rates = sorted(ours.sample() for _ in range(SAMPLES))
            spread = f"({rates[0]:,.0f} to {rates[-1]:,.0f})"
            print(f"{name:44}{statistics.median(rates):15,.0f}/s {spread}", flush=True)
    del ready
    if wanted("match"):
        start = time.perf_counter()
        result = jaxgames.match(scenes[0].env, "cautious", "mcts", MATCH_GAMES, SEED, progress=True)
        print(f"match, cautious against mcts: {time.perf_counter() - start:.0f} s; {result}")


if __name__ == "__main__":
    main(sys.argv[1:])
