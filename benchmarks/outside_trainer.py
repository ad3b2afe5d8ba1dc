"""Time to a ghost that wins half its games against `chase_total`: our DQN, and MaskablePPO.

    pip install ".[peers]" && python benchmarks/outside_trainer.py

Both see the "moves" features, through one network for all moves. Times are by the wall clock on
one core. They include tracing and compiling, and leave out the tests between.
"""

import time
from collections.abc import Callable, Iterator

import jax
import numpy as np
import pairs
import torch
import tyro
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy

import jaxgames
from jaxgames.adapters import gymnasium_env, sb3_env
from jaxgames.api.jobs import make_job
from jaxgames.api.training import evaluate
from jaxgames.learn.runs.training import Training

ENV, OPPONENT = jaxgames.make("ghostbusters"), "chase_total"
TEST_GAMES, TEST_SEED = 512, 2027
GAMES, STEPS_BETWEEN_TESTS = 128, 16_384

# After each chunk of training: the decisions so far, and a function that measures the win rate.
type Chunks = Iterator[tuple[int, Callable[[], float]]]


class EachMove(torch.nn.Module):
    """Two layers of 64 over each move, like our network. The value is from their mean."""

    latent_dim_vf = 64

    def __init__(self, moves: int, features: int) -> None:
        super().__init__()
        self.latent_dim_pi, self.features, nn = moves, features, torch.nn
        layers = [(nn.Linear(n, 64), nn.LayerNorm(64), nn.ReLU()) for n in (features, 64)]
        self.body, self.score = nn.Sequential(*layers[0], *layers[1]), nn.Linear(64, 1)

    def forward(self, flat: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        hidden = self.body(flat.unflatten(1, (-1, self.features)))
        return self.score(hidden)[..., 0], hidden.mean(1)

    def forward_actor(self, flat: torch.Tensor) -> torch.Tensor:
        return self(flat)[0]

    def forward_critic(self, flat: torch.Tensor) -> torch.Tensor:
        return self(flat)[1]


class Policy(MaskableActorCriticPolicy):
    """A move's own score is its logit."""

    def _build_mlp_extractor(self) -> None:
        self.mlp_extractor = EachMove(*self.observation_space.shape)

    def _build(self, schedule) -> None:
        super()._build(schedule)
        self.action_net = torch.nn.Identity()
        self.mlp_extractor.score.weight.data *= 0.01


def maskable_ppo(seed: int) -> Chunks:
    """Train MaskablePPO, one chunk at a time."""
    games = sb3_env(ENV, "ghost", OPPONENT, num_envs=GAMES)
    model = MaskablePPO(Policy, games, 1e-3, 32, 512, 3, gae_lambda=0.9, seed=seed)
    env = gymnasium_env(ENV, "ghost", OPPONENT, num_envs=TEST_GAMES)

    def test() -> float:
        (seen, _), outcomes = env.reset(seed=TEST_SEED), np.zeros(TEST_GAMES)
        while not outcomes.all():
            moves, _ = model.predict(seen, action_masks=env.action_masks(), deterministic=True)
            seen, rewards, *_ = env.step(moves)
            outcomes = np.where(outcomes, outcomes, rewards)
        return (outcomes > 0).mean()

    while True:
        model.learn(STEPS_BETWEEN_TESTS, reset_num_timesteps=False)
        yield model.num_timesteps, test


def dqn(seed: int) -> Chunks:
    """Train our DQN at its default settings, one chunk at a time."""
    job = make_job(ENV, "ghost", {"opponent": OPPONENT, "seed": seed, "evaluate_every": 0})
    run = Training(job, evaluate, print)
    run.start()

    def test() -> float:
        return jaxgames.match(ENV, run.agents()[0], OPPONENT, TEST_GAMES, TEST_SEED).mean

    while True:
        run.train_chunk()
        yield run.steps, test


def time_to(goal: float, name: str, chunks: Chunks, limit: float) -> np.ndarray:
    """Return the seconds of training until a test shows that win rate, with start-up and without.

    Start-up is what the first chunk takes more than the last.
    """
    times, rate = [], 0.0
    while (rate < goal and sum(times) < limit) or len(times) < 2:
        start = time.perf_counter()
        steps, test = next(chunks)
        times.append(time.perf_counter() - start)
        rate = test()
        print(f"{name}: {rate:.1%} after {steps:,} decisions and {sum(times):.1f} s", flush=True)
    return sum(times) - np.array([0, times[0] - times[-1]])


def main(seeds: tuple[int, ...] = (11, 12, 13), goal: float = 0.5, minutes: float = 20) -> None:
    """Train both with each seed. One that has not reached the goal after so long is stopped."""
    pairs.begin()
    torch.set_num_threads(1)
    for seed in seeds:
        jax.clear_caches()
        ours = time_to(goal, "jaxgames", dqn(seed), 60 * minutes)
        theirs = time_to(goal, "MaskablePPO", maskable_ppo(seed), 60 * minutes)
        for label, own, other in zip(("in all", "without start-up"), ours, theirs, strict=True):
            print(f"seed {seed}, {label}: {own:.1f} s and {other:.1f} s, {other / own:.1f} times")


if __name__ == "__main__":
    tyro.cli(main)
