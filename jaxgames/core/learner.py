"""The contract of a learning algorithm, and the values that it exchanges with the runner.

A learner is written for one seed and for one device's share of the games. The runner adds run
folders, resuming, several seeds, several devices and self-play.
"""

import abc
import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol, Self

import jax
import jax.numpy as jnp
from jax import lax

from jaxgames.core.agent import Agent, Memory
from jaxgames.core.game import View
from jaxgames.core.run_config import RunConfig
from jaxgames.ops import randomness
from jaxgames.ops.devices import GAMES
from jaxgames.ops.types import Params, PRNGKey, PyTree

# How a learner acts while it trains: `policy(memory, view, key)` is written for one game, and
# returns the new memory, the action, and any extras to keep, such as a log-probability.
type Policy = Callable[[Memory, View, PRNGKey], tuple[Memory, jax.Array, PyTree]]
type Metrics = Mapping[str, jax.Array]  # scalars to log, by name


class Iteration(NamedTuple):
    """A step of training in which every game makes one decision."""

    number: jax.Array  # int32[] counted from 0 at the start of the run
    key: PRNGKey  # this iteration's own, and the same on every device
    progress: jax.Array  # float32[] from 0 to 1 over the run or its `anneal_steps`, for schedules


class Transition(NamedTuple):
    """What happened in one game between two decisions of the learner's side."""

    view: View  # what the side knew when it decided
    action: jax.Array  # int32, shaped like the side's action
    reward: jax.Array  # float32[] in the env's `reward_unit`; [members] if each is paid by itself
    discount: jax.Array  # float32[] the weight of the next view's value; 0 if the game terminated
    ended: jax.Array  # bool[] whether the game terminated or was truncated, and so begins anew
    next_view: View  # at the next decision, or at the end of the game
    memory: Memory = ()  # the agent's, before it decided
    extras: PyTree = None  # the third result of the `Policy`


class Experience(Protocol):
    """One device's games in progress, with their opponents and the agent's memory of each.

    It is a pytree, so it can be the carry of a `lax.scan`.
    """

    @property
    def buffer(self) -> PyTree:
        """What the learner keeps for these games: see `Learner.init_buffer`."""

    def with_buffer(self, buffer: PyTree) -> Self:
        """Return the same games with another buffer."""

    def collect(
        self, agent: Agent, key: PRNGKey, policy: Policy | None = None
    ) -> tuple[Self, Transition]:
        """Make one decision in every game, and play on until the next. Ended games begin anew.

        Args:
            agent: The learner's agent. Its `init` gives the memory of each new game.
            key: The iteration's key.
            policy: Chooses the actions. By default the agent's `act` does, with no extras.

        Returns:
            The games as they then are, and the transitions, with an axis of games in front.
        """


@dataclass(frozen=True, eq=False)
class Learner[Player: Agent, Config: RunConfig, State](abc.ABC):
    """A learning algorithm for one side. Give a subclass to `jaxgames.train` as `algorithm`.

    A subclass sets `agent_class` and `config_class`, and writes `init`, `train_chunk` and `agent`.
    Those are pure functions, which the runner jits. `State` is any pytree of arrays, and every
    device holds a copy of it. The other members have defaults.

    A learner is a pytree. Its leaves are the player's weights and the config's `traced` settings.
    """

    player: Player  # an instance of `agent_class`; `player.with_weights(weights)` can play
    # Under `jit`, the settings that only the runner reads hold placeholders: `seed`, `steps`,
    # `episodes`, `anneal_steps`, and those for snapshots, evaluations, checkpoints and TensorBoard.
    # A schedule reads `Iteration.progress` instead.
    config: Config

    name: ClassVar[str]  # recorded in the run folder; that of the class, unless it is set
    agent_class: ClassVar[type[Agent]]  # `QAgent`, `PolicyAgent` or another `NetworkAgent`
    config_class: ClassVar[type[RunConfig]] = RunConfig
    # The setting that counts the samples in one update. The devices must share it evenly.
    batch_setting: ClassVar[str] = "games"
    # Names the buffer, and how to shrink it, in the error for a run that does not fit a device.
    buffer_advice: ClassVar[str] = "the learner's buffer; lower games"

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.name = vars(cls).get("name", cls.__name__)
        jax.tree_util.register_pytree_node(cls, cls._flatten, cls._unflatten)

    @abc.abstractmethod
    def init(self, weights: Params, key: PRNGKey) -> State:
        """Return the first state of training.

        Args:
            weights: The player's first weights: fresh ones, or those of the run's `start`.
            key: For anything else that is random at the start.
        """

    @abc.abstractmethod
    def train_chunk(
        self, state: State, experience: Experience, iterations: Iteration
    ) -> tuple[State, Experience, Metrics]:
        """Train for one chunk, with one call of `experience.collect` for each iteration.

        Args:
            state: The state of training. Keep it equal on all devices, by `mean_over_devices`.
            experience: This device's games.
            iterations: The chunk's iterations, with an axis of length `config.chunk` in front.

        Returns:
            The new state and experience, with unchanged shapes and types, and the metrics to log.
            The runner averages those over the devices, and stops if one is not finite.
        """

    @abc.abstractmethod
    def agent(self, state: State) -> Player:
        """Return the agent to evaluate and save, and to show to the other side in self-play."""

    def init_buffer(self, example: Transition) -> PyTree:
        """Return what to keep for each game between chunks, such as a replay buffer.

        Args:
            example: A transition with no extras for each of this device's games.

        Returns:
            Arrays with that axis of games in front. They become `experience.buffer`.
        """
        return None

    def checkpoint_parts(self, state: State, buffer: PyTree) -> Mapping[str, PyTree]:
        """Return every array of the state and the buffer, in parts by name.

        A checkpoint stores an array under its part and its path within that part. Name the parts
        here, and the state's fields can be renamed with no harm to stored runs.
        """
        return {"state": state, "buffer": buffer}

    @staticmethod
    def mean_over_devices[T](values: T) -> T:
        """Average a pytree, such as a gradient, over the devices that share the games."""
        return lax.pmean(values, GAMES) if lax.axis_size(GAMES) > 1 else values

    @staticmethod
    def split_over_devices(key: PRNGKey, count: int) -> PRNGKey:
        """Split a key into `count` keys, and return this device's equal share of them."""
        share = count // lax.axis_size(GAMES)
        numbers = lax.axis_index(GAMES) * share + jnp.arange(share, dtype=jnp.int32)
        return jax.vmap(randomness.fold, (None, 0))(key, numbers)

    def with_settings(self, **settings: object) -> Self:
        """Return the learner with some settings replaced. They go unchecked, so may be traced."""
        learner, config = copy.copy(self), copy.copy(self.config)
        vars(config).update(settings)
        vars(learner)["config"] = config
        return learner

    def _flatten(self) -> tuple[Sequence[object], tuple[tuple[str, object], ...]]:
        traced = {name: getattr(self.config, name) for name in self.config.traced}
        static = vars(self.with_settings(**dict.fromkeys(traced)))
        return (static.pop("player"), traced), tuple(static.items())

    @classmethod
    def _unflatten(cls, static: tuple[tuple[str, object], ...], children: PyTree) -> Self:
        player, traced = children
        learner = object.__new__(cls)
        vars(learner).update(static, player=player)
        return learner.with_settings(**traced)
