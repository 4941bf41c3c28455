"""What this process has read from a campaign's folder and remote, so as not to read it again.

Putting a save in history waits for the folder's lock and for the disk. Reading it waits for neither.
"""

import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Generic, NamedTuple, TypeVar

from qfsyncd import system
from qfsyncd.campaigns.base import Kind
from qfsyncd.campaigns.folder import Folder, Stamps
from qfsyncd.history.store import History
from qfsyncd.problems import ConcurrentChange, QfError
from qfsyncd.remotes.base import Remote
from qfsyncd.saveset import manifest
from qfsyncd.saveset.identity import Blob, new_in
from qfsyncd.saveset.manifest import Document, Save

if TYPE_CHECKING:
    from qfsyncd.saveset.record import Record

Value = TypeVar("Value")
_MOST_BYTES = 16 << 20


class once(Generic[Value]):
    """A cached property with no lock, which before Python 3.12 `cached_property` shares among instances."""

    def __init__(self, make: Callable[[Any], Value]) -> None:
        self._make = make
        self.__doc__ = make.__doc__

    def __get__(self, instance: object, owner: object = None) -> Value:
        value = self._make(instance)
        setattr(instance, self._make.__name__, value)
        return value


class RecentSave(NamedTuple):
    save: Save
    manifest: bytes
    contents: dict[Blob, bytes]  # of the files that it changed
    read_at: float

    @property
    def size(self) -> int:
        return len(self.manifest) + sum(blob.size for blob in self.contents)


class Parsed(NamedTuple):
    data: bytes
    document: Document
    save: Save | None


class RecentSaves:
    def __init__(self, folder: Folder, parse: Callable[[bytes, Save | None], Parsed]) -> None:
        self._folder, self._parse = folder, parse
        self._lock = threading.Lock()
        self._waiting: list[RecentSave] = []
        self.last: Save | None = None

    @property
    def are_waiting(self) -> bool:
        return bool(self._waiting)

    def read(self, before: Save | None) -> Save | None:
        """Read the folder's save and the files that differ from `before`. Returns the save, if it is new."""
        folder = self._folder
        with self._lock:
            data, _, save = self._parse(folder.manifest() or b"", before)
            if not save or (before and save.pair == before.pair):
                return None
            changed = new_in(save.files, before.files if before else {})
            room = _MOST_BYTES - sum(waiting.size for waiting in self._waiting)
            if len(data) + sum(blob.size for blob in changed.values()) > room:
                return None
            contents, read_at = {}, system.now()
            for path, blob in changed.items():
                with suppress(ConcurrentChange, OSError):  # history may have that version already
                    contents[blob] = folder.load_earlier(path, blob)
            self._waiting.append(RecentSave(save, data, contents, read_at))
            self.last = save
            return save

    def leading_to(self, save: Save) -> list[RecentSave]:
        """Return this save and its ancestors, as far as they were read, oldest first."""
        with self._lock:
            lineage = {*save.lineage, save.pair} if self._waiting else set()
            return [waiting for waiting in self._waiting if waiting.save.pair in lineage]

    def forget_up_to(self, revision: int) -> None:
        with self._lock:
            self._waiting = [waiting for waiting in self._waiting if waiting.save.pair.revision > revision]


class LocalCache:
    def __init__(self, root: Path, kind: Kind, history: History) -> None:
        self._root, self._kind, self._history = root, kind, history
        self.reader = Folder(root, kind)  # for single files, so that a turn need not wait for the stat cache
        self.recent = RecentSaves(self.reader, self.parse)
        self._folder: Folder | None = None
        self._stored: Stamps = {}
        self._opening = threading.Lock()
        self.parsed: Parsed | None = None  # the folder's manifest, as last read

    def parse(self, data: bytes, like: Save | None) -> Parsed:
        """Parse the folder's manifest, unless it is as last read. `like` is as for `manifest.save_of`."""
        parsed, where = self.parsed, self._root / self._kind.manifest_name
        if not parsed or parsed.data != data:
            document = manifest.parse(data, where)
            save = manifest.save_of(document, self._kind.classify, where, like)
            parsed = self.parsed = Parsed(data, document, save)
        return parsed

    def folder(self) -> Folder:
        """Return the folder, with the stat cache that the last process stored."""
        if folder := self._folder:
            return folder
        stored = self._history.stamps()
        with self._opening:
            if self._folder is None:
                self._folder, self._stored = Folder(self._root, self._kind, stored), stored
            return self._folder

    def store(self) -> None:
        """Keep the stat cache for the next process. It is only a cache, so a failure is no loss."""
        if (folder := self._folder) and (stamps := folder.stamps) != self._stored:
            with suppress(QfError, OSError):
                self._history.update_stamps(self._stored, stamps)
                self._stored = stamps

    def clear(self) -> None:
        self._folder, self._stored, self.parsed = None, {}, None
        self.recent = RecentSaves(self.reader, self.parse)


class RemoteCache:
    def __init__(self, opener: Callable[[], Remote]) -> None:
        self._opener = opener
        self._remote: Remote | None = None
        self._opening = threading.Lock()
        self._spools: dict[str, BinaryIO] = {}
        self.manifest: tuple[bytes, Save | None] | None = None  # as last read or written
        self.records: dict[str, tuple[Record, Save | None]] = {}  # immutable, so read once
        self.hashes: dict[str, tuple[str, Blob]] = {}  # each file's last stamp, and what it held then

    def remote(self) -> Remote:
        """Return the remote. It is opened on first use, so that a bad address stops only transfers."""
        with self._opening:
            self._remote = self._remote or self._opener()
            return self._remote

    def open_record(self, name: str, file: BinaryIO) -> "Record":
        """Parse a record, and close `file` when the record is dropped."""
        from qfsyncd.saveset.record import Record

        try:
            opened = Record(name, file)
        except BaseException:
            file.close()
            raise
        self._spools[name] = file
        return opened

    def keep_records(self, names: Collection[str]) -> None:
        for name in self._spools.keys() - set(names):
            self._spools.pop(name).close()
            self.records.pop(name, None)

    def shrink(self) -> None:
        """Drop the manifest if the remote is on this machine, where it is cheap to read again."""
        if self._remote and self._remote.directory:
            self.manifest = None

    def close(self) -> None:
        self.keep_records(())
        if self._remote:
            self._remote.close()
