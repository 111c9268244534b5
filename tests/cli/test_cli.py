import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from click.testing import CliRunner
from support import CHURN, CREDIT, CREDIT_COSTS, prose, refusal, run, run_json

import bmfi
from bmfi.cli import group


@pytest.mark.parametrize("command", group.COMMANDS)
def test_help_has_an_example(command):
    assert re.search(f"Examples?: bmfi {command} ", prose(run(command, "--help").stdout))
    assert f"\n  {command} " in run("--help").stdout


def test_train_names_the_model_after_the_data_and_labels_its_score():
    report = run("train", CREDIT, "--cost", "[0 1; 5 0]").stdout
    assert Path("credit-g.model.json").exists()
    score = run_json("evaluate", CREDIT, "-l", "credit-g.model.json")["benefit_per_instance"]
    assert f"On its own training rows the model costs {-score:.3f} per row" in prose(report)
    assert "the best constant answer, bad, costs 0.700" in prose(report)


@pytest.mark.parametrize(
    ("words", "code", "cause"),
    [
        (["train", "absent.csv"], 1, "absent.csv cannot be read"),
        (["train", "."], 1, "cannot be read"),
        (["train", CREDIT, "-o", "no/m.json"], 1, "its folder does not exist"),
        (["train", CREDIT, "--class", "klass"], 1, "Did you mean 'class'?"),
        (["train", CREDIT, "--encoding", "zlib"], 1, "is unknown"),
        (["train", CREDIT, "--monotone", "job=+"], 1, "needs numeric features"),
        (["train", CREDIT, "--generalize", "sb"], 1, "Add --voting paper"),
        (["train", CREDIT, "--ratio", 2, "--important", "x"], 1, "'x' is not a class"),
        (["evaluate", CREDIT, "--folds", 2000], 1, "too few for 2000 folds"),
        (["predict", CREDIT, CREDIT], 1, "is not a bmfi model"),
        (["train"], 2, "Missing argument"),
        (["train", CREDIT, "--ratio", 2, "--cost", "c"], 2, "only one of"),
        (["train", CREDIT, "--ratio", "0"], 2, "above 0"),
        (["train", CREDIT, "--priors", "good"], 2, "CLASS=SHARE"),
        (["evaluate", CREDIT, "--folds", 3, "--test", CREDIT], 2, "only one of"),
        (["compare", CREDIT, "--methods", "cart"], 2, "'cart' is unknown"),
    ],
)
def test_bad_input_exits_1_and_bad_usage_2(words, code, cause):
    assert cause in refusal(*words, code=code)


def test_html_without_its_extra_says_what_to_install(credit_model, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "[report]" in refusal("show", credit_model, "--html", "page.html")


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("bmfi ex", ["explain", "export"]), ("bmfi train --voting v", ["vm1", "vm2"])],
)
def test_shell_completion(typed, offered):
    last = str(typed.count(" "))
    env = {"_BMFI_COMPLETE": "bash_complete", "COMP_WORDS": typed, "COMP_CWORD": last}
    result = CliRunner().invoke(group.bmfi, env=env, prog_name="bmfi")
    assert result.stdout.split() == [f"plain,{word}" for word in offered]


@pytest.mark.slow
def test_predict_and_help_import_nothing_heavy():
    run("train", CHURN, "-o", "m.json")
    for words in (["--help"], ["train", "--help"], ["predict", "m.json", CHURN, "--scores"]):
        command = [sys.executable, "-X", "importtime", "-m", "bmfi", *words]
        log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        modules = {line.rpartition("|")[2].strip() for line in log.splitlines()}
        assert "click" in modules
        assert ("numpy" in modules) == (words != ["--help"])
        assert not modules & {"scipy", "pandas", "matplotlib", "sklearn", "rich"}


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
@pytest.mark.parametrize("no_color", ["", "1"])
def test_terminal_shows_progress_and_colour_unless_no_color(no_color):
    start = "import bmfi.cli.stderr as s, bmfi.__main__ as m; s._bar.next_time = 0; m.main()"
    ours, theirs = os.openpty()
    env = os.environ | {"NO_COLOR": no_color, "TERM": "xterm"}
    words = [sys.executable, "-c", start, "train", CHURN]
    seen = b""
    with (
        subprocess.Popen(words, stdout=theirs, stderr=theirs, env=env),
        open(ours, "rb", 0) as screen,
    ):
        os.close(theirs)
        with suppress(OSError):  # Linux reports the end of a terminal as an error
            while data := screen.read(4096):
                seen += data
    assert b"Saved churn-invented.model.json" in seen
    assert (b"Reading churn" in seen, b"\x1b[" in seen) == (not no_color, not no_color)


def test_public_names_resolve():
    assert all(getattr(bmfi, name).__module__.startswith("bmfi.") for name in bmfi.__all__)


def test_wekas_flags_name_the_same_files(credit_model):
    run("train", "-d", "m.json", "-t", CREDIT, "-m", CREDIT_COSTS)
    assert Path("m.json").read_bytes() == credit_model.read_bytes()
    expected = run("predict", "m.json", CREDIT).stdout
    assert run("predict", "-T", CREDIT, "-l", "m.json").stdout == expected
    assert run("predict", CREDIT, "-l", "m.json").stdout == expected


def test_help_has_titled_groups_and_wekas_flags():
    titles = re.findall(r"^(\S.*):$", text := run("train", "--help").stdout, re.MULTILINE)
    assert titles[:4] == ["Options", "Stakes", "Columns", "The card"]
    assert "-t DATA" in text
    assert re.search("-l MODEL.*-T DATA", prose(run("predict", "--help").stdout))


def test_ratio_for_a_saved_model_goes_to_its_own_important_class():
    run("train", CREDIT, "--important", "good", "-o", "m.json")
    matrix = run_json("evaluate", CREDIT, "--model", "m.json", "--ratio", 3)["matrix"]
    assert (matrix["classes"], matrix["benefits"]) == (["good", "bad"], [[3, -1], [-3, 1]])


@pytest.mark.parametrize("name", group.COMMANDS)
def test_short_help_fits_one_screen(name):
    lines = run(name, "-h").stdout.splitlines()
    assert len(lines) < 24 and max(map(len, lines)) <= 80
    assert f"bmfi {name} " in lines[-1]
    flags = [line.split()[:2] for line in lines if line.startswith("  -")]
    if name in ("train", "evaluate", "compare"):
        assert flags[:2] == [["-c,", "--class"], ["--benefit", "FILE"]]
    assert "--config" in run(name, "--help").stdout
