"""The names under which a checkpoint stores the state of a run.

The state is cut into *parts*. The runner names its own, and the learner names the others. Within a
part each array has a label, which is its path there. So renaming a Python field changes no format.
"""

import re

import jax
import numpy as np

from jaxgames.core.game import View
from jaxgames.learn.job import AnyLearner
from jaxgames.learn.runs.state import RunState
from jaxgames.ops.types import PyTree

type Parts[Leaf] = dict[str, dict[str, Leaf]]  # by part and then by label, in the pytree's order

# The structure of these parts belongs to a game or an agent, who may rename its fields.
_FOREIGN = re.compile(r"memory|games\.\d+\.(state|memory)")


def parts_of(learner: AnyLearner, state: RunState) -> Parts[PyTree]:
    """Cut the state of a run, or a pytree of the same structure, into its named parts."""
    trees = _trees(learner, state)
    return {part: leaves for part, tree in trees.items() if (leaves := _by_label(tree))}


def check_parts(learner: AnyLearner, shapes: RunState) -> None:
    """Refuse a learner whose `checkpoint_parts` would lose an array."""
    count = len(jax.tree.leaves(shapes))
    parts = parts_of(learner, _numbered(shapes))
    if {place for part in parts.values() for place in part.values()} != set(range(count)):
        raise ValueError(
            f"{learner.name}.checkpoint_parts must hold every array of the state and the buffer, "
            "under names other than key, pool, memory and games.*"
        )


def assemble(
    learner: AnyLearner, like: RunState, stored: Parts[np.ndarray], in_order: bool
) -> RunState:
    """Build the state of a run from stored parts, or raise a ValueError if they do not fit.

    Args:
        learner: It names its own parts.
        like: The shapes and types that the state must have.
        stored: The arrays, which are matched by label.
        in_order: Whether they are in the order of the pytree's leaves. If so, the arrays of a
            game's state, a view or an agent's memory are matched by position if labels changed.
    """
    specs, structure = jax.tree.flatten(like)
    places, trees, leaves = parts_of(learner, _numbered(like)), _trees(learner, like), {}
    for part in sorted(places | stored):
        wanted, arrays = places.get(part, {}), stored.get(part, {})
        renamed = len(wanted) == len(arrays) and wanted.keys() != arrays.keys()
        if renamed and in_order and (_FOREIGN.fullmatch(part) or isinstance(trees[part], View)):
            arrays = dict(zip(wanted, arrays.values(), strict=True))
        for label in sorted(wanted | arrays):
            found = _form(arrays.get(label))
            expected = _form(specs[wanted[label]] if label in wanted else None)
            if found != expected:
                raise ValueError(f"{part} {label} is {found}, not {expected}")
            leaves[wanted[label]] = arrays[label]
    return jax.tree.unflatten(structure, [leaves[place] for place in range(len(specs))])


def _trees(learner: AnyLearner, state: RunState) -> dict[str, PyTree]:
    trees = dict(learner.checkpoint_parts(state.learner, state.buffer))
    trees |= {"key": state.key, "pool": state.snapshots, "memory": state.memory}
    for opponent, game in enumerate(state.games):
        trees[f"games.{opponent}.state"] = game.inner
        trees[f"games.{opponent}.memory"] = game.memory
        trees[f"games.{opponent}.pending_reward"] = game.pending_reward
        trees[f"games.{opponent}.pending_illegal"] = game.pending_illegal
        trees[f"games.{opponent}.discount"] = game.weight
    return trees


def _numbered(state: RunState) -> RunState:
    """Return the state with each leaf replaced by its position among the leaves."""
    leaves, structure = jax.tree.flatten(state)
    return jax.tree.unflatten(structure, range(len(leaves)))


def _by_label(tree: PyTree) -> dict[str, PyTree]:
    leaves = jax.tree.leaves_with_path(tree.known if isinstance(tree, View) else tree)
    return {jax.tree_util.keystr(path, simple=True, separator="-"): leaf for path, leaf in leaves}


def _form(array: np.ndarray | jax.ShapeDtypeStruct | None) -> str:
    return "absent" if array is None else f"{array.dtype}{list(array.shape)}"
