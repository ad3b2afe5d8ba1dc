"""Ghostbusters and Scotland Yard as `Env`s."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, TypedDict

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxgames.core.agent import Analysis
from jaxgames.core.arguments import as_action, check_fields, check_unbatched, check_view
from jaxgames.core.encoding import Encoding
from jaxgames.core.env import Env
from jaxgames.core.game import ActionSpec, TimeStep, View, known
from jaxgames.core.options import Options, check_options, map_option, one_of, option
from jaxgames.ghostbusters import training
from jaxgames.ghostbusters.board import london, starts
from jaxgames.ghostbusters.board.tables import UNKNOWN, Board, load_board
from jaxgames.ghostbusters.board.text import Passage
from jaxgames.ghostbusters.board.tokens import KINDS, MOST_TOKENS, NO_TOKEN, PORTAL
from jaxgames.ghostbusters.observations import bounds, knowledge, moves, whole_state
from jaxgames.ghostbusters.rules import GHOST, Ending, Rules, State
from jaxgames.ops import bitset, randomness
from jaxgames.ops.batching import update_where
from jaxgames.ops.control import when
from jaxgames.ops.types import PRNGKey
from jaxgames.ops.vmap_rules import varying

if TYPE_CHECKING:
    from PIL.Image import Image

MOST_BUSTERS, MOST_ROUNDS = 16, 1000


class Opening(TypedDict):
    """The first state of a game, as a recording stores it."""

    stations: list[int]  # the ghost's, and then the busters'


def _ghost_tokens_option(*counts: int) -> tuple[int, ...]:
    return option(counts, "the ghost's walk, sewage, tunnel and portal tokens", 0, MOST_TOKENS)


def _double_moves_option(count: int) -> int:
    return option(count, "the ghost's double-move cards", 0, MOST_ROUNDS)


@dataclass(frozen=True)
class Ghostbusters(Env[State]):
    """Five busters hunt a hidden ghost on Scotland Yard's map, one player a step.

    Action: an int32 that numbers the moves out of the mover's station, or `pass_action`, which is
    legal only for a buster that cannot move. An illegal action loses the game and sets `illegal`.

    Observation: the ghost sees everything. The busters' view hides the ghost's station, and holds
    the set of stations where it may be. The `encodings` turn a view into a network's input.

    Reward: +1 for the winners and -1 for the losers, at the end. The score is 1 if the ghost wins.

    Ending: the busters win if they catch or trap the ghost. The ghost wins if no buster can move,
    or when the last round is over. `state.ending` says which.
    """

    busters: int = option(5, "how many hunt the ghost", 1, MOST_BUSTERS)
    rounds: int = option(24, "the most moves of the ghost", 1, MOST_ROUNDS)
    reveal_rounds: tuple[int, ...] = option(
        (3, 8, 13, 18, 24), "its moves that are shown", 1, MOST_ROUNDS
    )
    ghost_tokens: tuple[int, ...] = _ghost_tokens_option(4, 3, 3, 2)
    buster_tokens: tuple[int, ...] = option(
        (10, 8, 4), "each buster's walk, sewage and tunnel tokens", 0, MOST_TOKENS
    )
    double_moves: int = _double_moves_option(0)
    board: Board = map_option("the file of your own board")

    name = "ghostbusters"
    sides = ("ghost", "busters")
    encodings = {
        "moves": Encoding(
            lambda env, view: moves.shared_features(env.rules, env._one_view(view)),
            lambda env, shared, action: moves.move_features(env.board, shared, action),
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
            if (total := own + self.busters * each) > MOST_TOKENS:
                raise ValueError(
                    f"there are {total} {kind} tokens in all, and the most is {MOST_TOKENS}"
                )
        starts.check_playable(self.board, self.busters, self.ghost_tokens, self.buster_tokens)

    @cached_property
    def rules(self) -> Rules:
        """The rules under this env's options, which do not check their arguments."""
        return Rules(
            board=self.board,
            busters=self.busters,
            rounds=self.rounds,
            reveal_rounds=self.reveal_rounds,
            ghost_tokens=self.ghost_tokens,
            buster_tokens=self.buster_tokens,
            double_moves=self.double_moves,
        )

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
        ghosts_turns = 3 if self.double_moves else 1  # a card, and then two moves
        return ghosts_turns, self.busters

    @jax.jit
    def reset(self, key: PRNGKey) -> State:
        stations = starts.deal(self.board, self.busters, self.ghost_tokens, randomness.bits(key))
        return varying(self._begin(stations))

    def start_at(self, stations: ArrayLike | list[int] | tuple[int, ...]) -> State:
        """Return the first state of a game whose players begin on given stations.

        Args:
            stations: int[1 + busters], all different, with the ghost's first. If that is no start
                station, the busters must consider every station possible.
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
        """Return the first state for int32[players] stations, which are not checked."""
        state = State(
            stations=stations,
            stocks=self.rules.initial_stocks(),
            player=jnp.int32(GHOST),
            round=jnp.int32(1),
            ending=jnp.int32(Ending.NONE),
            possible=knowledge.possible_at_start(self.board, stations),
            last_seen=jnp.int32(UNKNOWN),
            last_token=jnp.int32(NO_TOKEN),
        )
        if self.double_moves:
            state = state._replace(cards=jnp.int32(self.double_moves), halves=jnp.int32(0))
        return self.rules.end_if_ghost_trapped(state)

    @jax.jit
    def step(self, state: State, action: jax.Array, key: PRNGKey) -> tuple[State, TimeStep]:
        check_fields(self.name, state, State._fields)
        live = ~self.done(self._one_game(state))
        after = update_where(live, self._play_or_foul, state, as_action(action, ()))
        ghost_reward = jnp.where(live, jnp.sign(after.ending), 0)
        return after, TimeStep(
            reward=jnp.stack([ghost_reward, -ghost_reward]).astype(jnp.float32),
            terminated=self.done(after),
            truncated=jnp.bool_(False),
            illegal=live & (abs(after.ending) == Ending.BUSTERS_FOULED),
        )

    def _play_or_foul(self, state: State, action: jax.Array) -> State:
        """Play an action if it is legal, and otherwise end the game with a loss for its side."""
        legal = self.rules.legal_actions(state)
        past_moves = action - self.pass_action  # 0 for the pass, and 1 for a double-move card
        is_move = bitset.contains(legal.moves, action)
        is_forced_pass = bitset.is_empty(legal.moves) & (past_moves == 0)
        is_legal = is_move | is_forced_pass | (legal.may_double & (past_moves == 1))
        is_ghost = state.player == GHOST
        foul = jnp.where(is_ghost, int(Ending.GHOST_FOULED), int(Ending.BUSTERS_FOULED))
        state = state._replace(ending=jnp.where(is_legal, state.ending, foul))
        return when(is_legal, partial(knowledge.play, self.rules), state, action)

    @jax.jit
    def legal_actions(self, state: State | View[State]) -> jax.Array:
        game = self._one_game(state)
        turn = self.to_move(game)
        on_turn = turn[self.side_index(state.side)] if isinstance(state, View) else turn.any()
        legal = self.rules.legal_actions(game)
        return self.rules.mask(jnp.where(on_turn, legal.moves, 0), on_turn & legal.may_double)

    def done(self, state: State | View[State]) -> jax.Array:
        return self._checked_state(state).ending != Ending.NONE

    def score(self, state: State | View[State]) -> jax.Array:
        return (self._checked_state(state).ending > 0).astype(jnp.int32)

    def to_move(self, state: State | View[State]) -> jax.Array:
        is_ghosts_turn = self._one_game(state).player == GHOST
        return ~self.done(state) & (is_ghosts_turn == np.array([True, False]))

    def action_spec(self, side: str) -> ActionSpec:
        self.side_index(side)  # refuses an unknown side
        return ActionSpec((), self.rules.action_count)

    def join(self, action0: jax.Array, action1: jax.Array) -> jax.Array:
        """Return the action of the side that is to move. The other side must give the pass."""
        action0, action1 = as_action(action0, ()), as_action(action1, ())
        return jnp.where(action0 == self.pass_action, action1, action0)

    def idle(self, side: str) -> jax.Array:
        return jnp.int32(self.pass_action)

    def members(self, side: str) -> int:
        return self.busters if self.side_index(side) else 1

    def member(self, view: View[State]) -> jax.Array:
        return jnp.clip(self._checked_state(view).player - 1, 0, self.members(view.side) - 1)

    def view(self, state: State, side: str) -> View[State]:
        check_fields(self.name, state, State._fields)
        state = self._checked_state(state)
        if one_of("side", side, self.sides) == "ghost":
            return View(side, state)
        is_buster = np.arange(1 + self.rules.busters) != GHOST
        return View(side, state._replace(stations=jnp.where(is_buster, state.stations, UNKNOWN)))

    @jax.jit
    def sample_state(self, view: View[State], key: PRNGKey) -> State:
        """Return a state with this view. A hidden ghost is put on a possible station, uniformly."""
        state = self._one_view(view).known
        if view.side == "ghost":
            return state
        return knowledge.place_ghost(self.rules, state, randomness.bits(key))

    def search_class(self, side: str) -> type:
        from jaxgames.ghostbusters.agents.search import BustersSearch, GhostSearch

        return BustersSearch if self.side_index(side) else GhostSearch

    @property
    def terrain(self) -> tuple[Passage, ...]:
        return self.board.passages.passages

    def weights_need(self) -> str:
        return london.weights_need(self.board.passages)

    def weights_mismatch(self, need: str, options: Options) -> str:
        return london.weights_mismatch(self.board.passages, need, options.get("board"))

    @classmethod
    def upgrade_options(cls, stored: Options) -> dict[str, object]:
        return {**stored, "board": london.upgrade_stored_board(stored.get("board"))}

    def opening(self, state: State) -> Opening:
        return {"stations": state.stations.tolist()}

    def from_opening(self, opening: Opening) -> State:
        return self.start_at(opening["stations"])

    def frame(self, known: State, analysis: Analysis | None) -> "Image":
        from jaxgames.ghostbusters.render import frame

        return frame(self.rules, known, analysis)

    def positions(self, state: State | View[State]) -> jax.Array:
        """Return int32[..., players]: everyone's station, the ghost's first, or 0 if hidden."""
        return self._checked_state(state).stations

    def possible_stations(self, state: State | View[State]) -> jax.Array:
        """Return bool[..., stations], station 1 first: where the busters think the ghost may be."""
        return bitset.unpack(self._checked_state(state).possible, self.board.stations + 1)[..., 1:]

    @jax.jit
    def encode_move(self, state: State | View[State], station: int, token: int) -> jax.Array:
        """Return the action that takes the player to move to a station.

        Args:
            state: A state or a view of one game.
            station: The destination's number.
            token: The kind that pays: 0 walk, 1 sewage, 2 tunnel or 3 portal.

        Returns:
            int32[]: the action, legal or not, or -1 if the board has no such move.
        """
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
        """Return where an action takes the player to move, and what it pays.

        Args:
            state: A state or a view of one game.
            action: An integer, or an array of them.

        Returns:
            The station and the kind of token, as int32 with the shape of `action`. The pass and a
            double-move card give the player's own station and -1. An unused number gives 0 and -1.
        """
        game = self._one_game(state)
        if not jnp.issubdtype(jnp.result_type(action), jnp.integer):
            raise ValueError(f"an action is an integer, got {jnp.result_type(action)}")
        origin = game.stations[game.player]
        in_range = (action >= 0) & (action < self.rules.action_count)
        move = jnp.minimum(action, self.pass_action)
        station, token = self.board.destination[origin, move], self.board.token[origin, move]
        return jnp.where(in_range, station, UNKNOWN), jnp.where(in_range, token, NO_TOKEN)

    def _checked_state(self, state: State | View[State]) -> State:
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
        elif game.possible.shape[-1] != self.board.station_words:
            source = "on another board"
        else:
            return game
        raise ValueError(f"this {self.name} env was given the state of a game {source}")

    def _one_game(self, state: State | View[State]) -> State:
        """Return the state of one game of this env, and refuse a batch or anything else."""
        game = self._checked_state(state)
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

    ghost_tokens: tuple[int, ...] = _ghost_tokens_option(4, 3, 3, 5)
    double_moves: int = _double_moves_option(2)

    name = "scotland_yard"
