"""What a task's curves show. Drawing them is left to `report`, which loads matplotlib."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Chart:
    x: str  # the columns of a study's curves
    y: str
    x_label: str
    y_label: str
    shares: tuple[str, ...] = ("x", "y")  # the axes that run from 0 to 1


_REJECTED = "Rows rejected, least certain first"
ACCURACY_KEPT = Chart("rejection", "accuracy", _REJECTED, "Accuracy on the rows kept")
ERROR_KEPT = Chart("rejection", "error", _REJECTED, "Squared error on the rows kept", ("x",))
