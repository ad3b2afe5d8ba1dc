"""Reading a run folder before a run is set up, so that it keeps its settings and opponents."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from jaxgames.api.playing import agent, resolved
from jaxgames.core.agent import Agent
from jaxgames.core.env import Env
from jaxgames.core.options import options_of
from jaxgames.ghostbusters.board.tables import load_board
from jaxgames.ghostbusters.env import Ghostbusters
from jaxgames.io.compare import differences, with_stored_defaults
from jaxgames.io.describe import describe, describe_defaults
from jaxgames.io.formats import Record
from jaxgames.learn import weights
from jaxgames.learn.agent import NetworkAgent
from jaxgames.learn.networks import design_of
from jaxgames.learn.runs import hosts
from jaxgames.learn.runs.folder import CONFIG, parse_config
from jaxgames.learn.runs.store import opponent_file
from jaxgames.registry import agents_of


@dataclass(frozen=True)
class StoredRun:
    """The folder of a run that is to be resumed, and its `config.json`."""

    folder: Path
    record: Record

    @classmethod
    def find(cls, folder: Path) -> Self | None:
        """Return the run that a folder holds, if it holds one."""
        content = hosts.read_on_first_host(folder / CONFIG)
        return None if content is None else cls(folder, parse_config(folder / CONFIG, content))

    def env(self, given: Env) -> Env:
        """Return the env that the run was started with, where its map file now reads otherwise."""
        stored = self.record["game_options"]
        kept = upgrade_game_options(given, stored)
        if isinstance(given, Ghostbusters) and stored.get("board") not in (None, kept["board"]):
            reads_as_given = load_board(stored["board"]).passages == given.board.passages
            return replace(given, board=kept["board"]) if reads_as_given else given
        return given

    def opponents(self, env: Env, side: str) -> list[Agent] | None:
        """Make the opponents again, each as often as its share. None if one is a user's object."""
        try:
            made = [self._remake(env, side, described) for described in self.record["opponents"]]
        except LookupError:
            return None
        shares = self.record["shares"] or [1] * len(made)
        return [each for each, share in zip(made, shares, strict=True) for _ in range(share)]

    def as_stored(self, env: Env, side: str, players: Sequence[object]) -> list[Agent]:
        """Resolve distinct opponents, with the stored value of each option that is not given."""
        agents = [resolved(env, side, player) for player in players]
        for index, described in enumerate(self.record["opponents"][: len(agents)]):
            name, given = players[index], agents[index]
            is_bare_name = isinstance(name, str) and agents_of(env, side).get(name) is type(given)
            if is_bare_name and described["class"] == type(given).__name__:
                agents[index] = self._remake(env, side, described)
            else:
                agents[index] = with_stored_defaults(given, described)
        return agents

    def check_options(self, opponent: int, options: Record) -> None:
        """Refuse an opponent's option that was named with another value, even if its default."""
        for described in self.record["opponents"][opponent : opponent + 1]:
            plain = (name for name in options if isinstance(described.get(name), int | float))
            if found := differences(described, {name: options[name] for name in plain}):
                raise ValueError(f"cannot resume {self.folder}: the opponent's {'; '.join(found)}")

    def _remake(self, env: Env, side: str, described: Record) -> Agent:
        """Make an agent from its description, or raise a LookupError if that is not enough."""
        if described["class"] in NetworkAgent.classes:
            return self._trained(env, side, described)
        if described["class"] == "GuidedSearch":
            network, model = described["weights"]
            other = env.sides[1 - env.side_index(side)]
            parts = {"weights": self._remake(env, side, network)}
            parts["model"] = self._remake(env, other, model)
            kind = type(agent(env, side, "mcts", **parts))
            return agent(env, side, "mcts", **parts, **_options(kind, described))
        for name, factory in agents_of(env, side).items():
            if isinstance(factory, type) and factory.__name__ == described["class"]:
                return agent(env, side, name, **_options(factory, described))
        raise LookupError(described["class"])

    def _trained(self, env: Env, side: str, described: Record) -> Agent:
        """Load the run's own copy of a trained opponent, or the library's if that is the same."""
        file = opponent_file(self.folder, described)
        network = described["network"]
        stored_design = network.get("body", network).get("design")
        if stored_design is None:  # a user's module, which no file holds
            raise LookupError(network["class"])
        if (content := hosts.read_on_first_host(file)) is not None:
            with tempfile.NamedTemporaryFile() as copy:  # the other hosts may not see the folder
                copy.write(content)
                copy.flush()
                trained: Agent = weights.load_file(env, side, Path(copy.name), shown_as=file)
        elif "dqn" in agents_of(env, side):
            try:
                trained = agent(env, side, "dqn")
            except ValueError:  # it cannot play on this map, so it was not the opponent
                raise LookupError(file) from None
        else:
            raise LookupError(file)
        if isinstance(trained, NetworkAgent) and (design := design_of(trained.network)):
            design = replace(design, bfloat16=stored_design["bfloat16"])  # no file records this
            remade = trained.default_network(env, side, trained.encoding, design)
            trained = replace(trained, network=remade)
        if differences(described, describe(trained)):
            raise LookupError(file)
        return trained


def upgrade_game_options(env: Env, stored: Record) -> Record:
    """Return a run's game options as they would be stored today, with newer ones at default."""
    return env.upgrade_options(describe_defaults(env) | stored)


def _options(factory: type, described: Record) -> Record:
    """Return the described options of a class that are numbers, strings or tuples of those."""
    return {
        name: tuple(described[name]) if isinstance(default, tuple) else described[name]
        for name, default in options_of(factory).items()
        if name in described
        and isinstance(described[name] if default is None else default, int | float | str | tuple)
    }
