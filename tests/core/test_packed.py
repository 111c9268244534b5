"""A sparse column answers as the same values in a plain array do."""

import numpy as np
import pytest

from bmfi.core import content, packed
from bmfi.core.content import row_hashes
from bmfi.core.packed import PackedColumn, Sparse, sparse_values
from bmfi.core.table import Column, Table

ROWS = 50


def twins():
    """The same columns twice: plain, and mostly sparse."""
    rng = np.random.default_rng(0)
    plain, stored = [], []
    for j, share in enumerate([0.1, 0, 0.5, 1, 0.1, 0.3, 0.02, 0.2, 0.4, 0.6]):
        is_nominal = j > 4
        choices = np.array([-1, 0, 1, 2], np.int8) if is_nominal else [-2.5, -0.0, 3, np.nan]
        default = choices[j % 3] if is_nominal else [0.0, 7.0][j % 2]
        rows = rng.permutation(np.flatnonzero(rng.random(ROWS) < share))
        values = np.full(ROWS, default)
        values[rows] = rng.choice(choices, len(rows))
        kind, labels = ("nominal", ("a", "b", "c")) if is_nominal else ("numeric", ())
        plain.append(Column(f"x{j}", kind, values, labels))
        sparse = Sparse(ROWS, rows, values[rows], default)
        stored.append(PackedColumn.of(f"x{j}", kind, sparse, labels))
    stored[2], stored[6] = plain[2], stored[6].with_values(plain[6].values)
    return plain, stored


@pytest.mark.parametrize("cells_at_once", [1, 30, 1000])
@pytest.mark.parametrize(
    "rows",
    [
        np.arange(ROWS)[::-1],
        np.random.default_rng(1).integers(ROWS, size=120),
        np.arange(ROWS) % 3 == 0,
        np.zeros(0, int),
        slice(7, 31),
    ],
)
def test_a_table_takes_the_same_rows_from_sparse_columns(monkeypatch, cells_at_once, rows):
    monkeypatch.setattr(packed, "_CELLS_AT_ONCE", cells_at_once)
    plain, stored = twins()
    taken = Table("", tuple(stored), np.arange(ROWS)).take(rows)
    assert sparse_values(taken["x0"])
    for got, whole in zip(taken.columns, plain, strict=True):
        assert (got.name, got.kind, got.labels) == (whole.name, whole.kind, whole.labels)
        np.testing.assert_array_equal(got.values, whole.values[rows], strict=True)


@pytest.mark.parametrize("block", [7, ROWS])
def test_rows_hash_alike_however_they_are_stored_and_divided(monkeypatch, block):
    plain, stored = twins()
    expected = row_hashes(plain, ROWS)
    monkeypatch.setattr(content, "_ROWS_IN_CACHE", block)
    assert (row_hashes(stored, ROWS) == expected).all()
    shifted = [column.with_values(column.values + 1) for column in plain]
    as_shifted = row_hashes(stored, ROWS, lambda some: some.with_values(some.values + 1))
    assert (as_shifted == row_hashes(shifted, ROWS)).all()


def test_a_sparse_column_is_summed_up_without_a_value_lost_or_added():
    for plain, stored in zip(*twins(), strict=True):
        values = plain.values
        np.testing.assert_array_equal(np.unique(stored.held), np.unique(values))
        if plain.labels:
            assert stored.label_counts().tolist() == [(values == k).sum() for k in range(3)]
