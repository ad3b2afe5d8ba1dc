import signal

import pytest

from jaxgames.cli import main as cli


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Run a command line in this process, and return its status, output and errors."""
    monkeypatch.setattr(cli, "_start_jax", lambda: None)
    monkeypatch.chdir(tmp_path)

    def run(line):
        return cli.main(line.split()), *capsys.readouterr()

    return run


@pytest.fixture
def heeding_ctrl_c():
    """Make this process and its children obey SIGINT, as they do in a terminal.

    A shell starts a background job with SIGINT ignored. Python then installs no handler, and
    children inherit that. A child of a process that has a handler starts with the default.
    """
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)
