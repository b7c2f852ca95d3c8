"""Registers the core's three agents as the defaults for their types of belief."""

import uqframe as uq


@uq.hookimpl
def uqframe_agents() -> dict[str, uq.Agent]:
    return {
        "probabilistic": uq.ProbabilisticAgent(),
        "bayes": uq.BayesianAgent(),
        "levi": uq.LeviAgent(),
    }
