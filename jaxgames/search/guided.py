"""The tree search with a Q-network in place of rollouts."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.core import randomness
from jaxgames.core.control import when
from jaxgames.core.devices import bytes_in
from jaxgames.core.env import Env, View, has_choice
from jaxgames.core.options import option
from jaxgames.core.randomness import KEY_SPEC
from jaxgames.search.agent import Search, depth_option, exploration_option, simulations_option
from jaxgames.search.kept import search_kept
from jaxgames.search.mcts import Tree
from jaxgames.search.simulator import Playable, Prior
from jaxgames.wrappers import Versus, VersusOpponent

_WEIGHTS_HELP = "dqn or a path; model=AGENT then plays the other side, by default its dqn"


class Guess(NamedTuple):
    """A decision of the searcher's side, part of the way through its seats."""

    game: Versus
    choices: jax.Array  # bool[seats, moves]; a seat with one choice left has decided
    values: jax.Array  # float32[seats, moves] the network's, as seen from the root
    gained: jax.Array  # float32[] since the root
    discount: jax.Array  # float32[] since the root


@dataclass(frozen=True, eq=False)
class GuidedSimulator(Playable[Guess]):
    """The tree holds one side's decisions, and a model plays the other side."""

    network: Any  # a `QAgent`
    versus: VersusOpponent
    trust: int

    @property
    def weights(self) -> Any:
        return self.network, self.versus

    def with_weights(self, weights: Any) -> Self:
        return replace(self, network=weights[0], versus=weights[1])

    @property
    def edges(self) -> int:
        return int(self.versus.action_spec(self.versus.side).moves)

    def look(self, view: View[Any]) -> tuple[jax.Array, jax.Array]:
        """The choices of each seat, and their values."""
        choices = self.versus.choices(view)
        values = jnp.where(choices, self.network.values(view, choices), 0)
        return choices.reshape(-1, self.edges), values.reshape(-1, self.edges)

    def sample(self, view: Any, word: jax.Array) -> Guess:
        (seen, choices, values), key = view, randomness.key(word)
        game = self.versus.joining(self.versus.env.sample_state(seen, key), key)
        return Guess(game, choices, values, jnp.float32(0), jnp.float32(1))

    def options(self, position: Guess) -> tuple[jax.Array, jax.Array]:
        return jnp.int32(0), position.choices[_seat(position)]

    def prior(self, position: Guess) -> Prior:
        return Prior(position.values[_seat(position)], self.trust)

    def follow(self, position: Guess, edge: jax.Array, word: jax.Array) -> Guess:
        def step(position: Guess, weights: Any, word: jax.Array) -> Guess:
            return self.with_weights(weights)._step(position, word)

        is_seat = np.arange(len(position.choices))[:, None] == _seat(position)
        choices = jnp.where(is_seat, np.arange(self.edges) == edge, position.choices)
        decided = ~has_choice(choices).any()
        return when(decided, step, position._replace(choices=choices), self.weights, word)

    def _step(self, position: Guess, word: jax.Array) -> Guess:
        versus = self.versus
        action = position.choices.argmax(axis=1).reshape(versus.action_spec(versus.side).shape)
        game, step = versus.step(position.game, action, randomness.key(word))
        gained = position.gained + position.discount * step.reward / versus.reward_unit
        discount = position.discount * game.weight * versus.discount * ~step.terminated
        choices, values = self.look(versus.view(game))
        return Guess(game, choices, gained + discount * values, gained, discount)

    def done(self, position: Guess) -> jax.Array:
        return jnp.asarray(self.versus.env.done(position.game.inner))

    def rollout(self, position: Guess, word: jax.Array) -> jax.Array:
        seat = _seat(position)
        value = jnp.where(position.choices[seat], position.values[seat], -jnp.inf).max()
        return jnp.stack([value, -value])


def _seat(position: Guess) -> jax.Array:
    return has_choice(position.choices).argmax()


@dataclass(frozen=True, eq=False)
class GuidedSearch(Search):
    """`mcts` with weights, for a side from which something is hidden.

    Its `weights` are a pair of agents: a Q-network, which values the leaves and the untried moves,
    and a model of the other side.
    """

    weights: Any = field(default=None, repr=False, metadata={"help": _WEIGHTS_HELP})
    simulations: int = simulations_option(48)
    exploration: float = exploration_option(0.15)
    depth: int = depth_option(4)
    trust: int = option(2, "simulations that the network's own value of a move counts as", 1, 10**6)

    def __post_init__(self) -> None:
        if not hasattr(self.weights[0], "best_value"):
            raise ValueError(
                f"weights must be a trained agent or its path, got {self.weights[0]!r}"
            )
        super().__post_init__()
        if self.simulator.versus.reward_shape:
            raise ValueError("a search needs weights that were trained on a shared reward")

    @property
    def share(self) -> float:  # type: ignore[override]
        return 0.25 if self.env.simultaneous else 1.0

    @property
    def fusable(self) -> bool:
        return False

    @property
    def simulator(self) -> GuidedSimulator:
        (network, model), env = self.weights, self.env
        aim = network.reward, network.discount
        versus = VersusOpponent(env, self.side, model, env.simultaneous, *aim)
        return GuidedSimulator(network, versus, self.trust)

    def due(self, view: View[Any]) -> jax.Array:
        return has_choice(self.env.choices(view)).any()

    def without_search(self, view: View[Any]) -> jax.Array:
        return self.env.choices(view).argmax(axis=-1).astype(jnp.int32)

    def root(self, view: View[Any]) -> Any:
        return view, *self.simulator.look(view)


@dataclass(frozen=True, eq=False)
class KeptSearch(GuidedSearch):
    """`mcts` with weights, for a side that sees everything. Its tree keeps the positions."""

    depth: int = depth_option(8)

    @property
    def workspace(self) -> int:
        def position(key: jax.Array) -> Guess:
            view = self.env.view(self.env.reset(key), self.side)
            return self.simulator.sample(self.root(view), randomness.word(key))

        return super().workspace + self.simulations * bytes_in(jax.eval_shape(position, KEY_SPEC))

    def grow(self, view: View[Any], word: jax.Array) -> Tree:
        budget = self.simulations, self.depth, self.exploration
        return search_kept(self.simulator, self.leaf_value, self.root(view), word, *budget)


def guided_search(env: Env[Any], side: str) -> type[GuidedSearch]:
    """The one of those that suits a side."""
    state = env.reset(jax.random.key(0))
    return KeptSearch if env.view(state, side).known is state else GuidedSearch
