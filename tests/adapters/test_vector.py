"""Our vector env is compared with Gymnasium's own, made of our single envs."""

import copy
import functools

import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from tests.adapters.dice import GAMES, dice_env

made = functools.cache(dice_env)


def both(mode=AutoresetMode.NEXT_STEP):
    """Return our vector env and Gymnasium's, neither of which has been reset."""
    ours = copy.deepcopy(made(num_envs=GAMES, autoreset_mode=mode))
    return ours, SyncVectorEnv([lambda: copy.deepcopy(made())] * GAMES, autoreset_mode=mode)


def assert_same(ours, theirs):
    if isinstance(theirs, tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif isinstance(theirs, dict):
        for name in theirs:
            if name == "action_mask":  # after a partial reset, ours has the other games' too
                assert_same(*(infos[name][theirs["_action_mask"]] for infos in (ours, theirs)))
            else:
                assert_same(ours[name], theirs[name])
        assert not any(np.any(ours[name]) for name in ours.keys() - theirs.keys())
    elif theirs.dtype == object:
        assert data_equivalence(list(ours), list(theirs), exact=True)
    else:
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("mode", AutoresetMode)
def test_each_autoreset_mode_plays_as_gymnasiums_own(mode):
    (ours, theirs), generator, endings = both(mode), np.random.default_rng(0), 0
    assert ours.metadata == theirs.metadata and ours.metadata["render_fps"] == 2
    assert_same(ours.reset(seed=5), theirs.reset(seed=5))
    for _ in range(12):
        actions = generator.integers(3, size=GAMES)
        step = ours.step(actions)
        assert_same(step, theirs.step(actions))
        assert_same(ours.call("action_masks"), theirs.call("action_masks"))
        ended = step[2] | step[3]
        endings += ended.sum()
        if mode is AutoresetMode.DISABLED and ended.any():
            with pytest.raises(RuntimeError, match="reset_mask"):
                ours.step(actions)
            assert_same(*(env.reset(options={"reset_mask": ended}) for env in (ours, theirs)))
    assert endings > 2 * GAMES


def test_a_list_of_seeds_and_a_reset_mask_work_as_in_gymnasiums_own():
    envs, actions = both(), np.zeros(GAMES, int)
    seeds, mask = [7, 7, *range(2**40, 2**40 + GAMES - 2)], np.arange(GAMES) % 3 == 0
    assert_same(*(env.reset(seed=seeds) for env in envs))
    for seed in (None, 3, [None, *range(GAMES - 1)]):
        assert_same(*(env.step(actions) for env in envs))
        assert_same(*(env.reset(seed=seed, options={"reset_mask": mask}) for env in envs))
        assert envs[0].np_random_seed == envs[1].np_random_seed
    assert_same(*(env.reset() for env in envs))


def test_attributes_are_read_and_set_game_by_game():
    ours, theirs = both()
    for env in (ours, theirs):
        env.set_attr("label", list(range(GAMES)))
        env.set_attr("np_random", [np.random.default_rng(game) for game in range(GAMES)])
    for name in ("label", "observation_space", "action_space", "render_mode", "np_random_seed"):
        assert ours.get_attr(name) == theirs.get_attr(name)
    assert_same(ours.reset(), theirs.reset())
    with pytest.raises(AttributeError, match="colour"):
        ours.get_attr("colour")
    with pytest.raises(ValueError, match="render_mode is fixed"):
        ours.set_attr("render_mode", "rgb_array")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"seed": [1, 2]}, "2 seeds for 20 games"),
        ({"seed": -1}, "seed must be"),
        ({"options": {"level": 1}}, "'level'; choose from reset_mask"),
        ({"options": {"reset_mask": np.ones(GAMES, int)}}, "20 booleans"),
        ({"options": {"reset_mask": np.zeros(GAMES, bool)}}, "at least one"),
    ],
)
def test_a_wrong_reset_is_refused_by_name(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        both()[0].reset(**arguments)
