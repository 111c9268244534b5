"""Awkward shapes at two sizes, to expose quadratic work; and refusals under a memory cap."""

import argparse
import gzip
from collections.abc import Callable
from pathlib import Path

import big_table
import numpy as np
import pyarrow as pa
from common import BMFI, print_head, print_row, scratch, timed
from pyarrow import csv

MEMORY_CAP = 1_500_000_000  # bytes of address space


def table(path: Path, columns: dict[str, np.ndarray], score: np.ndarray, classes: int = 2) -> Path:
    noisy = score + np.random.default_rng(0).logistic(size=len(score))
    y = np.argsort(np.argsort(noisy)) * classes // len(score)
    csv.write_csv(pa.table(columns | {"class": np.char.add("k", y.astype(str))}), path)
    return path


def numeric(path: Path, rows: int, features: int, classes: int = 2) -> Path:
    x = np.random.default_rng(1).standard_normal((features, rows)).round(4)
    return table(path, {f"x{j}": values for j, values in enumerate(x)}, x[:10].sum(axis=0), classes)


def many_labels(path: Path, labels: int) -> Path:
    rng = np.random.default_rng(1)
    codes, x = rng.integers(labels, size=10 * labels), rng.standard_normal(10 * labels).round(4)
    return table(path, {"shop": np.char.add("s", codes.astype(str)), "x": x}, x + np.sin(codes))


def sparse(path: Path, rows: int, features: int = 2000) -> Path:
    rng, path = np.random.default_rng(1), path.with_suffix(".arff")
    lines = [
        "@relation words",
        *(f"@attribute w{j} numeric" for j in range(features)),
        "@attribute class {a,b}",
        "@data",
    ]
    for _ in range(rows):
        words = np.unique(rng.integers(features, size=20))
        label = "ab"[int((words < 200).sum() + rng.logistic() > 2)]
        lines.append("{" + "".join(f"{j} {1 + j % 3}," for j in words) + f"{features} {label}}}")
    path.write_text("\n".join(lines) + "\n")
    return path


def shapes(folder: Path) -> None:
    cases: list[tuple[str, int, Callable[[Path, int], Path], list[str]]] = [
        ("features, 10,000 rows", 2000, lambda path, n: numeric(path, 10_000, n), []),
        ("classes, 50,000 rows", 100, lambda path, n: numeric(path, 50_000, 20, n), []),
        ("labels in a column, 10 rows each", 100_000, many_labels, []),
        (
            "rows, all distinct, published voting",
            1_000_000,
            lambda path, n: big_table.write(path, n, decimals=None),
            ["--voting", "paper"],
        ),
        ("sparse rows, 2,000 features", 40_000, sparse, []),
    ]
    print_head(
        "Shape", "`train`", "`predict`", "`train` over a quarter's", "`predict` over a quarter's"
    )
    model = folder / "m.json"
    for title, size, make, options in cases:
        timings = []
        for count in (size // 4, size):
            data = make(folder / "shape.csv", count)
            timings.append(
                [
                    timed([*BMFI, "train", data, "-o", model, *options]),
                    timed([*BMFI, "predict", model, data]),
                ]
            )
        quarter, full = timings
        growth = (
            f"{large.seconds / small.seconds:.1f}"
            for small, large in zip(quarter, full, strict=True)
        )
        print_row(
            f"{size:,} {title}",
            *(f"{t.seconds:.1f} s, {t.megabytes:.0f} MB" for t in full),
            *growth,
        )


def refusals(folder: Path) -> None:
    wide = (
        "@relation r\n" + "".join(f"@attribute a{j} {{x,y}}\n" for j in range(20_000)) + "@data\n"
    )
    cases = {
        "Columns": (
            "train",
            "a.csv",
            lambda: ",".join(f"c{j}" for j in range(200_000)).encode() + b"\n",
        ),
        "Classes": (
            "train",
            "a.csv",
            lambda: b"x,y\n" + b"".join(b"1,k%d\n" % (i % 5000) for i in range(50_000)),
        ),
        "Line length": ("train", "a.csv", lambda: b"x,y\n" + b"1" * 200_000_000),
        "Cells after sparse expansion": (
            "train",
            "a.arff",
            lambda: wide.encode() + b"{}\n" * 5_000_000,
        ),
        "Gzip expansion": (
            "train",
            "a.csv.gz",
            lambda: gzip.compress(b"x,y\n") + gzip.compress(b"1,a\n" * 2**24) * 300,
        ),
        "Model size": ("show", "a.json", lambda: b"{" + b" " * 300_000_000),
        "Model nesting": ("show", "a.json", lambda: b'{"a":' + b"[" * 5_000_000),
    }
    print_head("Limit", "Seconds", "MB", "Message")
    for title, (command, name, content) in cases.items():
        path = folder / name
        path.write_bytes(content())
        output = ["-o", folder / "m.json"] * (command == "train")
        result = timed(
            ["prlimit", f"--as={MEMORY_CAP}", *BMFI, command, path, *output], check=False
        )
        if result.code != 1 or "limit" not in result.errors:
            raise SystemExit(f"{title} was not refused clearly:\n{result.errors}")
        print_row(
            title,
            f"{result.seconds:.1f}",
            f"{result.megabytes:.0f}",
            result.errors.strip().replace(f"{folder}/", ""),
        )


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("part", choices=["shapes", "refusals"])
    with scratch() as temporary:
        {"shapes": shapes, "refusals": refusals}[arguments.parse_args().part](Path(temporary))
