"""Run folders and weights files, within one process."""

import json
import shutil

import flax.linen as nn
import jax
import numpy as np
import pytest
import safetensors.numpy

import jaxgames
from jaxgames.learn import checkpoints
from jaxgames.learn.folder import read_config, read_metrics
from tests import toy
from tests.helpers import DATA, same

NIM = toy.Nim()
SETTINGS = {"games": 16, "batch_size": 16, "replay_size": 256, "chunk": 4, "hidden": (8,)}
SETTINGS |= {"checkpoint_every": 128, "evaluate_every": 128, "evaluation_games": 16}


def train(out, steps, side="first", **settings):
    return jaxgames.train(NIM, side, out=out, steps=steps, **SETTINGS | settings)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def outcome(folder):
    return [(folder / name).read_bytes() for name in ("agent.safetensors", "metrics.jsonl")]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    return folder, train(folder, 512)


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "copy")


def test_a_run_writes_its_files_and_loads_as_an_agent(finished):
    folder, run = finished
    assert read_metrics(folder) == run.metrics and read_config(folder)["settings"]["steps"] == 512
    assert [row["steps"] for row in run.metrics] == list(range(64, 513, 64))
    assert [row["steps"] for row in run.metrics if "evaluation_win_rate" in row] == [
        128,
        256,
        384,
        512,
    ]
    assert (folder / "curve.png").read_bytes().startswith(b"\x89PNG")
    assert checkpoints.stored(folder / "checkpoints") == [384, 512]
    for name in (folder, str(folder / "agent.safetensors")):
        assert same(jaxgames.agent(NIM, "first", name), run.agent)


def test_an_extended_run_equals_one_left_alone(finished, tmp_path):
    train(tmp_path, 150)
    assert train(tmp_path, 512, resume=True).metrics == finished[1].metrics
    assert outcome(tmp_path) == outcome(finished[0])


def test_an_existing_folder_is_never_overwritten(copy, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    before = contents(tmp_path)
    for out, resume in [
        (copy, False),
        (tmp_path, False),
        (tmp_path, True),
        (tmp_path / "notes.txt", False),
    ]:
        with pytest.raises(ValueError, match=r"already exists|is a file"):
            train(out, 512, resume=resume)
    assert contents(tmp_path) == before


def test_a_resume_names_the_settings_that_differ(copy):
    before = contents(copy)
    with pytest.raises(
        ValueError,
        match=r'side was "first", now "second".*seed was 0, now 1; settings.n_step was \d+, now 2',
    ):
        train(copy, 1024, side="second", resume=True, seed=1, n_step=2)
    assert contents(copy) == before


@pytest.mark.parametrize("damage", ["flip", "cut", "remove"])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(finished, copy, damage, capsys):
    files = contents(copy / "checkpoints" / "512")
    path = max(files, key=lambda path: len(files[path]) * (path.parent.name == "d"))
    path.write_bytes({"flip": files[path][:-9] + b"?" + files[path][-8:]}.get(damage, b""))
    if damage == "remove":
        path.unlink()
    train(copy, 512, resume=True)
    assert "checkpoint 512 is damaged; using the one before, 384" in capsys.readouterr().err
    assert outcome(copy) == outcome(finished[0])


def test_a_run_with_no_sound_checkpoint_is_left_as_it_is(copy):
    for path in copy.glob("checkpoints/*/checksums.json"):
        path.write_text("[")
    before = contents(copy)
    with pytest.raises(ValueError, match=r"every checkpoint .* is damaged"):
        train(copy, 1024, resume=True)
    assert contents(copy) == before


@pytest.mark.parametrize(
    "edit",
    [
        bytes.rstrip,
        lambda text: text + b'{"steps": 5',
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
    ],
    ids=["no last newline", "cut by a crash", "saved on Windows"],
)
def test_metrics_survive_a_crash_or_an_editor(finished, copy, edit):
    (copy / "metrics.jsonl").write_bytes(edit((copy / "metrics.jsonl").read_bytes()))
    assert read_metrics(copy) == finished[1].metrics


def test_a_trained_run_without_its_checkpoints_is_left_as_it_is(copy):
    shutil.rmtree(copy / "checkpoints")
    before = contents(copy)
    with pytest.raises(ValueError, match="trained agent but no checkpoint"):
        train(copy, 64, resume=True)
    assert contents(copy) == before


def test_tensorboard_gets_the_metrics(tmp_path):
    train(tmp_path, 64, tensorboard=True)
    (events,) = tmp_path.glob("tensorboard/seed-0/events.*")
    assert b"win_rate" in events.read_bytes()


def test_each_seed_gets_a_weights_file(tmp_path):
    run = train(tmp_path, 64, seed=3, seeds=2, evaluate_every=0)
    files = ["agent.safetensors", "seed-3.safetensors", "seed-4.safetensors"]
    loaded = [jaxgames.agent(NIM, "first", tmp_path / name) for name in files]
    assert same(loaded, [run.agent, *run.agents])


def test_a_users_module_trains_and_must_be_given_again_to_load(tmp_path):
    run = train(tmp_path, 64, network=nn.Dense(3))
    with pytest.raises(ValueError, match=r"holds a Dense; load it with .*network="):
        jaxgames.agent(NIM, "first", tmp_path)
    with pytest.raises(ValueError, match=r"params/bias has the shape \(3,\), and should have None"):
        jaxgames.agent(NIM, "first", tmp_path, network=nn.Dense(3, use_bias=False))
    assert same(jaxgames.agent(NIM, "first", tmp_path, network=nn.Dense(3)), run.agent)


@pytest.mark.parametrize(
    ("env", "side", "message"),
    [
        (NIM, "second", "holds weights for first in nim, not for second in nim"),
        (jaxgames.make("ghostbusters"), "ghost", "not for ghost in ghostbusters"),
        (toy.Nim(stones=5), "first", r"kernel has the shape \(20, 8\), and should have \(12, 8\)"),
    ],
)
def test_weights_for_something_else_are_refused_by_name(finished, env, side, message):
    with pytest.raises(ValueError, match=message):
        jaxgames.agent(env, side, finished[0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "has format 2, and this release reads formats up to 1"),
        ({"encoding_version": 2}, "needs version 2 of the encoding 'one_hot'"),
        ({"network": 5}, "damaged record"),
        (None, "not written by jaxgames"),
    ],
)
def test_a_record_that_we_cannot_honour_is_refused(copy, change, message):
    path = copy / "agent.safetensors"
    with safetensors.safe_open(path, "numpy") as file:
        record = json.loads(file.metadata()["jaxgames"])
    metadata = change and {"jaxgames": json.dumps(record | change)}
    safetensors.numpy.save_file(safetensors.numpy.load(path.read_bytes()), path, metadata)
    with pytest.raises(ValueError, match=message):
        jaxgames.agent(NIM, "first", path)


@pytest.mark.parametrize("length", [0, 7, 100, -1])
def test_a_cut_file_is_refused(copy, length):
    path = copy / "agent.safetensors"
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(ValueError, match=r"agent\.safetensors is cut short"):
        jaxgames.agent(NIM, "first", copy)


def test_a_newer_run_folder_is_refused(copy):
    (copy / "config.json").write_text(json.dumps(read_config(copy) | {"format": 2}))
    with pytest.raises(ValueError, match=r"config\.json has format 2"):
        train(copy, 1024, resume=True)


@pytest.mark.parametrize(
    "folder",
    sorted(p.parent for p in DATA.glob("runs-format-*/*/expected.json")),
    ids=lambda path: path.name,
)
def test_runs_stored_by_every_release_still_open(folder, tmp_path):
    record = read_config(folder)
    env, side = jaxgames.make(record["game"], **record["game_options"]), record["side"]
    agent = jaxgames.agent(env, side, folder)
    expected = json.loads((folder / "expected.json").read_text())
    state = env.start_at(expected["start"]) if "start" in expected else env.reset(jax.random.key(0))
    for action in expected["actions"]:
        state, _ = env.step(state, np.array(action), jax.random.key(0))
    values = agent.analyse((), env.view(state, side), jax.random.key(0)).values
    np.testing.assert_allclose(
        values[np.isfinite(values)], expected["values"], rtol=1e-2, atol=1e-3
    )

    settings = record["settings"] | {"steps": 2 * record["settings"]["steps"]}
    run = jaxgames.train(
        env, side, out=shutil.copytree(folder, tmp_path / "run"), resume=True, **settings
    )
    stored = read_metrics(folder)
    assert run.metrics[: len(stored)] == stored and len(run.metrics) == 2 * len(stored)
