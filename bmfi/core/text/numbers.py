"""Numbers as people and spreadsheets write them."""

import math
import re

# These mean a missing value among numbers and dates, in any letter case.
MISSING_MARKS = ("", "?", "NA", "N/A", "NaN", "null", "#N/A", ".", "\\N", "<NA>", "NaT")
# Databases and spreadsheets write these for no value, so they are missing among labels too.
NULL_MARKS = ("\\N", "#N/A")
DECIMAL_MARKS = {"point": ".", "comma": ","}
PLAIN = re.compile(r"[+-]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?")

_MISSING = {mark.lower() for mark in MISSING_MARKS}
_INFINITE = re.compile(r"[+-]?inf(?:inity)?", re.IGNORECASE | re.ASCII)
# Full-width characters, dashes, narrow spaces and curly apostrophes take their ASCII forms.
_TO_ASCII = {
    **{wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)},
    **dict.fromkeys(map(ord, "\u2212\u2013"), ord("-")),
    **dict.fromkeys(map(ord, "\u00a0\u2009\u202f"), ord(" ")),
    ord("\u2019"): ord("'"),
}
_CURRENCY = re.compile(r"^([(+-]?)[$€£¥₹] ?| ?[$€£¥₹]$")
_PERCENT = re.compile(r" ?[%\uff05](?=[)-]?$)")
# Under each decimal mark, digits may come in groups, as in 1,234.5 or India's 12,34,567.
_GROUPED = {
    mark: re.compile(
        rf"[+-]?[1-9][0-9]{{0,2}}(?P<gap>[{other} '])(?:[0-9]{{2,3}}(?P=gap))*[0-9]{{3}}"
        rf"(?:[{mark}][0-9]*)?"
    )
    for mark, other in (".,", ",.")
}
_WITH_UNIT = re.compile(r"[+-]?[0-9][0-9.,]*+ ?(°?[^\W\d]{1,8})\.?|([A-Z]{3}) [0-9][0-9.,]*+")
# Digits that are masked, as in 918xx, an ordinal, and the letter of a seat or a flat.
_NO_UNIT = re.compile(r"[0-9]+(?:[xX]{2,}|st|nd|rd|th|[A-J])")
_CLOCK = re.compile(
    r"(?:(-?[0-9]{1,6}) days?,? \+?)?(-?)([0-9]{1,6}):([0-5][0-9]):([0-5][0-9](?:\.[0-9]+)?)"
)


def is_missing(text: str) -> bool:
    return text.lower() in _MISSING


def parse_number(text: str, mark: str = ".") -> float | None:
    """`text` as a number with the decimal `mark`; NaN if it means missing; None if neither.

    A percent sign divides by 100, as in a spreadsheet.
    """
    if (mark == "." and PLAIN.fullmatch(text)) or _INFINITE.fullmatch(text):
        return float(text)
    if is_missing(text):
        return math.nan
    if not text.isascii():
        text = text.translate(_TO_ASCII)
    text, percent_signs = _PERCENT.subn("", text, count=1)
    text = _CURRENCY.sub(r"\1", text, count=1)
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    elif text.endswith("-"):
        text = "-" + text[:-1]
    if grouped := _GROUPED[mark].fullmatch(text):
        text = text.replace(grouped["gap"], "")
    if mark == ",":
        if "." in text:
            return None
        text = text.replace(",", ".")
    if not PLAIN.fullmatch(text):
        return None
    if not percent_signs:
        return float(text)
    # Moving the point gives the same float as 0.231 typed out, which dividing may not.
    return float(text) / 100 if "e" in text.lower() else float(text + "e-2")


def is_number(text: str) -> bool:
    """Whether `text` is a number under either decimal mark."""
    if PLAIN.fullmatch(text):
        return True
    if is_missing(text):
        return False
    return parse_number(text) is not None or ("," in text and parse_number(text, ",") is not None)


def reads_both_ways(text: str) -> bool:
    """Whether `text` is one number with a decimal point and another with a decimal comma."""
    with_point, with_comma = parse_number(text, "."), parse_number(text, ",")
    return None not in (with_point, with_comma) and with_point != with_comma and is_number(text)


def has_percent_sign(text: str) -> bool:
    return bool(_PERCENT.search(text))


def unit_of(text: str) -> str | None:
    """The `kg` of `12 kg`, or the `EUR` of `EUR 12`."""
    found = None if _NO_UNIT.fullmatch(text) else _WITH_UNIT.fullmatch(text)
    return (found[1] or found[2]).lower() if found else None


def parse_clock(text: str) -> float | None:
    """A length of time or a time of day in seconds, from 0:07:23 or 2 days 00:07:23."""
    if not (found := _CLOCK.fullmatch(text)):
        return None
    days, minus, hours, minutes, seconds = found.groups()
    within_day = 3600 * int(hours) + 60 * int(minutes) + float(seconds)
    return round(86_400 * int(days or 0) + (-within_day if minus else within_day), 6)
