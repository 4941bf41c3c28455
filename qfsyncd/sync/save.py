"""Saving: adopting the game's commits and making our own, at once or under the autosave policy."""

import uuid
from collections.abc import Callable
from typing import NamedTuple

from qfsyncd import system
from qfsyncd.campaigns import writing
from qfsyncd.campaigns.base import View
from qfsyncd.campaigns.folder import Scan
from qfsyncd.history.entry import Entry, Reason
from qfsyncd.history.sync_state import Local
from qfsyncd.problems import ConcurrentChange, Damaged, Held, Invalid
from qfsyncd.saveset import manifest, paths, revision
from qfsyncd.saveset.identity import Blob, Files
from qfsyncd.saveset.manifest import Document, Save
from qfsyncd.sync import checkout, policy, snapshot, story
from qfsyncd.sync.attachments.keep import keep
from qfsyncd.sync.cache import Parsed, RecentSave
from qfsyncd.sync.campaign import Campaign, retrying
from qfsyncd.sync.report import Shown
from qfsyncd.sync.worktree import (
    Listed,
    WorktreeState,
    emptied,
    missing,
    read_listed,
    relation,
    require_as_shown,
)

# By what the autosave policy is waiting for.
_DRAFT_REASONS: dict[str, Reason] = {
    "user": "autosave-off",
    "quiet": "still-changing",
    "commit": "mid-turn",
    "turn": "mid-turn",
}


def save_folder(
    campaign: Campaign, *, force: bool = False, media: Files | None = None, shown: Shown | None = None
) -> Entry | None:
    """Save the folder now, and return the newest save that this added to history, if any."""
    made: list[Entry | None] = [None]
    wanted = {} if force else media

    def attempt() -> None:
        worktree = catch_up(campaign, lambda entry: made.append(entry or made[-1]))
        if worktree is None:
            raise missing(campaign)
        require_as_shown(worktree, shown)
        if trouble := (worktree.problem if force else worktree.trouble):
            snapshot.keep_draft(worktree, "held" if worktree.hold else "invalid")
            remember_trouble(worktree)
            raise trouble
        if force and worktree.hold:
            made.append(_accept(worktree))
        elif worktree.changed or (worktree.head and wanted is not None and worktree.head.media != wanted):
            made.append(make_save(worktree, media or None))
        else:
            remember_trouble(worktree)

    with campaign.lock("folder"):
        retrying(attempt)
    return made[-1]


def drop_media(campaign: Campaign) -> None:
    """Make a canonical save of a `complete` one's files, whatever the folder holds now."""
    with campaign.lock("folder"):
        worktree = catch_up(campaign)
        if worktree is None or worktree.relation != "same":
            return
        head = worktree.head
        if head and head.media and head.pair == worktree.local.latest_revision:
            made = revision.next_save(
                worktree.listed.document,
                head.files,
                head.position,
                when=system.now(),
                root=str(campaign.root),
            )
            _commit(worktree, made)


def keep_present_state(campaign: Campaign) -> None:
    """Keep the folder in history as it is, without writing to it. This is for `add`."""

    def attempt() -> None:
        worktree = catch_up(campaign)
        if worktree and worktree.changed and not (campaign.kind.manifest_in_folder or worktree.trouble):
            make_save(worktree)
        elif worktree:
            snapshot.keep_draft(worktree, "added")

    with campaign.lock("folder"):
        retrying(attempt)
    keep(campaign)


def catch_up(
    campaign: Campaign, on_commit: Callable[[Entry | None], None] = lambda entry: None
) -> WorktreeState | None:
    """Finish what a crash left, adopt the game's commits, then scan. Hold the folder lock."""
    local, listed = _adopt_commits(campaign, on_commit)
    scan = campaign.folder.scan()
    if scan is None:
        return None
    checkout.clear_temporaries(campaign, scan)
    worktree = WorktreeState(campaign, local, listed, scan)
    if local.may_be_partial and worktree.matches_manifest:
        local.may_be_partial = False
        campaign.history.sync_state.set_local(local)
    return worktree


def _adopt_commits(campaign: Campaign, on_commit: Callable[[Entry | None], None]) -> tuple[Local, Listed]:
    checkout.recover(campaign)
    local = _readable_local(campaign)
    listed = read_listed(campaign, local)
    committed, recent = listed.save, campaign.local_cache.recent
    for read in recent.leading_to(committed) if committed else []:
        if relation(campaign, local, Listed(read.manifest, read.save.document, read.save)) == "forward":
            on_commit(_adopt(campaign, local, read.save, campaign.saved(local.latest_stored), read))
    if committed:
        recent.forget_up_to(committed.pair.revision)
    found = relation(campaign, local, listed)
    head = campaign.saved(local.latest_stored)
    lacks_content = found == "same" and not (head and committed and head.pair == committed.pair)
    if committed and (found == "forward" or lacks_content):
        entry = _adopt(campaign, local, committed, head)
        if entry or found == "forward":
            on_commit(entry)
    return local, listed


def make_save(worktree: WorktreeState, media: Files | None = None) -> Entry:
    """Make the scanned files a new revision, in history and in the manifest."""
    campaign, listed = worktree.campaign, worktree.listed
    made = revision.next_save(
        listed.document or new_document(str(uuid.uuid4())),
        worktree.files,
        worktree.position(),
        when=system.now(),
        root=str(campaign.root),
        media=media,
        also_after=worktree.own_line() if worktree.relation != "stranger" else (),
    )
    snapshot.keep_files(campaign, worktree.view, worktree.head.files if worktree.head else {})
    return _commit(worktree, made)


def _commit(worktree: WorktreeState, made: Save) -> Entry:
    campaign, listed = worktree.campaign, worktree.listed
    write_manifest(campaign, listed, made)
    with campaign.writing():
        entry = snapshot.add_save(campaign, made, "qfsyncd")
        if listed.save and worktree.relation == "back":
            story.record_old_copy(campaign, listed.save, made)
        snapshot.advance(campaign, worktree.local, entry, listed.save.lineage if listed.save else ())
    return entry


def new_document(campaign_id: str) -> Document:
    return {"schemaVersion": manifest.SCHEMA, "campaignId": campaign_id}


def write_manifest(campaign: Campaign, old: Listed, new: Save, data: bytes | None = None) -> None:
    if campaign.kind.manifest_in_folder:
        data = data or revision.render(new.document)
        writing.swap_manifest(campaign.root / campaign.kind.manifest_name, old.data, data)
        campaign.local_cache.parsed = Parsed(data, new.document, new)


def _adopt(
    campaign: Campaign, local: Local, committed: Save, head: Save | None, read: RecentSave | None = None
) -> Entry | None:
    """Take the game's save as it is, reading only what it changed. If that is gone, take its lineage."""
    # A save may have waited in memory for many turns, and its time decides which pictures it lists.
    already_read, read_at = (read.contents, read.read_at) if read else ({}, system.now())

    def load(path: str, blob: Blob) -> bytes:
        return already_read.get(blob) or campaign.local_cache.reader.load_earlier(path, blob)

    known = head.files if head else {}
    with campaign.writing():
        try:
            snapshot.keep_files(campaign, View(committed.files, load), known)
            whole = campaign.kind.problem(campaign.view(committed), revision.as_saved(committed)) is None
        except (ConcurrentChange, OSError):
            whole = False
        if not whole:
            campaign.history.lineage.add(committed.lineage)
            local.campaign_id, local.latest_revision = committed.campaign_id, committed.pair
            campaign.history.sync_state.set_local(local)
            return None
        before = campaign.history.files(local.last_good) if local.last_good else {}
        lacks_files = emptied(campaign, before, Scan(dict(committed.files)))
        sound = not (local.interrupted or lacks_files or paths.hide_any(committed.files))
        entry = snapshot.add_save(campaign, committed, "game", kept_at=read_at)
        snapshot.advance(campaign, local, entry, (), sound=sound)
        return entry


def _accept(worktree: WorktreeState) -> Entry:
    """End a hold by taking the folder as it is."""
    campaign, local, listed = worktree.campaign, worktree.local, worktree.listed.save
    local.may_be_partial = False
    with campaign.writing():
        if local.last_good:
            campaign.history.update(local.last_good, protected=True)
        if worktree.relation == "stranger" and listed and listed.files == worktree.files:
            snapshot.keep_files(campaign, worktree.view, {})
            entry = snapshot.add_save(campaign, listed, "game")
            snapshot.advance(campaign, local, entry, ())
            return entry
        if not worktree.changed and (head := campaign.history.entry(local.latest_stored)):
            snapshot.advance(campaign, local, head, ())
            return head
    return make_save(worktree)


def remember_trouble(worktree: WorktreeState) -> None:
    """Store the folder's trouble, so that status reports it without waiting for quiet again."""
    local = worktree.campaign.local()
    local.trouble = worktree.trouble.problem if worktree.trouble else None
    worktree.campaign.history.sync_state.set_local(local)


def _readable_local(campaign: Campaign) -> Local:
    """Return the local state, or set history aside if the newest save is damaged."""
    history, local = campaign.history, campaign.local()
    generation = history.db.generation
    try:
        campaign.saved(local.latest_stored)
    except Damaged as error:
        if generation != history.db.generation:
            raise
        raise history.db.set_aside("the newest save fails its check") from error
    if local.latest_stored and not local.campaign_id:
        local.campaign_id = history.save(local.latest_stored).campaign_id
        history.sync_state.set_local(local)
    return local


class Step(NamedTuple):
    worktree: WorktreeState | None  # None: the folder is missing
    again_in: float | None = None


def adopt(campaign: Campaign, activity: policy.Activity, on_save: Callable[[Entry], None]) -> bool:
    """Adopt the game's commits as `step` does, but scan nothing. Returns whether that added a save."""
    saves = []

    def adopted(entry: Entry | None) -> None:
        activity.saw_commit(system.elapsed())
        if entry:
            saves.append(entry)
            activity.caught_up()
            on_save(entry)

    with campaign.lock("folder"):
        _adopt_commits(campaign, adopted)
    return bool(saves)


def step(
    campaign: Campaign,
    activity: policy.Activity,
    on_save: Callable[[Entry], None],
    *,
    at_once: bool = False,
) -> Step:
    """Scan once, and act as the autosave policy decides. `on_save` is given each save once it is durable.

    `at_once` is for the end of a turn, when there is nothing left to wait for.
    """

    def adopted(entry: Entry | None) -> None:
        if activity.started:
            activity.saw_commit(system.elapsed())
        if entry:
            on_save(entry)

    with campaign.lock("folder"):
        # Asked first, so that a scan from inside a turn is never saved. Only the daemon waits for a turn's
        # end: a hook has no later chance to save, and the open turn may be that of a chat that crashed.
        turn_left = campaign.turns.seconds_left() if campaign.is_unattended else 0
        worktree = catch_up(campaign, adopted)
        if worktree is None:
            return Step(None)
        timing = activity.observe(worktree.fingerprint, system.elapsed())
        timing = (policy.Timing() if at_once else timing)._replace(turn_left=turn_left)
        decision = policy.decide_autosave(worktree.facts, timing, campaign.settings)
        if decision.action == "save":
            on_save(make_save(worktree))
        elif decision.action == "draft":
            trouble: Reason = "held" if worktree.hold else "invalid"
            snapshot.keep_draft(worktree, _DRAFT_REASONS.get(decision.waiting_for, trouble))
        if decision.action != "nothing" or not decision.waiting_for:
            activity.caught_up()
        if decision.waiting_for != "quiet":
            remember_trouble(worktree)
        return Step(worktree, decision.again_in)


def save(
    campaign: Campaign, *, force: bool = False, media: Files | None = None, shown: Shown | None = None
) -> Entry | None:
    """Save at once. Returns the new save, or None if history already had the folder as it is.

    With `media`, the save must list exactly that media: none for the `canonical` profile.
    `force` ends a hold, and takes damaged or lost attachments as meant.
    """
    try:
        made = save_folder(campaign, force=force, media=media, shown=shown)
    except (Held, Invalid):
        keep(campaign)  # as the folder's other files are, in a draft
        raise
    keep(campaign, force=force)
    return made
