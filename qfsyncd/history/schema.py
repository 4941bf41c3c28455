"""History's tables, as the steps from each format to the next. A new file takes every step.

A step that a release has had is never edited, and none uses the program's present types.
"""

import hashlib
import json
import re
import sqlite3
import zlib
from contextlib import suppress
from functools import partial
from typing import Any

from qfsyncd.history.columns import insertion
from qfsyncd.history.entry import RANKS_PER_REVISION, rank_of

FORMAT = 3

_FIRST = """
CREATE TABLE content (
    id INTEGER PRIMARY KEY AUTOINCREMENT, sha BLOB NOT NULL, size INTEGER NOT NULL,
    base INTEGER, keep INTEGER NOT NULL, generation INTEGER NOT NULL, data BLOB NOT NULL);
CREATE INDEX content_by_hash ON content (substr(sha, 1, 4));
CREATE TABLE paths (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
CREATE TABLE entries (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, rank INTEGER NOT NULL, revision INTEGER, save_id TEXT,
    saved_at TEXT NOT NULL, kept_at REAL NOT NULL, session INTEGER NOT NULL, scene TEXT NOT NULL,
    origin TEXT NOT NULL, device TEXT NOT NULL, note TEXT NOT NULL, own INTEGER NOT NULL,
    parted INTEGER, milestone TEXT NOT NULL, pin TEXT NOT NULL, protected INTEGER NOT NULL, manifest INTEGER,
    digest INTEGER NOT NULL);
CREATE INDEX entries_in_order ON entries (rank, seq);
CREATE INDEX entries_by_revision ON entries (revision);
CREATE TABLE changes (seq INTEGER, path INTEGER, content INTEGER, PRIMARY KEY (seq, path)) WITHOUT ROWID;
CREATE INDEX changes_by_path ON changes (path, seq);
CREATE TABLE lineage (
    revision INTEGER, save_id TEXT, shared INTEGER NOT NULL, PRIMARY KEY (revision, save_id)) WITHOUT ROWID;
CREATE TABLE stamps (path TEXT PRIMARY KEY, stamp TEXT, sha BLOB, size INTEGER) WITHOUT ROWID;
CREATE TABLE notes (key TEXT PRIMARY KEY, value TEXT NOT NULL)
"""
# Each losing side of an old conflict gets an operation that sets just itself aside.
_SECOND = f"""
CREATE TABLE taken (revision INTEGER, save_id TEXT, PRIMARY KEY (revision, save_id)) WITHOUT ROWID;
CREATE TABLE thinned (revision INTEGER, save_id TEXT, PRIMARY KEY (revision, save_id)) WITHOUT ROWID;
CREATE TABLE packed (revision INTEGER, save_id TEXT, PRIMARY KEY (revision, save_id)) WITHOUT ROWID;
CREATE TABLE private (revision INTEGER, save_id TEXT, PRIMARY KEY (revision, save_id)) WITHOUT ROWID;
CREATE TABLE packs (name TEXT PRIMARY KEY, seen TEXT NOT NULL, holds TEXT NOT NULL);
CREATE TABLE facts (id TEXT PRIMARY KEY, value TEXT NOT NULL, packed INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO notes SELECT 'upgraded', 'true' FROM entries LIMIT 1;
INSERT OR IGNORE INTO taken SELECT revision, save_id FROM entries WHERE origin = 'remote';
INSERT INTO facts SELECT 'deed ' || revision || ' ' || save_id, json_array(
    json_array(), json_array(), json_array(json_array(
    json_array(revision, save_id), 'resolve', device, coalesce(parted, 0), NULL, NULL,
    json_array(json_array(revision, save_id)), json_array()))), 0
    FROM entries WHERE NOT own AND (revision, save_id) IN (SELECT revision, save_id FROM lineage)
    GROUP BY revision, save_id;
UPDATE entries SET rank = CASE WHEN rank = revision THEN rank_of(revision, save_id)
    ELSE (rank + 1) * {RANKS_PER_REVISION} - 1 END
"""
# Format 2 had this device's own IDs in the notes of restores, which other devices read too.
_OLD_IDS = re.compile(r" \([sd][0-9]+\)| d[0-9]+\b")
# Format 2 kept the reason for a draft as its note.
_OLD_NOTES = {
    "mid-turn": "mid-turn",
    "still changing": "still-changing",
    "autosave is off": "autosave-off",
    "held": "held",
    "invalid": "invalid",
    "as it was when added": "added",
    "as it was on the remote": "on-remote",
    "what was on the remote before it was replaced": "replaced-on-remote",
    "before a restore": "before-restore",
    "before a restore of the newest save": "before-mending",
    "before a resolve": "before-resolve",
    "before a pull": "before-pull",
    "before a clone": "before-clone",
    "changed while a save was being put in place": "during-checkout",
    "a manifest that the game wrote during a crash": "displaced-manifest",
    "the other side of a conflict": "other-side",
}
# `attachment_changes.time` has no type, since REAL would turn -0.0 into 0.0 and so alter the change's ID.
_THIRD = """
ALTER TABLE entries ADD COLUMN reason TEXT NOT NULL DEFAULT '';
UPDATE entries SET reason = reason_of(note), note = '' WHERE reason_of(note) IS NOT NULL;
UPDATE entries SET note = without_ids(note) WHERE origin IN ('restore', 'resolve');
CREATE TABLE save_flags (
    revision INTEGER, save_id TEXT, taken INTEGER NOT NULL DEFAULT 0, thinned INTEGER NOT NULL DEFAULT 0,
    packed INTEGER NOT NULL DEFAULT 0, private INTEGER NOT NULL DEFAULT 0, parent TEXT,
    PRIMARY KEY (revision, save_id)) WITHOUT ROWID;
INSERT INTO save_flags
    SELECT revision, save_id, max(flag = 1), max(flag = 2), max(flag = 3), max(flag = 4), NULL
    FROM (SELECT *, 1 AS flag FROM taken UNION SELECT *, 2 FROM thinned
    UNION SELECT *, 3 FROM packed UNION SELECT *, 4 FROM private) GROUP BY revision, save_id;
ALTER TABLE packs RENAME TO old_packs;
CREATE TABLE packs (
    name TEXT PRIMARY KEY, size INTEGER, stamp TEXT, problem TEXT, is_damaged INTEGER, is_gone INTEGER,
    since REAL, holds BLOB);
CREATE TABLE folder (
    campaign_id TEXT, latest_revision TEXT, latest_stored INTEGER, last_good INTEGER,
    trouble TEXT, interrupted TEXT, intent TEXT, may_be_partial INTEGER, pulled_over TEXT);
CREATE TABLE link (
    address TEXT, folder_ref TEXT, linked_at REAL, suspects TEXT,
    verified_seq INTEGER, verified_at REAL, verified_audited_at REAL, verified_cloud TEXT,
    verified_settled TEXT, outcome_condition TEXT, outcome_problem TEXT, outcome_since REAL,
    outcome_unsure INTEGER, outcome_theirs TEXT, outcome_judged TEXT, outcome_parted INTEGER,
    outcome_by_hand INTEGER, moved_from TEXT DEFAULT '[]', rivals TEXT DEFAULT '{}');
CREATE TABLE history_sync (
    address TEXT, is_off INTEGER, warnings TEXT, choice INTEGER, missing_before INTEGER);
CREATE TABLE told (kinds TEXT, day TEXT, mark TEXT, undone INTEGER);
CREATE TABLE attachment_changes (
    seq INTEGER PRIMARY KEY, id BLOB NOT NULL UNIQUE, path TEXT NOT NULL, sha BLOB, size INTEGER,
    replaces TEXT NOT NULL, device TEXT NOT NULL, time NOT NULL, is_ours INTEGER NOT NULL);
CREATE INDEX attachment_changes_by_path ON attachment_changes (path);
CREATE TABLE attachment_replaced (id BLOB PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE attachment_index (
    path TEXT PRIMARY KEY, sha BLOB, size INTEGER, change BLOB NOT NULL, stamp TEXT NOT NULL,
    is_racy INTEGER NOT NULL, is_listed INTEGER NOT NULL, is_lost INTEGER NOT NULL) WITHOUT ROWID;
CREATE INDEX attachment_index_unlisted ON attachment_index (path) WHERE NOT is_listed;
CREATE INDEX attachment_index_lost ON attachment_index (path) WHERE is_lost;
CREATE TABLE attachment_wanted (path TEXT PRIMARY KEY, change BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE attachments_unkept (path TEXT PRIMARY KEY, problem BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE attachment_notes (path TEXT PRIMARY KEY, at REAL NOT NULL, problem BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE listings (
    seq INTEGER PRIMARY KEY, id BLOB NOT NULL UNIQUE, revision INTEGER, save_id TEXT, base BLOB,
    lacks INTEGER NOT NULL, changed BLOB NOT NULL);
CREATE INDEX listings_by_revision ON listings (revision);
CREATE TABLE draft_listings (seq INTEGER PRIMARY KEY, listing TEXT NOT NULL);
CREATE TABLE last_listed (seq INTEGER NOT NULL, listing TEXT NOT NULL);
CREATE TABLE upkeep (root TEXT, compacted_at REAL, predates_packs INTEGER);
CREATE TABLE remote_files (path TEXT PRIMARY KEY, sha BLOB, size INTEGER, stamp TEXT) WITHOUT ROWID;
CREATE TABLE remote_log_files (file INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
CREATE TABLE remote_log (id BLOB, file INTEGER, PRIMARY KEY (id, file)) WITHOUT ROWID;
CREATE TABLE conversation (
    id TEXT PRIMARY KEY, revision INTEGER, save_id TEXT, at REAL NOT NULL, prompt TEXT NOT NULL,
    reply TEXT NOT NULL, entry INTEGER, file TEXT NOT NULL);
CREATE INDEX conversation_by_save ON conversation (revision, save_id);
CREATE INDEX conversation_by_file ON conversation (file);
CREATE TABLE conversation_files (name TEXT PRIMARY KEY, size INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE conversation_erasures (id TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE attachment_exchange (state TEXT)
"""
_GONE_IN_THIRD = ("notes", "taken", "thinned", "packed", "private", "old_packs")
# No column's type accepts this, so what was damaged before the upgrade is not trusted after it.
_UNREADABLE = b"\xff"


def upgrade(connection: sqlite3.Connection, version: int) -> None:
    """Bring a file to `FORMAT`, in one transaction. A new file is at 0."""
    connection.create_function("rank_of", 2, rank_of)
    connection.create_function("reason_of", 1, _OLD_NOTES.get)
    connection.create_function("without_ids", 1, partial(_OLD_IDS.sub, ""))
    steps = ";".join((_FIRST, _SECOND, _THIRD)[version:])
    connection.executescript(
        f"PRAGMA auto_vacuum=INCREMENTAL; PRAGMA journal_mode=WAL; BEGIN IMMEDIATE; {steps}"
    )
    _move_notes(connection)
    _move_packs(connection)
    for table in _GONE_IN_THIRD:
        connection.execute(f"DROP TABLE {table}")
    connection.execute(f"PRAGMA user_version={FORMAT}")
    connection.execute("COMMIT")
    if version:
        # An older file takes up `auto_vacuum` only in a VACUUM. If there is no room, `compact` does it later.
        with suppress(sqlite3.OperationalError):
            connection.execute("VACUUM")


def _move_notes(connection: sqlite3.Connection) -> None:
    """Turn format 2's JSON notes into rows. A stored sentence becomes a general code."""
    notes = {
        key: _parsed(text) for key, text in connection.execute("SELECT key, CAST(value AS BLOB) FROM notes")
    }
    upkeep = {
        "root": _typed(notes.get("root"), str),
        "compacted_at": notes.get("compacted"),
        "predates_packs": notes.get("upgraded") is True,
    }
    _insert(connection, "upkeep", upkeep)
    _insert(connection, "told", _told(_typed(notes.get("told"), list)))
    _move_media(connection, _typed(_typed(notes.get("media"), dict).get("files"), dict))
    if "local" in notes:
        _insert(connection, "folder", _folder(_typed(notes["local"], dict)))
    if notes.get("link") is not None:
        _insert(connection, "link", _link(_typed(notes["link"], dict), _typed(notes.get("actions"), dict)))
    if "sharing" in notes:
        _insert(connection, "history_sync", _history_sync(_typed(notes["sharing"], dict)))


def _move_media(connection: sqlite3.Connection, agreed: dict[str, Any]) -> None:
    """Make a change of each version that both sides last had, so that what either has since follows it.

    The index names the change but no version, so a file that was deleted earlier is not deleted elsewhere.
    """
    for path, row in agreed.items():
        match row:
            case [str(sha256), int(size), *_] if re.fullmatch("[0-9a-f]{64}", sha256) and 0 < size < 2**63:
                with suppress(UnicodeError):
                    change = [path, [sha256, size], [], "an earlier release", 0.0]
                    data = json.dumps(change, ensure_ascii=False, separators=(",", ":")).encode()
                    key = hashlib.sha256(data).digest()[:16]
                    connection.execute(
                        "INSERT INTO attachment_changes VALUES (NULL, ?, ?, ?, ?, '[]', ?, ?, 0)",
                        (key, path, bytes.fromhex(sha256), size, *change[3:]),
                    )
                    connection.execute(
                        "INSERT INTO attachment_index VALUES (?, NULL, NULL, ?, '', 0, 0, 0)", (path, key)
                    )


def _folder(old: dict[str, Any]) -> dict[str, Any]:
    return {
        "campaign_id": _text(old, "campaign_id"),
        "latest_revision": _value(old, "tip"),
        "latest_stored": _value(old, "head"),
        "last_good": _value(old, "sound"),
        "trouble": None,  # the next scan finds it again
        "interrupted": _problem("folder-may-be-mixed") if old.get("interrupted") else None,
        "intent": _value(old, "intent"),
        "may_be_partial": old.get("may_be_partial", False),
        "pulled_over": old.get("pulled_over", []),
    }


def _link(old: dict[str, Any], actions: dict[str, Any]) -> dict[str, Any]:
    condition, cause, theirs = _text(old, "condition"), _typed(old.get("cause"), str), _value(old, "theirs")
    code = {"": "earlier-wait", "offline": "earlier-failure", "login": "earlier-login"}.get(
        condition, "earlier-hold"
    )
    return {
        "address": _text(old, "address"),
        "folder_ref": _text(old, "folder_ref"),
        "linked_at": _value(old, "linked_at"),
        "suspects": _value(old, "suspects"),
        "verified_seq": _value(old, "verified"),
        "verified_at": _value(old, "verified_at"),
        "verified_audited_at": _value(old, "audited_at"),
        "verified_cloud": json.dumps(old.get("cloud")),
        "verified_settled": _value(old, "settled"),
        "outcome_condition": "behind" if condition == "ahead" else condition,
        "outcome_problem": _problem(code, _typed(actions.get(cause), list)) if cause or condition else None,
        "outcome_since": _value(old, "since"),
        "outcome_unsure": _value(old, "unsure"),
        "outcome_theirs": [_side(_typed(side, dict)) for side in theirs] if type(theirs) is list else theirs,
        "outcome_judged": _text(old, "judged"),
        "outcome_parted": _value(old, "parted"),
        "outcome_by_hand": _value(old, "by_hand"),
    }


def _side(old: dict[str, Any]) -> dict[str, Any]:
    kept = {key: old.get(key) for key in ("seq", "session", "scene", "device", "turns")}
    return kept | {"pair": [old.get("revision"), old.get("saveId")], "saved_at": old.get("savedAt")}


def _history_sync(old: dict[str, Any]) -> dict[str, Any]:
    return {
        "address": _text(old, "address"),
        "is_off": _value(old, "is_off"),
        "warnings": [_problem("earlier-history-warning")] if old.get("warnings") else [],
        "choice": old.get("choice", 0),
        "missing_before": old.get("missing_before", 0),
    }


def _told(lines: list[Any]) -> dict[str, Any]:
    """Each line was a kind of notice, `played DAY MARK` or `undone REVISION`."""
    told: dict[str, Any] = {"kinds": [], "day": "", "mark": "", "undone": None}
    for line in lines:
        match _typed(line, str).split(" "):
            case ["played", day, mark]:
                told |= {"day": day, "mark": mark}
            case ["undone", revision]:
                told["undone"] = revision
            case [kind] if kind:
                told["kinds"].append(kind)
    return told


def _move_packs(connection: sqlite3.Connection) -> None:
    """Give each pack's fields their own columns. A pack whose row is damaged is read again."""
    query = "SELECT name, CAST(seen AS BLOB), CAST(holds AS BLOB) FROM old_packs"
    for name, seen, holds in connection.execute(query).fetchall():
        match _parsed(seen):
            case [size, str(stamp), trouble, is_damaged, is_gone, since]:
                row = {
                    "name": name,
                    "size": size,
                    "stamp": "unread"
                    if trouble
                    else stamp,  # so that reading it again finds the exact trouble
                    "problem": _problem("pack-unusable", name=name) if trouble else None,
                    "is_damaged": is_damaged,
                    "is_gone": is_gone,
                    "since": since,
                    "holds": zlib.compress(holds),
                }
                _insert(connection, "packs", row)


def _problem(code: str, actions: list[Any] | None = None, **facts: str) -> dict[str, Any]:
    return {"type": "problem", "code": code, "facts": facts, "actions": actions or []}


def _parsed(text: bytes) -> Any:
    try:
        return json.loads(text)
    except (ValueError, TypeError, RecursionError):
        return {}


def _typed(value: Any, kind: type) -> Any:
    """Return `value` if it is of that type, and otherwise the type's empty value."""
    return value if type(value) is kind else kind()


def _text(old: dict[str, Any], key: str) -> Any:
    return old[key] if type(old.get(key)) is str else _UNREADABLE


def _value(old: dict[str, Any], key: str) -> Any:
    """Return a field that is not text."""
    return old[key] if key in old and type(old[key]) is not str else _UNREADABLE


def _insert(connection: sqlite3.Connection, table: str, row: dict[str, Any]) -> None:
    statement, *values = insertion(table, row)
    connection.execute(statement, [_storable(value) for value in values])


def _storable(value: Any) -> object:
    if isinstance(value, str):
        with suppress(UnicodeError):
            return value.encode().decode()
        return _UNREADABLE
    if isinstance(value, int) and abs(value) >= 2**63:
        return _UNREADABLE
    return json.dumps(value) if isinstance(value, list | dict) else value
