"""Ghostbusters behind the `Env` contract."""

from dataclasses import dataclass
from functools import cached_property

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxgames.core import bitset, randomness
from jaxgames.core.batching import game_by_game
from jaxgames.core.control import when
from jaxgames.core.encoding import Encoding
from jaxgames.core.env import ActionSpec, Env, TimeStep, View, as_action, check_unbatched, known
from jaxgames.core.options import one_of
from jaxgames.ghostbusters import features, knowledge, observations
from jaxgames.ghostbusters.board import UNKNOWN, Board, london
from jaxgames.ghostbusters.rules import GHOST, Ending, Rules, State
from jaxgames.ghostbusters.tokens import NO_TOKEN


@dataclass(frozen=True)
class Ghostbusters(Env[State]):
    """Five busters hunt a hidden ghost on Scotland Yard's map, one player a step.

    Action: an int32 that numbers the moves out of the mover's station, or `pass_action`, which is
    legal only for a buster that cannot move. An illegal action loses the game and sets `illegal`.

    Reward: +1 for the winners and -1 for the losers, at the end. The busters' view hides the
    ghost's station.
    """

    name = "ghostbusters"
    sides = ("ghost", "busters")
    encodings = {
        "moves": Encoding(
            lambda env, view: features.survey(env.rules, view),
            lambda env, surveyed, action: features.describe(env.board, surveyed, action),
        ),
        "vector": Encoding(lambda env, view: observations.vector(env.rules, view.known)),
    }
    wins_and_losses = True
    fusable = True

    @property
    def board(self) -> Board:
        """The tables of the map."""
        return london()

    @cached_property
    def rules(self) -> Rules:
        """The rules, without the busters' knowledge."""
        return Rules(self.board)

    @property
    def pass_action(self) -> int:
        """The action of a buster that cannot move."""
        return self.board.moves

    @property
    def max_steps(self) -> int:
        return self.rules.rounds * (1 + self.rules.busters)

    @property
    def turns_in_a_row(self) -> tuple[int, int]:
        return 1, self.rules.busters

    @jax.jit
    def reset(self, key: jax.Array) -> State:
        starts = len(self.board.starts.array)
        dealt = randomness.sample(randomness.word(key), starts, 1 + self.rules.busters)
        return self._begin(self.board.starts[dealt])

    def start_at(self, stations: ArrayLike | list[int] | tuple[int, ...]) -> State:
        """A new game with the ghost and the busters on these stations, in that order.

        If the ghost is on no start station, the busters must reckon with every station.
        """
        players, last = 1 + self.rules.busters, self.board.stations
        array = jnp.asarray(stations)
        valid = array.shape == (players,) and jnp.issubdtype(array.dtype, jnp.integer)
        if valid and not isinstance(array, jax.core.Tracer):
            valid = len({s for s in np.asarray(stations).tolist() if 1 <= s <= last}) == players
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
        return self.rules.judge_ghost(state)

    @jax.jit
    def step(self, state: State, action: jax.Array, key: jax.Array) -> tuple[State, TimeStep]:
        live = ~self.done(state)
        after = game_by_game(live, self._turn, state, as_action(action, ()))
        ghost_reward = jnp.where(live, jnp.sign(after.ending), 0)
        return after, TimeStep(
            reward=jnp.stack([ghost_reward, -ghost_reward]).astype(jnp.float32),
            terminated=self.done(after),
            truncated=jnp.bool_(False),
            illegal=live & (abs(after.ending) == Ending.BUSTERS_FOULED),
        )

    def _turn(self, state: State, action: jax.Array) -> State:
        def play(state: State, action: jax.Array) -> State:
            after = self.rules.play(state, action)
            return knowledge.update(self.rules, state, after, action)

        moves = self.rules.moves(state, state.player)
        legal = bitset.contains(moves, action) | bitset.is_empty(moves) & (
            action == self.pass_action
        )
        foul = jnp.where(
            state.player == GHOST, int(Ending.GHOST_FOULED), int(Ending.BUSTERS_FOULED)
        )
        return when(
            legal, play, state._replace(ending=jnp.where(legal, state.ending, foul)), action
        )

    @jax.jit
    def legal_actions(self, state: State | View[State]) -> jax.Array:
        game = known(state)
        turn = self.to_move(game)
        on_turn = turn[self.side_index(state.side)] if isinstance(state, View) else turn.any()
        moves = jnp.where(on_turn, self.rules.moves(game, game.player), 0)
        return jnp.append(bitset.unpack(moves, self.board.moves), bitset.is_empty(moves))

    def done(self, state: State | View[State]) -> jax.Array:
        return known(state).ending != Ending.NONE

    def score(self, state: State | View[State]) -> jax.Array:
        return (known(state).ending > 0).astype(jnp.int32)

    def to_move(self, state: State | View[State]) -> jax.Array:
        check_unbatched(known(state).player)
        return ~self.done(state) & ((known(state).player == GHOST) == np.array([True, False]))

    def action_spec(self, side: str) -> ActionSpec:
        self.side_index(side)
        return ActionSpec((), self.board.moves + 1)

    def join(self, action0: jax.Array, action1: jax.Array) -> jax.Array:
        """Off its turn, a side's only legal part is the pass; the other part then counts."""
        action0, action1 = as_action(action0, ()), as_action(action1, ())
        return jnp.where(action0 == self.pass_action, action1, action0)

    def idle(self, side: str) -> jax.Array:
        return jnp.int32(self.pass_action)

    def view(self, state: State, side: str) -> View[State]:
        if one_of("side", side, self.sides) == "ghost":
            return View(side, state)
        is_buster = np.arange(1 + self.rules.busters) != GHOST
        return View(side, state._replace(stations=jnp.where(is_buster, state.stations, UNKNOWN)))

    @jax.jit
    def sample_state(self, view: View[State], key: jax.Array) -> State:
        """For the busters, the ghost is put on one of the possible stations, uniformly."""
        state = view.known
        if view.side == "ghost":
            return state
        everywhere = jnp.arange(self.board.stations + 1)
        trapped = bitset.is_empty(self.rules.moves_from(state, everywhere, state.stocks[GHOST]))
        judged = self.to_move(state)[0] | (state.ending == Ending.GHOST_TRAPPED)
        fits = ~judged | (trapped == self.done(state))
        possible = bitset.unpack(state.possible, len(everywhere)) & fits
        station = randomness.choose(randomness.word(key), possible)
        return state._replace(stations=state.stations.at[GHOST].set(station))

    def positions(self, state: State | View[State]) -> jax.Array:
        """int32[6]: the stations, the ghost's first. The busters' view has 0 there."""
        return known(state).stations

    def possible_stations(self, state: State | View[State]) -> jax.Array:
        """bool[199], station 1 first: where the ghost can be, given what the busters have seen."""
        return bitset.unpack(known(state).possible, self.board.stations + 1)[..., 1:]

    @jax.jit
    def encode_move(self, state: State | View[State], station: int, token: int) -> jax.Array:
        """The mover's action that goes to `station` and pays `token`; -1 if there is none."""
        origin = known(state).stations[known(state).player]
        fits = (self.board.destination[origin] == station) & (self.board.token[origin] == token)
        return jnp.where(fits.any() & (station != UNKNOWN), fits.argmax(), -1).astype(jnp.int32)

    @jax.jit
    def decode_move(self, state: State | View[State], action: int) -> tuple[jax.Array, jax.Array]:
        """The (station, token) of an action: (own station, -1) for a pass, (0, -1) for no move."""
        origin = known(state).stations[known(state).player]
        in_range = (action >= 0) & (action <= self.pass_action)
        station, token = self.board.destination[origin, action], self.board.token[origin, action]
        return jnp.where(in_range, station, UNKNOWN), jnp.where(in_range, token, NO_TOKEN)
