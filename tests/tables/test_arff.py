from datetime import UTC, datetime

import pytest
from support import values, write

import bmfi

pytestmark = pytest.mark.usefixtures("either_path")
HEADER = "@relation r\n@attribute x numeric\n@attribute c {u,'v w'}\n@attribute y {a,b}\n@data\n"


def read(text, **options):
    return bmfi.read_data(write("data.arff", text), **options)


@pytest.mark.parametrize(
    ("row", "x", "c", "weight"),
    [
        ("1e3,u,a", 1000, "u", 1),
        (".5 , 'v w' , a", 0.5, "v w", 1),
        ('+2\t"v w"\ta', 2, "v w", 1),
        ("'3',u,a % note, with a comma", 3, "u", 1),
        ("5.,,u,a,", 5, "u", 1),
        ("NaN,?,a", None, None, 1),
        ("-Infinity,u,a", float("-inf"), "u", 1),
        ("1,'\\165',a", 1, "u", 1),
        ("1,u,a,{2.5}", 1, "u", 2.5),
        ("1,u,a {3}", 1, "u", 3),
        ("{}", 0, "u", 1),
        ("{1 'v w'}, {4}", 0, "v w", 4),
        ("{0 ?,2 a}", None, "u", 1),
    ],
)
def test_row_is_read_as_weka_reads_it(row, x, c, weight):
    data = read(f"{HEADER}7,u,b\n{row}\n")
    assert [values(column)[1] for column in (*data.features, data.target)] == [x, c, "a"]
    assert data.weights[1] / data.weights[0] == pytest.approx(weight)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1,,a", "has 2 values"),
        ("1,u,a,9", "has 4 values"),
        ("NA,u,a", "column 'x': 'NA' is not a number"),
        ("nan,u,a", "'nan' is not a number"),
        ("1_000,u,a", "'1_000' is not a number"),
        ("0x10,u,a", "'0x10' is not a number"),
        ("'?',u,a", "is not a number"),
        ("1,U,a", "column 'c': 'U' is not one of the declared labels"),
        ("1,'v w,a", "never closed"),
        ("1,u,a,{-1}", "weight"),
        ("{1 u,0 1}", "must rise"),
        ("{3 1}", "from 0 to at most 2"),
        ("{0 1", "sparse row"),
    ],
)
def test_bad_row_is_refused_with_its_line(row, cause):
    with pytest.raises(bmfi.DataError) as error:
        read(f"{HEADER}7,u,b\n\n% note\n{row}\n7,u,b\n")
    assert "data.arff, line 9" in str(error.value)
    assert cause in str(error.value)


@pytest.mark.parametrize("column", range(3))
@pytest.mark.parametrize("row", range(2))
def test_bad_number_in_a_sparse_row_is_refused_in_its_own_column(row, column):
    header = "".join(f"@attribute x{j} numeric\n" for j in range(3)) + "@attribute y {a,b}\n@data\n"
    cells = [["0 1", "1 2", "2 3", "3 b"], ["0 4", "1 5", "2 6"]]
    cells[row][column] = f"{column} many"
    with pytest.raises(bmfi.DataError, match=f"line {6 + row}, column 'x{column}': 'many' is not"):
        read(header + "".join("{" + ",".join(pairs) + "}\n" for pairs in cells))


def test_row_on_the_data_line_counts():
    assert values(read(HEADER.rstrip() + " 1,u,a\n2,u,b").features[0]) == [1, 2]


@pytest.mark.parametrize(
    ("pattern", "text", "moment"),
    [
        ("", "2024-02-29T13:05:09", (2024, 2, 29, 13, 5, 9)),
        ('"dd/MM/yyyy"', "01/02/2024", (2024, 2, 1)),
        ("yyyyMMdd", "20240201", (2024, 2, 1)),
        ('"d MMM yy hh:mm a"', "'3 Mar 99 12:30 AM'", (1999, 3, 3, 0, 30)),
        ('"yyyy-MM-dd HH:mmZ"', "'2024-01-01 02:00+0130'", (2024, 1, 1, 0, 30)),
    ],
)
def test_date_is_milliseconds_since_1970(pattern, text, moment):
    data = read(f"@relation r\n@attribute d date {pattern}\n@attribute y {{a,b}}\n@data\n{text},a")
    assert values(data.features[0]) == [datetime(*moment, tzinfo=UTC).timestamp() * 1000]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no @data line"),
        (HEADER, "no rows"),
        (HEADER.replace("{a,b}", "{a,a}"), "'a' is declared twice"),
        (HEADER.replace("numeric", "float"), "line 2, attribute 'x': 'float' is not a type"),
        (HEADER.replace("@data", "@inputs x\n@data"), "line 5: expected"),
        (HEADER.replace("{a,b}", "numeric") + "1,u,2\n", "the class, 'y', is numeric"),
        (HEADER + "1,u,?\n", "no row has a value for the class"),
    ],
)
def test_unusable_file_says_why(text, cause):
    with pytest.raises(bmfi.DataError, match=cause):
        read(text)


def test_numeric_codes_can_be_the_class_on_request():
    data = read(HEADER.replace("{a,b}", "numeric") + "1,u,0\n2,u,1\n", nominal="y")
    assert data.classes == ("0", "1")
