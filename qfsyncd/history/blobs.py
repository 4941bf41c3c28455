"""The versions of attachments: immutable plain files, each named by its SHA-256."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from qfsyncd import system
from qfsyncd.problems import Damaged, QfError
from qfsyncd.saveset.identity import Blob

RESERVE_BYTES = 10**9
_NAME = re.compile(r"[0-9a-f]{64}")
_THUMBNAIL_SECONDS = 30 * 86400
_ABANDONED_SECONDS = 3600


def hash_chunks(chunks: Iterable[bytes]) -> Blob:
    digest, size = hashlib.sha256(), 0
    for chunk in chunks:
        digest.update(chunk)
        size += len(chunk)
    return Blob(digest.hexdigest(), size)


def hash_file(path: Path) -> Blob:
    with system.open_regular(path) as file:
        return hash_chunks(system.chunks(file))


class BlobStore:
    """It needs no lock: a file takes its name only once it is whole and durable."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.thumbnails = directory.with_suffix(".thumbnails")

    def path(self, blob: Blob) -> Path:
        if not _NAME.fullmatch(blob.sha256):
            raise Damaged("blob-damaged")
        return self.directory / blob.sha256

    def has(self, blob: Blob) -> bool:
        """Return whether a file of that name and size is here, without reading it."""
        try:
            return self.path(blob).stat().st_size == blob.size
        except (FileNotFoundError, Damaged):
            return False

    def has_room(self, size: int) -> bool:
        """Return whether so many more bytes would leave the disk its reserve."""
        system.make_directories(self.directory, 0o700)
        return shutil.disk_usage(self.directory).free - size >= RESERVE_BYTES

    def is_sound(self, blob: Blob) -> bool:
        """Return whether the version is here and reads back with its hash."""
        try:
            return self.has(blob) and hash_file(self.path(blob)) == blob
        except OSError:
            return False

    def begins_with(self, blob: Blob, start: Blob) -> bool:
        """Return whether `start` is a cut-off copy of a version that is here."""
        if start.size >= blob.size or not self.has(blob):
            return False
        with system.open_regular(self.path(blob)) as file:
            return hash_chunks(_first(file, start.size)) == start

    def read(self, blob: Blob) -> Iterator[bytes]:
        """Yield a version's bytes. Raises `Damaged`, at the latest after the last, if they are wrong."""
        if not self.has(blob):
            raise Damaged("blob-damaged")
        digest = hashlib.sha256()
        with system.open_regular(self.path(blob)) as file:
            for chunk in system.chunks(file):
                digest.update(chunk)
                yield chunk
        if digest.hexdigest() != blob.sha256:
            raise Damaged("blob-damaged")

    @contextmanager
    def receiving(self, blob: Blob) -> Iterator[BinaryIO]:
        """Give a file to write a version into, and keep it. A wrong hash raises `Damaged`."""
        with self._staging(blob.size) as (staged, file):
            yield file
        try:
            if hash_file(staged) != blob:
                raise Damaged("blob-damaged")
            self.commit({staged: blob})
        finally:
            system.remove(staged)

    def add(self, source: Path) -> Blob:
        """Keep a file's bytes, in place of any damaged copy of them."""
        staged, blob = self.stage(source)
        self.commit({staged: blob})
        return blob

    def stage(self, source: Path, batch: system.Batch | None = None) -> tuple[Path, Blob]:
        """Copy a file in under a temporary name. Give that to `commit`, after the batch has ended."""
        with system.open_regular(source) as original:
            size = os.fstat(original.fileno()).st_size
            with self._staging(size, batch) as (staged, file):
                if system.reflink(original, file):
                    return staged, hash_file(staged)
                return staged, hash_chunks(_copying(_first(original, size), file))

    def commit(self, staged: dict[Path, Blob]) -> None:
        """Give staged files their names, durably."""
        for temporary, blob in staged.items():
            system.rename(temporary, self.path(blob))
        if staged:
            system.sync_directory(self.directory)

    def all(self) -> list[Blob]:
        with suppress(FileNotFoundError), os.scandir(self.directory) as entries:
            return [Blob(one.name, one.stat().st_size) for one in entries if _NAME.fullmatch(one.name)]
        return []

    def prune_thumbnails(self) -> None:
        """Remove the thumbnails that are over a month old. The page makes one again when it shows it."""
        for place in self.thumbnails.glob("*"):
            with suppress(OSError):
                if place.stat().st_mtime < system.now() - _THUMBNAIL_SECONDS:
                    system.remove(place)

    def clear_temporaries(self) -> None:
        """Remove the copies that a crash cut off."""
        for place in self.directory.glob(f"{system.TEMP_PREFIX}*"):
            with suppress(OSError):
                if place.stat().st_mtime < system.now() - _ABANDONED_SECONDS:
                    system.remove(place)

    @contextmanager
    def _staging(self, size: int, batch: system.Batch | None = None) -> Iterator[tuple[Path, BinaryIO]]:
        if not self.has_room(size):
            raise QfError("no-room-for-attachment", folder=self.directory)
        with system.temporary(self.directory, 0o600, batch=batch) as made:
            yield made


def _first(source: BinaryIO, size: int) -> Iterator[bytes]:
    """Yield at most `size` bytes, so that even a growing file has an end."""
    while size and (chunk := source.read(min(size, system.CHUNK))):
        size -= len(chunk)
        yield chunk


def _copying(chunks: Iterable[bytes], target: BinaryIO) -> Iterator[bytes]:
    for chunk in chunks:
        target.write(chunk)
        yield chunk
