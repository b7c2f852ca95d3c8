"""The members of all blocks as one, for callers who ask for the members themselves."""

import numpy as np

from uqframe._math.arrays import Array, read_only
from uqframe.members import AnyMembers, Members, NumericMembers, replaced

MEMBERS_LIMIT = 2 * 2**30  # bytes


def no_members(classes: Array | None) -> AnyMembers:
    if classes is None:
        return NumericMembers(np.empty((0, 1)))
    return Members(np.empty((0, 1, len(classes))), classes=np.asarray(classes))


def refuse_too_large(rows: int, block: AnyMembers) -> None:
    members = block.weights.shape[-1]
    width, unit = (2, "moments") if block.classes is None else (len(block.classes), "classes")
    size = rows * members * width * 8
    if size > MEMBERS_LIMIT:
        raise ValueError(
            f"{rows:,} rows by {members:,} members by {width} {unit} would take "
            f"{size / 2**30:.1f} GiB, and the limit for `members` is {MEMBERS_LIMIT // 2**30} GiB. "
            f"Ask for at most {MEMBERS_LIMIT // (members * width * 8):,} rows at a time, or use "
            "`quantify`, which works through any number."
        )


def joined(blocks: list[AnyMembers]) -> AnyMembers:
    """Stack blocks, padding those that have fewer members with absent ones."""
    first = blocks[0]
    if len(blocks) == 1:
        return first
    if isinstance(first, Members):
        padding = {"proba": 1 / len(first.classes)}
    else:
        padding = {"means": 0.0} if first.variances is None else {"means": 0.0, "variances": 0.0}
    arrays = {
        name: _stacked([getattr(block, name) for block in blocks], fill)
        for name, fill in padding.items()
    }
    if not all(b.weights.ndim == 1 and np.array_equal(b.weights, first.weights) for b in blocks):
        weights = [np.broadcast_to(b.weights, (len(b), b.weights.shape[-1])) for b in blocks]
        arrays["weights"] = _stacked(weights, 0.0)
    for name in ("point", "prediction"):
        arrays[name] = np.concatenate([getattr(block, name) for block in blocks])
    return replaced(first, **{name: read_only(array) for name, array in arrays.items()})


def _stacked(parts: list[Array], fill: float) -> Array:
    width = max(part.shape[1] for part in parts)
    whole = np.full((sum(map(len, parts)), width, *parts[0].shape[2:]), fill)
    start = 0
    for part in parts:
        whole[start : start + len(part), : part.shape[1]] = part
        start += len(part)
    return whole
