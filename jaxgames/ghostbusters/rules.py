"""The rules of Ghostbusters: a state, who may move where, and what a move does.

Players are numbered: 0 is the ghost, and the busters follow. A player may be given as a Python int,
which compiles to less.
"""

import enum
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxgames.ghostbusters.board import tokens
from jaxgames.ghostbusters.board.tables import Board
from jaxgames.ops import bitset
from jaxgames.ops.control import when

GHOST = 0

Player = jax.Array | int


class Ending(enum.IntEnum):
    """Why a game is over. The ghost has won in the positive cases."""

    GHOST_FOULED = -3
    GHOST_TRAPPED = -2
    CAUGHT = -1
    NONE = 0
    BUSTERS_STUCK = 1
    ROUND_LIMIT = 2
    BUSTERS_FOULED = 3


class State(NamedTuple):
    """One game. Numbers are int32. `knowledge` keeps `possible`, `last_seen` and `last_token`."""

    stations: jax.Array  # [players] the ghost first; 0 where a view hides it
    stocks: jax.Array  # uint32[players] see `tokens`
    player: jax.Array  # [] who is to move; in a finished game, who moved last
    round: jax.Array  # [] from 1; each half of a double move counts as one
    ending: jax.Array  # [] an `Ending`
    possible: jax.Array  # uint32[words] the set of stations where the ghost may be
    last_seen: jax.Array  # [] the ghost's station at its last reveal; 0 before the first
    last_token: jax.Array  # [] the kind that the ghost last paid; -1 before its first move
    cards: Any = None  # [] double moves that the ghost has left; None in a game without them
    halves: Any = None  # [] moves left of the double move under way, or 0; None likewise

    @property
    def tokens(self) -> jax.Array:
        """int32[players, 4]: everyone's walk, sewage, tunnel and portal tokens."""
        return tokens.counts(self.stocks)


@dataclass(frozen=True)
class Rules:
    """The game as pure functions of one state."""

    board: Board
    busters: int
    rounds: int
    reveal_rounds: tuple[int, ...]
    ghost_tokens: tuple[int, ...]
    buster_tokens: tuple[int, ...]
    double_moves: int

    @property
    def actions(self) -> int:
        """The moves, then the pass and, where there are any, the double-move card."""
        return self.board.moves + 1 + bool(self.double_moves)

    def first_stocks(self) -> jax.Array:
        """What everyone begins with."""
        counts = [self.ghost_tokens] + [self.buster_tokens] * self.busters
        return jnp.array([tokens.stock_of(each) for each in counts])

    def moves(self, state: State, player: Player) -> jax.Array:
        """The set of a player's legal moves: those it can pay for, to stations with no buster."""
        return self.moves_from(state, _own(state.stations, player), _own(state.stocks, player))

    def moves_from(self, state: State, station: jax.Array, stock: jax.Array) -> jax.Array:
        """The same for any station and stock."""
        busters = (state.stations[buster] for buster in range(1, 1 + self.busters))
        blocked = bitset.union(self.board.leading_to[station, buster] for buster in busters)
        return self.board.payable[station, tokens.kinds_held(stock)] & ~blocked

    def options(self, state: State) -> tuple[jax.Array, jax.Array]:
        """The mover's set of legal moves, and whether it may spend a double-move card."""
        moves = self.moves(state, state.player)
        if not self.double_moves:
            return moves, jnp.bool_(False)
        has_card = (state.player == GHOST) & (state.cards > 0) & (state.round < self.rounds)
        may_spend, begins = has_card & (state.halves == 0), state.halves == 2
        firsts = when(may_spend | begins, self._first_halves, moves, state)
        return jnp.where(begins, firsts, moves), may_spend & ~bitset.is_empty(firsts)

    def _first_halves(self, moves: jax.Array, state: State) -> jax.Array:
        """Those of the ghost's moves after which it can move again."""
        origin = state.stations[GHOST]
        stations, prices = self.board.destination[origin][:-1], self.board.price[origin][:-1]
        seconds = self.moves_from(state, stations, state.stocks[GHOST] - prices)
        return moves & bitset.from_mask(~bitset.is_empty(seconds))

    def mask(self, moves: jax.Array, may_double: jax.Array) -> jax.Array:
        """bool[actions] from what `options` gives."""
        extras = jnp.stack([bitset.is_empty(moves), may_double])
        return jnp.append(bitset.unpack(moves, self.board.moves), extras)[: self.actions]

    def play(self, state: State, action: jax.Array) -> State:
        """One legal action, and what follows from it."""
        if not self.double_moves:
            return self.take_turn(state, action)
        spends, begins = action > self.board.moves, state.halves == 2
        after = self.take_turn(state, jnp.minimum(action, self.board.moves))
        return after._replace(
            player=jnp.where(spends | begins, GHOST, after.player),
            round=after.round + begins,
            cards=state.cards - spends,
            halves=jnp.where(spends, 2, jnp.maximum(state.halves - 1, 0)),
        )

    def take_turn(self, state: State, action: jax.Array) -> State:
        """A move or a forced pass."""
        player, price = state.player, self.board.price[_own(state.stations, state.player), action]
        state = self.move(state, player, action)
        # With another token like the one that it paid, this buster at least can go back.
        maybe_stuck = (player != GHOST) & ~tokens.holds(_own(state.stocks, player), price)
        state = when(maybe_stuck, self.judge_busters, state)
        state = self.hand_on(state, player)
        return when(player == self.busters, self.end_round, state)

    def move(self, state: State, player: Player, action: jax.Array) -> State:
        """The player crosses a passage and pays. A buster pays the ghost, and may catch it."""
        origin, is_buster = _own(state.stations, player), player != GHOST
        destination, price = (
            self.board.destination[origin, action],
            self.board.price[origin, action],
        )
        stocks = _with_own(state.stocks, player, _own(state.stocks, player) - price)
        state = state._replace(
            stations=_with_own(state.stations, player, destination),
            stocks=_with_own(stocks, GHOST, stocks[GHOST] + price * is_buster),
        )
        return end_if(is_buster & (destination == state.stations[GHOST]), state, Ending.CAUGHT)

    def hand_on(self, state: State, player: Player) -> State:
        """Give the turn to the next player of this round, if there is one and the game goes on."""
        goes_on = (state.ending == Ending.NONE) & (player < self.busters)
        return state._replace(player=jnp.where(goes_on, player + 1, state.player))

    def judge_busters(self, state: State) -> State:
        """The ghost wins if no buster can move."""
        moves = self.moves_from(state, state.stations[1:], state.stocks[1:])
        return end_if(bitset.is_empty(moves).all(), state, Ending.BUSTERS_STUCK)

    def judge_ghost(self, state: State) -> State:
        """The ghost loses if its turn comes and it cannot move."""
        return end_if(bitset.is_empty(self.moves(state, GHOST)), state, Ending.GHOST_TRAPPED)

    def end_round(self, state: State) -> State:
        """The ghost wins if that was the last round. Otherwise its turn comes."""
        state = self.judge_ghost(end_if(state.round == self.rounds, state, Ending.ROUND_LIMIT))
        live = state.ending == Ending.NONE
        return state._replace(player=jnp.where(live, GHOST, state.player), round=state.round + live)

    def is_reveal(self, round: jax.Array) -> jax.Array:
        """Whether the ghost's move of this round is shown."""
        return (round == np.array(self.reveal_rounds, np.int32)).any()


def end_if(condition: jax.Array, state: State, ending: Ending) -> State:
    """End the game, unless something else already has."""
    ends = condition & (state.ending == Ending.NONE)
    return state._replace(ending=jnp.where(ends, int(ending), state.ending))


def _own(values: jax.Array, player: Player) -> jax.Array:
    index = player if isinstance(player, int) else player.astype(jnp.uint32)
    return values[index]


def _with_own(values: jax.Array, player: Player, own: jax.Array) -> jax.Array:
    if isinstance(player, int):
        return lax.dynamic_update_index_in_dim(values, own, player, 0)
    return jnp.where(np.arange(len(values)) == player, own, values)  # a scatter would not fuse
