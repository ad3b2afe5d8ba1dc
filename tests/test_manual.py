"""The code that we show to users runs, also from an installed wheel."""

import json
import re
import sysconfig
import venv

import pytest

from tests.helpers import ROOT, finish, python, start

pytestmark = pytest.mark.slow

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def code_of(page):
    return "\n".join(
        re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    )


@pytest.mark.optimised
def test_the_readme_runs_from_a_wheel_outside_the_checkout(tmp_path):
    python("-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path, cwd=ROOT)
    venv.create(tmp_path / "venv", with_pip=True)
    # The new environment borrows the libraries, but not the .pth file that points to the checkout.
    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    outside = {
        "environment": {"PYTHONPATH": ""},
        "cwd": tmp_path,
        "executable": tmp_path / "venv/bin/python",
    }
    python("-m", "pip", "install", "--no-deps", "--no-index", *tmp_path.glob("*.whl"), **outside)
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))

    out = python("-c", code_of(PAGES[0]) + "\nprint(jaxgames.__file__)", **outside)
    assert (
        "95% interval" in out and str(packages) in out and (packages / "jaxgames/py.typed").exists()
    )
    watch = "watch", "ms_pacman:max_ticks=50", "dqn", "dqn", "--out", "game.gif"
    assert python(tmp_path / "venv/bin/jaxgames", *watch, **outside) == "game.gif\n"
    assert (packages / "jaxgames/ghostbusters/widget.js").exists()


@pytest.mark.parametrize(
    "page", [page for page in PAGES[1:] if code_of(page)], ids=lambda page: page.name
)
@pytest.mark.optimised
def test_the_code_of_a_page_runs(page, tmp_path):
    result = finish(start("-c", code_of(page), cwd=tmp_path))
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
@pytest.mark.optimised
def test_a_notebook_has_its_pictures_and_runs_at_a_smaller_size(path, tmp_path, monkeypatch):
    import nbclient
    import nbformat

    def pictures(notebook):
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
        return sum("image/" in json.dumps(output.get("data")) for output in outputs)

    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    notebook = nbformat.reads(path.read_text().replace("SCALE = 1 ", "SCALE = 0.05 "), 4)
    stored = pictures(notebook)
    assert pictures(nbclient.execute(notebook, cwd=tmp_path)) == stored >= 2


@pytest.mark.optimised
def test_the_recipe_trains_the_demos_ghost(tmp_path):
    out = python(ROOT / "train" / "ghostbusters.py", "--out", tmp_path)
    assert float(re.search(r"chase_total: ghost wins ([\d.]+)%", out)[1]) >= 90


def test_the_benchmark_reports_and_draws_each_case_asked_for(tmp_path):
    names = ["ms_pacman step", "ghostbusters ghost train", "ghostbusters film", "tree 64"]
    options = "--games", 4, 16, "--out", tmp_path / "bench", "--json", "--only", *names
    record = json.loads(python("-m", "jaxgames", "bench", *options))
    assert record == json.loads((tmp_path / "bench/bench.json").read_text())
    assert "jax " in record["hardware"] and (tmp_path / "bench/scaling.png").stat().st_size
    sizes = {
        name: [row["games"] for row in record["results"] if row["name"] == name] for name in names
    }
    assert list(sizes.values()) == [[4, 16], [4, 16], [1], [4, 16]]
    for row in record["results"]:
        assert 0 < row["low"] <= row["rate"] <= row["high"] and row["peak_bytes"] > 0
