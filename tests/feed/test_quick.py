"""A few rows take a quick path. It must give what the plain path gives, warnings and errors too."""

import gc
import math
import random
import weakref
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from unittest import mock

import cards
import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import dataset, loans

import bmfi
from bmfi.card.bins import Binning, LabelSet, Range
from bmfi.card.terms import AllOf, Condition, PointScale, Term
from bmfi.card.voting import PublishedVoting
from bmfi.core.text.spelling import ColumnSpelling
from bmfi.feed.quick import decide_quickly
from bmfi.sklearn import BMFIClassifier

NEW_YEAR = 1_704_067_200_000.0  # The first of January 2024, in milliseconds.
GROUPS = (LabelSet(("clerk", "cook")), LabelSet(("none",), "other"))
BINNINGS = [
    Binning("debt", "numeric", cuts=(-1, 0.3, 1.25, 1000), special=(-9, -8)),
    Binning("rate", "numeric", cuts=(0.1, 0.25)),
    Binning("fee", "numeric", cuts=(1.25, 1000)),
    Binning("flag", "numeric", cuts=(0.5,)),
    Binning("opened", "date", cuts=(NEW_YEAR, NEW_YEAR + 3_600_000)),
    Binning("job", "nominal", labels=("clerk", "cook", "none"), groups=GROUPS),
    Binning("owner", "nominal", labels=("no", "yes")),
    Binning("code", "nominal", labels=("1", "2", "007", "-999")),
]
MISSING = [None, math.nan, "", "?", "NA", "n/a", "\\N", "#N/A", "unknown", pd.NA, -999, "-999.0"]
NUMBERS = [-9, -8.0, "-9", -1, 0.3, 0.30000000000000004, 1, 1.25, 1000, 1001, math.inf, -0.0]
NUMBERS += ["0.3", "1.250", "1,250", "1,25", "1e3", " 2 ", "25%", "$5", "x", True, False, "yes"]
NUMBERS += [np.float32(0.3), np.float64(0.3), np.int64(1), Decimal("0.3"), Decimal("NaN"), 10**400]
NUMBERS += [date(2024, 1, 1), [1]]
DATES = [date(2024, 1, 1), date(2024, 1, 2), datetime(2024, 1, 1, 0, 0, 1), date(1900, 1, 1)]
DATES += [datetime(2024, 1, 1, 2, tzinfo=timezone(timedelta(hours=2))), pd.NaT, 5, "2024-13-01"]
DATES += [datetime(2024, 1, 1, 0, 0, 0, 300, UTC), pd.Timestamp("2024-01-01 01:00"), "1900-01-01"]
DATES += ["2024-01-01", "2024-01-01T01:00:01", "2024-01-01T03:00+02:00", "01/02/2024", "2 Jan 2024"]
DATES += [np.datetime64("2024-01-02")]
LABELS = ["clerk", "none", "COOK", " cook ", "pilot", "yes", "No", "t", True, False, np.True_]
LABELS += [0, 1, 2.0, "2.0", 7, "007", 1.5, np.int64(2), b"clerk"]
VALUES = {b.name: {"numeric": NUMBERS, "date": DATES, "nominal": LABELS}[b.kind] for b in BINNINGS}
VALUES |= {"amount": NUMBERS, "region": ["north", "west", 3]}
USUAL = {"debt": 0.5, "rate": 0.2, "fee": 2, "flag": 1, "opened": date(2024, 3, 1), "job": "cook"}
USUAL |= {"owner": "yes", "code": 1, "amount": 900, "region": "north", "note": object()}
FORMULAS = [[0, "-log(amount) ^ 0"], ["-amount / 2", "max(amount / 5, 1 / amount)"], [-90, 30]]


@pytest.fixture(scope="module")
def models():
    """Models made by hand, with every kind of line."""
    rng, plain = np.random.default_rng(0), bmfi.train(dataset(*loans(100, seed=1)[:2]))

    def made(classes, whole=False):
        def votes(slots):
            if whole:
                return np.outer(rng.integers(-5, 6, slots), [0.25, 0])
            return rng.normal(size=(slots, len(classes)))

        def feature(binning):
            counts = np.ones((binning.slot_count, len(classes)))
            return Term(binning, counts, votes(binning.slot_count)[binning.bin_of_slot])

        def interaction(*conditions):
            return Term(AllOf(conditions), np.ones((2, len(classes))), votes(2) * [[0], [1]])

        debt = Condition.of_range("debt", Range(None, 1.25), special=(-9, -8))
        cook = Condition(Binning("job", "nominal", labels=("cook", "clerk", "none")), (0,))
        return cards.changed(
            plain,
            schema={binning.name: binning.kind for binning in BINNINGS} | {"region": "nominal"},
            matrix=bmfi.BenefitMatrix.ratio(classes, "bad", 2),
            class_weights=np.arange(len(classes)) + 5.0,
            constant_benefits=(0,) * len(classes),
            base=votes(1)[0] + 0.1,
            features=tuple(map(feature, BINNINGS)),
            interactions=(
                interaction(debt, cook),
                interaction(cook, Condition(Binning("fee", "numeric"), (1,))),
            ),
            unused_labels={"region": ("north", "south")},
            spellings={"rate": ColumnSpelling(percent=True), "fee": ColumnSpelling("comma")},
            ranges={"flag": (0, 1), "rate": (0, 0.5), "debt": (-5, 2000), "fee": (0, 2000)},
            scores=None,
        )

    two, actions = ("bad", "good"), ["bad", "good", "ask"]
    return {
        "priors": made(two).with_stakes(priors={"bad": 0.1, "good": 0.9}),
        "three classes": made((*two, "other")),
        "missing marks": cards.changed(
            made(two), missing_marks=("unknown", "-999", "1900-01-01", "1")
        ),
        "points": cards.changed(made(two, whole=True), points=PointScale(40, 0.25)),
        "formulas": made(two).with_stakes(bmfi.BenefitMatrix.of(FORMULAS, two, actions=actions)),
        "published": cards.changed(made(two), voting=PublishedVoting("vm1")),
    }


@contextmanager
def plain_path():
    with (
        mock.patch("bmfi.feed.predict.decide_quickly", return_value=None),
        mock.patch("bmfi.sklearn.decide_quickly", return_value=None),
    ):
        yield


def outcome(model, data, caplog):
    caplog.clear()
    try:
        columns = bmfi.predict(model, data).to_dict()
    except bmfi.BmfiError as error:
        return {"error": str(error)}
    return {name: values[0] for name, values in columns.items()} | {"said": str(caplog.messages)}


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind", ["priors", "three classes", "missing marks", "points", "formulas", "published"]
)
def test_quick_and_plain_agree_on_every_kind_of_value(models, kind, caplog):
    model, quick = models[kind], 0
    changes = [{name: value} for name, values in VALUES.items() for value in [*values, *MISSING]]
    for change in changes:
        row = USUAL | change
        if decide_quickly(model, row) is not None:
            quick += 1
            with plain_path():
                plain = outcome(model, [row], caplog)
            assert outcome(model, row, caplog) == pytest.approx(plain, abs=1e-9), change
    assert quick > len(changes) / 3


def test_usual_values_of_a_service_stay_on_the_quick_path(models):
    changes = [{"debt": "0.3"}, {"debt": None}, {"debt": "NA"}, {"flag": True}, {"owner": False}]
    changes += [{"opened": "2024-01-01T03:00:00Z"}, {"opened": datetime(2024, 1, 1)}, {"job": ""}]
    assert all(decide_quickly(models["formulas"], USUAL | change) for change in changes)


def test_other_rows_get_the_plain_paths_answers_errors_and_warnings(models, caplog):
    model = models["formulas"]
    usual = outcome(model, USUAL, caplog)
    shouted = {name.upper(): value for name, value in USUAL.items()}
    assert outcome(model, shouted, caplog) == pytest.approx(usual)
    assert "'pilot'" in outcome(model, USUAL | {"job": "pilot"}, caplog)["said"]
    assert "'x' is not a number" in outcome(model, USUAL | {"debt": "x"}, caplog)["error"]
    assert "cannot be computed" in outcome(model, USUAL | {"amount": -1}, caplog)["error"]
    assert "lacks" in outcome(model, {"debt": 1}, caplog)["error"]
    limited = outcome(model.with_stakes(limits={usual["prediction"]: 0}), USUAL, caplog)
    assert limited["prediction"] != usual["prediction"]
    assert "apply to this one row" in limited["said"]


def test_dict_of_columns_is_no_single_row():
    empty = bmfi.train(dataset({"x": [1.0] * 4}, list("aaab")))
    assert bmfi.predict(empty, {"x": [1, 2, 3]}).predictions == ["a"] * 3


def test_quick_path_breaks_ties_as_the_plain_one():
    model = bmfi.train(dataset({"x": [1.0, 5.0] * 20}, ["a", "b"] * 20))
    for cells, winner in (([[1, 1], [1, 1]], "p"), ([[1, 1], [1, 1 + 1e-6]], "q")):
        tied = model.with_stakes(bmfi.BenefitMatrix.of(cells[::-1], "ab", actions="qp"))
        assert decide_quickly(tied, {"x": 5}).predictions == [winner]
        assert decide_quickly(tied, [{"x": 5}]).predictions == [winner]
        with plain_path():
            assert bmfi.predict(tied, [{"x": 5}]).predictions == [winner]


@pytest.mark.slow
def test_scoring_a_dict_does_not_keep_the_model_alive(models):
    model = replace(models["priors"])
    bmfi.predict(model, USUAL)
    reference = weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None


def applicants(count, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "debt": np.where(rng.random(count) < 0.1, -9, rng.lognormal(0, 0.5, count).round(1)),
            "fee": np.where(rng.random(count) < 0.02, np.nan, rng.normal(0, 50, count).round()),
            "flag": (rng.random(count) < 0.98).astype(int),
            "amount": rng.integers(500, 2000, count),
            "opened": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 99, count), "D"),
            "job": rng.choice(["clerk", "cook", "none", None], count, p=[0.4, 0.3, 0.28, 0.02]),
            "code": rng.choice(["1", "2", "007"], count),
        }
    )
    odds = frame.debt.clip(0) - 1 + (frame.job == "cook") * np.where(frame.fee > 0, 3, -3)
    return frame, np.where(odds + rng.logistic(size=count) > 0, "bad", "good")


BINS = {"debt": [0.8, 1.3], "fee": [0], "flag": [0.5], "opened": [NEW_YEAR + 30 * 86_400_000]}
BINS |= {"code": {"1": "one", "2": "two", "007": "seven"}}


@pytest.fixture(scope="module")
def trained(models):
    """Trained models record their columns in full, so every guard of a feed is awake."""
    frame, y = applicants(1500, 0)
    options = {"bins": BINS, "special": {"debt": [-9]}, "nominal": ["code"], "ratio": 2}
    options |= {"important": "bad"}

    def made(**more):
        return bmfi.train(frame.assign(risk=y), **options | more)

    plain = made(interactions=1, derive={"load": "log(debt) * amount"})
    formulas = bmfi.BenefitMatrix.of(FORMULAS, ("bad", "good"), actions=["bad", "good", "ask"])
    assert plain.interactions and plain.card.derived
    return {
        "derived and interactions": plain,
        "points": made(points=(600, 50, 20)).with_stakes(cut_off=590),
        "formulas": plain.with_stakes(formulas),
        "limit": plain.with_stakes(limits={"bad": 1}),
        "budget": plain.with_stakes(budgets={"bad": 2000}, spend="amount"),
        "limit per job": plain.with_stakes(limits={"bad": 1}, per="job"),
        "by hand": models["missing marks"],
        "published": models["published"],
    }


def spoiled_rows(pool, rng):
    """A few rows, in which some cells are awkward or a whole column is broken."""
    rows = [USUAL | row | {"note": "x"} for row in rng.sample(pool, rng.choice([1, 2, 3, 5, 12]))]
    for _ in range(rng.choice([0, 1, 1, 2])):
        name = rng.choice([*pool[0]])
        awkward, factor = rng.choice(VALUES[name] + MISSING), rng.choice([1e-5, 0.01, 100, 1e4])
        filler = rng.choice([None, None, math.nan, 0, -1, -9, 999, awkward])
        how = rng.choice(["cell", "cell", "empty cell", "fill", "fill", "scale", "text", "name"])
        for row in rng.sample(rows, 1) if "cell" in how else rows:
            if how == "scale" and type(row[name]) in (int, float):
                row[name] *= factor
            elif how == "name":
                row[f" {name}"] = 1
            elif how != "scale":
                values = {"cell": awkward, "empty cell": None, "fill": filler}
                row[name] = values.get(how, str(row[name])[:12])
    return rows


def as_pandas(rows, rng):
    frame = pd.DataFrame(rows, index=rng.sample(range(100), len(rows)))
    name = rng.choice([*frame])
    how = rng.choice(
        [None, "index", "nullable", "float32", "category", "M8[ns]", "Float32", object]
    )
    if how == "index":
        return frame.set_index(name, drop=rng.random() < 0.5)
    if how == "nullable":
        return frame.convert_dtypes()
    return frame if how is None else frame.astype({name: how})


def as_polars(rows, rng):
    frame = pl.DataFrame(rows)
    how = rng.choice([None, pl.Float32, pl.Categorical, pl.Date, pl.Datetime("ns"), pl.Int32])
    return frame if how is None else frame.cast({rng.choice(frame.columns): how})


def in_some_form(rows, rng):
    form = rng.choice([None, as_pandas, as_polars])
    try:
        return rows if form is None else form(rows, rng)
    except (Exception, pl.exceptions.PanicException):  # A frame cannot hold every value.
        return rows


def everything(decide, caplog):
    caplog.clear()
    try:
        result = decide()
    except bmfi.BmfiError as error:
        return type(error), str(error), caplog.messages
    if isinstance(result, np.ndarray):
        return result.tolist(), caplog.messages
    table = repr(result.to_pandas().to_dict("split"))  # As text, NaN in an index equals itself.
    return table, result.limits, result.budgets, result.classes, caplog.messages


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind",
    ["derived and interactions", "points", "formulas", "limit", "budget", "by hand", "published"],
)
def test_a_few_rows_get_the_very_results_of_the_plain_path(trained, kind, caplog):
    model, rng = trained[kind], random.Random(kind)
    pool, quick, cases = applicants(200, 1)[0].to_dict("records"), 0, 200
    for _ in range(cases):
        data = in_some_form(spoiled_rows(pool, rng), rng)
        if decide_quickly(model, data) is not None:
            quick += 1
            with plain_path():
                plain = everything(lambda data=data: bmfi.predict(model, data), caplog)
            assert everything(lambda data=data: bmfi.predict(model, data), caplog) == plain, data
    assert quick > cases / 4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("column", "values", "said"),
    [
        ("fee", [None] * 4, "'fee' is empty in all 4 rows"),
        ("job", [None] * 4, "'job' is empty in all 4 rows"),
        ("fee", [None] * 7 + [1.0, 20.0, 60.0], "'fee' is empty in 7 of 10 rows"),
        ("flag", [0] * 5, "'flag' is 0 throughout"),
        ("fee", [1e-4, 2e-4, 3e-4], "'fee' seems to have changed its unit"),
        ("amount", [900, 1e6], "'amount' is far outside"),
    ],
)
def test_guards_watch_a_few_rows_too(trained, column, values, said, caplog):
    frame = applicants(len(values), 2)[0].assign(**{column: values})
    for data in (frame, frame.to_dict("records"), pl.DataFrame(frame.to_dict("list"))):
        result = everything(lambda data=data: bmfi.predict(trained["formulas"], data), caplog)
        assert said in str(result)


@pytest.mark.slow
def test_types_and_options_that_single_values_hide_get_the_plain_path(trained):
    model, frame = trained["formulas"], applicants(3, 2)[0]
    singles = frame.assign(debt=np.float32([0.8, 1.3, 0.8]))
    doubles = bmfi.predict(model, frame.assign(debt=[0.8, 1.3, 0.8])).scores.tolist()
    for data in (singles, singles.astype({"debt": "category"}), pl.from_pandas(singles)):
        assert bmfi.predict(model, data).scores.tolist() == doubles
    no_dates = frame[:1].assign(opened=np.nan)
    for data in (no_dates, pl.from_pandas(no_dates)):
        with pytest.raises(bmfi.DataError, match="dates are needed"):
            bmfi.predict(model, data)
    with pytest.raises(bmfi.DataError, match="no column 'fees'"):
        bmfi.predict(model, frame, trust=["fees"])
    assert bmfi.predict(trained["limit per job"], frame).limits[0].slots == frame.job.nunique()


@pytest.mark.slow
@pytest.mark.parametrize("with_names", [True, False])
def test_the_estimator_gives_a_few_rows_the_plain_paths_answers(with_names, caplog):
    frame, y = applicants(600, 0)
    frame = frame[["debt", "fee", "flag", "amount"]]
    X = frame if with_names else frame.to_numpy(float)
    classifier = BMFIClassifier([[3, -1], [-3, 1]]).fit(X, y)
    for rows in (X[:2], X[5:12], X[:5] * 1e4, X[:2] * 1e4, X[:6] * np.nan, np.ones((2, 3))):
        for method in (classifier.predict, classifier.predict_proba):
            with plain_path():
                plain = everything(lambda rows=rows, method=method: method(rows), caplog)
            assert everything(lambda rows=rows, method=method: method(rows), caplog) == plain
    with mock.patch("bmfi.sklearn.predict", side_effect=AssertionError("not quick")):
        assert len(classifier.predict(X[:5])) == 5
