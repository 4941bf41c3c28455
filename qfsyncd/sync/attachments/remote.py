"""Attachments' bytes on the remote: present versions at their paths, and earlier ones in `blobs/`.

A file leaves its path only by a move, and a blob is only ever copied, never moved back. So whatever two
devices do at once, and in whatever order a carrier delivers it, the bytes stay under some name.
"""

import math
import os
import posixpath
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, suppress
from functools import partial
from typing import BinaryIO, cast

from qfsyncd import system
from qfsyncd.history.remote_attachments import RemoteFile
from qfsyncd.problems import FAILURES, ConcurrentChange, Damaged, File
from qfsyncd.remotes.base import Item
from qfsyncd.saveset import paths
from qfsyncd.saveset.identity import Blob, Files
from qfsyncd.sync.cache import once
from qfsyncd.sync.campaign import Campaign
from qfsyncd.sync.connection import HashingSink, freshly, is_stale

BLOBS = f"{paths.OURS}/blobs"
_STORE_EVERY = 200  # files, so that a first upload that is cut off need not be checked again
_NO_LOOK = -math.inf, None


def blob_path(version: Blob) -> str:
    return f"{BLOBS}/{version.sha256}"


def fetch(campaign: Campaign, files: Files) -> dict[str, Blob]:
    """Get these versions into the store, and return those that could not be had. Needs no lock."""
    return dict(_fetch(campaign, files.items()))


def fetch_all(campaign: Campaign) -> list[str]:
    """Get every version that history knows of, and return the paths of those that could not be had."""
    tables = campaign.history.attachments
    named = [(change.path, change.version) for change in tables.changes()]
    named += [item for listing in tables.listings() for item in listing.changed.items()]
    return sorted({path for path, _ in _fetch(campaign, {(path, blob) for path, blob in named if blob})})


def _fetch(campaign: Campaign, versions: Collection[tuple[str, Blob]]) -> list[tuple[str, Blob]]:
    blobs = campaign.history.blobs
    lacking = sorted((path, version) for path, version in versions if not blobs.has(version))
    if lacking and campaign.config.remote and not campaign.config.paused:
        with suppress(*FAILURES), closing(RemoteStore(campaign)) as store:

            def one(wanted: tuple[str, Blob]) -> None:
                try:
                    if not blobs.has(wanted[1]):
                        store.download(*wanted)
                except FAILURES:
                    campaign.connection.remote.list("")  # if the whole remote has gone, this ends the rest

            campaign.connection.each(one, lacking, "Fetching")
    return [(path, version) for path, version in lacking if not blobs.has(version)]


class RemoteStore:
    """The remote's attachments during one job. `close` stores what was verified."""

    def __init__(self, campaign: Campaign, *, deep: bool = False) -> None:
        """With `deep`, no earlier reading of a file is trusted."""
        self._campaign, self._connection = campaign, campaign.connection
        self._remote, self.is_deep = self._connection.remote, deep
        self.verified = campaign.history.remote_attachments.files()
        self.listed: dict[str, Item] = {}  # each is used once, in place of a `stat`
        self._places = defaultdict[Blob, set[str]](set)
        for path, file in self.verified.items():
            self._places[file.blob].add(path)
        self._unstored: set[str] = set()
        self._folders: dict[str, dict[int, list[Item]]] = {}
        self._read_now: set[str] = set()
        # What each look found, and when on the steady clock. Several steps of a round ask about one file.
        self._looks: dict[str, tuple[float, Item | None]] = {}
        self._supplying = defaultdict[Blob, threading.Lock](threading.Lock)

    def close(self) -> None:
        unstored = list(self._unstored)
        self._unstored.difference_update(unstored)
        tables = self._campaign.history.remote_attachments
        tables.set_files({path: self.verified.get(path) for path in unstored})

    def has(self, version: Blob) -> bool:
        """Return whether a version was last seen under some name."""
        return bool(self._places.get(version))

    def last_seen(self, path: str) -> Blob | None:
        file = self.verified.get(path)
        return file.blob if file else None

    def look(self, path: str, *, trusts_size: bool = True) -> Blob | None:
        """Return what a file holds. It is read only if the provider cannot show that it is unchanged."""
        at, item = self._looks.get(path, _NO_LOOK)
        if is_stale(at) or (item and self._connection.is_local):  # there, looking again costs nothing
            listed = self.listed.pop(path, None)
            at, item = (-math.inf, listed) if listed else (system.elapsed(), self._remote.stat(path))
        found = self._version_of(path, item, trusts_size)
        self._looks[path] = at, item
        return found

    def download(self, path: str, version: Blob) -> bool:
        """Get a version of `path` into the store, from wherever the remote has it. False if it is nowhere."""
        for item in self._candidates(path, version):
            if item.size == version.size and item.sha256 in (None, version.sha256) and not item.oddity:
                with suppress(Damaged):
                    with self._campaign.history.blobs.receiving(version) as file:
                        sink = _Download(file, partial(self._tell, path, version.size))
                        self._remote.read(item.path, cast(BinaryIO, sink), version.size)
                    self._note(item.path, RemoteFile(version, item.stamp))
                    return True
        return False

    def download_unknown(self, item: Item) -> Blob | None:
        """Get a file into the store, whatever it holds, and return its version."""
        with self._connection.spool() as file:
            sink = HashingSink(file, partial(self._tell, item.path, item.size))
            if (
                not (version := self._connection.stream(item.path, item.size, sink))
                or version.size != item.size
            ):
                return None
            file.seek(0)
            with self._campaign.history.blobs.receiving(version) as kept:
                kept.writelines(system.chunks(file))
        self._note(item.path, RemoteFile(version, item.stamp))
        return version

    def supply(self, target: str, version: Blob, path: str) -> None:
        """Put a version of `path` at a free name: by a copy within the remote, or else by an upload."""
        with self._supplying[version]:  # two paths may have had one version
            if self.last_seen(target) != version and not self._copy(target, version, path):
                self._upload(target, version, path)

    def archive(self, path: str) -> Blob | None:
        """Move a file to `blobs/`, and return what it held."""
        return self.file_away(aside) if (aside := self._set_aside(path)) else None

    def replace(self, path: str, version: Blob) -> Blob | None:
        """Like `archive`, but also supply `version` as soon as the name is free."""
        aside = self._set_aside(path)
        replaced, _ = self._connection.together(
            lambda: self.file_away(aside) if aside else None, lambda: self.supply(path, version, path)
        )
        return cast(Blob | None, replaced)

    def file_away(self, stray: str) -> Blob | None:
        """Give a file in `blobs/` the name of its hash, or remove it if that blob is there already."""
        if not (version := self.look(stray)):
            return None
        target, file = blob_path(version), self.verified.get(stray)
        self._note(target, None)  # the only other copy may be about to go, so read this one afresh
        there = self.look(target)
        if there == version:
            self._remote.remove(stray)
        else:
            if there:
                self.remove_blob(version)  # damaged, or half delivered
            if self._remote.move(stray, target):
                self._note(target, file)
        self._note(stray, None)
        return version

    def remove_blob(self, version: Blob) -> None:
        self._remote.remove(blob_path(version))
        self._note(blob_path(version), None)

    def _version_of(self, path: str, item: Item | None, trusts_size: bool) -> Blob | None:
        if not item or item.is_dir:
            self._note(path, None)
            return None
        before = self.verified.get(path)
        is_trusted = not (item.sha256 or item.oddity) and (path in self._read_now or not self.is_deep)
        # With no stamp, only the size tells short of a download. `archive` and `verify` do not rely on it.
        is_telling = item.stamp or (trusts_size and not self._connection.is_local)
        if (
            before
            and is_trusted
            and is_telling
            and (item.size, item.stamp) == (before.blob.size, before.stamp)
        ):
            return before.blob
        found = self._connection.blob_of(item)
        self._note(path, RemoteFile(found, item.stamp) if found else None)
        return found

    def _set_aside(self, path: str) -> str | None:
        """Move a file to a name of its own in `blobs/`, and return that name. None if there is no file.

        Only there can it be hashed, since another device may write to `path` at any moment.
        """
        expected = self.last_seen(path)
        aside = f"{BLOBS}/{expected.sha256 if expected else ''}-{os.urandom(8).hex()}"
        calls: list[Callable[[], object]] = [partial(self._remote.move, path, aside)]
        if expected and self._remote.can_foresee:
            calls.append(partial(self._remote.foresee, blob_path(expected)))  # for `file_away`
        was_there, *_ = self._connection.together(*calls)
        self._note(path, None)
        return aside if was_there else None

    def _copy(self, target: str, version: Blob, path: str) -> bool:
        """Copy a version from wherever the remote has it, and return whether that worked."""
        for source in sorted(self._places.get(version, set()) - {target}):
            if self.look(source) == version:
                self._require_free(target, path)
                was_copied = self._remote.copy(source, target)
                self._note(target, None)
                if self.look(target) == version:
                    return True
                if was_copied:
                    self.archive(target)
        return False

    def _upload(self, target: str, version: Blob, path: str) -> None:
        blobs = self._campaign.history.blobs
        if not blobs.is_sound(version):
            with suppress(OSError):
                blobs.add(self._campaign.root / path)
            if not blobs.is_sound(version):
                raise Damaged("attachment-not-in-history", file=File(path), campaign=self._campaign.name)
        self._require_free(target, path)
        self._note(target, None)
        with system.open_regular(blobs.path(version)) as file:
            source = _Upload(file, partial(self._tell, path, version.size))
            item = self._connection.put_new(target, cast(BinaryIO, source), version)
        if item:
            self._note(target, RemoteFile(version, item.stamp))
        elif self.look(target) != version:
            raise changed(path)

    def _was_just_absent(self, path: str) -> bool:
        at, item = self._looks.get(path, _NO_LOOK)
        return not (item or is_stale(at))

    def _require_free(self, target: str, path: str) -> None:
        if not self._was_just_absent(target) and (item := freshly(partial(self._remote.stat, target))):
            self._connection.refuse_odd(item)
            raise changed(path)

    def _candidates(self, path: str, version: Blob) -> Iterator[Item]:
        """Yield the files that may hold a version, the likeliest first."""
        tried: set[str] = set()

        def untried(places: Collection[str]) -> Iterator[Item]:
            for place in places:
                if place not in tried:
                    tried.add(place)
                    item = self.listed.get(place) or self._remote.stat(place)
                    if item and not item.is_dir:
                        yield item

        yield from untried([*sorted(self._places.get(version, ())), path, blob_path(version)])
        named = sorted({path, *self._paths_of.get(version, ())})
        yield from untried(named)
        # A move that was cut off, or a carrier's conflict copy.
        starts = [blob_path(version), *(posixpath.splitext(name)[0] for name in named)]
        for start in starts:
            for item in self._files_by_size(posixpath.dirname(start)).get(version.size, ()):
                if item.path.startswith(start) and item.path not in tried:
                    yield item

    @once
    def _paths_of(self) -> dict[Blob | None, set[str]]:
        """The paths that have had each version."""
        names = defaultdict(set)
        for change in self._campaign.history.attachments.changes():
            names[change.version].add(change.path)
        return names

    def _files_by_size(self, directory: str) -> dict[int, list[Item]]:
        """List a folder, once for all the files that may be missing from it."""
        if directory not in self._folders:
            files = defaultdict(list)
            for _, item in sorted(self._remote.list(directory).items()):
                if not item.is_dir:
                    files[item.size].append(item)
            self._folders[directory] = files
        return self._folders[directory]

    def _note(self, path: str, file: RemoteFile | None) -> None:
        self.listed.pop(path, None)
        self._looks.pop(path, None)
        self._read_now.add(path)
        if (before := self.verified.get(path)) == file:
            return
        if before:
            self._places[before.blob].discard(path)
            self.verified.pop(path, None)
        if file:
            self._places[file.blob].add(path)
            self.verified[path] = file
        self._unstored.add(path)
        if len(self._unstored) >= _STORE_EVERY:
            self.close()

    def _tell(self, path: str, size: int, done: int) -> None:
        self._connection.progress(File(path).without_spoilers().path, done, size)


class _Upload:
    """A file that reports how much of it has been read."""

    def __init__(self, file: BinaryIO, tell: Callable[[int], None]) -> None:
        self._file, self._tell = file, tell

    def read(self, size: int = -1) -> bytes:
        data = self._file.read(size)
        self._tell(self._file.tell())
        return data

    def __getattr__(self, name: str) -> object:
        return getattr(self._file, name)


class _Download:
    """A file that reports how much has been written to it."""

    def __init__(self, file: BinaryIO, tell: Callable[[int], None]) -> None:
        self._file, self._tell = file, tell

    def write(self, data: bytes) -> int:
        written = self._file.write(data)
        self._tell(self._file.tell())
        return written


def changed(path: str) -> ConcurrentChange:
    return ConcurrentChange("media-changed-during-copy", file=File(path))
