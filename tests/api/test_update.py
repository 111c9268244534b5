"""`update` and recalibration, against scikit-learn and simulated shifts with a known truth."""

from dataclasses import replace

import cards
import numpy as np
import pytest
from scipy import optimize, special
from sklearn.linear_model import LogisticRegression
from support import (
    CREDIT,
    dataset,
    loans,
    prose,
    refusal,
    run,
    run_json,
    run_rows,
    write,
    write_columns,
)

import bmfi
from bmfi import recalibrate
from bmfi.card.bins import Range
from bmfi.card.terms import AllOf, Condition, Term

BENEFITS = [[0, 0], [-4, 1.5]]  # Refusing earns nothing; lending loses 4 or earns 1.5.


def later_loans(rows, seed, shift=1.0, slope=1.0):
    """The same applicants, whose true log odds have been scaled and shifted."""
    features, _, chance = loans(rows, seed)
    chance = special.expit(shift + slope * special.logit(chance))
    is_bad = np.random.default_rng(seed + 100).random(rows) < chance
    return features, np.where(is_bad, "bad", "good").tolist()


def trained(**settings):
    data = dataset(*loans(4000, seed=1)[:2])
    return bmfi.train(
        data, bmfi.BenefitMatrix.of(BENEFITS, data.classes), bmfi.Settings(**settings)
    )


@pytest.fixture(scope="module")
def model():
    return trained()


@pytest.fixture(scope="module")
def recent():
    return dataset(*later_loans(8000, seed=2, slope=0.7))


def log_odds(model, data):
    return special.logit(bmfi.predict(model, data).probabilities[:, 0])


def expected_and_earned(model, data):
    decisions = bmfi.predict(model, data)
    earned = np.array(BENEFITS)[decisions.chosen, data.y]
    return decisions.scores.max(axis=1).mean(), earned.mean()


@pytest.mark.parametrize("settings", [{}, {"points": (600, 50, 20)}, {"points": "small"}])
def test_recalibrating_brings_the_expected_benefit_back_to_the_earned(settings):
    old = trained(**settings)
    bmfi.save_model(recalibrate(old, dataset(*later_loans(8000, seed=2))), "new.json")
    new, later = bmfi.load_model("new.json"), dataset(*later_loans(40_000, seed=3))
    (old_expected, old_earned), (expected, earned) = (
        expected_and_earned(m, later) for m in (old, new)
    )
    assert old_expected - old_earned > 0.15
    assert expected == pytest.approx(earned, abs=0.02)
    assert earned > old_earned + 0.03
    assert not new.card.edited


def test_weighted_fit_is_the_logistic_regression_on_the_old_score(model, recent):
    conditions = tuple(Condition.of_range(name, Range(0, None)) for name in ("debt", "age"))
    interaction = Term(AllOf(conditions), np.ones((2, 2)), np.array([[0, 0], [0.4, -0.2]]))
    model = cards.changed(model, interactions=(interaction,))
    recent = replace(recent, weights=np.random.default_rng(0).integers(0, 4, len(recent)) * 1.0)
    score = log_odds(model, recent)[:, None]
    oracle = LogisticRegression(C=1e12, tol=1e-10).fit(score, recent.y == 0, recent.weights)
    new = recalibrate(model, recent)
    assert new.recalibration.slope == pytest.approx(oracle.coef_[0, 0], abs=1e-5)
    assert log_odds(new, recent) == pytest.approx(oracle.decision_function(score), abs=1e-4)
    again = recalibrate(new, recent)
    assert again.recalibration.slope == pytest.approx(new.recalibration.slope, abs=1e-5)


def test_three_classes_get_a_base_each_and_one_slope():
    def rows(seed, base, slope):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=1500).round(2)
        y = (base + slope * np.outer(x, [-1, 0, 2]) + rng.gumbel(size=(1500, 3))).argmax(axis=1)
        return dataset({"x": x}, ["abc"[k] for k in y])

    model, recent = bmfi.train(rows(1, 0, 1)), rows(2, np.array([1, 0, -0.5]), 0.6)
    old = np.log(bmfi.predict(model, recent).probabilities)

    def logs(values):
        return special.log_softmax([0, *values[:2]] + values[2] * old, axis=1)

    best = optimize.minimize(lambda v: -logs(v)[range(1500), recent.y].mean(), [0, 0, 1], tol=1e-9)
    new = bmfi.predict(recalibrate(model, recent), recent).probabilities
    assert new == pytest.approx(np.exp(logs(best.x)), abs=1e-4)


def test_stated_scale_of_points_stays_true(recent):
    old = trained(points=(600, 50, 20)).with_stakes(priors={"bad": 0.1, "good": 0.9})
    new = recalibrate(old, recent)
    decisions = bmfi.predict(new, recent)
    odds_against = decisions.probabilities[:, 1] / decisions.probabilities[:, 0]
    assert odds_against == pytest.approx(50 * 2 ** ((decisions.points - 600) / 20))
    assert decisions.probabilities[:, 0].mean() == pytest.approx((recent.y == 0).mean(), abs=0.005)
    assert np.ptp(decisions.points) < 0.8 * np.ptp(bmfi.predict(old, recent).points)


def test_small_points_stay_and_only_their_probabilities_change(recent):
    old = trained(points="small")
    before, after = (bmfi.predict(m, recent) for m in (old, recalibrate(old, recent)))
    assert after.points.tolist() == before.points.tolist()
    assert after.probabilities[:, 0].mean() == pytest.approx((recent.y == 0).mean(), abs=1e-5)


@pytest.mark.parametrize("points", [None, "small", (100, 1, 3)])
def test_score_bands_still_describe_the_training_rows(points, recent):
    new = recalibrate(trained(points=points), recent)
    training, profile = dataset(*loans(4000, seed=1)[:2]), new.training.scores
    scores = (new.vote_sums(training.table) - new.shifted_base) @ profile.direction
    counts = np.bincount(np.searchsorted(profile.edges, scores), minlength=len(profile.counts))
    assert np.sum(profile.counts, axis=1) == pytest.approx(counts, abs=0.1 if not points else 40)
    assert profile.decisions is None


def test_priors_are_lifted_and_later_ones_correct_from_the_recent_mix(model, recent):
    plain = recalibrate(model, recent)
    bmfi.save_model(recalibrate(model.with_stakes(priors={"bad": 0.1, "good": 0.9}), recent), "m")
    new = bmfi.load_model("m")
    assert new.settings.priors is None
    assert log_odds(new, recent) == pytest.approx(log_odds(plain, recent), abs=1e-5)
    shift = special.logit(0.2) - special.logit((recent.y == 0).mean())
    shifted = new.with_stakes(priors={"bad": 0.2, "good": 0.8})
    assert log_odds(shifted, recent) == pytest.approx(log_odds(new, recent) + shift)


def test_model_without_lines_learns_the_new_rate():
    empty = bmfi.train(dataset({"x": [1.0] * 100}, ["a", "b"] * 50))
    recent = dataset({"x": [1.0] * 400}, ["a", "b", "b", "b"] * 100)
    probabilities = bmfi.predict(recalibrate(empty, recent), recent).probabilities
    assert probabilities[0] == pytest.approx([0.25, 0.75], abs=1e-6)


def test_command_reports_the_change_and_saves_what_the_library_makes(model):
    features, y = later_loans(1000, seed=2)
    bmfi.save_model(model, "old.json")
    path = write_columns("recent.csv", features | {"y": y})
    words = ["update", "old.json", "--recalibrate", path, "-o", "new.json"]
    change = run_json(*words)["recalibration"]
    new, recent = bmfi.load_model("new.json"), dataset(features, y)
    assert log_odds(new, recent) == pytest.approx(log_odds(recalibrate(model, path), recent))
    for when, scorer in (("before", model), ("after", new)):
        figures = (
            change[when]["expected_benefit_per_instance"],
            change[when]["benefit_per_instance"],
        )
        assert figures == pytest.approx(expected_and_earned(scorer, recent))
    assert change["after"]["class_shares"] == pytest.approx(change["class_shares"], abs=1e-5)
    assert f"multiplied by {change['slope']:.3f}" in prose(run(*words).stdout)
    run(*words, "--priors", "bad=0.2,good=0.8", "--limit", "good=5")
    settings = bmfi.load_model("new.json").settings
    assert (settings.priors, settings.limits) == ({"bad": 0.2, "good": 0.8}, {"good": 5})


def test_new_stakes_are_stored_and_lifted_and_the_votes_stay(credit_model):
    stakes = ["--ratio", 3, "--priors", "good=0.8,bad=0.2", "--limit", "good=400"]
    stakes += ["--budget", "good=900000", "--spend", "credit_amount"]
    report = prose(run("update", credit_model, *stakes, "-o", "new.json").stdout)
    assert "400 rows" in report
    assert "900,000" in report
    with_options = run_rows("predict", credit_model, CREDIT, "--scores", *stakes)
    assert run_rows("predict", "new.json", CREDIT, "--scores") == with_options
    lifts = ["--priors", "none", "--limit", "none", "--budget", "none"]
    run("update", "new.json", *lifts, "-o", "lifted.json")
    only_ratio = run_rows("predict", credit_model, CREDIT, "--scores", "--ratio", 3)
    assert run_rows("predict", "lifted.json", CREDIT, "--scores") == only_ratio


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("1,a\n5,a\n", "has no rows of 'b'"),
        ("1,a\n5,b\n", "without overlap"),
        ("1,a\n5,b\n5,a\n", "without overlap"),
        ("1,b\n1,b\n1,a\n5,a\n5,a\n5,b\n", "no longer rank these rows"),
        ("1,b\n5,a\n", "no longer rank these rows"),
        ("1,a\n5,c\n", "'c' is not one of the training classes"),
    ],
)
def test_rows_that_cannot_recalibrate_are_refused(rows, cause):
    run("train", write("t.csv", "x,y\n" + "1,a\n5,b\n" * 10), "-o", "m.json")
    recent = write("r.csv", "x,y\n" + rows * 60)
    assert cause in refusal("update", "m.json", "--recalibrate", recent, "-o", "new.json")


def test_few_outcomes_are_refused(model):
    with pytest.raises(bmfi.DataError, match="largely chance. Wait for 30 or more"):
        recalibrate(model, dataset(*later_loans(55, seed=2)))


def test_update_that_cannot_apply_is_refused(credit_model):
    assert "Say what to change" in refusal("update", credit_model, "-o", "n.json", code=2)
    before = credit_model.read_bytes()
    refusal("update", credit_model, "--ratio", 2, "-o", credit_model)
    assert credit_model.read_bytes() == before
    run("train", CREDIT, "--voting", "paper", "-o", "m.json")
    assert "published votes" in refusal("update", "m.json", "--recalibrate", CREDIT, "-o", "n.json")
