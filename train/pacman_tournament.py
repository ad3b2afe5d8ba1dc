"""Tables for docs/results.md: three styles of Ms Pac-Man, strength against budget, an ablation.

    python train/pacman_tournament.py --out runs/tournament

It takes about twenty minutes on one core, and carries on where it stopped if interrupted.
"""

from pathlib import Path

import jax
import tyro

import jaxgames
from jaxgames.wrappers import VersusOpponent

STYLES = ["nonreverse", "pill_eater", "cautious"]
TICKS = 2000


def hit_rates(env: jaxgames.Env, guct: jaxgames.Agent, style: str, keys: jax.Array) -> jax.Array:
    """The predictor's hit rate in each game, over at most `TICKS` ticks."""
    player, versus = jaxgames.agent(env, "pacman", style), VersusOpponent(env, "pacman", guct)

    def tick(game, key):
        her_key, step_key = jax.random.split(key)
        memory, move = player.act(game[1], versus.view(game[0]), her_key)
        return (versus.step(game[0], move, step_key)[0], memory), None

    def play(key):
        reset_key, her_key, play_key = jax.random.split(key, 3)
        start = versus.reset(reset_key), player.init(her_key)
        (end, _), _ = jax.lax.scan(tick, start, jax.random.split(play_key, TICKS))
        return end.memory.predictor.hit_rate

    return jax.jit(jax.vmap(play))(keys)


def main(out: Path, games: int = 32, seed: int = 2027, budget: int = 20) -> None:
    """Play the three tournaments. `budget` is guct's simulations for each tree and tick."""
    env = jaxgames.make("ms_pacman")

    def team(name: str, **options: int) -> jaxgames.Agent:
        return jaxgames.agent(env, "ghosts", name, **options)

    guct, mcts = team("guct", simulations=budget), team("mcts", simulations=10 * budget)
    tournaments = {
        "styles": {
            "legacy": "legacy",
            f"guct {budget}": guct,
            f"mcts {10 * budget}": mcts,
            "dqn": "dqn",
        },
        "budget": {
            f"guct {n}": team("guct", simulations=n) for n in (max(1, budget // 4), 4 * budget)
        }
        | {f"mcts {n}": team("mcts", simulations=n) for n in (2 * budget,)},
        "ablation": {
            f"no {part}": team("guct", simulations=budget, **{part: False})
            for part in ("predictor", "shared_trees", "penalties")
        },
    }
    for title, teams in tournaments.items():
        players = [*STYLES, "dqn"] if title == "styles" else ["cautious"]
        table = jaxgames.tournament(env, players, teams, games, seed, out=out / title)
        print(title, table, sep="\n", end="\n\n", flush=True)
    for style in STYLES:
        rates = hit_rates(env, guct, style, jax.random.split(jax.random.key(seed), games))
        reach = 2 * rates.std(ddof=1) / games**0.5
        print(f"the predictor's hit rate on {style}: {rates.mean():.1%} +- {reach:.1%}")


if __name__ == "__main__":
    tyro.cli(main)
