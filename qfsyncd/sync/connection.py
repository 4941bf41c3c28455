"""A connection to a remote: reading, hashing, parallel calls, its format marker, and stale checks."""

import hashlib
import io
import json
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any, BinaryIO, TypeVar, cast

from qfsyncd import system
from qfsyncd.home import Home
from qfsyncd.problems import ConcurrentChange, File, Held, Invalid, Problem, TooNew
from qfsyncd.remotes.base import Item, Remote
from qfsyncd.saveset import manifest, paths, record
from qfsyncd.saveset.identity import Blob, Files, blob_of
from qfsyncd.sync.cache import RemoteCache
from qfsyncd.sync.consent import Consent, Consented

Thing = TypeVar("Thing")
Result = TypeVar("Result")
Progress = Callable[[str, int, int], None]  # what, done, total

_IN_MEMORY = 1 << 20
_BATCH_FILES = 240
MARKER_PATH = f"{record.OURS}/remote.json"
MARKER_FORMAT = 2  # a remote that records attachments, which earlier releases must not write to
CHECK_SECONDS = 10
_RECHECKS = 6
_SLOW_BYTES_A_SECOND = 100_000


def silent(what: str, done: int, total: int) -> None:
    """Ignore a report of progress."""


class HashingSink:
    """Hashes what is written, and passes it on if there is somewhere to."""

    def __init__(self, onward: BinaryIO | None = None, tell: Callable[[int], None] | None = None) -> None:
        self._digest, self._size = hashlib.sha256(), 0
        self._onward, self._tell = onward, tell

    def write(self, data: bytes) -> int:
        self._digest.update(data)
        self._size += len(data)
        if self._onward:
            self._onward.write(data)
        if self._tell:
            self._tell(self._size)
        return len(data)

    @property
    def blob(self) -> Blob:
        return Blob(self._digest.hexdigest(), self._size)


class Connection:
    def __init__(
        self, cache: RemoteCache, home: Home, progress: Progress = silent, consent: Consent | None = None
    ) -> None:
        remote = cache.remote()
        self.remote: Remote = Consented(remote, consent) if consent else remote
        self.cache = cache
        self.is_local = remote.directory is not None
        self.takes_batches = remote.takes_batches
        self.progress = progress
        self._home = home

    @classmethod
    def to(cls, remote: Remote, home: Home, progress: Progress = silent) -> "Connection":
        """Connect to a remote that no campaign is linked to yet."""
        return cls(RemoteCache(lambda: remote), home, progress)

    def each(
        self, work: Callable[[Thing], Result], things: Collection[Thing], what: str = "", *, at_once: int = 1
    ) -> list[Result]:
        """Do `work` on each thing. The first failure stops the rest.

        As many run together as the remote likes, or on this machine `at_once`.
        """
        threads = max(self.remote.parallel, at_once if self.is_local else 1)
        if threads == 1 or len(things) < 2:
            return self._gather(map(work, things), len(things), what)
        from concurrent.futures import ThreadPoolExecutor

        pool = ThreadPoolExecutor(threads)
        try:
            return self._gather(pool.map(work, things), len(things), what)
        finally:
            pool.shutdown(cancel_futures=True)

    def together(self, *calls: Callable[[], Any]) -> list[Any]:
        """Make calls whose order does not matter, at once if the remote gains from that."""
        return self.each(lambda call: call(), calls)

    def get(self, path: str, limit: int) -> bytes | None:
        """Read a file, up to one byte more than `limit`. Return None if it is absent."""
        sink = io.BytesIO()
        return sink.getvalue()[: limit + 1] if self.remote.read(path, sink, limit) else None

    def stream(self, path: str, limit: int, sink: HashingSink) -> Blob | None:
        return sink.blob if self.remote.read(path, cast(BinaryIO, sink), limit) else None

    def blob_of(self, item: Item | None, *, cached: bool = False) -> Blob | None:
        """Return a file's hash and size, from the provider or else by reading it."""
        if item is None:
            return None
        self.refuse_odd(item)
        if item.sha256:
            return Blob(item.sha256, item.size)
        stamp, known = self.cache.hashes.get(item.path, (None, None))
        if cached and stamp == item.stamp:
            return known
        blob = self.stream(item.path, item.size, HashingSink())
        if blob and item.stamp and self.is_local:  # other providers' stamps are too coarse to trust
            self.cache.hashes[item.path] = item.stamp, blob
        return blob

    def check(self, path: str) -> Blob | None:
        item = self.remote.examine(path)
        return None if item and item.is_dir else self.blob_of(item)

    def put(self, path: str, source: BinaryIO, blob: Blob) -> Item:
        """Write a file, and verify it."""
        return self._verified(path, self.remote.write(path, source, blob.size), blob)

    def put_new(self, path: str, source: BinaryIO, blob: Blob) -> Item | None:
        """Write a file to a free name, and verify it. Return None if another device got in first."""
        item = self.remote.create(path, source, blob.size)
        return self._verified(path, item, blob) if item else None

    def put_many(
        self, files: Files, load: Callable[[str, Blob], bytes], before: Callable[[str], None]
    ) -> Iterator[tuple[str, Item]]:
        """Write and verify files in batches. Only for a remote that `takes_batches`."""
        names = sorted(files, key=paths.written_order)
        for start in range(0, len(names), _BATCH_FILES):
            batch = names[start : start + _BATCH_FILES]
            loaded = ((path, load(path, files[path])) for path in batch)
            for path, item in zip(batch, self.remote.write_many(loaded, before), strict=True):
                yield path, self._verified(path, item, files[path])
            self.progress("Sending", start + len(batch), len(names))

    def put_bytes(self, path: str, data: bytes) -> Item:
        return self.put(path, io.BytesIO(data), blob_of(data))

    def walk(self, root: dict[str, Item], wanted: Callable[[Item], bool]) -> dict[str, Item]:
        """List the wanted files and folders below `root`, a level at a time."""
        found: dict[str, Item] = {}
        level = list(root.values())
        while level:
            level = [item for item in level if item.path != paths.OURS and wanted(item)]
            for item in level:
                if not paths.is_inside(item.path) or (not item.is_dir and item.oddity):
                    self.refuse_odd(item, Problem.of("is-foreign-name"))
                found[item.path] = item
            manifest.check_count(sum(not item.is_dir for item in found.values()), self.remote.address)
            listings = self.each(self.remote.list, [item.path for item in level if item.is_dir])
            level = [item for listing in listings for item in listing.values()]
        return found

    def refuse_odd(self, item: Item, otherwise: Problem | None = None) -> None:
        if oddity := item.oddity or otherwise or (Problem.of("is-folder") if item.is_dir else None):
            raise Held("remote-oddity", remote=self.remote.address, file=File(item.path), oddity=oddity)

    def spool(self) -> BinaryIO:
        import tempfile

        return cast(BinaryIO, tempfile.SpooledTemporaryFile(_IN_MEMORY, dir=str(self._home.directory("tmp"))))

    def close(self) -> None:
        self.cache.close()

    def _verified(self, path: str, item: Item, blob: Blob) -> Item:
        if self.blob_of(item) != blob:
            raise ConcurrentChange("push-read-back-differs", file=File(path), remote=self.remote.address)
        return item

    def _gather(self, results: Iterable[Result], total: int, what: str) -> list[Result]:
        gathered = []
        for result in results:
            gathered.append(result)
            if what:
                self.progress(what, len(gathered), total)
        return gathered


def read_marker(connection: Connection) -> str | None:
    """Return the remote's ID, if it has one. Raise `TooNew` for a newer format."""
    return _marker(connection)[1]


def folder_ref(connection: Connection) -> str:
    """Return the remote's ID, and write its marker if there is none."""
    if found := read_marker(connection):
        return connection.remote.folder_ref or found
    return _write_marker(connection, 1, connection.remote.folder_ref)


def upgrade_marker(connection: Connection, known_id: str) -> None:
    """Give the remote the marker of one that records attachments. `known_id` mends a damaged marker."""
    version, found = _marker(connection)
    if version < MARKER_FORMAT or not found:
        _write_marker(connection, MARKER_FORMAT, found or known_id)


def _marker(connection: Connection) -> tuple[int, str | None]:
    """Return the marker's format and ID."""
    data = connection.get(MARKER_PATH, 4096)
    marker = {}
    with suppress(Invalid):  # a damaged marker holds nothing that a new one lacks
        marker = manifest.json_object(data or b"", MARKER_PATH)
    version = manifest.whole_number(marker.get("format")) or 0
    if version > MARKER_FORMAT:
        raise TooNew(Problem.of("the-remote", remote=connection.remote.address), version, MARKER_FORMAT)
    return version, found if isinstance(found := marker.get("id"), str) and found.strip() else None


def _write_marker(connection: Connection, version: int, remote_id: str | None) -> str:
    remote_id = remote_id or str(uuid.uuid4())
    connection.put_bytes(MARKER_PATH, json.dumps({"format": version, "id": remote_id}).encode())
    return remote_id


def is_stale(began: float, size: int = 0) -> bool:
    """Whether a check is too old to act on. One that read `size` bytes is allowed the time for that."""
    return system.elapsed() - began > CHECK_SECONDS + size / _SLOW_BYTES_A_SECOND


def freshly(check: Callable[[], Result], size: int = 0) -> Result:
    """Run `check`, and repeat it a few times if it took so long that the device may have slept."""
    for _ in range(_RECHECKS - 1):
        began = system.elapsed()
        result = check()
        if not is_stale(began, size):
            return result
    return check()
