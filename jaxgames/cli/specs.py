"""Making the games and agents that are typed on the command line. `api.specs` parses them."""

import sys
from pathlib import Path

import jaxgames
from jaxgames.api.specs import is_import_path, parse, parse_agent


def make_env(spec: str) -> "jaxgames.Env":
    """Return the env for a game's name and options, such as `ms_pacman:level_limit=3000`."""
    name, options = parse(spec)
    if "mazes" in options and not Path(mazes := str(options["mazes"])).exists():
        return jaxgames.make(name, **{**options, "mazes": mazes.split("+")})  # several files
    return jaxgames.make(name, **options)


def make_agent(env: "jaxgames.Env", side: str, spec: str) -> "jaxgames.Agent":
    """Do as `jaxgames.agent`, and look for a `module.name` in the working folder too."""
    name, options = parse_agent(spec)
    # An installed command, unlike `python -m`, does not have the working folder on its path.
    if any(is_import_path(str(each)) for each in (name, *options.values())):
        sys.path.insert(0, str(Path.cwd()))
    return jaxgames.agent(env, side, spec)
