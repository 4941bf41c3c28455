"""Putting attachments into the folder, or taking them out, without losing what was there."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from qfsyncd import system
from qfsyncd.campaigns import writing
from qfsyncd.campaigns.attachments import Seen, look
from qfsyncd.history.attachments import Indexed
from qfsyncd.history.blobs import hash_file
from qfsyncd.problems import FAILURES, ConcurrentChange, Damaged, File, Invalid, Problem, QfError, explained
from qfsyncd.saveset import paths
from qfsyncd.saveset.attachments import Change
from qfsyncd.saveset.identity import Blob
from qfsyncd.sync.campaign import Campaign


class _Ready(NamedTuple):
    """A change that needs only a rename or a removal, and what was at its path when that was decided."""

    change: Change
    staged: Path | None
    seen: Seen | None = None
    row: Indexed | None = None


def place(campaign: Campaign, change: Change, *, over: Blob | None = None) -> None:
    """Make the folder hold a change's version, which must be in the store, or no file for a deletion.

    What is there must be what the index says, or else `over`. Otherwise this raises `ConcurrentChange`,
    and `keep` has to take that file first. The caller may hold any lock but "index".
    """
    path, version, tables = change.path, change.version, campaign.history.attachments
    target = _target(campaign, path)
    row, seen = tables.index([path]).get(path), look(target)
    present = hash_file(target) if seen else None
    if present and present != version:
        if present not in (over, row and row.version):
            raise _unkept_in_the_way(campaign, path)
        if not campaign.history.blobs.is_sound(present) and campaign.history.blobs.add(target) != present:
            raise changed(path)
    staged = _stage(campaign, path, version) if version and version != present else None
    try:
        _commit(campaign, [_Ready(change, staged, seen, row)])
    finally:
        if staged:
            system.remove(staged)
    if seen and not version:
        _remove_empty_folders(campaign, path)


def place_new(campaign: Campaign, changes: Collection[Change], at_once: int) -> None:
    """Place versions at names that the folder has never had, with one commit for them all.

    The index shows which were placed. Any other is left for `place`, which says what is wrong.
    """
    ready: list[_Ready] = []

    def stage(change: Change) -> None:
        with suppress(*FAILURES):
            if change.version and not look(_target(campaign, change.path)):
                ready.append(_Ready(change, _stage(campaign, change.path, change.version)))

    try:
        campaign.connection.each(stage, changes, at_once=at_once)
        with suppress(*FAILURES):
            _commit(campaign, ready)
    finally:
        for staged in filter(None, (one.staged for one in ready)):
            system.remove(staged)


def place_wanted(campaign: Campaign) -> dict[str, Problem]:
    """Carry out the changes of a restore or a resolve. Returns why each that is left could not be."""
    left, wanted = {}, campaign.history.attachments.wanted()
    lost = set(campaign.history.attachments.lost() if wanted else ())
    # Removals go first: a new name may differ from an old one only by case, or be its folder.
    for change in sorted(wanted.values(), key=lambda one: bool(one.version)):
        try:
            place(campaign, change, over=_outdated(campaign, change.path) if change.path in lost else None)
        except FAILURES as raised:
            left[change.path] = explained(raised, campaign.root).problem
    return left


def _outdated(campaign: Campaign, path: str) -> Blob | None:
    """Return the earlier version that an old copy of the folder brought to a path, if the path has one."""
    tables, target = campaign.history.attachments, _target(campaign, path)
    present = hash_file(target) if look(target) else None
    return present if any(one.version == present for one in tables.changes(path)) else None


def changed(path: str) -> ConcurrentChange:
    return ConcurrentChange("attachment-changed", file=File(path))


_NO_ROW = Indexed(None, "")


def _commit(campaign: Campaign, ready: list[_Ready]) -> None:
    """Change the folder, sync it, and then index what was changed. The first failure stops the rest."""
    tables, rows = campaign.history.attachments, dict[str, Indexed]()
    with campaign.lock("index"):
        index = tables.index([one.change.path for one in ready])
        try:
            for change, staged, seen, row in ready:
                path, target = change.path, campaign.root / change.path
                if (
                    _stamp(look(target)) != _stamp(seen)
                    or index.get(path, _NO_ROW)[:2] != (row or _NO_ROW)[:2]
                ):
                    raise changed(path)
                if staged:
                    (system.rename if seen else system.rename_new)(staged, target)
                elif seen and not change.version:
                    system.remove(target)
                rows[path] = Indexed(change.version, change.id, _stamp(look(target)), bool(change.version))
        finally:
            done = ready[: len(rows)]
            touched = (one.change.path for one in done if one.staged or one.seen)
            for folder in sorted({(campaign.root / path).parent for path in touched}):
                system.sync_directory(folder)
            # After a crash here, `keep` finds that each file is as a head has it, and makes no change.
            with campaign.writing():
                tables.add_changes([one.change for one in done])
                tables.set_index(rows)
                tables.unwant(rows)


def _target(campaign: Campaign, path: str) -> Path:
    """Return where an attachment goes, or raise if it must not be written there."""
    root = campaign.root
    if not (campaign.kind.media_directories and paths.is_attachment(path)):
        raise Invalid("not-an-attachment", file=File(path))
    if not root.is_dir():  # never make a folder where a disk was
        raise changed(path)
    writing.refuse_symlinks(root, [path])
    for up in paths.parents(path):
        if (root / up).is_file() or system.lexists(root / up / paths.MANIFEST):
            raise QfError("attachment-name-taken", file=File(path))
    if system.lexists(root / path) and not (root / path).is_file():
        raise QfError("attachment-name-taken", file=File(path))
    return root / path


def _unkept_in_the_way(campaign: Campaign, path: str) -> QfError:
    target = campaign.root / path
    if target.name not in (other.name for other in target.parent.iterdir()):  # this disk folds names
        return QfError("attachment-name-taken", file=File(path))
    return changed(path)


def _stage(campaign: Campaign, path: str, version: Blob) -> Path:
    target, mode = campaign.root / path, campaign.openness([path])
    system.make_directories(target.parent, mode)
    try:
        return system.write_temporary(
            target.parent, campaign.history.blobs.read(version), mode & 0o666, like=target
        )
    except Damaged:
        raise Damaged("attachment-not-in-history", file=File(path), campaign=campaign.name) from None


def _remove_empty_folders(campaign: Campaign, path: str) -> None:
    with suppress(OSError):
        for folder in reversed(paths.parents(path)):
            if folder in campaign.kind.game_directories:
                break
            (campaign.root / folder).rmdir()


def _stamp(seen: Seen | None) -> str:
    return seen.stamp if seen else ""
