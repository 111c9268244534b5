"""The card's evidence, against scipy, numpy and scikit-learn's own arithmetic."""

import numpy as np
import pytest
from scipy.stats.contingency import association, crosstab
from support import dataset, loans

import bmfi
from bmfi.review import soundness


@pytest.fixture(scope="module", params=["plain", "weighted"])
def trained(request):
    features, y, _ = loans(2500, 3)
    weights = np.random.default_rng(1).integers(1, 4, len(y)) if request.param != "plain" else None
    data = dataset(features, y, weights)
    return bmfi.train(data, max_lines=14), data


def lines_of(model, data):
    return [term.line_of_slot[term.slots(data.table)] for term in model.terms]


def test_margins_are_those_of_a_logistic_model_with_one_line_of_each_feature_left_out(trained):
    model, data = trained
    lines = lines_of(model, data)
    dummies = [(each[:, None] == np.unique(each)[1:]).astype(float) for each in lines]
    design = np.column_stack([np.ones(len(data)), *dummies])
    p = bmfi.predict(model, data).probabilities[:, 0]
    covariance = np.linalg.inv(design.T @ (design * (data.weights * p * (1 - p))[:, None]))
    start = 1
    for own, term in zip(dummies, soundness.card_evidence(model, data), strict=True):
        size = own.shape[1]
        contrasts = np.eye(size + 1)[:, 1:] - np.average(own, axis=0, weights=data.weights)
        block = covariance[start : start + size, start : start + size]
        expected = 1.96 * np.sqrt([row @ block @ row for row in contrasts])
        assert [line.margin for line in term.lines] == pytest.approx(expected, rel=1e-3)
        start += size


def test_weight_of_evidence_and_information_value_follow_their_definitions(trained):
    model, data = trained
    is_bad = data.y == data.classes.index("bad")
    assert model.settings.important == "bad"
    for lines, term in zip(
        lines_of(model, data), soundness.card_evidence(model, data), strict=True
    ):
        bad, good = (
            np.array([data.weights[side & (lines == k)].sum() for k in np.unique(lines)])
            for side in (is_bad, ~is_bad)
        )
        half_a_row = (bad * good == 0) * data.weights.mean() / 2
        bad, good = (bad + half_a_row) / bad.sum(), (good + half_a_row) / good.sum()
        assert [line.weight_of_evidence for line in term.lines] == pytest.approx(np.log(good / bad))
        assert term.information_value == pytest.approx((good - bad) @ np.log(good / bad))


def test_correlations_are_those_of_the_rows_votes(trained):
    model, data = trained
    votes = {t.name: np.diff(t.votes[t.slots(data.table)]).ravel() for t in model.terms}
    pairs = soundness.correlations(model, data)
    assert len(pairs) == len(votes) * (len(votes) - 1) / 2 > 0
    for pair in pairs:
        (a, both), (_, b) = np.cov(votes[pair.first], votes[pair.second], aweights=data.weights)
        assert pair.correlation == pytest.approx(both / np.sqrt(a * b))


def test_a_proxy_is_measured_by_cramers_v(trained):
    model, data = trained
    region = np.digitize(data.table["debt"].values + data.table["noise"].values, [-1, 1])
    found = soundness.proxies(model, data, [np.flatnonzero(region == k) for k in range(3)])
    assert found[0].name == "debt"
    repeats = data.weights.astype(int)
    for term, lines in zip(model.terms, lines_of(model, data), strict=True):
        table = crosstab(lines.repeat(repeats), region.repeat(repeats)).count
        (proxy,) = (proxy for proxy in found if proxy.name == term.name)
        assert proxy.association == pytest.approx(association(table, "cramer"))


def test_two_copies_of_a_feature_have_no_bound_on_either_vote(trained):
    model, data = trained
    twice = model.with_card(terms=(model.terms[0], *model.terms))
    first, second, third, *_ = soundness.vote_margins(twice, data)
    assert set(first[:-1]) == set(second[:-1]) == {None}
    assert None not in third[:-1]


def test_rileys_worked_example():
    # The example in the manual of the R package pmsampsize, whose criteria give 623, 662 and 221.
    assert soundness.rows_needed(24, 0.174, 0.288) == 662
    assert soundness.rows_needed(2, 0.174, 0.288) == 221
    assert soundness.rows_needed(24, 0.174, -0.01) is None
