"""Weights files: safetensors with a JSON record of what they are for. Loading runs no code."""

import hashlib
import json
import os
from dataclasses import fields, replace
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from jaxgames.core.env import Env
from jaxgames.io.describe import describe_options
from jaxgames.io.files import check_local, write_atomically
from jaxgames.io.formats import Format, Record
from jaxgames.learn.agent import NetworkAgent
from jaxgames.learn.migrations import weights_from_format_1
from jaxgames.learn.networks import Design, design_of
from jaxgames.ops.types import Params

AGENT = "agent.safetensors"  # the name of a run folder's weights file

FORMAT = Format(
    fields={
        "game": str,
        "side": str,
        "encoding": str,
        "encoding_version": int,
        "agent": dict,  # its class, and the fields that the class adds to `NetworkAgent`
        "network": dict,
        "network_each": bool,
        "reward": str,
        "discount": (int, float),
        "checksum": (str, type(None)),  # of the tensors and the rest of the record
    },
    migrations=(weights_from_format_1,),
)
_RECORD = "jaxgames"  # one entry, since safetensors writes several in no fixed order
_COMMON_FIELDS = frozenset(field.name for field in fields(NetworkAgent))

type Tensors = dict[str, np.ndarray]


def describe(agent: NetworkAgent) -> Record:
    """Return the JSON record of what an agent's weights are for, and of how to make it again."""
    env = agent.env
    network: Record = {"module": type(agent.network).__name__}
    if design := design_of(agent.network):
        network = {"hidden": list(design.hidden), "layer_norm": design.layer_norm}
        network |= {"flatten": True} if design.flatten else {}
    own_fields = {
        name: value
        for name, value in vars(agent).items()
        if name not in _COMMON_FIELDS and isinstance(value, int | float | str)
    }
    return {
        "game": env.name,
        "game_options": describe_options(env),
        "needs": env.weights_need() or None,
        "side": agent.side,
        "encoding": agent.encoding,
        "encoding_version": env.encodings[agent.encoding].version,
        "agent": {"class": type(agent).__name__, **own_fields},
        "network": network,
        "network_each": agent.network_each,
        "reward": agent.reward,
        "discount": agent.discount,
    }


def save(agent: NetworkAgent, path: str | os.PathLike[str]) -> None:
    """Write a trained agent to a file, as `agent.save(path)` does."""
    if not isinstance(agent, NetworkAgent) or agent.weights is None:
        raise ValueError(f"only a trained agent has weights to save, got {agent!r}")
    if not Path(path).expanduser().parent.is_dir() or Path(path).expanduser().is_dir():
        check_local(Path(path))
        raise ValueError(f"cannot save as {path}: give the name of a file in a folder that exists")
    tensors = {name: np.array(leaf, order="C") for name, leaf in _by_name(agent.weights).items()}
    record = FORMAT.stamp(describe(agent))
    metadata = {_RECORD: json.dumps(record | {"checksum": _checksum(record, tensors)})}
    write_atomically(Path(path).expanduser(), safetensors.numpy.save(tensors, metadata))


def load(env: Env, side: str, path: Path, network: nn.Module | None = None) -> NetworkAgent:
    """Return the agent in a weights file or a run folder.

    Args:
        env: The game, which must suit the one that the agent was trained on.
        side: The side that the agent plays.
        path: A weights file, a run folder, or the folder of a run of self-play.
        network: The user's own Flax module, if it was trained with one. Files hold no code.
    """
    seeds = []
    if path.is_dir():
        path = path / side if (path / side / AGENT).is_file() else path  # a folder of self-play
        if not (path / AGENT).is_file():
            raise ValueError(f"{path} has no {AGENT}, so it is no run folder or has not saved yet")
        names = (file.stem.removeprefix("seed-") for file in path.glob("seed-*.safetensors"))
        path, seeds = path / AGENT, [int(name) for name in names if name.isdecimal()]
    return replace(load_file(env, side, path, network), seed_of_run=min(seeds, default=None))


def load_file(
    env: Env,
    side: str,
    file: Path,
    network: nn.Module | None = None,
    shown_as: Path | None = None,
) -> NetworkAgent:
    """Return the agent in a weights file. Errors name `shown_as` if the file is a copy of that."""
    path = shown_as or file
    record, tensors = _read(file, path)
    try:
        agent = _make_agent(env, side, record, network)
    except (KeyError, TypeError) as error:
        raise ValueError(f"{path} has a damaged record: {error!r}") from None
    except ValueError as error:
        raise ValueError(f"{path} {error}") from None

    expected = jax.eval_shape(agent.fresh_weights, jax.random.key(0))
    shapes = {name: leaf.shape for name, leaf in _by_name(expected).items()}
    found = {name: tensor.shape for name, tensor in tensors.items()}
    for name in sorted(shapes | found):
        if shapes.get(name) != found.get(name):
            raise ValueError(
                f"{path} does not fit this network and game: {name} has the shape "
                f"{found.get(name)}, and should have {shapes.get(name)}"
            )
    leaves = [jnp.asarray(tensors[name]) for name in shapes]
    weights = jax.tree.unflatten(jax.tree.structure(expected), leaves)
    return agent.with_weights(weights)


def _read(file: Path, path: Path) -> tuple[Record, Tensors]:
    """Return a file's record and tensors if they are undamaged. Errors name `path`."""
    try:
        with safe_open(file, "numpy") as opened:
            text = (opened.metadata() or {}).get(_RECORD)
            tensors = {name: opened.get_tensor(name) for name in opened.keys()}  # noqa: SIM118
    except (SafetensorError, TypeError) as error:
        raise ValueError(f"{path} is cut short or is no safetensors file ({error})") from None
    if text is None:
        raise ValueError(f"{path} is damaged, or was not written by jaxgames")
    record = FORMAT.parse(path, text)
    for name, tensor in tensors.items():
        if not np.isfinite(tensor).all():
            raise ValueError(f"{path} is damaged: {name} holds NaN or infinity")
    if record["checksum"] not in (None, _checksum(json.loads(text), tensors)):
        raise ValueError(f"{path} is damaged: its content does not match its checksum")
    return record, tensors


def _checksum(record: Record, tensors: Tensors) -> str:
    rest = {name: value for name, value in record.items() if name != "checksum"}
    digest = hashlib.sha256(json.dumps(rest, sort_keys=True).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {tensor.shape}".encode() + tensor.tobytes())
    return digest.hexdigest()


def _make_agent(env: Env, side: str, record: Record, network: nn.Module | None) -> NetworkAgent:
    """Return the agent of a record, with no weights. An error's text follows the file's name."""
    if (record["game"], record["side"]) != (env.name, side):
        held = f"{record['side']} in {record['game']}"
        raise ValueError(f"holds weights for {held}, not for {side} in {env.name}")
    needed = record.get("needs")
    if needed and (reason := env.weights_mismatch(needed, record["game_options"])):
        raise ValueError(reason)
    name, version = record["encoding"], record["encoding_version"]
    if name not in env.encodings or env.encodings[name].version != version:
        raise ValueError(
            f"needs version {version} of the encoding {name!r}, which {env.name} lacks"
        )
    own_fields = dict(record["agent"])
    class_name = own_fields.pop("class")
    if class_name not in NetworkAgent.classes:
        raise ValueError(f"holds a {class_name}; import the module that defines that class first")
    agent_class = NetworkAgent.classes[class_name]
    if network is None and "module" in record["network"]:
        module = record["network"]["module"]
        raise ValueError(f"holds a {module}; load it with jaxgames.agent(..., network={module}())")
    if network is None:
        stored = record["network"]
        design = Design(tuple(stored["hidden"]), stored["layer_norm"], flatten="flatten" in stored)
        network = agent_class.default_network(env, side, name, design)
    training = {key: record[key] for key in ("reward", "discount", "network_each")}
    return agent_class(env, side, name, network, None, **training, **own_fields)


def _by_name(weights: Params) -> dict[str, jax.Array]:
    """Return a network's arrays by their paths, such as "params/Dense_0/kernel"."""
    leaves = jax.tree.leaves_with_path(weights)
    return {jax.tree_util.keystr(path, simple=True, separator="/"): leaf for path, leaf in leaves}
