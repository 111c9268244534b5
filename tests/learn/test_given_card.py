"""The bins file as the whole card: the round trip, groups, set points and reasons."""

import csv
import json
from contextlib import closing

import numpy as np
import pytest
from databases import SQLite
from scipy import special
from sklearn.linear_model import LogisticRegression
from support import prose, refusal, run, run_json, run_rows, write, write_columns

import bmfi
from bmfi.learn.fitted import tuning

HEADER = "feature,up_to,label,group,set_points,reason\n"
SCALE = ("--points", "600,50,20")
OWN_CARD = HEADER + (
    "(base),,,,500,\n"
    "late,0,,,40,\nlate,3,,,10,Some late payments\nlate,inf,,worst,-25,Recent late payments\n"
    "late,,(missing),worst,,\nlate,,-9,no file,0,No credit record\nlate,,-8,no file,,\n"
    "job,,cook,,7,\njob,,bus driver,rest,-12,Kind of work\njob,,none,rest,,\n"
    "job,,(missing),rest,,\n"
    '(interaction),,"debt > 1 and job in (cook, ""bus driver"")",,-30,Debt on this income\n'
)


def applicants(count=2500, seed=0):
    rng = np.random.default_rng(seed)
    late = rng.choice([-9, -8, np.nan, 0, 0, 0, 1, 2, 3, 4, 6], count)
    debt, age = rng.normal(size=count).round(2), rng.integers(18, 80, count)
    job = rng.choice(["cook", "bus driver", "none", ""], count, p=[0.4, 0.3, 0.2, 0.1])
    shop = rng.choice(12, count, p=[0.16] * 6 + [0.04 / 6] * 6)
    odds = 0.3 * np.nan_to_num(late, nan=5).clip(0) + 0.7 * debt + (job == "none") + shop % 2
    odds += ((age - 45) / 25) ** 2 + 2.5 * (debt > 0.5) * (job == "cook") - 3.2
    is_bad = rng.random(count) < special.expit(odds)
    return {
        "late": ["" if np.isnan(value) else int(value) for value in late],
        "debt": debt,
        "age": age,
        "job": job,
        "shop": [f"s{number}" for number in shop],
        "grade": np.where(is_bad, "C", np.where(age + rng.normal(0, 9, count) > 50, "A", "B")),
        "y": np.where(is_bad, "bad", "good"),
    }


@pytest.fixture
def rows():
    columns = applicants()
    write_columns("d.csv", {name: columns[name] for name in columns if name != "grade"})
    write_columns("grades.csv", {name: columns[name] for name in columns if name != "y"})
    return columns


def train(*options, data="d.csv", name="m.json"):
    run("train", data, *options, "-o", name)
    return bmfi.load_model(name)


def card_in(name):
    with open(name, encoding="utf-8") as file:
        document = json.load(file)
    return [document.get(key) for key in ("base", "points", "features", "interactions")]


def assert_comes_back(*options, data="d.csv", first=()):
    model = train(*options, *first, data=data)
    run("export", "m.json", "--to", "bins", "-o", "b.csv")
    train(*options, "--bins", "b.csv", data=data, name="again.json")
    assert card_in("again.json") == card_in("m.json")
    return model


def points(model):
    k = model.important_class
    return {term.name: model.points.points_of(term.votes[:, k]).tolist() for term in model.terms}


def with_set(changes):
    """b.csv with set_points in the rows that have these features and cuts or labels."""
    with open("b.csv", newline="", encoding="utf-8") as file:
        table = list(csv.reader(file))
    for row in table:
        row[4] = changes.get((row[0], row[1] or row[2]), row[4])
    with open("e.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(table)
    return "e.csv"


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        (),
        (*SCALE, "--monotone", "auto", "--max-lines", "14"),
        ("--points", "small", "--special", "late=-9,-8", "--monotone", "age=valley"),
        ("--derive", "load=debt / age", "--ignore", "debt", "--min-bin", "5%"),
    ],
    ids=" ".join,
)
def test_unedited_file_gives_the_same_card(rows, options):
    assert len(assert_comes_back(*options).features) > 2


@pytest.mark.slow
def test_card_comes_back_though_features_have_prices(rows):
    write_columns("prices.csv", {"feature": ["debt", "age"], "cost": [0.001, 5]})
    model = assert_comes_back("--ratio", "4", "--feature-costs", "prices.csv")
    assert {"debt", "age"} & {*model.used_features} == {"debt"}


@pytest.mark.slow
@pytest.mark.parametrize("data", ["d.csv", "grades.csv"])
@pytest.mark.parametrize("first", [(), ("--bins", "few.csv")], ids=["learned", "partly given"])
def test_interactions_and_many_classes_come_back(rows, data, first):
    write("few.csv", HEADER + "debt,0.123,,,,\ndebt,0.6,,,,\n")
    assert assert_comes_back("--interactions", "auto", data=data, first=first).interactions


def test_a_full_card_comes_back_from_a_workbook_though_it_omits_rare_labels(rows):
    job = ["pilot"] * 3 + rows["job"][3:].tolist()
    write_columns("d.csv", {"job": job, "debt": rows["debt"], "y": rows["y"]})
    assert train("--max-lines", "8").line_count == 8
    run("export", "m.json", "--to", "bins", "-o", "b.xlsx")
    train("--max-lines", "8", "--bins", "b.xlsx", name="again.json")
    assert card_in("again.json") == card_in("m.json")


def test_card_of_a_sampled_table_comes_back(rows, monkeypatch):
    monkeypatch.setattr(tuning, "SAMPLE_ROWS", 1500)
    assert_comes_back("--max-lines", "20")


@pytest.mark.slow
@pytest.mark.parametrize("scale", ["600,50,20", "small"])
def test_edited_card_comes_back_too(rows, scale):
    write("own.csv", OWN_CARD.replace("job,,cook,,7,", "job,,cook,,,") + "age,30,,,,\n")
    assert_comes_back("--points", scale, first=("--bins", "own.csv"))


def test_only_a_file_with_the_base_keeps_other_features_off(rows):
    write("b.csv", HEADER + "debt,0,,,,\n")
    assert len(train("--bins", "b.csv").features) > 2
    write("b.csv", HEADER + "(base),,,,,\ndebt,0,,,,\n")
    assert [term.name for term in train("--bins", "b.csv").terms] == ["debt"]


def test_a_group_of_any_lines_gets_the_vote_of_its_rows(rows):
    lines = "age,25,,ends\nage,65,,\nage,inf,,ends\nlate,3,,\nlate,inf,,a\nlate,,-9,a\n"
    write("b.csv", HEADER + "(base)\n" + lines + "late,,(missing),a\n")
    model = train("--bins", "b.csv")
    assert model.line_count == 4
    x = np.column_stack(
        [(rows["age"] <= 25) | (rows["age"] > 65), [v in (4, 6, -9, "") for v in rows["late"]]]
    )
    expected = LogisticRegression(C=1e6).fit(x, rows["y"]).predict_proba(x)
    assert bmfi.predict(model, "d.csv").probabilities == pytest.approx(expected, abs=0.03)
    shown = prose(run("show", "m.json").stdout)
    assert "ends: <= 25 or > 65" in shown


def own_totals(rows):
    totals = []
    for late, debt, job in zip(rows["late"], rows["debt"], rows["job"], strict=True):
        total = 500 + (7 if job == "cook" else -12) - 30 * (debt > 1 and job[:1] in ("c", "b"))
        totals.append(total + {-9: 0, -8: 0, 0: 40, 1: 10, 2: 10, 3: 10}.get(late, -25))
    return totals


@pytest.mark.slow
@pytest.mark.parametrize("scale", ["600,50,20", "small"])
def test_own_card_gives_the_users_totals_and_words_by_every_route(rows, scale):
    words = '=1+1 it\'s <b>"late"</b>'
    write("own.csv", OWN_CARD.replace("Recent late payments", '"' + words.replace('"', '""') + '"'))
    model = train("--points", scale, "--bins", "own.csv")
    found = run_rows("predict", "m.json", "d.csv", "--scores", "--reasons", "2", "--verbatim")
    assert [int(row["points"]) for row in found] == own_totals(rows)
    reasons, seconds = ([row[f"reason_{n}"] for row in found] for n in (1, 2))
    assert {words, "No credit record", "Debt on this income"} <= {*reasons, *seconds}
    assert {late for late, x in zip(rows["late"], reasons, strict=True) if x == words} == {4, 6, ""}
    with closing(SQLite()) as database:
        database.load_csv(write_columns("new.csv", {k: v[:300] for k, v in rows.items()}))
        names, answers = database.query(bmfi.to_sql(model, "data", reasons=2))
    for column in ("points", "reason_1", "reason_2"):
        in_sql = [str(row[names.index(column)] or "") for row in answers]
        assert in_sql == [row[column] for row in found[:300]]
    row = rows["late"].index(6) + 1
    assert words in prose(run("explain", "m.json", "d.csv", "--row", row).stdout)
    run("show", "m.json", "--html", "card.html")
    with open("card.html", encoding="utf-8") as page:
        assert "&lt;b&gt;" in (text := page.read()) and '<b>"late' not in text
    assert "'=1+1" in run("export", "m.json", "--to", "bins").stdout
    assert_comes_back("--points", scale, first=("--bins", "own.csv"))


def test_own_card_has_the_odds_of_its_scale_or_else_those_of_its_rows(rows):
    write("own.csv", OWN_CARD)
    totals = np.array(own_totals(rows))
    bad = bmfi.predict(train(*SCALE, "--bins", "own.csv"), "d.csv").probabilities[:, 0]
    assert (1 - bad) / bad == pytest.approx(50 * 2.0 ** ((totals - 600) / 20))
    bad = bmfi.predict(train("--points", "small", "--bins", "own.csv"), "d.csv").probabilities[:, 0]
    x = (totals[:, None] - 500) / 30
    expected = LogisticRegression(C=1e6).fit(x, rows["y"]).predict_proba(x)[:, 0]
    assert bad == pytest.approx(expected, abs=0.07)


@pytest.mark.slow
def test_own_card_is_evaluated_compared_monitored_and_reported_on(rows):
    write("own.csv", OWN_CARD)
    options = (*SCALE, "--bins", "own.csv", "--ratio", "3")
    train(*options)
    run("evaluate", "d.csv", *options, "--folds", "2", "--save-predictions", "held.csv")
    with open("held.csv", encoding="utf-8") as file:
        held_out = {int(row["row"]): float(row["p_bad"]) for row in csv.DictReader(file)}
    bad = bmfi.predict(bmfi.load_model("m.json"), "d.csv").probabilities[:, 0]
    assert [held_out[row] for row in sorted(held_out)] == pytest.approx(bad, abs=1e-4)
    run("compare", "d.csv", *options, "--folds", "2", "--methods", "bmfi,logistic")
    assert {one["name"] for one in run_json("monitor", "m.json", "d.csv")["features"]} >= {"job"}
    run("explain", "m.json", "d.csv", "--row", "1", "--flip")
    run("report", "m.json", "d.csv", "-o", "report.html")
    run("update", "m.json", "--cut-off", "510", "-o", "new.json")
    assert card_in("new.json") == card_in("m.json")


@pytest.mark.slow
def test_a_set_line_moves_alone_and_the_base_makes_up_for_it(rows):
    before = points(assert_comes_back(*SCALE, "--max-lines", "14"))
    top = ("debt", "inf")
    assert points(train(*SCALE, "--bins", with_set({top: before["debt"][-2]}))) == before
    model = train(*SCALE, "--bins", with_set({top: before["debt"][-2] + 30}))
    assert points(model)["debt"] == [*before["debt"][:-2], before["debt"][-2] + 30, 0]
    bad = bmfi.predict(model, "d.csv").probabilities[:, 0]
    assert bad.mean() == pytest.approx(np.mean(rows["y"] == "bad"), abs=0.006)


def test_other_features_are_fitted_around_set_points():
    rng = np.random.default_rng(1)
    a = rng.random(6000) < 0.5
    b = a ^ (rng.random(6000) < 0.2)
    y = rng.random(6000) < special.expit(1.5 * a + 0.5 * b - 2)
    write_columns("d.csv", {"a": a * 1, "b": b * 1, "y": np.where(y, "bad", "good")})
    write("b.csv", HEADER + "(base)\na,0,,,20,\na,inf,,,20,\nb,0,,,,\n")
    low, high, _ = points(train(*SCALE, "--bins", "b.csv"))["b"]
    alone = special.logit(y[b].mean()) - special.logit(y[~b].mean())
    assert low - high == pytest.approx(20 * alone / np.log(2), abs=2)


@pytest.mark.slow
def test_a_set_base_is_spread_over_the_features_and_moves_no_total(rows):
    before = bmfi.predict(assert_comes_back(*SCALE, "--max-lines", "14"), "d.csv")
    model = train(*SCALE, "--bins", with_set({("(base)", ""): 0}))
    after = bmfi.predict(model, "d.csv")
    assert model.points.base == 0
    assert after.points.tolist() == before.points.tolist()
    assert after.probabilities == pytest.approx(before.probabilities)


def test_free_lines_keep_the_direction_beside_a_set_one(rows):
    write("b.csv", HEADER + "debt,-1,,,,\ndebt,0,,,-70,\ndebt,1,,,,\n")
    debt = points(train(*SCALE, "--bins", "b.csv", "--monotone", "debt=+"))["debt"][:-1]
    assert debt[1] == -70
    assert debt == sorted(debt, reverse=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("lines", "options", "cause"),
    [
        ("debt,0,,,5,\ndebt,inf,,,9,", (*SCALE, "--monotone", "debt=+"), "9 points after 5"),
        (
            "age,30,,,5,\nage,40,,,1,\nage,inf,,,9,",
            (*SCALE, "--monotone", "age=valley"),
            "--monotone age=valley",
        ),
        ("age,30,,a,,\nage,50,,,,\nage,inf,,a,,", ("--monotone", "age=-"), "not neighbours"),
        ("late,,-9,a,,\nlate,,-9.0,b,,", (), "'code -9' of 'late' is in two groups"),
        ("job,,cook,a,,\njob,,cook,b,,", (), "one group only"),
        ("job,,cook,a,1,\njob,,none,a,2,", SCALE, "both 1 and 2 points"),
        ("debt,0,,,5,", (), "set_points needs a scale"),
        ("debt,0,,,2.5,", SCALE, "whole numbers"),
        ("debt,0,,,many,", SCALE, "not a number"),
        ("dept,0,,,,", (), "Did you mean 'debt'"),
        ("debt,,,,,Too much", (), "names no line"),
        ("debt,0,-9,,,", (), "both up_to and label"),
        ("debt,,high,,,", (), "--nominal debt"),
        ("debt,0,,,,\n(base),,,,1,\n(base),,,,2,", SCALE, "one (base) row"),
        ("(interaction),,debt about 3,,,", (), "cannot read the condition"),
        ("(interaction),,dept > 3 and age > 2,,,", (), "no feature 'dept'"),
        ("(interaction),,debt > 1 and age > 2,,4,", (*SCALE, "--monotone", "debt=+"), "direction"),
    ],
)
def test_mistake_is_named_with_its_row(rows, lines, options, cause):
    write("b.csv", HEADER + lines + "\n")
    message = prose(refusal("train", "d.csv", "--bins", "b.csv", *options))
    assert f"b.csv, line {2 + lines.count(chr(10))}:" in message
    assert cause in message


def test_a_program_gives_the_rows_as_dicts(rows):
    bins = {
        "(base)": [{"set_points": 500}],
        "debt": [{"up_to": 0, "set_points": 9}, {"up_to": np.inf, "set_points": -9}],
    }
    model = bmfi.train("d.csv", points=(600, 50, 20), bins=bins)
    assert bmfi.predict(model, {"debt": 0.1}).points.tolist() == [491]
    bmfi.save_model(model, "m.json")
    assert bmfi.load_model("m.json").settings == model.settings
