"""The commands. Each dataclass is a command's flags and help, and calling it runs the command."""

import dataclasses
import inspect
import json
import math
import re
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import tyro
from tyro.conf import Positional

import jaxgames
from jaxgames.cli.specs import make_agent, make_env, spelled
from jaxgames.core.options import one_of, options_of, whole_number
from jaxgames.io.files import check_local

Device = Literal["auto", "cpu", "gpu"]


@dataclass(frozen=True)
class Match:
    """Play two agents against each other, and print side 0's mean score with its 95% interval."""

    game: Positional[str]
    """ms_pacman, ghostbusters or scotland_yard, with any options: ms_pacman:level_limit=3000"""
    agent0: Positional[str]
    """Ms Pac-Man or the ghost: a name, a path or module.name, then :option=value,..."""
    agent1: Positional[str]
    """the ghost team or the busters, in the same form"""
    games: int = 1024
    """how many to play, each to its end"""
    seed: int = 0
    """the seed of all randomness"""
    device: Device = "auto"
    """where to play; auto chooses by the size of the job"""
    json: bool = False
    """print one JSON object"""

    def __call__(self) -> None:
        from jaxgames.api.playing import resolved
        from jaxgames.arena.match import play_match

        env, specs = make_env(self.game), (self.agent0, self.agent1)
        first, second = (
            resolved(env, side, make_agent(env, side, spec))
            for side, spec in zip(env.sides, specs, strict=True)
        )
        agents = first, second
        result = play_match(env, agents, self.games, self.seed, True, self.device, logged=False)
        low, high = (end if math.isfinite(end) else None for end in result.interval)
        record = {
            "games": self.games,
            "mean": result.mean,
            "low": low,
            "high": high,
            "mean_length": float(result.lengths.mean()),
            "truncated": int(result.truncated.sum()),
            "game": self.game,
            "agents": dict(zip(env.sides, specs, strict=True)),
            "seed": self.seed,
        } | ({"trained_seeds": result.trained_seeds} if result.trained_seeds else {})
        _print_once(json.dumps(record) if self.json else str(result))


@dataclass(frozen=True)
class Tournament:
    """Play every listed agent of one side against every one of the other, and print the table."""

    game: Positional[str]
    """ms_pacman, ghostbusters or scotland_yard, with any options"""
    agents0: Annotated[tuple[str, ...], tyro.conf.arg(aliases=["--pacman", "--ghost"])] = ()
    """the rows: agents for Ms Pac-Man or the ghost; by default the scripted ones"""
    agents1: Annotated[tuple[str, ...], tyro.conf.arg(aliases=["--ghosts", "--busters"])] = ()
    """the columns: agents for the ghost team or the busters; by default the same"""
    games: int = 32
    """in each match"""
    seed: int = 0
    """the seed of every match"""
    device: Device = "auto"
    """where to play; auto chooses by the size of the job"""
    out: Path | None = None
    """the folder for the CSV and the heat map; the same command carries on where it stopped"""
    typed: tyro.conf.Suppress[tuple[str, ...]] = ()  # the names of the flags that were given

    def __call__(self) -> None:
        from jaxgames.registry import scripted

        env, entrants = make_env(self.game), []
        for side in {"pacman", "ghosts", "ghost", "busters"}.intersection(self.typed):
            env.side_index(side)  # --ghosts for --ghost would name the other side
        for side, specs in zip(env.sides, (self.agents0, self.agents1), strict=True):
            quick = scripted(env, side)[::-1]
            entrants.append({spec: make_agent(env, side, spec) for spec in specs or quick})
        label = re.sub(r"[^\w.=]+", "-", f"{self.game}-{self.games}-games-seed-{self.seed}")
        out = self.out or Path("runs", f"tournament-{label}")
        print(
            jaxgames.tournament(
                env, entrants[0], entrants[1], self.games, self.seed, out, True, self.device
            )
        )
        print(f"saved in {out}", file=sys.stderr)


@dataclass(frozen=True)
class Watch:
    """Write a GIF of one game of a match, or of a recording."""

    game: Positional[str]
    """a game with any options, or the file of a recording"""
    agent0: Positional[str] = ""
    """as for match"""
    agent1: Positional[str] = ""
    """as for match"""
    seed: int = 0
    """the seed of the match"""
    number: int = 0
    """which of its games, from 0"""
    side: str | None = None
    """show only what this side knows"""
    every: int = 1
    """steps from one frame to the next"""
    out: Path | None = None
    """the GIF; by default under runs/, named by the time"""
    save: Path | None = None
    """also write the recording to this file"""
    device: Device = "auto"
    """where the agents think; auto is the CPU, which is quicker for one game"""

    def __call__(self) -> None:
        recorded = Path(self.game).is_file() or self.game.lower().endswith(".npz")
        if [bool(self.agent0), bool(self.agent1)] != [not recorded] * 2:
            raise ValueError(
                f"watch takes a game and two agents, or the file of a recording; got {self.game}"
            )
        whole_number("every", self.every, 1)
        out = _writable(
            self.out or Path("runs", f"game-{time.strftime('%Y%m%d-%H%M%S')}.gif"), ".gif"
        )
        save = self.save and _writable(self.save, ".npz")
        if recorded:
            recording = jaxgames.load_recording(self.game)
        else:
            env, specs = make_env(self.game), (self.agent0, self.agent1)
            env.side_index(self.side or env.sides[0])
            first, second = (make_agent(env, *each) for each in zip(env.sides, specs, strict=True))
            recording = jaxgames.record(
                env, first, second, self.seed, self.number, True, self.device
            )
        if save:
            recording.save(save)
        recording.replay(self.side, every=self.every).save(out)
        print(recording, file=sys.stderr)
        print(out)


@dataclass(frozen=True)
class Play:
    """Play against an agent in the terminal: Ms Pac-Man, or either side of Ghostbusters."""

    game: Positional[str]
    """ms_pacman, ghostbusters or scotland_yard, with any options"""
    side: str = ""
    """yours; by default the first"""
    opponent: str = ""
    """a name, a path or module.name, then :option=value,...; by default the best scripted one"""
    seed: int | None = None
    """the seed of all randomness; by default a new one"""
    save: Path | None = None
    """write the recording to this file, also if you quit"""
    device: Device = "auto"
    """where the agents think; auto is the CPU, which is quicker for one game"""

    def __call__(self) -> None:
        from jaxgames.arena.live import LiveGame
        from jaxgames.cli import arcade, prompts
        from jaxgames.registry import scripted

        env = make_env(self.game)
        side, save = self.side or env.sides[0], self.save and _writable(self.save, ".npz")
        ways = {"pacman": arcade.play, "ghost": prompts.play, "busters": prompts.play}
        other = env.sides[1 - env.side_index(side)]
        play = ways[one_of("side for a person", side, [s for s in ways if s in env.sides])]
        opponent = make_agent(env, other, self.opponent or scripted(env, other)[0])
        game = LiveGame(env, side, opponent, self.seed, self.device)
        print(f"playing on the {game.device.platform}", file=sys.stderr)
        try:
            play(game)
        finally:
            if save and len(recording := game.recording()):
                recording.save(save)


@dataclass(frozen=True)
class Agents:
    """List the agents of each game, with their options and defaults."""

    game: Positional[str] = ""
    """list only this game's"""

    def __call__(self) -> None:
        from jaxgames.registry import playable
        from jaxgames.search.guided import GuidedSearch

        for env in map(make_env, [self.game] if self.game else jaxgames.games()):
            print(env.name, *_options(type(env), indent=4), sep="\n")
            for side in env.sides:
                print(f"  {side}")
                for name, factory in playable(env, side).items():
                    print(
                        f"    {name:15}{_summary(factory)}", *_options(factory, indent=21), sep="\n"
                    )
        print(_summary(GuidedSearch), *_options(GuidedSearch, indent=21), sep="\n")


@dataclass(frozen=True)
class Bench:
    """Time the library on this machine."""

    game: tuple[str, ...] = ()
    """games to time, with any options or maps: ms_pacman:mazes=mine.txt; by default ours"""
    only: tuple[str, ...] = ()
    """run the benchmarks whose names hold one of these phrases; by default a selection"""
    games: tuple[int, ...] = ()
    """the sizes of a batch; by default one, and for step and rollout 1 to 16,384 or a million"""
    all: bool = False
    """every benchmark at every size, also on a map that is not ours; this takes hours"""
    minutes: float = 0
    """begin no benchmark after so long; by default 7 for the selection, and otherwise no limit"""
    out: Path | None = None
    """a new folder for bench.json and scaling.png; by default under runs/, named by the time"""
    json: bool = False
    """print one JSON object"""

    def __call__(self) -> None:
        import jax

        from jaxgames.bench import report, run
        from jaxgames.bench.scene import Scene

        out = (self.out or Path("runs", f"bench-{time.strftime('%Y%m%d-%H%M%S')}")).expanduser()
        check_local(out)
        if out.is_file() or any(out.glob("*")):
            raise ValueError(f"{out} already exists; choose another folder")
        if not self.minutes >= 0:
            raise ValueError(f"minutes must be a number from 0, got {self.minutes}")
        jax.config.update("jax_enable_compilation_cache", False)
        scenes = [Scene(spec, make_env(spec)) for spec in self.game]
        cases = run.plan(scenes, self.only, self.games, self.all)
        minutes = self.minutes or (math.inf if self.all or self.only or self.games else 7)
        lines = sys.stderr if self.json else sys.stdout
        record = report.report(run.measure(cases, 60 * minutes), out, lines)
        print(f"saved in {out}", file=sys.stderr)
        if self.json:
            print(json.dumps(record))


def _writable(path: Path, suffix: str) -> Path:
    """Check a file's name before the work that fills it, and make its folder."""
    check_local(path := path.expanduser())
    if path.suffix.lower() != suffix or path.is_dir():
        raise ValueError(f"{path} must be the name of a {suffix} file")
    if path.exists() and suffix != ".gif":  # a film can be made again, and a person's game cannot
        raise ValueError(f"{path} already exists; choose another name")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _summary(factory: object) -> str:
    return " ".join((inspect.getdoc(factory) or "").split("\n\n")[0].split())


def _options(factory: object, indent: int) -> list[str]:
    fields = dataclasses.fields(factory) if dataclasses.is_dataclass(factory) else ()
    helps = {each.name: each.metadata.get("help", "") for each in fields}
    defaults = options_of(factory) if callable(factory) else {}
    return [
        f"{' ' * indent}{f'{name}={spelled(default)}':23} {helps.get(name, '')}"
        for name, default in defaults.items()
    ]


def _print_once(text: str) -> None:
    if sys.modules["jax"].process_index() == 0:
        print(text)
