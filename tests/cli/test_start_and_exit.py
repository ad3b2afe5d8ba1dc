import os
import signal
import subprocess
import sys

import jax
import pytest

from jaxgames.cli import main as cli
from tests.helpers import ROOT, finish, python, start

PREALLOCATE = "XLA_PYTHON_CLIENT_PREALLOCATE"


@pytest.fixture
def started(monkeypatch):
    """Run a command that does nothing, and return the settings that JAX was given."""

    def run(line, **environment):
        settings = {}
        with monkeypatch.context() as patch:
            patch.setattr(os, "environ", {"XDG_CACHE_HOME": "/cache"} | environment)
            patch.setattr(jax.config, "update", settings.__setitem__)
            patch.setattr(jax.distributed, "initialize", lambda _, **given: settings.update(given))
            patch.setattr(sys, "stdout", sys.stdout)
            patch.setattr(os, "dup2", lambda *_: None)
            patch.setattr(cli.COMMANDS[line.split()[0]], "__call__", lambda _: None)
            assert cli.main(line.split()) == 0
            return settings | os.environ

    return run


def test_only_the_commands_that_fill_a_gpu_reserve_its_memory(started):
    for line in ("agents", "match nim a b", "tournament nim", "watch nim a b", "play nim"):
        assert started(line)[PREALLOCATE] == "false"
    assert PREALLOCATE not in started("train nim")


def test_the_users_own_memory_settings_win(started):
    assert started("agents", **{PREALLOCATE: "true"})[PREALLOCATE] == "true"
    assert PREALLOCATE not in started("agents", XLA_PYTHON_CLIENT_MEM_FRACTION=".5")


CLUSTER = {
    "JAXGAMES_COORDINATOR": "127.0.0.1:1234",
    "JAXGAMES_PROCESSES": "2",
    "JAXGAMES_PROCESS": "0",
}


def test_the_coordinator_listens_on_its_own_address_unless_the_user_names_another(started):
    assert started("agents", **CLUSTER)["coordinator_bind_address"] == "127.0.0.1:1234"
    settings = started("agents", **CLUSTER, JAX_COORDINATOR_BIND_ADDRESS="127.0.0.2:1234")
    assert settings["coordinator_bind_address"] == "127.0.0.2:1234"


def test_several_hosts_do_without_the_cache_that_each_has_for_itself(started):
    assert started("agents")["jax_compilation_cache_dir"] == "/cache/jaxgames"
    assert "jax_compilation_cache_dir" not in started("agents", **CLUSTER)


def test_ctrl_c_leaves_a_calling_program_running(monkeypatch, heeding_ctrl_c):
    monkeypatch.setattr(cli, "_run", lambda *_: signal.raise_signal(signal.SIGINT))
    assert cli.main(["agents"]) == 130


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "unbuffered"), [("agents", "1"), ("--help", ""), ("train --help", "")]
)
def test_a_closed_pipe_ends_a_command_quietly(line, unbuffered):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        result = subprocess.run(
            [sys.executable, "-m", "jaxgames", *line.split()],
            env=os.environ | {"PYTHONPATH": str(ROOT), "PYTHONUNBUFFERED": unbuffered},
            stdout=pipe,
            stderr=subprocess.PIPE,
        )
    assert (result.returncode, result.stderr) == (141, b"")


@pytest.mark.slow
def test_ctrl_c_ends_the_console_command_after_its_clean_up_while_a_worker_is_busy(heeding_ctrl_c):
    program = """
import threading, time
from jaxgames.cli import main

def command(*_):
    worker = threading.Thread(target=time.sleep, args=[600])
    worker.start()
    try:
        print("working", flush=True)
        while True:  # as the commands wait, since the signal may reach the other thread
            time.sleep(0.05)
    finally:
        print("cleaned up")

main._run = command
main.console()
"""
    process = start("-c", program)
    assert process.stdout.readline() == "working\n"
    process.send_signal(signal.SIGINT)
    result = finish(process, timeout=30)
    assert (result.returncode, result.stdout, result.stderr) == (130, "cleaned up\n", "")


@pytest.mark.slow
def test_ctrl_c_soon_ends_a_match_of_two_searches_whose_progress_names_the_device(heeding_ctrl_c):
    program = "import tests.toy; from jaxgames.cli.main import console; console()"
    line = "match nim:stones=30 mcts mcts --games 1000000 --device cpu"
    process = start("-c", program, *line.split())
    try:
        progress = []
        for text in process.stderr:
            progress.append(text)
            if "steps" in text:  # the searches have compiled, and are running
                break
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=5) == 130, progress
    finally:
        process.kill()
    result = finish(process)
    assert progress[0].startswith("compiling for the cpu") and "steps on the cpu" in progress[-1]
    assert not result.stdout and "Traceback" not in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    "adapter", ["gymnasium_env('ghostbusters', opponent='dqn')", "pettingzoo_env('ghostbusters')"]
)
def test_an_adapter_starts_jax_without_reserving_gpu_memory(adapter):
    program = f"""
import os, jax.extend, jaxgames.adapters

def gpu():
    print(os.environ["{PREALLOCATE}"])
    raise RuntimeError("this back end only reports how it was started")

jax.extend.backend.register_backend_factory("stand_in", gpu, fail_quietly=True)
jaxgames.adapters.{adapter}
"""
    assert python("-c", program, environment={PREALLOCATE: "", "JAX_PLATFORMS": ""}) == "false\n"
