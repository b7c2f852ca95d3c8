"""The sentences that say how a study was made."""

from uqframe.evaluation._bench import Bench
from uqframe.evaluation._statistics import RESAMPLES
from uqframe.evaluation._tally import Tally


def design(bench: Bench, tally: Tally) -> str:
    splits, (train_rows, test_rows) = tally.sizes.count, tally.sizes.mean
    size = f"{len(bench.y):,} rows{'' if bench.numeric else f' in {len(bench.labels):,} classes'}."
    if splits > 1:
        return (
            f"{size} Every model was fitted anew on the same {splits:,} splits, each with "
            f"about {train_rows:,.0f} rows to train on and {test_rows:,.0f} held out. Standard "
            "errors allow for the overlap between splits (Nadeau and Bengio's correction)."
        )
    fitting = (
        f"Every model was fitted on {train_rows:,.0f} rows, with {test_rows:,.0f} held out."
        if train_rows
        else "The models came fitted, and all rows are taken to be new to them."
    )
    units = "rows" if bench.groups is None else "groups"
    return (
        f"{size} {fitting} Standard errors come from {RESAMPLES} resamples of the held-out "
        f"{units}, so they say nothing of how another fit would do."
    )


def settings(bench: Bench) -> list[str]:
    sentences = []
    if bench.data is not None:
        rows = "each split's training rows" if isinstance(bench.data, str) else "labelled rows"
        sentences.append(f"Members are weighted by their likelihood on {rows}.")
    if options := [*(one for given in bench.agents.values() for one in given), *bench.adapters]:
        sentences.append(f"Settings: {', '.join(map(repr, options))}.")
    return sentences
