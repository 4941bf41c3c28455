"""Modes, phases and dates, however they were spelled."""

import re
from datetime import date

from qfsyncd.campaigns.campaign_mode.quest import MODES, PHASES

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_TIME = re.compile(r"(t|,? (at )?)\d{1,2}:\d\d.*")
_PHASE = re.compile(r"(?:phase ?)?([+-]?\d{1,9})(?:\.0*)?(?: ?[(:—–-]? ?([a-z ]+)\)?)?")


def one_line(text: str) -> str:
    return " ".join(text.split())


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def clipped(text: str, most: int = 60) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def mode_of(text: str) -> str | None:
    named = set(words(text)) - {"and", "amp", "n", "mode"}
    return next((mode for mode in MODES if set(words(mode)) == named), None)


def phase_of(text: str) -> int | None:
    """From a number, a name, or both if they agree. A number outside 1 to 6 is returned too."""
    text = one_line(text).casefold()
    by_name = {name.casefold(): number for number, name in PHASES.items()}
    if found := _PHASE.fullmatch(text):
        number = int(found[1])
        return number if by_name.get(found[2], number) == number else None
    return by_name.get(text)


def days_of(text: str) -> list[str]:
    """Each ISO date that `text` can mean: none, one, or two for the likes of 03/02/2026."""
    if len(text) > 60:
        return []
    text = _TIME.sub("", _WEEKDAY.sub("", one_line(text).casefold()))
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", text)
    parts = words(re.sub(r"(?<=\d)(st|nd|rd|th)\b( of)?", "", text))
    if len(parts) != 3:
        return []
    a, b, c = parts
    orders = [(a, b, c)] if re.fullmatch(r"\d{4}", a) else [(c, b, a), (c, a, b)]
    return sorted({day for order in orders if (day := _day(*order))})


def _day(year: str, month: str, day: str) -> str | None:
    named = (number for number, name in enumerate(_MONTHS, 1) if len(month) > 2 and name.startswith(month))
    try:
        found = date(int(year), next(named, 0) or int(month), int(day))
    except (ValueError, OverflowError):
        return None
    return found.isoformat() if len(year) == 4 else None
