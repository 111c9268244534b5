"""Whether scored rows are ones that the model trained on.

With both tables at hand, their rows are compared. A saved model has only a sketch, which can
speak of many rows together but not of one. Each training row's hash chooses a bucket and a sign,
and the sketch keeps one bit for each bucket: the sign that most of its rows have. With two rows to
a bucket, a training row agrees with its bit three times in four, and any other row every second
time.
"""

import math
import zlib
from collections.abc import Sequence
from functools import cache

import numpy as np

from bmfi.card.model import Model
from bmfi.card.record import RowSketch
from bmfi.core.content import combined, row_hashes
from bmfi.core.dataset import Dataset
from bmfi.core.findings import Finding
from bmfi.core.messages import quoted
from bmfi.core.names import Names
from bmfi.core.table import Column, class_counts, row_blocks

_MANY, _SOME = 0.2, 0.02  # These are shares of the scored rows, beyond those of chance.
_STANDARD_ERRORS = 3.3
_ROWS_FOR_A_BIT = 2
_FEWEST_BITS, _MOST_BITS = 16, 1 << 15
_MOST_COLUMNS = 8
_MOST_CHANCE = 0.8  # If more new rows than this would equal a training row, nothing can be told.
_FEWEST_COUNTS = 8
_ADVICE = "For an honest figure, cross-validate or score other rows."


def row_sketch(data: Dataset, in_use: Sequence[str]) -> RowSketch | None:
    """The sketch of the training rows, by columns that any table to be scored must have."""
    data = data.without_weightless_rows()
    columns = [data.table[name] for name in in_use if name in data.table]
    # Numbers tell rows apart far better than labels do.
    columns.sort(key=lambda column: (column.kind == "nominal", column.name))
    names = tuple(column.name for column in columns[:_MOST_COLUMNS])
    distinct, chance = _distinct_and_chance(_hashes(data, names), data.groups)
    size = min(len(distinct) // _ROWS_FOR_A_BIT, _MOST_BITS) // 8 * 8
    if size < _FEWEST_BITS or chance > _MOST_CHANCE:
        return None
    sums = _signed_counts(distinct, size)
    # A tie must look like any other bit, so a hash of all the rows settles it.
    coins = combined(np.arange(size, dtype=np.uint64), np.full(size, distinct.sum()))
    bits = np.where(sums == 0, combined(coins, coins) >> np.uint64(63) == 1, sums > 0)
    agreement = round(float(np.abs(sums).sum() / len(distinct)), 4)
    return RowSketch(names, np.packbits(bits).tobytes().hex(), agreement, round(chance, 4))


def findings_for_model(model: Model, test: Dataset) -> list[Finding]:
    """`test` must have its classes numbered as the model's."""
    if _has_training_counts(model, test):
        return [_training_rows_finding(test, "all or nearly all")]
    sketch = model.training.row_sketch
    if sketch is None or not all(name in test.table for name in sketch.columns):
        return []
    bits = np.unpackbits(np.frombuffer(bytes.fromhex(sketch.bits), np.uint8))
    distinct = _distinct_and_chance(_hashes(test, sketch.columns), None)[0]
    sums = _signed_counts(distinct, len(bits))
    if not sums.any():
        return []
    if_all_trained = sketch.agreement * len(distinct)
    excess = sums @ (2.0 * bits - 1) - sketch.chance * if_all_trained
    share = excess / ((1 - sketch.chance) * if_all_trained)
    if excess < _STANDARD_ERRORS * math.sqrt(sums @ sums) or share < _MANY:
        return []
    return [_training_rows_finding(test, "most or all" if share > 0.75 else "many")]


def findings_for_test_set(data: Dataset, test: Dataset) -> list[Finding]:
    """Rows that equal training rows may be honest, so bmfi scores them, and says so."""
    names = [name for name in data.feature_names if name in test.table]
    trained, scored = _hashes(data, names), _hashes(test, names)
    share = float(np.isin(scored, trained).mean())
    if len(test) == len(data) and share == 1 and (np.sort(trained) == np.sort(scored)).all():
        return [_training_rows_finding(test, "all")]
    chance = _distinct_and_chance(trained, data.groups)[1]
    # One row more that agrees, and one more that does not, keep a small table from seeming sure.
    chance = (chance * len(data) + 1) / (len(data) + 2)
    error = math.sqrt(chance * (1 - chance) * (1 / len(test) + 2 / len(data)))
    excess = (share - chance) / (1 - chance)
    is_beyond_chance = share - chance > _STANDARD_ERRORS * error and chance <= _MOST_CHANCE
    if is_beyond_chance and excess >= _MANY:
        return [_training_rows_finding(test, "all" if share == 1 else f"{min(share, 0.99):.0%}")]
    findings = _shared_ids(data, test)
    if is_beyond_chance and excess >= _SOME:
        message = f"{share:.0%} of the scored rows are also training rows, which flatters a little."
        findings.append(Finding("overlap", None, message))
    return findings


def _hashes(data: Dataset, names: Sequence[str]) -> np.ndarray:
    """A hash of each row that no file format, order of labels or letter case changes.

    Saved sketches rest on it, so it must stay as it is.
    """
    checksums = cache(_checksums)  # Each block of a column's rows has the same labels.

    def portable(column: Column) -> Column:
        if column.kind == "nominal":
            return Column("", "nominal", checksums(column.labels).take(column.values))
        with np.errstate(over="ignore"):
            numbers = column.values.astype(np.float32)
        numbers += 0  # This turns -0 into 0.
        values = numbers.view(np.int32)
        values[np.isnan(numbers)] = -1
        return Column("", "nominal", values)

    return row_hashes([*(data.table[n] for n in names), data.target], len(data), portable)


def _checksums(labels: Sequence[str]) -> np.ndarray:
    """A number for each label, and a last one for a missing value."""
    texts = (label.casefold().encode("utf-8", "replace") for label in labels)
    return np.array([*map(zlib.crc32, texts), -1])


def _distinct_and_chance(hashes: np.ndarray, groups: Column | None) -> tuple[np.ndarray, float]:
    """The distinct hashes, and the share of new rows that would have one of them by chance.

    That is the share of these rows that have a twin outside their own group, as in the estimate
    of Good and Turing.
    """
    if groups is not None:
        in_group = combined(hashes, groups.values.astype(np.uint64))
        hashes = hashes[np.unique(in_group, return_index=True)[1]]
    ordered = np.sort(hashes)
    is_edge = np.ones(len(ordered) + 1, bool)  # These are the edges between runs of equal hashes.
    is_edge[1:-1] = ordered[1:] != ordered[:-1]
    alone = int(np.count_nonzero(is_edge[1:] & is_edge[:-1]))
    return ordered[is_edge[1:]], 1 - alone / len(ordered)


def _signed_counts(hashes: np.ndarray, size: int) -> np.ndarray:
    """For each bucket, its rows with a plus less those with a minus."""
    sums = np.zeros(size)
    for part in row_blocks(len(hashes)):
        some = hashes[part]
        buckets = ((some >> np.uint64(24)) & np.uint64(2**36 - 1)) % np.uint64(size)
        sums += np.bincount(buckets.astype(np.intp), (some >> np.uint64(63)) * 2.0 - 1, size)
    return sums


def _has_training_counts(model: Model, test: Dataset) -> bool:
    """Whether the rows fill the card's lines as in training, but for a few added or removed.

    This needs no sketch, so it also serves a small table, a coarse card and an older model.
    """
    if not model.terms:
        return False
    total = sum(model.training.class_weights)
    difference = abs(test.weights.sum() - total)
    cells = 0
    for term, slots in zip(model.terms, model.card.slots(test.table), strict=True):
        counts = class_counts(slots, len(term.counts), test.y, len(test.classes), test.weights)
        if np.abs(counts - term.counts).sum() > difference + 1e-6 * total:
            return False
        cells += int(np.count_nonzero(term.counts) - np.count_nonzero(term.counts.sum(axis=0)))
    return bool(
        difference < 1e-6 * total or (cells >= _FEWEST_COUNTS and difference**2 <= total / 4)
    )


def _training_rows_finding(test: Dataset, how_many: str) -> Finding:
    message = (
        f"The model of {quoted(test.target.name)} was trained on {how_many} of the rows of "
        f"{test.source}, so these figures flatter it. {_ADVICE}"
    )
    return Finding("training_rows", None, message)


def _shared_ids(data: Dataset, test: Dataset) -> list[Finding]:
    """Whether an ID that bmfi found to repeat is in both tables. A named group is never scored."""
    if data.groups is None or test.groups is not None:
        return []
    if (name := data.groups.name) not in data.table or name not in test.table:
        return []
    trained, scored = data.table[name], test.table[name]
    if trained.kind == "nominal":
        scored = scored.recoded(Names(trained.labels))
    share = float((np.isin(scored.values, trained.values) & ~scored.missing).mean())
    if name in data.feature_names or share < _SOME:
        return []
    message = (
        f"{share:.0%} of the scored rows share their {quoted(name)} with a training row, which "
        "flatters a model that is meant for new ones. To score only the others, use {group}."
    )
    return [Finding("overlap", name, message, group=name)]
