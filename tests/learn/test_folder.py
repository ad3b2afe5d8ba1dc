"""Run folders and weights files, within one process."""

import errno
import fcntl
import json
import os
import shutil

import flax.linen as nn
import jax
import numpy as np
import pytest
import safetensors.numpy

import jaxgames
from jaxgames.learn import weights
from jaxgames.learn.runs import checkpoints
from jaxgames.learn.runs.folder import read_config
from jaxgames.learn.runs.metrics import read_metrics
from tests import toy
from tests.helpers import DATA, same
from tests.learn import common
from tests.learn.common import NIM, outcome

SETTINGS = {"anneal_steps": 512, "checkpoint_every": 128}
SETTINGS |= {"evaluate_every": 128, "evaluation_games": 16, "progress": True}


def train(out, steps, side="first", **settings):
    return common.train(steps, side, out=out, **SETTINGS | settings)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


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
    evaluated = [row["steps"] for row in run.metrics if "evaluation_win_rate" in row]
    assert evaluated == [128, 256, 384, 512]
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
    assert jaxgames.agent(NIM, "first", tmp_path).seed_of_run == 3


def test_a_users_module_trains_and_must_be_given_again_to_load(tmp_path):
    run = train(tmp_path, 64, network=nn.Dense(3), evaluate_every=0)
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
        ({"format": 99}, "has format 99, and this release reads formats up to 2"),
        ({"discount": 0.5}, "does not match its checksum"),
        ({"checksum": None, "encoding_version": 2}, "needs version 2 of the encoding 'one_hot'"),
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


@pytest.mark.parametrize("file", ["copy", "format 1"])
def test_weights_that_are_not_finite_are_refused(file, copy):
    path = copy / "agent.safetensors"
    if file == "format 1":
        shutil.copy(DATA / "runs-format-1/nim-mcts/agent.safetensors", path)
    path.write_bytes(path.read_bytes()[:-4] + np.float32(np.nan).tobytes())
    with pytest.raises(ValueError, match=r"agent\.safetensors is damaged: params/.* holds NaN"):
        jaxgames.agent(NIM, "first", copy)


def test_any_flipped_byte_of_weights_is_refused_by_name_or_changes_nothing(finished, copy):
    path, refused = copy / "agent.safetensors", 0
    content = path.read_bytes()
    for place in range(len(content)):
        path.write_bytes(content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :])
        try:
            assert same(jaxgames.agent(NIM, "first", path), finished[1].agent)
        except ValueError as error:
            refused += 1
            assert str(path) in str(error)
    assert refused > len(content) - 10


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("metrics.jsonl", b'"steps"', b'"stops"'),
        ("metrics.jsonl", b'"seed": 0', b'"seed": "0"'),
        ("metrics.jsonl", b'"win_rate"', b'"win_rat"'),
        ("metrics.jsonl", b"\n", b"\n[]\n"),
        ("metrics.jsonl", b"loss", b"l\xffss"),
        ("config.json", b"{", b"["),
        ("config.json", b'"settings"', b'"sittings"'),
        ("config.json", b'"games": 16', b'"games": -1'),
        ("config.json", b'"class": "QAgent"', b'"glass": "QAgent"'),
        ("config.json", b'"class": "RandomAgent"', b'"glass": "RandomAgent"'),
        ("config.json", b'"shares": [', b'"shares": [null, '),
    ],
)
def test_a_damaged_file_is_named_and_the_folder_left_as_it_is(copy, name, old, new):
    (copy / name).write_bytes((copy / name).read_bytes().replace(old, new, 1))
    before = contents(copy)
    with pytest.raises(ValueError, match=f"{name}.* damaged"):
        train(copy, 1024, resume=True)
    assert contents(copy) == before


@pytest.mark.parametrize("name", ["lr[0.001]", "a\\b *?{c}%41 é.__lock"])
def test_any_folder_name_resumes_and_loads(name, finished, tmp_path):
    train(tmp_path / name, 128)
    train(tmp_path / name, 512, resume=True)
    assert outcome(tmp_path / name) == outcome(finished[0])
    assert same(jaxgames.agent(NIM, "first", tmp_path / name), finished[1].agent)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_url_is_refused_before_any_work(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for write in (
        lambda: train("gs://bucket/run", 64),
        lambda: jaxgames.self_play(NIM, out="s3://bucket/run"),
        lambda: weights.save(finished[1].agent, "gs://bucket/agent.safetensors"),
    ):
        with pytest.raises(ValueError, match=r"://bucket/\S+ is a URL"):
            write()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_trains(code, finished, copy, monkeypatch):
    def flock(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", flock)
    assert len(train(copy, 576, resume=True).metrics) == len(finished[1].metrics) + 1


def test_a_newer_run_folder_is_refused(copy):
    (copy / "config.json").write_text(json.dumps(read_config(copy) | {"format": 99}))
    with pytest.raises(ValueError, match=r"config\.json has format 99"):
        train(copy, 1024, resume=True)


@pytest.mark.parametrize(
    "folder",
    [
        pytest.param(
            path.parent, marks=[pytest.mark.slow] * (not path.parent.name.endswith("-ghost"))
        )
        for path in sorted(DATA.glob("runs-format-*/*/expected.json"))
    ],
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
