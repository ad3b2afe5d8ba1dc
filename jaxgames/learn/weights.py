"""Weights files: safetensors with a JSON record of what they are for. Loading runs no code."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from jaxgames.core.env import Env
from jaxgames.io.describe import describe_options
from jaxgames.io.files import write_atomically
from jaxgames.io.formats import Format, Record
from jaxgames.learn.agent import QAgent
from jaxgames.learn.networks import MLP, Design, default_network
from jaxgames.learn.runs.folder import AGENT

FORMAT = Format(
    fields={
        "game": str,
        "side": str,
        "encoding": str,
        "encoding_version": int,
        "network": dict,
        "network_each": bool,
        "reward": str,
        "discount": (int, float),
        "checksum": (str, type(None)),  # of the tensors and the rest of the record
    },
    migrations=(lambda record: {"checksum": None} | record,),
)
_RECORD = "jaxgames"  # one entry, since safetensors writes several in no fixed order

Tensors = dict[str, np.ndarray]


def describe(agent: QAgent) -> dict[str, Any]:
    """What an agent's weights are for, as JSON."""
    env, network = agent.env, agent.network
    shape: dict[str, Any] = {"module": type(network).__name__}
    if isinstance(network, MLP):
        shape = {"hidden": list(network.design.hidden), "layer_norm": network.design.layer_norm}
    return {
        "game": env.name,
        "game_options": describe_options(env),
        "needs": env.weights_need() or None,
        "side": agent.side,
        "encoding": agent.encoding,
        "encoding_version": env.encodings[agent.encoding].version,
        "network": shape,
        "network_each": agent.network_each,
        "reward": agent.reward,
        "discount": agent.discount,
    }


def save(agent: QAgent, path: str | Path) -> None:
    """Write an agent to a file."""
    tensors = {name: np.array(leaf, order="C") for name, leaf in _by_name(agent.weights).items()}
    record = FORMAT.stamp(describe(agent))
    metadata = {_RECORD: json.dumps(record | {"checksum": _checksum(record, tensors)})}
    write_atomically(Path(path).expanduser(), safetensors.numpy.save(tensors, metadata))


def load(env: Env, side: str, path: Path, network: nn.Module | None = None) -> QAgent:
    """Read a file or a run folder. A user's own network must be given again: files hold no code."""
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
) -> QAgent:
    """Read a weights file. Errors name it, or `shown_as` if it is a copy of that."""
    path = shown_as or file
    record, tensors = _read(file, path)
    try:
        agent = _described(env, side, record, network)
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
    return replace(agent, weights=weights)


def _read(file: Path, path: Path) -> tuple[Record, Tensors]:
    """Return a file's record and tensors if they are sound. Errors name `path`."""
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


def _described(env: Env, side: str, record: dict[str, Any], network: nn.Module | None) -> QAgent:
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
    if network is None and "module" in record["network"]:
        module = record["network"]["module"]
        raise ValueError(f"holds a {module}; load it with jaxgames.agent(..., network={module}())")
    if network is None:
        design = Design(tuple(record["network"]["hidden"]), record["network"]["layer_norm"])
        network = default_network(env, side, name, design)
    aim = record["reward"], record["discount"]
    return QAgent(env, side, name, network, None, *aim, record["network_each"])


def _by_name(weights: Any) -> dict[str, Any]:
    leaves = jax.tree.leaves_with_path(weights)
    return {jax.tree_util.keystr(path, simple=True, separator="/"): leaf for path, leaf in leaves}
