"""`check_env`: the tests that every game must pass."""

from jaxgames.conformance.play import check_play
from jaxgames.conformance.signatures import check_signatures
from jaxgames.core.env import Env
from jaxgames.core.options import LARGEST_SEED, whole_number


def check_env(env: Env, games: int = 64, seed: int = 0) -> None:
    """Check that an env keeps the contract that matches, searches and training rely on.

    It checks the shapes and types of what each method returns, and then plays random games to
    their end. In those it checks the masks, endings, rewards, views, observations, recordings and
    any hints, and that a step does not depend on its batch or on the style of its key.

    Args:
        env: The env to check.
        games: The number of random games. More of them reach rarer positions.
        seed: The seed of those games.

    Raises:
        ValueError: At the first fault, naming the method and what it did wrong.
    """
    games, seed = whole_number("games", games, 1), whole_number("seed", seed, 0, LARGEST_SEED)
    check_signatures(env)
    check_play(env, games, seed)
