"""The page that `uqframe fit --report` writes. It needs no other file."""

import base64
import io
from collections.abc import Callable
from importlib import resources

import jinja2
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from uqframe.cli.fit.summary import FitSummary
from uqframe.cli.models.trained import TrainedModel

_MOST_POINTS = 3000


def report_page(summary: FitSummary, trained: TrainedModel) -> str:
    opinion = trained.opinion
    if summary.tradeoff is None:
        pictures = {"errors": _picture(lambda ax: _plot_errors(opinion.out_of_sample_, ax))}
    else:
        pictures = {
            "tradeoff": _picture(lambda ax: _plot_tradeoff(summary.tradeoff, trained, ax)),
            "reliability": _picture(lambda ax: opinion.plot_reliability(ax=ax).set_title("")),
        }
    source = resources.files(__package__).joinpath("report.html").read_text("utf-8")
    template = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return str(template.render(summary=summary, pictures=pictures))


def _picture(draw: Callable[[Axes], object]) -> str:
    figure = Figure((6.8, 4.4), layout="constrained")
    draw(figure.subplots())
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=130)
    return f"data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}"


def _plot_tradeoff(tradeoff: pd.DataFrame, trained: TrainedModel, ax: Axes) -> None:
    tradeoff.plot(ax)
    if trained.gate is None:
        ax.lines[-1].remove()  # it marks the gate's own rate
        ax.legend(frameon=False)


def _plot_errors(rows: pd.DataFrame, ax: Axes) -> None:
    shown = rows.sample(min(len(rows), _MOST_POINTS), random_state=0)
    ax.scatter(shown["prediction"], shown["truth"], s=9, alpha=0.5, color="#0072b2", linewidths=0)
    middle = shown["truth"].median()
    ax.axline((middle, middle), slope=1, color="#777777", linestyle=":", label="no error")
    ax.set(xlabel="Prediction, out of sample", ylabel="True value")
    ax.legend(frameon=False)
