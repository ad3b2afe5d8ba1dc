"""DQN's settings and its default sizes. This module does not import JAX, so `--help` is quick."""

from dataclasses import dataclass
from typing import NamedTuple

from jaxgames.core.options import LARGEST_INT, Options, one_of, option, whole_number
from jaxgames.core.run_config import MOST_STEPS, NewRun, RunConfig


class Sizes(NamedTuple):
    """Settings that go well together, and the shortest run that they suit."""

    least_steps: int
    games: int
    batch_size: int
    updates: int
    replay_size: int
    snapshot_every: int
    evaluate_every: int


# An accelerator spends about as long on a kernel over 65,536 games as on one over 1,024, so it
# takes the last row that the run is long enough for. Each row leaves about 500 iterations and 4,000
# updates or more. A CPU takes the first row, which holds the defaults of `Config`.
SIZES = (
    Sizes(0, 1024, 256, 4, 2**17, 250_000, 1_000_000),
    Sizes(1_000_000, 2048, 1024, 8, 2**18, 250_000, 1_000_000),
    Sizes(2_000_000, 4096, 2048, 8, 2**19, 2**18, 1_000_000),
    Sizes(8_000_000, 16_384, 4096, 8, 2**20, 2**20, 2**22),
    Sizes(32_000_000, 65_536, 8192, 8, 2**21, 2**22, 2**24),
)

GPU_PRESET_STEPS = 2**25
LEAST_SLOTS = 32  # transitions of each game that an automatically sized replay buffer holds

# Whoever gives one of these has chosen the scale of the run, so the device does not.
_SIZE_SETTINGS = frozenset({"games", "chunk", "batch_size", "updates", "replay_size"})


@dataclass(frozen=True)
class Config(RunConfig):
    """Settings of DQN training. Lengths count the learner's decisions over all games."""

    replay_size: int = option(131_072, "decisions kept for replay", 1, MOST_STEPS)
    batch_size: int = option(256, "decisions in one update", 1, 2**24)
    updates: int = option(4, "updates for each decision of all the games", 1, 2**16)
    n_step: int = option(4, "rewards summed before the target network's value is used", 1, 256)
    double_q: bool = option(True, "pick the next move by the online network")
    loss: str = option("huber", "huber or rmse")
    gradient_limit: float = option(10.0, "longer gradients are shortened; 0 for none", 0, 1e30)
    target_rate: float = option(0.02, "how far the target network moves at a time", 1e-6, 1)
    target_period: int = option(1, "updates between two such moves", 1)

    learning_rate: float = option(2e-3, "Adam's, at the start", 0, 1e30)
    final_learning_rate: float = option(2e-4, "Adam's, after annealing", 0, 1e30)
    epsilon: float = option(0.03, "chance of a random move, at the start", 0, 1)
    final_epsilon: float = option(0.0, "chance of a random move, after annealing", 0, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        one_of("loss", self.loss, ("huber", "rmse"))
        if self.replay_size < self.games * self.n_step:
            least = f"games x n_step = {self.games * self.n_step:,}"
            raise ValueError(f"replay_size must be at least {least}, got {self.replay_size:,}")
        if self.replay_size // self.games > LARGEST_INT:
            raise ValueError(f"replay_size must be at most {LARGEST_INT:,} for each game")

    @classmethod
    def defaults_for(cls, run: NewRun) -> Options:
        """Return the whole preset, with sizes that suit the device and the length of the run."""
        preset = _preset(run)
        chosen = {**preset, **run.given}

        def number(name: str, least: int = 1) -> int:
            return whole_number(name, chosen.get(name, getattr(cls, name)), least, MOST_STEPS)

        as_on_gpu = run.preset == "gpu"
        if "games" in chosen or (_SIZE_SETTINGS & chosen.keys() and not as_on_gpu):
            games = number("games")
            sizes = _largest_sizes(SIZES[-1].least_steps, games)._replace(games=games)
        else:
            most_games = SIZES[-1 if as_on_gpu or run.on_accelerator else 0].games
            most_games = min(most_games, run.most_games or most_games)
            # The schedule's length decides, so an extended run has the sizes of an unbroken one.
            sizes = _largest_sizes(number("anneal_steps", 0) or number("steps"), most_games)
        slots = max(LEAST_SLOTS, number("n_step") * run.members)
        automatic = sizes._asdict() | {"replay_size": max(sizes.replay_size, slots * sizes.games)}
        del automatic["least_steps"]
        return {**automatic, **preset}


def _preset(run: NewRun) -> Options:
    """Return the preset that was asked for. Every game has one named "gpu": a long default run."""
    name = one_of("preset", run.preset, dict.fromkeys([*run.presets, "gpu"]))
    if name in run.presets:
        return run.presets[name]
    default = run.presets["default"].items()
    without_sizes = {name: value for name, value in default if name not in _SIZE_SETTINGS}
    return without_sizes | {"steps": GPU_PRESET_STEPS}


def _largest_sizes(steps: int, most_games: int) -> Sizes:
    """Return the largest sizes, with at most so many games, that suit a run of this length."""
    fitting = [row for row in SIZES if row.least_steps <= steps and row.games <= most_games]
    return fitting[-1] if fitting else SIZES[0]
