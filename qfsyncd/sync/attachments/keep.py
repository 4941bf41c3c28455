"""Keeping the folder's attachments in history. It follows a save, and never holds the folder lock."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from math import inf
from pathlib import Path

from qfsyncd import system
from qfsyncd.campaigns.attachments import Found, Seen, clear_temporaries, find, look
from qfsyncd.history.attachments import Indexed
from qfsyncd.history.blobs import hash_file
from qfsyncd.history.entry import Entry
from qfsyncd.problems import FAILURES, File, Problem, QfError, explained
from qfsyncd.saveset import attachments, paths
from qfsyncd.saveset.attachments import Change
from qfsyncd.saveset.identity import Blob
from qfsyncd.sync.attachments import listings, policy, upgrade
from qfsyncd.sync.attachments.place import place, place_wanted
from qfsyncd.sync.campaign import Campaign
from qfsyncd.sync.worktree import is_replaced

_BATCH_FILES = 500
_BATCH_BYTES = 64 << 20
_QUICK_FILES = 2000
_NOTE_SECONDS = 3 * 86400
_MOST_NOTES = 5


@dataclass
class Kept:
    changes: list[Change] = field(default_factory=list)
    notes: list[Problem] = field(default_factory=list)  # what was mended
    unkept: dict[str, Problem] = field(default_factory=dict)  # by file or folder
    waiting: list[str] = field(default_factory=list)  # still changing: give these as hints after quiet


def keep(
    campaign: Campaign,
    hints: Collection[str] = ("",),
    *,
    patient: bool = False,
    force: bool = False,
    is_fetched: bool = False,
    lists_saves: bool = True,
) -> Kept:
    """Store new versions, record them as changes, and list the saves that have no listing.

    `hints` are the files and folders to look at, by default all. With `patient`, a file that was just
    written waits for quiet. `force` takes damage and a mass deletion as meant. A file that fails is named
    in the result, and stops no other. The caller may hold any lock but "index".

    Turn `lists_saves` off if files outside `hints` may have changed, or a save would be listed without them.

    A picture that is shorter than the version which an earlier release synced may be cut off. It waits
    until that version `is_fetched`, or has been looked for in vain.
    """
    if not (campaign.kind.media_directories and campaign.root.is_dir()):
        return Kept()
    saves = listings.unlisted_saves(campaign) if lists_saves else []  # the scan must not be older than they
    return _Keeping(campaign, saves, patient, force, is_fetched).run(
        {""} if "" in hints else set(filter(paths.is_inside, hints))
    )


class _Keeping:
    def __init__(
        self, campaign: Campaign, saves: list[Entry], patient: bool, force: bool, is_fetched: bool
    ) -> None:
        self.campaign, self.patient, self.force, self.is_fetched = campaign, patient, force, is_fetched
        self.tables, self.blobs = campaign.history.attachments, campaign.history.blobs
        self.saves = saves
        self.saved = look(campaign.root / paths.MANIFEST)
        self.index: dict[str, Indexed] = {}
        self.found = Found()
        self.kept = Kept()
        self.outdated: list[str] = []  # files of an old copy, whose present version counts as lost

    def run(self, places: set[str]) -> Kept:
        campaign, tables, kept = self.campaign, self.tables, self.kept
        wanted, unplaced = tables.wanted(), place_wanted(campaign)
        gone = self._scan(places)
        if gone and "" not in places:  # a loss is judged by the whole folder
            gone = self._scan(places := {""})
        kept.unkept = self.found.unkept
        for batch in _batches(self._choose()):
            self._record(self._store(batch))
        if "" in places:
            self._delete([path for path in gone if path not in unplaced])
        if self.saves:
            with campaign.lock("index"), campaign.writing():
                listings.list_saves(campaign, self.saves, self.saved.written_at if self.saved else inf)
        if "" in places:
            upgrade.take_replaced(campaign)
            clear_temporaries(campaign.root, self.found)
        kept.unkept |= {path: unplaced[path] for path in unplaced.keys() & tables.wanted().keys()}
        before = {path: why for one in {*places, *wanted} for path, why in tables.unkept(one).items()}
        tables.update_unkept(before, kept.unkept)
        return kept

    def _scan(self, places: set[str]) -> list[str]:
        """Read the index and the folder at these places, and return the files that are gone."""
        parts = [self.tables.index_under(one) for one in places]
        self.index = {path: row for part in parts for path, row in part.items()}
        self.found = find(self.campaign.root, places)
        return [path for path, row in self.index.items() if row.version and self.found.is_gone(path)]

    def _choose(self) -> dict[str, Seen]:
        """Return the files to read: media first, and small ones first, so that a video delays no picture."""
        stale = {
            path: seen
            for path, seen in self.found.files.items()
            if not (row := self.index.get(path)) or row.stamp != seen.stamp or row.is_racy
        }
        room = attachments.MAX_ATTACHMENTS - self.tables.count() if stale else 0
        chosen, too_many = {}, Problem.of("too-many-attachments", limit=attachments.MAX_ATTACHMENTS)
        for path in sorted(stale, key=lambda path: (not paths.is_media(path), stale[path].size, path)):
            is_new = not self._version(path)
            if is_new and room <= 0:
                self.kept.unkept[path] = too_many
            elif self._must_wait(path, stale[path]):
                self.kept.waiting.append(path)
            else:
                chosen[path] = stale[path]
                room -= is_new
        return chosen

    def _must_wait(self, path: str, seen: Seen) -> bool:
        """A save shows that the game has finished with the media that it drew before."""
        if path in self.index and self.index[path].stamp == seen.stamp:
            return False
        is_shown_still = self.saves and paths.is_media(path)
        return self._is_recent(seen) and not is_shown_still

    def _is_recent(self, seen: Seen) -> bool:
        return self.patient and abs(system.now() - seen.written_at) < self.campaign.settings.quiet_seconds

    def _store(self, files: dict[str, Seen]) -> dict[str, Blob]:
        """Copy files into the store, and return the version of each that stayed still meanwhile."""
        versions, staged = dict[str, Blob](), dict[str, Path]()

        def stage(path: str, batch: system.Batch | None = None) -> None:
            source, known = self.campaign.root / path, self._version(path)
            try:
                may_be_known = known and known.size == files[path].size and self.blobs.has(known)
                if known and may_be_known and hash_file(source) == known:
                    versions[path] = known
                else:
                    staged[path], versions[path] = self.blobs.stage(source, batch)
            except FAILURES as raised:
                self._fail(path, raised)

        try:
            if (threads := policy.copies_at_once([seen.size for seen in files.values()])) > 1:
                with ThreadPoolExecutor(threads) as pool:
                    list(pool.map(stage, files))
            else:
                with system.Batch() as batch:
                    for path in files:
                        stage(path, batch)
            for path in [path for path in versions if not self._is_as_found(path)]:
                del versions[path]
                self.kept.waiting.append(path)
            self.blobs.commit({staged[path]: versions[path] for path in versions if path in staged})
        except OSError as raised:
            for path in versions:
                self._fail(path, raised)
            return {}
        finally:
            for temporary in staged.values():
                system.remove(temporary)
        return {
            path: versions[path]
            for path in files
            if path in versions
            and not (self._note_outdated(path, versions[path]) or self._mend(path, versions[path]))
        }

    def _note_outdated(self, path: str, version: Blob) -> bool:
        """Note an earlier version that came with an old copy, and so is no change. Returns if it is one."""
        if self.force or self._version(path) in (None, version):
            return False
        if all(one.version != version for one in self.tables.changes(path)) or not is_replaced(self.campaign):
            return False
        self.outdated.append(path)
        return True

    def _is_as_found(self, path: str) -> bool:
        seen, now = self.found.files.get(path), look(self.campaign.root / path)
        if seen or not now:
            return (seen and seen.stamp) == (now and now.stamp)
        # Where case is ignored, a renamed file still answers to its old name.
        return not (self.campaign.root / path).is_file() or any(
            other.stamp == now.stamp for other in self.found.files.values()
        )

    def _mend(self, path: str, version: Blob) -> bool:
        """Put the known version back over a picture or sound that is empty or cut off. Returns if it was."""
        if self.force or version == self._version(path) or not paths.is_picture_or_sound(path):
            return False
        if self._awaits_comparison(path, version):
            return True
        known = self._version(path)
        if version.size and not (known and self.blobs.begins_with(known, version)):
            return False
        if any(head.version == version for head in self.tables.heads([path]).get(path, ())):
            return False  # another device accepted it
        campaign = self.campaign
        if self._is_recent(self.found.files[path]):
            self.kept.waiting.append(path)
        elif not known or campaign.config.paused:
            self.kept.unkept[path] = Problem.of("attachment-cut-off", campaign=campaign.name)
        else:
            try:
                change = next(one for one in self.tables.changes(path) if one.id == self.index[path].change)
                place(campaign, change, over=version)
            except FAILURES as raised:
                self._fail(path, raised)
                return True
            note = Problem.of("attachment-mended", file=File(path), campaign=campaign.name)
            self.tables.add_note(path, system.now(), note)
            self.kept.notes.append(note)
        return True

    def _awaits_comparison(self, path: str, version: Blob) -> bool:
        """Return whether a file may be a cut-off copy of a version that only the remote has.

        That is the version which an earlier release last synced. The index names it meanwhile, with no stamp.
        """
        campaign, row = self.campaign, self.index.get(path)
        if not row or row.stamp:
            return False
        synced = next((one.version for one in self.tables.changes(path) if one.id == row.change), None)
        if not synced or synced.size <= version.size:
            return False
        with campaign.lock("index"):
            if not row.version and self.tables.index([path]).get(path) == row:
                self.index[path] = Indexed(synced, row.change)
                self.tables.set_index({path: self.index[path]})
        return bool(campaign.config.remote) and not (self.is_fetched or self.blobs.has(synced))

    def _delete(self, gone: list[str]) -> None:
        """Record deletions, unless the folder is damaged or may be in the middle of losing more."""
        campaign, local = self.campaign, self.campaign.local()
        if gone and any(map(self._is_recent, _nearest_folders(campaign.root, gone))):
            self.kept.waiting += gone
            return
        is_whole = all(
            system.lexists(campaign.root / name) for name in (paths.MANIFEST, *campaign.kind.vital_files)
        )
        is_suspect = (
            not is_whole or local.trouble or local.interrupted or local.intent or local.may_be_partial
        )
        is_loss = (
            gone
            and not self.force
            and (
                is_suspect
                or is_replaced(campaign)
                or attachments.is_mass_loss(len(gone), self.tables.count())
            )
        )
        if set(lost := self.outdated + (gone if is_loss else [])) != set(self.tables.lost()):
            self.tables.set_lost(lost)
        if not is_loss:
            self._record(dict.fromkeys(gone))

    def _record(self, versions: dict[str, Blob] | dict[str, None]) -> None:
        """Index what the folder holds, with a new change wherever no head has that version."""
        if not versions:
            return
        campaign, tables = self.campaign, self.tables
        with campaign.lock("index"), campaign.writing():
            index, heads, wanted = tables.index(versions), tables.heads(versions), tables.wanted()
            rows, made = dict[str, Indexed](), list[Change]()
            for path, version in versions.items():
                row, seen = index.get(path), self.found.files.get(path)
                if row != self.index.get(path) or not self._is_as_found(path):
                    self.kept.waiting.append(path)
                    continue
                every = heads.get(path, [])
                # A head may be the outdated twin of a version that has been replaced.
                present = policy.present(tables.changes(path)) if every[1:] else every
                if row and not version and any(head.id == row.change for head in present):
                    present = []  # a deletion that lies beside our version does not replace it
                if row and row.version == version:
                    change_id = row.change
                elif same := next((head for head in present if head.version == version), None):
                    change_id = same.id
                else:
                    replaces = {
                        head.id
                        for head in every
                        if head.version in (None, version) or head == wanted.get(path)
                    }
                    replaces.update([row.change] if row else [])
                    time = min(seen.written_at, system.now()) if seen else system.now()
                    device = "" if self._may_be_cut_off(path, version) else campaign.settings.device_name
                    made.append(Change(path, version, tuple(sorted(replaces)), device, time))
                    change_id = made[-1].id
                rows[path] = (
                    Indexed(version, change_id, seen.stamp, seen.is_racy)
                    if seen
                    else Indexed(None, change_id)
                )
            tables.add_changes(made, are_ours=True)
            tables.set_index(rows)
            tables.unwant(change.path for change in made if change.path in wanted)
        self.kept.changes += made

    def _may_be_cut_off(self, path: str, version: Blob | None) -> bool:
        """Return whether a picture or sound is shorter than a last version that we cannot compare it with.

        Its change then names no device, so one that has the longer version checks it.
        """
        known = self._version(path)
        if self.force or not (version and known and paths.is_picture_or_sound(path)):
            return False
        return version.size < known.size and not self.blobs.has(known)

    def _version(self, path: str) -> Blob | None:
        return self.index[path].version if path in self.index else None

    def _fail(self, path: str, raised: QfError | OSError) -> None:
        if look(self.campaign.root / path):
            self.kept.unkept[path] = explained(raised, self.campaign.root).problem
        else:
            self.kept.waiting.append(path)


def _batches(files: dict[str, Seen]) -> Iterator[dict[str, Seen]]:
    """Group files so that small ones share a commit, and none waits for a big one."""
    batch, size = dict[str, Seen](), 0
    for path, seen in files.items():
        if batch and (len(batch) == _BATCH_FILES or size + seen.size > _BATCH_BYTES):
            yield batch
            batch, size = {}, 0
        batch[path] = seen
        size += seen.size
    if batch:
        yield batch


def _nearest_folders(root: Path, gone: list[str]) -> Iterator[Seen]:
    for folder in {path.rpartition("/")[0] for path in gone}:
        above = (look(root / up) for up in (folder, *reversed(paths.parents(folder)), ""))
        if seen := next(filter(None, above), None):
            yield seen


def unindexed(campaign: Campaign, hints: Collection[str], canonical: Collection[str]) -> list[str]:
    """Return the attachments that `keep` has yet to look at: new, changed or gone. Changes nothing.

    Only a folder that is too big to read at every turn is judged by the daemon's `hints`.
    `canonical` is as for `find`.
    """
    if not campaign.kind.media_directories:
        return []
    tables = campaign.history.attachments
    places = {""} if "" in hints or tables.count() <= _QUICK_FILES else set(hints)
    found = find(campaign.root, places, canonical)
    index = {path: row for one in places for path, row in tables.index_under(one).items()}
    unkept = {path for one in places for path in tables.unkept(one)}
    gone = (path for path, row in index.items() if row.version and found.is_gone(path))
    new = (path for path, seen in found.files.items() if path not in index or index[path].stamp != seen.stamp)
    return sorted({*gone, *new} - unkept)


def warnings(campaign: Campaign) -> list[Problem]:
    """Return, for `status`, what could not be kept and why, and what was lately done unasked."""
    tables = campaign.history.attachments
    unkept, wanted = tables.unkept(), tables.wanted()
    groups = defaultdict[tuple[str, str], list[str]](list)
    for path, why in sorted(unkept.items()):
        groups["attachments-not-put-back" if path in wanted else "attachments-not-kept", why.code].append(
            path
        )
    named = [
        Problem.of(code, files=File.each(names), inner=unkept[names[0]])
        for (code, _), names in groups.items()
    ]
    return named + tables.notes(system.now() - _NOTE_SECONDS)[:_MOST_NOTES]
