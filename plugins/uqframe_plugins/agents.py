"""Registers the core's agents. The first for each type of belief is its default."""

import uqframe as uq


@uq.hookimpl
def uqframe_agents() -> dict[str, uq.Agent]:
    return {
        "probabilistic": uq.ProbabilisticAgent(),
        "bayes": uq.BayesianAgent(),
        "levi": uq.LeviAgent(),
        "interval": uq.IntervalAgent(),
        "normal": uq.NormalAgent(),
    }
