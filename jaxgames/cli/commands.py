"""Every command but `train`.

A command is a dataclass. Its fields are the flags, its docstrings are the text of `--help`, and
calling it runs it. Whatever needs JAX is imported only then, so that `--help` stays quick.
"""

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
from jaxgames.api.specs import format_value
from jaxgames.cli.specs import make_agent, make_env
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
        import jax

        from jaxgames.arena.match import play_match

        env = make_env(self.game)
        agents = _make_agents(env, self.agent0, self.agent1)
        result = play_match(
            env, agents, self.games, self.seed, progress=True, device=self.device, logged=False
        )
        if jax.process_index() == 0:
            print(self._as_json(result) if self.json else result)

    def _as_json(self, result: "jaxgames.MatchResult") -> str:
        # One game has an infinite interval, which JSON cannot hold.
        low, high = (end if math.isfinite(end) else None for end in result.interval)
        record: dict[str, object] = {
            "games": self.games,
            "mean": result.mean,
            "low": low,
            "high": high,
            "mean_length": float(result.lengths.mean()),
            "truncated": int(result.truncated.sum()),
            "game": self.game,
            "agents": dict(zip(result.sides, (self.agent0, self.agent1), strict=True)),
            "seed": self.seed,
        }
        if result.trained_seeds:
            record["trained_seeds"] = result.trained_seeds
        return json.dumps(record)


@dataclass(frozen=True)
class Tournament:
    """Play every listed agent of one side against every one of the other, and print the table."""

    game: Positional[str]
    """ms_pacman, ghostbusters or scotland_yard, with any options"""
    agents0: Annotated[tuple[str, ...], tyro.conf.arg(aliases=["--pacman", "--ghost"])] = ()
    """the rows: agents for Ms Pac-Man or the ghost; by default the scripted ones"""
    agents1: Annotated[tuple[str, ...], tyro.conf.arg(aliases=["--ghosts", "--busters"])] = ()
    """the columns: agents for the ghost team or the busters; by default the scripted ones"""
    games: int = 32
    """how many to play in each match"""
    seed: int = 0
    """the seed of every match"""
    device: Device = "auto"
    """where to play; auto chooses by the size of the job"""
    out: Path | None = None
    """the folder for the CSV and the heat map; the same command carries on where it stopped"""
    typed: tyro.conf.Suppress[tuple[str, ...]] = ()  # the names of the flags that were given

    def __call__(self) -> None:
        from jaxgames.registry import scripted

        env = make_env(self.game)
        for side in {"pacman", "ghosts", "ghost", "busters"}.intersection(self.typed):
            env.side_index(side)  # --ghosts for --ghost would name the other side

        def entrants(side: str, specs: tuple[str, ...]) -> dict[str, "jaxgames.Agent"]:
            weakest_first = scripted(env, side)[::-1]
            return {spec: make_agent(env, side, spec) for spec in specs or weakest_first}

        rows, columns = entrants(env.sides[0], self.agents0), entrants(env.sides[1], self.agents1)
        label = re.sub(r"[^\w.=]+", "-", f"{self.game}-{self.games}-games-seed-{self.seed}")
        out = self.out or Path("runs", f"tournament-{label}")
        table = jaxgames.tournament(
            env, rows, columns, self.games, self.seed, out, progress=True, device=self.device
        )
        print(table)
        print(f"saved in {out}", file=sys.stderr)


@dataclass(frozen=True)
class Watch:
    """Write a GIF of one game of a match, or of a recording."""

    game: Positional[str]
    """a game with any options, or the file of a recording"""
    agent0: Positional[str] = ""
    """the first side's agent, as for match; a recording takes none"""
    agent1: Positional[str] = ""
    """the second side's agent, as for match; a recording takes none"""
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
        is_recording = Path(self.game).is_file() or self.game.lower().endswith(".npz")
        agents_given = bool(self.agent0) + bool(self.agent1)
        if agents_given != (0 if is_recording else 2):
            raise ValueError(
                f"watch takes a game and two agents, or the file of a recording; got {self.game}"
            )
        whole_number("every", self.every, 1)
        out = _prepare_output(self.out or Path("runs", f"game-{_timestamp()}.gif"), ".gif")
        save = self.save and _prepare_output(self.save, ".npz")
        recording = jaxgames.load_recording(self.game) if is_recording else self._play()
        if save:
            recording.save(save)
        recording.replay(self.side, every=self.every).save(out)
        print(recording, file=sys.stderr)
        print(out)

    def _play(self) -> "jaxgames.Recording":
        env = make_env(self.game)
        if self.side:
            env.side_index(self.side)  # refuses a wrong side before the game is played
        agents = _make_agents(env, self.agent0, self.agent1)
        return jaxgames.record(
            env, *agents, self.seed, self.number, progress=True, device=self.device
        )


@dataclass(frozen=True)
class Play:
    """Play against an agent in the terminal: Ms Pac-Man, or either side of Ghostbusters."""

    game: Positional[str]
    """ms_pacman, ghostbusters or scotland_yard, with any options"""
    side: str = ""
    """the side that you play; by default the first"""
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
        from jaxgames.arena.placement import kind_of
        from jaxgames.cli import arcade, prompts
        from jaxgames.registry import scripted

        env = make_env(self.game)
        side = self.side or env.sides[0]
        save = self.save and _prepare_output(self.save, ".npz")
        interfaces = {"pacman": arcade.play, "ghost": prompts.play, "busters": prompts.play}
        other = env.sides[1 - env.side_index(side)]
        playable_sides = [each for each in interfaces if each in env.sides]
        play = interfaces[one_of("side for a person", side, playable_sides)]
        opponent = make_agent(env, other, self.opponent or scripted(env, other)[0])
        game = LiveGame(env, side, opponent, self.seed, self.device)
        print(f"playing on the {kind_of(game.device)}", file=sys.stderr)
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
            print(env.name, *_option_lines(type(env), indent=4), sep="\n")
            for side in env.sides:
                print(f"  {side}")
                for name, factory in playable(env, side).items():
                    heading = f"    {name:15}{_summary(factory)}"
                    print(heading, *_option_lines(factory, indent=21), sep="\n")
        print(_summary(GuidedSearch), *_option_lines(GuidedSearch, indent=21), sep="\n")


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

        out = (self.out or Path("runs", f"bench-{_timestamp()}")).expanduser()
        check_local(out)
        if out.is_file() or any(out.glob("*")):
            raise ValueError(f"{out} already exists; choose another folder")
        if not self.minutes >= 0:
            raise ValueError(f"minutes must be a number from 0, got {self.minutes}")
        jax.config.update("jax_enable_compilation_cache", False)  # compiling is timed too
        scenes = [Scene(spec, make_env(spec)) for spec in self.game]
        cases = run.plan(scenes, self.only, self.games, self.all)
        is_selection = not (self.all or self.only or self.games)
        minutes = self.minutes or (7 if is_selection else math.inf)
        lines = sys.stderr if self.json else sys.stdout
        record = report.report(run.measure(cases, 60 * minutes), out, lines)
        print(f"saved in {out}", file=sys.stderr)
        if self.json:
            print(json.dumps(record))


def _make_agents(
    env: "jaxgames.Env", first: str, second: str
) -> tuple["jaxgames.Agent", "jaxgames.Agent"]:
    return make_agent(env, env.sides[0], first), make_agent(env, env.sides[1], second)


def _timestamp() -> str:
    return time.strftime("%Y%m%d-%H%M%S")


def _prepare_output(path: Path, suffix: str) -> Path:
    """Check a file's name before the work that fills it, make its folder, and return its path."""
    check_local(path := path.expanduser())
    if path.suffix.lower() != suffix or path.is_dir():
        raise ValueError(f"{path} must be the name of a {suffix} file")
    if path.exists() and suffix != ".gif":  # a film can be made again, and a person's game cannot
        raise ValueError(f"{path} already exists; choose another name")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _summary(factory: object) -> str:
    """Return the first paragraph of a docstring, on one line."""
    return " ".join((inspect.getdoc(factory) or "").split("\n\n")[0].split())


def _option_lines(factory: object, indent: int) -> list[str]:
    """Return a line for each option of a game or an agent, with its default and its help."""
    fields = dataclasses.fields(factory) if dataclasses.is_dataclass(factory) else ()
    helps = {each.name: each.metadata.get("help", "") for each in fields}
    defaults = options_of(factory) if callable(factory) else {}
    return [
        f"{' ' * indent}{f'{name}={format_value(default)}':23} {helps.get(name, '')}"
        for name, default in defaults.items()
    ]
