"""Second opinions, whose members are draws around their pool."""

import uqframe as uq


@uq.hookimpl
def uqframe_adapters() -> dict[str, uq.EnsembleAdapter]:
    return {}
