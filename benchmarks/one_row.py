"""The time to score one row or a few with a model of 20 features, beside LightGBM."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import big_table
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from common import print_head, print_row

import bmfi
from bmfi.sklearn import BMFIClassifier

TRAINING_ROWS, NEW_ROWS, RUNS = 50_000, 2000, 5
FORMULAS = [[0, 0], ["-0.5 * x11", "0.1 * x11 - 2"]]


def microseconds(score: Callable[[Any], object], rows: Sequence[Any]) -> float:
    """CPU time for a call, in the best of several runs."""
    times = []
    for _ in range(RUNS):
        started = time.process_time()
        for row in rows:
            score(row)
        times.append(time.process_time() - started)
    return min(times) / len(rows) * 1e6


def main() -> None:
    table = big_table.rows(TRAINING_ROWS, np.random.default_rng(1))
    data = bmfi.read_data(table)
    new = big_table.rows(NEW_ROWS, np.random.default_rng(2)).drop_columns("class").to_pylist()
    as_text = [{name: str(value) for name, value in row.items()} for row in new]
    # Given bins keep the features that are only noise, so that the model reads all 20.
    bins = {
        column.name: {label: label for label in column.labels}
        if column.kind == "nominal"
        else np.quantile(column.values, np.arange(1, 8) / 8).tolist()
        for column in data.features
    }

    def trained(**settings: Any) -> bmfi.Model:
        return bmfi.train(data, settings=bmfi.Settings(bins=bins, **settings))

    model, interacting = trained(), trained(interactions=15)
    jobs = {
        "A dict": (model, new),
        "A dict whose numbers are text": (model, as_text),
        "With points": (trained(points=(600, 50, 20)), new),
        f"With {len(interacting.interactions)} interactions": (interacting, new),
        "With formulas": (model.with_stakes(bmfi.BenefitMatrix.of(FORMULAS, data.classes)), new),
    }
    for size in (1, 5):
        lists = [new[start : start + size] for start in range(0, 200 * size, size)]
        jobs[f"A list of dicts, {size} long"] = model, lists
        jobs[f"A polars frame, {size} long"] = model, list(map(pl.DataFrame, lists))
        jobs[f"A pandas frame, {size} long"] = model, list(map(pd.DataFrame, lists))
    jobs["An Arrow table, 5 long, by the general way"] = (
        model,
        list(map(pa.Table.from_pylist, lists)),
    )
    print_head("Job", "Features", "Microseconds a call")
    for title, (scorer, rows) in jobs.items():
        took = microseconds(lambda row, m=scorer: bmfi.predict(m, row).predictions, rows)
        print_row(title, len(scorer.features), f"{took:.0f}")
    frame = table.to_pandas()
    classifier = BMFIClassifier(bins=bins).fit(frame.drop(columns="class"), frame["class"])
    took = microseconds(classifier.predict_proba, list(map(pd.DataFrame, lists)))
    print_row("`predict_proba`, a pandas frame, 5 long", len(model.features), f"{took:.0f}")
    array = np.column_stack([column.values for column in data.features]).astype(float)
    trees = lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(array, data.y))
    took = microseconds(lambda row: trees.predict(row, num_threads=1), array[:NEW_ROWS, None])
    print_row("LightGBM, from a ready array", array.shape[1], f"{took:.0f}")


if __name__ == "__main__":
    main()
