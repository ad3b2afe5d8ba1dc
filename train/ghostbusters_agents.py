"""The `dqn` agents of Ghostbusters, and from those the agents of Scotland Yard.

    python train/ghostbusters_agents.py --out runs/agents

It writes the weights files into that folder, and carries on where it stopped if interrupted.
"""

from pathlib import Path

import tyro

import jaxgames

SHARED = {
    "games": 1024,
    "hidden": (128, 128),
    "bfloat16": True,
    "epsilon": 0.02,
    "final_epsilon": 0.005,
    "target_rate": 0.01,
    "learning_rate": 1.5e-3,
    "final_learning_rate": 1.5e-4,
    "evaluate_every": 0,
    "resume": True,
}
LATER = SHARED | {"learning_rate": 8e-4, "final_learning_rate": 5e-5, "final_epsilon": 0.002}
POLISH = {
    "batch_size": 1024,
    "updates": 1,
    "replay_size": 2**20,
    "epsilon": 0.003,
    "final_epsilon": 0.0005,
    "final_learning_rate": 2e-5,
    "target_rate": 0.03,
    "discount": 0.998,  # a late catch loses the game as surely as an early one
}
GHOST = {"chunk": 16, "n_step": 3, "discount": 0.99}
BUSTERS = {"chunk": 48, "n_step": 10, "discount": 0.985}


def lasting(settings: dict, chunks: float) -> dict:
    """Return a side's settings for a stage of so many chunks."""
    return settings | {"steps": max(1, round(chunks)) * SHARED["games"] * settings["chunk"]}


def in_self_play(settings: dict, chunks: float) -> dict:
    """Return a side's settings for a stage of self-play, with a snapshot every four chunks."""
    return lasting(settings, chunks) | {"snapshot_every": lasting(settings, 4)["steps"]}


def duel(env: jaxgames.Env, agents: dict, chunks: float, out: Path, seed: int) -> dict:
    """Self-play in which the ghost mostly looks for faults in the latest busters."""
    ghost = {"start": agents["ghost"], "pool": 3, "opponent": "chase_total"}
    busters = {"start": agents["busters"], "pool": 7, "opponent": "evade"}
    sides = {
        "ghost": in_self_play(GHOST, chunks) | ghost,
        "busters": in_self_play(BUSTERS, chunks) | busters,
    }
    runs = jaxgames.self_play(env, sides=sides, out=out, seed=seed, **LATER)
    return {side: run.agent for side, run in runs.items()}


def broaden(env: jaxgames.Env, agents: dict, chunks: float, out: Path, seed: int) -> dict:
    """Strong busters teach a caution that loses games against simple ones, so meet those again."""
    opponents = ["chase_nearest"] * 4 + ["chase_total"] * 2 + ["random", agents["busters"]]
    settings = LATER | lasting(GHOST, chunks) | {"seed": seed}
    run = jaxgames.train(env, "ghost", opponents, start=agents["ghost"], out=out, **settings)
    return agents | {"ghost": run.agent}


def polish(env: jaxgames.Env, agents: dict, chunks: float, out: Path, seed: int) -> dict:
    """Most of what is left to gain is lost in noise, so take larger batches and smaller steps."""
    opponents = ["chase_nearest"] * 12 + ["chase_total"] * 3 + ["random"]
    settings = LATER | lasting(GHOST, chunks) | POLISH | {"seed": seed}
    run = jaxgames.train(env, "ghost", opponents, start=agents["ghost"], out=out, **settings)
    return agents | {"ghost": run.agent}


def main(out: Path, scale: float = 1.0, seed: int = 0) -> None:
    """Train in stages, whose lengths `scale` multiplies."""
    env = jaxgames.make("ghostbusters")
    sides = {
        "ghost": in_self_play(GHOST, 200 * scale) | {"pool": 4},
        "busters": in_self_play(BUSTERS, 200 * scale),
    }
    runs = jaxgames.self_play(env, sides=sides, out=out / "ghostbusters-first", seed=seed, **SHARED)
    agents = {side: run.agent for side, run in runs.items()}
    trained = {}
    for game, duels, rest in (("ghostbusters", 400, 1000), ("scotland_yard", 120, 300)):
        variant = jaxgames.make(game)
        agents = duel(variant, agents, duels * scale, out / f"{game}-duel", seed)
        agents = broaden(variant, agents, rest * scale, out / f"{game}-broaden", seed)
        trained[game] = agents
    folder = out / "ghostbusters-polish"
    trained[env.name] = polish(env, trained[env.name], 2400 * scale, folder, seed)
    for game, agents in trained.items():
        for side, agent in agents.items():
            agent.save(out / f"{game}-{side}.safetensors")
        print(game, jaxgames.match(jaxgames.make(game), *agents.values(), games=1000, seed=seed))


if __name__ == "__main__":
    tyro.cli(main)
