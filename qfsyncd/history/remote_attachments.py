"""What history knows of the attachments on the linked remote."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Literal, NamedTuple

import msgspec

from qfsyncd.history.columns import WRONG, from_hex, to_hex
from qfsyncd.history.database import Database
from qfsyncd.problems import Problem
from qfsyncd.saveset.attachments import LACKS_OWN_FILES
from qfsyncd.saveset.identity import Blob, Count, Time

Cause = Literal["unmended", "arriving", "listed", "failed", "incoming", "unread", "skipped", "stray"]


class RemoteFile(NamedTuple):
    """A file on the remote, as it was when we verified it."""

    blob: Blob
    stamp: str


class Wait(NamedTuple):
    """Why the last exchange left a file as it was."""

    cause: Cause
    since: Time
    tried_at: Time
    problem: Problem | None = None


class ExchangeState(msgspec.Struct):
    """What the exchange remembers between runs. Change it only under the media lock."""

    address: str = ""
    sends_own_files: bool = False  # the player agreed to that, by making this link
    followed: Count = 0  # the revision of the last pulled restore or resolve whose media we took
    waits: dict[str, Wait] = {}  # by path on the remote


class RemoteAttachments:
    def __init__(self, database: Database) -> None:
        self._db = database

    def state(self, address: str | None) -> ExchangeState:
        """Return the state for that remote, or a new one if it is another's or unreadable."""
        with suppress(*WRONG):
            for (text,) in self._db.rows("SELECT CAST(state AS BLOB) FROM attachment_exchange"):
                if (state := msgspec.json.decode(text, type=ExchangeState)).address == address:
                    return state
        return ExchangeState()

    def set_state(self, state: ExchangeState) -> None:
        if state != self.state(state.address):
            self._db.run(
                "REPLACE INTO attachment_exchange (rowid, state) VALUES (1, ?)",
                msgspec.json.encode(state).decode(),
            )

    def reset(self, state: ExchangeState) -> None:
        """Forget all that was known of a remote."""
        with self._db.transaction(write=True):
            self._db.run("DELETE FROM remote_files")
            self.forget_log_files(self.log_names())
            self.set_state(state)

    def files(self) -> dict[str, RemoteFile]:
        """Return the verified files, both present versions and blobs, by their path on the remote."""
        rows = self._db.rows("SELECT path, sha, size, stamp FROM remote_files")
        return {path: RemoteFile(Blob(to_hex(sha), size), stamp) for path, sha, size, stamp in rows}

    def set_files(self, files: dict[str, RemoteFile | None]) -> None:
        """Store what was verified at these paths. None forgets a path."""
        gone = [(path,) for path, file in files.items() if file is None]
        found = [
            (path, from_hex(file.blob.sha256), file.blob.size, file.stamp)
            for path, file in files.items()
            if file
        ]
        with self._db.transaction(write=bool(files)):
            self._db.run_many("DELETE FROM remote_files WHERE path = ?", gone)
            self._db.run_many("REPLACE INTO remote_files VALUES (?, ?, ?, ?)", found)

    def log_files(self) -> dict[str, set[str]]:
        """Return the IDs of the changes and listings in each file of the remote's log."""
        files: dict[str, set[str]] = {}
        for name, item_id in self._db.rows(
            "SELECT name, id FROM remote_log JOIN remote_log_files USING (file)"
        ):
            files.setdefault(name, set()).add(to_hex(item_id))
        return files

    def log_names(self) -> set[str]:
        return {name for (name,) in self._db.rows("SELECT name FROM remote_log_files")}

    def unpublished_listings(self, *, with_own_files: bool) -> list[str]:
        """Return the IDs of the saves' listings that the remote's log has none as full as, newest first."""
        rows = self._db.rows(
            "SELECT id FROM listings AS ours WHERE revision IS NOT NULL AND NOT EXISTS ("
            "SELECT 1 FROM listings CROSS JOIN remote_log USING (id)"
            " WHERE revision = ours.revision AND save_id = ours.save_id AND lacks <= ours.lacks | ?"
            ") ORDER BY seq DESC",
            0 if with_own_files else LACKS_OWN_FILES,
        )
        return [to_hex(listing_id) for (listing_id,) in rows]

    def unpublished_paths(self) -> set[str]:
        """Return the paths with a change that some device made, and the remote's log lacks."""
        rows = self._db.rows(
            "SELECT path FROM attachment_changes WHERE device != '' AND id NOT IN (SELECT id FROM remote_log)"
        )
        return {path for (path,) in rows}

    def published(self) -> set[str]:
        """Return the IDs of the changes and listings that the remote has."""
        return {to_hex(item_id) for (item_id,) in self._db.rows("SELECT id FROM remote_log")}

    def add_log_file(self, name: str, ids: Iterable[str]) -> None:
        with self._db.transaction(write=True):
            self._db.run("INSERT OR IGNORE INTO remote_log_files VALUES (NULL, ?)", name)
            ((file,),) = self._db.rows("SELECT file FROM remote_log_files WHERE name = ?", name)
            self._db.run_many("REPLACE INTO remote_log VALUES (?, ?)", [(from_hex(key), file) for key in ids])

    def forget_log_files(self, names: Iterable[str]) -> None:
        if gone := [(name,) for name in names]:
            with self._db.transaction(write=True):
                self._db.run_many("DELETE FROM remote_log_files WHERE name = ?", gone)
                self._db.run("DELETE FROM remote_log WHERE file NOT IN (SELECT file FROM remote_log_files)")
