"""A table with classes and weights: what is learned from and scored on."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from bmfi.core.errors import DataError, SettingsError
from bmfi.core.findings import Finding, LeftOutColumn
from bmfi.core.messages import counted, listed, note, option, quoted, warn
from bmfi.core.names import Names
from bmfi.core.table import Column, Table, class_totals, row_blocks
from bmfi.core.text.spelling import ColumnSpelling

WeightsAre = Literal["counts", "relative"]
HEAVIEST = 1e12
MOST_WEIGHTS_STORED = 2_000_000
_BYTES_DIGESTED_AT_ONCE = 1 << 21


def infer_weights_are(weights: np.ndarray, source: str) -> WeightsAre:
    """Counts if all the weights are whole numbers, and otherwise relative. A note says which."""
    positive = weights[weights > 0]
    if (positive == 1).all():
        return "counts"
    if (positive != positive.round()).any():
        note(
            f"{source}: the weights are not all whole numbers, so only their proportions count. "
            "If each row stands for that many observed rows, use "
            f"{option('weights_are', 'counts')}."
        )
        return "relative"
    advice = f"If they are sampling weights, use {option('weights_are', 'relative')}."
    if (positive == positive[0]).all():
        warn(
            f"{source}: every row has the weight {positive[0]:g}, and so counts as that many "
            f"observed rows, which makes the model much surer of itself. {advice}"
        )
    else:
        note(
            f"{source}: the weights are whole numbers, so each row counts as that many observed "
            f"rows. {advice}"
        )
    return "counts"


def unit_weights(rows: int) -> np.ndarray:
    """A weight of 1 for each row. For very many rows, they are all one number in memory."""
    return np.broadcast_to(1.0, rows) if rows > MOST_WEIGHTS_STORED else np.ones(rows)


def with_mean_one(weights: np.ndarray) -> np.ndarray:
    """Relative weights on their standard scale. Rows of weight 0 are left out of the mean."""
    # Dividing by the largest first turns equal weights into exactly 1.
    shares = weights / weights.max()
    scaled: np.ndarray = shares / shares[shares > 0].mean()
    return scaled


@dataclass(frozen=True)
class ColumnNames:
    """A table's name and those of its columns, to find the columns that an option names."""

    name: str
    names: Sequence[str]


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows with classes and weights. Made by `read_data`.

    `table` holds the features and any ignored numeric columns, which formulas may use.
    `labelled` has one flag for each row of the file; the rows without a class are not here.
    `column_names` are all the file's columns, in its order.
    `folds`, `groups` and `times` say how rows may be split. `kept` are columns as they were
    written, for reports to copy or to group by.
    `spellings` and `missing_marks` say how the file's text was read.
    `findings` are the remarks that reading made on the columns, and `left_out` the text IDs.
    `trusted` are the columns that the user vouches for, which checks take as they are.
    `frame_index` labels all the rows of the pandas frame that was read, if one was.
    `declares_class_order` says that the file lists the classes, as ARFF does.
    `formulas` say how each derived feature was computed from the other columns.
    """

    table: Table
    feature_names: tuple[str, ...]
    target: Column
    weights: np.ndarray
    labelled: np.ndarray
    column_names: tuple[str, ...]
    folds: Column | None = None
    groups: Column | None = None
    times: Column | None = None
    kept: tuple[Column, ...] = ()
    weights_are: WeightsAre = "counts"
    weight_column: str | None = None
    spellings: Mapping[str, ColumnSpelling] = field(default_factory=dict)
    missing_marks: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    left_out: tuple[LeftOutColumn, ...] = ()
    trusted: tuple[str, ...] = ()
    frame_index: Any = None
    declares_class_order: bool = False
    formulas: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of_labelled_rows(
        cls,
        table: Table,
        feature_names: tuple[str, ...],
        target: Column,
        weights: np.ndarray,
        folds: Column | None = None,
        column_names: Sequence[str] = (),
    ) -> Self:
        """A dataset of those rows that have a class."""
        labelled = ~target.missing
        names = tuple(column_names) or (*feature_names, target.name)
        return cls(table, feature_names, target, weights, labelled, names, folds).labelled_rows()

    def __repr__(self) -> str:
        return (
            f"<bmfi.Dataset of {counted(len(self), 'row')} from {self.source}\n"
            f"  class {quoted(self.target.name)}: {listed(self.classes)}\n"
            f"  {counted(len(self.feature_names), 'feature')}: {listed(self.feature_names)}>"
        )

    def labelled_rows(self) -> Self:
        """Without the rows that lack a class. The dataset must still have all its file's rows."""
        table, labelled, data = self.table, self.labelled, self
        if not labelled.any():
            raise DataError(
                f"{table.source}: no row has a value for the class, {quoted(self.target.name)}. "
                f"Name the right column with {option('target')}."
            )
        if not labelled.all():
            note(
                f"{table.source}: skipped {counted(int((~labelled).sum()), 'row')} without a "
                f"class (the first is {table.line_word} {table.lines[labelled.argmin()]})."
            )
            data = self.take(np.flatnonzero(labelled))
        if not data.weights.any():
            raise DataError(f"{table.source}: every row has a weight of zero. Give some weight.")
        return data

    def with_weights_as(self, weights_are: WeightsAre) -> Self:
        """With that reading of its weights. Relative weights are rescaled to a mean of 1."""
        weights = with_mean_one(self.weights) if weights_are == "relative" else self.weights
        return replace(self, weights=weights, weights_are=weights_are)

    def __len__(self) -> int:
        return len(self.table)

    @property
    def source(self) -> str:
        return self.table.source

    @property
    def roles(self) -> dict[str, str]:
        """The options that name its weights, groups, times and folds."""
        columns = {"group": self.groups, "time": self.times, "fold_column": self.folds}
        roles = {role: column.name for role, column in columns.items() if column is not None}
        if self.weight_column is not None:
            roles |= {"weight": self.weight_column, "weights_are": self.weights_are}
        return roles

    @property
    def header(self) -> ColumnNames:
        return ColumnNames(self.source, self.column_names)

    def table_with(self, name: str | None) -> Table:
        """The table, with the column `name` in it even if that was kept or has a role."""
        if name is None or name in self.table:
            return self.table
        for column in (*self.kept, self.times, self.groups, self.folds):
            if column is not None and column.name == name:
                return replace(self.table, columns=(*self.table.columns, column))
        raise DataError(
            f"{self.source} was read without its column {quoted(name)}. "
            f"Read it with {option('keep', [name])}."
        )

    @property
    def classes(self) -> tuple[str, ...]:
        return self.target.labels

    @property
    def y(self) -> np.ndarray:
        return self.target.values

    @cached_property
    def features(self) -> tuple[Column, ...]:
        return tuple(self.table[name] for name in self.feature_names)

    @cached_property
    def class_weights(self) -> np.ndarray:
        return class_totals(self.y, self.weights, len(self.classes))

    @cached_property
    def effective_rows(self) -> float:
        """How many observed rows the table is worth as evidence.

        Counts add up. For relative weights this is Kish's effective sample size.
        """
        if self.weights_are == "counts":
            return float(self.weights.sum())
        shares = self.weights / self.weights.sum()
        return float(1 / (shares**2).sum())

    @property
    def rarest_class(self) -> int:
        return important_class(None, self.classes, self.class_weights)

    def take(self, rows: np.ndarray) -> Self:
        return replace(
            self,
            table=self.table.take(rows),
            target=self.target.take(rows),
            weights=self.weights[rows],
            folds=None if self.folds is None else self.folds.take(rows),
            groups=None if self.groups is None else self.groups.take(rows),
            times=None if self.times is None else self.times.take(rows),
            kept=tuple(column.take(rows) for column in self.kept),
        )

    def without_features(self, names: Collection[str]) -> Self:
        """Their columns stay in the table, for formulas and reports."""
        return replace(self, feature_names=tuple(n for n in self.feature_names if n not in names))

    def with_classes(self, classes: Sequence[str]) -> Self:
        """With its classes numbered in that order. Any other class becomes missing."""
        return replace(self, target=self.target.recoded(Names(classes)))

    def without_weightless_rows(self) -> Self:
        return self if self.weights.all() else self.take(np.flatnonzero(self.weights))

    def fingerprint(self) -> str:
        """SHA-256 of the values learned from, whatever file format carried them."""
        import hashlib

        digest, waiting = hashlib.sha256(), bytearray()
        for piece in self._as_bytes():
            # Each update lets other threads run and then waits for them, so small ones are joined.
            if len(waiting) + len(piece) < _BYTES_DIGESTED_AT_ONCE:
                waiting += piece
                continue
            digest.update(waiting)
            digest.update(piece)
            waiting.clear()
        digest.update(waiting)
        return digest.hexdigest()

    def _as_bytes(self) -> Iterator[bytes | memoryview]:
        """Saved models hold the fingerprint of these bytes, so they must stay as they are."""
        blocks = row_blocks(len(self), 1 << 20)

        def pieces(values: np.ndarray, stored_as: str) -> Iterator[memoryview]:
            return (np.ascontiguousarray(values[part], stored_as).data.cast("B") for part in blocks)

        for column in (*self.features, self.target):
            yield ascii((column.name, column.kind, column.labels)).encode()
            yield from pieces(column.values, "<i4" if column.kind == "nominal" else "<f8")
        yield from pieces(self.weights, "<f8")


def important_class(label: str | None, classes: Sequence[str], class_weights: np.ndarray) -> int:
    """The position of the class `label`.

    By default it is the rarest class that has rows, and the last in sorted order on a tie.
    """
    if label is None:
        present = sorted(np.flatnonzero(class_weights).tolist(), key=classes.__getitem__)
        return min(reversed(present), key=class_weights.__getitem__)
    names = Names(classes)
    if (position := names.find_label(label)) is None:
        raise SettingsError(
            f"{option('important')}: {quoted(label)} is not a class. {names.advice(label)}"
        )
    return position
