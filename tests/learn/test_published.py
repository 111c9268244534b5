from itertools import combinations, pairwise

import numpy as np
import pytest
from oracle_published import Oracle
from support import DIABETES, dataset, prose, refusal, run

import bmfi
from bmfi.learn.published import merge_rules
from bmfi.learn.published import votes as published

RULE_SETS = [rules for size in range(4) for rules in combinations(("sf", "sb", "hc"), size)]


def random_problem(seed, per_row):
    rng = np.random.default_rng(seed)
    classes = ["m", "z", "a"][: 2 + seed % 2]  # declared out of sorted order, to test ties
    rows = int(rng.integers(20, 90))
    y = classes + rng.choice(classes, rows - len(classes)).tolist()
    features = {
        name: [None if rng.random() < 0.1 else int(v) for v in rng.integers(0, size, rows)]
        for name, size in (("coarse", 8), ("fine", 60))
    }
    features["label"] = rng.choice(["u", "v", "w", None], rows).tolist()
    features["amount"] = rng.integers(1, 5, rows).tolist()
    weights = rng.integers(1, 2 + 2 * (seed % 3 == 0), rows).tolist()
    cells = (
        rng.integers(-6, 2, (len(classes),) * 2) + 6 * np.eye(len(classes), dtype=int)
    ).tolist()

    def row_matrix(amount):
        matrix = {
            a: dict(zip(classes, row, strict=True)) for a, row in zip(classes, cells, strict=True)
        }
        if per_row:
            matrix["m"]["z"] = -amount
        return matrix

    oracle_rows = list(zip(y, weights, map(row_matrix, features["amount"]), strict=True))
    if per_row:
        cells[0][1] = "-amount"
    data = dataset(features, y, weights, classes)
    return features, oracle_rows, data, bmfi.BenefitMatrix.of(cells, classes)


@pytest.mark.slow
@pytest.mark.parametrize("sweep_above", [0, np.inf], ids=["sweeps", "plain"])
@pytest.mark.parametrize("rules", RULE_SETS, ids="+".join)
@pytest.mark.parametrize("method", ["vm1", "vm2"])
def test_intervals_votes_and_decisions_match_the_oracle(method, rules, sweep_above, monkeypatch):
    monkeypatch.setattr(merge_rules, "SWEEP_ABOVE", sweep_above)
    for seed in range(8):
        features, rows, data, matrix = random_problem(seed + 8 * len(rules), per_row=seed > 5)
        model = bmfi.train(data, matrix, bmfi.Settings(voting=method, generalize=rules))
        oracle = Oracle(rows, method, rules)
        sums = [dict.fromkeys(model.actions, 0) for _ in rows]
        for feature, (name, values) in zip(model.features, features.items(), strict=True):
            if name == "label":
                groups = [
                    [i for i, value in enumerate(values) if value == label] for label in "uvw"
                ]
            else:
                groups = oracle.intervals(values)
                spans = [[values[i] for i in group] for group in groups]
                cuts = tuple((max(low) + min(high)) / 2 for low, high in pairwise(spans))
                assert feature.binning.cuts == cuts
            for slot, group in enumerate(groups):
                votes = oracle.votes(group, scaled=True)
                assert feature.counts[slot].tolist() == list(oracle.counts(group).values())
                assert feature.votes[slot] == pytest.approx([*map(float, votes.values())])
                for i in group:
                    sums[i] = {action: sums[i][action] + votes[action] for action in votes}
        assert bmfi.predict(model, data).predictions == [*map(oracle.decision, sums)]


@pytest.mark.parametrize("rules", [r for r in RULE_SETS if set(r) - {"sb"}], ids="+".join)
@pytest.mark.parametrize("class_count", [2, 3])
def test_sweeps_give_the_intervals_of_plain_walks(class_count, rules, monkeypatch):
    """These runs are longer than the oracle can follow, and cross the ends of many stretches."""
    rng = np.random.default_rng(class_count)
    x = rng.normal(size=800)
    y = np.digitize(x + rng.logistic(size=len(x)), [1.5, 3][: class_count - 1])
    features = {"signal": x, "coarse": x.round(2), "noise": rng.random(len(x))}
    data = dataset(features, np.array(["m", "z", "a"])[y], rng.integers(1, 4, len(x)))
    stakes = (2 * np.eye(class_count) - 1) * [1, 4, 2][:class_count]
    matrix = bmfi.BenefitMatrix.of(stakes, data.classes)
    monkeypatch.setattr(merge_rules, "_FIRST_STRETCH", 3)
    monkeypatch.setattr(merge_rules, "_LONGEST_STRETCH", 20)
    monkeypatch.setattr(merge_rules, "SWEEP_ABOVE_SHARE", 0)

    def cuts(method, sweep_above):
        monkeypatch.setattr(merge_rules, "SWEEP_ABOVE", sweep_above)
        terms = published.published_features(data, matrix, method, rules)
        return [term.binning.cuts for term in terms]

    no_ends = np.zeros(len(x), np.intp)
    for method in ("vm1", "vm2"):
        plain = cuts(method, np.inf)
        assert cuts(method, 0) == cuts(method, 40) == plain
        with monkeypatch.context() as without_walkers:
            without_walkers.setattr(merge_rules._Sweep, "_ends_of_short_runs", lambda *_: no_ends)
            assert cuts(method, 40) == plain


def test_worked_example_of_the_docs():
    y = ["good", "good", "bad", "good", "good", "good", "good", "bad", "bad", "bad"]
    data = dataset({"debt": [1, 1, 2, 2, 3, 3, 3, 4, 5, 5]}, y, classes=["good", "bad"])
    matrix = bmfi.BenefitMatrix.ratio(data.classes, "bad", 2)
    model = bmfi.train(data, matrix, bmfi.Settings(voting="vm1", generalize=("sb", "hc")))
    (debt,) = model.features
    assert debt.binning.cuts == (3.5,)
    assert debt.counts[:2].tolist() == [[6, 1], [0, 3]]
    assert debt.votes[:2].tolist() == [pytest.approx([0.8, 0.2]), [0, 1]]


def test_midpoint_belongs_to_the_lower_interval_and_missing_does_not_vote():
    data = dataset({"x": [0.1, 0.1, 0.2]}, ["a", "a", "b"])
    model = bmfi.train(data, None, bmfi.Settings(voting="vm1"))
    new = dataset({"x": [-1e300, 0.15, 0.1500001, np.inf, None]}, "aabba")
    decisions = bmfi.predict(model, new)
    assert decisions.predictions == list("aabba")
    assert decisions.scores[-1].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("important", "voting"),
    [("tested_positive", "vm1 with SF, SB, HC"), ("tested_negative", "vm2 with SB, HC")],
)
def test_rule_of_thumb_asks_whether_the_rarest_class_matters_most(important, voting):
    report = run("train", DIABETES, "--voting", "paper", "--ratio", 5, "--important", important)
    assert f"Voting: {voting}." in prose(report.stdout)


def test_published_votes_refuse_new_stakes():
    run("train", DIABETES, "--voting", "paper", "--ratio", 2, "-o", "m.json")
    for option in (["--ratio", 5], ["--priors", "tested_negative=0.9,tested_positive=0.1"]):
        for command in (["predict", "m.json"], ["explain", "m.json"], ["evaluate", "-l", "m.json"]):
            assert "Train again" in refusal(*command, DIABETES, *option)


def test_vm1_refuses_extra_actions_and_vm2_takes_them():
    data = dataset({"x": [1, 2, 2, 3]}, "aabb")
    matrix = bmfi.BenefitMatrix.of([[1, -1], [-1, 1], [0.5, 0.5]], "ab", actions=["a", "b", "ask"])
    with pytest.raises(bmfi.SettingsError, match="can only answer with a class"):
        bmfi.train(data, matrix, bmfi.Settings(voting="vm1"))
    model = bmfi.train(data, matrix, bmfi.Settings(voting="paper", generalize=("sb",)))
    assert bmfi.predict(model, data).predictions == ["a", "ask", "ask", "b"]


def intervals_and_decisions(data, matrix, voting, new_rows):
    model = bmfi.train(data, matrix, bmfi.Settings(voting=voting))
    cuts = [feature.binning.cuts for feature in model.features]
    return model.voting, cuts, bmfi.predict(model, new_rows).predictions


@pytest.mark.slow
@pytest.mark.parametrize("voting", ["vm1", "vm2", "paper"])
@pytest.mark.parametrize("seed", range(4))
def test_neither_row_order_nor_rounding_decides_a_tie(voting, seed):
    """Tenths add up differently in each order, but whole numbers ten times as large do not."""
    rng = np.random.default_rng(seed)
    features = {"x": rng.integers(0, 150, 600), "amount": rng.choice([0.1, 0.2, 0.3], 600)}
    y, whole = rng.choice(["a", "b"], 600, p=[0.55, 0.45]), rng.integers(1, 4, 600)
    matrix = bmfi.BenefitMatrix.of([[0.1, "-amount"], [-0.1, "amount"]], "ab")
    exact = dataset(features, y, whole)
    expected = intervals_and_decisions(exact, matrix, voting, exact)
    for _ in range(3):
        shuffled = dataset(features, y, whole / 10).take(rng.permutation(600))
        assert intervals_and_decisions(shuffled, matrix, voting, exact) == expected


def test_rule_of_thumb_calls_equal_stakes_equal_in_any_row_order():
    amounts = np.tile([0.1, 0.2, 0.3, 0.6], 75)
    data = dataset({"amount": amounts}, ["common", "common", "rare"] * 100)
    rng = np.random.default_rng(0)
    for stake in (0.3, 0.1 + 0.2, 0.3 + 1e-15):
        matrix = bmfi.BenefitMatrix.of([[stake, 0], [0, "amount"]], data.classes)
        shuffled = data.take(rng.permutation(300))
        assert (
            bmfi.train(shuffled, matrix, bmfi.Settings(voting="paper")).card.voting.method == "vm1"
        )


@pytest.mark.parametrize("voting", ["vm1", "vm2"])
def test_a_sum_added_to_every_benefit_moves_no_cut(voting):
    data = bmfi.read_data(DIABETES)
    cells = np.array([[1, -1.001], [-1, 1.001]])
    matrices = [bmfi.BenefitMatrix.of(cells + added, data.classes) for added in (0, 1e9)]
    plain, raised = (intervals_and_decisions(data, m, voting, data)[1] for m in matrices)
    assert plain == raised


@pytest.mark.parametrize("method", ["vm1", "vm2"])
def test_unscaled_votes_are_the_papers_equations(method):
    features, rows, data, matrix = random_problem(3, per_row=False)
    model = bmfi.train(data, matrix, bmfi.Settings(voting=method, unscaled=True))
    oracle = Oracle(rows, method, model.card.voting.rules)
    for slot, group in enumerate(oracle.intervals(features["fine"])):
        expected = [float(vote) for vote in oracle.votes(group, scaled=False).values()]
        assert model.features[1].votes[slot] == pytest.approx(expected)


def test_two_threads_give_the_model_that_one_does(monkeypatch):
    data, settings = bmfi.read_data(DIABETES), bmfi.Settings(voting="paper")
    alone = bmfi.train(data, None, settings)
    monkeypatch.setattr(published, "_ROWS_FOR_THREADS", 0)
    for one, other in zip(alone.features, bmfi.train(data, None, settings).features, strict=True):
        assert (one.binning.cuts, one.votes.tolist()) == (other.binning.cuts, other.votes.tolist())
