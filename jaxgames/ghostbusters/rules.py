"""The rules of Ghostbusters: the state, who may move where, and what a move does.

Player 0 is the ghost, and the busters follow it from 1. A set of stations or of moves is a bit set
(see `ops.bitset`). What the busters can deduce about the ghost is in `observations.knowledge`.
"""

import enum
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxgames.ghostbusters.board import tokens
from jaxgames.ghostbusters.board.tables import Board
from jaxgames.ops import bitset
from jaxgames.ops.control import when

GHOST = 0

type Player = jax.Array | int
"""A player's number. A Python int compiles to less code than a traced int32[] does."""


class Ending(enum.IntEnum):
    """Why a game is over. It is positive if the ghost has won, and negative if the busters have."""

    GHOST_FOULED = -3
    GHOST_TRAPPED = -2
    CAUGHT = -1
    NONE = 0
    BUSTERS_STUCK = 1
    ROUND_LIMIT = 2
    BUSTERS_FOULED = 3


class State(NamedTuple):
    """The state of one game.

    The rules never read `possible`, `last_seen` or `last_token`, which `observations.knowledge`
    keeps up to date. `cards` and `halves` are None in a game without double moves.
    """

    stations: jax.Array  # int32[players] where each stands; 0 where a view hides the ghost
    stocks: jax.Array  # uint32[players] each one's tokens, packed as `board.tokens` describes
    player: jax.Array  # int32[] who is to move; in a finished game, who moved last
    round: jax.Array  # int32[] from 1; each half of a double move counts as one
    ending: jax.Array  # int32[] an `Ending`
    possible: jax.Array  # uint32[words] the set of stations where the ghost may be
    last_seen: jax.Array  # int32[] the ghost's station at its last reveal; 0 before the first
    last_token: jax.Array  # int32[] the kind that the ghost last paid; -1 before its first move
    cards: jax.Array | None = None  # int32[] the double-move cards that the ghost has left
    halves: jax.Array | None = None  # int32[] the moves left of a double move: 2, 1 or 0

    @property
    def tokens(self) -> jax.Array:
        """int32[players, 4]: everyone's walk, sewage, tunnel and portal tokens."""
        return tokens.counts(self.stocks)


class LegalActions(NamedTuple):
    """What the player to move may do. It must pass if it has no move."""

    moves: jax.Array  # uint32[words] the set of its legal moves
    may_double: jax.Array  # bool[] whether it may spend a double-move card


@dataclass(frozen=True)
class Rules:
    """The rules as pure functions of one state. The fields are the options of `Ghostbusters`."""

    board: Board
    busters: int
    rounds: int
    reveal_rounds: tuple[int, ...]
    ghost_tokens: tuple[int, ...]
    buster_tokens: tuple[int, ...]
    double_moves: int

    @property
    def action_count(self) -> int:
        """The number of actions: the moves, then the pass, then any double-move card."""
        return self.board.moves + 1 + bool(self.double_moves)

    def initial_stocks(self) -> jax.Array:
        """Return uint32[players]: the tokens that each player begins with."""
        counts = [self.ghost_tokens] + [self.buster_tokens] * self.busters
        return jnp.array([tokens.stock_of(each) for each in counts])

    def is_reveal(self, round: jax.Array) -> jax.Array:
        """Return bool[]: whether the ghost's station is shown after its move in this round."""
        return (round == np.array(self.reveal_rounds, np.int32)).any()

    def legal_moves(self, state: State, player: Player) -> jax.Array:
        """Return the set of moves that a player can pay for and that lead to no buster."""
        station, stock = _get(state.stations, player), _get(state.stocks, player)
        return self._legal_moves_from(state, station, stock)

    def _legal_moves_from(self, state: State, station: jax.Array, stock: jax.Array) -> jax.Array:
        """Return the legal moves of someone on this station with this stock, or of a batch."""
        busters = (state.stations[buster] for buster in range(1, 1 + self.busters))
        blocked = bitset.union(self.board.leading_to[station, buster] for buster in busters)
        return self.board.payable[station, tokens.kinds_held(stock)] & ~blocked

    def legal_actions(self, state: State) -> LegalActions:
        """Return what the player to move may do. A double move needs both halves to be possible."""
        moves = self.legal_moves(state, state.player)
        if state.cards is None or state.halves is None:
            return LegalActions(moves, jnp.bool_(False))
        has_card = (state.player == GHOST) & (state.cards > 0) & (state.round < self.rounds)
        may_spend = has_card & (state.halves == 0)
        is_first_half = state.halves == 2
        first_halves = when(may_spend | is_first_half, self._first_halves, moves, state)
        return LegalActions(
            moves=jnp.where(is_first_half, first_halves, moves),
            may_double=may_spend & ~bitset.is_empty(first_halves),
        )

    def _first_halves(self, moves: jax.Array, state: State) -> jax.Array:
        """Return those of the ghost's moves after which it could move again."""
        origin = state.stations[GHOST]
        destinations = self.board.destination[origin][:-1]  # without the pass
        prices = self.board.price[origin][:-1]
        second_halves = self._legal_moves_from(state, destinations, state.stocks[GHOST] - prices)
        return moves & bitset.from_mask(~bitset.is_empty(second_halves))

    def mask(self, moves: jax.Array, may_double: jax.Array) -> jax.Array:
        """Return the bool[action_count] mask for the two fields of a `LegalActions`."""
        pass_and_card = jnp.stack([bitset.is_empty(moves), may_double])
        mask = jnp.append(bitset.unpack(moves, self.board.moves), pass_and_card)
        return mask[: self.action_count]

    def play(self, state: State, action: jax.Array) -> State:
        """Return the state after one action, int32[], which must be legal."""
        if state.cards is None or state.halves is None:
            return self._take_turn(state, action)
        spends_card = action > self.board.moves
        is_first_half = state.halves == 2
        after = self._take_turn(state, jnp.minimum(action, self.board.moves))  # a card as a pass
        return after._replace(
            player=jnp.where(spends_card | is_first_half, GHOST, after.player),
            round=after.round + is_first_half,
            cards=state.cards - spends_card,
            halves=jnp.where(spends_card, 2, jnp.maximum(state.halves - 1, 0)),
        )

    def _take_turn(self, state: State, action: jax.Array) -> State:
        """Play a move or a pass, end the game if it is decided, and give the turn to the next."""
        player = state.player
        price = self.board.price[_get(state.stations, player), action]
        state = self.move(state, player, action)
        # A buster that has another token like the one that it paid can go back, so is not stuck.
        maybe_stuck = (player != GHOST) & ~tokens.holds(_get(state.stocks, player), price)
        state = when(maybe_stuck, self.end_if_busters_stuck, state)
        state = self.next_player(state, player)
        return when(player == self.busters, self.end_round, state)

    def move(self, state: State, player: Player, action: jax.Array) -> State:
        """Move a player and take its token. A buster pays the ghost, and may catch it."""
        origin = _get(state.stations, player)
        is_buster = player != GHOST
        destination = self.board.destination[origin, action]
        price = self.board.price[origin, action]
        stocks = _set(state.stocks, player, _get(state.stocks, player) - price)
        state = state._replace(
            stations=_set(state.stations, player, destination),
            stocks=_set(stocks, GHOST, stocks[GHOST] + price * is_buster),
        )
        return _end_if(is_buster & (destination == state.stations[GHOST]), state, Ending.CAUGHT)

    def next_player(self, state: State, player: Player) -> State:
        """Give the turn to whoever follows `player`, unless the round or the game is over."""
        goes_on = (state.ending == Ending.NONE) & (player < self.busters)
        return state._replace(player=jnp.where(goes_on, player + 1, state.player))

    def end_if_busters_stuck(self, state: State) -> State:
        """End the game with a win for the ghost if no buster can move."""
        moves = self._legal_moves_from(state, state.stations[1:], state.stocks[1:])
        return _end_if(bitset.is_empty(moves).all(), state, Ending.BUSTERS_STUCK)

    def end_if_ghost_trapped(self, state: State) -> State:
        """End the game with a win for the busters if the ghost cannot move."""
        is_trapped = bitset.is_empty(self.legal_moves(state, GHOST))
        return _end_if(is_trapped, state, Ending.GHOST_TRAPPED)

    def end_round(self, state: State) -> State:
        """Begin the next round, unless that was the last one or the ghost is trapped."""
        state = _end_if(state.round == self.rounds, state, Ending.ROUND_LIMIT)
        state = self.end_if_ghost_trapped(state)
        live = state.ending == Ending.NONE
        return state._replace(player=jnp.where(live, GHOST, state.player), round=state.round + live)


def _end_if(condition: jax.Array, state: State, ending: Ending) -> State:
    """End the game if the condition holds, unless it has already ended in another way."""
    ends = condition & (state.ending == Ending.NONE)
    return state._replace(ending=jnp.where(ends, int(ending), state.ending))


def _get(values: jax.Array, player: Player) -> jax.Array:
    """Return `values[player]`. An unsigned index spares the code that wraps a negative one."""
    index = player if isinstance(player, int) else player.astype(jnp.uint32)
    return values[index]


def _set(values: jax.Array, player: Player, value: jax.Array) -> jax.Array:
    """Return `values.at[player].set(value)` without a scatter, which XLA would not fuse."""
    if isinstance(player, int):
        return lax.dynamic_update_index_in_dim(values, value, player, 0)
    return jnp.where(np.arange(len(values)) == player, value, values)
