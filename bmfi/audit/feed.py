"""Checks on new rows: a column that an export has broken, and values that training never saw.

Only the whole file can be broken. One branch, the largest loans or the first rows of a sorted
file differ from training too, so each check looks for what no part of honest rows would show.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from bmfi.card.bins import value_text
from bmfi.card.derived import operands
from bmfi.card.familiar import (
    Familiar,
    familiar_from,
    has_decimals,
    records_from_rows,
    records_of,
    size_counts,
    sizes_in,
    unfamiliar_column,
)
from bmfi.card.model import Model
from bmfi.card.record import ColumnRecord, Sizes
from bmfi.core.dataset import Dataset
from bmfi.core.findings import Finding, settled, standing
from bmfi.core.messages import counted, listed, quoted
from bmfi.core.names import Names
from bmfi.core.table import Column, Kind, Table
from bmfi.core.text.dates import parse_date
from bmfi.core.text.numbers import is_missing
from bmfi.core.text.spelling import ColumnSpelling

_FEWEST_ROWS = 3  # One or two odd rows say nothing about the file.
_FEWEST_FOR_A_SHAPE = 10
_SURPRISE = 12  # Chance reaches this log-likelihood ratio less than once in 100,000 files.
_OFTEN = 0.25  # What training had in this share of its rows may fill an honest part of a feed.
_MORE_EMPTY = 0.2
_COMMON_LABEL = 0.05
_SAMPLE = 512  # Sizes are counted for about this many rows of each batch.
_MOST_LABELS = 100  # Only this many unknown labels are counted one by one.
_MOST_LISTED = 5
_PERIOD = re.compile(r"(19|20)\d\d|^(q|h|w|wk|week|month|quarter|period|day)\W?\d+$", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"0|-1|-?99+")


class FeedCheck:
    """Watches the columns that a model reads as their rows come, in flat memory.

    `spellings` says how the new rows write each column. Whoever reads them keeps it up to date.
    """

    def __init__(
        self,
        records: Mapping[str, ColumnRecord],
        kinds: Mapping[str, Kind],
        like: Model | Dataset,
        trusted: Collection[str] = (),
    ) -> None:
        if isinstance(like, Model):
            training_rows, self.trusted = like.training.rows, {*trusted, *like.training.trusted}
        else:
            training_rows, self.trusted = len(like), {*trusted, *like.trusted}
        self.spellings: dict[str, ColumnSpelling] = {}
        self._trained_spellings = like.spellings
        self._watches = [
            (_LabelWatch if kind == "nominal" else _NumberWatch)(
                familiar_from(name, kind, records[name]), records[name], training_rows
            )
            for name, kind in kinds.items()
            if name in records
        ]
        self._rows = self._unfamiliar_rows = 0

    @classmethod
    def of(cls, model: Model, trusted: Collection[str] = ()) -> "FeedCheck":
        return cls(records_of(model), model.scored_columns, model, trusted)

    def add(self, table: Table) -> Column:
        """Take in more rows, and give their column `unfamiliar`."""
        odd = {}
        for watch in self._watches:
            if not len(table) or watch.familiar.name not in table:
                continue
            column = table[watch.familiar.name]
            # A column of another kind is refused, in its own words, when it is scored.
            if column.kind == watch.familiar.kind and (flags := watch.add(column)) is not None:
                odd[column.name] = flags
        unfamiliar = unfamiliar_column(odd, len(table))
        self._rows += len(table)
        self._unfamiliar_rows += int(np.count_nonzero(unfamiliar.values))
        return unfamiliar

    def breakages(self) -> tuple[Finding, ...]:
        """The columns that are broken if no more rows come, and that nobody has vouched for."""
        found = []
        for watch in self._with_enough_rows():
            name = watch.familiar.name
            percent_signs = [
                spellings.get(name, ColumnSpelling()).percent
                for spellings in (self._trained_spellings, self.spellings)
            ]
            if name not in self.trusted and (cause := watch.breakage(*percent_signs)):
                message = (
                    f"{quoted(name)} {cause}. Decisions on it would be wrong. Mend the column or, "
                    "if it is right as it is, add {trust}."
                )
                found.append(Finding("broken_feed", name, message, trust=[name]))
        return tuple(found)

    def findings(self) -> tuple[Finding, ...]:
        """Any breakages, and all else that deserves a look. Pass them to `settled` to refuse."""
        found = list(self.breakages())
        broken = {finding.column for finding in found}
        for watch in self._with_enough_rows():
            if (name := watch.familiar.name) not in broken and (doubt := watch.doubt()):
                message = f"{quoted(name)} {doubt}. Check that this is so before you act on it."
                found.append(Finding("odd_feed", name, message))
        if self._unfamiliar_rows:
            odd = sorted((w for w in self._watches if w.unfamiliar), key=lambda w: -w.unfamiliar)
            found.append(_unfamiliar_finding(self._unfamiliar_rows, self._rows, map(_summary, odd)))
        return standing(found, self.trusted)

    def _with_enough_rows(self) -> list["_Watch"]:
        return [watch for watch in self._watches if watch.rows >= _FEWEST_ROWS]


def may_look_broken(kind: Kind, record: ColumnRecord, values: Sequence[Any]) -> bool:
    """False if `FeedCheck` is sure to find nothing in a column whose values are all familiar.

    This spares a few rows the cost of that check. Each verdict of a watch needs a condition here.
    """
    if len(values) < _FEWEST_ROWS:
        return False
    known = [value for value in values if value is not None and value == value]
    if len(values) - len(known) >= min((record.missing or 0) + _MORE_EMPTY, 1) * len(values):
        return True
    if kind == "nominal":
        return False
    if min(known) == max(known) and _PLACEHOLDER.fullmatch(value_text(known[0])):
        return True
    sizes = sorted([abs(v) for v in known if v and math.isfinite(v) and v not in record.codes])
    if kind == "date" or len(sizes) < _FEWEST_ROWS:
        return False
    median, trained = sizes[(len(sizes) - 1) // 2], record.sizes
    return trained is None or not trained.very_low <= median <= trained.very_high


def _out_of_range(familiar: Familiar) -> str:
    least, greatest = (value_text(end, familiar.kind) for end in familiar.range or (0, 0))
    return f"is far outside its training range of {least} to {greatest}"


def _unfamiliar_finding(odd_rows: int, rows: int, columns: Iterable[str]) -> Finding:
    shown = list(columns)
    if (more := len(shown) - _MOST_LISTED) > 0:
        shown[_MOST_LISTED:] = [f"and {counted(more, 'more column')}"]
    subject = "The row" if rows == 1 else f"{odd_rows:,} of {rows:,} rows"
    return Finding(
        "unfamiliar",
        None,
        f"{subject} {'has' if odd_rows == 1 else 'have'} values that training never saw the like "
        f"of: {'; '.join(shown)}. The scores name them row by row, under `unfamiliar`.",
    )


def feed_findings(model: Model, data: Dataset) -> tuple[Finding, ...]:
    """The findings on rows that `model` is to be scored or fitted on. A broken feed is refused."""
    check = FeedCheck.of(model, data.trusted)
    check.spellings.update(data.spellings)
    check.add(data.table)
    return settled(check.findings(), source=data.source)


def held_out_findings(
    training: Dataset, test: Dataset, amounts: Iterable[str], model_of: Callable[[], Model]
) -> tuple[Finding, ...]:
    """The same for a test set, of which no model exists yet. `amounts` are read beside features.

    A broken column matters only if the card reads it, so only then is `model_of` asked for one.
    """

    def checked(names: Iterable[str]) -> FeedCheck:
        kinds = {name: training.table[name].kind for name in names if name in training.table}
        check = FeedCheck(records_from_rows(training, kinds), kinds, training, test.trusted)
        check.spellings.update(test.spellings)
        check.add(test.table)
        return check

    features = (name for name in training.feature_names if name not in training.formulas)
    check = checked([*amounts, *features, *chain(*operands(training.formulas).values())])
    if check.breakages():
        check = checked(model_of().scored_columns)
    return settled(check.findings(), source=test.source)


class _Watch:
    """What one column has held so far. Its verdicts are the rest of a sentence about it."""

    def __init__(self, familiar: Familiar, record: ColumnRecord, training_rows: int) -> None:
        self.familiar, self.record, self.training_rows = familiar, record, training_rows
        self.rows = self.empty = self.unfamiliar = 0

    def add(self, column: Column) -> np.ndarray | None:
        """Count the column's rows, and say which are unfamiliar, if any are."""
        self.rows += len(column.values)
        self._count(column)
        if (flags := self.familiar.unfamiliar(column)) is None or not flags.any():
            return None
        self.unfamiliar += int(np.count_nonzero(flags))
        return flags

    def _count(self, column: Column) -> None:
        raise NotImplementedError

    def strange_values(self) -> str:
        """What the unfamiliar values are, other than missing."""
        raise NotImplementedError

    def breakage(self, had_percent_signs: bool, has_percent_signs: bool) -> str | None:
        trained = self.record.missing or 0
        if self.empty == self.rows and trained < _OFTEN and self._surprises(self.rows, trained):
            return self._empty_text()
        return None

    def doubt(self) -> str | None:
        trained = self.record.missing
        # If training had no empty cell, `unfamiliar` counts them.
        if trained and self.empty >= min(trained + _MORE_EMPTY, 1) * self.rows:
            return self._empty_text() if self._surprises(self.empty, trained) else None
        return None

    def _empty_text(self) -> str:
        some = f"{self.empty:,} of" if self.empty < self.rows else "all"
        text = f"is empty in {some} {self.rows:,} rows"
        trained = self.record.missing
        return text if trained is None else f"{text}, against {trained:.0%} in training"

    def _surprises(self, odd_rows: int, trained: float) -> bool:
        """Whether so many odd rows are beyond chance, given their share in training."""
        # A share of 0 or 1 in training is known only to within about one row.
        trained = (trained * self.training_rows + 0.5) / (self.training_rows + 1)
        share = odd_rows / self.rows
        if share <= trained:
            return False
        divergence = share * math.log(share / trained)
        if share < 1:
            divergence += (1 - share) * math.log((1 - share) / (1 - trained))
        return self.rows * divergence > _SURPRISE


def _summary(watch: _Watch) -> str:
    empty = 0 if watch.familiar.missing else min(watch.empty, watch.unfamiliar)
    parts = [f"is empty in {counted(empty, 'row')}"] if empty else []
    if strange := watch.unfamiliar - empty:
        parts.append(f"{watch.strange_values()} in {counted(strange, 'row')}")
    return f"{quoted(watch.familiar.name)} {' and '.join(parts)}"


class _LabelWatch(_Watch):
    def __init__(self, familiar: Familiar, record: ColumnRecord, training_rows: int) -> None:
        super().__init__(familiar, record, training_rows)
        self._trained = np.array(list((record.labels or {}).values()))
        self._known = np.zeros(len(self._trained))
        self._unknown: Counter[str] = Counter()

    def _count(self, column: Column) -> None:
        counts, positions = column.label_counts(), self.familiar.known.positions(column.labels)
        self._known += np.bincount(positions + 1, counts, len(self._known) + 1)[1:]
        unknown = counts * self.familiar.unknown_labels(column)
        self.empty += len(column.values) - int(counts[positions >= 0].sum() + unknown.sum())
        if unknown.any():
            commonest = np.argsort(-unknown, kind="stable")[:_MOST_LABELS]
            self._unknown.update(
                {column.labels[k]: int(unknown[k]) for k in commonest if unknown[k]}
            )
            self._unknown = Counter(dict(self._unknown.most_common(_MOST_LABELS)))

    def strange_values(self) -> str:
        examples = [label for label, _ in self._unknown.most_common(3)]
        others = " and others" if len(self._unknown) > len(examples) else ""
        return f"has unknown or rare labels, which count as missing ({listed(examples)}{others}),"

    def breakage(self, had_percent_signs: bool, has_percent_signs: bool) -> str | None:
        return super().breakage(had_percent_signs, has_percent_signs) or self._swap()

    def _swap(self) -> str | None:
        """A common label is gone, and an unknown one has about as many rows as it had."""
        if not self._unknown or self.familiar.labels is None:
            return None
        ((new, count),) = self._unknown.most_common(1)
        if count < _FEWEST_ROWS or not self._surprises(count, self.record.missing or 0):
            return None
        share, expected = count / self.rows, self._trained * self.rows
        # Chance alone leaves out a label that should have 5 rows less than once in 100 files.
        is_gone = (self._trained >= _COMMON_LABEL) & (self._known <= 0.1 * (expected - 5))
        gone = {self.familiar.labels[k]: self._trained[k] for k in np.flatnonzero(is_gone)}
        old = None if any(map(str.isdigit, new)) else Names(list(gone)).nearest(new, 0.75)
        if count + self.empty == self.rows and old is None:
            # One new label throughout is a new branch or a new month, unless it means "unknown".
            is_blank = is_missing(new) or new.casefold() == "unknown"
            return f"is {quoted(new)} in all {count:,} rows that have it" if is_blank else None
        if old is None and not _is_later_period(new, self.familiar.labels):
            alike = [label for label, trained in gone.items() if 0.4 < share / trained < 2.5]
            old = min(alike, key=lambda label: abs(gone[label] - share), default=None)
        if old is None:
            return None
        return (
            f"has the unknown label {quoted(new)} in {share:.0%} of the rows, while {quoted(old)}, "
            f"which had {gone[old]:.0%} in training, is gone"
        )


class _NumberWatch(_Watch):
    def __init__(self, familiar: Familiar, record: ColumnRecord, training_rows: int) -> None:
        super().__init__(familiar, record, training_rows)
        self._least, self._greatest = math.inf, -math.inf
        self._sizes: np.ndarray | float = 0.0
        self._sized_rows = 0
        self._same_decimals = record.decimals is not None

    def _count(self, column: Column) -> None:
        values = column.values
        least, greatest = values.min(), values.max()
        if math.isnan(least):
            self.empty += int(np.count_nonzero(np.isnan(values)))
            least, greatest = np.fmin.reduce(values), np.fmax.reduce(values)
        self._least, self._greatest = min(self._least, least), max(self._greatest, greatest)
        if column.kind == "numeric":
            # An odd step does not fall into step with rows that come in pairs or dozens.
            step = len(values) // _SAMPLE | 1
            counts = size_counts(values[::step], self.record.codes)
            self._sizes = self._sizes + counts * step
            self._sized_rows += int(counts.sum())
            if self._same_decimals:
                self._same_decimals = has_decimals(values[::step], self.record.decimals or 0)

    def strange_values(self) -> str:
        return _out_of_range(self.familiar)

    def breakage(self, had_percent_signs: bool, has_percent_signs: bool) -> str | None:
        if empty := super().breakage(had_percent_signs, has_percent_signs):
            return empty
        if (filler := self._filler()) is not None:
            never_seen = self.record.zeros == 0 if filler == 0 else self.unfamiliar > self.empty
            if never_seen and self.rows >= _FEWEST_FOR_A_SHAPE and self._surprises(self.rows, 0):
                return f"is {value_text(filler)} throughout, which it never was in training"
        return self._other_unit(had_percent_signs, has_percent_signs)

    def doubt(self) -> str | None:
        zeros = self.record.zeros
        if zeros and zeros < _OFTEN and self._filler() == 0 and self._surprises(self.rows, zeros):
            return f"is 0 throughout, against {zeros:.0%} of the rows in training"
        return super().doubt()

    def _filler(self) -> float | None:
        """The one value of a column that is filled with a placeholder, such as 0 or -999."""
        if self._least != self._greatest or 2 * self.empty > self.rows:
            return None
        return self._least if _PLACEHOLDER.fullmatch(value_text(self._least)) else None

    def _other_unit(self, had_percent_signs: bool, has_percent_signs: bool) -> str | None:
        if self._sized_rows < _FEWEST_ROWS or self.record.range is None:
            return None
        now, trained = sizes_in(np.asarray(self._sizes)), self.record.sizes
        assert now is not None
        least, greatest = self.record.range
        largest, smallest = max(-least, greatest), max(least, -greatest, 0)
        # Fractions are what a workbook stores for percentages, so they are on the same scale.
        usual = largest / 3 if trained is None else trained.median
        if had_percent_signs > has_percent_signs and now.median > max(2 * largest, 10 * usual):
            return "had percent signs in training and has none here, so 25 would count as 2500%"
        if has_percent_signs > had_percent_signs and largest > 1 and now.median < usual / 10:
            return "has percent signs and had none in training, so 25% would count as 0.25"
        if trained is None:  # A model of format 2 has only the range.
            is_other = largest > 0 and not smallest / 5 <= now.median <= 5 * largest
            before = f"from {value_text(least)} to {value_text(greatest)}"
        else:
            is_other = _is_rescaled(trained, now, self._sized_rows, self._same_decimals)
            before = f"about {_roughly(trained.median)}"
        if not is_other:
            return None
        return (
            f"seems to have changed its unit: its values are about {_roughly(now.median)} here, "
            f"and were {before} in training"
        )


def _is_rescaled(trained: Sizes, now: Sizes, rows: int, same_decimals: bool) -> bool:
    """Whether the sizes are many times those of training, or a small part of them.

    A new unit keeps the sizes' proportions to each other. The largest or smallest rows of an
    honest file are closer together than all its rows, and so is a counter that has run on.
    """
    if has_fallen := now.median < trained.median:
        trained, now = _inverted(trained), _inverted(now)
    factor = now.median / trained.median
    if factor > 30 and now.low > 10 * trained.greatest:
        return True
    spread, trained_spread = math.log(now.high / now.low), math.log(trained.high / trained.low)
    if rows < _FEWEST_FOR_A_SHAPE or spread < 0.6 * trained_spread - 0.05:
        return False
    if now.median <= trained.very_high:
        return False
    # The end of a long tail has much the shape of the whole, so only a large factor tells there.
    # Toward zero not even that does, but dividing gives more decimals than the smallest rows have.
    if trained.very_high > 10 * trained.median:
        return factor > 65 and not (has_fallen and same_decimals)
    return factor > 30 or (factor > 6 and now.high > trained.greatest)


def _inverted(sizes: Sizes) -> Sizes:
    """The sizes of one over the values, so that a fall can be judged as a rise."""
    return Sizes(*(1 / size for size in reversed(msgspec.structs.astuple(sizes))))


def _is_later_period(label: str, known: Iterable[str]) -> bool:
    """Whether `label` goes on from known ones, as May does from April and 2025Q1 from 2024Q4."""

    def pattern(text: str) -> str:
        is_month = parse_date(f"1 {text} 2000", "dmy") is not None and not text.isdigit()
        return "month" if is_month else re.sub(r"\d+", "0", text)

    is_period = pattern(label) == "month" or _PERIOD.search(label)
    return bool(is_period) and pattern(label) in map(pattern, known)


def _roughly(size: float) -> str:
    return f"{float(f'{size:.2g}'):,.10g}"
