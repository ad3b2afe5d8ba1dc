"""Ms Pac-Man vs Ghost Team behind the `Env` contract."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp

from jaxgames.core.arguments import as_action, check_fields, check_unbatched, check_view
from jaxgames.core.encoding import Encoding
from jaxgames.core.env import Env
from jaxgames.core.game import ActionSpec, TimeStep, View, known
from jaxgames.core.options import check_options, map_option, option
from jaxgames.ops import bitset, randomness
from jaxgames.ops.batching import update_where
from jaxgames.ops.fusion import fuse
from jaxgames.ops.types import Bits, PRNGKey
from jaxgames.ops.vmap_rules import varying
from jaxgames.pacman import training
from jaxgames.pacman.limits import check_score_fits, longest_wait
from jaxgames.pacman.maze.tables import DRAWS, MOVES, NEUTRAL, Mazes, load_mazes
from jaxgames.pacman.observations import bounds, whole_state
from jaxgames.pacman.observations import moves as features
from jaxgames.pacman.rules import GHOSTS, Chance, Rules, State

if TYPE_CHECKING:
    from PIL.Image import Image

MOST_TICKS = 1_000_000


@dataclass(frozen=True)
class MsPacMan(Env[State]):
    """Ms Pac-Man against four ghosts, by the rules of the CEC 2011 competition.

    Action: int32[5], her request and then those of ghosts 0 to 3, with 0 up, 1 right, 2 down,
    3 left and 4 neutral. All five are always accepted, so the mask, bool[5, 5], is only advice.
    Any other value acts as neutral and sets `illegal`.

    Reward: (points, -points). The game terminates when she has no life left, and is truncated
    after `max_ticks`. Nothing is hidden.
    """

    level_limit: int = option(2000, "ticks after which a level ends", 1, MOST_TICKS)
    reversal_chance: float = option(0.005, "chance on each tick that all ghosts reverse", 0, 1)
    max_ticks: int = option(30_000, "ticks after which the game is truncated", 1, MOST_TICKS)
    mazes: Mazes = map_option("the files of your own mazes, which the levels go through in turn")

    name = "ms_pacman"
    sides = ("pacman", "ghosts")
    encodings = {
        "moves": Encoding(
            lambda env, view: env._one_view(view),
            lambda env, view, entry: fuse(partial(features.describe, env.rules))(view, entry),
            fusable=True,
            bounds=lambda env, side: bounds.moves(side),
        ),
        "planes": Encoding(
            lambda env, view: whole_state.planes(env.rules, env._one_view(view)),
            bounds=lambda env, side: bounds.planes(),
        ),
        "pixels": Encoding(
            lambda env, view: whole_state.pixels(env.rules, env._one_game(view)),
            bounds=lambda env, side: bounds.PIXELS,
        ),
        "vector": Encoding(
            lambda env, view: whole_state.vector(env.rules, env._one_game(view)),
            bounds=lambda env, side: bounds.vector(env.rules, env.max_ticks),
        ),
    }
    rewards = training.REWARDS
    presets = training.PRESETS
    simultaneous = True
    seconds_a_step = 0.04  # as in the competition
    reward_unit = 500.0
    fusable = True

    def __post_init__(self) -> None:
        check_options(self)
        if not isinstance(self.mazes, Mazes):
            object.__setattr__(self, "mazes", load_mazes(self.mazes))
        check_score_fits(self.mazes, self.level_limit, self.max_ticks)

    @cached_property
    def rules(self) -> Rules:
        """The rules, which take their chance as an argument."""
        return Rules(self.mazes, self.level_limit, self.reversal_chance)

    @property
    def max_steps(self) -> int:
        return self.max_ticks

    @jax.jit
    def reset(self, key: PRNGKey) -> State:
        return varying(self.rules.begin(), key)

    @jax.jit
    def step(self, state: State, action: jax.Array, key: PRNGKey) -> tuple[State, TimeStep]:
        return self._step(state, action, self.rules.chance, randomness.bits(key))

    def chance(self, key: PRNGKey) -> jax.Array:
        """int32[5]: whether the ghosts reverse, and each one's draw, as in `rules.Chance`."""
        return jnp.append(*self.rules.chance(randomness.bits(key)))

    def step_with(
        self, state: State, action: jax.Array, chance: jax.Array
    ) -> tuple[State, TimeStep]:
        return self._step(
            state, action, lambda drawn: Chance(drawn[0] != 0, drawn[1:] % DRAWS), chance
        )

    def _step(
        self,
        state: State,
        action: jax.Array,
        draw: Callable[[jax.Array], Chance],
        source: jax.Array,
    ) -> tuple[State, TimeStep]:
        def tick(state: State, requests: jax.Array, source: jax.Array) -> State:
            return self.rules.tick(state, requests[0], requests[1:], draw(source))

        check_fields(self.name, state, State._fields)
        state, action = self._one_game(state), as_action(action, (1 + GHOSTS,))
        requests = jnp.minimum(action.astype(jnp.uint32), NEUTRAL)  # negative ones wrap round
        live = ~self.done(state)
        after = update_where(live, tick, state, requests, source)
        points = (after.score - state.score).astype(jnp.float32)
        terminated = after.lives == 0
        return after, TimeStep(
            reward=jnp.stack([points, 0 - points]),
            terminated=terminated,
            truncated=self.done(after) & ~terminated,
            illegal=live & (reduce(jnp.maximum, action.astype(jnp.uint32)) > NEUTRAL),
        )

    @jax.jit
    def legal_actions(self, state: State | View[State]) -> jax.Array:
        game = self._one_game(state)
        stands = self.mazes.step[game.pacman, NEUTRAL] == game.pacman
        hers = self.mazes.exits[game.pacman] | stands.astype(jnp.int32) << NEUTRAL
        theirs = jnp.where(self.rules.due(game), self.mazes.options[game.ghosts], 1 << NEUTRAL)
        if isinstance(state, View):
            return moves_in(hers if state.side == "pacman" else theirs)
        return moves_in(self.join(hers, theirs))

    def choices(self, view: View[State]) -> jax.Array:
        """She weighs the open directions on each tile, and goes straight on between tiles."""
        if self._one_view(view).side == "ghosts":
            return self.legal_actions(view)
        mazes, pose = self.mazes, view.known.pacman
        under_way = (mazes.tile[pose] == mazes.tiles) & (mazes.step[pose, NEUTRAL] != pose)
        return moves_in(jnp.where(under_way, 1 << mazes.course[pose], mazes.exits[pose]))

    def longest_wait(self, side: str) -> int | None:
        return None if self.side_index(side) else longest_wait(self.mazes)

    def done(self, state: State | View[State]) -> jax.Array:
        game = self._games(state)
        return (game.lives == 0) | (game.total_time >= self.max_ticks)

    def score(self, state: State | View[State]) -> jax.Array:
        return self._games(state).score

    def to_move(self, state: State | View[State]) -> jax.Array:
        live = ~self.done(self._one_game(state))
        return jnp.stack([live, live & self.rules.due(known(state)).any()])

    def action_spec(self, side: str) -> ActionSpec:
        return ActionSpec((GHOSTS,) if self.side_index(side) else (), MOVES)

    def join(self, action0: jax.Array, action1: jax.Array) -> jax.Array:
        return jnp.concatenate([as_action(action0, ())[None], as_action(action1, (GHOSTS,))])

    def idle(self, side: str) -> jax.Array:
        return jnp.full(self.action_spec(side).shape, NEUTRAL, jnp.int32)

    def search_class(self, side: str) -> type:
        from jaxgames.pacman.agents.search import PacmanSearch, TeamSearch

        return TeamSearch if self.side_index(side) else PacmanSearch

    @property
    def terrain(self) -> Any:
        return self.mazes.drawings

    def opening(self, state: State) -> Any:
        return {}

    def from_opening(self, opening: Any) -> State:
        return self.rules.begin()

    def frame(self, known: State, analysis: Any) -> "Image":
        from jaxgames.pacman.render import frame

        return frame(self.mazes, known, analysis)

    @jax.jit
    def positions(self, state: State | View[State]) -> jax.Array:
        """int32[5, 2]: (x, y) of her, and then of the ghosts."""
        game = self._one_game(state)
        poses = self.join(game.pacman, game.ghosts)
        return jnp.stack([self.mazes.x[poses], self.mazes.y[poses]], axis=-1)

    def _games(self, state: State | View[State]) -> State:
        """Return the state of one game or a batch, and refuse that of another game or variant."""
        game = known(state)
        check_fields(self.name, game, State._fields)
        if game.pills.shape[-1] != self.mazes.all_pills.array.shape[-1]:
            raise ValueError(f"this {self.name} env was given the state of a game in other mazes")
        return game

    def _one_game(self, state: State | View[State]) -> State:
        """Return the state as `_games` does, and refuse a batch too."""
        game = self._games(state)
        check_unbatched(game.lives)
        return game

    def _one_view(self, view: View[State]) -> View[State]:
        """Return the view, if it is a view of one game of this env."""
        self._one_game(view)
        check_view(view, self.sides)
        return view


def moves_in(bits: Bits) -> jax.Array:
    """bool[..., 5] from moves given as bits."""
    return bitset.unpack(bits.astype(jnp.uint32)[..., None], MOVES)
