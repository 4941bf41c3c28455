"""History in the player's terms: naming entries, the log, differences and pins."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from qfsyncd import system
from qfsyncd.campaigns.base import EMPTY, Change, Summary, View
from qfsyncd.errors import Damaged, Invalid
from qfsyncd.history.entry import Entry
from qfsyncd.sync import when
from qfsyncd.sync.campaign import Campaign
from qfsyncd.sync.look import Look

_EARLIER_VERSIONS = 200


def find(campaign: Campaign, wanted: str) -> Entry:
    """By revision on our own line, by an `id` from the log, or by a time."""
    history, text = campaign.history, wanted.strip().lower()
    if re.fullmatch("[0-9]{1,15}", text):
        found, what = history.first("own AND revision = ?", int(text)), f"revision {text}"
    elif re.fullmatch("[sd][0-9]{1,15}", text):
        found, what = history.entry(int(text[1:])), f"entry {text}"
        found = found if found and found.id == text else None
    elif (moment := when.parse(wanted, system.now())) is not None:
        saves = history.entries("own")
        found = next((entry for entry in saves if _saved_time(entry) <= moment), None)
        what = f"save from {datetime.fromtimestamp(max(moment, 0)):%Y-%m-%d %H:%M} or before"
    else:
        raise Invalid(
            f"'{wanted}' is not a revision, an id or a time.",
            f"Give one from `qfsyncd log {campaign.ref}`, a date, or a time such as '2 hours ago'.",
        )
    if found is None:
        raise Invalid(
            f"The history of {campaign.name} has no {what}.",
            f"`qfsyncd log {campaign.ref}` lists what it has.",
        )
    return found


def previous(campaign: Campaign, entry: Entry) -> Entry | None:
    """The save that this entry is best compared with."""
    if entry.parted and not entry.own:
        return campaign.history.first("own AND revision <= ?", entry.parted)
    return campaign.history.first("own AND (rank, seq) < (?, ?)", entry.rank, entry.seq)


def changes(
    campaign: Campaign, before: Entry | None, after: Entry, *, spoilers: bool = False
) -> list[Change]:
    if before is None:
        return campaign.kind.changes(
            EMPTY, View(campaign.history.files(after.seq), campaign.load), spoilers=spoilers
        )
    old, new = (View(files, campaign.load) for files in campaign.history.difference(before.seq, after.seq))
    found = campaign.kind.changes(old, new, spoilers=spoilers)
    if campaign.kind.manifest_in_folder and after.scene and before.scene != after.scene:
        found.insert(0, Change("", f"Scene: {summary(campaign, after).headline}"))
    return found


def from_folder(present: Look, entry: Entry, *, spoilers: bool = False) -> list[Change]:
    """What would change if the folder, unsaved play and all, became `entry`."""
    campaign = present.campaign
    files = campaign.history.files(entry.seq)
    old = View(dict(present.files.items() - files.items()), present.view.load)
    new = View(dict(files.items() - present.files.items()), campaign.load)
    return campaign.kind.changes(old, new, spoilers=spoilers)


def summary(campaign: Campaign, entry: Entry) -> Summary:
    return campaign.kind.summary(campaign.view_at(entry.seq), (entry.session, entry.scene))


def describe(campaign: Campaign, entry: Entry, *, spoilers: bool = False) -> dict[str, Any]:
    """An entry as `log --json` gives it."""
    try:
        before = previous(campaign, entry)
        told = changes(campaign, before, entry, spoilers=spoilers) if before else []
        place = summary(campaign, entry)
    except Damaged as error:
        told, place = [Change("", str(error))], Summary("damaged")
    return place.details | {
        "id": entry.id,
        "revision": entry.revision,
        "saveId": entry.save_id,
        "savedAt": entry.saved_at,
        "draft": entry.draft,
        "summary": place.headline,
        "origin": entry.origin,
        "device": entry.device or None,
        "note": entry.note or None,
        "otherSide": not (entry.own or entry.draft),
        "milestone": entry.milestone or None,
        "pinned": bool(entry.pin),
        "pin": entry.pin or None,
        "changes": [as_json(change) for change in told],
    }


def as_json(change: Change) -> dict[str, Any]:
    return {"path": change.path or None, "text": change.text, "lines": list(change.lines)}


def log(
    campaign: Campaign, *, limit: int = -1, offset: int = 0, spoilers: bool = False
) -> list[dict[str, Any]]:
    """Newest first."""
    entries = campaign.history.entries(limit=limit, offset=offset)
    return [describe(campaign, entry, spoilers=spoilers) for entry in reversed(entries)][::-1]


def earlier_views(campaign: Campaign) -> Iterator[tuple[str, View]]:
    """Past saves in which a vital file changed, newest first."""
    for seq in campaign.history.touching(campaign.kind.vital_files, _EARLIER_VERSIONS):
        # The newest save that still has that version: the entry itself may be the draft that came before it.
        entry = campaign.history.first(
            "own AND seq = (SELECT min(seq) FROM entries WHERE own AND seq >= ?)", seq
        )
        if entry:
            yield entry.name, campaign.view_at(entry.seq)


def pin(campaign: Campaign, entry: Entry, label: str | None) -> None:
    """None unpins."""
    with campaign.lock("folder"):
        campaign.history.update(find(campaign, entry.id).seq, pin=label or "")


def _saved_time(entry: Entry) -> float:
    try:
        return datetime.fromisoformat(entry.saved_at).timestamp()
    except (ValueError, OverflowError):
        return entry.kept_at
