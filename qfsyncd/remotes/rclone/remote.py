"""The `Remote` protocol, from rclone's operations and the features that it reports for the storage."""

import functools
import hashlib
import io
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, BinaryIO, Self

from qfsyncd import system
from qfsyncd.problems import File, Held, Offline, Problem
from qfsyncd.remotes.base import Item, Remote
from qfsyncd.remotes.folder import ABANDONED_SECONDS, STAGING, claim_prefix
from qfsyncd.remotes.rclone.calls import BRIEF, CONTROLS, Absent, Fields, Occupied, Rclone, Refused
from qfsyncd.saveset.paths import parents

_KNOWN_SECONDS = 3
_FORESEEN_SECONDS = 2
_SMALL_BYTES = 4 << 20  # worth reading before its size is known
_READ_TRIES = 3
_HASHED = {**BRIEF, "hashTypes": ["sha256"]}


@dataclass(frozen=True)
class Backend:
    can_move: bool
    needs_staging: bool  # an interrupted upload could show half a file, and there is a way round that
    keeps_folders: bool  # even empty ones
    has_twins: bool  # two files can have one name
    is_local: bool
    has_sha256: bool  # computed from the stored bytes
    stores_sha256: bool  # and given with a file's size, without reading the file

    @classmethod
    def of(cls, info: dict[str, Any]) -> Self:
        """Read `operations/fsinfo`. `crypt` and other wrappers report the storage beneath them."""
        has = {name for name, present in info["Features"].items() if present}
        keeps_folders = "CanHaveEmptyDirectories" in has
        # Old rclones do not report PartialUploads, and WebDAV never does, since it depends on the server.
        # So only buckets and hosted drives are trusted to publish nothing but whole uploads. A move there
        # would only cost the file its versions. SMB says BucketBased of its shares, but has real folders.
        is_bucket = "BucketBased" in has and not keeps_folders
        is_hosted = is_bucket or "PublicLink" in has or "DuplicateFiles" in has
        # Wrappers such as `hasher`, and Uloz.to, give back the hash that was noted at the upload.
        is_hearsay = "UnWrap" in has or info["String"].startswith("uloz.to")
        has_sha256 = "sha256" in (info["Hashes"] or ()) and not is_hearsay
        return cls(
            can_move="Move" in has,
            needs_staging="Move" in has and ("PartialUploads" in has or not is_hosted),
            keeps_folders=keeps_folders,
            has_twins="DuplicateFiles" in has,
            is_local="IsLocal" in has,
            has_sha256=has_sha256,
            stores_sha256=has_sha256 and "SlowHash" not in has,
        )


class RcloneRemote(Remote):
    """A remote reached through rclone. Items carry no stamp: many backends keep only whole seconds."""

    provider = "rclone"
    parallel = 8
    can_foresee = True

    def __init__(self, rclone: Rclone, address: str) -> None:
        self.address = address
        self._rclone = rclone
        self._folders: set[str] = set()  # seen or made since the last failed write
        # A push checks before it writes, so these spare the write a second lookup. Each entry expires.
        self._no_folder: dict[str, float] = {}
        self._subfolders: dict[str, tuple[float, set[str]]] = {}
        self._foreseen: dict[str, tuple[float, Item | None]] = {}
        self._staged: dict[tuple[str, bytes], Future[str]] = {}  # by path and content
        self._making = threading.Lock()  # two calls that make one folder can leave twins, or fail
        self._swept = False
        self._deletes_first = False  # a rename over a file is known to be refused

    def prepare(self, *, create: bool) -> None:
        if create and self._rows("") is None:
            with suppress(Absent):  # a file is in the way
                self._rclone.call("mkdir", "")
        self._require_root()

    def list(self, directory: str) -> dict[str, Item]:
        items = self._rows(directory, self._options)
        if items is None:
            self._require_root()
            return {}
        # Asked to list a file, rclone gives nothing or that file.
        if items.keys() == {directory.rpartition("/")[2]} and self._plain_file(directory):
            return {}
        if items and not self._backend.has_twins:
            names = {name.casefold() for name, item in items.items() if item.is_dir}
            self._subfolders[directory] = system.elapsed() + _KNOWN_SECONDS, names
        return items

    def stat(self, path: str) -> Item | None:
        until, item = self._foreseen.pop(path, (0, None))
        if system.elapsed() < until:
            return item
        self._no_folder.pop(path, None)
        item = self._find(path)
        if item is None:
            self._require_root()
        if item and item.is_dir:
            self._subfolders.pop(path.rpartition("/")[0], None)
        else:
            self._no_folder[path] = system.elapsed() + _KNOWN_SECONDS
        return item

    def examine(self, path: str) -> Item | None:
        """rclone looks a file up to download it, so where we must read it anyway, a `stat` adds nothing."""
        self._foreseen.pop(path, None)
        if not (self._backend.has_twins or self._backend.stores_sha256 or self._backend.is_local):
            digest, size = hashlib.sha256(), 0
            with suppress(Refused), closing(self._rclone.download(path)) as pieces:
                for piece in pieces:
                    digest.update(piece)
                    if (size := size + len(piece)) > _SMALL_BYTES:
                        break
                else:
                    self._no_folder[path] = system.elapsed() + _KNOWN_SECONDS
                    self._folders.update(parents(path))
                    return Item(path, size, digest.hexdigest())
        return self.stat(path)

    def foresee(self, path: str) -> None:
        until = system.elapsed() + _FORESEEN_SECONDS
        with suppress(Held, Offline):  # `stat` then meets the same
            self._foreseen[path] = until, self.examine(path)

    def read(self, path: str, sink: BinaryIO, limit: int) -> bool:
        if self._backend.has_twins and not self._was_no_folder(path) and not self._file(path):
            return False
        received, tries = 0, _READ_TRIES
        while True:
            try:
                with closing(self._rclone.download(path)) as pieces:
                    for piece in pieces:
                        sink.write(piece)
                        received += len(piece)
                        if received > limit:
                            break
                return True
            except Refused:
                tries -= 1
                if not received and not self._file(path):
                    return False
                if received or not tries:  # otherwise it was replaced just as rclone opened it
                    raise

    def write(self, path: str, source: BinaryIO, size: int) -> Item:
        with self._writing(path):
            if self._backend.needs_staging:
                self._move_over(self._staged_early(path, source) or self._stage(source, size), path)
            else:
                self._rclone.upload(path, source, size)
        return self._written(path, size)

    def create(self, path: str, source: BinaryIO, size: int) -> Item | None:
        was_free = self._claim(path, lambda place: self._rclone.upload(place, source, size))
        return self._written(path, size) if was_free else None

    @contextmanager
    def staging(self, files: Iterable[tuple[str, bytes]]) -> Iterator[None]:
        # An upload would make a missing root again, so the root must have been seen a moment ago.
        is_worth_it = self._backend.needs_staging
        early = [(path, data) for path, data in files if self._was_no_folder(path)] if is_worth_it else []
        with ThreadPoolExecutor(self.parallel - 1) as pool:
            for path, data in early:
                self._staged[path, data] = pool.submit(self._stage, io.BytesIO(data), len(data))
            try:
                yield
            finally:
                unused = [upload for file in early if (upload := self._staged.pop(file, None))]
                begun = [upload for upload in unused if not upload.cancel()]
                with suppress(Offline):  # `_sweep` comes later
                    for upload in begun:
                        if not upload.exception():
                            self._delete(upload.result())

    def copy(self, source: str, target: str) -> bool:
        if not (item := self._file(source)):
            return False
        return self._claim(target, functools.partial(self._rclone.copy, source, size=item.size))

    def move(self, source: str, target: str) -> bool:
        if not (item := self._file(source)):
            return False
        with self._writing(target):
            self._rclone.move(source, target, size=item.size)
        return True

    def remove(self, path: str) -> None:
        if self._file(path):
            self._delete(path)

    def make_directory(self, path: str) -> None:
        self._require_root()
        self._folders.difference_update([*parents(path), path])
        self._ensure_folder(path)

    def remove_directory(self, path: str) -> None:
        item = self.stat(path)
        if not item or not item.is_dir:
            return
        folders = [path]
        for folder in folders:
            for child in self.list(folder).values():
                if not child.is_dir:
                    raise self._odd(path, Problem.of("is-folder-holding", file=File(child.path)))
                folders.append(child.path)
        self._forget()
        for folder in reversed(folders):
            with suppress(Absent):
                self._rclone.call("rmdir", folder)

    def close(self) -> None:
        self._rclone.close()

    @functools.cached_property
    def _backend(self) -> Backend:
        try:
            return Backend.of(self._rclone.call("fsinfo", ""))
        except Absent:
            raise self._missing() from None

    @property
    def _options(self) -> Fields:
        return _HASHED if self._backend.stores_sha256 else BRIEF

    @contextmanager
    def _writing(self, path: str) -> Iterator[None]:
        """Check that a file may have this name, and make its folder."""
        if path != path.translate(CONTROLS):
            raise Held("rclone-name-not-allowed", file=File(path))
        self._foreseen.pop(path, None)
        try:
            if not self._was_no_folder(path):
                self._file(path)  # a folder must never be moved over: WebDAV would delete it
            self._ensure_folder(path.rpartition("/")[0])
            yield
        except Offline:
            self._forget()
            raise

    def _written(self, path: str, size: int) -> Item:
        hashed = self._plain_file(path, _HASHED, size) if self._backend.has_sha256 else None
        return hashed or Item(path, size)

    def _staging_name(self, prefix: str = system.TEMP_PREFIX) -> str:
        self._ensure_folder(STAGING)
        self._sweep()
        return f"{STAGING}/{prefix}{os.urandom(8).hex()}{system.TEMP_SUFFIX}"

    def _stage(self, source: BinaryIO, size: int) -> str:
        self._rclone.upload(staged := self._staging_name(), source, size)
        return staged

    def _staged_early(self, path: str, source: BinaryIO) -> str | None:
        """Return the name under which `staging` has uploaded just these bytes, if it has."""
        if not any(staged == path for staged, _ in list(self._staged)):
            return None
        upload = self._staged.pop((path, source.read()), None)
        source.seek(0)
        return upload.result() if upload else None

    def _move_over(self, staged: str, path: str) -> None:
        try:
            self._rclone.move(staged, path, delete_first=self._deletes_first)
        except Refused as error:
            # Some servers, such as SMB and plain SFTP, do not rename over a file. But if only the reply
            # was lost, the staged file is gone and the job is done.
            if self._plain_file(staged):
                self._rclone.move(staged, path, delete_first=True)
                self._deletes_first |= isinstance(error, Occupied)  # any other refusal may pass

    def _claim(self, path: str, fill: Callable[[str], None]) -> bool:
        """Give a free path the file that `fill` makes, as `claim_prefix` explains. False if a rival won."""
        with self._writing(path):
            if not self._backend.can_move:  # a bucket, where two uploads at once can still collide
                if is_free := not self._plain_file(path):
                    fill(path)
                return is_free
            fill(staged := self._staging_name(prefix := claim_prefix(path)))
            for name, item in (self._rows(STAGING) or {}).items():
                if name.startswith(prefix) and item.path != staged:
                    self._delete(item.path)
            if self._plain_file(path):
                self._delete(staged)
                return False
            try:
                self._rclone.move(staged, path)
            except Refused:
                if self._plain_file(staged):
                    raise
                return False
            return True

    def _delete(self, path: str) -> None:
        with suppress(Absent):
            self._rclone.call("deletefile", path)

    def _sweep(self) -> None:
        """Clear what killed pushes left. Recent files may be another device's, still being written."""
        if self._swept:
            return
        self._swept = True
        with suppress(Refused, ValueError):
            for row in self._rclone.call("list", STAGING, opt={"filesOnly": True})["list"]:
                age = system.now() - datetime.fromisoformat(row["ModTime"]).timestamp()
                if age > ABANDONED_SECONDS and system.is_temporary(row["Name"]):
                    self._rclone.call("deletefile", f"{STAGING}/{row['Name']}")

    def _ensure_folder(self, path: str) -> None:
        if not path or path in self._folders:
            return
        with self._making:
            missing = False
            for folder in reversed([*parents(path), path]):
                if folder in self._folders:
                    break
                if item := self._find(folder):
                    if not item.is_dir:
                        raise self._odd(folder, Problem.of("is-file-not-folder"))
                    break
                missing = True
            if missing:
                self._forget_lookups()
                if self._backend.keeps_folders:
                    self._rclone.call("mkdir", path)
            self._folders.update([*parents(path), path])

    def _was_no_folder(self, path: str) -> bool:
        """Whether a moment ago the root was there, and no folder had this name."""
        if self._backend.is_local:  # looking is free, and a disk can be pulled out at any moment
            return False
        folder, _, name = path.rpartition("/")
        until, names = self._subfolders.get(folder, (0, set()))
        now = system.elapsed()
        return now < self._no_folder.get(path, 0) or (now < until and name.casefold() not in names)

    def _forget_lookups(self) -> None:
        self._no_folder.clear()
        self._subfolders.clear()

    def _forget(self) -> None:
        self._folders.clear()
        self._forget_lookups()

    def _find(self, path: str) -> Item | None:
        if self._backend.has_twins:  # only a listing shows them
            folder, _, name = path.rpartition("/")
            item = self.list(folder).get(name)
        else:
            item = self._plain_file(path, self._options) or self._folder(path)
        if item and item.oddity:
            raise self._odd(path, item.oddity)
        if item:
            self._folders.update(parents(path))
        if path in self._folders and not (item and item.is_dir):  # another device removed it
            self._forget()
        return item

    def _file(self, path: str) -> Item | None:
        self._foreseen.pop(path, None)
        item = self.stat(path)
        if item and item.is_dir:
            raise self._odd(path, Problem.of("is-folder"))
        return item

    def _plain_file(self, path: str, options: Fields = BRIEF, size: int = 0) -> Item | None:
        """Look up a file in one request. Asked about folders too, rclone would list its parent."""
        return self._lookup(path, {**options, "filesOnly": True}, size)

    def _folder(self, path: str) -> Item | None:
        items = self._rows(path)
        if items is None or not (items or self._backend.keeps_folders):  # a bucket lists any name as empty
            return None
        if items.keys() <= {path.rpartition("/")[2]}:  # as a file that has just arrived would list
            return self._lookup(path, self._options)
        return Item(path, is_dir=True)

    def _lookup(self, path: str, options: Fields, size: int = 0) -> Item | None:
        try:
            row = self._rclone.call("stat", path, size=size, opt=options)["item"]
        except Refused as error:
            if self._means_absent(error, parents(path)):
                return None
            raise
        return _item(path, row) if row else None

    def _rows(self, directory: str, options: Fields = BRIEF) -> dict[str, Item] | None:
        try:
            rows = self._rclone.call("list", directory, opt=options)["list"]
        except Refused as error:
            if self._means_absent(error, [*parents(directory), directory] if directory else []):
                return None
            raise
        items: dict[str, Item] = {}
        for row in rows:
            name = row["Name"].translate(CONTROLS)
            item = _item(f"{directory}/{name}" if directory else name, row)
            if name in items:
                item = replace(item, oddity=Problem.of("is-several-files"))
            items[name] = item
        return items

    def _means_absent(self, error: Refused, folders: Iterable[str]) -> bool:
        """Whether the error means absence. Each server has its own for a file taken for a folder."""
        return isinstance(error, Absent) or any(map(self._plain_file, folders))

    def _require_root(self) -> None:
        if self._rows("") is None:
            self._forget()
            raise self._missing()

    def _missing(self) -> Offline:
        return Offline("rclone-folder-missing", remote=self.address)

    def _odd(self, path: str, oddity: Problem) -> Held:
        return Held("rclone-oddity", file=File(path), remote=self.address, oddity=oddity)


def _item(path: str, row: Fields) -> Item:
    if row["IsDir"]:
        return Item(path, is_dir=True)
    if row["Size"] < 0:
        return Item(path, oddity=Problem.of("is-online-document"))
    return Item(path, row["Size"], row.get("Hashes", {}).get("sha256", "").lower() or None)
