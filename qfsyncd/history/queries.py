"""Queries of the lineage and the entries. "Own" entries are on our line, and lists are newest first."""

import json
from collections.abc import Collection, Iterable
from dataclasses import fields
from typing import Literal

from qfsyncd.history.database import Database
from qfsyncd.history.entry import Entry
from qfsyncd.saveset.identity import SaveRef
from qfsyncd.saveset.manifest import Save

# A draft is part of a turn when this device played on from it, to a later draft or a save.
_PLAYED_ON = """revision IS NULL AND NOT protected AND pin = '' AND 1 IS (
    SELECT later.device = entries.device AND later.origin IN ('game', 'qfsyncd', 'draft')
    FROM entries AS later
    WHERE (later.own OR later.revision IS NULL) AND (later.rank, later.seq) > (entries.rank, entries.seq)
    ORDER BY later.rank, later.seq LIMIT 1)"""
_VERSION = """(SELECT content FROM changes WHERE path = (SELECT id FROM paths WHERE name = ?)
    AND changes.seq <= entries.seq ORDER BY changes.seq DESC LIMIT 1)"""

Group = Literal["all", "turns", "own", "milestones", "pinned", "drafts"]
_GROUPS: dict[Group, str] = {
    "all": "1",
    "turns": f"NOT ({_PLAYED_ON})",
    "own": "own",
    "milestones": "milestone != ''",
    "pinned": "pin != ''",
    "drafts": "revision IS NULL",
}
_SCENE = [column.name for column in fields(Entry)].index("scene")
# A save that was thinned, or that waits in a pack on the remote, was not missed.
_GAPS = """
WITH known AS (
    SELECT revision FROM entries JOIN lineage USING (revision, save_id)
    UNION SELECT revision FROM save_flags WHERE thinned OR packed UNION SELECT ?1)
SELECT revision + 1, next FROM (
    SELECT revision, lead(revision) OVER (ORDER BY revision) AS next FROM known WHERE revision <= ?1)
WHERE next > revision + 1"""


class Lineage:
    def __init__(self, database: Database) -> None:
        self._db = database

    def __contains__(self, pair: object) -> bool:
        query = "SELECT 1 FROM lineage WHERE revision = ? AND save_id = ?"
        return isinstance(pair, SaveRef) and bool(self._db.rows(query, *pair))

    def lacking(self, pairs: Collection[SaveRef]) -> set[SaveRef]:
        """Return those of these pairs that are not in the lineage."""
        query = "SELECT revision, save_id FROM lineage WHERE revision IN (SELECT value FROM json_each(?))"
        return set(pairs).difference(self._db.rows(query, json.dumps([pair.revision for pair in pairs])))

    def add(self, pairs: Iterable[SaveRef]) -> None:
        self._db.run_many("INSERT OR IGNORE INTO lineage VALUES (?, ?, 0)", list(pairs))

    def at(self, revision: int) -> list[SaveRef]:
        return [
            SaveRef(*row)
            for row in self._db.rows("SELECT revision, save_id FROM lineage WHERE revision = ?", revision)
        ]

    def after(self, revision: int) -> list[SaveRef]:
        query = "SELECT revision, save_id FROM lineage WHERE revision > ?"
        return [SaveRef(*row) for row in self._db.rows(query, revision)]

    def before(self, revision: int, *, unshared_only: bool = False) -> list[SaveRef]:
        query = "SELECT revision, save_id FROM lineage WHERE revision < ? AND shared <= ? ORDER BY revision"
        return [SaveRef(*row) for row in self._db.rows(query, revision, not unshared_only)]

    def mark_shared(self, pairs: Iterable[SaveRef]) -> None:
        """Note that a record on the remote has these, so that later records need not repeat them."""
        self._db.run_many("UPDATE lineage SET shared = 1 WHERE revision = ? AND save_id = ?", list(pairs))

    def mark_all_unshared(self) -> None:
        self._db.run("UPDATE lineage SET shared = 0 WHERE shared")


class Queries:
    def __init__(self, database: Database) -> None:
        self._db = database

    def entries(self, group: Group = "all", *, limit: int = -1, offset: int = 0) -> list[Entry]:
        return self._select(_GROUPS[group], limit=limit, offset=offset)

    def count(self, group: Group = "all") -> int:
        return int(self._db.rows(f"SELECT count(*) FROM entries WHERE {_GROUPS[group]}")[0][0])

    def turn_of(self, entry: Entry) -> Entry:
        """Return the turn that an entry belongs to: itself, unless it is a draft that play went on from."""
        if not entry.draft:
            return entry
        here = f"(own OR revision IS NULL) AND {_GROUPS['turns']} AND (rank, seq) >= (?, ?)"
        nearest = f"SELECT seq FROM entries WHERE {here} ORDER BY rank, seq LIMIT 1"
        return self._first(f"seq = ({nearest})", entry.rank, entry.seq) or entry

    def drafts_in(self, turn: Entry) -> list[Entry]:
        """Return the drafts whose `turn_of` is this entry."""
        if not (turn.own or turn.draft) or self.turn_of(turn).seq != turn.seq:
            return []
        earlier = "(rank, seq) < (?, ?)"
        last = self._first(
            f"(own OR revision IS NULL) AND {_GROUPS['turns']} AND {earlier}", turn.rank, turn.seq
        )
        since = (last.rank, last.seq) if last else (-1, 0)
        return self._select(
            f"revision IS NULL AND {earlier} AND (rank, seq) > (?, ?)", turn.rank, turn.seq, *since
        )

    def back_from(self, start: Entry, group: Group, limit: int) -> list[Entry]:
        return self._select(f"{_GROUPS[group]} AND (rank, seq) <= (?, ?)", start.rank, start.seq, limit=limit)

    def after(self, entry: Entry, group: Group = "own", steps: int = 1) -> Entry | None:
        """Return the entry that many steps later, or the newest if there are fewer."""
        later = f"SELECT seq FROM entries WHERE {_GROUPS[group]} AND (rank, seq) > (?, ?)"
        return self._first(f"seq IN ({later} ORDER BY rank, seq LIMIT ?)", entry.rank, entry.seq, steps)

    def by_seq(self, seq: int | None) -> Entry | None:
        return self._first("seq = ?", seq)

    def by_pair(self, pair: SaveRef) -> Entry | None:
        return self._first("revision = ? AND save_id = ?", *pair)

    def untied_rank(self, entry: Entry) -> int:
        """Return a new entry's rank, moved aside if a rival save has the same one.

        `seq` would break such a tie by order of arrival, which differs between devices.
        """
        tied = "revision = ? AND rank = ? AND save_id != ?"
        if not (entry.pair and (rival := self._first(tied, entry.revision, entry.rank, entry.save_id))):
            return entry.rank
        return entry.rank + (1 if entry.pair.save_id > (rival.save_id or "") else -1)

    def latest_change(self) -> Entry | None:
        return self._first("own OR revision IS NULL")

    def draft_since(self, seq: int) -> Entry | None:
        return self._first("seq > ? AND revision IS NULL", seq)

    def draft_with(self, digest: int, rank: int) -> Entry | None:
        return self._first("revision IS NULL AND digest = ? AND rank = ?", digest, rank)

    def parent_of(self, save: Save) -> Entry | None:
        return self._first("revision = ? AND save_id = ?", save.pair.revision - 1, save.parent_id)

    def own_at(self, revision: int) -> Entry | None:
        return self._first("own AND revision = ?", revision)

    def own_up_to(self, revision: int) -> Entry | None:
        return self._first("own AND revision <= ?", revision)

    def own_before(self, entry: Entry) -> Entry | None:
        entry = self.by_seq(entry.seq) or entry  # a save may move up as it becomes the newest
        return self._first("own AND (rank, seq) < (?, ?)", entry.rank, entry.seq)

    def own_under(self, draft: Entry) -> Entry | None:
        """Return the save that the folder had when a draft was kept."""
        return self._first("own AND rank <= ? AND seq < ?", draft.rank, draft.seq)

    def save_under(self, draft: Entry) -> Entry | None:
        """Return the save under a draft, even if that save has since lost a conflict."""
        exact = self._first("revision IS NOT NULL AND rank = ? AND seq < ?", draft.rank, draft.seq)
        return exact or self.own_under(draft)

    def first_own_from(self, seq: int) -> Entry | None:
        """Return our first save kept at `seq` or later, passing over old ones that arrived late."""
        reached = "coalesce((SELECT rank FROM entries WHERE seq = ?1 - 1), 0)"
        first = f"SELECT min(seq) FROM entries WHERE own AND seq >= ?1 AND rank >= {reached}"
        return self._first(f"seq = ({first})", seq)

    def own_after(self, entry: Entry) -> list[Entry]:
        return self._select("own AND (rank, seq) > (?, ?)", entry.rank, entry.seq)

    def latest_going_back(self) -> Entry | None:
        """Return the newest restore or resolve. A restore that made no revision is found by its draft."""
        return self._first("(own AND origin IN ('restore', 'resolve')) OR reason = 'before-mending'")

    def drafts_between(self, first: Entry | None, last: Entry) -> list[Entry]:
        span = (*((first.rank, first.seq) if first else (-1, 0)), last.rank, last.seq)
        return self._select("revision IS NULL AND (rank, seq) > (?, ?) AND (rank, seq) < (?, ?)", *span)

    def paths(self) -> list[str]:
        """Return every file that an entry has had."""
        return [name for (name,) in self._db.rows("SELECT name FROM paths")]

    def versions(self, path: str) -> dict[int, int | None]:
        """Return the file's content ID in each entry, by `seq`. It is None where the entry lacks the file."""
        return dict(self._db.rows(f"SELECT seq, {_VERSION} FROM entries", path))

    def _first(self, where: str, *values: object) -> Entry | None:
        return next(iter(self._select(where, *values, limit=1)), None)

    def _select(self, where: str, *values: object, limit: int = -1, offset: int = 0) -> list[Entry]:
        query = f"SELECT * FROM entries WHERE {where} ORDER BY rank DESC, seq DESC LIMIT ? OFFSET ?"
        rows = self._db.rows(query, *values, limit, offset)
        return [Entry(*[*row[:_SCENE], json.loads(row[_SCENE]), *row[_SCENE + 1 :]]) for row in rows]


def missed_before(database: Database, revision: int) -> list[range]:
    """Return each run of missed revisions between history's first save and `revision`, oldest first."""
    return [range(*row) for row in database.rows(_GAPS, revision)]
