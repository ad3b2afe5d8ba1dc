import os

import pytest

PLATFORMS = os.environ.setdefault("JAX_PLATFORMS", "cpu")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@pytest.fixture(scope="session", autouse=True)
def private_compilation_cache(tmp_path_factory):
    """The command keeps compiled programs; tests must not use the user's."""
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


def pytest_runtest_setup(item):
    """Most tests run a program once, so they are quickest with little optimisation.

    Those that play many games are marked `optimised`, and compile as users' programs do. So does
    every test on a GPU.
    """
    import jax

    optimised = item.get_closest_marker("optimised") is not None or "cuda" in PLATFORMS
    jax.config.update("jax_disable_most_optimizations", not optimised)
    os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = str(not optimised)
