"""A simulator for any env, which uses only the `Game` contract."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxgames.core.game import View, has_choice
from jaxgames.ops import randomness
from jaxgames.ops.control import when
from jaxgames.ops.types import Bits
from jaxgames.search.simulator import NO_EDGE, GameSimulator


class SearchState[S](NamedTuple):
    """A game's state, with the choices that have been made so far for its next step."""

    state: S
    choices: jax.Array  # bool[components, moves]; a component with one choice left has decided
    gained: jax.Array  # float32[2] the rewards since the root


@dataclass(frozen=True, eq=False)
class EnvSimulator[S](GameSimulator[SearchState[S]]):
    """A simulator with every move of both sides in the tree, and uniformly random rollouts.

    A *component* is one number of an action. Components that are played together are decided one
    after another, the searcher's first, and then the env takes its step. Each side has its own half
    of a node's edges.
    """

    horizon: int  # the most steps in a rollout

    @property
    def moves(self) -> int:
        """The most moves of any component."""
        return max(self.env.action_spec(side).moves for side in self.env.sides)

    @property
    def edges(self) -> int:
        return 2 * self.moves

    @property
    def _sides_in_order(self) -> tuple[str, ...]:
        return self.env.sides[:: 1 if self.side == self.env.sides[0] else -1]

    @property
    def _own_components(self) -> int:
        return int(np.prod(self.env.action_spec(self.side).shape))

    def most_steps(self, depth: int, with_rollout: bool) -> int:
        return depth + with_rollout * min(self.horizon, self.env.max_steps)

    def sample(self, root: View, bits: Bits) -> SearchState[S]:
        state = self.env.sample_state(root, randomness.key(bits))
        return SearchState(state, self._choices(state), jnp.zeros(2, jnp.float32))

    def legal_edges(self, position: SearchState[S]) -> tuple[jax.Array, jax.Array]:
        component = self._next_component(position)
        theirs, choices = component >= self._own_components, position.choices[component]
        side = (theirs != (self.side == self.env.sides[1])).astype(jnp.int32)
        return side, jnp.concatenate([choices & ~theirs, choices & theirs])

    def step(self, position: SearchState[S], edge: jax.Array | None, bits: Bits) -> SearchState[S]:
        if edge is None:
            return self._step(position, bits)
        is_component = np.arange(len(position.choices)) == self._next_component(position)
        chosen = np.arange(self.moves) == edge % self.moves
        choices = jnp.where(is_component[:, None] & (edge != NO_EDGE), chosen, position.choices)
        steps = (edge == NO_EDGE) | ~has_choice(choices).any()
        return when(steps, self._step, position._replace(choices=choices), bits)

    def done(self, position: SearchState[S]) -> jax.Array:
        return self.env.done(position.state)

    def value(self, position: SearchState[S]) -> jax.Array:
        return position.gained

    def _next_component(self, position: SearchState[S]) -> jax.Array:
        """Return the first undecided component or, if none has a choice, the mover's first."""
        undecided = has_choice(position.choices)
        own_turn = self.env.to_move(position.state)[self.env.side_index(self.side)]
        forced = jnp.where(own_turn, 0, self._own_components)
        return jnp.where(undecided.any(), undecided.argmax(), forced)

    def _choices(self, state: S) -> jax.Array:
        """Return bool[components, moves]: the legal moves, or the idle one off a side's turn."""
        rows = []
        for side in self._sides_in_order:
            legal = self.env.legal_actions(self.env.view(state, side))
            idle = self.env.idle(side)[..., None] == np.arange(legal.shape[-1])
            mask = jnp.where(self.env.to_move(state)[self.env.side_index(side)], legal, idle)
            mask = mask.reshape(-1, legal.shape[-1])
            rows.append(jnp.pad(mask, ((0, 0), (0, self.moves - legal.shape[-1]))))
        return jnp.concatenate(rows)

    def _step(self, position: SearchState[S], bits: Bits) -> SearchState[S]:
        """Step the env. A component that has not decided chooses at random."""
        env = self.env
        components = jnp.split(randomness.choose(bits, position.choices), [self._own_components])
        parts = dict(zip(self._sides_in_order, components, strict=True))
        action = env.join(*(parts[side].reshape(env.action_spec(side).shape) for side in env.sides))
        state, step = env.step(position.state, action, randomness.key(randomness.nth(bits, -1)))
        return SearchState(state, self._choices(state), position.gained + step.reward)
