import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from jaxgames.adapters import IDS, gymnasium_env, single_agent
from tests import toy

# The checkers warn of matters of style.
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]


@pytest.mark.parametrize("name", ["MsPacManGhosts", "GhostbustersBusters"])
def test_gymnasiums_checker_passes(name, monkeypatch):
    env = gymnasium.make(f"jaxgames/{name}-v0", render_mode="rgb_array").unwrapped
    # The checker makes further envs from the same spec, which need not compile again.
    monkeypatch.setattr(single_agent, "build_program", lambda *_: env._engine.program)
    check_env(env)
    assert env.metadata["render_fps"] == pytest.approx(25 if "PacMan" in name else 1 / 0.3)
    _, info = env.reset(seed=1)
    assert np.array_equal(env.action_masks(), info["action_mask"].ravel())
    assert {f"jaxgames/{name}-v0" for name in IDS} <= set(gymnasium.registry)
    with pytest.raises(ValueError, match="integers below"):
        env.step(env.action_space.sample() + 99)


def test_a_vector_env_hands_back_each_ending_and_then_begins_anew():
    env = gymnasium_env(toy.Nim(stones=3), "first", toy.Always(), num_envs=2)
    first, _ = env.reset(seed=0)
    seen, rewards, terminated, *_ = env.step(np.array([2, 0]))
    assert rewards.tolist() == [1, 0] and terminated.tolist() == [True, False]
    assert seen[0].argmax() == 0
    seen, rewards, terminated, _, info = env.step(np.array([2, 0]))
    assert rewards.tolist() == [0, 1] and terminated.tolist() == [False, True]
    assert np.array_equal(seen[0], first[0]) and not info["illegal"].any()


@pytest.mark.optimised
def test_a_registered_vector_env_gives_the_known_win_rate():
    env = gymnasium.make_vec("jaxgames/Ghostbusters-v0", 256, opponent="random", encoding="report")
    env = gymnasium.wrappers.vector.RecordEpisodeStatistics(env, 1000)
    generator = np.random.default_rng(0)
    _, info = env.reset(seed=0)
    for _ in range(120):
        mask = info["action_mask"]
        *_, info = env.step((mask * (1 + generator.random(mask.shape))).argmax(axis=1))
    assert abs(np.mean(np.array(env.return_queue) > 0) - 0.70) < 0.06
