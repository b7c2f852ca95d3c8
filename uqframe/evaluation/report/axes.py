"""The axes that curves are drawn on, and text that is drawn as it was written."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from uqframe.evaluation._charts import Chart

AS_WRITTEN: dict[str, Any] = {"parse_math": False, "usetex": False}


def label_axes(ax: Axes, chart: Chart) -> None:
    ax.set(xlabel=chart.x_label, ylabel=chart.y_label)
    for name in chart.shares:
        axis = getattr(ax, f"{name}axis")
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.6g}%"))
