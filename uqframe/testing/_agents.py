"""Checks for agents."""

from typing import Any

import numpy as np

from uqframe._math.arrays import Array
from uqframe.credal import CredalSet
from uqframe.interfaces import Agent
from uqframe.members import AnyMembers
from uqframe.testing import _common as common
from uqframe.testing._credal_sets import credal_set_checks


def check_agent(agent: Agent) -> None:
    """Run all of `agent_checks`."""
    common.run_all(agent_checks(agent), agent)


def agent_checks(agent: Agent) -> common.Checks:
    """The checks for an agent, and for its sets if it produces credal sets."""

    def produces_its_type() -> None:
        for members in common.samples_for(agent.produces):
            found = type(agent.believe(members))
            common.require(issubclass(found, agent.produces), f"it gave a {found.__name__}")

    def mean_is_a_distribution() -> None:
        for members in common.samples_for(agent.produces):
            mean = _mean(agent, members)
            common.require(mean.shape == members.point.shape, f"`mean` has the shape {mean.shape}")
            if agent.produces.numeric:
                continue
            common.require((mean >= 0).all(), "`mean` is negative or NaN")
            common.require_close(mean.sum(axis=1), np.ones(len(mean)), "its sums and 1")

    def leaves_input_unchanged() -> None:
        for members in common.samples_for(agent.produces):
            before = common.arrays_of(members)
            agent.believe(members)
            common.require_unchanged(members, before)

    checks = common.named(produces_its_type, mean_is_a_distribution, leaves_input_unchanged)
    checks |= common.row_checks(agent, _mean, agent.produces)
    if issubclass(agent.produces, CredalSet):
        make: Any = agent.believe
        checks |= {f"set_{name}": check for name, check in credal_set_checks(make).items()}
    return checks


def _mean(agent: Agent, members: AnyMembers) -> Array:
    return np.asarray(agent.believe(members).mean)
