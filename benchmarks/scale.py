"""Whole processes on a large table, beside LightGBM and Weka; and growth to 50,000,000 rows."""

import argparse
import shlex
import sys
from pathlib import Path

import big_table
import numpy as np
from common import BMFI, LIGHTGBM, WEKA, print_head, print_row, scratch, side_by_side, timed
from pyarrow import csv, parquet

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
    fresh = big_table.write(folder / "fresh.csv", rows, seed=2)
    ten = big_table.write(folder / "ten.csv", 10)
    model, paired, trees = (folder / name for name in ("m.json", "paired.json", "m.txt"))
    ours, ours_paired, theirs = (folder / f"{name}.csv" for name in ("ours", "paired", "theirs"))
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
        "`train --interactions auto` | LightGBM": (
            train(table, paired, "--interactions", "auto"),
            [*LIGHTGBM, "train", table, trees],
        ),
        "`predict` with interactions | without": tuple(
            [*BMFI, "predict", one, fresh, "-o", answers]
            for one, answers in ((paired, ours_paired), (model, ours))
        ),
        "`train --max-lines 20` | without": (
            train(table, folder / "small.json", "--max-lines", 20),
            train(table, model),
        ),
        "`train --voting paper`, ARFF | Weka's VFI": (
            train(arff, folder / "paper.json", "--voting", "paper"),
            [*WEKA, "weka.classifiers.misc.VFI", "-t", arff, "-no-cv", "-v"],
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
        took, peer, floor = side_by_side([*commands, parse], 5 * runs if small else runs)
        over_parsing = "" if small else f"{took / floor:.2f}"
        print_row(title, f"{took:.2f}", f"{peer:.2f}", f"{peer / took:.2f}", over_parsing)
    print_head("Model", "Held-out benefit per row", "Training, MB")
    for title, answers, command in (
        ("bmfi", ours, train(table, model)),
        ("with interactions", ours_paired, train(table, paired, "--interactions", "auto")),
        ("LightGBM", theirs, [*LIGHTGBM, "train", table, trees]),
    ):
        print_row(title, f"{benefit(answers, fresh):.4f}", f"{timed(command).megabytes:.0f}")


def evaluation(folder: Path, rows: int, runs: int) -> None:
    """Ten-fold cross-validation, beside ten times one `train` on the same table."""
    table = big_table.write(folder / "big.csv", rows)
    jobs = {
        "`evaluate`": [*BMFI, "evaluate", table, *STAKES],
        "`evaluate --jobs 1`": [*BMFI, "evaluate", table, *STAKES, "--jobs", 1],
    }
    one_train, *times = side_by_side([train(table, folder / "m.json"), *jobs.values()], runs)
    print(f"{rows:,} rows; medians of {runs} runs")
    print_head("Job", "Seconds", "Ten `train`s, s", "Share of those")
    for title, took in zip(jobs, times, strict=True):
        print_row(title, f"{took:.1f}", f"{10 * one_train:.1f}", f"{took / one_train / 10:.2f}")


def growth(folder: Path) -> None:
    figures, model = [], folder / "m.json"
    for rows in (500_000, 5_000_000):
        table, columnar = big_table.write(folder / "big.csv", rows), folder / "big.parquet"
        parquet.write_table(csv.read_csv(table), columnar)
        predict = [*BMFI, "predict", model]
        piped = f"cat {shlex.quote(str(table))} | {shlex.join(map(str, predict))} -"
        jobs = {
            "`train`": train(table, model),
            "LightGBM's training": [*LIGHTGBM, "train", table, folder / "m.txt"],
            "`predict`": [*predict, table],
            "`predict` from a pipe": ["sh", "-c", piped],
            "`predict` from Parquet": [*predict, columnar],
            "`predict --limit bad=10%`": [*predict, table, "--limit", "bad=10%"],
        }
        figures.append([timed(command) for command in jobs.values()])
        print(f"{rows:,} rows: {table.stat().st_size / 1e6:.0f} MB")
    print_head("Job", "500,000 rows", "5,000,000 rows", "Growth in time")
    for title, small, large in zip(jobs, *figures, strict=True):
        print_row(title, small, large, f"{large.seconds / small.seconds:.1f}")


def parts(folder: Path) -> None:
    """Training from a folder of Parquet parts, each of 500,000 rows."""
    rng, written = np.random.default_rng(1), 0
    (folder / "parts").mkdir()
    print_head("Rows", "`train`")
    for count in (10, 100):
        for part in range(written, count):
            parquet.write_table(big_table.rows(500_000, rng), folder / f"parts/{part:03}.parquet")
        written = count
        print_row(f"{500_000 * count:,}", timed(train(folder / "parts", folder / "m.json")))


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("part", choices=["speed", "evaluate", "growth", "parts"])
    arguments.add_argument("--rows", type=int, default=1_000_000)
    arguments.add_argument("--runs", type=int, default=5)
    given = arguments.parse_args()
    with scratch() as folder:
        if given.part == "speed":
            speed(Path(folder), given.rows, given.runs)
        elif given.part == "evaluate":
            evaluation(Path(folder), given.rows, given.runs)
        elif given.part == "growth":
            growth(Path(folder))
        else:
            parts(Path(folder))


if __name__ == "__main__":
    main()
