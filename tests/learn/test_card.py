"""What shapes the card: groups, noise, sizes, special codes, directions, given bins and points."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy import special, stats
from sklearn.linear_model import LogisticRegression
from support import DIABETES, dataset, loans

import bmfi
from bmfi.card.bins import Binning
from bmfi.core.packed import PackedColumn, Sparse
from bmfi.core.table import Column
from bmfi.learn.design_effect import design_effect
from bmfi.learn.fitted import lines, screening, tuning
from bmfi.learn.fitted.bin import first_term
from bmfi.learn.fitted.fit import fit_full_model
from bmfi.learn.fitted.lines import Draft
from bmfi.learn.fitted.rows import Rows
from bmfi.learn.fitted.teacher import Teacher


def trained(data, **settings):
    return bmfi.train(data, None, bmfi.Settings(**settings))


def drawn(rng, log_odds):
    return np.where(rng.random(len(log_odds)) < special.expit(log_odds), "bad", "good").tolist()


def by_name(model):
    return {feature.name: feature for feature in model.features}


def rows_in_lines(feature):
    return [line.counts.sum() for line in feature.lines if line.has_rows]


def said_of_options(model):
    return [finding.message for finding in model.findings if finding.kind == "card_option"]


@pytest.fixture(scope="module")
def diabetes():
    return bmfi.read_data(DIABETES)


@pytest.fixture(scope="module")
def three_classes():
    rng = np.random.default_rng(0)
    x, z = rng.standard_normal((2, 3000)).round(2)
    shop = rng.integers(0, 12, 3000)
    scores = np.column_stack([x + 2 * (shop % 3 == 0), z + 2 * (shop % 3 == 1), 0 * x])
    y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    return dataset({"x": x, "z": z, "shop": [f"s{n:02}" for n in shop]}, [*map(str, y)])


def test_labels_of_one_risk_share_a_line_and_rare_ones_share_other():
    rng = np.random.default_rng(0)
    shop = np.append(rng.integers(0, 12, 24_000), np.repeat(np.arange(12, 52), 6))
    y = drawn(rng, np.where(shop < 12, 2.0 * (shop % 3) - 2.5, -0.5))
    data = dataset({"shop": [f"s{n:02}" for n in shop]}, y)
    model = trained(data)
    (feature,) = model.features
    common = [
        {int(s[1:]) % 3 for s in group.labels if s < "s12"} for group in feature.binning.groups
    ]
    assert {tuple(risks) for risks in common if risks} == {(0,), (1,), (2,)}
    other = feature.binning.groups[-1]
    assert other.name == "other"
    assert sum(label >= "s12" for label in other.labels) >= 38
    # Each label keeps its own row of counts, and an unseen one votes as the rare ones do.
    assert feature.counts[:-1].sum(axis=1).tolist() == np.bincount(shop).tolist()
    assert feature.lines[-1].votes.tolist() == feature.lines[-2].votes.tolist()
    assert model.line_count == len(feature.binning.groups) <= 4


def test_labels_are_grouped_with_three_classes(three_classes):
    groups = by_name(trained(three_classes, max_lines=11))["shop"].binning.groups
    assert sorted(sorted({int(s[1:]) % 3 for s in g.labels}) for g in groups) == [[0], [1], [2]]


@pytest.mark.slow
def test_noise_features_and_a_random_code_go():
    kept = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        x = rng.standard_normal((22, 2000)).round(2)
        features = {f"x{j}": values for j, values in enumerate(x)}
        features["code"] = [f"c{n}" for n in rng.integers(0, 600, 2000)]
        names = by_name(trained(dataset(features, drawn(rng, x[0] - 0.7 * x[1] - 1)))).keys()
        assert names >= {"x0", "x1"}
        assert "code" not in names
        kept.append(len(names) - 2)
    assert np.mean(kept) <= 1.5


def test_feature_that_only_matters_beside_another_stays():
    rng = np.random.default_rng(0)
    signal, disturbance = rng.standard_normal((2, 3000))
    noise = {f"n{j}": rng.standard_normal(3000) for j in range(8)}
    # Half the rows mirror the other half, so the disturbance alone tells exactly nothing.
    features = {name: np.tile(v, 2) for name, v in noise.items()}
    features["disturbance"] = np.tile(disturbance, 2)
    features["reading"] = np.append(signal, -signal) + features["disturbance"]
    y = drawn(rng, 2 * signal)
    y += ["good" if label == "bad" else "bad" for label in y]
    assert by_name(trained(dataset(features, y))).keys() >= {"reading", "disturbance"}


@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, 3])
def test_quick_look_at_a_wide_table_keeps_what_the_full_test_keeps(classes, monkeypatch):
    rng = np.random.default_rng(classes)
    x = rng.standard_normal((80, 1500)).round(2)
    shop = rng.integers(0, 6, 1500)
    odds = x[0] + 1.5 * (np.abs(x[1]) < 0.4) + 3 * (x[2] > 2) + (x[3] > 0) + shop % 2 - 2
    features = {f"x{j}": values for j, values in enumerate(x)} | {"shop": [*map(str, shop)]}
    features["x3"] = np.where(x[3] > 0, np.nan, rng.random(1500))
    features["reading"] = x[0] + x[4]
    y = np.where(odds + rng.logistic(size=1500) > 0, 0, rng.integers(1, classes, 1500))
    data = dataset(features, [*map(str, y)])
    every = by_name(trained(data)).keys()
    monkeypatch.setattr(tuning, "WIDE_TABLE", 10)
    assert by_name(trained(data)).keys() == every >= {"x0", "x1", "x2", "x3", "shop"}
    rows = Rows.of(data, "0")
    assert len(screening.promising(list(features), rows, rows.scores([], rows.plain_base))) < 30


@pytest.mark.parametrize("classes", [2, 3])
def test_quick_look_reads_sparse_columns_as_it_does_dense_ones(monkeypatch, classes):
    monkeypatch.setattr("bmfi.core.packed._CELLS_AT_ONCE", 2000)
    rng = np.random.default_rng(0)
    x = (rng.random((60, 800)) < 0.05) * rng.choice([-1.0, 1, 2], (60, 800))
    y = np.array(drawn(rng, 2 * x[:8].sum(axis=0)), object)
    y[(y == "good") & (rng.integers(classes, size=800) == 2)] = "other"
    x[20], x[21, y == "bad"], x[22, :40] = 0, np.nan, np.nan
    data = dataset({f"x{j}": v for j, v in enumerate(x)}, list(y))
    columns = [
        PackedColumn.of(f"x{j}", "numeric", Sparse(800, np.flatnonzero(v), v[v != 0], 0.0))
        for j, v in enumerate(x)
    ]
    found = []
    for table in (data.table, replace(data.table, columns=tuple(columns))):
        rows = Rows.of(replace(data, table=table), "bad")
        scores = rows.scores([], rows.plain_base)
        found.append(screening.promising(data.feature_names, rows, scores))
    assert found[0] == found[1]
    assert 8 <= len(found[0]) < 20


def test_mixed_rows_take_values_from_like_rows_of_their_class_and_share_its_weight():
    rng = np.random.default_rng(0)
    number = rng.permutation(200)
    is_low = number + 25 * rng.logistic(size=200) < 70
    classes = np.where(is_low, "low", "high").tolist()
    data = dataset({"a": number, "b": number}, classes, 1 + number % 3)
    rows = Rows.of(data, "low")
    mixed = Teacher.of(fit_full_model(data, rows, bmfi.Settings(important="low"))).rows
    a, b = (mixed.table[name].values for name in "ab")
    assert (np.isin(a, number[is_low]) == mixed.y).all()
    assert (np.isin(b, number[is_low]) == mixed.y).all()
    assert 0.35 < np.mean(a != b) < 0.55
    # Partners drawn at random from the class would leave a correlation of about 0.7.
    assert np.corrcoef(a, b)[0, 1] > 0.9
    assert mixed.class_weights == pytest.approx(rows.class_weights)


def visits(rng, patients, each, varying):
    """Five noise features and a real one, which are the patient's or vary from visit to visit."""
    patient = np.repeat(range(patients), each)
    x = rng.standard_normal((6, len(patient) if varying else patients)).round(2)
    x = x if varying else x[:, patient]
    y = np.where(x[0] + rng.logistic(size=patients)[patient] > 0, "bad", "good").tolist()
    data = dataset({f"x{j}": values for j, values in enumerate(x)}, y)
    return replace(data, groups=Column.of_texts("patient", [*map(str, patient)]))


def test_repeated_visits_are_no_more_evidence_than_one_if_the_group_is_named():
    data = visits(np.random.default_rng(0), 300, 6, varying=False)
    assert design_effect(data) == pytest.approx(6, abs=0.01)
    model, single = trained(data), trained(replace(data, groups=None).take(np.arange(0, 1800, 6)))
    assert model.vote_sums(data.table) == pytest.approx(single.vote_sums(data.table), abs=0.05)
    assert model.features[0].counts.sum() == 1800
    assert len(model.features) <= 2 < 5 <= len(trained(replace(data, groups=None)).features)
    assert 200 <= min(rows_in_lines(trained(data, min_bin=200).features[0])) < 400


def test_groups_take_no_evidence_from_features_that_vary_within_them():
    assert design_effect(visits(np.random.default_rng(0), 20, 200, varying=True)) < 1.3


def test_feature_that_is_real_but_negligible_goes():
    rng = np.random.default_rng(0)
    x, flag = rng.integers(0, 5, 400), rng.integers(0, 2, 400)
    p = special.expit(x - 2 + 0.02 * flag)
    y = ["bad"] * 400 + ["good"] * 400
    weights = (1e5 * np.append(p, 1 - p)).round()
    data = dataset({"x": np.tile(x, 2), "flag": np.tile(flag, 2)}, y, weights)
    assert list(by_name(trained(data))) == ["x"]


@pytest.mark.slow
@pytest.mark.parametrize(("rate", "classes"), [(0.4, 2), (0.02, 2), (0.3, 3)])
def test_noise_gets_honest_p_values(rate, classes):
    rng = np.random.default_rng(1)
    features = {f"x{j}": rng.standard_normal(1000).round(1) for j in range(150)}
    features |= {f"c{j}": [*map(str, rng.geometric(0.15, 1000))] for j in range(150)}
    y = np.where(rng.random(1000) < rate, rng.integers(1, classes, 1000), 0)
    data = dataset(features, [*map(str, y)])
    rows = Rows.of(data, "1")
    terms = [first_term(name, data, rows, bmfi.Settings()) for name in features]
    chances = screening.p_values(rows.design(terms), terms, rows.scores([], rows.plain_base))
    assert 0.02 < np.mean(chances < 0.1) < 0.16
    assert np.mean(chances < 0.01) < 0.03


def test_tail_and_discoveries_agree_with_scipy():
    for freedom, chance in [(2, 0.05), (5, 0.01), (30, 0.001)]:
        ratio = stats.chi2.isf(chance, freedom) / freedom
        assert screening.chi_square_tail(ratio, freedom) == pytest.approx(chance, rel=0.05)
    chances = np.append(np.linspace(0.3, 1, 30), [0.001, 0.004, 0.008, 0.02])
    expected = stats.false_discovery_control(chances) <= 0.1
    assert screening.discoveries(chances).tolist() == expected.tolist()
    assert expected.sum() == 3


def draft_of(votes, curvature):
    """Ranges with these votes, as many rows as curvature, and no missing values."""
    votes, curvature = (np.append(v, end)[:, None] for v, end in ((votes, 0), (curvature, 1e-9)))
    binning = Binning("x", "numeric", tuple(range(len(votes) - 2)))
    return Draft.of(binning, votes, curvature, curvature.round())


@pytest.mark.parametrize("seed", range(12))
def test_merging_is_the_best_of_all_splits(seed):
    rng = np.random.default_rng(seed)
    votes, rows = rng.standard_normal(7), rng.integers(1, 9, 7).astype(float)
    price, most, least = rng.uniform(0.1, 2), rng.integers(2, 6), rng.integers(0, 9)

    def cost(cuts):
        parts = np.split(np.arange(7), cuts)
        if min(rows[part].sum() for part in parts) < least:
            return np.inf
        spreads = (np.cov(votes[p], aweights=rows[p], ddof=0) * rows[p].sum() for p in parts)
        return sum(spreads) + price * len(parts)

    best = min((cuts for n in range(most) for cuts in combinations(range(1, 7), n)), key=cost)
    merged = lines.merged(draft_of(votes, rows), np.full(6, price), most, least)
    assert tuple(np.flatnonzero(np.diff(merged.line_of_bin[:7])) + 1) == best


def test_votes_turn_back_only_on_evidence():
    votes = np.array([0, 1, 0.8, 2, 3])
    assert lines.without_zigzags(draft_of(votes, np.full(5, 20)), 4).ordered == 4
    assert lines.without_zigzags(draft_of(votes, np.full(5, 2000)), 4).ordered == 5
    slow_fall = np.array([0, 2, 1.9, 1.8, 1.7])
    assert lines.without_zigzags(draft_of(slow_fall, np.full(5, 100)), 4).ordered == 2
    assert lines.without_zigzags(draft_of(slow_fall[1:], np.full(4, 100)), 4).ordered == 4


@pytest.mark.slow
@pytest.mark.parametrize("lines", [2, 5, 12, 25])
def test_card_keeps_within_its_lines_and_uses_them(credit, three_classes, lines):
    for data in (credit, three_classes):
        assert lines - 2 <= trained(data, max_lines=lines).line_count <= lines


def test_missing_values_and_codes_count_as_lines(diabetes):
    for most in (3, 7, 10):
        model = trained(diabetes, max_lines=most, special=[0])
        assert 0 < sum(len(rows_in_lines(feature)) for feature in model.features) <= most


def test_small_card_finds_the_true_steps_and_not_their_copies():
    rng = np.random.default_rng(0)
    a, b, c = rng.integers(0, 20, (3, 6000))
    features = {"a": a, "twin": a + rng.integers(-2, 3, 6000), "b": b, "c": c}
    data = dataset(features, drawn(rng, 2.0 * (a > 12) - 1.5 * (b > 4) + 0.3 * (c > 9) - 1))
    for size in ({"max_lines": 4}, {"max_features": 2, "max_intervals": 2}):
        cuts = {f.name: f.binning.cuts for f in trained(data, **size).features}
        assert cuts == {"a": (12,), "b": (4,)}


def test_small_card_from_a_balanced_sample_keeps_the_true_rate(monkeypatch):
    monkeypatch.setattr(tuning, "SAMPLE_ROWS", 2000)
    rng = np.random.default_rng(0)
    x = rng.standard_normal((4, 20_000)).round(1)
    data = dataset({f"x{j}": v for j, v in enumerate(x)}, drawn(rng, x.sum(axis=0) - 4.5))
    p = bmfi.predict(trained(data, max_lines=3), data).probabilities
    assert p.mean(axis=0) == pytest.approx(data.class_weights / 20_000, abs=0.004)


@pytest.mark.slow
def test_small_card_of_a_small_table_does_better_for_its_mixed_rows(monkeypatch):
    def held_out_loss():
        losses = []
        for seed in range(12):
            rng = np.random.default_rng(seed)
            x = rng.standard_normal((8, 3080)).round(1)
            data = dataset({f"x{j}": v for j, v in enumerate(x)}, drawn(rng, x.sum(axis=0)))
            model = trained(data.take(np.arange(80)), max_lines=14)
            p = bmfi.predict(model, data).probabilities[np.arange(len(data)), data.y]
            losses.append(-np.log(p[80:]).mean())
        return np.mean(losses)

    with_mixed_rows = held_out_loss()
    monkeypatch.setattr(tuning, "MIXED_ROWS", 0)
    assert with_mixed_rows < held_out_loss() - 0.002


def test_tiny_card_of_many_separated_classes_is_fitted_to_the_end():
    x = np.arange(400)
    data = dataset({"x": x}, [f"k{n:02}" for n in x // 10], np.full(400, 1e4))
    p = bmfi.predict(trained(data, max_lines=2), data).probabilities
    # Two lines can at best halve the 40 classes.
    assert -np.log(p[x, data.y]).mean() == pytest.approx(np.log(20), abs=0.03)


@pytest.mark.parametrize("size", [{}, {"max_lines": 3}])
def test_certain_ranges_stay_apart_from_a_doubtful_one_on_a_huge_table(size):
    x = np.repeat(range(30), 2)
    y = np.where(x < 10, "good", np.where(x < 20, ["good", "bad"] * 30, "bad"))
    data = dataset({"x": x}, y.tolist(), np.full(60, 1e7))
    p = bmfi.predict(trained(data, **size), data).probabilities[:, 0]
    assert p == pytest.approx(x // 10 / 2, abs=0.01)


def test_a_limit_that_the_default_card_meets_changes_nothing(credit):
    plain, roomy = trained(credit), trained(credit, max_lines=500, max_features=20)
    assert np.array_equal(plain.vote_sums(credit.table), roomy.vote_sums(credit.table))
    assert len(trained(credit, max_features=3).features) == 3


@pytest.mark.slow
@pytest.mark.parametrize("more", [{}, {"max_lines": 15}, {"points": "small"}, {"monotone": "auto"}])
@pytest.mark.parametrize(("given", "rows"), [(120, 120), ("8%", 80)])
def test_no_range_or_group_is_below_the_minimum(credit, given, rows, more):
    features = trained(credit, min_bin=given, **more).features
    assert len(features) > 3
    assert rows <= min(min(rows_in_lines(feature)) for feature in features) < 2 * rows


def late_payers(rows=4000):
    """Risk falls with the months, but the code -7, for never late, is the safest of all."""
    rng = np.random.default_rng(0)
    months = rng.integers(-10, 60, rows)
    months = np.where((months < 0) & (months != -8), -7, months)
    y = drawn(rng, np.where(months == -7, -3.5, 0.5 - months / 25))
    return dataset({"months": months}, y)


@pytest.mark.parametrize("codes", [[-7, -9], {"months": [-9, -7]}])
def test_special_code_has_its_own_line_outside_the_direction(codes):
    data = late_payers()
    (feature,) = trained(data, special=codes, monotone={"months": "-"}, important="bad").features
    ranges, votes = feature.binning.interval_count, feature.votes[:, 0]
    assert feature.binning.special == (-9, -7)
    assert ranges > 3
    assert (np.diff(votes[:ranges]) < 0).all()
    assert votes[ranges] == 0  # No row has the code -9.
    assert votes[ranges + 1] < votes[:ranges].min()
    assert feature.counts[ranges + 1].sum() == (data.table["months"].values == -7).sum()


def test_auto_gives_each_feature_its_better_direction_unless_one_is_named():
    rng = np.random.default_rng(0)
    up, down, named = rng.uniform(-2, 2, (3, 8000))
    y = drawn(rng, up + np.sin(3 * up) - down + np.cos(3 * down) + (named - 0.4) ** 2 - 3)
    data = dataset({"up": up, "down": down, "named": named}, y)
    model = trained(data, monotone={"*": "auto", "named": "+"}, important="bad")
    signs = {f.name: set(np.sign(np.diff(f.votes[:-1, 0]))) for f in model.features}
    assert signs == {"up": {1}, "down": {-1}, "named": {1}}


@pytest.mark.parametrize("more", [{"max_lines": 14}, {"points": "small"}, {"interactions": "auto"}])
def test_directions_hold_under_other_options(diabetes, more):
    model = trained(diabetes, monotone={"age": "+", "pres": "+", "skin": "+"}, **more)
    bound = [f for f in model.features if f.name in ("age", "pres", "skin")]
    assert bound
    assert all((np.diff(f.votes[:-1, model.important_class]) > 0).all() for f in bound)


@pytest.mark.parametrize(("sign", "warns"), [("-", True), ("+", False)])
def test_direction_against_the_data_is_a_finding(sign, warns):
    features, y, _ = loans(1000, seed=1)
    model = trained(dataset(features, y), monotone={"debt": sign, "noise": sign}, important="bad")
    assert ["'debt'" in w and "the other way" in w for w in said_of_options(model)] == [
        True
    ] * warns


@pytest.mark.parametrize(("important", "warns"), [(None, True), ("bad", False)])
def test_direction_on_an_even_sample_names_its_class(important, warns):
    data = dataset({"x": [*range(99), *range(30, 131)]}, ["good"] * 101 + ["bad"] * 99)
    model = trained(data, monotone={"x": "+"}, important=important)
    found = ["'bad'" in w and "`important`" in w for w in said_of_options(model)]
    assert found == [True] * warns


@pytest.mark.parametrize("sample_rows", [tuning.SAMPLE_ROWS, 3000], ids=["whole", "sampled"])
def test_given_bins_get_the_votes_of_a_logistic_regression(sample_rows, monkeypatch):
    monkeypatch.setattr(tuning, "SAMPLE_ROWS", sample_rows)
    features, y, _ = loans(12_000, seed=3)
    data = dataset({name: features[name] for name in ("debt", "job", "noise")}, y)
    bins = {"debt": [1, -0.5, 0], "job": {"cook": "works", "clerk": "works"}, "noise": [0]}
    model = trained(data, bins=bins)
    debt, job, noise = model.features
    assert (debt.binning.cuts, noise.binning.cuts) == ((-0.5, 0, 1), (0,))
    groups = [(group.name, group.labels) for group in job.binning.groups]
    assert groups == [("works", ("cook", "clerk")), ("other", ("none",))]

    steps = [features["debt"] > cut for cut in (-0.5, 0, 1)]
    x = np.column_stack([*steps, np.equal(features["job"], "none"), features["noise"] > 0])
    expected = LogisticRegression(C=1e6, tol=1e-8).fit(x, y).predict_proba(x)
    assert bmfi.predict(model, data).probabilities == pytest.approx(expected, abs=0.012)


def test_given_bins_stay_under_a_size_limit_a_direction_and_points(diabetes):
    bins = {"skin": [10, 20, 30, 40]}
    model = trained(diabetes, bins=bins, max_lines=9, monotone={"skin": "+"}, points="small")
    skin = by_name(model)["skin"]
    assert skin.binning.cuts == (10, 20, 30, 40)
    assert (np.diff(skin.votes[:-1, model.important_class]) >= 0).all()
    assert 7 <= model.line_count <= 9


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"bins": {"aeg": [30]}}, "Did you mean 'age'"),
        ({"bins": {"purpose": [3]}}, "takes groups, not cuts"),
        ({"bins": {"age": {"30": "a"}}}, "takes cuts, not labels"),
        ({"bins": {"purpose": {"other": "a", "OTHER": "b"}}}, "twice"),
        ({"bins": {"age": [25, 35, 45]}, "max_lines": 3}, "need 4 lines.*`max_lines=3`"),
        ({"bins": {"age": [25, 35, 45]}, "max_intervals": 3}, "4 ranges.*`max_intervals=3`"),
        ({"bins": {"age": [25], "duration": [9]}, "max_features": 1}, "`max_features=1`"),
        ({"special": {"purpose": [-9]}}, "needs numeric features"),
        ({"max_lines": 10, "voting": "paper"}, "`max_lines` you need fitted votes"),
    ],
)
def test_options_that_cannot_hold_are_refused(credit, settings, cause):
    with pytest.raises(bmfi.SettingsError, match=cause):
        trained(credit, **settings)


def test_given_bin_without_rows_is_a_finding_and_no_line(credit):
    model = trained(credit, bins={"age": [30, 200]}, max_lines=2)
    assert ["'> 200'" in warning for warning in said_of_options(model)] == [True]
    assert (model.features[0].binning.cuts, model.line_count) == ((30, 200), 2)


@pytest.mark.parametrize("priors", [None, {"good": 0.95, "bad": 0.05}])
def test_credit_points_follow_their_scale(credit, priors):
    model = trained(credit, points=(600, 50, 20), priors=priors)
    good, bad = bmfi.predict(model, credit).probabilities.T
    assert model.total_points(credit.table) == pytest.approx(600 + 20 * np.log2(good / bad / 50))
    unrounded = bmfi.predict(trained(credit, priors=priors), credit).probabilities[:, 1]
    assert np.abs(special.logit(bad) - special.logit(unrounded)).mean() < 0.05


def test_small_points_run_from_0_to_10_and_stay_calibrated(diabetes):
    model = trained(diabetes, points="small", max_lines=14)
    points = [model.points.points_of(f.votes[:, model.important_class]) for f in model.features]
    assert {int(line_points.min()) for line_points in points} == {0}
    assert 7 <= max(line_points.max() for line_points in points) <= 10
    p = bmfi.predict(model, diabetes).probabilities[:, model.important_class]
    totals = model.total_points(diabetes.table)
    assert np.corrcoef(totals, special.logit(p))[0, 1] == pytest.approx(1)
    assert p.mean() == pytest.approx(268 / 768, abs=0.002)


@pytest.mark.parametrize(
    "settings",
    [{"points": "small"}, {"points": (600, 50, 20)}, {"max_lines": 2}, {"interactions": "auto"}],
)
def test_table_that_tells_nothing_gives_an_empty_card(settings):
    data = dataset({"x": [1, 2] * 30, "same": [3] * 60}, ["a", "a", "b", "b", "b", "b"] * 10)
    model = trained(data, **settings)
    assert model.line_count == 0
    assert bmfi.predict(model, data).probabilities[:, 0] == pytest.approx(1 / 3, abs=0.005)


def test_relative_weights_count_as_their_effective_rows(credit):
    weights = np.random.default_rng(0).choice([1e-4, 5e-4], len(credit))
    relative = replace(credit, weights=weights, weights_are="relative")
    counts = replace(credit, weights=weights * weights.sum() / (weights**2).sum())
    sums = [trained(data, min_bin=40).vote_sums(credit.table) for data in (relative, counts)]
    assert sums[0] == pytest.approx(sums[1], abs=1e-4)
