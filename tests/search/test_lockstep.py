"""The program that a GPU gets: a loop of waves, around loops of known length."""

import jax
import jax.extend
import pytest

import jaxgames
from tests import toy  # noqa: F401
from tests.helpers import keys


def loops(jaxpr, depth=0):
    """The depth of each loop on the path that a GPU takes, and whether its length is known."""
    for equation in jaxpr.eqns:
        kind, inner = (
            equation.primitive.name,
            list(jax.extend.core.jaxprs_in_params(equation.params)),
        )
        if equation.params.get("branches_platforms"):
            inner = inner[-1:]  # the default branch
        is_loop = kind == "while" or (kind == "scan" and equation.params["length"] > 1)
        if is_loop:
            yield depth + 1, kind == "scan"
        for each in inner:
            yield from loops(each, depth + is_loop)


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("game", "side", "name", "options"),
    [
        ("ms_pacman", "pacman", "mcts", {}),
        ("ms_pacman", "ghosts", "mcts", {}),
        ("ms_pacman", "ghosts", "guct", {}),
        ("scotland_yard", "ghost", "mcts", {}),
        ("scotland_yard", "busters", "mcts", {}),
        ("nim", "first", "mcts", {}),
        ("scotland_yard", "busters", "mcts", {"weights": "dqn"}),
        slow("ms_pacman", "ghosts", "mcts", {"weights": "dqn"}),
        slow("scotland_yard", "ghost", "mcts", {"weights": "dqn"}),
        slow("ms_pacman", "pacman", "mcts", {"weights": "dqn"}),
    ],
)
def test_a_search_has_loops_of_known_length_at_most_two_deep(game, side, name, options):
    env = jaxgames.make(game)
    agent = jaxgames.agent(env, side, name, **options)

    def arguments(key):
        return agent.init(key), env.view(env.reset(key), side), key

    program = jax.make_jaxpr(jax.vmap(agent.act))(*jax.eval_shape(jax.vmap(arguments), keys(8)))
    depths, known = zip(*loops(program.jaxpr), strict=True)
    assert all(known) and max(depths) <= 2
