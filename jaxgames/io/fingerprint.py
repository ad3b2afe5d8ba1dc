"""Fingerprints of a user's agent or env, which tell when its code has changed.

A fingerprint is a checksum of the jaxpr that the code traces to. The library's own agents and envs
have none, so results that they gave outlast an upgrade.
"""

import functools
import hashlib
import inspect
import re
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal, Var
from jax.typing import ArrayLike

from jaxgames.core.agent import Agent, Memory, ask
from jaxgames.core.env import Env
from jaxgames.core.game import S
from jaxgames.io.describe import DEPTH, attributes, describe
from jaxgames.ops.types import PRNGKey


def agent_fingerprint(env: Env[S], side: str, agent: Agent) -> str | None:
    """Return the checksum of an agent's `init` and `act`, or None if all its code is ours."""
    if _has_only_library_code(agent, DEPTH):
        return None

    def decide(key: PRNGKey, memory: Memory, state: S) -> object:
        return agent.init(key), ask(env, side, agent, memory, state, key)

    key = jax.random.key(0, impl="threefry2x32")
    memory, state = jax.eval_shape(lambda: (agent.init(key), env.reset(key)))
    return _checksum(jax.make_jaxpr(decide)(key, memory, state), {})


def env_fingerprint(env: Env[S]) -> str | None:
    """Return the checksum of an env's rules, or None if it is one of ours."""
    if _is_in_library(type(env)):
        return None

    def play(key: PRNGKey, state: S, action: jax.Array) -> object:
        masks = [env.legal_actions(env.view(state, side)) for side in env.sides]
        facts = env.done(state), env.score(state), env.to_move(state), masks
        return env.reset(key), env.step(state, action, key), facts

    key = jax.random.key(0, impl="threefry2x32")
    state, action = jax.eval_shape(lambda: (env.reset(key), env.join(*map(env.idle, env.sides))))
    return _checksum(jax.make_jaxpr(play)(key, state, action), {})


def _is_in_library(code: object) -> bool:
    return (getattr(code, "__module__", None) or "").partition(".")[0] == "jaxgames"


def _has_only_library_code(value: object, depth: int) -> bool:
    """Return whether a value holds nothing but data and the library's own code."""
    match value:
        case None | int() | float() | str():
            return True
        case _ if hasattr(value, "shape") and hasattr(value, "dtype"):
            return True
        case Mapping():
            parts = list(value.values())
        case list() | tuple():
            parts = list(value)
        case functools.partial():
            parts = [value.func, value.args, value.keywords]
        case _ if inspect.ismethod(value):
            parts = [value.__self__]
        case _ if _is_in_library(value):
            parts = list(attributes(value).values())
        case _:
            return False
    return depth > 0 and all(_has_only_library_code(part, depth - 1) for part in parts)


def _array_checksum(value: ArrayLike) -> str:
    return describe(value if isinstance(value, jax.Array) else np.asarray(value))


def _checksum(program: Any, cache: dict[int, str]) -> str:
    """Hash a jaxpr. Its printed form will not do: that leaves constants out and has addresses.

    Args:
        program: A jaxpr, closed or not. JAX's classes for them vary from release to release.
        cache: The checksums of the jaxprs seen so far, by `id`, since many are called repeatedly.
    """
    if id(program) in cache:
        return cache[id(program)]
    jaxpr = getattr(program, "jaxpr", program)
    numbers: dict[Var, int] = {}  # variables are numbered in the order in which they appear

    def describe_operand(operand: Var | Literal) -> object:
        if isinstance(operand, Literal):
            return _array_checksum(operand.val), str(operand.aval)
        return numbers.setdefault(operand, len(numbers)), str(operand.aval)

    def describe_parameter(value: object) -> object:
        if hasattr(value, "eqns"):
            return _checksum(value, cache)
        if isinstance(value, tuple | list):
            return [describe_parameter(part) for part in value]
        return None if callable(value) else re.sub(r"0x[0-9a-f]+", "", str(value))

    lines: list[object] = [_array_checksum(each) for each in getattr(program, "consts", ())]
    lines += map(describe_operand, [*jaxpr.constvars, *jaxpr.invars])
    for equation in jaxpr.eqns:
        parameters = {
            name: describe_parameter(value) for name, value in sorted(equation.params.items())
        }
        operands = map(describe_operand, [*equation.invars, *equation.outvars])
        lines.append([equation.primitive.name, parameters, *operands])
    lines += map(describe_operand, jaxpr.outvars)
    cache[id(program)] = hashlib.sha256(repr(lines).encode()).hexdigest()[:16]
    return cache[id(program)]
