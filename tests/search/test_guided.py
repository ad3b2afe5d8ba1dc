import jax
import numpy as np
import pytest

import jaxgames
from tests import toy
from tests.learn.common import Fixed

KEY = jax.random.key(0)


def valuing(env, *values):
    weights = {"params": {"values": np.array(values, np.float32)}}
    return jaxgames.QAgent(env, "first", "one_hot", Fixed(), weights, discount=0.5)


def test_the_search_overrules_a_network_that_would_lose():
    env = toy.Nim()
    network = valuing(env, 0, 0, 0)
    searching = jaxgames.agent(
        env, "first", "mcts", weights=network, model="perfect", simulations=99
    )
    assert jaxgames.match(env, network, "perfect", games=2).mean == 0
    assert jaxgames.match(env, searching, "perfect", games=2).mean == 1


def test_a_leaf_is_worth_the_networks_best_value_discounted():
    env = toy.Nim(stones=20)
    options = {"weights": valuing(env, 0.2, 0.8, 0.4), "model": toy.Always(), "simulations": 1}
    agent = jaxgames.agent(env, "first", "mcts", **options)
    values, visits = agent.analyse((), env.view(env.reset(KEY), "first"), KEY)
    assert visits.tolist() == [0, 1, 0] and values[1] == pytest.approx(0.4)


def test_weights_must_be_a_network():
    with pytest.raises(ValueError, match="weights must be a trained agent"):
        jaxgames.agent(toy.Nim(), "first", "mcts", weights="perfect")


@pytest.mark.slow
@pytest.mark.parametrize("side", ["pacman", "ghosts"])
def test_both_sides_of_ms_pacman_search_with_their_weights(side):
    env, order = jaxgames.make("ms_pacman", max_ticks=600), 1 if side == "pacman" else -1
    other = "legacy" if side == "pacman" else "pill_eater"
    agent = jaxgames.agent(env, side, "mcts", weights="dqn", model=other, simulations=4, depth=2)
    searched, random = (
        jaxgames.match(env, *[a, other][::order], games=8) for a in (agent, "random")
    )
    assert order * searched.mean > order * random.mean


class Veiled(toy.Nim):
    """It hides nothing, but has a view of its own and does not say so."""

    def view(self, state, side):
        return super().view(state, side)


def test_kept_positions_give_the_tree_that_replaying_gives_where_there_is_no_chance():
    def grown(env):
        options = {"model": toy.Perfect(env, "second"), "depth": 3, "exploration": 2, "wave": 1}
        options |= {"simulations": 60}
        agent = jaxgames.agent(env, "first", "mcts", weights=valuing(env, 0.2, 0.8, 0.4), **options)
        view = env.view(env.reset(KEY), "first")
        return agent.simulator.keeps_positions, jax.jit(agent.grow)(view, np.uint32(0)).tree

    (keeps, kept), (also_keeps, replayed) = grown(toy.Nim(stones=20)), grown(Veiled(stones=20))
    assert keeps and not also_keeps
    assert kept.size > 10 and np.array_equal(kept.visits, replayed.visits)
    assert np.allclose(kept.totals, replayed.totals)


def test_only_a_side_that_sees_everything_keeps_positions():
    env = jaxgames.make("ghostbusters")
    agents = [jaxgames.agent(env, side, "mcts", weights="dqn") for side in env.sides]
    assert [agent.simulator.keeps_positions for agent in agents] == [True, False]
