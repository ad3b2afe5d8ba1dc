"""The Gymnasium vector env as a Stable-Baselines3 `VecEnv`."""

import functools
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jaxgames.adapters.engine import require_reset
from jaxgames.adapters.spaces import Metadata, Picture
from jaxgames.adapters.vector import Flags, GymnasiumVectorEnv
from jaxgames.core.options import Options

if TYPE_CHECKING:
    from stable_baselines3.common.vec_env import VecEnv

type Info = dict[str, object]
type Indices = int | Iterable[int] | None  # some games of the batch; None is all of them


@functools.cache
def vec_env_class() -> "type[VecEnv]":
    """Return our subclass of `VecEnv`. It is made on demand, since its base imports PyTorch."""
    from stable_baselines3.common.vec_env import VecEnv

    return type("JaxgamesVecEnv", (VecEnvMixin, VecEnv), {"__module__": __name__})


def _new_vec_env() -> "VecEnv":
    """Return an empty instance for `pickle` to fill, which cannot find the class by its name."""
    return object.__new__(vec_env_class())


class VecEnvMixin:
    """The abstract methods of `VecEnv`, on top of a vector env that resets on the same step."""

    # `VecEnv` defines these.
    reset_infos: list[Info]
    _seeds: list[int | None]
    _options: list[Options]
    _reset_seeds: Callable[[], None]
    _get_indices: Callable[[Indices], Iterable[int]]

    def __init__(self, envs: GymnasiumVectorEnv) -> None:
        self._envs = envs
        self._actions: ArrayLike | None = None
        spaces = envs.single_observation_space, envs.single_action_space
        super().__init__(envs.num_envs, *spaces)  # type: ignore[call-arg]
        self.metadata: Metadata = self.metadata | {"render_fps": envs.metadata["render_fps"]}

    def __reduce__(self) -> tuple[object, ...]:
        return _new_vec_env, (), vars(self)

    def reset(self) -> np.ndarray:
        if any(self._options):
            raise ValueError(f"the games take no options at reset, got {self._options}")
        observations, infos = self._envs.reset(seed=self._seeds)
        self._reset_seeds()
        self.reset_infos = [{"action_mask": mask} for mask in infos["action_mask"]]
        return observations

    def step_async(self, actions: ArrayLike) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[np.ndarray, NDArray[np.float32], Flags, list[Info]]:
        actions = require_reset(self._actions)
        observations, rewards, terminated, truncated, batch_infos = self._envs.step(actions)
        ended, infos = terminated | truncated, []
        for game, only_truncated in enumerate((truncated & ~terminated).tolist()):
            source = batch_infos["final_info"] if ended[game] else batch_infos
            info = {
                "action_mask": source["action_mask"][game],
                "illegal": bool(source["illegal"][game]),
                "TimeLimit.truncated": only_truncated,
            }
            if ended[game]:
                info["terminal_observation"] = batch_infos["final_obs"][game]
                self.reset_infos[game] = {"action_mask": batch_infos["action_mask"][game]}
            infos.append(info)
        return observations, rewards, ended, infos

    def close(self) -> None:
        self._envs.close()

    def get_images(self) -> list[Picture | None]:
        return self.env_method("render")

    def get_attr(self, attr_name: str, indices: Indices = None) -> list[Any]:
        return [self._envs.get_game_attr(game, attr_name) for game in self._games(indices)]

    def set_attr(self, attr_name: str, value: object, indices: Indices = None) -> None:
        for game in self._games(indices):
            self._envs.set_game_attr(game, attr_name, value)

    def env_method(
        self, method_name: str, *args: object, indices: Indices = None, **kwargs: object
    ) -> list[Any]:
        return [method(*args, **kwargs) for method in self.get_attr(method_name, indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: Indices = None) -> list[bool]:
        return [False for _ in self._games(indices)]

    def _games(self, indices: Indices) -> list[int]:
        """Return the numbers of the chosen games. As in a list, -1 is the last."""
        return [range(self._envs.num_envs)[index] for index in self._get_indices(indices)]
