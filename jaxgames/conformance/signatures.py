"""Checks of an env's attributes, and of the shapes and types that its methods return."""

import numbers
from functools import partial

import chex
import jax
import jax.numpy as jnp

from jaxgames.core.env import Env
from jaxgames.core.game import ActionSpec, TimeStep, View
from jaxgames.ops.types import Function, PyTree

_FLAG = jax.ShapeDtypeStruct((), bool)
_TIME_STEP = {"reward": jax.ShapeDtypeStruct((2,), jnp.float32)}
_TIME_STEP |= dict.fromkeys(("terminated", "truncated", "illegal"), _FLAG)


def check_signatures(env: Env) -> None:
    """Trace each method once, and raise a ValueError if it fails or returns the wrong thing."""
    _check_attributes(env)
    key = jax.random.key(0)
    state = _trace("reset", env.reset, key)
    _expect("done", _trace("done", env.done, state), _FLAG)
    _expect("to_move", _trace("to_move", env.to_move, state), jax.ShapeDtypeStruct((2,), bool))
    if getattr(_trace("score", env.score, state), "shape", None) != ():
        raise ValueError("score must return a scalar, the first side's score")
    if getattr(_trace("legal_actions", env.legal_actions, state), "dtype", None) != jnp.bool_:
        raise ValueError("legal_actions must return an array of bool")

    for side in env.sides:
        spec = env.action_spec(side)
        if not isinstance(spec, ActionSpec):
            raise ValueError(f"action_spec must return an ActionSpec, got {spec!r}")
        view = _trace("view", partial(env.view, side=side), state)
        if not (isinstance(view, View) and view.side == side):
            raise ValueError(f"view must return a View whose side is the one asked for, {side!r}")
        for method in (env.legal_actions, env.choices):
            name = f"{method.__name__} for the view of {side}"
            _expect(name, _trace(name, method, view), jax.ShapeDtypeStruct(spec.mask_shape, bool))
        _expect("sample_state", _trace("sample_state", env.sample_state, view, key), state)
        for encoding in env.encodings:
            _trace(f"the encoding {encoding!r}", partial(env.observe, encoding=encoding), view)

    action = _trace("join", lambda: env.join(*map(env.idle, env.sides)))
    result = _trace("step", env.step, state, action, key)
    if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], TimeStep)):
        raise ValueError("step must return the next state and a TimeStep")
    _expect("step, like reset,", result[0], state)
    for name, expected in _TIME_STEP.items():
        _expect(f"step, as its {name},", getattr(result[1], name), expected)


def _check_attributes(env: Env) -> None:
    if not isinstance(env, Env):
        raise ValueError(f"check_env takes an instance of a subclass of jaxgames.Env, got {env!r}")
    sides = getattr(env, "sides", None)
    if not (isinstance(sides, tuple) and len(sides) == len(set(sides)) == 2):
        raise ValueError(f"sides must be a tuple of two different names, got {sides!r}")
    if not (isinstance(env.max_steps, numbers.Integral) and env.max_steps > 0):
        raise ValueError(f"max_steps must be a whole number above 0, got {env.max_steps!r}")
    try:
        hash(env)
    except TypeError as error:
        raise ValueError(f"an env must be hashable, as a frozen dataclass is: {error}") from None


def _trace(name: str, function: Function[PyTree], *args: PyTree) -> PyTree:
    """Return the shapes and types of a function's result, without running it."""
    try:
        return jax.eval_shape(lambda *args: function(*args), *args)
    except Exception as error:
        raise ValueError(f"{name} fails under jax.jit: {type(error).__name__}: {error}") from error


def _expect(name: str, found: PyTree, expected: PyTree) -> None:
    """Compare two pytrees of `ShapeDtypeStruct`s, and name the first leaf that differs."""
    try:
        chex.assert_trees_all_equal_structs(found, expected)
    except AssertionError:
        wanted, got = map(jax.tree.structure, (expected, found))
        raise ValueError(f"{name} must return the structure {wanted}, got {got}") from None
    pairs = zip(jax.tree.leaves_with_path(expected), jax.tree.leaves(found), strict=True)
    for (path, wanted_leaf), leaf in pairs:
        if (leaf.shape, leaf.dtype) != (wanted_leaf.shape, wanted_leaf.dtype):
            place = f" in state{jax.tree_util.keystr(path)}" * bool(path)
            wanted_text, text = (f"{x.dtype}{list(x.shape)}" for x in (wanted_leaf, leaf))
            raise ValueError(f"{name} must return {wanted_text}{place}, got {text}")
