"""Train one side of Ghostbusters, and play it against every scripted opponent.

python train/ghostbusters.py --out runs/ghost
python train/ghostbusters.py --out runs/busters --side busters --opponent evade
"""

import dataclasses
from pathlib import Path
from typing import Annotated, Literal, TypedDict

import tyro

import jaxgames

SCRIPTED = {"ghost": ["random", "evade"], "busters": ["random", "chase_nearest", "chase_total"]}
TEST_SEED = 2027  # added to the seed, so that the tests are fresh games

# A flag for each field of `Config`. Those that are not given are left to the side's preset.
Settings = TypedDict(
    "Settings",
    {
        each.name: Annotated[each.type, tyro.conf.arg(help=each.metadata.get("help"))]
        for each in dataclasses.fields(jaxgames.Config)
    },
    total=False,
)


def main(
    out: Path,
    settings: tyro.conf.OmitArgPrefixes[Settings],
    side: Literal["ghost", "busters"] = "ghost",
    opponent: str = "",
) -> None:
    """Train, by default against the best scripted player, and then evaluate on fresh games."""
    env, rivals = jaxgames.make("ghostbusters"), SCRIPTED["busters" if side == "ghost" else "ghost"]
    run = jaxgames.train(env, side, opponent or rivals[-1], out=out, **settings)
    seed = TEST_SEED + settings.get("seed", 0)
    for rival in rivals:
        players = (run.agent, rival) if side == "ghost" else (rival, run.agent)
        print(f"against {rival}:", jaxgames.match(env, *players, games=10_000, seed=seed))


if __name__ == "__main__":
    tyro.cli(main)
