import os

import pytest

PLATFORMS = os.environ.setdefault("JAX_PLATFORMS", "cpu")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import jax  # noqa: E402 (it reads the settings above)


@pytest.fixture(scope="session", autouse=True)
def private_compilation_cache(tmp_path_factory):
    """Tests and the commands that they start share compiled programs, but not the user's."""
    cache = tmp_path_factory.mktemp("cache")
    os.environ["XDG_CACHE_HOME"] = str(cache)
    jax.config.update("jax_compilation_cache_dir", str(cache / "jaxgames"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def pytest_runtest_setup(item):
    """Most tests run a program once, so they are quickest with little optimisation.

    Those that play many games are marked `optimised`, and compile as users' programs do. So does
    every test on a GPU.
    """
    optimised = item.get_closest_marker("optimised") is not None or "cuda" in PLATFORMS
    jax.config.update("jax_disable_most_optimizations", not optimised)
    os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = str(not optimised)
