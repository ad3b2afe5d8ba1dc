"""The protocol of "Machine Learning for Ghostbusters", with the report's own DQN.

    python train/ghostbusters_report.py --out runs/report

Each side trains for 5,000 games against random play and is tested on 1,000, and then the two meet
for 200. It carries on where it stopped if interrupted.
"""

from pathlib import Path

import numpy as np
import tyro
from matplotlib.figure import Figure

import jaxgames

TEST_SEED = 2027  # added to the seed, so that the tests are fresh games


def main(
    out: Path, episodes: int = 5000, bfloat16: bool = False, seed: int = 0, games: int = 1000
) -> None:
    """Train, test on so many `games`, and plot. Where the processor has bfloat16, it is quicker."""
    env, agents = jaxgames.make("ghostbusters"), []
    figure = Figure(figsize=(9, 5.5), layout="constrained")
    for side, (training, testing) in zip(env.sides, figure.subplots(2, 2), strict=True):
        settings = {"preset": "report", "episodes": episodes, "bfloat16": bfloat16, "seed": seed}
        run = jaxgames.train(env, side, "random", out=out / side, resume=True, **settings)
        agents.append(run.agent)
        played = np.array([row["games"] for row in run.metrics])
        wins = played * [row["win_rate"] or 0 for row in run.metrics]
        training.plot(played.cumsum(), (2 * wins - played).cumsum())
        training.set(title=f"{side}, training", xlabel="games", ylabel="wins - losses")
        print(f"{side}, training: {wins.sum():.0f} wins in {played.sum()} games")

        for label, player in (("trained", run.agent), ("random", "random")):
            players = (player, "random") if side == "ghost" else ("random", player)
            result = jaxgames.match(env, *players, games=games, seed=TEST_SEED + seed)
            won = result.scores == (side == "ghost")
            testing.plot(np.where(won, 1, -1).cumsum(), label=label)
            print(f"{label} {side} against random play: {result}")
        testing.set(title=f"{side}, testing", xlabel="games")
        testing.legend()
    print(
        "head to head:",
        jaxgames.match(env, *agents, games=max(1, games // 5), seed=TEST_SEED + seed),
    )
    figure.savefig(out / "cumulative_wins.png", dpi=90)


if __name__ == "__main__":
    tyro.cli(main)
