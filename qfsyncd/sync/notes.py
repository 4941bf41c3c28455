"""The note that a device leaves in a remote when it moves the campaign away, and that holds other devices.

Notes lie among the records, which every poll lists anyway, so looking for one costs no request. Two addresses
may be one folder, with a carrier between them. So the device may also put a note's cancellation in the new
remote: if the two ever meet, the campaign has not moved.

The device also marks its arrival in the new remote. Another that moved at the same time can tell from that
whether both went to one place.
"""

import os
import re
from collections.abc import Collection

import msgspec

from qfsyncd.problems import FAILURES, Problem, TooNew
from qfsyncd.saveset import record
from qfsyncd.sync.connection import Connection

FORMAT = 1
_NAME = re.compile(r"moved-[0-9a-f]{16}\.json")
_MAX_BYTES = 4096


class _Versioned(msgspec.Struct):
    format: int = FORMAT


class Note(_Versioned):
    device: str = ""
    writer: str = ""  # the campaign's key on that device, since two devices may have one name
    relayed: bool = False  # copied from the base's note, so the campaign itself may not have moved yet


def standing(listing: Collection[str]) -> list[str]:
    """Return the names of the notes in a listing of the records' folder that nothing cancels."""
    return sorted(name for name in listing if _NAME.fullmatch(name) and f"not-{name}" not in listing)


def read(connection: Connection, names: Collection[str] | None = None) -> dict[str, Note]:
    """Read the standing notes, by name. A damaged one still counts, and a newer one raises `TooNew`."""
    if names is None:
        names = standing(connection.remote.list(record.DIRECTORY))
    found = {name: connection.get(_path(name), _MAX_BYTES) for name in names}
    return {name: _decode(data, connection) for name, data in found.items() if data is not None}


def leave(old: Connection, note: Note, *, unless_same_as: Connection | None = None) -> None:
    """Leave a note in `old`. It counts for nothing if `unless_same_as` is that folder by another route."""
    name = f"moved-{os.urandom(8).hex()}.json"
    cancellation = _path(f"not-{name}")
    if new := unless_same_as:
        new.put_bytes(cancellation, msgspec.json.encode(_Versioned()))
        if old.remote.stat(cancellation):
            new.remote.remove(cancellation)
            return
    try:
        old.put_bytes(_path(name), msgspec.json.encode(note))
    except FAILURES:
        if new and not old.remote.stat(_path(name)):  # or each retry would add one to the new remote
            new.remote.remove(cancellation)
        raise


def mark_arrival(new: Connection, writer: str) -> None:
    new.put_bytes(_path(_arrival(writer)), msgspec.json.encode(_Versioned()))


def not_arrived(new: Connection, movers: dict[str, str]) -> dict[str, str]:
    """Return the movers, by writer, that have marked no arrival in `new`."""
    listing = new.remote.list(record.DIRECTORY) if movers else {}
    return {writer: device for writer, device in movers.items() if _arrival(writer) not in listing}


def remove(connection: Connection, names: Collection[str]) -> None:
    for name in names:
        connection.remote.remove(_path(name))


def mover(found: Collection[Note]) -> Problem | str:
    """Name the device that left these notes, for a message."""
    return next((note.device for note in found if note.device), None) or Problem.of("move-by-unknown")


def _arrival(writer: str) -> str:
    return f"arrived-{writer}.json"


def _path(name: str) -> str:
    return f"{record.DIRECTORY}/{name}"


def _decode(data: bytes, connection: Connection) -> Note:
    try:
        if (found := msgspec.json.decode(data, type=_Versioned).format) > FORMAT:
            raise TooNew(Problem.of("the-remote", remote=connection.remote.address), found, FORMAT)
        return msgspec.json.decode(data, type=Note)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return Note()
