"""The SQLite file: its connection, its transactions, and what happens when it is damaged."""

import logging
import os
import shutil
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from qfsyncd import system
from qfsyncd.history.schema import FORMAT, upgrade
from qfsyncd.problems import Damaged, Problem, QfError, TooNew

_CORRUPT = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)

_FULL_BYTES = 64 << 10
_PAGES_PER_STEP = 256
MOST_OPEN = 24  # connections in one process. Each holds three descriptors, and macOS gives a process 256.
_connected: "weakref.WeakSet[Database]" = weakref.WeakSet()
_connected_mutex = threading.Lock()


class Database:
    """One connection, shared by a process's threads. `forget` is called when cached rows may be wrong."""

    def __init__(self, path: Path, forget: Callable[[], None]) -> None:
        self.path = path
        self._forget = forget
        self._mutex = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._inode = 0
        self._generation = 0
        self._depth = 0
        self._used_at = self._opened_at = 0.0
        self.lost: Damaged | None = None  # set once this process has set a file aside

    def transaction(self, *, write: bool = False) -> AbstractContextManager[object]:
        """Begin a transaction, or join the open one. If an inner one writes, the outermost must too."""
        with self._mutex:
            return nullcontext() if self._depth else self._outermost(write)

    @contextmanager
    def _outermost(self, write: bool) -> Iterator[None]:
        with self._mutex, self._translating():
            connection = self._connect()
            connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            self._depth = 1
            try:
                yield
                connection.execute("COMMIT")
            except BaseException:
                self._forget()
                with suppress(sqlite3.Error):
                    connection.rollback()
                raise
            finally:
                self._depth = 0

    def rows(self, query: str, *values: object) -> list[Any]:
        """Return a query's rows. Outside a transaction, the statement is one by itself."""
        with self._mutex:
            if self._depth:
                return self._open().execute(query, values).fetchall()
            try:
                return self._connect().execute(query, values).fetchall()
            except sqlite3.DatabaseError as error:
                raise self._translated(error) from error

    def run(self, statement: str, *values: object) -> int:
        """Run a statement that writes, and return the ID of the row that it inserted."""
        with self.transaction(write=True):
            return self._open().execute(statement, values).lastrowid or 0

    def run_many(self, statement: str, rows: Sequence[Sequence[object]]) -> None:
        if rows:
            with self.transaction(write=True):
                self._open().executemany(statement, rows)

    def others_writes(self) -> object:
        """Return a value that changes when another process writes or replaces the file."""
        return self.rows("PRAGMA data_version"), self._generation, self._opened_at

    @property
    def generation(self) -> int:
        """A number that changes when the file is replaced, which makes every earlier `seq` void."""
        with self._mutex, self._translating():
            self._connect()
            return self._generation

    def check(self) -> None:
        """Run SQLite's check of every page and index, and set the file aside if it fails."""
        (verdict,), *_ = self.rows("PRAGMA integrity_check(1)")
        if verdict != "ok":
            raise self.set_aside(Problem.of("history-fails-integrity-check"))

    def shrink(self) -> None:
        """Empty the write-ahead log and release cached pages."""
        self._script("PRAGMA wal_checkpoint(TRUNCATE); PRAGMA shrink_memory")

    def vacuum(self) -> None:
        """Rewrite the file at its smallest. Every other use of it waits until that is done."""
        self._script("PRAGMA auto_vacuum=INCREMENTAL; VACUUM")

    def vacuum_in_steps(self) -> None:
        """Release free pages a megabyte at a time, so that a scan waits for just one step."""
        ((free,),) = self.rows("PRAGMA freelist_count")
        for _ in range(0, free, _PAGES_PER_STEP):
            self._script(f"PRAGMA incremental_vacuum({_PAGES_PER_STEP})")
            time.sleep(0.005)  # the mutex is not fair, so let a waiting thread take it

    def _script(self, script: str) -> None:
        with self._mutex, self._translating():
            self._connect().executescript(script)
            self._forget()

    def close(self) -> None:
        with self._mutex:
            if self._connection:
                self._connection.close()
            self._connection = None
            self._forget()

    def set_aside(self, cause: object) -> Damaged:
        """Move a damaged file out of the way, whole, so that a new one can start from the folder."""
        with self._mutex:
            aside = self.path.with_name(f"{self.path.name}.damaged-{int(system.now())}-{os.urandom(2).hex()}")
            if self._inode == _inode(self.path):  # or another process has done it already
                if system.WINDOWS:  # which renames no open file. Elsewhere, closing last keeps the log apart.
                    self.close()
                for suffix in ("-wal", "-shm", ""):
                    with suppress(FileNotFoundError):
                        system.rename(Path(f"{self.path}{suffix}"), Path(f"{aside}{suffix}"))
                system.sync_directory(self.path.parent)
            self.close()
        self.lost = Damaged("history-set-aside", why=cause, aside=aside)
        return self.lost

    def set_aside_files(self) -> list[Path]:
        return sorted(self.path.parent.glob(f"{self.path.name}.damaged-*-????"))

    def _open(self) -> sqlite3.Connection:
        assert self._connection
        return self._connection

    def _connect(self) -> sqlite3.Connection:
        self._used_at = time.monotonic()
        # On Windows nobody can replace a file that we have open.
        if self._connection and (system.WINDOWS or self._inode == _inode(self.path)):
            return self._connection
        try:
            return self._reopen()
        except sqlite3.DatabaseError as error:
            if _code(error) not in _CORRUPT:
                raise
            logging.getLogger(__name__).warning("%s", self.set_aside(error))
            return self._reopen()

    def _reopen(self) -> sqlite3.Connection:
        self.close()
        self._make_room()
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # it may have been removed since
        if not _size(self.path):
            self._create()
        connection = sqlite3.connect(self.path, timeout=60, isolation_level=None, check_same_thread=False)
        before, self._inode = self._inode, _inode(self.path)
        try:
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                raise TooNew(Problem.of("the-history-file", path=self.path), version, FORMAT)
            connection.executescript("PRAGMA synchronous=FULL; PRAGMA fullfsync=ON; PRAGMA cache_size=-512")
            self._generation += version == 0 or before != self._inode
            if version < FORMAT:
                self._upgrade(connection)
        except BaseException:
            connection.close()
            raise
        self._connection, self._opened_at = connection, time.monotonic()
        with _connected_mutex:
            _connected.add(self)
        return connection

    @staticmethod
    def _make_room() -> None:
        """Close the least recently used connections, if many are open. Each opens again when it is needed."""
        with _connected_mutex:
            others = sorted((one for one in _connected if one._connection), key=lambda one: -one._used_at)
        for other in others[MOST_OPEN - 1 :]:
            if other._mutex.acquire(blocking=False):
                try:
                    if not other._depth:  # or this very thread is in a transaction there
                        other.close()
                finally:
                    other._mutex.release()

    def _create(self) -> None:
        """Begin a new file. SQLite would take an emptied one for new, so that is set aside as damaged."""
        with system.locked(self.path.with_name(".create.lock")):
            if _size(self.path) == 0:
                self._inode = _inode(self.path)
                logging.getLogger(__name__).warning("%s", self.set_aside(Problem.of("history-emptied")))
            if _size(self.path) is not None:
                return
            new = Path(f"{self.path}.new")  # so that a kill leaves no empty file under the real name
            with closing(sqlite3.connect(new, isolation_level=None)) as connection:
                system.make_private(new)
                connection.executescript("PRAGMA auto_vacuum=INCREMENTAL; PRAGMA journal_mode=WAL")
            for suffix in ("-wal", "-shm"):  # of a file that was deleted
                system.remove(Path(f"{self.path}{suffix}"))
            system.rename(new, self.path)

    def _upgrade(self, connection: sqlite3.Connection) -> None:
        # SQLite does not wait for a rival's switch to WAL, so two first commands take turns here.
        with system.locked(self.path.with_name(".create.lock")):
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version < FORMAT:
                system.make_private(self.path)
                upgrade(connection, max(version, 0))
                system.sync_directory(self.path.parent)

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise self._translated(error) from error

    def _translated(self, error: sqlite3.DatabaseError) -> QfError:
        if _code(error) in _CORRUPT:
            return self.set_aside(error)
        full = _code(error) == sqlite3.SQLITE_FULL
        with suppress(OSError):  # SQLite calls it an I/O error when its shared memory file cannot grow
            full = full or shutil.disk_usage(self.path.parent).free < _FULL_BYTES
        self.close()
        if full:
            return QfError("history-disk-full", path=self.path)
        if _code(error) == sqlite3.SQLITE_CANTOPEN:  # SQLite does not pass on the system's reason
            return QfError("history-not-opened", path=self.path)
        return QfError("history-unusable", path=self.path, why=error)


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _size(path: Path) -> int | None:
    try:
        return os.stat(path).st_size
    except FileNotFoundError:
        return None


def _inode(path: Path) -> int:
    try:
        return os.stat(path).st_ino
    except FileNotFoundError:
        return 0
