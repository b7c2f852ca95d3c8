"""Checks for measures."""

import numpy as np

from uqframe._arrays import Array
from uqframe._planning import Agents, make_plan, resolve_all
from uqframe.interfaces import Agent, Measure
from uqframe.members import Members
from uqframe.registry import Registry, or_default
from uqframe.testing import _common as common


def check_measure(
    measure: Measure, *, agent: Agents = None, registry: Registry | None = None
) -> None:
    """Run all of `measure_checks`."""
    common.run_all(measure_checks(measure, agent=agent, registry=registry), measure)


def measure_checks(
    measure: Measure, *, agent: Agents = None, registry: Registry | None = None
) -> common.Checks:
    """The checks for a measure, on beliefs from `agent` or else from the default agent."""
    catalog = or_default(registry)._catalog
    plan = make_plan(catalog, measure, resolve_all(catalog, agent, "agent", Agent))
    believe = plan.columns[0].believer.believe

    def values(item: Measure, members: Members) -> Array:
        return np.asarray(item.compute(believe(members)))

    def shape() -> None:
        for members in common.samples():
            found = values(measure, members).shape
            common.require(found == (len(members),), f"{len(members)} rows gave the shape {found}")

    def finite() -> None:
        for members in common.samples():
            is_finite = np.isfinite(values(measure, members)).all()
            common.require(is_finite, f"NaN or infinity on {members}, which hold exact 0s and 1s")

    def leaves_input_unchanged() -> None:
        for members in common.samples():
            belief = believe(members)
            before = common.arrays_of(belief)
            measure.compute(belief)
            common.require_unchanged(belief, before)

    return common.named(shape, finite, leaves_input_unchanged) | common.row_checks(measure, values)
