"""Derived features, by the routes that tests/test_routes.py does not take."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from support import prose, refusal, run, run_json, run_rows, write, write_columns

import bmfi
from bmfi.sklearn import BMFIClassifier

DERIVE = ("--derive", "load=debt / Income")


def loans(count=600, seed=0):
    """Only the ratio tells the class, and the two amounts are spread far too widely to show it."""
    rng = np.random.default_rng(seed)
    income, load = rng.lognormal(10, 2, count).round() + 50, rng.random(count)
    bad = rng.random(count) < np.where(load > 0.6, 0.8, 0.1)
    return {
        "debt": (income * load).round().tolist(),
        "income": income.tolist(),
        "home": rng.choice(["own", "rent"], count).tolist(),
        "y": np.where(bad, "bad", "good").tolist(),
    }


@pytest.fixture
def table():
    return write_columns("loans.csv", loans())


@pytest.fixture
def model(table):
    run("train", table, *DERIVE, "--ignore", "debt,income", "-o", "m.json")
    return bmfi.load_model("m.json")


def test_model_takes_raw_columns_and_an_undefined_result_is_missing(model):
    rows = {"debt": [90, 10, 5, None], "income": [100, 100, 0, 7], "home": ["own"] * 4}
    rows["load"] = [0.1, 0.9, 0.9, 0.9]  # A column of that name is not what the model means.
    found = run_rows("predict", "m.json", write_columns("new.csv", rows), "--reasons", 1)
    assert [row["prediction"] for row in found[:2]] == ["bad", "good"]
    assert "load" in found[0]["reason_1"] and "the value 0.9 loses" in found[0]["reason_1"]
    for row in (3, 4):
        part = next(p for p in bmfi.explain(model, rows, row).contributions if p.feature == "load")
        assert part.line == "load is missing"
    assert "'income'" in refusal("predict", "m.json", write("few.csv", "debt,home\n1,own\n"))
    assert "load = debt / income" in prose(run("show", "m.json").stdout)


def test_flips_change_raw_columns_to_where_the_ratio_turns(model):
    row = {"debt": 900, "income": 1000, "home": "own"}
    flips = bmfi.explain(model, row, flip=True).flips
    changes = {change.feature: change.value for flip in flips for change in flip.changes}
    assert changes.keys() == {"debt", "income"}
    for name, nearer in (("debt", 1), ("income", -1)):
        rows = [row | {name: changes[name] + step} for step in (0, nearer)]
        assert bmfi.predict(model, rows).predictions == ["good", "bad"]
    held = bmfi.explain(model, row, flip=True, fixed="load").flips
    assert {change.feature for flip in held for change in flip.changes} <= {"home"}


@pytest.mark.parametrize("held_out", [("--folds", 3), ("--test", "later.csv")])
def test_every_method_is_evaluated_with_the_feature(table, held_out):
    write_columns("later.csv", loans(seed=1))
    assert run_json("evaluate", table, *DERIVE, *held_out)["benefit_per_instance"] > 0.75
    methods = ("--methods", "bmfi,c1nb", "--ignore", "debt,income")
    results = run_rows("compare", table, *DERIVE, *held_out, *methods, "--format", "csv")
    assert [float(row["benefit_per_instance"]) > 0.7 for row in results] == [True, True, False]


def test_saved_model_is_evaluated_monitored_and_updated_on_raw_columns(model):
    later = loans(seed=1)
    write_columns("later.csv", later)
    assert run_json("evaluate", "later.csv", "--model", "m.json")["benefit_per_instance"] > 0.75
    run("update", "m.json", "--recalibrate", "later.csv", "--ratio", 2, "-o", "new.json")
    assert bmfi.load_model("new.json").card.derived == model.card.derived
    riskier = later | {"debt": [1.6 * debt for debt in later["debt"]]}
    shifts = [bmfi.monitor(model, rows).features for rows in (later, riskier)]
    assert [next(s.beyond_chance for s in one if s.name == "load") for one in shifts] == [
        False,
        True,
    ]


def test_bins_monotone_and_other_formulas_can_name_it(table):
    write("bins.csv", "feature,up_to\nLoad,0.6\n")
    twice = ("--derive", "twice=min(2 * load, 1)")
    run(
        "train",
        table,
        *DERIVE,
        *twice,
        "--bins",
        "bins.csv",
        "--monotone",
        "load=+",
        "-o",
        "m.json",
    )
    model = bmfi.load_model("m.json")
    assert [term.binning.cuts for term in model.features if term.name == "load"] == [(0.6,)]
    assert model.settings.derive["twice"] == "min(2 * (debt / income), 1)"
    assert "load,0.6" in run("export", "m.json", "--to", "bins").stdout


@pytest.mark.parametrize("special", [{"income": [-9]}, [-9]])
def test_special_code_in_a_column_makes_the_result_missing(special):
    rows = loans()
    rows["income"][:60] = [-9] * 60
    rows["debt"][60:70] = [-9 * income for income in rows["income"][60:70]]
    options = {"derive": {"load": "debt / income"}, "ignore": ["income", "debt"]}
    model = bmfi.train(rows, special=special, **options)
    (load,) = [term for term in model.features if term.name == "load"]
    assert (load.counts[-1].sum(), load.binning.special) == (60, ())
    assert (
        bmfi.explain(model, {"debt": 5, "income": -9, "home": "own"})
        .to_dict()["line"]
        .count("load is missing")
    )


def test_feature_is_paid_for_through_its_columns():
    options = {"derive": {"load": "debt / income"}}
    cheap = bmfi.train(loans(), feature_costs={"income": 0.01}, **options)
    assert ("load" in cheap.card.used, cheap.feature_cost) == (True, 0.01)
    dear = bmfi.train(loans(), feature_costs={"income": 5}, **options)
    assert "income" not in dear.needed_columns


def test_feature_is_audited_as_any_other():
    rows = loans()
    lost = [debt + (y == "bad") * 5 for debt, y in zip(rows["debt"], rows["y"], strict=True)]
    words = ["train", write_columns("t.csv", {"owed": lost} | rows), "--derive", "gap=owed - debt"]
    assert "'gap'" in refusal(*words, "-o", "m.json")
    run(*words, "--trust", "gap", "-o", "m.json")
    assert "gap" in bmfi.load_model("m.json").card.used
    assert "take it out of --derive" in refusal(*words, "--ignore", "home,gap", "-o", "n.json")
    options = {"derive": {"gap": "owed - debt"}, "trust": ["Gap"]}
    assert "gap" in bmfi.train(bmfi.read_data("t.csv"), **options).card.used
    frame = pd.read_csv("t.csv")
    assert (
        BMFIClassifier(**options).fit(frame.drop(columns="y"), frame["y"]).score(frame, frame["y"])
        == 1
    )


def test_loaded_estimator_takes_raw_columns_and_fits_again(model):
    frame, loaded = pd.DataFrame(loans(seed=1)), BMFIClassifier.load("m.json")
    assert list(loaded.feature_names_in_) == ["home", "debt", "income"]
    X = frame[loaded.feature_names_in_]
    assert loaded.predict(X).tolist() == bmfi.predict(model, frame).predictions
    assert "load" in clone(loaded).fit(X, frame["y"]).model_.card.used


@pytest.mark.parametrize(
    ("derive", "cause"),
    [
        ("risk=y * 2", "'y' is the class"),
        ("Debt=income / 2", "the name 'debt' is taken"),
        ("y=income / 2", "the name 'y' is taken"),
        ("load=debt / incme", "has no column 'incme'"),
        ("load=load + 1", "has no column 'load'"),
        ("load=debt / home", "'home' is no numeric column"),
        ("load=debt /", "expected a number or a column's name"),
        ("load=1 + 2", "names no column"),
    ],
)
@pytest.mark.parametrize("roles", [(), ("--ignore", "home")])
def test_bad_formula_gets_one_clear_error(table, derive, cause, roles):
    message = refusal("train", table, "--derive", derive, *roles, "-o", "m.json")
    assert "--derive, for" in message and cause in message


def test_stakes_cannot_name_it(model):
    stakes = bmfi.BenefitMatrix.of([["load", 0], [0, 1]], model.classes)
    with pytest.raises(bmfi.SettingsError, match="Write out its formula"):
        model.with_stakes(stakes)
    with pytest.raises(bmfi.SettingsError, match="Write out its formula"):
        bmfi.train(loans(), stakes, derive={"load": "debt / income"})


def test_ratio_is_explained_in_few_digits_unless_its_line_needs_more(model):
    (load,) = (feature for feature in model.features if feature.name == "load")
    just_over = load.binning.cuts[0] + 1e-9 / 3
    rows = write_columns("new.csv", {"debt": [1, just_over], "income": [3, 1], "home": ["own"] * 2})
    assert "load = 0.333333 (" in prose(run("explain", "m.json", rows, "--row", 1).stdout)
    assert f"load = {just_over} (" in prose(run("explain", "m.json", rows, "--row", 2).stdout)
