import jax
import pytest
from PIL import Image

import jaxgames
from jaxgames.viz.film import Replay
from tests.helpers import keys


def test_a_film_is_saved_only_under_the_suffix_of_its_format(tmp_path):
    env = jaxgames.make("ms_pacman")
    film = Replay(env, jax.vmap(env.reset)(keys(2)), None, slice(None), 1)
    for name in ("game.mp4", "game"):
        with pytest.raises(ValueError, match=rf"{name} must be the name of a \.gif file"):
            film.save(tmp_path / name)
    assert not list(tmp_path.iterdir())
    film.save(tmp_path / "game.GIF")
    with Image.open(tmp_path / "game.GIF") as image:
        assert image.format == "GIF"
