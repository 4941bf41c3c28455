"""What history knows of its own copy on the remote: the packs, what they cover, and the facts to exchange."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Literal

import msgspec

from qfsyncd.history.columns import WRONG, Columns, deflated, inflated, insertion
from qfsyncd.history.database import Database
from qfsyncd.history.sync_state import Holds, Seen
from qfsyncd.saveset.facts import Facts, Operation, Pin, joined
from qfsyncd.saveset.identity import SaveRef

Flag = Literal["taken", "thinned", "packed", "private"]

_SEEN = Columns(Seen)
_SAME_SAVE = "{0}.revision = {1}.revision AND {0}.save_id = {1}.save_id"
# Conditions on a row of `entries`.
_FLAGGED = f"EXISTS (SELECT 1 FROM save_flags WHERE {_SAME_SAVE.format('save_flags', 'entries')} AND ({{}}))"
_TAKEN = _FLAGGED.format("taken")
_IN_LINEAGE = f"EXISTS (SELECT 1 FROM lineage WHERE {_SAME_SAVE.format('lineage', 'entries')})"
# A restore or a resolve that was given up before it reached the folder is nobody's history.
_UNPACKED = (
    f"revision IS NOT NULL AND NOT {_FLAGGED.format('packed OR private')}"
    f" AND (own OR {_TAKEN} OR {_IN_LINEAGE})"
)
# A condition on a row of `save_flags`.
_HAS_ENTRY = f"EXISTS (SELECT 1 FROM entries WHERE {_SAME_SAVE.format('entries', 'save_flags')})"


class PackTables:
    def __init__(self, database: Database) -> None:
        self._db = database

    def seen(self) -> dict[str, Seen]:
        """Return each pack as it was last read. One with a damaged row is left out, and so is read again."""
        rows = self._db.rows(f"SELECT name, {_SEEN.selected} FROM packs")
        decoded = {name: _SEEN.decode(row) for name, *row in rows}
        return {name: Seen(**fields) for name, (fields, wrong) in decoded.items() if not wrong}

    def holds(self) -> dict[str, Holds]:
        rows = self._db.rows("SELECT name, CAST(holds AS BLOB) FROM packs WHERE holds IS NOT NULL")
        found = {}
        for name, stored in rows:
            with suppress(*WRONG):
                found[name] = inflated(stored, Holds)
        return found

    def set_pack(self, name: str, seen: Seen, holds: Holds) -> None:
        self._db.run(*insertion("packs", {"name": name, **_SEEN.encode(seen), "holds": deflated(holds)}))

    def forget_packs(self, names: Iterable[str]) -> None:
        self._db.run_many("DELETE FROM packs WHERE name = ?", [(name,) for name in names])

    def forget_remote(self) -> None:
        with self._db.transaction(write=True):
            self._db.run("DELETE FROM packs")
            self.set_packed(set(), set())

    def set_packed(self, saves: set[SaveRef], facts: set[str]) -> None:
        """Record that exactly these can be had from the remote's packs."""
        with self._db.transaction(write=True):
            before = set(self._pairs("save_flags WHERE packed"))
            self._db.run_many(
                "UPDATE save_flags SET packed = 0 WHERE revision = ? AND save_id = ?", list(before - saves)
            )
            self._mark("packed", saves - before)
            rows = self._db.rows("SELECT id, packed FROM facts")
            changed = [(key in facts, key) for key, packed in rows if bool(packed) != (key in facts)]
            self._db.run_many("UPDATE facts SET packed = ? WHERE id = ?", changed)

    def packed_at(self, revision: int) -> list[SaveRef]:
        return self._pairs("save_flags WHERE packed AND revision = ?", revision)

    def known_at(self, revision: int) -> list[SaveRef]:
        """Return the saves that history has, or had and thinned."""
        return [
            *self._pairs("entries WHERE revision = ?", revision),
            *self._pairs("save_flags WHERE thinned AND revision = ?", revision),
        ]

    def unpacked(self) -> list[int]:
        """Return the entries that the remote's packs lack, oldest first."""
        return [
            seq
            for (seq,) in self._db.rows(f"SELECT seq FROM entries WHERE {_UNPACKED} ORDER BY revision, seq")
        ]

    def oldest(self) -> SaveRef | None:
        found = self._pairs("entries WHERE revision IS NOT NULL ORDER BY revision LIMIT 1")
        return found[0] if found else None

    def thinned(self) -> list[SaveRef]:
        """Return the saves that compaction dropped, and that have not come back."""
        return self._pairs(f"save_flags WHERE thinned AND NOT {_HAS_ENTRY}")

    def unfetched(self, named: Iterable[SaveRef] = ()) -> set[SaveRef]:
        """Return the packed saves that history lacks. A thinned one counts only if pinned or `named`."""
        lacking = f"save_flags WHERE packed AND NOT {_HAS_ENTRY}"
        wanted = self._pairs(f"{lacking} AND NOT thinned")
        asked = (
            pair
            for pair in {*self._pins(), *named}
            if self._pairs(f"{lacking} AND (revision, save_id) = (?, ?)", *pair)
        )
        return {*wanted, *asked}

    def is_taken(self, pair: SaveRef | None) -> bool:
        """Return whether the save came from the remote, and was not played on this device."""
        return pair is not None and bool(
            self._pairs("save_flags WHERE taken AND revision = ? AND save_id = ?", *pair)
        )

    def mark_taken(self, pair: SaveRef) -> None:
        self._mark("taken", [pair])

    def mark_thinned(self, pairs: Iterable[SaveRef]) -> None:
        self._mark("thinned", pairs)

    def mark_private(self, pair: SaveRef) -> None:
        """Never pack this save: it has an earlier campaign ID, so no other device could use it."""
        self._mark("private", [pair])

    def parents(self) -> dict[SaveRef, str]:
        """Return the parent's save ID for each save whose parent is not plain from its revision."""
        rows = self._db.rows("SELECT revision, save_id, parent FROM save_flags WHERE parent IS NOT NULL")
        return {SaveRef(*pair): parent for *pair, parent in rows}

    def add_parents(self, parents: Mapping[SaveRef, str]) -> None:
        known = self.parents() if parents else {}
        self._db.run_many(
            "INSERT INTO save_flags (revision, save_id, parent) VALUES (?1, ?2, ?3)"
            " ON CONFLICT (revision, save_id) DO UPDATE SET parent = ?3",
            [(*pair, parent) for pair, parent in parents.items() if pair not in known],
        )

    def played_here(self, after: int) -> list[SaveRef]:
        """Return the turns above a revision that were played on this device."""
        where = f"revision > ? AND origin IN ('game', 'qfsyncd') AND NOT {_TAKEN}"
        return self._pairs(f"entries WHERE {where} ORDER BY revision", after)

    def thinned_made_here(self) -> list[SaveRef]:
        return self._pairs("save_flags WHERE thinned AND NOT taken")

    def newest_made_here(self) -> SaveRef | None:
        """Return this device's own latest turn, restore or resolve."""
        found = self._pairs(f"entries WHERE own AND NOT {_TAKEN} ORDER BY rank DESC LIMIT 1")
        return found[0] if found else None

    def operations(self, above: int = 0) -> list[Operation]:
        """Return the restores and resolves above a revision, oldest first."""
        known = self._facts("id GLOB 'deed *'").operations
        return sorted((one for one in known if one.pair.revision > above), key=lambda one: one.pair)

    def unpacked_facts(self) -> Facts:
        return self._facts("NOT packed")

    def add_facts(self, facts: Facts) -> None:
        known = "SELECT 1 FROM facts WHERE id = ?"
        rows = [(key, json.dumps(one)) for key, one in facts.split().items() if not self._db.rows(known, key)]
        self._db.run_many("INSERT OR IGNORE INTO facts VALUES (?, ?, 0)", rows)

    def pin_of(self, pair: SaveRef) -> str:
        return self.pin_notes().get(pair, "")

    def pin_notes(self) -> dict[SaveRef, str]:
        return {pair: _note(pins) for pair, pins in self._pins().items()}

    def gather_pins(self) -> None:
        """Make facts of what was pinned and unpinned here since `spread_pins`."""
        with self._db.transaction():
            edits = self._pin_edits()
        if edits.ids:
            with self._db.transaction(write=True):
                self.add_facts(self._pin_edits())

    def spread_pins(self) -> None:
        """Give each save the pins that the facts say. Call `gather_pins` first, in the same transaction."""
        notes = self.pin_notes()
        for pair in {*notes, *self._pairs("entries WHERE pin != '' AND revision IS NOT NULL")}:
            query = "UPDATE entries SET pin = ?1 WHERE revision = ? AND save_id = ? AND pin != ?1"
            self._db.run(query, notes.get(pair, ""), *pair)

    def draw_line(self, aside: Mapping[SaveRef, int], head: int | None) -> None:
        """Mark our line: the lineage less `aside`, which gives the revision where each of those parted."""
        with self._db.transaction(write=True):
            for pair, parted in aside.items():
                self._db.run(
                    "UPDATE entries SET own = 0, parted = ?1, reason = ?2"
                    " WHERE revision = ?3 AND save_id = ?4 AND seq != ?5 AND (own OR parted IS NOT ?1)",
                    *(parted, "other-side", *pair, head or 0),
                )
            off_line = self._pairs(f"entries WHERE NOT own AND {_IN_LINEAGE}")
            self._db.run_many(
                "UPDATE entries SET own = 1, parted = NULL, reason = '' WHERE revision = ? AND save_id = ?",
                [pair for pair in off_line if pair not in aside],
            )

    def _pin_edits(self) -> Facts:
        live, pins, unpins = self._pins(), list[Pin](), list[str]()
        for pair in {*live, *self._pairs("entries WHERE pin != '' AND revision IS NOT NULL")}:
            ((note,),) = self._db.rows(
                "SELECT max(pin) FROM entries WHERE revision = ? AND save_id = ?", *pair
            )
            if note is not None and note != _note(live.get(pair, [])):
                unpins += [pin.id for pin in live.get(pair, [])]
                pins += [Pin(os.urandom(8).hex(), pair, note)] if note else []
        return Facts(tuple(pins), tuple(unpins))

    def _pins(self) -> dict[SaveRef, list[Pin]]:
        facts, live = self._facts("id NOT GLOB 'deed *'"), defaultdict(list)
        for pin in facts.pins:
            if pin.note and pin.id not in facts.unpins:
                live[pin.pair].append(pin)
        return dict(live)

    def _facts(self, where: str) -> Facts:
        rows = self._db.rows(f"SELECT CAST(value AS BLOB) FROM facts WHERE {where}")
        return joined(facts for (text,) in rows if (facts := _read_facts(text)))

    def _pairs(self, source: str, *values: object) -> list[SaveRef]:
        return [SaveRef(*row) for row in self._db.rows(f"SELECT revision, save_id FROM {source}", *values)]

    def _mark(self, flag: Flag, pairs: Iterable[SaveRef]) -> None:
        self._db.run_many(
            f"INSERT INTO save_flags (revision, save_id, {flag}) VALUES (?, ?, 1)"
            f" ON CONFLICT (revision, save_id) DO UPDATE SET {flag} = 1 WHERE NOT {flag}",
            list(pairs),
        )


def _note(pins: list[Pin]) -> str:
    return "; ".join(sorted({pin.note for pin in pins}))


def _read_facts(text: bytes) -> Facts | None:
    with suppress(*WRONG):
        return msgspec.json.decode(text, type=Facts)
    return None
