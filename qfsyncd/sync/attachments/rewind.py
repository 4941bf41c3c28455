"""Putting media as a save had it: for a restore, an undo, a resolve, and a copy elsewhere."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

from qfsyncd import system
from qfsyncd.history.entry import Entry, Reason
from qfsyncd.problems import Damaged, File, Problem
from qfsyncd.saveset import paths, revision
from qfsyncd.saveset.attachments import Change, conflict_name, difference, flatten
from qfsyncd.saveset.identity import Blob, Files, SaveRef
from qfsyncd.sync import snapshot, story
from qfsyncd.sync.attachments import listings, policy
from qfsyncd.sync.attachments.remote import fetch
from qfsyncd.sync.campaign import Campaign
from qfsyncd.sync.worktree import WorktreeState

Targets = dict[str, Blob | None]  # what each path is to hold. A path that is not named stays as it is.
_VISUAL_INDEX = "images/visual-index.md"


class Moment(NamedTuple):
    """What is known of the attachments that go with some canonical files."""

    listed: Files | None  # None: from before attachments were listed
    is_named: Callable[[str], bool] = lambda path: False  # by the visual index
    time: float = 0
    save: SaveRef | None = None  # for a draft, the save under it


def moment_of(campaign: Campaign, entry: Entry | None, files: Files) -> Moment:
    """Describe an entry whose canonical files are `files`. A draft with no listing has its save's."""
    history = campaign.history
    listed: Files | None = history.attachments.files(entry) if entry else None
    save = history.find.save_under(entry) if entry and entry.draft else entry
    if save and listed is None:
        listed = history.attachments.files(save)
    if entry and not entry.draft and listed is None:
        listed = history.save(entry.seq).media or None
    index = campaign.load(_VISUAL_INDEX, files[_VISUAL_INDEX]) if _VISUAL_INDEX in files else b""
    text = index.decode(errors="replace").replace("\\", "/")

    def is_named(path: str) -> bool:
        name = path.rpartition("/")[2]
        return name in text and bool(re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-]|\.\w)", text))

    return Moment(listed, is_named, entry.kept_at if entry else 0, save.pair if save else None)


def targets(campaign: Campaign, moment: Moment, *, mends: bool = False) -> Targets:
    """Choose what each media path is to hold. With `mends`, missing own files come back too."""
    tables = campaign.history.attachments
    listed = {**_named_from_story(campaign, moment), **(moment.listed or {})}
    held = {path: row.version for path, row in tables.index().items() if row.version}
    lost, chosen = set(tables.lost()), Targets()
    for path in filter(paths.is_attachment, {*tables.heads(), *listed}):
        if not paths.is_media(path):
            if mends and (path in lost or (path in listed and path not in held)):
                chosen[path] = held.get(path) or listed[path]
        elif path in listed:
            chosen[path] = listed[path]
        elif moment.listed is not None and not moment.is_named(path):
            chosen[path] = None
        elif path in held and path not in lost:
            continue
        elif version := held.get(path) or _last_version(campaign, path, moment):
            chosen[path] = version
    return chosen


def _named_from_story(campaign: Campaign, moment: Moment) -> dict[str, Blob]:
    """Return the media that the visual index names and the listing lacks, as the story last listed it.

    A device that plays on before a picture has come cannot list it, and a later turn may use its name again.
    """
    tables, listed = campaign.history.attachments, moment.listed
    if listed is None:
        return {}
    named = {path for path in tables.heads().keys() - listed.keys() if paths.is_media(path)}
    if not (named := set(filter(moment.is_named, named))):
        return {}
    changed = {one.save: one.changed for one in tables.listings()}
    told = flatten(changed.get(pair, {}) for pair in story.story_tree(campaign).story(moment.save))
    return {path: told[path] for path in named & told.keys()}


def _last_version(campaign: Campaign, path: str, moment: Moment) -> Blob | None:
    """Return a missing file's last version, unless it was drawn after the moment."""
    edits = [change for change in campaign.history.attachments.changes(path) if change.version]
    then = [change for change in edits if change.time <= moment.time or moment.is_named(path)]
    return then[-1].version if then else None


def own_files_before(campaign: Campaign, step: Entry, before: Entry) -> Targets:
    """Return what takes back a step's changes to own files, except those that were edited since."""
    tables = campaign.history.attachments
    old, new = tables.files(before), tables.files(step)
    if old is None or new is None or campaign.history.packs.is_taken(step.pair):
        return {}
    touched = {path for path, _ in old.items() ^ new.items() if not paths.is_media(path)}
    return {
        path: old.get(path) for path, row in tables.index(touched).items() if row.version == new.get(path)
    }


def require_version(campaign: Campaign, entry: Entry, path: str) -> Blob:
    """Return the version of one attachment that an entry had, or raise if this device cannot have it."""
    version = (moment_of(campaign, entry, {}).listed or {}).get(path)
    if not version or fetch(campaign, {path: version}) or not campaign.history.blobs.is_sound(version):
        raise Damaged("attachment-not-in-history", file=File(path), campaign=campaign.name)
    return version


def keep_draft(present: WorktreeState, reason: Reason) -> None:
    """Keep the folder for `undo`, with its attachments, even if only they differ from the newest save."""
    campaign, tables = present.campaign, present.campaign.history.attachments
    kept = snapshot.keep_draft(present, reason, protected=True)
    if not (kept and campaign.kind.media_directories):
        return
    base = tables.listing_before(kept)
    files = listings.present_files(campaign, base)
    if not kept.draft and files != (tables.files(kept) or {}):
        kept = add_draft(campaign, kept, rank=kept.rank, reason=reason)
    if kept.draft:
        tables.set_listing(kept, listings.listing_of(campaign, None, base, files))


def add_draft(campaign: Campaign, save: Entry, **fields: object) -> Entry:
    """Add a draft with a save's files, to stand for other attachments than that save had."""
    draft = campaign.new_entry("draft", session=save.session, scene=save.scene, protected=True, **fields)
    draft = replace(draft, saved_at=revision.timestamp(draft.kept_at))
    return campaign.history.add(draft, campaign.history.files(save.seq))


def list_save(campaign: Campaign, save: Entry, chosen: Targets, lacks: int = 0) -> None:
    """List a new revision's attachments, as they will be once `chosen` is in place."""
    if campaign.kind.media_directories:
        tables = campaign.history.attachments
        base = tables.listing_before(save)
        present, index = listings.present_files(campaign, base), tables.index()
        # Media that has yet to arrive goes with the turns that are set aside, unless it is chosen.
        stays = {path: present[path] for path in present if path in index or not paths.is_media(path)}
        files = flatten([stays, chosen])
        tables.set_listing(save, listings.listing_of(campaign, save.pair, base, files, lacks))


def outstanding(campaign: Campaign, chosen: Targets) -> Targets:
    """Leave out the paths that are already as chosen, in the folder and in their only head."""
    tables = campaign.history.attachments
    heads, index, lost = tables.heads(), tables.index(), set(tables.lost())

    def is_done(path: str) -> bool:
        row = index.get(path)
        if not row:
            return not (chosen[path] or any(head.version for head in heads.get(path, ())))
        is_head = [head.id for head in heads.get(path, ())] == [row.change]
        return is_head and row.version == chosen[path] and path not in lost

    return {path: version for path, version in chosen.items() if not is_done(path)}


def want(campaign: Campaign, chosen: Mapping[str, Blob | None]) -> list[Change]:
    """Make and return changes that replace every head of these paths. The next `keep` carries them out."""
    tables, device = campaign.history.attachments, campaign.settings.device_name
    with campaign.writing():
        heads, changes = tables.heads(chosen), list[Change]()
        for path, version in chosen.items():
            found = heads.get(path, [])
            replaces = tuple(sorted(head.id for head in found))
            is_head = [head.version for head in found] == [version]
            changes.append(found[0] if is_head else Change(path, version, replaces, device, system.now()))
        tables.add_changes((one for one in changes if one not in heads.get(one.path, ())), are_ours=True)
        tables.want(changes)
    return changes


def awaits_listing(campaign: Campaign, save: Entry) -> bool:
    """Return whether a save is another device's, and its listing has not arrived."""
    return campaign.history.packs.is_taken(save.pair) and moment_of(campaign, save, {}).listed is None


def finish_late(campaign: Campaign) -> list[Change]:
    """Give a restore or a resolve made here the media of the save that it kept, whose listing came late.

    Returns the changes, as `want` does. A file that has been changed since then stays as it is.
    """
    history, tables = campaign.history, campaign.history.attachments
    step = story.latest_operation(campaign)
    if not (step and step.kept and tables.lacks_kept_side(step.pair)) or history.packs.is_taken(step.pair):
        return []
    entry, side = history.entry_of(step.pair), history.entry_of(max(step.kept))
    if not (entry and side) or tables.lacks_kept_side(max(step.kept)):
        return []
    ours, moment = tables.files(entry), moment_of(campaign, side, history.files(side.seq))
    if ours is None or moment.listed is None:
        return []
    late = {
        path: version
        for path, version in difference(ours, moment.listed).items()
        if paths.is_media(path) and (version or not moment.is_named(path))
    }
    with campaign.lock("index"), campaign.writing():
        chosen = Targets()
        for path, version in late.items():
            chosen |= _late_targets(campaign, path, ours.get(path), version)
        listing = listings.listing_of(campaign, step.pair, tables.listing_id(side), flatten([ours, late]))
        tables.set_listing(entry, listing)
        return want(campaign, chosen)


def _late_targets(campaign: Campaign, path: str, ours: Blob | None, theirs: Blob | None) -> Targets:
    """Choose what takes our version of a path back, with any conflict copy that it has caused meanwhile."""
    tables, chosen = campaign.history.attachments, Targets()
    rivals = policy.present(tables.changes(path))
    if any(one.version == ours and (ours or one.id in tables.ours(path)) for one in rivals):
        chosen[path] = next((one.version for one in rivals if one.version not in (ours, None)), theirs)
    for version in filter(None, (ours, theirs)):
        beside = conflict_name(path, version)
        if any(head.version == version for head in tables.heads([beside]).get(beside, ())):
            chosen[beside] = None
    return chosen


def for_copy(campaign: Campaign, entry: Entry) -> dict[str, Blob]:
    """Return the attachments for a copy of an entry. Any that cannot be had is told of, and left out."""
    moment = moment_of(campaign, entry, campaign.history.files(entry.seq))
    then = listings.present_files(campaign, None)
    if moment.listed is not None:
        then = {**{path: then[path] for path in filter(moment.is_named, then)}, **moment.listed}
    files = flatten(
        [{path: then[path] for path in filter(paths.is_attachment, then)}, targets(campaign, moment)]
    )
    fetch(campaign, files)
    if lacking := sorted(
        path for path, version in files.items() if not campaign.history.blobs.is_sound(version)
    ):
        campaign.tell(Problem.of("copy-lacks-attachments", files=File.each(lacking)))
    return flatten([files, dict.fromkeys(lacking)])
