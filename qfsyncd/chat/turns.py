"""`chats.json`: which chats have a turn open, and what their player has been told. It has none of their text.

It is a file so that it outlasts a restart of the daemon, and serves when there is none. Losing it costs
only a repeated message, so it is not synced to disk, and a damaged one counts as empty.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from qfsyncd import places, system
from qfsyncd.chat.policy import TURN_SECONDS, Memory
from qfsyncd.config import CampaignConfig, Settings
from qfsyncd.home import Home
from qfsyncd.problems import FAILURES, TooNew
from qfsyncd.sync.campaign import Campaign
from qfsyncd.sync.consent import Declined
from qfsyncd.system.quick import overwrite

FORMAT = 1


class PullDeferred(Declined):
    """An automatic pull must wait, because a turn is open."""


class _Header(msgspec.Struct):
    format: int = FORMAT


class Gate:
    """Keeps a pull that nobody asked for out of an open turn."""

    def __init__(self, home: Home, key: str) -> None:
        self._home, self._key = home, key
        self.incoming = 0  # the revision that a pull has set out to fetch

    def require_open(self) -> None:
        """Raise `PullDeferred` during a turn. Hold the folder's lock, which a turn takes as it begins."""
        if turn_left(self._home, self._key):
            raise PullDeferred("pull-deferred")


def turn_left(home: Home, key: str) -> float:
    """Return how long a turn of that campaign may yet stay open. 0 if none is, or if that cannot be known."""
    try:
        return load(home).turn_left(key, system.now())
    except FAILURES:
        return 0


def folder_in_play(home: Home) -> str | None:
    """Return the folder of the chat that is playing now, unless the hooks have seen none, or several."""
    now, stamp, folders = system.now(), home.state / places.HOOK_STAMP, set()
    with suppress(*FAILURES):
        folders = {chat.cwd for chat in load(home).chats.values() if chat.turn_left(now)}
        if abs(now - stamp.stat().st_mtime) < TURN_SECONDS:  # a chat that is near no campaign opens no turn
            folders.add(os.fsdecode(stamp.read_bytes()))
    return (folders.pop() or None) if len(folders) == 1 else None


class Turns:
    """One campaign's chats, as `sync` sees them."""

    def __init__(self, home: Home, key: str) -> None:
        self._home, self._key = home, key

    def seconds_left(self) -> float:
        return turn_left(self._home, self._key)

    def announce_checkout(self) -> None:
        with suppress(*FAILURES):  # a folder that differs at the next prompt is told of all the same
            if _path(self._home).exists():
                with editing(self._home) as memory:
                    memory.outdate(self._key)


def open_with_turns(home: Home, entry: CampaignConfig, settings: Settings) -> Campaign:
    """Open a campaign whose saves, pushes and checkouts take account of the game's chats."""
    return Campaign(home, entry, settings, turns=Turns(home, entry.key))


def load(home: Home) -> Memory:
    if not _path(home).exists():
        return Memory()
    with system.locked(home.lock("chats")):
        return _read(_path(home))[1]


@contextmanager
def editing(home: Home) -> Iterator[Memory]:
    with system.locked(home.lock("chats")):
        before, memory = _read(_path(home))
        yield memory
        if (data := msgspec.json.encode({"format": FORMAT, **vars(memory)})) != before:
            overwrite(_path(home), data)


def _read(path: Path) -> tuple[bytes, Memory]:
    try:
        data = path.read_bytes()
        if (found := msgspec.json.decode(data, type=_Header).format) > FORMAT:
            raise TooNew(path, found, FORMAT)
        return data, msgspec.json.decode(data, type=Memory)
    except (FileNotFoundError, ValueError, msgspec.DecodeError, RecursionError):
        return b"", Memory()


def _path(home: Home) -> Path:
    return home.state / places.CHATS
