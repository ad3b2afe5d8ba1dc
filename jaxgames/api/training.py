"""Training, alone or by self-play."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import jax

from jaxgames.api.playing import Name, agent, as_folder, checked_env, resolved
from jaxgames.arena.match import play_match
from jaxgames.core.agent import Agent
from jaxgames.core.env import Env
from jaxgames.io.files import check_local
from jaxgames.learn.config import Config
from jaxgames.learn.runs import sizes
from jaxgames.learn.runs.settings import Settings, check_all_apply, for_new_run, for_resumed_run
from jaxgames.ops.devices import TooLargeError
from jaxgames.registry import scripted

if TYPE_CHECKING:
    import flax.linen as nn

    from jaxgames.api.resuming import StoredRun
    from jaxgames.learn.agent import QAgent
    from jaxgames.learn.algorithms.dqn import DQN
    from jaxgames.learn.runs.training import Run


def train(
    env: Env,
    side: str,
    opponent: Any = None,
    *,
    preset: str = "default",
    network: "nn.Module | None" = None,
    start: Any = None,
    out: Name | None = None,
    resume: bool = False,
    progress: bool = True,
    **settings: Any,
) -> "Run":
    """Train a DQN for one side against an opponent, given as for `match`, or a list of them.

    The opponent is by default `random`. `settings` are the fields of `Config`, and change those of
    one of the game's presets; sizes that are not given suit the device and the run's length.
    `network` is a Flax module that maps one observation to values shaped like the side's mask.
    `start` is a trained agent whose network to begin with. With `out`, the run is written to that
    new folder. `resume` takes it up again from its newest checkpoint, with the stored opponents
    and settings wherever none are given.
    """
    folder = as_folder(out)
    given = {"opponent": opponent, "preset": preset, "network": network, "start": start, **settings}
    stored = _stored_run(folder, resume)

    def learners(most_games: int | None) -> list["DQN"]:
        return [_learner(env, side, given, _Context(stored, most_games, folder is not None))]

    return _run(learners, folder, resume, progress)[0]


def self_play(
    env: Env,
    *,
    sides: Mapping[str, Settings] | None = None,
    out: Name | None = None,
    resume: bool = False,
    progress: bool = True,
    **settings: Any,
) -> dict[str, "Run"]:
    """Train both sides together, each against past versions of the other and scripted players.

    It takes the keywords of `train`, and `sides` holds any that are for one side alone. A side's
    `opponent` is by default all the scripted players. `out` gets a run folder for each side.
    """
    folder = as_folder(out)
    stored = [_stored_run(folder and folder / side, resume) for side in checked_env(env).sides]

    def learners(most_games: int | None) -> list["DQN"]:
        contexts = [_Context(own, most_games, folder is not None) for own in stored]
        return _rivals(env, sides or {}, settings, contexts)

    return dict(zip(env.sides, _run(learners, folder, resume, progress), strict=True))


def learner(env: Env, side: str, opponent: Any, **settings: Any) -> "DQN":
    """Return the learner that `train` runs for a new run."""
    return _learner(env, side, {"opponent": opponent, **settings}, _Context())


def rivals(env: Env, sides: Mapping[str, Settings], settings: Settings) -> list["DQN"]:
    """Return the two learners that `self_play` runs for a new run."""
    return _rivals(env, sides, settings, [_Context(), _Context()])


def evaluate(learner: Agent, opponent: Agent, games: int, seed: int) -> float:
    """Return side 0's mean score in a match between the two."""
    first = learner.side == learner.env.sides[0]
    agents = (learner, opponent) if first else (opponent, learner)
    return play_match(learner.env, agents, games, seed).mean


class _Context(NamedTuple):
    """What decides a learner beside the caller's keywords."""

    stored: "StoredRun | None" = None
    most_games: int | None = None  # that automatic sizes may have; by default the device decides
    has_folder: bool = True


class _Side(NamedTuple):
    """One side's keywords, resolved."""

    agent: "QAgent"
    opponents: list[Agent]
    config: Config
    preset: str

    def learner(self, rival: "QAgent | None" = None) -> "DQN":
        from jaxgames.learn.algorithms.dqn import DQN

        dqn = DQN.against(self.agent, self.opponents, self.config, rival)
        return replace(dqn, preset=self.preset)


def _run(
    learners: Callable[[int | None], list["DQN"]], out: Path | None, resume: bool, progress: bool
) -> list["Run"]:
    """Train, with smaller automatic sizes for as long as the device cannot hold them."""
    from jaxgames.api.resuming import upgrade_game_options
    from jaxgames.learn.runs import loop

    tried = learners(None)
    upgrade = partial(upgrade_game_options, tried[0].agent.env)
    while True:
        try:
            return loop.train(tried, evaluate, upgrade, out, resume, progress)
        except TooLargeError:  # raised before anything is written
            games = [dqn.config.games for dqn in tried]
            tried = learners(max(games) - 1)
            if [dqn.config.games for dqn in tried] == games:
                raise


def _stored_run(folder: Path | None, resume: bool) -> "StoredRun | None":
    from jaxgames.api.resuming import StoredRun

    if folder is None:
        return None
    check_local(folder)
    return StoredRun.find(folder) if resume else None


def _learner(env: Env, side: str, given: Settings, context: _Context) -> "DQN":
    return _resolve(checked_env(env), side, context, False, **given).learner()


def _rivals(
    env: Env, sides: Mapping[str, Settings], settings: Settings, contexts: list[_Context]
) -> list["DQN"]:
    for side in sides:
        checked_env(env).side_index(side)
    first, second = (
        _resolve(env, side, context, True, **{**settings, **sides.get(side, {})})
        for side, context in zip(checked_env(env).sides, contexts, strict=True)
    )
    if first.config.seeds != second.config.seeds:
        raise ValueError("both sides need the same number of seeds")
    return [first.learner(rival=second.agent), second.learner(rival=first.agent)]


def _resolve(
    env: Env,
    side: str,
    context: _Context,
    is_self_play: bool,
    /,
    opponent: Any = None,
    preset: str = "default",
    network: "nn.Module | None" = None,
    start: Any = None,
    **settings: Any,
) -> _Side:
    from jaxgames.learn.agent import settings_of, starting_from, untrained

    other, stored = env.sides[1 - env.side_index(side)], context.stored
    env = stored.env(env) if stored else env
    if isinstance(start, str | os.PathLike):
        start = agent(env, side, start, **({"network": network} if network else {}))
    given = ({} if start is None else settings_of(start)) | settings
    if stored:
        config = for_resumed_run(env, side, preset, given, stored.record)
    else:
        most_games = sizes.SIZES[-1 if preset == "gpu" or _is_on_accelerator() else 0].games
        most_games = min(most_games, context.most_games or most_games)
        config = for_new_run(env, side, preset, given, most_games)
        check_all_apply(config, settings, _unused(network, is_self_play, context.has_folder))

    player = untrained(env, side, config, network)
    if stored and config.network_each:  # format 1 gave players who move at once a shared network
        player = replace(player, network_each=stored.record["network_each"])
    player = player if start is None else starting_from(player, start)

    if stored and stored.record["side"] != side:
        stored = None  # its opponents are of no use, and its folder will refuse this side
    if opponent is None and stored and (opponents := stored.opponents(env, other)):
        return _Side(player, opponents, config, preset)
    if opponent is None:
        opponent = scripted(env, other) if is_self_play else "random"
    return _Side(player, _opponents(env, other, opponent, stored), config, preset)


def _is_on_accelerator() -> bool:
    return jax.default_backend() != "cpu"


def _unused(network: "nn.Module | None", is_self_play: bool, has_folder: bool) -> dict[str, str]:
    """Return the settings that a run cannot honour, each with the reason."""
    unused: dict[str, str] = {}
    if network is not None:
        unused |= dict.fromkeys(("hidden", "layer_norm", "bfloat16"), "the network is your own")
    if not is_self_play:
        unused["pool"] = "only self-play has a pool"
    if not has_folder:
        unused["checkpoint_every"] = "the run has no folder as out"
    return unused


def _opponents(env: Env, side: str, given: Any, stored: "StoredRun | None") -> list[Agent]:
    players = given if isinstance(given, list | tuple) else [given]
    if not players:
        raise ValueError("training needs at least one opponent")
    distinct = {id(player): player for player in players}  # repeats are one
    if stored:
        agents = stored.as_stored(env, side, list(distinct.values()))
    else:
        agents = [resolved(env, side, player) for player in distinct.values()]
    by_id = dict(zip(distinct, agents, strict=True))
    return [by_id[id(player)] for player in players]
