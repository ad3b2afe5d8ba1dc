"""The contract of an agent, and the base classes of searching and scripted agents."""

import abc
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple

import jax
import numpy as np

from jaxgames.core.arguments import as_action, check_view
from jaxgames.core.env import Env
from jaxgames.core.game import View
from jaxgames.core.options import check_options
from jaxgames.ops import randomness
from jaxgames.ops.control import select
from jaxgames.ops.randomness import KEY_SPEC
from jaxgames.ops.types import Bits, PRNGKey, PyTree

type Memory = PyTree  # what an agent carries from one step of a game to the next
type _Static = tuple[tuple[str, Hashable], ...]  # an object's attributes, but for `weights`


class Analysis(NamedTuple):
    """An agent's assessment of each move. Both arrays have the shape of the side's mask."""

    values: jax.Array  # float32, for the agent's side; -inf where it has no opinion
    visits: jax.Array | None = None  # int32, from a search


@dataclass(frozen=True, eq=False)
class Agent(abc.ABC):
    """A player of one side of one game. Subclass it and write `act`.

    An agent is a pytree. Its attribute `weights`, if it has one, holds the leaves; all the others
    are static and must be hashable. So new weights compile nothing, and a stack of agents vmaps.
    """

    env: Env
    side: str

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        register_with_weights(cls)

    def __post_init__(self) -> None:
        self.env.side_index(self.side)
        check_options(self)

    @property
    def fusable(self) -> bool:
        """Optional hint: whether `act` is small scalar code, as for `Env.fusable`."""
        return False

    @property
    def workspace(self) -> int:
        """Optional hint: the bytes of memory that `act` needs for one game, if they are many."""
        return 0

    @property
    def effort(self) -> int:
        """Optional hint: a decision's cost in steps of a game, by which a match picks a device."""
        sizes = (np.size(leaf) for leaf in jax.tree.leaves(self))
        return 10 if self.fusable else 100 + sum(sizes) // 200

    @property
    def repeatable(self) -> bool:
        """Optional hint: whether it plays the same on any device and in any batch."""
        return False

    def init(self, key: PRNGKey) -> Memory:
        """Return the memory that the agent begins a game with. By default it has none."""
        return ()

    @abc.abstractmethod
    def act(self, memory: Memory, view: View, key: PRNGKey) -> tuple[Memory, jax.Array]:
        """Choose an action. This must be a pure function, written for one game.

        Args:
            memory: What `init` or the last call of `act` returned.
            view: What the agent's side knows of the game.
            key: A key of the agent's own, which tells nothing of the env's.

        Returns:
            The new memory, and the side's action as int32[env.action_spec(side).shape].
        """


del Agent.__setattr__  # a subclass that is no dataclass may have an ordinary `__init__`


def register_with_weights(cls: type) -> None:
    """Make a class a pytree whose leaves are its attribute `weights`; the others are static."""

    def flatten(instance: object) -> tuple[list[PyTree], _Static]:
        static = dict(vars(instance))
        weights = [static.pop("weights")] if "weights" in static else []
        return weights, tuple(static.items())

    def unflatten(static: _Static, weights: Iterable[PyTree]) -> object:
        instance: object = object.__new__(cls)
        vars(instance).update(static, **dict(zip(["weights"], weights, strict=False)))
        return instance

    jax.tree_util.register_pytree_node(cls, flatten, unflatten)


class Searcher(Agent):
    """A costly agent that has a decision to make on only some of its turns.

    A match runs each game on to its next such turn, so that all of a batch search at once.
    """

    acts_only_when_due: ClassVar[bool] = True

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "act" in vars(cls):  # a new `act` need not agree with its parent's `without_search`
            cls.acts_only_when_due = "without_search" in vars(cls)

    @abc.abstractmethod
    def due(self, view: View) -> jax.Array:
        """Return whether there is a decision to search for."""

    @abc.abstractmethod
    def without_search(self, view: View) -> jax.Array:
        """Return the action that `act` gives when no search is due. The memory stays as it is."""


class Scripted(Agent):
    """An agent that follows a fixed rule in integer arithmetic, and has no memory."""

    @property
    def fusable(self) -> bool:
        return self.env.fusable

    @property
    def repeatable(self) -> bool:
        return True

    def act(self, memory: Memory, view: View, key: PRNGKey) -> tuple[Memory, jax.Array]:
        check_view(view, [self.side])
        return memory, self.choose(view, randomness.bits(key))

    @abc.abstractmethod
    def choose(self, view: View, bits: Bits) -> jax.Array:
        """Return the side's action, given uint32[] random bits."""


class RandomAgent(Scripted):
    """Chooses uniformly among the legal moves."""

    def choose(self, view: View, bits: Bits) -> jax.Array:
        return randomness.choose(bits, self.env.legal_actions(view))


def ask[S](
    env: Env[S], side: str, agent: Agent, memory: Memory, state: S, key: PRNGKey
) -> tuple[Memory, jax.Array]:
    """Return an agent's new memory and action. Off its turn, they are the old one and `idle`."""
    new_memory, action = agent.act(memory, env.view(state, side), key)
    answer = new_memory, as_action(action, env.action_spec(side).shape)
    if env.simultaneous:
        return answer
    return select(env.to_move(state)[env.side_index(side)], answer, (memory, env.idle(side)))


def as_agent(env: Env, side: str, player: object) -> Agent:
    """Return any object with `init` and `act` as an `Agent`, after checking that it fits."""
    if isinstance(player, type) or not (hasattr(player, "init") and hasattr(player, "act")):
        raise ValueError(
            f"the {side} agent needs init and act, as jaxgames.agent gives; got {player!r}"
        )
    if not isinstance(player, Agent):
        # Fresh partials make it compile afresh, since the object may have changed.
        return _Outsider(env, side, partial(player.init), partial(player.act))
    own_env, own_side = getattr(player, "env", env), getattr(player, "side", side)
    if type(own_env) is not type(env) or own_side != side:
        raise ValueError(
            f"an agent for {own_side} in {own_env.name} was given the "
            f"place of {side}; the sides are {' and '.join(env.sides)}, in that order"
        )
    if jax.eval_shape(own_env.reset, KEY_SPEC) != jax.eval_shape(env.reset, KEY_SPEC):
        raise ValueError(f"the {side} agent was made for {own_env}, which does not fit {env}")
    if own_env.terrain != env.terrain:
        raise ValueError(f"the {side} agent was made for another map; make it again for this env")
    return player


@dataclass(frozen=True)
class _Outsider(Agent):
    """An `Agent` around a user's object that is none. Stored tournaments hold this name."""

    its_init: Callable[[PRNGKey], Memory]
    its_act: Callable[..., tuple[Memory, jax.Array]]

    def init(self, key: PRNGKey) -> Memory:
        return self.its_init(key)

    def act(self, memory: Memory, view: View, key: PRNGKey) -> tuple[Memory, jax.Array]:
        return self.its_act(memory, view, key)
