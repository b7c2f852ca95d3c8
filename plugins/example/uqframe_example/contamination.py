from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import uqframe as uq


@dataclass(frozen=True)
class Contaminated(uq.CredalSet):
    """The mean, with a share `epsilon` of its probability free to go anywhere."""

    mean: NDArray[Any]
    epsilon: float

    def minimize(self, cost: NDArray[Any]) -> NDArray[Any]:
        cheapest = np.eye(cost.shape[1])[cost.argmin(axis=1)]
        return np.asarray((1 - self.epsilon) * self.mean + self.epsilon * cheapest)


@dataclass(frozen=True)
class ContaminationAgent(uq.Agent):
    epsilon: float = 0.1
    produces = uq.CredalSet

    def __post_init__(self) -> None:
        if not 0 <= self.epsilon <= 1:
            raise ValueError(f"epsilon must be between 0 and 1; got {self.epsilon}.")

    def believe(self, members: uq.Members) -> Contaminated:
        return Contaminated(uq.BayesianAgent().believe(members).mean, self.epsilon)
