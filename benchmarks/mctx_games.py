"""The `mcts` agents beside mctx on our own games, with the same leaf values.

    pip install ".[peers]" && python benchmarks/mctx_games.py speed    # or strength

mctx plays through the adapter, against the best scripted player as its model. Its rollouts run in
the same compiled loop as ours, and its trees have the same limit on depth.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import jax
import jax.numpy as jnp
import mctx
import pairs

import jaxgames
from jaxgames.adapters import mctx_functions
from jaxgames.bench.scene import Scene, keys, our_scene
from jaxgames.bench.timing import Stopwatch, Work
from jaxgames.ops import randomness
from jaxgames.ops.batching import update_where
from jaxgames.ops.fusion import fuse
from jaxgames.search.agent import Search

TREES, SEED = 256, 2027
POLICIES = {
    "gumbel": partial(mctx.gumbel_muzero_policy, gumbel_scale=0.0),
    "muzero": partial(mctx.muzero_policy, dirichlet_fraction=0.0, temperature=1e-3),
}


def rollout_value(ours: Search, view: jaxgames.View) -> jax.Array:
    """What our search would make of a leaf. Its randomness comes from the state."""
    bits = jnp.uint32(0)
    for leaf in jax.tree.leaves(view):
        bits = randomness.nth(bits, leaf.sum())
    position = ours.simulator.sample(ours.simulator.root(view), bits)
    return ours.leaf_value(position, bits)[0]


def functions_like(ours: Any) -> Any:
    """The adapter, with the leaf values of one of our searches."""

    def evaluate(_: None, view: jaxgames.View) -> tuple[Any, jax.Array]:
        if not hasattr(ours, "weights"):
            return 0.0, fuse(partial(rollout_value, ours))(view)
        values = ours.weights[0].analyse((), view, None).values
        return 10 * values / ours.env.reward_unit, values.max()

    options = {"decisions_only": True, "reward": "survival"} if ours.env.simultaneous else {}
    return mctx_functions(ours.env, ours.side, evaluate=evaluate, **options)


def search(ours: Search, policy: str, simulations: int, views: Any, key: jax.Array) -> jax.Array:
    """mctx's moves for a batch of views."""
    functions = functions_like(ours)
    root, invalid = functions.root(None, key, views), functions.invalid_actions(views)
    found = POLICIES[policy](None, key, root, functions.recurrent, simulations, invalid, ours.depth)
    return functions.action(found.action)


def watches(scene: Scene, ours: Any, policy: str, simulations: int) -> tuple[Stopwatch, Stopwatch]:
    """Both searches, on the same states."""
    views, key = scene.views(TREES, ours.side), keys(TREES)
    own = partial(jax.jit(jax.vmap(ours.act)), (), views, key)
    theirs = partial(jax.jit(partial(search, ours, policy, simulations)), views, key[0])
    return (
        Stopwatch(Work(own, lambda _: TREES * ours.simulations)),
        Stopwatch(Work(theirs, lambda _: TREES * simulations)),
    )


def searches(scene: Scene, sizes: tuple[int, ...] = (64, 1024)) -> dict[str, Search]:
    """Our searches for the first side that are timed, by name."""
    env, side = scene.env, scene.env.sides[0]
    network = {"weights": "dqn", "model": scene.opponent(side)}
    kinds = {"random rollouts": {"random_rollouts": True}, "network": network}
    return {
        f"{scene.name} {leaves} {size}": jaxgames.agent(
            env, side, "mcts", simulations=size, **options
        )
        for leaves, options in kinds.items()
        for size in sizes
    }


def speed(scene: Scene, games: int) -> None:
    """At equal simulations."""
    for name, ours in searches(scene).items():
        side, size = ours.side, ours.simulations
        own, theirs = watches(scene, ours, "muzero", size)
        pairs.compare(name, own, "mctx", theirs, pairs=3)
        if size == 64:  # about the most that a search with these leaves can reach
            root = partial(jax.jit(functions_like(ours).root), None, keys(1)[0])
            alone = Work(partial(root, scene.views(TREES, side)), lambda _: TREES)
            pairs.compare("  its leaves alone", Stopwatch(alone), "mctx", theirs, pairs=3)


def strength(scene: Scene, games: int) -> None:
    """At equal time, with the default rollouts. mctx gets the first budget that costs no less."""
    env, side = scene.env, scene.env.sides[0]
    ours = jaxgames.agent(env, side, "mcts", simulations=100)
    print(scene.name, "mcts 100:", jaxgames.match(env, ours, scene.opponent(side), games, SEED))
    for policy in POLICIES:
        size, ratio = 16, 2.0
        while ratio > 1:
            own, theirs = watches(scene, ours, policy, size := round(size * ratio * 1.1))
            ratio = (100 / own.sample()) / (size / theirs.sample())
        result = jaxgames.match(
            env, Mctx(env, side, ours, policy, size), scene.opponent(side), games, SEED
        )
        print(f"{scene.name} {policy} {size}, {1 / ratio:.2f} of our time: {result}", flush=True)


@dataclass(frozen=True)
class Mctx(jaxgames.Agent):
    """mctx as an agent, which searches where there is a choice."""

    ours: Search
    policy: str
    simulations: int

    def act(self, memory: Any, view: jaxgames.View, key: jax.Array) -> tuple[Any, jax.Array]:
        def decide(_: jax.Array, view: jaxgames.View, key: jax.Array) -> jax.Array:
            views = jax.tree.map(lambda x: x[None], view)
            return search(self.ours, self.policy, self.simulations, views, key)[0]

        choices = self.env.choices(view)
        only = choices.argmax().astype(jnp.int32)
        share = 0.25 if self.env.simultaneous else 1
        return memory, update_where(
            choices.sum() > 1, decide, only, view, key, fusable=False, fraction=share
        )


def main(what: Literal["speed", "strength"], /) -> None:
    """Compare them as the ghost, and as Ms Pac-Man."""
    pairs.begin()
    maze = Scene("ms_pacman", jaxgames.make("ms_pacman", max_ticks=3000))
    for scene, games in ((our_scene("ghostbusters"), 512), (maze, 32)):
        {"speed": speed, "strength": strength}[what](scene, games)


if __name__ == "__main__":
    import tyro

    tyro.cli(main)
