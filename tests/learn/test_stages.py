"""What the four stages promise together: weights, small groups, calibration and many classes."""

import numpy as np
import pytest
from scipy import special
from support import dataset

import bmfi
from bmfi.learn.fitted import solver, tuning


def trained(data, **settings):
    return bmfi.train(data, None, bmfi.Settings(**settings))


def drawn(rng, log_odds):
    return np.where(rng.random(len(log_odds)) < special.expit(log_odds), "bad", "good").tolist()


def chances(model, rows):
    return bmfi.predict(model, rows).probabilities


def log_loss(model, data):
    return -np.log(chances(model, data)[np.arange(len(data)), data.y]).mean()


def test_heavy_rows_of_a_long_table_count_as_their_copies(monkeypatch):
    monkeypatch.setattr(tuning, "SAMPLE_ROWS", 1500)
    rng = np.random.default_rng(0)
    x, segment = rng.standard_normal(6000).round(2), rng.choice(["a", "b"], 6000).tolist()
    y, weights = ["bad"] * 3 + drawn(rng, x)[3:], np.append([600] * 3, np.ones(5997, int))
    x[:3], segment[:3] = [-2, -1, 0], ["vip"] * 3
    features = {"x": x, "segment": segment}
    copies = dataset(features, y).take(np.repeat(np.arange(6000), weights))
    new = {"x": [-1, -2], "segment": ["vip", "a"]}
    p = chances(trained(dataset(features, y, weights)), new)
    assert p == pytest.approx(chances(trained(copies), new), abs=1e-3)
    assert p[:, 0] == pytest.approx([1, special.expit(-2)], abs=0.05)


@pytest.mark.parametrize("settings", [{}, {"max_lines": 20}])
@pytest.mark.parametrize("sample_rows", [tuning.SAMPLE_ROWS, 50], ids=["whole", "sampled"])
def test_small_group_with_other_odds_stays_among_millions(settings, sample_rows, monkeypatch):
    monkeypatch.setattr(tuning, "SAMPLE_ROWS", sample_rows)
    shops = [f"s{n}" for n in range(30)] * 2 + ["rare"] * 2
    y, weights = ["bad"] * 30 + ["good"] * 30 + ["bad", "good"], [3e4] * 30 + [7e4] * 30 + [60, 2]
    model = trained(dataset({"shop": shops}, y, np.array(weights)), **settings)
    assert model.line_count == 2
    rare, usual = chances(model, {"shop": ["rare", "s0"]})[:, 0]
    assert (rare, usual) == (pytest.approx(0.9, abs=0.07), pytest.approx(0.3, abs=0.001))


def test_small_range_with_other_odds_stays_among_millions():
    x, y = [*range(30)] * 2 + [999] * 2, ["bad"] * 30 + ["good"] * 30 + ["bad", "good"]
    model = trained(dataset({"x": x}, y, np.array([3e4] * 30 + [7e4] * 30 + [200, 10])))
    assert chances(model, {"x": [999, 29]})[:, 0] == pytest.approx([0.9, 0.3], abs=0.1)


def diagnoses(rows, seed):
    """Five classes, each with four signs of its own, graded from 0 to 3."""
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % 5
    signs = {f"s{j:02}": rng.binomial(3, np.where(y == j % 5, 0.5, 0.12)) for j in range(20)}
    return dataset(signs, [f"k{k}" for k in y])


def test_classes_that_are_well_apart_get_probabilities_that_are_not_timid(monkeypatch):
    data, new = diagnoses(250, seed=0), diagnoses(3000, seed=1)
    model = trained(data)
    p = chances(model, new)
    assert p.max(axis=1).mean() == pytest.approx(np.mean(p.argmax(axis=1) == new.y), abs=0.025)
    monkeypatch.setattr(tuning, "FACTOR_PRECISION", 1e12)
    assert log_loss(model, new) < 0.9 * log_loss(trained(data), new)


def test_line_votes_only_for_the_classes_that_it_moves():
    model = trained(diagnoses(2000, seed=0))
    votes = {term.name: term.votes for term in model.terms}
    assert len(votes) == 20
    assert np.mean(np.vstack([one[:-1] for one in votes.values()]) == 0) > 0.5
    for name, one in votes.items():
        assert np.ptp(one, axis=0).argmax() == int(name[1:]) % 5
        assert not one[-1].any()  # No value is missing.


def test_with_points_no_line_rests_on_a_handful_of_rows():
    rng = np.random.default_rng(0)
    age, mass = rng.standard_normal((2, 700)).round(2)
    y = ["bad"] * 19 + drawn(rng, 1.5 * age + mass - 2)[19:]
    mass[:19] = np.nan
    data = dataset({"age": age, "mass": mass}, y)
    assert trained(data, important="bad").features[1].votes[-1, 0] > 1.5
    model = trained(data, important="bad", points="small")
    for term in model.features:
        assert term.counts[:-1].sum(axis=1).min() >= 30
    known, rows = model.features[1].votes[:-1, 0], model.features[1].counts[:-1].sum(axis=1)
    mean, point = np.average(known, weights=rows), model.points.log_odds_per_point
    assert model.features[1].votes[-1, 0] == pytest.approx(mean, abs=point)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings", [{}, {"max_lines": 16}, {"monotone": "auto"}, {"points": (600, 50, 20)}, None]
)
def test_lines_of_a_card_given_back_get_the_same_votes(credit, settings):
    data, settings = (diagnoses(400, seed=0), {}) if settings is None else (credit, settings)
    model, bins = trained(data, **settings), {}
    for term in model.features:
        groups = [line.bin for line in term.lines[:-1]] if term.binning.labels else []
        labels = {label: f"g{j}" for j, group in enumerate(groups) for label in group.labels}
        bins[term.name] = labels or term.binning.cuts
    again = trained(data, bins=bins, max_features=len(bins), **settings)
    assert again.vote_sums(data.table) == pytest.approx(model.vote_sums(data.table), abs=2e-5)


def test_thousands_of_given_cuts_follow_the_rows():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 2000, 8000)
    data = dataset({"x": x}, drawn(rng, x / 500 - 2))
    model = trained(data, bins={"x": list(range(1, 2000))})
    assert len(model.features[0].binning.cuts) == 1999
    assert np.abs(chances(model, data)[:, 0] - special.expit(x / 500 - 2)).mean() < 0.02


def test_fit_that_does_not_converge_says_so(credit, monkeypatch):
    def kinds():
        return [finding.kind for finding in trained(credit).training.findings]

    assert "not_converged" not in kinds()
    monkeypatch.setattr(solver, "MOST_RUNS", 1)
    monkeypatch.setattr(solver, "_MOST_STEPS", 1)
    monkeypatch.setattr(solver, "_SETTLED", 1e-9)
    assert "not_converged" in kinds()


def patches(rows, classes, seed):
    """Classes that lie in many small patches of four features."""
    centres = np.random.default_rng(0).random((18, 4))
    x = np.random.default_rng(seed).random((rows, 4)).round(2)
    nearest = ((x[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)
    return dataset({f"x{j}": x[:, j] for j in range(4)}, [f"k{n % classes}" for n in nearest])


@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, 3])
def test_weak_interactions_come_together_if_held_out_rows_gain(classes, monkeypatch):
    monkeypatch.setattr(tuning, "LEAST_EVIDENCE", np.inf)  # None passes alone.
    data, new = patches(700, classes, seed=1), patches(3000, classes, seed=2)
    model = trained(data, interactions=20)
    assert 10 <= len(model.interactions) <= 20
    assert log_loss(model, new) < 0.9 * log_loss(trained(data), new)
    assert not trained(diagnoses(400, seed=0), interactions="auto").interactions


@pytest.mark.slow
def test_visits_of_one_patient_do_not_vouch_for_each_others_weak_interactions():
    rng = np.random.default_rng(0)
    x, patient = rng.standard_normal((6, 250)).round(2), np.repeat(range(250), 6)
    classes = np.array(drawn(rng, x[0] - x[1]))
    features = {f"x{j}": values[patient] for j, values in enumerate(x)}
    table = features | {"patient": patient, "class": classes[patient]}
    assert not bmfi.train(table, group="patient", interactions="auto").interactions
