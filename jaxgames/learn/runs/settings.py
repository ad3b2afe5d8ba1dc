"""Where a run's settings come from: the caller, a preset, the device or the run's own folder."""

from collections.abc import Mapping
from typing import Any

from jaxgames.core.env import Env
from jaxgames.io.formats import Record
from jaxgames.core.options import build, one_of, whole_number
from jaxgames.learn.runs import sizes
from jaxgames.learn.config import MOST_STEPS, Config

Settings = Mapping[str, Any]  # some of the fields of `Config`

_DEFAULTS = Config()


def for_new_run(env: Env, side: str, preset: str, given: Settings, most_games: int) -> Config:
    """Return one of the game's presets with the given changes, and sizes where none are given.

    Those sizes fit the run's length and have at most `most_games` games.
    """
    chosen = dict(_preset(env, side, preset))
    if preset == "gpu" and "gpu" not in env.presets:
        own = _preset(env, side, "default")
        chosen = {name: value for name, value in own.items() if name not in sizes.SIZE_SETTINGS}
        chosen["steps"] = sizes.GPU_PRESET_STEPS
    chosen |= given

    def number(name: str) -> int:
        value = chosen.get(name, getattr(_DEFAULTS, name))
        return whole_number(name, value, int(name != "anneal_steps"), MOST_STEPS)

    if "games" in chosen or (sizes.SIZE_SETTINGS & chosen.keys() and preset != "gpu"):
        row = sizes.for_games(number("games"))
    else:  # by the schedule, so that an extended run has the sizes of an unbroken one
        row = sizes.for_steps(number("anneal_steps") or number("steps"), most_games)
    slots = max(sizes.LEAST_SLOTS, number("n_step") * env.members(side))
    automatic = row._replace(replay_size=max(row.replay_size, slots * row.games))._asdict()
    del automatic["least_steps"]
    return build("training", Config, options=automatic | chosen)


def for_resumed_run(env: Env, side: str, preset: str, given: Settings, run: Record) -> Config:
    """Return a stored run's settings with the given changes, which its folder will then check."""
    chosen = _preset(env, side, preset)
    if preset != "default" and run["preset"] not in (None, preset):
        raise ValueError(f"cannot resume: preset was {run['preset']}, now {preset}")
    # Only where the folder does not name its preset must the preset's values be compared.
    unchecked = chosen if preset != "default" and run["preset"] is None else {}
    return build("training", Config, options={**run["settings"], **unchecked, **given})


def check_all_apply(config: Config, given: Settings, lacking: Mapping[str, str]) -> None:
    """Refuse a changed setting that this run has no use for. `lacking` has the reason for each."""
    for name, reason in lacking.items():
        if name in given and getattr(config, name) != getattr(_DEFAULTS, name):
            raise ValueError(f"{name} would have no effect, since {reason}; leave it out")


def _preset(env: Env, side: str, name: str) -> Settings:
    one_of("preset", name, dict.fromkeys(["default", *env.presets, "gpu"]))
    return env.presets.get(name, {}).get(side, {})
