"""The `dqn` agents of Ms Pac-Man. No search is among their opponents, so those stay a fair test.

    python train/pacman_agents.py --out runs/agents

It writes the weights files into that folder, and carries on where it stopped if interrupted.
"""

from pathlib import Path

import tyro

import jaxgames

OPPONENTS = {
    "pacman": ["legacy", "legacy", "legacy", "random"],
    "ghosts": ["cautious", "cautious", "cautious", "pill_eater"],
}


def lasting(steps: float, seed: int) -> dict:
    """Return the settings of a stage."""
    sizes = {"games": 1024, "steps": max(1, round(steps))}
    return sizes | {"evaluate_every": 0, "seed": seed, "resume": True}


def main(out: Path, scale: float = 1.0, seed: int = 0) -> None:
    """Each side learns against scripted players, and then by self-play. `scale` multiplies both."""
    env, sides = jaxgames.make("ms_pacman"), {}
    for side, opponents in OPPONENTS.items():
        folder = out / f"ms_pacman-first-{side}"
        run = jaxgames.train(env, side, opponents, out=folder, **lasting(1e6 * scale, seed))
        sides[side] = {"start": run.agent, "opponent": opponents[0]}
    settings = {"pool": 3, "learning_rate": 1e-3, "final_learning_rate": 1e-4}
    folder = out / "ms_pacman-self-play"
    runs = jaxgames.self_play(
        env, sides=sides, out=folder, **settings, **lasting(5e6 * scale, seed)
    )
    for side, run in runs.items():
        run.agent.save(out / f"ms_pacman-{side}.safetensors")
    print(jaxgames.match(env, runs["pacman"].agent, runs["ghosts"].agent, games=64, seed=seed))


if __name__ == "__main__":
    tyro.cli(main)
