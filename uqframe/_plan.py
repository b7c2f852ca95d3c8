"""What a Quantifier computes, with every name already resolved."""

from dataclasses import dataclass

import numpy as np

from uqframe._arrays import Array
from uqframe._blame import THIRD_PARTY, blamed_on
from uqframe.beliefs import Belief, Distribution
from uqframe.errors import PluginError
from uqframe.interfaces import Agent, Measure
from uqframe.members import Members


@dataclass(frozen=True)
class Believer:
    """An agent, and how to name it if it breaks its contract."""

    agent: Agent
    description: str

    @property
    def needs_members(self) -> bool:
        return not issubclass(self.agent.produces, Distribution)

    def believe(self, members: Members) -> Belief:
        with blamed_on(f"the agent {self.description}"):
            belief = self.agent.believe(members)
        expected = members.point.shape
        shape = np.shape(getattr(belief, "mean", ()))
        if not isinstance(belief, self.agent.produces) or shape != expected:
            raise PluginError(
                f"The agent {self.description} must return a {self.agent.produces.__name__} whose "
                f"`mean` has the shape {expected}; it returned a {type(belief).__name__} "
                f"with {shape}."
            )
        return belief


@dataclass(frozen=True)
class Column:
    """One column of results: a measure on an agent's belief."""

    label: str
    measure: Measure
    believer: Believer
    description: str

    def values(self, belief: Belief) -> Array:
        try:
            return self.measure(belief)
        except Exception as error:
            # A belief's methods run inside the measure, so the fault may be either's.
            agent = self.believer.description
            if THIRD_PARTY not in self.description + agent:
                raise
            raise PluginError(
                f"The measure {self.description} failed on a belief from the agent {agent}: {error}"
            ) from error


@dataclass(frozen=True)
class Plan:
    labels: tuple[str, ...]  # those without a column are zero by definition
    columns: tuple[Column, ...]
    credal_believer: Believer | None  # serves bounds and class sets

    @property
    def believers(self) -> list[Believer]:
        """The distinct agents that the columns need."""
        return list({id(column.believer): column.believer for column in self.columns}.values())
