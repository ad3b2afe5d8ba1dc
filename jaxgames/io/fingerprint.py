"""Checksums of the programs that a user's agent or env traces to, which tell when its code changed.

The library's own agents and envs have none, so results that they gave outlast an upgrade.
"""

import functools
import hashlib
import inspect
import re
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal
from jax.typing import ArrayLike

from jaxgames.core.agent import Agent, Memory, ask
from jaxgames.core.env import Env
from jaxgames.io.describe import DEPTH, attributes, describe
from jaxgames.ops.types import PRNGKey


def agent_fingerprint(env: Env, side: str, agent: Agent) -> str | None:
    """Return the checksum of an agent's `init` and `act`, or None if all its code is ours."""
    if _is_ours(agent, DEPTH):
        return None

    def decide(key: PRNGKey, memory: Memory, state: Any) -> Any:
        return agent.init(key), ask(env, side, agent, memory, state, key)

    key = jax.random.key(0, impl="threefry2x32")
    memory, state = jax.eval_shape(lambda: (agent.init(key), env.reset(key)))
    return _checksum(jax.make_jaxpr(decide)(key, memory, state), {})


def env_fingerprint(env: Env) -> str | None:
    """Return the checksum of an env's rules, or None if it is one of ours."""
    if _is_in_library(type(env)):
        return None

    def play(key: PRNGKey, state: Any, action: jax.Array) -> Any:
        masks = [env.legal_actions(env.view(state, side)) for side in env.sides]
        facts = env.done(state), env.score(state), env.to_move(state), masks
        return env.reset(key), env.step(state, action, key), facts

    key = jax.random.key(0, impl="threefry2x32")
    state, action = jax.eval_shape(lambda: (env.reset(key), env.join(*map(env.idle, env.sides))))
    return _checksum(jax.make_jaxpr(play)(key, state, action), {})


def _is_in_library(code: object) -> bool:
    return (getattr(code, "__module__", None) or "").partition(".")[0] == "jaxgames"


def _is_ours(value: object, depth: int) -> bool:
    """Whether a value holds nothing but data and the library's own code."""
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
    return depth > 0 and all(_is_ours(part, depth - 1) for part in parts)


def _constant(value: ArrayLike) -> str:
    return describe(value if isinstance(value, jax.Array) else np.asarray(value))


def _checksum(program: Any, known: dict[int, str]) -> str:
    """Hash a jaxpr. Its printed form will not do: that leaves constants out and has addresses."""
    if id(program) in known:
        return known[id(program)]
    jaxpr, numbers = getattr(program, "jaxpr", program), dict[object, int]()

    def operand(var: Any) -> object:
        if isinstance(var, Literal):
            return _constant(var.val), str(var.aval)
        return numbers.setdefault(var, len(numbers)), str(var.aval)

    def parameter(value: Any) -> object:
        if hasattr(value, "eqns"):
            return _checksum(value, known)
        if isinstance(value, tuple | list):
            return [parameter(part) for part in value]
        return None if callable(value) else re.sub(r"0x[0-9a-f]+", "", str(value))

    lines: list[object] = [_constant(each) for each in getattr(program, "consts", ())]
    lines += map(operand, [*jaxpr.constvars, *jaxpr.invars])
    for equation in jaxpr.eqns:
        parameters = {name: parameter(value) for name, value in sorted(equation.params.items())}
        operands = map(operand, [*equation.invars, *equation.outvars])
        lines.append([equation.primitive.name, parameters, *operands])
    lines += map(operand, jaxpr.outvars)
    known[id(program)] = hashlib.sha256(repr(lines).encode()).hexdigest()[:16]
    return known[id(program)]
