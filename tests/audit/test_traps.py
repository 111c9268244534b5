"""Leaks, IDs, groups and copies are found, and honest columns that resemble them are not."""

from dataclasses import replace

import numpy as np
import pytest
from support import CHURN, CREDIT, DIABETES, dataset

import bmfi
from bmfi.audit.table import _not_nearly_constant, audit_of
from bmfi.core.table import Column

SEEDS = range(3)


def table(rows, seed, rate=0.3):
    """A generator, two honest features, and whether each row is bad."""
    rng = np.random.default_rng(seed)
    x, z = rng.standard_normal((2, rows)).round(3)
    bad = rng.random(rows) < 1 / (1 + np.exp(-np.log(rate / (1 - rate)) - x))
    return rng, {"x": x, "z": z}, bad


def labelled(features, bad):
    return dataset(features, np.where(bad, "bad", "good").tolist())


def findings(data):
    return [f for f in audit_of(data).data.findings if f.kind != "rare_labels"]


def found(features, bad):
    return [(f.kind, f.column) for f in findings(labelled(features, bad))]


def texts(values, prefix=""):
    return [f"{prefix}{value}" for value in values]


def flipped(rng, flags, share):
    return flags ^ (rng.random(len(flags)) < share)


LEAKS = {
    "amount": lambda rng, bad: np.where(bad, rng.integers(50, 900, len(bad)), 0),
    "amount in most": lambda rng, bad: (bad & (rng.random(len(bad)) < 0.9)) * 7.5,
    "amount in some": lambda rng, bad: LEAKS["amount"](rng, bad) * (rng.random(len(bad)) < 0.4),
    "flag with a slip": lambda rng, bad: texts(bad ^ (np.arange(len(bad)) == 7)),
    "flag in most": lambda rng, bad: texts(bad & (rng.random(len(bad)) < 0.7)),
    "days or -1": lambda rng, bad: np.where(bad, rng.integers(1, 900, len(bad)), -1),
    "recoded": lambda rng, bad: bad + 1,
    "present if bad": lambda rng, bad: np.where(bad, rng.random(len(bad)), np.nan),
    "label if bad": lambda rng, bad: [rng.choice(["moved", "price"]) if b else None for b in bad],
    "status codes": lambda rng, bad: 2 * rng.integers(0, 4, len(bad)) + bad,
    "many labels": lambda rng, bad: texts(2 * rng.integers(0, 6, len(bad)) + bad, "state "),
}
STRONG = {
    "flag with slips": lambda rng, bad: texts(flipped(rng, bad, 0.025)),
    "rating": lambda rng, bad: rng.integers(0, 3, len(bad)) + 3 * bad,
    "middle range": lambda rng, bad: rng.random(len(bad)) + ~bad * rng.choice([-1, 1], len(bad)),
    "noisy copy": lambda rng, bad: bad + rng.normal(0, 0.2, len(bad)),
}


@pytest.mark.parametrize("rows", [400, 3000])
@pytest.mark.parametrize("kind", LEAKS)
def test_a_leak_is_found(kind, rows):
    for seed in SEEDS:
        rng, features, bad = table(rows, seed)
        assert found({**features, "after": LEAKS[kind](rng, bad)}, bad) == [("leak", "after")]


@pytest.mark.parametrize("kind", STRONG)
def test_a_column_that_separates_without_restating_is_only_strong(kind):
    for seed in SEEDS:
        rng, features, bad = table(1000, seed)
        assert found({**features, "test": STRONG[kind](rng, bad)}, bad) == [("strong", "test")]


def test_labels_that_are_pure_but_for_the_commonest_are_only_strong():
    rng, features, _ = table(4000, 0)
    smell = rng.choice(5, 4000, p=[0.44, 0.1, 0.26, 0.1, 0.1])
    bad = (smell > 1) | ((smell == 0) & (rng.random(4000) < 0.035))
    assert found({"smell": texts(smell, "like "), **features}, bad) == [("strong", "smell")]


def test_hallmarks_of_many_classes_and_sure_causes_are_no_leaks():
    kind = np.random.default_rng(0).integers(0, 7, 300)
    animals = dataset({"milk": kind == 0, "feathers": kind == 1}, texts(kind))
    assert {finding.kind for finding in findings(animals)} == {"strong"}
    runs = np.arange(256)
    assert found({f"fault{j}": runs >> j & 1 for j in range(6)}, runs & 3 > 0) == []


def test_a_leak_of_a_rare_class_is_found_in_a_long_table():
    rng, features, bad = table(60_000, 0, rate=0.003)
    assert found({**features, "after": LEAKS["amount"](rng, bad)}, bad) == [("leak", "after")]


def test_two_leaks_do_not_hide_each_other():
    rng, features, bad = table(500, 0)
    leaks = {name: LEAKS[name](rng, bad) for name in ("amount", "present if bad")}
    assert found(features | leaks, bad) == [("leak", name) for name in leaks]


def test_a_leak_of_one_class_among_three_names_the_class():
    rng = np.random.default_rng(0)
    y = rng.choice(["late", "lost", "paid"], 600)
    data = dataset({"x": rng.random(600), "written off": (y == "lost") * 1.0}, y.tolist())
    [finding] = findings(data)
    assert (finding.kind, finding.option) == ("leak", "ignore=['written off']")
    assert "all of them are 'lost'" in finding.message


@pytest.mark.parametrize("rate", [0.5, 0.05])
def test_a_strong_honest_feature_is_no_leak(rate):
    for seed in SEEDS:
        rng, features, bad = table(2000, seed, rate)
        # Alone, this has an AUC of 0.96.
        assert found({**features, "test": 2.5 * bad + rng.standard_normal(2000)}, bad) == []


def test_a_few_rows_prove_no_leak():
    assert found({"x": np.arange(10) / 3}, np.arange(10) > 4) == []


IDS = {
    "row number": lambda rng, rows: np.arange(rows),
    "shuffled": lambda rng, rows: rng.permutation(rows) + 5000,
    "with gaps": lambda rng, rows: rng.choice(3 * rows, rows, replace=False),
    "rising": lambda rng, rows: rng.integers(1, 500, rows).cumsum(),
    "in tens": lambda rng, rows: 10 * np.arange(rows),
    "long and random": lambda rng, rows: rng.integers(10**9, 10**10, rows),
    "six digits": lambda rng, rows: rng.integers(10**5, 10**6, rows),
    "text": lambda rng, rows: texts(range(rows), "C"),
}


@pytest.mark.parametrize("kind", IDS)
def test_an_id_is_found_by_its_values(kind):
    for seed in SEEDS:
        rng, features, bad = table(400, seed)
        assert found({"lfd": IDS[kind](rng, 400), **features}, bad) == [("id", "lfd")]


def test_a_row_number_in_a_file_sorted_by_class_is_an_id_and_no_leak():
    _, features, bad = table(300, 0)
    assert found({"n": np.arange(300), **features}, np.sort(bad)) == [("id", "n")]


MEASUREMENTS = {
    "income": lambda rng, rows: rng.lognormal(10.5, 0.6, rows).round(),
    "price": lambda rng, rows: rng.normal(300_000, 50_000, rows).round(),
    "salary": lambda rng, rows: rng.integers(20_000, 150_000, rows),
    "age": lambda rng, rows: rng.integers(18, 90, rows),
    "days": lambda rng, rows: rng.integers(0, 3650, rows),
    "cents": lambda rng, rows: rng.lognormal(14, 1.5, rows).round(),
}


@pytest.mark.parametrize("rows", [50, 400, 5000])
def test_measurements_are_neither_ids_nor_groups(rows):
    for seed in SEEDS:
        rng, features, _ = table(rows, seed)
        features |= {name: make(rng, rows) for name, make in MEASUREMENTS.items()}
        # The class follows the age closely, so rows of the same age do tend to share it.
        bad = rng.random(rows) < 1 / (1 + np.exp((50 - features["age"]) / 12))
        assert found(features, bad) == []


@pytest.mark.parametrize("name", ["amount", "year", "x", "price_index", "rows_sold_total"])
def test_distinct_whole_numbers_in_order_are_no_id_under_a_measurements_name(name):
    _, features, bad = table(200, 0)
    assert found({name: np.arange(1800, 2000), "z": features["z"]}, bad) == []


def test_sorted_numbers_with_wide_random_gaps_are_an_id_only_by_their_name():
    rng, features, bad = table(300, 0)
    numbers = np.sort(rng.choice(90_000, 300, replace=False))
    assert found({"betrag": numbers, **features}, bad) == []
    assert found({"x1": numbers, **features}, bad) == []
    assert found({**features, "order": numbers}, bad) == [("id", "order")]


def visits(seed, patients=200, each=5, agreement=1.0):
    rng, _, sick = table(patients, seed)
    patient = rng.permutation(np.repeat(np.arange(patients), each))
    bad = np.where(rng.random(len(patient)) < agreement, sick[patient], rng.random() < 0.3)
    return patient, dict(zip("xz", rng.standard_normal((2, len(bad))).round(3), strict=True)), bad


@pytest.mark.parametrize("agreement", [1.0, 0.7])
@pytest.mark.parametrize("each", [2, 5, 20])
@pytest.mark.parametrize("spell", [lambda ids: texts(ids, "P"), lambda ids: 1000 + 7 * ids])
def test_an_id_that_repeats_and_carries_the_class_is_a_group(spell, each, agreement):
    for seed in SEEDS:
        patient, features, bad = visits(seed, 300, each, agreement)
        assert found({"who": spell(patient), **features}, bad) == [("group", "who")]


@pytest.mark.parametrize("each", [2, 50])
def test_ids_and_groups_are_found_in_a_long_table(each):
    patient, features, bad = visits(0, 60_000 // each, each, 0.7)
    rng = np.random.default_rng(0)
    features |= {"n": np.arange(60_000) % 57_000, "income": MEASUREMENTS["income"](rng, 60_000)}
    assert found({"who": patient, **features}, bad) == [("id", "n"), ("group", "who")]


def test_numbers_that_repeat_without_the_class_are_a_group_only_if_named_as_an_id():
    for seed in SEEDS:
        patient, features, bad = visits(seed)
        assert found({"akte": np.sort(patient), **features}, bad) == []
        for name in ("patient_id", "PatientID", "loan no"):
            assert found({name: np.sort(patient), **features}, bad) == [("group", name)]


@pytest.mark.parametrize("name", ["postcode", "branch_id", "Product Code"])
def test_a_place_or_a_product_is_a_category_however_fine(name):
    number, features, bad = visits(0, 100, 10, 0.7)
    assert found({name: texts(number + 100, "AB"), **features}, bad) == []


@pytest.mark.parametrize("name", ["customer", "household", "visit_number"])
def test_a_kind_a_size_or_an_amount_is_no_id_whatever_it_is_called(name):
    rng, features, bad = table(400, 0)
    for values in (texts(rng.integers(0, 7, 400)), rng.geometric(0.2, 400)):
        assert found({name: values, **features}, bad) == []
    if name != "visit_number":
        assert found({name: MEASUREMENTS["income"](rng, 400), **features}, bad) == []


def test_without_an_id_a_persons_measurement_makes_the_groups():
    patient, features, bad = visits(0)
    height = np.random.default_rng(1).normal(170, 10, 200).round(2)[patient]
    mended = audit_of(labelled({"height": height, **features}, bad)).data
    assert (mended.groups.name, mended.feature_names) == ("height", ("height", "x", "z"))


def test_rounded_values_of_a_measurement_that_fixes_the_class_are_no_groups():
    x, z = np.random.default_rng(0).random((2, 10_000)).round(3)
    assert found({"x": x, "z": z}, x > 0.5) == [("strong", "x")]


def test_a_telling_category_is_no_group():
    rng, features, _ = table(3000, 0)
    job = rng.integers(0, 25, 3000)
    bad = rng.random(3000) < np.linspace(0.02, 0.9, 25)[job]
    assert found({"job": [chr(97 + j) for j in job], **features}, bad) == []


@pytest.mark.parametrize(("rows", "expected"), [(1000, [("group", "akte")]), (20_000, [])])
def test_numbered_labels_are_a_category_if_each_has_very_many_rows(rows, expected):
    rng, features, _ = table(rows, 0)
    code = rng.integers(0, 52, rows)
    bad = rng.random(rows) < np.where(code % 2, 0.75, 0.15)
    assert found({"akte": [f"s{number:02}" for number in code], **features}, bad) == expected


def test_a_size_that_heaps_at_telling_values_is_no_group():
    rng, features, _ = table(4000, 0)
    height, width = rng.geometric(0.25, 4000), rng.geometric(0.02, 4000)
    assert found({"area": height * width, **features}, height * width % 2 == 1) == []


def test_only_the_id_is_named_and_declaring_it_settles_the_matter():
    patient, features, bad = visits(0)
    income = np.random.default_rng(1).integers(10_000, 90_000, 200)[patient]
    assert found({"income": income, "patient": patient, **features}, bad) == [("group", "patient")]
    data = labelled({"income": income, **features}, bad)
    mended = audit_of(data).data
    assert (mended.groups.name, mended.feature_names) == ("income", data.feature_names)
    grouped = replace(data, groups=Column.of_texts("patient", texts(patient)))
    assert findings(grouped) == []


@pytest.mark.parametrize(("distinct", "copies", "share"), [(200, 800, 0.8), (800, 200, 0.2)])
def test_copies_are_found_and_counted(distinct, copies, share):
    rng, features, bad = table(distinct, 0)
    rows = rng.permutation(np.r_[np.arange(distinct), np.arange(copies) % distinct])
    features = {name: values[rows] for name, values in features.items()}
    mended = audit_of(labelled(features, bad[rows])).data
    [finding] = mended.findings
    assert (finding.kind, finding.column) == ("duplicates", None)
    assert f"About {share:.0%} of the rows" in finding.message
    assert len(set(zip(rows, mended.groups.values, strict=True))) == distinct
    assert len(set(mended.groups.values)) == distinct
    assert found({"n": np.arange(1000), **features}, bad[rows]) == [
        ("id", "n"),
        ("duplicates", None),
    ]


def test_copies_within_declared_groups_are_harmless():
    _, features, bad = table(200, 0)
    rows = np.repeat(np.arange(200), 5)
    data = labelled({name: values[rows] for name, values in features.items()}, bad[rows])
    for groups, kinds in ((rows, []), (np.arange(1000) % 50, ["duplicates"])):
        grouped = replace(data, groups=Column.of_texts("g", texts(groups)))
        assert [f.kind for f in findings(grouped)] == kinds


@pytest.mark.parametrize("rows", [200, 5000])
@pytest.mark.parametrize(("columns", "labels"), [(2, 3), (4, 5), (8, 3), (16, 2)])
def test_rows_that_repeat_by_chance_are_no_copies(rows, columns, labels):
    rng, _, bad = table(rows, 0)
    common = rng.integers(0, labels, rows)
    related = np.where(
        rng.random((columns, rows)) < 0.4, common, rng.integers(0, labels, (columns, rows))
    )
    assert found({f"c{j}": texts(values) for j, values in enumerate(related)}, bad) == []


def test_labels_that_are_spread_over_flags_repeat_by_nature_and_copied_labels_do_not():
    values = np.random.default_rng(0).integers(0, 5, (8, 400))
    flags = {f"is{j}_{k}": values[j] == k for k in range(5) for j in range(3)}
    assert found(flags, values[:3].sum(axis=0) > 6) == []
    copies = {f"q{j}": texts(column.repeat(3)) for j, column in enumerate(values[1:])}
    assert found(copies, values[0].repeat(3) > 2) == [("duplicates", None)]


def test_copies_under_two_ids_share_one_group():
    patient, features, bad = visits(0, 200, 3)
    rows = np.r_[np.arange(600), np.flatnonzero(patient < 40)]
    ids = patient[rows] + 1000 * (np.arange(len(rows)) >= 600)
    copied = {name: values[rows] for name, values in features.items()}
    groups = audit_of(labelled({"patient": ids, **copied}, bad[rows])).data.groups.values
    assert len(set(zip(patient[rows], groups, strict=True))) == len(set(groups)) == 200


@pytest.mark.parametrize("path", [CREDIT, DIABETES, CHURN])
def test_the_sample_data_has_no_traps(path):
    data = bmfi.read_data(path)
    assert findings(data) == list(data.findings)


def test_a_class_that_several_columns_tell_apart_is_just_an_easy_class():
    rng = np.random.default_rng(0)
    y = rng.choice(["brick", "grass", "path", "sky"], 1000)
    features = {name: rng.standard_normal(1000) + 9 * (y == "sky") for name in ("blue", "light")}
    assert findings(dataset(features, y.tolist())) == []


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_panel_of_few_subjects_with_many_rows_each_is_a_group(shuffled):
    patient, features, bad = visits(0, 30, 50)
    rows = np.arange(1500) if shuffled else np.argsort(patient)[7:]
    features = {name: values[rows] for name, values in {"akte": patient, **features}.items()}
    assert found(features, bad[rows]) == [("group", "akte")]


def test_among_copies_only_the_column_that_numbers_them_is_a_group():
    rng, features, bad = table(200, 0)
    features |= {"income": rng.integers(10_000, 90_000, 200), "akte": np.arange(200)}
    copies = {name: values.repeat(5) for name, values in features.items()}
    assert found(copies | {"akte": copies["akte"] // 3}, bad.repeat(5)) == [("duplicates", None)]
    assert found(copies, bad.repeat(5)) == [("group", "akte")]


@pytest.mark.parametrize("first", [0, 3, 500])
def test_a_nearly_constant_column_is_known_wherever_its_odd_rows_stand(first):
    few, many = np.zeros(1000), np.zeros(1000)
    few[first : first + 50], many[first : first + 51] = 1, 1
    data = dataset({"few": few, "many": many}, ["good", "bad"] * 500)
    assert [column.name for column in _not_nearly_constant(data)] == ["many"]
