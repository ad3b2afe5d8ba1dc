"""The contract of a game."""

import abc
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.core.encoding import Encoding, as_array
from jaxgames.core.options import one_of
from jaxgames.core.randomness import KEY_SPEC

if TYPE_CHECKING:
    from PIL.Image import Image

S = TypeVar("S")

# What a learner is paid for one step: `reward(env, side, before, after, paid)`, where `paid` is the
# side's reward by the rules. It is float32[], or float32[members] if each member has its own.
Reward = Callable[[Any, str, Any, Any, jax.Array], jax.Array]
Presets = Mapping[str, Mapping[str, Mapping[str, Any]]]  # training settings, by name and side


class TimeStep(NamedTuple):
    """What one step gave."""

    reward: jax.Array  # float32[2], one a side
    terminated: jax.Array  # bool[] the rules have ended the game
    truncated: jax.Array  # bool[] our cap on its length has
    illegal: jax.Array  # bool[] the action was refused


class ActionSpec(NamedTuple):
    """A side's part of an action: int32[shape], each from 0 to `moves - 1`."""

    shape: tuple[int, ...]
    moves: int

    @property
    def mask_shape(self) -> tuple[int, ...]:
        """The shape of the side's mask of legal moves."""
        return (*self.shape, self.moves)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class View(Generic[S]):
    """All that one side may know."""

    side: str = field(metadata={"static": True})
    known: S  # the state, with whatever the side may not know blanked out


def known(state: S | View[S]) -> S:
    """The state in a view, or the state itself."""
    return state.known if isinstance(state, View) else state


def as_paid(env: Any, side: str, before: Any, after: Any, paid: jax.Array) -> jax.Array:
    """The reward of the rules."""
    return paid


def has_choice(mask: jax.Array) -> jax.Array:
    """Whether a mask allows more than one move, along its last axis."""
    return mask.sum(axis=-1, dtype=jnp.int32) > 1


class Env(abc.ABC, Generic[S]):
    """A game for two sides, as pure functions of one state of type `S`. Batch them with `vmap`.

    An env never changes and is hashable. It is a pytree with no leaves, so it can be passed to a
    jitted function. The defaults below suit a game in turns with nothing hidden.
    """

    name: ClassVar[str]  # the class's, unless it is set
    sides: ClassVar[tuple[str, str]]
    encodings: ClassVar[Mapping[str, Encoding]]  # the first is the default
    rewards: ClassVar[Mapping[str, Reward]] = {"game": as_paid}  # for training
    presets: ClassVar[Presets] = {}  # the one named "default" applies unasked

    simultaneous: ClassVar[bool] = False  # agents are asked on every step, to move or not
    wins_and_losses: ClassVar[bool] = False  # the score is 1 for a win and 0 for a loss
    # For each side, that its view is the whole state. A class with its own `view` must say so anew.
    sees_everything: ClassVar[tuple[bool, bool]] = (True, True)
    reward_unit: ClassVar[float] = 1.0  # a learner divides rewards by this
    seconds_a_step: ClassVar[float] = 0.3  # in a replay
    fusable: ClassVar[bool] = False  # see `batching.game_by_game`

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.name = getattr(cls, "name", cls.__name__)
        if "fusable" not in vars(cls) and {"reset", "step", "sample_state"} & set(vars(cls)):
            cls.fusable = False  # its parent's word does not cover the new code
        if "sees_everything" not in vars(cls) and "view" in vars(cls):
            cls.sees_everything = (False, False)
        if "step" in vars(cls) and not {"chance", "step_with"} & set(vars(cls)):
            for name in ("chance", "step_with"):  # so that recordings replay under the new rules
                setattr(cls, name, getattr(Env, name))
        jax.tree_util.register_static(cls)

    @property
    @abc.abstractmethod
    def max_steps(self) -> int:
        """A bound on the length of a game."""

    @property
    def turns_in_a_row(self) -> tuple[int, int] | None:
        """If side 0 begins and the sides never move together, the most turns of each in a row.

        Optional. With it, batches go round by round, and each agent runs only on its own turns.
        """
        return None

    @abc.abstractmethod
    def reset(self, key: jax.Array) -> S:
        """A new game."""

    @abc.abstractmethod
    def step(self, state: S, action: jax.Array, key: jax.Array) -> tuple[S, TimeStep]:
        """Play one action. A finished game stays as it is and pays 0."""

    @abc.abstractmethod
    def legal_actions(self, state: S | View[S]) -> jax.Array:
        """A mask, True for legal and never all False. For a view, that side's part."""

    @abc.abstractmethod
    def done(self, state: S) -> jax.Array:
        """Whether the game is over."""

    @abc.abstractmethod
    def score(self, state: S) -> jax.Array:
        """Side 0's score."""

    @abc.abstractmethod
    def to_move(self, state: S) -> jax.Array:
        """bool[2]: which sides have something to decide now."""

    @abc.abstractmethod
    def action_spec(self, side: str) -> ActionSpec:
        """A side's part of the action."""

    @abc.abstractmethod
    def join(self, action0: jax.Array, action1: jax.Array) -> jax.Array:
        """The whole action, from both sides' parts. A side that is not to move gives `idle`."""

    def idle(self, side: str) -> jax.Array:
        """The part of a side that has nothing to decide."""
        return jnp.zeros(self.action_spec(side).shape, jnp.int32)

    def choices(self, view: View[S]) -> jax.Array:
        """The part of a side's mask that is worth weighing. Where one move is left, it is made."""
        return self.legal_actions(view)

    def longest_wait(self, side: str) -> int | None:
        """Optional: the most steps in a row with no choice for a side, so loops have a bound."""
        return None

    def members(self, side: str) -> int:
        """The number of a side's players, if they move one after another in a fixed order."""
        return 1

    def member(self, view: View[S]) -> jax.Array:
        """Which of those is to move, from 0."""
        return jnp.int32(0)

    def view(self, state: S, side: str) -> View[S]:
        """All that `side` may know, and nothing else."""
        return View(one_of("side", side, self.sides), state)

    def sample_state(self, view: View[S], key: jax.Array) -> S:
        """A state that is consistent with the view."""
        return view.known

    def search_class(self, side: str) -> type | None:
        """Optional: the game's own subclass of `Search` for a side, with its simulator."""
        return None

    @partial(jax.jit, static_argnames="encoding")
    def observe(self, view: View[S], encoding: str | None = None) -> jax.Array:
        """A network's input, in one of the `encodings`."""
        if not isinstance(view, View):
            raise ValueError("observe takes a view, as given by env.view(state, side)")
        encode, describe, *_ = self.encodings[self.encoding_name(encoding)]
        if describe is None:
            return as_array(encode(self, view))
        shape = self.action_spec(view.side).mask_shape
        entries = jnp.arange(math.prod(shape), dtype=jnp.int32)
        rows = jax.vmap(partial(describe, self, encode(self, view)))(entries)
        return jax.vmap(as_array)(rows).reshape(*shape, -1)

    def observation_spec(self, side: str, encoding: str | None = None) -> jax.ShapeDtypeStruct:
        """The shape and type of what `observe` gives to a side."""

        def first_observation() -> jax.Array:
            return self.observe(self.view(self.reset(jax.random.key(0)), side), encoding)

        spec = jax.eval_shape(first_observation)
        return jax.ShapeDtypeStruct(spec.shape, spec.dtype)

    def encoding_name(self, encoding: str | None) -> str:
        """The name if the game has that encoding; for None, the default's."""
        default = next(iter(self.encodings))
        return default if encoding is None else one_of("encoding", encoding, self.encodings)

    def render(self, state: S | View[S], side: str | None = None, analysis: Any = None) -> "Image":
        """A picture of one game; with a side, of what that side knows.

        `analysis` is what an agent's `analyse` gave in this state, and is drawn on top.
        """
        view = self.view(known(state), side) if side else state
        check_unbatched(self.done(known(view)))
        return self.frame(jax.device_get(known(view)), jax.device_get(analysis)).convert("RGB")

    def frame(self, known: S, analysis: Any) -> "Image":
        """Optional: draw a state of NumPy arrays, in one palette for all frames."""
        raise ValueError(f"{self.name} has no pictures; its env needs a frame method")

    def chance(self, key: jax.Array) -> jax.Array:
        """All that is random in a step with this key, for a recording. By default, the key."""
        return jax.lax.bitcast_convert_type(jax.random.key_data(key), jnp.int32)

    def step_with(self, state: S, action: jax.Array, chance: jax.Array) -> tuple[S, TimeStep]:
        """`step`, given its `chance`."""
        data = jax.lax.bitcast_convert_type(chance, jnp.uint32)
        return self.step(state, action, jax.random.wrap_key_data(data, impl="threefry2x32"))

    def opening(self, state: S) -> Any:
        """A game's first state, as JSON for a recording."""
        return [np.asarray(leaf).tolist() for leaf in jax.tree.leaves(state)]

    def from_opening(self, opening: Any) -> S:
        """The state that an `opening` stands for."""
        leaves, structure = jax.tree.flatten(jax.eval_shape(self.reset, KEY_SPEC))
        arrays = (jnp.array(x, like.dtype) for x, like in zip(opening, leaves, strict=True))
        return jax.tree.unflatten(structure, arrays)

    @property
    def terrain(self) -> Any:
        """Any map that the rules run on, as a hashable value. An agent plays on its own alone."""
        return None

    def weights_need(self) -> str:
        """A name for whatever weights learn of this env by heart, and are useless without."""
        return ""

    def weights_mismatch(self, need: str, options: Mapping[str, Any]) -> str:
        """Say why weights stored with this need and these game options do not fit, or return ""."""
        own = self.weights_need()
        return "" if need == own else f"holds weights for {need}, not for {own}; train new ones"

    @classmethod
    def upgrade_options(cls, stored: Mapping[str, Any]) -> dict[str, Any]:
        """Return game options from a stored file, in the form that keeps their meaning today."""
        return dict(stored)

    def side_index(self, side: str) -> int:
        """0 or 1."""
        return self.sides.index(one_of("side", side, self.sides))


def check_unbatched(scalar: jax.Array) -> None:
    """Refuse a batch of states where broadcasting could hide the mistake."""
    if jnp.ndim(scalar):
        raise ValueError(f"expected one game, got a batch of shape {scalar.shape}; use jax.vmap")


def as_action(action: Any, shape: tuple[int, ...]) -> jax.Array:
    """Check an action's type and shape, and make it int32."""
    array = jnp.asarray(action)
    if array.shape != shape or not jnp.issubdtype(array.dtype, jnp.integer):
        raise ValueError(
            f"an action is integers of shape {shape}, got {array.dtype} of shape {array.shape}"
            "; to step a batch, use jax.vmap"
        )
    narrow = array.astype(jnp.int32)
    return narrow if array.dtype.itemsize <= 4 else jnp.where(narrow == array, narrow, -1)
