"""A third game, written against the public contract alone, whose best play is known."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp

import jaxgames
from jaxgames import ActionSpec, Encoding, TimeStep, View


class Heap(NamedTuple):
    stones: jax.Array
    mover: jax.Array  # in a finished game, the winner
    bonus: jax.Array  # whether the extra turn is still to be had


def one_hot(env, view):
    heap = view.known
    return (jnp.arange(2 * env.stones + 2) == 2 * heap.stones + heap.bonus).astype(jnp.float32)


@dataclass(frozen=True)
class Nim(jaxgames.Env):
    """Take 1 to 3 stones; the last one wins. The first to take 3 moves again: no fixed order."""

    stones: int = 9

    name = "nim"
    sides = ("first", "second")
    encodings = {"one_hot": Encoding(one_hot)}
    wins_and_losses = True

    @property
    def max_steps(self):
        return self.stones

    def reset(self, key):
        return Heap(jnp.int32(self.stones), jnp.int32(0), jnp.bool_(True))

    def step(self, state, action, key):
        live, legal = ~self.done(state), (action >= 0) & (action < jnp.minimum(state.stones, 3))
        stones = jnp.where(legal, state.stones - action - 1, 0).astype(jnp.int32)
        stays = legal & ((stones == 0) | state.bonus & (action == 2))
        after = Heap(
            stones, jnp.where(stays, state.mover, 1 - state.mover), state.bonus & (action != 2)
        )
        after = jax.tree.map(lambda new, old: jnp.where(live, new, old), after, state)
        reward = jnp.where(jnp.arange(2) == after.mover, 1, -1) * (live & self.done(after))
        outcome = TimeStep(
            reward.astype(jnp.float32), self.done(after), jnp.bool_(False), live & ~legal
        )
        return after, outcome

    def legal_actions(self, state):
        if not isinstance(state, View):
            return jnp.arange(3) < jnp.maximum(state.stones, 1)
        on_turn = self.to_move(state.known)[self.side_index(state.side)]
        return jnp.where(on_turn, self.legal_actions(state.known), jnp.arange(3) == 0)

    def done(self, state):
        return state.stones == 0

    def score(self, state):
        return (self.done(state) & (state.mover == 0)).astype(jnp.int32)

    def to_move(self, state):
        return ~self.done(state) & (jnp.arange(2) == state.mover)

    def action_spec(self, side):
        return ActionSpec((), 3)

    def join(self, action0, action1):
        return action0 + action1


def winning_actions(stones, bonus):
    """The actions that win against best play, by plain recursion."""

    def wins(action):
        left = stones - action - 1
        if bonus and action == 2:
            return left == 0 or bool(winning_actions(left, False))
        return not winning_actions(left, bonus)

    return [action for action in range(min(stones, 3)) if wins(action)]


class Perfect(jaxgames.Agent):
    """Wins whenever that is possible."""

    def act(self, memory, view, key):
        heaps = range(self.env.stones + 1)
        best = [[[*winning_actions(n, bonus), 0][0] for bonus in (False, True)] for n in heaps]
        return memory, jnp.array(best, jnp.int32)[view.known.stones, view.known.bonus.astype(int)]


class Always:
    """No subclass of ours."""

    def __init__(self, action=0):
        self.action = action

    def init(self, key):
        return ()

    def act(self, memory, view, key):
        return memory, self.action


jaxgames.register("nim", Nim, {"first": {"perfect": Perfect}, "second": {"perfect": Perfect}})
