"""The self-contained HTML report."""

import base64
import io
from importlib.resources import files
from typing import Any

import jinja2
import pandas as pd
from matplotlib import style
from matplotlib.figure import Figure

from uqframe.evaluation._contenders import BASELINE, CONFIDENCE, RANDOM
from uqframe.evaluation._plots import BASELINES, Panel, panels
from uqframe.evaluation._study import Study, notes_of
from uqframe.evaluation._verdict import (
    advised_lines,
    averaged,
    interval,
    is_harmed,
    percent,
    points,
    review_percent,
    standing,
    verdict,
)


def render(studies: list[Study]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(
            lambda name: (files(__package__) / "templates" / name).read_text(encoding="utf-8")
        ),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        points=points, interval=interval, percent=percent, standing=standing, image=_image
    )
    summaries = {name: text for study in studies for name, text in study.summaries.items()}
    return environment.get_template("report.html").render(
        verdict=verdict(studies),
        average=_areas(averaged(studies)) if len(studies) > 1 else [],
        sections=[_section(study) for study in studies],
        notes=notes_of(studies),
        summaries=summaries,
        baselines=BASELINES,
        confidence=CONFIDENCE,
    )


def _section(study: Study) -> dict[str, Any]:
    return {
        "study": study,
        "verdict": verdict([study]),
        "rate": review_percent(study),
        "advised": advised_lines(study),
        "areas": _areas(study.table),
        "panels": {model: panels(study, model) for model in study.models},
        "classes": [_classes(study, line) for line in advised_lines(study)],
        "agreement": _agreement(study),
    }


def _areas(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Each model's lines, best first, with the reach of the scale that their intervals share."""
    if table.empty:
        return []
    rivals = table.loc[table["kind"] != BASELINE, ["difference_low", "difference_high"]]
    reach = max(rivals.abs().to_numpy().max(initial=0), 0.001)
    return [
        {
            "model": model,
            "lines": list(lines.sort_values("area", ascending=False, kind="stable").itertuples()),
            "reach": reach,
        }
        for model, lines in table.groupby("model", sort=False)
    ]


def _classes(study: Study, advised: Any) -> dict[str, Any]:
    frame = study.by_class[study.by_class["model"] == advised.model]
    frame = frame.assign(harmed=is_harmed(frame))
    others = frame[~frame["measure"].isin([advised.measure, RANDOM])]
    return {
        "model": advised.model,
        "advised": frame[frame["measure"] == advised.measure].to_dict("records"),
        "others": others.to_dict("records"),
    }


def _agreement(study: Study) -> dict[str, Any] | None:
    if study.agreement.empty:
        return None
    pairs = study.agreement.groupby(["model", "other"], sort=False)
    overlaps = {pair: dict(zip(f["measure"], f["overlap"], strict=True)) for pair, f in pairs}
    plain = [of_pair[CONFIDENCE] for of_pair in overlaps.values()]
    return {
        "measures": list(dict.fromkeys([CONFIDENCE, *study.agreement["measure"]])),
        "overlaps": overlaps,
        "least": min(plain),
        "most": max(plain),
    }


def _image(panel: Panel) -> str:
    """A panel as a data address. Titles and legends are left to the page, where text can wrap."""
    with style.context(["default", {"svg.hashsalt": "uqframe", "font.size": 10.5}]):
        figure = Figure(figsize=(4, 3.2))
        panel.draw(figure.add_axes((0.215, 0.16, 0.775, 0.83)))
        drawing = io.BytesIO()
        figure.savefig(drawing, format="svg", metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(drawing.getvalue()).decode()}"
