"""The built-in measures and decompositions."""

import uqframe as uq
from uqframe_plugins.measures import bayesian, credal, numeric, probabilistic


@uq.hookimpl
def uqframe_measures() -> dict[str, uq.Measure]:
    measures = [
        probabilistic.entropy,
        probabilistic.least_confidence,
        probabilistic.margin,
        probabilistic.error_probability,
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
        numeric.total_variance,
        numeric.aleatoric_variance,
        numeric.epistemic_variance,
    ]
    return {measure.name: measure for measure in measures}


@uq.hookimpl
def uqframe_decompositions() -> dict[str, uq.Decomposition]:
    return {
        "probabilistic": uq.Decomposition("entropy", "entropy", None),
        "bayes": uq.Decomposition(
            "predictive_entropy",
            "expected_entropy",
            "mutual_information",
            for_numbers=uq.Decomposition(
                "total_variance", "aleatoric_variance", "epistemic_variance"
            ),
        ),
        "levi-gh": uq.Decomposition("upper_entropy", "hartley_residual", "hartley"),
        "levi-ent": uq.Decomposition("upper_entropy", "lower_entropy", "entropy_gap"),
        # The best measure of each kind in the paper. These parts do not add up to the total.
        "levi": uq.Decomposition("upper_entropy", "lower_entropy", "hartley"),
        "brier": uq.Decomposition("gini", "expected_gini", "variance"),
    }


STORED = {
    "Hartley": "credal:Hartley",
    "HartleyResidual": "credal:HartleyResidual",
    "aleatoric_variance": "numeric:aleatoric_variance",
    "entropy": "probabilistic:entropy",
    "entropy_gap": "credal:entropy_gap",
    "epistemic_variance": "numeric:epistemic_variance",
    "error_probability": "probabilistic:error_probability",
    "expected_entropy": "bayesian:expected_entropy",
    "expected_gini": "bayesian:expected_gini",
    "gini": "bayesian:gini",
    "least_confidence": "probabilistic:least_confidence",
    "lower_entropy": "credal:lower_entropy",
    "margin": "probabilistic:margin",
    "mutual_information": "bayesian:mutual_information",
    "predictive_entropy": "bayesian:predictive_entropy",
    "total_variance": "numeric:total_variance",
    "upper_entropy": "credal:upper_entropy",
    "variance": "bayesian:variance",
}
