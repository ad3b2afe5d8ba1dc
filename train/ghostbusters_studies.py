"""The comparisons of Ghostbusters in docs/results.md.

python train/ghostbusters_studies.py rewards     # or exploiter, refinements, weights
"""

import itertools
from typing import Literal

import tyro

import jaxgames

ENV = jaxgames.make("ghostbusters")
TEST_SEED = 2027  # added to the seed, so that the tests are fresh games
SHARED = {"games": 1024, "evaluate_every": 0, "progress": False}


def scaled(count: float, scale: float) -> int:
    """Return a number of decisions or games at this scale, and at least 1."""
    return max(1, round(count * scale))


def rewards(scale: float, seed: int) -> None:
    """The report's future work: a shared reward or individual ones, and one network or five."""
    steps = scaled(5e5, scale)
    for reward, each, repeat in itertools.product(("game", "individual"), (False, True), (1, 2)):
        settings = {"reward": reward, "network_each": each, "seed": seed + repeat}
        n_step = 2 if reward == "individual" else 10  # the same ten moves of the team
        discount = 0.985 ** (10 / n_step)
        lengths = {"steps": steps, "n_step": n_step, "discount": discount}
        run = jaxgames.train(ENV, "busters", "evade", **settings, **lengths, **SHARED)
        print(
            settings, jaxgames.match(ENV, "evade", run.agent, 10_000, TEST_SEED + seed), flush=True
        )


def exploiter(scale: float, seed: int) -> None:
    """A new ghost meets one team, for five times the decisions that beat `chase_total` 90%."""
    for busters, steps in (("chase_total", 1.5e6), ("dqn", 7.5e6)):
        run = jaxgames.train(
            ENV, "ghost", busters, seed=seed + 1, steps=scaled(steps, scale), **SHARED
        )
        print(
            busters, jaxgames.match(ENV, run.agent, busters, 10_000, TEST_SEED + seed), flush=True
        )


def refinements(scale: float, seed: int) -> None:
    """Each of Nijssen and Winands' refinements changed in turn, at a small budget."""
    changes = [{}, {"random_rollouts": True}, {"filtering": False}]
    own = {
        "ghost": [{"epsilon": 0.0}, {"nearest": 0.0}],
        "busters": [{"epsilon": 0.1}, {"coalition": 0.0}],
    }
    for side in ENV.sides:
        for options in changes + own[side]:
            agent = jaxgames.agent(ENV, side, "mcts", simulations=50, **options)
            pair = (agent, "chase_total") if side == "ghost" else ("evade", agent)
            print(
                side,
                options,
                jaxgames.match(ENV, *pair, scaled(1e4, scale), TEST_SEED + seed),
                flush=True,
            )


def weights(scale: float, seed: int) -> None:
    """Each side's `dqn` with search, against the other's without."""
    print("no search", jaxgames.match(ENV, "dqn", "dqn", 10_000, TEST_SEED + seed), flush=True)
    for side, model in (("ghost", "dqn"), ("ghost", "chase_total"), ("busters", "dqn")):
        agent = jaxgames.agent(ENV, side, "mcts", weights="dqn", model=model)
        pair = (agent, "dqn") if side == "ghost" else ("dqn", agent)
        print(
            side,
            model,
            jaxgames.match(ENV, *pair, scaled(1000, scale), TEST_SEED + seed),
            flush=True,
        )


def main(
    study: Literal["rewards", "exploiter", "refinements", "weights"],
    /,
    scale: float = 1,
    seed: int = 0,
) -> None:
    """Run one study. `scale` multiplies its training, or else its games."""
    studies = {each.__name__: each for each in (rewards, exploiter, refinements, weights)}
    studies[study](scale, seed)


if __name__ == "__main__":
    tyro.cli(main)
