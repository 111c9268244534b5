"""One table gives one model, whatever its order, its names, its units or the processor."""

import json
import os
import platform
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from numpy._core._multiarray_umath import __cpu_dispatch__, __cpu_features__
from support import ROOT, dataset

import bmfi
from bmfi.core.packed import PackedColumn, Sparse
from bmfi.learn.fitted import design, tuning
from bmfi.learn.sample import balanced_sample
from bmfi.learn.ties import first_greatest, greatest_first

OPTIONS = [{}, {"max_lines": 18, "interactions": "auto"}]


def tangled(rows, classes):
    """Correlated features, copies and many ties: what makes a fit slow and its choices close."""
    rng = np.random.default_rng(classes)
    hidden = rng.standard_normal((3, rows))
    x = (rng.standard_normal((8, 3)) @ hidden + 0.3 * rng.standard_normal((8, rows))).round(1)
    shop = rng.geometric(0.12, rows)
    scores = 2 * rng.standard_normal((classes, 3)) @ hidden + rng.gumbel(size=(classes, rows))
    scores[0] += np.cos(shop) + 3 * ((x[0] > 0) & (x[5] > 1))
    features = {f"x{j}": values for j, values in enumerate(x)}
    features["shop"] = [f"s{n}" for n in shop]
    return features, [f"k{k}" for k in scores.argmax(axis=0)]


def probabilities(data, options, rows=None):
    training = data if rows is None else data.take(rows)
    return bmfi.predict(bmfi.train(training, None, bmfi.Settings(**options)), data).probabilities


@pytest.mark.slow
@pytest.mark.parametrize("options", OPTIONS, ids=["default", "small"])
@pytest.mark.parametrize(("rows", "classes"), [(700, 4), (5000, 2)], ids=["whole", "sampled"])
def test_order_names_and_units_change_nothing(rows, classes, options, monkeypatch):
    monkeypatch.setattr(tuning, "SAMPLE_ROWS", 3500)
    features, y = tangled(rows, classes)
    data = dataset(features, y)
    expected = pytest.approx(probabilities(data, options), abs=1e-5)
    assert probabilities(data, options, np.random.default_rng(0).permutation(rows)) == expected

    # The columns are reversed and renamed, the units changed, and each label sorts the other way.
    other = {f"v{9 - j}": features[f"x{j}"] * 10.0 ** (200 if j % 2 else -200) for j in range(8)}
    other = {"place": [f"p{999 - int(s[1:])}" for s in features["shop"]]} | other
    renamed = dataset(dict(sorted(other.items())), [f"c{9 - int(k[1:])}" for k in y])
    assert probabilities(renamed, options)[:, ::-1] == expected


@pytest.mark.slow
def test_feature_costs_choose_alike_in_any_order(credit):
    settings = bmfi.Settings(feature_costs={"duration": 0.01, "age": 0.002, "purpose": 0.004})
    few = replace(credit, feature_names=("duration", "age", "purpose", "housing"))
    steps = [
        bmfi.train(d, None, settings).training.cost_steps
        for d in (few, few.take(np.arange(1000)[::-1]))
    ]
    assert steps[0] == steps[1]


def test_sample_keeps_rare_classes_whole_and_copies_in_proportion():
    x = np.arange(20_000) % 4 == 0
    data = dataset({"x": x}, ["rare"] * 100 + ["common"] * 19_900)
    rows, _, stands_for = balanced_sample(data, 1100)
    assert np.bincount(data.y[rows]).tolist() == [1000, 100]
    assert stands_for.sum() == pytest.approx(20_000)
    assert np.average(x[rows], weights=stands_for) == pytest.approx(0.25, abs=0.002)


def test_sample_tells_apart_rows_that_differ_only_in_equally_common_labels():
    data = dataset({"shop": [f"s{n % 50}" for n in range(3000)]}, ["a", "b", "b"] * 1000)
    samples = []
    for seed in (0, 1):
        shuffled = data.take(np.random.default_rng(seed).permutation(3000))
        samples.append(shuffled.table["shop"].values[balanced_sample(shuffled, 200)[0]].tolist())
    assert samples[0] == samples[1]
    assert np.bincount(samples[0]).tolist() == [4] * 50


@pytest.mark.parametrize("weighted", [False, True])
def test_sample_is_the_same_from_sparse_columns_as_from_dense_ones(weighted, monkeypatch):
    monkeypatch.setattr("bmfi.core.packed._CELLS_AT_ONCE", 200)
    rng = np.random.default_rng(0)
    x = (rng.random((12, 300)) < 0.2) * rng.integers(-9, 7, (12, 300)) * rng.random((12, 1))
    x[0], x[1, :5], x[2, 5], x[3] = 0, np.nan, np.inf, x[3] + 1
    weights = rng.integers(1, 9, 300) if weighted else None
    dense = dataset({f"x{j}": v for j, v in enumerate(x)}, [*"ab" * 150], weights)
    columns = []
    for column, default in zip(dense.features, [0, 0, 0, 1, *[0] * 8], strict=True):
        rows = np.flatnonzero(column.values != default)
        stored = Sparse(300, rows, column.values[rows], default)
        columns.append(PackedColumn.of(column.name, "numeric", stored))
    sparse = replace(dense, table=replace(dense.table, columns=tuple(columns)))
    assert balanced_sample(sparse, 100)[0].tolist() == balanced_sample(dense, 100)[0].tolist()


@pytest.mark.slow
def test_rows_in_many_packed_chunks_give_the_same_model(monkeypatch):
    monkeypatch.setattr(tuning, "SAMPLE_ROWS", 2500)
    data = dataset(*tangled(5000, 2))
    expected = probabilities(data, {"interactions": 2})
    monkeypatch.setattr(design, "_MOST_ROWS_READY", 0)
    monkeypatch.setattr(design, "_CHUNK_CELLS", 1024)
    assert probabilities(data, {"interactions": 2}) == pytest.approx(expected, abs=1e-5)


def test_dense_and_sparse_matrices_give_the_same_model(credit, monkeypatch):
    expected = probabilities(credit, {})
    monkeypatch.setattr(design, "_MOST_DENSE_CELLS", 0)
    assert probabilities(credit, {}) == pytest.approx(expected, abs=1e-5)


def test_scores_that_differ_by_rounding_go_by_their_order():
    scores = np.array([0.2, 0.3, 0.1 + 0.2, 0.299])
    assert first_greatest(scores) == 1
    assert greatest_first(scores).tolist() == [1, 2, 3, 0]


CARDS = f"""
import json, sys
sys.path[:0] = {[str(ROOT / "tests"), str(ROOT / "tests/learn")]}
from test_same_model import *
from support import CREDIT

tables = [bmfi.read_data(CREDIT), dataset(*tangled(700, 4)), dataset(*tangled(4000, 2))]
models = [(bmfi.train(d, None, bmfi.Settings(**o)), d) for d in tables for o in OPTIONS]
print(json.dumps([
    ([line.condition for term in m.terms for line in term.lines], m.decide(d.table).chosen.tolist())
    for m, d in models
]))
"""


@pytest.mark.slow
def test_other_processor_features_give_the_same_lines_and_decisions():
    # Each run turns off more of what this processor has, so any machine can make them all.
    newest_first = [name for name in reversed(__cpu_dispatch__) if __cpu_features__[name]]
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    oldest = {"OPENBLAS_CORETYPE": "Nehalem" if is_x86 else "ARMV8"}
    middling = {"OPENBLAS_CORETYPE": "Sandybridge"} if __cpu_features__.get("AVX") else {}
    machines = [
        {},
        middling | {"NPY_DISABLE_CPU_FEATURES": " ".join(newest_first[:-1])},
        oldest | {"NPY_DISABLE_CPU_FEATURES": " ".join(newest_first)},
    ]
    runs = [
        subprocess.run([sys.executable, "-c", CARDS], env=os.environ | machine, capture_output=True)
        for machine in machines
    ]
    assert [run.returncode for run in runs] == [0, 0, 0], [run.stderr for run in runs]
    first, *others = (json.loads(run.stdout) for run in runs)
    assert min(len(lines) for lines, _ in first) > 10
    assert others == [first, first]
