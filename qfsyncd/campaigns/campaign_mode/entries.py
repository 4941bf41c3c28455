"""List items, and the progress-log entries that they hold."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from qfsyncd.campaigns.campaign_mode import quest
from qfsyncd.campaigns.campaign_mode.outline import RULE, Line
from qfsyncd.campaigns.campaign_mode.quest import Entry
from qfsyncd.campaigns.campaign_mode.values import days_of, one_line, words

# A long dash is a marker only before bold text: otherwise it is the separator, wrapped onto a new line.
MARKER = re.compile(r"(\s*)(?:[-*+]\s+|[•◦▪·]\s*|\(?\d{1,6}[.)]\s+|(?:[—–]\s*|[-+]|\d{1,6}[.)])(?=\*\*))")
_SUBHEADING = re.compile(r"\s*#{1,6}\s")
_EMPHASIS = re.compile(r"(\*\*|__|[*_`])(.{1,200}?)\1")
_SEPARATOR = re.compile(r" -+ | ?(?:[—–―‒−]|--+) ?|: ")
_LEADING_SEPARATOR = re.compile(r"(?::? ?(?:[—–―‒−]|-+)|:)? ?")
_DATE = re.compile(r"[(\[]([^()\[\]]{6,60})[)\]][.*_]{0,3}$")
_PHASE = re.compile(r"phase (\d{1,3})(?: \w+){0,3}? (complete|completed|skipped)")
_GUARDIAN = re.compile(r"(?i)[\W_]*(?:(conditional(?:ly)?[ -]approv(?:al|ed))|(approved)|blocked)(?![a-z])")
_DRAGON = re.compile(r'(?i)(?:(?!\bnot\b)[^:"“]){0,100}?(?<![a-z])(?:(slain)|prevail(?:s|ed))(?![a-z])')
_QUOTES = ('""', "“”", "''", "‘’", "„“", "«»")


@dataclass
class Item:
    indent: int
    parts: list[str]  # its lines, without the marker
    end: int


def items_of(lines: list[Line], opens: Callable[[str], bool] = lambda text: False) -> list[Item]:
    """Wrapped lines and nested bullets join their item, unless `opens` knows them for the start of one."""
    items: list[Item] = []
    current: Item | None = None
    gap = False
    for line in lines:
        if not line.text.strip():
            gap = True
            continue
        text = line.text.expandtabs(4)
        indent = len(text) - len(text.lstrip())
        marker = MARKER.match(text)
        body = one_line(text[marker.end() :] if marker else text)
        inside = current is not None and indent >= current.indent + 2
        if line.literal or RULE.fullmatch(text) or _SUBHEADING.match(text):
            if current and inside:
                current.end = line.end
            else:
                current = None
        elif (marker and not inside) or opens(body):
            current = Item(indent, [body], line.end)
            items.append(current)
        elif current and (inside or not gap):
            current.parts.append(one_line(text))
            current.end = line.end
        else:
            current = None
        gap = False
    return [item for item in items if any(item.parts)]


def log_items(lines: list[Line]) -> list[Item]:
    return items_of(lines, lambda text: text.startswith(("**", "__")) and entry_of([text]).kind != "other")


def entry_of(parts: list[str]) -> Entry:
    said, date = _without_date(parts)
    label, text = _split(re.sub(r"^\[[ xX]\] ", "", said))
    name = " ".join(words(label))
    if closed := _PHASE.fullmatch(name):
        ending = "skipped" if closed[2] == "skipped" else "complete"
        return Entry("phase", f"Phase {int(closed[1])} {ending}", text, date, phase=int(closed[1]))
    if name == "progress":
        return Entry("progress", "Progress", text, date)
    # A profile renames its character in the log too, so only the last word is certain.
    if name.endswith("checkpoint") or name == "guardian":
        label = "Guardian checkpoint" if name == "guardian checkpoint" else label
        if found := _GUARDIAN.match(text):
            verdict = quest.CONDITIONAL if found[1] else quest.APPROVED if found[2] else quest.BLOCKED
            return Entry("guardian", label, text, date, None, verdict, _reason(text[found.end() :]))
        return Entry("guardian", label, text, date)
    if name.endswith("confrontation") or name == "dragon":
        label = "Dragon confrontation" if name == "dragon confrontation" else label
        if found := _DRAGON.match(text):
            verdict = quest.SLAIN if found[1] else quest.PREVAILS
            return Entry("dragon", label, text, date, None, verdict, _reason(text[found.end() :]))
        return Entry("dragon", label, text, date)
    return Entry("other", label, text, date)


def _without_date(parts: list[str]) -> tuple[str, str | None]:
    """The date is the bracket that ends the entry, or ends the last line above its notes."""
    whole = " ".join(parts).strip()
    end = len(whole)
    for part in reversed(parts):
        found = _DATE.search(whole, max(0, end - 70), max(0, end))
        if found and len(days := days_of(found[1])) == 1:
            return one_line(whole[: found.start()] + whole[end:]), days[0]
        end -= len(part) + 1
    return whole, None


def _split(said: str) -> tuple[str, str]:
    if bold := _EMPHASIS.match(said):
        label, rest = bold[2], said[bold.end() :].lstrip("*_ ")
        # The bold may run on over the verdict.
        if (inner := _SEPARATOR.search(label)) and inner.end() < len(label):
            return label[: inner.start()], label[inner.end() :] + said[bold.end() :]
        separator = _LEADING_SEPARATOR.match(rest)
        return label.strip("*_: —–-"), rest[separator.end() if separator else 0 :]
    if separator := _SEPARATOR.search(said, 0, 80):
        return said[: separator.start()], said[separator.end() :]
    return (said, "") if _PHASE.fullmatch(said.casefold()) else ("", said)


def _reason(rest: str) -> str:
    rest = rest.lstrip("*_:.,!—–- ")
    return rest[1:-1] if len(rest) > 1 and rest[0] + rest[-1] in _QUOTES else rest
