from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgames
from jaxgames.search import mcts
from jaxgames.search.simulator import EnvSimulator, Playable
from tests import toy
from tests.helpers import keys, random_games, row

KEY, WORD = jax.random.key(0), jnp.uint32(0)


def test_ucb1_by_hand():
    tree = mcts.empty_tree(1, 3)
    tree = tree._replace(
        visits=tree.visits.at[1].set(jnp.array([8, 2, 0])),
        totals=tree.totals.at[1].set(jnp.array([6.0, 1.0, 0.0])),
    )

    def choice(legal, scale):
        return mcts.ucb1(tree, jnp.int32(1), jnp.array(legal, bool), jnp.float32(scale), WORD)

    # 0.75 + 0.5365 c against 0.5 + 1.0730 c: they cross at c = 0.466.
    assert (choice([1, 1, 0], 0.46), choice([1, 1, 0], 0.47), choice([1, 1, 1], 0)) == (0, 1, 2)


@pytest.mark.parametrize("stones", [4, 5, 6, 8])
def test_the_search_finds_best_play_where_a_side_moves_twice(stones):
    env = jaxgames.make("nim", stones=stones)
    agent = jaxgames.agent(env, "first", "mcts", simulations=1000)
    actions = jax.vmap(agent.act, (None, None, 0))((), env.view(env.reset(KEY), "first"), keys(8))[
        1
    ]
    assert set(actions.tolist()) <= set(toy.winning_actions(stones, True))


@pytest.mark.parametrize("batched", [False, True])
def test_every_edge_is_legal_and_nothing_grows_below_the_end(batched):
    env = toy.Nim(stones=6)
    simulator = EnvSimulator(env, "first", 9)
    grow = partial(mcts.search, simulator, simulator.rollout, env.view(env.reset(KEY), "first"))
    grow = partial(grow, simulations=300, depth=8, exploration=5.0)
    tree = jax.device_get(row(jax.vmap(grow)(WORD[None]), 0) if batched else grow(WORD))

    def nodes_below(node, state):
        assert not env.done(state)
        mover, found = int(state.mover), 1
        for edge in np.flatnonzero(tree.visits[node]):
            assert edge // 3 == mover and env.legal_actions(state)[edge % 3]
            after, step = env.step(state, edge % 3, KEY)
            if step.terminated:
                assert tree.totals[node, edge] == tree.visits[node, edge] * step.reward[mover]
            if child := tree.children[node, edge]:
                assert tree.visits[child].sum() == tree.visits[node, edge] - 1
                found += nodes_below(child, after)
        return found

    assert nodes_below(mcts.ROOT, env.reset(KEY)) == tree.size - 1 == 1 + 15 + 8 + 4
    assert tree.visits[mcts.ROOT].sum() == 300 and not tree.visits[mcts.NO_NODE].any()


class Bet(Playable):
    """Edge 0 pays 0.4, edge 1 a hidden coin, and edge 2 a coin that shows 1 a time in five."""

    edges = 3

    def sample(self, view, word):
        return (word >> 31).astype(jnp.float32), jnp.bool_(False)

    def options(self, position):
        return jnp.int32(0), jnp.ones(3, bool)

    def follow(self, position, edge, word):
        return jnp.array([0.4, position[0], word < np.uint32(2**32 // 5)])[edge], jnp.bool_(True)

    def done(self, position):
        return position[1]

    def rollout(self, position, word):
        return jnp.array([position[0], -position[0]])


def test_hidden_state_and_chance_are_drawn_afresh_in_each_simulation():
    tree = mcts.search(
        Bet(), Bet().rollout, None, WORD, simulations=9000, depth=4, exploration=50.0
    )
    np.testing.assert_allclose(tree.totals[1] / tree.visits[1], [0.4, 0.5, 0.2], atol=0.03)


def test_the_leaf_value_can_be_replaced():
    tree = mcts.search(Bet(), lambda *leaf: -Bet().rollout(*leaf), None, WORD, 500, 4, 0.5)
    assert tree.visits[1].argmax() == 2


@pytest.mark.parametrize("side", ["pacman", "ghosts", "ghost", "busters"])
def test_an_analysis_covers_the_legal_moves_and_agrees_with_act(side):
    env = jaxgames.make("ms_pacman" if side in ("pacman", "ghosts") else "ghostbusters")
    agent = jaxgames.agent(env, side, "mcts", simulations=100)
    views = jax.vmap(partial(env.view, side=side))(
        row(random_games(env, 16, 100)[0], (slice(60), 0))
    )
    legal = np.asarray(jax.vmap(env.legal_actions)(views))
    actions = jax.vmap(agent.act)((), views, keys(60))[1]
    values, visits = jax.vmap(agent.analyse)((), views, keys(60))
    assert np.take_along_axis(legal, np.asarray(actions)[..., None], axis=-1).all()
    assert not visits[~legal].any() and np.array_equal(np.isfinite(values), visits > 0)
    due = np.asarray(jax.vmap(agent.due)(views))
    chosen = np.take_along_axis(np.asarray(visits), np.asarray(actions)[..., None], axis=-1)
    assert due.any() and np.array_equal(chosen[due, ..., 0], visits[due].max(axis=-1))


@pytest.mark.parametrize(
    ("game", "side", "other", "games"),
    [
        ("ghostbusters", "ghost", "random", 100),
        ("ghostbusters", "busters", "random", 30),
        ("ms_pacman", "pacman", "legacy", 6),
        pytest.param("ms_pacman", "ghosts", "pill_eater", 16, marks=pytest.mark.slow),
        ("nim", "second", "random", 100),
    ],
)
def test_the_search_clearly_beats_random_play(game, side, other, games):
    env = jaxgames.make(game, **({"max_ticks": 2000} if side == "pacman" else {}))
    order = 1 if side == env.sides[0] else -1
    searched = jaxgames.match(env, *["mcts", other][::order], games=games, seed=7)
    random = jaxgames.match(env, *["random", other][::order], games=500, seed=7)
    assert searched.low > random.high if order == 1 else searched.high < random.low


def test_a_tree_that_cannot_fit_is_refused_with_the_option_to_lower():
    with pytest.raises(ValueError, match=r"GiB .* lower .*simulations"):
        jaxgames.agent(jaxgames.make("ghostbusters"), "ghost", "mcts", simulations=10**9)
