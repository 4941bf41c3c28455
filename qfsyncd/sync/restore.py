"""Restore and undo: earlier content as a new revision, or as a playable copy elsewhere."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

from qfsyncd import system
from qfsyncd.campaigns import writing
from qfsyncd.campaigns.base import EMPTY, Position, View
from qfsyncd.campaigns.folder import Scan
from qfsyncd.history.entry import Entry
from qfsyncd.problems import ConcurrentChange, File, Held, Invalid, NeedsDecision, Problem
from qfsyncd.saveset import revision
from qfsyncd.saveset.attachments import LACKS_KEPT_SIDE
from qfsyncd.saveset.identity import Files
from qfsyncd.saveset.manifest import Document
from qfsyncd.sync import checkout, entries, snapshot, story
from qfsyncd.sync.attachments import listings, rewind
from qfsyncd.sync.attachments.keep import keep
from qfsyncd.sync.attachments.remote import fetch
from qfsyncd.sync.attachments.rewind import Targets
from qfsyncd.sync.campaign import Campaign, retrying
from qfsyncd.sync.entries import manifest_bytes
from qfsyncd.sync.report import Shown
from qfsyncd.sync.save import catch_up
from qfsyncd.sync.worktree import WorktreeState, emptied, missing, require_as_shown

Result = TypeVar("Result")


def with_folder(campaign: Campaign, action: Callable[[WorktreeState], Result]) -> Result:
    """Run `action` under the folder lock, again if the folder changes. A deleted folder is remade."""

    def attempt() -> Result:
        _present(campaign)  # the game's latest save must be in history for `keep` to list it
        keep(campaign)
        present = _present(campaign)
        if listings.unlisted_saves(campaign):  # the game saved meanwhile, perhaps with a new picture
            keep(campaign)
        return action(present)

    keep(campaign)  # big copies, before the lock
    with campaign.lock("folder"):
        if not campaign.root.exists() and campaign.root_can_be_made():
            system.make_directories(campaign.root, campaign.openness())
        result = retrying(attempt)
    finish_attachments(campaign)
    return result


def finish_attachments(campaign: Campaign) -> None:
    """Fetch and place the versions that a checkout could not, and name any that is still missing."""
    if wanted := campaign.history.attachments.wanted():
        fetch(campaign, {path: change.version for path, change in wanted.items() if change.version})
        if left := keep(campaign, hints=()).unkept:
            files = File.each(sorted(left))
            campaign.tell(Problem.of("attachments-not-put-back", files=files, inner=left[min(left)]))


def rewind_to_entry(present: WorktreeState, entry: Entry, note: str, attachments: Targets) -> Entry:
    """Make a new revision with an entry's content, put it in place and return it.

    A draft that is not a valid campaign must never be a save, which other devices would get. The revision
    then has the files of the save under it, and the draft's lie on top, as unsaved as they were.
    """
    campaign = present.campaign
    files = campaign.history.files(entry.seq)
    document, position = entries.placed(campaign, entry, rewind_base(present, entry))
    problem = campaign.kind.problem(View(files, campaign.load), document)
    if problem is None:
        # A draft can be older than every save here. Then the first of them is the nearest.
        find = campaign.history.find
        back_to = (find.save_under(entry) or find.first_own_from(entry.seq)) if entry.draft else entry
        return rewind_to_files(present, files, document, position, note, attachments, back_to)
    under = campaign.history.find.save_under(entry) or campaign.history.entry(present.local.latest_stored)
    if not entry.draft or under is None:
        raise Invalid("entry-invalid", entry=entry.name, inner=problem, campaign=campaign.name, id=entry.id)
    for path, blob in files.items():  # so that damage stops us before anything has changed
        campaign.load(path, blob)
    made = rewind_to_entry(present, under, note, attachments)
    _lay_over(_present(campaign), entry, made)
    return made


def rewind_to_files(
    present: WorktreeState,
    files: Files,
    document: Document,
    position: Position,
    note: str,
    attachments: Targets,
    back_to: Entry | None = None,
) -> Entry:
    """Make a revision of files that history or the folder has, and put it in place.

    In the story it follows `back_to`, or else a save with these very files, or else the present one.
    """
    campaign = present.campaign
    found = present.listed.save if present.relation != "stranger" else None
    line = [*(found.recent if found else []), *filter(None, [present.local.latest_revision])]
    made = revision.next_save(
        document, files, position, when=system.now(), root=str(campaign.root), also_after=line
    )
    checkout.check(present, made)
    is_late = back_to and rewind.awaits_listing(campaign, back_to)  # `rewind.finish_late` does the rest
    with campaign.writing():
        if present.local.latest_stored:
            campaign.history.update(present.local.latest_stored, protected=True)
        # The draft first, so that the log shows it below the save that replaced it.
        rewind.keep_draft(present, "before-restore")
        restored = snapshot.add_save(campaign, made, "restore", note=note)
        if before := campaign.history.entry(present.local.latest_stored):
            back_to = story.as_shared(campaign, back_to or campaign.history.own_save_of(files) or before)
            story.record_restore(campaign, restored, before, back_to, restored.device)
        rewind.list_save(campaign, restored, attachments, LACKS_KEPT_SIDE if is_late else 0)
        checkout.begin(present, restored, (), "before-restore", attachments=attachments)
    checkout.finish(campaign, present)
    return restored


def mend(present: WorktreeState, entry: Entry, attachments: Targets) -> None:
    """Put the folder back to our newest save. A revision would be a turn that nobody played."""
    save, listed = present.campaign.history.save(entry.seq), present.listed.save
    # The folder's own manifest may have settings, and a `storage.cloud`, from since the save.
    document = revision.as_saved(listed if listed and present.relation == "same" else save)
    checkout.check(present, save)
    with present.campaign.writing():
        rewind.keep_draft(present, "before-mending")
        checkout.begin(present, entry, (), "before-mending", revision.render(document), attachments)
    checkout.finish(present.campaign, present)


def rewind_base(present: WorktreeState, entry: Entry) -> Document:
    """Return the manifest to carry on from: the folder's, unless it is unreadable or has left our line."""
    if present.relation in ("same", "forward") and present.listed.document:
        return present.listed.document
    if present.head:
        return present.head.document
    raise present.listed.fault or Invalid("no-save-to-follow", entry=entry.name)


def _lay_over(present: WorktreeState, draft: Entry, made: Entry) -> None:
    """Put a draft's files over the save `made`, as unsaved changes.

    A hold stands for as long as the folder is a mixture, so that a crash cannot turn one into a save.
    """
    campaign, local = present.campaign, present.local
    if present.changed:
        raise ConcurrentChange("played-during-restore", campaign=campaign.name)
    cut_short = Problem.of("restore-cut-short", entry=draft.name, campaign=campaign.name, id=draft.id)
    local.interrupted = cut_short
    campaign.history.sync_state.set_local(local)
    try:
        checkout.replace_files(present, campaign.history.files(made.seq), campaign.history.files(draft.seq))
        document = entries.placed(campaign, draft, present.listed.document)[0]
        if campaign.kind.manifest_in_folder and document != present.listed.document:
            where = campaign.root / campaign.kind.manifest_name
            writing.swap_manifest(where, present.listed.data, revision.render(document))
    except ConcurrentChange:
        raise Held(cut_short) from None
    local.interrupted = None
    campaign.history.sync_state.set_local(local)


def _present(campaign: Campaign) -> WorktreeState:
    present = catch_up(campaign)
    if present is None:
        raise missing(campaign)
    return present


def restore(campaign: Campaign, entry: Entry, *, shown: Shown | None = None) -> Entry:
    """Bring back an entry, after keeping the folder as it was.

    Returns the new revision, or `entry` itself if that is our newest save.
    """

    def attempt(present: WorktreeState) -> Entry:
        if present.scan.files:  # a folder that was shown as missing has just been remade, empty
            require_as_shown(present, shown)
        attachments = _attachments_of(present, entry)
        if entry.seq == present.local.latest_stored and entry.pair == present.local.latest_revision:
            mend(present, entry, attachments)
            return entry
        return rewind_to_entry(present, entry, f"restored {entry.shared_name}", attachments)

    return with_folder(campaign, attempt)


def _attachments_of(present: WorktreeState, entry: Entry) -> Targets:
    """Choose the attachments to put back with an entry."""
    campaign = present.campaign
    moment = rewind.moment_of(campaign, entry, entries.files_of(campaign, entry))
    if moment.listed is None and campaign.history.attachments.count():
        campaign.tell(Problem.of("save-predates-listings", entry=entry.name))
    return rewind.targets(campaign, moment, mends=present.trouble is not None)


def restore_file(campaign: Campaign, entry: Entry, path: str, *, shown: Shown | None = None) -> Entry:
    """Bring back one of the entry's files, and leave the rest as it is now. Returns the newest save."""
    then = entries.files_of(campaign, entry)
    canonical = {path: then[path]} if path in then else {}
    attachments: Targets = {} if canonical else {path: rewind.require_version(campaign, entry, path)}

    def attempt(present: WorktreeState) -> Entry:
        require_as_shown(present, shown)
        files, head = present.files | canonical, campaign.history.entry(present.local.latest_stored)
        _require_sound(present, files)
        is_done = files == present.files and not rewind.outstanding(campaign, attachments)
        if head and not present.changed and is_done:
            return head
        view = View(
            files, lambda name, blob: (campaign.load if name == path else present.view.load)(name, blob)
        )
        document = campaign.kind.adopting(view, rewind_base(present, entry))
        if problem := campaign.kind.problem(view, document):
            raise Invalid(
                "file-alone-invalid", file=File(path), inner=problem, campaign=campaign.name, id=entry.id
            )
        position = campaign.kind.position(
            view, document, campaign.view(present.head) if present.head else EMPTY
        )
        is_secret = campaign.kind.is_secret(path) and path not in campaign.kind.named_files
        is_telling = is_secret if canonical else File(path).without_spoilers().path != path
        what = "one of the game master's files" if is_telling else path
        return rewind_to_files(
            present, files, document, position, f"restored {what} from {entry.shared_name}", attachments
        )

    if not campaign.root.is_dir():
        raise Invalid("file-needs-its-folder", path=campaign.root, campaign=campaign.name, id=entry.id)
    return with_folder(campaign, attempt)


def restore_to(campaign: Campaign, entry: Entry, place: Path) -> Path:
    """Write a copy, and leave the campaign alone. Returns the copy's root."""
    root = entries.destination(campaign, place)
    files, content = copy_of(campaign, entry, "Writing the copy")
    writing.fill_folder(
        root, campaign.kind, files, content, manifest_bytes(campaign, entry), campaign.openness(files)
    )
    return root


def copy_of(campaign: Campaign, entry: Entry, what: str) -> tuple[Files, entries.Content]:
    """Return an entry's files with its attachments, and a reader that reports progress as `what`."""
    keep(campaign)
    canonical, attachments = entries.files_of(campaign, entry), rewind.for_copy(campaign, entry)
    files = {**attachments, **canonical}
    total, done = sum(blob.size for blob in files.values()), 0

    def content(path: str) -> Iterator[bytes]:
        nonlocal done
        blob = files[path]
        for chunk in [campaign.load(path, blob)] if path in canonical else campaign.history.blobs.read(blob):
            yield chunk
            done += len(chunk)
            campaign.progress(what, done, total)

    return files, content


def _require_sound(present: WorktreeState, files: Files) -> None:
    """Raise `Held` if the folder would still be damaged after restoring this one file."""
    campaign, local = present.campaign, present.local
    sound = campaign.history.files(local.last_good) if local.last_good else {}
    astray = present.relation in ("back", "stranger") or local.interrupted
    if present.hold and (astray or emptied(campaign, sound, Scan(dict(files)))):
        raise present.hold


class Undoable(NamedTuple):
    step: Entry  # the revision that it made, or if it made none, the draft that it kept
    target: Entry  # the folder as it was
    played: list[Entry]  # the saves since, newest first. With any, `undo` refuses.


def undoable(campaign: Campaign) -> Undoable | None:
    """Find the latest restore or resolve, and the folder as it was before it."""
    find = campaign.history.find
    step = find.latest_going_back()
    if step is None:
        return None
    under = find.own_under(step) if step.draft else _before(campaign, step)
    reasons = ("before-restore", "before-resolve")
    kept = (draft for draft in find.drafts_between(under, step) if draft.reason in reasons)
    target, result = (step, under) if step.draft else (next(kept, under), step)
    later = find.own_after(step)
    # An export makes a revision too, of the same files.
    played = [
        save for save in later if not result or (save.digest, save.scene) != (result.digest, result.scene)
    ]
    return Undoable(step, target, played) if target else None


def _before(campaign: Campaign, step: Entry) -> Entry | None:
    """Return the save that this folder had before `step`. After a resolve, that may be off our line."""
    history, packs = campaign.history, campaign.history.packs
    for operation in packs.operations():
        if operation.pair != step.pair:
            continue
        had = operation.was
        if packs.is_taken(step.pair):  # another device did it, so only a side played here counts
            had = None if packs.is_taken(operation.last) else operation.last
        if had and (entry := history.entry_of(had)):
            return entry
    return history.find.own_before(step)


def undo(campaign: Campaign, *, shown: Shown | None = None) -> tuple[Entry, Entry]:
    """Undo the latest restore or resolve. Returns the entry that was brought back, and the new revision."""

    def attempt(present: WorktreeState) -> tuple[Entry, Entry]:
        require_as_shown(present, shown)
        found = undoable(campaign)
        if found is None:
            raise Invalid("nothing-to-undo", campaign=campaign.name)
        if played := _played(present, found):
            raise NeedsDecision(
                "played-since-restore",
                number=len(played),
                turns=played,
                campaign=campaign.name,
                id=found.target.id,
            )
        attachments = _attachments_of(present, found.target)
        attachments |= rewind.own_files_before(campaign, found.step, found.target)
        note = f"undo: restored {found.target.shared_name}"
        return found.target, rewind_to_entry(present, found.target, note, attachments)

    if not campaign.root.is_dir():
        raise missing(campaign)
    return with_folder(campaign, attempt)


def _played(present: WorktreeState, found: Undoable) -> list[Problem]:
    """Name each turn that an undo would also take back, newest first."""
    told = [
        Problem.of("turn-in-scene", entry=save.name, headline=present.campaign.summary(save).headline)
        for save in found.played
    ]
    tip = present.local.latest_revision
    if tip and present.head and present.head.pair != tip:  # the game saved, and has written again since
        told.insert(0, Problem.of("turn-without-content", revision=tip.revision))
    return told
