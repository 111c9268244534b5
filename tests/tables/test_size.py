"""Size never changes meaning: one block or many, from a path or a pipe, in memory or on disk."""

import io
import pickle
import random
import sys
from contextlib import ExitStack
from datetime import date, timedelta
from unittest import mock

import numpy as np
import pytest
from support import contents, loans, run, values, write, write_columns

import bmfi
from bmfi.core import packed
from bmfi.core.text.spelling import ColumnSpelling
from bmfi.tables import source, whole
from bmfi.tables.conversion import Conversion
from bmfi.tables.files import input as files
from bmfi.tables.formats import csv
from bmfi.tables.open import open_table

# The size of a block, whether pyarrow parses it, and whether it comes from a pipe.
WAYS = [
    (10**6, False, False),
    (10**6, True, False),
    (60, False, True),
    (150, True, False),
    (700, True, True),
]


def outcome(work, path, block, quick, pipe):
    """What `work` makes of the file, or its refusal, when it is read in that way."""
    with ExitStack() as stack:
        for owner, name, value in [
            (files, "FIRST_BLOCK_BYTES", block),
            (files, "BLOCK_BYTES", block),
            (files, "_ENOUGH_LINES", 1),
            (source, "QUICK_PATH_CHARS", 0 if quick else 10**9),
            # The first rows are made few, so that most rows lie past them.
            (csv, "_FIRST_ROWS", 20),
            (sys, "stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes()))),
        ]:
            stack.enter_context(mock.patch.object(owner, name, value))
        try:
            return work("-" if pipe else path)
        except bmfi.DataError as error:
            return str(error).replace("standard input", path.name)


# Each kind of column: what most cells are, and what may turn up in any row.
NUMBER_STORIES = [
    ("{n}", ["1,250", "1.250", "2,5", "2.5", "1.000", "0x10", "NA", "tbc", "5%"]),
    ("{n}.5", ["1,250", "2,5", "#N/A", "$3", "5%"]),
    ("{n},5", ["1.250", "2.5", "\\N"]),
    ("{n}.250", ["2,5", "2.5", "1,250"]),
    ("{n},250", ["2,5", "2.5", "1.250"]),
    ("{n}%", ["0", "7", "1,250%", "2,5%"]),
    ("0", ["5%", "7", "3+", "1,250", "2.5"]),
]
DATE_STORIES = [
    ("01/01/20{n:02}", ["09/01/2024", "13/01/2024", "01/13/2024", "soon"]),
    ("03/04/20{n:02}", ["13/01/2024", "01/13/2024", "2024-05-06"]),
    ("03/04/{n:02}", ["13/01/24", "01/13/24", "45/01/02"]),
    ("20{n:02}-03-04", ["09/01/2024", "13/01/2024", "NA"]),
]
LABEL_STORIES = [("k{k}", ["K1", "two\nlines", 'say "hi"', "Total", "", "1", '5" disk'])]


def random_file(seed):
    rng = random.Random(seed)
    separator, rows = rng.choice(",;\t"), 260
    columns = []
    for stories in (NUMBER_STORIES, DATE_STORIES, LABEL_STORIES):
        usual, surprises = rng.choice(stories)
        cells = [usual.format(n=rng.randint(1, 28), k=rng.randint(1, 3)) for _ in range(rows)]
        for _ in range(rng.randint(0, 3)):
            cells[rng.choice([rng.randrange(rows), rows - 1])] = rng.choice(surprises)
        columns.append(cells)
    columns.append(rng.choices("ab", k=rows))

    def written(cell):
        needs_quotes = separator in cell or "\n" in cell or cell.endswith('"')
        return '"' + cell.replace('"', '""') + '"' if needs_quotes else cell

    lines = [separator.join(map(written, row)) for row in ["xdcy", *zip(*columns, strict=True)]]
    return write("data.csv", rng.choice(["\n", "\r\n"]).join(lines))


def trained_on(path):
    data = bmfi.read_data(path)
    return contents(data), data.table.lines.tolist(), dict(data.spellings), data.findings


def streamed(path, remembered):
    requests = [
        source.ColumnRequest(j, kind, remembered=remembered)
        for j, kind in enumerate(["numeric", "date", "nominal"])
    ]
    with open_table(path) as opened:
        batches = list(Conversion(opened, requests).checked_batches())
    return [[value for batch in batches for value in values(batch.columns[j])] for j in range(3)]


@pytest.mark.slow
def test_file_reads_the_same_in_one_block_or_many():
    results = []
    for seed in range(40):
        path = random_file(seed)
        memory = ColumnSpelling(*[(None, None), ("comma", "mdy")][seed % 2])
        for work in (trained_on, lambda path, memory=memory: streamed(path, memory)):
            first, *others = [outcome(work, path, *way) for way in WAYS]
            assert others == [first] * len(others), seed
            results.append(isinstance(first, str))
    assert 0.25 < np.mean(results) < 0.75  # Both readings and refusals were compared.


@pytest.mark.parametrize("way", WAYS)
def test_late_value_settles_the_rows_before_it(way):
    rows = ["1,250;01/01/2024;k"] * 300 + ["1,250;09/01/2024;k"] * 300
    path = write("new.csv", "\n".join(["x;d;c", *rows, "0,5;09/30/2024;k"]))
    x, dates, _ = outcome(lambda path: streamed(path, None), path, *way)
    days = [date(1970, 1, 1) + timedelta(milliseconds=value) for value in dates]
    assert x == [1.25] * 600 + [0.5]
    assert days == [date(2024, 1, 1)] * 300 + [date(2024, 9, 1)] * 300 + [date(2024, 9, 30)]
    path = write("new.csv", "\n".join(["x;d;c", *rows]))
    refusal = outcome(lambda path: streamed(path, None), path, *way)
    assert "line 302, column 'd': the date '09/01/2024' reads more than one way" in refusal
    assert "line 2, column 'x': '1,250' could have decimals or thousands" in refusal


@pytest.mark.parametrize("way", WAYS)
def test_first_of_two_faults_in_a_column_is_the_one_named(way):
    rows = ["1,soon,k", *["1,2024-01-01,k"] * 400, "1,09/01/2024,k"]
    path = write("new.csv", "\n".join(["x,d,c", *rows]))
    assert "line 2, column 'd': 'soon'" in outcome(lambda path: streamed(path, None), path, *way)


@pytest.mark.parametrize("way", WAYS)
def test_change_of_scale_is_refused_though_no_block_holds_both_scales(way):
    # The zeros fit either scale, and fill more than a block between the two.
    for first, last, has in [("7", "5%", "a"), ("5%", "7", "no")]:
        cells = [*["0"] * 100, first, *["0"] * 100, last]
        path = write("new.csv", "\n".join(["x,d,c", *(f"{x},2024-01-01,k" for x in cells)]))
        refusal = outcome(lambda path: streamed(path, None), path, *way)
        assert f"line 203, column 'x': the number has {has} percent sign" in refusal


@pytest.mark.parametrize("way", WAYS)
def test_quote_inside_a_word_does_not_hide_an_open_value(way):
    rng = random.Random(0)
    labels = rng.choices(['5" disk', "a\nb\nc"], k=1200)
    rows = [f'1,2024-01-01,"{x}"' if "\n" in x else f"1,2024-01-01,{x}" for x in labels]
    path = write("new.csv", "\n".join(["x,d,c", *rows]))
    assert outcome(lambda path: streamed(path, None), path, *way)[2] == labels


@pytest.mark.parametrize("way", WAYS)
def test_doubled_quotes_on_a_later_line_do_not_hide_an_open_value(way):
    labels = random.Random(0).choices(["plain", 'a\nsays "b"\nand "c" too\nd'], k=1200)
    rows = ['1,2024-01-01,"{}"'.format(x.replace('"', '""')) for x in labels]
    path = write("new.csv", "\n".join(["x,d,c", *rows]))
    assert outcome(lambda path: streamed(path, None), path, *way)[2] == labels


def test_sparse_rows_read_like_dense_ones_in_any_blocks():
    rng = np.random.default_rng(0)
    header = "@relation r\n@attribute x numeric\n@attribute c {u,v,w}\n@attribute s string\n"
    header += "@attribute y {a,b}\n@data\n"
    choices = [["0", "0", "-2.5", "?", "7"], ["u", "u", "w", "?"], ["?", "p", "q"], ["a", "b"]]
    rows = [[str(rng.choice(some)) for some in choices] for _ in range(120)]
    dense = [",".join(row) for row in rows]
    pairs = [[f"{j} {x}" for j, x in enumerate(row) if x != choices[j][0]] for row in rows]
    sparse = ["{" + ",".join(row) + "}" for row in pairs]
    expected = trained_on(write("dense.arff", header + "\n".join(dense)))
    for lines in (sparse, sparse[:50] + dense[50:], dense[:50] + sparse[50:]):
        path = write("data.arff", header + "\n".join(lines))
        assert [outcome(trained_on, path, *way) for way in WAYS] == [expected] * len(WAYS)


def test_sparse_file_holds_only_the_cells_present():
    header = "@relation r\n@attribute x numeric\n@attribute c {u,v}\n@attribute y {a,b}\n@data\n"
    data = bmfi.read_data(write("d.arff", header + "{}\n" * 999 + "{0 5,1 v,2 b}\n"))
    for rows in (data, data.take(np.arange(500, 1000))):
        assert [len(column.stored.present) for column in rows.features] == [1, 1]
        assert [values(column)[-2:] for column in rows.features] == [[0, 5], ["u", "v"]]


@pytest.fixture
def as_if_huge(monkeypatch, small_blocks):
    def turn_on():
        monkeypatch.setattr(files, "_ENOUGH_LINES", 50)
        monkeypatch.setattr(whole, "MOST_BYTES_IN_MEMORY", 10_000)
        monkeypatch.setattr(packed, "MOST_ROWS_COPIED", 100)
        monkeypatch.setattr("bmfi.core.dataset.MOST_WEIGHTS_STORED", 100)

    features, y, _ = loans(700, seed=3)
    write_columns("d.csv", features | {"children": np.arange(700) % 4, "y": y})
    return turn_on


def test_numbers_on_disk_are_the_same_numbers(as_if_huge):
    in_memory = bmfi.read_data("d.csv")
    as_if_huge()
    on_disk = bmfi.read_data("d.csv")
    assert isinstance(on_disk.table["debt"].stored, packed.OnDisk)
    assert on_disk.table["children"].stored.codes.nbytes == 700
    for rows in (np.arange(600)[::-1], np.arange(9), slice(5, 50), np.arange(700) % 3 > 0):
        assert contents(on_disk.take(rows)) == contents(in_memory.take(rows))
    on_disk, in_memory = (data.take(np.arange(100, 700)) for data in (on_disk, in_memory))
    for rows in (np.arange(0, 600, 2), slice(5, 50)):
        assert contents(on_disk.take(rows)) == contents(in_memory.take(rows))
    # Worker processes get their rows this way.
    assert contents(pickle.loads(pickle.dumps(on_disk))) == contents(in_memory)


@pytest.mark.slow
@pytest.mark.parametrize(
    "words", [("train", "-o", "-"), ("evaluate", "--folds", 2, "--format", "json"), ("inspect",)]
)
def test_commands_give_the_same_results_from_disk(as_if_huge, words):
    in_memory = run(words[0], "d.csv", *words[1:]).stdout
    as_if_huge()
    assert run(words[0], "d.csv", *words[1:]).stdout == in_memory


def test_full_temporary_folder_is_one_clear_error(as_if_huge):
    as_if_huge()
    full = OSError(28, "No space left on device")
    with (
        mock.patch.object(packed.OnDisk, "append", side_effect=full),
        pytest.raises(bmfi.DataError, match="No space left on device.* TMPDIR"),
    ):
        bmfi.read_data("d.csv")
