"""How much of a GPU's memory JAX takes when it starts."""

import os

_USER_SETTINGS = (
    "XLA_PYTHON_CLIENT_PREALLOCATE",
    "XLA_PYTHON_CLIENT_MEM_FRACTION",
    "XLA_CLIENT_MEM_FRACTION",
    "XLA_PYTHON_CLIENT_ALLOCATOR",
)


def allocate_on_demand() -> None:
    """Make JAX take GPU memory as it is needed, unless the user has chosen how it allocates.

    JAX starts all its back ends together, and reserves three quarters of a GPU even for a program
    that runs on the CPU. Call this before the first array or device is asked for; it has no effect
    afterwards. The GPU stays available for later work.
    """
    if not any(os.environ.get(name) for name in _USER_SETTINGS):
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
