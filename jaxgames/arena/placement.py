"""Which devices a match is played on, and in batches of what size."""

from typing import Any, NamedTuple

import jax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxgames.arena.game import Agents
from jaxgames.core.env import Env
from jaxgames.core.options import one_of
from jaxgames.ops.devices import cores, mesh_of

DEVICES = ("auto", "cpu", "gpu")

# Rough figures, which decide only where games are played and how many at a time.
SECONDS_A_UNIT = {"cpu": 40e-9, "gpu": 0.5e-9}  # of an agent's `effort`, in a full batch
GAMES_A_CORE = 16  # a GPU plays any fewer no sooner, since it takes as long over one as over many
LEAST_GPU_GAMES = 64
LEAST_CPU_SECONDS = 10  # a shorter job is over before a GPU has compiled it
TYPICAL_STEPS = 2000  # of a game whose cap is higher


class Placement(NamedTuple):
    """The devices of this process that play."""

    mesh: Mesh
    one_by_one: bool  # a CPU plays game after game in one kernel, and skips the finished ones

    @property
    def kind(self) -> str:
        """Either "cpu" or "gpu"."""
        return "cpu" if self.mesh.devices.flat[0].platform == "cpu" else "gpu"

    @property
    def threads(self) -> int:
        """How many batches to play at once. One that goes game by game keeps one core busy."""
        return max(1, cores() // self.mesh.size) if self.one_by_one else 1

    @property
    def name(self) -> str:
        """The devices, for a progress line."""
        if self.kind == "cpu":
            return "cpu"
        count = f"{self.mesh.size} x " * (self.mesh.size > 1)
        return f"gpu ({count}{self.mesh.devices.flat[0].device_kind})"

    def put(self, tree: Any) -> Any:
        """Return a copy of the arrays on each of the devices."""
        return jax.device_put(tree, NamedSharding(self.mesh, PartitionSpec()))


def place(env: Env, agents: Agents, games: int, device: str) -> Placement:
    """Return where to play so many games. For "auto", the size of the job decides."""
    fusable = env.fusable and agents[0].fusable and agents[1].fusable
    if check_device(device) == "auto":
        wants_gpu = _suits_a_gpu(env, agents, games, cores() if fusable else 1)
        device = "gpu" if _devices("gpu") and (wants_gpu or not _devices("cpu")) else "cpu"
    return Placement(mesh_of(_devices(device)[:games]), fusable and device == "cpu")


def one_device(device: str) -> jax.Device:
    """Return the device for work on a single game: for "auto", a CPU."""
    if check_device(device) == "auto":
        return (_devices("cpu") or _devices("gpu"))[0]
    return _devices(device)[0]


def check_device(device: str) -> str:
    """Return the option `device`, or raise a ValueError if this process has no such device."""
    if one_of("device", device, DEVICES) != "auto" and not _devices(device):
        advice = "install jaxgames with its cuda extra, and " * (device == "gpu")
        raise ValueError(f"JAX finds no {device} here; {advice}check JAX_PLATFORMS")
    return device


def effort_a_round(env: Env, agents: Agents) -> int:
    """Return the agents' work in one round: each side's turns in a row, or else one step."""
    turns = [env.members(side) for side in env.sides] if env.turns_in_a_row else [1, 1]
    return sum(count * agent.effort for count, agent in zip(turns, agents, strict=True))


def most_rounds(env: Env) -> int:
    """Return about how many rounds the longest game has."""
    return max(1, env.max_steps // sum(env.turns_in_a_row or [1]))


def _suits_a_gpu(env: Env, agents: Agents, games: int, cores: int) -> bool:
    effort = games * min(most_rounds(env), TYPICAL_STEPS) * effort_a_round(env, agents)
    long_enough = effort * SECONDS_A_UNIT["cpu"] / cores > LEAST_CPU_SECONDS
    return long_enough and games > max(LEAST_GPU_GAMES, GAMES_A_CORE * cores)


def _devices(kind: str) -> list[jax.Device]:
    try:
        return list(jax.local_devices(backend=kind))
    except RuntimeError:  # JAX has no such back end
        return []
