"""Real processes, which are killed, starved of disk space and run side by side."""

import json
import random
import signal
import socket
import time

import numpy as np
import pytest

import jaxgames
from jaxgames.learn.runs import checkpoints
from tests.helpers import finish, python, start
from tests.learn.common import NIM, outcome

pytestmark = pytest.mark.slow

CHUNK = 4096
WITH_NIM = "import sys, tests.toy; from jaxgames.cli.main import main; sys.exit(main())"


def command(out, chunks, *flags, program=WITH_NIM):
    sizes = f"--games 64 --chunk 64 --batch-size 64 --replay-size 16384 --steps {chunks * CHUNK}"
    saving = f"--checkpoint-every {2 * CHUNK} --evaluate-every 0 --anneal-steps {60 * CHUNK}"
    return "-c", program, "train", "nim", "--out", out, *sizes.split(), *saving.split(), *flags


def wait_for(condition, process):
    deadline = time.monotonic() + 300
    while not condition():
        assert process.poll() is None and time.monotonic() < deadline, finish(process, 1).stderr
        time.sleep(0.001)


def newest(out):
    return max(checkpoints.stored(out / "checkpoints"), default=0)


def arrays_in(checkpoint):
    parts = checkpoints.read(checkpoint)
    return {(part, label): x for part in parts for label, x in parts[part].items()}


def last_line(result):
    assert "Traceback" not in result.stderr
    return result.stderr.splitlines()[-1]


def train_to_the_end(out):
    """Do in this process what `command(out, 60, "--resume")` does."""
    sizes = {"games": 64, "chunk": 64, "batch_size": 64, "replay_size": 16384}
    lengths = {"steps": 60 * CHUNK, "anneal_steps": 60 * CHUNK, "evaluate_every": 0}
    jaxgames.train(NIM, "first", out=out, resume=True, progress=False, **sizes, **lengths)


@pytest.fixture(scope="module")
def left_alone(tmp_path_factory):
    out = tmp_path_factory.mktemp("alone")
    train_to_the_end(out)
    return outcome(out)


def test_ten_kills_lose_only_the_work_since_the_last_checkpoint(left_alone, tmp_path):
    moments, saving = random.Random(0), tmp_path / "checkpoints" / "unfinished"
    during_a_save = 0
    for kill in range(10):
        before = newest(tmp_path)
        process = start(*command(tmp_path, 60, "--resume"))
        if kill:
            wait_for(
                lambda before=before: newest(tmp_path) > before and not saving.exists(), process
            )
        if kill % 2:
            wait_for(saving.exists, process)
        time.sleep(moments.uniform(0, 0.02 if kill % 2 else 0.2 if kill else 3))
        process.kill()
        assert finish(process).returncode == -signal.SIGKILL and newest(tmp_path) >= before
        during_a_save += saving.exists()
    train_to_the_end(tmp_path)
    assert during_a_save >= 2 and outcome(tmp_path) == left_alone


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_a_second_process_is_turned_away(left_alone, tmp_path, number):
    process = start(*command(tmp_path, 60, "--checkpoint-every", 10**9))
    metrics = tmp_path / "metrics.jsonl"
    wait_for(lambda: metrics.exists() and metrics.stat().st_size, process)
    process.send_signal(signal.SIGSTOP)
    second = finish(start(*command(tmp_path, 60, "--resume")))
    process.send_signal(number)
    process.send_signal(signal.SIGCONT)
    first = finish(process)
    assert second.returncode and "in use by another process" in last_line(second)
    assert first.returncode == 128 + number and "ready to resume" in last_line(first)
    assert newest(tmp_path) == json.loads(metrics.read_text().splitlines()[-1])["steps"]
    train_to_the_end(tmp_path)
    assert outcome(tmp_path) == left_alone


def test_a_full_disk_stops_the_run_and_keeps_the_last_checkpoint(left_alone, tmp_path):
    python(*command(tmp_path, 4))
    no_room = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)); "
    no_cache = {"JAX_ENABLE_COMPILATION_CACHE": "false"}
    resume = command(tmp_path, 60, "--resume", program=no_room + WITH_NIM)
    result = finish(start(*resume, environment=no_cache))
    assert result.returncode == 1 and newest(tmp_path) == 4 * CHUNK
    assert "cannot write" in last_line(result)
    assert "checkpoint at 16,384 is kept" in last_line(result)
    train_to_the_end(tmp_path)
    assert outcome(tmp_path) == left_alone


def test_a_loss_that_turns_nan_stops_the_run_and_keeps_the_last_good_checkpoint(tmp_path):
    late = (
        "import jaxgames.learn.algorithms.dqn as d; f = d.anneal; "
        "d.anneal = lambda a, b, progress: f(a, b, progress) + (progress > 300 / 3840) * 1e30; "
    )
    result = finish(start(*command(tmp_path, 60, program=late + WITH_NIM)))
    assert (
        result.returncode and "NaN" in last_line(result) and "16,384 is kept" in last_line(result)
    )
    arrays = arrays_in(tmp_path / "checkpoints" / str(newest(tmp_path)))
    assert newest(tmp_path) == 4 * CHUNK and all(np.isfinite(x).all() for x in arrays.values())


def devices(count):
    return {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(count)}


def two_processes(*arguments):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        cluster = {
            "JAXGAMES_COORDINATOR": f"127.0.0.1:{probe.getsockname()[1]}",
            "JAXGAMES_PROCESSES": "2",
        }
    processes = [
        start(*own, environment=devices(2) | cluster | {"JAXGAMES_PROCESS": str(number)})
        for number, own in enumerate(arguments)
    ]
    return [finish(process) for process in processes]


ONE_UPDATE = "--chunk", 1, "--updates", 1, "--steps", 64, "--epsilon", 1


def gradient(out):
    """After one update, Adam's first moment is a tenth of the gradient."""
    moments = checkpoints.read(out / "checkpoints" / "64")["adam.mu"]
    return np.concatenate([10 * x.ravel() for x in moments.values()])


def test_many_devices_and_processes_give_one_devices_gradient_and_share_checkpoints(tmp_path):
    one, four, first, second = (tmp_path / name for name in ("one", "four", "first", "second"))
    python(*command(one, 1, *ONE_UPDATE), environment=devices(1))
    python(*command(four, 1, *ONE_UPDATE), environment=devices(4))
    results = two_processes(command(first, 1, *ONE_UPDATE), command(second, 1, *ONE_UPDATE))
    assert [result.returncode for result in results] == [0, 0], results
    assert not second.exists() and str(second) not in results[1].stdout
    assert 0.01 < np.linalg.norm(gradient(one)) < 5  # below the size at which it would be clipped
    for spread in (four, first):
        np.testing.assert_allclose(gradient(spread), gradient(one), atol=1e-6)

    longer = (*ONE_UPDATE, "--steps", 256, "--resume")
    python(*command(four, 1, *longer), environment=devices(1))
    python(*command(first, 1, *longer), environment=devices(4))
    two_processes(command(one, 1, *longer), command(second, 1, *longer))
    ends = [arrays_in(out / "checkpoints" / "256") for out in (one, four, first)]
    for name in ends[0]:
        np.testing.assert_allclose(*(end[name].astype(float) for end in ends[:2]), atol=1e-4)
        np.testing.assert_allclose(*(end[name].astype(float) for end in ends[1:]), atol=1e-4)


def test_a_users_learner_gives_the_same_weights_on_one_device_and_on_four(tmp_path):
    flags = "--algorithm examples.reinforce.Reinforce --games 64 --chunk 4 --hidden 8 --steps 512"
    ends = []
    for count in (1, 4):
        out = tmp_path / str(count)
        python(
            "-c", WITH_NIM, "train", "nim", "--out", out, *flags.split(), environment=devices(count)
        )
        ends.append(arrays_in(out / "checkpoints" / "512"))
    for name in ends[0]:
        np.testing.assert_allclose(*(end[name].astype(float) for end in ends), atol=1e-5)


def test_an_error_on_the_first_process_stops_both(tmp_path):
    (tmp_path / "mine.txt").touch()
    results = two_processes(*[command(tmp_path, 1)] * 2)
    assert all(result.returncode for result in results) and "already exists" in results[0].stderr


def test_a_match_gives_the_same_scores_on_any_devices():
    match = "-m", "jaxgames", "match", "ms_pacman", "nonreverse", "legacy", "--games", 301, "--json"
    expected = python(*match, environment=devices(1))
    assert python(*match, environment=devices(4)) == expected
    first, second = two_processes(match, match)
    assert first.stdout == expected and not second.stdout
