"""The axes that every rejection curve is drawn on."""

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator


def label_axes(ax: Axes) -> None:
    ax.set(xlabel="Rows rejected, least certain first", ylabel="Accuracy on the rows kept")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.6g}%"))
