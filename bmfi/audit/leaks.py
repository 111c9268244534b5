"""Columns that restate the class, as those filled in after the outcome do, and very strong ones.

A column is judged by the errors that the best rule on it alone leaves, as a share of the errors
of a constant answer. The rule tells one class from the rest by one range or a set of labels, with
or without the missing values.

A measurement is never taken to restate the class, however well it separates. Only labels, codes
and a column that is blank in all but one class are.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bmfi.core.content import sample_by_class
from bmfi.core.dataset import Dataset
from bmfi.core.findings import Finding
from bmfi.core.messages import counted, listed, quoted
from bmfi.core.table import Column, class_counts
from bmfi.core.threads import for_columns

# Labels restate the class if they leave at most this share of the errors. A copy of the class may
# have a few slips, whereas one of several labels is often nearly pure in an honest table.
_SLIPS_IN_A_COPY, _SLIPS_IN_LABELS = 0.04, 0.01
_SLIPS_IN_FILLED = 0.02
_FEWEST_ERRORS = 10  # With fewer rows outside the commonest class, a perfect column proves nothing.
_FEWEST_ROWS = 50  # Smaller tables are made by hand, to show a rule.
_FEWEST_ROWS_FOR_LABELS = 200  # In fewer, labels that are nearly pure often show no exception.
_CHANCE = 1e-7
# The share of a class's rows that must be filled, if no other class's are.
_NEARLY_ALL, _HALF, _SOME = 0.85, 0.5, 0.2
_MANY_AMOUNTS = 8
_FEW_CLASSES = 4  # Among more classes, each tends to have an honest hallmark.
_BLANK_LABELS = frozenset(["0", "no", "n", "f", "false", "none", "-", "not applicable"])

_GIVES_AWAY = 0.1  # A column that leaves less than this share of the errors is very strong.
# So is one under these shares, if no other column comes near. What is filled in afterwards is
# mostly a flag, or else 0 or empty in many rows, so a smooth measurement gets more credit.
_GIVES_AWAY_IF_LUMPY, _GIVES_AWAY_IF_SMOOTH = 0.27, 0.18
_LUMP = 0.2  # A column is lumpy if this share of its rows have one value, or none.
_NEAR = 2.5  # Another column comes near if it leaves at most this many times the errors.
_SAMPLE_CELLS = 400_000
_LEAST_SAMPLE, _MOST_SAMPLE = 1000, 10_000
_COUNTS_AT_ONCE = 1 << 22


@dataclass(frozen=True, eq=False)
class _Errors:
    """For each class, the errors of the best rule on a column and those of a constant answer."""

    of_rule: np.ndarray
    of_constant: np.ndarray
    is_lumpy: bool

    @property
    def shares(self) -> np.ndarray:
        """The share for each class, and last for all classes together."""
        rule, constant = self._with_total()
        return np.divide(rule, constant, out=np.ones(len(rule)), where=constant > 0)

    @property
    def upper_bounds(self) -> np.ndarray:
        """`shares` at the top of their 95% range, so that a few rows prove nothing."""
        rule, constant = self._with_total()
        # This is Byar's approximation to the one-sided limit of a Poisson count.
        most = (rule + 1) * (1 - 1 / (9 * (rule + 1)) + 1.645 / (3 * np.sqrt(rule + 1))) ** 3
        return np.divide(most, constant, out=np.ones(len(rule)), where=constant > 0)

    def _with_total(self) -> tuple[np.ndarray, np.ndarray]:
        # A row that is put in the wrong class is an error for two classes.
        rule, constant = self.of_rule, self.of_constant
        return np.append(rule, rule.sum() / 2), np.append(constant, constant.sum() / 2)


@dataclass(frozen=True)
class _Filled:
    """A column that is blank, zero or "none" but in the rows of one class.

    rows, slips: the filled rows, and those of them that have another class.
    share: the share of the class's rows that are filled.
    """

    class_number: int
    rows: int
    slips: int
    share: float
    is_amount: bool


def find_leaks(
    data: Dataset, columns: Sequence[Column], hashes: np.ndarray, rows_repeat: bool
) -> list[Finding]:
    """`rows_repeat` says that rows come in groups or copies, whose exact values share a class."""
    if not columns:
        return []
    target = data.target
    y, class_count = target.values, len(target.labels)
    work_for_a_row = len(columns) * max(1, class_count // 10)  # Each class has its own rule.
    size = min(max(_SAMPLE_CELLS // work_for_a_row, _LEAST_SAMPLE), _MOST_SAMPLE)
    rows, weights = sample_by_class(hashes, y, max(size // class_count, 30))
    samples, sampled_y = [column.take(rows) for column in columns], y[rows]

    def errors_in(sample: Column) -> _Errors:
        return _errors(sample, sampled_y, weights, class_count, rows_repeat)

    sampled = list(for_columns(errors_in, samples, len(rows)))
    filled = {
        column: found
        for column, sample in zip(columns, samples, strict=True)
        if _is_mostly_one_class(sample, sampled_y) and (found := _filled_for_one(column, y))
    }
    shares = np.array([errors.shares for errors in sampled])
    # Without any other column, the constant answer is the one to compare with.
    ranked = np.sort(np.vstack([shares, np.ones(class_count + 1)]), axis=0)
    # Without its only feature a table has no model at all, so that one is at most strong.
    may_refuse = len(y) >= _FEWEST_ROWS and len(data.feature_names) > 1
    findings = []
    for column, errors, share in zip(columns, sampled, shares, strict=True):
        # A sample can only raise a suspicion, and it gets the benefit of the doubt.
        if may_refuse and share[-1] <= _GIVES_AWAY and (cause := _restated_by_labels(column, y)):
            findings.append(_leak_finding(column, target, cause))
            continue
        if may_refuse and column in filled and _is_filled_afterwards(column, filled, y):
            findings.append(_leak_finding(column, target, _filled_cause(filled[column], target)))
            continue
        best_other = np.where(share == ranked[0], ranked[1], ranked[0])
        if not _given_away(share / 1.5, best_other, errors.is_lumpy).any():
            continue
        if len(rows) < len(y):
            errors = _errors(column, y, np.ones(len(y)), class_count, rows_repeat)
        if (given := _given_away(errors.upper_bounds, best_other, errors.is_lumpy)).any():
            findings.append(_strong_finding(column, target, errors, given))
    return findings


def _restated_by_labels(column: Column, y: np.ndarray) -> str | None:
    """The cause in words, if the column holds labels or codes that fix the class."""
    values, cells = np.unique(column.values, return_inverse=True)
    class_sizes = np.bincount(y)
    of_constant = len(y) - class_sizes.max()
    if of_constant < _FEWEST_ERRORS or len(values) > 2 * np.sqrt(len(y)):
        return None
    counts = class_counts(cells, len(values), y, len(class_sizes), np.ones(len(y)))
    class_count = np.count_nonzero(class_sizes)
    if column.kind != "nominal" and len(values) > class_count:
        # On a scale, the class changes at a threshold or two. Among codes it does so often.
        changes = np.count_nonzero(np.diff(counts[~np.isnan(values)].argmax(axis=1)))
        if changes <= class_count:
            return None
    slips = len(y) - int(counts.max(axis=1).sum())
    known_count = len(values) - column.missing.any()
    is_copy = known_count <= class_count
    if slips > (_SLIPS_IN_A_COPY if is_copy else _SLIPS_IN_LABELS) * of_constant:
        return None
    if not is_copy and len(y) < _FEWEST_ROWS_FOR_LABELS:
        return None
    exceptions = f"all but {slips:,}" if slips else "all"
    return f"its values fix the class in {exceptions} of the {len(y):,} rows"


def _fillings(column: Column) -> list[np.ndarray]:
    """The rows that have a value, and those with a value other than zero or "none"."""
    known, values = ~column.missing, column.values
    if column.kind != "nominal":
        # A single value below all the positive ones, such as -1, stands for "none" as 0 does.
        lowest = np.fmin.reduce(values)
        is_code = lowest < 0 and not ((values > lowest) & (values <= 0)).any()
        return [known, known & (values != (lowest if is_code else 0))]
    says_something = [label.casefold() not in _BLANK_LABELS for label in column.labels]
    return [known, np.array([*says_something, False])[values]]


def _is_mostly_one_class(column: Column, y: np.ndarray) -> bool:
    sizes = (np.bincount(y[filled], minlength=1) for filled in _fillings(column))
    return any(size.max() > 0.9 * size.sum() for size in sizes)


def _filled_for_one(column: Column, y: np.ndarray) -> _Filled | None:
    class_sizes = np.bincount(y)
    for filled in _fillings(column):
        sizes = np.bincount(y[filled], minlength=len(class_sizes))
        k = int(sizes.argmax())
        hits, slips, others = int(sizes[k]), int(sizes.sum() - sizes[k]), len(y) - class_sizes[k]
        if min(hits, others) < _FEWEST_ERRORS:
            continue
        share = hits / class_sizes[k]
        allowed = _SLIPS_IN_FILLED * min(hits, share * others)
        # This is the chance that as many rows, drawn at random, would all be of this class.
        drawn = np.arange(hits)
        chance = np.exp(np.log((class_sizes[k] - drawn) / (len(y) - drawn)).sum())
        if slips <= allowed and share >= _SOME / 2 and chance < _CHANCE:
            is_amount = len(np.unique(column.values[filled])) >= _MANY_AMOUNTS
            return _Filled(k, hits + slips, slips, float(share), is_amount)
    return None


def _is_filled_afterwards(column: Column, filled: dict[Column, _Filled], y: np.ndarray) -> bool:
    """Whether it is more than an honest hallmark of a class, or one of several sure causes.

    Such columns come in company: milk tells a mammal and feathers a bird, and either of two
    faults stops a machine. They are also mostly flags, whereas an outcome leaves an amount, a
    date or a reason behind.
    """
    own, class_sizes = filled[column], np.bincount(y)
    class_count = np.count_nonzero(class_sizes)
    is_alone = len(filled) == 1
    is_commonest = class_sizes[own.class_number] == class_sizes.max()
    if class_count > _FEW_CLASSES:
        return is_alone and own.is_amount and own.share >= _HALF
    if own.is_amount:
        return own.share >= (_HALF if is_commonest or own.slips else _SOME)
    if own.share >= _NEARLY_ALL:
        return is_alone or class_count == 2
    return is_alone and class_count == 2 and own.share >= _HALF and not is_commonest


def _filled_cause(filled: _Filled, target: Column) -> str:
    name = quoted(target.labels[filled.class_number])
    nearly = f" but {filled.slips:,}" if filled.slips else ""
    rows = counted(filled.rows, "row")
    return f"it is filled or non-zero in {rows}, and all{nearly} of them are {name}"


def _leak_finding(column: Column, target: Column, cause: str) -> Finding:
    message = (
        f"{quoted(column.name)} restates the class, {quoted(target.name)}: {cause}. If it is only "
        "known after the outcome, a model would fail on new rows, so leave it out with {ignore}. "
        "If it is known when you decide, keep it with {trust}."
    )
    return Finding("leak", column.name, message, ignore=[column.name], trust=[column.name])


def _given_away(shares: np.ndarray, best_other: np.ndarray, is_lumpy: bool) -> np.ndarray:
    """For each class, and last for all, whether a column with these shares gives it away.

    Where classes are simply easy to tell apart, several columns do so, whereas a leak stands
    alone. That matters most for one class of many, which often has an honest hallmark.
    """
    alone = best_other > _NEAR * shares
    given = (shares <= _GIVES_AWAY) & alone
    limit_if_alone = _GIVES_AWAY_IF_LUMPY if is_lumpy else _GIVES_AWAY_IF_SMOOTH
    given[-1] = shares[-1] <= (limit_if_alone if alone[-1] else _GIVES_AWAY)
    return given


def _errors(
    column: Column, y: np.ndarray, weights: np.ndarray, class_count: int, rows_repeat: bool
) -> _Errors:
    missing = column.missing
    values, cell = np.unique(column.values[~missing], return_inverse=True)
    known_y, known_weights = y[~missing], weights[~missing]
    totals = np.bincount(y, weights, class_count)
    in_missing = np.bincount(y[missing], weights[missing], class_count)
    cell_totals = np.bincount(cell, known_weights, len(values))
    as_labels = column.kind == "nominal" or (not rows_repeat and len(values) <= 2 * len(y) ** 0.5)
    row_weights = totals / np.maximum(np.bincount(y, minlength=class_count), 1)
    errors = np.minimum(totals, totals.sum() - totals)
    constant = errors.copy()
    step = max(1, _COUNTS_AT_ONCE // max(len(values), 1))
    for start in range(0, class_count, step):
        part = slice(start, min(start + step, class_count))
        rows = (known_y >= part.start) & (known_y < part.stop)
        counts = class_counts(
            known_y[rows] - start, part.stop - start, cell[rows], len(values), known_weights[rows]
        )
        # Answering with the class in a cell mends this many errors, or makes them if negative.
        gains = 2 * counts - cell_totals
        gains_if_missing = 2 * in_missing[part] - in_missing.sum()
        for sign, before in ((1, totals[part]), (-1, totals.sum() - totals[part])):
            mended = np.zeros(len(gains))
            if column.kind != "nominal":
                mended = _best_range(sign * gains)
            if as_labels:
                # A label with one row does not count, or any ID would seem to make no errors.
                price = row_weights[part, None] if sign > 0 else row_weights.max()
                mended = np.maximum(mended, _best_labels(sign * gains, price))
            left = before - mended - np.maximum(sign * gains_if_missing, 0)
            errors[part] = np.minimum(errors[part], left)
    is_lumpy = cell_totals.max(initial=in_missing.sum()) >= _LUMP * totals.sum()
    return _Errors(np.maximum(errors, 0).round(6), constant, bool(is_lumpy))


def _best_range(gains: np.ndarray) -> np.ndarray:
    """For each row of `gains`, the greatest sum of a run of its cells."""
    sums = gains.cumsum(axis=1)
    lowest_before = np.minimum(np.minimum.accumulate(sums, axis=1), 0)
    return (sums - lowest_before).max(axis=1, initial=0)


def _best_labels(gains: np.ndarray, price: np.ndarray | float) -> np.ndarray:
    """For each row of `gains`, the sum of the cells that mend more than a single row's error."""
    return np.where(gains > 1.5 * price, gains, 0).sum(axis=1)


def _strong_finding(column: Column, target: Column, errors: _Errors, given: np.ndarray) -> Finding:
    if given[-1]:
        what, share = f"the class, {quoted(target.name)},", errors.shares[-1]
    else:
        classes = listed([target.labels[k] for k in np.flatnonzero(given)], 3)
        what, share = f"the class {classes} of {quoted(target.name)}", errors.shares[given].max()
    how_many = "100%" if share == 0 else f"{min(1 - share, 0.99):.0%}"
    message = (
        f"{quoted(column.name)} all but gives {what} away: alone, it avoids {how_many} of the "
        "errors of a constant answer. If it is not known when you decide, leave it out with "
        "{ignore}; if it is, confirm that with {trust}."
    )
    return Finding("strong", column.name, message, ignore=[column.name], trust=[column.name])
