"""Columns of values, as they come from any kind of file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from bmfi.core.errors import DataError
from bmfi.core.messages import quoted
from bmfi.core.names import Names

Kind = Literal["numeric", "date", "nominal"]


def code_type(count: int) -> np.dtype:
    """The smallest integer type that holds -1 to `count`."""
    return np.min_scalar_type(-count - 1)


def row_blocks(rows: int, size: int = 1 << 16) -> list[slice]:
    """Slices that cover the rows. Working a block at a time keeps temporary arrays small."""
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]


def code_counts(codes: np.ndarray, count: int = 0) -> np.ndarray:
    """How often each code from 0 occurs, for at least `count` codes."""
    size = 1 + max(count, int(codes.max(initial=-1)) + 1)  # The first place is for the code -1.
    counts = np.zeros(size, np.intp)
    for part in row_blocks(len(codes), max(size, 1 << 16)):
        counts += np.bincount(np.add(codes[part], 1, dtype=np.intp), minlength=size)
    return counts[1:]


def looked_up(lookup: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The same as `lookup[codes]`, which for narrow codes takes over twice as long."""
    found = np.empty(len(codes), lookup.dtype)
    for part in row_blocks(len(codes)):
        found[part] = lookup.take(codes[part])
    return found


@dataclass(frozen=True, eq=False)
class Column:
    """One column.

    Numeric and date columns hold floats, with NaN for missing; a date is milliseconds since
    1970 in UTC. A nominal column holds positions in `labels`, with -1 for missing.
    """

    name: str
    kind: Kind
    values: np.ndarray
    labels: tuple[str, ...] = ()

    @classmethod
    def of_texts(cls, name: str, texts: Sequence[str | None]) -> Self:
        """A nominal column, with labels in order of first appearance. None is missing."""
        labels = tuple(text for text in dict.fromkeys(texts) if text is not None)
        code: dict[str | None, int] = {label: i for i, label in enumerate(labels)}
        code[None] = -1
        codes = np.fromiter(map(code.__getitem__, texts), code_type(len(labels)), len(texts))
        return cls(name, "nominal", codes, labels)

    @property
    def missing(self) -> np.ndarray:
        return self.values < 0 if self.kind == "nominal" else np.isnan(self.values)

    @property
    def held(self) -> np.ndarray:
        """Each value that some row has, at least once. A sparse column need not unpack for this."""
        return self.values

    def take(self, rows: np.ndarray | slice) -> Self:
        return self.with_values(self.values[rows])

    @classmethod
    def take_each(cls, columns: Sequence[Self], rows: np.ndarray | slice) -> list[Self]:
        """The same rows of several columns of this class, which may share the work."""
        return [column.take(rows) for column in columns]

    def with_values(self, values: Any) -> Self:
        return type(self)(self.name, self.kind, values, self.labels)

    def label_counts(self) -> np.ndarray:
        return self._label_counts.copy()

    @cached_property
    def _label_counts(self) -> np.ndarray:
        return code_counts(self.values, len(self.labels))

    def first_row_with(self, codes: Sequence[int]) -> int:
        return int(np.isin(self.values, codes).argmax())

    def label_at(self, row: int) -> str:
        return self.labels[self.values[row]]

    def looked_up(self, lookup: np.ndarray) -> np.ndarray:
        """Each row's entry in `lookup`, which has one for each label and a last one for missing."""
        return looked_up(lookup, self.values)

    def renamed(self, texts: Sequence[str | None]) -> Self:
        """With `texts` for labels, one for one. Equal texts merge, and None becomes missing."""
        merged = self.of_texts(self.name, [*texts, None])
        return type(self)(self.name, self.kind, self.looked_up(merged.values), merged.labels)

    def recoded(self, known: Names) -> Self:
        """With the `known` labels. Any other label becomes missing."""
        lookup = np.array([*known.positions(self.labels).tolist(), -1], code_type(len(known.names)))
        return type(self)(self.name, self.kind, self.looked_up(lookup), tuple(known.names))

    def sorted_labels(self) -> Self:
        return self.recoded(Names(sorted(self.labels)))


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of equal length. `lines` numbers each row as its file does, for messages."""

    source: str
    columns: tuple[Column, ...]
    lines: np.ndarray
    line_word: str = "line"

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    def __contains__(self, name: str) -> bool:
        return name in self._by_name

    def __getitem__(self, name: str) -> Column:
        if (column := self._by_name.get(name)) is None:
            raise DataError(f"{self.source} has no column {quoted(name)}, which is needed.")
        return column

    def where(self, row: int) -> str:
        return f"{self.source}, {self.line_word} {self.lines[row]}"

    def only(self, names: Iterable[str]) -> Self:
        return replace(self, columns=tuple(self[name] for name in dict.fromkeys(names)))

    def take(self, rows: np.ndarray | slice) -> Self:
        if isinstance(rows, slice) and rows == slice(0, len(self)):
            return self
        if isinstance(rows, np.ndarray) and rows.dtype == np.int32:
            rows = rows.astype(np.intp)  # Otherwise numpy would do this again for each column.
        taken: dict[Column, Column] = {}
        for form in {type(column) for column in self.columns}:
            alike = [column for column in self.columns if type(column) is form]
            taken.update(zip(alike, form.take_each(alike, rows), strict=True))
        columns = tuple(taken[column] for column in self.columns)
        return replace(self, columns=columns, lines=self.lines[rows])


def class_totals(y: np.ndarray, weights: np.ndarray, class_count: int) -> np.ndarray:
    """The weight of each class."""
    totals = np.zeros(class_count)
    for part in row_blocks(len(y), 1 << 20):
        totals += np.bincount(y[part], weights[part], class_count)
    return totals


def class_counts(
    groups: np.ndarray, group_count: int, y: np.ndarray, class_count: int, weights: np.ndarray
) -> np.ndarray:
    """The weight of each class in each group: (groups, classes)."""
    cells = groups.astype(np.intp)
    cells *= class_count
    cells += y
    counts = np.bincount(cells, weights, group_count * class_count)
    return counts.astype(float, copy=False).reshape(group_count, class_count)
