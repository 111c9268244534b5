"""A seeded table like a loan book: 14 numeric features, 6 nominal ones and two classes."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

LABEL_COUNTS = (2, 3, 5, 8, 12, 30)
CLASSES = ("bad", "good")
_CHUNK = 250_000


def labels(count: int) -> list[str]:
    return [f"{chr(97 + i % 26)}{i // 26 or ''}" for i in range(count)]


def rows(count: int, rng: np.random.Generator, decimals: int | None = 4) -> pa.Table:
    """Curved, stepped and straight effects, one interaction, and some features that are noise."""
    x = rng.standard_normal((14, count))
    x[1], x[2], x[7] = 0.8 * x[0] + 0.6 * x[1], 0.6 * x[0] + 0.8 * x[2], 0.9 * x[6] + 0.44 * x[7]
    codes = [np.minimum(rng.geometric(min(0.6, 3 / n), count), n) - 1 for n in LABEL_COUNTS]
    odds = (
        -1.9 + 0.8 * x[0] - 0.5 * x[1] + 0.4 * np.sin(2 * x[3]) + 0.3 * x[4] ** 2 + 0.9 * (x[5] > 1)
    )
    odds += 0.4 * x[6] + 0.3 * x[8] * x[9] - 0.5 * x[10] + 0.3 * np.abs(x[11])
    odds += sum(0.5 * np.cos(1 + j + 2.0 * code) for j, code in enumerate(codes[:5]))
    x[10:] = np.exp(x[10:]) * np.array([[10], [100], [1], [1]])
    columns = {
        f"x{j}": values if decimals is None else values.round(decimals)
        for j, values in enumerate(x)
    }
    columns |= {
        f"c{j}": np.array(labels(n))[code]
        for j, (n, code) in enumerate(zip(LABEL_COUNTS, codes, strict=True))
    }
    columns["class"] = np.where(rng.random(count) < 1 / (1 + np.exp(-odds)), *CLASSES)
    return pa.table(columns)


def write(path: Path, count: int, seed: int = 1, decimals: int | None = 4) -> Path:
    """CSV or ARFF, by the path's ending. The same seed gives the same rows."""
    rng = np.random.default_rng(seed)
    types = {f"x{j}": "numeric" for j in range(14)}
    types |= {f"c{j}": "{" + ",".join(labels(n)) + "}" for j, n in enumerate(LABEL_COUNTS)}
    types["class"] = "{" + ",".join(CLASSES) + "}"
    header = ",".join(types) + "\n"
    if path.suffix == ".arff":
        header = (
            "@relation big\n"
            + "".join(f"@attribute {n} {t}\n" for n, t in types.items())
            + "@data\n"
        )
    with path.open("wb") as file:
        file.write(header.encode())
        for start in range(0, count, _CHUNK):
            table = rows(min(_CHUNK, count - start), rng, decimals)
            csv.write_csv(table, file, csv.WriteOptions(include_header=False, quoting_style="none"))
    return path
