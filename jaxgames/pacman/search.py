"""Tree search for both sides of Ms Pac-Man."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp

from jaxgames.core import randomness
from jaxgames.core.control import repeat
from jaxgames.core.env import View
from jaxgames.core.options import option
from jaxgames.pacman.env import MsPacMan, moves_in
from jaxgames.pacman.maze import NEUTRAL
from jaxgames.pacman.rollout import rollout
from jaxgames.pacman.rules import State
from jaxgames.search.agent import Search, simulations_option
from jaxgames.search.simulator import EnvSimulator, Seated

LIFE = 1000  # points that a life is worth
STRIDE = 8  # the most ticks along one edge


@dataclass(frozen=True)
class PacmanSimulator(EnvSimulator):
    """Plays until she loses a life. Below the root she never turns round, so that an edge can run
    on to the next fork that anyone meets.
    """

    env: MsPacMan

    def sample(self, view: View[State], word: jax.Array) -> Seated:
        state = view.known._replace(score=jnp.int32(0), lives=jnp.int32(1))
        return Seated(state, super().choices(state), jnp.zeros(2, jnp.float32))

    def choices(self, state: State) -> jax.Array:
        mazes = self.env.mazes
        hers = mazes.options[state.pacman][None]
        theirs = jnp.where(self.env.rules.due(state), mazes.options[state.ghosts], 1 << NEUTRAL)
        return moves_in(jnp.concatenate([hers, theirs][:: 1 if self.side == "pacman" else -1]))

    def advance(self, position: Seated, word: jax.Array) -> Seated:
        rules = self.env.rules

        def tick(game: tuple[State, jax.Array], index: jax.Array, word: jax.Array) -> Any:
            state, action = game
            chance = rules.chance(randomness.nth(word, index))
            state = rules.tick(state, action[0], action[1:], chance)
            onward = rules.mazes.course[rules.mazes.wander[state.pacman, 0]]
            return state, self.env.join(onward, self.env.idle("ghosts"))

        def at_decision(game: tuple[State, jax.Array]) -> jax.Array:
            state = game[0]
            return rules.mazes.is_fork[state.pacman] | rules.due(state).any() | self.env.done(state)

        first = tick((position.state, self.action(position, word)), jnp.int32(STRIDE), word)
        state, _ = repeat(tick, first, word, until=at_decision, at_most=STRIDE - 1)
        return position._replace(state=state, choices=self.choices(state))

    def rollout(self, position: Seated, word: jax.Array) -> jax.Array:
        end = rollout(self.env.rules, position.state, word, self.horizon)
        value = (end.score + LIFE * (end.lives - 1)).astype(jnp.float32)
        return jnp.stack([value, -value])


@dataclass(frozen=True)
class PacmanSearch(Search):
    """Tree search with random rollouts: for her on each tile, and for the ghosts at each fork."""

    env: MsPacMan
    simulations: int = simulations_option(200)
    horizon: int = option(64, "ticks in a rollout", 1, 10_000)

    share = 0.25

    @property
    def simulator(self) -> PacmanSimulator:
        return PacmanSimulator(self.env, self.side, self.horizon)

    def due(self, view: View[State]) -> jax.Array:
        on_tile = self.env.mazes.tile[view.known.pacman] < self.env.mazes.tiles
        return (on_tile if self.side == "pacman" else super().due(view)) & ~self.env.done(view)

    def without_search(self, view: View[State]) -> jax.Array:
        if self.side == "pacman":
            return self.env.mazes.course[self.env.mazes.wander[view.known.pacman, 0]]
        return self.env.idle(self.side)
