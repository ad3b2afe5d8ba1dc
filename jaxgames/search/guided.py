"""The tree search with a Q-network in place of rollouts."""

from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, cast, runtime_checkable

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.core.agent import Agent
from jaxgames.core.game import View, has_choice
from jaxgames.core.options import option, whole_number
from jaxgames.ops import randomness
from jaxgames.ops.control import when
from jaxgames.ops.types import Bits
from jaxgames.search.agent import MOST_SIMULATIONS, Search, exploration_option
from jaxgames.search.selection import Prior
from jaxgames.search.simulator import GameSimulator
from jaxgames.wrappers import Versus, VersusOpponent

# Where a game gives no bound on the wait for a decision, an edge ends after so many steps.
LONGEST_EDGE = 12

_WEIGHTS_HELP = "dqn or a path; model=AGENT then plays the other side, by default its dqn"
_SIMULATIONS_HELP = "simulations for each decision; by default 60, or 48 where something is hidden"
_DEPTH_HELP = "the most decisions on a path; by default 8, or 4 where something is hidden"
_BY_SIDE = cast(int, None)  # an option with this default takes its value from `own_defaults`


@runtime_checkable
class ValueAgent(Protocol):
    """What this search needs of a trained agent. A DQN's agent has it."""

    @property
    def reward(self) -> str:
        """The name of the reward that it was trained on."""

    @property
    def discount(self) -> float:
        """The discount that it was trained with."""

    @property
    def effort(self) -> int:
        """About how many steps of a game one decision costs."""

    def values(self, view: View, wanted: jax.Array) -> jax.Array:
        """Return the Q-value of each move that the mask `wanted` allows, in that mask's shape."""


class SearchState(NamedTuple):
    """A decision of the searcher's side, with the components of its action chosen so far."""

    game: Versus
    choices: jax.Array  # bool[components, moves]; a component with one choice left has decided
    values: jax.Array  # float32[components, moves] `earned` plus the discounted Q-values
    earned: jax.Array  # float32[] the discounted reward since the root
    discount: jax.Array  # float32[] the discount that has built up since the root


@dataclass(frozen=True, eq=False)
class GuidedSimulator(GameSimulator[SearchState]):
    """A simulator whose tree holds one side's decisions, while a model plays the other side."""

    weights: tuple[ValueAgent, VersusOpponent]  # the network, and the game against the model
    trust: int  # the simulations that a Q-value counts as

    has_rollouts = False

    @property
    def keeps_positions(self) -> bool:  # type: ignore[override]
        """Closed-loop saves calls of the network, but hidden state must be drawn afresh."""
        return self.env.sees_everything[self.env.side_index(self.side)]

    @property
    def edges(self) -> int:
        return self.env.action_spec(self.side).moves

    def choices(self, view: View) -> jax.Array:
        return self.env.choices(view)

    def root(self, view: View) -> tuple[View, jax.Array, jax.Array]:
        return view, *self._evaluate(view)

    def sample(self, root: tuple[View, jax.Array, jax.Array], bits: Bits) -> SearchState:
        (view, choices, values), key = root, randomness.key(bits)
        game = self.weights[1].wrap_state(self.env.sample_state(view, key), key)
        return SearchState(game, choices, values, jnp.float32(0), jnp.float32(1))

    def legal_edges(self, position: SearchState) -> tuple[jax.Array, jax.Array]:
        return jnp.int32(self.env.side_index(self.side)), position.choices[_component(position)]

    def prior(self, position: SearchState) -> Prior:
        return Prior(position.values[_component(position)], self.trust)

    def step(self, position: SearchState, edge: jax.Array | None, bits: Bits) -> SearchState:
        is_component = np.arange(len(position.choices))[:, None] == _component(position)
        choices = jnp.where(is_component, np.arange(self.edges) == edge, position.choices)
        decided = ~has_choice(choices).any()
        return when(decided, _step, position._replace(choices=choices), self, bits)

    def done(self, position: SearchState) -> jax.Array:
        return jnp.asarray(self.env.done(position.game.inner))

    def value(self, position: SearchState) -> jax.Array:
        component = _component(position)
        own = jnp.where(position.choices[component], position.values[component], -jnp.inf).max()
        return own * np.where(np.array(self.env.sides) == self.side, 1, -1).astype(np.float32)

    def _evaluate(self, view: View) -> tuple[jax.Array, jax.Array]:
        """Return the choices of each component, and their values."""
        choices = self.choices(view)
        values = jnp.where(choices, self.weights[0].values(view, choices), 0)
        return choices.reshape(-1, self.edges), values.reshape(-1, self.edges)


def _step(position: SearchState, simulator: GuidedSimulator, bits: Bits) -> SearchState:
    """Play the side's action, and the model's replies."""
    versus = simulator.weights[1]
    action = position.choices.argmax(axis=1).reshape(versus.action_spec(versus.side).shape)
    game, step = versus.step_bounded(position.game, action, randomness.key(bits), LONGEST_EDGE)
    earned = position.earned + position.discount * step.reward / versus.reward_unit
    discount = position.discount * game.weight * versus.discount * ~step.terminated
    choices, values = simulator._evaluate(versus.view(game))
    return SearchState(game, choices, earned + discount * values, earned, discount)


def _component(position: SearchState) -> jax.Array:
    """Return the first component of the action that is still undecided."""
    return has_choice(position.choices).argmax()


@dataclass(frozen=True, eq=False)
class GuidedSearch(Search):
    """The agent `mcts` with weights, in which a Q-network values the leaves and untried moves.

    Its `weights` are a pair of agents: that network, and a model of the other side.
    """

    weights: tuple[ValueAgent, Agent] = field(
        default=cast(tuple[ValueAgent, Agent], None), repr=False, metadata={"help": _WEIGHTS_HELP}
    )
    simulations: int = option(_BY_SIDE, _SIMULATIONS_HELP, 1, MOST_SIMULATIONS)
    exploration: float = exploration_option(0.15)
    depth: int = option(_BY_SIDE, _DEPTH_HELP, 1, 256)
    trust: int = option(2, "simulations that the network's own value of a move counts as", 1, 10**6)

    has_priors = True

    def __post_init__(self) -> None:
        if not isinstance(self.weights[0], ValueAgent):
            raise ValueError(
                f"weights must be a trained agent with Q-values, got {self.weights[0]!r}"
            )
        for name, most in (("simulations", MOST_SIMULATIONS), ("depth", 256)):
            given = getattr(self, name)
            chosen = self.own_defaults[name] if given is None else given
            vars(self)[name] = whole_number(name, chosen, 1, most)
        super().__post_init__()
        if self.simulator.weights[1].reward_shape:
            raise ValueError("a search needs weights that were trained on a shared reward")

    @property
    def own_defaults(self) -> dict[str, float]:
        simulations, depth = (60, 8) if self.simulator.keeps_positions else (48, 4)
        return {"simulations": simulations, "depth": depth}

    @property
    def waves_per_decision(self) -> int:  # type: ignore[override]
        """Few where an edge takes many steps, and most where hidden state must be sampled."""
        if self.env.simultaneous:
            return 12
        return 30 if self.simulator.keeps_positions else 48

    @property
    def fusable(self) -> bool:
        return False

    @property
    def effort(self) -> int:
        return 4 * self.simulations * self.weights[0].effort

    @property
    def simulator(self) -> GuidedSimulator:
        (network, model), env = self.weights, self.env
        aim = network.reward, network.discount
        versus = VersusOpponent(env, self.side, model, env.simultaneous, *aim)
        return GuidedSimulator(env, self.side, (network, versus), self.trust)
