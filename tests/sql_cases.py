"""Models and awkward rows for checking SQL against `predict`, here and in sql_servers.py."""

from datetime import date, timedelta

import numpy as np
from support import loans, run, run_rows, write, write_columns

LABELS = [
    "it's",
    'say "hi"',
    "x'); DROP TABLE t; --",
    "a\\",
    "${env:HOME}",
    "50%",
    "two\nlines",
    "Zoë",
]
ODD_NAME = "odd \"name\" `x` 'y'"
TYPES = {"row": "INTEGER", "job": "TEXT", ODD_NAME: "TEXT", "code": "INTEGER", "day": "DATE"}
FORMULAS = (
    "action\\actual,good,bad\n"
    'lend,"min(0.2 * amount, 500) + sqrt(amount) ^ 1.5 / 9",-amount / 2\n'
    "it's off,-abs(log(amount) - 7),max(exp(-amount / 1000), 0.1)\n"
)
OPTIONS = {
    "fitted": ["--ratio", 3],
    "priors": ["--ratio", 3, "--priors", "good=0.9,bad=0.1"],
    "formulas": ["--benefit", "formulas.csv"],
    "extra action": ["--cost", "review.csv"],
    "tied actions": ["--cost", "tied.csv"],
    "many classes": ["--class", "job"],
    "vm1": ["--voting", "vm1"],
    "vm2": ["--voting", "vm2", "--benefit", "formulas.csv"],
}


def _table(rows, seed):
    rng = np.random.default_rng(seed)
    features, y, _ = loans(rows, seed)
    bad = np.array(y) == "bad"
    columns = {"row": list(range(rows))} | {k: np.array(v).tolist() for k, v in features.items()}
    columns[ODD_NAME] = [LABELS[i] for i in rng.integers(0, 6, rows) + 2 * bad]
    columns["code"] = (rng.integers(0, 3, rows) + bad).tolist()
    days = (rng.integers(0, 40, rows) + 15 * bad).tolist()
    columns["day"] = [date(2024, 1, 1) + timedelta(n) for n in days]
    for name in ("debt", "job", "day"):
        columns[name] = [None if rng.random() < 0.1 else value for value in columns[name]]
    return columns, y


def prepare(case, dialect, table):
    """The query, the columns to load with their SQL types, and the rows that `predict` gives."""
    write("formulas.csv", FORMULAS)
    write("review.csv", "predicted\\actual,good,bad\ngood,0,5\nbad,1,0\nreview,0.4,0.4\n")
    write("tied.csv", "action\\actual,good,bad\nz,0,2\nb,1,0\nm,0,2\n")
    columns, y = _table(500, seed=1)
    write_columns("train.csv", columns | {"y": y})
    run(
        "train", "train.csv", "--ignore", "row", "--nominal", "code", *OPTIONS[case], "-o", "m.json"
    )

    new, new_y = _table(300, seed=2)
    card = run_rows("show", "m.json", "--format", "csv")
    for name in ("debt", "age"):
        cuts = [float(line["up_to"]) for line in card if line["feature"] == name and line["up_to"]]
        edges = [float(x) for cut in cuts[:40] for x in (cut, np.nextafter(cut, np.inf)) if cut]
        new[name][10 : 10 + len(edges)] = edges
    new["job"][1:4], new["code"][4] = ["pilot", "COOK", " none "], 9
    for name in new.keys() - {"row", "amount"}:
        new[name][0] = None
    new["y"] = new_y
    write_columns("new.csv", new)
    expected = run_rows("predict", "m.json", "new.csv", "--scores", "--verbatim")
    query = run("export", "m.json", "--to", "sql", "--table", table, "--dialect", dialect).stdout
    return query, new, {name: (TYPES | {"y": "TEXT"}).get(name, "DOUBLE") for name in new}, expected


def assert_same(names, rows, columns, expected):
    found = sorted((dict(zip(names, row, strict=True)) for row in rows), key=lambda row: row["row"])
    assert list(names[: len(columns)]) == list(columns)
    assert [row["prediction"] for row in found] == [row["prediction"] for row in expected]
    assert len({row["prediction"] for row in found}) > 1
    for name in expected[0].keys() - {"prediction"}:
        ours, theirs = ([float(row[name]) for row in own] for own in (expected, found))
        np.testing.assert_allclose(theirs, ours, rtol=1e-9, atol=1e-9)


def create_table(table, types, double="DOUBLE"):
    quoted = (
        '"' + name.replace('"', '""') + '" ' + kind.replace("DOUBLE", double)
        for name, kind in types.items()
    )
    return f"CREATE TEMPORARY TABLE {table} ({', '.join(quoted)})"
