"""The library's algorithms, by the names that `algorithm=` and `--algorithm` take."""

from collections.abc import Mapping

from jaxgames.learn.algorithms.dqn import DQN
from jaxgames.learn.job import AnyLearner

ALGORITHMS: Mapping[str, type[AnyLearner]] = {learner.name: learner for learner in (DQN,)}
DEFAULT_ALGORITHM = DQN.name
