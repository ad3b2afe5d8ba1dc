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


def main(out: Path, episodes: int = 5000, bfloat16: bool = False, seed: int = 2027) -> None:
    """Train, test and plot. Where the processor has bfloat16, that is much quicker."""
    env, agents = jaxgames.make("ghostbusters"), []
    figure = Figure(figsize=(9, 5.5), layout="constrained")
    for side, (training, testing) in zip(env.sides, figure.subplots(2, 2), strict=True):
        settings = {"preset": "report", "episodes": episodes, "bfloat16": bfloat16}
        run = jaxgames.train(env, side, "random", out=out / side, resume=True, **settings)
        agents.append(run.agent)
        games = np.array([row["games"] for row in run.metrics])
        wins = games * [row["win_rate"] or 0 for row in run.metrics]
        training.plot(games.cumsum(), (2 * wins - games).cumsum())
        training.set(title=f"{side}, training", xlabel="games", ylabel="wins - losses")
        print(f"{side}, training: {wins.sum():.0f} wins in {games.sum()} games")

        for label, player in (("trained", run.agent), ("random", "random")):
            players = (player, "random") if side == "ghost" else ("random", player)
            result = jaxgames.match(env, *players, games=1000, seed=seed)
            won = result.scores == (side == "ghost")
            testing.plot(np.where(won, 1, -1).cumsum(), label=label)
            print(f"{label} {side} against random play: {result}")
        testing.set(title=f"{side}, testing", xlabel="games")
        testing.legend()
    print("head to head:", jaxgames.match(env, *agents, games=200, seed=seed))
    figure.savefig(out / "cumulative_wins.png", dpi=90)


if __name__ == "__main__":
    tyro.cli(main)
