"""History's tables of attachments: changes, the index of the folder, listings, and problems."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import msgspec

from qfsyncd.history.columns import WRONG, deflated, from_hex, inflated, to_hex
from qfsyncd.history.database import Database
from qfsyncd.history.entry import Entry
from qfsyncd.problems import Damaged, Problem
from qfsyncd.saveset.attachments import LACKS_KEPT_SIDE, MAX_CHAIN, Change, Listing, flatten, heads
from qfsyncd.saveset.identity import Blob, SaveRef

_Changed = dict[str, Blob | None]
_CHANGES = "SELECT path, sha, size, replaces, device, time FROM attachment_changes"
_INDEX = "SELECT path, sha, size, change, stamp, is_racy FROM attachment_index"
_AMONG = "IN (SELECT value FROM json_each(?))"


class Indexed(NamedTuple):
    """What the folder is known to hold at one path."""

    version: Blob | None  # None: it was deleted
    change: str
    stamp: str = ""
    is_racy: bool = False  # read so soon after a write that another might leave the same stamp


class AttachmentTables:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._last_read: tuple[str, dict[str, Blob]] = "", {}  # the next listing usually builds on it

    # Changes

    def add_changes(self, changes: Iterable[Change], *, are_ours: bool = False) -> None:
        """Add changes, in any order. `are_ours` records that this device made them."""
        changes = list(changes)
        replaced = [(from_hex(earlier),) for change in changes for earlier in change.replaces]
        rows = [(*_change_row(change), are_ours) for change in changes]
        with self._db.transaction(write=True):
            self._db.run_many("INSERT OR IGNORE INTO attachment_replaced VALUES (?)", replaced)
            self._db.run_many(
                "INSERT INTO attachment_changes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)"
                " ON CONFLICT (id) DO UPDATE SET is_ours = 1 WHERE excluded.is_ours",
                rows,
            )

    def ours(self, path: str | None = None) -> dict[str, Change]:
        """Return, by ID, the changes made here. Their `device` cannot tell, since two may have one name."""
        where, values = _among(None if path is None else [path])
        return {change.id: change for change in self._changes(f"{where} AND is_ours", *values)}

    def changes(self, path: str | None = None) -> list[Change]:
        """Return the changes to one path or to all, in the order in which they came here."""
        return self._changes("1") if path is None else self._changes("path = ?", path)

    def changes_after(self, seq: int) -> tuple[int, list[Change]]:
        """Return the changes that came here after an earlier call, and the number for the next call."""
        with self._db.transaction():
            ((last,),) = self._db.rows("SELECT coalesce(max(seq), 0) FROM attachment_changes")
            return last, self._changes("seq > ?", seq)

    def heads(self, paths: Collection[str] | None = None) -> dict[str, list[Change]]:
        """Return the heads of these paths or of all, each path's with the one that keeps the name first."""
        where, values = _among(paths)
        found = defaultdict[str, list[Change]](list)
        for change in self._changes(f"{where} AND id NOT IN (SELECT id FROM attachment_replaced)", *values):
            found[change.path].append(change)
        return {path: heads(changes) if changes[1:] else changes for path, changes in found.items()}

    def _changes(self, where: str, *values: object) -> list[Change]:
        rows = self._db.rows(f"{_CHANGES} WHERE {where} ORDER BY seq", *values)
        with _decoding():
            fields = [
                (
                    path,
                    None if sha is None else (to_hex(sha), size),
                    msgspec.json.decode(replaces),
                    device,
                    time,
                )
                for path, sha, size, replaces, device, time in rows
            ]
            return msgspec.convert(fields, list[Change])

    # The index

    def index(self, paths: Collection[str] | None = None) -> dict[str, Indexed]:
        where, values = _among(paths)
        return self._index(where, *values)

    def index_under(self, place: str) -> dict[str, Indexed]:
        """Return the rows of one file, or of all in one folder."""
        where, values = _under(place)
        return self._index(where, *values)

    def count(self) -> int:
        """Count the attachments that the folder is known to hold."""
        return int(self._db.rows("SELECT count(sha) FROM attachment_index")[0][0])

    def paths(self) -> list[str]:
        return [path for (path,) in self._db.rows("SELECT path FROM attachment_index WHERE sha NOT NULL")]

    def sample(self, size: int) -> list[str]:
        """Return some of the folder's attachments, chosen by hash and so as if at random."""
        rows = self._db.rows(
            "SELECT path FROM attachment_changes CROSS JOIN attachment_index USING (path)"
            " WHERE change = id AND attachment_index.sha NOT NULL ORDER BY id LIMIT ?",
            size,
        )
        return [path for (path,) in rows]

    def set_index(self, rows: Mapping[str, Indexed]) -> None:
        self._db.run_many(
            "INSERT INTO attachment_index VALUES (?1, ?2, ?3, ?4, ?5, ?6, 0, 0)"
            " ON CONFLICT (path) DO UPDATE SET"
            " (sha, size, change, stamp, is_racy, is_listed, is_lost) = (?2, ?3, ?4, ?5, ?6,"
            " is_listed AND sha IS ?2, 0)",
            [
                (path, *_version_columns(row.version), from_hex(row.change), row.stamp, row.is_racy)
                for path, row in rows.items()
            ],
        )

    def lost(self) -> list[str]:
        """Return the files that are gone from the folder, and have not been taken as deleted."""
        return list(self._index("is_lost"))

    def uncompared(self) -> dict[str, Indexed]:
        """Return the files that are shorter than the version which an earlier release last synced."""
        return self._index("sha NOT NULL AND stamp = ''")

    def set_lost(self, paths: Collection[str]) -> None:
        with self._db.transaction(write=True):
            self._db.run("UPDATE attachment_index SET is_lost = 0 WHERE is_lost")
            self._db.run(f"UPDATE attachment_index SET is_lost = 1 WHERE path {_AMONG}", _json(paths))

    def wanted(self) -> dict[str, Change]:
        """Return the changes that a restore or a resolve has made, and the folder has yet to take."""
        return {
            change.path: change for change in self._changes("id IN (SELECT change FROM attachment_wanted)")
        }

    def want(self, changes: Iterable[Change]) -> None:
        rows = [(change.path, from_hex(change.id)) for change in changes]
        self._db.run_many("INSERT OR REPLACE INTO attachment_wanted VALUES (?, ?)", rows)

    def unwant(self, paths: Iterable[str]) -> None:
        self._db.run_many("DELETE FROM attachment_wanted WHERE path = ?", [(path,) for path in paths])

    def _index(self, where: str, *values: object) -> dict[str, Indexed]:
        return {
            path: Indexed(Blob(to_hex(sha), size) if sha else None, to_hex(change), stamp, bool(is_racy))
            for path, sha, size, change, stamp, is_racy in self._db.rows(f"{_INDEX} WHERE {where}", *values)
        }

    # Listings

    def add_listings(self, listings: Iterable[Listing]) -> None:
        """Add listings, in any order."""
        self._db.run_many(
            "INSERT OR IGNORE INTO listings VALUES (NULL, ?, ?, ?, ?, ?, ?)",
            [
                (
                    from_hex(one.id),
                    *(one.save or (None, None)),
                    from_hex(one.base),
                    one.lacks,
                    deflated(one.changed),
                )
                for one in listings
            ],
        )

    def listings(self) -> list[Listing]:
        return self._listings("1")

    def unsent_listings(self) -> list[Listing]:
        """Return the listings that the remote's log lacks."""
        return self._listings("id NOT IN (SELECT id FROM remote_log)")

    def lists_other_saves(self) -> bool:
        """Return whether a listing has come for some save that is not in our lineage."""
        query = "SELECT revision, save_id FROM listings WHERE revision NOT NULL"
        return bool(self._db.rows(f"{query} EXCEPT SELECT revision, save_id FROM lineage LIMIT 1"))

    def listings_after(self, seq: int) -> tuple[int, list[Listing]]:
        """Like `changes_after`, for listings."""
        with self._db.transaction():
            ((last,),) = self._db.rows("SELECT coalesce(max(seq), ?1) FROM listings WHERE seq > ?1", seq)
            return last, self._listings("seq > ?", seq)

    def _listings(self, where: str, *values: object) -> list[Listing]:
        rows = self._db.rows(
            f"SELECT revision, save_id, base, changed, lacks FROM listings WHERE {where} ORDER BY seq",
            *values,
        )
        with _decoding():
            fields = [
                (
                    None if save_id is None else (revision, save_id),
                    to_hex(base),
                    inflated(changed, _Changed),
                    lacks,
                )
                for revision, save_id, base, changed, lacks in rows
            ]
            return msgspec.convert(fields, list[Listing])

    def listing_id(self, entry: Entry) -> str | None:
        """Return the ID of an entry's listing. Of several, all take the fullest, and then the lowest ID."""
        if entry.pair:
            rows = self._db.rows(
                "SELECT id FROM listings WHERE revision = ? AND save_id = ? ORDER BY lacks, id", *entry.pair
            )
        else:
            rows = self._db.rows("SELECT listing FROM draft_listings WHERE seq = ?", entry.seq)
        return to_hex(rows[0][0]) if rows else None

    def rival_listings(self) -> list[tuple[str, str]]:
        """Return the ID of each listing with that of a later one for the same save, at least as full."""
        rows = self._db.rows(
            "SELECT one.id, other.id FROM listings AS one JOIN listings AS other USING (revision, save_id)"
            " WHERE other.seq > one.seq AND other.lacks <= one.lacks"
        )
        return [(to_hex(one), to_hex(other)) for one, other in rows]

    def drop_listings(self, ids: Collection[str]) -> None:
        """Remove these listings, except those that another builds on."""
        self._db.run(
            f"DELETE FROM listings WHERE lower(hex(id)) {_AMONG}"
            " AND id NOT IN (SELECT base FROM listings WHERE base NOT NULL)",
            _json(ids),
        )

    def lacks_kept_side(self, save: SaveRef) -> bool:
        """Return whether a restore or a resolve is listed only without the media of the save that it kept."""
        ((lacks,),) = self._db.rows(
            "SELECT min(lacks) FROM listings WHERE revision = ? AND save_id = ?", *save
        )
        return bool((lacks or 0) & LACKS_KEPT_SIDE)

    def files(self, entry: Entry) -> dict[str, Blob] | None:
        """Return an entry's attachments, or None if it has no listing or part of that has not arrived."""
        return self.listed(self.listing_id(entry))

    def listed(self, listing_id: str | None) -> dict[str, Blob] | None:
        if not (chain := self.chain(listing_id)):
            return None
        last, known = self._last_read
        unread, start = (chain[: chain.index(last)], [known]) if last in chain else (chain, [])
        query = "SELECT changed FROM listings WHERE id = ?"
        rows = [self._db.rows(query, from_hex(key))[0] for key in reversed(unread)]
        with _decoding():
            files = flatten([*start, *(inflated(changed, _Changed) for (changed,) in rows)])
        self._last_read = chain[0], files
        return dict(files)

    def chain(self, listing_id: str | None) -> list[str]:
        """Return the IDs of a listing and of those that it builds on, or none if one is missing."""
        rows = self._db.rows(
            "WITH RECURSIVE chain (id, base) AS (SELECT id, base FROM listings WHERE id = ? UNION ALL"
            " SELECT listings.id, listings.base FROM listings JOIN chain ON listings.id = chain.base LIMIT ?)"
            " SELECT * FROM chain",
            from_hex(listing_id),
            MAX_CHAIN,
        )
        return [to_hex(key) for key, _ in rows] if rows and rows[-1][1] is None else []

    def set_listing(self, entry: Entry, listing: Listing) -> None:
        with self._db.transaction(write=True):
            self.add_listings([listing])
            if entry.draft:
                self._db.run("INSERT OR REPLACE INTO draft_listings VALUES (?, ?)", entry.seq, listing.id)

    def listing_before(self, entry: Entry) -> str | None:
        """Return the ID of the newest listing on our line, up to this entry.

        There is none while that of a restore or a resolve is awaited: an older one may have been set aside.
        """
        rows = self._db.rows(
            "SELECT id FROM entries LEFT JOIN listings USING (revision, save_id) WHERE own AND rank <= ?"
            " AND (id IS NOT NULL OR origin IN ('restore', 'resolve') AND entries.seq != ?)"
            " ORDER BY rank DESC, lacks, id LIMIT 1",
            entry.rank,
            entry.seq,
        )
        return to_hex(rows[0][0]) if rows and rows[0][0] else None

    def last_listed(self) -> tuple[int, str | None]:
        """Return the `seq` of the save that was last listed from the index, and that listing's ID."""
        rows = self._db.rows("SELECT seq, listing FROM last_listed")
        return rows[0] if rows else (0, None)

    def unlisted(self) -> dict[str, Indexed]:
        """Return the index's rows whose version has changed since `last_listed`."""
        return self._index("NOT is_listed")

    def mark_listed(self, seq: int, listing_id: str, paths: Collection[str]) -> None:
        with self._db.transaction(write=True):
            self._db.run(
                "INSERT OR REPLACE INTO last_listed (rowid, seq, listing) VALUES (1, ?, ?)", seq, listing_id
            )
            self._db.run(f"UPDATE attachment_index SET is_listed = 1 WHERE path {_AMONG}", _json(paths))

    # Problems

    def unkept(self, place: str = "") -> dict[str, Problem]:
        """Return why each file or folder at or under `place` could not be kept, as of the last try."""
        where, values = _under(place)
        rows = self._db.rows(f"SELECT path, problem FROM attachments_unkept WHERE {where}", *values)
        return {path: _problem(problem) for path, problem in rows}

    def update_unkept(self, old: Mapping[str, Problem], new: Mapping[str, Problem]) -> None:
        ended = [(path,) for path in old.keys() - new.keys()]
        rows = [(path, msgspec.json.encode(why)) for path, why in new.items() if old.get(path) != why]
        self._db.run_many("DELETE FROM attachments_unkept WHERE path = ?", ended)
        self._db.run_many("INSERT OR REPLACE INTO attachments_unkept VALUES (?, ?)", rows)

    def notes(self, since: float) -> list[Problem]:
        """Return what was done unasked since then, newest first."""
        rows = self._db.rows("SELECT problem FROM attachment_notes WHERE at >= ? ORDER BY at DESC", since)
        return [_problem(problem) for (problem,) in rows]

    def add_note(self, path: str, at: float, problem: Problem) -> None:
        row = (path, at, msgspec.json.encode(problem))
        self._db.run("INSERT OR REPLACE INTO attachment_notes VALUES (?, ?, ?)", *row)


def _among(paths: Collection[str] | None) -> tuple[str, list[str]]:
    return ("1", []) if paths is None else (f"path {_AMONG}", [_json(paths)])


def _under(place: str) -> tuple[str, list[str]]:
    # "0" is the character after "/".
    return ("path = ?1 OR (path > ?1 || '/' AND path < ?1 || '0')", [place]) if place else ("1", [])


def _json(texts: Collection[str]) -> str:
    return msgspec.json.encode(list(texts)).decode()


def _change_row(change: Change) -> tuple[object, ...]:
    version = _version_columns(change.version)
    return from_hex(change.id), change.path, *version, _json(change.replaces), change.device, change.time


def _version_columns(version: Blob | None) -> tuple[object, object]:
    return (from_hex(version.sha256), version.size) if version else (None, None)


def _problem(data: Any) -> Problem:
    with _decoding():
        return msgspec.json.decode(data, type=Problem)


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except (*WRONG, TypeError):
        raise Damaged("attachment-row-damaged") from None
