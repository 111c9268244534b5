"""Whole processes on a large table, beside LightGBM and Weka; and growth to 5,000,000 rows."""

import argparse
import shlex
import sys
from pathlib import Path

import big_table
import numpy as np
from common import BMFI, WEKA, print_head, print_row, scratch, side_by_side, timed
from pyarrow import csv, parquet

LIGHTGBM = [sys.executable, Path(__file__).with_name("lightgbm_job.py")]
STAKES = ["--ratio", 5, "--important", "bad"]


def train(data: Path, model: Path, *options: object) -> list[object]:
    return [*BMFI, "train", data, *STAKES, "-o", model, *options]


def benefit(answers: Path, truth: Path) -> float:
    said, actual = (
        np.array(csv.read_csv(p)[c]) for p, c in ((answers, "prediction"), (truth, "class"))
    )
    return float((np.where(said == actual, 1, -1) * np.where(actual == "bad", 5, 1)).mean())


def speed(folder: Path, rows: int, runs: int) -> None:
    table, arff = (big_table.write(folder / f"big.{ending}", rows) for ending in ("csv", "arff"))
    fresh, ten = (
        big_table.write(folder / "fresh.csv", rows, seed=2),
        big_table.write(folder / "ten.csv", 10),
    )
    model, trees, ours, theirs = (
        folder / name for name in ("m.json", "m.txt", "ours.csv", "theirs.csv")
    )
    parse = [sys.executable, "-c", "import sys, pyarrow.csv as c; c.read_csv(sys.argv[1])", table]
    jobs = {
        "`train`, CSV to model | LightGBM": (
            train(table, model),
            [*LIGHTGBM, "train", table, trees],
        ),
        "`predict`, CSV to CSV | LightGBM": (
            [*BMFI, "predict", model, fresh, "-o", ours],
            [*LIGHTGBM, "predict", trees, fresh, theirs],
        ),
        "`train --voting paper`, ARFF | Weka's VFI": (
            train(arff, folder / "paper.json", "--voting", "paper"),
            [*WEKA, "weka.classifiers.misc.VFI", "-t", arff, "-no-cv", "-v"],
        ),
        "`train`, ARFF | the same from CSV": (train(arff, model), train(table, model)),
        "`predict`, ARFF | the same from CSV": tuple(
            [*BMFI, "predict", model, path] for path in (arff, table)
        ),
        "`predict`, 10 rows | importing numpy, pyarrow, click, rich": (
            [*BMFI, "predict", model, ten],
            [sys.executable, "-c", "import numpy, pyarrow, click, rich"],
        ),
    }
    print(f"{rows:,} rows, {table.stat().st_size / 1e6:.0f} MB; medians of {runs} runs")
    print_head("Job", "Peer", "bmfi, s", "Peer, s", "Peer / bmfi", "bmfi / parsing alone")
    for title, commands in jobs.items():
        small = "10 rows" in title
        own, peer, floor = side_by_side([*commands, parse], 5 * runs if small else runs)
        print_row(
            title,
            f"{own:.2f}",
            f"{peer:.2f}",
            f"{peer / own:.2f}",
            "" if small else f"{own / floor:.1f}",
        )
    print(
        f"\nHeld-out benefit per row: bmfi {benefit(ours, fresh):.4f}, LightGBM "
        f"{benefit(theirs, fresh):.4f}"
    )


def growth(folder: Path) -> None:
    figures, model = [], folder / "m.json"
    for rows in (500_000, 5_000_000):
        table, columnar = big_table.write(folder / "big.csv", rows), folder / "big.parquet"
        parquet.write_table(csv.read_csv(table), columnar)
        predict = [*BMFI, "predict", model]
        piped = f"cat {shlex.quote(str(table))} | {shlex.join(map(str, predict))} -"
        jobs = {
            "`train`": train(table, model),
            "`predict`": [*predict, table],
            "`predict` from a pipe": ["sh", "-c", piped],
            "`predict` from Parquet": [*predict, columnar],
            "`predict --limit bad=10%`": [*predict, table, "--limit", "bad=10%"],
        }
        figures.append([timed(command) for command in jobs.values()])
        print(f"{rows:,} rows: {table.stat().st_size / 1e6:.0f} MB")
    print_head("Job", "500,000 rows", "5,000,000 rows", "Growth in time")
    for title, small, large in zip(jobs, *figures, strict=True):
        cells = (f"{t.seconds:.1f} s, {t.megabytes:.0f} MB" for t in (small, large))
        print_row(title, *cells, f"{large.seconds / small.seconds:.1f}")


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("part", choices=["speed", "growth"])
    arguments.add_argument("--rows", type=int, default=1_000_000)
    arguments.add_argument("--runs", type=int, default=5)
    given = arguments.parse_args()
    with scratch() as folder:
        speed(Path(folder), given.rows, given.runs) if given.part == "speed" else growth(
            Path(folder)
        )


if __name__ == "__main__":
    main()
