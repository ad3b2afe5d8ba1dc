import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgames
from jaxgames.learn.agent import QAgent
from jaxgames.learn.opponents import OpponentPool, slot_for
from jaxgames.learn.runs import checkpoints
from jaxgames.wrappers import VersusOpponent
from tests.helpers import same
from tests.learn.common import NIM, Fixed

SMALL = {"games": 64, "batch_size": 64, "replay_size": 4096, "chunk": 4, "pool": 3}
SMALL |= {"snapshot_every": 256, "evaluate_every": 0, "progress": False, "epsilon": 0.5}
SHORT = SMALL | {"anneal_steps": 2048, "opponent": "random"}


def test_the_pool_keeps_ever_older_versions():
    assert [slot_for(n, 3) for n in range(1, 13)] == [0, 1, 0, 2, 0, 1, 0, 2, 0, 1, 0, 2]


def test_each_column_meets_its_own_opponent():
    one, two = (jaxgames.agent(NIM, "first", "random") for _ in range(2))
    rival = QAgent(NIM, "first", "one_hot", Fixed(), None)
    versus = functools.partial(VersusOpponent, NIM, "second")
    opponents = OpponentPool.of(versus, [one, two, one], rival, 3)
    assert opponents.widths == (3, 2, 3)

    def favourite(env, _, number):
        weights = getattr(env.opponent, "weights", None)
        return None, (number, weights["params"]["values"].argmax() if weights else -1)

    pool = {"params": {"values": jnp.eye(3)}}
    _, (numbers, met) = opponents.map(favourite, pool, None, jnp.arange(16))
    assert numbers.tolist() == list(range(16)) and met.tolist() == [-1, -1, -1, -1, -1, 0, 1, 2] * 2
    assert opponents.sum_by_opponent(jnp.ones(16)).tolist() == [6, 4, 6]


@pytest.mark.slow
def test_both_sides_learn_the_toy_game_from_each_other():
    runs = jaxgames.self_play(NIM, steps=40_000, opponent="random", **SMALL)
    assert jaxgames.match(NIM, runs["first"].agent, "perfect", games=2).mean == 1
    assert jaxgames.match(NIM, "random", runs["second"].agent, games=500).mean < 0.2
    met = [row["win_rate/pool"] for row in runs["second"].metrics[-20:]]
    assert np.mean(met) < 0.1  # the pool has come to hold the winning first player


def test_a_resumed_self_play_equals_one_left_alone_and_its_folder_loads(tmp_path):
    whole = jaxgames.self_play(NIM, steps=2048, out=tmp_path / "whole", **SHORT)
    jaxgames.self_play(NIM, steps=768, out=tmp_path / "parts", **SHORT)
    parts = jaxgames.self_play(NIM, steps=2048, out=tmp_path / "parts", resume=True, **SHORT)
    for side in NIM.sides:
        assert parts[side].metrics == whole[side].metrics
        assert same(jaxgames.agent(NIM, side, tmp_path / "parts"), whole[side].agent)
    arrays = checkpoints.read(tmp_path / "whole" / "first" / "checkpoints" / "2048")
    pool = arrays["pool"]["params-Dense_0-kernel"][0]
    assert len({version.tobytes() for version in pool}) == 3
    with pytest.raises(ValueError, match="already exists"):
        jaxgames.self_play(NIM, out=tmp_path, **SMALL)
    with pytest.raises(ValueError, match="already exists"):
        jaxgames.train(NIM, "first", out=tmp_path / "whole")


@pytest.mark.parametrize("kill_at", [2, 4])
def test_a_kill_between_the_two_saves_resumes_both_sides_from_one_moment(
    kill_at, tmp_path, monkeypatch
):
    settings = SHORT | {"steps": 2048, "sides": {"second": {"checkpoint_every": 768}}}
    whole, saves, save = jaxgames.self_play(NIM, steps=2048, **SHORT), [], checkpoints.save

    def dying(*arguments):
        saves.append(arguments)
        if len(saves) == kill_at:
            raise SystemExit
        save(*arguments)

    monkeypatch.setattr(checkpoints, "save", dying)
    with pytest.raises(SystemExit):
        jaxgames.self_play(NIM, out=tmp_path, **settings)
    first, second = (checkpoints.stored(tmp_path / side / "checkpoints") for side in NIM.sides)
    assert len(first) == len(second) + 1
    resumed = jaxgames.self_play(NIM, out=tmp_path, resume=True, **settings)
    for side in NIM.sides:
        assert resumed[side].metrics == whole[side].metrics
        assert same(resumed[side].agent, whole[side].agent)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sides": {"third": {}}}, "choose from first, second"),
        ({"sides": {"first": {"seeds": 2}}}, "same number of seeds"),
        ({"games": 12}, "multiple of 8"),
        ({"opponent": []}, "at least one opponent"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        jaxgames.self_play(NIM, **settings)


@pytest.mark.slow
@pytest.mark.parametrize("game", ["scotland_yard", "ms_pacman"])
def test_our_games_train_by_self_play(game):
    env = jaxgames.make(game, **({"max_ticks": 200} if game == "ms_pacman" else {}))
    runs = jaxgames.self_play(env, steps=4096, opponent="random", hidden=(8,), **SMALL)
    assert all(sum(row["games"] for row in run.metrics) > 0 for run in runs.values())
    assert all(
        np.isfinite(leaf).all() for leaf in jax.tree.leaves([r.agent for r in runs.values()])
    )
