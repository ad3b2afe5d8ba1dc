"""Choosing the devices that a match is played on."""

from typing import NamedTuple

import jax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxgames.arena.game import Agents, steps_per_round
from jaxgames.core.env import Env
from jaxgames.core.options import one_of
from jaxgames.ops.devices import cores, devices_of, is_cpu, mesh_of

DEVICES = ("auto", "cpu", "gpu")  # the values of the option `device`

# These figures are rough. They decide only where games are played, and how many at a time.
SECONDS_PER_EFFORT = {"cpu": 40e-9, "gpu": 0.5e-9}  # for one unit of `Agent.effort`, in a batch
# A GPU takes as long over one game as over many, so it beats the CPU only with enough of them.
_LEAST_GPU_GAMES = 64
_LEAST_GPU_GAMES_PER_CORE = 16
_LEAST_CPU_SECONDS = 10  # a shorter job is over before a GPU has compiled it
_TYPICAL_ROUNDS = 2000  # assumed for a game whose limit is higher


class Placement(NamedTuple):
    """The devices of this process that play a batch, and how they go through it."""

    mesh: Mesh
    # Whether a CPU plays game after game in one fused kernel, skipping the finished ones.
    # Otherwise the games are played in lockstep.
    one_by_one: bool

    @property
    def first_device(self) -> jax.Device:
        """One of the devices, which are all alike."""
        return self.mesh.devices.flat[0]

    @property
    def kind(self) -> str:
        """The kind of the devices: "cpu" or "gpu"."""
        return kind_of(self.first_device)

    @property
    def threads(self) -> int:
        """How many batches to play at once. A batch that is played one by one uses one core."""
        return max(1, cores() // self.mesh.size) if self.one_by_one else 1

    @property
    def name(self) -> str:
        """The devices as a progress line names them, such as "gpu (2 x NVIDIA H100)"."""
        if self.kind == "cpu":
            return "cpu"
        count = f"{self.mesh.size} x " if self.mesh.size > 1 else ""
        return f"gpu ({count}{self.first_device.device_kind})"

    def replicate[T](self, tree: T) -> T:
        """Return a pytree with a copy of its arrays on each of the devices."""
        return jax.device_put(tree, NamedSharding(self.mesh, PartitionSpec()))


def place(env: Env, agents: Agents, games: int, device: str) -> Placement:
    """Return where to play a match.

    Args:
        env: The rules.
        agents: The two players.
        games: How many games are to be played. No more devices than this are used.
        device: "cpu", "gpu", or "auto" to choose by the size of the job.
    """
    fusable = env.fusable and agents[0].fusable and agents[1].fusable
    if check_device(device) == "auto":
        wants_gpu = _suits_a_gpu(env, agents, games, cores() if fusable else 1)
        uses_gpu = devices_of("gpu") and (wants_gpu or not devices_of("cpu"))
        device = "gpu" if uses_gpu else "cpu"
    mesh = mesh_of(devices_of(device)[:games])
    return Placement(mesh, one_by_one=fusable and device == "cpu")


def one_device(device: str) -> jax.Device:
    """Return the device for work on a single game. For "auto" that is a CPU, if JAX has one."""
    if check_device(device) == "auto":
        return (devices_of("cpu") or devices_of("gpu"))[0]
    return devices_of(device)[0]


def kind_of(device: jax.Device) -> str:
    """Return "cpu" or "gpu": the value of the option `device` that covers this device."""
    return "cpu" if is_cpu(device) else "gpu"


def check_device(device: str) -> str:
    """Return the option `device`, or raise a ValueError if this process has no such device."""
    if one_of("device", device, DEVICES) != "auto" and not devices_of(device):
        advice = "install jaxgames with its cuda extra, and " if device == "gpu" else ""
        raise ValueError(f"JAX finds no {device} here; {advice}check JAX_PLATFORMS")
    return device


def effort_per_round(env: Env, agents: Agents) -> int:
    """Return the agents' total `effort` in one round of `game.play_rounds`."""
    turns = [env.members(side) for side in env.sides] if env.turns_in_a_row else [1, 1]
    return sum(count * agent.effort for count, agent in zip(turns, agents, strict=True))


def most_rounds(env: Env) -> int:
    """Return about how many rounds the longest game has."""
    return max(1, env.max_steps // steps_per_round(env))


def _suits_a_gpu(env: Env, agents: Agents, games: int, cpu_cores: int) -> bool:
    """Return whether a GPU would probably finish a match sooner than so many cores."""
    effort = games * min(most_rounds(env), _TYPICAL_ROUNDS) * effort_per_round(env, agents)
    cpu_seconds = effort * SECONDS_PER_EFFORT["cpu"] / cpu_cores
    least_games = max(_LEAST_GPU_GAMES, _LEAST_GPU_GAMES_PER_CORE * cpu_cores)
    return cpu_seconds > _LEAST_CPU_SECONDS and games > least_games
