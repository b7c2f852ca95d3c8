"""Pipelines, searches, calibration, bagging, voting, lists, and any other model."""

import uqframe as uq
from uqframe_plugins.wrappers.calibrated import CalibratedAdapter
from uqframe_plugins.wrappers.committees import BaggingAdapter, ListAdapter, VotingAdapter
from uqframe_plugins.wrappers.delegates import FrozenAdapter, SearchAdapter, ThresholdAdapter
from uqframe_plugins.wrappers.opaque import ClassifierAdapter, RegressorAdapter
from uqframe_plugins.wrappers.pipeline import PipelineAdapter


@uq.hookimpl
def uqframe_adapters() -> dict[str, uq.EnsembleAdapter]:
    return {
        "pipeline": PipelineAdapter(),
        "search": SearchAdapter(),
        "frozen": FrozenAdapter(),
        "threshold": ThresholdAdapter(),
        "calibrated": CalibratedAdapter(),
        "bagging": BaggingAdapter(),
        "voting": VotingAdapter(),
        "list": ListAdapter(),
        "classifier": ClassifierAdapter(),
        "regressor": RegressorAdapter(),
    }


STORED = {
    "BaggingAdapter": "committees:BaggingAdapter",
    "Calibrated": "calibrated:Calibrated",
    "CalibratedAdapter": "calibrated:CalibratedAdapter",
    "ClassifierAdapter": "opaque:ClassifierAdapter",
    "Committee": "committees:Committee",
    "FrozenAdapter": "delegates:FrozenAdapter",
    "ListAdapter": "committees:ListAdapter",
    "Opaque": "opaque:Opaque",
    "OpaqueRegressor": "opaque:OpaqueRegressor",
    "Piped": "pipeline:Piped",
    "PipelineAdapter": "pipeline:PipelineAdapter",
    "RegressorAdapter": "opaque:RegressorAdapter",
    "SearchAdapter": "delegates:SearchAdapter",
    "Seat": "committees:Seat",
    "ThresholdAdapter": "delegates:ThresholdAdapter",
    "VotingAdapter": "committees:VotingAdapter",
}
