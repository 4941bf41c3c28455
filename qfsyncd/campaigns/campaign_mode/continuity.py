"""How two versions of `quest.md` relate. A quest has no ID, so its content must tell."""

from collections import Counter
from collections.abc import Iterable

from qfsyncd.campaigns.campaign_mode.quest import Entry, Quest
from qfsyncd.campaigns.campaign_mode.values import words

Key = tuple[str, str | None, int]  # the wording, the date, and which repeat of them this is

_TYPOGRAPHY = str.maketrans("“”„‘’—–―‒−", '"""\'\'-----', "*_`")


def keyed(log: Iterable[Entry]) -> dict[Key, Entry]:
    """Entries by what they say, so that reformatting the file edits none of them."""
    seen: Counter[tuple[str, str | None]] = Counter()
    found = {}
    for entry in log:
        said = _wording(entry), entry.date
        seen[said] += 1
        found[*said, seen[said]] = entry
    return found


def only_in(first: Quest, second: Quest) -> list[Entry]:
    other = keyed(second.log)
    return [entry for key, entry in keyed(first.log).items() if key not in other]


def is_new_quest(old: Quest, new: Quest) -> bool:
    """Whether `new` is another quest, and not `old` continued, reworded or damaged."""
    if old.is_blank or new.is_blank:
        return False
    other_story = _unlike(old.narrative, new.narrative)
    if other_story and _unlike(" ".join(old.criteria), " ".join(new.criteria)):
        return True
    if not _own_words(old).isdisjoint(_own_words(new)):
        return False
    # No entry ties the two together. A narrative that was merely cut short is damage, not a new story.
    retold = not old.narrative.startswith(new.narrative)
    redated = bool(old.created and new.created and old.created != new.created)
    if 0 < len(new.log) < len(old.log):
        return retold or redated or (new.phase == 1 and (old.phase or 0) > 1)
    return other_story or (retold and redated)


def has_ended(old: Quest, new: Quest) -> bool:
    """Whether `old` was replaced, deleted, or overwritten with something that is no quest."""
    return not old.is_blank and (new.is_blank or is_new_quest(old, new))


def _wording(entry: Entry) -> str:
    text = f"{entry.verdict} {entry.reason}" if entry.verdict else f"{entry.label} {entry.text}"
    return text.translate(_TYPOGRAPHY).replace("--", "-").casefold()


def _own_words(quest: Quest) -> set[str]:
    """The entries that another quest would not have too, unlike "Quest defined" or a bare "Approved"."""
    return {
        _wording(entry)
        for entry in quest.log
        if entry.kind != "phase" and (entry.reason or not entry.verdict)
    }


def _unlike(first: str, second: str) -> bool:
    """Whether at most half of the shorter text's words are in the other."""
    ours, theirs = set(words(first)), set(words(second))
    return bool(ours and theirs) and 2 * len(ours & theirs) <= min(len(ours), len(theirs))
