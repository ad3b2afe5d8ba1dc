from dataclasses import dataclass
from functools import cache, partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.tree_util import Partial

import jaxgames
from jaxgames.search import mcts
from jaxgames.search.agent import Search
from jaxgames.search.descent import Plan
from jaxgames.search.selection import UCB1, Node, SelectionRule
from jaxgames.search.simulator import Simulator
from jaxgames.search.tree import NO_NODE, ROOT, Path, back_up, empty_tree
from tests import toy
from tests.helpers import keys, random_games, row, same

KEY, BITS = jax.random.key(0), jnp.uint32(0)


def node(legal, visits, totals):
    legal = jnp.array(legal, bool)
    return Node(legal, jnp.array(visits) * legal, jnp.array(totals), jnp.float32(1), None)


def test_ucb1_by_hand():
    def choice(legal, exploration):
        return UCB1(exploration).select(node(legal, [8, 2, 0], [6.0, 1.0, 0.0]), BITS)

    # 0.75 + 0.5365 c against 0.5 + 1.0730 c: they cross at c = 0.466.
    assert (choice([1, 1, 0], 0.46), choice([1, 1, 0], 0.47), choice([1, 1, 1], 0)) == (0, 1, 2)


@pytest.mark.parametrize("count", [3, 30, 300])
@pytest.mark.parametrize("rule", [UCB1, SelectionRule])
def test_a_wave_is_allocated_as_its_visits_would_go_one_after_another(rule, count):
    legal, visits, means = [1, 1, 1, 0], np.array([50, 20, 9, 0]), np.array([0.5, 0.4, -0.3, 0])
    virtual = visits[:3].copy()
    for _ in range(count):
        virtual[np.argmax(means[:3] + 0.5 * np.sqrt(np.log(79 + count) / virtual))] += 1
    allocate = jax.jit(partial(rule.allocate, UCB1(0.5)))
    shares = allocate(node(legal, visits, visits * means), jnp.float32(count))
    expected = np.append(virtual - visits[:3], 0)
    error = 0.02 if rule is UCB1 else 1 / 8  # the default works in eighths
    np.testing.assert_allclose(count * shares / shares.sum(), expected, atol=1 + error * count)


@pytest.mark.parametrize("batched", [False, True])
def test_a_wave_is_backed_up_by_hand(batched):
    decisions = np.array([[0, 3], [0, 3], [2, 0], [0, 0]], np.uint8)  # 2 * edge + side
    paths = Path(decisions, np.array([2, 2, 1, 0], np.int32), np.array([1, 0, 0, 1], bool))
    values = np.array([[1, -1], [0.5, 2], [4, 0], [99, 99]], np.float32)
    arguments, one = (empty_tree(4, 2), paths, values), partial(back_up, most_visits=4)
    if batched:
        tree, added = row(jax.vmap(one)(*jax.tree.map(lambda x: x[None], arguments)), 0)
    else:
        tree, added = one(*arguments)
    assert tree.children[1:4].tolist() == [[2, 0], [0, 3], [0, 0]] and tree.size == 4
    assert tree.visits[1:4].tolist() == [[2, 1], [0, 2], [0, 0]]
    assert tree.totals[1:3].tolist() == [[1.5, 4], [0, 1]] and added.tolist() == [3, 0, 0, 0]
    assert (tree.lowest.tolist(), tree.highest.tolist()) == ([0.5, -1], [4, 2])


def test_the_order_of_a_wave_changes_no_bit_of_its_sums():
    values = np.random.default_rng(0).normal(size=(500, 2)).astype(np.float32)
    paths = Path(np.zeros((500, 1), np.uint8), np.ones(500, np.int32), np.zeros(500, bool))
    forward, backward = (
        back_up(empty_tree(1, 1), paths, each, 500)[0].totals[ROOT, 0]
        for each in (values, values[::-1])
    )
    assert forward == backward == pytest.approx(values[:, 0].sum(), abs=0.01)


@pytest.mark.parametrize("stones", [4, 5, 6, 8])
def test_the_search_finds_best_play_where_a_side_moves_twice(stones):
    env = toy.Nim()
    agent = jaxgames.agent(env, "first", "mcts", simulations=1000)
    view = env.view(env.reset(KEY)._replace(stones=jnp.int32(stones)), "first")
    actions = {int(agent.act((), view, key)[1]) for key in keys(8)}
    assert actions <= set(toy.winning_actions(stones, True))


@pytest.mark.parametrize("wave", [1, 7])
@pytest.mark.parametrize("batched", [False, True])
def test_every_edge_is_legal_and_nothing_grows_below_the_end(batched, wave):
    env = toy.Nim(stones=6)
    agent = Search(env, "first", simulations=900, exploration=5.0, depth=8, wave=wave)
    grow = partial(agent.grow, env.view(env.reset(KEY), "first"))
    tree = jax.device_get(row(jax.vmap(grow)(BITS[None]), 0) if batched else grow(BITS)).tree

    def nodes_below(node, state):
        assert not env.done(state)
        mover, found = int(state.mover), 1
        for edge in np.flatnonzero(tree.visits[node]):
            assert edge // 3 == mover and env.legal_actions(state)[edge % 3]
            after, step = env.step(state, edge % 3, KEY)
            if step.terminated:
                assert tree.totals[node, edge] == tree.visits[node, edge] * step.reward[mover]
            if child := tree.children[node, edge]:
                stopped_here = tree.visits[node, edge] - tree.visits[child].sum()
                assert stopped_here == 1 if wave == 1 else 0 <= stopped_here <= wave
                found += nodes_below(child, after)
        return found

    assert nodes_below(ROOT, env.reset(KEY)) == tree.size - 1 == 1 + 15 + 8 + 4
    assert tree.visits[ROOT].sum() == 900 and not tree.visits[NO_NODE].any()


class Bet(Simulator):
    """Edge 0 pays 0.4, edge 1 a hidden coin, and edge 2 a coin that shows 1 a time in five."""

    edges = 3

    def sample(self, view, bits):
        return (bits >> 31).astype(jnp.float32), jnp.bool_(False)

    def legal_edges(self, position):
        return jnp.int32(0), jnp.ones(3, bool)

    def step(self, position, edge, bits):
        return jnp.array([0.4, position[0], bits < np.uint32(2**32 // 5)])[edge], jnp.bool_(True)

    def done(self, position):
        return position[1]

    def value(self, position, bits):
        return jnp.array([position[0], -position[0]])


def bets(value, simulations, exploration):
    plan = Plan(UCB1(exploration), simulations, wave=10, depth=4)
    return mcts.search(plan, Bet(), mcts.LeafEvaluator(Partial(value)), None, BITS).tree


def test_hidden_state_and_chance_are_drawn_afresh_in_each_simulation():
    tree = bets(Bet().value, 9000, 50.0)
    np.testing.assert_allclose(tree.totals[1] / tree.visits[1], [0.4, 0.5, 0.2], atol=0.03)


def test_the_leaf_value_can_be_replaced():
    assert bets(lambda *leaf: -Bet().value(*leaf), 500, 0.5).visits[1].argmax() == 2


@dataclass(frozen=True)
class Doubling(Search):
    def leaf_value(self, position, bits):
        return 2 * super().leaf_value(position, bits) + 0 * position.gained


@pytest.mark.parametrize("game", ["ms_pacman", "ghostbusters", "nim"])
def test_a_subclass_keeps_the_games_own_tree_and_defaults(game):
    env = jaxgames.make(game)
    for side in env.sides:
        mine, ours = Doubling(env, side, exploration=0.1), jaxgames.agent(env, side, "mcts")
        assert mine.plan == jaxgames.agent(env, side, "mcts", exploration=0.1).plan
        assert type(mine.simulator) is type(ours.simulator)
        assert vars(mine.simulator) == vars(ours.simulator)


@pytest.mark.slow
def test_a_subclass_changes_the_leaf_value_alone():
    env = jaxgames.make("ghostbusters")
    view = env.view(env.start_at([13, 3, 94, 155, 174, 198]), "ghost")
    mine = Doubling(env, "ghost", exploration=50).analyse((), view, KEY)
    ours = jaxgames.agent(env, "ghost", "mcts", exploration=50).analyse((), view, KEY)
    total = [np.nan_to_num(a.values) @ a.visits / 500 for a in jax.device_get([mine, ours])]
    assert total[0] == pytest.approx(2 * total[1], abs=0.2) and abs(total[1]) > 0.2


@dataclass(frozen=True)
class LeastVisited(SelectionRule):
    def select(self, node, bits):
        return jnp.where(node.legal, node.visits, 2**30).argmin()


@pytest.mark.parametrize("wave", [1, 6])
def test_a_subclass_brings_a_selection_rule_that_has_only_select(wave):
    env = toy.Nim()
    agent = type("Even", (Search,), {"selection_rule": LeastVisited()})
    analyse = agent(env, "first", simulations=60, wave=wave).analyse
    visits = analyse((), env.view(env.reset(KEY), "first"), KEY).visits
    assert visits.sum() == 60 and np.abs(visits - 20).max() <= (wave > 1)


@pytest.mark.parametrize(
    ("select", "cause"),
    [
        (lambda self, node, bits: node.visits.argmin(), "chose an illegal edge"),
        (lambda self, node, bits: node.totals.max(), r"select must return int32\[\], got float32"),
    ],
)
def test_a_rule_that_ignores_the_mask_or_returns_no_edge_is_refused(select, cause):
    rule = type("Careless", (SelectionRule,), {"select": select})()
    with pytest.raises(ValueError, match=cause):
        type("Own", (Search,), {"selection_rule": rule})(toy.Nim(), "first")
    with pytest.raises(ValueError, match="must be a property"):
        type("Own", (Search,), {"selection_rule": lambda self: rule})(toy.Nim(), "first")


def test_a_leaf_value_may_sort_and_multiply_matrices_and_must_have_two_values():
    class Fusable(toy.Nim):
        fusable = True

    def analysis(leaf_value):
        agent = type("Own", (Search,), {"leaf_value": leaf_value})(Fusable(), "first", 30)
        return agent.analyse((), agent.env.view(agent.env.reset(KEY), "first"), KEY)

    def heavy(self, position, bits):
        square = position.state.stones * np.eye(64, dtype=np.float32)
        return jnp.sort((square @ square)[0])[:2] + np.array([1, -1])

    assert analysis(heavy).values.tolist() == [1, 1, 1]
    with pytest.raises(ValueError, match=r"Own.leaf_value must return float32\[2\], got int32\[\]"):
        analysis(lambda self, position, bits: position.state.stones)


def test_a_move_that_is_the_only_one_has_the_value_of_the_position():
    env = toy.Nim(stones=1)
    for side, value in (("first", 1), ("second", 0)):  # the second has no turn
        analysis = jaxgames.agent(env, side, "mcts").analyse(
            (), env.view(env.reset(KEY), side), KEY
        )
        assert analysis.values.tolist() == [value, -np.inf, -np.inf]


def test_a_tree_is_the_same_one_by_one_and_in_lockstep():
    env = toy.Nim(stones=12)
    grow = partial(Search(env, "first", wave=20).grow, env.view(env.reset(KEY), "first"))
    alone, lockstep = grow(BITS).tree, row(jax.vmap(grow)(BITS[None]).tree, 0)
    assert same(
        row((alone.visits, alone.totals), ROOT), row((lockstep.visits, lockstep.totals), ROOT)
    )
    assert alone.size == lockstep.size and alone.visits[ROOT].sum() == 256


@cache
def analysed(side):
    """An agent, 60 views, and its batched `analyse`, compiled."""
    env = jaxgames.make("ms_pacman" if side in ("pacman", "ghosts") else "ghostbusters")
    agent = jaxgames.agent(env, side, "mcts", simulations=100)
    states = row(random_games(env, 16, 100)[0], (slice(60), 0))
    views = jax.jit(jax.vmap(partial(env.view, side=side)))(states)
    return agent, views, jax.jit(jax.vmap(agent.analyse)).lower((), views, keys(60)).compile()


@pytest.mark.parametrize("side", ["pacman", "ghosts", "ghost", "busters"])
def test_an_analysis_covers_the_legal_moves(side):
    agent, views, analyse = analysed(side)
    legal = np.asarray(jax.jit(jax.vmap(agent.env.legal_actions))(views))
    values, visits = jax.device_get(analyse((), views, keys(60)))
    assert visits.any() and not visits[~legal].any() and np.isfinite(values[visits > 0]).all()
    assert not np.isfinite(values[~legal]).any() and np.isfinite(values.max(axis=-1)).all()


def test_each_ghost_takes_the_legal_move_that_the_analysis_visits_most():
    agent, views, analyse = analysed("ghosts")
    visits = np.asarray(analyse((), views, keys(60)).visits)
    actions = np.asarray(jax.vmap(agent.act)((), views, keys(60))[1])[..., None]
    due, legal = jax.device_get(
        jax.jit(jax.vmap(lambda view: (agent.due(view), agent.env.legal_actions(view))))(views)
    )
    assert np.take_along_axis(legal, actions, axis=-1).all() and due.any()
    chosen = np.take_along_axis(visits, actions, axis=-1)[..., 0]
    assert np.array_equal(chosen[due], visits[due].max(axis=-1))


@pytest.mark.parametrize("side", ["pacman", "ghosts", "ghost", "busters"])
def test_a_cpu_compiles_a_batch_of_searches_into_one_kernel(side):
    text = analysed(side)[2].as_text()
    entry = text[text.index("\nENTRY") :]
    assert 'xla_cpu_small_call="true"' in entry
    assert " while(" not in entry and " conditional(" not in entry


@pytest.mark.optimised
@pytest.mark.parametrize(
    ("game", "side", "other", "games"),
    [
        pytest.param("ghostbusters", "ghost", "random", 100, marks=pytest.mark.slow),
        pytest.param("ghostbusters", "busters", "random", 30, marks=pytest.mark.slow),
        pytest.param("ms_pacman", "pacman", "legacy", 6, marks=pytest.mark.slow),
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
