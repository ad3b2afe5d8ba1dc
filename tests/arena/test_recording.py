"""Recordings, and the pictures of them."""

import io
import json

import jax
import numpy as np
import pytest
from PIL import Image, ImageSequence

import jaxgames
from jaxgames.ghostbusters.board.layout import HEADER, layout
from jaxgames.ghostbusters.render import PHANTOM, SHADE
from jaxgames.pacman.env import MsPacMan
from jaxgames.pacman.maze import colours
from jaxgames.pacman.render import HEADER as SCORE_LINE
from tests import toy
from tests.arena.shared import BOARD, MAZE, NIM, NIM_GAMES, maze_match
from tests.ghostbusters.test_knowledge import history
from tests.helpers import DATA, keys, row, same

KEY = jax.random.key(0)


@pytest.fixture(scope="module")
def game():
    return jaxgames.record(MAZE, "nonreverse", "legacy", seed=3)


@pytest.mark.parametrize(
    ("env", "play"),
    [
        (MAZE, maze_match),
        (BOARD, lambda: jaxgames.match(BOARD, "dqn", "chase_total", games=6, seed=3)),
        (NIM, lambda: jaxgames.match(NIM, "perfect", "random", NIM_GAMES, seed=3)),
    ],
    ids=["ms_pacman", "ghostbusters", "nim"],
)
def test_a_game_of_a_match_is_saved_and_replays_exactly(env, play, tmp_path):
    result = play()
    for number in (0, 5):
        game = result.recording(number)
        game.save(tmp_path / "game.npz")
        loaded = jaxgames.load_recording(tmp_path / "game.npz")
        assert (loaded.score, len(loaded)) == (result.scores[number], result.lengths[number])
        assert same(loaded.states, game.states) and env.done(loaded.state(-1))
        assert (tmp_path / "game.npz").stat().st_size < 1000 + 4 * len(game)
    with pytest.raises(ValueError, match=f"from 0 to {len(result.scores) - 1}"):
        result.recording(len(result.scores))


@pytest.mark.parametrize(
    "path", sorted(DATA.glob("recordings-format-*/*")), ids=lambda path: path.stem
)
def test_recordings_stored_by_every_release_still_open(path):
    game = jaxgames.load_recording(path)
    assert path.stem == f"{game.env.name}-{len(game)}-{game.score}"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 99}, "has format 99"),
        ({"game_options": 5}, "damaged record"),
        ({"variant": "Gone"}, "rules of Gone, a subclass of ms_pacman"),
        ({"score": 7}, "not to 7"),
        ({"game": "go"}, "unknown game"),
    ],
)
def test_a_recording_that_we_cannot_honour_is_refused(game, tmp_path, change, message):
    game.save(path := tmp_path / "game.npz")
    with np.load(path) as file:
        arrays = dict(file)
    np.savez(path, **arrays | {"record": json.dumps(json.loads(arrays["record"].item()) | change)})
    with pytest.raises(ValueError, match=message):
        jaxgames.load_recording(path)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(ValueError, match="damaged, or is no recording"):
        jaxgames.load_recording(path)


def test_any_flipped_byte_is_refused_by_name_or_changes_nothing(tmp_path):
    stored, path = DATA / "recordings-format-1" / "nim-4-1.npz", tmp_path / "game.npz"
    content, expected, refused = stored.read_bytes(), jaxgames.load_recording(stored), 0
    for place in range(len(content)):
        path.write_bytes(content[:place] + bytes([content[place] ^ 0x41]) + content[place + 1 :])
        try:
            assert same(jaxgames.load_recording(path).actions, expected.actions)
        except ValueError as error:
            refused += 1
            assert str(path) in str(error)
    assert refused > len(content) / 2


class Generous(MsPacMan):
    """Pays one more point on each tick. It inherits its parent's name, and has no `step_with`."""

    def step(self, state, action, key):
        after, outcome = super().step(state, action, key)
        return after._replace(score=after.score + ~self.done(state)), outcome


def test_a_subclass_with_its_own_step_records_and_replays_under_its_own_rules(tmp_path):
    jaxgames.record(Generous(max_ticks=7), "random", "random").save(tmp_path / "game.npz")
    loaded = jaxgames.load_recording(tmp_path / "game.npz")
    assert type(loaded.env) is Generous and loaded.env.max_ticks == len(loaded) == 7
    assert (loaded.states.score % 10).tolist() == list(range(8))  # the rules pay only in tens


class Careless(toy.Nim):
    """Its replays do not go through its `step`."""

    def step_with(self, state, action, chance):
        return self.step(state, action * 0, KEY)


def test_a_game_that_would_replay_under_other_rules_is_refused_by_name():
    with pytest.raises(ValueError, match="a game of Careless does not replay as it was played"):
        jaxgames.record(Careless(stones=2), "perfect", "perfect")


def test_a_gif_shows_each_state_as_render_does(game):
    replay = game.replay(start=30, stop=60, every=10)
    frames = [
        np.array(each.convert("RGB"))
        for each in ImageSequence.Iterator(Image.open(io.BytesIO(replay.gif())))
    ]
    assert np.array_equal(frames, [MAZE.render(game.state(step)) for step in (30, 40, 50, 59)])
    assert "data:image/gif" in replay._repr_html_()


def where(picture, colour, below):
    return np.argwhere((np.asarray(picture)[below:] == colour).all(axis=-1))[:, ::-1] + (0, below)


def test_she_is_drawn_where_she_is_and_eaten_pills_are_gone(game):
    states = game.state(0), game.state(100)
    spots = [where(MAZE.render(state), colours.PACMAN, SCORE_LINE).mean(axis=0) for state in states]
    moved = np.diff([MAZE.positions(state)[0] for state in states], axis=0)[0]
    assert abs(moved).max() > 8 and abs(spots[1] - spots[0] - 3.5 * moved).max() < 5
    before, after = (len(where(MAZE.render(state), colours.PILL, SCORE_LINE)) for state in states)
    assert after < before


def test_the_busters_picture_shows_the_ghost_only_when_it_is_revealed():
    worlds = [row(history(*path), 12) for path in ((13, 4, 3), (50, 49, 66))]
    assert np.array_equal(*(BOARD.render(state, "busters") for state in worlds))
    assert not np.array_equal(*map(BOARD.render, worlds))
    hidden = BOARD.render(worlds[0], "busters")
    assert not len(where(hidden, PHANTOM, HEADER)) and len(where(hidden, SHADE, HEADER))
    revealed, _ = BOARD.step(worlds[0], BOARD.encode_move(worlds[0], 4, 0), KEY)
    spot = where(BOARD.render(revealed, "busters"), PHANTOM, HEADER).mean(axis=0)
    assert abs(spot - layout(BOARD.board)[0][4]).max() < 4


@pytest.mark.parametrize("env", [MAZE, BOARD], ids=lambda env: env.name)
def test_an_analysis_is_drawn_on_top(env):
    side, state = env.sides[env is MAZE], env.reset(KEY)
    legal = np.asarray(env.legal_actions(env.view(state, side)))
    values = np.where(legal, np.arange(legal.shape[-1]), -np.inf)
    analyses = None, jaxgames.Analysis(values), jaxgames.Analysis(values, 50 * legal)
    assert len({env.render(state, side, each).tobytes() for each in analyses}) == 3


def test_a_grid_has_a_cell_for_each_game():
    states = jax.jit(jax.vmap(BOARD.reset))(keys(5))
    sheet = np.asarray(jaxgames.grid(BOARD, states, columns=3, width=600))
    cells = [cell for line in np.split(sheet, 2) for cell in np.split(line, 3, axis=1)]
    assert len({cell.tobytes() for cell in cells}) == 6 and (cells[5] == 255).all()
    with pytest.raises(ValueError, match="needs a batch"):
        jaxgames.grid(BOARD, row(states, 0))
    with pytest.raises(ValueError, match="vmap"):
        BOARD.render(states)
