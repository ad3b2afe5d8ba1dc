"""The settings of a training run. This module does not import JAX, so `--help` is quick."""

from dataclasses import dataclass

from jaxgames.core.options import LARGEST_INT, LARGEST_SEED, check_options, one_of, option

MOST_STEPS = 10**13


@dataclass(frozen=True)
class Config:
    """Settings of DQN training. Lengths count the learner's decisions over all games."""

    seed: int = option(0, "the seed of all randomness", 0, LARGEST_SEED)
    seeds: int = option(1, "train this many agents at once, from seed upwards", 1, 1024)
    steps: int = option(
        2_000_000, "decisions to train for, rounded up to whole chunks", 1, MOST_STEPS
    )
    episodes: int = option(
        0, "stop sooner, once so many games have ended; 0 for never", 0, MOST_STEPS
    )
    games: int = option(1024, "games played in parallel; a GPU takes more for a long run", 1, 2**24)
    chunk: int = option(16, "decisions of each game between two lines of metrics", 1, 2**16)

    encoding: str = option("", "the observation; by default the game's first")
    reward: str = option("game", "what the learner is paid: one of the game's rewards")
    hidden: tuple[int, ...] = option((64, 64), "widths of the network's layers", 1, 2**16)
    layer_norm: bool = option(True, "normalise each layer")
    network_each: bool = option(False, "give each player of a side a network of its own")
    bfloat16: bool = option(False, "do the matrix products in bfloat16")

    replay_size: int = option(131_072, "decisions kept for replay", 1, MOST_STEPS)
    batch_size: int = option(256, "decisions in one update", 1, 2**24)
    updates: int = option(4, "updates for each decision of all the games", 1, 2**16)
    n_step: int = option(4, "rewards summed before the target network's value is used", 1, 256)
    discount: float = option(0.99, "for each turn of a player, or each tick", 0, 1)
    double_q: bool = option(True, "pick the next move by the online network")
    loss: str = option("huber", "huber or rmse")
    gradient_limit: float = option(10.0, "longer gradients are shortened; 0 for none", 0, 1e30)
    target_rate: float = option(0.02, "how far the target network moves at a time", 1e-6, 1)
    target_period: int = option(1, "updates between two such moves", 1)

    learning_rate: float = option(2e-3, "Adam's, at the start", 0, 1e30)
    final_learning_rate: float = option(2e-4, "Adam's, after annealing", 0, 1e30)
    epsilon: float = option(0.03, "chance of a random move, at the start", 0, 1)
    final_epsilon: float = option(0.0, "chance of a random move, after annealing", 0, 1)
    anneal_steps: int = option(
        0, "decisions over which those two fall; 0 for the whole run", 0, MOST_STEPS
    )

    pool: int = option(6, "in self-play, past versions of the other side to meet", 1, 16)
    snapshot_every: int = option(250_000, "decisions between newcomers to that pool", 1, MOST_STEPS)

    evaluate_every: int = option(
        1_000_000, "decisions between greedy evaluations; 0 for none", 0, MOST_STEPS
    )
    evaluation_games: int = option(512, "fresh games in each of those", 1, 10**6)
    checkpoint_every: int = option(
        0, "decisions between checkpoints; 0 for one a minute", 0, MOST_STEPS
    )
    tensorboard: bool = option(False, "also write the metrics for TensorBoard")

    def __post_init__(self) -> None:
        check_options(self)
        one_of("loss", self.loss, ("huber", "rmse"))
        if self.seed + self.seeds - 1 > LARGEST_SEED:
            raise ValueError(f"seed + seeds must be at most {LARGEST_SEED + 1:,}")
        if self.replay_size < self.games * self.n_step:
            least = f"games x n_step = {self.games * self.n_step:,}"
            raise ValueError(f"replay_size must be at least {least}, got {self.replay_size:,}")
        if (
            self.replay_size // self.games > LARGEST_INT
            or self.rounded_steps // self.games > LARGEST_INT
        ):
            raise ValueError(f"replay_size and steps must be at most {LARGEST_INT:,} for each game")

    @property
    def all_seeds(self) -> range:
        """The seed of each agent."""
        return range(self.seed, self.seed + self.seeds)

    @property
    def rounded_steps(self) -> int:
        """Decisions in the whole run."""
        return self.steps + -self.steps % self.chunk_steps

    @property
    def chunk_steps(self) -> int:
        """Decisions in one chunk."""
        return self.games * self.chunk
