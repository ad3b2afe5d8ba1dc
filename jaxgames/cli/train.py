"""The `train` command."""

import dataclasses
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import tyro
from tyro.conf import Positional

import jaxgames
from jaxgames.api.specs import is_import_path, parse
from jaxgames.cli.specs import make_agent, make_env
from jaxgames.learn.algorithms.dqn_config import Config

if TYPE_CHECKING:
    from jaxgames.api.resuming import StoredRun

# The fields of `Config`, unchecked: those that were not typed will come from the preset.
Settings: Any = dataclasses.make_dataclass(
    "Settings",
    [
        (each.name, each.type, field(default=each.default, metadata=each.metadata))
        for each in dataclasses.fields(Config)
    ],
    namespace={"__doc__": f"{Config.__doc__} A preset or a GPU may have other defaults."},
    frozen=True,
)


@dataclass(frozen=True)
class Train:
    """Train an agent for one side, or for both by self-play, and write a run folder."""

    game: Positional[str]
    """ms_pacman, ghostbusters or scotland_yard, with any options"""
    side: str = ""
    """the side that learns; by default the first"""
    opponent: tuple[str, ...] = ()
    """one or more of: a name, a path or module.name, then :option=value,...; by default random"""
    algorithm: str = ""
    """dqn, which is the default, or module.Class; then any :setting=value,... that has no flag"""
    self_play: bool = False
    """train both sides, against each other's past versions and the scripted players"""
    preset: str = "default"
    """the settings to begin from: default, gpu for a long run at a GPU's sizes, or report"""
    start: str | None = None
    """a trained agent whose weights to begin with, such as dqn"""
    out: Path | None = None
    """a new folder for the run; by default under runs/, named by the time"""
    resume: bool = False
    """go on with the run in --out, with its own settings; a larger --steps extends it"""
    settings: Annotated[Settings, tyro.conf.arg(name="")] = field(default_factory=Settings)
    typed: tyro.conf.Suppress[tuple[str, ...]] = ()  # the names of the flags that were given

    def __call__(self) -> None:
        from jaxgames.api.resuming import StoredRun

        env = make_env(self.game)
        if self.resume and self.out is None:
            raise ValueError("--resume needs the run's folder as --out")
        if self.self_play and (self.side or self.opponent):
            raise ValueError("--self-play trains both sides, so it takes no --side or --opponent")
        stored = StoredRun.find(self.out.expanduser()) if self.resume and self.out else None
        same_game = stored and stored.record["side"] in env.sides
        side = self.side or (stored.record["side"] if stored and same_game else env.sides[0])
        label = "self-play" if self.self_play else side
        out = self.out or Path("runs", f"{env.name}-{label}-{time.strftime('%Y%m%d-%H%M%S')}")
        given = self._algorithm_and_settings()
        given |= {"preset": self.preset, "start": self.start, "out": out, "resume": self.resume}
        if self.self_play:
            jaxgames.self_play(env, **given)
        else:
            jaxgames.train(env, side, self._opponents(env, side, stored) or None, **given)
        if sys.modules["jax"].process_index() == 0:
            print(out)

    def _algorithm_and_settings(self) -> dict[str, Any]:
        """Return the algorithm, with the settings that were typed as flags or after its name."""
        name, written = parse(self.algorithm)
        flags = {key: value for key, value in vars(self.settings).items() if key in self.typed}
        for repeated in written.keys() & flags.keys():
            raise ValueError(f"{repeated} was given twice: in --algorithm and as a flag")
        if is_import_path(name):  # an installed command lacks the working folder on its path
            sys.path.insert(0, str(Path.cwd()))
        return {**written, **flags, "algorithm": name or None}

    def _opponents(
        self, env: "jaxgames.Env", side: str, stored: "StoredRun | None"
    ) -> list["str | jaxgames.Agent"]:
        """Make the opponents. A bare name stays a name, so a resumed run keeps its options."""
        from jaxgames.registry import agents_of

        other = env.sides[1 - env.side_index(side)]
        made: dict[str, str | jaxgames.Agent] = {}
        for index, spec in enumerate(dict.fromkeys(self.opponent)):
            made[spec] = spec if spec in agents_of(env, other) else make_agent(env, other, spec)
            if stored and not Path(spec).exists():
                stored.check_options(index, parse(spec)[1])
        return [made[spec] for spec in self.opponent]
