"""Rows that are unlike a model's training rows."""

from uqframe.novelty._detector import NoveltyDetector

__all__ = ["NoveltyDetector"]

STORED = {
    "Boxes": "_boxes:Boxes",
    "Category": "_watched:Category",
    "Gauge": "_gauge:Gauge",
    "LoneTerms": "_texts:LoneTerms",
    "Relations": "_relations:Relations",
    "View": "_view:View",
    "Watched": "_watched:Watched",
}
