"""The names under which a checkpoint stores the state of training.

The state is cut into *parts*, whose names the format fixes. Within a part each array has a label,
which is its path there. Renaming a Python field therefore changes only `parts_of`.
"""

import re
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from jaxgames.learn.runs.sharding import Learning

Parts = dict[str, dict[str, Any]]  # arrays, by part and then by label, in the pytree's order

# The parts whose structure belongs to a game or an opponent, who may rename its fields.
_OPAQUE = re.compile(r"replay\.(next_)?view|games\.\d+\.(state|memory)")


def parts_of(learning: Learning) -> Parts:
    """Cut the state of training, or a pytree of the same structure, into its named parts."""
    brain, (games, replay) = learning
    trees = {
        "online": brain.weights,
        "target": brain.target_weights,
        "adam.count": brain.optimiser.count,
        "adam.mu": brain.optimiser.mu,
        "adam.nu": brain.optimiser.nu,
        "key": brain.key,
        "pool": brain.pool,
        "replay.view": replay.view.known,
        "replay.action": replay.action,
        "replay.reward": replay.reward,
        "replay.discount": replay.discount,
        "replay.ended": replay.ended,
        "replay.next_view": replay.next_view.known,
    }
    for opponent, game in enumerate(games):
        trees[f"games.{opponent}.state"] = game.inner
        trees[f"games.{opponent}.memory"] = game.memory
        trees[f"games.{opponent}.pending_reward"] = game.unpaid
        trees[f"games.{opponent}.pending_illegal"] = game.unreported
        trees[f"games.{opponent}.discount"] = game.weight
    return {part: leaves for part, tree in trees.items() if (leaves := _by_label(tree))}


def assemble(like: Learning, stored: Parts, in_order: bool) -> Learning:
    """Build the state of training from stored parts, or raise a ValueError if they do not fit.

    Arrays are matched by label. If the parts are `in_order`, those of a game or an opponent whose
    labels have changed are matched by position.
    """
    specs, structure = jax.tree.flatten(like)
    places, leaves = parts_of(jax.tree.unflatten(structure, range(len(specs)))), {}
    for part in sorted(places | stored):
        wanted, arrays = places.get(part, {}), stored.get(part, {})
        renamed = len(wanted) == len(arrays) and wanted.keys() != arrays.keys()
        if renamed and in_order and _OPAQUE.fullmatch(part):
            arrays = dict(zip(wanted, arrays.values(), strict=True))
        for label in sorted(wanted | arrays):
            found = _form(arrays.get(label))
            expected = _form(specs[wanted[label]] if label in wanted else None)
            if found != expected:
                raise ValueError(f"{part} {label} is {found}, not {expected}")
            leaves[wanted[label]] = arrays[label]
    return jax.tree.unflatten(structure, [leaves[place] for place in range(len(specs))])


# Format 1 keyed each array by its Python path. These are the parts that those paths began with.
_FORMAT_1_PARTS: Mapping[str, str] = {
    r"brain-weights": "online",
    r"brain-target_weights": "target",
    r"brain-optimiser-(count|mu|nu)": r"adam.\1",
    r"brain-(key|pool)": r"\1",
    r"experience-buffer-(view|next_view)-known": r"replay.\1",
    r"experience-buffer-(action|reward|discount|ended)": r"replay.\1",
    r"experience-games-(\d+)-inner": r"games.\1.state",
    r"experience-games-(\d+)-memory": r"games.\1.memory",
    r"experience-games-(\d+)-unpaid": r"games.\1.pending_reward",
    r"experience-games-(\d+)-unreported": r"games.\1.pending_illegal",
    r"experience-games-(\d+)-weight": r"games.\1.discount",
}


def from_format_1(key: str) -> tuple[str, str]:
    """Return the part and the label of an array in a checkpoint of format 1."""
    for pattern, part in _FORMAT_1_PARTS.items():
        if found := re.match(f"{pattern}(?:-|$)", key):
            return found.expand(part), key[found.end() :]
    raise KeyError(key)


def _by_label(tree: object) -> dict[str, Any]:
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="-"): leaf for path, leaf in leaves}


def _form(array: np.ndarray | jax.ShapeDtypeStruct | None) -> str:
    return "absent" if array is None else f"{array.dtype}{list(array.shape)}"
