"""The checks that the format lacks. Each gives a warning, and none blocks a save."""

import re
from collections.abc import Iterable, Iterator

from qfsyncd.campaigns.campaign_mode.continuity import Key, is_new_quest, keyed
from qfsyncd.campaigns.campaign_mode.front_matter import CREATED, MODE, PHASE, FrontMatter
from qfsyncd.campaigns.campaign_mode.outline import Outline
from qfsyncd.campaigns.campaign_mode.quest import FILE, MODES, PHASES, SECTIONS, Entry, Quest
from qfsyncd.campaigns.campaign_mode.values import clipped, days_of
from qfsyncd.text import count

_GIT_CONFLICT = re.compile(r"^<{7} ", re.MULTILINE)


def oddities(
    quest: Quest, front: FrontMatter, written: dict[str, str], outline: Outline, text: str
) -> Iterator[str]:
    """What is wrong with one version of the file. `written` holds its fields as they were spelled."""
    if _GIT_CONFLICT.search(text):
        yield f"{FILE} has git conflict markers. Finish the merge."
    if front.fault:
        yield f"The front matter of {FILE} {front.fault}."
    for key in (MODE, PHASE, CREATED):
        if not written.get(key) and (front.fields or not front.fault):
            yield f"{FILE} has no `{key}` in its front matter."
        if len({field.value for field in front.fields if field.key == key}) > 1:
            yield f"{FILE} gives `{key}` more than once. The last one counts."
    if quest.mode and quest.mode not in MODES:
        yield f"{FILE} has an unknown mode, '{clipped(quest.mode)}'. Use Grow, Ship or Grow & Ship."
    if written.get(PHASE) and quest.phase not in PHASES:
        yield f"{FILE} has phase '{clipped(written[PHASE])}', which is not a number from 1 to 6."
    if written.get(CREATED) and not quest.created:
        days = days_of(written[CREATED])
        fault = f"could be {' or '.join(days)}" if days else "is not a date"
        yield f"{FILE} has `created: {clipped(written[CREATED])}`, which {fault}. Write it as YYYY-MM-DD."
    present = {section.name for section in outline.sections}
    for name in SECTIONS:
        if name not in present:
            yield f"{FILE} is missing the section '## {name}'."
    for number, entry in enumerate(quest.log, 1):
        if entry.label.startswith(("Guardian", "Dragon")) and entry.kind != "other" and not entry.verdict:
            yield f"Entry {number} of the progress log has no known verdict: {clipped(str(entry))}"
            break


def lost_entries(quest: Quest, earlier: Iterable[tuple[str, Quest]]) -> list[str]:
    """Entries that earlier saves have and the log no longer does. Stops at the quest's start."""
    present = newer_log = keyed(quest.log)
    newer = quest
    lost: dict[Key, tuple[str, Entry]] = {}
    for name, older in earlier:
        if is_new_quest(older, newer):
            break
        older_log = keyed(older.log)
        dropped = older_log.keys() - newer_log.keys()
        if dropped and dropped <= present.keys():
            # An edit that has since been undone: its wording is no loss.
            for key in newer_log.keys() - older_log.keys():
                lost.pop(key, None)
        for key, entry in older_log.items():
            if key not in present:
                lost.setdefault(key, (name, entry))
        if not older.is_blank:
            newer, newer_log = older, older_log
    by_save: dict[str, list[Entry]] = {}
    for name, entry in lost.values():
        by_save.setdefault(name, []).append(entry)
    return [_loss(name, entries) for name, entries in by_save.items()]


def _loss(save: str, entries: list[Entry]) -> str:
    rest = f" and {count(len(entries) - 1, 'other')}" if len(entries) > 1 else ""
    return (
        f"A progress log entry was edited or removed: '{clipped(str(entries[0]), 100)}'{rest}. "
        f"{'They are' if rest else 'It is'} still in {save}."
    )
