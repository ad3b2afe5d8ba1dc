"""An outside trainer on the Gymnasium env: MaskablePPO learns the ghost.

pip install ".[gymnasium]" sb3-contrib && python benchmarks/outside_trainer.py
"""

import time

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

from jaxgames.adapters import gymnasium_env


class EachMove(BaseFeaturesExtractor):
    """The same small network over the features of each move."""

    def __init__(self, space) -> None:
        moves, features = space.shape
        super().__init__(space, moves)
        layers = torch.nn.Linear(features, 32), torch.nn.ReLU(), torch.nn.Linear(32, 1)
        self.score = torch.nn.Sequential(*layers)

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return self.score(observations)[..., 0]


def win_rate(model: MaskablePPO, games: int = 500) -> str:
    """Greedy play on fresh games, with a normal 95% interval."""
    env, wins = gymnasium_env("ghostbusters", "ghost", "random"), 0
    for game in range(games):
        (observation, _), ended = env.reset(seed=2027 + game), False
        while not ended:
            action, _ = model.predict(
                observation, action_masks=env.action_masks(), deterministic=True
            )
            observation, reward, ended, *_ = env.step(action)
        wins += reward > 0
    rate = wins / games
    return f"{rate:.1%} +- {1.96 * np.sqrt(rate * (1 - rate) / games):.1%}"


def main() -> None:
    """Train against random busters, and print the win rate before and after."""
    policy = {"features_extractor_class": EachMove, "net_arch": {"pi": [], "vf": [32]}}
    env = gymnasium_env("ghostbusters", "ghost", "random")
    model = MaskablePPO("MlpPolicy", env, 2e-3, 1024, 256, 4, policy_kwargs=policy, seed=0)
    with torch.no_grad():  # a move's own score begins as its logit
        model.policy.action_net.weight.copy_(torch.eye(int(env.action_space.n)))
    print("before:", win_rate(model), flush=True)
    start = time.process_time()
    model.learn(30_000)
    print(f"after 30,000 steps in {time.process_time() - start:.0f} CPU-seconds:", win_rate(model))


if __name__ == "__main__":
    main()
