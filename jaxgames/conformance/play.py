"""Checks of an env's behaviour in random games."""

import json
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxgames.core.env import Env
from jaxgames.core.game import TimeStep, has_choice
from jaxgames.ops import randomness
from jaxgames.ops.control import select
from jaxgames.ops.types import PRNGKey, PyTree

type Checks = dict[str, jax.Array]  # bool[] for whether each holds, by the error if it does not

_STEPS_AFTER_THE_END = (0, 1, -1, 99)  # actions, legal or not, that a finished game must ignore
_NEVER = np.iinfo(np.int32).max


class _Game[S](NamedTuple):
    """A random game, with what the checks need to remember of it."""

    state: S
    snapshot: S  # from an early step, whose number differs from game to game
    returns: jax.Array  # float32[] the first side's rewards so far
    turns: jax.Array  # int32[2] each side's turns in a row
    waits: jax.Array  # int32[2] each side's steps in a row with nothing to decide


# The step's number, the number to stop at, the games, and when each check first failed.
type _Loop[S] = tuple[jax.Array, jax.Array, _Game[S], dict[str, jax.Array]]


def check_play[S](env: Env[S], games: int, seed: int) -> None:
    """Play random games to their end, and raise a ValueError for the earliest fault."""
    keys = jax.random.split(jax.random.key(seed), games)
    played, first_failures = jax.device_get(_play(env, keys))
    fault = min(first_failures, key=first_failures.__getitem__)
    if first_failures[fault] != _NEVER:
        raise ValueError(f"{fault} (at step {first_failures[fault]} of a random game)")
    _check_batching(env, played.snapshot, keys)
    _check_observations(
        env, jax.tree.map(partial(np.append, axis=0), played.snapshot, played.state)
    )
    _check_opening(env, keys[0])


@jax.jit
def _play[S](env: Env[S], keys: PRNGKey) -> tuple[_Game[S], dict[str, jax.Array]]:
    """Return the finished games, and the first step at which each check failed in any of them."""
    states, none = jax.vmap(env.reset)(keys), jnp.zeros((len(keys), 2), jnp.int32)
    first = _Game(states, states, jnp.zeros(len(keys), jnp.float32), none, none)
    numbers = jnp.arange(len(keys), dtype=jnp.int32)
    step_all = jax.jit(
        partial(jax.vmap(partial(_checked_step, env), (0, 0, 0, None)), keys, numbers)
    )
    names = jax.eval_shape(step_all, first, jnp.int32(0))[1]

    def step(loop: _Loop[S]) -> _Loop[S]:
        index, end, games, failures = loop
        all_done = jax.vmap(env.done)(games.state).all()
        end = jnp.where(all_done, jnp.minimum(end, index + len(_STEPS_AFTER_THE_END)), end)
        games, checks = step_all(games, index)
        for name, holds in checks.items():
            failures[name] = jnp.minimum(failures[name], jnp.where(holds.all(), _NEVER, index))
        return index + 1, end, games, failures

    last = jnp.int32(min(env.max_steps + len(_STEPS_AFTER_THE_END), _NEVER))
    start = jnp.int32(0), last, first, dict.fromkeys(names, jnp.int32(_NEVER))
    return lax.while_loop(lambda loop: loop[0] < loop[1], step, start)[2:]


def _checked_step[S](
    env: Env[S], key: PRNGKey, number: jax.Array, game: _Game[S], index: jax.Array
) -> tuple[_Game[S], Checks]:
    """Play one random step of one game, and check the state before it and the step itself."""
    state, key = game.state, randomness.fold(key, index)
    done, to_move = env.done(state), env.to_move(state)
    as_learner = number % 2 == 0  # `longest_wait` holds only for a side that keeps to its `choices`
    action = _random_action(env, state, randomness.fold(key, 0), as_learner)
    ignored = jnp.array(_STEPS_AFTER_THE_END, action.dtype)[index % len(_STEPS_AFTER_THE_END)]
    action = jnp.where(done, ignored, action)
    after, step = env.step(state, action, key)

    decides = to_move
    if env.simultaneous:
        views = [env.view(state, side) for side in env.sides]
        decides = jnp.stack([has_choice(env.choices(view)).any() for view in views])
    game = _Game(
        state=after,
        snapshot=select((index <= number) & ~done, state, game.snapshot),
        returns=game.returns + step.reward[0],
        turns=(game.turns + 1) * to_move,
        waits=(game.waits + 1) * (~decides & ~done & as_learner),
    )
    replayed = env.step_with(state, action, env.chance(key))
    checks = {
        "reset must return a game that is not done": (index > 0) | ~done,
        f"a game must be done within max_steps, {env.max_steps}": (index < env.max_steps) | done,
        "to_move must name a side until the game is done, and none after": to_move.any() != done,
        "step_with(chance(key)) must do as step(key)": _equal(replayed, (after, step)),
    }
    checks |= _step_checks(env, state, game, step) | _hint_checks(env, game, to_move, index)
    return game, checks | _view_checks(env, state, key)


def _step_checks[S](env: Env[S], before: S, game: _Game[S], step: TimeStep) -> Checks:
    was_done, done = env.done(before), env.done(game.state)
    score = env.score(game.state).astype(jnp.float32)
    owed = 2 * score - 1 if env.wins_and_losses else score
    total = "2 * score - 1, with wins_and_losses" if env.wins_and_losses else "its score"
    finite = jnp.isfinite(step.reward).all()
    is_a_result = jnp.isin(score, np.array([0, 0.5, 1])) | (not env.wins_and_losses)
    paid_in_full = jnp.isclose(game.returns, owed, rtol=1e-3, atol=1e-3) | ~is_a_result
    return {
        "step must leave a finished game as it is": ~was_done | _equal(game.state, before),
        "step must pay 0 in a finished game": ~was_done | ~step.reward.any(),
        "step must not flag a legal action, or any after the end, as illegal": ~step.illegal,
        "step must set either terminated or truncated just when the game is done": (
            (step.terminated | step.truncated) == done
        )
        & ~(step.terminated & step.truncated),
        "with wins_and_losses, score must end as 1 for a win, 0.5 for a draw or 0 for a loss": (
            ~done | is_a_result
        ),
        "step must pay finite rewards": finite,
        "the rewards of the two sides must sum to 0": ~finite | jnp.isclose(step.reward.sum(), 0),
        f"the first side's rewards must add up to {total}": ~done | ~finite | paid_in_full,
    }


def _view_checks[S](env: Env[S], state: S, key: PRNGKey) -> Checks:
    to_move = env.to_move(state)
    checks = {"legal_actions must never be all False": env.legal_actions(state).any(axis=-1).all()}
    for own, side in enumerate(env.sides):
        view = env.view(state, side)
        legal, choices = env.legal_actions(view), env.choices(view)
        only_idle = (legal == (env.idle(side)[..., None] == np.arange(legal.shape[-1]))).all()
        waits = ~to_move[own] & to_move[1 - own]
        sampled_view = env.view(env.sample_state(view, key), side)
        checks |= {
            f"legal_actions must never be all False, as for {side}": legal.any(axis=-1).all(),
            f"legal_actions must allow {side} only its idle move off its turn": ~waits | only_idle,
            f"the choices of {side} must be legal moves": ~(choices & ~legal).any(),
            f"sample_state must return a state that gives {side} the same view": _equal(
                sampled_view, view
            ),
        }
        if env.sees_everything[own]:
            checks[f"sees_everything says that {side} does, but it does not"] = _equal(
                view.known, state
            )
    return checks


def _hint_checks[S](env: Env[S], game: _Game[S], to_move: jax.Array, index: jax.Array) -> Checks:
    checks: Checks = {}
    if most := env.turns_in_a_row:
        in_order = ~to_move.all() & ((index > 0) | to_move[0])
        within = (game.turns <= np.array(most)).all()
        checks[f"the sides must take turns as turns_in_a_row says, {most}"] = in_order & within
    for own, side in enumerate(env.sides):
        if (wait := env.longest_wait(side)) is not None:
            checks[f"{side} must wait no longer than longest_wait, {wait}"] = (
                game.waits[own] <= wait
            )
    return checks


def _check_batching[S](env: Env[S], states: S, keys: PRNGKey) -> None:
    """Check that a single game with a legacy key steps as it does in a batch with typed keys."""

    def step(state: S, key: PRNGKey) -> tuple[S, S, TimeStep]:
        return env.reset(key), *env.step(state, _random_action(env, state, key), key)

    batch, single = jax.device_get(jax.jit(jax.vmap(step))(states, keys)), jax.jit(step)
    for game, legacy_key in enumerate(np.asarray(jax.random.key_data(keys))[:8]):
        state, expected = jax.tree.map(lambda x, game=game: x[game], (states, batch))
        try:
            found = single(state, legacy_key)
        except (TypeError, ValueError) as error:
            raise ValueError(f"reset and step must take a legacy PRNGKey too: {error}") from error
        if not all(jax.tree.leaves(jax.tree.map(np.allclose, found, expected))):
            raise ValueError("reset and step must give a single game what they give it in a batch")


def _check_observations[S](env: Env[S], states: S) -> None:
    for name, encoding in env.encodings.items():
        for side in env.sides:
            seen = np.asarray(_observe(env, side, name, states))
            if not np.isfinite(seen).all():
                raise ValueError(f"the encoding {name!r} must give {side} finite numbers")
            low, high = encoding.bounds(env, side) if encoding.bounds else (-np.inf, np.inf)
            if (seen < low).any() or (seen > high).any():
                raise ValueError(f"the encoding {name!r} must give {side} numbers in its bounds")


@partial(jax.jit, static_argnums=(1, 2))
def _observe[S](env: Env[S], side: str, encoding: str, states: S) -> jax.Array:
    return jax.vmap(lambda state: env.observe(env.view(state, side), encoding))(states)


def _check_opening[S](env: Env[S], key: PRNGKey) -> None:
    state = jax.jit(env.reset)(key)
    restored = env.from_opening(json.loads(json.dumps(env.opening(state))))
    if not all(jax.tree.leaves(jax.tree.map(np.array_equal, restored, state))):
        raise ValueError("from_opening must return the state that opening was given")


def _random_action[S](
    env: Env[S], state: S, key: PRNGKey, as_learner: jax.Array | bool = False
) -> jax.Array:
    """Return an action of random legal moves or, for a learner, of random `choices`."""
    to_move, actions = env.to_move(state), []
    for own, side in enumerate(env.sides):
        bits = randomness.nth(randomness.bits(key), own)
        view = env.view(state, side)
        mask = jnp.where(as_learner, env.choices(view), env.legal_actions(view))
        action = randomness.choose(bits, mask)
        actions.append(jnp.where(to_move[own], action, env.idle(side)))
    return env.join(*actions)


def _equal(a: PyTree, b: PyTree) -> jax.Array:
    """Return whether two pytrees are equal. A NaN equals a NaN: other checks look for those."""
    leaves = jax.tree.leaves(jax.tree.map(partial(jnp.array_equal, equal_nan=True), a, b))
    return jnp.array(leaves).all()
