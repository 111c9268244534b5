"""The baselines against Weka 3.6.14's recorded answers, and the wrappers by their definitions."""

import json
from dataclasses import replace

import numpy as np
import pytest
from support import FIXTURES, ROOT, dataset

import bmfi
from bmfi.evaluation.baselines import wrappers
from bmfi.evaluation.baselines.c45.tree import C45
from bmfi.evaluation.baselines.naive_bayes import NaiveBayes
from bmfi.evaluation.baselines.vfi import Vfi
from bmfi.evaluation.methods import METHODS, Trial

BASES = {"nb": NaiveBayes, "j48": C45, "vfi": Vfi}


def task_of(data, matrix, ratios=None):
    ratios = np.ones(len(data.classes)) if ratios is None else np.array(ratios)
    return wrappers.Task(data, matrix, ratios, seed=[1])


@pytest.fixture(scope="module", params=["credit-g", "diabetes", "invented"])
def recorded(request):
    weka = json.loads((FIXTURES / f"weka/{request.param}.json").read_text())
    # Only the invented table has weights, and Weka reads its halves as counts too.
    weights_are = "counts" if request.param == "invented" else None
    data = bmfi.read_data(ROOT / weka["table"], weights_are=weights_are)
    train, test = (data.take(rows) for rows in np.split(np.arange(len(data)), [2 * len(data) // 3]))
    task = task_of(train, bmfi.read_matrix(weka["costs"], data, costs=True))
    return weka, Trial(task, bmfi.Settings(), test.table)


@pytest.mark.parametrize("base", BASES)
def test_probabilities_are_wekas_to_its_three_decimals(recorded, base):
    weka, trial = recorded
    ours = BASES[base](trial.task.data).probabilities(trial.test)
    assert ours == pytest.approx(np.array(weka[base]), abs=0.00051)


@pytest.mark.parametrize("method", [f"c{way}{base}" for way in "12" for base in BASES])
def test_cost_sensitive_answers_are_wekas(recorded, method):
    weka, trial = recorded
    clear = np.ones(len(trial.test), bool)
    if method == "c2j48":  # in an exact tie Weka takes the first class, and bmfi the best constant
        expected = np.sort(np.array(weka["j48"]) @ trial.task.matrix.numbers.T)
        clear = expected[:, -1] - expected[:, -2] > 0.005
    assert clear.mean() > 0.8
    assert METHODS[method](trial).chosen[clear].tolist() == np.array(weka[method])[clear].tolist()


class Spy:
    """A base learner that remembers its rows and answers with their class shares."""

    def __init__(self, data):
        self.data = data

    def probabilities(self, table):
        return np.tile(self.data.class_weights / self.data.weights.sum(), (len(table), 1))


DATA = dataset({"x": range(150)}, ["a"] * 100 + ["b"] * 50)
COSTS = bmfi.BenefitMatrix.of([[0, 5], [1, 0]], "ab", costs=True)


def test_reweighting_goes_by_regret_and_keeps_the_total():
    assert wrappers.reweighted(task_of(DATA, COSTS), Spy).data.class_weights == pytest.approx(
        [150 * 100 / 350, 150 * 250 / 350]
    )
    with_diagonal = bmfi.BenefitMatrix.of([[-1, 5], [1, -2]], "ab", costs=True)
    weights = wrappers.reweighted(task_of(DATA, with_diagonal), Spy).data.weights
    assert weights[0] / weights[-1] == pytest.approx(2 / 7)


def test_stratification_reaches_the_same_shares_from_both_sides():
    task = task_of(DATA, COSTS)
    assert wrappers.oversampled(task, Spy).data.class_weights.tolist() == [100, 250]
    assert wrappers.undersampled(task, Spy).data.class_weights.tolist() == [20, 50]


def test_metacost_relabels_by_expected_benefit_under_the_priors():
    assert set(wrappers.metacost(task_of(DATA, COSTS), Spy).data.y) == {1}
    assert set(wrappers.metacost(task_of(DATA, COSTS, [1.45, 0.1]), Spy).data.y) == {0}


def test_bags_are_bootstrap_samples_and_are_shared():
    task = task_of(DATA, COSTS)
    bags = [member.data.features[0].values for member in wrappers.bagged(task, Spy).members]
    assert [len(bag) for bag in bags] == [150] * 10
    assert np.mean([len(set(bag)) for bag in bags]) == pytest.approx(0.632 * 150, rel=0.05)
    assert wrappers.bagged(task, Spy) is wrappers.bagged(task, Spy)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["nb", "c2nb", "c2j48", "c2vfi", "bagcost", "metanb", "metaj48"])
def test_priors_shift_each_method_that_decides_from_probabilities(recorded, method):
    _, trial = recorded
    data, matrix = trial.task.data, trial.task.matrix
    ratios = [1] + [1e-3] * (len(data.classes) - 1)
    shifted = Trial(task_of(data, matrix, ratios), trial.settings, trial.test)
    assert (METHODS[method](shifted).chosen == 0).sum() > (METHODS[method](trial).chosen == 0).sum()


@pytest.mark.slow
@pytest.mark.parametrize("method", ["c2nb", "c1j48", "metaj48", "undersample"])
def test_the_scale_of_relative_weights_changes_nothing(recorded, method):
    _, trial = recorded
    data = trial.task.data

    def answers(weights, weights_are):
        weighted = replace(data, weights=weights, weights_are=weights_are)
        return METHODS[method](replace(trial, task=task_of(weighted, trial.task.matrix))).chosen

    ones = np.ones(len(data))
    expected = answers(ones, "counts").tolist()
    assert answers(ones / 1024, "relative").tolist() == expected
    assert answers(ones * 512, "relative").tolist() == expected


def test_a_tree_is_the_same_whether_repeated_rows_are_neighbours_or_not(recorded):
    """Neighbours are held once, with their weights summed; repeats that lie apart are not."""
    _, trial = recorded
    data, rng = trial.task.data, np.random.default_rng(3)
    drawn = rng.choice(len(data) // 3, len(data))
    for weight in (1.0, 2.5):
        heavy = replace(data, weights=np.full(len(data), weight))
        together, apart = (C45(heavy.take(rows)) for rows in (np.sort(drawn), drawn))
        assert together.probabilities(trial.test) == pytest.approx(apart.probabilities(trial.test))


def test_a_cut_needs_four_rows_however_heavy_they_are():
    three = dataset({"x": [1, 2, 3]}, "abb", weights=[10, 10, 10])
    four = dataset({"x": [1, 2, 3, 3]}, "abbb", weights=[10, 10, 5, 5])
    assert (C45(three).root.children, len(C45(four).root.children)) == ({}, 2)


def test_a_feature_with_very_many_labels_stays_out_of_the_average_gain():
    """Counted in, its perfect gain would lift the average above that of the better split."""
    y = ["a"] * 20 + ["b"] * 20
    sign = ["p"] * 18 + ["q"] * 20 + ["p"] * 2
    tree = C45(dataset({"pair": [f"pair {row // 2}" for row in range(40)], "sign": sign}, y))
    assert tree.root.feature == 1
