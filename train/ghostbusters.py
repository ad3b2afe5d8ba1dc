"""Train one side of Ghostbusters, and play it against every scripted opponent.

python train/ghostbusters.py --out runs/ghost
python train/ghostbusters.py --out runs/busters --side busters --opponent evade
"""

import dataclasses
from pathlib import Path

import tyro

import jaxgames

DEFAULTS = jaxgames.Config()
SCRIPTED = {"ghost": ["random", "evade"], "busters": ["random", "chase_nearest", "chase_total"]}


def main(
    out: Path,
    side: str = "ghost",
    opponent: str = "chase_total",
    config: tyro.conf.OmitArgPrefixes[jaxgames.Config] = DEFAULTS,
) -> None:
    """Train, then evaluate on fresh games."""
    env = jaxgames.make("ghostbusters")
    run = jaxgames.train(env, side, opponent, out=out, **dataclasses.asdict(config))
    for rival in SCRIPTED["busters" if side == "ghost" else "ghost"]:
        players = (run.agent, rival) if side == "ghost" else (rival, run.agent)
        print(f"against {rival}:", jaxgames.match(env, *players, games=10_000, seed=2027))


if __name__ == "__main__":
    tyro.cli(main)
