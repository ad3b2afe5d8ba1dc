"""People's play: in a terminal, and by clicking in a browser."""

import json
import os
import pty
import select
import shutil
import signal
import subprocess
import sys
import termios
import time

import pytest

import jaxgames
from jaxgames.ghostbusters import narration
from tests.helpers import ROOT

ENV = jaxgames.make("ghostbusters")


def test_a_mistyped_move_asks_again_and_quitting_saves_the_game(run, monkeypatch):
    game = jaxgames.widget(ENV, "busters", "random", seed=4).game
    (station, kind), action = next(
        iter(narration.legal_moves(ENV.rules, game.shown, game.legal).items())
    )
    typed = iter(["", "999", "north", f"{station} portal", f" {kind.upper()}, {station}", "q"])
    monkeypatch.setattr("builtins.input", lambda _: next(typed))
    status, out, _ = run("play ghostbusters --side busters --opponent random --seed 4 --save g.npz")
    assert status == 0 and out.count("not one of the moves") == 4 and "ghost     on   ?" in out
    assert jaxgames.load_recording("g.npz").actions[1:].tolist() == [action]
    assert run("watch g.npz --side busters --out g.gif")[:2] == (0, "g.gif\n")
    assert "already exists" in run("play ghostbusters --save g.npz")[2]


def test_the_widget_ignores_a_stale_or_illegal_click_and_plays_to_the_end():
    widget = jaxgames.widget(ENV, "ghost", "chase_total", seed=1)
    widget.click(turn=0, action=ENV.pass_action)
    widget.click(turn=7, action=widget.scene["moves"][0]["action"])
    assert widget.scene["turn"] == 0
    while widget.scene["moves"]:
        widget.click(widget.scene["turn"], widget.scene["moves"][0]["action"])
    assert widget.scene["text"].endswith("the busters win.") and widget.game.recording().score == 0


@pytest.mark.slow
@pytest.mark.usefixtures("heeding_ctrl_c")
@pytest.mark.parametrize("ending", ["q", signal.SIGINT, signal.SIGTERM])
def test_the_arrow_keys_steer_and_every_ending_restores_the_terminal(ending, tmp_path):
    ours, theirs = pty.openpty()
    before, screen = termios.tcgetattr(theirs), b""
    command = [sys.executable, "-m", "jaxgames", "play", "ms_pacman", "--save", tmp_path / "g.npz"]
    process = subprocess.Popen(command, stdin=theirs, stdout=theirs, cwd=ROOT)

    def wait_for(text):
        nonlocal screen
        while text not in screen:
            assert select.select([ours], [], [], 120)[0], screen[-300:]
            screen += os.read(ours, 2**16)

    try:
        wait_for(b"arrows start")
        os.write(ours, b"\x1b[C")
        wait_for(b"score 30")
        os.write(ours, b"q") if ending == "q" else process.send_signal(ending)
        wait_for(b"\x1b[?1049l")
        assert process.wait(120) == (0 if ending == "q" else 128 + ending)
    finally:
        process.kill()
    assert termios.tcgetattr(theirs) == before
    assert set(jaxgames.load_recording(tmp_path / "g.npz").actions[:, 0]) == {1}


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_a_click_on_the_map_moves_the_ghost_in_a_real_notebook(tmp_path):
    import nbformat
    from playwright.sync_api import expect, sync_playwright

    code = "import jaxgames\njaxgames.widget(jaxgames.make('ghostbusters'), 'ghost', 'random')"
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)], metadata=kernel)
    nbformat.write(notebook, tmp_path / "play.ipynb")
    folders = {
        f"JUPYTER_{name}_DIR": str(tmp_path / name) for name in ("RUNTIME", "CONFIG", "DATA")
    }
    flags = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--IdentityProvider.token=test"]
    server = subprocess.Popen(
        [sys.executable, "-m", "notebook", *flags, "--expose-app-in-browser"],
        cwd=tmp_path,
        env=os.environ
        | folders
        | {"PYTHONPATH": str(ROOT), "IPYTHONDIR": str(tmp_path / "ipython")},
    )
    try:
        while not (found := list(tmp_path.glob("RUNTIME/jpserver-*-open.html"))):
            assert server.poll() is None
            time.sleep(0.2)
        address = json.loads(
            found[0].with_name(found[0].name.replace("-open.html", ".json")).read_text()
        )["url"]
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.set_default_timeout(120_000)
            page.goto(f"{address}notebooks/play.ipynb?token=test")
            page.get_by_text("Python 3 (ipykernel)").first.wait_for()
            page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
            ring = page.locator("button[title^=station]").first
            station = ring.get_attribute("title").split()[1]
            ring.click()
            page.get_by_role("button", name="portal").click()
            expect(page.get_by_text(f"The ghost on {station}", exact=True)).to_be_visible(
                timeout=60_000
            )
            page.screenshot(path=tmp_path / "page.png")
    finally:
        server.terminate()
        server.wait(60)
