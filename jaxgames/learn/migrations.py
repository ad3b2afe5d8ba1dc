"""How weights files, run folders and checkpoints of format 1 are read today.

Release 0.1.0 wrote format 1, and its only algorithm was DQN.
"""

import re
from collections.abc import Mapping

from jaxgames.io.formats import Record
from jaxgames.io.migrations import agents_from_format_1

_AGENT = {"class": "QAgent"}

# Format 1 keyed each array of a checkpoint by its Python path. Each pattern matches the start of
# such a path, and gives the name of the part that holds the array today.
_PARTS: Mapping[str, str] = {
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


def weights_from_format_1(record: Record) -> Record:
    """Bring the record of a weights file to format 2."""
    return {"checksum": None, "agent": _AGENT} | record


def run_from_format_1(record: Record) -> Record:
    """Bring a run folder's `config.json` to format 2."""
    return record | {
        "algorithm": "dqn",
        "agent": _AGENT,
        "settings": record["settings"] | {"encoding": record["encoding"]},
        "opponents": agents_from_format_1(record["opponents"]),
        "shares": None,
        "preset": None,
    }


def checkpoint_from_format_1(record: Record) -> Record:
    """Make a checkpoint's index of format 2 from the keys of its arrays."""
    arrays = [[key, *_part_and_label(key)] for key in record["keys"]]
    return {"arrays": arrays, "in_order": False, "rival_steps": 0, "store": "ocdbt.process_0"}


def _part_and_label(key: str) -> tuple[str, str]:
    for pattern, part in _PARTS.items():
        if found := re.match(f"{pattern}(?:-|$)", key):
            return found.expand(part), key[found.end() :]
    raise KeyError(key)
