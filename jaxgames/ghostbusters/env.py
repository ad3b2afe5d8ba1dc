"""Ghostbusters behind the `Env` contract."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxgames.core.arguments import as_action, check_fields, check_unbatched, check_view
from jaxgames.core.encoding import Encoding
from jaxgames.core.env import Env
from jaxgames.core.game import ActionSpec, TimeStep, View, known
from jaxgames.core.options import check_options, map_option, one_of, option
from jaxgames.ghostbusters import knowledge, training
from jaxgames.ghostbusters.board import london
from jaxgames.ghostbusters.board.tables import UNKNOWN, Board, load_board
from jaxgames.ghostbusters.board.tokens import KINDS, MOST, NO_TOKEN, PORTAL
from jaxgames.ghostbusters.deal import check_playable, deal
from jaxgames.ghostbusters.observations import bounds, whole_state
from jaxgames.ghostbusters.observations import moves as features
from jaxgames.ghostbusters.rules import GHOST, Ending, Rules, State
from jaxgames.ops import bitset, randomness
from jaxgames.ops.batching import update_where
from jaxgames.ops.control import when
from jaxgames.ops.types import PRNGKey
from jaxgames.ops.vmap_rules import varying

if TYPE_CHECKING:
    from PIL.Image import Image

MOST_BUSTERS, MOST_ROUNDS = 16, 1000


def _ghost_tokens(*counts: int) -> tuple[int, ...]:
    return option(counts, "the ghost's walk, sewage, tunnel and portal tokens", 0, MOST)


def _double_moves(count: int) -> int:
    return option(count, "the ghost's double-move cards", 0, MOST_ROUNDS)


@dataclass(frozen=True)
class Ghostbusters(Env[State]):
    """Five busters hunt a hidden ghost on Scotland Yard's map, one player a step.

    Action: an int32 that numbers the moves out of the mover's station, or `pass_action`, which is
    legal only for a buster that cannot move. An illegal action loses the game and sets `illegal`.

    Reward: +1 for the winners and -1 for the losers, at the end. The busters' view hides the
    ghost's station.
    """

    busters: int = option(5, "how many hunt the ghost", 1, MOST_BUSTERS)
    rounds: int = option(24, "the most moves of the ghost", 1, MOST_ROUNDS)
    reveal_rounds: tuple[int, ...] = option(
        (3, 8, 13, 18, 24), "its moves that are shown", 1, MOST_ROUNDS
    )
    ghost_tokens: tuple[int, ...] = _ghost_tokens(4, 3, 3, 2)
    buster_tokens: tuple[int, ...] = option(
        (10, 8, 4), "each buster's walk, sewage and tunnel tokens", 0, MOST
    )
    double_moves: int = _double_moves(0)
    board: Board = map_option("the file of your own board")

    name = "ghostbusters"
    sides = ("ghost", "busters")
    encodings = {
        "moves": Encoding(
            lambda env, view: features.survey(env.rules, env._one_view(view)),
            lambda env, surveyed, action: features.describe(env.board, surveyed, action),
            fusable=True,
            bounds=lambda env, side: bounds.moves(env.rules, side),
        ),
        "vector": Encoding(
            lambda env, view: whole_state.vector(env.rules, env._one_game(view)),
            bounds=lambda env, side: bounds.vector(env.rules),
        ),
        "report": Encoding(
            lambda env, view: whole_state.report(env.rules, env._one_view(view)),
            bounds=lambda env, side: bounds.report(env.rules),
        ),
    }
    rewards = training.REWARDS
    presets = training.PRESETS
    wins_and_losses = True
    sees_everything = (True, False)
    fusable = True

    def __post_init__(self) -> None:
        check_options(self)
        if not isinstance(self.board, Board):
            object.__setattr__(self, "board", load_board(self.board))
        for name, kinds in (("ghost_tokens", KINDS), ("buster_tokens", KINDS[:PORTAL])):
            if len(getattr(self, name)) != len(kinds):
                raise ValueError(f"{name} needs {len(kinds)} counts, for {', '.join(kinds)}")
        for kind, own, each in zip(KINDS, self.ghost_tokens, self.buster_tokens, strict=False):
            if (total := own + self.busters * each) > MOST:
                raise ValueError(f"there are {total} {kind} tokens in all, and the most is {MOST}")
        check_playable(self.rules)

    @cached_property
    def rules(self) -> Rules:
        """The rules, without the busters' knowledge."""
        counts = self.ghost_tokens, self.buster_tokens, self.double_moves
        return Rules(self.board, self.busters, self.rounds, self.reveal_rounds, *counts)

    @property
    def pass_action(self) -> int:
        """The action of a buster that cannot move."""
        return self.board.moves

    @property
    def double_action(self) -> int:
        """The action that spends a double-move card. The ghost then moves twice."""
        if not self.double_moves:
            raise AttributeError("this game has no double moves; scotland_yard has")
        return self.board.moves + 1

    @property
    def max_steps(self) -> int:
        return self.rules.rounds * (1 + self.rules.busters)

    @property
    def turns_in_a_row(self) -> tuple[int, int]:
        return 3 if self.double_moves else 1, self.busters

    @jax.jit
    def reset(self, key: PRNGKey) -> State:
        return varying(self._begin(deal(self.rules, randomness.bits(key))))

    def start_at(self, stations: ArrayLike | list[int] | tuple[int, ...]) -> State:
        """A new game with the ghost and the busters on these stations, in that order.

        If the ghost is on no start station, the busters must reckon with every station.
        """
        players, last = 1 + self.rules.busters, self.board.stations
        array = jnp.asarray(stations)
        valid = array.shape == (players,) and jnp.issubdtype(array.dtype, jnp.integer)
        if valid and not isinstance(array, jax.core.Tracer):
            given = set(np.asarray(stations).tolist())
            unused = set(range(1, last)) - set(self.board.passages.numbers)
            if given & unused:
                raise ValueError(f"this board has no station {min(given & unused)}: {stations}")
            valid = sum(1 <= station <= last for station in given) == players
        if not valid:
            raise ValueError(f"expected {players} different stations from 1 to {last}: {stations}")
        return self._begin(array.astype(jnp.int32))

    @jax.jit
    def _begin(self, stations: jax.Array) -> State:
        state = State(
            stations=stations,
            stocks=self.rules.first_stocks(),
            player=jnp.int32(GHOST),
            round=jnp.int32(1),
            ending=jnp.int32(Ending.NONE),
            possible=knowledge.at_start(self.board, stations),
            last_seen=jnp.int32(UNKNOWN),
            last_token=jnp.int32(NO_TOKEN),
        )
        if self.double_moves:
            state = state._replace(cards=jnp.int32(self.double_moves), halves=jnp.int32(0))
        return self.rules.judge_ghost(state)

    @jax.jit
    def step(self, state: State, action: jax.Array, key: PRNGKey) -> tuple[State, TimeStep]:
        check_fields(self.name, state, State._fields)
        live = ~self.done(self._one_game(state))
        after = update_where(live, self._turn, state, as_action(action, ()))
        ghost_reward = jnp.where(live, jnp.sign(after.ending), 0)
        return after, TimeStep(
            reward=jnp.stack([ghost_reward, -ghost_reward]).astype(jnp.float32),
            terminated=self.done(after),
            truncated=jnp.bool_(False),
            illegal=live & (abs(after.ending) == Ending.BUSTERS_FOULED),
        )

    def _turn(self, state: State, action: jax.Array) -> State:
        (moves, may_double), extra = self.rules.options(state), action - self.pass_action
        legal = bitset.contains(moves, action) | bitset.is_empty(moves) & (extra == 0)
        legal |= may_double & (extra == 1)
        foul = jnp.where(
            state.player == GHOST, int(Ending.GHOST_FOULED), int(Ending.BUSTERS_FOULED)
        )
        return when(
            legal,
            partial(knowledge.play, self.rules),
            state._replace(ending=jnp.where(legal, state.ending, foul)),
            action,
        )

    @jax.jit
    def legal_actions(self, state: State | View[State]) -> jax.Array:
        game = self._one_game(state)
        turn = self.to_move(game)
        on_turn = turn[self.side_index(state.side)] if isinstance(state, View) else turn.any()
        moves, may_double = self.rules.options(game)
        return self.rules.mask(jnp.where(on_turn, moves, 0), on_turn & may_double)

    def done(self, state: State | View[State]) -> jax.Array:
        return self._games(state).ending != Ending.NONE

    def score(self, state: State | View[State]) -> jax.Array:
        return (self._games(state).ending > 0).astype(jnp.int32)

    def to_move(self, state: State | View[State]) -> jax.Array:
        is_ghosts_turn = self._one_game(state).player == GHOST
        return ~self.done(state) & (is_ghosts_turn == np.array([True, False]))

    def action_spec(self, side: str) -> ActionSpec:
        self.side_index(side)
        return ActionSpec((), self.rules.actions)

    def join(self, action0: jax.Array, action1: jax.Array) -> jax.Array:
        """Off its turn, a side's only legal part is the pass; the other part then counts."""
        action0, action1 = as_action(action0, ()), as_action(action1, ())
        return jnp.where(action0 == self.pass_action, action1, action0)

    def idle(self, side: str) -> jax.Array:
        return jnp.int32(self.pass_action)

    def members(self, side: str) -> int:
        return self.busters if self.side_index(side) else 1

    def member(self, view: View[State]) -> jax.Array:
        return jnp.clip(self._games(view).player - 1, 0, self.members(view.side) - 1)

    def view(self, state: State, side: str) -> View[State]:
        check_fields(self.name, state, State._fields)
        state = self._games(state)
        if one_of("side", side, self.sides) == "ghost":
            return View(side, state)
        is_buster = np.arange(1 + self.rules.busters) != GHOST
        return View(side, state._replace(stations=jnp.where(is_buster, state.stations, UNKNOWN)))

    @jax.jit
    def sample_state(self, view: View[State], key: PRNGKey) -> State:
        """For the busters, the ghost is put on one of the possible stations, uniformly."""
        state = self._one_view(view).known
        if view.side == "ghost":
            return state

        def placed(state: State, station: jax.Array) -> State:
            is_ghost = np.arange(1 + self.busters) == GHOST
            return state._replace(stations=jnp.where(is_ghost, station, state.stations))

        def as_judged(possible: jax.Array, state: State) -> jax.Array:
            """Whether the game has ended shows whether the ghost could move on its turn."""

            def is_trapped(station: jax.Array) -> jax.Array:
                on_turn = placed(state, station)._replace(player=jnp.int32(GHOST))
                return bitset.is_empty(self.rules.options(on_turn)[0])

            trapped = jax.vmap(is_trapped)(jnp.arange(self.board.stations + 1, dtype=jnp.int32))
            return possible & bitset.from_mask(trapped == self.done(state))

        judged = self.to_move(state)[0] | (state.ending == Ending.GHOST_TRAPPED)
        possible = when(judged, as_judged, state.possible, state)
        return placed(state, bitset.choose(randomness.bits(key), possible, self.board.stations + 1))

    def search_class(self, side: str) -> type:
        from jaxgames.ghostbusters.agents.search import BustersSearch, GhostSearch

        return BustersSearch if self.side_index(side) else GhostSearch

    @property
    def terrain(self) -> Any:
        return self.board.passages.passages

    def weights_need(self) -> str:
        return london.weights_need(self.board.passages)

    def weights_mismatch(self, need: str, options: Mapping[str, Any]) -> str:
        return london.weights_mismatch(self.board.passages, need, options.get("board"))

    @classmethod
    def upgrade_options(cls, stored: Mapping[str, Any]) -> dict[str, Any]:
        return {**stored, "board": london.upgrade_stored_board(stored.get("board"))}

    def opening(self, state: State) -> Any:
        return {"stations": state.stations.tolist()}

    def from_opening(self, opening: Any) -> State:
        return self.start_at(opening["stations"])

    def frame(self, known: State, analysis: Any) -> "Image":
        from jaxgames.ghostbusters.render import frame

        return frame(self.rules, known, analysis)

    def positions(self, state: State | View[State]) -> jax.Array:
        """int32[6]: the stations, the ghost's first. The busters' view has 0 there."""
        return self._games(state).stations

    def possible_stations(self, state: State | View[State]) -> jax.Array:
        """bool[199], station 1 first: where the ghost can be, given what the busters have seen."""
        return bitset.unpack(self._games(state).possible, self.board.stations + 1)[..., 1:]

    @jax.jit
    def encode_move(self, state: State | View[State], station: int, token: int) -> jax.Array:
        """The mover's action that goes to `station` and pays `token`; -1 if there is none."""
        game = self._one_game(state)
        if jnp.ndim(station) or jnp.ndim(token):
            shapes = f"{jnp.shape(station)} and {jnp.shape(token)}"
            raise ValueError(
                f"expected one station and one token, got a batch of shapes {shapes}; use jax.vmap"
            )
        origin = game.stations[game.player]
        fits = (self.board.destination[origin] == station) & (self.board.token[origin] == token)
        return jnp.where(fits.any() & (station != UNKNOWN), fits.argmax(), -1).astype(jnp.int32)

    @jax.jit
    def decode_move(self, state: State | View[State], action: int) -> tuple[jax.Array, jax.Array]:
        """The (station, token) of an action: (0, -1) if it is none.

        A pass or a double-move card gives (own station, -1).
        """
        game = self._one_game(state)
        if not jnp.issubdtype(jnp.result_type(action), jnp.integer):
            raise ValueError(f"an action is an integer, got {jnp.result_type(action)}")
        origin = game.stations[game.player]
        in_range = (action >= 0) & (action < self.rules.actions)
        move = jnp.minimum(action, self.pass_action)
        station, token = self.board.destination[origin, move], self.board.token[origin, move]
        return jnp.where(in_range, station, UNKNOWN), jnp.where(in_range, token, NO_TOKEN)

    def _games(self, state: State | View[State]) -> State:
        """Return the state of one game or a batch, and refuse that of another game or variant."""
        game = known(state)
        check_fields(self.name, game, State._fields)
        if (game.cards is None) == bool(self.double_moves):
            source = (
                "without double moves, such as ghostbusters"
                if self.double_moves
                else "with double moves, such as scotland_yard"
            )
        elif (players := game.stations.shape[-1]) != 1 + self.busters:
            source = f"with {players - 1} busters, not {self.busters}"
        elif game.possible.shape[-1] != self.board.spread.array.shape[-1]:
            source = "on another board"
        else:
            return game
        raise ValueError(f"this {self.name} env was given the state of a game {source}")

    def _one_game(self, state: State | View[State]) -> State:
        """Return the state as `_games` does, and refuse a batch too."""
        game = self._games(state)
        check_unbatched(game.player)
        return game

    def _one_view(self, view: View[State]) -> View[State]:
        """Return the view, if it is a view of one game of this env."""
        self._one_game(view)
        check_view(view, self.sides)
        return view


@dataclass(frozen=True)
class ScotlandYard(Ghostbusters):
    """The classic board game: the ghost has five portal tokens and two double moves."""

    ghost_tokens: tuple[int, ...] = _ghost_tokens(4, 3, 3, 5)
    double_moves: int = _double_moves(2)

    name = "scotland_yard"
