"""Ms Pac-Man vs Ghost Team as an `Env`. The game itself is in `rules`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp

from jaxgames.core.agent import Analysis
from jaxgames.core.arguments import as_action, check_fields, check_unbatched, check_view
from jaxgames.core.encoding import Encoding
from jaxgames.core.env import Env
from jaxgames.core.game import ActionSpec, TimeStep, View, known
from jaxgames.core.options import check_options, map_option, option
from jaxgames.ops import randomness
from jaxgames.ops.batching import update_where
from jaxgames.ops.fusion import fuse
from jaxgames.ops.types import PRNGKey
from jaxgames.ops.vmap_rules import varying
from jaxgames.pacman import training
from jaxgames.pacman.maze import limits
from jaxgames.pacman.maze.directions import MOVES, NEUTRAL, move_mask
from jaxgames.pacman.maze.tables import DRAWS, Mazes, load_mazes
from jaxgames.pacman.maze.text import Drawing
from jaxgames.pacman.observations import bounds, moves, whole_state
from jaxgames.pacman.rules import FIRST_GHOST_VALUE, GHOSTS, Chance, Rules, State

if TYPE_CHECKING:
    from PIL.Image import Image

MOST_TICKS = 1_000_000


@dataclass(frozen=True)
class MsPacMan(Env[State]):
    """Ms Pac-Man against four ghosts, by the rules of the CEC 2011 competition.

    Observation: both sides see the whole state. The `encodings` are "moves" (features of each
    move), "planes", "pixels" and "vector".

    Action: int32[5], her request and then those of ghosts 0 to 3, with 0 up, 1 right, 2 down,
    3 left and 4 neutral. All five are always accepted, so the mask, bool[5, 5], is only advice.
    Any other value acts as neutral and sets `illegal`.

    Reward: (points, -points), where points are what she scored on the tick.

    Ending: the game terminates when she has no life left, and is truncated after `max_ticks`.
    """

    level_limit: int = option(2000, "ticks after which a level ends", 1, MOST_TICKS)
    reversal_chance: float = option(0.005, "chance on each tick that all ghosts reverse", 0, 1)
    max_ticks: int = option(30_000, "ticks after which the game is truncated", 1, MOST_TICKS)
    mazes: Mazes = map_option("the files of your own mazes, which the levels go through in turn")

    name = "ms_pacman"
    sides = ("pacman", "ghosts")
    encodings = {
        "moves": Encoding(
            lambda env, view: env._one_view(view),  # the moves share no work
            lambda env, view, entry: fuse(partial(moves.move_features, env.rules))(view, entry),
            fusable=True,
            bounds=lambda env, side: bounds.moves(side),
        ),
        "planes": Encoding(
            lambda env, view: whole_state.planes(env.rules, env._one_view(view)),
            egocentric=True,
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
        self._check_score_fits()

    @cached_property
    def rules(self) -> Rules:
        """The rules, which take their chance as an argument."""
        return Rules(self.mazes, self.level_limit, self.reversal_chance)

    @property
    def max_steps(self) -> int:
        return self.max_ticks

    @jax.jit
    def reset(self, key: PRNGKey) -> State:
        return varying(self.rules.first_state(), key)

    @jax.jit
    def step(self, state: State, action: jax.Array, key: PRNGKey) -> tuple[State, TimeStep]:
        return self._step(state, action, self.rules.chance, randomness.bits(key))

    def chance(self, key: PRNGKey) -> jax.Array:
        """Return int32[5]: whether the ghosts reverse, and each one's draw, as in `Chance`."""
        return jnp.append(*self.rules.chance(randomness.bits(key)))

    def step_with(
        self, state: State, action: jax.Array, chance: jax.Array
    ) -> tuple[State, TimeStep]:
        def unpack(numbers: jax.Array) -> Chance:
            return Chance(numbers[0] != 0, numbers[1:] % DRAWS)

        return self._step(state, action, unpack, chance)

    def _step(
        self,
        state: State,
        action: jax.Array,
        draw: Callable[[jax.Array], Chance],
        source: jax.Array,
    ) -> tuple[State, TimeStep]:
        """Play a tick whose chance is `draw(source)`, which is worked out inside its kernel."""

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
        hers = self.mazes.exits[game.pacman] | (stands.astype(jnp.int32) << NEUTRAL)
        choosing = self.rules.ghosts_with_choice(game)
        theirs = jnp.where(choosing, self.mazes.options[game.ghosts], 1 << NEUTRAL)
        if isinstance(state, View):
            return move_mask(hers if state.side == "pacman" else theirs)
        return move_mask(self.join(hers, theirs))

    def choices(self, view: View[State]) -> jax.Array:
        """Return the side's mask, in which she can only go straight on between tiles."""
        if self._one_view(view).side == "ghosts":
            return self.legal_actions(view)
        mazes, pose = self.mazes, view.known.pacman
        under_way = (mazes.tile[pose] == mazes.tiles) & (mazes.step[pose, NEUTRAL] != pose)
        return move_mask(jnp.where(under_way, 1 << mazes.heading[pose], mazes.exits[pose]))

    def longest_wait(self, side: str) -> int | None:
        return None if self.side_index(side) else limits.longest_wait(self.mazes)

    def done(self, state: State | View[State]) -> jax.Array:
        game = self._games(state)
        return (game.lives == 0) | (game.total_time >= self.max_ticks)

    def score(self, state: State | View[State]) -> jax.Array:
        return self._games(state).score

    def to_move(self, state: State | View[State]) -> jax.Array:
        live = ~self.done(self._one_game(state))
        return jnp.stack([live, live & self.rules.ghosts_with_choice(known(state)).any()])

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
    def terrain(self) -> tuple[Drawing, ...]:
        return self.mazes.drawings

    def opening(self, state: State) -> dict[str, int]:
        return {}  # every game begins in the same state

    def from_opening(self, opening: object) -> State:
        return self.rules.first_state()

    def frame(self, known: State, analysis: Analysis | None) -> "Image":
        from jaxgames.pacman.render import frame

        return frame(self.mazes, known, analysis)

    @jax.jit
    def positions(self, state: State | View[State]) -> jax.Array:
        """Return int32[5, 2]: the x and y of Ms Pac-Man, and then of each ghost."""
        game = self._one_game(state)
        poses = self.join(game.pacman, game.ghosts)
        return jnp.stack([self.mazes.x[poses], self.mazes.y[poses]], axis=-1)

    def _check_score_fits(self) -> None:
        """Refuse options under which the score could overflow its int32."""
        all_ghosts = FIRST_GHOST_VALUE * (2**GHOSTS - 1)
        most_ticks = limits.ticks_before_overflow(self.mazes, self.level_limit, all_ghosts)
        if self.max_ticks > most_ticks:
            raise ValueError(
                f"with level_limit={self.level_limit} in these mazes, the score could overflow an "
                f"int32 within max_ticks={self.max_ticks}; "
                f"lower max_ticks to {most_ticks:,} or less"
            )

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
