"""Errors for a user's network or learner whose arrays have the wrong form."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def explain_failure(rule: str) -> Iterator[None]:
    """Turn a failed chex assertion into a ValueError that states the rule, and then the details."""
    try:
        yield
    except AssertionError as error:
        details = str(error).partition(" failed: ")[2] or str(error)
        raise ValueError(f"{rule}. {details}") from None
