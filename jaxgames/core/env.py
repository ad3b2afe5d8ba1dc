"""`Env`: a `Game`, with optional members for speed, training, pictures and recordings.

Each group is a base class of its own, and has defaults. Read only the ones that you need.
"""

import math
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.core.arguments import check_unbatched
from jaxgames.core.encoding import Encoding, as_array
from jaxgames.core.game import Game, S, TimeStep, View, known
from jaxgames.core.options import Options, one_of
from jaxgames.ops.randomness import KEY_SPEC
from jaxgames.ops.types import PRNGKey, PyTree

if TYPE_CHECKING:
    from PIL.Image import Image

    from jaxgames.core.agent import Analysis

# What a learner is paid for one step: `reward(env, side, before, after, paid)`, where `paid` is the
# side's reward by the rules. It returns float32[], or float32[members] if each member has its own.
type Reward = Callable[[Any, str, Any, Any, jax.Array], jax.Array]
type Presets = Mapping[str, Mapping[str, Options]]  # training settings, by name and then by side


def game_reward(env: Game[S], side: str, before: S, after: S, paid: jax.Array) -> jax.Array:
    """Return the reward that the rules pay. This is the default `Reward`."""
    return paid


class SpeedHints(Game[S]):
    """Facts about a game that make matches and searches faster. The defaults are always safe."""

    # Whether each side's view is the whole state. A class that overrides `view` must say so anew.
    sees_everything: ClassVar[tuple[bool, bool]] = (True, True)
    # Whether `step` is small scalar code, which a CPU runs fastest game by game: see `ops.fusion`.
    fusable: ClassVar[bool] = False
    # Whether `reset` costs so much more than `step` that a batch should run it only where needed.
    costly_reset: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "fusable" not in vars(cls) and {"reset", "step", "sample_state"} & set(vars(cls)):
            cls.fusable = False  # the parent's hint does not cover the new code
        if "sees_everything" not in vars(cls) and "view" in vars(cls):
            cls.sees_everything = (False, False)

    @property
    def turns_in_a_row(self) -> tuple[int, int] | None:
        """The most turns that each side has in a row, if the first begins and they take turns.

        With it, a batch is played round by round, and each agent runs only on its own turns.
        """
        return None

    def longest_wait(self, side: str) -> int | None:
        """Return the most steps in a row in which a side has no choice, to bound loops."""
        return None

    def search_class(self, side: str) -> type | None:
        """Return the game's own subclass of `Search` for a side, if it has one."""
        return None


class Trainable(Game[S]):
    """What a learner needs of a game. It must have at least one of the `encodings`."""

    encodings: ClassVar[Mapping[str, Encoding]] = {}  # by name; the first is the default
    rewards: ClassVar[Mapping[str, Reward]] = {"game": game_reward}
    presets: ClassVar[Presets] = {}  # the one named "default" applies when none is asked for
    reward_unit: ClassVar[float] = 1.0  # a learner divides rewards by this

    @partial(jax.jit, static_argnames="encoding")
    def observe(self, view: View[S], encoding: str | None = None) -> jax.Array:
        """Return a network's input, with the shape and type of `observation_spec`.

        Args:
            view: What the observing side knows, from `view(state, side)`.
            encoding: The name of one of the `encodings`, or None for the first.
        """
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
        """Return the shape and type of what `observe` gives to a side."""

        def first_observation() -> jax.Array:
            return self.observe(self.view(self.reset(jax.random.key(0)), side), encoding)

        spec = jax.eval_shape(first_observation)
        return jax.ShapeDtypeStruct(spec.shape, spec.dtype)

    def encoding_name(self, encoding: str | None) -> str:
        """Check the name of an encoding and return it. None gives the default's name."""
        if not self.encodings:
            raise ValueError(
                f"{self.name} has no observations for a network; give its class an attribute such "
                'as encodings = {"plain": jaxgames.Encoding(function of the env and a view)}'
            )
        default = next(iter(self.encodings))
        return default if encoding is None else one_of("encoding", encoding, self.encodings)

    def choices(self, view: View[S]) -> jax.Array:
        """Return the side's mask, without legal moves that a learner need not consider.

        Where only one move is left, it is played without asking the learner.
        """
        return self.legal_actions(view)

    def members(self, side: str) -> int:
        """Return the number of a side's players, if they move one after another in fixed order."""
        return 1

    def member(self, view: View[S]) -> jax.Array:
        """Return int32[]: which of the side's `members` is to move, counted from 0."""
        return jnp.int32(0)

    @property
    def terrain(self) -> Hashable:
        """The map that the rules run on, if any. An agent is refused on any other map."""
        return None

    def weights_need(self) -> str:
        """Identify the map that trained weights depend on; loading refuses a mismatch."""
        return ""

    def weights_mismatch(self, need: str, options: Options) -> str:
        """Return why stored weights do not fit this env, or "" if they do.

        Args:
            need: The `weights_need` of the env that they were trained on.
            options: That env's options.
        """
        own = self.weights_need()
        return "" if need == own else f"holds weights for {need}, not for {own}; train new ones"


class Drawable(Game[S]):
    """Pictures of a game. Write `frame` to get them."""

    seconds_a_step: ClassVar[float] = 0.3  # how long a film shows each state

    def render(
        self, state: S | View[S], side: str | None = None, analysis: "Analysis | None" = None
    ) -> "Image":
        """Return an RGB picture of one game.

        Args:
            state: The state or the view to draw.
            side: If given, the picture shows only what this side knows.
            analysis: What an agent's `analyse` gave in this state, to be drawn on top.
        """
        view = self.view(known(state), side) if side else state
        check_unbatched(self.done(known(view)))
        return self.frame(jax.device_get(known(view)), jax.device_get(analysis)).convert("RGB")

    def frame(self, known: S, analysis: "Analysis | None") -> "Image":
        """Draw a state whose arrays are NumPy's. All frames of a game must share one palette."""
        raise ValueError(f"{self.name} has no pictures; its env needs a frame method")


class Recordable(Game[S]):
    """How a game is stored in a recording. By default, as its first state and each step's key."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "step" in vars(cls) and not {"chance", "step_with"} & set(vars(cls)):
            for name in ("chance", "step_with"):  # so that recordings replay under the new rules
                setattr(cls, name, getattr(Recordable, name))

    def chance(self, key: PRNGKey) -> jax.Array:
        """Return int32[n]: everything that is random in a step with this key."""
        return jax.lax.bitcast_convert_type(jax.random.key_data(key), jnp.int32)

    def step_with(self, state: S, action: jax.Array, chance: jax.Array) -> tuple[S, TimeStep]:
        """Do as `step`, given the `chance` of its key in place of the key."""
        data = jax.lax.bitcast_convert_type(chance, jnp.uint32)
        return self.step(state, action, jax.random.wrap_key_data(data, impl="threefry2x32"))

    def opening(self, state: S) -> PyTree:
        """Return a game's first state as plain values that JSON can hold."""
        return [np.asarray(leaf).tolist() for leaf in jax.tree.leaves(state)]

    def from_opening(self, opening: PyTree) -> S:
        """Return the state that `opening` was given."""
        leaves, structure = jax.tree.flatten(jax.eval_shape(self.reset, KEY_SPEC))
        arrays = (jnp.array(x, like.dtype) for x, like in zip(opening, leaves, strict=True))
        return jax.tree.unflatten(structure, arrays)

    @classmethod
    def upgrade_options(cls, stored: Options) -> dict[str, Any]:
        """Return game options from a stored file, in the form that keeps their meaning today."""
        return dict(stored)


class Env(SpeedHints[S], Trainable[S], Drawable[S], Recordable[S]):
    """A game for two sides. Subclass it, and write the abstract members of `Game`.

    An env never changes and is hashable, so a frozen dataclass of its options suits it. It is a
    pytree with no leaves, and can be passed to a jitted function. `jaxgames.check_env` tests one.
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.name = getattr(cls, "name", cls.__name__)
        jax.tree_util.register_static(cls)
