"""Saving: adopting the game's commits, and making saves of our own."""

import uuid
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from qfsyncd import system
from qfsyncd.campaigns.base import View
from qfsyncd.campaigns.folder import Scan
from qfsyncd.campaigns.writing import swap_manifest
from qfsyncd.errors import Moved
from qfsyncd.history.entry import Entry
from qfsyncd.saveset import manifest, revision
from qfsyncd.saveset.identity import Files
from qfsyncd.saveset.manifest import Document, Save
from qfsyncd.sync import apply, keep, policy
from qfsyncd.sync.campaign import Campaign
from qfsyncd.sync.look import Listed, Look, emptied, missing, read_listed, relation
from qfsyncd.sync.state import Local

Result = TypeVar("Result")
_ATTEMPTS = 5


class Step(NamedTuple):
    look: Look | None  # None: the folder is missing
    again_in: float | None = None


def retrying(attempt: Callable[[], Result]) -> Result:
    """Start again when something moves under us, a few times."""
    for _ in range(_ATTEMPTS - 1):
        try:
            return attempt()
        except Moved:
            continue
    return attempt()


def step(campaign: Campaign, activity: policy.Activity, on_save: Callable[[Entry], None]) -> Step:
    """One look by the daemon, under the autosave policy. `on_save` hears of each save once it is durable."""

    def adopted(entry: Entry | None) -> None:
        if activity.started:
            activity.saw_commit(system.elapsed())
        if entry:
            on_save(entry)

    with campaign.lock("folder"):
        look = catch_up(campaign, adopted)
        if look is None:
            return Step(None)
        timing = activity.observe(look.fingerprint, system.elapsed())
        decision = policy.decide(look.facts, timing, campaign.settings)
        if decision.action == "save":
            on_save(make_save(look))
        elif decision.action == "draft":
            notes = {"commit": "mid-turn", "user": "autosave is off", "quiet": "still changing"}
            keep.keep_draft(look, notes.get(decision.waiting_for) or ("held" if look.hold else "invalid"))
        if decision.action != "nothing" or not decision.waiting_for:
            activity.caught_up()
        if decision.waiting_for != "quiet":
            _note_trouble(look)
        return Step(look, decision.again_in)


def save(campaign: Campaign, *, force: bool = False, media: Files | None = None) -> Entry | None:
    """Save at once. Returns the new save, or None if history already had the folder as it is.

    With `media`, the save must list exactly that media: none for the `canonical` profile.
    """
    made: list[Entry | None] = [None]
    wanted = {} if force else media

    def attempt() -> None:
        look = catch_up(campaign, lambda entry: made.append(entry or made[-1]))
        if look is None:
            raise missing(campaign)
        if trouble := (look.problem if force else look.trouble):
            keep.keep_draft(look, "held" if look.hold else "invalid")
            _note_trouble(look)
            raise trouble
        if force and look.hold:
            made.append(_accept(look))
        elif look.changed or (look.head and wanted is not None and look.head.media != wanted):
            made.append(make_save(look, media or None))
        else:
            _note_trouble(look)

    with campaign.lock("folder"):
        retrying(attempt)
    return made[-1]


def drop_media(campaign: Campaign) -> None:
    """Follow a `complete` save with a canonical one of the same files, whatever the folder holds now."""
    with campaign.lock("folder"):
        look = catch_up(campaign)
        if (
            look
            and look.head
            and look.head.media
            and look.relation == "same"
            and look.head.pair == look.state.tip
        ):
            head, root = look.head, str(campaign.root)
            made = revision.next_save(
                look.listed.document, head.files, head.position, when=system.now(), root=root
            )
            _commit(look, made)


def keep_present_state(campaign: Campaign) -> None:
    """For `add`: history gets the folder as it is, and the folder gets nothing."""

    def attempt() -> None:
        look = catch_up(campaign)
        if look and look.changed and not (campaign.kind.manifest_in_folder or look.trouble):
            make_save(look)
        elif look:
            keep.keep_draft(look, "as it was when added")

    with campaign.lock("folder"):
        retrying(attempt)


def catch_up(
    campaign: Campaign, on_commit: Callable[[Entry | None], None] = lambda entry: None
) -> Look | None:
    """Under the folder lock: finish what a crash left, take in the game's commit, then scan."""
    apply.finish_interrupted(campaign)
    state = campaign.local()
    listed = read_listed(campaign, state)
    committed = listed.save
    found = relation(campaign, state, listed)
    head = campaign.saved(state.head)
    if committed and (found == "forward" or (found == "same" and not (head and head.pair == committed.pair))):
        entry = _adopt(campaign, state, committed, head)
        if entry or found == "forward":
            on_commit(entry)
    scan = campaign.folder.scan()
    if scan is None:
        return None
    apply.clear_temporaries(campaign, scan)
    return Look(campaign, state, listed, scan)


def make_save(look: Look, media: Files | None = None) -> Entry:
    campaign, listed = look.campaign, look.listed
    made = revision.next_save(
        listed.document or new_document(str(uuid.uuid4())),
        look.files,
        look.position(),
        when=system.now(),
        root=str(campaign.root),
        media=media,
        also_after=look.own_line() if look.relation != "stranger" else (),
    )
    keep.keep_files(campaign, look.view, look.head.files if look.head else {})
    return _commit(look, made)


def _commit(look: Look, made: Save) -> Entry:
    campaign, listed = look.campaign, look.listed
    write_manifest(campaign, listed, made)
    with campaign.writing():
        entry = keep.add_save(campaign, made, "qfsyncd")
        keep.advance(campaign, look.state, entry, listed.save.lineage if listed.save else ())
    return entry


def new_document(campaign_id: str) -> Document:
    return {"schemaVersion": manifest.SCHEMA, "campaignId": campaign_id}


def write_manifest(campaign: Campaign, old: Listed, new: Save, data: bytes | None = None) -> None:
    if campaign.kind.manifest_in_folder:
        data = data or revision.render(new.document)
        swap_manifest(campaign.root / campaign.kind.manifest_name, old.data, data)
        campaign.parsed = data, new.document, new


def _adopt(campaign: Campaign, state: Local, committed: Save, head: Save | None) -> Entry | None:
    """Take the game's save as it is, reading only what it changed. If that is gone, take its lineage."""
    known = head.files if head else {}
    with campaign.writing():
        try:
            keep.keep_files(campaign, View(committed.files, campaign.folder.load), known)
            whole = campaign.kind.problem(campaign.view(committed), revision.as_saved(committed)) is None
        except (Moved, OSError):
            whole = False
        if not whole:
            campaign.history.lineage.add(committed.lineage)
            state.campaign_id, state.tip = committed.campaign_id, committed.pair
            campaign.store(state)
            return None
        before = campaign.history.files(state.sound) if state.sound else {}
        sound = not (state.interrupted or emptied(campaign, before, Scan(dict(committed.files))))
        entry = keep.add_save(campaign, committed, "game")
        keep.advance(campaign, state, entry, (), sound=sound)
        return entry


def _accept(look: Look) -> Entry:
    """End a hold by taking the folder as it is."""
    campaign, state, listed = look.campaign, look.state, look.listed.save
    with campaign.writing():
        if state.sound:
            campaign.history.update(state.sound, protected=True)
        if look.relation == "stranger" and listed and listed.files == look.files:
            keep.keep_files(campaign, look.view, {})
            entry = keep.add_save(campaign, listed, "game")
            keep.advance(campaign, state, entry, ())
            return entry
        if not look.changed and (head := campaign.history.entry(state.head)):
            keep.advance(campaign, state, head, ())
            return head
    return make_save(look)


def _note_trouble(look: Look) -> None:
    state = look.campaign.local()
    state.trouble = look.trouble.cause if look.trouble else ""
    look.campaign.store(state)
