"""Everything a user can choose about training and deciding, other than the matrix."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, TypeVar

from bmfi.card.given import GivenBins, plain_bins
from bmfi.core.dataset import Dataset
from bmfi.core.errors import SettingsError
from bmfi.core.messages import listed, option, quoted
from bmfi.core.names import Names, first_repeat
from bmfi.core.options import (
    SWITCH,
    Form,
    Options,
    declare,
    is_several,
    label,
    number,
    number_or_percent,
    one_of,
    pairs,
    several,
    shown,
    whole_number,
)

VOTINGS = ("fitted", "paper", "vm1", "vm2")
MERGE_RULES = ("sf", "sb", "hc")
DIRECTIONS = ("+", "-", "peak", "valley", "auto")
EVERY_FEATURE = "*"  # As a key of `monotone` or `special`, this stands for each numeric feature.
# The settings that shape fitted votes. Published voting refuses them.
FITTED_ONLY = (
    "priors", "monotone", "max_intervals", "max_lines", "max_features", "min_bin", "special",
    "bins", "points", "interactions", "cut_off",
)  # fmt: skip
_PUBLISHED = "Published voting"
_PRIOR_SLACK = 0.0201  # Three shares of 0.33 are close enough to a sum of 1.
_NAMED_CODES = re.compile(r"\s*(.+?)\s*=((?:\s*[-+.0-9][-+.0-9eE]*\s*(?:,|$))+)")
_BARE_AUTO = re.compile(r"(^|,)\s*auto\s*(?=,|$)", re.IGNORECASE)
_Value = TypeVar("_Value")


def count_or_share(value: object) -> int | str | None:
    """A number of rows as an int, a share of them as text such as "10%", or None for neither."""
    text = str(value).replace(" ", "")
    if re.fullmatch(r"[0-9]{1,15}", text):
        return int(text)
    if re.fullmatch(r"[0-9]{0,3}\.?[0-9]{1,15}%", text) and float(text[:-1]) <= 100:
        return text
    return None


def _min_bin(value: object) -> int | str:
    rows = count_or_share(label(value))
    if rows is None or (isinstance(rows, str) and float(rows[:-1]) > 50):
        raise SettingsError(
            f"{shown(value)} is neither a number of rows, such as 50, nor a share of at most half "
            "of them, such as 5%."
        )
    return rows


def _points(value: object) -> str | tuple[float, ...]:
    if isinstance(value, str):
        if value.strip().lower() == "small":
            return "small"
        value = value.split(",")
    numbers = tuple(map(number, parts)) if len(parts := several(value)) == 3 else ()
    if not numbers or abs(numbers[0]) > 1e9 or numbers[1] <= 0 or not 1 <= numbers[2] <= 1e6:
        raise SettingsError(
            "it takes small, or three numbers such as 600,50,20: 600 points at odds of 50 to 1, "
            "and 20 more for each doubling. The odds must be above 0, and the last number from 1 "
            "to 1,000,000."
        )
    return numbers


def _sorted_numbers(values: object) -> tuple[float, ...]:
    return tuple(sorted(set(map(number, several(values)))))


def _special(value: Any) -> dict[str, tuple[float, ...]]:
    if not isinstance(value, Mapping):
        items = several(value)
        is_text = all(isinstance(item, str) for item in items)
        value = _typed_codes(items) if is_text else {EVERY_FEATURE: items}
    codes = pairs(_sorted_numbers, "").plain(value)
    return {} if codes == {EVERY_FEATURE: ()} else codes


def _typed_codes(texts: Sequence[str]) -> dict[str, list[str]]:
    """Each column's codes. Those that are typed for every column hold for the named ones too."""
    codes: dict[str, list[str]] = {}
    for text in texts:
        named = text if "=" in text else f"{EVERY_FEATURE}={text}"
        if _NAMED_CODES.sub("", named):
            raise SettingsError("write numbers, as in months=-9,-8, or just -9,-8.")
        for name, numbers in _NAMED_CODES.findall(named):
            codes.setdefault(name, []).extend(numbers.rstrip(",").split(","))
    return {name: [*own, *codes.get(EVERY_FEATURE, [])] for name, own in codes.items()}


def _monotone(value: object) -> dict[str, str]:
    if isinstance(value, str) or is_several(value):
        value = [_BARE_AUTO.sub(rf"\1{EVERY_FEATURE}=auto", label(text)) for text in several(value)]
    return pairs(one_of(*DIRECTIONS).plain, "income=-,debt=+").plain(value)


def _derive(value: object) -> dict[str, str]:
    """A formula may hold commas, so each text is one feature."""
    if isinstance(value, Mapping):
        found = [(label(name), label(text)) for name, text in value.items()]
    else:
        found = [label(text).partition("=")[::2] for text in several(value)]
    formulas = {name.strip(): text.strip() for name, text in found}
    if not all(formulas) or not all(formulas.values()):
        raise SettingsError("write it as NAME=FORMULA, such as 'load=debt / income'.")
    if (repeat := first_repeat(name.strip() for name, _ in found)) is not None:
        raise SettingsError(f"{quoted(repeat)} is given twice.")
    return formulas


def _interactions(value: object) -> int | str | None:
    text = label(value).strip().lower()
    if text == "auto":
        return text
    if not re.fullmatch(r"[0-9]{1,9}", text):
        raise SettingsError("it takes auto, or the most interactions as a whole number.")
    return int(text) or None


def _merge_rules(value: object) -> tuple[str, ...]:
    rules = [rule.strip() for text in several(value) for rule in label(text).lower().split(",")]
    if rules != ["none"] and not set(rules) <= set(MERGE_RULES):
        raise SettingsError("it takes any of sf, sb and hc, or none.")
    return tuple(rule for rule in MERGE_RULES if rule in rules)


def _limit(value: object) -> int | str:
    return int(value) if isinstance(value, Integral) else label(value)


def _amount(value: object) -> float:
    if not 0 <= (amount := number(value)) <= 1e150:
        raise SettingsError(f"the amount is {amount:g}; it must be 0 or more, and below 1e150.")
    return amount


def _cut_off(value: object) -> tuple[float, ...]:
    if isinstance(value, str):
        if value.strip().lower() == "none":
            return ()
        # This must not be taken for the two numbers 0 and 25.
        if re.fullmatch(r"\s*0,[0-9]+\s*", value):
            raise SettingsError("write a probability with a decimal point, as in 0.25.")
        value = value.split(",")
    numbers = sorted(
        map(number_or_percent, () if isinstance(value, dict) and not value else several(value))
    )
    if len(numbers) > 2 or len(set(numbers)) < len(numbers):
        raise SettingsError("it takes one number, or two different ones such as 540,580.")
    return tuple(numbers)


def _dict_or_file(each: Any) -> Form:
    return replace(pairs(each, "FILE"), repeatable=False, file="read")


@dataclass(frozen=True, kw_only=True)
class StakeSettings(Options):
    """The settings that turn a card's scores into actions. A trained model can take new ones."""

    topic = "Stakes"

    important: str | None = declare(
        Form(label, "CLASS"), "The class that matters.  [default: the one with most at stake]"
    )
    priors: Mapping[str, float] | None = declare(
        pairs(number_or_percent, "CLASS=SHARE,..."),
        "How the classes are mixed in use, if not as in training. `none` lifts a model's.",
    )
    limits: Mapping[str, int | str] = declare(
        pairs(_limit, "ACTION=N"),
        "Give an action to at most N rows, or N% of them. `none` lifts a model's limits.",
        default={},
    )
    budgets: Mapping[str, float] = declare(
        pairs(_amount, "ACTION=AMOUNT"),
        "Spend at most AMOUNT on an action. `none` lifts a model's budgets.",
        default={},
    )
    spend: str | None = declare(
        Form(label, "COLUMN"), "What the action under {budgets} costs for each row."
    )
    per: str | None = declare(
        Form(label, "COLUMN"),
        "Limits and budgets hold within each value of this column, such as a month.",
    )
    cut_off: tuple[float, ...] = declare(
        Form(_cut_off, "SCORE"),
        "Change the action at these points, or at this probability of the important class. Two "
        "numbers if a third action lies between. `none` lifts a model's.",
        default=(),
    )


@dataclass(frozen=True, kw_only=True)
class CardSettings(Options):
    """The settings that shape the card, and so apply in training alone."""

    topic = "The card"

    max_lines: int | None = declare(
        whole_number(2), "The most lines (ranges or groups of labels) that the model may have."
    )
    max_features: int | None = declare(whole_number(1), "The most features that it may use.")
    max_intervals: int | None = declare(
        whole_number(2), "The most intervals for a numeric feature."
    )
    min_bin: int | str | None = declare(
        Form(_min_bin, "N|N%"), "The fewest rows in a range or a group of labels."
    )
    points: str | tuple[float, float, float] | None = declare(
        Form(_points, "SCALE"),
        "Whole points: small, or 600,50,20 for 600 at odds of 50 to 1 and 20 more for each "
        "doubling.",
    )
    derive: Mapping[str, str] = declare(
        Form(_derive, "NAME=FORMULA", repeatable=True),
        "A feature computed from numeric columns, such as 'load=debt / income'.",
        default={},
    )
    special: Mapping[str, Sequence[float]] = declare(
        Form(_special, "COLUMN=-9,-8", repeatable=True),
        "Codes that get lines of their own. Without COLUMN=, in every numeric column.",
        default={},
    )
    monotone: Mapping[str, str] = declare(
        Form(_monotone, "FEATURE=+|-,...", repeatable=True),
        "Votes for the important class only rise (+) or fall (-) with the feature, or turn once "
        "(peak, valley). `auto` follows each feature's own rates.",
        default={},
    )
    bins: Mapping[str, GivenBins] = declare(
        _dict_or_file(plain_bins),
        "Your own lines, with any points and reasons. `bmfi export` writes such a file.",
        default={},
    )
    interactions: int | str | None = declare(
        Form(_interactions, "auto|N"),
        "Add lines with two or three conditions: as the evidence supports, or at most N.",
    )
    feature_costs: Mapping[str, float] | None = declare(
        _dict_or_file(_amount), "A feature,cost file. Keeps the features that pay for themselves."
    )
    voting: str = declare(
        one_of(*VOTINGS, metavar="METHOD"),
        "fitted, or the published paper, vm1 or vm2.",
        default="fitted",
        topic=_PUBLISHED,
    )
    generalize: tuple[str, ...] | None = declare(
        Form(_merge_rules, "RULES"), "The merge rules: any of sf,sb,hc, or none.", topic=_PUBLISHED
    )
    unscaled: bool = declare(
        SWITCH,
        "Leave the votes unscaled, as the paper's equations have them.",
        default=False,
        topic=_PUBLISHED,
    )


@dataclass(frozen=True, kw_only=True)
class Settings(CardSettings, StakeSettings):
    """How to train and decide. Each field is the command-line option of the same name.

    In `monotone` and `special`, the key "*" stands for every numeric feature that is not named.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "priors", self.priors or None)
        if self.voting == "fitted":
            if self.generalize is not None or self.unscaled:
                raise SettingsError(
                    f"{option('unscaled' if self.unscaled else 'generalize')} is for published "
                    f"voting. Add {option('voting', 'paper')}, vm1 or vm2."
                )
        elif given := [name for name in FITTED_ONLY if name in self.given()]:
            raise SettingsError(
                f"For {' and '.join(map(option, given))} you need fitted votes: published votes "
                "are not probabilities, and their intervals follow the paper. Use "
                f"{option('voting', 'fitted')}."
            )

    def least_rows(self, rows: float) -> float:
        """The fewest rows in a range or group, where training has so many."""
        if isinstance(self.min_bin, str):
            return float(self.min_bin[:-1]) / 100 * rows
        return self.min_bin or 0


def by_name(
    parameter: str, given: Mapping[str, _Value], known: Sequence[str], what: str
) -> dict[str, _Value]:
    """`given` with its keys spelled and ordered as in `known`."""
    names, found = Names(known), {}
    for name, value in given.items():
        if (position := names.find(name)) is None:
            raise SettingsError(
                f"{option(parameter)}: {quoted(name)} is not {what}. {names.advice(name)}"
            )
        if position in found:
            raise SettingsError(f"{option(parameter)} names {quoted(name)} twice. Keep one.")
        found[position] = value
    return {known[position]: found[position] for position in sorted(found)}


def own_or_common(given: Mapping[str, _Value], name: str) -> _Value | None:
    """A feature's value in `monotone` or `special`: its own, or else that for every feature."""
    return given.get(name, given.get(EVERY_FEATURE))


def for_numeric_features(
    parameter: str, given: Mapping[str, _Value], data: Dataset, dates_too: bool
) -> dict[str, _Value]:
    """The value for each feature that is named, and the one for every other, if there is one."""
    named = {name: value for name, value in given.items() if name != EVERY_FEATURE}
    checked = by_name(parameter, named, data.feature_names, "a feature")
    for name in checked:
        kind = data.table[name].kind
        if kind == "nominal" or (kind == "date" and not dates_too):
            holds = "labels" if kind == "nominal" else "dates"
            raise SettingsError(
                f"{option(parameter)} needs numeric features; {quoted(name)} has {holds}."
            )
    if EVERY_FEATURE in given:
        checked[EVERY_FEATURE] = given[EVERY_FEATURE]
    return checked


def checked_priors(
    priors: Mapping[str, float] | None, classes: Sequence[str], class_weights: Sequence[float]
) -> dict[str, float] | None:
    if priors is None:
        return None
    priors = by_name("priors", priors, classes, "a class")
    if absent := [name for name in classes if name not in priors]:
        raise SettingsError(
            f"{option('priors')} has no share for {listed(absent)}. Give one for each class."
        )
    for (name, share), weight in zip(priors.items(), class_weights, strict=True):
        if not share >= 0:
            raise SettingsError(
                f"{option('priors')}: {quoted(name)} is {share}; a share cannot be negative."
            )
        if share > 0 and weight == 0:
            raise SettingsError(
                f"{option('priors')}: {quoted(name)} has no rows, so its share must be 0."
            )
    if not abs((total := sum(priors.values())) - 1) <= _PRIOR_SLACK:
        raise SettingsError(f"{option('priors')} must sum to 1, but they sum to {total:g}.")
    return {name: float(share) for name, share in priors.items()}


def checked_limits(limits: Mapping[str, int | str], actions: Sequence[str]) -> dict[str, int | str]:
    """Each limit as a count, or as text such as "10%"."""
    checked: dict[str, int | str] = {}
    for action, given in by_name("limits", limits, actions, "an action").items():
        if (limit := count_or_share(given)) is None:
            raise SettingsError(
                f"{option('limits')}: {quoted(str(given))} for {quoted(action)} is neither a "
                "number of rows, such as 100, nor a share of them, such as 10%."
            )
        checked[action] = limit
    return checked


def checked_per(settings: Settings) -> str | None:
    if settings.per is None or settings.per.lower() == "none":
        return None
    if not (settings.limits or settings.budgets):
        raise SettingsError(f"{option('per')} goes with {option('limits')} or {option('budgets')}.")
    return settings.per


def checked_budgets(
    budgets: Mapping[str, float], spend: str | None, actions: Sequence[str]
) -> dict[str, float]:
    if budgets and spend is None:
        raise SettingsError(
            f"{option('budgets')} needs {option('spend')}, the column that holds each row's price."
        )
    if spend is not None and not budgets:
        raise SettingsError(f"{option('spend')} goes with {option('budgets')}.")
    return by_name("budgets", budgets, actions, "an action")
