"""Second opinions, whose members are spread around their pool, and models with encoded labels."""

import uqframe as uq
from uqframe_plugins.opinion.adapters import EncodedLabelsAdapter, OpinionAdapter


@uq.hookimpl
def uqframe_adapters() -> dict[str, uq.EnsembleAdapter]:
    return {"second-opinion": OpinionAdapter(), "encoded-labels": EncodedLabelsAdapter()}


STORED = {
    "Decoded": "adapters:Decoded",
    "EncodedLabelsAdapter": "adapters:EncodedLabelsAdapter",
    "OpinionAdapter": "adapters:OpinionAdapter",
}
