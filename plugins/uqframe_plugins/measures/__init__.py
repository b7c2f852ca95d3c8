"""The built-in measures and decompositions."""

import uqframe as uq
from uqframe_plugins.measures import bayesian, credal, probabilistic


@uq.hookimpl
def uqframe_measures() -> dict[str, uq.Measure]:
    measures = [
        probabilistic.entropy,
        probabilistic.least_confidence,
        probabilistic.margin,
        bayesian.predictive_entropy,
        bayesian.expected_entropy,
        bayesian.mutual_information,
        bayesian.gini,
        bayesian.expected_gini,
        bayesian.variance,
        credal.upper_entropy,
        credal.lower_entropy,
        credal.Hartley(),
        credal.entropy_gap,
        credal.HartleyResidual(),
    ]
    return {measure.name: measure for measure in measures}


@uq.hookimpl
def uqframe_decompositions() -> dict[str, uq.Decomposition]:
    return {
        "probabilistic": uq.Decomposition("entropy", "entropy", None),
        "bayes": uq.Decomposition("predictive_entropy", "expected_entropy", "mutual_information"),
        "levi-gh": uq.Decomposition("upper_entropy", "hartley_residual", "hartley"),
        "levi-ent": uq.Decomposition("upper_entropy", "lower_entropy", "entropy_gap"),
        # The best measure of each kind in the paper. These parts do not add up to the total.
        "levi": uq.Decomposition("upper_entropy", "lower_entropy", "hartley"),
        "brier": uq.Decomposition("gini", "expected_gini", "variance"),
    }
