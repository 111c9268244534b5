from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import CHURN, SAMPLES, loans, run, run_rows

import bmfi
from bmfi.sklearn import BMFIClassifier, benefit_scorer

BENEFIT = np.array([[1, -3], [-2, 2]])


def expected_failures(estimator):
    if estimator.voting != "fitted":
        return {}
    return {
        "check_sample_weight_equivalence_on_dense_data": "The check wants 1e-7, and the "
        "optimiser stops sooner. test_fitted.py checks the same to 1e-3."
    }


@parametrize_with_checks(
    [BMFIClassifier(), BMFIClassifier(voting="vm1")], expected_failed_checks=expected_failures
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.fixture
def arrays():
    features, y, _ = loans(1000, seed=1)
    return np.column_stack([features["debt"], features["age"]]), (np.array(y) == "bad") * 1


def test_data_frame_gives_the_model_that_the_command_does():
    frame = pd.read_csv(CHURN, parse_dates=["last_payment"], dtype={"plan": "category"})
    X, matrix = frame.drop(columns=["customer", "outcome"]), SAMPLES / "churn-invented.benefit.csv"
    BMFIClassifier(matrix).fit(X, frame["outcome"]).save("python.json")
    run("train", CHURN, "--benefit", matrix, "-o", "command.json")
    assert Path("python.json").read_bytes() == Path("command.json").read_bytes()
    loaded, rows = (
        BMFIClassifier.load("command.json"),
        run_rows("predict", "command.json", CHURN, "--scores"),
    )
    assert loaded.predict(frame[frame.columns[::-1]]).tolist() == [
        row["prediction"] for row in rows
    ]
    assert loaded.predict_proba(X)[:, 0] == pytest.approx([float(row["p_left"]) for row in rows])


def test_matrix_is_predicted_by_actual_in_every_form(arrays):
    X, y = arrays
    fitted = BMFIClassifier(BENEFIT).fit(X, y)
    expected = (fitted.predict_proba(X) @ BENEFIT.T).argmax(axis=1).tolist()
    forms = [
        BMFIClassifier(BENEFIT),
        BMFIClassifier(cost=-BENEFIT),
        BMFIClassifier({1: {1: 2, 0: -2}, 0: {0: 1, 1: -3}}),
        BMFIClassifier(pd.DataFrame(BENEFIT)[[1, 0]]),
        BMFIClassifier(bmfi.BenefitMatrix.of(BENEFIT, ["0", "1"])),
    ]
    assert [form.fit(X, y).predict(X).tolist() for form in forms] == [expected] * len(forms)
    fitted.save("m.json")
    assert BMFIClassifier.load("m.json").predict(X).tolist() == expected


def test_search_over_a_pipeline_with_a_benefit_scorer(arrays):
    (X, y), scorer = arrays, benefit_scorer(BENEFIT)
    pipeline = make_pipeline(StandardScaler(), BMFIClassifier(BENEFIT))
    grid = {"bmficlassifier__max_intervals": [2, 6]}
    search = GridSearchCV(pipeline, grid, scoring=scorer, cv=3, error_score="raise").fit(X, y)
    assert search.best_score_ > BENEFIT[:, y].mean(axis=1).max()
    other = LogisticRegression().fit(X, y)
    assert scorer(other, X, y) == pytest.approx(BENEFIT[other.predict(X), y].mean())


def test_nullable_types_are_missing_values():
    X = pd.DataFrame(
        {
            "n": pd.array([1, 2, None, None] * 10, "Int64"),
            "s": pd.array(["u", "v", None, None] * 10, "string"),
            "b": pd.array([True, False, None, None] * 10, "boolean"),
        }
    )
    model = BMFIClassifier(voting="vm1").fit(X, [0, 0, 1, 1] * 10)
    assert [f.counts[-1].tolist() for f in model.model_.features] == [[0, 20]] * 3
    assert not hasattr(model, "predict_proba")
