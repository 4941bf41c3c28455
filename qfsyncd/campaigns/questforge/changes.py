"""What happened between two saves, in the player's terms."""

from collections.abc import Iterator

from qfsyncd.campaigns.base import Change, View
from qfsyncd.campaigns.lines import changed_lines
from qfsyncd.campaigns.questforge import mechanics
from qfsyncd.campaigns.questforge.rules import GAME_STATE, JOURNAL
from qfsyncd.saveset.identity import differing
from qfsyncd.saveset.paths import is_litter, segment_order
from qfsyncd.text import count


def is_secret(path: str) -> bool:
    return path != JOURNAL and (not path.startswith("characters/") or is_litter(path))


def reading_order(path: str) -> tuple[bool, bool, bool, list[str]]:
    return path != GAME_STATE, path != JOURNAL, is_secret(path), segment_order(path)


def between(before: View, after: View, *, spoilers: bool) -> Iterator[Change]:
    for path in sorted(differing(before.files, after.files), key=reading_order):
        verb = "added" if path not in before.files else "changed" if path in after.files else "removed"
        if path == GAME_STATE and verb != "removed":
            old, new = mechanics.read(before.read(path)), mechanics.read(after.read(path))
            events = list(mechanics.events(old, new)) if old and new else []
            yield from (Change(path, event) for event in events)
            if events and not spoilers:
                continue
        shown = spoilers or not is_secret(path)
        lines = changed_lines(before.read(path) or b"", after.read(path) or b"") if shown else ()
        yield Change(path, _headline(path, verb, lines), lines)


def _headline(path: str, verb: str, lines: tuple[str, ...]) -> str:
    if path == JOURNAL and (new := sum(line[0] == "+" for line in lines)):
        return f"Journal: {count(new, 'new line')}"
    if path != JOURNAL and not is_secret(path):
        return f"Character sheet {path.removeprefix('characters/')} {verb}"
    return f"{path} {verb}"
