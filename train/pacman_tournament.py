"""The tables of docs/results.md: three styles of Ms Pac-Man, strength against budget, an ablation.

    python train/pacman_tournament.py --out runs/tournament

It takes about a quarter of an hour on one core, and carries on where it stopped if interrupted.
"""

from pathlib import Path

import tyro

import jaxgames


def main(out: Path, games: int = 32, seed: int = 2027, budget: int = 20) -> None:
    """Play the three tournaments. `budget` is guct's simulations for each tree and tick."""
    env = jaxgames.make("ms_pacman")

    def team(name: str, **options: int) -> jaxgames.Agent:
        return jaxgames.agent(env, "ghosts", name, **options)

    guct, mcts = team("guct", simulations=budget), team("mcts", simulations=10 * budget)
    tournaments = {
        "styles": {"legacy": "legacy", f"guct {budget}": guct, f"mcts {10 * budget}": mcts},
        "budget": {f"guct {n}": team("guct", simulations=n) for n in (budget // 4, 4 * budget)}
        | {f"mcts {n}": team("mcts", simulations=n) for n in (2 * budget,)},
        "ablation": {
            f"no {part}": team("guct", simulations=budget, **{part: False})
            for part in ("predictor", "shared_trees", "penalties")
        },
    }
    for title, teams in tournaments.items():
        players = ["nonreverse", "pill_eater", "cautious"] if title == "styles" else ["cautious"]
        table = jaxgames.tournament(env, players, teams, games, seed, out=out / title)
        print(title, table, sep="\n", end="\n\n", flush=True)


if __name__ == "__main__":
    tyro.cli(main)
