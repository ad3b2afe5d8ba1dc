"""Each recipe in train/, run from its command line at a tiny size.

Compiling every stage of every recipe takes many minutes. So learners and agents are really made and
checked, but the games are left out, and test_manual.py runs one recipe in full.
"""

import importlib.util
from types import SimpleNamespace

import jax
import numpy as np
import pytest
import tyro

import jaxgames
from jaxgames.api.jobs import make_job, make_self_play_jobs
from jaxgames.api.playing import resolved
from jaxgames.cli import main as cli
from tests.helpers import ROOT, keys

SEED = 50_000
TINY = {
    "ghostbusters": ["--out o --steps 1"],
    "ghostbusters_agents": ["--out o --scale 0"],
    "ghostbusters_report": ["--out o --episodes 1 --games 2"],
    "ghostbusters_studies": [
        f"{study} --scale 0" for study in ("rewards", "exploiter", "refinements", "weights")
    ],
    "pacman_agents": ["--out o --scale 0"],
    "pacman_tournament": ["--out o --games 2 --budget 1"],
}


def load(name):
    spec = importlib.util.spec_from_file_location(name, ROOT / "train" / f"{name}.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture
def work(monkeypatch, tmp_path):
    """Note each job and the seed of all work, in place of doing it."""
    noted = SimpleNamespace(jobs=[], seeds=[])

    def finish(job, out):
        noted.jobs.append(job)
        noted.seeds.append(job.config.seed)
        if out:
            out.mkdir(parents=True, exist_ok=True)
        shapes = jax.eval_shape(job.player.fresh_weights, jax.random.key(0))
        zeros = [np.zeros(each.shape, each.dtype) for each in jax.tree.leaves(shapes)]
        agent = job.player.with_weights(jax.tree.structure(shapes).unflatten(zeros))
        return SimpleNamespace(agent=agent, metrics=[{"games": 2, "win_rate": 0.5}])

    def train(env, side, opponent, out=None, resume=False, progress=True, **settings):
        return finish(make_job(env, side, {"opponent": opponent, **settings}), out)

    def self_play(env, sides, out, resume, **settings):
        jobs = make_self_play_jobs(env, sides, settings)
        return {job.player.side: finish(job, out) for job in jobs}

    def match(env, first, second, games, seed=0):
        assert resolved(env, env.sides[0], first) and resolved(env, env.sides[1], second) and games
        noted.seeds.append(seed)
        return SimpleNamespace(scores=np.ones(games))

    def tournament(env, rows, columns, games, seed=0, out=None):
        return [match(env, row, each, games, seed) for row in rows for each in columns.values()]

    monkeypatch.chdir(tmp_path)
    for double in (train, self_play, match, tournament):
        monkeypatch.setattr(jaxgames, double.__name__, double)
    return noted


def test_every_recipe_is_listed_here():
    assert {path.stem for path in ROOT.glob("train/*.py")} == set(TINY)


@pytest.mark.parametrize(("name", "line"), [(name, line) for name in TINY for line in TINY[name]])
def test_a_recipe_runs_to_its_end_and_seeds_all_that_it_does(name, line, work):
    recipe = load(name)
    recipe.hit_rates = lambda *_: np.array([0.4, 0.6])
    tyro.cli(recipe.main, args=[*line.split(), "--seed", str(SEED)])
    assert work.seeds and min(work.seeds) >= SEED


@pytest.mark.parametrize("flags", ["", "--n-step 4 --games 64 --no-double-q"])
@pytest.mark.optimised
def test_the_busters_recipe_trains_as_the_command_does(flags, work, monkeypatch):
    monkeypatch.setattr(cli, "_start_jax", lambda: None)
    flags = f"--out o --side busters --opponent evade {flags}".split()
    tyro.cli(load("ghostbusters").main, args=flags)
    assert cli.main(["train", "ghostbusters", *flags]) == 0
    by_recipe, by_command = work.jobs
    assert by_recipe.config == by_command.config and by_recipe.config.discount == 0.985


@pytest.mark.slow
def test_the_tournament_recipe_measures_the_predictor():
    recipe, env = load("pacman_tournament"), jaxgames.make("ms_pacman")
    recipe.TICKS = 200
    guct = jaxgames.agent(env, "ghosts", "guct", simulations=1)
    rates = recipe.hit_rates(env, guct, "pill_eater", keys(2))
    assert rates.shape == (2,) and ((rates > 0) & (rates <= 1)).all()
